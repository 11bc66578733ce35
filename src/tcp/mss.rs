//! Infers the payload of a full segment from the frames, where no handshake gave it or the path has lowered it.
//!
//! A sender cuts what it has into full segments, and sets PSH on the last. So a frame without PSH is a whole number of
//! segments, and so is the part of a frame that an ACK covers. The MSS divides all such lengths. A sender that writes
//! equal small messages without PSH fools this.

use serde::{Deserialize, Serialize};

/// TCP options take at most this much of a segment.
const MAX_OPTIONS_BYTES: u32 = 40;
/// Every host accepts segments of this payload (RFC 9293 section 3.7.1).
pub(super) const DEFAULT_MSS: u32 = 536;
/// No full segment has a smaller payload than this.
pub(super) const MIN_MSS: u32 = DEFAULT_MSS - MAX_OPTIONS_BYTES;
pub(super) const ETHERNET_MTU: u32 = 1500;
/// The largest jumbo frame that switches carry.
const MAX_MTU: u32 = 9216;
/// The likeliest come first: Ethernet; jumbo frames, with Amazon's and Google's; VXLAN, Google, PPPoE, IP in IP and
/// WireGuard; round figures that tunnels use; and IPv6's minimum.
const COMMON_MTUS: [u32; 13] = [1500, 9000, 9001, 8896, 8951, 1450, 1460, 1492, 1480, 1420, 1400, 1380, 1280];

/// The payload of a full segment at `mtu`, under `header_len` bytes of IP and TCP headers.
fn mss_at(mtu: u32, header_len: u32) -> u32 {
    mtu.saturating_sub(header_len).max(MIN_MSS)
}

/// The payload of a full segment at the likeliest of the common MTUs for which `fits` accepts it.
fn find_common_mss(header_len: u32, fits: impl Fn(u32) -> bool) -> Option<u32> {
    COMMON_MTUS.into_iter().map(|mtu| mss_at(mtu, header_len)).find(|&mss| fits(mss))
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The payload of a full segment, and how sure that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct MssEstimate {
    pub mss: u32,
    /// The capture shows this size. Otherwise it is only consistent with it, and the size is not reported.
    pub is_confirmed: bool,
}

impl MssEstimate {
    pub(crate) fn confirmed(mss: u32) -> MssEstimate {
        MssEstimate { mss, is_confirmed: true }
    }

    fn guessed(mss: u32) -> MssEstimate {
        MssEstimate { mss, is_confirmed: false }
    }
}

/// Gathers the evidence for one direction's MSS.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct MssEstimator {
    /// The greatest common divisor of the lengths that were a whole number of segments; 0 before the first.
    divisor: u32,
    /// The lengths that agreed with `divisor`, less those that did not.
    votes: u8,
    /// A common size that fits a large frame and the IP ids that it used up.
    by_ip_ids: Option<MssEstimate>,
}

impl MssEstimator {
    /// Notes that `len` bytes were a whole number of full segments.
    pub(crate) fn on_whole_segments(&mut self, len: u32) {
        if len < MIN_MSS {
            return;
        }
        let divisor = gcd(self.divisor, len);
        if divisor >= MIN_MSS {
            self.divisor = divisor;
            self.votes = self.votes.saturating_add(1);
        } else if self.votes > 1 {
            // One odd length is no reason to start again: a sender that fills the end of a window sends one without
            // PSH.
            self.votes -= 1;
        } else {
            self.divisor = len;
        }
    }

    /// Notes that a frame of `len` bytes used up `ids` IP ids, as it does if the card cuts it into that many segments.
    pub(crate) fn on_id_step(&mut self, len: u32, ids: u32, header_len: u32) {
        if ids < 2 || self.by_ip_ids.is_some_and(|estimate| estimate.is_confirmed) {
            return;
        }
        if let Some(mss) = find_common_mss(header_len, |mss| len == mss * ids) {
            self.by_ip_ids = Some(MssEstimate::confirmed(mss));
        } else if len + header_len > ETHERNET_MTU
            && let Some(mss) = find_common_mss(header_len, |mss| len.div_ceil(mss) == ids)
        {
            self.by_ip_ids.get_or_insert(MssEstimate::guessed(mss));
        }
    }

    /// The common divisor of the lengths, if more than one length has agreed with it.
    pub(crate) fn agreed_divisor(&self) -> Option<u32> {
        (self.votes > 1).then_some(self.divisor)
    }

    /// The best estimate, given the longest payload of any frame; `None` if every frame could be a single segment.
    pub(crate) fn estimate(&self, max_len: u32, header_len: u32) -> Option<MssEstimate> {
        if let Some(mss) = self.mss_by_divisor(max_len, header_len) {
            return Some(MssEstimate::confirmed(mss));
        }
        if find_common_mss(header_len, |mss| mss == max_len).is_some() {
            return Some(MssEstimate::confirmed(max_len));
        }
        if self.by_ip_ids.is_some_and(|estimate| estimate.is_confirmed) {
            return self.by_ip_ids;
        }
        let ethernet_mss = mss_at(ETHERNET_MTU, header_len);
        if max_len > ethernet_mss && max_len.is_multiple_of(ethernet_mss) {
            return Some(MssEstimate::confirmed(ethernet_mss));
        }
        if max_len + header_len <= MAX_MTU {
            return self.by_ip_ids;
        }
        // No link carries the largest frame whole, so it is several segments of some size.
        match find_common_mss(header_len, |mss| max_len.is_multiple_of(mss)) {
            Some(mss) => Some(MssEstimate::confirmed(mss)),
            None => Some(self.by_ip_ids.unwrap_or(MssEstimate::guessed(ethernet_mss))),
        }
    }

    /// The MSS that the divisor shows: a common size that it equals or is a multiple of, or else the divisor itself.
    fn mss_by_divisor(&self, max_len: u32, header_len: u32) -> Option<u32> {
        let divisor = self.divisor;
        if divisor == 0 {
            return None;
        }
        let common_mss = find_common_mss(header_len, |mss| mss == divisor)
            .or_else(|| find_common_mss(header_len, |mss| divisor.is_multiple_of(mss)));
        if common_mss.is_some() {
            return common_mss;
        }
        let fits_a_link = divisor + header_len <= MAX_MTU;
        let is_supported = self.agreed_divisor().is_some() || divisor == max_len;
        (fits_a_link && is_supported).then_some(divisor)
    }
}
