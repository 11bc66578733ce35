//! Takes what one flow says about a stream of packets to the flow that carries that stream.

use foldhash::HashMap;

use super::Analysis;
use super::open_flows::FlowHandle;
use crate::base::limits::NAMED_STREAMS;
use crate::flow::Side;
use crate::flow::expiry::Slot;
use crate::proto::feedback::{Feedback, Notice, StreamName};

/// The direction of a flow that carries a stream.
#[derive(Clone, Copy)]
pub(super) struct Listener {
    flow: FlowHandle,
    sender: Side,
}

pub(super) type Listeners = HashMap<StreamName, Listener>;

impl Analysis {
    /// Acts on the notices that a parser has left. `udp_slot` is its flow, if that can carry a stream.
    #[cold]
    pub(super) fn deliver_notices(&mut self, udp_slot: Option<Slot>) {
        for notice in std::mem::take(&mut self.shared.events.notices) {
            match (notice, udp_slot) {
                (Notice::Listen(name, sender), Some(slot)) => {
                    if self.listeners.len() >= NAMED_STREAMS {
                        self.listeners.clear();
                    }
                    self.listeners.insert(
                        name,
                        Listener { flow: FlowHandle { slot, id: self.flows[slot].id }, sender },
                    );
                }
                (Notice::Listen(..), None) => {}
                (Notice::Tell(name, feedback), _) => self.deliver(name, &feedback),
            }
        }
    }

    fn deliver(&mut self, name: StreamName, feedback: &Feedback) {
        let Some(&Listener { flow, sender }) = self.listeners.get(&name) else { return };
        let Some(open) = self.flows.get(flow) else { return };
        open.udp_session.on_feedback(sender, name.id, feedback, self.at);
        if let Some(log) = &mut self.change_log {
            log.on_packet(flow.id);
        }
    }
}
