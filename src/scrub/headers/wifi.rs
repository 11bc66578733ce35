//! 802.11 and EAPOL. Enough is kept to see how far a station got in joining, and nothing to guess its password from.

use crate::decode::Packet;
use crate::decode::eapol::Eapol;
use crate::decode::layout::{eapol, wlan};
use crate::decode::wlan::management::{FixedField, element};
use crate::decode::wlan::{FrameType, WlanHeader};
use crate::scrub::header_copy::HeaderCopy;

/// The most rates that a Supported Rates element holds (IEEE 802.11-2020 9.4.2.3).
const MAX_RATES: usize = 8;

pub(super) fn copy_mac_header(header: &mut HeaderCopy) {
    header.keep(0..wlan::FRAME_CONTROL_LEN);
    let Some(fields) = WlanHeader::new(header.original) else { return };
    // Some drivers pad the header, and that is not kept.
    let header = &mut header.part(0..fields.len());
    header.keep(wlan::DURATION);
    header.map_mac(wlan::RECEIVER.start);
    header.map_mac(wlan::TRANSMITTER.start);
    if matches!(fields.frame_type(), FrameType::Management | FrameType::Data) {
        header.map_mac(wlan::THIRD_ADDRESS.start);
        header.keep(wlan::SEQUENCE_CONTROL);
    }
    if fields.has_fourth_address() {
        header.map_mac(wlan::FOURTH_ADDRESS.start);
    }
    if let Some(qos_control) = fields.qos_control() {
        header.keep(qos_control);
    }
}

/// Keeps the fixed fields, and the elements up to the first that is not the network's name, its rates or its channel.
/// Later ones hold key ids, the country, and the names and serial numbers of devices.
pub(super) fn copy_management(body: &mut HeaderCopy, packet: &Packet) {
    let Some(frame) = packet.management() else { return };
    for (field, range) in frame.fixed_fields() {
        match field {
            FixedField::CurrentAccessPoint => body.map_mac(range.start),
            _ => body.keep(range),
        }
    }
    for (index, found) in frame.elements().enumerate() {
        let value = found.value_range();
        match (found.id, value.len()) {
            (element::SSID, _) if index == 0 => {
                body.keep(found.range.start..value.start);
                body.number_name(value.start, frame.ssid().unwrap_or_default());
                body.pad_to(value.end);
            }
            (element::RATES | element::EXTENDED_RATES, ..=MAX_RATES) | (element::CHANNEL, 1) => {
                body.keep(found.range);
            }
            _ => break,
        }
    }
}

/// An EAP packet ends after its method, before the user's identity. A key message ends before its key data.
pub(super) fn copy_eapol(packet: &mut HeaderCopy) {
    let fields = Eapol(packet.original);
    packet.keep(0..eapol::FIXED_LEN);
    if fields.eap_code().is_some() {
        packet.keep(eapol::EAP_CODE.start..eapol::EAP_LEN.end);
    }
    if fields.eap_method().is_some() {
        packet.keep(eapol::EAP_METHOD);
    }
    if fields.key_info().is_none() {
        return;
    }
    packet.keep(eapol::KEY_DESCRIPTOR.start..eapol::REPLAY_COUNTER.end);
    // Message 2 is told from message 4 by having a nonce and key data. So a nonce becomes the number 1.
    let has_nonce = packet.captured(eapol::NONCE).iter().any(|&byte| byte != 0);
    packet.write(eapol::NONCE.end - 1, &[has_nonce.into()]);
    if let Some(mic) = fields.mic() {
        packet.keep(mic.end..mic.end + eapol::DATA_LEN_WIDTH);
    }
}
