//! The interfaces that can be captured on, and why one cannot.

use std::net::IpAddr;

use pcap::ConnectionStatus;
use serde::Serialize;

use super::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    Up,
    NoCarrier,
    Down,
}

/// A network interface of this machine.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    pub name: String,
    pub state: DeviceState,
    pub addresses: Vec<IpAddr>,
    pub description: Option<String>,
}

/// libpcap also offers these, but they carry no network frames that wirelab decodes.
const OTHER_BUSES: [&str; 5] = ["bluetooth", "usbmon", "dbus-", "nflog", "nfqueue"];

/// In libpcap's order, which puts the likeliest first. Listing needs no privileges.
pub fn devices() -> Result<Vec<Device>, Error> {
    let all = pcap::Device::list().map_err(|error| {
        Error::unusable("the list of interfaces", format!("cannot be read: {}", cause(&error)))
    })?;
    let is_network = |device: &pcap::Device| !OTHER_BUSES.iter().any(|bus| device.name.starts_with(bus));
    Ok(all.into_iter().filter(is_network).map(Device::from).collect())
}

impl From<pcap::Device> for Device {
    fn from(device: pcap::Device) -> Device {
        let state = match device.flags.connection_status {
            _ if !device.flags.is_up() => DeviceState::Down,
            ConnectionStatus::Disconnected => DeviceState::NoCarrier,
            _ => DeviceState::Up,
        };
        let kind = match device.name.as_str() {
            "any" => Some("all interfaces at once"),
            _ if device.flags.is_loopback() => Some("loopback"),
            _ => device.flags.is_wireless().then_some("wireless"),
        };
        let addresses = device.addresses.iter().map(|address| address.addr).collect();
        Device { name: device.name, state, addresses, description: kind.map(str::to_owned).or(device.desc) }
    }
}

fn cause(error: &pcap::Error) -> String {
    match error {
        pcap::Error::PcapError(message) => message.clone(),
        other => other.to_string(),
    }
}

fn interface_error(name: &str, problem: String) -> Error {
    Error::unusable(&format!("interface {name}"), problem)
}

/// Why capturing could not start. The pcap crate keeps libpcap's message but not its error code.
pub(super) fn explain_failure(name: &str, error: &pcap::Error) -> Error {
    let (cause, known) = (cause(error), devices().unwrap_or_default());
    let is_denied = ["not permitted", "ermission"].iter().any(|words| cause.contains(words));
    let problem = match known.iter().find(|device| device.name == name) {
        None if !known.is_empty() => {
            let mut names: Vec<_> = known.iter().map(|device| device.name.as_str()).collect();
            names.sort_by_key(|other| strsim::levenshtein(name, other));
            names.truncate(5);
            format!("does not exist. Try {}; `wirelab interfaces` lists them all", names.join(", "))
        }
        _ if is_denied => format!("cannot be captured on: permission denied. {}", permission_remedy()),
        Some(device) if device.state == DeviceState::Down => match cfg!(target_os = "linux") {
            true => format!("is down. Bring it up with `sudo ip link set {name} up`"),
            false => format!("is down. Bring it up with `sudo ifconfig {name} up`"),
        },
        _ => format!("cannot be captured on: {cause}"),
    };
    interface_error(name, problem)
}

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

pub(super) fn explain_filter(filter: &str, error: &pcap::Error) -> Error {
    let has_field_name = |word: &str| {
        word.split_once('.').is_some_and(|(protocol, _)| {
            ["eth", "ip", "ipv6", "tcp", "udp", "dns", "http", "tls"].contains(&protocol)
        })
    };
    let remedy =
        match filter.split([' ', '(', '!']).any(has_field_name) || ["dns", "http", "tls"].contains(&filter) {
            true => "That is a display filter, for -Y; -f takes tcpdump's language",
            false => "See `man pcap-filter` for the language",
        };
    let problem =
        format!("is not valid: {}. {remedy}, such as 'tcp port 443 and host 192.0.2.1'", cause(error));
    Error::unusable(&format!("the capture filter '{filter}'"), problem)
}

/// Why a running capture failed.
pub(super) fn explain_loss(name: &str, error: &pcap::Error) -> Error {
    interface_error(name, format!("was lost during the capture: {}", cause(error)))
}
