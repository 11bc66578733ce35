//! The TCP connection that controls a UDP test. At its end the receiver says how many packets it missed, which shows
//! loss after the capture point.
//!
//! Each side sends states of one byte, which is never zero, and JSON after a length of four bytes.

use serde::Deserialize;

use crate::decode::reader::be32;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::AppProtocol;
use crate::proto::feedback::{Feedback, Notice, StreamName};
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};

/// How the client's parameters begin if they ask for UDP.
const UDP_PARAMETERS: &[u8] = br#"{"udp":true,"omit":"#;
const LENGTH_LEN: usize = 4;
/// Results take a few hundred bytes, unless the client has asked for the server's printed output too.
const MAX_RESULTS_LEN: usize = 64 << 10;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Parameters {
    /// The seconds at the start that the results leave out.
    omit: u32,
    /// How many streams run in each direction.
    parallel: u32,
    reverse: bool,
    bidirectional: bool,
}

#[derive(Deserialize)]
struct Results {
    streams: Vec<StreamResult>,
}

#[derive(Deserialize)]
struct StreamResult {
    /// At the receiver: the packets that are missing, and the highest counter.
    errors: u32,
    packets: u32,
}

/// Accepts the segment that holds the parameters of a UDP test, with or without their length.
pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let json = if probe.bytes.first() == Some(&0) { probe.bytes.get(LENGTH_LEN..)? } else { probe.bytes };
    if !json.starts_with(UDP_PARAMETERS) {
        return None;
    }
    let parameters = serde_json::from_slice(json).ok()?;
    Some(Box::new(ControlParser {
        client: probe.from,
        parameters,
        has_begun: false,
        partial: Pair::default(),
    }))
}

#[derive(Clone)]
struct ControlParser {
    client: Side,
    parameters: Parameters,
    /// The segment with the parameters has passed.
    has_begun: bool,
    /// Each side's unfinished message, from its length on.
    partial: Pair<Vec<u8>>,
}

impl ControlParser {
    /// The place in its results of the stream that `side` receives. With several streams a direction, the capture does
    /// not show which is which.
    fn received_stream(&self, side: Side) -> Option<usize> {
        let Parameters { omit: 0, parallel: 1, reverse, bidirectional } = self.parameters else {
            return None;
        };
        let is_client = side == self.client;
        if bidirectional { Some(usize::from(is_client)) } else { (is_client == reverse).then_some(0) }
    }

    fn on_results(&self, from: Side, json: &[u8], cx: &mut StreamContext) {
        if let Some(index) = self.received_stream(from)
            && let Ok(results) = serde_json::from_slice::<Results>(json)
            && let Some(stream) = results.streams.get(index)
        {
            let name = StreamName::new(cx.ends, !from, cx.ends[!self.client].port().into());
            let result = Feedback::Result { highest: stream.packets.into(), lost: stream.errors.into() };
            cx.events.notices.push(Notice::Tell(name, result));
        }
    }
}

impl StreamParser for ControlParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        if !std::mem::replace(&mut self.has_begun, true) {
            parsed.identify(AppProtocol::Iperf3, self.client);
            return Next::Continue;
        }
        for &byte in chunk.bytes {
            let partial = &mut self.partial[from];
            if partial.is_empty() && byte != 0 {
                continue;
            }
            partial.push(byte);
            match be32(partial, 0).map(|len| len as usize) {
                Some(len) if len > MAX_RESULTS_LEN => return Next::Probe,
                Some(len) if partial.len() == LENGTH_LEN + len => {
                    let message = std::mem::take(partial);
                    self.on_results(from, &message[LENGTH_LEN..], cx);
                }
                _ => {}
            }
        }
        if chunk.missing > 0 { Next::Probe } else { Next::Continue }
    }

    fn buffered_bytes(&self) -> usize {
        self.partial.0.iter().map(Vec::len).sum()
    }

    fn reading(&self) -> Reading {
        Reading::Messages
    }
}
