//! Decrypts a connection's packets with the key log's secrets, and keeps those whose secret has yet to come.

use super::{Arrival, Connection, Measurements};
use crate::proto::parser::{DatagramContext, Parsed};
use crate::proto::quic::packet::{Packet, PacketType};
use crate::proto::quic::protection::DecryptedPacket;
use crate::proto::tls::DecryptError;

/// The most bytes of packets that wait for their keys, which is several initial windows.
const MAX_WAITING_BYTES: usize = 256 << 10;

/// A packet that came before the secret that opens it, or before the hello that names its session.
#[derive(Clone)]
struct WaitingPacket {
    arrival: Arrival,
    short_id_len: usize,
    bytes: Vec<u8>,
}

/// What there was to decrypt with at some moment. Packets that wait are tried again when it changes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct KnownKeys {
    log_generation: u64,
    has_session: bool,
    has_cipher_suite: bool,
    has_decrypted: bool,
}

/// The packets that wait for their keys.
#[derive(Clone, Default)]
pub(super) struct Waiting {
    packets: Vec<WaitingPacket>,
    /// Their lengths together.
    pub bytes: usize,
    tried_keys: KnownKeys,
    /// Packets were given up, so no more will wait.
    has_stopped: bool,
}

impl Connection {
    /// Decrypts a packet with the key log's secret. Failing that, it keeps the packet for later or records the cause.
    pub(super) fn decrypt(
        &mut self,
        packet: &Packet,
        arrival: &Arrival,
        cx: &mut DatagramContext,
    ) -> Option<DecryptedPacket> {
        let from_client = self.opening.client? == arrival.from;
        if packet.kind == PacketType::Handshake && !from_client {
            self.keys[arrival.from].search_hidden_session(packet, &mut self.opening, cx);
        }
        let error = match self.keys[arrival.from].decrypt(packet, from_client, &self.opening, cx.keys) {
            Ok(decrypted) => {
                self.opening.handshake.has_decrypted_record = true;
                self.opening.handshake.has_decrypted_application_data |= packet.kind != PacketType::Handshake;
                return Some(decrypted);
            }
            Err(error) => error,
        };
        let may_be_cut = packet.is_cut() || (arrival.cut_bytes > 0 && packet.kind == PacketType::Short);
        let may_get_key = match error {
            DecryptError::Gap => !may_be_cut,
            DecryptError::NoKey => cx.keys.may_grow || self.is_searching(cx),
            _ => false,
        };
        if may_get_key && !self.waiting.has_stopped {
            self.wait_for_key(packet, arrival);
        } else if !self.is_stateless_reset(packet, arrival.from) {
            self.on_undecrypted(packet.kind, error, may_be_cut);
        }
        None
    }

    /// Whether the key log may yet turn out to have the session under a hidden random.
    fn is_searching(&self, cx: &DatagramContext) -> bool {
        self.opening.session.as_ref().is_some_and(|session| session.needs_search(cx.keys))
    }

    /// Records why a packet will never be decrypted.
    fn on_undecrypted(&mut self, kind: PacketType, error: DecryptError, may_be_cut: bool) {
        let handshake = &mut self.opening.handshake;
        let error = match error {
            DecryptError::WrongKey | DecryptError::Damaged if may_be_cut => DecryptError::SnapLength,
            // The receiver drops a damaged packet too, and its data comes again.
            DecryptError::Damaged if handshake.has_decrypted_application_data => return,
            DecryptError::Damaged => DecryptError::WrongKey,
            // A server that refuses early data logs no secret for it, and that data comes again as well.
            _ if kind == PacketType::ZeroRtt => return,
            other => other,
        };
        handshake.decrypt_error.get_or_insert(error);
    }

    fn wait_for_key(&mut self, packet: &Packet, arrival: &Arrival) {
        let bytes = packet.bytes().to_vec();
        self.waiting.bytes += bytes.len();
        self.waiting.packets.push(WaitingPacket {
            arrival: *arrival,
            short_id_len: packet.dcid.bytes().len(),
            bytes,
        });
        if self.waiting.bytes > MAX_WAITING_BYTES {
            self.stop_waiting();
        }
    }

    /// Gives up the packets that wait for their keys.
    pub(super) fn stop_waiting(&mut self) {
        if !self.waiting.packets.is_empty() {
            let has_session = self.opening.session.is_some();
            let error = if has_session { DecryptError::NoKey } else { DecryptError::Gap };
            self.opening.handshake.decrypt_error.get_or_insert(error);
        }
        self.waiting.packets = Vec::new();
        self.waiting.bytes = 0;
        self.waiting.has_stopped = true;
    }

    /// Reads the packets that were waiting, if there is anything new to decrypt them with. Their frames are shown on
    /// the current frame of the capture.
    #[inline]
    pub(super) fn read_waiting_packets(
        &mut self,
        measured: &mut Measurements,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) {
        let known = KnownKeys {
            log_generation: cx.keys.generation,
            has_session: self.opening.session.is_some(),
            has_cipher_suite: self.opening.handshake.cipher_suite.is_some(),
            has_decrypted: self.opening.handshake.has_decrypted_record,
        };
        if std::mem::replace(&mut self.waiting.tried_keys, known) == known {
            return;
        }
        self.waiting.bytes = 0;
        for WaitingPacket { arrival, short_id_len, bytes } in std::mem::take(&mut self.waiting.packets) {
            let mut rest = &bytes[..];
            while let Some(packet) = Packet::parse(rest, short_id_len)
                && let Some(decrypted) = self.decrypt(&packet, &arrival, cx)
            {
                rest = &rest[decrypted.len..];
                self.on_payload(packet.kind, &decrypted, &arrival, measured, cx, parsed);
            }
        }
    }
}
