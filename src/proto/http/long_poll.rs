//! Recognises a request that asks the server to hold its answer, and a response that is a stream by design.

use crate::base::units::TimeDelta;
use crate::proto::Turn;

/// Parameters whose value is how long to wait, without their underscores and hyphens.
pub(super) const WAIT_NAMES: [&str; 9] = [
    "wait",
    "waittime",
    "waitseconds",
    "waittimeseconds",
    "waitms",
    "maxwait",
    "polltimeout",
    "longpoll",
    "longpolltimeout",
];
/// Query parameters that name a wait in a poll, and a deadline in any other request.
const TIMEOUT_NAMES: [&str; 4] = ["timeout", "timeoutms", "timeoutsec", "timeoutseconds"];
/// Words that show a path to be a poll's.
const POLL_WORDS: [&str; 8] = ["poll", "sync", "updates", "events", "watch", "subscribe", "changes", "notif"];
/// Path segments that name a long poll outright.
const LONG_POLL_SEGMENTS: [&str; 2] = ["longpoll", "longpolling"];
/// Parameters that ask for a wait without a limit: those of etcd, Kubernetes, Docker, CouchDB, Engine.IO and SignalR.
const ENDLESS_PARAMETERS: [&str; 9] = [
    "wait=true",
    "watch=true",
    "watch=1",
    "follow=true",
    "follow=1",
    "feed=longpoll",
    "feed=continuous",
    "transport=polling",
    "transport=longpolling",
];
/// Media types whose bodies come a piece at a time, as things happen or as they are played.
const STREAM_TYPES: [&str; 8] = [
    "text/event-stream",
    "application/x-ndjson",
    "application/stream+json",
    "application/json-seq",
    "multipart/x-mixed-replace",
    "application/grpc",
    "audio/",
    "video/",
];

/// Whether a Content-Type is that of a stream.
pub(super) fn is_stream_type(media_type: &str) -> bool {
    let starts_with =
        |name: &&str| media_type.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    STREAM_TYPES.iter().any(starts_with)
}

/// The wait that a request's header asks for: `Prefer: wait=25` (RFC 7240 section 4.3), or server-sent events.
pub(super) fn wait_in_header(name: &[u8], value: &[u8]) -> Option<TimeDelta> {
    if name.eq_ignore_ascii_case(b"accept") {
        return value.eq_ignore_ascii_case(b"text/event-stream").then_some(Turn::ENDLESS_WAIT);
    }
    if !name.eq_ignore_ascii_case(b"prefer") {
        return None;
    }
    let mut preferences =
        str::from_utf8(value).ok()?.split([',', ';']).filter_map(|part| part.split_once('='));
    let (_, seconds) = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
    parse_time(seconds.trim().trim_matches('"'))
}

/// The wait that a request's target asks for. `took` is how long the server held it, if it answered.
pub(super) fn wait_in_target(target: &str, took: Option<TimeDelta>) -> Option<TimeDelta> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let has_word = |word: &str| {
        path.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    };
    let mut is_endless = path.split(['/', '.']).any(|segment| is_one_of(segment, &LONG_POLL_SEGMENTS));
    for parameter in query.split('&') {
        is_endless |= ENDLESS_PARAMETERS.iter().any(|known| known.eq_ignore_ascii_case(parameter));
        let Some((name, value)) = parameter.split_once('=') else { continue };
        let is_wait = is_one_of(name, &WAIT_NAMES);
        if !is_wait && !is_one_of(name, &TIMEOUT_NAMES) {
            continue;
        }
        let Some(time) = parse_time(value) else { continue };
        // A deadline is seldom used up to the full and then met.
        let was_held = took.is_some_and(|took| is_about(took, time) || is_about(took, time / 1000));
        if is_wait || was_held || POLL_WORDS.into_iter().any(has_word) {
            return Some(time);
        }
    }
    is_endless.then_some(Turn::ENDLESS_WAIT)
}

/// Whether `name` is one of `known`, in any case and with any underscores and hyphens.
pub(super) fn is_one_of(name: &str, known: &[&str]) -> bool {
    let letters = name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    known.iter().any(|known| letters.clone().eq(known.bytes()))
}

/// Whether `time` is within a tenth of `named`.
fn is_about(time: TimeDelta, named: TimeDelta) -> bool {
    (time - named).abs() <= named / 10
}

/// Reads a time above zero, such as "30", "1.5s", "500ms", "1m30s" or ISO 8601's "PT30S". A bare number is taken for
/// seconds, which is the longer of its usual meanings.
pub(super) fn parse_time(text: &str) -> Option<TimeDelta> {
    let mut rest = text.strip_prefix("PT").unwrap_or(text);
    let mut seconds = 0.0;
    while !rest.is_empty() {
        let from_unit = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
        let after_unit = from_unit.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
        let count: f64 = rest[..rest.len() - from_unit.len()].parse().ok()?;
        let seconds_per_unit = match &from_unit[..from_unit.len() - after_unit.len()] {
            "ms" => 0.001,
            "" | "s" | "S" => 1.0,
            "m" | "M" => 60.0,
            "h" | "H" => 3600.0,
            _ => return None,
        };
        seconds += count * seconds_per_unit;
        rest = after_unit;
    }
    (seconds > 0.0).then(|| TimeDelta::from_secs_f64(seconds.min(f64::from(u32::MAX))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_names_its_wait() {
        let wait = |target| wait_in_target(target, Some(TimeDelta::secs(2)));
        assert_eq!(wait("/v1/kv/a?index=7&wait=5m"), Some(TimeDelta::secs(300)));
        assert_eq!(wait("/e?maxWait=PT1M30S"), Some(TimeDelta::secs(90)));
        assert_eq!(wait("/e?wait=0m30s"), Some(TimeDelta::secs(30)));
        assert_eq!(wait("/queue?WaitTimeSeconds=20"), Some(TimeDelta::secs(20)));
        assert_eq!(wait("/bot/getUpdates?timeout=30"), Some(TimeDelta::secs(30)));
        assert_eq!(wait("/next?timeout=2"), Some(TimeDelta::secs(2)));
        assert_eq!(wait("/api/v1/pods?watch=true"), Some(Turn::ENDLESS_WAIT));
        for target in
            ["/search?timeout=30", "/events?wait=0", "/events", "/?await=5", "/?wait=NaN", "/?wait=é"]
        {
            assert_eq!(wait(target), None, "{target}");
        }
    }

    #[test]
    fn a_header_names_its_wait() {
        assert_eq!(wait_in_header(b"Prefer", b"respond-async, wait=10"), Some(TimeDelta::secs(10)));
        assert_eq!(wait_in_header(b"Prefer", b"return=minimal"), None);
        assert_eq!(wait_in_header(b"Accept", b"text/event-stream"), Some(Turn::ENDLESS_WAIT));
        assert_eq!(wait_in_header(b"Accept", b"*/*"), None);
    }
}
