//! Makes the note for each live frame.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use super::connections::{Connections, Sighting};
use super::interface_names::InterfaceNames;
use super::lookup::{Lookup, LookupThread};
use super::lookup_process::LookupProcess;
use super::proc::ProcReader;
use super::question::Answerer;
use crate::base::sudo;
use crate::capture::{Batch, HostNote, NoteTaker};
use crate::decode::{cooked_interface_index, with_decoded};

/// Starts the lookups for a capture in this process's network namespace. Call it before opening the interface.
pub(crate) fn note_taker() -> io::Result<Option<Box<dyn NoteTaker>>> {
    let answerer: Box<dyn Answerer> =
        if sudo::is_in_use() { Box::new(LookupProcess::start()?) } else { Box::new(ProcReader::default()) };
    let lookups = LookupThread::start(answerer)?;
    Ok(Some(Box::new(Notes {
        lookups,
        connections: Connections::default(),
        interface_names: InterfaceNames::default(),
        drafts: VecDeque::new(),
    })))
}

/// A frame's note, while its processes are being looked up.
struct DraftNote {
    interface_name: Option<Arc<str>>,
    /// For its source and its destination.
    lookups: Option<[Arc<Lookup>; 2]>,
}

/// The notes of one batch.
struct DraftBatch {
    notes: Vec<DraftNote>,
    /// The lookup that will be answered last, of those that its frames started.
    last_lookup: Option<Arc<Lookup>>,
}

struct Notes {
    lookups: LookupThread,
    connections: Connections,
    interface_names: InterfaceNames,
    /// Oldest first.
    drafts: VecDeque<DraftBatch>,
}

impl NoteTaker for Notes {
    fn begin(&mut self, batch: &Batch) {
        let mut requests = Vec::new();
        let mut notes = Vec::with_capacity(batch.len());
        for frame in batch.frames() {
            let time = frame.meta.time.unwrap_or_default();
            let sighting = with_decoded(&frame, |packet| Sighting::of(packet, time));
            notes.push(DraftNote {
                interface_name: cooked_interface_index(&frame)
                    .and_then(|index| self.interface_names.get(index, time)),
                lookups: sighting.map(|seen| self.connections.on_packet(seen, &mut requests)),
            });
        }
        self.drafts.push_back(DraftBatch { notes, last_lookup: self.lookups.ask(requests) });
    }

    fn is_ready(&self) -> bool {
        let awaited = self.drafts.front().and_then(|draft| draft.last_lookup.as_ref());
        awaited.is_none_or(|lookup| lookup.is_answered())
    }

    fn finish(&mut self, notes: &mut Vec<HostNote>) {
        let Some(draft) = self.drafts.pop_front() else { return };
        for DraftNote { interface_name, lookups } in draft.notes {
            let processes = lookups.map(|lookups| lookups.map(|lookup| lookup.process().cloned()));
            notes.push(HostNote { interface_name, processes: processes.unwrap_or_default() });
        }
    }

    fn take_warning(&mut self) -> Option<String> {
        let failure = self.lookups.take_failure()?;
        Some(format!("the lookup of processes ended early ({failure}), so later flows name none"))
    }
}
