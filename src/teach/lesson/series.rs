//! What changes while a step runs, as series of times and values, and the chart that draws several on one clock.

use super::run::CapturedStep;
use super::sender_figures::Transfer;
use crate::base::amount::Unit;
use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::echo::EchoMessage;
use crate::lab::link::LinkDirection;
use crate::lab::outcome::{SenderSample, SenderSeries};
use crate::lab::{Action, StepResult};
use crate::store;
use crate::view::{Chart, Hue, Point, Series, Shape};

/// Milliseconds from the start of the run, each with a value.
pub(super) type Points = Vec<[f64; 2]>;

const NAMES: &str = "cwnd, ssthresh, smoothed_rtt, in_flight, goodput, queue or rtt";
/// Goodput is averaged over this time. It spans several round trips, since a receiver reads nothing while it waits for
/// a retransmission.
const GOODPUT_STEP: TimeDelta = TimeDelta::millis(400);
/// A queue is read this often.
const QUEUE_STEP: TimeDelta = TimeDelta::millis(5);
/// In a long step those times grow, to keep a series within this many points.
const MAX_POINTS: i64 = 4000;

/// The series called `name` of `step`. It is empty if the step has no such thing.
pub(super) fn series_named(step: &CapturedStep, name: &str) -> Result<Points, String> {
    let transfer = Transfer::of(step);
    let from_kernel = |value: fn(&SenderSample) -> Option<f64>| {
        transfer
            .as_ref()
            .and_then(Transfer::kernel)
            .map(|sender| of_sender(step, sender, value))
            .unwrap_or_default()
    };
    Ok(match name {
        "cwnd" => from_kernel(cwnd_bytes),
        "ssthresh" => from_kernel(|sample| Some(f64::from(sample.ssthresh?) * f64::from(sample.mss))),
        "smoothed_rtt" => from_kernel(|sample| Some(sample.smoothed_rtt.as_millis())),
        "in_flight" => match &transfer {
            Some(transfer) => in_flight(step, transfer).map_err(|error| error.to_string())?,
            None => Points::new(),
        },
        "goodput" => goodput(step),
        "queue" => queue(step),
        "rtt" => round_trips(step),
        _ => return Err(format!("`{name}` is not a series: use {NAMES}")),
    })
}

pub(super) fn cwnd_bytes(sample: &SenderSample) -> Option<f64> {
    Some(f64::from(sample.cwnd) * f64::from(sample.mss))
}

/// One of the variables of `sender`, wherever it has a value.
pub(super) fn of_sender(
    step: &CapturedStep,
    sender: &SenderSeries,
    value: fn(&SenderSample) -> Option<f64>,
) -> Points {
    sender.samples.iter().filter_map(|sample| Some([step.run_millis(sample.time), value(sample)?])).collect()
}

/// The bytes that the sender's own capture shows as sent and not yet acknowledged.
fn in_flight(step: &CapturedStep, transfer: &Transfer) -> Result<Points, store::Error> {
    let at_sender = step.seen_in(step.run.capture_at(&transfer.sender));
    let Some(flow) = transfer.flow_in(at_sender.capture) else { return Ok(Points::new()) };
    let mut points = Points::new();
    at_sender.visit_frames(|view| {
        let is_own = view.annotations.flow.is_some_and(|found| found.id == flow.id)
            && at_sender.sender(view) == transfer.direction.sender();
        if is_own
            && let Some(bytes) = view.annotations.tcp.and_then(|tcp| tcp.in_flight)
            && let Some(time) = view.frame.meta.time
        {
            points.push([step.run_millis(time), bytes.into()]);
        }
    })?;
    Ok(points)
}

/// The bytes that a receiver had read by `time`, given its `progress`.
pub(super) fn bytes_read_by(progress: &[(Timestamp, u64)], time: Timestamp) -> u64 {
    let reads_by_then = progress.partition_point(|&(read_at, _)| read_at <= time);
    progress[..reads_by_then].last().map_or(0, |&(_, bytes)| bytes)
}

/// The rate at which the receiver of a bulk transfer read, in each whole step of time.
fn goodput(step: &CapturedStep) -> Points {
    let Some(StepResult::Bulk(bulk)) = step.result() else { return Points::new() };
    let (Some(&(mut from, _)), Some(&(end, _))) = (bulk.progress.first(), bulk.progress.last()) else {
        return Points::new();
    };
    let mut points = Points::new();
    let interval = GOODPUT_STEP.max((end - from) / MAX_POINTS);
    while from + interval <= end {
        let until = from + interval;
        let bytes = bytes_read_by(&bulk.progress, until).saturating_sub(bytes_read_by(&bulk.progress, from));
        let rate = interval.bits_per_sec(bytes).unwrap_or_default();
        points.extend([[step.run_millis(from), rate], [step.run_millis(until), rate]]);
        from = until;
    }
    points
}

/// The frames that waited at the slowest link of the step's path: upwards for an upload, and otherwise downwards.
fn queue(step: &CapturedStep) -> Points {
    let direction = match step.action() {
        Some(Action::Bulk(bulk)) => bulk.direction,
        _ => LinkDirection::Down,
    };
    let link = &step.network().links[step.network().bottleneck(&step.path.host, direction)].name;
    let queues = &step.run.outcome.truth.series.queues;
    let Some(queue) = queues.iter().find(|queue| queue.link == *link && queue.direction == direction) else {
        return Points::new();
    };
    // A length holds until the next, and a bar is drawn only where there is a point.
    let interval = QUEUE_STEP.max((step.times.end - step.times.start) / MAX_POINTS);
    let mut points = Points::new();
    let mut time = step.times.start;
    while time < step.times.end {
        let changes_by_then = queue.frames.partition_point(|&(changed_at, _)| changed_at <= time);
        let frames = queue.frames[..changes_by_then].last().map_or(0, |&(_, frames)| frames);
        points.push([step.run_millis(time), frames.into()]);
        time = time + interval;
    }
    points
}

/// The round trip of each ping, or of each probe beside a bulk transfer, by when it was sent.
fn round_trips(step: &CapturedStep) -> Points {
    let (start, messages) = match step.result() {
        Some(StepResult::Ping(ping)) => (ping.start, &ping.messages),
        Some(StepResult::Bulk(bulk)) => match &bulk.probes {
            Some(probes) => (probes.start, &probes.messages),
            None => return Points::new(),
        },
        _ => return Points::new(),
    };
    let point =
        |message: &EchoMessage| Some([step.run_millis(start + message.sent), message.rtt()?.as_millis()]);
    messages.iter().filter_map(point).collect()
}

/// One series of a [`timeline`].
pub(super) struct TimelineRow {
    pub label: String,
    pub drawn_as: Shape,
    pub points: Points,
}

/// Whether a terminal can draw a series with `symbol`, which must be plain and one cell wide.
pub(super) fn is_symbol(symbol: char) -> bool {
    symbol.is_ascii_graphic() || "•·─".contains(symbol)
}

/// The first character of `label` that can draw it, and that none of the `earlier` rows is drawn with.
pub(super) fn symbol_for(label: &str, earlier: &[TimelineRow]) -> char {
    let is_free =
        |&symbol: &char| is_symbol(symbol) && earlier.iter().all(|row| row.drawn_as != Shape::Trace(symbol));
    label.chars().chain('a'..='z').find(is_free).unwrap_or('•')
}

/// A chart of `rows` against time, on one scale. `None` if they have no points.
pub(super) fn timeline(unit: Unit, rows: Vec<TimelineRow>, caption: &str) -> Option<Chart> {
    let mut chart = Chart {
        caption: caption.to_owned(),
        x_title: "Time since the run began".to_owned(),
        ..Chart::new(Unit::Time, unit, Vec::new())
    };
    let mut hues = (0..).map(Hue::nth);
    for TimelineRow { label, drawn_as, mut points } in rows {
        // Bars are the background to the other series.
        let hue = if drawn_as == Shape::Stems { Hue::Grey } else { hues.next().unwrap_or(Hue::Grey) };
        let mut series = Series::new(&label, hue, drawn_as).with_short_label(label);
        points.sort_by(|[a, _], [b, _]| a.total_cmp(b));
        for [millis, value] in points {
            series.push(Point::new(millis, value));
        }
        series.thin();
        chart.series.push(series);
    }
    chart.series.iter().any(|series| !series.points().is_empty()).then_some(chart)
}
