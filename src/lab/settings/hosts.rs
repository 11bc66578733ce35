//! The settings of the hosts' network stacks.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::path::DEFAULT_MTU;
use super::{Mtu, optional_settings};
use crate::lab::Error;
use crate::lab::quantity::Size;
use crate::lab::topology::{NodeName, Topology};

/// The fixed size of a TCP send or receive buffer.
pub(crate) type BufferSize = Size<8000, 64_000_000>;

/// RFC 8200, section 5.
const IPV6_MIN_MTU: u64 = 1280;

// Each switch is on when given alone, and also takes a value, as in `--sack=false`.
optional_settings! {
    /// The settings that apply to all hosts.
    #[command(next_help_heading = "Hosts")]
    HostSettings {
        /// TCP congestion control [default: cubic]
        congestion: Congestion,
        /// Nagle's algorithm on the built-in clients and servers [default: false]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        nagle: bool,
        /// A fixed TCP send buffer, such as 64kB [default: grows as needed]
        #[arg(value_name = "BYTES")]
        send_buffer: BufferSize,
        /// A fixed TCP receive buffer, which bounds the window [default: grows as needed]
        #[arg(value_name = "BYTES")]
        receive_buffer: BufferSize,
        /// Give the hosts IPv6 addresses too, and use them [default: false]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        ipv6: bool,
        /// TCP selective acknowledgments [default: true]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        sack: bool,
        /// TCP timestamps [default: true]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        timestamps: bool,
        /// Leave segmentation and checksums to the network card, as real senders do [default: false]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        offload: bool,
        /// Find neighbours by ARP or neighbour discovery, instead of knowing it [default: false]
        #[arg(value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        #[arg(hide_possible_values = true)]
        arp: bool,
        /// The MTU that the hosts assume; above the link's, large frames vanish [default: the link's]
        #[arg(value_name = "BYTES")]
        host_mtu: Mtu,
    }
}

/// A TCP congestion control algorithm, under the name that Linux has for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Congestion {
    Reno,
    #[default]
    Cubic,
    Bbr,
}

/// The hosts' settings with defaults filled in. [`HostSettings`] explains each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HostConfig {
    pub congestion: Congestion,
    pub nagle: bool,
    pub send_buffer: Option<BufferSize>,
    pub receive_buffer: Option<BufferSize>,
    pub ipv6: bool,
    pub sack: bool,
    pub timestamps: bool,
    pub offload: bool,
    pub arp: bool,
    /// The MTU of the client's route to the server.
    pub client_mtu: Mtu,
    /// The MTU of the server's route to the client.
    pub server_mtu: Mtu,
}

impl HostSettings {
    /// Fills in the defaults, some of which come from `network`, and checks that the settings agree.
    pub(crate) fn resolve(&self, network: &Topology) -> Result<HostConfig, Error> {
        let interfaces = || network.links.iter().flat_map(|link| &link.ends);
        let mtu_of = |host: NodeName| {
            let interface = interfaces().find(|interface| interface.name.node == host);
            interface.map_or(DEFAULT_MTU, |interface| interface.mtu)
        };
        let hosts = HostConfig {
            congestion: self.congestion.unwrap_or_default(),
            nagle: self.nagle.unwrap_or(false),
            send_buffer: self.send_buffer,
            receive_buffer: self.receive_buffer,
            ipv6: self.ipv6.unwrap_or(false),
            sack: self.sack.unwrap_or(true),
            timestamps: self.timestamps.unwrap_or(true),
            offload: self.offload.unwrap_or(false),
            arp: self.arp.unwrap_or(false),
            client_mtu: mtu_of(NodeName::client()),
            server_mtu: mtu_of(NodeName::server()),
        };
        if hosts.ipv6 && interfaces().any(|interface| interface.mtu.0 < IPV6_MIN_MTU) {
            let why = format!("IPv6 needs an MTU of at least {IPV6_MIN_MTU}: raise the MTU or turn IPv6 off");
            return Err(Error::Settings(why));
        }
        // The relay cuts offloaded segments to the hosts' MTU, and never learns that a router asked for smaller ones.
        let has_one_mtu = interfaces().all(|interface| interface.mtu == hosts.client_mtu);
        if hosts.offload && network.is_routed() && !has_one_mtu {
            let why = "with routers, offload needs the same MTU on every link: set that, or turn offload off";
            return Err(Error::Settings(why.to_owned()));
        }
        Ok(hosts)
    }
}

#[cfg(test)]
mod tests {
    use crate::lab::Plan;

    #[test]
    fn ipv6_is_refused_where_either_direction_has_too_small_an_mtu() {
        let plan = Plan::from_toml("link.up.mtu = 1000\nhosts.ipv6 = true").unwrap();
        assert!(plan.resolve().unwrap_err().to_string().contains("IPv6 needs"));
    }
}
