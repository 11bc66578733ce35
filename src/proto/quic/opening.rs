//! Follows one connection's handshake through the packets of both directions.

use std::ops::Range;

use super::crypto_stream::CryptoStream;
use super::frame::{ConnectionClose, Frame};
use super::number_space::Space;
use super::packet::{Packet, PacketType};
use super::parameters::{self, Parameters};
use super::rtt::HandshakeRtt;
use crate::base::units::{Moment, TimeDelta};
use crate::decode::reader::Reader;
use crate::flow::{ConnectionId, Pair, Side};
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::parser::DatagramContext;
use crate::proto::tls::hello::{self, Extension, Hello};
use crate::proto::tls::{DecryptError, Handshake, LoggedSession, Obstacle, TlsMessage};

/// The sizes of a client's Handshake packet that holds its Finished. One with only an ACK is shorter, unless it was
/// padded to fill a datagram that also has an Initial.
const FINISHED_PACKET_BYTES: Range<usize> = 56..200;
/// An error code of this plus N is the TLS alert N (RFC 9001 section 4.8).
pub(super) const CRYPTO_ERROR: u64 = 0x100;

/// Whether a transport error shows a failure. A client that has lost interest sends NO_ERROR or APPLICATION_ERROR.
fn is_failure(error: u64, by_client: bool) -> bool {
    const NO_ERROR: u64 = 0;
    const APPLICATION_ERROR: u64 = 0xc;
    !by_client || !matches!(error, NO_ERROR | APPLICATION_ERROR)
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

/// One connection's handshake so far.
#[derive(Clone, Default)]
pub(super) struct Opening {
    /// `None` if the capture lacks the client's Initial packets.
    pub client: Option<Side>,
    pub version: u32,
    /// The destination connection id of the client's first Initial, from which Initial keys are derived.
    pub initial_id: ConnectionId,
    /// The connection id that each side chose for itself in the handshake.
    pub own_ids: Pair<Option<ConnectionId>>,
    /// Names the session in a key log.
    pub session: Option<LoggedSession>,
    pub handshake: Handshake,
    pub parameters: Pair<Option<Box<Parameters>>>,
    pub rtt: HandshakeRtt,
    /// The server has not agreed to 0-RTT, so it ignores any such packet.
    pub is_early_data_rejected: bool,
    /// The server has asked the client to start again, with a Retry or a Version Negotiation packet.
    expects_restart: bool,
    was_sent_retry: bool,
    last_client_initial: Option<Moment>,
    /// The server has sent a packet, or the client has shown that it got one.
    is_answered: bool,
    /// Each side's handshake messages in each space. After the handshake they are session tickets.
    crypto_streams: Pair<[CryptoStream; Space::COUNT]>,
}

/// What a client's Initial packet under new keys is to a handshake that is under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewInitial {
    /// The client starts again, as the server told it to.
    Restart,
    /// A late retransmission of the packet that a Retry refused.
    Refused,
    /// It belongs to another connection.
    Unrelated,
}

impl Opening {
    /// Judges a client's Initial packet that its own destination id gives the keys of.
    pub(super) fn judge_new_initial(&self, packet: &Packet, from: Side) -> NewInitial {
        if self.handshake.server_hello.is_some() {
            return NewInitial::Unrelated;
        }
        let is_same_client =
            self.client == Some(from) && self.own_ids[from].as_deref() == Some(packet.scid.bytes());
        let has_token = !packet.token.is_empty();
        let has_restarted = self.was_sent_retry && !self.expects_restart;
        // A token shows a Retry even if the capture missed it. After a Version Negotiation, the client may take new ids.
        let follows_negotiation = self.expects_restart && !self.was_sent_retry;
        if (is_same_client && has_token) || follows_negotiation {
            NewInitial::Restart
        } else if is_same_client && (has_restarted || self.expects_restart) {
            NewInitial::Refused
        } else {
            NewInitial::Unrelated
        }
    }

    /// Starts the handshake, or starts it again, at an Initial packet of the client.
    pub(super) fn start(&mut self, client: Side, initial_id: ConnectionId, at: Moment) {
        self.client = Some(client);
        self.initial_id = initial_id;
        self.expects_restart = false;
        self.crypto_streams = Pair::default();
        self.rtt.on_restart();
        self.handshake.client_hello.get_or_insert(at);
    }

    /// Notes an Initial packet that the capture's snap length has cut.
    pub(super) fn on_cut_initial(&mut self, from: Side, at: Moment) {
        self.client.get_or_insert(from);
        self.handshake.client_hello.get_or_insert(at);
        self.handshake.decrypt_error.get_or_insert(DecryptError::SnapLength);
    }

    /// Records what a packet shows without keys. It `follows_initial` if its datagram has an Initial packet.
    pub(super) fn on_header(
        &mut self,
        packet: &Packet,
        from: Side,
        at: Moment,
        is_decrypted: bool,
        follows_initial: bool,
    ) {
        let is_client = self.client == Some(from);
        match packet.kind {
            PacketType::Retry | PacketType::VersionNegotiation
                if !is_client && self.handshake.server_hello.is_none() =>
            {
                self.expects_restart = true;
                self.was_sent_retry |= packet.kind == PacketType::Retry;
            }
            PacketType::Initial | PacketType::Handshake => {
                self.own_ids[from] = packet.scid.bytes().try_into().ok();
                // The server has the last word on the version (RFC 9368).
                if !is_client || self.own_ids[!from].is_none() {
                    self.version = packet.version;
                }
            }
            _ => {}
        }
        if is_client {
            self.on_client_packet(packet, at, is_decrypted, follows_initial);
        } else {
            self.is_answered = true;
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

    /// Acts on a frame of a decrypted packet.
    pub(super) fn on_frame(
        &mut self,
        frame: &Frame,
        space: Space,
        from: Side,
        at: Moment,
        cx: &mut DatagramContext,
    ) {
        let is_client = self.client == Some(from);
        match *frame {
            Frame::Crypto { offset, data } => self.on_crypto_frame(offset, data, space, from, at, cx),
            _ if space == Space::Application => {}
            Frame::Ack(_) if is_client => {
                self.is_answered = true;
                self.rtt.on_client_answer(at.time);
            }
            Frame::Ack(ack) if space == Space::Initial => self.rtt.on_server_ack(ack.largest, at.time),
            Frame::ConnectionClose(close) => self.on_close_frame(close, is_client, at),
            _ => {}
        }
    }

    fn on_crypto_frame(
        &mut self,
        offset: u64,
        data: Reader,
        space: Space,
        from: Side,
        at: Moment,
        cx: &mut DatagramContext,
    ) {
        let stream = &mut self.crypto_streams[from][space as usize];
        for message in stream.on_crypto_frame(offset, data.bytes(), at, &mut cx.events.reached) {
            self.on_handshake_message(from, &message, at, cx);
            let frames = message.frames().collect();
            cx.events.add_joined(TlsMessage::Handshake { is_tls13: true }, message.bytes, frames);
        }
    }

    /// Records why the connection was closed before its handshake was over.
    fn on_close_frame(&mut self, close: ConnectionClose, by_client: bool, at: Moment) {
        if let Some(alert) = close.error.checked_sub(CRYPTO_ERROR)
            && let Ok(alert) = u8::try_from(alert)
            && self.handshake.alerts.is_empty()
        {
            self.handshake.on_alert(by_client, Handshake::FATAL, alert, at);
        } else if self.is_answered && self.handshake.finished.is_none() && is_failure(close.error, by_client)
        {
            self.handshake.obstacle.get_or_insert((Obstacle::QuicError { by_client, code: close.error }, at));
        }
    }

    /// Acts on a TLS handshake message whose last bytes came at `at`.
    fn on_handshake_message(
        &mut self,
        from: Side,
        message: &MessageBuffer,
        at: Moment,
        cx: &mut DatagramContext,
    ) {
        let Some(hello) = Hello::parse(&message.bytes) else {
            if self.client != Some(from) {
                self.handshake.on_server_message(&message.bytes);
                if let Some(mut extensions) = hello::encrypted_extensions(&message.bytes) {
                    self.is_early_data_rejected =
                        !extensions.any(|extension| extension.kind == hello::EARLY_DATA);
                }
                self.find_parameters(from, hello::encrypted_extensions(&message.bytes).into_iter().flatten());
            } else if message.bytes.first() == Some(&hello::FINISHED) {
                self.handshake.finished = Some(at);
            }
            return;
        };
        self.handshake.on_hello(&hello, message.first.map_or(at, |source| source.at));
        if hello.is_client {
            self.session = LoggedSession::new(&hello, cx.keys, cx.events);
            self.handshake.decrypt_error = None;
            if let Some(session) = &self.session {
                self.handshake.inner_sni = session.inner_server_name().map(str::to_owned);
                if !session.may_be_known(cx.keys) {
                    self.handshake.decrypt_error = Some(DecryptError::NoKey);
                    cx.keys.on_missed(session.random);
                }
            }
            self.find_parameters(from, hello.extensions());
        } else {
            self.rtt.on_server_hello(at.time);
        }
    }

    fn find_parameters<'a>(&mut self, from: Side, mut extensions: impl Iterator<Item = Extension<'a>>) {
        if let Some(extension) = extensions.find(|extension| parameters::EXTENSIONS.contains(&extension.kind))
        {
            self.parameters[from] = Some(Box::new(Parameters::parse(extension.data)));
        }
    }

    /// The silence after which both sides forget the connection, if either has named one (RFC 9000 section 10.1).
    pub(super) fn idle_timeout(&self) -> Option<TimeDelta> {
        self.parameters.0.iter().flatten().filter_map(|parameters| parameters.idle_timeout).min()
    }

    /// About how much memory its unfinished messages take.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.crypto_streams.0.as_flattened().iter().map(CryptoStream::buffered_bytes).sum()
    }

    pub(super) fn drop_buffers(&mut self) {
        self.crypto_streams.0.as_flattened_mut().iter_mut().for_each(CryptoStream::drop_buffers);
    }

    /// The handshake to report, if the client's first packets were seen.
    pub(super) fn finish(self) -> Option<Handshake> {
        let mut handshake = self.handshake;
        handshake.client_hello?;
        if self.session.is_none() {
            handshake.decrypt_error.get_or_insert(DecryptError::Gap);
        }
        handshake.quic = Some(QuicDetails {
            version: self.version,
            rtt: self.rtt.get(),
            was_sent_retry: self.was_sent_retry,
            last_unanswered: if self.is_answered { None } else { self.last_client_initial },
        });
        Some(handshake)
    }
}
