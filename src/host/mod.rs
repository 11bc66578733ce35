//! What Linux knows about live frames: the process behind each socket, and the name behind each interface index.
//!
//! ```text
//! capture thread                lookup thread
//! frames ─▶ Notes ─ questions ─▶ lookup ─▶ proc: namespaces, sockets, holders
//!             ◀──── answers ───────┘
//! ```
//!
//! Other systems give no notes.

#[cfg(target_os = "linux")]
mod connections;
#[cfg(target_os = "linux")]
mod interface_names;
#[cfg(target_os = "linux")]
mod lookup;
#[cfg(target_os = "linux")]
mod notes;
#[cfg(target_os = "linux")]
mod proc;
#[cfg(target_os = "linux")]
mod question;

#[cfg(target_os = "linux")]
pub(crate) use notes::note_taker;

/// Only Linux has `/proc`.
#[cfg(not(target_os = "linux"))]
pub(crate) fn note_taker() -> std::io::Result<Option<Box<dyn crate::capture::NoteTaker>>> {
    Ok(None)
}
