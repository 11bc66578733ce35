//! A capture that a test builds frame by frame, and its pcap and pcapng files.

use std::ops::Range;

use super::file_parts::{ENHANCED_PACKET_BLOCK, IF_TSRESOL, LITTLE_ENDIAN, NANOSECOND_MAGIC};

const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Every test capture starts at 2023-11-14 22:13:20 UTC.
const START_SECONDS: i64 = 1_700_000_000;
/// The snap length that libpcap writes for whole frames.
const MAX_SNAP_LEN: u32 = 262_144;

/// A `LINKTYPE_` number of tcpdump.org's registry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LinkNumber(pub u16);

impl LinkNumber {
    pub(crate) const NULL: LinkNumber = LinkNumber(0);
    pub(crate) const ETHERNET: LinkNumber = LinkNumber(1);
    pub(crate) const PPP: LinkNumber = LinkNumber(9);
    pub(crate) const RAW: LinkNumber = LinkNumber(101);
    pub(crate) const IEEE802_11: LinkNumber = LinkNumber(105);
    pub(crate) const LOOP: LinkNumber = LinkNumber(108);
    pub(crate) const LINUX_SLL: LinkNumber = LinkNumber(113);
    pub(crate) const RADIOTAP: LinkNumber = LinkNumber(127);
    pub(crate) const PRISM: LinkNumber = LinkNumber(119);
    pub(crate) const USER2: LinkNumber = LinkNumber(149);
    pub(crate) const NFLOG: LinkNumber = LinkNumber(239);
    pub(crate) const PKTAP: LinkNumber = LinkNumber(258);
    pub(crate) const LINUX_SLL2: LinkNumber = LinkNumber(276);
}

#[derive(Clone)]
pub(crate) struct TestFrame {
    /// Since the start of the capture.
    pub time_ms: f64,
    /// The captured bytes, which a snap length makes fewer than `wire_len`.
    pub bytes: Vec<u8>,
    pub wire_len: usize,
}

impl TestFrame {
    /// The frame's time in nanoseconds since 1970.
    pub(crate) fn unix_nanos(&self) -> i64 {
        START_SECONDS * NANOS_PER_SECOND + (self.time_ms * 1e6).round() as i64
    }
}

#[derive(Clone)]
pub(crate) struct TestCapture {
    pub link: LinkNumber,
    pub frames: Vec<TestFrame>,
}

impl TestCapture {
    pub(crate) fn new(link: LinkNumber) -> TestCapture {
        TestCapture { link, frames: Vec::new() }
    }

    /// An empty capture whose frames are bare IP packets.
    pub(crate) fn raw_ip() -> TestCapture {
        TestCapture::new(LinkNumber::RAW)
    }

    /// A capture of IP packets that all have the same time.
    pub(crate) fn of_packets(packets: impl IntoIterator<Item = Vec<u8>>) -> TestCapture {
        let mut capture = TestCapture::raw_ip();
        for packet in packets {
            capture.add(0.0, packet);
        }
        capture
    }

    /// The frames of all `captures`, in order of time.
    pub(crate) fn merged(captures: &[&TestCapture]) -> TestCapture {
        let mut merged = TestCapture::new(captures[0].link);
        for capture in captures {
            merged.frames.extend_from_slice(&capture.frames);
        }
        merged.frames.sort_by(|a, b| a.time_ms.total_cmp(&b.time_ms));
        merged
    }

    pub(crate) fn add(&mut self, time_ms: f64, bytes: Vec<u8>) -> &mut TestCapture {
        self.frames.push(TestFrame { time_ms, wire_len: bytes.len(), bytes });
        self
    }

    /// The capture as it would be with this snap length.
    pub(crate) fn snapped(mut self, snap_len: usize) -> TestCapture {
        for frame in &mut self.frames {
            frame.bytes.truncate(snap_len);
        }
        self
    }

    /// A capture of the frames at these indices, which count from 0.
    pub(crate) fn slice(&self, indices: Range<usize>) -> TestCapture {
        TestCapture { link: self.link, frames: self.frames[indices].to_vec() }
    }

    /// A pcap file that is byte for byte what `wirelab packets -w` writes for these frames.
    pub(crate) fn pcap(&self) -> Vec<u8> {
        let mut file = LITTLE_ENDIAN.pcap_header(NANOSECOND_MAGIC, 4, self.link.0.into());
        file[16..20].copy_from_slice(&MAX_SNAP_LEN.to_le_bytes());
        for frame in &self.frames {
            let seconds = (frame.unix_nanos() / NANOS_PER_SECOND) as u32;
            let nanos = (frame.unix_nanos() % NANOS_PER_SECOND) as u32;
            file.extend(LITTLE_ENDIAN.words(&[
                seconds,
                nanos,
                frame.bytes.len() as u32,
                frame.wire_len as u32,
            ]));
            file.extend_from_slice(&frame.bytes);
        }
        file
    }

    /// A pcapng file with one interface, whose times are in nanoseconds.
    pub(crate) fn pcapng(&self) -> Vec<u8> {
        let mut file = LITTLE_ENDIAN.section(&[]);
        file.extend(LITTLE_ENDIAN.interface(self.link.0, 0, &[(IF_TSRESOL, &[9])]));
        for frame in &self.frames {
            let time_high = (frame.unix_nanos() >> 32) as u32;
            let time_low = frame.unix_nanos() as u32;
            let fields = [0, time_high, time_low, frame.bytes.len() as u32, frame.wire_len as u32];
            let mut body = LITTLE_ENDIAN.words(&fields);
            body.extend_from_slice(&frame.bytes);
            file.extend(LITTLE_ENDIAN.block(ENHANCED_PACKET_BLOCK, &body));
        }
        file
    }
}
