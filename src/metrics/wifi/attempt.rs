//! One station's tries at one access point.
//!
//! A radio in monitor mode misses frames, so a missing answer proves nothing. What shows a failure is a refusal, or that
//! the sender asks again and again, which it does only if it has had no answer that it accepts.

use std::ops::RangeInclusive;

use super::event::{Event, EventKind, Request, Stage};
use super::{Cause, JoinFailure, Mac, Outcomes};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::wlan::codes::REASON_NO_ROOM;
use crate::flow::EventCount;

/// Linux's stations give up after this many requests, and access points after no fewer.
const REQUESTS_TO_GIVE_UP: u64 = 3;
/// A repeat that is sooner than this is the radio's or the capture's. Programs wait 100 ms or more for an answer.
const QUICKEST_RETRY: TimeDelta = TimeDelta::millis(50);
/// After this long, nobody is waiting for an answer any more.
const LONGEST_WAIT: TimeDelta = TimeDelta::secs(10);
/// A refusal that is overcome within this time was the network steering the station, or the two agreeing on a method.
const LONGEST_NEGOTIATION: TimeDelta = TimeDelta::secs(10);
/// A success that comes later than this is a new start, and does not make up for a failure.
pub(super) const LONGEST_RECOVERY: TimeDelta = TimeDelta::secs(60);
/// Data frames that were queued before a failure may follow it for this long.
const QUEUE_DRAIN_TIME: TimeDelta = TimeDelta::millis(500);

/// Statuses that tell a station how to try again: later, without its cached key, with another group, or elsewhere.
const STATUSES_THAT_ASK_FOR_RETRY: [u16; 4] = [30, 53, 77, 82];
/// The reasons that say that keys, ciphers or a login failed. The others are routine, such as leaving or being idle.
const SECURITY_REASONS: RangeInclusive<u16> = 13..=24;
/// Some access points end a handshake that has failed with one of these, which are otherwise routine.
const VAGUE_REASONS: [u16; 2] = [1, 2];

/// Whether a deauthentication or disassociation with this reason is a failure in itself.
pub(super) fn is_failure_reason(reason: u16) -> bool {
    SECURITY_REASONS.contains(&reason) || reason == REASON_NO_ROOM
}

impl Cause {
    /// The stage whose success would overcome it.
    fn stage(self) -> Stage {
        match self {
            Cause::Refused { request, .. } | Cause::Unanswered { request, .. } => request.stage(),
            Cause::LoginRejected => Stage::Login,
            Cause::Dropped { reason: REASON_NO_ROOM, .. } => Stage::Association,
            Cause::Dropped { .. } => Stage::KeyInstallation,
        }
    }

    fn asks_for_retry(self) -> bool {
        matches!(self, Cause::Refused { status, .. } if STATUSES_THAT_ASK_FOR_RETRY.contains(&status))
    }

    /// Whether any other failure of the same attempt would say more.
    fn is_vague(self) -> bool {
        let is_silence =
            matches!(self, Cause::Unanswered { request, .. } if request.stage() < Stage::KeyCheck);
        is_silence || self.asks_for_retry()
    }
}

/// A request that has had no answer yet.
#[derive(Clone)]
struct Wait {
    request: Request,
    /// Its frames, and those that led to it.
    frames: Vec<FrameNo>,
    /// The messages since the exchange last moved on.
    messages: u64,
    /// The latest of those. While message 2 waits, the access point repeats message 1.
    latest: Request,
    first: Timestamp,
    last: Timestamp,
}

impl Wait {
    fn has_stalled(&self) -> bool {
        self.messages >= REQUESTS_TO_GIVE_UP
    }
}

fn add_frames(list: &mut Vec<FrameNo>, frames: impl IntoIterator<Item = FrameNo>) {
    list.extend(frames.into_iter().take(EventCount::KEPT_FRAMES.saturating_sub(list.len())));
}

/// What is known of a station's tries at one access point.
#[derive(Clone)]
pub(super) struct Attempt {
    station: Mac,
    pub access_point: Mac,
    /// The length of its frames.
    pub bytes: u64,
    pub last: Timestamp,
    wait: Option<Wait>,
    /// The failure that nothing has overcome yet.
    failure: Option<JoinFailure>,
    /// SAE or 802.1X has checked the station's secret already, so a handshake cannot fail for a wrong one.
    is_secret_checked: bool,
    /// Wi-Fi Protected Setup hands over a passphrase, and by design ends as a login that failed.
    is_protected_setup: bool,
}

impl Attempt {
    pub(super) fn new(event: &Event, now: Timestamp) -> Attempt {
        Attempt {
            station: event.station,
            access_point: event.access_point,
            bytes: 0,
            last: now,
            wait: None,
            failure: None,
            is_secret_checked: false,
            is_protected_setup: false,
        }
    }

    /// Whether it has a request or a failure that later frames may settle.
    pub(super) fn is_open(&self) -> bool {
        self.wait.is_some() || self.failure.is_some()
    }

    pub(super) fn on_event(&mut self, event: &Event, at: Moment, outcomes: &mut Outcomes) {
        self.expire(at.time, outcomes);
        self.last = at.time;
        if let Some(stage) = event.kind.proves() {
            self.on_success(stage, at, outcomes);
        }
        match event.kind {
            EventKind::Request(request) => self.on_request(request, event.is_link_retry, at),
            EventKind::AuthenticationGoesOn => {
                self.wait.take_if(|wait| wait.request == Request::Authentication);
            }
            EventKind::Refused { request, status } => {
                self.fail_at(Cause::Refused { request, status }, event, at)
            }
            EventKind::Login { is_protected_setup } => {
                self.is_secret_checked = true;
                self.is_protected_setup = is_protected_setup;
            }
            EventKind::LoginRejected if !self.is_protected_setup => {
                self.fail_at(Cause::LoginRejected, event, at)
            }
            EventKind::Ended { reason } => self.on_ended(reason, event, at),
            EventKind::Traffic => self.on_traffic(event, at, outcomes),
            EventKind::Succeeded(_) | EventKind::LoginRejected => {}
        }
    }

    /// Handles the station's success in `stage` at another access point of the same network.
    pub(super) fn on_success_elsewhere(&mut self, stage: Stage, at: Moment, outcomes: &mut Outcomes) {
        self.expire(at.time, outcomes);
        self.give_up_waiting();
        self.on_success(stage, at, outcomes);
    }

    fn on_success(&mut self, stage: Stage, at: Moment, outcomes: &mut Outcomes) {
        self.wait.take_if(|wait| wait.request.stage() <= stage);
        let Some(failure) = self.failure.take_if(|failure| failure.cause.stage() <= stage) else { return };
        let is_refusal = matches!(failure.cause, Cause::Refused { .. });
        if !is_refusal || at.time - failure.first > LONGEST_NEGOTIATION {
            outcomes.add(JoinFailure { recovery: Some(at), ..failure });
        }
    }

    /// Data shows that the station is in, even if the capture has missed how it got there.
    fn on_traffic(&mut self, event: &Event, at: Moment, outcomes: &mut Outcomes) {
        // A station that was dropped may not know it yet, but one in a handshake sends no data before it has its key.
        let is_in_handshake = self.wait.as_ref().is_some_and(|wait| wait.request.stage() >= Stage::KeyCheck);
        let may_be_queued =
            self.failure.as_ref().is_some_and(|failure| at.time - failure.last < QUEUE_DRAIN_TIME);
        if (event.is_from_access_point || is_in_handshake) && !may_be_queued {
            self.on_success(Stage::KeyInstallation, at, outcomes);
        }
    }

    fn on_request(&mut self, request: Request, is_link_retry: bool, at: Moment) {
        self.is_secret_checked |= request == Request::SaeConfirm;
        if let Some(wait) = &mut self.wait
            && (wait.request == request || (wait.request, request) == (Request::Key(2), Request::Key(1)))
        {
            let is_copy = wait.latest == request && (is_link_retry || at.time - wait.last < QUICKEST_RETRY);
            if !is_copy {
                wait.messages += 1;
                wait.latest = request;
                wait.last = at.time;
                add_frames(&mut wait.frames, [at.frame]);
            }
            return;
        }
        let answered =
            self.wait.take_if(|wait| (wait.request, request) == (Request::Key(1), Request::Key(2)));
        self.give_up_waiting();
        let (mut frames, first) = answered.map_or((Vec::new(), at.time), |wait| (wait.frames, wait.first));
        add_frames(&mut frames, [at.frame]);
        self.wait = Some(Wait { request, frames, messages: 1, latest: request, first, last: at.time });
    }

    fn on_ended(&mut self, reason: u16, event: &Event, at: Moment) {
        let by_access_point = event.is_from_access_point;
        let is_failure = is_failure_reason(reason) && !self.is_protected_setup;
        let is_vague_refusal = by_access_point && VAGUE_REASONS.contains(&reason);
        if let Some(wait) = &self.wait
            && wait.request.stage() >= Stage::KeyCheck
            && (wait.has_stalled()
                || is_failure
                || (is_vague_refusal && wait.request.stage() == Stage::KeyCheck))
        {
            self.fail_at(Cause::Unanswered { request: wait.request, reason: Some(reason) }, event, at);
        } else if is_failure {
            self.fail_at(Cause::Dropped { reason, by_access_point }, event, at);
        } else if by_access_point {
            // That is an answer too, and tells the station to start again.
            self.wait = None;
        } else {
            self.give_up_waiting();
        }
    }

    /// Ends the wait, as a failure if its request was repeated often enough.
    fn give_up_waiting(&mut self) {
        if let Some(wait) = self.wait.take().filter(Wait::has_stalled) {
            let cause = Cause::Unanswered { request: wait.request, reason: None };
            self.add_failure(cause, wait.frames, wait.first..=wait.last);
        }
    }

    /// Records a failure that the frame `at` states, and that ends the wait.
    fn fail_at(&mut self, cause: Cause, event: &Event, at: Moment) {
        let wait = self.wait.take();
        let follows_closely =
            |failure: &JoinFailure| event.is_link_retry || at.time - failure.last < QUICKEST_RETRY;
        if wait.is_none() && self.failure.as_ref().is_some_and(follows_closely) {
            return;
        }
        let (mut frames, first) = wait.map_or((Vec::new(), at.time), |wait| (wait.frames, wait.first));
        frames.truncate(EventCount::KEPT_FRAMES - 1);
        frames.push(at.frame);
        self.add_failure(cause, frames, first..=at.time);
    }

    fn add_failure(&mut self, cause: Cause, frames: Vec<FrameNo>, times: RangeInclusive<Timestamp>) {
        let (first, last) = times.into_inner();
        let failure = self.failure.get_or_insert(JoinFailure {
            station: self.station,
            access_point: self.access_point,
            ssid: None,
            cause,
            count: 0,
            is_secret_checked: self.is_secret_checked,
            frames: Vec::new(),
            first,
            last,
            recovery: None,
        });
        if failure.cause != cause && failure.cause.is_vague() {
            failure.cause = cause;
            failure.count = 0;
            failure.frames.clear();
        }
        failure.count += u64::from(failure.cause == cause);
        failure.last = last.max(failure.last);
        add_frames(&mut failure.frames, frames);
    }

    /// Ends what has been open for too long to be settled by a frame at `now`.
    fn expire(&mut self, now: Timestamp, outcomes: &mut Outcomes) {
        if self.wait.as_ref().is_some_and(|wait| now - wait.last > LONGEST_WAIT) {
            self.give_up_waiting();
        }
        if let Some(failure) = self.failure.take_if(|failure| now - failure.last > LONGEST_RECOVERY) {
            outcomes.add(failure);
        }
    }

    /// Judges the attempt by the frames up to `now`.
    pub(super) fn finish(mut self, now: Timestamp, outcomes: &mut Outcomes) {
        let was_waiting = self.wait.is_some();
        self.give_up_waiting();
        // The station may be about to do what it was told.
        let awaits_retry = |failure: &mut JoinFailure| {
            let is_early = failure.count < REQUESTS_TO_GIVE_UP && now - failure.last < LONGEST_NEGOTIATION;
            failure.cause.asks_for_retry() && is_early
        };
        let is_unfinished =
            self.failure.take_if(awaits_retry).is_some() || (was_waiting && self.failure.is_none());
        if is_unfinished {
            outcomes.bytes.unfinished += self.bytes;
        } else {
            outcomes.bytes.judged += self.bytes;
        }
        if let Some(failure) = self.failure {
            outcomes.add(failure);
        }
    }
}
