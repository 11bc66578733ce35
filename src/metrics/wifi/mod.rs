//! Follows stations as they join Wi-Fi networks, to find the attempts that fail.

mod attempt;
mod event;

use foldhash::HashMap;

pub(crate) use self::event::Request;

use self::attempt::{Attempt, LONGEST_RECOVERY, is_failure_reason};
use self::event::{Event, EventKind, Stage};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::decode::Packet;
use crate::decode::layout::{MAC_LEN, wlan};
use crate::decode::wlan::management::subtype;

/// Further stations are ignored while this many are being followed, which bounds memory during a flood.
const MAX_STATIONS: usize = 4096;
/// The most access points at which one station is followed.
const MAX_ATTEMPTS: usize = 8;
/// The most access points whose network's name is kept.
const MAX_NAMES: usize = 4096;
/// The most failures that are kept.
const MAX_FAILURES: usize = 4096;
/// A full table is searched for idle stations no more often than this.
const SWEEP_INTERVAL: TimeDelta = TimeDelta::secs(10);

type Mac = [u8; MAC_LEN];

/// How an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// The access point answered with a status other than success.
    Refused { request: Request, status: u16 },
    /// The exchange got no further than `request`. `reason` is that of the deauthentication that ended it, if one did.
    Unanswered { request: Request, reason: Option<u16> },
    /// 802.1X ended in EAP's failure.
    LoginRejected,
    /// One side ended the connection for a reason that is not routine.
    Dropped { reason: u16, by_access_point: bool },
}

/// A station's failure to join an access point, or to stay with it.
#[derive(Clone, Debug)]
pub(crate) struct JoinFailure {
    pub station: Mac,
    pub access_point: Mac,
    /// The network's name, if the capture shows it.
    pub ssid: Option<Box<[u8]>>,
    pub cause: Cause,
    /// How many tries failed in this way.
    pub count: u64,
    /// An earlier stage had checked the station's passphrase or account.
    pub is_secret_checked: bool,
    pub frames: Vec<FrameNo>,
    pub first: Timestamp,
    pub last: Timestamp,
    /// The frame which shows that the station got past that point in the end, here or elsewhere in the same network.
    pub recovery: Option<Moment>,
}

/// The length of the frames of attempts to join.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JoinBytes {
    /// Those of attempts that were seen to succeed or to fail.
    pub judged: u64,
    /// Those of attempts whose end the capture lacks.
    pub unfinished: u64,
}

/// What has become of attempts so far.
#[derive(Clone, Default)]
struct Outcomes {
    failures: Vec<JoinFailure>,
    bytes: JoinBytes,
}

impl Outcomes {
    fn add(&mut self, failure: JoinFailure) {
        if self.failures.len() < MAX_FAILURES {
            self.failures.push(failure);
        }
    }
}

/// Passes each frame to the attempt that it belongs to.
#[derive(Clone, Default)]
pub(crate) struct JoinTracker {
    by_station: HashMap<Mac, Vec<Attempt>>,
    /// Each access point's SSID.
    names: HashMap<Mac, Box<[u8]>>,
    swept_at: Timestamp,
    outcomes: Outcomes,
}

impl JoinTracker {
    /// Handles an undamaged frame that is 802.11, or that has no IP header and so may be EAPOL.
    #[inline(never)]
    pub(crate) fn on_frame(&mut self, packet: &Packet, at: Moment) {
        self.learn_name(packet);
        let Some(event) = Event::of(packet) else { return };
        let can_begin_attempt = match event.kind {
            EventKind::Traffic => false,
            EventKind::Ended { reason } => is_failure_reason(reason),
            _ => true,
        };
        if can_begin_attempt {
            self.begin_attempt_if_new(&event, at.time);
        }
        let Some(attempts) = self.by_station.get_mut(&event.station) else { return };
        let is_traffic = event.kind == EventKind::Traffic;
        let stage_reached = match event.kind {
            EventKind::Traffic if event.is_from_access_point => Some(Stage::KeyInstallation),
            // A station may authenticate with several access points before it chooses one.
            kind => kind.proves().filter(|&stage| stage >= Stage::Association),
        };
        for attempt in attempts {
            if attempt.access_point == event.access_point {
                attempt.bytes += if is_traffic { 0 } else { u64::from(packet.share_of_frame()) };
                attempt.on_event(&event, at, &mut self.outcomes);
            } else if let Some(stage) = stage_reached
                && attempt.is_open()
                && may_be_same_network(&self.names, attempt.access_point, event.access_point)
            {
                attempt.on_success_elsewhere(stage, at, &mut self.outcomes);
            }
        }
    }

    fn learn_name(&mut self, packet: &Packet) {
        let Some(frame) = packet.management() else { return };
        // A probe request names the network that it hopes for, which need not be the receiver's.
        if frame.subtype != subtype::PROBE_REQUEST
            && self.names.len() < MAX_NAMES
            && let Some(ssid) = frame.ssid().filter(|ssid| !ssid.is_empty())
            && let Some(bssid) = packet.wlan().and_then(|header| header.address(wlan::THIRD_ADDRESS))
        {
            self.names.entry(bssid).or_insert_with(|| ssid.into());
        }
    }

    fn begin_attempt_if_new(&mut self, event: &Event, now: Timestamp) {
        if self.by_station.len() >= MAX_STATIONS && (now - self.swept_at).abs() > SWEEP_INTERVAL {
            self.swept_at = now;
            self.finish_all_that(now, |attempt| (now - attempt.last).abs() > LONGEST_RECOVERY);
        }
        if self.by_station.len() >= MAX_STATIONS && !self.by_station.contains_key(&event.station) {
            return;
        }
        let attempts = self.by_station.entry(event.station).or_default();
        if attempts.iter().any(|attempt| attempt.access_point == event.access_point) {
            return;
        }
        if attempts.len() == MAX_ATTEMPTS {
            attempts.remove(0).finish(now, &mut self.outcomes);
        }
        attempts.push(Attempt::new(event, now));
    }

    fn finish_all_that(&mut self, now: Timestamp, is_over: impl Fn(&Attempt) -> bool) {
        self.by_station.retain(|_, attempts| {
            for attempt in attempts.extract_if(.., |attempt| is_over(attempt)) {
                attempt.finish(now, &mut self.outcomes);
            }
            !attempts.is_empty()
        });
    }

    /// Ends every attempt at the capture's `end`. The failures are in order of first frame.
    pub(crate) fn finish(mut self, end: Timestamp) -> (Vec<JoinFailure>, JoinBytes) {
        self.finish_all_that(end, |_| true);
        let Outcomes { mut failures, bytes } = self.outcomes;
        for failure in &mut failures {
            failure.ssid = self.names.get(&failure.access_point).cloned();
        }
        failures.sort_by_key(|failure| failure.frames.first().copied());
        (failures, bytes)
    }
}

/// Whether nothing shows that two access points belong to different networks.
fn may_be_same_network(names: &HashMap<Mac, Box<[u8]>>, one: Mac, other: Mac) -> bool {
    match (names.get(&one), names.get(&other)) {
        (Some(one), Some(other)) => one == other,
        _ => true,
    }
}
