//! Sorts the frames and records of a capture into those within a scope and the rest.

use std::borrow::Cow;

use super::waiting_room::{Held, WaitingRoom};
use super::{Scope, Selection, TimeRange, Window};
use crate::analysis::{Conclusion, Snapshot};
use crate::base::units::Timestamp;
use crate::flow::EventCount;
use crate::metrics::Record;
use crate::metrics::frame::FrameFigures;
use crate::metrics::scope::ScopeTotals;

/// Where a record stands toward a scope.
pub(crate) enum Sifted<'a> {
    Within(Cow<'a, Record>),
    /// It is counted nowhere, but may explain what is within, as a slow database explains a slow proxy.
    Context(Cow<'a, Record>),
}

/// Narrows one reading of a capture. It must get a flow's frames before its records.
pub(crate) struct Sieve {
    range: TimeRange,
    /// `None` for a scope with no range, and until the capture's start is known.
    window: Option<Window>,
    /// `None` for a scope with no filter.
    selection: Option<Selection>,
    /// Present if the selection grows as the frames pass.
    waiting_room: Option<WaitingRoom>,
    /// Transactions that have left the waiting room, and are yet to be passed on.
    released: Vec<Sifted<'static>>,
    totals: ScopeTotals,
}

impl Sieve {
    /// A sieve for `scope`. `selection` is what its filter picks from the whole capture. If that is not known, the frames
    /// must say whether they match.
    pub(crate) fn new(scope: &Scope, selection: Option<Selection>) -> Sieve {
        let has_filter = scope.filter.is_some();
        Sieve {
            range: scope.range,
            window: None,
            waiting_room: (has_filter && selection.is_none()).then(WaitingRoom::default),
            selection: has_filter.then(|| selection.unwrap_or_default()),
            released: Vec::new(),
            totals: ScopeTotals {
                filter: scope.filter.as_ref().map(|filter| filter.text.clone()),
                ..ScopeTotals::default()
            },
        }
    }

    /// Whether it must be told which frames match.
    pub(crate) fn needs_matches(&self) -> bool {
        self.waiting_room.is_some()
    }

    /// Gives those of `frames` that are within the scope, with the earlier frames of any flow that they select.
    pub(crate) fn sift_frames(
        &mut self,
        frames: &[FrameFigures],
        capture_start: Timestamp,
    ) -> Vec<FrameFigures> {
        self.place_range(capture_start);
        let mut within = Vec::new();
        for frame in frames {
            if frame.is_match {
                self.select(frame, &mut within);
            }
            let is_in_range = self.window.as_ref().is_none_or(|window| window.holds(frame.time));
            if self.selection.as_ref().is_none_or(|selection| selection.has_frame(frame)) {
                within.extend(is_in_range.then_some(frame));
            } else if let Some(waiting_room) = &mut self.waiting_room
                && let Some(flow) = frame.open_flow()
            {
                waiting_room.hold_frame(flow, is_in_range.then_some(*frame));
            }
        }

        for frame in &within {
            self.totals.add(frame, capture_start);
            if let Some(window) = &mut self.window {
                window.add_frame(frame);
            }
        }
        within
    }

    fn place_range(&mut self, capture_start: Timestamp) {
        if self.window.is_none() && self.range != TimeRange::default() {
            self.window = Some(Window::new(self.range.period(capture_start), capture_start));
            self.totals.since = self.range.since.map(|since| since.offset(capture_start));
            self.totals.until = self.range.until.map(|until| until.offset(capture_start));
        }
    }

    /// Selects the flow of a matching `frame`, and adds its earlier frames to `within`.
    fn select(&mut self, frame: &FrameFigures, within: &mut Vec<FrameFigures>) {
        let (Some(selection), Some(waiting_room)) = (&mut self.selection, &mut self.waiting_room) else {
            return;
        };
        selection.add(frame.number, frame.flow);
        let Some(flow) = frame.flow else { return };

        let Held { frames, transactions, is_cut } = waiting_room.release(flow);
        within.extend(frames);
        self.totals.cut_flows += u64::from(is_cut);
        for transaction in transactions {
            let is_within = self.within(&transaction).is_some();
            let record = Cow::Owned(transaction);
            self.released.push(if is_within { Sifted::Within(record) } else { Sifted::Context(record) });
        }
    }

    /// Sorts `records`, which are over. A transaction may be held back until its flow matches or ends.
    pub(crate) fn sift_records<'a>(&mut self, records: &'a [Record]) -> Vec<Sifted<'a>> {
        let mut sifted = std::mem::take(&mut self.released);
        for record in records {
            let within = self.within(record);
            if let Record::Flow(flow) = record {
                if let Some(window) = &mut self.window {
                    window.forget(flow.id);
                }
                if let Some(waiting_room) = &mut self.waiting_room {
                    let held = waiting_room.release(flow.id).transactions;
                    sifted
                        .extend(held.into_iter().map(|transaction| Sifted::Context(Cow::Owned(transaction))));
                }
            } else if within.is_none()
                && self.waiting_room.as_mut().is_some_and(|room| room.hold_transaction(record))
            {
                continue;
            }
            sifted.push(within.map_or(Sifted::Context(Cow::Borrowed(record)), Sifted::Within));
        }
        sifted
    }

    /// `record` as the scope shows it, or `None` if it lies outside.
    fn within<'a>(&mut self, record: &'a Record) -> Option<Cow<'a, Record>> {
        if self.selection.as_ref().is_some_and(|selection| !selection.has_flow(record.flow())) {
            return None;
        }
        let Some(window) = &mut self.window else { return Some(Cow::Borrowed(record)) };
        match record {
            Record::Flow(flow) => window.narrow(record, flow),
            Record::Transaction(transaction) => {
                window.admits(transaction.as_ref()).then_some(Cow::Borrowed(record))
            }
        }
    }

    /// Gives up on what has not matched so far, and gives its transactions. A flow that matches later starts from here.
    pub(crate) fn start_afresh(&mut self) -> Vec<Record> {
        self.waiting_room.as_mut().map(WaitingRoom::start_afresh).unwrap_or_default()
    }

    /// The part of `snapshot` that is within the scope.
    pub(crate) fn narrow_snapshot(&mut self, snapshot: &Snapshot) -> Snapshot {
        let records =
            snapshot.records().filter_map(|record| self.within(record)).map(Cow::into_owned).collect();
        Snapshot { groups: vec![records], conclusion: self.narrow_conclusion(&snapshot.conclusion) }
    }

    /// The rest of `snapshot`, which may explain that part.
    pub(crate) fn context_in(&mut self, snapshot: &Snapshot) -> Vec<Record> {
        snapshot.records().filter(|record| self.within(record).is_none()).cloned().collect()
    }

    /// `conclusion` with only what is within the scope, and with the scope's totals.
    pub(crate) fn narrow_conclusion(&self, conclusion: &Conclusion) -> Conclusion {
        let mut narrowed = Conclusion { scope: Some(Box::new(self.totals.clone())), ..conclusion.clone() };
        if let Some(window) = &self.window {
            window.narrow_conclusion(&mut narrowed);
        }
        let Some(selection) = &self.selection else { return narrowed };

        let Conclusion { pings, traces, flowless, totals, .. } = &mut narrowed;
        let has_any = |frames: &[_]| selection.has_any_lone_frame(frames);
        pings.retain(|ping| has_any(&[ping.first_frame]) || has_any(&ping.unanswered_frames));
        traces.retain(|trace| trace.hops.iter().any(|hop| has_any(&hop.frames)));
        flowless.bounces.retain(|bounces| has_any(&bounces.errors.frames));
        flowless.neighbours.list.retain(|requests| has_any(&requests.requests.frames));
        flowless.wifi.retain(|failure| has_any(&failure.frames));
        if !has_any(&totals.malformed.frames) {
            totals.malformed = EventCount::default();
        }
        narrowed
    }
}
