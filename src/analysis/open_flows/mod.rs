//! The flows that are open, of which idle connections are parked while there are very many.
//!
//! A connection's state takes nearly 3 kB, and most of that is zeros or small numbers. A *parked* connection keeps it
//! serialized and compressed, in about a fifth of the room, until it is needed and so *woken*. Nothing is left out, so no
//! figure depends on whether a connection was parked. A server's idle clients and a flood of SYNs gain alike.
//!
//! Every method that gives a [`Slot`] wakes its flow. The flow then stays awake until [`OpenFlows::park_idle`] is next
//! called, which is before the next TCP segment.

mod parked;

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use self::parked::{Codec, ParkedFlow};
use super::flow::Flow;
use crate::base::units::{FlowId, TimeDelta, Timestamp};
use crate::flow::expiry::{Deadline, Expires, Slot, Watermark};
use crate::flow::table::FlowTable;
use crate::flow::{ConnectionId, FlowKey, Side};

/// How many connections are looked at for each that is opened or woken. More than one lets a backlog shrink.
const LOOKS_PER_ARRIVAL: usize = 4;
/// The idle time that parking asks for doubles each time that a connection is woken, up to this many times. So a busy
/// connection soon stays awake.
const MAX_DOUBLINGS: u8 = 13;

/// Finds an open flow, unless it has ended and another has its slot.
#[derive(Clone, Copy)]
pub(super) struct FlowHandle {
    pub slot: Slot,
    pub id: FlowId,
}

/// A flow as the table holds it.
pub(super) enum KeptFlow {
    Awake(Box<Flow>),
    Parked(Box<ParkedFlow>),
}

impl KeptFlow {
    fn id(&self) -> FlowId {
        match self {
            KeptFlow::Awake(flow) => flow.id,
            KeptFlow::Parked(parked) => parked.id,
        }
    }
}

impl Expires for KeptFlow {
    #[inline]
    fn deadline(&self) -> Deadline {
        match self {
            KeptFlow::Awake(flow) => flow.deadline(),
            KeptFlow::Parked(parked) => parked.deadline(),
        }
    }
}

/// When connections are parked.
#[derive(Clone, Copy)]
struct ParkingPolicy {
    /// Parking starts when this many flows are open, and stops at half as many.
    open_flows: usize,
    /// This many of the connections that were opened or woken last are left alone.
    newest: usize,
    /// A connection must have been idle for this long.
    idle: TimeDelta,
}

impl Default for ParkingPolicy {
    fn default() -> ParkingPolicy {
        // Fewer flows take about 100 MB at most, which is not worth the microseconds that parking and waking each take.
        ParkingPolicy { open_flows: 32_768, newest: 2048, idle: TimeDelta::millis(1) }
    }
}

#[derive(Default)]
pub(super) struct OpenFlows {
    table: FlowTable<KeptFlow>,
    policy: ParkingPolicy,
    /// The connections that are awake, in the order in which they will be looked at. `None` while few flows are open.
    awake: Option<VecDeque<FlowHandle>>,
    /// How many of those are due to be looked at.
    looks_due: usize,
    codec: Codec,
}

impl OpenFlows {
    /// Has each open connection parked after each of its segments, to show that this changes nothing.
    #[cfg(any(test, fuzzing))]
    pub(super) fn park_at_every_chance(&mut self) {
        self.policy = ParkingPolicy { open_flows: 0, newest: 0, idle: TimeDelta::ZERO };
        self.awake = Some(VecDeque::new());
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    /// A packet's flow, and the side of it that sent the packet.
    #[inline(always)]
    pub(super) fn find(&mut self, packet: &FlowKey) -> Option<(Slot, Side)> {
        self.table.find(packet).inspect(|&(slot, _)| self.wake(slot))
    }

    /// The flows that have a packet's five-tuple in other virtual networks, each with the side that it would be from.
    pub(super) fn find_in_other_networks(&mut self, packet: &FlowKey) -> SmallVec<[(Slot, Side); 2]> {
        let found = self.table.find_in_other_networks(packet);
        for &(slot, _) in &found {
            self.wake(slot);
        }
        found
    }

    /// The UDP flow that has the connection id which `bytes` starts with, and the side that receives under it.
    #[inline]
    pub(super) fn find_by_connection_id(&self, bytes: &[u8]) -> Option<(Slot, Side)> {
        self.table.find_by_connection_id(bytes)
    }

    /// The flow of `handle`, if it is still open.
    pub(super) fn get(&mut self, handle: FlowHandle) -> Option<&mut Flow> {
        self.table.get(handle.slot).filter(|kept| kept.id() == handle.id)?;
        self.wake(handle.slot);
        Some(&mut self[handle.slot])
    }

    /// Adds a flow whose first packet has `key`, and starts or stops parking if it is time to.
    pub(super) fn insert(&mut self, key: FlowKey, flow: Box<Flow>) -> Slot {
        let id = flow.id;
        let is_tcp = flow.tcp.is_some();
        let slot = self.table.insert(key, KeptFlow::Awake(flow));
        if self.len() < self.policy.open_flows / 2 {
            self.awake = None;
        } else if self.awake.is_none() && self.len() >= self.policy.open_flows {
            self.start_parking();
        } else if is_tcp {
            self.on_awake(FlowHandle { slot, id });
        }
        slot
    }

    /// Makes the key of a packet that `from` sent lead to the flow in `slot`. Returns whether the flow had room for it.
    pub(super) fn add_alias(&mut self, packet: FlowKey, slot: Slot, from: Side) -> bool {
        self.table.add_alias(packet, slot, from)
    }

    /// Makes a QUIC connection id, under which `owner` receives, lead to the flow in `slot`.
    pub(super) fn add_connection_id(&mut self, id: ConnectionId, slot: Slot, owner: Side) {
        self.table.add_connection_id(id, slot, owner);
    }

    /// Call this when a flow's deadline may have come nearer.
    pub(super) fn reschedule(&mut self, slot: Slot) {
        self.table.reschedule(slot);
    }

    /// The next flow whose deadline has passed. The caller must remove it.
    pub(super) fn next_expired(&mut self, now: Watermark) -> Option<Slot> {
        self.table.next_expired(now).inspect(|&slot| self.wake(slot))
    }

    /// The flow that will be missed least. The caller must remove it.
    pub(super) fn next_to_evict(&mut self) -> Option<Slot> {
        self.table.next_to_evict().inspect(|&slot| self.wake(slot))
    }

    /// Removes a flow, and calls `on_key` with its own key and with each of its aliases.
    pub(super) fn remove(&mut self, slot: Slot, on_key: impl FnMut(&FlowKey)) -> Box<Flow> {
        match self.table.remove(slot, on_key) {
            KeptFlow::Awake(flow) => flow,
            KeptFlow::Parked(mut parked) => parked.wake(&mut self.codec),
        }
    }

    /// The flows for which `is_wanted` holds, in the order of their ids. None is woken, so they are only for
    /// [`OpenFlows::remove`] and [`OpenFlows::copy`].
    pub(super) fn slots_by_id(&self, is_wanted: impl Fn(&KeptFlow) -> bool) -> Vec<Slot> {
        let wanted = self.table.iter().filter(|(_, kept)| is_wanted(kept));
        let mut handles: Vec<_> = wanted.map(|(slot, kept)| FlowHandle { slot, id: kept.id() }).collect();
        handles.sort_unstable_by_key(|handle| handle.id);
        handles.into_iter().map(|handle| handle.slot).collect()
    }

    /// A copy of the flow in `slot`, which stays parked if it is.
    pub(super) fn copy(&mut self, slot: Slot) -> Box<Flow> {
        match &self.table[slot] {
            KeptFlow::Awake(flow) => flow.clone(),
            KeptFlow::Parked(parked) => ParkedFlow::clone(parked).wake(&mut self.codec),
        }
    }

    /// Looks at the connections that are due, and parks those that are idle at `now`.
    #[inline]
    pub(super) fn park_idle(&mut self, now: Timestamp) {
        while self.looks_due > 0 {
            self.looks_due -= 1;
            self.look_at_oldest_awake(now);
        }
    }

    #[cold]
    fn look_at_oldest_awake(&mut self, now: Timestamp) {
        let Some(awake) = self.awake.as_mut().filter(|awake| awake.len() > self.policy.newest) else {
            return;
        };
        let Some(handle) = awake.pop_front() else { return };
        if self.table.get(handle.slot).is_none_or(|kept| kept.id() != handle.id) {
            return;
        }
        let KeptFlow::Awake(flow) = &mut self.table[handle.slot] else { return };
        // A connection that is closed will leave in a few seconds anyway.
        if flow.is_finished() {
            return;
        }
        let is_idle = (now - flow.last.time).abs() >= self.policy.idle * (1 << flow.times_woken);
        if !is_idle {
            awake.push_back(handle);
        } else if let Some(parked) = ParkedFlow::take_from(flow, &mut self.codec) {
            self.table[handle.slot] = KeptFlow::Parked(parked);
        }
    }

    #[cold]
    fn start_parking(&mut self) {
        let mut awake = VecDeque::new();
        for (slot, kept) in self.table.iter() {
            if matches!(kept, KeptFlow::Awake(flow) if flow.tcp.is_some()) {
                awake.push_back(FlowHandle { slot, id: kept.id() });
            }
        }
        self.awake = Some(awake);
    }

    fn on_awake(&mut self, handle: FlowHandle) {
        if let Some(awake) = &mut self.awake {
            awake.push_back(handle);
            self.looks_due += LOOKS_PER_ARRIVAL;
        }
    }

    #[inline(always)]
    fn wake(&mut self, slot: Slot) {
        if let KeptFlow::Parked(parked) = &mut self.table[slot] {
            let mut flow = parked.wake(&mut self.codec);
            flow.times_woken = MAX_DOUBLINGS.min(flow.times_woken + 1);
            self.on_awake(FlowHandle { slot, id: flow.id });
            self.table[slot] = KeptFlow::Awake(flow);
        }
    }
}

impl Index<Slot> for OpenFlows {
    type Output = Flow;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &Flow {
        match &self.table[slot] {
            KeptFlow::Awake(flow) => flow,
            KeptFlow::Parked(_) => unreachable!("a flow is woken when its slot is given out"),
        }
    }
}

impl IndexMut<Slot> for OpenFlows {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut Flow {
        match &mut self.table[slot] {
            KeptFlow::Awake(flow) => flow,
            KeptFlow::Parked(_) => unreachable!("a flow is woken when its slot is given out"),
        }
    }
}
