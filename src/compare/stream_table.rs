//! The streams of one capture, by their addresses.
//!
//! A resolver's capture has as many streams as packets, and far fewer hosts. So each address is kept once, and a stream
//! keeps the numbers of its two.

use std::hash::BuildHasher;
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// One direction of a flow, or of other traffic between two hosts, by the addresses that one capture shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StreamKey {
    /// The IP protocol number.
    pub protocol: u8,
    pub from: SocketAddr,
    pub to: SocketAddr,
}

impl StreamKey {
    /// The key of the stream that answers this one.
    pub(super) fn reversed(self) -> StreamKey {
        StreamKey { from: self.to, to: self.from, ..self }
    }
}

/// A stream's place among those of one capture, in the order of their first packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct StreamId(u32);

impl StreamId {
    /// Its place in a list that has something for each stream.
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A [`StreamKey`] whose addresses are places in [`StreamTable::hosts`]. The sender comes first.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PackedKey {
    hosts: [u32; 2],
    ports: [u16; 2],
    protocol: u8,
}

impl PackedKey {
    fn new(key: StreamKey, hosts: [u32; 2]) -> PackedKey {
        PackedKey { hosts, ports: [key.from.port(), key.to.port()], protocol: key.protocol }
    }
}

#[derive(Default)]
pub(super) struct StreamTable {
    hosts: Vec<IpAddr>,
    host_places: HashMap<IpAddr, u32>,
    /// The key of each stream, in the order of their ids.
    keys: Vec<PackedKey>,
    ids: HashTable<StreamId>,
    hasher: RandomState,
}

impl StreamTable {
    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    /// The id of the stream with `key`, which is added if it is new.
    pub(super) fn add(&mut self, key: StreamKey) -> StreamId {
        let hosts = [key.from, key.to].map(|end| self.add_host(end.ip()));
        let packed = PackedKey::new(key, hosts);
        let is_same = |id: &StreamId| self.keys[id.index()] == packed;
        let rehash = |id: &StreamId| self.hasher.hash_one(self.keys[id.index()]);
        let new_id = StreamId(self.keys.len() as u32);
        let id = *self.ids.entry(self.hasher.hash_one(packed), is_same, rehash).or_insert(new_id).get();
        if id == new_id {
            self.keys.push(packed);
        }
        id
    }

    fn add_host(&mut self, address: IpAddr) -> u32 {
        *self.host_places.entry(address).or_insert_with(|| {
            self.hosts.push(address);
            self.hosts.len() as u32 - 1
        })
    }

    /// The stream with these addresses, if the capture has one.
    pub(super) fn id_of(&self, key: StreamKey) -> Option<StreamId> {
        let place_of = |end: SocketAddr| self.host_places.get(&end.ip()).copied();
        let packed = PackedKey::new(key, [place_of(key.from)?, place_of(key.to)?]);
        self.ids.find(self.hasher.hash_one(packed), |id| self.keys[id.index()] == packed).copied()
    }

    /// The addresses of one of this capture's streams.
    pub(super) fn key_of(&self, id: StreamId) -> StreamKey {
        let PackedKey { hosts, ports, protocol } = self.keys[id.index()];
        let end = |side: usize| SocketAddr::new(self.hosts[hosts[side] as usize], ports[side]);
        StreamKey { protocol, from: end(0), to: end(1) }
    }

    /// Each stream's id, in the order of their first packets.
    pub(super) fn ids(&self) -> impl Iterator<Item = StreamId> + use<> {
        (0..self.keys.len() as u32).map(StreamId)
    }
}
