//! The flows that are open, with a bound on how many.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use crate::limits;
use crate::units::{FlowId, Span, Timestamp};

/// Ended flows stay long enough for a lost FIN to be resent.
const LINGER: Span = Span::millis(1500);

#[inline(always)]
pub(super) fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(v4) => 0xffff << 32 | u128::from(v4.to_bits()),
        IpAddr::V6(v6) => v6.to_bits(),
    }
}

/// The same for both directions of a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    addresses: (u128, u128),
    ports_and_protocol: u64,
}

impl Key {
    #[inline(always)]
    pub fn new(ip_protocol: u8, a: SocketAddr, b: SocketAddr) -> Key {
        let (a, b) = ((bits(a.ip()), a.port()), (bits(b.ip()), b.port()));
        let (low, high) = if a <= b { (a, b) } else { (b, a) };
        let ports_and_protocol = u64::from(low.1) << 24 | u64::from(high.1) << 8 | u64::from(ip_protocol);
        Key { addresses: (low.0, high.0), ports_and_protocol }
    }
}

pub trait Entry {
    fn id(&self) -> FlowId;
    fn last_seen(&self) -> Timestamp;
}

/// A flow as it was when it joined a queue. If it has been heard from since, it goes round again.
#[derive(Clone, Copy)]
struct Ticket {
    key: Key,
    id: FlowId,
    last_seen: Timestamp,
}

#[derive(Clone)]
pub struct Table<T> {
    flows: HashMap<Key, Box<T>>,
    by_age: VecDeque<Ticket>,
    ended: VecDeque<Ticket>,
    /// Flows that were let go before they had ended.
    pub evicted: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { flows: HashMap::default(), by_age: VecDeque::new(), ended: VecDeque::new(), evicted: 0 }
    }
}

impl<T: Entry> Table<T> {
    #[inline(always)]
    pub fn get_mut(&mut self, key: &Key) -> Option<&mut T> {
        self.flows.get_mut(key).map(Box::as_mut)
    }

    /// Gives back the flow that held the key before.
    pub fn insert(&mut self, key: Key, flow: Box<T>) -> Option<Box<T>> {
        if self.by_age.len() > 2 * self.flows.len() + 1024 {
            self.by_age
                .retain(|ticket| self.flows.get(&ticket.key).is_some_and(|flow| flow.id() == ticket.id));
        }
        self.by_age.push_back(Ticket { key, id: flow.id(), last_seen: flow.last_seen() });
        self.flows.insert(key, flow)
    }

    /// Marks a flow as one that expects no more packets.
    pub fn note_ended(&mut self, key: Key, id: FlowId, last_seen: Timestamp) {
        self.ended.push_back(Ticket { key, id, last_seen });
    }

    /// Takes out a flow whose room is needed, or one of the ended flows beyond `kept` that has lingered.
    pub fn make_room(&mut self, now: Timestamp, kept: usize) -> Option<Box<T>> {
        loop {
            let is_full = self.flows.len() >= limits::OPEN_FLOWS;
            let has_lingered =
                |ticket: &Ticket| self.ended.len() > kept && (now - ticket.last_seen).abs() > LINGER;
            let had_ended = self.ended.front().is_some_and(|ticket| is_full || has_lingered(ticket));
            let queue = match () {
                _ if had_ended => &mut self.ended,
                _ if is_full => &mut self.by_age,
                _ => return None,
            };
            let ticket = queue.pop_front()?;
            match self
                .flows
                .get(&ticket.key)
                .filter(|flow| flow.id() == ticket.id)
                .map(|flow| flow.last_seen())
            {
                Some(last_seen) if last_seen != ticket.last_seen => {
                    queue.push_back(Ticket { last_seen, ..ticket })
                }
                Some(_) => {
                    self.evicted += u64::from(!had_ended);
                    return self.flows.remove(&ticket.key);
                }
                None => {}
            }
        }
    }

    /// Empties the table, oldest flow first.
    pub fn drain(&mut self) -> Vec<Box<T>> {
        let mut flows: Vec<_> = self.flows.drain().map(|(_, flow)| flow).collect();
        flows.sort_by_cached_key(|flow| flow.id());
        flows
    }
}
