//! The work that a sender with offload leaves to its network card: cutting TCP segments to size, and
//! filling in checksums.

use etherparse::checksum::Sum16BitWords;
use etherparse::{NetSlice, SlicedPacket, TransportSlice};

use super::{ETHERNET_HEADER_LEN, Packet};

fn put(frame: &mut [u8], at: usize, bytes: &[u8]) {
    frame[at..at + bytes.len()].copy_from_slice(bytes);
}

/// Replaces the checksum at `at` in `bytes`. Zero means "none" in UDP, so it is written as all ones there.
fn seal(bytes: &mut [u8], at: usize, pseudo_header: Sum16BitWords, is_udp: bool) {
    put(bytes, at, &[0, 0]);
    let sum = pseudo_header.add_slice(bytes);
    let checksum = if is_udp { sum.to_ones_complement_with_no_zero() } else { sum.ones_complement() };
    // The sum was taken over words in this machine's byte order.
    put(bytes, at, &checksum.to_ne_bytes());
}

/// The frames that a network card would send for `frame`, with TCP packets of at most `mtu` bytes.
pub fn finish_offload(frame: &[u8], mtu: usize) -> Vec<Vec<u8>> {
    const IP: usize = ETHERNET_HEADER_LEN;
    let Ok(SlicedPacket { net: Some(net), transport: Some(transport), .. }) =
        SlicedPacket::from_ethernet(frame)
    else {
        return vec![frame.to_vec()];
    };
    let (bytes, payload, seq, protocol, checksum_at) = match &transport {
        TransportSlice::Tcp(tcp) => (tcp.slice(), tcp.payload(), Some(tcp.sequence_number()), 6, 16),
        TransportSlice::Udp(udp) => (udp.slice(), udp.payload(), None, 17, 6),
        _ => return vec![frame.to_vec()],
    };
    let transport_at = bytes.as_ptr() as usize - frame.as_ptr() as usize;
    let headers = &frame[..transport_at + bytes.len() - payload.len()];
    let step =
        if seq.is_some() { (IP + mtu).saturating_sub(headers.len()).max(1) } else { payload.len().max(1) };
    let count = payload.len().div_ceil(step).max(1);

    let segment = |index: usize| {
        let offset = index * step;
        let mut out = [headers, &payload[offset..payload.len().min(offset + step)]].concat();
        let ip_len = (out.len() - IP) as u16;
        let addresses = if let NetSlice::Ipv4(ip) = &net {
            put(&mut out, IP + 2, &ip_len.to_be_bytes());
            put(&mut out, IP + 4, &ip.header().identification().wrapping_add(index as u16).to_be_bytes());
            seal(&mut out[IP..IP + ip.header().slice().len()], 10, Sum16BitWords::new(), false);
            IP + 12..IP + 20
        } else {
            put(&mut out, IP + 4, &ip_len.wrapping_sub(40).to_be_bytes());
            IP + 8..IP + 40
        };
        let transport = &mut out[transport_at..];
        if let Some(seq) = seq {
            put(transport, 4, &seq.wrapping_add(offset as u32).to_be_bytes());
            let first_only = if index > 0 { Packet::CWR } else { 0 };
            let last_only = if index + 1 < count { Packet::FIN | Packet::PSH } else { 0 };
            transport[Packet::FLAGS_AT] &= !(first_only | last_only);
        }
        let pseudo_header = Sum16BitWords::new()
            .add_slice(&frame[addresses])
            .add_2bytes([0, protocol])
            .add_2bytes((transport.len() as u16).to_be_bytes());
        seal(transport, checksum_at, pseudo_header, seq.is_none());
        out
    };
    (0..count).map(segment).collect()
}
