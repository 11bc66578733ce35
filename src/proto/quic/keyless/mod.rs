//! Measures a connection whose 1-RTT packets cannot be decrypted, from their sizes, times and spin bits.

mod turns;

use self::turns::TurnFinder;
use super::opening::Opening;
use super::packet::Packet;
use super::spin::SpinMeter;
use crate::base::units::{Moment, TimeDelta};
use crate::flow::Side;
use crate::proto::transport::TransportFigures;

/// What a short header and its protection add to a packet's frames, besides the connection id: the first byte, at
/// least one of packet number, and the authentication tag.
const OVERHEAD: usize = 1 + 1 + 16;

/// The state of one such connection.
#[derive(Clone, Default)]
pub(super) struct Keyless {
    spin: SpinMeter,
    turns: TurnFinder,
    packets: u64,
}

impl Keyless {
    /// How many packets it has had.
    pub(super) fn packets(&self) -> u64 {
        self.packets
    }

    /// Takes a 1-RTT packet that was `len` bytes long when it was sent. Gives the RTT sample that it completes.
    pub(super) fn on_packet(
        &mut self,
        packet: &Packet,
        len: usize,
        from: Side,
        at: Moment,
        opening: &Opening,
    ) -> Option<TimeDelta> {
        self.packets += 1;
        let client = opening.client?;
        let frames_len = len.saturating_sub(OVERHEAD + packet.dcid.bytes().len());
        let begins_turn =
            self.turns.on_packet(from, from == client, frames_len, at, opening.rtt.leg(from == client));
        if begins_turn {
            self.spin.on_turn();
        }
        self.spin.on_packet(from == client, packet.spin_bit(), at, opening.rtt.get())
    }

    /// Adds the connection to the figures of its flow.
    pub(super) fn finish(self, opening: &Opening, figures: &mut TransportFigures) {
        let Some(client) = opening.client else { return };
        self.turns.finish(client, figures);
        self.spin.finish(&mut figures.rtt);
        for host in Side::BOTH {
            figures.legs[host] = figures.legs[host].or(opening.rtt.leg(host == client));
        }
    }
}
