//! Segment sizes against the MSS, and the wire segments that an offloaded frame stands for.

use super::handshake::Offer;
use crate::decode::Ip;
use crate::decode::tcp::{FIXED_LEN, Tcp};
use crate::flow::tcp::tally::Events;
use crate::units::FrameNo;

const ETHERNET_MTU: u32 = 1500;
const ETHERNET_MSS: u32 = 1460;
const LARGEST_JUMBO_MTU: u32 = 9216;

#[derive(Clone, Debug, Default)]
pub struct Sizes {
    /// The payload of a full segment, from the handshake or from the size of offloaded frames.
    stated: Option<u32>,
    /// The largest payload that was one segment on the wire.
    largest_plain: u32,
    pub smallest: u32,
    pub largest: u32,
    pub wire_segments: u64,
    pub was_last_full: bool,
    pub offloaded: Events,
}

impl Sizes {
    /// The payload of a full segment, where the capture shows it.
    pub fn mss(&self) -> Option<u32> {
        self.stated.map(|stated| stated.max(self.largest_plain))
    }

    /// The best guess at a full segment's payload; never 0.
    #[inline]
    pub fn unit(&self) -> u32 {
        self.stated.unwrap_or(1).max(self.largest_plain)
    }

    #[inline]
    pub fn segments_in(&self, bytes: i64) -> u32 {
        u32::try_from(bytes.max(0)).unwrap_or(u32::MAX).div_ceil(self.unit())
    }

    /// Counts a data segment, and gives the segments on the wire that it stands for.
    #[inline]
    pub fn observe(
        &mut self,
        tcp: &Tcp,
        ip: &Ip,
        own: Option<Offer>,
        peer: Option<Offer>,
        frame: FrameNo,
    ) -> u32 {
        let len = tcp.payload_len;
        self.smallest = if self.largest == 0 { len } else { self.smallest.min(len) };
        self.largest = self.largest.max(len);
        let segments = if len <= self.largest_plain { 1 } else { self.measure(tcp, ip, own, peer) };
        if segments > 1 {
            self.offloaded.add(1, [frame]);
        } else {
            self.largest_plain = self.largest_plain.max(len);
        }
        self.was_last_full = Some(len) == self.unit().checked_mul(segments);
        self.wire_segments += u64::from(segments);
        segments
    }

    fn measure(&mut self, tcp: &Tcp, ip: &Ip, own: Option<Offer>, peer: Option<Offer>) -> u32 {
        let [own, peer] = [own, peer].map(|offer| offer.and_then(|offer| offer.mss).map(u32::from));
        let (len, header_len) = (tcp.payload_len, u32::from(tcp.header_len));
        // The peer's MSS binds a sender. Its own tells of its MTU, unless a router lowered it on the way.
        let limit = [peer, own.map(|own| own.max(ETHERNET_MSS))].into_iter().flatten().min();
        let is_offloaded = if let Some(limit) = limit {
            let mss = own.into_iter().chain(peer).min().unwrap_or(limit);
            self.stated = Some(mss.saturating_sub(header_len - FIXED_LEN as u32).max(1));
            len > limit
        } else {
            // Without a handshake, a frame is taken for several only if no link could carry it, or if it
            // divides into Ethernet-sized segments.
            let unit = ETHERNET_MTU - if ip.src.is_ipv4() { 20 } else { 40 } - header_len;
            let unit =
                Some(self.largest_plain).filter(|&seen| seen > unit / 2 && len % seen == 0).unwrap_or(unit);
            let is_multiple = len > ETHERNET_MSS && len % unit == 0 && unit < ETHERNET_MTU;
            let is_loopback = ip.src.is_loopback() || ip.src == ip.dst;
            if !is_loopback && (is_multiple || len > LARGEST_JUMBO_MTU) {
                self.stated.get_or_insert(unit);
            }
            self.stated.is_some() && len > ETHERNET_MSS
        };
        if is_offloaded { self.segments_in(len.into()) } else { 1 }
    }
}
