//! Finds which server of one run is which of the other. A container or a test server seldom gets the same address twice.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use super::samples::ServerSamples;
use crate::report::words::is_address;

type Servers = BTreeMap<SocketAddr, ServerSamples>;

/// What two servers may have in common besides their address, from the most telling. `None` has nothing to go by.
const LIKENESSES: [fn(SocketAddr, &ServerSamples) -> Option<String>; 3] = [
    |address, server| Some(format!("{} {}", server.name.as_ref()?, address.port())),
    |address, server| Some(format!("{} {}", server.flow_protocol.as_ref()?, address.port())),
    |address, server| Some(format!("{} {}", server.flow_protocol.as_ref()?, address.ip())),
];

/// For each server of `after` that has a counterpart in `before`, the address of that one.
///
/// Servers at the same address are the same. Others are paired only by a likeness that no further server has.
pub(super) fn counterparts(before: &Servers, after: &Servers) -> BTreeMap<SocketAddr, SocketAddr> {
    let in_both = after.keys().filter(|address| before.contains_key(address));
    let mut pairs: BTreeMap<_, _> = in_both.map(|&address| (address, address)).collect();
    let mut unpaired = [before, after].map(|servers| {
        servers.iter().filter(|(address, _)| !pairs.contains_key(address)).collect::<BTreeMap<_, _>>()
    });

    for likeness in LIKENESSES {
        let mut alike: BTreeMap<String, [Vec<SocketAddr>; 2]> = BTreeMap::new();
        for (run, servers) in unpaired.iter().enumerate() {
            for (&&address, server) in servers {
                if let Some(key) = likeness(address, server) {
                    alike.entry(key).or_default()[run].push(address);
                }
            }
        }
        for [earlier, later] in alike.into_values() {
            // Two sites on the same port are not one server that has moved.
            if let ([earlier], [later]) = (&earlier[..], &later[..])
                && !are_named_apart(&before[earlier], &after[later])
            {
                pairs.insert(*later, *earlier);
                unpaired[0].remove(earlier);
                unpaired[1].remove(later);
            }
        }
    }
    pairs
}

/// Whether clients asked for the two by different host names. An address is no name.
fn are_named_apart(earlier: &ServerSamples, later: &ServerSamples) -> bool {
    let host_name = |server: &ServerSamples| {
        let name = server.name.as_deref().filter(|name| !is_address(name))?;
        Some(name.split(':').next()?.to_lowercase())
    };
    host_name(earlier).zip(host_name(later)).is_some_and(|(earlier, later)| earlier != later)
}
