//! The thread that answers questions about sockets, at a pace that leaves the host its processors.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;

use super::question::{Answerer, MAX_QUESTIONS, Question};
use crate::base::process::Process;
use crate::base::units::{TimeDelta, Timestamp};

/// A question about an older packet gets no answer, since its port may have passed to another process by now.
const MAX_AGE: TimeDelta = TimeDelta::secs(1);
/// Over time, lookups work for one part in this many: a tenth of a core.
const TIME_PER_WORK: u32 = 10;
/// How far lookups may run ahead of that pace, so that a few flows after a quiet spell are named without delay.
const HEAD_START: Duration = Duration::from_secs(1);

/// The place where the answer to one question will be.
#[derive(Default)]
pub(super) struct Lookup {
    /// The process, and the time by which `/proc` had been read.
    answer: OnceLock<(Option<Arc<Process>>, Timestamp)>,
    is_void: AtomicBool,
}

impl Lookup {
    pub(super) fn is_answered(&self) -> bool {
        self.answer.get().is_some()
    }

    /// The process, if one has been found.
    pub(super) fn process(&self) -> Option<&Arc<Process>> {
        self.answer.get()?.0.as_ref().filter(|_| !self.is_void.load(Relaxed))
    }

    /// Another connection took the same ports at `time`, so what `/proc` showed after that may be about the other.
    pub(super) fn on_ports_reused(&self, time: Timestamp) {
        if self.answer.get().is_none_or(|&(_, read_by)| read_by >= time) {
            self.is_void.store(true, Relaxed);
        }
    }

    pub(super) fn set(&self, process: Option<Process>, read_by: Timestamp) {
        self.answer.get_or_init(|| (process.map(Arc::new), read_by));
    }
}

/// A question, with the place for its answer. If it is dropped unanswered, the answer is that nothing is known.
pub(super) struct Request {
    pub question: Question,
    pub lookup: Arc<Lookup>,
}

impl Drop for Request {
    fn drop(&mut self) {
        self.lookup.set(None, Timestamp::default());
    }
}

/// What both threads can see.
#[derive(Default)]
struct Shared {
    waiting_count: AtomicUsize,
    failure: Mutex<Option<io::Error>>,
}

/// The capture's end of the lookup thread, which ends once this is dropped.
pub(super) struct LookupThread {
    requests: Sender<Vec<Request>>,
    shared: Arc<Shared>,
}

impl LookupThread {
    pub(super) fn start(mut answerer: Box<dyn Answerer>) -> io::Result<LookupThread> {
        let (requests, received) = mpsc::channel();
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        thread::Builder::new().name("lookup".to_owned()).spawn(move || {
            *for_thread.failure.lock() = serve(&received, answerer.as_mut(), &for_thread).err();
        })?;
        Ok(LookupThread { requests, shared })
    }

    /// Passes on as many of `requests` as there is room for, without waiting. Returns the last one's lookup, which is
    /// answered after all the others.
    pub(super) fn ask(&self, mut requests: Vec<Request>) -> Option<Arc<Lookup>> {
        requests.truncate(MAX_QUESTIONS.saturating_sub(self.shared.waiting_count.load(Relaxed)));
        let last = requests.last()?.lookup.clone();
        self.shared.waiting_count.fetch_add(requests.len(), Relaxed);
        self.requests.send(requests).ok()?;
        Some(last)
    }

    /// Why the thread has ended, if it has, and that has not been asked before.
    pub(super) fn take_failure(&self) -> Option<io::Error> {
        self.shared.failure.lock().take()
    }
}

/// Answers all waiting requests together, again and again, because reading `/proc` costs as much for one as for many.
fn serve(received: &Receiver<Vec<Request>>, answerer: &mut dyn Answerer, shared: &Shared) -> io::Result<()> {
    let mut pace = Pace { earned_at: Instant::now() };
    while let Ok(mut requests) = received.recv() {
        requests.extend(received.try_iter().flatten());
        shared.waiting_count.fetch_sub(requests.len(), Relaxed);
        let now = Timestamp::now();
        requests.retain(|request| now - request.question.seen_at <= MAX_AGE);
        if requests.is_empty() {
            continue;
        }
        let questions: Vec<_> = requests.iter().map(|request| request.question).collect();
        let answers = answerer.answer(&questions)?;
        let read_by = Timestamp::now();
        for (request, process) in requests.into_iter().zip(answers.processes) {
            request.lookup.set(process, read_by);
        }
        thread::sleep(pace.rest_after(answers.cost, Instant::now()));
    }
    Ok(())
}

/// Keeps work to its share of the time.
struct Pace {
    /// When enough time will have passed for all the work so far.
    earned_at: Instant,
}

impl Pace {
    fn rest_after(&mut self, work: Duration, now: Instant) -> Duration {
        self.earned_at = self.earned_at.max(now) + work * TIME_PER_WORK;
        (self.earned_at - now).saturating_sub(HEAD_START)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_work_gets_a_tenth_of_the_time_and_a_little_needs_no_rest() {
        let start = Instant::now();
        let mut pace = Pace { earned_at: start };
        let work = Duration::from_millis(20);
        assert_eq!(pace.rest_after(work, start), Duration::ZERO);
        let mut now = start;
        for _ in 0..1000 {
            now += work;
            now += pace.rest_after(work, now);
        }
        assert_eq!((now - start).as_secs(), 199);
    }
}
