//! A station could not join a Wi-Fi network, or was dropped from it for a fault.

use super::prelude::*;
use crate::base::text::printable;
use crate::base::units::Timestamp;
use crate::decode::wlan::codes::{REASON_CODES, REASON_NO_ROOM, STATUS_CODES, with_meaning};
use crate::metrics::FlowlessFailures;
use crate::metrics::wifi::{Cause, JoinFailure, Request};
use crate::walker::value::ColonHex;

pub(super) static KIND: FindingKind = FindingKind {
    name: "wifi_failure",
    title: "Wi-Fi connection failed",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Unknown,
    repeat_noun: "failure",
};

/// Joining takes up to about this long even when all goes well, so a failure that cost less is only a note.
const LEAST_WARNING_COST: TimeDelta = TimeDelta::secs(1);
/// The statuses for a wrong WEP key or WPA3 passphrase, and for an unknown password identifier.
const WRONG_SECRET_STATUSES: [u16; 2] = [15, 123];
const STATUS_UNSPECIFIED: u16 = 1;
/// The statuses for a lack of room, of bandwidth and of memory.
const OVERLOAD_STATUSES: [u16; 3] = [17, 33, 93];

/// What a failure points to. Failures with different diagnoses are listed apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Diagnosis {
    WrongSecret,
    WrongAccount,
    Overload,
    Refusal,
    Silence,
    Keys,
}

impl Diagnosis {
    fn of(failure: &JoinFailure) -> Diagnosis {
        match failure.cause {
            Cause::Refused { request: Request::SaeConfirm, status: STATUS_UNSPECIFIED } => {
                Diagnosis::WrongSecret
            }
            Cause::Refused { status, .. } if WRONG_SECRET_STATUSES.contains(&status) => {
                Diagnosis::WrongSecret
            }
            Cause::Refused { status, .. } if OVERLOAD_STATUSES.contains(&status) => Diagnosis::Overload,
            Cause::Refused { .. } => Diagnosis::Refusal,
            Cause::Unanswered { request: Request::Key(2), .. } if failure.is_secret_checked => {
                Diagnosis::Keys
            }
            Cause::Unanswered { request: Request::Key(2) | Request::SaeConfirm, .. } => {
                Diagnosis::WrongSecret
            }
            Cause::Unanswered { .. } => Diagnosis::Silence,
            Cause::LoginRejected => Diagnosis::WrongAccount,
            Cause::Dropped { reason: REASON_NO_ROOM, .. } => Diagnosis::Overload,
            Cause::Dropped { .. } => Diagnosis::Keys,
        }
    }

    /// The station is the client, and the access point the server.
    fn blame(self) -> Blame {
        match self {
            Diagnosis::WrongSecret => Blame::Client,
            Diagnosis::Overload | Diagnosis::Refusal => Blame::Server,
            Diagnosis::WrongAccount | Diagnosis::Silence | Diagnosis::Keys => Blame::Unknown,
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Diagnosis::WrongSecret => "Enter the network's passphrase or key on the station again.",
            Diagnosis::WrongAccount => {
                "Check the account and the certificates. The RADIUS server's log has the reason."
            }
            Diagnosis::Overload => "Raise the access point's limit on stations, or add an access point.",
            Diagnosis::Refusal => {
                "Check the access point's log and its list of allowed stations, and that both sides support the same \
                 security and rates."
            }
            Diagnosis::Silence => {
                "Check the signal in both directions (`radiotap.dbm_antsignal`), and the access point's log and its \
                 list of allowed stations."
            }
            Diagnosis::Keys => {
                "Compare the security settings of both sides, and read the access point's log."
            }
        }
    }
}

/// The rule that reports `wifi_failure`.
#[derive(Clone, Default)]
pub(super) struct WifiFailure;

impl Rule for WifiFailure {
    fn on_flowless(&mut self, failures: &FlowlessFailures, cases: &mut Cases) {
        for failure in &failures.wifi {
            add(failure, failures.capture_start, cases);
        }
    }
}

fn add(failure: &JoinFailure, capture_start: Timestamp, cases: &mut Cases) {
    let diagnosis = Diagnosis::of(failure);
    let mut frames = failure.frames.clone();
    frames.extend(failure.recovery.map(|recovery| recovery.frame));
    let end = failure.recovery.map_or(failure.last, |recovery| recovery.time);
    let period = Period::lasting(failure.first - capture_start, (end - failure.first).at_least_zero());
    let mut case = Case {
        blame: diagnosis.blame(),
        variant: diagnosis as u64,
        period: Some(period),
        magnitude: failure.count,
        ..Case::new(&KIND, &frames)
    };
    if failure.recovery.is_some() {
        case.severity = Severity::Warning;
        case.cost = Some(period.length());
        case.least_warning_cost = LEAST_WARNING_COST;
    }
    cases.add(case, |figures| {
        let mut text = describe(failure, figures);
        if diagnosis == Diagnosis::WrongSecret {
            text += " That is what a wrong passphrase or key looks like.";
        }
        if failure.count > 1 {
            text += &format!(" It happened {}.", figures.times("tries", failure.count));
        }
        if failure.recovery.is_some() {
            text +=
                &format!(" The station got past that after {}.", figures.duration("wait", period.length()));
        }
        Wording { text, advice: diagnosis.advice() }
    });
}

/// A sentence or two on what the frames show.
fn describe(failure: &JoinFailure, figures: &mut Figures) -> String {
    let station = format!("station {}", ColonHex(&failure.station));
    let mut access_point = format!("access point {}", ColonHex(&failure.access_point));
    if let Some(ssid) = &failure.ssid {
        access_point += &format!(" (\"{}\")", printable(&String::from_utf8_lossy(ssid)));
    }
    let mut code = |name, names, code: u16| {
        figures.store(name, Quantity::Count(code.into()));
        format!("{name} {}", with_meaning(names, code))
    };
    match failure.cause {
        Cause::Refused { request, status } => {
            let verb = if request == Request::Association { "associate" } else { "authenticate" };
            format!(
                "The {access_point} refused to {verb} the {station}, with {}.",
                code("status", STATUS_CODES, status)
            )
        }
        Cause::Unanswered { request: Request::Key(number), reason } => {
            let ending = match reason {
                Some(reason) => {
                    format!("The connection was ended with {}.", code("reason", REASON_CODES, reason))
                }
                None if number == 2 => {
                    "The access point sent message 1 again, in place of message 3.".to_owned()
                }
                None => "The access point sent it again and again.".to_owned(),
            };
            format!(
                "The four-way handshake between the {station} and the {access_point} got no further than message \
                 {number}. {ending}"
            )
        }
        Cause::Unanswered { request, .. } => {
            let action = match request {
                Request::Association => "asked to associate with",
                Request::SaeConfirm => "sent WPA3's proof of the passphrase to",
                _ => "asked to authenticate with",
            };
            format!(
                "The {station} {action} the {access_point} again and again, and the capture has no answer."
            )
        }
        Cause::LoginRejected => format!("The {access_point} rejected the 802.1X login of the {station}."),
        Cause::Dropped { reason, by_access_point } => {
            let (sender, other) =
                if by_access_point { (access_point, station) } else { (station, access_point) };
            format!(
                "The {sender} ended its connection with the {other}, with {}.",
                code("reason", REASON_CODES, reason)
            )
        }
    }
}
