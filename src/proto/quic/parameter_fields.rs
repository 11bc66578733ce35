//! The fields of the transport parameters, which QUIC sends in an extension of TLS.

use super::packet::read_varint;
use super::parameters::{self, entries};
use crate::decode::names::{ValueNames, name_of};
use crate::decode::reader::Reader;
use crate::walker::prelude::*;

#[rustfmt::skip]
const NAMES: ValueNames = &[
    (0x00, "original_destination_connection_id"), (0x01, "max_idle_timeout"), (0x02, "stateless_reset_token"),
    (0x03, "max_udp_payload_size"), (0x04, "initial_max_data"), (0x05, "initial_max_stream_data_bidi_local"),
    (0x06, "initial_max_stream_data_bidi_remote"), (0x07, "initial_max_stream_data_uni"),
    (0x08, "initial_max_streams_bidi"), (0x09, "initial_max_streams_uni"), (0x0a, "ack_delay_exponent"),
    (0x0b, "max_ack_delay"), (0x0c, "disable_active_migration"), (0x0d, "preferred_address"),
    (0x0e, "active_connection_id_limit"), (0x0f, "initial_source_connection_id"),
    (0x10, "retry_source_connection_id"), (0x11, "version_information"), (0x20, "max_datagram_frame_size"),
    (0x2ab2, "grease_quic_bit"),
];

fields! {
    PARAMETER_FIELDS {
        TYPE = field("tls.quic.parameter.type", "Transport parameter", Dec, "A limit or a unit that its sender sets for the QUIC connection.").with_names(NAMES);
        IDLE_TIMEOUT = field("tls.quic.parameter.max_idle_timeout", "Idle timeout", Dec, "The milliseconds of silence after which the sender forgets the connection.");
        MAX_PAYLOAD = field("tls.quic.parameter.max_udp_payload_size", "Largest datagram", Dec, "The largest UDP payload that the sender will take.");
        MAX_DATA = field("tls.quic.parameter.initial_max_data", "Initial maximum data", Dec, "How many bytes the other side may send at first, on all streams together.");
        OWN_STREAM = field("tls.quic.parameter.initial_max_stream_data_bidi_local", "Window of own streams", Dec, "How many bytes the other side may send at first on a stream that the sender opens.");
        PEER_STREAM = field("tls.quic.parameter.initial_max_stream_data_bidi_remote", "Window of the other side's streams", Dec, "How many bytes the other side may send at first on a two-way stream that it opens.");
        ONE_WAY_STREAM = field("tls.quic.parameter.initial_max_stream_data_uni", "Window of one-way streams", Dec, "How many bytes the other side may send at first on a one-way stream.");
        TWO_WAY_STREAMS = field("tls.quic.parameter.initial_max_streams_bidi", "Two-way streams", Dec, "How many two-way streams, such as requests, the other side may open at first.");
        ONE_WAY_STREAMS = field("tls.quic.parameter.initial_max_streams_uni", "One-way streams", Dec, "How many one-way streams the other side may open at first.");
        EXPONENT = field("tls.quic.parameter.ack_delay_exponent", "ACK delay exponent", Dec, "The unit of the sender's ACK delays is 2 to this power, in microseconds.");
        MAX_ACK_DELAY = field("tls.quic.parameter.max_ack_delay", "Longest ACK delay", Dec, "For how many milliseconds the sender may hold an ACK back.");
    }
}

/// The fields of the parameters that are numbers, by their ids.
static NUMBERS: [(u64, &Field); 10] = [
    (parameters::MAX_IDLE_TIMEOUT, &IDLE_TIMEOUT),
    (0x03, &MAX_PAYLOAD),
    (parameters::INITIAL_MAX_DATA, &MAX_DATA),
    (parameters::INITIAL_MAX_STREAM_DATA_BIDI_LOCAL, &OWN_STREAM),
    (parameters::INITIAL_MAX_STREAM_DATA_BIDI_REMOTE, &PEER_STREAM),
    (parameters::INITIAL_MAX_STREAM_DATA_UNI, &ONE_WAY_STREAM),
    (0x08, &TWO_WAY_STREAMS),
    (0x09, &ONE_WAY_STREAMS),
    (parameters::ACK_DELAY_EXPONENT, &EXPONENT),
    (0x0b, &MAX_ACK_DELAY),
];

/// Adds the fields of the extension's data.
pub(crate) fn walk(out: &mut FieldWriter, extension: Reader) {
    for (id, mut value) in entries(extension) {
        let range = value.range();
        let name = name_of(NAMES, id).unwrap_or("unknown");
        let mut out = out.add_subtree(&TYPE, range.clone(), id, format_args!("Transport parameter: {name}"));
        if let Some((_, field)) = NUMBERS.iter().find(|(known, _)| *known == id)
            && let Some(number) = read_varint(&mut value)
        {
            out.add(field, range, number);
        }
    }
}
