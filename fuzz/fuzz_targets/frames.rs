//! Frames of any link type: every header, TCP tracking, DNS, DHCP and QUIC. The input is a pcap file, read so
//! leniently that no mutation spoils it.
#![no_main]

use wirelab::capture::{Frame, LinkType};
use wirelab::units::Timestamp;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((header, mut rest)) = bytes.split_first_chunk::<24>() else { return };
    let link = LinkType(u16::from_le_bytes([header[20], header[21]]));
    wirelab_fuzz::read_everything(std::iter::from_fn(|| {
        let words = rest.split_off(..16)?.as_chunks().0;
        let [secs, micros, kept, wire_len] = [0, 1, 2, 3].map(|index| u32::from_le_bytes(words[index]));
        let data = rest.split_off(..rest.len().min(kept as usize % 2048))?;
        let time = i64::from(secs as i32).wrapping_mul(4_000_000_000).wrapping_add(i64::from(micros) * 1000);
        let mut frame = Frame::new(Timestamp(time), link, data);
        frame.meta.wire_len = wire_len.max(frame.meta.wire_len);
        Some(frame)
    }));
});
