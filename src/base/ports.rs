//! The ranges of ports that tell a client's from a service's, and the user's rules about ports.

use std::ops::RangeInclusive;

/// The first port that needs no privilege. Windows before Vista handed out ports from here.
pub(crate) const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// The first port that Linux hands out to clients.
pub(crate) const FIRST_EPHEMERAL_PORT: u16 = 32_768;

/// The layer whose port a [`PortRule`] looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PortLayer {
    Tcp,
    Udp,
    /// The TCP port, for what TLS on that port carries.
    Tls,
}

/// The user's word that some ports carry a protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PortRule {
    pub layer: PortLayer,
    pub ports: Vec<RangeInclusive<u16>>,
    /// The protocol's name in a display filter.
    pub protocol: &'static str,
}
