//! Gives a transaction what QUIC knows of its connection, which for TCP comes from the flow.

use super::{QuicApplication, Streams};
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::decode::names::name_or_hex;
use crate::flow::{Pair, Side};
use crate::proto::Turn;
use crate::proto::dns::Resolution;
use crate::proto::parser::Parsed;
use crate::proto::quic::frame::{ConnectionClose, StreamId};
use crate::proto::quic::frame_fields::ERRORS;
use crate::proto::quic::opening::Opening;
use crate::proto::quic::path::Path;
use crate::proto::transaction::{
    Cause, ConnectionContext, ConnectionEnd, LEAST_TIMEOUT, QuicEnd, RawTransaction, Setup, Stop,
    Transaction, watched_until,
};
use crate::tcp::Pauses;

/// How each side has ended a connection so far.
#[derive(Clone, Default)]
pub(super) struct Closes {
    /// When it closed the connection in good order.
    pub orderly: Pair<Option<Moment>>,
    /// The first close with an error.
    pub failure: Option<Stop>,
    /// The server's word that it has forgotten the connection.
    pub server_reset: Option<Moment>,
}

impl Closes {
    pub(super) fn has_begun(&self) -> bool {
        self.failure.is_some() || self.server_reset.is_some() || self.orderly.0.iter().any(Option::is_some)
    }

    /// Takes a CONNECTION_CLOSE frame. Only the first counts, since any other is an answer to it.
    pub(super) fn on_close_frame(
        &mut self,
        close: ConnectionClose,
        from: Side,
        client: Side,
        at: Moment,
        application: &dyn QuicApplication,
    ) {
        const NO_ERROR: u64 = 0;
        /// It stands for any code of the application's, in a packet that is too little protected to show that.
        const APPLICATION_ERROR: u64 = 0xc;
        if self.has_begun() {
            return;
        }
        let fault = match close.error {
            code if close.is_application => application.fault_name(code).map(Into::into),
            NO_ERROR | APPLICATION_ERROR => None,
            code => Some(name_or_hex(ERRORS, code)),
        };
        match fault {
            Some(code) => {
                let cause = Cause::Aborted { by_client: from == client, message: "CONNECTION_CLOSE", code };
                self.failure = Some(Stop { at, cause });
            }
            None => self.orderly[from] = Some(at),
        }
    }
}

/// The state of a connection when one of its requests was left open, or had its answer late.
#[derive(Clone)]
struct Ending {
    facts: QuicEnd,
    /// The connection's last packet, if no more will come.
    last_packet: Option<Moment>,
    /// The silence after which both sides forget the connection (RFC 9000 section 10.1).
    idle_timeout: Option<TimeDelta>,
    /// How far the capture has gone on.
    reported_at: Timestamp,
}

/// A transaction on a QUIC connection.
#[derive(Clone)]
struct OverQuic {
    transaction: Box<dyn RawTransaction>,
    dns: Option<Resolution>,
    rtt: Option<TimeDelta>,
    pauses: Pauses,
    ending: Option<Box<Ending>>,
}

impl Ending {
    fn into_connection_end(self) -> ConnectionEnd {
        let mut facts = self.facts;
        let watched = self.last_packet.map(|last| watched_until(last, last.time, self.reported_at));
        if let (Some(last), Some(watched), Some(timeout)) = (self.last_packet, watched, self.idle_timeout)
            && watched.time - last.time >= timeout
            && facts.server_close.or(facts.server_reset).is_none()
        {
            facts.client_close.get_or_insert(Moment { frame: last.frame, time: last.time + timeout });
        }
        ConnectionEnd::of_quic(facts, watched)
    }
}

impl RawTransaction for OverQuic {
    fn finish(mut self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        // UDP has no reset, so this is all that a server's crash leaves to see.
        if let Some(at) = connection.port_closed
            && let Some(open) = self.transaction.turn_mut().and_then(|turn| turn.open.as_mut())
        {
            open.stop.get_or_insert(Stop { at, cause: Cause::PORT_CLOSED });
            // The silence that follows is no longer what ends the request.
            if let Some(ending) = &mut self.ending {
                ending.idle_timeout = None;
            }
        }
        let connection = ConnectionContext {
            setup: Setup { dns: self.dns, ..Setup::default() },
            rtt: self.rtt,
            pauses: self.pauses,
            end: self.ending.map(|ending| Box::new(ending.into_connection_end())),
            ..connection.clone()
        };
        self.transaction.finish(&connection)
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        self.transaction.turn_mut()
    }

    fn set_reported_at(&mut self, now: Timestamp) {
        if let Some(ending) = &mut self.ending {
            ending.reported_at = now;
        }
    }

    fn server_name(&self) -> Option<&str> {
        self.transaction.server_name()
    }
}

impl Streams {
    /// Moves the `finished` transactions to `parsed`, each with what it needs to know of the connection.
    /// `last_packet` is given if no more will come.
    pub(super) fn pass_on(
        &mut self,
        finished: Parsed,
        opening: &Opening,
        path: &Path,
        last_packet: Option<Moment>,
        parsed: &mut Parsed,
    ) {
        for mut transaction in finished.transactions {
            let id = transaction.stream().map(|stream| StreamId(stream.into()));
            let mut ending = None;
            if let Some(turn) = transaction.turn_mut() {
                turn.is_decrypted = true;
                if turn.previous_end.is_none() {
                    turn.tls_handshake = opening.handshake.span();
                }
                if let Some(open) = &mut turn.open {
                    let stops = open.stop.take().into_iter().chain(self.closes.failure.clone());
                    open.stop = stops.min_by_key(|stop| stop.at.frame);
                    open.may_be_held_back &= path.has_reached_limit(!self.client);
                }
                if let Some(id) = id.filter(|_| turn.open.is_some() || self.closes.has_begun()) {
                    let facts = self.end_of(id, path);
                    ending = Some(Box::new(Ending {
                        facts,
                        last_packet,
                        idle_timeout: opening.idle_timeout(),
                        reported_at: self.last_packet.time,
                    }));
                }
            }
            if let Some(id) = id {
                self.waits.forget(id);
            }
            let pauses = self.pauses.pauses.clone();
            parsed.transactions.push(Box::new(OverQuic {
                transaction,
                dns: self.dns,
                rtt: path.legs.base_rtt(),
                pauses,
                ending,
            }));
        }
    }

    /// What the connection shows of the fate of the request on the stream `id`.
    fn end_of(&self, id: StreamId, path: &Path) -> QuicEnd {
        let (client, server) = (self.client, !self.client);
        let request = self.waits.request(id);
        let answer = self.reassembly[server].remains_of(id);
        let client_close = self.closes.orderly[client];
        // A client that closes as soon as it has everything sends no last ACK, so a hole may well be the capture's.
        let closed_at_once = client_close
            .zip(self.last_data[server])
            .is_some_and(|(close, data)| close.time - data.time < LEAST_TIMEOUT);
        let has_missed_packets = path
            .last_missed(server)
            .is_some_and(|missed| request.is_none_or(|request| missed >= request.first.frame));
        QuicEnd {
            client,
            client_close,
            server_close: self.closes.orderly[server],
            server_reset: self.closes.server_reset,
            asked: request.map(|request| request.first.time),
            is_request_acked: path.is_delivered(client, id),
            last_client_data: self.last_data[client],
            idle_before_request: request.map(|request| request.idle_before).unwrap_or_default(),
            may_lack_answer: has_missed_packets || (answer.has_fin && closed_at_once),
            is_answer_in_flight: answer.has_hole || !path.is_delivered(server, id),
            is_answer_lost: answer.has_hole,
            server_leg: path.legs.min(server),
            rtt: path.legs.base_rtt().unwrap_or_default(),
        }
    }
}
