//! The shortcut for the commonest frame: Ethernet, then unfragmented IPv4 without options, then TCP.

use etherparse::Ipv4HeaderSlice;

use super::layout::{ByteRange, ethernet, ipv4};
use super::tcp::Tcp;
use super::{Ip, Layer, NextLayer, Packet, Proto, Transport, ip};

const IP_START: usize = ethernet::LEN;
const TCP_START: usize = IP_START + ipv4::FIXED_LEN;
/// The EtherType and the byte after it, which holds IP's version and header length.
const SIGNATURE: ByteRange = ethernet::TYPE_OR_LENGTH.start..IP_START + ipv4::VERSION_AND_IHL.end;
const IPV4_WITHOUT_OPTIONS: [u8; 3] = [0x08, 0x00, 0x45];

impl<'a> Packet<'a> {
    /// Decodes an Ethernet frame of `frame_len` bytes exactly as `decode_layers` would, if it is of the common kind.
    /// Returns `false`, and changes nothing, for any other frame.
    #[inline(always)]
    pub(super) fn try_fast_path(&mut self, frame_len: usize) -> bool {
        let Some(headers) = self.data.first_chunk::<TCP_START>() else { return false };
        if headers[SIGNATURE] != IPV4_WITHOUT_OPTIONS {
            return false;
        }
        let Ok(ip_header) = Ipv4HeaderSlice::from_slice(&headers[IP_START..]) else { return false };
        let ip_end = IP_START + usize::from(ip_header.total_len());
        if ip_header.protocol().0 != ip::TCP || ip_header.is_fragmenting_payload() || ip_end > frame_len {
            return false;
        }
        let Some(segment_len) = ip_end.checked_sub(TCP_START) else { return false };
        let Ok(tcp) = Tcp::parse(self.bytes(TCP_START..ip_end), segment_len) else { return false };

        let tcp_header_end = TCP_START + usize::from(tcp.header_len);
        self.layers.push(Layer::new(Proto::Ethernet, 0..IP_START, frame_len));
        self.layers.push(Layer::new(Proto::Ipv4, IP_START..TCP_START, ip_end));
        self.layers.push(Layer::new(Proto::Tcp, TCP_START..tcp_header_end, ip_end));
        self.ip = Some(Ip { fragment: None, ..Ip::from_v4(&ip_header, TCP_START, segment_len) });
        self.transport = Some(Transport::Tcp(tcp));
        self.next = NextLayer::Payload;
        true
    }
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;

    use super::*;

    /// Checks that the fast path either agrees with the full decoder or changes nothing. Returns whether it applied.
    fn check(captured: &[u8], frame_len: usize) -> bool {
        let mut fast = Packet::new(captured, frame_len.max(captured.len()));
        let mut full = fast.clone();
        let is_common = fast.try_fast_path(frame_len);
        if is_common {
            full.decode_layers(NextLayer::Layer(Proto::Ethernet), 0..frame_len);
        }
        assert_eq!(format!("{fast:?}"), format!("{full:?}"));
        is_common
    }

    #[test]
    fn the_fast_path_agrees_with_the_full_decoder_whatever_is_changed_or_cut() {
        let mut original = Vec::new();
        let builder = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv4([3; 4], [4; 4], 64).tcp(5, 6, 7, 8);
        builder.write(&mut original, &[1; 16]).unwrap();
        let lengths = [(70, 70), (70, 66), (70, 400), (56, 70), (54, 70), (53, 70), (20, 70)];
        let mut times_applied = 0;
        for offset in 0..original.len() {
            for byte in [0, 1, 0x20, 0x30, 0x80, 0xff] {
                let mut frame = original.clone();
                frame[offset] = byte;
                for (captured_len, frame_len) in lengths {
                    times_applied += usize::from(check(&frame[..captured_len], frame_len));
                }
            }
        }
        assert!(times_applied > 1000, "{times_applied}");
    }
}
