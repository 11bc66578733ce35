//! Tells a connection's transactions and its record how the connection ended.

use super::TcpFlow;
use crate::base::units::{Moment, Timestamp};
use crate::flow::Side;
use crate::proto::Reading;
use crate::proto::transaction::{ConnectionEnd, HUNG_AFTER, Interruption, watched_until};

impl TcpFlow {
    /// Notes that the capture went on until `now`, and had no frame of the connection after `last`.
    pub(in crate::analysis) fn stop_watching(&mut self, last: Moment, now: Timestamp) {
        self.watched_until = Some(watched_until(last, self.clock.now(), now));
    }

    /// How the connection is ending. `None` if nothing can have cut a request short yet.
    #[inline]
    pub(in crate::analysis) fn end(&self, client: Side) -> Option<ConnectionEnd> {
        let may_interrupt = self.teardown.has_begun()
            || self.watched_until.is_some()
            || self.session.parsed.has_stopped_request;
        may_interrupt
            .then(|| ConnectionEnd::new(&self.connection, &self.teardown, client, self.watched_until))
    }

    /// What cut off a request or a transfer which no parser reports: a reset, an early FIN, or a client that gave up.
    pub(in crate::analysis) fn cut_off(&self, client: Side) -> Option<Interruption> {
        let reading = self.session.reading();
        if !self.teardown.has_begun() || reading == Reading::Transactions {
            return None;
        }
        let request = self.conversation.as_ref().and_then(|conversation| conversation.last_orderly_request());
        let end = self.end(client)?;
        end.cut_off(reading)
            .or_else(|| end.closed_mid_record(reading))
            .or_else(|| end.gave_up_on(request?.last, request?.end, reading))
    }

    /// Whether it may have a request that has hung by `now`, and whose time grows without any further packet.
    pub(in crate::analysis) fn may_have_hung(&self, client: Side, now: Timestamp) -> bool {
        let Some(request) = self.connection.sender(client).last_data() else { return false };
        let is_answered =
            self.connection.sender(!client).last_data().is_some_and(|at| at.frame > request.frame);
        let is_parsed = self.session.parsed.protocol.is_some();
        let has_waited = now - self.connection.sender(client).first_data_time().unwrap_or(now) >= HUNG_AFTER;
        is_parsed && has_waited && (!is_answered || self.buffered_bytes > 0)
    }
}
