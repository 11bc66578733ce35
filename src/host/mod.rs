//! What Linux knows about live frames: the process behind each socket, and the name behind each interface index.
//!
//! ```text
//! capture thread                lookup thread
//! frames ─▶ Notes ─ questions ─▶ lookup ─▶ proc: namespaces, sockets, holders
//!             ◀──── answers ───────┘
//! ```
//!
//! Under sudo, the lookup thread passes its questions on to a process that has stayed root. Other systems give no notes.

#[cfg(target_os = "linux")]
mod connections;
#[cfg(target_os = "linux")]
mod interface_names;
#[cfg(target_os = "linux")]
mod lookup;
#[cfg(target_os = "linux")]
mod lookup_process;
#[cfg(target_os = "linux")]
mod notes;
#[cfg(target_os = "linux")]
mod proc;
#[cfg(target_os = "linux")]
mod question;

#[cfg(target_os = "linux")]
pub(crate) use {
    lookup_process::{LOOKUP_COMMAND, serve_lookups},
    notes::note_taker,
};

/// Only Linux has `/proc`.
#[cfg(not(target_os = "linux"))]
pub(crate) fn note_taker() -> std::io::Result<Option<Box<dyn crate::capture::NoteTaker>>> {
    Ok(None)
}
