//! Finds the process behind one end of a flow in `/proc` (proc(5)).
//!
//! 1. The end's address gives the network namespaces that it may be in.
//! 2. Their tables of sockets give the socket's inode.
//! 3. The processes' descriptors show who holds that inode.
//!
//! Where a step has more than one result, there is no answer: a wrong name is worse than none.

mod container;
mod holders;
mod namespaces;
mod sock_diag;
mod sockets;

use std::time::Duration;
use std::{fs, io};

use foldhash::HashMap;
use nix::time::{ClockId, clock_gettime};

use self::holders::{Holder, Holders};
use self::namespaces::{NamespaceId, Namespaces};
use self::sockets::{Inode, SocketTable};
use super::question::{Answerer, Answers, Protocol, Question};
use crate::base::process::Process;

/// These listen on a container's published port to reserve it, while NAT takes most of its traffic past them.
const PORT_RESERVERS: [&str; 5] = ["docker-proxy", "dockerd", "conmon", "kube-proxy", "kubelet"];

/// A process's id.
type Pid = u32;

/// Answers questions from `/proc`, with whatever rights this process has.
#[derive(Default)]
pub(super) struct ProcReader {
    namespaces: Namespaces,
    holders: Holders,
}

/// The sockets that may be the one that a question is about.
#[derive(Default)]
struct Candidates {
    /// Those that are connected to the peer.
    connected: Vec<Inode>,
    /// Those that take whatever comes to the port: TCP listeners, or UDP sockets that are not connected.
    bound: Vec<Inode>,
    /// The kernel has the connection itself, even if no process holds it yet or any more.
    is_connection_here: bool,
}

type Tables = HashMap<(NamespaceId, Protocol), SocketTable>;

impl Answerer for ProcReader {
    fn answer(&mut self, questions: &[Question]) -> io::Result<Answers> {
        let start = processor_time();
        self.namespaces.refresh_if_due();
        let tables = self.read_tables(questions);
        let candidates: Vec<_> =
            questions.iter().map(|question| self.candidates(question, &tables)).collect();
        let inodes = candidates.iter().flat_map(|sockets| sockets.connected.iter().chain(&sockets.bound));
        let holders = self.holders.find(inodes.copied().collect());
        let processes =
            questions.iter().zip(&candidates).map(|(question, sockets)| choose(question, sockets, &holders));
        Ok(Answers { processes: processes.collect(), cost: processor_time().saturating_sub(start) })
    }
}

impl ProcReader {
    /// Reads only the tables that the questions need. Each reading walks the kernel's whole hash table of sockets.
    fn read_tables(&self, questions: &[Question]) -> Tables {
        let mut tables = Tables::default();
        for question in questions {
            for namespace in self.namespaces.with_address(question.end.ip()) {
                tables.entry((namespace, question.protocol)).or_default().want(question);
            }
        }
        tables.retain(|&(namespace, protocol), table| {
            let may_ask_kernel = protocol == Protocol::Tcp && self.namespaces.is_own(namespace);
            (may_ask_kernel && table.ask_kernel())
                || self.namespaces.read_in(namespace, |folder| table.read(folder, protocol))
        });
        tables
    }

    fn candidates(&mut self, question: &Question, tables: &Tables) -> Candidates {
        let namespaces = self.namespaces.with_address(question.end.ip());
        let table_of = |namespace| tables.get(&(namespace, question.protocol));
        let with_connection = namespaces.iter().filter_map(|&namespace| {
            let table = table_of(namespace)?;
            Some((namespace, table, table.connected(question)?))
        });
        match with_connection.collect::<Vec<_>>()[..] {
            [(namespace, table, connected)] => {
                self.namespaces.on_traffic_seen(namespace);
                let bound =
                    if question.protocol == Protocol::Tcp { table.bound(question, true) } else { &[] };
                Candidates { connected: connected.to_vec(), bound: bound.to_vec(), is_connection_here: true }
            }
            // A SYN that nobody accepted belongs to no listener, not even to one that has started since.
            [] if question.protocol == Protocol::Udp || question.is_open => {
                let in_sight = namespaces.iter().filter(|&&namespace| self.namespaces.is_in_sight(namespace));
                let [&namespace] = in_sight.collect::<Vec<_>>()[..] else { return Candidates::default() };
                let bound = table_of(namespace).map(|table| table.bound(question, question.is_open));
                Candidates { bound: bound.unwrap_or_default().to_vec(), ..Candidates::default() }
            }
            _ => Candidates::default(),
        }
    }
}

/// The holder of the connected socket, or else that of the bound one, which outlasts a short connection.
fn choose(question: &Question, sockets: &Candidates, holders: &HashMap<Inode, Holder>) -> Option<Process> {
    let only_holder = |inodes: &[Inode]| {
        let (first, others) = inodes.split_first()?;
        let holder = holders.get(first)?;
        // With SO_REUSEPORT, several processes may each have a socket on the port, and any may have had the flow.
        let is_alone =
            others.iter().all(|other| holders.get(other).is_some_and(|it| it.process == holder.process));
        // A process that started after the packet has only inherited the socket, or taken over its port.
        (is_alone && holder.started_at <= question.seen_at).then_some(&holder.process)
    };
    let may_have_had_it =
        |process: &&Process| sockets.is_connection_here || !PORT_RESERVERS.contains(&process.name.as_str());
    only_holder(&sockets.connected).or_else(|| only_holder(&sockets.bound).filter(may_have_had_it)).cloned()
}

/// The ids of all processes, in rising order.
fn all_pids() -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The processor time that this thread has used, in the kernel as well.
fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::Timestamp;

    /// The name that is chosen for a packet at time 10. Each holder is a name and a start time, and its index is both
    /// its pid and its socket's inode.
    fn chosen(sockets: &Candidates, holders: &[(&str, i64)]) -> Option<String> {
        let holders = (0..).zip(holders).map(|(pid, &(name, started_at))| {
            let process = Process { pid, name: name.to_owned(), container: None };
            (Inode(pid.into()), Holder { process, started_at: Timestamp(started_at) })
        });
        let end = "192.0.2.1:80".parse().unwrap();
        let question =
            Question { protocol: Protocol::Tcp, end, peer: end, is_open: true, seen_at: Timestamp(10) };
        choose(&question, sockets, &holders.collect()).map(|process| process.name)
    }

    #[test]
    fn a_process_that_is_younger_than_the_packet_gives_way_to_the_listener() {
        let sockets =
            Candidates { connected: vec![Inode(0)], bound: vec![Inode(1)], is_connection_here: true };
        assert_eq!(chosen(&sockets, &[("worker", 5), ("master", 1)]).unwrap(), "worker");
        assert_eq!(chosen(&sockets, &[("worker", 11), ("master", 1)]).unwrap(), "master");
        assert_eq!(chosen(&sockets, &[("worker", 11), ("master", 11)]), None);
    }

    #[test]
    fn a_port_that_is_shared_or_only_reserved_names_nobody() {
        let shared = Candidates { bound: vec![Inode(0), Inode(1)], ..Candidates::default() };
        assert_eq!(chosen(&shared, &[("one", 1), ("other", 1)]), None);
        assert_eq!(chosen(&shared, &[("one", 1)]), None);
        let reserved = Candidates { bound: vec![Inode(0)], ..Candidates::default() };
        assert_eq!(chosen(&reserved, &[("docker-proxy", 1)]), None);
        assert_eq!(chosen(&reserved, &[("nginx", 1)]).unwrap(), "nginx");
    }
}
