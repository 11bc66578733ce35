//! The layouts of 802.11, of the radio headers before it, and of EAPOL. Only A-MSDUs, AVS and EAPOL are in network order.

/// Radiotap.
pub(crate) mod radiotap {
    use crate::decode::layout::ByteRange;

    pub(crate) const HEADER_LEN: ByteRange = 2..4;
    /// The first of the words whose bits say which optional fields follow.
    pub(crate) const PRESENT: ByteRange = 4..8;
    pub(crate) const FIXED_LEN: usize = 8;
    // Bits of the flags field.
    pub(crate) const FCS_AT_END_BIT: u8 = 0x10;
    /// The 802.11 header is padded to a multiple of four bytes.
    pub(crate) const PADDED_HEADER_BIT: u8 = 0x20;
    pub(crate) const BAD_FCS_BIT: u8 = 0x40;
}

/// Per-Packet Information.
pub(crate) mod ppi {
    use crate::decode::layout::ByteRange;

    pub(crate) const HEADER_LEN: ByteRange = 2..4;
    pub(crate) const LINK_TYPE: ByteRange = 4..8;
    pub(crate) const FIXED_LEN: usize = 8;
    pub(crate) const FIRST_FIELD_TYPE: ByteRange = 8..10;
    /// The low byte of the flags, if the first field is "802.11-Common".
    pub(crate) const COMMON_FLAGS: ByteRange = 20..21;
    pub(crate) const FCS_AT_END_BIT: u8 = 0x01;
}

/// The Prism and AVS headers of older drivers.
pub(crate) mod prism {
    use crate::decode::layout::ByteRange;

    pub(crate) const HEADER_LEN: ByteRange = 4..8;
    pub(crate) const FIXED_LEN: usize = 8;
    /// An AVS header starts with this, and then its version.
    pub(crate) const AVS_MAGIC: [u8; 3] = [0x80, 0x21, 0x10];
}

/// The IEEE 802.11 MAC header.
pub(crate) mod wlan {
    use crate::decode::layout::ByteRange;

    /// The first byte of the frame control field.
    pub(crate) const TYPE_AND_SUBTYPE: ByteRange = 0..1;
    pub(crate) const VERSION_MASK: u8 = 0x03;
    pub(crate) const TYPE_MASK: u8 = 0x0c;
    pub(crate) const SUBTYPE_MASK: u8 = 0xf0;
    /// The second byte of the frame control field.
    pub(crate) const FLAGS: ByteRange = 1..2;
    pub(crate) const TO_DS_BIT: u8 = 0x01;
    pub(crate) const FROM_DS_BIT: u8 = 0x02;
    pub(crate) const MORE_FRAGMENTS_BIT: u8 = 0x04;
    pub(crate) const RETRY_BIT: u8 = 0x08;
    pub(crate) const POWER_SAVE_BIT: u8 = 0x10;
    pub(crate) const PROTECTED_BIT: u8 = 0x40;
    /// In a management or QoS data frame, this says that an HT control field is present.
    pub(crate) const ORDER_BIT: u8 = 0x80;
    pub(crate) const FRAME_CONTROL_LEN: usize = 2;
    pub(crate) const DURATION: ByteRange = 2..4;
    pub(crate) const RECEIVER: ByteRange = 4..10;
    pub(crate) const TRANSMITTER: ByteRange = 10..16;
    pub(crate) const THIRD_ADDRESS: ByteRange = 16..22;
    pub(crate) const SEQUENCE_CONTROL: ByteRange = 22..24;
    /// The fragment number takes the low bits of the sequence control field, and the sequence number the rest.
    pub(crate) const FRAGMENT_NUMBER_BITS: u32 = 4;
    /// The header of a management frame, and the start of a data frame's.
    pub(crate) const BASIC_LEN: usize = 24;
    pub(crate) const FOURTH_ADDRESS: ByteRange = 24..30;
    pub(crate) const QOS_CONTROL_LEN: usize = 2;
    // Bits of the first byte of the QoS control field.
    pub(crate) const PRIORITY_MASK: u8 = 0x07;
    pub(crate) const A_MSDU_BIT: u8 = 0x80;
    pub(crate) const HT_CONTROL_LEN: usize = 4;
}

/// The header of one subframe of an A-MSDU.
pub(crate) mod subframe {
    use crate::decode::layout::ByteRange;

    pub(crate) const DST: ByteRange = 0..6;
    pub(crate) const SRC: ByteRange = 6..12;
    pub(crate) const PAYLOAD_LEN: ByteRange = 12..14;
    pub(crate) const LEN: usize = 14;
    /// Each subframe but the last is padded to a multiple of this.
    pub(crate) const ALIGNMENT: usize = 4;
}

/// EAP over LAN (IEEE 802.1X), with the body of an EAP packet (RFC 3748) or of a key message (IEEE 802.11-2020 12.7.2).
pub(crate) mod eapol {
    use crate::decode::layout::ByteRange;

    pub(crate) const VERSION: ByteRange = 0..1;
    pub(crate) const TYPE: ByteRange = 1..2;
    pub(crate) const BODY_LEN: ByteRange = 2..4;
    pub(crate) const FIXED_LEN: usize = 4;

    pub(crate) const EAP_CODE: ByteRange = 4..5;
    pub(crate) const EAP_ID: ByteRange = 5..6;
    pub(crate) const EAP_LEN: ByteRange = 6..8;
    pub(crate) const EAP_METHOD: ByteRange = 8..9;

    pub(crate) const KEY_DESCRIPTOR: ByteRange = 4..5;
    pub(crate) const KEY_INFO: ByteRange = 5..7;
    pub(crate) const PAIRWISE_BIT: u16 = 0x0008;
    pub(crate) const INSTALL_BIT: u16 = 0x0040;
    pub(crate) const ACK_BIT: u16 = 0x0080;
    pub(crate) const MIC_BIT: u16 = 0x0100;
    pub(crate) const SECURE_BIT: u16 = 0x0200;
    pub(crate) const REQUEST_BIT: u16 = 0x0800;
    pub(crate) const KEY_LEN: ByteRange = 7..9;
    pub(crate) const REPLAY_COUNTER: ByteRange = 9..17;
    pub(crate) const NONCE: ByteRange = 17..49;
    /// The MIC's length depends on the cipher suite. The length of the key data follows it, and then that data.
    pub(crate) const MIC_START: usize = 81;
    pub(crate) const DATA_LEN_WIDTH: usize = 2;
}
