//! Reads an 802.11 MAC header, whose length and addresses depend on its type and flags.

use crate::decode::layout::{ByteRange, MAC_LEN, wlan};
use crate::decode::reader::{array, little_endian};

// Bits of a data frame's subtype.
const SUBTYPE_NO_DATA: u8 = 0x4;
const SUBTYPE_QOS: u8 = 0x8;

// Subtypes of control frames.
const CONTROL_EXTENSION: u8 = 6;
const CONTROL_WRAPPER: u8 = 7;
const POWER_SAVE_POLL: u8 = 10;
const CLEAR_TO_SEND: u8 = 12;
const ACKNOWLEDGMENT: u8 = 13;
const CONTENTION_FREE_END: u8 = 14;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameType {
    /// Finding, joining and leaving a network.
    Management,
    /// Taking turns on the air, and acknowledging frames.
    Control,
    Data,
    Extension,
}

/// The start of an 802.11 frame. It holds at least the frame control field.
#[derive(Clone, Copy)]
pub(crate) struct WlanHeader<'a>(&'a [u8]);

/// Which of a header's addresses has each role. A frame may lack any of them.
#[derive(Default)]
pub(crate) struct AddressRoles {
    pub destination: Option<ByteRange>,
    pub source: Option<ByteRange>,
    pub bssid: Option<ByteRange>,
}

impl<'a> WlanHeader<'a> {
    /// `None` unless `frame` starts with a frame control field of protocol version 0.
    #[inline]
    pub(crate) fn new(frame: &'a [u8]) -> Option<WlanHeader<'a>> {
        let [first, _flags] = *frame.first_chunk()?;
        (first & wlan::VERSION_MASK == 0).then_some(WlanHeader(frame))
    }

    #[inline]
    pub(crate) fn frame_type(self) -> FrameType {
        match (self.0[wlan::TYPE_AND_SUBTYPE.start] & wlan::TYPE_MASK) >> wlan::TYPE_MASK.trailing_zeros() {
            0 => FrameType::Management,
            1 => FrameType::Control,
            2 => FrameType::Data,
            _ => FrameType::Extension,
        }
    }

    #[inline]
    pub(crate) fn subtype(self) -> u8 {
        self.0[wlan::TYPE_AND_SUBTYPE.start] >> wlan::SUBTYPE_MASK.trailing_zeros()
    }

    /// The type and the subtype as one hexadecimal digit each. An extended control frame has a third, from its flags.
    pub(crate) fn type_and_subtype(self) -> u16 {
        let number = (self.frame_type() as u16) << 4 | u16::from(self.subtype());
        if self.is_control(CONTROL_EXTENSION) {
            return number << 4 | u16::from(self.0[wlan::FLAGS.start] & 0x0f);
        }
        number
    }

    fn is_control(self, subtype: u8) -> bool {
        self.frame_type() == FrameType::Control && self.subtype() == subtype
    }

    /// Whether the flag `bit` is set.
    pub(crate) fn has(self, bit: u8) -> bool {
        self.0[wlan::FLAGS.start] & bit != 0
    }

    /// Whether it is a data frame with a body. One without says only that its sender sleeps, or is awake.
    #[inline]
    pub(crate) fn carries_data(self) -> bool {
        self.frame_type() == FrameType::Data && self.subtype() & SUBTYPE_NO_DATA == 0
    }

    /// Whether it goes between two access points, and so names its first sender and its last receiver as well.
    pub(crate) fn has_fourth_address(self) -> bool {
        self.frame_type() == FrameType::Data && self.has(wlan::TO_DS_BIT) && self.has(wlan::FROM_DS_BIT)
    }

    fn addresses_end(self) -> usize {
        if self.has_fourth_address() { wlan::FOURTH_ADDRESS.end } else { wlan::BASIC_LEN }
    }

    /// Where the QoS control field lies, if there is one.
    pub(crate) fn qos_control(self) -> Option<ByteRange> {
        let has_qos = self.frame_type() == FrameType::Data && self.subtype() & SUBTYPE_QOS != 0;
        has_qos.then(|| self.addresses_end()..self.addresses_end() + wlan::QOS_CONTROL_LEN)
    }

    /// The length that the header should have.
    pub(crate) fn len(self) -> usize {
        let ht_control_len = if self.has(wlan::ORDER_BIT) { wlan::HT_CONTROL_LEN } else { 0 };
        match (self.frame_type(), self.subtype()) {
            (FrameType::Management, _) => wlan::BASIC_LEN + ht_control_len,
            (FrameType::Data, _) => {
                self.qos_control().map_or(self.addresses_end(), |qos| qos.end + ht_control_len)
            }
            (FrameType::Control, CONTROL_WRAPPER | CLEAR_TO_SEND | ACKNOWLEDGMENT) => wlan::RECEIVER.end,
            // The lowest subtypes are reserved, so only the part that all frames share is known.
            (FrameType::Control, 0 | 1) | (FrameType::Extension, _) => wlan::RECEIVER.end,
            (FrameType::Control, _) => wlan::TRANSMITTER.end,
        }
    }

    /// Whether the header says that the body is an A-MSDU, a list of subframes.
    pub(crate) fn is_aggregate(self) -> bool {
        let qos = self.qos_control().and_then(|field| self.0.get(field.start));
        qos.is_some_and(|qos| qos & wlan::A_MSDU_BIT != 0)
    }

    fn sequence_control(self) -> Option<u16> {
        let has_field = matches!(self.frame_type(), FrameType::Management | FrameType::Data);
        little_endian(self.0, wlan::SEQUENCE_CONTROL).filter(|_| has_field).map(|field| field as u16)
    }

    pub(crate) fn sequence_number(self) -> Option<u16> {
        Some(self.sequence_control()? >> wlan::FRAGMENT_NUMBER_BITS)
    }

    pub(crate) fn fragment_number(self) -> Option<u16> {
        Some(self.sequence_control()? % (1 << wlan::FRAGMENT_NUMBER_BITS))
    }

    pub(super) fn is_fragment(self) -> bool {
        self.has(wlan::MORE_FRAGMENTS_BIT) || self.fragment_number() != Some(0)
    }

    /// The address in `field`, if it was captured.
    pub(crate) fn address(self, field: ByteRange) -> Option<[u8; MAC_LEN]> {
        array(self.0, field.start)
    }

    /// The roles of the addresses besides those of receiver and transmitter (IEEE 802.11-2020 table 9-30).
    pub(crate) fn roles(self) -> AddressRoles {
        use wlan::{FOURTH_ADDRESS, RECEIVER, THIRD_ADDRESS, TRANSMITTER};
        let only_bssid = |field| AddressRoles { bssid: Some(field), ..AddressRoles::default() };
        let all = |destination, source, bssid| AddressRoles {
            destination: Some(destination),
            source: Some(source),
            bssid: Some(bssid),
        };
        match self.frame_type() {
            FrameType::Management => return all(RECEIVER, TRANSMITTER, THIRD_ADDRESS),
            FrameType::Control if self.is_control(POWER_SAVE_POLL) => return only_bssid(RECEIVER),
            FrameType::Control if self.is_control(CONTENTION_FREE_END) => return only_bssid(TRANSMITTER),
            // The beacon of a 60 GHz network.
            FrameType::Extension if self.subtype() == 0 => return only_bssid(RECEIVER),
            FrameType::Control | FrameType::Extension => return AddressRoles::default(),
            FrameType::Data => {}
        }
        // The subframes of an A-MSDU name their own far ends, and its third address is the BSSID.
        match (self.has(wlan::TO_DS_BIT), self.has(wlan::FROM_DS_BIT), self.is_aggregate()) {
            (false, false, _) => all(RECEIVER, TRANSMITTER, THIRD_ADDRESS),
            (true, false, false) => all(THIRD_ADDRESS, TRANSMITTER, RECEIVER),
            (true, false, true) => AddressRoles { source: Some(TRANSMITTER), ..only_bssid(RECEIVER) },
            (false, true, false) => all(RECEIVER, THIRD_ADDRESS, TRANSMITTER),
            (false, true, true) => AddressRoles { destination: Some(RECEIVER), ..only_bssid(TRANSMITTER) },
            (true, true, false) => {
                AddressRoles { bssid: None, ..all(THIRD_ADDRESS, FOURTH_ADDRESS, RECEIVER) }
            }
            (true, true, true) => only_bssid(THIRD_ADDRESS),
        }
    }
}
