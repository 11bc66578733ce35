//! One direction's segment sizes: its MSS, and the wire segments that each offloaded frame stands for.
//!
//! The MSS comes from the handshake's options if they were captured, and is otherwise inferred from the frames. Here it
//! always means the payload of a full segment, which is the option's value less the room that TCP options take.

use serde::{Deserialize, Serialize};

use super::min_max::MinMax;
use super::mss::{ETHERNET_MTU, MIN_MSS, MssEstimate, MssEstimator};
use crate::base::units::FrameNo;
use crate::decode::Ip;
use crate::decode::tcp::{FIXED_LEN, Flags, Tcp};
use crate::flow::EventCount;

const IPV4_HEADER_BYTES: u32 = 20;
const IPV6_HEADER_BYTES: u32 = 40;
/// The MSS option of an IPv4 host on Ethernet.
const ETHERNET_MSS: u32 = 1460;
/// Large frames that come while the MSS is being inferred are kept by length, and counted at the end. This caps the
/// distinct lengths. Frames of any further length are counted at once.
const MAX_DEFERRED_LENGTHS: usize = 32;
/// No IP packet is longer, even with Linux's BIG TCP. Once a frame claims more, the MSS is no longer inferred.
const MAX_FRAME_BYTES: u32 = 1 << 20;

/// The MSS options of a connection's SYN and SYN-ACK, as one sender sees them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OfferedMss {
    pub own: Option<u16>,
    pub peer: Option<u16>,
}

/// One direction's data segments, as the wire carried them.
#[derive(Clone, Debug)]
pub(crate) struct WireSegments {
    /// All of them, retransmissions included.
    pub count: u64,
    /// The frames that each stood for several segments.
    pub offloaded_frames: EventCount,
}

/// All the frames of one length that may each be several segments.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LargeFrames {
    len: u32,
    count: u64,
    first: FrameNo,
}

/// The counts that only a direction with large frames needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct OffloadCounts {
    /// The frames that are cut into segments only when the total is asked for, by the MSS as it is known then.
    deferred: Vec<LargeFrames>,
    /// The frames that were cut into segments as they came.
    counted: EventCount,
    /// The segments of the `counted` frames, beyond one each.
    extra_segments: u64,
}

/// Follows the sizes of one direction's data frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SegmentSizes {
    mss: Option<MssEstimate>,
    /// The largest payload that the handshake allows in one segment; 0 if no MSS option was seen.
    negotiated_max_len: u32,
    estimator: MssEstimator,
    /// The IP and TCP headers together, in the segments that have the fewest options.
    min_header_len: u32,
    min_len: u32,
    max_len: u32,
    /// The payload of the last data frame, until the next packet's IP id has been compared with it.
    last_len: u32,
    data_frames: u64,
    was_last_full: bool,
    /// Loopback carries frames of any size whole, so no MSS is inferred from them.
    is_loopback: bool,
    offload: Option<Box<OffloadCounts>>,
}

impl SegmentSizes {
    /// The payload of a full segment, where the capture shows it.
    pub(crate) fn mss(&self) -> Option<u32> {
        let estimate = self.mss?;
        estimate.is_confirmed.then_some(estimate.mss)
    }

    /// The best guess at a full segment's payload; never 0.
    #[inline]
    pub(crate) fn effective_mss(&self) -> u32 {
        match self.mss {
            Some(estimate) => estimate.mss,
            None => self.max_len.max(ETHERNET_MTU.saturating_sub(self.min_header_len)).max(1),
        }
    }

    /// Whether the MSS has to be found from the frames, because no MSS option was seen.
    #[inline]
    pub(crate) fn is_inferring_mss(&self) -> bool {
        self.negotiated_max_len == 0
    }

    /// The smallest and the largest payload of a data frame.
    pub(crate) fn payload_range(&self) -> Option<MinMax> {
        (self.data_frames > 0).then_some(MinMax { min: self.min_len, max: self.max_len })
    }

    /// Whether the last data frame was a whole number of full segments.
    pub(crate) fn was_last_full(&self) -> bool {
        self.was_last_full
    }

    pub(crate) fn wire_segments(&self) -> WireSegments {
        let mut total = WireSegments { count: self.data_frames, offloaded_frames: EventCount::default() };
        let Some(offload) = &self.offload else { return total };
        total.count += offload.extra_segments;
        total.offloaded_frames = offload.counted.clone();
        for frames in &offload.deferred {
            let segments_each = frames.len.div_ceil(self.effective_mss());
            if segments_each > 1 {
                total.count += frames.count * u64::from(segments_each - 1);
                total.offloaded_frames.add(frames.count, [frames.first]);
            }
        }
        total
    }

    /// Records a data frame, and returns how many wire segments it stands for.
    #[inline]
    pub(crate) fn on_data(&mut self, ip: &Ip, tcp: &Tcp, offered: OfferedMss, frame: FrameNo) -> u32 {
        let len = tcp.payload_len;
        let ip_header_len = if ip.src.is_ipv4() { IPV4_HEADER_BYTES } else { IPV6_HEADER_BYTES };
        let header_len = ip_header_len + u32::from(tcp.header_len);
        let is_new_extreme = len > self.max_len || header_len < self.min_header_len;
        if self.data_frames == 0 {
            self.min_len = len;
            self.min_header_len = header_len;
            self.is_loopback = ip.src.is_loopback() || ip.src == ip.dst;
        }
        self.data_frames += 1;
        self.min_header_len = self.min_header_len.min(header_len);
        self.min_len = self.min_len.min(len);
        self.max_len = self.max_len.max(len);
        self.last_len = len;

        // Most frames are one segment of the negotiated size, and change nothing.
        let is_expected_size = !self.is_inferring_mss() && len == self.effective_mss();
        let extra_options_len = header_len - self.min_header_len;
        let is_whole_segments = !tcp.has(Flags::PSH | Flags::FIN) && extra_options_len == 0;
        if is_new_extreme || (is_whole_segments && !is_expected_size) {
            if is_whole_segments {
                self.estimator.on_whole_segments(len);
            }
            if extra_options_len == 0 {
                self.apply_offers(offered, tcp);
            }
            self.apply_estimate();
        }

        let mss = self.effective_mss();
        let segments = if len <= mss { 1 } else { len.div_ceil(mss) };
        // SACK blocks take their room from the payload.
        let full_len = mss.saturating_sub(extra_options_len).max(1);
        self.was_last_full = len == full_len || Some(len) == mss.checked_mul(segments);
        let may_be_offloaded = self.is_inferring_mss() && len + header_len > ETHERNET_MTU;
        if segments > 1 || may_be_offloaded {
            self.count_large_frame(len, segments, frame);
        }
        segments
    }

    /// Sets the MSS from the handshake's options, if any were seen. `tcp` is a data segment with the usual options.
    fn apply_offers(&mut self, offered: OfferedMss, tcp: &Tcp) {
        // The peer's option binds a sender. Its own tells of its MTU, unless a router lowered that option on the way,
        // so its own is believed as a limit only down to Ethernet's.
        let (likely, limit) = match (offered.own.map(u32::from), offered.peer.map(u32::from)) {
            (Some(own), Some(peer)) => (own.min(peer), own.max(ETHERNET_MSS).min(peer)),
            (Some(own), None) => (own, own.max(ETHERNET_MSS)),
            (None, Some(peer)) => (peer, peer),
            (None, None) => return,
        };
        // The option's value counts no TCP options, so a sender takes their room from the payload (RFC 6691).
        let options_len = u32::from(tcp.header_len) - FIXED_LEN as u32;
        self.negotiated_max_len = limit.saturating_sub(options_len).max(1);
        // The options never lower an MSS that has been confirmed.
        let mut mss = likely.saturating_sub(options_len).max(self.mss().unwrap_or(1));

        // A longer frame is still one segment if the sender never learned of a lowered option, or forgets its options'
        // room.
        let len = tcp.payload_len;
        let ignores_options = len <= limit && !tcp.has(Flags::PSH);
        if len > mss && (len <= self.negotiated_max_len || ignores_options) {
            mss = len;
        }
        self.mss = Some(MssEstimate::confirmed(mss));
    }

    /// Updates the MSS from what the frames have shown.
    fn apply_estimate(&mut self) {
        if self.is_loopback || self.max_len > MAX_FRAME_BYTES {
            return;
        }
        if self.is_inferring_mss() {
            self.mss = self.estimator.estimate(self.max_len, self.min_header_len);
            return;
        }
        // A smaller MTU on the path lowers the negotiated MSS, and offloaded frames are then multiples of the new one.
        // A divisor of half the MSS or less is likelier to come from the sizes of the application's writes.
        let Some(lowered) = self.estimator.agreed_divisor() else { return };
        let mss = self.effective_mss();
        let is_plausible = lowered < mss && lowered > mss / 2 && lowered >= MIN_MSS;
        if is_plausible && self.last_len > mss && self.last_len.is_multiple_of(lowered) {
            self.negotiated_max_len = lowered;
            self.mss = Some(MssEstimate::confirmed(lowered));
        }
    }

    /// Counts a frame that may be several segments. While the MSS is being inferred, that is put off if there is room.
    fn count_large_frame(&mut self, len: u32, segments: u32, frame: FrameNo) {
        let should_defer = self.is_inferring_mss();
        let offload = self.offload.get_or_insert_default();
        if should_defer {
            if let Some(frames) = offload.deferred.iter_mut().find(|frames| frames.len == len) {
                frames.count += 1;
                return;
            }
            if offload.deferred.len() < MAX_DEFERRED_LENGTHS {
                offload.deferred.push(LargeFrames { len, count: 1, first: frame });
                return;
            }
        }
        if segments > 1 {
            offload.counted.add(1, [frame]);
            offload.extra_segments += u64::from(segments - 1);
        }
    }

    /// Notes that the next packet's IP id is `step` ahead of the last one's. Call this only while inferring the MSS.
    pub(crate) fn on_id_step(&mut self, step: u32) {
        let len = std::mem::take(&mut self.last_len);
        if step > 1 && len > 0 {
            self.estimator.on_id_step(len, step, self.min_header_len);
            self.apply_estimate();
        }
    }

    /// Notes that an ACK covered only the first `len` bytes of a frame. Call this only while inferring the MSS.
    pub(crate) fn on_partial_ack(&mut self, len: u32) {
        self.estimator.on_whole_segments(len);
        self.apply_estimate();
    }
}
