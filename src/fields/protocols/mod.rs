//! A file for each protocol below the application layer: its fields, the walker that finds them, and its part of
//! the summary line. An application protocol keeps these beside its parser, in `proto`.

pub(crate) mod eapol;
pub(crate) mod frame;
pub(crate) mod gtp;
pub(crate) mod host;
pub(crate) mod icmp;
pub(crate) mod ip;
pub(crate) mod link;
pub(crate) mod process;
pub(crate) mod tcp;
pub(crate) mod tcp_analysis;
pub(crate) mod tunnel;
pub(crate) mod udp;
pub(crate) mod wlan;

use super::Field;
use crate::decode::layout::ByteRange;
use crate::decode::reader::little_endian;
use crate::walker::prelude::{self, FieldWriter};

/// The `FIELDS` of each file.
pub(crate) static FIELD_TABLES: &[&[&[&Field]]] = &[
    eapol::FIELDS,
    frame::FIELDS,
    gtp::FIELDS,
    host::FIELDS,
    icmp::FIELDS,
    ip::FIELDS,
    link::FIELDS,
    process::FIELDS,
    tcp::FIELDS,
    tcp::options::FIELDS,
    tcp_analysis::FIELDS,
    tunnel::FIELDS,
    udp::FIELDS,
    wlan::FIELDS,
    wlan::management::FIELDS,
    wlan::radio::FIELDS,
];

/// Adds the little-endian number in `place`, unless that is empty or was not captured.
fn add_little_endian(out: &mut FieldWriter, field: &'static Field, place: ByteRange) {
    if !place.is_empty()
        && let Some(number) = little_endian(out.data, place.clone())
    {
        out.add(field, place, number);
    }
}
