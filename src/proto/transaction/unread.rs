//! Finds a request or a transfer that did not end well, in a connection whose messages cannot be read.
//!
//! Many programs end a connection with a reset once they are done, so a reset alone shows no failure. It counts only
//! if the client had just sent something that looks like a request, or the server was in the middle of sending.

use super::ConnectionEnd;
use super::ending::LEAST_TIMEOUT;
use super::interruption::{Cause, Interruption, StaleConnection};
use crate::base::units::{Moment, TimeDelta};
use crate::proto::Reading;

/// A goodbye, such as PostgreSQL's Terminate or SMTP's QUIT, fits in this many bytes and expects no answer.
const LARGEST_GOODBYE: u32 = 8;
/// A reset later than this may be an idle timeout, after a last message that expected no answer.
const LONGEST_SILENCE: TimeDelta = TimeDelta::secs(5);

/// A client may linger for a moment after a last message that expects no answer, but not for this long.
const LONGEST_LINGER: TimeDelta = TimeDelta::secs(2);

impl ConnectionEnd {
    /// Whether the server had sent only a part of its last TLS record.
    fn is_server_mid_record(&self, reading: Reading) -> bool {
        matches!(reading, Reading::Ciphertext { unfinished, .. } if unfinished[!self.client].is_mid_record)
    }

    /// The client's close, if it gave up waiting for the answer to the message whose last segment is `request`.
    /// `request_end` is the offset after that message.
    pub(crate) fn gave_up_on(
        &self,
        request: Moment,
        request_end: i64,
        reading: Reading,
    ) -> Option<Interruption> {
        let close = self.client_close()?;
        let awaits_answer = match reading {
            Reading::Ciphertext { unfinished, .. } => unfinished[self.client].awaits_answer,
            _ => self.last_server_data.is_none_or(|answer| answer.frame < request.frame),
        };
        let has_server_left = self.server_fin.is_some_and(|fin| fin.at.frame < close.frame);
        let was_delivered = self.acked_by_server >= Some(request_end) && !self.may_lack_answer;
        let waited = close.time - request.time;
        if !awaits_answer || has_server_left || !was_delivered || waited < LONGEST_LINGER + self.rtt {
            return None;
        }
        let cause = Cause::GaveUp;
        Some(Interruption {
            cause,
            at: close,
            waited,
            has_answer_begun: false,
            idle: None,
            stale: None,
            is_secondary: false,
            is_proxied: self.is_proxied,
        })
    }

    /// The server's FIN, if it came inside a TLS record while the client was still listening.
    pub(crate) fn closed_mid_record(&self, reading: Reading) -> Option<Interruption> {
        let fin = self.server_fin?.at;
        let is_mid_record = self.is_server_mid_record(reading);
        let had_ended = self.has_client_closed_before(fin.frame)
            || self.reset.is_some_and(|reset| reset.at.frame < fin.frame);
        if !is_mid_record || had_ended || self.may_lack_answer || self.has_sent_unseen {
            return None;
        }
        Some(Interruption {
            cause: Cause::Closed,
            at: fin,
            waited: (fin.time - self.last_server_data?.time).at_least_zero(),
            has_answer_begun: true,
            idle: None,
            stale: None,
            is_secondary: false,
            is_proxied: self.is_proxied,
        })
    }

    /// The reset that cut a request or a transfer short, if one did.
    pub(crate) fn cut_off(&self, reading: Reading) -> Option<Interruption> {
        let reset = self.unwanted_reset()?;
        let request = self.last_client_data?;
        let answer = self.last_server_data.filter(|answer| answer.frame > request.frame);
        let waited = (reset.at.time - answer.unwrap_or(request).time).at_least_zero();
        let is_certain = self.is_server_mid_record(reading);
        let (is_sending, is_asking) = match reading {
            Reading::Ciphertext { unfinished, .. } => (is_certain, unfinished[self.client].awaits_answer),
            _ => (self.was_server_sending, answer.is_none() && self.last_client_len > LARGEST_GOODBYE),
        };
        if !(is_sending || is_asking) || (waited > LONGEST_SILENCE && !is_certain) || self.may_lack_answer {
            return None;
        }
        if !is_sending && self.has_sent_unseen {
            return None;
        }
        let is_reused = !is_sending && self.last_server_data.is_some();
        let mut interruption = Interruption {
            cause: self.cause_of(reset),
            at: reset.at,
            waited,
            has_answer_begun: is_sending,
            idle: is_reused.then_some(self.idle_before_request),
            stale: None,
            is_secondary: false,
            is_proxied: self.is_proxied,
        };
        if let Some(fin) = self.server_fin {
            // What a client sends to a server that has closed is most often its own goodbye, unless it broke a
            // long silence just as the server closed.
            let crossed = (request.time - fin.at.time).abs() <= self.race_window();
            let has_records = matches!(reading, Reading::Ciphertext { .. });
            if is_sending || !crossed || interruption.idle < Some(LEAST_TIMEOUT) || !has_records {
                return None;
            }
            interruption.cause = Cause::Reset;
            interruption.stale = Some(StaleConnection::Race);
        } else if interruption.idle >= Some(LEAST_TIMEOUT) && !self.is_request_acked {
            interruption.stale = self.race_with_reset(&interruption);
        }
        Some(interruption)
    }
}
