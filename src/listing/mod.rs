//! Frames as text: summary lines, chosen fields, the tree, hex, one frame explained, and a flow's bytes. Also
//! chooses the frames that a saved selection needs.

mod columns;
mod explain;
pub(crate) mod follow;
mod frames;
pub(crate) mod hex;
mod json_tree;
mod needed;
mod parallel;
pub(crate) mod payload_text;
mod quic_streams;
mod tree;

pub(crate) use columns::{Columns, Layout, Occurrence};
pub(crate) use explain::explain;
pub(crate) use frames::{Form, Listing};
pub(crate) use needed::{HttpSpans, matches_with_their_parts};
pub(crate) use parallel::write_trees;
