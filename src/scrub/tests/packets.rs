//! Random IP packets, with options, extension headers, fragments, tunnels and ICMP quotations.

use super::maker::{Maker, be16, bytes, with_checksum};

/// The most tunnels and quotations around a packet.
const MAX_DEPTH: usize = 2;

/// An IP protocol number, a message of it, and where that message has a checksum with a pseudo-header.
struct Message(u8, Vec<u8>, Option<usize>);

impl Message {
    fn between(self, src: &[u8], dst: &[u8]) -> (u8, Vec<u8>) {
        let Message(protocol, message, checksum_offset) = self;
        let Some(offset) = checksum_offset else { return (protocol, message) };
        let pseudo_header = bytes![src, dst, [0, protocol], be16(message.len())];
        (protocol, with_checksum(&pseudo_header, message, offset))
    }
}

pub(super) fn ether_type_of(packet: &[u8]) -> [u8; 2] {
    if packet[0] >> 4 == 6 { [0x86, 0xdd] } else { [0x08, 0] }
}

fn udp(port: usize, payload: &[u8]) -> Message {
    Message(17, bytes![be16(50_000), be16(port), be16(8 + payload.len()), [0, 0], payload], Some(6))
}

impl Maker {
    pub(super) fn ip_packet(&mut self, depth: usize) -> Vec<u8> {
        if self.pick(2) == 0 { self.ipv4_packet(depth) } else { self.ipv6_packet(depth) }
    }

    fn ipv4_packet(&mut self, depth: usize) -> Vec<u8> {
        let (src, dst) = (self.ipv4(), self.ipv4());
        let options = match self.pick(8) {
            0 => bytes![[7, 11, 12], self.ipv4(), self.ipv4(), [0]],
            1 => bytes![[1, 131, 7, 8], self.ipv4()],
            2 => bytes![[68, 20, 13, 3], self.ipv4(), [0, 0, 0, 9], self.ipv4(), self.secret(4)],
            3 => bytes![[134, 8], self.secret(6), [0], self.secret(7)],
            _ => vec![],
        };
        let (protocol, mut payload) = self.message(false, depth).between(&src, &dst);
        let flags_and_offset = self.maybe_split(&mut payload, [[0x40, 0], [0x20, 0], [0, 9]]);
        let header_len = 20 + options.len();
        let start = bytes![[0x40 | (header_len / 4) as u8, 0], be16(header_len + payload.len()), [0, 7]];
        let header = bytes![start, flags_and_offset, [64, protocol, 0, 0], src, dst, options];
        bytes![with_checksum(&[], header, 10), payload]
    }

    fn ipv6_packet(&mut self, depth: usize) -> Vec<u8> {
        let (src, dst) = (self.ipv6(), self.ipv6());
        let (next, mut payload) = self.message(true, depth).between(&src, &dst);
        let (next, extension) = match self.pick(10) {
            0 => (60, bytes![[next, 2, 1, 2, 0, 0, 0xc9, 16], self.ipv6()]),
            1 => (0, bytes![[next, 1, 0, 0x1e, 11], self.secret(11)]),
            2 => (43, bytes![[next, 4, 0, 0], self.secret(4), self.ipv6(), self.ipv6()]),
            3 => (43, bytes![[next, 3, 4, 0, 0, 0, 0, 0], self.ipv6(), [5, 6], self.secret(6)]),
            4 => (43, bytes![[next, 2, 3, 0, 0, 0, 0, 0], self.ipv6()]),
            5 => (51, bytes![[next, 4, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1], self.secret(12)]),
            6 => (
                44,
                bytes![[next, 0], self.maybe_split(&mut payload, [[0, 0], [0, 1], [0, 72]]), [0, 0, 0, 7]],
            ),
            _ => (next, vec![]),
        };
        let (flow_label, len) = (self.secret(2), be16(extension.len() + payload.len()));
        bytes![[0x60, 0], flow_label, len, [next, 64], src, dst, extension, payload]
    }

    /// Leaves `payload` whole or makes it a first or a later fragment, and returns the header's field for that.
    fn maybe_split(&mut self, payload: &mut Vec<u8>, [whole, first, later]: [[u8; 2]; 3]) -> [u8; 2] {
        match self.pick(8) {
            0 => {
                payload.truncate(payload.len() / 8 * 8);
                first
            }
            1 => {
                *payload = self.secret(48);
                later
            }
            _ => whole,
        }
    }

    fn message(&mut self, is_v6: bool, depth: usize) -> Message {
        match self.pick(if depth < MAX_DEPTH { 10 } else { 6 }) {
            0..=2 => self.tcp(),
            // A datagram to a tunnel's port need not hold a tunnel.
            3 => udp([53, 4789, 6081, 2152][self.pick(4)], &self.payload()),
            4 => Message([2, 50, 132][self.pick(3)], self.payload(), None),
            5 if is_v6 => Message(58, self.icmpv6_query(), Some(2)),
            5 => Message(1, with_checksum(&[], bytes![[8, 0, 0, 0, 0, 1, 0, 2], self.payload()], 2), None),
            6 => self.icmp_error(is_v6, depth),
            _ => self.tunnel(depth),
        }
    }

    fn tcp(&mut self) -> Message {
        let options = match self.pick(9) {
            0 => bytes![[2, 4, 5, 0xb4, 1, 3, 3, 7, 34, 10], self.secret(8), [1, 1]],
            1 => bytes![[19, 18], self.secret(16), [1, 1]],
            2 => bytes![[29, 16], self.secret(14)],
            3 => bytes![[30, 20, 0x01, 0x81], self.secret(16)],
            4 => bytes![[30, 16, 0x30, 1], self.ipv4(), self.secret(8)],
            5 => bytes![[30, 28, 0x30, 1], self.ipv6(), self.secret(8)],
            6 => bytes![[253, 8, 1, 2], self.ipv4(), [0], self.secret(7)],
            7 => bytes![[1, 1, 8, 10, 0, 0, 0, 1, 0, 0, 0, 2, 1, 1, 5, 10, 0, 0, 0, 3, 0, 0, 0, 4]],
            _ => vec![],
        };
        let offset_and_flags = [(5 + options.len() as u8 / 4) << 4, 0x10];
        let start = bytes![be16(50_000), be16(80), [0, 0, 0, 1, 0, 0, 0, 2], offset_and_flags, be16(1000)];
        Message(6, bytes![start, [0, 0], self.secret(2), options, self.payload()], Some(16))
    }

    fn icmpv6_query(&mut self) -> Vec<u8> {
        match self.pick(6) {
            0 => bytes![[135, 0, 0, 0, 0, 0, 0, 0], self.ipv6(), [14, 1], self.secret(6), [1, 1], self.mac()],
            1 => bytes![[136, 0, 0, 0, 0x60, 0, 0, 0], self.ipv6(), [2, 1], self.mac()],
            2 => {
                let prefix = bytes![[3, 4, 128, 0xc0], [0; 12], self.ipv6()];
                bytes![[134, 0, 0, 0, 64, 0, 0, 9], [0; 8], [25, 3], [0; 6], self.ipv6(), prefix]
            }
            3 => bytes![[137, 0, 0, 0, 0, 0, 0, 0], self.ipv6(), self.ipv6(), [4, 3], self.secret(22)],
            4 => bytes![[143, 0, 0, 0, 0, 0, 0, 1, 4, 0, 0, 0], self.ipv6()],
            _ => bytes![[128, 0, 0, 0, 0, 1, 0, 2], self.payload()],
        }
    }

    fn icmp_error(&mut self, is_v6: bool, depth: usize) -> Message {
        let mut quoted = self.ip_packet(depth + 1);
        quoted.truncate([28, 48, 1000][self.pick(3)]);
        if is_v6 {
            return Message(58, bytes![[2, 0, 0, 0, 0, 0, 5, 0], quoted], Some(2));
        }
        let header = match self.pick(2) {
            0 => bytes![[5, 1, 0, 0], self.ipv4()],
            _ => bytes![[11, 0, 0, 0], self.secret(4)],
        };
        Message(1, with_checksum(&[], bytes![header, quoted], 2), None)
    }

    fn tunnel(&mut self, depth: usize) -> Message {
        let packet = self.ip_packet(depth + 1);
        let ether_type = ether_type_of(&packet);
        let frame = bytes![self.mac(), self.mac(), ether_type, packet];
        match self.pick(7) {
            0 => Message(if ether_type[0] == 0x08 { 4 } else { 41 }, packet, None),
            1 => Message(
                47,
                with_checksum(&[], bytes![[0xa0, 0], ether_type, [0; 4], self.ipv4(), packet], 4),
                None,
            ),
            2 => {
                let erspan = bytes![[0x20, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1], self.secret(8)];
                Message(47, bytes![[0, 0, 0x22, 0xeb], erspan, frame], None)
            }
            3 => udp(4789, &bytes![[8, 0, 0, 0, 0, 0, 7, 0], frame]),
            4 => udp(6081, &bytes![[2, 0, 0x65, 0x58, 0, 0, 7, 0], self.secret(8), frame]),
            5 => {
                let options = bytes![[0, 0, 0, 0x81, 2], self.secret(6), [0]];
                udp(
                    2152,
                    &bytes![[0x34, 0xff], be16(options.len() + packet.len()), [0, 0, 0, 7], options, packet],
                )
            }
            _ => Message(137, bytes![[0, 1, 1, 64, 0, 0, 0, 0], frame], None),
        }
    }
}
