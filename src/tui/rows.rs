//! Which frames a packet list shows. A filter's rows are found in the background, and keep up with the capture.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::capture::Capture;
use super::reader::Handle;
use super::task::{Progress, Task, error_message};
use crate::base::units::{FlowId, FrameNo};
use crate::fields::AnnotatedFrame;
use crate::fields::filter::{Filter, SyntaxError};
use crate::pipeline::rest_after;
use crate::scope::{Scope, ScopeFilter, Selection, TimeRange};
use crate::store::{self, IndexedFrame, Store};

/// The frames that a task works through between checks that it is still wanted.
const CHUNK_FRAMES: u32 = 16_384;
/// Fewer frames than this are not worth a thread. A chunk therefore uses up to eight.
const MIN_FRAMES_PER_THREAD: usize = 2048;
/// How long a task sleeps when it has caught up with a capture that is still being read.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(30);

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// Splits a range of frame numbers into the chunks that a background task does one at a time.
pub(crate) fn frame_chunks(
    range: Range<u32>,
) -> impl DoubleEndedIterator<Item = Range<u32>> + ExactSizeIterator + Clone {
    let end = range.end;
    range.step_by(CHUNK_FRAMES as usize).map(move |start| start..end.min(start.saturating_add(CHUNK_FRAMES)))
}

/// Those of `frames` that pass `test`, in order. Each core takes a share of them, with its own copy of `test`.
pub(crate) fn filter_in_parallel(
    store: &Store,
    frames: &[FrameNo],
    test: impl FnMut(AnnotatedFrame) -> bool + Clone + Send,
) -> Result<Vec<FrameNo>, store::Error> {
    let mut shares = frames.chunks(frames.len().div_ceil(*CORES).max(MIN_FRAMES_PER_THREAD));
    let own_share = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in shares {
            let test = test.clone();
            threads.push(scope.spawn(move || filter_frames(store, share, test)));
        }
        let mut matches = filter_frames(store, own_share, test)?;
        for thread in threads {
            matches.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(matches)
    })
}

fn filter_frames(
    store: &Store,
    frames: &[FrameNo],
    mut test: impl FnMut(AnnotatedFrame) -> bool,
) -> Result<Vec<FrameNo>, store::Error> {
    let mut matches = Vec::new();
    store.visit_frames(frames, |view| {
        if test(view) {
            matches.push(view.annotations.number);
        }
    })?;
    Ok(matches)
}

/// The frames that a packet list is limited to.
#[derive(Clone, Default)]
pub(crate) enum FrameSet {
    #[default]
    All,
    /// Those that pass its filter within its range of time.
    Within(Arc<Scope>),
    Flow(FlowId),
    /// A fixed list: a title that says what the frames have in common, and the frames.
    Frames(String, Vec<FrameNo>),
}

impl FrameSet {
    /// The frames within `scope`.
    pub(crate) fn within(scope: Arc<Scope>) -> FrameSet {
        if scope.is_everything() { FrameSet::All } else { FrameSet::Within(scope) }
    }

    /// The set of a display filter. An empty one gives [`FrameSet::All`].
    pub(crate) fn filter(text: &str) -> Result<FrameSet, SyntaxError> {
        Ok(FrameSet::within(Arc::new(Scope { filter: ScopeFilter::parse(text)?, ..Scope::default() })))
    }

    /// The set written as a display filter.
    pub(crate) fn text(&self) -> String {
        match self {
            FrameSet::All => String::new(),
            FrameSet::Within(scope) => scope.filter_text().to_owned(),
            FrameSet::Flow(flow) => format!("frame.flow == {flow}"),
            FrameSet::Frames(_, frames) => {
                let numbers: Vec<_> = frames.iter().map(FrameNo::to_string).collect();
                format!("frame.number in {{{}}}", numbers.join(", "))
            }
        }
    }

    /// The set's frames within `range`, in order.
    pub(crate) fn find(&self, store: &Store, range: Range<u32>) -> Result<Vec<FrameNo>, store::Error> {
        Ok(self.in_its_time(store, self.find_at_any_time(store, range)?))
    }

    /// The frames within `range` that would be in the set if it had no range of time.
    fn find_at_any_time(&self, store: &Store, range: Range<u32>) -> Result<Vec<FrameNo>, store::Error> {
        Ok(match (self, self.display_filter()) {
            (FrameSet::Flow(flow), _) => store.frames_of(*flow, range),
            (FrameSet::Frames(_, frames), _) => {
                range.map(FrameNo).filter(|frame| frames.contains(frame)).collect()
            }
            (_, None) => store.select(range, |_| true),
            (_, Some(filter)) => {
                let frames = store.select(range, |_| true);
                let mut filter = filter.clone();
                filter_in_parallel(store, &frames, move |view| filter.matches(view))?
            }
        })
    }

    /// Those of `frames` that lie in its range of time.
    fn in_its_time(&self, store: &Store, mut frames: Vec<FrameNo>) -> Vec<FrameNo> {
        if let (FrameSet::Within(scope), Some(start)) = (self, store.start())
            && scope.range != TimeRange::default()
        {
            let period = scope.range.period(start);
            let is_in_time =
                |entry: IndexedFrame| (period.start..=period.end).contains(&(entry.time - start));
            frames.retain(|&frame| store.entry(frame).is_some_and(is_in_time));
        }
        frames
    }

    fn display_filter(&self) -> Option<&Filter> {
        let FrameSet::Within(scope) = self else { return None };
        Some(&scope.filter.as_ref()?.filter)
    }

    /// Finds its frames in `range`, and adds what its filter picks there to `selection`.
    fn find_and_select(
        &self,
        store: &Store,
        range: Range<u32>,
        selection: &Mutex<Selection>,
    ) -> Result<Vec<FrameNo>, store::Error> {
        let frames = self.find_at_any_time(store, range)?;
        if self.display_filter().is_some() {
            let mut selection = selection.lock();
            for &frame in &frames {
                selection.add(frame, store.entry(frame).and_then(|entry| entry.flow()));
            }
        }
        Ok(self.in_its_time(store, frames))
    }

    /// Whether later frames can change which of the earlier ones are in the set.
    fn depends_on_later_frames(&self) -> bool {
        self.display_filter().is_some_and(Filter::needs_later_frames)
    }
}

/// The frames of a set that have been found so far. A task adds to them while the UI reads.
#[derive(Default)]
struct Matches {
    /// In order.
    frames: VecDeque<FrameNo>,
    /// The first frame not yet looked at.
    next_frame: u32,
    /// Every frame that there was at some moment has been looked at.
    has_caught_up: bool,
    /// No more will be added.
    is_final: bool,
    failure: Option<String>,
}

impl Matches {
    /// How many of the matches come before frame number `frame`.
    fn count_before(&self, frame: u32) -> usize {
        self.frames.partition_point(|found| found.0 < frame)
    }
}

/// Fills `matches` with the frames of `set`, until the whole capture has been read or the task is cancelled.
fn find_matches(
    set: FrameSet,
    capture: &Handle,
    matches: &Mutex<Matches>,
    selection: &Mutex<Selection>,
    progress: &Progress,
) -> Result<(), store::Error> {
    let store = &capture.store;
    let mut next_frame = 0;
    // Where the capture ended when the set was last applied to it from the start.
    let mut end_at_last_pass = store.frames().end;
    let mut next_pass_due = Instant::now();
    while !progress.is_cancelled() {
        // This is read before the frames, so that none can be added after a capture is seen to be done.
        let is_done = capture.status().is_done;
        let held = store.frames();
        let is_outdated = set.depends_on_later_frames() && end_at_last_pass != held.end;
        if let Some(chunk) = frame_chunks(next_frame.max(held.start)..held.end).next() {
            next_frame = chunk.end;
            let found = set.find_and_select(store, chunk, selection)?;
            let mut matches = matches.lock();
            let discarded_count = matches.count_before(held.start);
            matches.frames.drain(..discarded_count);
            matches.frames.extend(found);
            matches.next_frame = next_frame;
            matches.has_caught_up |= next_frame == held.end;
        } else if is_outdated && (is_done || Instant::now() >= next_pass_due) {
            let started = Instant::now();
            let mut found = VecDeque::new();
            let selected = Mutex::default();
            for chunk in frame_chunks(held.clone()).take_while(|_| !progress.is_cancelled()) {
                found.extend(set.find_and_select(store, chunk, &selected)?);
            }
            matches.lock().frames = found;
            *selection.lock() = selected.into_inner();
            end_at_last_pass = held.end;
            next_pass_due = Instant::now() + rest_after(started.elapsed());
        } else if is_done {
            break;
        } else {
            matches.lock().has_caught_up = true;
            thread::sleep(POLL_INTERVAL);
        }
    }
    Ok(())
}

/// The rows of a packet list: the frames of a set, numbered from 0. Clones share one search for them.
#[derive(Clone, Default)]
pub(crate) struct Rows {
    pub set: FrameSet,
    /// `None` where every frame is a row.
    matches: Option<Arc<Mutex<Matches>>>,
    /// What the set's filter has picked so far, whatever its time.
    pub selection: Arc<Mutex<Selection>>,
    /// Held so that dropping the last clone of the rows cancels the search for them.
    _task: Option<Rc<Task<()>>>,
}

impl Rows {
    pub(crate) fn new(set: FrameSet, capture: &Handle) -> Rows {
        let mut rows = Rows { set, ..Rows::default() };
        match &rows.set {
            FrameSet::All => {}
            FrameSet::Frames(_, frames) => {
                let mut frames = frames.clone();
                frames.sort_unstable();
                frames.dedup();
                let matches = Matches {
                    frames: frames.into(),
                    next_frame: u32::MAX,
                    is_final: true,
                    ..Matches::default()
                };
                rows.matches = Some(Arc::new(Mutex::new(matches)));
            }
            FrameSet::Within(_) | FrameSet::Flow(_) => rows.start_finding(capture.clone()),
        }
        rows
    }

    fn start_finding(&mut self, capture: Handle) {
        let matches = self.matches.insert(Arc::default()).clone();
        let (set, selection) = (self.set.clone(), self.selection.clone());
        self._task = Some(Rc::new(Task::start(move |progress| {
            let result = find_matches(set, &capture, &matches, &selection, progress);
            let mut matches = matches.lock();
            matches.failure = result.err().map(error_message);
            matches.is_final = true;
        })));
    }

    /// Whether the search has been through all the frames that there were when it began.
    pub(crate) fn has_caught_up(&self) -> bool {
        self.is_final() || self.matches.as_ref().is_some_and(|matches| matches.lock().has_caught_up)
    }

    /// Whether the search has ended, so that no row will come or go.
    pub(crate) fn is_final(&self) -> bool {
        self.matches.as_ref().is_none_or(|matches| matches.lock().is_final)
    }

    /// How many rows come before `frame`. If `frame` is listed, that is its row.
    pub(crate) fn count_before(&self, frame: FrameNo, capture: &Capture) -> usize {
        let Range { start, end } = capture.frames;
        let frame = frame.0.clamp(start, end);
        let Some(matches) = &self.matches else { return (frame - start) as usize };
        let matches = matches.lock();
        matches.count_before(frame) - matches.count_before(start)
    }

    pub(crate) fn len(&self, capture: &Capture) -> usize {
        self.count_before(FrameNo(u32::MAX), capture)
    }

    /// The frames in `rows`.
    pub(crate) fn frames(&self, rows: Range<usize>, capture: &Capture) -> Vec<FrameNo> {
        let Some(matches) = &self.matches else {
            return capture.frames.clone().skip(rows.start).take(rows.len()).map(FrameNo).collect();
        };
        let matches = matches.lock();
        let discarded_count = matches.count_before(capture.frames.start);
        matches.frames.iter().skip(discarded_count + rows.start).take(rows.len()).copied().collect()
    }

    /// The frame in `row`, if there is such a row.
    pub(crate) fn frame(&self, row: usize, capture: &Capture) -> Option<FrameNo> {
        self.frames(row..row + 1, capture).first().copied()
    }

    /// The share of the capture that has been looked at, or `None` if the rows are up to date.
    pub(crate) fn progress(&self, capture: &Capture) -> Option<f64> {
        let matches = self.matches.as_ref()?.lock();
        // Once the capture is done, a task that has not ended may be in its last pass.
        let is_behind = matches.next_frame < capture.frames.end || capture.status.is_done;
        if matches.is_final || !is_behind {
            return None;
        }
        let done = matches.next_frame.saturating_sub(capture.frames.start);
        Some((f64::from(done) / capture.frames.len().max(1) as f64).min(1.0))
    }

    /// Why the search for rows ended early, if it did.
    pub(crate) fn failure(&self) -> Option<String> {
        self.matches.as_ref()?.lock().failure.clone()
    }
}
