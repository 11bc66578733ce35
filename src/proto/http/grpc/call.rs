//! What an exchange has besides HTTP when it is a call, and what a cancellation means for it.

use serde::Serialize;

use super::GrpcStatus;
use super::messages::{MessageReader, message_len};
use crate::base::json::millis;
use crate::base::units::TimeDelta;
use crate::flow::stream::Chunk;
use crate::proto::transaction::Cause;
use crate::proto::{EventSink, Turn};

/// A timeout is a number of at most this many digits, and a letter for its unit.
const MAX_TIMEOUT_DIGITS: usize = 8;
/// A call may be cancelled for its deadline early by one part in this many. Libraries round the timeout up, and the
/// request may be delayed more than its cancellation on the way to the capture point.
const DEADLINE_PRECISION: i64 = 10;

/// What is known of a gRPC call besides its status.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct GrpcFigures {
    /// How long the client said that it would wait for the whole call.
    #[serde(rename = "timeout_ms", serialize_with = "millis")]
    pub timeout: Option<TimeDelta>,
    /// How many whole messages the client sent. Unknown if some may have been missed.
    pub request_messages: Option<u64>,
    /// How many whole messages the server sent. Unknown if some may have been missed.
    pub response_messages: Option<u64>,
}

/// A call that is under way.
#[derive(Clone, Debug, Default)]
pub(crate) struct GrpcCall {
    timeout: Option<TimeDelta>,
    requests: MessageReader,
    responses: MessageReader,
    /// Either side reset its stream, with a code that says only that the call is no longer wanted.
    pub is_cancelled: bool,
}

/// Reads the value of a `grpc-timeout` header, such as "250m".
fn parse_timeout(value: &[u8]) -> Option<TimeDelta> {
    let (unit, digits) = value.split_last()?;
    if digits.len() > MAX_TIMEOUT_DIGITS {
        return None;
    }
    let count: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
    let unit = match unit {
        b'H' => TimeDelta::secs(3600),
        b'M' => TimeDelta::secs(60),
        b'S' => TimeDelta::secs(1),
        b'm' => TimeDelta::millis(1),
        b'u' => TimeDelta::micros(1),
        b'n' => TimeDelta(1),
        _ => return None,
    };
    unit.0.checked_mul(count.into()).map(TimeDelta)
}

impl GrpcCall {
    /// The call that a request with this Content-Type and `grpc-timeout` begins, if it begins one.
    pub(crate) fn of_type(media_type: &[u8], timeout: Option<&[u8]>) -> Option<Box<GrpcCall>> {
        let variant = media_type.strip_prefix(b"application/grpc")?;
        let mut call = GrpcCall { timeout: timeout.and_then(parse_timeout), ..GrpcCall::default() };
        // This variant's bodies are in base64.
        if variant.starts_with(b"-web-text") {
            call.requests.lose_sync();
            call.responses.lose_sync();
        }
        Some(Box::new(call))
    }

    /// For a request whose headers could not be decoded: a call, if the first `len` bytes of its body, which begin
    /// with `captured`, are exactly one message.
    pub(crate) fn of_body(captured: &[u8], len: u64) -> Option<Box<GrpcCall>> {
        (message_len(captured) == Some(len)).then(Box::default)
    }

    fn reader(&mut self, is_client: bool) -> &mut MessageReader {
        if is_client { &mut self.requests } else { &mut self.responses }
    }

    /// Reads the first `count` bytes of `chunk` as part of a body, and gives the status if the response has it there.
    pub(crate) fn on_content(
        &mut self,
        is_client: bool,
        chunk: Chunk,
        count: u64,
        is_shown: bool,
    ) -> Option<GrpcStatus> {
        self.reader(is_client).read(chunk, count, is_shown).filter(|_| !is_client)
    }

    /// Adds to the current frame the messages of one side that have not been shown.
    pub(crate) fn show_messages(&mut self, is_client: bool, events: &mut EventSink) {
        self.reader(is_client).show(events);
    }

    /// An unknown part of one side's body went by unread.
    pub(crate) fn lose_sync(&mut self, is_client: bool) {
        self.reader(is_client).lose_sync();
    }

    pub(crate) fn figures(&self) -> GrpcFigures {
        GrpcFigures {
            timeout: self.timeout,
            request_messages: self.requests.count(),
            response_messages: self.responses.count(),
        }
    }

    /// Whether it had just one message each way, so that any pause before its answer kept the client waiting.
    pub(crate) fn is_unary(&self) -> bool {
        self.requests.count() == Some(1) && self.responses.count() == Some(1)
    }

    /// Corrects the interruption of `turn`, which was judged as for any request.
    ///
    /// Cancelling is a part of gRPC, and libraries on both sides do it when the deadline passes. So a cancelled call
    /// is never a failure of its own. It has expired if the server had yet to send a message, and the deadline or a
    /// long silence had passed since a whole request.
    pub(crate) fn judge_cancellation(&self, turn: &mut Turn, is_request_whole: bool) {
        let (Some(request), Some(interruption)) = (&turn.request, &mut turn.interruption) else { return };
        if !self.is_cancelled {
            return;
        }
        let lasted = interruption.at.time - request.due;
        let deadline = self.timeout.filter(|&timeout| lasted >= timeout - timeout / DEADLINE_PRECISION);
        let has_expired = deadline.is_some() && is_request_whole && self.responses.count() == Some(0);
        interruption.cause = match interruption.cause {
            Cause::GaveUp => Cause::Expired { deadline },
            Cause::Cancelled | Cause::Aborted { .. } if has_expired => Cause::Expired { deadline },
            Cause::Aborted { .. } if deadline.is_some() => Cause::Cancelled,
            _ => return,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_are_read_in_every_unit() {
        for value in ["2H", "120M", "7200S", "7200000m"] {
            assert_eq!(parse_timeout(value.as_bytes()), Some(TimeDelta::secs(7200)));
        }
        assert_eq!(parse_timeout(b"999850u"), Some(TimeDelta::micros(999_850)));
        assert_eq!(parse_timeout(b"50000000n"), Some(TimeDelta::millis(50)));
        for value in ["", "S", "1", "1s", "-1S", "123456789m", "99999999H"] {
            assert_eq!(parse_timeout(value.as_bytes()), None, "{value}");
        }
    }
}
