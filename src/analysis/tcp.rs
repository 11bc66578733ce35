//! Joins a TCP connection's tracking, its two streams, its messages and its meters.

use std::net::SocketAddr;

use super::notes::TcpNotes;
use crate::app::dns::{Lookups, Resolution};
use crate::app::{Context, Keys, Outlet, Reply, Session};
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::stream::{Chunk, Segment, Stream};
use crate::flow::tcp::{Connection, Events, Verdict};
use crate::flow::{Pair, Side};
use crate::limits::{self, Cap};
use crate::metrics::flow::{Delays, Direction, State};
use crate::metrics::{Distribution, Setup, Summary, Transfer};
use crate::units::{FlowId, FrameNo, Moment, Span, Timestamp};

/// What all flows of a capture share.
#[derive(Default)]
pub struct Shared {
    pub lookups: Lookups,
    pub outlet: Outlet,
    /// Over all connections: bytes behind holes, and bytes of unfinished messages.
    pub held_bytes: usize,
    pub buffered_bytes: usize,
    pub keys: Keys,
}

#[derive(Clone, Default)]
pub struct TcpFlow {
    pub connection: Connection,
    pub session: Session,
    /// The session's part of [`Shared::buffered_bytes`].
    buffered_bytes: usize,
    streams: Pair<Stream>,
    transfers: Pair<Option<Box<Transfer>>>,
    pub resolution: Option<Resolution>,
    pub rtt: Distribution,
    /// The last sample, and the sum of the differences between neighbours.
    jitter: Option<(Span, Span)>,
    slowest: Option<(Span, FrameNo)>,
}

impl TcpFlow {
    #[inline]
    pub fn measure(&mut self, from: Side, segment: &Tcp, verdict: &Verdict, at: Moment) {
        if let Some(sample) = verdict.round_trip {
            self.rtt.record(sample);
            self.jitter =
                Some((sample, self.jitter.map_or(Span::ZERO, |(last, sum)| sum + (sample - last).abs())));
            self.slowest = self.slowest.max(Some((sample, at.frame)));
        }
        let (tcp, (own, peer)) = (&self.connection, self.transfers.split(from));
        if verdict.has_data && tcp.senders[from].unique_bytes >= Transfer::FROM_BYTES {
            let transfer = own.get_or_insert_with(|| Box::new(Transfer::new(from, tcp, at.time)));
            transfer.on_data(from, segment, verdict, tcp, at.time);
        }
        if let Some(transfer) = peer.as_mut().filter(|_| verdict.ack.is_some()) {
            transfer.on_ack(!from, verdict, tcp, at.time);
        }
    }

    /// Passes a segment's bytes, and any that it frees, to the session.
    #[inline]
    pub fn deliver(
        &mut self,
        (flow, ends): (FlowId, &Pair<SocketAddr>),
        from: Side,
        segment: &Tcp,
        verdict: &Verdict,
        at: Moment,
        shared: &mut Shared,
    ) {
        if segment.has(Flags::SYN) {
            self.streams.0.iter_mut().for_each(|stream| stream.start_at(1));
        }
        let has_fin = segment.has(Flags::FIN) && !segment.has(Flags::RST);
        if !verdict.has_data && !has_fin {
            return;
        }
        let Shared { lookups, outlet, held_bytes, buffered_bytes, keys } = shared;
        let (tcp, session) = (&self.connection, &mut self.session);
        let mut cx = Context { flow, ends, tcp, lookups, outlet, keys };
        let acked = |side: Side| tcp.senders[side].acked.unwrap_or(i64::MIN);
        let (own, peer) = self.streams.split(from);
        if peer.is_waiting() {
            // What this segment answers comes first. It is shown on no frame of this direction.
            let shown_on = cx.outlet.frame.take();
            peer.release(acked(!from), held_bytes, &mut |chunk| session.read(!from, chunk, &mut cx));
            cx.outlet.frame = shown_on;
        }
        let mut read = |chunk: Chunk| session.read(from, chunk, &mut cx);
        let piece = Segment {
            offset: verdict.start,
            captured: segment.payload,
            len: segment.payload_len,
            at,
            ack: verdict.ack,
        };
        let mut is_held = own.push(piece, held_bytes, &mut read);
        let was_flushed = is_held && !own.is_waiting();
        if own.is_waiting() {
            own.release(acked(from), held_bytes, &mut read);
            is_held &= own.position() <= Some(verdict.start);
        }
        if tcp.senders[from].fin.is_some_and(|fin| own.position() >= Some(fin)) {
            session.end(from, &mut cx);
        }
        cx.outlet.reached.note(Cap::ReorderedBytes, was_flushed.into());
        *buffered_bytes -= self.buffered_bytes;
        self.buffered_bytes = session.buffered_bytes();
        if limits::must_give_up(self.buffered_bytes, *buffered_bytes) {
            session.give_up(&mut cx);
            cx.outlet.reached.note(Cap::UnfinishedMessages, 1);
            self.buffered_bytes = 0;
        }
        *buffered_bytes += self.buffered_bytes;
        if is_held && cx.outlet.frame.is_some() && session.can_preview() {
            // Read by itself, so that a message at its start shows on its own frame.
            let (mut lookups, mut alone) = (Lookups::default(), Stream::default());
            let (mut scratch, mut cx) = (Session::default(), Context { lookups: &mut lookups, ..cx });
            alone.push(piece, &mut 0, &mut |chunk| scratch.read(from, chunk, &mut cx));
        }
    }

    /// No more segments will come: reads what is held and ends what is open.
    pub fn close(
        &mut self,
        (flow, ends): (FlowId, &Pair<SocketAddr>),
        client: Side,
        last: Moment,
        shared: &mut Shared,
    ) {
        shared.buffered_bytes -= std::mem::take(&mut self.buffered_bytes);
        let mut outlet = Outlet::default();
        outlet.bodies = shared.outlet.bodies.take();
        let mut cx = Context {
            flow,
            ends,
            tcp: &self.connection,
            lookups: &mut shared.lookups,
            outlet: &mut outlet,
            keys: &shared.keys,
        };
        for side in [client, !client] {
            let (stream, sender) = (&mut self.streams[side], &self.connection.senders[side]);
            let mut read = |chunk: Chunk| self.session.read(side, chunk, &mut cx);
            stream.flush(&mut shared.held_bytes, &mut read);
            if let Some(end) = sender.acked_data_end().filter(|_| sender.unique_bytes > 0) {
                stream.skip_to(end, last, &mut read);
            }
            if sender.fin.is_some() {
                self.session.end(side, &mut cx);
            }
        }
        self.session.close(&mut cx);
        shared.outlet.bodies = outlet.bodies;
    }

    pub fn notes(&self, from: Side, segment: &Tcp, verdict: &Verdict) -> TcpNotes {
        let (tcp, sender) = (&self.connection, &self.connection.senders[from]);
        TcpNotes {
            marks: verdict.marks,
            start: verdict.start,
            ack: verdict.ack,
            seq_base: sender.base.unwrap_or(segment.seq),
            ack_base: tcp.senders[!from].base.unwrap_or_default(),
            window_shift: tcp.handshake.window_shift(from),
            mss: sender.sizes.unit(),
            in_flight: sender
                .in_flight()
                .filter(|&bytes| verdict.has_data && bytes > 0)
                .map(|bytes| bytes as u32),
            acks: verdict
                .timed
                .filter(|timed| timed.is_exact)
                .map(|timed| Reply { to: timed.frame, after: timed.after }),
            round_trip: verdict.round_trip,
            handshake_rtt: tcp.handshake.rtt,
            duplicate_ack: verdict.duplicate_ack,
        }
    }

    /// An ended flow lingers for stragglers, and need not keep the room of a transfer meanwhile.
    pub fn shrink(&mut self) {
        for transfer in self.transfers.0.iter_mut().flatten() {
            transfer.shrink();
            self.connection.shrink();
        }
    }

    pub fn setup(&self) -> Setup {
        let handshake = &self.connection.handshake;
        let connect = handshake.first_syn().map(|syn| (syn.time, handshake.completed.unwrap_or(syn).time));
        Setup { dns: self.resolution, connect, tls: None }
    }

    pub fn state(&self) -> State {
        let (tcp, handshake) = (&self.connection, &self.connection.handshake);
        let is_unanswered =
            |client: Side| handshake.completed.is_none() && tcp.senders[!client].base.is_none();
        match () {
            _ if handshake.refused.is_some() => State::Refused,
            _ if handshake.client.is_some_and(is_unanswered) => State::Unanswered,
            _ if tcp.senders.0.iter().all(|sender| sender.fin.is_some()) => State::Closed,
            _ if tcp.reset.is_some() => State::Reset,
            _ => State::Open,
        }
    }

    /// Only a bulk transfer can have filled a queue.
    pub fn slowest_ack(&self) -> Option<FrameNo> {
        self.slowest.filter(|_| self.transfers.0.iter().any(Option::is_some)).map(|(_, frame)| frame)
    }

    pub fn delays(&self, client: Side, rtt: &Summary) -> Delays {
        let (path, steps) = (&self.connection.path, Some(rtt.samples as i64 - 1).filter(|&steps| steps > 0));
        Delays {
            smoothed_rtt: path.smoothed(),
            jitter: self.jitter.zip(steps).map(|((_, sum), steps)| sum / steps),
            queueing: steps.and(rtt.p50.zip(rtt.min)).map(|(median, min)| median - min),
            client_leg: path.leg(client),
            server_leg: path.leg(!client),
        }
    }

    /// A receiver that uses SACK reports each segment that reaches it twice. If it reported none, the lone copies
    /// in the capture were the capture's own, and are moved to `copies`.
    pub fn direction(&self, plain: Direction, from: Side, end: Timestamp, copies: &mut Events) -> Direction {
        let mut direction = plain.tcp(from, &self.connection, self.transfers[from].as_deref(), end);
        let would_report = self.connection.handshake.agreed(|offer| offer.sack) == Some(true)
            && self.connection.senders[from].acked > Some(1);
        if let Some(trouble) =
            direction.trouble.as_mut().filter(|trouble| would_report && !trouble.saw_duplicate_sack)
        {
            let Events { count, frames } = std::mem::take(&mut trouble.duplicated);
            copies.add(count, frames);
            let volume = &mut direction.volume;
            let header_bytes =
                (volume.bytes.saturating_sub(volume.payload_bytes)).checked_div(volume.packets).unwrap_or(0);
            volume.bytes = volume.bytes.saturating_sub(trouble.duplicated_bytes + count * header_bytes);
            (volume.packets, volume.data_segments) = (volume.packets - count, volume.data_segments - count);
            volume.payload_bytes -= trouble.duplicated_bytes;
            direction.wire_segments -= count;
        }
        direction
    }
}
