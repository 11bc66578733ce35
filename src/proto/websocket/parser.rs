//! Reads both directions of a WebSocket session, shows its frames, and reports the session when it is over.

use super::WebSocketMessage;
use super::frame;
use super::reader::FrameReader;
use super::session::Session;
use crate::base::units::Moment;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::{Next, Parsed, StreamContext, StreamParser, StreamProbe};
use crate::proto::transaction::{PathTiming, Stop};
use crate::proto::{AppProtocol, EventSink};

/// Finds a session whose opening handshake was not captured. HTTP hands over all others.
pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    if let Some(server) = probe.declared_server {
        // A session that opens in the capture does so with a request of HTTP's, whose parser hands it on.
        let opening =
            AppProtocol::Http.description().probe_stream.filter(|_| probe.bytes.starts_with(b"GET "));
        return match opening {
            Some(probe_http) => probe_http(probe),
            None => Some(Box::new(WebSocketParser::new(!server, Session::joined_late()))),
        };
    }
    let is_client = frame::probe_sender(probe.bytes)?;
    let client = if is_client { probe.from } else { !probe.from };
    // Only the side that opened a connection masks its frames.
    if probe.tcp_client.is_some_and(|opener| opener != client) {
        return None;
    }
    Some(Box::new(WebSocketParser::new(client, Session::joined_late())))
}

#[derive(Clone)]
pub(in crate::proto) struct WebSocketParser {
    client: Side,
    readers: Pair<FrameReader>,
    /// `None` once it has been reported.
    session: Option<Box<Session>>,
}

impl WebSocketParser {
    /// A parser for what follows the response that accepted a session, which ended `at` that moment.
    pub(in crate::proto) fn opened(client: Side, host: Option<String>, at: Moment) -> WebSocketParser {
        WebSocketParser::new(client, Session::opened(host, at))
    }

    fn new(client: Side, session: Session) -> WebSocketParser {
        let readers = Pair(Side::BOTH.map(|side| FrameReader::new(side == client, session.is_joined_late)));
        WebSocketParser { client, readers, session: Some(Box::new(session)) }
    }

    /// Consumes `chunk`, and gives `show` each frame that it ends, with that frame's bytes.
    pub(in crate::proto) fn read(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        path: &dyn PathTiming,
        events: &mut EventSink,
        mut show: impl FnMut(&mut EventSink, WebSocketMessage, &MessageBuffer),
    ) {
        let reader = &mut self.readers[from];
        // A message may be needed to inflate later ones, even if the frame that ends it is not shown.
        let wants_payloads = events.plaintext.is_some();
        while let Some(frame) = reader.next(chunk, wants_payloads) {
            if let Some(session) = &mut self.session {
                session.on_frame(&frame, from == self.client, !self.client, path);
            }
            if events.is_frame_shown() {
                show(events, WebSocketMessage { payload: frame.payload }, &reader.buffer);
            }
        }
    }

    /// Reports the session. `stop` is what ended its stream, if its connection goes on.
    pub(in crate::proto) fn finish(&mut self, stop: Option<Stop>, parsed: &mut Parsed) {
        let Some(mut session) = self.session.take() else { return };
        parsed.has_stopped_request |= stop.is_some();
        session.on_end(&self.readers.0, stop);
        parsed.transactions.push(session);
    }
}

impl StreamParser for WebSocketParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        parsed.identify(AppProtocol::WebSocket, self.client);
        self.read(from, chunk, cx.tcp, cx.events, |events, frame, bytes| events.add_message(frame, bytes));
        Next::Continue
    }

    fn on_close(&mut self, _: &mut StreamContext, parsed: &mut Parsed) {
        self.finish(None, parsed);
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        self.readers[from].lose_sync();
    }

    fn buffered_bytes(&self) -> usize {
        self.readers.0.iter().map(FrameReader::buffered_bytes).sum()
    }
}
