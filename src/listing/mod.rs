//! Frames as text: summary lines, chosen fields, the tree, hex, one frame explained, and a flow's bytes.

mod columns;
mod explain;
pub mod follow;
mod frames;
pub mod hex;

pub use columns::{Columns, Layout, Occurrence};
pub use explain::explain;
pub use frames::{Form, Listing};
