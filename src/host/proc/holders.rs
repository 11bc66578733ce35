//! Which process holds a socket, from the links in `/proc/PID/fd`.
//!
//! No index leads from a socket to its process, so processes are searched one by one, the likeliest first. A socket
//! that a parent shares with its children, as a forked server's listener is, counts as the parent's.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use nix::time::{ClockId, clock_gettime};

use super::sockets::Inode;
use super::{Pid, all_pids, container};
use crate::base::process::Process;
use crate::base::units::{TimeDelta, Timestamp};

/// The most descriptors that one search looks at, which takes a few tenths of a second.
const MAX_DESCRIPTORS: usize = 100_000;
/// What is remembered of sockets is forgotten when there are this many.
const MAX_REMEMBERED: usize = 16_384;
/// How many of the latest holders are searched first.
const RECENT_HOLDERS: usize = 16;
/// No process has more ancestors that share its socket. The limit ends a loop that reused ids could make.
const MAX_ANCESTORS: usize = 16;
/// It opens sockets for services and keeps them, so it counts as the holder only while no service has the socket.
const SERVICE_MANAGER: &str = "systemd";

/// The process that holds a socket.
#[derive(Clone)]
pub(super) struct Holder {
    pub process: Process,
    /// When it started, rounded down to the kernel's tick.
    pub started_at: Timestamp,
}

/// One descriptor of one process.
#[derive(Clone)]
struct Descriptor {
    pid: Pid,
    link: PathBuf,
}

/// Finds the holders of sockets, and remembers where it found them.
#[derive(Default)]
pub(super) struct Holders {
    known: HashMap<Inode, Descriptor>,
    /// Sockets that two whole searches did not find: the kernel's own, or those of processes that we may not look at.
    /// One search can miss a socket that is being handed on. The value counts the searches.
    missed: HashMap<Inode, u8>,
    /// Latest first.
    recent: Vec<Pid>,
}

impl Holders {
    /// The holder of each of `inodes` that can be found.
    pub(super) fn find(&mut self, mut inodes: HashSet<Inode>) -> HashMap<Inode, Holder> {
        if self.known.len() + self.missed.len() >= MAX_REMEMBERED {
            self.known.clear();
            self.missed.clear();
        }
        let mut pids = HashMap::default();
        inodes.retain(|inode| {
            let descriptor = self.known.get(inode).filter(|known| socket_at(&known.link) == Some(*inode));
            pids.extend(descriptor.map(|descriptor| (*inode, descriptor.pid)));
            descriptor.is_none() && self.missed.get(inode).is_none_or(|&searches| searches < 2)
        });
        if !inodes.is_empty() {
            self.search(inodes, &mut pids);
        }
        let mut described = HashMap::default();
        let mut holder_of = |pid| described.entry(pid).or_insert_with(|| describe(pid)).clone();
        pids.into_iter().filter_map(|(inode, pid)| Some((inode, holder_of(pid)?))).collect()
    }

    /// Searches the processes for `wanted`, and adds what it finds to `pids`.
    fn search(&mut self, mut wanted: HashSet<Inode>, pids: &mut HashMap<Inode, Pid>) {
        let mut search = Search {
            wanted: wanted.clone(),
            held: HashMap::default(),
            statuses: HashMap::default(),
            descriptors_left: MAX_DESCRIPTORS,
        };
        // A new flow is most often from a process that has had one lately, or else from a new process.
        let newest_first = std::iter::once_with(all_pids).flatten().rev();
        for pid in self.recent.clone().into_iter().chain(newest_first) {
            for (inode, link) in search.sockets_of(pid).clone() {
                if !wanted.contains(&inode) {
                    continue;
                }
                let descriptor = search.eldest_holder(inode, Descriptor { pid, link });
                pids.insert(inode, descriptor.pid);
                if search.status_of(descriptor.pid).is_some_and(|status| status.name != SERVICE_MANAGER) {
                    wanted.remove(&inode);
                    self.remember(inode, descriptor);
                }
            }
            if wanted.is_empty() || search.descriptors_left == 0 {
                return;
            }
        }
        for inode in wanted.into_iter().filter(|inode| !pids.contains_key(inode)) {
            *self.missed.entry(inode).or_default() += 1;
        }
    }

    fn remember(&mut self, inode: Inode, descriptor: Descriptor) {
        self.recent.retain(|&pid| pid != descriptor.pid);
        self.recent.insert(0, descriptor.pid);
        self.recent.truncate(RECENT_HOLDERS);
        self.known.insert(inode, descriptor);
    }
}

/// One search, which reads each process at most once.
struct Search {
    wanted: HashSet<Inode>,
    /// The wanted sockets of each process that has been read, with their links.
    held: HashMap<Pid, HashMap<Inode, PathBuf>>,
    statuses: HashMap<Pid, Option<Status>>,
    descriptors_left: usize,
}

impl Search {
    fn sockets_of(&mut self, pid: Pid) -> &HashMap<Inode, PathBuf> {
        self.held.entry(pid).or_insert_with(|| {
            let mut sockets = HashMap::default();
            let entries = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().map_while(Result::ok);
            for link in entries.take(self.descriptors_left).map(|entry| entry.path()) {
                self.descriptors_left -= 1;
                if let Some(inode) = socket_at(&link).filter(|inode| self.wanted.contains(inode)) {
                    sockets.insert(inode, link);
                }
                if sockets.len() == self.wanted.len() {
                    break;
                }
            }
            sockets
        })
    }

    fn status_of(&mut self, pid: Pid) -> Option<&Status> {
        self.statuses.entry(pid).or_insert_with(|| Status::of(pid)).as_ref()
    }

    /// Goes from a holder of `inode` to its parent, for as long as the parent holds it too.
    fn eldest_holder(&mut self, inode: Inode, mut holder: Descriptor) -> Descriptor {
        for _ in 0..MAX_ANCESTORS {
            let Some(parent) = self.status_of(holder.pid).map(|status| status.parent) else { break };
            if self.status_of(parent).is_none_or(|status| status.name == SERVICE_MANAGER) {
                break;
            }
            let Some(link) = self.sockets_of(parent).get(&inode) else { break };
            holder = Descriptor { pid: parent, link: link.clone() };
        }
        holder
    }
}

/// The socket that a descriptor's link leads to, which reads as `socket:[12345]`.
fn socket_at(link: &Path) -> Option<Inode> {
    let target = fs::read_link(link).ok()?;
    target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok().map(Inode)
}

/// What `/proc/PID/stat` says of a process.
#[derive(Debug, PartialEq)]
struct Status {
    name: String,
    parent: Pid,
    /// When it started, in clock ticks since the host did.
    start_ticks: u64,
}

impl Status {
    fn of(pid: Pid) -> Option<Status> {
        Status::parse(&String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    /// A process chooses its own name, which may hold spaces and brackets. It ends at the last bracket.
    fn parse(stat: &str) -> Option<Status> {
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        // proc_pid_stat(5) numbers the fields from 1, and the name is the second.
        let field = |number: usize| rest.split_ascii_whitespace().nth(number - 3);
        Some(Status {
            name: name.to_owned(),
            parent: field(4)?.parse().ok()?,
            start_ticks: field(22)?.parse().ok()?,
        })
    }
}

fn describe(pid: Pid) -> Option<Holder> {
    let status = Status::of(pid)?;
    let cgroups = fs::read(format!("/proc/{pid}/cgroup")).unwrap_or_default();
    let container = container::of(&String::from_utf8_lossy(&cgroups));
    // The clocks are read in this order so that a pause between them can only make the start seem earlier.
    let now = Timestamp::now();
    let uptime = Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?);
    let start_secs = status.start_ticks as f64 / rustix::param::clock_ticks_per_second() as f64;
    let started_at = now - TimeDelta::from_secs_f64(uptime.as_secs_f64() - start_secs);
    Some(Holder { process: Process { pid, name: status.name, container }, started_at })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_the_fields_after_it() {
        let stat = "42 (a) S 9\n(b) S 7 42 42 0 -1 4194304 90 0 0 0 0 0 0 0 20 0 1 0 5150 2580480 200\n";
        let expected = Status { name: "a) S 9\n(b".to_owned(), parent: 7, start_ticks: 5150 };
        assert_eq!(Status::parse(stat), Some(expected));
        assert_eq!(Status::parse("42 (cut) S 7"), None);
    }
}
