//! The fields of the body of an 802.11 management frame, and its part of the summary line.

use super::radio::megabits;
use crate::base::text::printable;
use crate::decode::layout::ByteRange;
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::little_endian;
use crate::decode::wlan::codes::{ALGORITHMS, REASON_CODES, STATUS_CODES, with_meaning};
use crate::decode::wlan::management::{Element, FixedField, Management, element, subtype};
use crate::decode::{Layer, Packet};
use crate::fields::protocols::add_little_endian;
use crate::walker::prelude::*;

#[rustfmt::skip]
const ELEMENTS: ValueNames = &[
    (0, "SSID"), (1, "Supported rates"), (3, "Channel"), (5, "Traffic indication map"), (7, "Country"), (11, "Load"),
    (16, "Challenge"), (32, "Power constraint"), (33, "Power capability"), (35, "Transmit power"),
    (36, "Supported channels"), (37, "Channel switch"), (42, "802.11g protection"), (45, "802.11n capabilities"),
    (48, "Security (RSN)"), (50, "More supported rates"), (54, "Mobility domain"), (55, "Fast transition"),
    (56, "Timeout interval"), (59, "Operating classes"), (61, "802.11n operation"), (70, "Radio measurement"),
    (107, "Interworking"), (127, "Extended capabilities"), (191, "802.11ac capabilities"), (192, "802.11ac operation"),
    (221, "Vendor specific"), (244, "RSN extension"), (255, "Extension"),
];
#[rustfmt::skip]
const CATEGORIES: ValueNames = &[
    (0, "Spectrum management"), (1, "QoS"), (3, "Block Ack"), (4, "Public"), (5, "Radio measurement"),
    (6, "Fast transition"), (7, "802.11n"), (8, "Security association query"), (10, "Network management"),
    (21, "802.11ac"), (30, "802.11ax"), (127, "Vendor specific"),
];
const CIPHERS: ValueNames = &[
    (1, "WEP-40"),
    (2, "TKIP"),
    (4, "CCMP"),
    (5, "WEP-104"),
    (8, "GCMP"),
    (9, "GCMP-256"),
    (10, "CCMP-256"),
];
#[rustfmt::skip]
const KEY_MANAGEMENT: ValueNames = &[
    (1, "802.1X"), (2, "Passphrase"), (3, "802.1X with fast transition"), (4, "Passphrase with fast transition"),
    (5, "802.1X with SHA-256"), (6, "Passphrase with SHA-256"), (8, "SAE (WPA3)"), (9, "SAE with fast transition"),
    (12, "802.1X, 192 bits"), (18, "Enhanced Open"), (24, "SAE with a longer key"),
];

const PRIVACY_BIT: u64 = 0x0010;
/// The two highest bits of the field are always set, and are no part of the id.
const ASSOCIATION_ID_MASK: u64 = 0x3fff;
/// A rate with this bit is one that every station must support.
const BASIC_RATE_BIT: u8 = 0x80;
/// From here on, a basic "rate" names a feature that stations must have, such as 802.11n.
const FIRST_FEATURE_SELECTOR: u8 = BASIC_RATE_BIT | 121;
/// A cipher or key management suite is an organisation's code and a type.
const SUITE_LEN: usize = 4;
/// In a security element, the group cipher follows the version.
const GROUP_SUITE_START: usize = 2;

fields! {
    LAYERS {
        MANAGEMENT = field("wlan.mgt", "802.11 management", Protocol, "Lets stations find, join and leave a Wi-Fi network.");
    }
    FIXED {
        TIMESTAMP = field("wlan.fixed.timestamp", "Timestamp", Dec, "The access point's clock, in microseconds.");
        INTERVAL = field("wlan.fixed.beacon", "Beacon interval", Dec, "The time between beacons, in units of 1.024 ms.");
        CAPABILITIES = field("wlan.fixed.capabilities", "Capabilities", Hex(4), "The options that the sender supports or requires.");
        PRIVACY = field("wlan.fixed.capabilities.privacy", "Encrypted network", Bool, "The network encrypts its data frames.").nested();
        LISTEN_INTERVAL = field("wlan.fixed.listen_ival", "Listen interval", Hex(4), "For how many beacons the station may sleep.");
        CURRENT_AP = field("wlan.fixed.current_ap", "Current access point", Mac, "The access point that the station is moving from.");
        STATUS = field("wlan.fixed.status_code", "Status", Hex(4), "Whether the request succeeded, and if not, why.").with_names(STATUS_CODES);
        ASSOCIATION_ID = field("wlan.fixed.aid", "Association id", Hex(4), "The station's number at this access point.");
        ALGORITHM = field("wlan.fixed.auth.alg", "Algorithm", Dec, "How the station proves itself; with WPA2 it is Open System, and the proof comes later.").with_names(ALGORITHMS);
        STEP = field("wlan.fixed.auth_seq", "Step", Hex(4), "The frame's place in the authentication, from 1.");
        REASON = field("wlan.fixed.reason_code", "Reason", Hex(4), "Why the sender ends the connection.").with_names(REASON_CODES);
        CATEGORY = field("wlan.fixed.category_code", "Category", Dec, "What an action frame is about.").with_names(CATEGORIES);
    }
    IN_ELEMENTS {
        ELEMENT = field("wlan.tag.number", "Element", Dec, "One item of what the sender announces or asks for.").with_names(ELEMENTS);
        ELEMENT_LEN = field("wlan.tag.length", "Length", Dec, "The bytes in the element's value.");
        SSID = field("wlan.ssid", "SSID", Bytes, "The network's name; a filter may give it as text in quotes.");
        RATE = field("wlan.supported_rates", "Rate", Hex(2), "A rate in units of 500 kbit/s, plus 0x80 if every station must support it.");
        EXTENDED_RATE = field("wlan.extended_supported_rates", "Rate", Hex(2), "A rate that did not fit among the first eight.");
        CHANNEL = field("wlan.ds.current_channel", "Channel", Dec, "The channel that the sender is on.");
        PRIMARY_CHANNEL = field("wlan.ht.info.primarychannel", "Primary channel", Dec, "The channel on which an 802.11n network sends its beacons.");
        GROUP_CIPHER = field("wlan.rsn.gcs.type", "Group cipher", Dec, "The cipher for broadcasts.").with_names(CIPHERS);
        PAIRWISE_CIPHER = field("wlan.rsn.pcs.type", "Pairwise cipher", Dec, "A cipher for one station's frames.").with_names(CIPHERS);
        KEY_SUITE = field("wlan.rsn.akms.type", "Key management", Dec, "A way for stations to get their keys.").with_names(KEY_MANAGEMENT);
    }
}

/// Adds the fields of the management frame's body that `out` starts with.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer, packet: &Packet) {
    let out =
        &mut out.read_subtree(&MANAGEMENT, 0..layer.header().len(), format_args!("{}", MANAGEMENT.label));
    let Some(frame) = packet.management() else { return };
    for (field, place) in frame.fixed_fields() {
        walk_fixed_field(out, field, place);
    }
    // Damage would show as networks that do not exist.
    if !packet.has_bad_fcs() {
        for element in frame.elements() {
            walk_element(out, &element, frame);
        }
    }
}

fn walk_fixed_field(out: &mut FieldWriter, field: FixedField, place: ByteRange) {
    let Some(value) = little_endian(out.data, place.clone()) else { return };
    match field {
        FixedField::Timestamp => out.add(&TIMESTAMP, place, value),
        FixedField::BeaconInterval => out.add(&INTERVAL, place, value),
        FixedField::Capabilities => {
            out.add(&CAPABILITIES, place.clone(), value);
            out.add(&PRIVACY, place, value & PRIVACY_BIT != 0);
        }
        FixedField::ListenInterval => out.add(&LISTEN_INTERVAL, place, value),
        FixedField::CurrentAccessPoint => out.read(&CURRENT_AP, place),
        FixedField::Status => out.add(&STATUS, place, value),
        FixedField::AssociationId => out.add(&ASSOCIATION_ID, place, value & ASSOCIATION_ID_MASK),
        FixedField::Algorithm => out.add(&ALGORITHM, place, value),
        FixedField::AuthenticationStep => out.add(&STEP, place, value),
        FixedField::Reason => out.add(&REASON, place, value),
        FixedField::Category => out.add(&CATEGORY, place, value),
    }
}

fn walk_element(out: &mut FieldWriter, element: &Element, frame: Management) {
    let name = name_of(ELEMENTS, element.id).unwrap_or("Unknown");
    let text = format_args!("{}: {name} ({})", ELEMENT.label, element.id);
    let out = &mut out.add_subtree(&ELEMENT, element.range.clone(), element.id, text);
    let value = element.value_range();
    add_little_endian(out, &ELEMENT_LEN, value.start - 1..value.start);
    let out = &mut out.within(value);
    match element.id {
        element::SSID => {
            if let Some(ssid) = frame.ssid() {
                out.read_subtree(
                    &SSID,
                    0..element.value.len(),
                    format_args!("SSID: {}", shown_ssid(ssid, frame)),
                );
            }
        }
        element::RATES => walk_rates(out, &RATE),
        element::EXTENDED_RATES => walk_rates(out, &EXTENDED_RATE),
        element::CHANNEL => out.read(&CHANNEL, 0..1),
        element::HT_OPERATION => out.read(&PRIMARY_CHANNEL, 0..1),
        element::SECURITY => walk_security(out),
        _ => {}
    }
}

fn walk_rates(out: &mut FieldWriter, field: &'static Field) {
    for (index, &rate) in out.data.iter().enumerate() {
        let text = fmt::from_fn(|f| match rate {
            FIRST_FEATURE_SELECTOR.. => write!(f, "Required feature: {}", rate - BASIC_RATE_BIT),
            BASIC_RATE_BIT.. => write!(f, "Rate: {} Mbit/s, required", megabits(rate - BASIC_RATE_BIT)),
            _ => write!(f, "Rate: {} Mbit/s", megabits(rate)),
        });
        out.add_subtree(field, index..index + 1, rate, format_args!("{text}"));
    }
}

/// Adds the type of each suite: the group cipher, and then two lists that each start with their count.
fn walk_security(out: &mut FieldWriter) {
    let mut end = GROUP_SUITE_START + SUITE_LEN;
    out.read(&GROUP_CIPHER, end - 1..end);
    for field in [&PAIRWISE_CIPHER, &KEY_SUITE] {
        let count = little_endian(out.data, end..end + size_of::<u16>()).unwrap_or(0) as usize;
        end += size_of::<u16>();
        for _ in 0..count.min(out.data.len() / SUITE_LEN) {
            end += SUITE_LEN;
            out.read(field, end - 1..end);
        }
    }
}

/// A network's name in quotes, or what its absence means.
fn shown_ssid(ssid: &[u8], frame: Management) -> String {
    match (ssid, frame.subtype) {
        ([], subtype::PROBE_REQUEST) => "Wildcard (any network)".to_owned(),
        ([], _) => "Hidden".to_owned(),
        _ => format!("\"{}\"", printable(&String::from_utf8_lossy(ssid))),
    }
}

/// Adds to a summary line what the frame's body says.
pub(super) fn describe(info: &mut String, frame: Management) -> fmt::Result {
    if let Some(interval) = frame.get(FixedField::BeaconInterval) {
        write!(info, ", BI={interval}")?;
    }
    if let Some(ssid) = frame.ssid() {
        write!(info, ", SSID={}", shown_ssid(ssid, frame))?;
    }
    if let Some(channel) = frame.channel() {
        write!(info, ", Channel={channel}")?;
    }
    if let Some(algorithm) = frame.get(FixedField::Algorithm)
        && let Some(step) = frame.get(FixedField::AuthenticationStep)
    {
        write!(info, ", {} step {step}", name_of(ALGORITHMS, algorithm).unwrap_or("Unknown algorithm"))?;
    }
    if let Some(status) = frame.get(FixedField::Status) {
        write!(info, ", Status={}", with_meaning(STATUS_CODES, status))?;
    }
    if let Some(reason) = frame.get(FixedField::Reason) {
        write!(info, ", Reason={}", with_meaning(REASON_CODES, reason))?;
    }
    if let Some(category) = frame.get(FixedField::Category) {
        write!(info, ", Category={}", with_meaning(CATEGORIES, category))?;
    }
    Ok(())
}
