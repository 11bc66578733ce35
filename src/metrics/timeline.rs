//! Bytes over time in a fixed number of bins, which widen as the time grows.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::units::{Span, Timestamp};

#[derive(Clone, Debug)]
pub struct Timeline {
    max_bins: usize,
    pub start: Timestamp,
    pub step: Span,
    pub bins: Vec<u64>,
}

impl Timeline {
    pub fn new(start: Timestamp, max_bins: usize) -> Timeline {
        Timeline { max_bins, start, step: Span::millis(1), bins: Vec::new() }
    }

    /// Times before the start fall in the first bin.
    #[inline]
    pub fn add(&mut self, time: Timestamp, bytes: u64) {
        let since = (time - self.start).at_least_zero();
        let last_starts = self.step * (self.bins.len() as i64 - 1);
        match self.bins.last_mut() {
            Some(last) if since >= last_starts && since - last_starts < self.step => *last += bytes,
            _ => self.add_elsewhere(since, bytes),
        }
    }

    fn add_elsewhere(&mut self, since: Span, bytes: u64) {
        while since.0 / self.step.0 >= self.max_bins as i64 {
            self.bins = self.bins.chunks(2).map(|pair| pair.iter().sum()).collect();
            self.step = self.step * 2;
        }
        let index = (since.0 / self.step.0) as usize;
        self.bins.resize(self.bins.len().max(index + 1), 0);
        self.bins[index] += bytes;
    }

    pub fn bits_per_sec(&self) -> impl Iterator<Item = f64> {
        self.bins.iter().map(|&bytes| self.step.bits_per_sec(bytes).unwrap_or(0.0))
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_struct("Timeline", 2)?;
        object.serialize_field("interval_s", &self.step.as_secs())?;
        object.serialize_field(
            "bps",
            &self.bits_per_sec().map(|rate| rate.round() as u64).collect::<Vec<_>>(),
        )?;
        object.end()
    }
}
