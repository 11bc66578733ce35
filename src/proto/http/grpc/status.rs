//! How a gRPC call ended. Only its `grpc-status` says so, since HTTP's status is 200 even for a call that failed.

use serde::{Serialize, Serializer};

use crate::proto::transaction::Outcome;

/// Each code's name, and what it makes of the call. The errors are those that OpenTelemetry counts against a server.
const CODES: [(&str, Outcome); 17] = [
    ("OK", Outcome::Ok),
    ("CANCELLED", Outcome::Cancelled),
    ("UNKNOWN", Outcome::Error),
    ("INVALID_ARGUMENT", Outcome::Rejected),
    ("DEADLINE_EXCEEDED", Outcome::Error),
    ("NOT_FOUND", Outcome::Rejected),
    ("ALREADY_EXISTS", Outcome::Rejected),
    ("PERMISSION_DENIED", Outcome::Rejected),
    ("RESOURCE_EXHAUSTED", Outcome::Rejected),
    ("FAILED_PRECONDITION", Outcome::Rejected),
    ("ABORTED", Outcome::Rejected),
    ("OUT_OF_RANGE", Outcome::Rejected),
    ("UNIMPLEMENTED", Outcome::Error),
    ("INTERNAL", Outcome::Error),
    ("UNAVAILABLE", Outcome::Error),
    ("DATA_LOSS", Outcome::Error),
    ("UNAUTHENTICATED", Outcome::Rejected),
];
/// Clients take a code that they do not know for UNKNOWN.
const UNKNOWN: GrpcStatus = GrpcStatus(2);

/// The status code of a gRPC call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GrpcStatus(u8);

impl GrpcStatus {
    /// Reads the value of a `grpc-status` header or trailer.
    pub(crate) fn parse(value: &[u8]) -> Option<GrpcStatus> {
        let code: usize = str::from_utf8(value).ok()?.parse().ok()?;
        Some(if code < CODES.len() { GrpcStatus(code as u8) } else { UNKNOWN })
    }

    /// Its name, such as "UNAVAILABLE".
    pub fn name(self) -> &'static str {
        CODES[usize::from(self.0)].0
    }

    pub(crate) fn outcome(self) -> Outcome {
        CODES[usize::from(self.0)].1
    }
}

impl Serialize for GrpcStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
