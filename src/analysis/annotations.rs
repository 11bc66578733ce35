//! What the analysis learned about one frame that its own bytes do not say.

use serde::{Deserialize, Serialize};

use super::flow::Flow;
use crate::base::units::{FlowId, FrameNo, Moment, TimeDelta};
use crate::capture::HostNote;
use crate::decode::tcp::Seq;
use crate::flow::Side;
use crate::flow::fragments::Datagram;
use crate::metrics::frame::{FrameRole, Measures};
use crate::proto::quic::QuicVerdict;
use crate::proto::{AppProtocol, Message, Plaintext, Reply};
use crate::tcp::{AnalysisFlags, DuplicateAck};

/// The analysis's results for one frame. With the frame's bytes, they are all that is needed to show it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Annotations {
    pub number: FrameNo,
    /// The time since the capture's first frame.
    pub since_first: TimeDelta,
    /// The time since the frame before this one.
    pub since_previous: TimeDelta,
    /// The original, if this frame is a second capture of the same packet.
    pub copy_of: Option<FrameNo>,
    /// Whether the capture flags it as a CRC error, or its 802.11 FCS is wrong. It then belongs to no flow.
    pub is_damaged: bool,
    pub flow: Option<FlowAnnotations>,
    /// What the capturing host said of a live frame. Its processes are those of `flow`, with that of its sender first.
    pub host: Option<Box<HostNote>>,
    pub tcp: Option<TcpAnnotations>,
    pub quic: Option<QuicVerdict>,
    /// What it adds to the figures over time.
    pub measures: Measures,
    /// What it counts toward, unless its flow or `copy_of` tells that.
    pub role: Option<FrameRole>,
    /// The IP datagram that this fragment completes.
    pub datagram: Option<Datagram>,
    /// The ICMP echo request that this frame answers.
    pub echo: Option<Reply>,
    /// The application messages to show on this frame.
    pub messages: Vec<Message>,
    /// The bytes that were decrypted from this frame.
    pub plaintext: Plaintext,
    /// The frame that answers this one. Only a store fills it in, from an [`Amendment`].
    pub answered_in: Option<FrameNo>,
    /// The frame that completes this fragment's datagram. Only a store fills it in, from an [`Amendment`].
    pub reassembled_in: Option<FrameNo>,
    /// If the frame is an A-MSDU, the fields above are about its first packet, and these are about the others.
    pub later_subframes: Vec<Annotations>,
    /// In one of `later_subframes`, where that subframe starts in the frame. Otherwise 0.
    pub later_subframe_start: u32,
}

impl Annotations {
    /// Forgets all but the frame's number and times, and keeps the memory of its lists.
    ///
    /// This runs for every frame, and is several times quicker than assigning the default.
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        // Every field is named, so that a new one cannot be forgotten.
        let Annotations {
            number: _,
            since_first: _,
            since_previous: _,
            copy_of,
            is_damaged,
            flow,
            host,
            tcp,
            quic,
            measures,
            role,
            datagram,
            echo,
            messages,
            plaintext,
            answered_in: _,
            reassembled_in: _,
            later_subframes,
            later_subframe_start,
        } = self;
        *copy_of = None;
        *is_damaged = false;
        *flow = None;
        *host = None;
        *tcp = None;
        *quic = None;
        *measures = Measures::default();
        *role = None;
        *datagram = None;
        *echo = None;
        messages.clear();
        plaintext.clear();
        later_subframes.clear();
        *later_subframe_start = 0;
    }

    /// The annotations of each packet in the frame. Only an A-MSDU has more than one.
    pub(crate) fn of_each_packet(&self) -> impl Iterator<Item = &Annotations> {
        std::iter::once(self).chain(&self.later_subframes)
    }

    /// What the frame counts toward.
    pub(crate) fn role(&self) -> FrameRole {
        match (self.role, self.flow) {
            _ if self.copy_of.is_some() => FrameRole::Copy,
            (Some(role), _) => role,
            (None, Some(flow)) if flow.from_client => FrameRole::FromClient,
            (None, Some(_)) => FrameRole::FromServer,
            (None, None) => FrameRole::Other,
        }
    }

    /// Whether the packet that these are about belongs to `flow`.
    pub(crate) fn is_in(&self, flow: FlowId) -> bool {
        self.flow.is_some_and(|own| own.id == flow)
    }

    /// The [`Annotations::analysis_flags`] of all packets in the frame together.
    #[inline]
    pub(crate) fn analysis_flags_of_frame(&self) -> AnalysisFlags {
        self.of_each_packet().map(Annotations::analysis_flags).collect()
    }

    /// Where [`Annotations::analysis_flags`] are kept, if the packet is of a kind that has any.
    pub(crate) fn analysis_flags_mut(&mut self) -> Option<&mut AnalysisFlags> {
        match &mut self.tcp {
            Some(tcp) => Some(&mut tcp.analysis_flags),
            None => self.quic.as_mut().map(|quic| &mut quic.flags),
        }
    }

    /// What was notable about its TCP segment or its QUIC packets.
    pub(crate) fn analysis_flags(&self) -> AnalysisFlags {
        match (&self.tcp, &self.quic) {
            (Some(tcp), _) => tcp.analysis_flags,
            (None, Some(quic)) => quic.flags,
            (None, None) => AnalysisFlags::empty(),
        }
    }
}

/// A frame's place in its TCP or UDP flow.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FlowAnnotations {
    pub id: FlowId,
    /// `tcp.stream` or `udp.stream`.
    pub stream: u32,
    /// The side that sent the packet.
    pub from: Side,
    /// Whether that side is the client, as far as the flow has shown by this frame.
    pub from_client: bool,
    pub app: Option<AppProtocol>,
    /// The time since the flow's first frame.
    pub since_first: TimeDelta,
    /// The time since the flow's previous frame.
    pub since_previous: TimeDelta,
}

impl FlowAnnotations {
    /// Annotates a packet. Call it before the packet is counted in `flow`.
    pub(super) fn new(flow: &Flow, from: Side, at: Moment) -> FlowAnnotations {
        FlowAnnotations {
            id: flow.id,
            stream: flow.stream,
            from,
            from_client: flow.client() == from,
            app: flow.app(),
            since_first: at.time - flow.first.time,
            since_previous: at.time - flow.last.time,
        }
    }
}

/// What the connection's state says about one TCP segment: most of Wireshark's `tcp.analysis.*`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TcpAnnotations {
    pub analysis_flags: AnalysisFlags,
    /// The relative sequence number of the first byte of data, widened so that it does not wrap.
    pub start: i64,
    /// The relative acknowledgment number, widened so that it does not wrap.
    pub ack: Option<i64>,
    /// The sequence number from which this direction's relative numbers count.
    pub seq_base: Seq,
    /// The sequence number from which the other direction's relative numbers count.
    pub ack_base: Seq,
    /// The sender's window scale (RFC 7323 section 2), if the handshake showed it.
    pub window_shift: Option<u8>,
    /// The payload of a full segment in this direction, as far as is known.
    pub mss: u32,
    /// For a data segment, the bytes that are sent and not acknowledged, with its own.
    pub in_flight: Option<u32>,
    /// The segment that this is the first and unambiguous ACK of.
    pub acks: Option<Reply>,
    /// The sample of the whole path's RTT that this segment completes.
    pub round_trip: Option<TimeDelta>,
    pub handshake_rtt: Option<TimeDelta>,
    /// For a duplicate ACK: its number in the run of duplicates, and the frame of the ACK that it repeats.
    pub duplicate_ack: Option<DuplicateAck>,
}

/// A correction to an earlier frame's annotations, which the current frame has shown to be needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Amendment {
    /// Sets `flag` if `is_set`, and otherwise clears it.
    Flag { flag: AnalysisFlags, is_set: bool },
    /// The earlier frame is a request, and this frame has its response.
    AnsweredIn(FrameNo),
    /// The earlier frame is an IP fragment, and this frame completes its datagram.
    ReassembledIn(FrameNo),
}
