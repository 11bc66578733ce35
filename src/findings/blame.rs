//! Who is at fault for a finding.

use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde::{Serialize, Serializer};

/// Where the cause of a finding lies, as far as the frames show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Blame {
    /// The host or program that opened the connection, or sent the requests.
    Client,
    /// The host or program that was asked.
    Server,
    /// A link, router, NAT or firewall between the two.
    Path,
    /// The capturing host, which dropped packets after it had recorded them.
    CaptureHost,
    /// The way that the capture was made. The traffic itself is not at fault.
    Capture,
    /// The capture cannot tell.
    Unknown,
}

impl Blame {
    /// The word for it in JSON and in tables.
    pub fn name(self) -> &'static str {
        match self {
            Blame::Client => "client",
            Blame::Server => "server",
            Blame::Path => "path",
            Blame::CaptureHost => "capture_host",
            Blame::Capture => "capture",
            Blame::Unknown => "unknown",
        }
    }

    /// Where the cause lies, as words to end a sentence. `None` for the capture itself, and if that is unknown.
    pub(crate) fn place(self) -> Option<&'static str> {
        match self {
            Blame::Client => Some("at the client"),
            Blame::Server => Some("at the server"),
            Blame::Path => Some("on the path"),
            Blame::CaptureHost => Some("on the capturing host"),
            Blame::Capture | Blame::Unknown => None,
        }
    }

    /// Whether the fault may lie with the server's host, so that a finding should name the service.
    pub(super) fn may_be_server(self) -> bool {
        matches!(self, Blame::Server | Blame::CaptureHost | Blame::Unknown)
    }
}

impl Serialize for Blame {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// The service that a finding concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct ServerAddress {
    /// The host's address.
    pub ip: IpAddr,
    /// The TCP or UDP port. `None` for a protocol that has no ports, such as ARP or ICMP.
    pub port: Option<u16>,
}

impl fmt::Display for ServerAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => SocketAddr::new(self.ip, port).fmt(f),
            None => self.ip.fmt(f),
        }
    }
}

impl From<SocketAddr> for ServerAddress {
    fn from(address: SocketAddr) -> ServerAddress {
        ServerAddress { ip: address.ip(), port: Some(address.port()) }
    }
}

impl From<IpAddr> for ServerAddress {
    fn from(ip: IpAddr) -> ServerAddress {
        ServerAddress { ip, port: None }
    }
}
