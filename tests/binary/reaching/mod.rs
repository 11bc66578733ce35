//! What comes before a connection is open: resolvers, other addresses, neighbours and ICMP errors.

mod fallback;
mod icmp_errors;
mod neighbours;
mod resolvers;

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use serde_json::{Value, json};

use crate::support::*;

const ICMPV6: u8 = 58;
/// The type and the code of ICMP's "port unreachable".
const PORT_UNREACHABLE: [u8; 2] = [3, 3];
const HOST_UNREACHABLE: [u8; 2] = [3, 1];

/// A UDP datagram without a checksum, over either version of IP.
fn datagram(from: &str, to: &str, payload: &[u8]) -> Vec<u8> {
    let [from, to] = [from, to].map(|end| end.parse::<SocketAddr>().unwrap());
    let header = [from.port(), to.port(), 8 + payload.len() as u16, 0].map(u16::to_be_bytes);
    IpFields::new(from.ip(), to.ip(), UDP).packet(&[header.as_flattened(), payload].concat())
}

/// The ICMP or ICMPv6 error that `from` sends to the source of `packet`.
fn icmp_error(from: &str, type_and_code: [u8; 2], packet: &[u8]) -> Vec<u8> {
    let from: IpAddr = from.parse().unwrap();
    let (source, protocol) = match from {
        IpAddr::V4(_) => (IpAddr::from(<[u8; 4]>::try_from(&packet[12..16]).unwrap()), ICMP),
        IpAddr::V6(_) => (IpAddr::from(<[u8; 16]>::try_from(&packet[8..24]).unwrap()), ICMPV6),
    };
    IpFields::new(from, source, protocol).packet(&[&type_and_code[..], &[0; 6], packet].concat())
}

fn neighbour_solicitation(source: &str, target: &str) -> Vec<u8> {
    let [source, group, target] =
        [source, "ff02::1:ff00:77", target].map(|text| text.parse::<Ipv6Addr>().unwrap());
    let message = [&[135, 0, 0, 0, 0, 0, 0, 0], &target.octets()[..]].concat();
    IpFields::new(source, group, ICMPV6).ttl(255).packet(&message)
}

/// The kind, the severity, the blame and the server's address of each finding about the traffic.
fn findings(report: &Value) -> Value {
    let about_traffic = items(&report["findings"]).iter().filter(|finding| finding["blame"] != "capture");
    about_traffic
        .map(|finding| {
            json!([finding["kind"], finding["severity"], finding["blame"], finding["server"]["ip"]])
        })
        .collect()
}

/// A time in whole milliseconds.
fn rounded(millis: &Value) -> i64 {
    number(millis).round() as i64
}
