//! Two runs side by side, for people: what changed in sentences, and then each service's figures.

use super::samples::MAX_SERVERS;
use super::spread::{Change, Share};
use super::{Diff, RequestFigures, RunSummary, ServiceDiff, ServiceFigures};
use crate::base::text::{count, counted, duration, listed, percent};
use crate::base::units::TimeDelta;
use crate::findings::Finding;
use crate::metrics::TimeSummary;
use crate::report::document::findings::card;
use crate::report::words::{self, is_address};
use crate::view::{Block, Cell, Document, Heading, Prose, Section, Table, Tone, Value};

impl Diff {
    /// The comparison, with the figures of at most `limit` services.
    pub(crate) fn document(&self, limit: usize) -> Document {
        let mut sections = vec![self.changes_section(limit)];
        sections.extend(findings_section("Findings that came", &self.findings_came));
        sections.extend(findings_section("Findings that went", &self.findings_went));
        sections.extend(self.services.iter().take(limit).map(|service| service.section(limit)));
        if self.services.len() > limit {
            let more = counted((self.services.len() - limit) as u64, "more service");
            sections.push(Section::new("", vec![Block::aside(format!("{more} in --json, or with --top."))]));
        }
        Document {
            title: format!("Before: {}", self.before.describe()).into(),
            subtitle: Some(format!("After:  {}", self.after.describe()).into()),
            lead: Vec::new(),
            sections,
        }
    }

    fn changes_section(&self, limit: usize) -> Section {
        let changed: Vec<_> = self.services.iter().filter(|service| service.has_changed()).collect();
        let mut blocks: Vec<_> = changed.iter().take(limit).map(|service| service.notice()).collect();
        if changed.is_empty() {
            let is_in_both = |service: &ServiceDiff| service.before.is_some() && service.after.is_some();
            let (tone, text) = if self.before.packets.min(self.after.packets) == 0 {
                (Tone::Accent, "One of the runs has no packets here, so there is nothing to compare.")
            } else if self
                .services
                .iter()
                .flat_map(ServiceDiff::all_changes)
                .any(|change| change == Change::Same)
            {
                (Tone::Good, "No figure changed by more than chance would explain.")
            } else if self.services.iter().any(is_in_both) {
                (
                    Tone::Accent,
                    "The runs have too few samples to tell a change from chance. Repeat the work at least five times in each.",
                )
            } else {
                (
                    Tone::Accent,
                    "The two captures have no service in common, so they are not runs of the same work.",
                )
            };
            blocks.push(Block::Notice(tone, text.into()));
        }
        if !self.findings_came.is_empty() {
            let headlines: Vec<_> =
                self.findings_came.iter().map(|finding| format!("\"{}\"", finding.headline())).collect();
            blocks.push(Block::Notice(
                Tone::Warning,
                format!("Only the later run has {}.", listed(&headlines, "and")).into(),
            ));
        }
        if self.before.has_more_servers || self.after.has_more_servers {
            let limit = count(MAX_SERVERS as u64);
            blocks.push(Block::aside(format!(
                "Only the first {limit} servers of each run are compared; -Y picks others."
            )));
        }
        Section::new("What changed", blocks)
    }
}

impl RunSummary {
    fn describe(&self) -> String {
        let files = words::file_list(self.files.iter().map(String::as_str)).unwrap_or_default();
        let verdict = self.verdict.word().to_lowercase();
        let length = self.duration.map(|length| format!(" in {}", duration(length))).unwrap_or_default();
        format!("{files}, {}{length}, {verdict}", counted(self.packets, "packet"))
    }
}

fn findings_section(title: &str, findings: &[Finding]) -> Option<Section> {
    let blocks: Vec<_> = findings.iter().map(|finding| Block::Finding(card(finding, None))).collect();
    (!blocks.is_empty()).then(|| Section::new(title, blocks))
}

/// A clause about some times, if their `change` is real.
fn times_clause(what: &str, change: Change, before: &TimeSummary, after: &TimeSummary) -> Option<String> {
    let (figure, from, to) = match change {
        Change::Grew | Change::Shrank => ("median", before.p50?, after.p50?),
        // A tail of a few per cent may lie beyond the 95th percentile.
        Change::TailGrew | Change::TailShrank
            if before.p95?.max(after.p95?) >= before.p95?.min(after.p95?) * 2 =>
        {
            ("95th percentile of", before.p95?, after.p95?)
        }
        Change::TailGrew | Change::TailShrank => ("99th percentile of", before.p99?, after.p99?),
        Change::Same | Change::Unknown => return None,
    };
    Some(format!("the {figure} {what} went from {} to {}", duration(from), duration(to)))
}

/// A clause about a share, if its `change` is real.
fn share_clause(what: &str, change: Change, before: Share, after: Share) -> Option<String> {
    let (from, to) = (percent(before.value()?), percent(after.value()?));
    change.is_real().then(|| format!("{what} went from {from} to {to}"))
}

impl RequestFigures {
    fn failed_share(&self) -> Share {
        Share { events: self.failed, out_of: self.count }
    }
}

impl ServiceFigures {
    fn unopened_share(&self) -> Share {
        Share { events: self.failed_connections, out_of: self.connections }
    }

    fn lost_share(&self) -> Share {
        Share { events: self.lost_segments.unwrap_or(0), out_of: self.sent_segments }
    }
}

impl ServiceDiff {
    fn title(&self) -> String {
        format!("{} at {}", self.protocol, self.server)
    }

    /// What really changed, in a sentence or two.
    fn notice(&self) -> Block {
        let mut clauses = Vec::new();
        if let (Some(before), Some(after)) = (&self.before, &self.after) {
            let changes = &self.changes;
            clauses.extend(times_clause(
                "latency",
                changes.latency,
                &before.requests.latency,
                &after.requests.latency,
            ));
            clauses.extend(times_clause("time to respond", changes.turns, &before.turns, &after.turns));
            clauses.extend(share_clause(
                "failures",
                changes.failures,
                before.requests.failed_share(),
                after.requests.failed_share(),
            ));
            clauses.extend(share_clause(
                "failed connections",
                changes.failed_connections,
                before.unopened_share(),
                after.unopened_share(),
            ));
            clauses.extend(times_clause("RTT", changes.rtt, &before.rtt, &after.rtt));
            clauses.extend(share_clause("loss", changes.loss, before.lost_share(), after.lost_share()));
        }
        // A change at one endpoint may be lost among the others.
        if let Some(endpoint) = self.endpoints.first().filter(|_| clauses.is_empty()) {
            let (name, before, after) = (&endpoint.name, &endpoint.before, &endpoint.after);
            clauses.extend(times_clause(
                &format!("latency of {name}"),
                endpoint.latency,
                &before.latency,
                &after.latency,
            ));
            clauses.extend(share_clause(
                &format!("failures of {name}"),
                endpoint.failures,
                before.failed_share(),
                after.failed_share(),
            ));
        }
        if clauses.is_empty() {
            clauses.push("its time budget changed".to_owned());
        }

        let mut text = Prose::default()
            .strong(format_args!("{}: ", self.title()))
            .text(format_args!("{}.", listed(&clauses, "and")));
        let grown = self.budget.iter().find(|part| Some(part.part) == self.grown_part);
        if let Some((part, growth)) = grown.and_then(|part| Some((part, part.growth()?))) {
            text = text.text(format_args!(
                " The part of its time that grew most is \"{}\", by {} on average.",
                part.phase.label(),
                duration(growth)
            ));
        }
        Block::Notice(if self.is_worse() { Tone::Warning } else { Tone::Good }, text)
    }

    /// The table of its figures, with at most `limit` endpoints.
    fn section(&self, limit: usize) -> Section {
        let mut rows = Vec::new();
        let mut add = |label: &str, change: Option<Change>, cell_of: &dyn Fn(&ServiceFigures) -> Cell| {
            let [before, after] =
                [&self.before, &self.after].map(|figures| figures.as_ref().map(cell_of).unwrap_or_default());
            rows.extend(row(label, before, after, change));
        };
        let changes = &self.changes;
        let either = |has: fn(&ServiceFigures) -> bool| self.before.iter().chain(&self.after).any(has);
        let has_requests = either(|figures| figures.requests.count > 0);
        if has_requests {
            add("Requests", None, &|figures| Value::Count(figures.requests.count).into());
            add("Failed", Some(changes.failures), &|figures| share_cell(figures.requests.failed_share()));
            add("Latency, median", Some(changes.latency), &|figures| figures.requests.latency.p50.into());
            add("Latency, 95%", None, &|figures| figures.requests.latency.p95.into());
        }
        if !has_requests || either(|figures| figures.failed_connections > 0) {
            add("Flows", None, &|figures| Value::Count(figures.connections).into());
            add("Failed to connect", Some(changes.failed_connections), &|figures| {
                share_cell(figures.unopened_share())
            });
        }
        if !has_requests {
            add("Time to respond", Some(changes.turns), &|figures| figures.turns.p50.into());
        }
        add("RTT, median", Some(changes.rtt), &|figures| figures.rtt.p50.into());
        add("Segments lost", Some(changes.loss), &|figures| share_cell(figures.lost_share()));

        // Parts that are too small to matter would bury the others.
        let whole = self.budget.iter().filter_map(|part| part.before.max(part.after)).sum::<TimeDelta>();
        for part in self
            .budget
            .iter()
            .filter(|part| part.change.is_real() || part.before.max(part.after) >= Some(whole / 100))
        {
            let mean = |time: Option<TimeDelta>| Cell::from(time);
            rows.extend(row(
                &format!("{}, mean", part.phase.label()),
                mean(part.before),
                mean(part.after),
                Some(part.change),
            ));
        }
        for endpoint in self.endpoints.iter().take(limit) {
            let (name, before, after) = (&endpoint.name, &endpoint.before, &endpoint.after);
            if endpoint.latency.is_real() {
                rows.extend(row(
                    &format!("· {name}, median"),
                    before.latency.p50.into(),
                    after.latency.p50.into(),
                    Some(endpoint.latency),
                ));
            }
            if endpoint.failures.is_real() {
                rows.extend(row(
                    &format!("· {name}, failed"),
                    share_cell(before.failed_share()),
                    share_cell(after.failed_share()),
                    Some(endpoint.failures),
                ));
            }
        }

        let headings = [
            Heading::shrinking(""),
            Heading::right("Before"),
            Heading::right("After"),
            Heading::left("Change"),
        ];
        let whereabouts = match (&self.before, &self.after) {
            (None, _) => Some("only in the later run".to_owned()),
            (_, None) => Some("only in the earlier run".to_owned()),
            (Some(before), Some(after)) => {
                (before.server != after.server).then(|| format!("was at {}", before.server))
            }
        };
        let note: Vec<_> =
            self.name.iter().filter(|name| !is_address(name)).cloned().chain(whereabouts).collect();
        Section::new(self.title(), vec![Block::Table(Table::new(headings, rows))]).with_note(note.join(", "))
    }
}

fn share_cell(share: Share) -> Cell {
    match share.value() {
        Some(value) if share.events > 0 => {
            Cell::text(format_args!("{} ({})", count(share.events), percent(value)))
        }
        Some(_) => Value::Count(0).into(),
        None => Value::Unknown.into(),
    }
}

/// A row of a service's table, unless neither run has the figure.
fn row(label: &str, before: Cell, after: Cell, change: Option<Change>) -> Option<Vec<Cell>> {
    let is_known = |cell: &Cell| !matches!(cell.value, Value::Unknown | Value::Blank);
    let (word, tone) = match change {
        Some(Change::Grew) => ("grew", Tone::Warning),
        Some(Change::TailGrew) => ("its tail grew", Tone::Warning),
        Some(Change::Shrank) => ("shrank", Tone::Good),
        Some(Change::TailShrank) => ("its tail shrank", Tone::Good),
        Some(Change::Same) => ("within the spread", Tone::Dim),
        Some(Change::Unknown) if is_known(&before) && is_known(&after) => ("too few to tell", Tone::Dim),
        Some(Change::Unknown) | None => ("", Tone::Dim),
    };
    (is_known(&before) || is_known(&after))
        .then(|| vec![Cell::text(label), before, after, Cell::from(word).with_tone(tone)])
}
