//! The one analysis, for files, live capture and labs alike. It takes frames, does no I/O and reads no clock.
//!
//! Each frame gives [`Notes`] at once. Flows, lookups, exchanges and handshakes come out as [`Record`]s when they
//! are over, so memory follows what is open and not what has been read.

mod ended;
mod ending;
mod flow;
mod notes;
mod routing;
mod tcp;

pub use ended::Ended;
pub use notes::{FlowNotes, Hindsight, Notes, TcpNotes};

use self::ended::What;
use self::flow::Flow;
use self::tcp::Shared;
use crate::app::Plaintext;
use crate::app::http::{BodyId, BodyPieces};
use crate::capture::{Batch, Frame};
use crate::decode::{Packet, with_decoded};
use crate::flow::duplicates::Duplicates;
use crate::flow::fragments::Fragments;
use crate::flow::table::Table;
use crate::flow::tcp::Revision;
use crate::limits::{Cap, PENDING_LOOKUPS};
use crate::metrics::Record;
use crate::metrics::capture::Totals;
use crate::metrics::probes::{PingRecord, Probes, TraceRecord};
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// So many are worth handing over, and take little memory meanwhile.
pub const ENDED_TOGETHER: usize = 256;

/// What is known only of the capture as a whole.
#[derive(Clone, Debug, Default)]
pub struct Conclusion {
    pub totals: Totals,
    pub pings: Vec<PingRecord>,
    pub traces: Vec<TraceRecord>,
}

#[derive(Default)]
pub struct Analysis {
    keeps_notes: bool,
    skips_records: bool,
    at: Moment,
    totals: Totals,
    duplicates: Duplicates,
    fragments: Fragments,
    flows: Table<Flow>,
    probes: Probes,
    shared: Shared,
    /// Flows so far: of UDP, and of TCP.
    streams: [u32; 2],
    notes: Notes,
    revisions: Vec<Revision>,
    ended: Vec<Ended>,
}

impl Analysis {
    /// An analysis that also works out what is needed to show each frame.
    pub fn with_notes() -> Analysis {
        Analysis { keeps_notes: true, ..Analysis::default() }
    }

    /// The same, for a caller that wants no records: flows are not measured, and none is made.
    pub fn with_only_notes() -> Analysis {
        Analysis { skips_records: true, ..Analysis::with_notes() }
    }

    /// An analysis that also gives the bytes of HTTP bodies.
    pub fn with_bodies() -> Analysis {
        let mut analysis = Analysis::default();
        analysis.shared.outlet.bodies = Some(BodyPieces::default());
        analysis
    }

    /// Takes the parts of bodies read so far. All of a body comes before the record of its exchange.
    pub fn body_pieces(&mut self) -> impl Iterator<Item = (BodyId, Vec<u8>)> {
        self.shared.outlet.bodies.iter_mut().flat_map(|bodies| bodies.pieces.drain(..))
    }

    /// Ends every flow, for a caller that has more to take than [`Analysis::finish`] gives.
    pub fn end_flows(&mut self) {
        self.flows.slots().for_each(|slot| self.retire(slot));
    }

    /// Takes the TLS secrets that came with `batch`. Call it before observing the batch's frames.
    pub fn take_keys(&mut self, batch: &Batch) {
        self.shared.keys.add(&batch.tls_secrets);
        self.shared.keys.may_grow = batch.expects_secrets;
    }

    /// The notes on the frame last observed.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// What the frame last observed showed about earlier ones.
    pub fn hindsight(&self) -> impl Iterator<Item = (FrameNo, Hindsight)> {
        let marks = self
            .revisions
            .iter()
            .map(|&Revision { frame, mark, holds }| (frame, Hindsight::Mark { mark, holds }));
        let answers = self
            .shared
            .outlet
            .answered
            .iter()
            .map(|&(question, answer)| (question, Hindsight::AnsweredIn(answer)));
        let pieces = self
            .notes
            .datagram
            .iter()
            .flat_map(|datagram| &datagram.frames)
            .filter(|&&frame| frame != self.at.frame);
        marks.chain(answers).chain(pieces.map(|&frame| (frame, Hindsight::ReassembledIn(self.at.frame))))
    }

    /// The time of the first frame, from which records count their starts.
    pub fn first_frame(&self) -> Option<Timestamp> {
        self.totals.start
    }

    /// Finishes the flows and lookups that ended a while before `now`, without waiting to need their room. A live
    /// reader calls it so that records keep coming.
    pub fn expire(&mut self, now: Timestamp) {
        self.settle(now, 0);
    }

    /// Takes the records that are finished so far.
    pub fn records(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        self.ended.drain(..).for_each(|ended| ended.make_records(&mut records));
        records
    }

    /// What those records are yet to be made from, for a caller that has another thread make them.
    pub fn ended(&mut self) -> &mut Vec<Ended> {
        &mut self.ended
    }

    pub fn observe(&mut self, frame: &Frame) {
        with_decoded(frame, |packet| self.take(frame, packet));
    }

    #[inline(always)]
    fn take(&mut self, frame: &Frame, packet: &Packet) {
        let previous = self.at;
        self.at = Moment {
            frame: FrameNo(previous.frame.0.saturating_add(1)),
            time: frame.meta.time.unwrap_or(previous.time),
        };
        let at = self.at;
        self.totals.count(frame, packet, at);
        self.revisions.clear();
        self.shared.outlet.answered.clear();
        if self.keeps_notes {
            let since = |time: Option<Timestamp>| time.map_or(Span::ZERO, |time| at.time - time);
            let (since_first, since_previous) =
                (since(self.totals.start), since((at.frame.0 > 1).then_some(previous.time)));
            self.shared.outlet.messages = std::mem::take(&mut self.notes.messages);
            self.shared.outlet.messages.clear();
            self.shared.outlet.frame = Some(at.frame);
            self.shared.outlet.plaintext = Some(Plaintext::default());
            self.notes = Notes { number: at.frame, since_first, since_previous, ..Notes::default() };
        }
        self.route(packet, frame);
        // Lookups settle when a flow opens, but one flow can carry any number.
        while let Some(lookup) = self.shared.lookups.take_settled(at.time, PENDING_LOOKUPS) {
            self.end(What::Lookup(lookup));
        }
        if self.keeps_notes {
            self.notes.messages = std::mem::take(&mut self.shared.outlet.messages);
            self.notes.plaintext = self.shared.outlet.plaintext.take().unwrap_or_default();
        }
    }

    /// Ends every flow and lookup, and gives each record that has not been taken to `take`.
    pub fn finish(self, mut take: impl FnMut(Record)) -> Conclusion {
        self.finish_with(|analysis| analysis.records().into_iter().for_each(&mut take))
    }

    /// The same, for a caller that takes what has ended by itself. `take` is called as it goes, and once at the end.
    pub fn finish_with(mut self, mut take: impl FnMut(&mut Analysis)) -> Conclusion {
        let mut take_if_many = |analysis: &mut Analysis| {
            if analysis.ended.len() >= ENDED_TOGETHER {
                take(analysis);
            }
        };
        for slot in self.flows.slots() {
            self.retire(slot);
            take_if_many(&mut self);
        }
        while let Some(lookup) = self.shared.lookups.take_oldest() {
            self.end(What::Lookup(lookup));
            take_if_many(&mut self);
        }
        take(&mut self);
        let (pings, traces) = self.probes.records(self.at.time);
        let mut totals = std::mem::take(&mut self.totals);
        self.add_losses_to(&mut totals);
        Conclusion { totals, pings, traces }
    }

    /// Notes what was never put together, or had to be let go.
    fn add_losses_to(&self, totals: &mut Totals) {
        (totals.incomplete_datagrams, totals.reached) =
            (self.fragments.incomplete(), self.shared.outlet.reached);
        totals.reached.note(Cap::OpenFlows, self.flows.evicted);
        totals.reached.note(Cap::Fragments, self.fragments.evicted);
        totals.reached.note(Cap::PendingLookups, self.shared.lookups.evicted);
    }

    /// What [`Analysis::finish`] would give now, while the analysis goes on.
    pub fn snapshot(&self, take: impl FnMut(Record)) -> Conclusion {
        let shared = Shared {
            lookups: self.shared.lookups.clone(),
            held_bytes: self.shared.held_bytes,
            buffered_bytes: self.shared.buffered_bytes,
            keys: self.shared.keys.clone(),
            ..Shared::default()
        };
        let (totals, flows, probes) = (self.totals.clone(), self.flows.clone(), self.probes.clone());
        let mut conclusion =
            Analysis { at: self.at, totals, flows, probes, shared, ..Analysis::default() }.finish(take);
        self.add_losses_to(&mut conclusion.totals);
        conclusion
    }
}
