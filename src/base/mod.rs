//! What every other module may use: times, ids, typed quantities, caps, text that is safe to print, and whose
//! ids the process has.

pub(crate) mod amount;
pub(crate) mod background;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod memory;
#[cfg(target_os = "linux")]
pub(crate) mod netlink;
pub(crate) mod ports;
pub(crate) mod process;
pub(crate) mod spool;
pub(crate) mod sudo;
pub(crate) mod text;
pub(crate) mod units;
