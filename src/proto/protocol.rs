//! What the registry knows about a protocol.

use super::parser::{Datagram, DatagramParser, Reading, StreamParser, StreamProbe};
use super::quic::QuicApplication;
use crate::walker::Field;

/// Gives a parser if the bytes are the protocol's. It runs on every segment of an unrecognised flow, so it must
/// refuse quickly.
type ProbeStream = fn(&StreamProbe) -> Option<Box<dyn StreamParser>>;

/// Gives a parser if a UDP datagram between these two ports is the protocol's.
type ProbeDatagram = fn(&Datagram, [u16; 2]) -> Option<Box<dyn DatagramParser>>;

/// Gives a parser of QUIC's streams if the identifier that TLS negotiated is the protocol's.
type SelectByAlpn = fn(&str) -> Option<Box<dyn QuicApplication>>;

/// A protocol's names, its fields and how to recognise it.
pub(crate) struct ProtocolDescription {
    /// The name as people write it, such as "HTTP".
    pub name: &'static str,
    /// What the names of its fields start with. The first is its name in a display filter.
    pub field_prefixes: &'static [&'static str],
    /// The `FIELDS` of each of its tables of fields.
    pub fields: &'static [&'static [&'static [&'static Field]]],
    /// The TCP port that gives a flow this protocol's name even when none of its bytes were recognised.
    pub tcp_port: Option<u16>,
    /// How to recognise it in a TCP stream, or in the plaintext of TLS.
    pub probe_stream: Option<ProbeStream>,
    /// How to recognise it over UDP.
    pub probe_datagram: Option<ProbeDatagram>,
    /// Its UDP probe only guesses, so a flow has no protocol until the parser names one.
    pub needs_proof: bool,
    /// Makes its parser for a UDP port that the user has declared. Without this, its probe is asked even then.
    pub declared_datagram: Option<fn() -> Box<dyn DatagramParser>>,
    /// How much of a UDP flow its parser reads. Only transactions show which datagrams were lost.
    pub datagram_reading: Reading,
    /// It sends datagrams at a steady pace, so the time between them is worth a chart.
    pub is_paced: bool,
    /// How TLS may select it before any of its bytes are sent.
    pub alpn: Option<Alpn>,
    /// How QUIC may select it.
    pub over_quic: Option<SelectByAlpn>,
}

/// A protocol's entry in TLS's application-layer protocol negotiation (RFC 7301).
pub(crate) struct Alpn {
    /// Its identifier, such as "h2".
    pub id: &'static str,
    /// Makes a parser for the start of a connection.
    pub new_parser: fn() -> Box<dyn StreamParser>,
}

impl ProtocolDescription {
    /// A protocol with no fields that no probe recognises: the defaults for a description to override.
    pub(crate) const fn named(name: &'static str) -> ProtocolDescription {
        ProtocolDescription {
            name,
            field_prefixes: &[],
            fields: &[],
            tcp_port: None,
            probe_stream: None,
            probe_datagram: None,
            needs_proof: false,
            declared_datagram: None,
            datagram_reading: Reading::Messages,
            is_paced: false,
            alpn: None,
            over_quic: None,
        }
    }
}
