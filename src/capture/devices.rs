//! Lists the interfaces that can be captured on, and turns libpcap's failures into errors with a remedy.

use std::net::IpAddr;

use pcap::ConnectionStatus;
use serde::Serialize;

use super::Error;

/// Linux's stand-in for all interfaces at once.
pub(crate) const ANY_INTERFACE: &str = "any";
/// How many names to suggest in place of an interface that does not exist.
const MAX_SUGGESTIONS: usize = 5;
/// libpcap also offers devices whose names start like this, but they carry no frames that wirelab decodes.
const NON_NETWORK_PREFIXES: [&str; 5] = ["bluetooth", "usbmon", "dbus-", "nflog", "nfqueue"];

/// Whether an interface can carry traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DeviceState {
    Up,
    /// It is up, but has no cable or is not associated with a network.
    NoCarrier,
    Down,
}

/// A network interface of this machine.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Device {
    pub name: String,
    pub state: DeviceState,
    pub addresses: Vec<IpAddr>,
    pub description: Option<String>,
}

/// Lists the network interfaces in libpcap's order, which puts the likeliest first. This needs no privileges.
pub(crate) fn devices() -> Result<Vec<Device>, Error> {
    let mut devices = pcap::Device::list().map_err(|error| {
        Error::unusable("the list of interfaces", format!("cannot be read: {}", message_of(&error)))
    })?;
    devices.retain(|device| !NON_NETWORK_PREFIXES.iter().any(|prefix| device.name.starts_with(prefix)));
    Ok(devices.into_iter().map(Device::from).collect())
}

impl From<pcap::Device> for Device {
    fn from(device: pcap::Device) -> Device {
        let state = if !device.flags.is_up() {
            DeviceState::Down
        } else if device.flags.connection_status == ConnectionStatus::Disconnected {
            DeviceState::NoCarrier
        } else {
            DeviceState::Up
        };
        let description = if device.name == ANY_INTERFACE {
            Some("all interfaces at once".to_owned())
        } else if device.flags.is_loopback() {
            Some("loopback".to_owned())
        } else if device.flags.is_wireless() {
            Some("wireless".to_owned())
        } else {
            device.desc
        };
        let addresses = device.addresses.iter().map(|address| address.addr).collect();
        Device { name: device.name, state, addresses, description }
    }
}

/// libpcap's own message, without the prefix that the pcap crate puts before it.
fn message_of(error: &pcap::Error) -> String {
    match error {
        pcap::Error::PcapError(message) => message.clone(),
        other => other.to_string(),
    }
}

fn interface_error(name: &str, problem: String) -> Error {
    Error::unusable(&format!("interface {name}"), problem)
}

/// Explains why capturing on the interface `name` could not start.
pub(super) fn open_error(name: &str, error: &pcap::Error) -> Error {
    let message = message_of(error);
    let all = devices().unwrap_or_default();
    let device = all.iter().find(|device| device.name == name);
    // The pcap crate keeps libpcap's message but not its error code. "Permission" may or may not have a capital.
    let is_denied = message.contains("not permitted") || message.contains("ermission");
    let problem = if device.is_none() && !all.is_empty() {
        let suggestions = similar_names(name, &all).join(", ");
        format!("does not exist. Try {suggestions}; `wirelab interfaces` lists them all")
    } else if is_denied {
        format!("cannot be captured on: permission denied. {}", permission_remedy())
    } else if device.is_some_and(|device| device.state == DeviceState::Down) {
        let command = if cfg!(target_os = "linux") { "ip link set" } else { "ifconfig" };
        format!("is down. Bring it up with `sudo {command} {name} up`")
    } else {
        format!("cannot be captured on: {message}")
    };
    interface_error(name, problem)
}

/// The names of the devices that are nearest in spelling to `name`.
fn similar_names<'a>(name: &str, devices: &'a [Device]) -> Vec<&'a str> {
    let mut names: Vec<_> = devices.iter().map(|device| device.name.as_str()).collect();
    names.sort_by_key(|other| strsim::levenshtein(name, other));
    names.truncate(MAX_SUGGESTIONS);
    names
}

/// How to get the right to capture, on this system.
fn permission_remedy() -> String {
    if !cfg!(target_os = "linux") {
        return "Run the command with sudo, or give yourself the BPF devices until the next restart:\n  \
                sudo chown \"$USER\" /dev/bpf*"
            .to_owned();
    }
    let program = std::env::current_exe().map_or("wirelab".to_owned(), |path| path.display().to_string());
    format!(
        "Run the command with sudo, or let everyone who can run this program capture:\n  \
         sudo setcap cap_net_raw=ep '{}'\nIn a container, start it with --cap-add=NET_RAW",
        program.replace('\'', r"'\''")
    )
}

/// Explains why libpcap refused a capture filter.
pub(super) fn filter_error(filter: &str, error: &pcap::Error) -> Error {
    let remedy = if looks_like_display_filter(filter) {
        "That is a display filter, for -Y; -f takes tcpdump's language"
    } else {
        "See `man pcap-filter` for the language"
    };
    let message = message_of(error);
    let problem = format!("is not valid: {message}. {remedy}, such as 'tcp port 443 and host 192.0.2.1'");
    Error::unusable(&format!("the capture filter '{filter}'"), problem)
}

/// Whether `filter` has a field name such as `tcp.port`, or is a protocol that only display filters know.
fn looks_like_display_filter(filter: &str) -> bool {
    let is_field_name = |word: &str| {
        matches!(
            word.split_once('.'),
            Some(("eth" | "ip" | "ipv6" | "tcp" | "udp" | "dns" | "http" | "tls", _))
        )
    };
    filter.split([' ', '(', '!']).any(is_field_name) || matches!(filter, "dns" | "http" | "tls")
}

/// Explains why a running capture on the interface `name` failed.
pub(super) fn capture_error(name: &str, error: &pcap::Error) -> Error {
    interface_error(name, format!("was lost during the capture: {}", message_of(error)))
}
