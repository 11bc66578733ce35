//! Measures the path's round trip from a QUIC handshake.
//!
//! As with TCP, it is the sum of two legs, so that it is the same wherever the capture was taken: from a client's
//! Initial to the server's ACK of it, and from the ServerHello to the client's answer.

use crate::base::units::{TimeDelta, Timestamp};

/// The most Initial packets of the client whose times are kept.
const MAX_TIMED_PACKETS: usize = 32;

#[derive(Clone, Copy)]
struct SentPacket {
    number: u64,
    time: Timestamp,
}

/// The round trip of one handshake, as its legs become known.
#[derive(Clone, Default)]
pub(super) struct HandshakeRtt {
    client_initials: Vec<SentPacket>,
    /// From the capture point to the server and back.
    server_leg: Option<TimeDelta>,
    /// When all of the ServerHello had passed, which the client answers at once.
    server_hello_time: Option<Timestamp>,
    rtt: Option<TimeDelta>,
}

impl HandshakeRtt {
    /// The whole path's round trip, once both legs are known.
    pub(crate) fn get(&self) -> Option<TimeDelta> {
        self.rtt
    }

    /// The round trip from the capture point to the client, or else to the server.
    pub(crate) fn leg(&self, to_client: bool) -> Option<TimeDelta> {
        if to_client { Some(self.rtt? - self.server_leg?) } else { self.server_leg }
    }

    /// The client has started its Initial packets again, so the earlier ones will not be acknowledged.
    pub(crate) fn on_restart(&mut self) {
        self.client_initials.clear();
    }

    pub(crate) fn on_client_initial(&mut self, number: u64, time: Timestamp) {
        if self.client_initials.len() < MAX_TIMED_PACKETS {
            self.client_initials.push(SentPacket { number, time });
        }
    }

    /// The server has acknowledged the client's Initial packets up to `largest`.
    pub(crate) fn on_server_ack(&mut self, largest: u64, time: Timestamp) {
        if let Some(acked) = self.client_initials.iter().find(|sent| sent.number == largest) {
            self.server_leg.get_or_insert(time - acked.time);
        }
    }

    pub(crate) fn on_server_hello(&mut self, time: Timestamp) {
        self.server_hello_time.get_or_insert(time);
        // The ACK may have been in a packet that the capture lacks, but a lone Initial is what this answers.
        if let [only] = self.client_initials[..] {
            self.server_leg.get_or_insert(time - only.time);
        }
    }

    /// The client has shown that it heard the server.
    pub(crate) fn on_client_answer(&mut self, time: Timestamp) {
        if let (Some(server_leg), Some(server_hello_time)) = (self.server_leg, self.server_hello_time) {
            self.rtt.get_or_insert(server_leg + (time - server_hello_time));
        }
    }
}
