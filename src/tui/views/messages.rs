//! The tables of DNS lookups, HTTP exchanges and TLS handshakes, and the waterfall of where their time went.

use ratatui::style::Style;
use ratatui::text::Span;

use super::table::{Column, Key, Listed, Phase, column};
use super::{Link, Subject};
use crate::metrics::messages::{DnsRecord, HttpRecord, TlsRecord};
use crate::metrics::{Step, Timing};
use crate::page::{UNKNOWN, or_unknown};
use crate::report::Report;
use crate::report::text::frame_list;
use crate::text::{bytes, count, counted, duration, percent};
use crate::tui::keys::Action;
use crate::tui::rows::Scope;
use crate::tui::screen::{Line, span, wrap};
use crate::tui::theme::{ACCENT, AMBER, BAD, BOLD, DIM, GOOD, PLAIN, VIOLET, WARN};
use crate::tui::widgets::Fit::{Address, Left, Right, Shrinks};
use crate::units::{self, FrameNo};

const LABEL_COLUMNS: usize = 11;

fn first(frames: &[FrameNo]) -> FrameNo {
    frames.first().copied().unwrap_or_default()
}

const fn frame_column<T: Listed>() -> Column<T> {
    column(
        "Frame",
        Right,
        0,
        |record| span(DIM, record.first_frame().to_string()),
        |record| Key::Number(record.first_frame().0.into()),
    )
}

fn time(time: Option<units::Span>) -> Span<'static> {
    span(PLAIN, or_unknown(time, duration))
}

/// A label with its text wrapped beside it.
fn fact(lines: &mut Vec<Line>, columns: u16, label: &str, style: Style, text: &str) {
    for (index, line) in wrap(text, columns.saturating_sub(LABEL_COLUMNS as u16)).into_iter().enumerate() {
        lines.push(vec![
            span(DIM, format!("{:LABEL_COLUMNS$}", if index == 0 { label } else { "" })),
            span(style, line),
        ]);
    }
}

fn step_style(label: &str) -> Style {
    match label {
        "DNS lookup" | "TLS handshake" => VIOLET,
        "TCP connect" | "Round trip" => GOOD,
        "Server" | "Network and server" => WARN,
        "Client idle" => DIM,
        _ => ACCENT,
    }
}

/// Bars that each start where the last one ended.
fn waterfall(lines: &mut Vec<Line>, columns: u16, timing: &Timing) {
    let steps = timing.steps();
    let Some(longest) = steps.iter().map(|step| step.time).max() else { return };
    let labels = steps.iter().map(|step| step.label.len()).max().unwrap_or(0).max(LABEL_COLUMNS - 1);
    let room = usize::from(columns).saturating_sub(labels + 19).max(4);
    let share = |time: units::Span| time.as_secs() / timing.total.as_secs();
    let column = |time| (share(time) * room as f64).round() as usize;
    lines.push(Line::new());
    for step in steps {
        let (from, to) = (column(step.start), column(step.start + step.time));
        let figures =
            format!("{:labels$} {:>8} {:>5}  ", step.label, duration(step.time), percent(share(step.time)));
        let bar = if to > from { "█".repeat(to - from) } else { "▏".to_owned() };
        let style = if step.time == longest { BOLD } else { PLAIN };
        lines.push(vec![
            span(style, figures),
            span(DIM, "·".repeat(from)),
            span(step_style(step.label), bar),
        ]);
    }
    lines.push(vec![span(BOLD, format!("{:labels$} {:>8}", "Total", duration(timing.total)))]);
}

fn phases(start: units::Span, timing: &Timing) -> Vec<Phase> {
    let phase = |step: Step| (start + step.start..start + step.start + step.time, step_style(step.label));
    timing.steps().into_iter().map(phase).collect()
}

fn answer_style(lookup: &DnsRecord) -> Style {
    match lookup.rcode.as_deref() {
        Some("NOERROR") => PLAIN,
        _ => {
            if lookup.is_unicast {
                BAD
            } else {
                DIM
            }
        }
    }
}

impl Listed for DnsRecord {
    const NAME: &str = "DNS lookups";
    const KEPT: &str = "slowest";
    const KEYS: &[(Action, &str)] = &[(Action::Flow, "flow")];
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        frame_column(),
        column("Name", Shrinks(20), 0, |d| span(PLAIN, d.name.clone()), |d| Key::text(Some(&d.name))),
        column("Type", Left, 1, |d| span(AMBER, d.kind.clone()), |d| Key::text(Some(&d.kind))),
        column("Answer", Shrinks(20), 0, |d| span(answer_style(d), d.outcome()), |d| Key::Text(d.outcome())),
        column("Server", Address(15), 3, |d| span(DIM, d.server.to_string()), |d| Key::Address(d.server, 0)),
        column("Retries", Right, 2, |d| span(if d.retries > 0 { WARN } else { DIM }, d.retries.to_string()), |d| Key::Number(d.retries.into())),
        column("Latency", Right, 0, |d| time(d.latency), |d| Key::time(d.latency)),
    ];

    fn all(report: &Report) -> (&[Box<Self>], u64) {
        (&report.dns, report.capture.counts.dns_lookups)
    }

    fn first_frame(&self) -> FrameNo {
        first(&self.frames)
    }

    fn subject(&self) -> Subject {
        Subject { flow: Some(self.flow), frame: Some(self.first_frame()) }
    }

    fn packets(&self) -> Link {
        Link::Packets(Scope::Frames(format!("Lookup of {}", self.name), self.frames.clone()), None)
    }

    fn detail(&self, _: &Report, columns: u16) -> (String, Vec<Line>) {
        let mut lines = Vec::new();
        let retries = if self.retries > 0 {
            format!(", with {}", counted(self.retries.into(), "retry"))
        } else {
            String::new()
        };
        fact(
            &mut lines,
            columns,
            "Asked",
            PLAIN,
            &format!("{} → {} by {}{retries}", self.client, self.server, self.protocol),
        );
        let after = self.latency.map(|latency| format!(" after {}", duration(latency))).unwrap_or_default();
        let outcome =
            format!("{}{after}; {}", self.rcode.as_deref().unwrap_or("never"), frame_list(&self.frames));
        fact(&mut lines, columns, "Answered", answer_style(self), &outcome);
        for answer in &self.answers {
            fact(
                &mut lines,
                columns,
                &answer.kind,
                PLAIN,
                &format!("{} → {}, for {} s", answer.name, answer.data, count(answer.ttl.into())),
            );
        }
        (format!("{} {}", self.kind, self.name), lines)
    }

    fn phases(&self) -> Vec<Phase> {
        vec![(self.start..self.start + self.latency.unwrap_or_default(), VIOLET)]
    }
}

fn status(exchange: &HttpRecord) -> Span<'static> {
    let style = match exchange.status {
        Some(400..) => BAD,
        Some(200..300) => GOOD,
        _ => PLAIN,
    };
    span(style, or_unknown(exchange.status, |status| status.to_string()))
}

fn body(exchange: &HttpRecord) -> String {
    let is_partial = exchange.body_bytes.is_some() && !exchange.complete;
    format!("{}{}", if is_partial { "≥" } else { "" }, or_unknown(exchange.body_bytes, bytes))
}

impl Listed for HttpRecord {
    const NAME: &str = "HTTP exchanges";
    const KEPT: &str = "slowest";
    const KEYS: &[(Action, &str)] =
        &[(Action::Segments, "segments"), (Action::Flow, "flow"), (Action::Stream, "stream")];
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        frame_column(),
        column("Method", Shrinks(7), 1, |h| span(AMBER, h.method.clone().unwrap_or(UNKNOWN.into())), |h| Key::text(h.method.as_deref())),
        column("URL", Shrinks(28), 0, |h| span(PLAIN, h.url()), |h| Key::Text(h.url())),
        column("Status", Right, 0, status, |h| Key::number(h.status.map(u64::from))),
        column("Body", Right, 2, |h| span(PLAIN, body(h)), |h| Key::number(h.body_bytes)),
        column("Segs", Right, 4, |h| span(PLAIN, or_unknown(h.segments, |n| count(n.into()))), |h| Key::number(h.segments.map(u64::from))),
        column("Server", Right, 3, |h| time(h.latency.and(h.timing.server)), |h| Key::time(h.latency.and(h.timing.server))),
        column("Total", Right, 0, |h| time(h.latency.and(Some(h.timing.total))), |h| Key::time(h.latency.and(Some(h.timing.total)))),
    ];

    fn all(report: &Report) -> (&[Box<Self>], u64) {
        (&report.http, report.capture.counts.http_exchanges)
    }

    fn first_frame(&self) -> FrameNo {
        first(&self.frames)
    }

    fn subject(&self) -> Subject {
        Subject { flow: Some(self.flow), frame: Some(self.first_frame()) }
    }

    fn packets(&self) -> Link {
        Link::Packets(Scope::Flow(self.flow), Some(self.first_frame()))
    }

    fn detail(&self, _: &Report, columns: u16) -> (String, Vec<Line>) {
        let mut lines = Vec::new();
        let kind = self.content_type.iter().chain(&self.content_encoding).map(|word| format!(", {word}"));
        let answer = match self.status {
            Some(status) => format!(
                "{status}, {} in {}{}",
                body(self),
                counted(self.segments.unwrap_or(0).into(), "segment"),
                kind.collect::<String>()
            ),
            None => "not in the capture".to_owned(),
        };
        fact(&mut lines, columns, "Response", status(self).style, &answer);
        if self.missing_bytes > 0 {
            fact(
                &mut lines,
                columns,
                "Missing",
                WARN,
                &format!("{} were not captured", bytes(self.missing_bytes)),
            );
        }
        waterfall(&mut lines, columns, &self.timing);
        lines.push(Line::new());
        fact(&mut lines, columns, "URL", PLAIN, &self.url());
        fact(
            &mut lines,
            columns,
            "Server",
            PLAIN,
            &format!("{}; flow {}, {}", self.server, self.flow, frame_list(&self.frames)),
        );
        (format!("{} {}", self.method.as_deref().unwrap_or(UNKNOWN), self.url()), lines)
    }

    fn phases(&self) -> Vec<Phase> {
        phases(self.start, &self.timing)
    }
}

fn outcome(handshake: &TlsRecord) -> Span<'static> {
    match handshake.alerts.iter().find(|alert| alert.fatal) {
        Some(alert) => span(BAD, alert.description.clone()),
        None => span(
            PLAIN,
            handshake.cipher_suite.as_deref().unwrap_or(UNKNOWN).trim_start_matches("TLS_").to_owned(),
        ),
    }
}

impl Listed for TlsRecord {
    const NAME: &str = "TLS handshakes";
    const KEPT: &str = "slowest";
    const KEYS: &[(Action, &str)] = &[(Action::Flow, "flow"), (Action::Stream, "stream")];
    #[rustfmt::skip]
    const COLUMNS: &[Column<Self>] = &[
        frame_column(),
        column("Server", Shrinks(21), 0, |t| span(PLAIN, t.peer()), |t| Key::Text(t.peer())),
        column("Version", Left, 1, |t| span(AMBER, t.version.clone().unwrap_or(UNKNOWN.into())), |t| Key::text(t.version.as_deref())),
        column("Cipher", Shrinks(18), 2, outcome, |t| Key::text(Some(&outcome(t).content))),
        column("ALPN", Shrinks(8), 4, |t| span(PLAIN, t.alpn.clone().unwrap_or_default()), |t| Key::text(t.alpn.as_deref())),
        column("Handshake", Right, 0, |t| time(t.handshake), |t| Key::time(t.handshake)),
        column("Total", Right, 3, |t| time(Some(t.timing.total)), |t| Key::time(Some(t.timing.total))),
    ];

    fn all(report: &Report) -> (&[Box<Self>], u64) {
        (&report.tls, report.capture.counts.tls_handshakes)
    }

    fn first_frame(&self) -> FrameNo {
        first(&self.frames)
    }

    fn subject(&self) -> Subject {
        Subject { flow: Some(self.flow), frame: Some(self.first_frame()) }
    }

    fn packets(&self) -> Link {
        Link::Packets(Scope::Flow(self.flow), Some(self.first_frame()))
    }

    fn detail(&self, _: &Report, columns: u16) -> (String, Vec<Line>) {
        let mut lines = Vec::new();
        for alert in &self.alerts {
            let words = format!("{} from the {}, in frame {}", alert.description, alert.from, alert.frame);
            fact(&mut lines, columns, "Alert", if alert.fatal { BAD } else { PLAIN }, &words);
        }
        let turns = counted(self.turns as u64, if self.decrypted { "turn" } else { "encrypted turn" });
        let resumed = if self.resumed == Some(true) { ", resumed" } else { "" };
        fact(
            &mut lines,
            columns,
            "Connection",
            PLAIN,
            &format!("{}{resumed}; timed by its handshake and {turns}", self.server),
        );
        waterfall(&mut lines, columns, &self.timing);
        lines.push(Line::new());
        fact(&mut lines, columns, "Cipher", PLAIN, self.cipher_suite.as_deref().unwrap_or_default());
        if let Some(reason) = self.undecrypted_reason {
            fact(&mut lines, columns, "Encrypted", DIM, &format!("({}) {}", reason.label(), reason.advice()));
        }
        fact(&mut lines, columns, "Offered", PLAIN, &self.alpn_offered.join(", "));
        if let Some(certificate) = &self.certificate {
            fact(&mut lines, columns, "Subject", PLAIN, &certificate.subject);
            fact(&mut lines, columns, "Issuer", PLAIN, &certificate.issuer);
            let dates = format!(
                "{} to {}",
                certificate.not_before.to_the_second(),
                certificate.not_after.to_the_second()
            );
            fact(&mut lines, columns, "Valid", PLAIN, &dates);
        }
        (self.peer(), lines)
    }

    fn phases(&self) -> Vec<Phase> {
        phases(self.start, &self.timing)
    }
}
