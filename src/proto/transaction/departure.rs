//! Finds which side left first a connection that carried a session, and not a request that awaited its answer.

use super::{Cause, ConnectionEnd, Interruption, Stop};
use crate::base::units::Moment;

impl ConnectionEnd {
    /// The first FIN or reset, or the TLS alert `stop` if that came sooner. The session's last message ended at `last`.
    ///
    /// `None` if the connection is still open, or if the capture lacks last bytes that may have held a goodbye.
    pub(crate) fn first_departure(&self, stop: Option<Stop>, last: Moment) -> Option<Interruption> {
        if self.may_lack_answer || self.has_sent_unseen || self.may_lack_request {
            return None;
        }
        let client = self.client_close().map(|at| Stop { at, cause: Cause::Cancelled });
        let server = self.server_fin.map(|fin| Stop { at: fin.at, cause: Cause::Closed });
        let reset = self.unwanted_reset().map(|reset| Stop { at: reset.at, cause: self.cause_of(reset) });
        let Stop { at, cause } =
            [stop, client, server, reset].into_iter().flatten().min_by_key(|end| end.at.frame)?;
        Some(Interruption {
            cause,
            at,
            waited: (at.time - last.time).at_least_zero(),
            has_answer_begun: true,
            idle: Some(self.idle_before_request),
            stale: None,
            is_secondary: false,
            is_proxied: self.is_proxied,
        })
    }
}
