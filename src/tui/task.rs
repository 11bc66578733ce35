//! Background tasks: work on another thread that reports its progress and can be cancelled.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use super::screen::Screen;
use crate::base::background::drop_in_background;
use crate::pipeline::rest_after;

/// How long a draw waits for a task that it has just started. A quick one is then shown at once, without a flicker.
const FIRST_WAIT: Duration = Duration::from_millis(3);

/// An error with its causes, as one line for the screen.
pub(crate) fn error_message(error: impl Into<anyhow::Error>) -> String {
    format!("{:#}", error.into())
}

/// What a task's thread and the UI share: how far the work is, and whether it is still wanted.
#[derive(Default)]
pub(crate) struct Progress {
    /// The bits of an `f64` from 0 to 1.
    share_done: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Progress {
    /// Reports that `done` of `total` steps are done. Returns whether to go on.
    pub(crate) fn report(&self, done: usize, total: usize) -> bool {
        let share = done as f64 / total.max(1) as f64;
        self.share_done.store(share.to_bits(), Relaxed);
        !self.is_cancelled()
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Relaxed)
    }
}

/// Work that runs on a thread of its own and gives a `T`. Dropping the task cancels it.
pub(crate) struct Task<T> {
    progress: Arc<Progress>,
    result: Receiver<T>,
}

impl<T: Send + 'static> Task<T> {
    pub(crate) fn start(work: impl FnOnce(&Progress) -> T + Send + 'static) -> Task<T> {
        let progress = Arc::<Progress>::default();
        let (sender, result) = mpsc::channel();
        let for_thread = progress.clone();
        thread::spawn(move || {
            // This fails if the task has been dropped, and then nobody wants the result.
            let _ = sender.send(work(&for_thread));
        });
        Task { progress, result }
    }
}

impl<T> Task<T> {
    /// Takes the result, if it is ready.
    pub(crate) fn take_result(&self) -> Option<T> {
        self.result.try_recv().ok()
    }

    /// Takes the result, if it is ready within `timeout`.
    pub(crate) fn wait_for_result(&self, timeout: Duration) -> Option<T> {
        self.result.recv_timeout(timeout).ok()
    }

    /// How much of the work is done, from 0 to 1.
    pub(crate) fn share_done(&self) -> f64 {
        f64::from_bits(self.progress.share_done.load(Relaxed))
    }

    /// Asks the work to end early. It still gives a result.
    pub(crate) fn cancel(&self) {
        self.progress.is_cancelled.store(true, Relaxed);
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// A value that is computed in the background from the capture and a key of type `K`, such as a sort order, and kept
/// up to date with both. The old value serves until the new one is ready.
pub(crate) struct BackgroundValue<K, T> {
    value: Option<T>,
    /// The key and the capture's version that the latest computation started from.
    inputs: Option<(K, u64)>,
    running: Option<Computation<T>>,
    /// A new version of the capture starts no computation before this.
    rests_until: Instant,
}

/// A running computation of a background value.
struct Computation<T> {
    /// Gives the value, and how long it took.
    task: Task<(T, Duration)>,
    /// The user asked for it, and so is shown its progress. Keeping up with the capture is silent.
    is_for_user: bool,
}

impl<K, T> Default for BackgroundValue<K, T> {
    fn default() -> Self {
        BackgroundValue { value: None, inputs: None, running: None, rests_until: Instant::now() }
    }
}

impl<K: PartialEq, T: Send + 'static> BackgroundValue<K, T> {
    pub(crate) fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// The key that the value was computed for, though perhaps from an older version of the capture. `None` while the
    /// value for a new key is awaited.
    pub(crate) fn key(&self) -> Option<&K> {
        let is_awaited = self.running.as_ref().is_some_and(|running| running.is_for_user);
        self.inputs.as_ref().map(|(key, _)| key).filter(|_| !is_awaited)
    }

    /// Whether [`BackgroundValue::key`] is `key`.
    pub(crate) fn is_for(&self, key: &K) -> bool {
        self.key() == Some(key)
    }

    /// Call this in every draw. A new `key`, which is the user's choice, starts `compute` at once, with its progress
    /// shown under `label`. A new `version` of the capture starts it after a rest. Returns whether the value changed.
    pub(crate) fn update(
        &mut self,
        screen: &mut Screen,
        label: &'static str,
        (key, version): (K, u64),
        compute: impl FnOnce(&Progress) -> T + Send + 'static,
    ) -> bool {
        let is_new_key = self.inputs.as_ref().is_none_or(|(last_key, _)| *last_key != key);
        let is_stale = self.inputs.as_ref().is_some_and(|&(_, last_version)| last_version != version);
        let has_rested = self.running.is_none() && Instant::now() >= self.rests_until;
        if is_new_key || (is_stale && has_rested) {
            let started = Instant::now();
            let task = Task::start(move |progress| (compute(progress), started.elapsed()));
            self.running = Some(Computation { task, is_for_user: is_new_key });
            self.inputs = Some((key, version));
        }
        screen.is_waiting |= is_stale || self.running.is_some();

        let Some(running) = &self.running else { return false };
        let timeout = if is_new_key { FIRST_WAIT } else { Duration::ZERO };
        let Some((value, cost)) = running.task.wait_for_result(timeout) else {
            if running.is_for_user {
                screen.show_progress(label, running.task.share_done());
            }
            return false;
        };
        self.running = None;
        self.rests_until = Instant::now() + rest_after(cost);
        if let Some(old) = self.value.replace(value) {
            drop_in_background(old);
        }
        true
    }
}
