//! The fields and the summary line of a message of `wirelab echo`.

use serde::{Deserialize, Serialize};

use super::format::ProbeHeader;
use crate::decode::names::{ValueNames, name_of};
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext, Reply};
use crate::walker::prelude::*;

const KINDS: ValueNames = &[(0, "Probe"), (1, "Echo"), (2, "Tally request"), (3, "Tally"), (4, "Busy")];

fields! {
    HEADER {
        KIND = field("wlecho.type", "Type", Dec, "A probe, its echo, or the tally of the probes that reached the server.").bytes(4..6).with_names(KINDS);
        LENGTH = field("wlecho.len", "Length", Dec, "The bytes of the whole message.").bytes(6..8);
        SESSION = field("wlecho.session", "Session", Hex(8), "A random number that names the run.").bytes(8..12);
        NUMBER = field("wlecho.seq", "Number", Dec, "The probe's place in its run, from 0.").bytes(12..16);
    }
    OTHER {
        ECHO = field("wlecho", "wirelab echo", Protocol, "The numbered messages that `wirelab echo` sends over UDP.");
        RESPONSE_IN = field("wlecho.response_in", "Echo in", Dec, "The frame of this probe's echo.").set_by_later_frames();
        RESPONSE_TO = field("wlecho.response_to", "Probe in", Dec, "The frame of this echo's probe.");
        TIME = field("wlecho.time", "Time", Seconds, "From the probe to its echo, at the capture point.");
    }
}

/// A message, with the probe that it answers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EchoMessage {
    pub(super) reply: Option<Reply>,
}

impl Dissect for EchoMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Echo
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let len = out.data.len();
        let mut out = out.read_subtree(&ECHO, 0..len, format_args!("wirelab echo"));
        out.read_fixed(HEADER);
        out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
        if let Some(reply) = self.reply {
            out.add_derived(&RESPONSE_TO, reply.to);
            out.add_derived(&TIME, reply.after);
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let Some(header) = ProbeHeader::parse(bytes) else { return Ok(()) };
        let kind = name_of(KINDS, header.kind as u8).unwrap_or_default();
        write!(info, "{kind} {}, Len={}", header.number, header.len)
    }
}
