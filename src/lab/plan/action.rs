//! The things that a step can have a host do, each with its settings.

use serde::{Deserialize, Serialize};

use crate::lab::echo;
use crate::lab::link::LinkDirection;
use crate::lab::quantity::{Count, Rate, Size, Time};

/// What is left of the largest IPv4 packet after the IP and UDP headers.
const MAX_DATAGRAM_BYTES: u64 = 65_535 - 20 - 8;
const DEFAULT_HOST_NAME: &str = "www.lab.test";
// RFC 1035, section 2.3.4. A name of 255 bytes on the wire has 253 characters as text.
const MAX_LABEL_LEN: usize = 63;
const MAX_NAME_LEN: usize = 253;

/// A pause, or a server's time to think: up to a minute.
pub(crate) type Wait = Time<0, 60_000>;
/// The payload of one datagram, which may be sent in fragments.
pub(crate) type DatagramSize = Size<0, MAX_DATAGRAM_BYTES>;
/// The size of an HTTP body or a bulk transfer: up to 1 GB.
pub(crate) type TransferSize = Size<0, 1_000_000_000>;

/// One thing that a host does with the built-in clients.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Fetch(Fetch),
    Lookup(Lookup),
    /// The TCP and UDP echo experiment. Over UDP alone, it probes an idle link's round trip.
    Echo(echo::Settings),
    /// One UDP datagram to the discard port, in fragments if it is larger than the MTU allows.
    Datagram(DatagramSize),
    Bulk(Bulk),
    Ping(Ping),
    Traceroute(Traceroute),
    /// Asks the neighbour for an IPv4 address. A host that takes this step has none before it.
    Dhcp(Dhcp),
    /// A time in which nothing is sent.
    Pause(Wait),
}

/// GET requests on one new connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Fetch {
    /// The name for the Host header, for TLS's server name, and for the lookup.
    pub name: HostName,
    /// HTTPS with this version; plain HTTP if unset.
    pub tls: Option<TlsVersion>,
    /// Ask DNS for the name first.
    pub lookup: bool,
    /// The size of each response's body.
    pub size: TransferSize,
    /// The server's wait before each response.
    pub think: Wait,
    /// How many requests to make, each after the last response.
    pub requests: Count<1, 1000>,
    /// The client's wait between requests.
    pub pause: Wait,
}

impl Default for Fetch {
    fn default() -> Self {
        Fetch {
            name: HostName::default(),
            tls: None,
            lookup: false,
            size: Size(1000),
            think: Time::millis(0),
            requests: Count(1),
            pause: Time::millis(0),
        }
    }
}

/// The versions of TLS that the built-in client and server speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TlsVersion {
    #[serde(rename = "1.2")]
    V1_2,
    #[serde(rename = "1.3")]
    V1_3,
}

/// A DNS query over UDP, repeated over TCP if the answer is truncated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Lookup {
    pub name: HostName,
    #[serde(rename = "type")]
    pub record_type: RecordType,
    /// How long to wait for a response before sending the query again.
    pub retry_after: Time<1, 10_000>,
    /// How many times to send the query before the step fails.
    pub tries: Count<1, 10>,
    /// Whether the query offers to take a longer response over UDP (RFC 6891).
    pub edns: bool,
}

impl Default for Lookup {
    fn default() -> Self {
        Lookup {
            name: HostName::default(),
            record_type: RecordType::A,
            retry_after: Time::millis(1000),
            tries: Count(4),
            edns: false,
        }
    }
}

/// The types of DNS record that the lab's server has, each with its number on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum RecordType {
    A = 1,
    Cname = 5,
    Txt = 16,
    Aaaa = 28,
}

/// A host name in lower case under .test or .example, which RFC 2606 keeps from ever being real.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HostName(String);

impl HostName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for HostName {
    fn default() -> Self {
        HostName(DEFAULT_HOST_NAME.to_owned())
    }
}

fn is_valid_label(label: &str) -> bool {
    let has_valid_characters = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    has_valid_characters && (1..=MAX_LABEL_LEN).contains(&label.len())
}

impl TryFrom<String> for HostName {
    type Error = String;
    fn try_from(text: String) -> Result<HostName, String> {
        let name = text.trim().trim_end_matches('.').to_ascii_lowercase();
        let is_valid = name.len() <= MAX_NAME_LEN && name.split('.').all(is_valid_label);
        let is_reserved = name.ends_with(".test") || name.ends_with(".example");
        if is_valid && is_reserved {
            return Ok(HostName(name));
        }
        Err(format!("'{text}' is not a host name that ends in .test or .example: try {DEFAULT_HOST_NAME}"))
    }
}

/// One TCP connection that carries as much as it can. It ends at `size` or `time`, whichever comes first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bulk {
    /// The way that the data goes. The client opens the connection either way.
    pub direction: LinkDirection,
    pub size: Option<TransferSize>,
    pub time: Option<Time<1, 600_000>>,
    /// Slows the sending application.
    pub write_rate: Option<Rate>,
    /// Slows the receiving application.
    pub read_rate: Option<Rate>,
    /// Measures the round trip under this load with UDP probes, this far apart.
    pub probe_every: Option<Time<1, 10_000>>,
}

impl Default for Bulk {
    fn default() -> Self {
        Bulk {
            direction: LinkDirection::Down,
            size: None,
            time: None,
            write_rate: None,
            read_rate: None,
            probe_every: None,
        }
    }
}

/// ICMP echo requests to the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ping {
    /// At most as many as ICMP's sequence number tells apart.
    pub count: Count<1, 65_535>,
    pub interval: Time<1, 10_000>,
    /// The data of each request.
    pub size: DatagramSize,
    /// How long to wait for the last replies, beyond the slowest round trip so far.
    pub wait: Time<10, 60_000>,
}

impl Default for Ping {
    fn default() -> Self {
        Ping { count: Count(10), interval: Time::millis(100), size: Size(56), wait: Time::millis(1000) }
    }
}

/// UDP probes to the server with a rising TTL, each of which draws an ICMP error from one node of the path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Traceroute {
    /// How many times to try each TTL before going on without an answer.
    pub tries: Count<1, 10>,
}

impl Default for Traceroute {
    fn default() -> Self {
        Traceroute { tries: Count(3) }
    }
}

/// The four messages in which a host leases an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dhcp {
    /// How many times to send each request before the step fails.
    pub tries: Count<1, 10>,
}

impl Default for Dhcp {
    fn default() -> Self {
        Dhcp { tries: Count(4) }
    }
}
