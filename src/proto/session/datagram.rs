//! Finds out what a UDP flow carries, and hands its datagrams to that protocol's parser.

use crate::base::limits::{self, Cap};
use crate::base::ports::PortLayer;
use crate::base::units::{Moment, TimeDelta};
use crate::flow::{Pair, SegmentCounts, Side, Timeout};
use crate::proto::AppProtocol;
use crate::proto::decode_as::Declared;
use crate::proto::delivery::Delivery;
use crate::proto::feedback::Feedback;
use crate::proto::parser::{
    Datagram, DatagramContext, DatagramParser, DatagramRole, Parsed, RawTransactions, Reading,
};
use crate::proto::transport::TransportFigures;

/// Random bytes look like the start of RTP again and again. After this many wrong guesses, a flow gets no more.
const MAX_WRONG_GUESSES: u8 = 64;

/// The application layer of a UDP flow.
#[derive(Clone, Default)]
pub(crate) struct DatagramSession {
    /// While this is `None`, each datagram is probed.
    parser: Option<Box<dyn DatagramParser>>,
    pub protocol: Option<AppProtocol>,
    /// The side that sends requests, once a datagram has shown it.
    pub client: Option<Side>,
    /// Requests less responses.
    open_requests: u8,
    has_response: bool,
    /// What the last datagram meant for how long the flow is kept.
    last_role: DatagramRole,
    /// How many parsers have guessed that the flow is theirs, and been wrong.
    wrong_guesses: u8,
}

impl DatagramSession {
    /// Asks each protocol whether `datagram` is its own, or only the one that the user has declared.
    fn probe(&mut self, datagram: &Datagram, cx: &DatagramContext) {
        let ports = cx.ends.0.map(|end| end.port());
        let declared = cx.decode_as.find(PortLayer::Udp, Pair(ports));
        if let Some(Declared { protocol, .. }) = declared
            && let Some(new_parser) = protocol.description().declared_datagram
        {
            self.parser = Some(new_parser());
            self.protocol = Some(protocol);
            return;
        }
        for &protocol in Declared::candidates(&declared) {
            let description = protocol.description();
            if let Some(probe) = description.probe_datagram
                && !(description.needs_proof && self.wrong_guesses >= MAX_WRONG_GUESSES)
                && let Some(parser) = probe(datagram, ports)
            {
                self.protocol = (!description.needs_proof).then_some(protocol);
                self.parser = Some(parser);
                return;
            }
        }
    }

    /// Reads one datagram, and gives the transactions that it finished.
    ///
    /// `all_buffered_bytes` is the memory that unfinished messages take over all flows of the capture.
    #[inline]
    pub(crate) fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        all_buffered_bytes: &mut usize,
    ) -> RawTransactions {
        if self.protocol.is_none() && self.parser.take_if(|parser| parser.is_disproved_by(datagram)).is_some()
        {
            self.wrong_guesses = self.wrong_guesses.saturating_add(1);
        }
        if self.parser.is_none() {
            self.probe(datagram, cx);
        }
        let Some(parser) = &mut self.parser else { return RawTransactions::new() };

        *all_buffered_bytes -= parser.buffered_bytes();
        let mut parsed = Parsed { protocol: self.protocol, client: self.client, ..Parsed::default() };
        let role = parser.on_datagram(datagram, cx, &mut parsed);
        let mut buffered_bytes = parser.buffered_bytes();
        if limits::exceeds_message_budget(buffered_bytes, *all_buffered_bytes) {
            parser.drop_buffers();
            buffered_bytes = parser.buffered_bytes();
            cx.events.reached.record(Cap::UnfinishedMessages, 1);
        }
        *all_buffered_bytes += buffered_bytes;

        self.protocol = parsed.protocol;
        self.client = parsed.client;
        match role {
            DatagramRole::Request => self.open_requests = self.open_requests.saturating_add(1),
            DatagramRole::Response => {
                self.open_requests = self.open_requests.saturating_sub(1);
                self.has_response = true;
            }
            DatagramRole::Lasting | DatagramRole::Closed | DatagramRole::Other => {}
        }
        self.last_role = role;
        parsed.transactions
    }

    /// Ends the flow, and gives the transactions that were still open.
    pub(crate) fn on_close(&mut self, all_buffered_bytes: &mut usize) -> RawTransactions {
        let mut parsed = Parsed::default();
        if let Some(parser) = &mut self.parser {
            *all_buffered_bytes -= parser.buffered_bytes();
            parser.on_close(&mut parsed);
        }
        parsed.transactions
    }

    /// How much of the flow is being read.
    pub(crate) fn reading(&self) -> Reading {
        let (Some(parser), Some(protocol)) = (&self.parser, self.protocol) else { return Reading::Nothing };
        parser.reading().unwrap_or(protocol.description().datagram_reading)
    }

    /// What became of the packets that `from` sent, if the protocol numbers them.
    pub(crate) fn delivery(&self, from: Side) -> Option<Delivery> {
        self.protocol?;
        self.parser.as_ref()?.delivery(from)
    }

    /// The numbered packets that have been sent since the last call, and those lost before the capture point.
    pub(crate) fn take_new_counts(&mut self) -> SegmentCounts {
        let parser = self.parser.as_mut().filter(|_| self.protocol.is_some());
        parser.map(|parser| parser.take_new_counts()).unwrap_or_default()
    }

    /// What was measured, if the protocol is a reliable transport.
    pub(crate) fn transport_figures(&self) -> Option<&TransportFigures> {
        self.parser.as_ref()?.transport_figures()
    }

    /// Passes on what some flow says about the stream `id`, which `sender` sends in this one.
    pub(crate) fn on_feedback(&mut self, sender: Side, id: u32, feedback: &Feedback, at: Moment) {
        if let Some(parser) = &mut self.parser {
            parser.on_feedback(sender, id, feedback, at);
        }
    }

    /// How long the flow may be silent before it is over.
    #[inline]
    pub(crate) fn timeout(&self) -> Timeout {
        match self.last_role {
            _ if self.has_response && self.open_requests == 0 => Timeout::Answered,
            DatagramRole::Closed => Timeout::Draining,
            DatagramRole::Lasting => Timeout::LastingUdp,
            DatagramRole::Request | DatagramRole::Response | DatagramRole::Other => Timeout::Udp,
        }
    }

    /// The path's round trip, if the protocol's own handshake showed it.
    pub(crate) fn handshake_rtt(&self) -> Option<TimeDelta> {
        self.parser.as_ref()?.handshake_rtt()
    }
}
