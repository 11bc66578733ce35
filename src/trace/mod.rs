//! One flow's frames as plain data, and the views that are built from them: its ladder, its charts, and the map of
//! a message's segments.
//!
//! Feed a [`FlowTrace`] the flow's frames, or read it from a store, which also knows which segments were lost later.

pub(crate) mod charts;
mod frame;
mod ladder;
pub(crate) mod layers;
mod section;
mod segments;

use std::net::{Ipv4Addr, SocketAddr};

pub(crate) use frame::TracedFrame;
use frame::TracedTcp;
pub(crate) use section::{diagram_sections, flow_section};
pub(crate) use segments::{HttpHalf, MappedSegment, SegmentMap};

use crate::analysis::Annotations;
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::decode::Transport;
use crate::fields::{AnnotatedFrame, Summary, whole_datagram};
use crate::flow::{Pair, Side};
use crate::proto::Message;
use crate::proto::http::Privacy;
use crate::store::{self, Store};

/// Some or all of the frames of one flow.
#[derive(Clone, Debug)]
pub(crate) struct FlowTrace {
    /// The address and port of each side. They are all zeros until a frame has shown them.
    pub endpoints: Pair<SocketAddr>,
    pub client: Side,
    /// In order of frame number, without the copies that the capture made.
    pub frames: Vec<TracedFrame>,
    /// The time of the latest frame, which stays known when `frames` is cleared.
    latest_time: TimeDelta,
    /// The same for each side's latest packet of a protocol that sends at a steady pace.
    latest_paced: Pair<Option<TimeDelta>>,
    /// What the frames' summaries hide of URLs. `None` if they get no summaries.
    privacy: Option<Privacy>,
}

impl Default for FlowTrace {
    fn default() -> FlowTrace {
        let unknown = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        FlowTrace {
            endpoints: Pair([unknown; 2]),
            client: Side::First,
            frames: Vec::new(),
            latest_time: TimeDelta::ZERO,
            latest_paced: Pair::default(),
            privacy: Some(Privacy::Ordinary),
        }
    }
}

impl FlowTrace {
    /// Reads all of `flow` that `store` holds.
    pub(crate) fn read(store: &Store, flow: FlowId) -> Result<FlowTrace, store::Error> {
        FlowTrace::read_frames(store, flow, &store.frames_of(flow, store.frames()), Privacy::Ordinary)
    }

    /// Reads `frames`, which must be of `flow` and in order.
    pub(crate) fn read_frames(
        store: &Store,
        flow: FlowId,
        frames: &[FrameNo],
        privacy: Privacy,
    ) -> Result<FlowTrace, store::Error> {
        let mut trace = FlowTrace { privacy: Some(privacy), ..FlowTrace::default() };
        store.visit_packets(flow, frames, |view| trace.on_frame(view))?;
        Ok(trace)
    }

    /// Adds the next frame of the flow.
    pub(crate) fn on_frame(&mut self, view: AnnotatedFrame) {
        let annotations = view.annotations;
        let Some(flow) = annotations.flow else { return };
        if annotations.copy_of.is_some() {
            return;
        }
        let packet = view.decode();
        let packet = whole_datagram(view, &packet).unwrap_or(packet);
        self.client = if flow.from_client { flow.from } else { !flow.from };
        self.latest_time = self.latest_time.max(flow.since_first);
        let mut frame = TracedFrame {
            number: annotations.number,
            later_subframe_start: annotations.later_subframe_start,
            time: self.latest_time,
            from: flow.from,
            payload_len: 0,
            tcp: None,
            quic: annotations.quic.map(Box::new),
            gap: None,
            summary: None,
            is_icmp_error: false,
        };

        let ports = match &packet.transport {
            Some(Transport::Tcp(tcp)) => {
                frame.payload_len = tcp.payload_len;
                frame.tcp = TracedTcp::new(tcp, annotations);
                Some((tcp.src_port, tcp.dst_port))
            }
            Some(Transport::Udp(udp)) => {
                frame.payload_len = udp.payload_len;
                Some((udp.src_port, udp.dst_port))
            }
            // The only frames of a flow without ports are ICMP errors. `flow.from` sent the packet that one quotes.
            _ => {
                frame.is_icmp_error = true;
                frame.from = !flow.from;
                None
            }
        };
        if let (Some(ip), Some((src_port, dst_port))) = (packet.ip, ports) {
            self.endpoints[flow.from] = SocketAddr::new(ip.src, src_port);
            self.endpoints[!flow.from] = SocketAddr::new(ip.dst, dst_port);
        }
        let is_paced = |message: &Message| message.kind.dissector().protocol().description().is_paced;
        if annotations.messages.first().is_some_and(is_paced) {
            frame.gap = self.latest_paced[flow.from].replace(frame.time).map(|before| frame.time - before);
        }
        if let Some(privacy) = self.privacy
            && (frame.is_icmp_error || !annotations.messages.is_empty())
        {
            frame.summary = summary_without_verdicts(view, privacy);
        }
        self.frames.push(frame);
    }

    /// Whether its ACKs can be read, as those of TCP and of decrypted QUIC can.
    pub(crate) fn has_acks(&self) -> bool {
        self.frames.iter().any(|frame| frame.tcp.is_some() || frame.acked_to().is_some())
    }

    /// Whether its protocol sends at a steady pace, as a call does.
    pub(crate) fn has_pace(&self) -> bool {
        self.latest_paced.0.iter().any(Option::is_some)
    }

    pub(crate) fn frames_from(&self, side: Side) -> impl Iterator<Item = &TracedFrame> {
        self.frames.iter().filter(move |frame| frame.from == side)
    }

    /// The payload bytes that `side` sent, retransmissions included.
    pub(crate) fn payload_bytes(&self, side: Side) -> u64 {
        self.frames_from(side).map(|frame| u64::from(frame.payload_len)).sum()
    }

    /// The side that sent more payload, or the server if neither did.
    pub(crate) fn main_sender(&self) -> Side {
        let is_upload = self.payload_bytes(self.client) > self.payload_bytes(!self.client);
        if is_upload { self.client } else { !self.client }
    }

    /// "client" or "server".
    pub(crate) fn role(&self, side: Side) -> &'static str {
        if side == self.client { "client" } else { "server" }
    }

    /// The index in `frames` of the frame with this number, or else of the next, or else of the last.
    pub(crate) fn index_of(&self, number: FrameNo) -> usize {
        let index = self.frames.partition_point(|frame| frame.number < number);
        index.min(self.frames.len().saturating_sub(1))
    }
}

/// A frame's line in the packet list without the analysis's verdicts, which a trace keeps as flags. `None` if it is empty.
fn summary_without_verdicts(view: AnnotatedFrame, privacy: Privacy) -> Option<Box<str>> {
    let annotations =
        Annotations { tcp: None, quic: None, later_subframes: Vec::new(), ..view.annotations.clone() };
    let info = Summary::for_report(AnnotatedFrame { annotations: &annotations, ..view }, privacy).info;
    (!info.is_empty()).then(|| info.into_boxed_str())
}
