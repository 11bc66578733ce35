//! EAP over LAN (IEEE 802.1X), by which a station logs in to a link and agrees on its keys.

use super::header::{DecodedHeader, LayerBytes};
use super::layout::{ByteRange, eapol};
use super::reader::be16;
use super::{DecodeError, NextLayer, Packet, Proto};

// Types of packet.
const TYPE_EAP: u8 = 0;
const TYPE_KEY: u8 = 3;
/// The key descriptors of WPA2 and later, and of the first WPA.
const WPA_DESCRIPTORS: [u8; 2] = [2, 254];
/// The lengths that the cipher suites give to a MIC, commonest first.
const MIC_LENS: [usize; 4] = [16, 24, 32, 0];

/// The codes of EAP packets (RFC 3748 section 4).
pub(crate) mod eap_code {
    pub(crate) const REQUEST: u8 = 1;
    pub(crate) const RESPONSE: u8 = 2;
    pub(crate) const SUCCESS: u8 = 3;
    pub(crate) const FAILURE: u8 = 4;
}

/// The captured part of an EAPOL packet.
#[derive(Clone, Copy)]
pub(crate) struct Eapol<'a>(pub &'a [u8]);

/// The place of a key message in its handshake, counted from 1. The access point sends the odd ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyMessage {
    /// One of the four that make a station's own key.
    Pairwise(u8),
    /// One of the two that hand out a new key for broadcasts.
    Group(u8),
}

impl Eapol<'_> {
    fn byte(self, field: ByteRange) -> Option<u8> {
        self.0.get(field.start).copied()
    }

    pub(crate) fn packet_type(self) -> Option<u8> {
        self.byte(eapol::TYPE)
    }

    /// The code of the EAP packet that it carries, if it carries one.
    pub(crate) fn eap_code(self) -> Option<u8> {
        self.byte(eapol::EAP_CODE).filter(|_| self.packet_type() == Some(TYPE_EAP))
    }

    /// The method of an EAP request or response.
    pub(crate) fn eap_method(self) -> Option<u8> {
        let has_method = matches!(self.eap_code()?, eap_code::REQUEST | eap_code::RESPONSE);
        self.byte(eapol::EAP_METHOD).filter(|_| has_method)
    }

    pub(crate) fn is_key(self) -> bool {
        self.packet_type() == Some(TYPE_KEY)
    }

    /// The flags of a WPA key message.
    pub(crate) fn key_info(self) -> Option<u16> {
        let is_wpa = self.is_key() && WPA_DESCRIPTORS.contains(&self.byte(eapol::KEY_DESCRIPTOR)?);
        be16(self.0, eapol::KEY_INFO.start).filter(|_| is_wpa)
    }

    /// Where the MIC of a key message lies. Its length is the one that makes the key data end with the packet.
    pub(crate) fn mic(self) -> Option<ByteRange> {
        let end = eapol::FIXED_LEN + usize::from(be16(self.0, eapol::BODY_LEN.start)?);
        let mut places = MIC_LENS.into_iter().map(|len| eapol::MIC_START..eapol::MIC_START + len);
        places.find(|mic| {
            be16(self.0, mic.end)
                .is_some_and(|data_len| mic.end + eapol::DATA_LEN_WIDTH + usize::from(data_len) == end)
        })
    }

    /// Which message of which handshake it is. No field says so, but the flags and contents do (IEEE 802.11-2020 12.7.6).
    pub(crate) fn key_message(self) -> Option<KeyMessage> {
        let info = self.key_info()?;
        let has = |bit: u16| info & bit != 0;
        if has(eapol::REQUEST_BIT) {
            return None;
        }
        if !has(eapol::PAIRWISE_BIT) {
            return Some(KeyMessage::Group(if has(eapol::ACK_BIT) { 1 } else { 2 }));
        }
        if has(eapol::ACK_BIT) {
            let is_third = has(eapol::INSTALL_BIT) || has(eapol::MIC_BIT);
            return Some(KeyMessage::Pairwise(if is_third { 3 } else { 1 }));
        }
        // Message 2 has both a nonce and key data. Stations differ in which of them they leave out of message 4.
        let has_nonce = self.0.get(eapol::NONCE)?.iter().any(|&byte| byte != 0);
        let has_data = match self.mic() {
            Some(mic) => be16(self.0, mic.end) != Some(0),
            None => !has(eapol::SECURE_BIT),
        };
        Some(KeyMessage::Pairwise(if has_nonce && has_data { 2 } else { 4 }))
    }
}

/// The packet carries no traffic, so all of it counts as the layer's header.
pub(super) fn decode(bytes: LayerBytes) -> Result<DecodedHeader, DecodeError> {
    let body_len = bytes.fixed_header::<{ eapol::FIXED_LEN }>()?.u16(eapol::BODY_LEN);
    let len = eapol::FIXED_LEN + usize::from(body_len);
    Ok(DecodedHeader { len, total_len: Some(len), next: NextLayer::Nothing })
}

impl<'a> Packet<'a> {
    /// The frame's EAPOL packet, if it has one.
    pub(crate) fn eapol(&self) -> Option<Eapol<'a>> {
        Some(Eapol(self.bytes(self.find(Proto::Eapol)?.header())))
    }
}
