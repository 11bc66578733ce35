//! The fields of the headers in which a capturing radio describes a frame.

use crate::decode::layout::radiotap;
use crate::decode::radio::RadiotapField;
use crate::decode::{Layer, Proto};
use crate::fields::protocols::add_little_endian;
use crate::walker::prelude::*;

fields! {
    LAYERS {
        RADIOTAP = field("radiotap", "Radiotap", Protocol, "The capturing radio's notes on the frame; they were not on the air.");
        PPI = field("ppi", "Per-Packet Information", Protocol, "The capturing tool's notes on the frame; they were not on the air.");
        PRISM = field("prism", "Prism header", Protocol, "The capturing radio's notes on the frame; they were not on the air.");
        AVS = field("wlancap", "AVS header", Protocol, "The capturing radio's notes on the frame; they were not on the air.");
    }
    RADIOTAP_HEADER {
        LEN = field("radiotap.length", "Header length", Dec, "Where the 802.11 frame starts.").selects_next_layer(&[]);
        BAD_FCS = field("radiotap.flags.badfcs", "Damaged", Bool, "The radio found the frame's FCS to be wrong.");
        RATE = field("radiotap.datarate", "Rate in Mbit/s", Float, "How fast the frame was sent; 802.11n and later say so in other fields.");
        FREQUENCY = field("radiotap.channel.freq", "Frequency in MHz", Dec, "The middle of the channel that the radio was tuned to.");
        SIGNAL = field("radiotap.dbm_antsignal", "Signal in dBm", Dec, "The frame's strength at the capturing radio; -50 is strong, and -80 is weak.");
        NOISE = field("radiotap.dbm_antnoise", "Noise in dBm", Dec, "The strength of the noise at the capturing radio.");
    }
}

/// A rate in 802.11's units of 500 kbit/s, as Mbit/s.
pub(super) fn megabits(units: u8) -> f64 {
    f64::from(units) / 2.0
}

/// Adds the fields of the radio header that `out` starts with.
pub(crate) fn walk(out: &mut FieldWriter, layer: &Layer) {
    let protocol = match layer.proto {
        Proto::Radiotap => &RADIOTAP,
        Proto::Ppi => &PPI,
        Proto::Prism => &PRISM,
        _ => &AVS,
    };
    let range = 0..layer.header().len();
    let mut out = out.read_subtree(protocol, range.clone(), format_args!("{}", protocol.label));
    if layer.proto == Proto::Radiotap {
        walk_radiotap(&mut out.within(range));
    }
}

fn walk_radiotap(out: &mut FieldWriter) {
    let header = out.data;
    add_little_endian(out, &LEN, radiotap::HEADER_LEN);
    if let Some(place) = RadiotapField::Flags.find(header) {
        out.add(&BAD_FCS, place.clone(), header[place.start] & radiotap::BAD_FCS_BIT != 0);
    }
    if let Some(place) = RadiotapField::Rate.find(header) {
        out.add(&RATE, place.clone(), Value::Float(megabits(header[place.start])));
    }
    if let Some(place) = RadiotapField::Channel.find(header) {
        add_little_endian(out, &FREQUENCY, place.start..place.start + size_of::<u16>());
    }
    for (field, strength) in [(&SIGNAL, RadiotapField::Signal), (&NOISE, RadiotapField::Noise)] {
        if let Some(place) = strength.find(header) {
            out.add(field, place.clone(), i64::from(header[place.start].cast_signed()));
        }
    }
}
