//! One QUIC connection: decrypts its packets, and hands each frame to whatever reads it.

mod decryption;

use std::collections::VecDeque;

use self::decryption::Waiting;
use super::QuicMessage;
use super::fields::PacketMessage;
use super::frame::{self, Frame};
use super::keyless::Keyless;
use super::number_space::Space;
use super::opening::Opening;
use super::packet::{Packet, PacketType};
use super::packet_keys::PacketKeys;
use super::parameters::{Parameters, ResetToken};
use super::path::{Outputs, PacketContent, Path, Verdict};
use super::protection::{DecryptedPacket, Protection};
use super::streams::{ApplicationPacket, Streams};
use crate::base::limits::Cap;
use crate::base::units::{Moment, Timestamp};
use crate::flow::{ConnectionId, Pair, Side, Timeout};
use crate::proto::parser::{DatagramContext, Parsed};
use crate::proto::transport::TransportFigures;

/// The most reset tokens that are kept of one side. Stacks have at most eight ids in use.
const MAX_RESET_TOKENS: usize = 16;
/// A connection with fewer 1-RTT packets than this adds too little to its flow to make the flow's figures unknown.
const NEGLIGIBLE_PACKETS: u64 = 10;

/// Who sent a packet, when it was captured, and what its datagram shows of it.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub from: Side,
    pub at: Moment,
    /// Where it starts in the UDP payload.
    pub start: usize,
    /// An Initial packet stands before it in the datagram.
    pub follows_initial: bool,
    /// A 1-RTT packet stands before it, so the frame holds several datagrams.
    pub is_batched: bool,
    /// How many bytes at the datagram's end the capture did not keep.
    pub cut_bytes: usize,
}

/// What has been measured of a flow's connections. Figures that rest on keys take the place of those that do not.
#[derive(Clone, Default)]
pub(super) struct Measurements {
    pub with_keys: TransportFigures,
    pub without_keys: TransportFigures,
    /// A parser has read the requests of a connection.
    pub has_read_streams: bool,
}

/// Everything that is kept about one connection.
#[derive(Clone, Default)]
pub(super) struct Connection {
    pub opening: Opening,
    /// The ids that a side has announced, and that the caller has yet to take.
    pub new_ids: Vec<(Side, ConnectionId)>,
    /// When one side ended it.
    pub closing: Option<Moment>,
    pub last_time: Timestamp,
    keys: Pair<PacketKeys>,
    /// Present if the key log has or may get the session's secrets.
    path: Option<Box<Path>>,
    /// Present once a 0-RTT or 1-RTT packet has been decrypted.
    streams: Option<Box<Streams>>,
    /// Present once a 1-RTT packet could not be decrypted.
    keyless: Option<Box<Keyless>>,
    reset_tokens: Pair<VecDeque<ResetToken>>,
    waiting: Waiting,
}

impl Connection {
    /// The number that the next Initial packet of `from` is expected to have.
    pub(super) fn next_initial_number(&self, from: Side) -> u64 {
        self.keys[from].next_number(Space::Initial)
    }

    /// Decrypts an Initial packet, if it is under this connection's keys.
    pub(super) fn decrypt_initial(&self, packet: &Packet, from: Side) -> Option<DecryptedPacket> {
        let from_client = self.opening.client? == from;
        let protection = Protection::initial(packet.version, &self.opening.initial_id, from_client)?;
        protection.decrypt(packet, self.next_initial_number(from))
    }

    /// Starts the handshake, or starts it again, at the client's Initial packet to `initial_id`.
    pub(super) fn start(&mut self, initial_id: ConnectionId, arrival: &Arrival) {
        self.new_ids.push((!arrival.from, initial_id.clone()));
        // Nobody acknowledges the packets that drew a Retry, and they were not lost (RFC 9002 section 6.3).
        self.path = None;
        self.opening.start(arrival.from, initial_id, arrival.at);
    }

    /// Reads a packet, and gives its length. `initial` is its content, if it is an Initial packet that was decrypted.
    pub(super) fn on_packet(
        &mut self,
        packet: &Packet,
        initial: Option<DecryptedPacket>,
        arrival: &Arrival,
        measured: &mut Measurements,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> usize {
        let &Arrival { from, at, start, .. } = arrival;
        self.last_time = at.time;
        self.read_waiting_packets(measured, cx, parsed);
        let decrypted = match packet.kind {
            PacketType::ZeroRtt | PacketType::Handshake | PacketType::Short => {
                self.decrypt(packet, arrival, cx)
            }
            _ => initial,
        };
        let is_stateless_reset = decrypted.is_none() && self.is_stateless_reset(packet, from);
        if is_stateless_reset {
            self.closing.get_or_insert(at);
            if let Some(streams) = &mut self.streams {
                streams.on_stateless_reset(from, at);
            }
        }
        self.note_ids(packet, from);
        let follows_initial = arrival.follows_initial || packet.kind == PacketType::Initial;
        self.opening.on_header(packet, from, at, decrypted.is_some(), follows_initial);

        let len = decrypted.as_ref().map_or(packet.bytes().len(), |decrypted| decrypted.len);
        let message = PacketMessage {
            short_id_len: packet.dcid.bytes().len() as u8,
            number: decrypted.as_ref().map(|decrypted| decrypted.number),
            key_phase: decrypted.as_ref().and_then(|decrypted| decrypted.key_phase),
            is_stateless_reset,
            is_batched: arrival.is_batched,
        };
        cx.events.add_in_payload(QuicMessage::Packet(message), start..start + len);
        if let Some(decrypted) = decrypted {
            self.on_payload(packet.kind, &decrypted, arrival, measured, cx, parsed);
        } else if packet.kind == PacketType::Short && !self.opening.handshake.has_decrypted_application_data {
            let keyless = self.keyless.get_or_insert_default();
            let round_trip = keyless.on_packet(packet, len + arrival.cut_bytes, from, at, &self.opening);
            if round_trip.is_some() {
                cx.events.add_verdict(Verdict { round_trip, ..Verdict::default() });
            }
        }
        len
    }

    /// Announces the ids in a long header, if they are new.
    fn note_ids(&mut self, packet: &Packet, from: Side) {
        let is_own_id = matches!(packet.kind, PacketType::Initial | PacketType::Handshake);
        if is_own_id && self.opening.own_ids[from].as_deref() != Some(packet.scid.bytes()) {
            self.new_ids.extend(packet.scid.bytes().try_into().map(|id| (from, id)));
        }
        // The capture has missed the packets in which the other side gave its id.
        if packet.kind == PacketType::Handshake && self.opening.own_ids[!from].is_none() {
            self.opening.own_ids[!from] = packet.dcid.bytes().try_into().ok();
            self.new_ids.extend(self.opening.own_ids[!from].clone().map(|id| (!from, id)));
        }
    }

    /// Whether a packet that no key opens is `from`'s word that it has forgotten the connection.
    fn is_stateless_reset(&self, packet: &Packet, from: Side) -> bool {
        packet.kind == PacketType::Short
            && self.reset_tokens[from].iter().any(|token| packet.bytes().ends_with(token))
    }

    /// Acts on the frames of a decrypted packet.
    fn on_payload(
        &mut self,
        kind: PacketType,
        packet: &DecryptedPacket,
        arrival: &Arrival,
        measured: &mut Measurements,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) {
        let &Arrival { from, at, .. } = arrival;
        let Some(space) = Space::of(kind) else { return };
        self.keys[from].on_packet(space, packet.number);
        if space == Space::Initial && self.opening.client == Some(from) {
            self.opening.rtt.on_client_initial(packet.number, at.time);
        }
        self.measure(kind, packet, arrival, measured, cx);
        let had_parameters = self.opening.parameters[from].is_some();

        let outer_record = cx
            .events
            .enter_plaintext(QuicMessage::Frames { is_batched: arrival.is_batched }, &packet.payload);
        for placed in frame::frames(&packet.payload) {
            self.opening.on_frame(&placed.frame, space, from, at, cx);
            match placed.frame {
                Frame::NewConnectionId { id, reset_token } => {
                    self.on_new_id(from, id.bytes().try_into().ok(), reset_token.bytes().try_into().ok());
                }
                Frame::ConnectionClose(_) => {
                    self.closing.get_or_insert(at);
                }
                _ => {}
            }
        }
        if space == Space::Application
            && let (Some(client), Some(path)) = (self.opening.client, &mut self.path)
        {
            let streams =
                self.streams.get_or_insert_with(|| Box::new(Streams::new(client, &self.opening, at, cx)));
            let packet = ApplicationPacket {
                from,
                at,
                payload: &packet.payload,
                is_early: kind == PacketType::ZeroRtt,
            };
            streams.on_packet(&packet, &self.opening, path, cx, parsed);
        }
        cx.events.leave_plaintext(outer_record);

        if !had_parameters && let Some(parameters) = &self.opening.parameters[from] {
            self.on_new_id(from, parameters.preferred_id.clone(), parameters.reset_token);
        }
    }

    /// Shows a decrypted packet to the meters of the path.
    fn measure(
        &mut self,
        kind: PacketType,
        packet: &DecryptedPacket,
        arrival: &Arrival,
        measured: &mut Measurements,
        cx: &mut DatagramContext,
    ) {
        let Some(space) = Space::of(kind) else { return };
        // Without keys only Initial packets can be read, and they say too little.
        if self.opening.session.as_ref().is_some_and(|session| !session.may_be_known(cx.keys)) {
            self.path = None;
            return;
        }
        let path = self.path.get_or_insert_default();
        let had_overflowed = path.has_overflowed();
        let mut content =
            PacketContent::new(space, packet.number, arrival.at, packet.len, kind == PacketType::ZeroRtt);
        content.spin_bit = packet.spin_bit;
        let mut outputs = Outputs { figures: &mut measured.with_keys, revisions: &mut cx.events.revisions };
        let verdict = path.on_packet(arrival.from, content, &packet.payload, &self.opening, &mut outputs);
        cx.events.add_verdict(verdict);
        if path.has_overflowed() && !had_overflowed {
            cx.events.reached.record(Cap::Window, 1);
        }
    }

    /// Notes another id by which `owner` will receive packets, and the token that goes with it.
    fn on_new_id(&mut self, owner: Side, id: Option<ConnectionId>, reset_token: Option<ResetToken>) {
        self.new_ids.extend(id.map(|id| (owner, id)));
        let tokens = &mut self.reset_tokens[owner];
        tokens.extend(reset_token);
        if tokens.len() > MAX_RESET_TOKENS {
            tokens.pop_front();
        }
    }

    /// Whether both ends will keep it through a silence that would end any other UDP flow.
    pub(super) fn outlasts_udp_timeout(&self) -> bool {
        let outlasts = |parameters: &Option<Box<Parameters>>| {
            parameters
                .as_ref()
                .is_some_and(|own| own.idle_timeout.is_none_or(|idle| idle > Timeout::Udp.duration()))
        };
        self.closing.is_none() && self.opening.parameters.0.iter().all(outlasts)
    }

    /// About how much memory its unfinished messages take.
    pub(super) fn buffered_bytes(&self) -> usize {
        let in_streams = self.streams.as_ref().map_or(0, |streams| streams.buffered_bytes());
        self.opening.buffered_bytes() + self.waiting.bytes + in_streams
    }

    /// Frees that memory, because the cap was reached.
    pub(super) fn drop_buffers(&mut self) {
        self.opening.drop_buffers();
        if let Some(streams) = &mut self.streams {
            streams.drop_buffers();
        }
        self.stop_waiting();
    }

    /// Reports what is unfinished, since no more packets will come.
    pub(super) fn finish(mut self, measured: &mut Measurements, parsed: &mut Parsed) {
        self.stop_waiting();
        let mut has_open_request = false;
        if let (Some(streams), Some(path)) = (&mut self.streams, &self.path) {
            measured.has_read_streams |= streams.are_read() && self.opening.handshake.decrypt_error.is_none();
            has_open_request = streams.finish(&self.opening, path, parsed);
        }
        if let Some(path) = self.path.filter(|_| self.opening.handshake.has_decrypted_application_data) {
            path.finish(self.closing.is_some() && !has_open_request, &mut measured.with_keys);
        } else if let Some(keyless) = self.keyless {
            measured.with_keys.is_partial |= keyless.packets() >= NEGLIGIBLE_PACKETS;
            keyless.finish(&self.opening, &mut measured.without_keys);
        }
        if let Some(handshake) = self.opening.finish() {
            parsed.transactions.push(Box::new(handshake));
        }
    }
}
