//! The fields of 802.11 headers and of the radio headers before them, and the summary line of an 802.11 frame.

pub(crate) mod management;
pub(crate) mod radio;

use super::add_little_endian;
use super::frame::CHECKSUM_STATUS;
use super::prelude::*;
use crate::decode::layout::{subframe, wlan};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::wlan::codes::FRAME_KINDS;
use crate::decode::wlan::{FrameType, WlanHeader};
use crate::decode::{Layer, NextLayer, Packet};

const TYPES: ValueNames = &[(0, "Management"), (1, "Control"), (2, "Data"), (3, "Extension")];

fields! {
    LAYERS {
        WLAN = field("wlan", "IEEE 802.11", Protocol, "Carries a packet across one Wi-Fi hop.");
        SUBFRAME = field("wlan_aggregate", "A-MSDU subframe", Protocol, "One of several packets that share an 802.11 frame, to save turns on the air.");
    }
    FRAME_CONTROL {
        TYPE = field("wlan.fc.type", "Type", Dec, "Only data frames carry other protocols.").bytes(wlan::TYPE_AND_SUBTYPE).mask(wlan::TYPE_MASK as u64).selects_next_layer(TYPES);
        SUBTYPE = field("wlan.fc.subtype", "Subtype", Dec, "The exact kind of frame within its type.").bytes(wlan::TYPE_AND_SUBTYPE).mask(wlan::SUBTYPE_MASK as u64);
        TO_DS = field("wlan.fc.tods", "To the access point", Bool, "The frame goes from a station toward the wired network.").bytes(wlan::FLAGS).mask(wlan::TO_DS_BIT as u64);
        FROM_DS = field("wlan.fc.fromds", "From the access point", Bool, "The frame goes from the wired network toward a station.").bytes(wlan::FLAGS).mask(wlan::FROM_DS_BIT as u64);
        RETRY = field("wlan.fc.retry", "Retry", Bool, "The radio is sending this frame again.").bytes(wlan::FLAGS).mask(wlan::RETRY_BIT as u64);
        POWER_SAVE = field("wlan.fc.pwrmgt", "Going to sleep", Bool, "The station will sleep after this frame, so the access point must keep its packets.").bytes(wlan::FLAGS).mask(wlan::POWER_SAVE_BIT as u64);
        PROTECTED = field("wlan.fc.protected", "Protected", Bool, "The payload was encrypted on the air.").bytes(wlan::FLAGS).mask(wlan::PROTECTED_BIT as u64);
    }
    RADIOS {
        RECEIVER = field("wlan.ra", "Receiver", Mac, "The radio that should receive the frame.").bytes(wlan::RECEIVER).with_alias(&ADDR);
        TRANSMITTER = field("wlan.ta", "Transmitter", Mac, "The radio that sent the frame.").bytes(wlan::TRANSMITTER).with_alias(&ADDR);
    }
    OTHER {
        KIND = field("wlan.fc.type_subtype", "Kind", Hex(4), "The type and the subtype as one number, such as 8 for a beacon.").with_names(FRAME_KINDS);
        DURATION = field("wlan.duration", "Duration", Dec, "For how many microseconds after this frame other radios must keep quiet.");
        ADDR = field("wlan.addr", "Address", Mac, "Any of the header's addresses.");
        DESTINATION = field("wlan.da", "Destination", Mac, "The card that the packet is for, which may lie beyond the access point.");
        SOURCE = field("wlan.sa", "Source", Mac, "The card that the packet came from, which may lie beyond the access point.");
        BSSID = field("wlan.bssid", "BSSID", Mac, "The address of the access point whose network the frame belongs to.");
        FRAGMENT = field("wlan.frag", "Fragment number", Dec, "The frame's place among the parts of a packet that the radio has split.");
        SEQUENCE = field("wlan.seq", "Sequence number", Dec, "Counts the sender's frames; a retry keeps its number.");
        PRIORITY = field("wlan.qos.priority", "Priority", Dec, "The class by which the radio queues the frame.");
        IS_AGGREGATE = field("wlan.qos.amsdupresent", "A-MSDU", Bool, "The body is a list of packets.");
        FCS = field("wlan.fcs", "Frame check sequence", Hex(8), "A CRC of the frame.");
        FCS_STATUS = field("wlan.fcs.status", "FCS status", Dec, "Whether the frame reached the capturing radio undamaged.").with_names(CHECKSUM_STATUS).nested();
        SUBFRAME_LEN = field("wlan_aggregate.a_mdsu.length", "Length", Dec, "The bytes of this subframe after its header.").selects_next_layer(&[]);
    }
}

fn kind_name(header: WlanHeader) -> &'static str {
    match name_of(FRAME_KINDS, header.type_and_subtype()) {
        Some(name) => name,
        None => name_of(TYPES, header.frame_type() as u8).unwrap_or_default(),
    }
}

/// Adds the fields of the 802.11 header that `out` starts with. `out` also holds the FCS, if the capture kept it.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer, packet: &Packet) {
    let range = 0..layer.header().len();
    let header = WlanHeader::new(packet.bytes(layer.header()));
    let kind = fmt::from_fn(|f| header.map_or(Ok(()), |header| write!(f, ", {}", kind_name(header))));
    let out = &mut out.read_subtree(&WLAN, range.clone(), format_args!("{}{kind}", WLAN.label));
    if let Some(header) = header {
        walk_header(&mut out.within(range), header);
    }
    if let Some(fcs) = packet.wlan_fcs() {
        let start = layer.start as usize;
        out.add(&FCS, fcs.range.start - start..fcs.range.end - start, fcs.value);
        out.add_derived_if_some(&FCS_STATUS, fcs.is_right);
    }
}

fn walk_header(out: &mut FieldWriter, header: WlanHeader) {
    out.add(&KIND, wlan::TYPE_AND_SUBTYPE, header.type_and_subtype());
    out.read_fixed(FRAME_CONTROL);
    // With its highest bit set, the field holds something else, such as a station's association id.
    if out.data.get(wlan::DURATION.end - 1).is_some_and(|high_byte| high_byte & 0x80 == 0) {
        add_little_endian(out, &DURATION, wlan::DURATION);
    }
    out.read_fixed(RADIOS);
    let roles = header.roles();
    for (field, place) in [(&DESTINATION, roles.destination), (&SOURCE, roles.source), (&BSSID, roles.bssid)]
    {
        let Some(place) = place else { continue };
        let Some(address) = header.address(place.clone()) else { continue };
        if place.start >= wlan::THIRD_ADDRESS.start {
            out.add_hidden(&ADDR, Value::Mac(address));
        }
        out.add(field, place, Value::Mac(address));
    }
    if let (Some(fragment), Some(sequence)) = (header.fragment_number(), header.sequence_number()) {
        out.add(&FRAGMENT, wlan::SEQUENCE_CONTROL, fragment);
        out.add(&SEQUENCE, wlan::SEQUENCE_CONTROL, sequence);
    }
    if let Some(place) = header.qos_control()
        && let Some(&qos) = out.data.get(place.start)
    {
        out.add(&PRIORITY, place.clone(), qos & wlan::PRIORITY_MASK);
        out.add(&IS_AGGREGATE, place, header.is_aggregate());
    }
}

/// Adds the fields of the A-MSDU subframe that `out` starts with.
pub(crate) fn walk_subframe(out: &mut FieldWriter, layer: &Layer) {
    let mut out = out.read_subtree(&SUBFRAME, 0..layer.header().len(), format_args!("{}", SUBFRAME.label));
    out.read(&DESTINATION, subframe::DST);
    out.read(&SOURCE, subframe::SRC);
    out.read(&SUBFRAME_LEN, subframe::PAYLOAD_LEN);
}

/// Writes the summary line of a frame in which 802.11 is the innermost protocol, such as "Beacon frame, SN=12, …".
pub(crate) fn describe(info: &mut String, header: WlanHeader, packet: &Packet) -> fmt::Result {
    info.push_str(kind_name(header));
    if let Some(sequence) = header.sequence_number() {
        write!(info, ", SN={sequence}")?;
    }
    if let Some(fragment @ 1..) = header.fragment_number() {
        write!(info, ", FN={fragment}")?;
    }
    if header.has(wlan::RETRY_BIT) {
        info.push_str(", Retry");
    }
    let len = packet.payload().len();
    match packet.management() {
        Some(frame) if !packet.has_bad_fcs() => management::describe(info, frame),
        _ if packet.next == NextLayer::Encrypted => write!(info, ", Encrypted, {len} bytes"),
        _ if header.frame_type() == FrameType::Data && len > 0 => write!(info, ", {len} bytes"),
        _ => Ok(()),
    }
}
