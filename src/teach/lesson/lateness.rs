//! Tells whether a busy machine changed a figure that a lesson shows.
//!
//! The relay that plays the link can run late. That shows as a frame that was captured after the link's log says it was
//! due. A lesson mentions it only if a measured figure in its text can hold enough of that delay to matter. Which frames
//! a figure rests on is not known exactly, so the lesson says "may".

use serde_json::Value;

use super::AnalyzedRun;
use super::run::CapturedStep;
use crate::base::amount::Unit;
use crate::base::units::{FrameNo, TimeDelta, Timestamp};
use crate::lab::path_log::rows_of_frames;

/// Kernels and captures add less than this on an idle machine.
const LEAST_DELAY_MS: f64 = 1.0;
/// A figure that is off by less than this share teaches the same.
const LEAST_SHARE: f64 = 0.05;
/// A time of more round trips than this is not taken to be a whole number of them and a little.
const MOST_ROUND_TRIPS: f64 = 5.0;
/// In a longer step, a lesson does not quote the times of single frames.
const MOST_QUOTED_FRAMES: usize = 100;
/// The keys of a step's figures that hold settings, the link's own log, or when something began.
const NOT_MEASURED: [&str; 8] =
    ["link", "path", "truth", "interval_ms", "start_ms", "messages", "flights", "kernel"];

/// One frame's arrival at a host.
#[derive(Clone, Copy)]
struct Arrival {
    time: Timestamp,
    client_port: u16,
    /// How long after it was due, in milliseconds.
    delay_ms: f64,
}

/// A figure as the lesson writes it, and the delay that may be in it.
struct Doubt {
    figure: String,
    delay_ms: f64,
}

/// A sentence for the student, if lateness may have changed a figure of `run` that is in `lesson_text`. `steps` has each
/// step's figures under its name.
pub(super) fn warning(run: &AnalyzedRun, steps: &Value, lesson_text: &str) -> Option<String> {
    if run.outcome.truth.health.late_max.as_millis() < LEAST_DELAY_MS {
        return None;
    }
    let mut doubts = Vec::new();
    for step in run.steps() {
        let search = Search::new(&step);
        search.in_figures(&steps[step.name()?], None, &search.arrivals, &mut doubts);
        search.in_times_of_frames(&step, &mut doubts);
    }
    doubts.retain(|doubt| has_figure(lesson_text, &doubt.figure));
    let worst = doubts.into_iter().max_by(|a, b| a.delay_ms.total_cmp(&b.delay_ms))?;
    Some(format!(
        "This computer was busy, and delivered some packets up to {} later than the link should have. That may have \
         changed the {} in this lesson. For a cleaner figure, close other programs and run the lab again.",
        Unit::Time.show(Some(worst.delay_ms)),
        worst.figure
    ))
}

/// Whether `figure` stands in `text`, and not just as the end of a longer number.
fn has_figure(text: &str, figure: &str) -> bool {
    let is_in_number = |letter: char| letter.is_ascii_digit() || matches!(letter, '.' | ',');
    text.match_indices(figure).any(|(start, _)| !text[..start].ends_with(is_in_number))
}

/// Looks for doubtful figures in one step.
struct Search {
    /// At both ends of the step's path, while it ran.
    arrivals: Vec<Arrival>,
    link_rtt_ms: f64,
    duration_ms: f64,
}

impl Search {
    fn new(step: &CapturedStep) -> Search {
        let log = &step.path.entries;
        let mut arrivals = Vec::new();
        for (interface, capture) in step.run.outcome.captures() {
            let node = &step.network().interface(interface).name.node;
            if !node.is_server() && *node != step.path.host {
                continue;
            }
            for (frame, row) in capture.frames().zip(rows_of_frames(step.network(), interface, capture, log))
            {
                if let Some(entry) = row.map(|row| &log[row])
                    && entry.direction != interface.sends
                    && let (Some(time), Some(due)) = (frame.meta.time, entry.arrival())
                    && step.times.contains(&time)
                {
                    let client_port = entry.client_side().port();
                    arrivals.push(Arrival { time, client_port, delay_ms: (time - due).as_millis() });
                }
            }
        }
        let duration: TimeDelta = step.times.end - step.times.start;
        Search {
            arrivals,
            link_rtt_ms: step.path.link.round_trip().as_millis(),
            duration_ms: duration.as_millis(),
        }
    }

    /// Adds the doubtful ones among `figures`, which rest on `arrivals`. `unit` is that of the key that they are under.
    fn in_figures(&self, figures: &Value, unit: Option<Unit>, arrivals: &[Arrival], doubts: &mut Vec<Doubt>) {
        let object = match figures {
            Value::Object(object) => object,
            Value::Array(items) => {
                return items.iter().for_each(|item| self.in_figures(item, unit, arrivals, doubts));
            }
            _ => return,
        };
        let port = object.get("client_port").and_then(Value::as_u64);
        let mut arrivals = arrivals.to_vec();
        // The probes beside a transfer have a port of their own.
        if let Some(port) = port {
            arrivals = self
                .arrivals
                .iter()
                .filter(|arrival| u64::from(arrival.client_port) == port)
                .copied()
                .collect();
        }
        arrivals.sort_by(|a, b| a.delay_ms.total_cmp(&b.delay_ms));

        for (key, value) in object.iter().filter(|(key, _)| !NOT_MEASURED.contains(&key.as_str())) {
            let unit = match key.rsplit_once('_') {
                Some((_, "ms")) => Some(Unit::Time),
                Some((_, "bps")) => Some(Unit::Rate),
                _ => unit,
            };
            let (Some(unit), Some(figure)) = (unit, value.as_f64()) else {
                self.in_figures(value, unit, &arrivals, doubts);
                continue;
            };
            let changes_it = |&delay_ms: &f64| match unit {
                Unit::Rate => delay_ms >= LEAST_DELAY_MS.max(self.duration_ms * LEAST_SHARE),
                _ => self.can_change(figure, delay_ms),
            };
            let mut delays = in_statistic(key, &arrivals).iter().map(|arrival| arrival.delay_ms);
            if let Some(delay_ms) = delays.rfind(changes_it) {
                doubts.push(Doubt { figure: unit.show(Some(figure)), delay_ms });
            }
        }
    }

    /// Adds the times from the step's start to each of its frames that came after a late one.
    fn in_times_of_frames(&self, step: &CapturedStep, doubts: &mut Vec<Doubt>) {
        if step.frames.len() > MOST_QUOTED_FRAMES {
            return;
        }
        for entry in step.frames.clone().filter_map(|frame| step.capture.store.entry(FrameNo(frame))) {
            let earlier = self.arrivals.iter().filter(|arrival| arrival.time <= entry.time);
            let delay_ms = earlier.map(|arrival| arrival.delay_ms).fold(0.0, f64::max);
            let time_ms = (entry.time - step.start).as_millis();
            if self.can_change(time_ms, delay_ms) {
                doubts.push(Doubt { figure: Unit::Time.show(Some(time_ms)), delay_ms });
            }
        }
    }

    /// Whether a time can hold a delay, and would be much shorter without it.
    fn can_change(&self, time_ms: f64, delay_ms: f64) -> bool {
        // A time of 40.2 ms on a link whose round trip is 20 ms has no room for a delay of 3 ms.
        let is_short = time_ms < MOST_ROUND_TRIPS * self.link_rtt_ms && delay_ms < self.link_rtt_ms / 2.0;
        let room_ms = if is_short { time_ms % self.link_rtt_ms } else { time_ms };
        // A time that reads like the link's own round trip would be mistaken for that in the lesson's text.
        let reads_like_setting = || Unit::Time.show(Some(time_ms)) == Unit::Time.show(Some(self.link_rtt_ms));
        delay_ms >= LEAST_DELAY_MS.max(time_ms * LEAST_SHARE) && delay_ms <= room_ms && !reads_like_setting()
    }
}

/// Those of `arrivals`, which go from the least late to the latest, whose delay the statistic called `key` may hold.
fn in_statistic<'a>(key: &str, arrivals: &'a [Arrival]) -> &'a [Arrival] {
    let percentile = match key {
        "min" => 0.0,
        "mean" => 50.0,
        _ => key.strip_prefix('p').and_then(|percentile| percentile.parse().ok()).unwrap_or(100.0),
    };
    // A round trip has two arrivals, and either may be the late one.
    let rank = f64::sqrt(percentile / 100.0);
    &arrivals[..((rank * arrivals.len() as f64).ceil() as usize).max(1).min(arrivals.len())]
}
