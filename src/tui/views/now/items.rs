//! What the view of the present lists, how each item reads, and where it leads.

use std::net::SocketAddr;

use ratatui::style::Style;

use crate::base::text::{bytes, counted, duration};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta, Timestamp};
use crate::findings::{Blame, Finding, FindingKind, ServerAddress};
use crate::metrics::flow::{ConnectionState, FlowRecord};
use crate::proto::transaction::Transaction;
use crate::report::now::{Now, over_for};
use crate::report::tables::TableRow;
use crate::report::{Hang, words};
use crate::tui::capture::Capture;
use crate::tui::rows::FrameSet;
use crate::tui::screen::{Line, span};
use crate::tui::theme::{self, BAD, DIM, PLAIN, WARN};
use crate::tui::views::table::details;
use crate::tui::views::{Link, Subject, findings};

/// One row that can be selected.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Hang(&'a Hang),
    Finding(&'a Finding),
    Failure(&'a dyn Transaction),
    Flow(&'a FlowRecord),
}

/// By this the same item is found again a moment later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ItemId {
    Hang(SocketAddr),
    Finding(&'static FindingKind, Blame, Option<ServerAddress>, Option<FrameNo>),
    Failure(FlowId, Option<FrameNo>),
    Flow(FlowId),
}

impl ItemId {
    /// Whether it stands for the same trouble as `other`, although with other requests.
    pub(super) fn is_like(self, other: ItemId) -> bool {
        match (self, other) {
            (
                ItemId::Finding(kind, blame, server, _),
                ItemId::Finding(other_kind, other_blame, other_server, _),
            ) => (kind, blame, server) == (other_kind, other_blame, other_server),
            _ => false,
        }
    }
}

/// What is wrong: the requests that hang, the findings of the present, and then those that are over.
pub(super) fn troubles(now: &Now) -> Vec<Item<'_>> {
    let findings = now.report.findings.iter().chain(&now.past_findings);
    now.hangs.iter().map(Item::Hang).chain(findings.map(Item::Finding)).collect()
}

impl Item<'_> {
    pub(super) fn id(self) -> ItemId {
        match self {
            Item::Hang(hang) => ItemId::Hang(hang.server),
            Item::Finding(finding) => {
                ItemId::Finding(finding.kind, finding.blame, finding.server, finding.frames.first().copied())
            }
            Item::Failure(failure) => ItemId::Failure(failure.common().flow, failure.common().first_frame()),
            Item::Flow(flow) => ItemId::Flow(flow.id),
        }
    }

    /// Its row at the time `now` of a capture that began at `start`.
    pub(super) fn line(self, now: TimeDelta, start: Timestamp) -> Line {
        let clock = |time: TimeDelta| span(DIM, format!("{} ", (start + time).time_of_day()));
        match self {
            Item::Hang(hang) => {
                let figures =
                    format!("  {}, up to {}", counted(hang.count, "request"), duration(hang.waited));
                let cause = hang.waits_for.map(|server| format!("; waits for {server}?")).unwrap_or_default();
                vec![span(WARN.bold(), format!("! Hanging at {}", hang.server)), span(DIM, figures + &cause)]
            }
            Item::Finding(finding) => finding_line(finding, now),
            Item::Failure(failure) => {
                let common = failure.common();
                vec![
                    clock(failure.period().end),
                    span(BAD, format!("{} ", failure.result())),
                    span(DIM, format!("{} ", common.server)),
                    span(PLAIN, failure.describe()),
                ]
            }
            Item::Flow(flow) => {
                let ends = format!("{} {} → {}", words::protocol(flow), flow.client.ip, flow.server);
                let mut line = vec![
                    clock(flow.start),
                    span(PLAIN, ends),
                    span(DIM, format!("  {}", bytes(flow.bytes()))),
                ];
                if let Some(
                    state @ (ConnectionState::Refused | ConnectionState::Unanswered | ConnectionState::Reset),
                ) = flow.state
                {
                    line.push(span(WARN, format!("  {}", words::state(state))));
                }
                line.extend(words::processes(flow).map(|names| span(DIM, format!("  {names}"))));
                line
            }
        }
    }

    /// What is shown under its row while it is selected.
    pub(super) fn explanation(self, now: TimeDelta) -> Option<(Style, String)> {
        match self {
            Item::Hang(hang) => Some((
                PLAIN,
                format!(
                    "{} has had no answer for {}, in flow {}.",
                    hang.request,
                    duration(hang.waited),
                    hang.flow
                ),
            )),
            Item::Finding(finding) => {
                Some((if over_for(finding, now).is_some() { DIM } else { PLAIN }, finding.text.clone()))
            }
            Item::Failure(_) | Item::Flow(_) => None,
        }
    }

    /// Where Enter leads.
    pub(super) fn link(self) -> Option<Link> {
        match self {
            Item::Hang(hang) => Some(Link::Packets(FrameSet::Flow(hang.flow), hang.frames.first().copied())),
            Item::Finding(finding) => findings::evidence(finding),
            Item::Failure(failure) => details::packets_link(TableRow::Transaction(failure)),
            Item::Flow(flow) => details::packets_link(TableRow::Flow(flow)),
        }
    }

    pub(super) fn subject(self, capture: &Capture) -> Subject {
        match self {
            Item::Hang(hang) => Subject { flow: Some(hang.flow), frame: hang.frames.first().copied() },
            Item::Finding(finding) => findings::subject_of(finding, capture),
            Item::Failure(failure) => {
                Subject { flow: Some(failure.common().flow), frame: failure.common().first_frame() }
            }
            Item::Flow(flow) => Subject { flow: Some(flow.id), frame: None },
        }
    }

    /// The display filter for the service or the flow that it is about.
    pub(super) fn filter(self) -> Option<String> {
        match self {
            Item::Hang(hang) => Some(Link::service_filter(hang.server)),
            Item::Finding(finding) => findings::filter_for(finding),
            Item::Failure(failure) => Some(Link::service_filter(failure.common().server)),
            Item::Flow(flow) => Some(Link::flow_filter(flow.id)),
        }
    }

    pub(super) fn period(self, now: TimeDelta) -> Option<Period> {
        match self {
            Item::Hang(hang) => Some(Period { start: now - hang.waited, end: now }),
            Item::Finding(finding) => findings::period(finding),
            Item::Failure(failure) => Some(failure.period()),
            Item::Flow(flow) => Some(flow.period()),
        }
    }
}

/// A finding with its time. One that is over is dim.
fn finding_line(finding: &Finding, now: TimeDelta) -> Line {
    let (sign, style) = theme::severity(finding.severity);
    let mut title = format!("{sign} {}", finding.headline());
    if let Some(place) = finding.blame.place().filter(|_| finding.server.is_none()) {
        title += &format!(" {place}");
    }
    let ago = |time: TimeDelta| format!("{:.0} s ago", (now - time).at_least_zero().as_secs());
    match finding.end {
        Some(end) if over_for(finding, now).is_some() => {
            vec![span(DIM, format!("{title}  ended {}", ago(end)))]
        }
        Some(end) => vec![span(style.bold(), title), span(DIM, format!("  last seen {}", ago(end)))],
        None => vec![span(style.bold(), title)],
    }
}
