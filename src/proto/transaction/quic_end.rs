//! Puts what QUIC shows of a connection's end into TCP's terms, so that the same rules judge its open requests.

use super::ConnectionEnd;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::tcp::{Fin, Reset};

/// An offset that acknowledges all of any stream.
const EVERYTHING: i64 = i64::MAX;

/// The state of a QUIC connection, as it bears on the request of one stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuicEnd {
    pub client: Side,
    /// Each side's CONNECTION_CLOSE without an error, which is like a FIN.
    pub client_close: Option<Moment>,
    pub server_close: Option<Moment>,
    /// The server's stateless reset.
    pub server_reset: Option<Moment>,
    /// When the request began.
    pub asked: Option<Timestamp>,
    pub is_request_acked: bool,
    /// The client's latest data, retransmissions included.
    pub last_client_data: Option<Moment>,
    /// How long the connection had been idle before the request.
    pub idle_before_request: TimeDelta,
    /// The client has got packets that the capture lacks.
    pub may_lack_answer: bool,
    /// The client has not acknowledged all of the answer that was sent.
    pub is_answer_in_flight: bool,
    /// The answer has a hole.
    pub is_answer_lost: bool,
    /// The round trip from the capture point to the server.
    pub server_leg: Option<TimeDelta>,
    pub rtt: TimeDelta,
}

impl QuicEnd {
    /// Whether the server had sent `close` before the request could have reached it. A leg may be a little too long.
    fn has_crossed_request(&self, close: Moment) -> bool {
        self.asked.is_some_and(|asked| close.time - asked < self.server_leg.unwrap_or_default() * 3 / 4)
    }
}

impl ConnectionEnd {
    pub(crate) fn of_quic(end: QuicEnd, watched_until: Option<Moment>) -> ConnectionEnd {
        let fin = |at: Moment, ack: i64| Fin { at, ack, has_zero_window: false, peer_silent_since: None };
        let reset =
            |at: Moment| Reset { from: !end.client, at, forgery: None, seq: 0, ack: None, is_mutual: false };
        ConnectionEnd {
            client: end.client,
            client_fin: end
                .client_close
                .map(|at| fin(at, if end.is_answer_in_flight { 0 } else { EVERYTHING })),
            server_fin: end
                .server_close
                .map(|at| fin(at, if end.has_crossed_request(at) { 0 } else { EVERYTHING })),
            reset: end.server_reset.map(reset),
            acked_by_server: end.is_request_acked.then_some(EVERYTHING),
            is_request_acked: end.is_request_acked,
            last_client_data: end.last_client_data,
            // Other streams say nothing of this one, and no part of a stream is held back as a TLS record is.
            last_server_data: None,
            idle_before_request: end.idle_before_request,
            may_lack_answer: end.may_lack_answer,
            has_sent_unseen: end.is_answer_lost,
            may_lack_request: false,
            is_answer_in_flight: end.is_answer_in_flight,
            is_answer_lost: end.is_answer_lost,
            is_client_window_closed: false,
            is_server_window_closed: false,
            was_server_sending: false,
            last_client_len: 0,
            server_leg: end.server_leg,
            rtt: end.rtt,
            is_proxied: false,
            watched_until,
        }
    }
}
