//! Remembers a connection's prepared statements, so that each execution can be named.

use std::sync::Arc;

use foldhash::HashMap;

/// The most memory that one connection's statements may take. Drivers cache a few hundred of them.
const MAX_BYTES: usize = 1 << 20;
/// What a statement is charged besides its text.
const ENTRY_BYTES: usize = 48;

/// Statements, with their literals hidden, by the number that stands for each.
#[derive(Clone, Default)]
pub(crate) struct Prepared {
    statements: HashMap<u64, Arc<str>>,
    bytes: usize,
}

impl Prepared {
    pub(crate) fn get(&self, key: u64) -> Option<Arc<str>> {
        self.statements.get(&key).cloned()
    }

    /// At the cap all are forgotten. A client that gets there never closes its statements, and uses only its latest.
    pub(crate) fn insert(&mut self, key: u64, statement: Arc<str>) {
        self.remove(key);
        if self.bytes > MAX_BYTES {
            *self = Prepared::default();
        }
        self.bytes += statement.len() + ENTRY_BYTES;
        self.statements.insert(key, statement);
    }

    pub(crate) fn remove(&mut self, key: u64) {
        if let Some(statement) = self.statements.remove(&key) {
            self.bytes -= statement.len() + ENTRY_BYTES;
        }
    }

    /// About how much memory it takes.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_that_never_closes_its_statements_stays_under_the_cap() {
        let mut prepared = Prepared::default();
        for key in 0..100_000 {
            prepared.insert(key, "SELECT ?".into());
            assert!(prepared.memory_bytes() < MAX_BYTES + 100);
        }
        assert_eq!(prepared.get(0), None);
        assert_eq!(prepared.get(99_999).as_deref(), Some("SELECT ?"));
    }
}
