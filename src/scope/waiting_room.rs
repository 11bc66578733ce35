//! Holds what the open flows of live input have done, until a frame of theirs passes the filter or they end.
//!
//! A file needs none of this, since its flows are selected in a reading of their own.

use std::cmp::Reverse;

use foldhash::HashMap;

use crate::base::units::FlowId;
use crate::metrics::Record;
use crate::metrics::frame::FrameFigures;

/// The most that is held, counted in frames. That is about 80 MB.
const MAX_LOAD: usize = 2_000_000;
/// A transaction takes about as much memory as this many frames.
const LOAD_OF_TRANSACTION: usize = 20;

/// What one flow has done without matching.
#[derive(Default)]
pub(super) struct Held {
    pub frames: Vec<FrameFigures>,
    pub transactions: Vec<Record>,
    /// Some were forgotten to make room.
    pub is_cut: bool,
}

impl Held {
    fn load(&self) -> usize {
        self.frames.len() + self.transactions.len() * LOAD_OF_TRANSACTION
    }
}

/// The open flows that have yet to match.
#[derive(Default)]
pub(super) struct WaitingRoom {
    flows: HashMap<FlowId, Held>,
    load: usize,
}

impl WaitingRoom {
    /// Notes that `flow` is open, and holds its `frame` if there is one.
    pub(super) fn hold_frame(&mut self, flow: FlowId, frame: Option<FrameFigures>) {
        self.flows.entry(flow).or_default().frames.extend(frame);
        self.add_load(usize::from(frame.is_some()));
    }

    /// Holds `transaction` if its flow is open. Returns whether it is.
    pub(super) fn hold_transaction(&mut self, transaction: &Record) -> bool {
        let Some(held) = self.flows.get_mut(&transaction.flow()) else { return false };
        held.transactions.push(transaction.clone());
        self.add_load(LOAD_OF_TRANSACTION);
        true
    }

    /// Gives up all that is held of `flow`.
    pub(super) fn release(&mut self, flow: FlowId) -> Held {
        let held = self.flows.remove(&flow).unwrap_or_default();
        self.load -= held.load();
        held
    }

    /// Forgets what the flows have done so far, and gives their transactions.
    pub(super) fn start_afresh(&mut self) -> Vec<Record> {
        self.load = 0;
        self.flows.values_mut().flat_map(|held| std::mem::take(held).transactions).collect()
    }

    /// Past the limit, the flows that have done the most without matching are forgotten.
    fn add_load(&mut self, load: usize) {
        self.load += load;
        if self.load <= MAX_LOAD {
            return;
        }
        let mut largest_first: Vec<_> = self.flows.iter_mut().collect();
        largest_first.sort_unstable_by_key(|(flow, held)| (Reverse(held.load()), **flow));
        for (_, held) in largest_first {
            if self.load <= MAX_LOAD / 2 {
                break;
            }
            self.load -= held.load();
            *held = Held { is_cut: true, ..Held::default() };
        }
    }
}
