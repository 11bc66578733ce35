//! A step's frames as a ladder between the two sides, with what the link did to them marked from its log.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::net::SocketAddr;

use super::AnalyzedRun;
use super::run::CapturedStep;
use crate::analysis::Annotations;
use crate::base::units::{FrameNo, TimeDelta};
use crate::decode::tcp::{Flags, Seq, Tcp};
use crate::decode::{Transport, decode};
use crate::fields::filter::Filter;
use crate::fields::{AnnotatedFrame, Summary};
use crate::lab::Host;
use crate::lab::link::{Fate, FrameKind, Link, LogEntry, LoggedPacket, LoggedProtocol};
use crate::lab::path_log::rows_of_frames;
use crate::store;
use crate::view::{Arrow, ArrowKind, Ladder, Rung};

/// A ladder of what the link did shows this many frames before each one that it touched, and after it. Those after it
/// show how the programs reacted.
const FRAMES_BEFORE: usize = 1;
const FRAMES_AFTER: usize = 3;

/// A frame that a ladder could show.
struct Crossing {
    /// `None` if it was dropped before it could be captured.
    frame: Option<FrameNo>,
    time: TimeDelta,
    from: Host,
    /// Its entry in the link's log, if it has one.
    entry: Option<LogEntry>,
}

impl Crossing {
    /// What the link did to it, if that was anything but to carry it.
    fn remarks(&self) -> Vec<&'static str> {
        let Some(entry) = self.entry else { return Vec::new() };
        let remark = match entry.fate {
            Fate::Delivered(delivery) => {
                let all = [
                    (delivery.corrupted, "corrupted"),
                    (delivery.held, "held back"),
                    (delivery.marked, "marked by ECN"),
                    (delivery.duplicated, "duplicated"),
                ];
                return all.into_iter().filter(|&(applies, _)| applies).map(|(_, remark)| remark).collect();
            }
            Fate::Stranded => return Vec::new(),
            Fate::Lost | Fate::DroppedByRule => "dropped",
            Fate::QueueFull => "dropped by a full queue",
            Fate::DroppedByAqm { .. } => "dropped by CoDel",
            Fate::TooBig => "dropped as too big",
            Fate::DroppedByRouter => "dropped by a router",
        };
        vec![remark]
    }
}

/// The ladder of the first `max_rows` frames of `step` that pass `filter`. `runs` are all the runs of the lab.
///
/// Frames that were dropped on their way to the capture have no fields, so they are shown only without a filter.
pub(super) fn ladder(
    step: &CapturedStep,
    runs: &[AnalyzedRun],
    filter: Option<Filter>,
    max_rows: usize,
) -> Result<Ladder, store::Error> {
    let crossings = crossings(step, filter)?;
    let shown = (0..crossings.len().min(max_rows)).collect();
    draw(step, runs, &crossings, &shown, captured_label)
}

/// The ladder of the frames of `step` for which `is_wanted` holds, around the first that the link touched.
///
/// Its labels quote no payload, since that of the user's programs may hold secrets.
pub(super) fn ladder_of_mishaps(
    step: &CapturedStep,
    is_wanted: impl Fn(&LogEntry) -> bool,
    max_rows: usize,
) -> Result<Ladder, store::Error> {
    let mut crossings = crossings(step, None)?;
    crossings.retain(|crossing| crossing.entry.as_ref().is_some_and(&is_wanted));
    let mishaps = || (0..crossings.len()).filter(|&index| !crossings[index].remarks().is_empty());
    // The first of each kind is shown whatever else is.
    let mut kinds = HashSet::new();
    let firsts: Vec<_> =
        mishaps().filter(|&index| kinds.insert(crossings[index].remarks().first().copied())).collect();
    let around =
        |index: usize| index.saturating_sub(FRAMES_BEFORE)..crossings.len().min(index + 1 + FRAMES_AFTER);
    let mut shown: BTreeSet<_> = firsts.into_iter().flat_map(around).collect();
    for index in mishaps() {
        if shown.len() >= max_rows {
            break;
        }
        shown.extend(around(index));
    }
    draw(step, std::slice::from_ref(step.run), &crossings, &shown, headers_label)
}

/// The log that tells the fates of the frames in the capture of `step`, and the settings that go with it.
fn log_at_capture<'a>(step: &CapturedStep<'a>) -> (&'a [LogEntry], &'a Link) {
    let name = &step.capture.name;
    let link = step.capture.interface.link;
    if step.network().interface(step.capture.interface).is_routers() {
        return (&step.run.outcome.logs[link], &step.network().links[link].settings);
    }
    let path = if name.node.is_server() { step.path } else { step.run.path_of(&name.node) };
    (&path.entries, &path.link)
}

/// The frames of `step` that pass `filter`, in order of time.
fn crossings(step: &CapturedStep, mut filter: Option<Filter>) -> Result<Vec<Crossing>, store::Error> {
    let (log, _) = log_at_capture(step);
    let mut rows = Vec::new();
    for (interface, capture) in step.run.outcome.captures() {
        if interface == step.capture.interface {
            rows = rows_of_frames(step.network(), interface, capture, log);
        }
    }

    let mut crossings = Vec::new();
    let mut captured_at = HashMap::new();
    step.visit_frames(|view| {
        let frame = view.annotations.number;
        let time = step.time_of(view);
        let row = rows.get(frame.0 as usize - 1).copied().flatten();
        captured_at.extend(row.map(|row| (row, time)));
        if filter.as_mut().is_none_or(|filter| filter.matches(view)) {
            let entry = row.map(|row| log[row]);
            crossings.push(Crossing { frame: Some(frame), time, from: step.sender(view), entry });
        }
    })?;
    if filter.is_none() {
        crossings.extend(never_captured(step, &captured_at));
    }
    crossings.sort_by_key(|crossing| crossing.time);
    Ok(crossings)
}

/// The frames that were dropped and are not in the capture. `captured_at` has the time of each row of the log that is.
fn never_captured(step: &CapturedStep, captured_at: &HashMap<usize, TimeDelta>) -> Vec<Crossing> {
    let (log, link) = log_at_capture(step);
    let inbound = step.capture.interface.sends.reversed();
    let mut unseen = Vec::<Crossing>::new();
    // An inbound frame is drawn when it would have arrived, but always between those that were sent around it.
    let mut previous_arrival = TimeDelta(i64::MIN);
    let mut first_since_then = 0;
    for (row, entry) in log.iter().enumerate().filter(|(_, entry)| step.times.contains(&entry.time)) {
        let is_inbound = entry.direction == inbound;
        if let Some(&time) = captured_at.get(&row) {
            if is_inbound && !entry.delivery().is_some_and(|delivery| delivery.held) {
                for earlier in
                    unseen[first_since_then..].iter_mut().filter(|earlier| earlier.from == inbound.sender())
                {
                    earlier.time = earlier.time.min(time - TimeDelta(1));
                }
                first_since_then = unseen.len();
                previous_arrival = time;
            }
        } else if entry.fate.is_drop() {
            let sent = entry.time - step.start;
            let time =
                if is_inbound { (sent + link.path(inbound).delay.0).max(previous_arrival) } else { sent };
            unseen.push(Crossing { frame: None, time, from: entry.direction.sender(), entry: Some(*entry) });
        }
    }
    unseen
}

/// The ladder of those `crossings` whose indices are `shown`. A frame for which `label` gives nothing, or that was never
/// captured, is labelled from the link's log.
fn draw(
    step: &CapturedStep,
    runs: &[AnalyzedRun],
    crossings: &[Crossing],
    shown: &BTreeSet<usize>,
    label: fn(AnnotatedFrame, &Crossing) -> Option<String>,
) -> Result<Ladder, store::Error> {
    let (log, _) = log_at_capture(step);
    let syns = log.iter().filter(|entry| entry.packet.is(FrameKind::Syn) && entry.time < step.times.end);
    let first_sequence_numbers =
        syns.map(|LogEntry { packet, .. }| ([packet.source, packet.destination], packet.seq)).collect();
    let mut rungs = Vec::new();
    let mut next = 0;
    for &index in shown {
        if index > next {
            rungs.push(Rung::Omitted(index - next));
        }
        next = index + 1;
        let crossing = &crossings[index];
        let captured = match crossing.frame {
            Some(frame) => step.capture.store.get(frame)?.with_view(|view| label(view, crossing)),
            None => None,
        };
        let logged = || crossing.entry.map(|entry| logged_label(&entry.packet, &first_sequence_numbers));
        let label = captured.or_else(logged).unwrap_or_default();
        rungs.push(Rung::Arrow(arrow(crossing, label)));
    }
    if crossings.len() > next {
        rungs.push(Rung::Omitted(crossings.len() - next));
    }

    let detail = |side: Host| {
        let is_routed = step.network().is_routed();
        let has_capture = side == step.capture.interface.sends.sender();
        match (is_routed, has_capture) {
            (false, false) => String::new(),
            (false, true) => "(capture)".to_owned(),
            // Routers send frames of their own.
            (true, false) => "side".to_owned(),
            (true, true) => format!("side (capture at {})", step.capture.name),
        }
    };
    Ok(Ladder {
        client: detail(Host::Client),
        server: detail(Host::Server),
        rungs,
        capture: step.capture_id(runs),
    })
}

fn arrow(crossing: &Crossing, label: String) -> Arrow {
    let fate = crossing.entry.map(|entry| entry.fate);
    let verdicts = crossing.remarks();
    let kind = if fate.is_some_and(Fate::is_loss) {
        ArrowKind::Error
    } else if verdicts.is_empty() {
        ArrowKind::Ordinary
    } else {
        ArrowKind::Warning
    };
    Arrow {
        frame: crossing.frame,
        time: crossing.time,
        from_client: crossing.from == Host::Client,
        label,
        kind,
        is_lost: fate.is_some_and(Fate::is_drop),
        verdicts,
        ..Arrow::default()
    }
}

/// The label of a captured frame. A damaged one has none, since the analysis passed it by.
fn captured_label(view: AnnotatedFrame, crossing: &Crossing) -> Option<String> {
    (!view.annotations.is_damaged).then(|| label(view, crossing))
}

/// The label of ICMP, or of a TCP segment, which shows how its sender reacted. A segment that has remarks needs the room
/// for those.
fn headers_label(view: AnnotatedFrame, crossing: &Crossing) -> Option<String> {
    match &decode(view.frame).transport {
        Some(Transport::Tcp(tcp)) if crossing.remarks().is_empty() => {
            Some(segment_label(tcp, view.annotations))
        }
        _ if crossing.entry.is_some_and(|entry| entry.packet.protocol == LoggedProtocol::Icmp) => {
            captured_label(view, crossing)
        }
        _ => None,
    }
}

/// A frame's protocol and what it says.
fn label(view: AnnotatedFrame, crossing: &Crossing) -> String {
    if let Some(Transport::Tcp(tcp)) = &decode(view.frame).transport
        && view.annotations.messages.is_empty()
    {
        // What the link did to a frame says more than the analysis can, and needs the room.
        if tcp.payload_len > 0 && !crossing.remarks().is_empty() {
            return short_segment_label(tcp, view.annotations);
        }
        return segment_label(tcp, view.annotations);
    }
    let Summary { protocol, info, .. } = Summary::of(view);
    // The line of an HTTP response starts with the protocol's name already.
    if info.starts_with(&*protocol) { info } else { format!("{protocol} {info}") }
}

/// A segment's flags, its first byte and its length.
fn short_segment_label(tcp: &Tcp, annotations: &Annotations) -> String {
    let seq_base = annotations.tcp.unwrap_or_default().seq_base;
    format!("TCP [{}] Seq={} Len={}", tcp.flags, tcp.seq.0.wrapping_sub(seq_base.0), tcp.payload_len)
}

/// A segment in the words of the packet list, but without the ports and windows that would crowd a diagram.
fn segment_label(tcp: &Tcp, annotations: &Annotations) -> String {
    let analyzed = annotations.tcp.unwrap_or_default();
    let relative = |seq: Seq, base: Seq| seq.0.wrapping_sub(base.0);
    let mut words = vec!["TCP".to_owned()];
    if let Some(original) = annotations.copy_of {
        words.push(format!("[Copy of {original}]"));
    }
    words.extend(analyzed.analysis_flags.labels().map(|verdict| format!("[{verdict}]")));
    words.push(format!("[{}] Seq={}", tcp.flags, relative(tcp.seq, analyzed.seq_base)));
    if tcp.has(Flags::ACK) {
        words.push(format!("Ack={}", relative(tcp.ack, analyzed.ack_base)));
    }
    if tcp.payload_len > 0 {
        words.push(format!("Len={}", tcp.payload_len));
    }
    if let Some(mss) = tcp.options.mss {
        words.push(format!("MSS={mss}"));
    }
    for (left, right) in tcp.options.sack_blocks() {
        words.push(format!(
            "SACK={}-{}",
            relative(left, analyzed.ack_base),
            relative(right, analyzed.ack_base)
        ));
    }
    if tcp.payload_len > 0
        && let Some(app) = annotations.flow.and_then(|flow| flow.app)
    {
        words.push(format!("({} data)", app.name()));
    }
    words.join(" ")
}

/// The label of a frame from its entry in the link's log. `first_sequence_numbers` has that of each SYN, by its source
/// and destination.
fn logged_label(packet: &LoggedPacket, first_sequence_numbers: &HashMap<[SocketAddr; 2], u32>) -> String {
    let mut words = vec![packet.protocol.name().to_uppercase()];
    if packet.protocol == LoggedProtocol::Tcp && !packet.is_later_fragment() {
        let flags = Flags::from_bits_truncate(packet.tcp_flags.into());
        words.push(format!("[{flags}]"));
        if let Some(first) = first_sequence_numbers.get(&[packet.source, packet.destination]) {
            words.push(format!("Seq={}", packet.seq.wrapping_sub(*first)));
        }
        if let Some(first) = first_sequence_numbers.get(&[packet.destination, packet.source])
            && flags.contains(Flags::ACK)
        {
            words.push(format!("Ack={}", packet.ack.wrapping_sub(*first)));
        }
    }
    if packet.is_later_fragment() {
        words.push("fragment".to_owned());
    }
    if packet.is(FrameKind::Data) || packet.is(FrameKind::Udp) {
        words.push(format!("Len={}", packet.payload_len));
    }
    words.join(" ")
}
