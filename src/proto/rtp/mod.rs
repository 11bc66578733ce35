//! RTP and its control protocol RTCP (RFC 3550), found without the signalling that set them up.
//!
//! SRTP (RFC 3711) leaves RTP's header in the clear, so it is measured in the same way.

mod clock;
mod fields;
mod packet;
mod parser;
mod rtcp;
mod rtcp_fields;
mod source;

pub(crate) use self::fields::RtpMessage;
pub(crate) use self::rtcp_fields::RtcpMessage;
use super::protocol::ProtocolDescription;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["rtp", "rtpevent"],
    fields: &[fields::FIELDS],
    probe_datagram: Some(parser::probe),
    needs_proof: true,
    declared_datagram: Some(parser::new_parser),
    is_paced: true,
    ..ProtocolDescription::named("RTP")
};

/// It may share a port with RTP (RFC 5761), so RTP's probe and parser serve both.
pub(super) const RTCP: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["rtcp"],
    fields: &[rtcp_fields::FIELDS],
    declared_datagram: Some(parser::new_parser),
    ..ProtocolDescription::named("RTCP")
};
