//! Follows a connection's handshake through the packets of both directions.

use std::ops::Range;

use super::QuicMessage;
use super::frame::{self, Frame};
use super::number_space::NumberSpace;
use super::packet::{self, Packet, PacketType};
use super::protection::{self, DecryptedPacket};
use super::rtt::HandshakeRtt;
use crate::base::units::{Moment, TimeDelta};
use crate::capture::keylog::{ClientRandom, SecretLabel};
use crate::flow::{Pair, Side};
use crate::proto::Keys;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::{Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed};
use crate::proto::tls::cipher::{Suite, TLS13_SUITES};
use crate::proto::tls::hello::{self, Hello};
use crate::proto::tls::{DecryptError, Handshake, Obstacle, TlsMessage};

/// The sizes of a client's Handshake packet that holds its Finished. One with only an ACK is shorter, unless it was
/// padded to fill a datagram that also has an Initial.
const FINISHED_PACKET_BYTES: Range<usize> = 56..200;
/// An error code of this plus N is the TLS alert N (RFC 9001 section 4.8).
const CRYPTO_ERROR: u64 = 0x100;

/// Whether a transport error shows a failure. A client that has lost interest sends NO_ERROR or APPLICATION_ERROR.
fn is_failure(error: u64, by_client: bool) -> bool {
    const NO_ERROR: u64 = 0;
    const APPLICATION_ERROR: u64 = 0xc;
    !by_client || !matches!(error, NO_ERROR | APPLICATION_ERROR)
}

pub(super) fn probe(datagram: &Datagram, _ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    if packet::could_start(datagram.payload) { Some(Box::new(QuicParser::default())) } else { None }
}

/// What QUIC adds to a TLS handshake.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuicDetails {
    pub version: u32,
    /// The whole path's round trip, as the handshake showed it.
    pub rtt: Option<TimeDelta>,
    /// The server sent a Retry, to make the client prove its address.
    pub was_sent_retry: bool,
    /// The client's last Initial packet, if nothing shows that the server ever answered.
    pub last_unanswered: Option<Moment>,
}

#[derive(Clone, Default)]
struct QuicParser {
    client: Option<Side>,
    version: u32,
    /// The destination connection id of the client's first Initial, from which Initial keys are derived.
    initial_id: Vec<u8>,
    /// The connection id that each side chose for itself.
    own_ids: Pair<Option<Vec<u8>>>,
    /// The server has asked the client to start again, with a Retry or a Version Negotiation packet.
    expects_restart: bool,
    was_sent_retry: bool,
    last_client_initial: Option<Moment>,
    /// The server has sent a packet, or the client has shown that it got one.
    is_answered: bool,
    initial_spaces: Pair<NumberSpace>,
    handshake_spaces: Pair<NumberSpace>,
    /// Names the session in a key log.
    client_random: Option<ClientRandom>,
    rtt: HandshakeRtt,
    handshake: Handshake,
}

impl DatagramParser for QuicParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        if !datagram.is_copy && datagram.part != DatagramPart::FirstFragment {
            self.read_packets(datagram, cx, parsed);
            parsed.client = self.client.or(parsed.client);
        }
        DatagramRole::Other
    }

    /// Reports the handshake, if the client's first packets were seen.
    fn on_close(&mut self, parsed: &mut Parsed) {
        if self.handshake.client_hello.is_none() {
            return;
        }
        let mut handshake = std::mem::take(&mut self.handshake);
        if self.client_random.is_none() {
            handshake.decrypt_error.get_or_insert(DecryptError::Gap);
        }
        handshake.quic = Some(QuicDetails {
            version: self.version,
            rtt: self.rtt.get(),
            was_sent_retry: self.was_sent_retry,
            last_unanswered: if self.is_answered { None } else { self.last_client_initial },
        });
        parsed.transactions.push(Box::new(handshake));
    }

    fn buffered_bytes(&self) -> usize {
        self.initial_spaces.0.iter().chain(&self.handshake_spaces.0).map(NumberSpace::buffered_bytes).sum()
    }

    fn drop_buffers(&mut self) {
        for space in self.initial_spaces.0.iter_mut().chain(&mut self.handshake_spaces.0) {
            space.drop_buffers();
        }
    }

    fn handshake_rtt(&self) -> Option<TimeDelta> {
        self.rtt.get()
    }
}

impl QuicParser {
    /// Reads each of the packets that one datagram may hold (RFC 9000 section 12.2).
    fn read_packets(&mut self, datagram: &Datagram, cx: &mut DatagramContext, parsed: &mut Parsed) {
        let short_id_len = self.own_ids[!datagram.from].as_ref().map_or(0, Vec::len);
        let mut has_initial = false;
        let mut start = 0;
        // Some stacks fill a datagram with zeros after its packets.
        while datagram.payload[start..].iter().any(|&byte| byte != 0)
            && let Some(packet) = Packet::parse(&datagram.payload[start..], short_id_len)
        {
            let decrypted = match packet.kind {
                PacketType::Initial => self.decrypt_initial(&packet, datagram, parsed),
                PacketType::Handshake => self.decrypt_handshake(&packet, datagram.from, cx.keys),
                _ => None,
            };
            has_initial |= packet.kind == PacketType::Initial;
            self.on_header(&packet, datagram.from);
            if self.client == Some(datagram.from) {
                self.on_client_packet(&packet, datagram.at, decrypted.is_some(), has_initial);
            } else {
                self.is_answered = true;
            }

            let end = start + packet.bytes().len();
            let number = decrypted.as_ref().map(|decrypted| decrypted.number);
            cx.events
                .add_in_payload(QuicMessage::Packet { short_id_len: short_id_len as u8, number }, start..end);
            start = end;
            if let Some(decrypted) = decrypted {
                let outer_record = cx.events.enter_plaintext(QuicMessage::Frames, &decrypted.payload);
                cx.events.leave_plaintext(outer_record);
                self.on_payload(packet.kind, &decrypted, datagram, cx);
            }
        }
    }

    /// Decrypts an Initial packet. One under new keys restarts the handshake, or starts another connection.
    fn decrypt_initial(
        &mut self,
        packet: &Packet,
        datagram: &Datagram,
        parsed: &mut Parsed,
    ) -> Option<DecryptedPacket> {
        let from = datagram.from;
        if packet.is_cut() && datagram.wire_len > datagram.payload.len() {
            self.client.get_or_insert(from);
            self.handshake.client_hello.get_or_insert(datagram.at);
            self.handshake.decrypt_error.get_or_insert(DecryptError::SnapLength);
            return None;
        }
        let expected_number = self.initial_spaces[from].next_number;
        if let Some(client) = self.client
            && let Some(decrypted) =
                protection::decrypt_initial(packet, &self.initial_id, client == from, expected_number)
        {
            return Some(decrypted);
        }

        // Otherwise it can only be a client's first packet, whose own destination id gives its keys.
        let new_id = packet.dcid.bytes();
        let from_client = true;
        // Packet numbers go on after a Retry, and start again from 0 in a new connection.
        let decrypted = protection::decrypt_initial(packet, new_id, from_client, expected_number)
            .or_else(|| protection::decrypt_initial(packet, new_id, from_client, 0))?;
        let is_same_client =
            self.client == Some(from) && self.own_ids[from].as_deref() == Some(packet.scid.bytes());
        let has_token = !packet.token.is_empty();
        let has_server_hello = self.handshake.server_hello.is_some();
        let has_restarted = self.was_sent_retry && !self.expects_restart;
        if is_same_client && has_restarted && !has_token && !has_server_hello {
            // This is a late retransmission of the packet that the Retry refused.
            return None;
        }
        // A token shows a Retry even if the capture missed it.
        let is_restart = self.expects_restart || (is_same_client && has_token);
        if !is_restart || has_server_hello {
            // This is a new connection, so the one before it, if any, is reported and forgotten.
            std::mem::take(self).on_close(parsed);
        }
        self.client = Some(from);
        self.initial_id = new_id.to_vec();
        self.expects_restart = false;
        self.initial_spaces = Pair::default();
        self.rtt.on_restart();
        self.handshake.client_hello.get_or_insert(datagram.at);
        Some(decrypted)
    }

    /// Decrypts a Handshake packet with the key log's secret, or records why it cannot.
    fn decrypt_handshake(&mut self, packet: &Packet, from: Side, keys: &Keys) -> Option<DecryptedPacket> {
        let label =
            if self.client? == from { SecretLabel::ClientHandshake } else { SecretLabel::ServerHandshake };
        let Some(secret) = keys.get(&self.client_random?, label) else {
            self.handshake.decrypt_error = Some(DecryptError::NoKey);
            return None;
        };
        // The ServerHello, which names the suite, may have been overtaken, so each suite is tried.
        let expected_number = self.handshake_spaces[from].next_number;
        let mut suites = TLS13_SUITES.into_iter().filter_map(Suite::of);
        let decrypted = suites.find_map(|suite| protection::decrypt(packet, suite, secret, expected_number));
        match decrypted {
            Some(_) => self.handshake.has_decrypted_record = true,
            None if packet.is_cut() => self.handshake.decrypt_error = Some(DecryptError::SnapLength),
            None => self.handshake.decrypt_error = Some(DecryptError::WrongKey),
        }
        decrypted
    }

    /// Records the connection ids, the version and requests to start again, which need no keys.
    fn on_header(&mut self, packet: &Packet, from: Side) {
        let is_client = self.client == Some(from);
        match packet.kind {
            PacketType::Retry | PacketType::VersionNegotiation
                if !is_client && self.handshake.server_hello.is_none() =>
            {
                self.expects_restart = true;
                self.was_sent_retry |= packet.kind == PacketType::Retry;
            }
            PacketType::Initial | PacketType::Handshake => {
                self.own_ids[from] = Some(packet.scid.bytes().to_vec());
                // The server has the last word on the version (RFC 9368).
                if !is_client || self.own_ids[!from].is_none() {
                    self.version = packet.version;
                }
            }
            _ => {}
        }
    }

    /// Works out from the type and size of a client's packet whether the handshake has finished.
    fn on_client_packet(&mut self, packet: &Packet, at: Moment, is_decrypted: bool, follows_initial: bool) {
        self.is_answered |= matches!(packet.kind, PacketType::Handshake | PacketType::Short);
        match packet.kind {
            PacketType::Initial if is_decrypted => self.last_client_initial = Some(at),
            PacketType::Short => {
                self.handshake.finished.get_or_insert(at);
            }
            PacketType::Handshake => {
                let len = packet.rest.bytes().len();
                let is_large_unpadded = len >= FINISHED_PACKET_BYTES.end && !follows_initial;
                if !is_decrypted && (FINISHED_PACKET_BYTES.contains(&len) || is_large_unpadded) {
                    self.handshake.finished.get_or_insert(at);
                }
                self.rtt.on_client_answer(at.time);
            }
            _ => {}
        }
    }

    /// Acts on the frames of a decrypted Initial or Handshake packet.
    fn on_payload(
        &mut self,
        kind: PacketType,
        packet: &DecryptedPacket,
        datagram: &Datagram,
        cx: &mut DatagramContext,
    ) {
        let Datagram { from, at, .. } = *datagram;
        let is_client = self.client == Some(from);
        let is_initial = kind == PacketType::Initial;
        if is_client && is_initial {
            self.rtt.on_client_initial(packet.number, at.time);
        }
        for placed in frame::frames(&packet.payload) {
            let space =
                if is_initial { &mut self.initial_spaces[from] } else { &mut self.handshake_spaces[from] };
            space.next_number = space.next_number.max(packet.number + 1);
            match placed.frame {
                Frame::Ack { .. } if is_client => {
                    self.is_answered = true;
                    self.rtt.on_client_answer(at.time);
                }
                Frame::Ack { largest } if is_initial => self.rtt.on_server_ack(largest, at.time),
                Frame::Crypto { offset, data } => {
                    for message in space.on_crypto_frame(offset, data.bytes(), at, &mut cx.events.reached) {
                        self.on_handshake_message(is_client, &message, at, cx.keys);
                        let frames = message.frames().collect();
                        cx.events.add_joined(TlsMessage::Handshake { is_tls13: true }, message.bytes, frames);
                    }
                }
                Frame::ConnectionClose { error, .. } => {
                    if let Some(alert) = error.checked_sub(CRYPTO_ERROR)
                        && let Ok(alert) = u8::try_from(alert)
                        && self.handshake.alerts.is_empty()
                    {
                        self.handshake.on_alert(is_client, Handshake::FATAL, alert, at);
                    } else if self.is_answered
                        && self.handshake.finished.is_none()
                        && is_failure(error, is_client)
                    {
                        let obstacle = Obstacle::QuicError { by_client: is_client, code: error };
                        self.handshake.obstacle.get_or_insert((obstacle, at));
                    }
                }
                _ => {}
            }
        }
    }

    /// Acts on a TLS handshake message whose last bytes came at `at`.
    fn on_handshake_message(&mut self, is_client: bool, message: &MessageBuffer, at: Moment, keys: &Keys) {
        let Some(hello) = Hello::parse(&message.bytes) else {
            if !is_client {
                self.handshake.on_server_message(&message.bytes);
            } else if message.bytes.first() == Some(&hello::FINISHED) {
                self.handshake.finished = Some(at);
            }
            return;
        };
        self.handshake.on_hello(&hello, message.first.map_or(at, |source| source.at));
        if hello.is_client {
            self.client_random = hello.random.bytes().try_into().ok();
            let has_no_key = self.client_random.is_some_and(|random| !keys.knows(&random) && !keys.may_grow);
            self.handshake.decrypt_error = has_no_key.then_some(DecryptError::NoKey);
        } else {
            self.rtt.on_server_hello(at.time);
        }
    }
}
