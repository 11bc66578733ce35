//! The body of a management frame: some fixed fields, and then a list of elements (IEEE 802.11-2020 9.3.3).

use crate::decode::header::{DecodedHeader, LayerBytes};
use crate::decode::layout::{ByteRange, MAC_LEN};
use crate::decode::reader::little_endian;
use crate::decode::{NextLayer, Packet, Proto};

/// The subtypes of management frame.
pub(crate) mod subtype {
    pub(crate) const ASSOCIATION_REQUEST: u8 = 0;
    pub(crate) const ASSOCIATION_RESPONSE: u8 = 1;
    pub(crate) const REASSOCIATION_REQUEST: u8 = 2;
    pub(crate) const REASSOCIATION_RESPONSE: u8 = 3;
    pub(crate) const PROBE_REQUEST: u8 = 4;
    pub(crate) const PROBE_RESPONSE: u8 = 5;
    pub(crate) const BEACON: u8 = 8;
    pub(crate) const DISASSOCIATION: u8 = 10;
    pub(crate) const AUTHENTICATION: u8 = 11;
    pub(crate) const DEAUTHENTICATION: u8 = 12;
    pub(crate) const ACTION: u8 = 13;
    pub(crate) const ACTION_WITHOUT_ACK: u8 = 14;
}

/// The ids of elements.
pub(crate) mod element {
    pub(crate) const SSID: u8 = 0;
    pub(crate) const RATES: u8 = 1;
    pub(crate) const CHANNEL: u8 = 3;
    pub(crate) const SECURITY: u8 = 48;
    pub(crate) const EXTENDED_RATES: u8 = 50;
    pub(crate) const HT_OPERATION: u8 = 61;
}

/// The authentication algorithms.
pub(crate) mod algorithm {
    pub(crate) const OPEN: u16 = 0;
    /// WEP's challenge and response.
    pub(crate) const SHARED_KEY: u16 = 1;
    pub(crate) const FAST_TRANSITION: u16 = 2;
    /// WPA3's Simultaneous Authentication of Equals.
    pub(crate) const SAE: u16 = 3;
}

/// An element's id and length.
const ELEMENT_HEADER_LEN: usize = 2;
const MAX_SSID_LEN: usize = 32;

/// A field that comes before the elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FixedField {
    Timestamp,
    BeaconInterval,
    Capabilities,
    ListenInterval,
    CurrentAccessPoint,
    Status,
    AssociationId,
    Algorithm,
    AuthenticationStep,
    Reason,
    Category,
}

impl FixedField {
    fn len(self) -> usize {
        match self {
            FixedField::Timestamp => 8,
            FixedField::CurrentAccessPoint => MAC_LEN,
            FixedField::Category => 1,
            _ => 2,
        }
    }
}

/// One element, all of which was captured.
pub(crate) struct Element<'a> {
    pub id: u8,
    /// Where it lies in the body, with its id and length.
    pub range: ByteRange,
    pub value: &'a [u8],
}

impl Element<'_> {
    /// Where its value lies in the body.
    pub(crate) fn value_range(&self) -> ByteRange {
        self.range.start + ELEMENT_HEADER_LEN..self.range.end
    }
}

/// The captured part of the body of a management frame that is not encrypted.
#[derive(Clone, Copy)]
pub(crate) struct Management<'a> {
    pub subtype: u8,
    body: &'a [u8],
}

impl<'a> Management<'a> {
    /// The fixed fields that its subtype has, and where each lies.
    pub(crate) fn fixed_fields(self) -> impl Iterator<Item = (FixedField, ByteRange)> {
        use FixedField::*;
        use subtype::*;
        let fields: &[FixedField] = match self.subtype {
            ASSOCIATION_REQUEST => &[Capabilities, ListenInterval],
            REASSOCIATION_REQUEST => &[Capabilities, ListenInterval, CurrentAccessPoint],
            ASSOCIATION_RESPONSE | REASSOCIATION_RESPONSE => &[Capabilities, Status, AssociationId],
            BEACON | PROBE_RESPONSE => &[Timestamp, BeaconInterval, Capabilities],
            AUTHENTICATION => &[Algorithm, AuthenticationStep, Status],
            DISASSOCIATION | DEAUTHENTICATION => &[Reason],
            ACTION | ACTION_WITHOUT_ACK => &[Category],
            _ => &[],
        };
        let mut end = 0;
        fields.iter().map(move |&field| {
            end += field.len();
            (field, end - field.len()..end)
        })
    }

    /// The value of a fixed field of up to two bytes, if the frame has it.
    pub(crate) fn get(self, wanted: FixedField) -> Option<u16> {
        let (_, range) = self.fixed_fields().find(|(field, _)| *field == wanted)?;
        Some(little_endian(self.body, range)? as u16)
    }

    /// Whether elements follow the fixed fields. In other frames, what follows depends on the algorithm or the action.
    fn has_elements(self) -> bool {
        use algorithm::{FAST_TRANSITION, OPEN, SHARED_KEY};
        use subtype::*;
        match self.subtype {
            AUTHENTICATION => {
                matches!(self.get(FixedField::Algorithm), Some(OPEN | SHARED_KEY | FAST_TRANSITION))
            }
            ASSOCIATION_REQUEST..=PROBE_RESPONSE | BEACON | DISASSOCIATION | DEAUTHENTICATION => true,
            _ => false,
        }
    }

    /// The elements, up to the first that is not whole.
    pub(crate) fn elements(self) -> impl Iterator<Item = Element<'a>> {
        let body = if self.has_elements() { self.body } else { &[] };
        let mut start = self.fixed_fields().last().map_or(0, |(_, range)| range.end);
        std::iter::from_fn(move || {
            let (&[id, len], rest) = body.get(start..)?.split_first_chunk()?;
            let value = rest.get(..len.into())?;
            let range = start..start + ELEMENT_HEADER_LEN + value.len();
            start = range.end;
            Some(Element { id, range, value })
        })
    }

    /// The network's name. It is empty if the network hides it, or if a station asks for any network.
    pub(crate) fn ssid(self) -> Option<&'a [u8]> {
        // The name is always the first element, so a later one with its id is something else, such as an FCS.
        let first = self.elements().next().filter(|first| first.id == element::SSID)?;
        let is_hidden = first.value.iter().all(|&byte| byte == 0);
        (first.value.len() <= MAX_SSID_LEN).then_some(if is_hidden { &[] } else { first.value })
    }

    /// The channel that the access point says it is on.
    pub(crate) fn channel(self) -> Option<u8> {
        let element =
            self.elements().find(|found| matches!(found.id, element::CHANNEL | element::HT_OPERATION))?;
        element.value.first().copied()
    }
}

/// The body carries no other protocol, so all of it counts as the layer's header.
pub(in crate::decode) fn decode(bytes: LayerBytes) -> DecodedHeader {
    DecodedHeader::new(bytes.wire_len, NextLayer::Nothing)
}

impl<'a> Packet<'a> {
    /// The body of a management frame, unless it is encrypted.
    pub(crate) fn management(&self) -> Option<Management<'a>> {
        let body = self.bytes(self.find(Proto::WlanManagement)?.header());
        Some(Management { subtype: self.wlan()?.subtype(), body })
    }
}
