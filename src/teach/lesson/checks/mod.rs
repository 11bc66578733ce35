//! Truth beside estimate: what the link and the programs know, against what each capture alone shows.

mod checker;
mod self_check;
mod steps;
mod tcp;

use serde_json::{Value, json};

pub(super) use self::checker::compare;
pub(super) use self::self_check::SelfCheck;
use super::AnalyzedRun;
use crate::base::amount::Unit;
use crate::base::text::{count, counted, listed};
use crate::lab::Host;
use crate::lab::link::{LinkDirection, LoggedProtocol, PathTotals};
use crate::lab::path_log::PathLog;
use crate::lab::topology::NodeName;
use crate::view::{Block, Cell, Heading, Section, Table, Tone};

/// One figure whose true value is known, with what the captures make of it.
#[derive(Clone, Debug)]
pub(super) struct Check {
    /// What is measured. It is the check's `name` in JSON.
    figure: &'static str,
    /// The host whose traffic it is about.
    host: NodeName,
    /// The step that it is about, if it is about one that has a name.
    step: Option<String>,
    unit: Unit,
    truth: f64,
    /// Who knows the truth: the link, or one of the programs.
    known_by: &'static str,
    /// One from each capture that can show the figure.
    estimates: Vec<Estimate>,
}

/// What one capture makes of a figure.
#[derive(Clone, Copy, Debug)]
struct Estimate {
    /// The side whose capture it is from.
    side: Host,
    /// `None` if the analysis says that it cannot tell.
    measured: Option<f64>,
    /// Whether it is near enough to the truth.
    agrees: bool,
}

impl Check {
    /// An entry of `checks[]` for each estimate. `run` is the name of the run that was checked.
    fn to_json(&self, run: &str) -> Vec<Value> {
        let number =
            |value: f64| if self.unit == Unit::Time { json!(value) } else { json!(value.round() as u64) };
        let entry = |estimate: &Estimate| {
            json!({
                "name": self.figure,
                "run": run,
                "host": self.host,
                "step": self.step,
                "capture": if estimate.side == Host::Server { NodeName::server() } else { self.host.clone() },
                "unit": self.unit,
                "truth": number(self.truth),
                "measured": estimate.measured.map(number),
                "ok": estimate.agrees,
            })
        };
        self.estimates.iter().map(entry).collect()
    }

    /// Its row of a table that has all of `checks`. It names its host or its step only if that is needed.
    fn row(&self, checks: &[Check]) -> Vec<Cell> {
        let has_namesake = checks.iter().filter(|other| other.figure == self.figure).count() > 1;
        let label = match &self.step {
            Some(step) if has_namesake => format!("{}: {step}", self.figure),
            _ if checks.iter().all(|check| check.host.is_client()) => self.figure.to_owned(),
            _ => format!("{}: {}", self.figure, self.host),
        };
        vec![
            label.into(),
            self.unit.show(Some(self.truth)).into(),
            self.known_by.into(),
            self.estimate_cell(Host::Client),
            self.estimate_cell(Host::Server),
        ]
    }

    /// The estimate from the capture on `side` with a tick or a cross, or a blank if there is none.
    fn estimate_cell(&self, side: Host) -> Cell {
        let Some(estimate) = self.estimates.iter().find(|estimate| estimate.side == side) else {
            return Cell::default();
        };
        let (sign, tone) = if estimate.agrees { ('✓', Tone::Good) } else { ('✗', Tone::Bad) };
        Cell::text(format_args!("{} {sign}", self.unit.show(estimate.measured))).with_tone(tone)
    }
}

/// The section on one run's checks: its losses in a sentence, and a table.
pub(super) fn section(run: &AnalyzedRun, checks: &[Check]) -> Section {
    let headings = [
        Heading::shrinking(""),
        Heading::right("Truth"),
        Heading::left("from"),
        Heading::right("Client capture"),
        Heading::right("Server capture"),
    ];
    let mut blocks = vec![Block::paragraph(losses_sentence(run))];
    if !checks.is_empty() {
        blocks
            .push(Block::Table(Table::new(headings, checks.iter().map(|check| check.row(checks))).wrapped()));
    }
    Section::new("Truth beside estimate", blocks).loose()
}

/// The sum of `count` over both directions of every host's flows of `protocol`.
fn total(run: &AnalyzedRun, protocol: LoggedProtocol, count: fn(&PathTotals) -> u64) -> u64 {
    let of_path =
        |path| LinkDirection::BOTH.into_iter().flat_map(move |way| flow_counts(path, protocol, way));
    run.paths.iter().flat_map(of_path).map(count).sum()
}

fn losses_sentence(run: &AnalyzedRun) -> String {
    let truth = &run.outcome.truth;
    let of_all_frames = |count: fn(&PathTotals) -> u64| -> u64 {
        run.paths.iter().map(|path| count(&path.totals.up) + count(&path.totals.down)).sum()
    };
    let segments = total(run, LoggedProtocol::Tcp, |counts| counts.dropped);
    let datagrams = total(run, LoggedProtocol::Udp, |counts| counts.dropped);
    let others = of_all_frames(|counts| counts.frames_dropped).saturating_sub(segments + datagrams);
    let has_fragments =
        run.paths.iter().flat_map(|path| path.entries.iter()).any(|entry| entry.packet.is_later_fragment());
    let udp_noun = if has_fragments { "UDP frame" } else { "UDP datagram" };
    let mut dropped = Vec::new();
    for (number, noun) in [(segments, "TCP data segment"), (datagrams, udp_noun), (others, "other frame")] {
        if number > 0 {
            dropped.push(counted(number, noun));
        }
    }
    let dropped = if dropped.is_empty() { "nothing".to_owned() } else { listed(&dropped, "and") };

    let actor = if truth.network.is_routed() { "network" } else { "link" };
    let mut sentence = format!("The {actor} dropped {dropped}.");
    let corrupted = of_all_frames(|counts| counts.frames_corrupted);
    if corrupted > 0 {
        sentence += &format!(" It corrupted {}.", counted(corrupted, "frame"));
    }

    let has_tcp = total(run, LoggedProtocol::Tcp, |counts| counts.frames) > 0;
    if has_tcp && run.paths.len() == 1 {
        let retransmitted = match (truth.client_retransmissions, truth.server_retransmissions) {
            (Some(by_client), Some(by_server)) => count(by_client + by_server),
            _ => "an unknown number".to_owned(),
        };
        let lost = count(run.client().report.capture.counts.lost_segments);
        sentence += &format!(
            " Of TCP's segments the kernels resent {retransmitted}, and the client's capture shows {lost} lost."
        );
    }
    if datagrams > 0 && truth.exit_code.is_some() {
        sentence += " UDP does not number its datagrams, so a capture alone cannot show their loss.";
    }
    sentence
}

/// The counts for one direction of each flow of `protocol` on `path`.
fn flow_counts(
    path: &PathLog,
    protocol: LoggedProtocol,
    direction: LinkDirection,
) -> impl Iterator<Item = &PathTotals> {
    let flows = path.totals.flows.iter().filter(move |flow| flow.protocol == protocol);
    flows.map(move |flow| flow.path(direction))
}
