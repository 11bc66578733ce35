//! Two captures of the same traffic: what was lost, reordered and delayed between them.
//!
//! Packets are matched by content, so the two clocks need not agree and a NAT may lie between.

mod matching;
mod model;
mod sightings;
pub mod text;

pub use model::{Comparison, Fate, Route, Stream};
pub use sightings::Sightings;

#[derive(Debug, thiserror::Error)]
#[error(
    "these captures have no packets in common, so they are not of the same traffic. Capture at both ends at the same \
     time, with no proxy or tunnel between that rewrites the packets"
)]
pub struct Unrelated;

pub fn compare(a: Sightings, b: Sightings) -> Result<Comparison, Unrelated> {
    matching::compare([a, b]).ok_or(Unrelated)
}
