//! Hands the streams of a connection to the protocol that runs on them, and times its requests.

mod application;
mod ending;
mod pauses;
mod reassembly;
mod waits;

use self::application::FlowContext;
pub(crate) use self::application::{AbortKind, ApplicationContext, QuicApplication, StreamAbort};
use self::ending::Closes;
use self::pauses::PauseTracker;
use self::reassembly::{Delivery, Reassembly};
use self::waits::Waits;
use super::frame::{self, Frame, StreamFrame, StreamId};
use super::opening::Opening;
use super::path::Path;
use crate::base::limits::Cap;
use crate::base::units::{FrameNo, Moment};
use crate::flow::{Pair, Side};
use crate::proto::dns::Resolution;
use crate::proto::events::{EventSink, StreamPlace};
use crate::proto::parser::{DatagramContext, Parsed};

/// A packet with this much of a stream had no room for more. Every path carries datagrams of 1,200 bytes.
const FULL_PACKET_BYTES: usize = 1100;

/// A decrypted 0-RTT or 1-RTT packet, which its connection's path has measured.
pub(super) struct ApplicationPacket<'a> {
    pub from: Side,
    pub at: Moment,
    pub payload: &'a [u8],
    /// It is a 0-RTT packet.
    pub is_early: bool,
}

/// The streams of one connection.
#[derive(Clone)]
pub(super) struct Streams {
    client: Side,
    /// `None` if no parser reads the connection's protocol.
    application: Option<Box<dyn QuicApplication>>,
    reassembly: Pair<Reassembly>,
    /// The frame with which each side began its streams. It tells them from others of the same numbers.
    epochs: Pair<FrameNo>,
    /// The client has sent 0-RTT packets, and the server may yet reject them.
    has_early_data: bool,
    /// Its unfinished messages took too much memory, so reading stops at the next packet.
    is_over_budget: bool,
    /// The lookup that the client waited for before it connected.
    dns: Option<Resolution>,
    waits: Waits,
    pauses: PauseTracker,
    closes: Closes,
    /// Each side's latest piece of a request or a response.
    last_data: Pair<Option<Moment>>,
    last_packet: Moment,
}

/// What one packet is read with.
struct Reading<'a, 'b> {
    packet: &'a ApplicationPacket<'a>,
    cx: &'a mut DatagramContext<'b>,
    /// The transactions that the packet finishes.
    finished: Parsed,
}

impl Streams {
    /// Starts at a connection's first packet that may carry streams.
    pub(super) fn new(client: Side, opening: &Opening, at: Moment, cx: &mut DatagramContext) -> Streams {
        let application = application::select(&opening.handshake);
        let first_packet = opening.handshake.client_hello.filter(|_| application.is_some());
        let dns = first_packet
            .and_then(|first| cx.lookups.claim(cx.ends[client].ip(), cx.ends[!client].ip(), first));
        Streams {
            client,
            application,
            reassembly: Pair::default(),
            epochs: Pair([at.frame; 2]),
            has_early_data: false,
            is_over_budget: false,
            dns,
            waits: Waits::default(),
            pauses: PauseTracker::default(),
            closes: Closes::default(),
            last_data: Pair::default(),
            last_packet: at,
        }
    }

    /// Whether a parser reads them.
    pub(super) fn are_read(&self) -> bool {
        self.application.is_some()
    }

    /// Reads a packet, while its plaintext is the one that `cx.events` places messages in.
    pub(super) fn on_packet(
        &mut self,
        packet: &ApplicationPacket,
        opening: &Opening,
        path: &mut Path,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) {
        let &ApplicationPacket { from, at, .. } = packet;
        self.last_packet = at;
        if self.is_over_budget {
            self.finish(opening, path, parsed);
        }
        if opening.is_early_data_rejected {
            if packet.is_early {
                return;
            }
            self.forget_early_data(at);
        }
        self.has_early_data |= packet.is_early;

        let mut reading = Reading { packet, cx, finished: Parsed::default() };
        for (id, bytes) in path.take_missed(!from) {
            self.deliver(id, !from, &mut reading, |streams, deliver| {
                streams.on_missed(id, bytes, &mut |next| deliver(next))
            });
        }
        for placed in frame::frames(packet.payload) {
            self.on_frame(placed.frame, path, &mut reading);
        }
        if from != self.client {
            self.waits.on_server_packet(at.time);
        }
        if !reading.finished.transactions.is_empty() {
            self.pass_on(reading.finished, opening, path, None, parsed);
        }
    }

    fn forget_early_data(&mut self, at: Moment) {
        if !std::mem::take(&mut self.has_early_data) {
            return;
        }
        self.reassembly[self.client] = Reassembly::default();
        self.epochs[self.client] = at.frame;
        self.waits = Waits::default();
        if let Some(application) = &mut self.application {
            application.on_early_data_rejected(self.client);
        }
    }

    #[inline]
    fn on_frame(&mut self, frame: Frame, path: &Path, reading: &mut Reading) {
        let &ApplicationPacket { from, at, .. } = reading.packet;
        if let Frame::Stream(frame) = &frame {
            let place = StreamPlace { epoch: self.epochs[from], stream: frame.id.0, offset: frame.offset };
            reading.cx.events.add_stream_data(from, place, frame.data.range());
        }
        let Some(application) = &self.application else { return };
        match frame {
            Frame::Stream(frame) => self.on_stream_frame(&frame, path, reading),
            Frame::Ack(_) | Frame::MaxData { .. } if from == self.client => {
                self.pauses.on_release(!from, at.time, path)
            }
            Frame::ResetStream { id, error } => {
                self.reassembly[from].end(id);
                self.on_abort(StreamAbort { id, from, kind: AbortKind::ResetStream, error, at }, reading);
            }
            Frame::StopSending { id, error } => {
                self.on_abort(StreamAbort { id, from, kind: AbortKind::StopSending, error, at }, reading);
            }
            Frame::ConnectionClose(close) => {
                self.closes.on_close_frame(close, from, self.client, at, application.as_ref())
            }
            _ => {}
        }
    }

    #[inline]
    fn on_stream_frame(&mut self, frame: &StreamFrame, path: &Path, reading: &mut Reading) {
        let &ApplicationPacket { from, at, payload, .. } = reading.packet;
        let id = frame.id;
        if id.is_bidirectional() && id.is_opened_by_client() {
            self.last_data[from] = Some(at);
            if from != self.client {
                let is_full = payload.len() >= FULL_PACKET_BYTES;
                self.waits.on_response_data(frame, is_full, from, at.time, path);
                self.pauses.on_response_data(is_full, from, at, path);
            }
        }
        if self.reassembly[from].is_over(id) {
            return;
        }
        let mut gave_up_holes = false;
        self.deliver(id, from, reading, |streams, deliver| {
            gave_up_holes = streams.on_frame(frame, at, &mut |next| deliver(next))
        });
        if gave_up_holes {
            reading.cx.events.reached.record(Cap::ReorderedBytes, 1);
        }
        if let Some(oldest) = self.reassembly[from].excess()
            && let Some(application) = &mut self.application
        {
            self.reassembly[from].end(oldest);
            reading.cx.events.reached.record(Cap::OpenStreams, 1);
            application.on_stream_dropped(oldest, from, &mut reading.context(self.client, &self.waits));
        }
    }

    /// Calls `reassemble` on the streams of `from`, and gives the application what that delivers of the stream `id`.
    #[inline]
    fn deliver(
        &mut self,
        id: StreamId,
        from: Side,
        reading: &mut Reading,
        reassemble: impl FnOnce(&mut Reassembly, &mut dyn FnMut(Delivery)),
    ) {
        let Some(application) = &mut self.application else { return };
        let is_request = from == self.client && id.is_bidirectional() && id.is_opened_by_client();
        // What an ACK lets through is not shown on that ACK's frame.
        let current_frame = reading.cx.events.frame;
        if from != reading.packet.from {
            reading.cx.events.frame = None;
        }
        reassemble(&mut self.reassembly[from], &mut |delivery| {
            let (Delivery::Data(chunk) | Delivery::End(chunk)) = &delivery;
            if is_request {
                self.waits.on_request_data(id, chunk.ready);
                self.pauses.on_request_data();
            }
            let cx = &mut reading.context(self.client, &self.waits);
            match delivery {
                Delivery::Data(chunk) => application.on_data(id, from, chunk, cx),
                Delivery::End(end) => application.on_end_of_stream(id, from, end, cx),
            }
        });
        reading.cx.events.frame = current_frame;
    }

    fn on_abort(&mut self, abort: StreamAbort, reading: &mut Reading) {
        if let Some(application) = &mut self.application {
            application.on_abort(abort, &mut reading.context(self.client, &self.waits));
        }
    }

    /// `from` has said that it no longer knows the connection.
    pub(super) fn on_stateless_reset(&mut self, from: Side, at: Moment) {
        if !self.closes.has_begun() {
            let close = if from == self.client {
                &mut self.closes.orderly[from]
            } else {
                &mut self.closes.server_reset
            };
            *close = Some(at);
        }
    }

    /// About how much memory its unfinished messages take.
    pub(super) fn buffered_bytes(&self) -> usize {
        let Some(application) = &self.application else { return 0 };
        application.buffered_bytes() + self.reassembly.0.iter().map(Reassembly::buffered_bytes).sum::<usize>()
    }

    /// Gives the streams up, because the cap on that memory was reached.
    pub(super) fn drop_buffers(&mut self) {
        self.reassembly = Pair::default();
        self.is_over_budget = true;
    }

    /// Reports what is unfinished, and reads no more. Says whether a request was still open.
    pub(super) fn finish(&mut self, opening: &Opening, path: &Path, parsed: &mut Parsed) -> bool {
        let Some(mut application) = self.application.take() else { return false };
        let mut finished = Parsed::default();
        let events = &mut EventSink::default();
        let mut cx = ApplicationContext {
            client: self.client,
            flow: None,
            events,
            parsed: &mut finished,
            waits: &self.waits,
        };
        let are_followed = !self.is_over_budget && opening.handshake.decrypt_error.is_none();
        application.on_close(are_followed, &mut cx);
        let mut turns = finished.transactions.iter_mut().filter_map(|transaction| transaction.turn_mut());
        let has_open_request = turns.any(|turn| turn.open.is_some());
        self.pass_on(finished, opening, path, Some(self.last_packet), parsed);
        has_open_request
    }
}

impl Reading<'_, '_> {
    #[inline]
    fn context<'a>(&'a mut self, client: Side, waits: &'a Waits) -> ApplicationContext<'a> {
        let cx = &mut *self.cx;
        let flow = FlowContext { id: cx.flow, ends: cx.ends, tenant: cx.tenant, lookups: cx.lookups };
        ApplicationContext { client, flow: Some(flow), events: cx.events, parsed: &mut self.finished, waits }
    }
}
