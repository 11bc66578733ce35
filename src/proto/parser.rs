//! The traits that a protocol's parser implements: one for byte streams and one for datagrams.
//!
//! A parser sees one flow. It tells [`EventSink`] of each message, so that frames can show it, and adds each
//! finished request and answer to [`Parsed`], from where it reaches the report.

use std::net::SocketAddr;

use dyn_clone::DynClone;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::decode_as::DecodeAs;
use super::delivery::Delivery;
use super::dns::Lookups;
use super::feedback::Feedback;
use super::transaction::{ConnectionContext, RawTransaction, Transaction};
use super::transport::TransportFigures;
use super::{AppProtocol, EventSink, Keys};
use crate::base::units::{FlowId, Moment, TimeDelta};
use crate::decode::VirtualNetwork;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, SegmentCounts, Side};
use crate::tcp::Connection;

/// Finished transactions on their way to the report. There is seldom more than one at a time.
pub(crate) type RawTransactions = SmallVec<[Box<dyn RawTransaction>; 1]>;

/// What the parsers of a flow have found out so far.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Parsed {
    /// The flow's protocol, once its bytes have proved it.
    pub protocol: Option<AppProtocol>,
    /// The side that sends requests, once its bytes have shown it.
    pub client: Option<Side>,
    /// Finished transactions that the analysis has yet to collect.
    #[serde(skip)]
    pub transactions: RawTransactions,
    /// One side has given a request up and left the connection open, so judging that request needs TCP's state.
    pub has_stopped_request: bool,
}

impl Parsed {
    /// Records that the flow carries `protocol`, with `client` sending the requests.
    #[inline]
    pub(crate) fn identify(&mut self, protocol: AppProtocol, client: Side) {
        self.protocol = Some(protocol);
        self.client = Some(client);
    }
}

/// The bytes from which a protocol decides whether a stream is its own.
pub(crate) struct StreamProbe<'a> {
    /// The captured bytes of one segment, or of one TLS record's plaintext.
    pub bytes: &'a [u8],
    /// The side that sent them.
    pub from: Side,
    /// The port of each side.
    pub ports: Pair<u16>,
    /// The side that opened the connection, if its handshake was captured.
    pub tcp_client: Option<Side>,
    /// They may be the first bytes that their side sent in this protocol.
    pub is_stream_start: bool,
    /// How many TLS connections they were decrypted from.
    pub tls_depth: u8,
    /// The side whose port the user has declared to carry this protocol. A probe then accepts whatever the bytes
    /// look like, if its parser can find the start of a message by itself.
    pub declared_server: Option<Side>,
}

impl StreamProbe<'_> {
    /// Whether the user has declared the protocol.
    pub(crate) fn is_declared(&self) -> bool {
        self.declared_server.is_some()
    }

    /// Whether `side` has the protocol's `usual_port`, or the port that the user declared in its place.
    pub(crate) fn is_on_port(&self, side: Side, usual_port: u16) -> bool {
        match self.declared_server {
            Some(server) => server == side,
            None => self.ports[side] == usual_port,
        }
    }
}

/// What a [`StreamParser`] may consult and add to.
pub(crate) struct StreamContext<'a> {
    pub flow: FlowId,
    /// The address and port of each side.
    pub ends: &'a Pair<SocketAddr>,
    pub tenant: VirtualNetwork,
    /// The connection's TCP state, which gives round trips and tells how it was closed.
    pub tcp: &'a Connection,
    /// The DNS lookups of the whole capture.
    pub lookups: &'a mut Lookups,
    pub events: &'a mut EventSink,
    pub keys: &'a Keys,
    pub decode_as: &'a DecodeAs,
}

/// What a [`StreamParser`] wants done with the rest of its stream.
pub(crate) enum Next {
    /// It goes on reading.
    Continue,
    /// The probe was wrong about the protocol, so later segments should be probed again.
    Probe,
    /// The two sides have agreed on another protocol, which this parser reads.
    Switch(Box<dyn StreamParser>),
    /// The connection has become a tunnel, whose protocol the next bytes will show.
    Tunnel,
}

/// How much of what a connection carries is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    /// Its requests and answers become transactions, each with its outcome.
    Transactions,
    /// Only the sizes and times of its encrypted records show.
    Ciphertext {
        /// The client has sent one request, and no second.
        is_first_turn: bool,
        /// The most bytes that an alert, or an HTTP/2 ping or window update, takes with its record's overhead.
        largest_control: u8,
        /// What each side would leave unfinished if the connection ended now.
        unfinished: Pair<Unfinished>,
    },
    /// Its protocol has no parser.
    Nothing,
    /// Its protocol is not read, and lets either side send at any time.
    Messages,
}

/// What one side's encrypted records show it to have under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unfinished {
    /// Its last message looks like a request, and has no answer.
    pub awaits_answer: bool,
    /// It has sent only a part of its last record.
    pub is_mid_record: bool,
}

impl Unfinished {
    /// Neither side is known to have anything under way.
    pub(crate) const NOTHING: Pair<Unfinished> =
        Pair([Unfinished { awaits_answer: false, is_mid_record: false }; 2]);
}

/// Reads both directions of one TCP connection, or of the plaintext of one TLS connection.
///
/// Bytes come in order and only once. Bytes that the capture lacks are announced in [`Chunk::missing`], and the
/// capture may have begun in the middle of a message.
pub(crate) trait StreamParser: DynClone + Send {
    /// Reads the next bytes that `from` sent. Bytes left in `chunk` matter only after [`Next::Switch`] or
    /// [`Next::Tunnel`], when they go to the next parser.
    fn on_data(&mut self, from: Side, chunk: &mut Chunk, cx: &mut StreamContext, parsed: &mut Parsed)
    -> Next;

    /// The side has closed its stream, and all of it has been read.
    fn on_end_of_stream(&mut self, _from: Side, _cx: &mut StreamContext, _parsed: &mut Parsed) {}

    /// No more bytes will come from either side, so whatever is unfinished must be reported as it is.
    fn on_close(&mut self, _cx: &mut StreamContext, _parsed: &mut Parsed) {}

    /// The side's next chunk is a gap whose length is only a guess, so no length field can be followed across it.
    fn on_gap_of_unknown_length(&mut self, _from: Side) {}

    /// About how much memory its unfinished messages take. The analysis caps the sum over all connections.
    fn buffered_bytes(&self) -> usize;

    /// Whether a segment that arrived out of order may be read by a fresh parser, to show its messages on its own
    /// frame. That suits only a protocol whose messages can be recognised and read without the ones before.
    fn can_preview(&self) -> bool {
        false
    }

    /// How much of the connection it reads.
    fn reading(&self) -> Reading {
        Reading::Transactions
    }

    /// The name by which the client asked for the server when it connected.
    fn server_name(&self) -> Option<&str> {
        None
    }

    /// Gives the transactions that describe the connection as a whole, once it is closed.
    fn take_connection_transactions(&mut self, _connection: &ConnectionContext) -> Vec<Box<dyn Transaction>> {
        Vec::new()
    }
}

dyn_clone::clone_trait_object!(StreamParser);

/// How much of its IP datagram a packet is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DatagramPart {
    /// The datagram was not fragmented.
    Whole,
    /// The first fragment, which is all that a capture filter by port keeps.
    FirstFragment,
    /// The datagram put together from its fragments.
    Reassembled {
        /// Its first fragment has been counted and read already.
        was_counted: bool,
    },
}

/// A UDP datagram as a parser sees it.
#[derive(Clone, Copy)]
pub(crate) struct Datagram<'a> {
    pub from: Side,
    pub at: Moment,
    /// The captured part of the UDP payload.
    pub payload: &'a [u8],
    /// The payload's length as it was sent.
    pub wire_len: usize,
    pub part: DatagramPart,
    /// The capture recorded this packet before, so it may be shown but must not be counted.
    pub is_copy: bool,
}

/// What a [`DatagramParser`] may consult and add to.
pub(crate) struct DatagramContext<'a> {
    pub flow: FlowId,
    /// The address and port of each side.
    pub ends: &'a Pair<SocketAddr>,
    pub tenant: VirtualNetwork,
    /// The DNS lookups of the whole capture.
    pub lookups: &'a mut Lookups,
    pub events: &'a mut EventSink,
    pub keys: &'a Keys,
    pub decode_as: &'a DecodeAs,
}

/// What a datagram means for how long its flow is kept: a flow whose requests all have responses ends soon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DatagramRole {
    Request,
    Response,
    /// It belongs to a connection that both ends will keep through a long silence.
    Lasting,
    /// Every connection of its flow has been closed.
    Closed,
    #[default]
    Other,
}

/// Reads both directions of one UDP flow.
pub(crate) trait DatagramParser: DynClone + Send {
    /// Reads one datagram. `parsed` starts with the protocol whose probe gave this parser, unless that needs proof.
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole;

    /// The flow has ended, so whatever is unfinished must be reported as it is.
    fn on_close(&mut self, _parsed: &mut Parsed) {}

    /// About how much memory its unfinished messages take. The analysis caps the sum over all flows.
    fn buffered_bytes(&self) -> usize {
        0
    }

    /// Frees that memory, because the cap was reached.
    fn drop_buffers(&mut self) {}

    /// The path's round trip, for a protocol that has a handshake of its own to measure it by.
    fn handshake_rtt(&self) -> Option<TimeDelta> {
        None
    }

    /// Whether this datagram shows that its probe guessed wrongly. It is asked only while the flow has no protocol.
    fn is_disproved_by(&self, _datagram: &Datagram) -> bool {
        false
    }

    /// Takes what some flow says about the stream `id`, which `sender` sends in this one.
    fn on_feedback(&mut self, _sender: Side, _id: u32, _feedback: &Feedback, _at: Moment) {}

    /// What became of the packets that `from` sent, if their numbers show that.
    fn delivery(&self, _from: Side) -> Option<Delivery> {
        None
    }

    /// The numbered packets that have been sent since the last call, and those lost before the capture point.
    fn take_new_counts(&mut self) -> SegmentCounts {
        SegmentCounts::default()
    }

    /// What was measured of a reliable transport over UDP. It is complete only after [`DatagramParser::on_close`].
    fn transport_figures(&self) -> Option<&TransportFigures> {
        None
    }

    /// How much of the flow it has read. `None` stands for the `datagram_reading` of its protocol's description.
    fn reading(&self) -> Option<Reading> {
        None
    }
}

dyn_clone::clone_trait_object!(DatagramParser);
