//! The records of a capture that the UI has open, kept so that they can be folded again for any scope.
//!
//! The newest are kept, up to a limit. Live input forgets the oldest past it. A file forgets them all, and its stored
//! frames are analyzed again when its records are wanted.

mod replay;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use self::replay::Replay;
use crate::analysis::Snapshot;
use crate::base::ports::PortRule;
use crate::base::units::TimeDelta;
use crate::capture::Source;
use crate::metrics::Record;

/// The most records that are kept. Each takes a little under a kilobyte.
const MAX_RECORDS: usize = 200_000;
/// Records are shared and forgotten in chunks of up to this many.
const CHUNK_RECORDS: usize = 4096;

/// Records that ended at about the same time.
#[derive(Clone)]
struct Chunk {
    records: Arc<[Record]>,
    /// When the last of them ended, counted from the capture's first frame.
    end: TimeDelta,
}

/// What another analysis of the same frames needs in order to give the same records.
#[derive(Clone, Default)]
struct AnalysisSettings {
    port_rules: Vec<PortRule>,
    max_flows: Option<usize>,
    tls_secrets: Vec<u8>,
}

/// A capture's records as of one moment. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct History {
    /// The records that have ended, oldest first.
    chunks: VecDeque<Chunk>,
    /// The records that are still open, and the capture's totals.
    open: Arc<Snapshot>,
    /// Records that ended up to this time have been forgotten.
    forgotten_until: Option<TimeDelta>,
    /// Present for a file, whose frames are all stored.
    file_settings: Option<Arc<AnalysisSettings>>,
}

impl History {
    /// How far the capture's time had come, counted from its first frame. `None` if it has no frame with a time.
    pub(crate) fn now(&self) -> Option<TimeDelta> {
        let conclusion = &self.open.conclusion;
        let (_, latest) = conclusion.totals.time_range?;
        Some(conclusion.now.max(latest) - conclusion.totals.start?)
    }
}

/// Keeps a [`History`] as a capture is read.
pub(crate) struct HistoryWriter {
    history: History,
    /// The records since the last chunk.
    latest: Vec<Record>,
    /// How many records the chunks hold.
    len: usize,
    max_len: usize,
}

impl HistoryWriter {
    pub(crate) fn new(source: &Source) -> HistoryWriter {
        HistoryWriter::with_room(source, MAX_RECORDS)
    }

    /// A writer that keeps at most `max_len` records.
    pub(crate) fn with_room(source: &Source, max_len: usize) -> HistoryWriter {
        let settings = AnalysisSettings {
            port_rules: source.port_rules.clone(),
            max_flows: source.max_flows(),
            tls_secrets: Vec::new(),
        };
        let file_settings = (!source.info().is_live).then(|| Arc::new(settings));
        HistoryWriter {
            history: History { file_settings, ..History::default() },
            latest: Vec::new(),
            len: 0,
            max_len,
        }
    }

    /// Takes lines of a TLS key log that the analysis has been given.
    pub(crate) fn add_tls_secrets(&mut self, lines: &[u8]) {
        if let Some(settings) = self.history.file_settings.as_mut().filter(|_| !lines.is_empty()) {
            Arc::make_mut(settings).tls_secrets.extend(lines);
        }
    }

    /// Adds records that have ended.
    pub(crate) fn add(&mut self, records: &[Record]) {
        let has_given_up = self.history.file_settings.is_some() && self.history.forgotten_until.is_some();
        if has_given_up {
            return;
        }
        self.latest.extend_from_slice(records);
        if self.latest.len() >= CHUNK_RECORDS {
            self.close_chunk();
        }
    }

    /// The history so far, with the records that are `open`.
    pub(crate) fn with_open(&mut self, open: Snapshot) -> History {
        self.close_chunk();
        History { open: Arc::new(open), ..self.history.clone() }
    }

    fn close_chunk(&mut self) {
        let end_of = |record: &Record| match record {
            Record::Flow(flow) => flow.period().end,
            Record::Transaction(transaction) => transaction.period().end,
        };
        let Some(end) = self.latest.iter().map(end_of).max() else { return };
        self.len += self.latest.len();
        let history = &mut self.history;
        history.chunks.push_back(Chunk { records: std::mem::take(&mut self.latest).into(), end });

        let is_file_too_long = history.file_settings.is_some() && self.len > self.max_len;
        while (is_file_too_long || self.len > self.max_len)
            && let Some(oldest) = history.chunks.pop_front()
        {
            self.len -= oldest.records.len();
            history.forgotten_until = history.forgotten_until.max(Some(oldest.end));
        }
    }
}
