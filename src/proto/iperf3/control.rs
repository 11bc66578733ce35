//! The TCP connection that controls a UDP test. At its end the receiver says how many packets it missed, which shows
//! loss after the capture point. The sender says how many it sent, which shows loss that lasted to the end.
//!
//! Each side sends states of one byte, which is never zero, and JSON after a length of four bytes.

use serde::Deserialize;

use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::reader::be32;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::AppProtocol;
use crate::proto::delivery::Nearness;
use crate::proto::feedback::{Feedback, Notice, StreamName};
use crate::proto::parser::{Next, Parsed, Reading, StreamContext, StreamParser, StreamProbe};

/// How the client's parameters begin if they ask for UDP.
const UDP_PARAMETERS: &[u8] = br#"{"udp":true,"omit":"#;
const LENGTH_LEN: usize = 4;
/// Results take a few hundred bytes, unless the client has asked for the server's printed output too.
const MAX_RESULTS_LEN: usize = 64 << 10;
/// The state by which the client ends the test.
const TEST_END: u8 = 4;
/// A receiver stops counting when the test ends, whatever is still on its way. So only a tail that is this much
/// longer than ending the test took was lost.
const SHORTEST_LOST_TAIL: TimeDelta = TimeDelta::millis(500);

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

#[derive(Clone, Deserialize)]
struct Results {
    streams: Vec<StreamResult>,
}

#[derive(Clone, Copy, Deserialize)]
struct StreamResult {
    /// At the receiver, the packets that are missing.
    errors: u32,
    /// The highest counter that was sent or received.
    packets: u32,
    /// How long the test ran, in seconds. Versions before 3.2 do not say.
    #[serde(default)]
    end_time: f64,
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
        ended: None,
        clients_results: None,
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
    ended: Option<Timestamp>,
    /// The client sends its results first.
    clients_results: Option<Results>,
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

    fn on_results(&mut self, from: Side, json: &[u8], now: Timestamp, cx: &mut StreamContext) {
        let Ok(mut results) = serde_json::from_slice::<Results>(json) else { return };
        results.streams.truncate(Side::BOTH.len());
        if let Some(stream) = self.received_stream(from).and_then(|index| results.streams.get(index)) {
            let receiver = nearness(from, cx);
            let result =
                Feedback::Result { highest: stream.packets.into(), lost: stream.errors.into(), receiver };
            self.tell(from, result, cx);
        }
        if from == self.client {
            self.clients_results = Some(results);
        } else if let Some((of_client, ended)) = self.clients_results.take().zip(self.ended) {
            self.compare_counts(from, &results, &of_client, now - ended, cx);
            self.compare_counts(self.client, &of_client, &results, now - ended, cx);
        }
    }

    /// Says so if `receiver` got nothing of the test's last part. Ending the test took `ending`.
    fn compare_counts(
        &self,
        receiver: Side,
        of_receiver: &Results,
        of_sender: &Results,
        ending: TimeDelta,
        cx: &mut StreamContext,
    ) {
        let Some(index) = self.received_stream(receiver) else { return };
        let Some((received, sent)) = of_receiver.streams.get(index).zip(of_sender.streams.get(index)) else {
            return;
        };
        // A server sends on until it learns that the client has ended the test, and nobody counts those packets.
        let counted_share = (received.end_time / sent.end_time).clamp(0.0, 1.0);
        let sent_in_test = (f64::from(sent.packets) * counted_share).round() as u32;
        let tail_share =
            f64::from(sent_in_test.saturating_sub(received.packets)) / f64::from(sent.packets.max(1));
        if tail_share * sent.end_time > (SHORTEST_LOST_TAIL + ending.at_least_zero()).as_secs() {
            let cut_off = Feedback::CutOff {
                highest: received.packets.into(),
                sent: sent_in_test.into(),
                receiver: nearness(receiver, cx),
            };
            self.tell(receiver, cut_off, cx);
        }
    }

    fn tell(&self, receiver: Side, feedback: Feedback, cx: &mut StreamContext) {
        let name = StreamName::new(cx.ends, !receiver, cx.ends[!self.client].port().into());
        cx.events.notices.push(Notice::Tell(name, feedback));
    }
}

/// The test's packets take the same path as this connection, whose round trips show where the capture was taken.
fn nearness(host: Side, cx: &StreamContext) -> Nearness {
    let path = cx.tcp.path();
    if path.is_capture_host(host, None) {
        Nearness::SameHost
    } else if path.is_adjacent(host) {
        Nearness::SameLink
    } else {
        Nearness::Distant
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
                if byte == TEST_END {
                    self.ended = Some(chunk.ready.time);
                }
                continue;
            }
            partial.push(byte);
            match be32(partial, 0).map(|len| len as usize) {
                Some(len) if len > MAX_RESULTS_LEN => return Next::Probe,
                Some(len) if partial.len() == LENGTH_LEN + len => {
                    let message = std::mem::take(partial);
                    self.on_results(from, &message[LENGTH_LEN..], chunk.ready.time, cx);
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
