//! The host's network namespaces, and the addresses in each. A container usually has one of its own.

use std::fs::{self, File};
use std::io::Read;
use std::net::{IpAddr, Ipv6Addr};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use foldhash::HashMap;
use nix::ifaddrs::getifaddrs;

use super::{all_pids, processor_time};

/// The list is used for this many times as long as it took to make. On a small host it is thus always fresh.
const LIFETIME_PER_WORK: u32 = 40;
/// A namespace that routes for the Internet has a table of many megabytes, which is not read to its end.
const MAX_FILE_BYTES: u64 = 1 << 20;
const OWN_FOLDER: &str = "/proc/self";

/// The inode of a network namespace, which tells it from the others (namespaces(7)).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct NamespaceId(u64);

impl NamespaceId {
    /// That of the process whose folder in `/proc` this is. Another user's is hidden from all but root.
    fn of(process: &Path) -> Option<NamespaceId> {
        fs::metadata(process.join("ns/net")).ok().map(|metadata| NamespaceId(metadata.ino()))
    }
}

struct Namespace {
    /// The folder in `/proc` of a process in it.
    process: PathBuf,
    /// Its traffic is known to pass where the capture is. Otherwise its addresses may be those of other hosts as well.
    is_in_sight: bool,
}

/// The namespaces that have a process.
#[derive(Default)]
pub(super) struct Namespaces {
    own: NamespaceId,
    all: HashMap<NamespaceId, Namespace>,
    by_address: HashMap<IpAddr, Vec<NamespaceId>>,
    good_until: Option<Instant>,
}

impl Namespaces {
    /// Lists the namespaces again, unless that was done a moment ago.
    pub(super) fn refresh_if_due(&mut self) {
        if self.good_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        let start = processor_time();
        let earlier = std::mem::take(self).all;
        let own_macs = self.add_own();
        for pid in all_pids() {
            let process = PathBuf::from(format!("/proc/{pid}"));
            let Some(id) = NamespaceId::of(&process).filter(|id| !self.all.contains_key(id)) else {
                continue;
            };
            let read = |name| read_start(&process.join("net").join(name));
            for address in local_ipv4(&read("fib_trie")).into_iter().chain(local_ipv6(&read("if_inet6"))) {
                self.add_address(address, id);
            }
            let was_in_sight = earlier.get(&id).is_some_and(|old| old.process == process && old.is_in_sight);
            // A namespace that has one of our interfaces as its neighbour is on a link of ours.
            let is_neighbour =
                || read("arp").split_whitespace().any(|word| own_macs.iter().any(|mac| mac == word));
            let is_in_sight = was_in_sight || is_neighbour();
            self.all.insert(id, Namespace { process, is_in_sight });
        }
        self.good_until = Some(Instant::now() + processor_time().saturating_sub(start) * LIFETIME_PER_WORK);
    }

    /// Adds the capture's own namespace, and returns the MAC addresses of its interfaces.
    fn add_own(&mut self) -> Vec<String> {
        self.own = NamespaceId::of(Path::new(OWN_FOLDER)).unwrap_or_default();
        self.all.insert(self.own, Namespace { process: OWN_FOLDER.into(), is_in_sight: true });
        let mut macs = Vec::new();
        for address in getifaddrs().into_iter().flatten().filter_map(|interface| interface.address) {
            if let Some(ipv4) = address.as_sockaddr_in() {
                self.add_address(ipv4.ip().into(), self.own);
            } else if let Some(ipv6) = address.as_sockaddr_in6() {
                self.add_address(ipv6.ip().into(), self.own);
            } else if let Some(link) = address.as_link_addr().filter(|link| link.addr() != Some([0; 6])) {
                macs.push(link.to_string());
            }
        }
        macs
    }

    fn add_address(&mut self, address: IpAddr, namespace: NamespaceId) {
        let namespaces = self.by_address.entry(address).or_default();
        if !namespaces.contains(&namespace) {
            namespaces.push(namespace);
        }
    }

    /// The namespaces in which a captured packet with this address may have started or ended.
    pub(super) fn with_address(&self, address: IpAddr) -> Vec<NamespaceId> {
        // Every namespace has the loopback addresses, but such a packet never leaves its own.
        if address.is_loopback() {
            return vec![self.own];
        }
        self.by_address.get(&address).cloned().unwrap_or_default()
    }

    /// Calls `read` with the `net` folder of a namespace. Returns `false` if it may have read another's, because the
    /// process that led there has ended or moved.
    pub(super) fn read_in(&self, id: NamespaceId, read: impl FnOnce(&Path)) -> bool {
        let Some(namespace) = self.all.get(&id) else { return false };
        read(&namespace.process.join("net"));
        self.is_own(id) || NamespaceId::of(&namespace.process) == Some(id)
    }

    /// Whether this process is in the namespace, as the capture is.
    pub(super) fn is_own(&self, id: NamespaceId) -> bool {
        id == self.own
    }

    /// Whether the namespace's traffic is known to pass where the capture is.
    pub(super) fn is_in_sight(&self, id: NamespaceId) -> bool {
        self.all.get(&id).is_some_and(|namespace| namespace.is_in_sight)
    }

    /// A connection in the capture has been found in this namespace.
    pub(super) fn on_traffic_seen(&mut self, id: NamespaceId) {
        if let Some(namespace) = self.all.get_mut(&id) {
            namespace.is_in_sight = true;
        }
    }
}

/// As much of a file as can be read, up to [`MAX_FILE_BYTES`]. Its process may end at any time.
fn read_start(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The namespace's own addresses in its routing table, where `|-- 10.0.0.2` is followed by `/32 host LOCAL`.
fn local_ipv4(fib_trie: &str) -> Vec<IpAddr> {
    let mut addresses = Vec::new();
    let mut leaf = None;
    for line in fib_trie.lines().map(str::trim) {
        if let Some(address) = line.strip_prefix("|-- ") {
            leaf = address.parse::<IpAddr>().ok();
        } else if line == "/32 host LOCAL" {
            addresses.extend(leaf);
        }
    }
    addresses
}

/// The addresses in `if_inet6`, where each line starts with one in 32 hex digits.
fn local_ipv6(if_inet6: &str) -> Vec<IpAddr> {
    let numbers = if_inet6.lines().filter_map(|line| u128::from_str_radix(line.get(..32)?, 16).ok());
    numbers.map(|number| Ipv6Addr::from(number).into()).collect()
}
