//! Gives flows the processes that a live source names in its notes, and gives each frame those of its flow.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Analysis;
use super::routing::RoutedPacket;
use crate::base::process::Process;
use crate::capture::{Batch, HostNote};
use crate::decode::Transport;
use crate::flow::expiry::Slot;
use crate::flow::{Pair, Side};

/// The process at each end of a flow.
pub(super) type Processes = Pair<Option<Arc<Process>>>;

/// The notes of the current batch.
#[derive(Default)]
pub(super) struct Notes {
    /// Those of the frames that are still to be observed.
    coming: VecDeque<HostNote>,
    /// That of the frame being observed.
    current: HostNote,
}

impl Analysis {
    /// Takes the notes of `batch`, if it has any.
    pub(super) fn begin_notes(&mut self, batch: &Batch) {
        if !batch.notes.is_empty() {
            self.notes.get_or_insert_default().coming = batch.notes.clone().into();
        }
    }

    /// Moves on to the note of the frame that is about to be observed.
    #[cold]
    pub(super) fn next_note(&mut self) {
        if let Some(notes) = &mut self.notes {
            notes.current = notes.coming.pop_front().unwrap_or_default();
        }
    }

    /// Puts the note of the frame that has been observed in its annotations.
    #[cold]
    pub(super) fn annotate_with_note(&mut self) {
        let Some(notes) = &mut self.notes else { return };
        let note = std::mem::take(&mut notes.current);
        let says_anything = note.interface_name.is_some() || note.processes.iter().any(Option::is_some);
        if self.annotates && says_anything {
            self.annotations.host = Some(Box::new(note));
        }
    }

    /// [`Analysis::share_processes`] for a TCP or UDP packet that has been taken to its flow.
    #[cold]
    pub(super) fn share_processes_of(&mut self, routed: &RoutedPacket) {
        let ports = match &routed.packet.transport {
            Some(Transport::Tcp(tcp)) => [tcp.src_port, tcp.dst_port],
            Some(Transport::Udp(udp)) => [udp.src_port, udp.dst_port],
            _ => return,
        };
        if let Some((slot, from)) = self.flows.find(&routed.key(ports)) {
            self.share_processes(slot, from);
        }
    }

    /// Tells the flow in `slot` of the processes in the current note, and then the note of all that the flow knows.
    ///
    /// A frame's own note may lack one, as when the frame shows the flow on the other side of a NAT.
    pub(super) fn share_processes(&mut self, slot: Slot, from: Side) {
        let Some(notes) = &mut self.notes else { return };
        let flow = &mut self.flows[slot];
        for (noted, side) in notes.current.processes.iter_mut().zip([from, !from]) {
            let known = flow.processes.as_ref().and_then(|processes| processes[side].as_ref());
            // A TCP connection keeps its first name, so that all of its frames agree. A UDP port may change hands.
            if noted.is_some() && (known.is_none() || flow.tcp.is_none()) {
                flow.processes.get_or_insert_default()[side] = noted.clone();
            } else {
                *noted = known.cloned();
            }
        }
    }
}
