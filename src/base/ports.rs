//! The ranges of ports that tell a client's from a service's.

/// The first port that needs no privilege. Windows before Vista handed out ports from here.
pub(crate) const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// The first port that Linux hands out to clients.
pub(crate) const FIRST_EPHEMERAL_PORT: u16 = 32_768;
