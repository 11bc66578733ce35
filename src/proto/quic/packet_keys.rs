//! Finds the keys for each type of packet that one side sends, and decrypts with them.

use super::number_space::Space;
use super::one_rtt::OneRttKeys;
use super::opening::Opening;
use super::packet::{Packet, PacketType};
use super::protection::{DecryptedPacket, Protection};
use crate::capture::keylog::SecretLabel;
use crate::proto::Keys;
use crate::proto::parser::DatagramContext;
use crate::proto::tls::DecryptError;
use crate::proto::tls::cipher::{Suite, TLS13_SUITES};

/// What is needed to decrypt the packets of one side.
#[derive(Clone, Default)]
pub(super) struct PacketKeys {
    /// One more than the largest packet number so far, in each space.
    next_numbers: [u64; Space::COUNT],
    /// The keys of the many packets after the handshake. The others are derived for each packet.
    one_rtt: Option<Box<OneRttKeys>>,
}

impl PacketKeys {
    pub(super) fn next_number(&self, space: Space) -> u64 {
        self.next_numbers[space as usize]
    }

    /// Notes the number of a packet that has been decrypted.
    pub(super) fn on_packet(&mut self, space: Space, number: u64) {
        let next_number = &mut self.next_numbers[space as usize];
        *next_number = (*next_number).max(number + 1);
    }

    /// Decrypts a 0-RTT, Handshake or 1-RTT packet with the key log's secret.
    pub(super) fn decrypt(
        &mut self,
        packet: &Packet,
        from_client: bool,
        opening: &Opening,
        keys: &Keys,
    ) -> Result<DecryptedPacket, DecryptError> {
        let space = Space::of(packet.kind).ok_or(DecryptError::NothingEncrypted)?;
        let expected_number = self.next_number(space);
        if packet.kind == PacketType::Short
            && let Some(one_rtt) = &mut self.one_rtt
        {
            return one_rtt.decrypt(packet, expected_number).ok_or(DecryptError::Damaged);
        }
        let label = match (packet.kind, from_client) {
            (PacketType::ZeroRtt, _) => SecretLabel::Early,
            (PacketType::Handshake, true) => SecretLabel::ClientHandshake,
            (PacketType::Handshake, false) => SecretLabel::ServerHandshake,
            (_, true) => SecretLabel::ClientTraffic,
            (_, false) => SecretLabel::ServerTraffic,
        };
        let session = opening.session.as_ref().ok_or(DecryptError::Gap)?;
        let secret = session.secret(keys, label).ok_or(DecryptError::NoKey)?;
        let version = if packet.kind == PacketType::Short { opening.version } else { packet.version };

        // The ServerHello, which names the suite, may not have come. Early data has the suite of an earlier session.
        let chosen_suite = opening.handshake.cipher_suite.filter(|_| packet.kind != PacketType::ZeroRtt);
        let suites =
            TLS13_SUITES.into_iter().filter(|&suite| chosen_suite.is_none_or(|chosen| chosen == suite));
        for protection in suites.filter_map(|suite| Protection::new(Suite::of(suite)?, version, secret)) {
            let decrypted = match packet.kind {
                PacketType::Short => self.try_one_rtt(protection, packet, chosen_suite.is_some()),
                _ => protection.decrypt(packet, expected_number),
            };
            if let Some(decrypted) = decrypted {
                return Ok(decrypted);
            }
        }
        Err(DecryptError::WrongKey)
    }

    /// Looks in the key log for a session that hid its random with ECH, by trying secrets on a server's Handshake packet.
    pub(super) fn search_hidden_session(
        &self,
        packet: &Packet,
        opening: &mut Opening,
        cx: &mut DatagramContext,
    ) {
        let Some(session) = opening.session.as_mut().filter(|_| !packet.is_cut()) else { return };
        let Some(suite) = opening.handshake.cipher_suite.and_then(Suite::of) else { return };
        session.search_by_trial(cx.keys, cx.events, |secret| {
            let protection = Protection::new(suite, packet.version, secret);
            protection.is_some_and(|protection| {
                protection.decrypt(packet, self.next_number(Space::Handshake)).is_some()
            })
        });
        if !session.may_be_known(cx.keys) {
            cx.keys.on_missed(session.random);
        }
    }

    /// Decrypts the first 1-RTT packet. The keys are kept if they open it, or if no others could.
    fn try_one_rtt(
        &mut self,
        protection: Protection,
        packet: &Packet,
        is_only_choice: bool,
    ) -> Option<DecryptedPacket> {
        let mut one_rtt = OneRttKeys::new(protection);
        let decrypted = one_rtt.decrypt(packet, self.next_number(Space::Application));
        if decrypted.is_some() || is_only_choice {
            self.one_rtt = Some(Box::new(one_rtt));
        }
        decrypted
    }
}
