//! The ids by which a QUIC connection stays the same when its addresses change (RFC 9000 section 5.1).

use arrayvec::ArrayVec;
use foldhash::HashMap;

/// The longest id of QUIC versions 1 and 2.
pub(crate) const MAX_CONNECTION_ID_LEN: usize = 20;

/// The name under which one end of a connection receives its packets. It may be empty.
pub(crate) type ConnectionId = ArrayVec<u8, MAX_CONNECTION_ID_LEN>;

/// A map from connection ids. It can find an id in a short header, which does not say how long the id is.
#[derive(Clone)]
pub(crate) struct ConnectionIds<T> {
    values: HashMap<ConnectionId, T>,
    /// Bit N is set if an id of N bytes has been inserted.
    lengths: u32,
}

impl<T> Default for ConnectionIds<T> {
    fn default() -> Self {
        ConnectionIds { values: HashMap::default(), lengths: 0 }
    }
}

impl<T: Copy + PartialEq> ConnectionIds<T> {
    pub(crate) fn insert(&mut self, id: ConnectionId, value: T) {
        self.lengths |= 1 << id.len();
        self.values.insert(id, value);
    }

    /// Removes `id`, unless it has been given another value since.
    pub(crate) fn remove(&mut self, id: &[u8], value: T) {
        if self.get(id) == Some(value) {
            self.values.remove(id);
        }
    }

    pub(crate) fn get(&self, id: &[u8]) -> Option<T> {
        self.values.get(id).copied()
    }

    /// The value and the length of the longest id that `bytes` starts with.
    pub(crate) fn find_prefix(&self, bytes: &[u8]) -> Option<(T, usize)> {
        let mut lengths = self.lengths;
        while let Some(len) = lengths.checked_ilog2() {
            lengths ^= 1 << len;
            if let Some(value) = bytes.get(..len as usize).and_then(|id| self.get(id)) {
                return Some((value, len as usize));
            }
        }
        None
    }
}
