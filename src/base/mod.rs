//! What every other module may use: times, ids, typed quantities, caps, and text that is safe to print.

pub(crate) mod amount;
pub(crate) mod background;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod ports;
pub(crate) mod process;
pub(crate) mod text;
pub(crate) mod units;
