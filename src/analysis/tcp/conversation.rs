//! Times the turns of a connection whose requests no parser reads.

use thin_vec::ThinVec;

use super::TcpFlow;
use crate::analysis::flow::Flow;
use crate::base::units::{Period, TimeDelta, Timestamp};
use crate::metrics::capture::TopProtocol;
use crate::metrics::conversation::{Conversation, DataSegment, SlowTurn};
use crate::metrics::flow::SlowAnswer;
use crate::proto::transaction::Wait;
use crate::proto::{AppProtocol, Reading};
use crate::tcp::{Arrival, SegmentVerdict};

/// The protocols in which either side sends when it likes, or the server holds each request until it has news.
#[rustfmt::skip]
const MESSAGING_PORTS: [u16; 14] = [
    23, 3389, 5900,   // Telnet, RDP, VNC
    179,              // BGP
    1883, 8883,       // MQTT
    5671, 5672,       // AMQP
    4222, 9092,       // NATS, Kafka
    5222, 5223, 5228, // XMPP, and phones' push services
    6667,             // IRC
];

impl Flow {
    /// Shows a data segment to the flow's conversation, unless its parser has a better view. Call it after the
    /// parser has had the segment.
    #[inline]
    pub(super) fn follow_conversation(&mut self, arrival: &Arrival, verdict: &SegmentVerdict) {
        let Some(reading) = self.tcp.as_ref().map(|tcp| tcp.session.reading()) else { return };
        if matches!(reading, Reading::Transactions | Reading::Messages) {
            return;
        }
        let client = self.client();
        let Some(tcp) = self.tcp.as_deref_mut() else { return };
        let segment = DataSegment { arrival, verdict, connection: &tcp.connection, reading, client };
        tcp.conversation.get_or_insert_default().on_data(segment);
    }

    /// Whether the server's port is that of a protocol whose turns say nothing of the server's speed.
    fn is_messaging(&self) -> bool {
        MESSAGING_PORTS.contains(&self.ends[!self.client()].port())
    }

    /// Whether the flow's protocol is known, or has been seen, to answer each of the client's messages.
    pub(in crate::analysis) fn expects_answers(&self) -> bool {
        let is_named = !matches!(self.top_protocol(), TopProtocol::Header(_));
        let conversation = self.tcp.as_ref().and_then(|tcp| tcp.conversation.as_deref());
        !self.is_messaging()
            && (is_named || conversation.is_some_and(Conversation::has_shown_request_and_answer))
    }

    /// Whether the flow as a whole is one of requests and answers, with the client as the side that asks.
    fn shows_request_and_answer(&self, tcp: &TcpFlow, conversation: &Conversation) -> bool {
        // Where only the order of the first packets names the client, its waits may as well be the server's.
        let may_be_reversed = !self.is_client_known() && !conversation.is_mostly_prompt();
        if may_be_reversed || self.is_messaging() {
            return false;
        }
        let is_known_service = match self.top_protocol() {
            // Anything at all runs over the port of HTTPS.
            TopProtocol::Service(name) => name != "HTTPS",
            protocol => protocol == TopProtocol::App(AppProtocol::Ssh),
        };
        // Joined late, two sides that each send by their own timer look like slow requests and answers.
        let has_seen_request = tcp.connection.handshake().client().is_some()
            || tcp.session.parsed.client.is_some()
            || conversation.has_prompt_answer();
        is_known_service || (has_seen_request && !conversation.is_server_reporting())
    }

    /// The server's slow answers among the turns that no parser read.
    pub(in crate::analysis) fn slow_answers(&self, capture_start: Timestamp) -> ThinVec<SlowAnswer> {
        let Some(tcp) = self.tcp.as_deref() else { return ThinVec::new() };
        let Some(conversation) = &tcp.conversation else { return ThinVec::new() };
        if !self.shows_request_and_answer(tcp, conversation) || self.has_stand_in_server() {
            return ThinVec::new();
        }
        let client = self.client();
        let path = tcp.connection.path();
        let rtt = path.base_rtt().max(path.leg_at_most(!client)).unwrap_or_default();
        let is_measured = |turn: &&SlowTurn| {
            let has_step =
                tcp.clock.steps().iter().any(|step| step.is_between(turn.asked.frame, turn.answered_in));
            !has_step && turn.server_time >= tcp.clock_resolution()
        };
        let to_answer = |turn: &SlowTurn| {
            let wait = Wait {
                server: turn.server_time,
                paused: TimeDelta::ZERO,
                period: Period::lasting(turn.asked.time - capture_start, turn.ended - turn.asked.time),
                rtt,
                is_lower_bound: turn.is_lower_bound,
                frames: [turn.asked.frame, turn.answered_in],
            };
            let site = if turn.is_encrypted { tcp.session.server_name() } else { None };
            SlowAnswer {
                wait,
                is_encrypted: turn.is_encrypted,
                looks_like_poll: turn.looks_like_poll(),
                site: site.map(str::to_owned),
            }
        };
        let [client_fin, server_fin] =
            [client, !client].map(|side| tcp.teardown.fin(side).map(|fin| fin.at.frame));
        let server_closed_first =
            server_fin.is_some_and(|server| client_fin.is_none_or(|client| server < client));
        conversation.slow_answers(client, server_closed_first).filter(is_measured).map(to_answer).collect()
    }
}
