//! The layouts of MPLS and of tunnel headers.

/// One entry of an MPLS label stack (RFC 3032).
pub(crate) mod mpls {
    use crate::decode::layout::ByteRange;

    pub(crate) const ENTRY: ByteRange = 0..4;
    pub(crate) const LABEL_MASK: u32 = 0xffff_f000;
    pub(crate) const TRAFFIC_CLASS_MASK: u32 = 0x0e00;
    pub(crate) const BOTTOM_OF_STACK_BIT: u32 = 0x0100;
    pub(crate) const TTL: ByteRange = 3..4;
    pub(crate) const LEN: usize = 4;
}

/// GRE (RFC 2784 and RFC 2890), and PPTP's version 1 (RFC 2637).
pub(crate) mod gre {
    use crate::decode::layout::ByteRange;

    pub(crate) const FLAGS_AND_VERSION: ByteRange = 0..2;
    /// The checksum bit and the old routing bit. Either brings a word that holds the checksum.
    pub(crate) const CHECKSUM_OR_ROUTING_MASK: u16 = 0xc000;
    pub(crate) const KEY_BIT: u16 = 0x2000;
    pub(crate) const SEQUENCE_BIT: u16 = 0x1000;
    /// Only version 1 has an acknowledgment number.
    pub(crate) const ACK_BIT: u16 = 0x0080;
    pub(crate) const VERSION_MASK: u16 = 0x0007;
    pub(crate) const PROTOCOL: ByteRange = 2..4;
    pub(crate) const FIXED_LEN: usize = 4;
    /// The checksum, key, sequence number and acknowledgment number each take this much, in that order.
    pub(crate) const OPTIONAL_FIELD_LEN: usize = 4;
}

/// ERSPAN, types II and III.
pub(crate) mod erspan {
    use crate::decode::layout::ByteRange;

    /// Its high four bits are the version.
    pub(crate) const VERSION: ByteRange = 0..1;
    pub(crate) const SESSION_ID: ByteRange = 2..4;
    pub(crate) const SESSION_ID_MASK: u64 = 0x03ff;
    pub(crate) const TYPE_II_LEN: usize = 8;
    pub(crate) const TYPE_III_FLAGS: ByteRange = 11..12;
    pub(crate) const SUBHEADER_BIT: u8 = 0x01;
    pub(crate) const TYPE_III_LEN: usize = 12;
    pub(crate) const SUBHEADER_LEN: usize = 8;
}

/// VXLAN (RFC 7348).
pub(crate) mod vxlan {
    use crate::decode::layout::ByteRange;

    pub(crate) const FLAGS: ByteRange = 0..2;
    /// In the first byte of the flags.
    pub(crate) const VNI_VALID_BIT: u8 = 0x08;
    pub(crate) const VNI: ByteRange = 4..7;
    pub(crate) const LEN: usize = 8;
}

/// Geneve (RFC 8926).
pub(crate) mod geneve {
    use crate::decode::layout::ByteRange;

    pub(crate) const VERSION_AND_OPTIONS_LEN: ByteRange = 0..1;
    pub(crate) const VERSION_MASK: u8 = 0xc0;
    /// The length of the options, in units of 4 bytes.
    pub(crate) const OPTIONS_LEN_MASK: u8 = 0x3f;
    pub(crate) const PROTOCOL: ByteRange = 2..4;
    pub(crate) const VNI: ByteRange = 4..7;
    pub(crate) const FIXED_LEN: usize = 8;
}

/// GTP-U, the tunnel of mobile networks (3GPP TS 29.281 section 5).
pub(crate) mod gtp {
    use crate::decode::layout::ByteRange;

    pub(crate) const FLAGS: ByteRange = 0..1;
    pub(crate) const VERSION_MASK: u8 = 0xe0;
    /// It is clear in GTP', a protocol for billing.
    pub(crate) const PROTOCOL_TYPE_BIT: u8 = 0x10;
    pub(crate) const EXTENSION_BIT: u8 = 0x04;
    pub(crate) const SEQUENCE_BIT: u8 = 0x02;
    pub(crate) const N_PDU_BIT: u8 = 0x01;
    pub(crate) const MESSAGE_TYPE: ByteRange = 1..2;
    /// It counts all that follows the fixed header.
    pub(crate) const LENGTH: ByteRange = 2..4;
    pub(crate) const TEID: ByteRange = 4..8;
    pub(crate) const FIXED_LEN: usize = 8;
    // These three are all present if the flag of any is set.
    pub(crate) const SEQUENCE: ByteRange = 8..10;
    pub(crate) const N_PDU: ByteRange = 10..11;
    pub(crate) const FIRST_EXTENSION_TYPE: ByteRange = 11..12;
    pub(crate) const LEN_WITH_OPTIONS: usize = 12;
    /// An extension header's first byte is its length in these units, and its last is the type of the next.
    pub(crate) const EXTENSION_UNIT: usize = 4;
}
