//! Finds the payload of a full segment from the frames, where no handshake gave it or the path has lowered it.
//!
//! A sender cuts what it has into full segments, and sets PSH on the last. So a frame without PSH is a whole number of
//! segments, and so is the part of a frame that an ACK covers.

/// Every host accepts segments this large (RFC 9293 section 3.7.1), so a smaller length is no full segment.
pub(super) const LEAST_MSS: u32 = 536 - MAX_OPTIONS_LEN;
const MAX_OPTIONS_LEN: u32 = 40;
pub(super) const ETHERNET_MTU: u32 = 1500;
/// The largest jumbo frame that switches carry.
const LARGEST_MTU: u32 = 9216;
/// Likeliest first: Ethernet; jumbo frames, with Amazon's and Google's; VXLAN, Google, PPPoE, IP in IP and WireGuard;
/// round figures that tunnels use; and IPv6's minimum.
const COMMON_MTUS: [u32; 13] = [1500, 9000, 9001, 8896, 8951, 1450, 1460, 1492, 1480, 1420, 1400, 1380, 1280];

/// The payload of a full segment on each common link, under `header_len` bytes of IP and TCP headers.
fn common_sizes(header_len: u32) -> impl Iterator<Item = u32> {
    COMMON_MTUS.into_iter().map(move |mtu| mtu.saturating_sub(header_len).max(LEAST_MSS))
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// A size of segment, and whether the frames show it or only allow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Inferred {
    pub mss: u32,
    pub is_shown: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct MssFinder {
    /// Divides every length that was a whole number of segments; 0 before the first.
    divisor: u32,
    /// Lengths that `divisor` divides, less those that it could not be made to.
    support: u8,
    /// A common size that fits a large frame and the IP ids that it took.
    by_ids: Option<Inferred>,
}

impl MssFinder {
    /// `len` bytes were a whole number of segments.
    pub fn on_whole_segments(&mut self, len: u32) {
        if len < LEAST_MSS {
            return;
        }
        let divisor = gcd(self.divisor, len);
        if divisor >= LEAST_MSS {
            self.divisor = divisor;
            self.support = self.support.saturating_add(1);
        } else if self.support > 1 {
            // A sender that fills a window's last gap sends an odd length without PSH.
            self.support -= 1;
        } else {
            self.divisor = len;
        }
    }

    /// A frame of `len` bytes took up `ids` IP ids, as one does that the card cuts into that many segments.
    pub fn on_id_step(&mut self, len: u32, ids: u32, header_len: u32) {
        if ids < 2 || self.by_ids.is_some_and(|known| known.is_shown) {
            return;
        }
        let exact = common_sizes(header_len).find(|&mss| len == mss * ids);
        let fitting = common_sizes(header_len).find(|&mss| len.div_ceil(mss) == ids);
        if let Some(mss) = exact {
            self.by_ids = Some(Inferred { mss, is_shown: true });
        } else if let Some(mss) = fitting.filter(|_| len + header_len > ETHERNET_MTU) {
            self.by_ids.get_or_insert(Inferred { mss, is_shown: false });
        }
    }

    /// A size that several lengths have agreed on.
    pub fn repeated(&self) -> Option<u32> {
        (self.support > 1).then_some(self.divisor)
    }

    /// `largest` is the longest payload of any frame.
    pub fn infer(&self, largest: u32, header_len: u32) -> Option<Inferred> {
        let shown = |mss| Some(Inferred { mss, is_shown: true });
        let is_common = |len| common_sizes(header_len).any(|mss| mss == len);
        let common_part_of = |len: u32| common_sizes(header_len).find(|&mss| len.is_multiple_of(mss));
        if self.divisor > 0 {
            if is_common(self.divisor) {
                return shown(self.divisor);
            }
            if let Some(mss) = common_part_of(self.divisor) {
                return shown(mss);
            }
            let is_one_segment = self.divisor + header_len <= LARGEST_MTU;
            if is_one_segment && (self.support > 1 || largest == self.divisor) {
                return shown(self.divisor);
            }
        }
        if is_common(largest) {
            return shown(largest);
        }
        let ethernet = ETHERNET_MTU.saturating_sub(header_len).max(LEAST_MSS);
        let fits_no_link = largest + header_len > LARGEST_MTU;
        match self.by_ids {
            Some(by_ids) if by_ids.is_shown => Some(by_ids),
            _ if largest > ethernet && largest.is_multiple_of(ethernet) => shown(ethernet),
            _ if fits_no_link && common_part_of(largest).is_some() => common_part_of(largest).and_then(shown),
            Some(by_ids) => Some(by_ids),
            None => fits_no_link.then_some(Inferred { mss: ethernet, is_shown: false }),
        }
    }
}
