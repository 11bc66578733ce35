//! Times what comes before a stream's protocol, so that the client is not taken to have been idle then.

use serde::{Deserialize, Serialize};

use super::stream::FIRST_BYTE;
use crate::base::units::{TimeDelta, Timestamp};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::tcp::Connection;

/// What the two sides said before the protocol that is read: SOCKS, CONNECT, the lines before STARTTLS, or a
/// database's greeting and its answer about TLS.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Preamble {
    /// When its latest bytes passed.
    pub latest: Option<Timestamp>,
    /// How long the client has waited for the server's part of it, and for the network.
    pub server_wait: TimeDelta,
    /// Its latest bytes were the server's.
    pub is_clients_turn: bool,
}

impl Preamble {
    /// Notes bytes of the preamble. The time before bytes that the capture missed is not held against the client.
    #[inline]
    pub(super) fn on_data(&mut self, from: Side, chunk: &Chunk, tcp: &Connection, is_inside_tls: bool) {
        let is_server = tcp.handshake().client() == Some(!from);
        if is_server || chunk.source.is_none() {
            self.add_wait(chunk.ready.time, tcp, is_inside_tls);
        } else {
            self.add_client_leg(from, chunk, tcp);
        }
        self.latest = Some(chunk.ready.time);
        self.is_clients_turn = is_server;
    }

    /// Notes the first bytes of the protocol, which may acknowledge a last reply that the capture missed.
    pub(super) fn on_end(&mut self, from: Side, chunk: &Chunk, tcp: &Connection, is_inside_tls: bool) {
        let ack = chunk.source.and_then(|source| source.ack);
        if self.latest.is_some() && ack > Some(tcp.sender(!from).snd_max().max(FIRST_BYTE)) {
            self.add_wait(chunk.ready.time, tcp, is_inside_tls);
        } else if tcp.handshake().client() == Some(from) {
            self.add_client_leg(from, chunk, tcp);
        }
        self.is_clients_turn = false;
    }

    /// Counts the time that the server's bytes took from the capture point to the client, and the reply in `chunk` back.
    fn add_client_leg(&mut self, client: Side, chunk: &Chunk, tcp: &Connection) {
        if self.is_clients_turn
            && let (Some(since), Some(leg)) = (self.latest, tcp.path().min_leg(client))
        {
            self.server_wait += leg.min(chunk.due - since).at_least_zero();
        }
    }

    fn add_wait(&mut self, now: Timestamp, tcp: &Connection, is_inside_tls: bool) {
        let connected = if is_inside_tls { None } else { tcp.handshake().completed().map(|at| at.time) };
        if let Some(since) = self.latest.or(connected) {
            self.server_wait += (now - since).at_least_zero();
        }
        self.latest = Some(now);
    }
}
