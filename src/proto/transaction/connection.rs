//! Times a transaction by what is known of the connection that carried it.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use super::{Cause, ConnectionEnd, Extent, Setup, Timing, Turn};
use crate::base::units::{FlowId, FrameNo, Moment, Period, TimeDelta, Timestamp};
use crate::flow::TimeSpan;
use crate::tcp::{ClockSteps, Pauses};

/// A response of no stated length that pauses this often is sent as things happen, like a log that is followed.
const PAUSES_OF_STREAM: u32 = 3;

/// What a transaction takes from its flow.
#[derive(Clone)]
pub(crate) struct ConnectionContext {
    pub flow: FlowId,
    pub client: IpAddr,
    pub server: SocketAddr,
    /// The DNS lookup and the TCP handshake before the connection's first request.
    pub setup: Setup,
    /// The time of the capture's first frame.
    pub capture_start: Timestamp,
    /// The round trip that the TCP handshake showed.
    pub handshake_rtt: Option<TimeDelta>,
    /// The path's least round trip.
    pub rtt: Option<TimeDelta>,
    /// The tightest upper bound on the round trip from the capture point to the server.
    pub server_leg_at_most: Option<TimeDelta>,
    /// Where the capturing host's clock jumped during the connection.
    pub clock_steps: ClockSteps,
    /// The least time that the capture's clock can measure.
    pub resolution: TimeDelta,
    /// How a TCP connection is ending. `None` while it is open and the capture goes on.
    pub end: Option<Box<ConnectionEnd>>,
    /// A program near the capture point answered in the server's name, so the round trip to the server is unknown.
    pub has_stand_in_server: bool,
    /// The times at which the server stopped in the middle of sending.
    pub pauses: Pauses,
    /// When the server's segments were stuck in a black hole, which hides when it first sent them.
    pub server_stuck: Option<TimeSpan>,
    /// ICMP said that one of the flow's packets could not be delivered.
    pub has_icmp_error: bool,
    /// The server's host said with ICMP that the flow's port is closed, and the server sent nothing more.
    pub port_closed: Option<Moment>,
}

/// A wait for the first byte of a response, with the server's pauses inside it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    /// The server's share: without the round trip, and without time spent behind an earlier response.
    pub server: TimeDelta,
    /// The part of `server` that lay inside the response.
    pub paused: TimeDelta,
    /// From the start of the request to the end of the response.
    pub period: Period,
    /// The round trip to hold the wait against.
    pub rtt: TimeDelta,
    /// `rtt` is only an upper bound, so the server may have taken longer than `server`.
    pub is_lower_bound: bool,
    /// The request's last frame and the response's first, or the frames around a pause that was longer than that wait.
    pub frames: [FrameNo; 2],
}

impl Wait {
    /// `None` unless both halves of `turn` were captured and the network's share of the wait is known or bounded.
    fn of(turn: &Turn, connection: &ConnectionContext) -> Option<Wait> {
        let request = turn.request.as_ref()?;
        let response = turn.response.as_ref()?;
        let is_lower_bound = turn.network.is_none();
        let network = turn.network.or_else(|| connection.network_at_most(request, response))?;
        let timing = if is_lower_bound {
            Timing::new(Setup::default(), &Turn { network: Some(network), ..turn.clone() })
        } else {
            Timing::new(Setup::default(), turn)
        };
        let mut server = timing.server? - timing.paused;
        if let Some(previous_end) = turn.previous_end {
            server = server.min(response.due - previous_end);
        }
        let paused = if turn.may_be_stream { TimeDelta::ZERO } else { timing.paused };
        let frames = match turn.pause_frames {
            Some(frames) if paused > server => frames,
            _ => [request.last.frame, response.first.frame],
        };
        Some(Wait {
            server: server + paused,
            paused,
            period: Period::lasting(request.due - connection.capture_start, timing.total),
            rtt: connection.rtt.unwrap_or_default().max(network),
            is_lower_bound,
            frames,
        })
    }
}

/// The times of one request and its response, which are worked out alike for every protocol.
pub(crate) struct TransactionTimes {
    /// When the first part of `timing` began, counted from the capture's first frame.
    pub start: TimeDelta,
    /// From the start of the request to the end of the response.
    pub latency: Option<TimeDelta>,
    /// Where the time went. A connection's first turn also counts the connection's set-up.
    pub timing: Timing,
    pub wait: Option<Wait>,
}

impl ConnectionContext {
    /// Corrects `turn` for the capture's clock, and works out its times.
    pub(crate) fn time_turn(&self, turn: &mut Turn) -> TransactionTimes {
        let latency = self.correct_turn(turn);
        self.find_pauses(turn);
        self.find_interruption(turn);
        let is_first_turn = turn.previous_end.is_none() && turn.request.is_some();
        let mut setup =
            if is_first_turn { self.setup_with_preamble(turn.preamble_wait) } else { Setup::default() };
        if let (Some(handshake), Some(request)) = (turn.tls_handshake, &turn.request) {
            let (start, end) = self.correct_span(handshake);
            // Early data does not wait for the handshake's end.
            setup.tls = Some((start, end.min(request.due)));
            setup.is_tls_ended_by_server = turn.is_tls_ended_by_server;
        }
        // The finding about a failure gives its time, so it is no slow answer as well.
        let has_failed = turn.interruption.as_ref().is_some_and(|end| end.cause != Cause::Cancelled);
        let first_message = turn.request.as_ref().or(turn.response.as_ref());
        TransactionTimes {
            start: self.start_of(&setup, first_message.map(|message| message.due)),
            latency,
            timing: Timing::new(setup, turn),
            wait: Wait::of(turn, self).filter(|wait| !turn.allows_wait(wait.server) && !has_failed),
        }
    }

    /// The most that the network can have taken of the wait between `request` and `response`, if the capture shows that.
    fn network_at_most(&self, request: &Extent, response: &Extent) -> Option<TimeDelta> {
        let is_measured = !self.clock_steps.has_unmeasured_between(request.first.frame, response.last.frame)
            && response.last.time - request.due >= self.resolution;
        if is_measured && !self.has_stand_in_server { self.server_leg_at_most } else { None }
    }

    /// The connection's set-up, with `wait` for a proxy or for a server's greeting counted as time to connect.
    pub(crate) fn setup_with_preamble(&self, wait: TimeDelta) -> Setup {
        Setup { connect: self.setup.connect.map(|(start, end)| (start, end + wait)), ..self.setup }
    }

    /// Gives `turn` the server's pauses that lie inside its response.
    pub(crate) fn find_pauses(&self, turn: &mut Turn) {
        let Some(response) = &turn.response else { return };
        let mut longest = TimeDelta::ZERO;
        let mut count = 0;
        for pause in self.pauses.between(response.first.frame, response.last.frame) {
            if self.clock_steps.iter().any(|step| step.is_between(pause.frames[0], pause.frames[1])) {
                continue;
            }
            count += 1;
            turn.paused += pause.length;
            if pause.length > longest {
                longest = pause.length;
                turn.pause_frames = Some(pause.frames);
            }
        }
        turn.may_be_stream |= turn.is_open_ended && count >= PAUSES_OF_STREAM;
    }

    /// Gives `turn`, whose times have been corrected, the interruption that the connection's end shows.
    pub(crate) fn find_interruption(&self, turn: &mut Turn) {
        let Some(end) = self.end.as_deref() else { return };
        let mut end = Cow::Borrowed(end);
        if !self.clock_steps.is_empty() {
            end.to_mut().correct_times(|time| self.clock_steps.correct(time));
        }
        let interruption = match turn.open.take() {
            Some(open) => {
                turn.waiting_since =
                    end.start_of_open_wait(turn, &open).map(|time| time - self.capture_start);
                end.interruption_of(turn, &open)
            }
            None => end.late_answer(turn),
        };
        let Some(mut interruption) = interruption else { return };
        interruption.is_proxied |= self.has_stand_in_server;
        if !interruption.has_answer_begun {
            // The wait for a request that never arrived is all the network's.
            turn.network = if interruption.cause == Cause::Undelivered {
                Some(Turn::ENDLESS_WAIT)
            } else {
                end.server_leg
            };
        } else if matches!(interruption.cause, Cause::GaveUp | Cause::Hung) {
            turn.paused += interruption.waited;
        }
        turn.interruption = Some(Box::new(interruption));
    }

    /// Takes the clock's steps out of `turn`, and gives the time from its request to the end of its response.
    ///
    /// If the clock could not measure that time, the wait cannot be divided between the network and the server
    /// either, so the turn's `network` is cleared.
    pub(crate) fn correct_turn(&self, turn: &mut Turn) -> Option<TimeDelta> {
        if self.has_stand_in_server || self.was_answer_stuck(turn) {
            turn.network = None;
        }
        if !self.clock_steps.is_empty() {
            turn.remove_clock_steps(&self.clock_steps);
        }
        let request = turn.request.as_ref()?;
        let response = turn.response.as_ref()?;
        let latency = response.last.time - request.due;
        if latency < self.resolution
            || self.clock_steps.has_unmeasured_between(request.first.frame, response.last.frame)
        {
            turn.network = None;
            return None;
        }
        Some(latency)
    }

    /// Whether nothing of `turn`'s response was seen until the server got round a black hole.
    fn was_answer_stuck(&self, turn: &Turn) -> bool {
        let Some((stuck, response)) = self.server_stuck.zip(turn.response.as_ref()) else { return false };
        stuck.first < response.due && response.due <= stuck.last
    }

    /// Takes the clock's steps out of a start and an end.
    pub(crate) fn correct_span(&self, (start, end): (Timestamp, Timestamp)) -> (Timestamp, Timestamp) {
        (self.clock_steps.correct(start), self.clock_steps.correct(end))
    }

    /// When a transaction began, counted from the capture's first frame: with the first step of `setup`, or else
    /// with its own first message.
    pub(crate) fn start_of(&self, setup: &Setup, first_message: Option<Timestamp>) -> TimeDelta {
        let lookup = setup.dns.map(|dns| dns.asked.time);
        let connect = setup.connect.map(|(start, _)| start);
        let tls = setup.tls.map(|(start, _)| start);
        match lookup.or(connect).or(tls).or(first_message) {
            Some(start) => start - self.capture_start,
            None => TimeDelta::ZERO,
        }
    }
}
