//! The truth of a run that has no lesson: what the network did to each flow, and what each TCP sender's kernel did.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::net::SocketAddr;

use super::checks;
use super::ladder::ladder_of_mishaps;
use super::run::{AnalyzedRun, CapturedStep};
use super::sender_figures::{Cause, reductions};
use super::series::{TimelineRow, cwnd_bytes, of_sender, timeline};
use crate::base::amount::Unit;
use crate::base::text::{count, counted};
use crate::lab::link::{LinkDirection, LinkTotals, LogEntry, LoggedProtocol, PathTotals};
use crate::lab::outcome::SenderSeries;
use crate::lab::path_log::PathLog;
use crate::store;
use crate::view::{Block, Cell, Diagram, Heading, Section, Shape, Table, Tone};

/// The most flows that the table lists. It makes up [`LEAST_LISTED_FLOWS`] with flows that nothing happened to.
const LISTED_FLOWS: usize = 10;
const LEAST_LISTED_FLOWS: usize = 5;
const FLOWS_WITH_LADDERS: usize = 2;
const LADDER_ROWS: usize = 14;
/// The senders that share the chart, each with its letter.
const SENDER_LETTERS: [char; 6] = ['a', 'b', 'c', 'd', 'e', 'f'];

/// The sections that follow the ordinary report on a run of `lab exec` or `lab plan`.
pub(crate) fn run_sections(run: &AnalyzedRun) -> Result<Vec<Section>, store::Error> {
    let mut sections = Vec::from_iter(link_section(run)?);
    sections.extend(sender_section(run));
    sections.push(checks::section(run, &checks::compare(run)));
    Ok(sections)
}

/// The frames of one host that belong together: a TCP or UDP flow, or all that has no ports.
struct LoggedFlow<'a> {
    path: &'a PathLog,
    /// The protocol, the client's socket and the server's. It is `None` for what has no ports.
    key: Option<(LoggedProtocol, SocketAddr, SocketAddr)>,
    /// Indexed by direction.
    counts: [PathTotals; 2],
}

/// Whether `entry` is TCP or UDP. The later fragments of a datagram are, though they have no ports.
fn is_transport(entry: &LogEntry) -> bool {
    matches!(entry.packet.protocol, LoggedProtocol::Tcp | LoggedProtocol::Udp)
}

impl LoggedFlow<'_> {
    fn name(&self) -> String {
        match self.key {
            Some((protocol, client, server)) => {
                format!("{} {client} ↔ {server}", protocol.name().to_uppercase())
            }
            None => format!("Other frames of {}, such as ICMP", self.path.host),
        }
    }

    /// The frames that the network did anything to but carry.
    fn mishaps(&self) -> u64 {
        let of_direction =
            |counts: &PathTotals| COLUMNS.iter().skip(1).map(|column| (column.count)(counts)).sum::<u64>();
        self.counts.iter().map(of_direction).sum()
    }

    /// A test of whether an entry of its path's log is one of its frames.
    fn membership(&self) -> impl Fn(&LogEntry) -> bool {
        let has_ports = move |entry: &LogEntry| {
            let (client, server) = entry.packet.sides(entry.direction);
            self.key == Some((entry.packet.protocol, client, server))
        };
        // A later fragment has no ports, but the identification of the first.
        let datagram = |entry: &LogEntry| (entry.direction, entry.packet.protocol, entry.packet.ip_id);
        let datagrams: HashSet<_> =
            self.path.entries.iter().filter(|entry| has_ports(entry)).map(datagram).collect();
        move |entry| match self.key {
            None => !is_transport(entry),
            Some(_) if entry.packet.is_later_fragment() => datagrams.contains(&datagram(entry)),
            Some(_) => has_ports(entry),
        }
    }
}

/// A count in the table of flows.
struct Column {
    title: &'static str,
    count: fn(&PathTotals) -> u64,
    /// Whether it is shown even if it is zero for every flow.
    is_always_shown: bool,
}

/// The first is what was sent, and the others are what can befall a frame.
const COLUMNS: [Column; 6] = [
    Column { title: "Sent", count: |counts| counts.frames, is_always_shown: true },
    Column { title: "Dropped", count: |counts| counts.frames_dropped, is_always_shown: true },
    Column { title: "Held back", count: |counts| counts.frames_held, is_always_shown: true },
    Column { title: "Corrupted", count: |counts| counts.frames_corrupted, is_always_shown: true },
    Column { title: "Duplicated", count: |counts| counts.frames_duplicated, is_always_shown: false },
    Column { title: "ECN marks", count: |counts| counts.frames_marked, is_always_shown: false },
];

/// Every flow of the run, those with the most mishaps first.
fn logged_flows(run: &AnalyzedRun) -> Vec<LoggedFlow<'_>> {
    let mut flows = Vec::new();
    for path in &run.paths {
        for flow in &path.totals.flows {
            let key = Some((flow.protocol, flow.client, flow.server));
            flows.push(LoggedFlow { path, key, counts: [flow.up, flow.down] });
        }
        let others: Vec<_> = path.entries.iter().filter(|entry| !is_transport(entry)).copied().collect();
        if !others.is_empty() {
            let LinkTotals { up, down, .. } = LinkTotals::of(&others);
            flows.push(LoggedFlow { path, key: None, counts: [up, down] });
        }
    }
    flows.sort_by_key(|flow| {
        Reverse((flow.mishaps(), flow.counts.iter().map(|counts| counts.bytes).sum::<u64>()))
    });
    flows
}

/// A table of each flow's frames each way, and ladders of the flows that suffered most. `None` if nothing was sent.
fn link_section(run: &AnalyzedRun) -> Result<Option<Section>, store::Error> {
    let flows = logged_flows(run);
    if flows.is_empty() {
        return Ok(None);
    }
    let affected = flows.iter().filter(|flow| flow.mishaps() > 0).count();
    let listed = &flows[..affected.clamp(LEAST_LISTED_FLOWS, LISTED_FLOWS).min(flows.len())];
    let mut blocks = vec![Block::Table(flow_table(listed))];
    if listed.iter().flat_map(|flow| &flow.counts).any(|counts| counts.frames_corrupted > 0) {
        blocks.push(Block::aside(
            "A corrupted frame is captured, but fails its checksum. The kernel discards it, unless its sender turned \
             UDP's checksum off.",
        ));
    }
    for flow in listed.iter().filter(|flow| flow.mishaps() > 0).take(FLOWS_WITH_LADDERS) {
        let step = CapturedStep::whole_run(run, flow.path);
        blocks.push(Block::heading(flow.name(), "around the first frames that were hit"));
        blocks.push(Diagram::Ladder(ladder_of_mishaps(&step, flow.membership(), LADDER_ROWS)?).into());
    }

    let title =
        if run.outcome.truth.network.is_routed() { "What the network did" } else { "What the link did" };
    let note = if listed.len() < flows.len() {
        format!(
            "frames of {} of {}; the truth.json of --out has all",
            listed.len(),
            counted(flows.len() as u64, "flow")
        )
    } else {
        "frames, from the link's own log".to_owned()
    };
    Ok(Some(Section::new(title, blocks).with_note(note).loose()))
}

fn flow_table(flows: &[LoggedFlow]) -> Table {
    let occurs =
        |column: &Column| flows.iter().flat_map(|flow| &flow.counts).any(|counts| (column.count)(counts) > 0);
    let columns: Vec<_> = COLUMNS.iter().filter(|column| column.is_always_shown || occurs(column)).collect();
    let mut headings = vec![Heading::shrinking("From"), Heading::shrinking("To")];
    headings.extend(columns.iter().map(|column| Heading::right(column.title)));

    let mut rows = Vec::new();
    for flow in flows {
        for (direction, counts) in LinkDirection::BOTH.into_iter().zip(&flow.counts) {
            let (protocol, mut ends) = match flow.key {
                Some((protocol, client, server)) => {
                    (protocol.name().to_uppercase(), [client, server].map(|end| end.to_string()))
                }
                None => ("Other".to_owned(), [flow.path.host.to_string(), "server".to_owned()]),
            };
            if direction == LinkDirection::Down {
                ends.reverse();
            }
            let [from, to] = ends;
            let mut row = vec![Cell::from(format!("{protocol} {from}")), Cell::from(to)];
            for (index, column) in columns.iter().enumerate() {
                let number = (column.count)(counts);
                row.push(Cell::text(count(number)).with_tone_if(index > 0 && number > 0, Tone::Warning));
            }
            rows.push(row);
        }
    }
    Table::new(headings, rows)
}

/// The congestion control and the windows of the senders whose windows moved most. `None` if no window did.
fn sender_section(run: &AnalyzedRun) -> Option<Section> {
    let has_moved = |sender: &&SenderSeries| sender.samples.array_windows().any(|[a, b]| a.cwnd != b.cwnd);
    let mut senders: Vec<_> = run.outcome.truth.series.flows.iter().filter(has_moved).collect();
    senders.sort_by_key(|sender| Reverse(sender.samples.len()));
    let sender_count = senders.len();
    senders.truncate(SENDER_LETTERS.len());
    senders.sort_by_key(|sender| sender.samples.first().map(|sample| sample.time));

    let whole = CapturedStep::whole_run(run, run.paths.first()?);
    let mut rows = Vec::new();
    let mut lines = Vec::new();
    for (sender, letter) in senders.iter().zip(SENDER_LETTERS) {
        let cuts = reductions(sender);
        let timeouts = cuts.iter().filter(|cut| cut.cause == Cause::Timeout).count();
        let largest = sender.samples.iter().map(|sample| sample.cwnd).max().unwrap_or_default();
        let label = format!("{} :{} → :{}", sender.host, sender.local.port(), sender.peer.port());
        rows.push(vec![
            Cell::text(format_args!("{letter} {label}")),
            Cell::text(&sender.congestion),
            Cell::text(count(largest.into())),
            Cell::text(count(cuts.len() as u64)),
            Cell::text(count(timeouts as u64)),
        ]);
        let label = format!("{} to :{}", sender.congestion, sender.peer.port());
        lines.push(TimelineRow {
            label,
            drawn_as: Shape::Trace(letter),
            points: of_sender(&whole, sender, cwnd_bytes),
        });
    }
    let mut chart = timeline(
        Unit::Size,
        lines,
        "Each sender's congestion window (cwnd): the most that it may have in flight.",
    )?;
    chart.y_title = "Congestion window".into();
    let headings = [
        Heading::shrinking("Sender"),
        Heading::left("Algorithm"),
        Heading::right("Top cwnd"),
        Heading::right("Signs of congestion"),
        Heading::right("Timeouts"),
    ];
    let blocks = vec![Block::Table(Table::new(headings, rows)), Diagram::Chart(chart).into()];
    let note = if senders.len() < sender_count {
        format!("the {} busiest of {sender_count} senders; cwnd is in segments", senders.len())
    } else {
        "from each sender's kernel; cwnd is in segments".to_owned()
    };
    Some(Section::new("Congestion control", blocks).with_note(note).loose())
}
