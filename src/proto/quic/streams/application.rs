//! The trait that a protocol on top of QUIC implements.

use std::net::SocketAddr;

use dyn_clone::DynClone;

use super::waits::Waits;
use crate::base::units::{FlowId, Moment};
use crate::decode::VirtualNetwork;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::dns::Lookups;
use crate::proto::multiplex::StreamsContext;
use crate::proto::parser::Parsed;
use crate::proto::quic::frame::StreamId;
use crate::proto::tls::Handshake;
use crate::proto::{AppProtocol, EventSink};

/// The flow that a packet has come in.
pub(crate) struct FlowContext<'a> {
    pub id: FlowId,
    /// The address and port of each side.
    pub ends: &'a Pair<SocketAddr>,
    pub tenant: VirtualNetwork,
    /// The DNS lookups of the whole capture.
    pub lookups: &'a mut Lookups,
}

/// What a [`QuicApplication`] may consult and add to.
pub(crate) struct ApplicationContext<'a> {
    /// The side that opened the connection.
    pub client: Side,
    /// `None` when the connection is being reported, and no packet is being read.
    pub flow: Option<FlowContext<'a>>,
    pub events: &'a mut EventSink,
    pub parsed: &'a mut Parsed,
    pub(super) waits: &'a Waits,
}

impl ApplicationContext<'_> {
    /// Calls `act` with what the exchange on `stream` needs.
    #[inline]
    pub(crate) fn for_streams<T>(&mut self, stream: u32, act: impl FnOnce(&mut StreamsContext) -> T) -> T {
        let path = self.waits.timing_of(StreamId(stream.into()));
        act(&mut StreamsContext { path: &path, events: self.events, parsed: self.parsed })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AbortKind {
    /// The sender gives up its own direction of the stream.
    ResetStream,
    /// The sender wants no more of the other direction.
    StopSending,
}

impl AbortKind {
    /// The name of its frame.
    pub(crate) fn name(self) -> &'static str {
        match self {
            AbortKind::ResetStream => "RESET_STREAM",
            AbortKind::StopSending => "STOP_SENDING",
        }
    }
}

/// A frame that ends one direction of a stream early. It may be sent more than once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StreamAbort {
    pub id: StreamId,
    pub from: Side,
    pub kind: AbortKind,
    /// A code of the application protocol.
    pub error: u64,
    pub at: Moment,
}

/// Reads the streams of one QUIC connection.
///
/// The bytes of each direction of a stream come in order and only once. Bytes that the receiver got and the capture
/// lacks are announced in [`Chunk::missing`].
pub(crate) trait QuicApplication: DynClone + Send {
    fn on_data(&mut self, id: StreamId, from: Side, chunk: Chunk, cx: &mut ApplicationContext);

    /// All that `from` sent on the stream has been read. `end` is an empty chunk after it.
    fn on_end_of_stream(&mut self, id: StreamId, from: Side, end: Chunk, cx: &mut ApplicationContext);

    fn on_abort(&mut self, abort: StreamAbort, cx: &mut ApplicationContext);

    /// No more of this direction will be read, because too many streams are open.
    fn on_stream_dropped(&mut self, id: StreamId, from: Side, cx: &mut ApplicationContext);

    /// The server has ignored all that the client sent so far, and the client starts again (RFC 9001 section 4.6.2).
    fn on_early_data_rejected(&mut self, client: Side);

    /// Reports whatever is unfinished. Unless `are_streams_followed`, any request may yet have its answer.
    fn on_close(&mut self, _are_streams_followed: bool, _cx: &mut ApplicationContext) {}

    /// The name of an error code that shows a fault. `None` for one that closes a connection in good order.
    fn fault_name(&self, _code: u64) -> Option<&'static str> {
        None
    }

    /// About how much memory its unfinished messages take.
    fn buffered_bytes(&self) -> usize;
}

dyn_clone::clone_trait_object!(QuicApplication);

/// The parser for the protocol that the server chose. Until that is seen, as with 0-RTT, the client's first choice
/// stands in for it.
pub(super) fn select(handshake: &Handshake) -> Option<Box<dyn QuicApplication>> {
    let alpn = handshake.alpn.as_ref().or(handshake.offered_protocols.first())?;
    AppProtocol::ALL.iter().find_map(|protocol| protocol.description().over_quic?(alpn))
}
