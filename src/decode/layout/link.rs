//! The layouts of link headers, and of ARP.

/// Ethernet (IEEE 802.3).
pub(crate) mod ethernet {
    use crate::decode::layout::ByteRange;

    pub(crate) const DST: ByteRange = 0..6;
    /// The first byte of the destination, which holds the individual/group bit.
    pub(crate) const DST_FIRST_BYTE: ByteRange = 0..1;
    pub(crate) const GROUP_BIT: u64 = 0x01;
    pub(crate) const SRC: ByteRange = 6..12;
    pub(crate) const TYPE_OR_LENGTH: ByteRange = 12..14;
    pub(crate) const LEN: usize = 14;
    /// The frame check sequence, a CRC-32 that follows the payload if the capture kept it.
    pub(crate) const FCS_LEN: usize = 4;
}

/// A VLAN tag (IEEE 802.1Q and 802.1ad), after the EtherType that announces it.
pub(crate) mod vlan {
    use crate::decode::layout::ByteRange;

    pub(crate) const TAG_CONTROL: ByteRange = 0..2;
    pub(crate) const PRIORITY_MASK: u64 = 0xe000;
    pub(crate) const DROP_ELIGIBLE_BIT: u64 = 0x1000;
    pub(crate) const ID_MASK: u16 = 0x0fff;
    pub(crate) const TYPE_OR_LENGTH: ByteRange = 2..4;
}

/// Logical Link Control (IEEE 802.2), and its SNAP extension.
pub(crate) mod llc {
    use crate::decode::layout::ByteRange;

    pub(crate) const DSAP: ByteRange = 0..1;
    pub(crate) const SSAP: ByteRange = 1..2;
    pub(crate) const CONTROL: ByteRange = 2..3;
    /// The header of an unnumbered frame. Other frames have one more byte of control.
    pub(crate) const LEN: usize = 3;
    pub(crate) const SNAP_OUI: ByteRange = 3..6;
    pub(crate) const SNAP_TYPE: ByteRange = 6..8;
    pub(crate) const LEN_WITH_SNAP: usize = 8;
}

/// Linux cooked capture, version 1 (`LINKTYPE_LINUX_SLL`).
pub(crate) mod sll {
    use crate::decode::layout::ByteRange;

    pub(crate) const PACKET_TYPE: ByteRange = 0..2;
    pub(crate) const HARDWARE_TYPE: ByteRange = 2..4;
    /// The low byte of the length of the sender's link address.
    pub(crate) const ADDRESS_LEN: ByteRange = 5..6;
    /// The part of the sender's link address that a MAC address fills.
    pub(crate) const SRC_MAC: ByteRange = 6..12;
    pub(crate) const PROTOCOL: ByteRange = 14..16;
    pub(crate) const LEN: usize = 16;
}

/// Linux cooked capture, version 2 (`LINKTYPE_LINUX_SLL2`).
pub(crate) mod sll2 {
    use crate::decode::layout::ByteRange;

    pub(crate) const PROTOCOL: ByteRange = 0..2;
    pub(crate) const INTERFACE_INDEX: ByteRange = 4..8;
    pub(crate) const HARDWARE_TYPE: ByteRange = 8..10;
    pub(crate) const PACKET_TYPE: ByteRange = 10..11;
    pub(crate) const ADDRESS_LEN: ByteRange = 11..12;
    /// The part of the sender's link address that a MAC address fills.
    pub(crate) const SRC_MAC: ByteRange = 12..18;
    pub(crate) const LEN: usize = 20;
}

/// BSD loopback (`LINKTYPE_NULL` and `LINKTYPE_LOOP`).
pub(crate) mod null {
    use crate::decode::layout::ByteRange;

    /// The address family, in either byte order.
    pub(crate) const FAMILY: ByteRange = 0..4;
    pub(crate) const LEN: usize = 4;
}

/// PPP over Ethernet (RFC 2516).
pub(crate) mod pppoe {
    use crate::decode::layout::ByteRange;

    pub(crate) const CODE: ByteRange = 1..2;
    pub(crate) const SESSION_ID: ByteRange = 2..4;
    pub(crate) const PAYLOAD_LEN: ByteRange = 4..6;
    pub(crate) const LEN: usize = 6;
}

/// Cisco HDLC.
pub(crate) mod cisco_hdlc {
    use crate::decode::layout::ByteRange;

    pub(crate) const PROTOCOL: ByteRange = 2..4;
    pub(crate) const LEN: usize = 4;
}

/// The fixed part of an NFLOG frame, and the value of its first attribute.
pub(crate) mod nflog {
    use crate::decode::layout::ByteRange;

    pub(crate) const FAMILY: ByteRange = 0..1;
    pub(crate) const VERSION: ByteRange = 1..2;
    pub(crate) const GROUP: ByteRange = 2..4;
    /// In the value of the packet header attribute.
    pub(crate) const ETHER_TYPE: ByteRange = 0..2;
    /// In the value of the packet header attribute.
    pub(crate) const HOOK: ByteRange = 2..3;
}

/// macOS's PKTAP header (XNU's bsd/net/pktap.h), whose numbers are little-endian.
pub(crate) mod pktap {
    use crate::decode::layout::ByteRange;

    /// Both versions have their flags here.
    pub(crate) const FLAGS: ByteRange = 36..40;
    pub(crate) const INCOMING_BIT: u32 = 0x1;
    pub(crate) const OUTGOING_BIT: u32 = 0x2;
    pub(crate) const VERSION_2_BIT: u32 = 0x8_0000;
    pub(crate) const INTERFACE_NAME_LEN: usize = 24;
    pub(crate) const PROCESS_NAME_LEN: usize = 17;

    pub(crate) mod v1 {
        use crate::decode::layout::ByteRange;

        pub(crate) const HEADER_LEN: ByteRange = 0..4;
        pub(crate) const RECORD_TYPE: ByteRange = 4..8;
        pub(crate) const LINK_TYPE: ByteRange = 8..12;
        pub(crate) const INTERFACE_NAME_START: usize = 12;
        pub(crate) const FAMILY: ByteRange = 40..44;
        pub(crate) const PID: ByteRange = 52..56;
        pub(crate) const PROCESS_NAME_START: usize = 56;
        pub(crate) const EFFECTIVE_PID: ByteRange = 84..88;
        pub(crate) const EFFECTIVE_NAME_START: usize = 88;
        pub(crate) const MIN_LEN: usize = 108;
    }

    /// The names follow the fixed part. A byte gives the offset of each, or is 0 if there is none.
    pub(crate) mod v2 {
        use crate::decode::layout::ByteRange;

        pub(crate) const HEADER_LEN: ByteRange = 0..1;
        pub(crate) const INTERFACE_NAME_OFFSET: ByteRange = 3..4;
        pub(crate) const PROCESS_NAME_OFFSET: ByteRange = 4..5;
        pub(crate) const EFFECTIVE_NAME_OFFSET: ByteRange = 5..6;
        pub(crate) const LINK_TYPE: ByteRange = 6..8;
        pub(crate) const FAMILY: ByteRange = 16..20;
        pub(crate) const PID: ByteRange = 28..32;
        pub(crate) const EFFECTIVE_PID: ByteRange = 32..36;
        pub(crate) const MIN_LEN: usize = 40;
    }
}

/// ARP (RFC 826). The places of the addresses are those for IPv4 over Ethernet.
pub(crate) mod arp {
    use crate::decode::layout::ByteRange;

    pub(crate) const HARDWARE_TYPE: ByteRange = 0..2;
    pub(crate) const PROTOCOL_TYPE: ByteRange = 2..4;
    pub(crate) const HARDWARE_SIZE: ByteRange = 4..5;
    pub(crate) const PROTOCOL_SIZE: ByteRange = 5..6;
    pub(crate) const OPCODE: ByteRange = 6..8;
    pub(crate) const FIXED_LEN: usize = 8;
    pub(crate) const SENDER_MAC: ByteRange = 8..14;
    pub(crate) const SENDER_IP: ByteRange = 14..18;
    pub(crate) const TARGET_MAC: ByteRange = 18..24;
    pub(crate) const TARGET_IP: ByteRange = 24..28;
}
