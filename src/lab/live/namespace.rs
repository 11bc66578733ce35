//! Network namespaces, each of which is one node of the lab, and their sysctls.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sched::{CloneFlags, setns, unshare};

/// Slots in a namespace's own table of TCP connections. Listing its connections reads every slot, and the table that
/// namespaces otherwise share with the real host has hundreds of thousands.
const TCP_TABLE_SLOTS: u32 = 2048;

/// Sets the sysctl `net.<name>` in this thread's network namespace.
pub(super) fn sysctl(name: &str, value: impl ToString) -> io::Result<()> {
    fs::write(format!("/proc/sys/net/{name}"), value.to_string())
        .map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))
}

/// Sets a sysctl that the kernel may not have, because it is old or was built without the feature.
pub(super) fn sysctl_if_present(name: &str, value: impl ToString) -> io::Result<()> {
    match sysctl(name, value) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// A network namespace. A new socket or thread belongs to the one that its creator was in, and stays there.
pub(crate) struct Namespace(File);

impl Namespace {
    /// Makes a namespace, and moves this thread into it.
    pub(super) fn create_and_enter() -> io::Result<Namespace> {
        sysctl_if_present("ipv4/tcp_child_ehash_entries", TCP_TABLE_SLOTS)?;
        unshare(CloneFlags::CLONE_NEWNET)?;
        // IPv6 sends packets of its own accord, so it is off on every interface that does not ask for it.
        sysctl_if_present("ipv6/conf/default/disable_ipv6", 1)?;
        // The real host's choice is inherited, and would refuse DHCP's packets, which come before any route.
        sysctl("ipv4/conf/all/rp_filter", 0)?;
        sysctl("ipv4/conf/default/rp_filter", 0)?;
        Namespace::current()
    }

    fn current() -> io::Result<Namespace> {
        File::open("/proc/thread-self/ns/net").map(Namespace)
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        Ok(setns(&self.0, CloneFlags::CLONE_NEWNET)?)
    }

    /// Moves this thread into the namespace, does `work`, and moves it back.
    pub(crate) fn run_inside<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let original = Namespace::current()?;
        self.enter()?;
        let result = work();
        original.enter()?;
        result
    }

    /// The segments that TCP has retransmitted in this namespace: `tcpRetransSegs` of RFC 4022.
    pub(crate) fn retransmissions(&self) -> Option<u64> {
        let table = self.run_inside(|| fs::read_to_string("/proc/thread-self/net/snmp")).ok()?;
        // Each protocol has a row of names, and then a row of values.
        let mut rows = table.lines().filter(|row| row.starts_with("Tcp:"));
        let column = rows.next()?.split_whitespace().position(|name| name == "RetransSegs")?;
        rows.next()?.split_whitespace().nth(column)?.parse().ok()
    }
}

impl AsFd for Namespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
