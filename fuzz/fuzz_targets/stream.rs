//! The bytes of one TCP connection: HTTP, HTTP/2, TLS and DNS. Segments are separated by 0xfe, and each starts
//! with a byte that says who sent it and what the capture did to it.
#![no_main]

use wirelab::capture::{Frame, LinkType};
use wirelab::units::Timestamp;

const FROM_SERVER: u8 = 1;
const MISSED: u8 = 2;
const EARLY: u8 = 4;
const CUT: u8 = 8;
const CLOSES: u8 = 16;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&port, segments)) = bytes.split_first() else { return };
    let (ports, mut next, mut packets) = ([50_000, u16::from(port)], [1u32; 2], Vec::new());
    for (&fate, data) in segments.split(|&byte| byte == 0xfe).filter_map(<[u8]>::split_first) {
        let (own, peer) = if fate & FROM_SERVER == 0 { (0, 1) } else { (1, 0) };
        let ip = [0x45, 0, 0, 0, 0, 0, 0, 0, 64, 6, 0, 0, 192, 0, 2, own as u8, 192, 0, 2, peer as u8];
        let flags = [0x50, 0x10 | u8::from(fate & CLOSES != 0), 0xff, 0xff, 0, 0, 0, 0];
        let numbers = [next[own], next[peer]].map(u32::to_be_bytes).concat();
        let packet =
            [&ip[..], &ports[own].to_be_bytes(), &ports[peer].to_be_bytes(), &numbers, &flags, data].concat();
        next[own] += data.len() as u32;
        if fate & MISSED == 0 {
            let kept = packet.len() - if fate & CUT == 0 { 0 } else { data.len() / 2 };
            packets.insert(packets.len().saturating_sub((fate & EARLY != 0).into()), (packet, kept));
        }
    }
    wirelab_fuzz::read_everything(packets.iter().zip(0..).map(|((packet, kept), index)| {
        let mut frame = Frame::new(Timestamp(index * 10_000_000), LinkType::RAW, &packet[..*kept]);
        frame.meta.wire_len = packet.len() as u32;
        frame
    }));
});
