//! The top of the view of the present: its verdict, and its figures second by second.

use ratatui::layout::Rect;

use crate::base::text::{counted, duration, per_second, percent, rate};
use crate::base::units::TimeDelta;
use crate::render::page::style_of;
use crate::report::now::{LAST_MINUTE, Now, OVER_AFTER};
use crate::report::{Pulse, Verdict};
use crate::tui::screen::{Cut, Line, Screen, span};
use crate::tui::theme::{self, ACCENT, AMBER, BAD, GOOD, VIOLET, WARN};
use crate::tui::widgets::Strip;

pub(super) const STRIP_COUNT: u16 = 6;

/// How the traffic is faring, in one line.
pub(super) fn verdict(now: &Now) -> Line {
    let verdict = now.report.verdict();
    let when = if now.is_past { "then" } else { "now" };
    if let Some(hang) = now.hangs.first().filter(|_| verdict != Verdict::Failing) {
        let text = format!(
            "{} has left {} waiting, for up to {}.",
            hang.server,
            counted(hang.count, "request"),
            duration(hang.waited)
        );
        return vec![span(WARN.bold(), format!("Hanging {when}: ")), span(WARN, text)];
    }
    let style = theme::of_page(style_of(verdict.tone()));
    let reason = if now.report.capture.packets == 0 {
        format!("there has been no packet for {:.0} s.", now.period.length().min(OVER_AFTER).as_secs())
    } else {
        now.report.verdict_reason()
    };
    vec![span(style.bold(), format!("{} {when}: ", verdict.word())), span(style, reason)]
}

/// A length of time in whole seconds, unless it is shorter than one.
fn roughly(length: TimeDelta) -> String {
    if length < TimeDelta::secs(1) { duration(length) } else { format!("{:.0} s", length.as_secs()) }
}

/// Draws the strips under a heading, each `rows_each` high.
pub(super) fn draw(screen: &mut Screen, area: &mut Rect, now: &Now, rows_each: u16) {
    let length = now.period.length();
    let title =
        if length >= LAST_MINUTE { "Last minute".to_owned() } else { format!("Last {}", roughly(length)) };
    let note = format!("· a bar a second; figures of the last {}", roughly(now.latest_length()));
    screen.heading(area, &title, &note, false);

    let latest_secs = now.latest_length().as_secs();
    // A value is made from a pulse and the seconds that it covers.
    let strip = |name, style, show, value_of: fn(&Pulse, f64) -> Option<f64>| {
        // The bars keep their places as the first minute fills.
        let mut values = vec![None; (LAST_MINUTE.as_secs() as usize).saturating_sub(now.seconds.len())];
        values.extend(now.seconds.iter().map(|second| value_of(second, 1.0)));
        Strip {
            name,
            values,
            current: value_of(&now.latest, latest_secs).filter(|value| value.is_finite()),
            show,
            style,
        }
    };
    let as_time: fn(f64) -> String = |secs| duration(TimeDelta::from_secs_f64(secs));
    let strips = [
        strip("Rate", ACCENT, rate as fn(f64) -> String, |pulse, secs| Some(pulse.bytes as f64 * 8.0 / secs)),
        strip("RTT", VIOLET, as_time, |pulse, _| pulse.rtt.p50.map(TimeDelta::as_secs)),
        strip("Loss", WARN, percent, |pulse, _| pulse.loss_share()),
        strip("Requests", GOOD, per_second, |pulse, secs| Some(pulse.requests as f64 / secs)),
        strip("Failed", BAD, per_second, |pulse, secs| Some(pulse.failed as f64 / secs)),
        strip("95% took", AMBER, as_time, |pulse, _| pulse.latency.p95.map(TimeDelta::as_secs)),
    ];
    for strip in strips {
        strip.draw(screen, area.cut_top(rows_each));
    }
}
