//! Tells the network's share of the wait for each response from the server's.
//!
//! A stream's first bytes can be late for three reasons that are not the server's program: the request was lost, the
//! response was lost, or it queued behind other streams. They are judged as soon as any of the response is seen.

use std::collections::BTreeMap;

use crate::base::limits::OPEN_STREAMS;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::proto::Extent;
use crate::proto::quic::frame::{StreamFrame, StreamId};
use crate::proto::quic::path::{Path, could_be_answer};
use crate::proto::transaction::{PathTiming, Transit};

/// How long a receiver may hold an ACK back, by default (RFC 9000 section 18.2).
const MAX_ACK_DELAY: TimeDelta = TimeDelta::millis(25);
/// A lost packet's data comes again within this many probe timeouts, even if two probes in a row are lost as well.
const TIMEOUTS_TO_REPAIR: i64 = 8;

/// About how long a sender that has data in flight stays silent at most (RFC 9002 section 6.2.1).
fn probe_timeout(rtt: TimeDelta) -> TimeDelta {
    rtt * 2 + MAX_ACK_DELAY
}

/// What is known of the request on one stream.
#[derive(Clone, Copy)]
pub(super) struct Request {
    pub first: Moment,
    /// When its latest bytes were first seen.
    asked: Timestamp,
    /// How long the connection had carried no request or response before it.
    pub idle_before: TimeDelta,
    /// Known once the response has begun.
    transit: Option<Transit>,
}

/// A time in which the server sends full packets as fast as the path lets it.
#[derive(Clone, Copy)]
struct BusyPeriod {
    since: Timestamp,
    until: Timestamp,
}

/// What held a response up, as far as the packets of other streams show it.
enum Queueing {
    /// It waited this long for its turn.
    Waited(TimeDelta),
    /// It may have been waiting for its turn, or may not have been ready.
    Unknown,
}

/// The network's part in one stream's wait.
pub(super) struct StreamTiming(Transit);

impl PathTiming for StreamTiming {
    fn transit(
        &self,
        _server: Side,
        request: &Extent,
        _answered: Timestamp,
        _is_latest_request: bool,
    ) -> Transit {
        // After an interim response, the request may have gone on.
        Transit { retransmitted_at: self.0.retransmitted_at.filter(|&at| at > request.last.time), ..self.0 }
    }
}

/// The requests of one connection that have not been reported.
#[derive(Clone, Default)]
pub(super) struct Waits {
    requests: BTreeMap<StreamId, Request>,
    /// When either side last sent some of a request or a response.
    last_data: Option<Timestamp>,
    last_server_packet: Option<Timestamp>,
    busy: Option<BusyPeriod>,
    /// When the server last sent the end of a response.
    last_fin: Option<Timestamp>,
    highest_answered: Option<StreamId>,
}

impl Waits {
    pub(super) fn timing_of(&self, id: StreamId) -> StreamTiming {
        StreamTiming(self.requests.get(&id).and_then(|request| request.transit).unwrap_or_default())
    }

    pub(super) fn request(&self, id: StreamId) -> Option<Request> {
        self.requests.get(&id).copied()
    }

    /// The request on this stream has been reported.
    pub(super) fn forget(&mut self, id: StreamId) {
        self.requests.remove(&id);
    }

    /// Notes that more of a request is in order.
    #[inline]
    pub(super) fn on_request_data(&mut self, id: StreamId, at: Moment) {
        let idle_before = at.time - self.last_data.replace(at.time).unwrap_or(at.time);
        let request = self.requests.entry(id).or_insert(Request {
            first: at,
            asked: at.time,
            idle_before,
            transit: None,
        });
        request.asked = at.time;
        if self.requests.len() > OPEN_STREAMS {
            self.requests.pop_first();
        }
    }

    /// Notes a piece of a response, in order or not. It `is_full` if its packet had no room for more.
    #[inline]
    pub(super) fn on_response_data(
        &mut self,
        frame: &StreamFrame,
        is_full: bool,
        server: Side,
        now: Timestamp,
        path: &Path,
    ) {
        let id = frame.id;
        let rtt = path.legs.latest_rtt().unwrap_or_default();
        self.busy.take_if(|busy| now - busy.until > probe_timeout(rtt));
        if let Some(mut request) = self.request(id).filter(|request| request.transit.is_none()) {
            request.transit = Some(self.transit(id, request.asked, server, now, path));
            self.requests.insert(id, request);
            self.highest_answered = self.highest_answered.max(Some(id));
        }
        if is_full {
            self.busy.get_or_insert(BusyPeriod { since: now, until: now }).until = now;
        }
        if frame.is_fin {
            self.last_fin = Some(now);
        }
        self.last_data = Some(now);
    }

    /// Notes any packet of the server's, after its frames.
    #[inline]
    pub(super) fn on_server_packet(&mut self, now: Timestamp) {
        self.last_server_packet = Some(now);
    }

    /// Divides the wait of a request that was whole at `asked`, and whose response begins `now`.
    fn transit(&self, id: StreamId, asked: Timestamp, server: Side, now: Timestamp, path: &Path) -> Transit {
        let Some(leg) = path.legs.current(server, now) else { return Transit::default() };
        let rtt = path.legs.latest_rtt().unwrap_or(leg);
        let least_leg = path.legs.min(server);
        let could_release = |resent: Timestamp| resent > asked && could_be_answer(now - resent, least_leg);
        // The server may have had no need of the handshake's end or of QPACK's stream, unless it answers right after.
        let did_release =
            |resent: Timestamp| could_release(resent) && now - resent <= leg + leg / 2 + MAX_ACK_DELAY;
        let own = path.retransmissions_of(!server, id).filter(|&resent| could_release(resent));
        let shared = path.shared_retransmissions(!server).filter(|&resent| did_release(resent));
        let retransmitted_at = own.chain(shared).max();

        let earliest = retransmitted_at.unwrap_or(asked) + leg;
        let network = match self.queueing(id, earliest, now, rtt, path.latest_gap(server)) {
            Queueing::Waited(time) if now - earliest - time < rtt / 2 => Some(leg + time),
            Queueing::Waited(_)
                if self.may_have_been_lost(earliest - leg / 4, now, rtt, path.latest_gap(server)) =>
            {
                None
            }
            Queueing::Waited(time) => Some(leg + time),
            Queueing::Unknown => None,
        };
        Transit { retransmitted_at, network }
    }

    /// How long a response that could have come at `earliest` waited behind other streams.
    ///
    /// A server that sends one response after the other begins the next just as it ends one. A response that cuts
    /// into another could have done so sooner, so the server had not had it ready.
    fn queueing(
        &self,
        id: StreamId,
        earliest: Timestamp,
        now: Timestamp,
        rtt: TimeDelta,
        latest_gap: Option<Timestamp>,
    ) -> Queueing {
        let Some(busy) = self.busy else { return Queueing::Waited(TimeDelta::ZERO) };
        let while_busy = (now - busy.since.max(earliest)).at_least_zero();
        let is_recent = |time: Option<Timestamp>| time.is_some_and(|time| now - time <= probe_timeout(rtt));
        let is_in_turn = self.highest_answered < Some(id);
        // A full congestion window opens within a round trip.
        if while_busy <= rtt || (is_in_turn && is_recent(self.last_fin)) {
            Queueing::Waited(while_busy)
        } else if is_recent(self.last_fin) || is_recent(latest_gap) {
            Queueing::Unknown
        } else {
            Queueing::Waited(TimeDelta::ZERO)
        }
    }

    /// Whether what comes `now` may replace a packet that was lost before the capture point, no sooner than `earliest`.
    /// A retransmission follows the gap itself, or a probe that showed the gap. A slow server is silent instead.
    fn may_have_been_lost(
        &self,
        earliest: Timestamp,
        now: Timestamp,
        rtt: TimeDelta,
        latest_gap: Option<Timestamp>,
    ) -> bool {
        let Some(gap) = latest_gap.filter(|&gap| gap >= earliest) else { return false };
        let timeout = probe_timeout(rtt);
        let follows_probe = self.last_server_packet.is_some_and(|last| now - last <= timeout);
        (gap == now || follows_probe) && now - earliest <= timeout * TIMEOUTS_TO_REPAIR
    }
}
