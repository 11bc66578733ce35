//! A flow's bytes in the order that its programs read them: each once, whatever was retransmitted or reordered.
//! TLS and QUIC that the analysis decrypted are given as plaintext.

use std::fmt;

use super::quic_streams::QuicStreams;
use crate::analysis::TcpAnnotations;
use crate::base::units::{FrameNo, Moment};
use crate::decode::Transport;
use crate::decode::tcp::{Flags, Tcp};
use crate::decode::udp::Udp;
use crate::fields::{AnnotatedFrame, whole_datagram};
use crate::flow::stream::{Chunk, SegmentPayload, StreamReassembler};
use crate::flow::{Pair, Side};
use crate::proto::websocket::Transcript;
use crate::proto::{AppProtocol, Message, tls};
use crate::tcp::AnalysisFlags;

/// How much of a TLS connection is held back to see whether it will be decrypted. A handshake is far smaller.
const MAX_HELD_TLS_BYTES: usize = 1 << 20;

/// Consecutive bytes that one side of a flow sent.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FlowData<'a> {
    pub from: Side,
    /// The QUIC stream that they are of.
    pub stream: Option<u64>,
    /// The position of the first byte in its direction or its stream, from 0.
    pub offset: u64,
    pub bytes: &'a [u8],
    /// How many bytes after these were sent and not captured.
    pub missing: u64,
    /// The frame that carried the bytes. `None` for a gap.
    pub frame: Option<FrameNo>,
}

impl FlowData<'_> {
    /// Says whose bytes follow, given the `role` of their sender, such as "client".
    pub(crate) fn heading(&self, role: &str, frame: Option<FrameNo>) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            f.write_str(role)?;
            if let Some(stream) = self.stream {
                write!(f, ", stream {stream}")?;
            }
            if let Some(frame) = frame {
                write!(f, ", from frame {frame}")?;
            }
            Ok(())
        })
    }
}

/// Turns the frames of one flow into its bytes, as Wireshark's Follow Stream does.
#[derive(Default)]
pub(crate) struct Follower {
    reassembler: Reassembler,
    keeps_ciphertext: bool,
    /// How many layers of TLS have been decrypted. Only the innermost is given.
    tls_depth: u8,
    quic_streams: QuicStreams,
    output: Output,
}

impl Follower {
    /// A follower that gives TLS as it was on the wire, even where it was decrypted.
    pub(crate) fn of_ciphertext() -> Follower {
        Follower { keeps_ciphertext: true, ..Follower::default() }
    }

    /// A follower for reading as text, which gives WebSocket's messages in place of its frames.
    pub(crate) fn of_text() -> Follower {
        let output = Output { transcript: Some(Transcript::default()), ..Output::default() };
        Follower { output, ..Follower::default() }
    }

    /// Whether any plaintext has been seen so far.
    pub(crate) fn is_decrypted(&self) -> bool {
        self.tls_depth > 0 || self.quic_streams.has_any()
    }

    /// Receives the flow's next frame, and passes to `on_data` the bytes that are then in order.
    pub(crate) fn on_frame(&mut self, view: AnnotatedFrame, on_data: &mut impl FnMut(FlowData)) {
        if self.keeps_ciphertext {
            return self.reassembler.on_frame(view, on_data);
        }
        let annotations = view.annotations;
        let plaintext = &annotations.plaintext;
        if let Some(transcript) = &mut self.output.transcript {
            let is_websocket =
                |message: &Message| message.kind.dissector().protocol() == AppProtocol::WebSocket;
            transcript.may_join_late |= annotations.messages.iter().any(is_websocket);
        }
        if !plaintext.stream_pieces.is_empty() {
            self.output.discard_held();
            self.quic_streams.on_frame(view, on_data);
        }
        if !self.is_decrypted() && plaintext.runs.is_empty() {
            let is_tls = matches!(
                annotations.flow.and_then(|flow| flow.app),
                Some(AppProtocol::Tls | AppProtocol::Quic)
            );
            self.reassembler.on_frame(view, &mut |data| self.output.push(data, is_tls, on_data));
        }
        for run in &plaintext.runs {
            if run.depth > self.tls_depth {
                self.tls_depth = run.depth;
                self.output.discard_held();
            }
            if run.depth == self.tls_depth {
                let bytes = plaintext.bytes.get(run.range.clone()).unwrap_or_default();
                let frame = (!bytes.is_empty()).then_some(annotations.number);
                // `Output` sets the offset.
                let data =
                    FlowData { from: run.from, stream: None, offset: 0, bytes, missing: run.missing, frame };
                // Plaintext is held only if it starts like TLS itself, as inside a proxy's tunnel.
                let is_tls = false;
                self.output.push(data, is_tls, on_data);
            }
        }
    }

    /// Passes to `on_data` whatever is still held back.
    pub(crate) fn finish(mut self, on_data: &mut impl FnMut(FlowData)) {
        self.output.release_held(on_data);
        if !self.is_decrypted() {
            self.reassembler.finish(on_data);
        }
        self.quic_streams.finish(on_data);
    }
}

/// The last stage of a [`Follower`]. It holds back the start of a TLS connection, which is left out if plaintext
/// follows, and numbers the bytes that it lets through.
#[derive(Default)]
struct Output {
    /// The offset of each side's next byte.
    offsets: Pair<u64>,
    held: Vec<HeldData>,
    /// The memory that has gone to `held`. Releasing does not reset it, so that the limit is met only once.
    held_bytes: usize,
    transcript: Option<Transcript>,
}

/// Data that waits in [`Output`], with a copy of its bytes.
struct HeldData {
    without_bytes: FlowData<'static>,
    bytes: Vec<u8>,
}

impl Output {
    /// Holds `data` if it may be TLS, and otherwise passes it on with its offset set.
    fn push(&mut self, data: FlowData, is_tls: bool, on_data: &mut impl FnMut(FlowData)) {
        let starts_tls =
            || data.bytes.first() == Some(&tls::record::HANDSHAKE) && tls::could_start(data.bytes);
        let has_room = self.held_bytes <= MAX_HELD_TLS_BYTES;
        if has_room && (is_tls || !self.held.is_empty() || starts_tls()) {
            let FlowData { from, stream, offset, missing, frame, bytes } = data;
            let without_bytes = FlowData { from, stream, offset, missing, frame, bytes: &[] };
            self.held.push(HeldData { without_bytes, bytes: bytes.to_vec() });
            self.held_bytes += bytes.len() + size_of::<FlowData>();
        } else {
            self.release_held(on_data);
            self.pass_on(data, on_data);
        }
    }

    fn pass_on(&mut self, data: FlowData, on_data: &mut impl FnMut(FlowData)) {
        let text =
            self.transcript.as_mut().and_then(|text| text.on_data(data.from, data.bytes, data.missing));
        let bytes = text.as_deref().unwrap_or(data.bytes);
        // A part of a message has nothing to show until the rest has come.
        if text.is_none() || !bytes.is_empty() || data.missing > 0 {
            on_data(FlowData { offset: self.offsets[data.from], bytes, ..data });
        }
        self.offsets[data.from] += data.bytes.len() as u64 + data.missing;
    }

    fn release_held(&mut self, on_data: &mut impl FnMut(FlowData)) {
        for held in std::mem::take(&mut self.held) {
            self.pass_on(FlowData { bytes: &held.bytes, ..held.without_bytes }, on_data);
        }
    }

    fn discard_held(&mut self) {
        self.held = Vec::new();
        self.held_bytes = 0;
    }
}

/// Puts in order the bytes as TCP or UDP carried them.
#[derive(Default)]
struct Reassembler {
    streams: Pair<StreamReassembler>,
    /// The offset of each side's next byte.
    offsets: Pair<u64>,
    /// How far each side's data has been acknowledged. A hole before that will never be filled.
    acked: Pair<Option<i64>>,
    /// Bytes that wait behind holes, in both streams.
    held_bytes: usize,
}

/// Adapts `on_data` to receive the chunks of the stream that `from` sent, moving `offset` on past each.
fn chunk_reader(from: Side, offset: &mut u64, on_data: &mut impl FnMut(FlowData)) -> impl FnMut(Chunk) {
    move |chunk| {
        let frame = chunk.source.map(|source| source.at.frame);
        on_data(FlowData {
            from,
            stream: None,
            offset: *offset,
            bytes: chunk.bytes,
            missing: chunk.missing,
            frame,
        });
        *offset += chunk.wire_len();
    }
}

impl Reassembler {
    fn on_frame(&mut self, view: AnnotatedFrame, on_data: &mut impl FnMut(FlowData)) {
        let annotations = view.annotations;
        let Some(flow) = annotations.flow else { return };
        if annotations.copy_of.is_some() {
            return;
        }
        let at = Moment { frame: annotations.number, time: view.frame.meta.time.unwrap_or_default() };
        let packet = view.decode();
        let transport = whole_datagram(view, &packet).map_or(packet.transport, |whole| whole.transport);
        match (transport, &annotations.tcp) {
            (Some(Transport::Udp(udp)), _) => self.on_datagram(flow.from, &udp, at.frame, on_data),
            (Some(Transport::Tcp(tcp)), Some(tracked)) => {
                self.on_segment(flow.from, &tcp, tracked, at, on_data)
            }
            _ => {}
        }
    }

    fn on_datagram(&mut self, from: Side, udp: &Udp, frame: FrameNo, on_data: &mut impl FnMut(FlowData)) {
        let wire_len = u64::from(udp.payload_len);
        let missing = wire_len - udp.payload.len() as u64;
        on_data(FlowData {
            from,
            stream: None,
            offset: self.offsets[from],
            bytes: udp.payload,
            missing,
            frame: Some(frame),
        });
        self.offsets[from] += wire_len;
    }

    fn on_segment(
        &mut self,
        from: Side,
        tcp: &Tcp,
        tracked: &TcpAnnotations,
        at: Moment,
        on_data: &mut impl FnMut(FlowData),
    ) {
        if tcp.has(Flags::SYN) {
            // The SYN takes relative sequence number 0.
            for stream in &mut self.streams.0 {
                stream.start_at(1);
            }
        }
        self.acked[!from] = self.acked[!from].max(tracked.ack);
        let is_keep_alive = tracked.analysis_flags.contains(AnalysisFlags::KEEP_ALIVE);
        if tcp.payload_len == 0 || tcp.has(Flags::RST) || is_keep_alive {
            return;
        }
        // The data that this segment answers comes before it.
        self.skip_acked_holes(!from, on_data);
        let segment = SegmentPayload {
            offset: tracked.start,
            captured: tcp.payload,
            len: tcp.payload_len,
            at,
            ack: tracked.ack,
        };
        self.streams[from].on_segment(
            segment,
            &mut self.held_bytes,
            &mut chunk_reader(from, &mut self.offsets[from], on_data),
        );
        self.skip_acked_holes(from, on_data);
    }

    /// Gives the data of `side` that waits behind holes which its peer has acknowledged, and so the capture missed.
    fn skip_acked_holes(&mut self, side: Side, on_data: &mut impl FnMut(FlowData)) {
        let acked = self.acked[side].unwrap_or(i64::MIN);
        let mut read = chunk_reader(side, &mut self.offsets[side], on_data);
        self.streams[side].skip_holes_to(acked, &mut self.held_bytes, &mut read);
    }

    /// Gives what is still held behind holes.
    fn finish(mut self, on_data: &mut impl FnMut(FlowData)) {
        for side in Side::BOTH {
            let mut read = chunk_reader(side, &mut self.offsets[side], on_data);
            self.streams[side].flush(&mut self.held_bytes, &mut read);
        }
    }
}
