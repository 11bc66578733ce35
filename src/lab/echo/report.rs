//! The results of an echo experiment: a document for the terminal and the web page, JSON, and CSV.

use std::io::{self, Write};
use std::net::SocketAddr;

use super::{EchoMessage, EchoRun, EchoSummary, Percentiles, Settings};
use crate::base::amount::Unit;
use crate::base::text::{count, percent};
use crate::base::units::TimeDelta;
use crate::view::{
    Block, Cell, Chart, Diagram, Document, Heading, Hue, Point, Prose, Section, Series, Shape, Table, Tone,
    Value,
};

const CHART_CAPTION: &str = "Each message's round trip, against when it was sent. After a loss TCP holds later \
                             messages back until the resend arrives; UDP loses the one and delivers the rest on time.";

/// A row of the table of figures: its label, and what gives its cell for one protocol.
type FigureRow = (&'static str, fn(&EchoSummary) -> Cell);

const FIGURE_ROWS: &[FigureRow] = &[
    ("Set-up", |summary| time_cell(summary.setup_ms)),
    ("Sent", |summary| Value::Count(summary.sent).into()),
    ("Delivered", |summary| Value::Count(summary.delivered).into()),
    ("Lost", |summary| loss_cell(Some(summary.lost), summary.sent)),
    ("  on the way there", |summary| loss_cell(summary.lost_to_server, summary.sent)),
    ("  on the way back", |summary| {
        let replies_sent = summary.sent - summary.lost_to_server.unwrap_or(0);
        loss_cell(summary.lost_from_server, replies_sent)
    }),
    ("Reordered", |summary| Value::Count(summary.reordered).into()),
    ("Duplicated", |summary| Value::Count(summary.duplicated).into()),
    ("Reads", |summary| Value::Count(summary.reads).into()),
    ("Round trip, least", |summary| rtt_cell(summary, |rtt| rtt.min)),
    ("  median", |summary| rtt_cell(summary, |rtt| rtt.p50)),
    ("  95th percentile", |summary| rtt_cell(summary, |rtt| rtt.p95)),
    ("  99th percentile", |summary| rtt_cell(summary, |rtt| rtt.p99)),
    ("  most", |summary| rtt_cell(summary, |rtt| rtt.max)),
];

fn unknown_cell() -> Cell {
    Cell::from(Value::Unknown).shown_as("unknown")
}

fn time_cell(millis: Option<f64>) -> Cell {
    match millis {
        Some(millis) => TimeDelta::from_secs_f64(millis / 1e3).into(),
        None => unknown_cell(),
    }
}

fn rtt_cell(summary: &EchoSummary, percentile: fn(Percentiles) -> f64) -> Cell {
    time_cell(summary.rtt_ms.map(percentile))
}

/// A number of lost messages, with its share of those `sent` unless it is zero.
fn loss_cell(lost: Option<u64>, sent: u64) -> Cell {
    match lost {
        None => unknown_cell(),
        Some(0) => Value::Count(0).into(),
        Some(lost) => {
            let label = format!("{} ({})", count(lost), percent(lost as f64 / sent as f64));
            Cell::from(Value::Count(lost)).shown_as(label)
        }
    }
}

/// The figures side by side, with a column for each protocol.
fn figures_table(runs: &[EchoRun]) -> Table {
    let summaries: Vec<_> = runs.iter().map(EchoRun::summary).collect();
    let mut headings = vec![Heading::left("")];
    headings.extend(runs.iter().map(|run| Heading::right(run.transport.name())));
    let rows = FIGURE_ROWS.iter().map(|&(label, cell_of)| {
        let mut row = vec![Cell::from(label)];
        row.extend(summaries.iter().map(cell_of));
        row
    });
    Table::new(headings, rows)
}

/// Each message's round trip against when it was sent. One that had no reply is marked at zero.
fn rtt_chart(runs: &[EchoRun]) -> Chart {
    let mut series = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let name = run.transport.name();
        let hue = Hue::nth(index);
        let shape = if index == 0 { Shape::Dots } else { Shape::Pluses };
        let mut answered = Series::new(name, hue, shape).with_short_label(name);
        let mut unanswered =
            Series::new(format!("{name}, no reply"), hue, Shape::Marks('×')).with_short_label("no reply");
        for message in &run.messages {
            let sent_ms = message.sent.as_millis();
            match message.rtt() {
                Some(rtt) => answered.push(Point::new(sent_ms, rtt.as_millis())),
                None => unanswered.push(Point::new(sent_ms, 0.0)),
            }
        }
        answered.thin();
        unanswered.thin();
        series.extend([answered, unanswered]);
    }
    Chart {
        caption: CHART_CAPTION.to_owned(),
        x_title: "When the message was sent".to_owned(),
        y_title: "Round-trip time".to_owned(),
        ..Chart::new(Unit::Time, Unit::Time, series)
    }
}

/// The report for people: what was sent, what went wrong, the figures, and a chart of the round trips.
pub(crate) fn document(server: SocketAddr, settings: &Settings, runs: &[EchoRun]) -> Document {
    let mut description = format!("messages of {} bytes, {} apart", settings.size.0, settings.interval);
    if let Some(first) = runs.first() {
        description = format!("{} · {description}", first.start.to_the_second());
    }
    let mut lead = vec![Block::aside(description)];
    for run in runs {
        if let Some(error) = &run.error {
            let notice = Prose::default().strong(format!("{}: ", run.transport.name())).text(error);
            lead.push(Block::Notice(Tone::Bad, notice));
        }
    }
    let sections = vec![
        Section::new("Figures", vec![Block::Table(figures_table(runs))]),
        Section::new("Round-trip time", vec![Diagram::Chart(rtt_chart(runs)).into()]),
    ];
    Document { title: format!("Echo to {server}").into(), subtitle: None, lead, sections }
}

/// Writes the settings and each protocol's figures as JSON, whose keys are released.
pub(crate) fn write_json(
    server: SocketAddr,
    settings: &Settings,
    runs: &[EchoRun],
    mut out: impl Write,
) -> io::Result<()> {
    let summaries: Vec<_> = runs.iter().map(EchoRun::summary).collect();
    let report = serde_json::json!({
        "server": server,
        "count": settings.count.0,
        "size_bytes": settings.size.0,
        "interval_ms": settings.interval.0.as_millis(),
        "results": summaries,
    });
    writeln!(out, "{report:#}")?;
    out.flush()
}

/// The word in the CSV's `fate` column.
fn fate_of(message: &EchoMessage) -> &'static str {
    match message.reached_server {
        _ if message.replied.is_some() => "delivered",
        Some(false) => "lost_to_server",
        Some(true) => "lost_from_server",
        None => "lost",
    }
}

/// Writes a row of CSV for each message. The columns are released.
pub(crate) fn write_csv(runs: &[EchoRun], mut out: impl Write) -> io::Result<()> {
    writeln!(out, "protocol,message,sent_ms,rtt_ms,fate,reordered,duplicates")?;
    for run in runs {
        let protocol = run.transport.name().to_lowercase();
        for (number, message) in (1..).zip(&run.messages) {
            let sent_ms = message.sent.as_millis();
            let rtt_ms = message.rtt().map(|rtt| format!("{:.3}", rtt.as_millis())).unwrap_or_default();
            let fate = fate_of(message);
            let EchoMessage { reordered, duplicates, .. } = message;
            writeln!(out, "{protocol},{number},{sent_ms:.3},{rtt_ms},{fate},{reordered},{duplicates}")?;
        }
    }
    out.flush()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lab::echo::EchoTransport;
    use crate::render::{self, page::Page};

    /// Four messages over UDP: two are answered after 20 ms, one is lost each way.
    fn lossy_run() -> EchoRun {
        let mut run = EchoRun::new(EchoTransport::Udp);
        for (index, (reached_server, is_answered)) in
            (0..).zip([(true, true), (false, false), (true, false), (true, true)])
        {
            let sent = TimeDelta::millis(10 * index);
            let replied = is_answered.then_some(sent + TimeDelta::millis(20));
            run.messages.push(EchoMessage {
                sent,
                replied,
                reached_server: Some(reached_server),
                ..EchoMessage::default()
            });
        }
        run
    }

    #[test]
    fn loss_on_the_way_back_is_a_share_of_the_replies_sent() {
        let table = figures_table(&[lossy_run()]);
        let figure = |label: &str| {
            let row = table.rows.iter().find(|row| row[0].to_string().trim() == label).unwrap();
            row[1].to_string()
        };
        assert_eq!(figure("Lost"), "2 (50%)");
        assert_eq!(figure("on the way there"), "1 (25%)");
        assert_eq!(figure("on the way back"), "1 (33%)");
        assert_eq!(figure("median"), "20.0 ms");
        assert_eq!(figure("Set-up"), "unknown");
    }

    #[test]
    fn a_terminal_tells_the_protocols_apart_without_colour() {
        let mut tcp = EchoRun::new(EchoTransport::Tcp);
        tcp.messages.push(EchoMessage { replied: Some(TimeDelta::millis(50)), ..EchoMessage::default() });
        let mut page = Page::new(80);
        render::text::block(&mut page, &Diagram::Chart(rtt_chart(&[tcp, lossy_run()])).into());
        let text = page.into_plain_text();
        assert!(text.contains("• TCP  + UDP  × no reply"), "{text}");
    }

    #[test]
    fn the_chart_has_a_point_for_every_message() {
        let chart = rtt_chart(&[lossy_run()]);
        assert_eq!(chart.series[0].points(), [Point::new(0.0, 20.0), Point::new(30.0, 20.0)]);
        assert_eq!(chart.series[1].points(), [Point::new(10.0, 0.0), Point::new(20.0, 0.0)]);
    }
}
