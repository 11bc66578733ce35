//! gRPC: calls that travel as exchanges of HTTP/2 or HTTP/3, with their messages, deadline and status.

mod call;
mod fields;
mod messages;
mod status;

pub(crate) use self::call::GrpcCall;
pub use self::call::GrpcFigures;
pub(crate) use self::fields::GrpcMessage;
pub use self::status::GrpcStatus;
use crate::proto::protocol::ProtocolDescription;

/// A call is known by its Content-Type, so gRPC has no probe.
pub(in crate::proto) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["grpc"],
    fields: &[fields::FIELDS],
    ..ProtocolDescription::named("gRPC")
};
