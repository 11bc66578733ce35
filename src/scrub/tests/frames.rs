//! Random frames of every link type.

use super::maker::{Maker, be16, bytes};
use super::packets::ether_type_of;
use crate::capture::LinkType;

const SNAP: [u8; 6] = [0xaa, 0xaa, 3, 0, 0, 0];

impl Maker {
    pub(super) fn frame(&mut self) -> (LinkType, Vec<u8>) {
        let packet = self.ip_packet(0);
        let ether_type = ether_type_of(&packet);
        match self.pick(16) {
            0 => (LinkType::RAW, packet),
            1 => (LinkType::NULL, bytes![[if ether_type[0] == 8 { 2 } else { 30 }, 0, 0, 0], packet]),
            2 => (LinkType::C_HDLC, bytes![[0x0f, 0], ether_type, packet]),
            3 => (
                LinkType::LINUX_SLL,
                bytes![[0, 0, 0, 1, 0, 6], self.mac(), self.secret(2), ether_type, packet],
            ),
            4 => {
                let start = bytes![ether_type, [0, 0, 0, 0, 0, 2, 3, 10, 0, 4]];
                (LinkType::LINUX_SLL2, bytes![start, self.ipv4(), self.secret(4), packet])
            }
            5 => (LinkType::NFLOG, self.nflog(&packet)),
            6 => (LinkType::PKTAP, bytes![self.pktap(), self.ethernet(&packet)]),
            7 => (LinkType(147), bytes![self.payload(), packet]),
            8..=11 => self.radio(&packet),
            _ => (LinkType::ETHERNET, self.ethernet(&packet)),
        }
    }

    fn ethernet(&mut self, packet: &[u8]) -> Vec<u8> {
        let ether_type = ether_type_of(packet);
        let pppoe = |ppp: Vec<u8>| bytes![[0x88, 0x64, 0x11, 0, 0, 1], be16(ppp.len()), ppp];
        let contents = match self.pick(12) {
            0 => bytes![[0x88, 0xa8, 0, 5, 0x81, 0, 0, 7], ether_type, packet],
            1 => pppoe(bytes![[0, if ether_type[0] == 8 { 0x21 } else { 0x57 }], packet]),
            2 => pppoe(bytes![[0xc0, 0x23], self.payload()]),
            3 => bytes![[0x88, 0x63, 0x11, 9, 0, 0, 0, 12], self.secret(12)],
            4 => bytes![[8, 6, 0, 1, 8, 0, 6, 4, 0, 2], self.mac(), self.ipv4(), self.mac(), self.ipv4()],
            5 => bytes![[0x88, 0xcc], self.mac(), self.payload()],
            6 => bytes![[0, 9, 0x42, 0x42, 3], self.mac()],
            7 => bytes![[0x88, 0x47, 0, 1, 1, 64], packet],
            _ => bytes![ether_type, packet],
        };
        let trailer = self.secret(8);
        bytes![self.mac(), self.mac(), contents, trailer]
    }

    fn nflog(&mut self, packet: &[u8]) -> Vec<u8> {
        let attributes = [
            (1, vec![0, 0, 1, 0]),
            (10, bytes![self.secret(9), [0]]),
            (2, self.secret(4)),
            (11, self.secret(4)),
            (8, bytes![[0, 6, 0, 0], self.mac(), self.secret(2)]),
            (16, bytes![self.mac(), self.mac(), [8, 0]]),
            (9, packet.to_vec()),
        ];
        let mut frame = vec![if packet[0] >> 4 == 6 { 10 } else { 2 }, 0, 0, 5];
        for (kind, value) in attributes {
            frame.extend(bytes![(4 + value.len() as u16).to_le_bytes(), [kind, 0], value]);
            frame.resize(frame.len().next_multiple_of(4), 0);
        }
        frame
    }

    fn pktap(&mut self) -> Vec<u8> {
        if self.pick(2) == 0 {
            let start = bytes![[108, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0], self.secret(6), [0; 18]];
            return bytes![start, [1, 0, 0, 0], [0; 12], self.secret(56)];
        }
        let start = bytes![[64, 0, 0, 40, 48, 0, 1, 0], [0; 20], self.secret(8), [1, 0, 8, 0]];
        bytes![start, self.secret(7), [0], self.secret(15), [0]]
    }

    fn radio(&mut self, packet: &[u8]) -> (LinkType, Vec<u8>) {
        let (link, header) = match self.pick(4) {
            0 => (
                LinkType::RADIOTAP,
                bytes![[0, 0, 22, 0, 0x22, 0, 0, 0xc0, 0, 0, 0, 0, 0, 0xc4], self.secret(8)],
            ),
            1 => (LinkType::PPI, bytes![[0, 0, 24, 0, 105, 0, 0, 0, 0x32, 0x75, 12, 0], self.secret(12)]),
            2 => (LinkType::PRISM, bytes![[0x44, 0, 0, 0, 24, 0, 0, 0], self.secret(16)]),
            _ => (LinkType::IEEE802_11, vec![]),
        };
        (link, bytes![header, self.wlan(packet)])
    }

    fn wlan(&mut self, packet: &[u8]) -> Vec<u8> {
        let addresses = bytes![[44, 0], self.mac(), self.mac(), self.mac(), [0x70, 0]];
        let data = bytes![SNAP, ether_type_of(packet), packet];
        let eapol = |kind: u8, body: Vec<u8>| bytes![SNAP, [0x88, 0x8e, 2, kind], be16(body.len()), body];
        let elements = bytes![[0, 8], self.secret(8), [1, 1, 0x82, 221, 9], self.secret(9)];
        match self.pick(9) {
            0 => bytes![[0x80, 0], addresses, [0; 12], elements],
            1 => bytes![[0x20, 0], addresses, [0; 4], self.mac(), elements],
            2 => bytes![[0xb0, 0], addresses, [3, 0, 1, 0, 0, 0], self.payload()],
            3 => bytes![[0x94, 0, 44, 0], self.mac(), self.mac(), self.payload()],
            4 => bytes![[0x08, 0x41], addresses, self.payload()],
            5 => bytes![[0x08, 1], addresses, eapol(0, bytes![[2, 1, 0, 14, 1], self.secret(9)])],
            6 => {
                let key = bytes![[2, 1, 0x0a, 0, 16], [0; 8], self.secret(80), [0, 22], self.secret(22)];
                bytes![[0x08, 1], addresses, eapol(3, key)]
            }
            7 => {
                let mut subframes = Vec::new();
                for _ in 0..3 {
                    subframes.resize(subframes.len().next_multiple_of(4), 0);
                    subframes.extend(bytes![self.mac(), self.mac(), be16(data.len()), data]);
                }
                bytes![[0x88, 1], addresses, [0x80, 0], subframes]
            }
            _ => bytes![[0x88, 3], addresses, self.mac(), [0, 0], data],
        }
    }
}
