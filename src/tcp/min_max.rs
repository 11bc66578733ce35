//! The range of a series of sizes.

use serde::{Deserialize, Serialize};

/// The smallest and the largest of some sizes, in bytes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct MinMax {
    /// The smallest size.
    pub min: u32,
    /// The largest size.
    pub max: u32,
}
