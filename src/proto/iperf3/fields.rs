//! The fields and the summary line of a datagram of an iperf3 test.

use serde::{Deserialize, Serialize};

use super::header::{COUNTER_AT, GREETING_LEN, Header};
use crate::proto::message::Dissect;
use crate::proto::{AppProtocol, MessageContext};
use crate::walker::prelude::*;

fields! {
    TIME {
        SECONDS = field("iperf3.sec", "Sent, seconds", Dec, "When it was sent, on a clock that may count from the sender's boot.").bytes(0..4);
        MICROS = field("iperf3.usec", "Sent, microseconds", Dec, "The fraction of that second.").bytes(4..8);
    }
    OTHER {
        IPERF3 = field("iperf3", "iperf3", Protocol, "Sends UDP at a set rate, to measure a path's loss and jitter.");
        SEQUENCE = field("iperf3.sequence", "Sequence number", Dec, "Its place in the test, from 1.");
        GREETING = field("iperf3.init_msg", "Opening message", Hex(8), "Tells the server the client's port, or answers that.");
    }
}

/// A datagram of a test, all of which is in its own bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Iperf3Message;

impl Dissect for Iperf3Message {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Iperf3
    }

    fn walk(&self, out: &mut FieldWriter, _: &MessageContext) {
        let bytes = out.data;
        let mut out = out.read_subtree(&IPERF3, 0..bytes.len(), format_args!("iperf3"));
        match Header::parse(bytes) {
            Some(header) => {
                out.read_fixed(TIME);
                out.read(&SEQUENCE, COUNTER_AT..COUNTER_AT + header.counter_len);
            }
            None => out.read(&GREETING, 0..GREETING_LEN),
        }
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        match Header::parse(bytes) {
            Some(header) => write!(info, "Test data, Seq={}", header.counter),
            None => info.write_str("Opening a test"),
        }
    }
}
