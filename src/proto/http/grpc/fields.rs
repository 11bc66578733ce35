//! The fields of a gRPC message. What it holds is not decoded, since that needs the service's own definitions.

use serde::{Deserialize, Serialize};

use super::messages::{COMPRESSED, PREFIX_LEN, TRAILERS};
use crate::base::text::counted;
use crate::decode::names::ValueNames;
use crate::decode::reader::be32;
use crate::proto::{AppProtocol, Dissect, MessageContext};
use crate::walker::prelude::*;

const FRAME_TYPES: ValueNames = &[(0, "Data"), (1, "Trailer")];

fields! {
    PREFIX {
        FRAME_TYPE = field("grpc.frame_type", "Frame type", Dec, "A message, or the trailers that end an answer of gRPC-Web.").bytes(0..1).mask(TRAILERS as u64).with_names(FRAME_TYPES);
        IS_COMPRESSED = field("grpc.compressed_flag", "Compressed", Dec, "1 if the message is compressed as the header grpc-encoding says.").bytes(0..1).mask(COMPRESSED as u64);
        LENGTH = field("grpc.message_length", "Message length", Dec, "Bytes in the message after this field.").bytes(1..5);
    }
    OTHER {
        GRPC = field("grpc", "gRPC", Protocol, "Calls a function of a server, with messages in the bodies of an HTTP exchange.");
        DATA = field("grpc.message_data", "Message", Bytes, "An argument or a result, usually in Protocol Buffers.");
    }
}

/// One message of a call, with its prefix.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GrpcMessage;

/// What the message is, and how long.
fn title(bytes: &[u8]) -> String {
    if bytes.first().is_some_and(|flags| flags & TRAILERS != 0) {
        return "gRPC-Web trailers".to_owned();
    }
    format!("gRPC message of {}", counted(be32(bytes, 1).unwrap_or(0).into(), "byte"))
}

impl Dissect for GrpcMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Grpc
    }

    fn walk(&self, out: &mut FieldWriter, _context: &MessageContext) {
        let bytes = out.data;
        let mut out = out.read_subtree(&GRPC, 0..bytes.len(), format_args!("{}", title(bytes)));
        out.read_fixed(PREFIX);
        if bytes.len() > PREFIX_LEN {
            out.read(&DATA, PREFIX_LEN..bytes.len());
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        info.write_str(&title(bytes))
    }
}
