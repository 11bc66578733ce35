//! The panels of `lab play`: the chart of round trips, the download's chart, and the lines that the user typed.

use ratatui::layout::Rect;

use super::history::{History, Trip};
use crate::base::amount::Unit;
use crate::base::text::{count, counted, duration, rate};
use crate::base::units::TimeDelta;
use crate::lab::echo::EchoTransport::{self, Tcp, Udp};
use crate::tui::screen::{Cut, Line, Screen, span, width};
use crate::tui::theme::{ACCENT, AMBER, BAD, BOLD, DIM, GOOD, PLAIN, WARN};
use crate::tui::widgets::{Plot, draw_legend};
use crate::view::{Chart, Hue, Point, Series, Shape, Viewport};

/// The scale of round trips is at least this many times the shortest, so that a calm link is low on the chart.
const LEAST_SCALE: f64 = 3.0;
/// The columns for a typed line's text, before what became of it.
const TYPED_COLUMNS: u16 = 18;

/// Draws `chart` over the history's window, under a heading with its legend. The y axis reaches `least_top` or more.
fn draw_chart(
    screen: &mut Screen,
    mut area: Rect,
    heading: [&str; 2],
    history: &History,
    chart: &Chart,
    least_top: f64,
) {
    let window = history.window();
    let columns = Plot::columns_in(area).into();
    let mut viewport = Viewport::new(chart, window.start.as_millis()..window.end.as_millis(), columns);
    viewport.y.end = viewport.y.end.max(least_top);
    let [title, note] = heading;
    let rest_of_heading = screen.heading(&mut area, title, note, false);
    draw_legend(screen, rest_of_heading, &viewport);
    Plot::new(screen, area, 0, window, viewport.y.clone(), chart.y_unit).series(screen, &viewport);
}

/// Draws each message's round trip by when it was sent, for both protocols on one scale.
pub(super) fn draw_round_trips(screen: &mut Screen, area: Rect, history: &History) {
    let mut tcp = Series::new("TCP", Hue::Blue, Shape::Stems).with_short_label("TCP");
    let mut udp = Series::new("UDP", Hue::Orange, Shape::Pluses).with_short_label("UDP");
    let mut lost = Series::new("UDP lost", Hue::Red, Shape::Marks('✗')).with_short_label("UDP lost");
    for message in history.recent_messages() {
        let at = |value: TimeDelta| Point::new(message.sent.as_millis(), value.as_millis());
        // A message that TCP still owes has taken at least as long as it has waited, so a stall grows on the chart.
        tcp.push(at(message.trip(Tcp).echoed_after.unwrap_or(history.now - message.sent)));
        match message.trip(Udp) {
            Trip { echoed_after: Some(rtt), .. } => udp.push(at(*rtt)),
            trip if trip.is_lost() => lost.push(at(TimeDelta::ZERO)),
            _ => {}
        }
    }
    let shortest = udp.points().iter().map(|point| point.y).reduce(f64::min).unwrap_or_default();
    // The first series is drawn over the others.
    let chart = Chart::new(Unit::Time, Unit::Time, vec![udp, lost, tcp]);
    draw_chart(screen, area, ["Round trip of each message", ""], history, &chart, shortest * LEAST_SCALE);
}

/// A line for each protocol, on how it is doing.
pub(super) fn tallies(history: &History) -> [Line; 2] {
    let tcp = history.tally(Tcp);
    let mut tcp_line = vec![
        span(ACCENT.patch(BOLD), "TCP "),
        span(PLAIN, format!("{} back in order, {} hit by a loss", count(tcp.echoed), count(tcp.hit))),
    ];
    let owed = history.owed_by_tcp();
    if let Some(oldest) = owed.first().filter(|oldest| oldest.trip(Tcp).is_lost()) {
        let behind = count(owed.len() as u64 - 1);
        tcp_line
            .push(span(WARN, format!("  stalled {}, {behind} waiting", duration(history.now - oldest.sent))));
    }
    let udp = history.tally(Udp);
    let udp_line = vec![
        span(AMBER.patch(BOLD), "UDP "),
        span(PLAIN, format!("{} back, {} out of order, ", count(udp.echoed), count(udp.reordered))),
        span(if udp.hit > 0 { BAD } else { PLAIN }, format!("{} lost for good", count(udp.hit))),
    ];
    [tcp_line, udp_line]
}

/// Draws the download's congestion window and the link's queue, both in packets.
pub(super) fn draw_download(screen: &mut Screen, area: Rect, history: &History, is_running: bool) {
    let mut cwnd = Series::new("cwnd", Hue::Green, Shape::Trace('•')).with_short_label("cwnd");
    let mut queue = Series::new("queue", Hue::Purple, Shape::Stems).with_short_label("queue");
    for sample in &history.download {
        if let Some(segments) = sample.cwnd {
            cwnd.push(Point::new(sample.time.as_millis(), segments.into()));
        }
        queue.push(Point::new(sample.time.as_millis(), sample.queue_frames.into()));
    }
    let note = match history.download.back() {
        Some(latest) if is_running => format!(
            "{}, cwnd {}, {} queued",
            rate(history.download_rate().unwrap_or_default()),
            latest.cwnd.map_or("unknown".to_owned(), |segments| count(segments.into())),
            counted(latest.queue_frames.into(), "packet"),
        ),
        _ => "stopped".to_owned(),
    };
    let chart = Chart::new(Unit::Time, Unit::Count, vec![cwnd, queue]);
    draw_chart(screen, area, ["Download", &note], history, &chart, 1.0);
}

/// Draws the latest lines that the user typed, one to a row, each with what became of it on the way to the server.
pub(super) fn draw_typed(screen: &mut Screen, area: Rect, history: &History) {
    let first_shown = history.typed.len().saturating_sub(area.height.into());
    for (mut row, (number, text)) in area.rows().zip(&history.typed[first_shown..]) {
        let Some(message) = history.messages.get(*number) else { continue };
        let fates =
            [Tcp, Udp].map(|transport| fate(transport, message.trip(transport), history.now - message.sent));
        let fates = fates.join(&span(PLAIN, "  "));
        let text_columns = row.width.saturating_sub(width(&fates) + 1).max(TYPED_COLUMNS);
        let used =
            screen.text(Rect { width: text_columns.min(row.width), ..row }, PLAIN, &format!("“{text}”"));
        row.cut_left(used.max(TYPED_COLUMNS) + 1);
        screen.line(row, &fates);
    }
}

/// What became of a typed line over `transport`, `age` after it was sent.
fn fate(transport: EchoTransport, trip: &Trip, age: TimeDelta) -> Line {
    let (style, text) = match (trip.arrived_after, trip.losses_there, transport) {
        (Some(time), 0, _) => (GOOD, format!("arrived in {}", duration(time))),
        (Some(time), losses, _) => (WARN, format!("arrived in {}, try {}", duration(time), losses + 1)),
        (None, 0, _) => (DIM, format!("on its way, {}", duration(age))),
        (None, _, Tcp) => (WARN, format!("lost, resending, {}", duration(age))),
        (None, _, Udp) => (BAD, "lost".to_owned()),
    };
    vec![span(BOLD, format!("{} ", transport.name())), span(style, text)]
}
