//! The shortcut for what most frames are: Ethernet, IPv4 with no options and not a fragment, and TCP.

use etherparse::Ipv4HeaderSlice;

use super::tcp::Tcp;
use super::{Ip, Layer, Next, Packet, Proto, Transport, ip};

const IP_START: usize = 14;
const TCP_START: usize = IP_START + 20;
/// The EtherType, then IP's version and header length.
const PLAIN_IPV4: [u8; 3] = [0x08, 0x00, 0x45];

impl<'a> Packet<'a> {
    /// Gives what [`Packet::descend`] would for an Ethernet frame of `end` bytes, or else changes nothing.
    #[inline(always)]
    pub(super) fn take_if_common(&mut self, end: usize) -> Option<()> {
        let headers = self.data.first_chunk::<TCP_START>().filter(|bytes| bytes[12..15] == PLAIN_IPV4)?;
        let header = Ipv4HeaderSlice::from_slice(&headers[IP_START..]).ok()?;
        let ip_end = IP_START + usize::from(header.total_len());
        if header.protocol().0 != ip::TCP || header.is_fragmenting_payload() || ip_end > end {
            return None;
        }
        let payload_len = ip_end.checked_sub(TCP_START)?;
        let tcp = Tcp::parse(self.bytes(TCP_START..ip_end), payload_len).ok()?;
        let layer = |proto, start: usize, header_end: usize, end: usize| Layer {
            proto,
            start: start as u32,
            header_end: header_end as u32,
            end: end as u32,
            quoted: false,
        };
        self.layers.push(layer(Proto::Ethernet, 0, IP_START, end));
        self.layers.push(layer(Proto::Ipv4, IP_START, TCP_START, ip_end));
        self.layers.push(layer(Proto::Tcp, TCP_START, TCP_START + usize::from(tcp.header_len), ip_end));
        self.ip = Some(Ip { fragment: None, ..Ip::of_v4(&header, TCP_START, payload_len) });
        (self.transport, self.next) = (Some(Transport::Tcp(tcp)), Next::Payload);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;

    use super::*;

    #[test]
    fn the_shortcut_agrees_with_the_long_way_whatever_is_changed_or_cut() {
        let (mut plain, mut taken) = (Vec::new(), 0);
        let builder = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv4([3; 4], [4; 4], 64).tcp(5, 6, 7, 8);
        builder.write(&mut plain, &[1; 16]).unwrap();
        for (at, byte) in
            (0..plain.len()).flat_map(|at| [0, 1, 0x20, 0x30, 0x80, 0xff].map(|byte| (at, byte)))
        {
            let mut frame = plain.clone();
            frame[at] = byte;
            for (kept, end) in [(70, 70), (70, 66), (70, 400), (56, 70), (54, 70), (53, 70), (20, 70)] {
                let [mut quick, mut slow] = [(); 2].map(|()| Packet::new(&frame[..kept], end.max(kept)));
                let is_common = quick.take_if_common(end).is_some();
                if is_common {
                    slow.descend(Next::Layer(Proto::Ethernet), end);
                }
                taken += usize::from(is_common);
                assert_eq!(format!("{quick:?}"), format!("{slow:?}"));
            }
        }
        assert!(taken > 1000, "{taken}");
    }
}
