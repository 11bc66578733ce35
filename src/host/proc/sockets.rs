//! The sockets of one network namespace, from `/proc/PID/net/tcp` and its like.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::host::question::{Protocol, Question};

/// The number by which a process's descriptor names a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Inode(pub u64);

/// The sockets of one protocol that some questions may be about.
#[derive(Default)]
pub(super) struct SocketTable {
    /// The two ends in each question.
    wanted: HashSet<[SocketAddr; 2]>,
    /// By their own end and their peer. A list is empty if no process holds the connection, as in TIME-WAIT.
    connected: HashMap<[SocketAddr; 2], Vec<Inode>>,
    /// Those that have no peer, by their own end.
    bound: HashMap<SocketAddr, Vec<Inode>>,
}

impl SocketTable {
    /// Has [`SocketTable::read`] keep the socket that `question` is about.
    pub(super) fn want(&mut self, question: &Question) {
        self.wanted.insert([question.end, question.peer]);
    }

    /// Reads the tables in `folder`, which is some process's `net`.
    pub(super) fn read(&mut self, folder: &Path, protocol: Protocol) {
        let [ipv4, ipv6] = match protocol {
            Protocol::Tcp => ["tcp", "tcp6"],
            Protocol::Udp => ["udp", "udp6"],
        };
        // An IPv6 socket may carry IPv4 too, so its table is always needed. A kernel without IPv6 has none.
        let names =
            self.wanted.iter().any(|[end, _]| end.is_ipv4()).then_some(ipv4).into_iter().chain([ipv6]);
        for file in names.filter_map(|name| File::open(folder.join(name)).ok()) {
            for line in BufReader::new(file).lines().map_while(Result::ok) {
                self.add_line(&line);
            }
        }
    }

    fn add_line(&mut self, line: &str) {
        let Some((ends @ [end, peer], inode)) = parse_line(line) else { return };
        let inodes = if peer.port() == 0 {
            self.bound.entry(end).or_default()
        } else if self.wanted.contains(&ends) {
            self.connected.entry(ends).or_default()
        } else {
            return;
        };
        // A table that changes while it is read may list a socket twice.
        if inode != Inode(0) && !inodes.contains(&inode) {
            inodes.push(inode);
        }
    }

    /// The sockets with both of the question's ends, or `None` if the kernel has no such connection.
    pub(super) fn connected(&self, question: &Question) -> Option<&[Inode]> {
        self.connected.get(&[question.end, question.peer]).map(Vec::as_slice)
    }

    /// The sockets with no peer that the kernel would choose for the question's end: the most specific address wins.
    ///
    /// The table does not say whether a socket on `::` takes IPv4 as well, so that needs a port which `is_open`.
    pub(super) fn bound(&self, question: &Question, is_open: bool) -> &[Inode] {
        let end = question.end;
        let addresses = [
            Some(end.ip()),
            end.is_ipv4().then_some(Ipv4Addr::UNSPECIFIED.into()),
            (end.is_ipv6() || is_open).then_some(Ipv6Addr::UNSPECIFIED.into()),
        ];
        let sockets =
            addresses.into_iter().flatten().find_map(|ip| self.bound.get(&SocketAddr::new(ip, end.port())));
        sockets.map_or(&[], Vec::as_slice)
    }
}

/// A socket's own end, its peer and its inode, which are the second, third and tenth words of its line.
fn parse_line(line: &str) -> Option<([SocketAddr; 2], Inode)> {
    let mut words = line.split_ascii_whitespace();
    let end = parse_end(words.nth(1)?)?;
    let peer = parse_end(words.next()?)?;
    Some(([end, peer], Inode(words.nth(6)?.parse().ok()?)))
}

/// Reads an end such as `0100007F:0050`. The kernel prints each four bytes of the address as a number in its own order.
fn parse_end(text: &str) -> Option<SocketAddr> {
    let (address, port) = text.split_once(':')?;
    let word = |index: usize| {
        let digits = address.get(index * 8..(index + 1) * 8)?;
        u32::from_str_radix(digits, 16).ok().map(u32::to_ne_bytes)
    };
    let ip = if address.len() == 8 {
        IpAddr::from(word(0)?)
    } else {
        let words = [word(0)?, word(1)?, word(2)?, word(3)?];
        // An IPv6 socket shows IPv4 traffic with IPv4-mapped addresses (RFC 4291 section 2.5.5.2).
        IpAddr::from(<[u8; 16]>::try_from(words.as_flattened()).ok()?).to_canonical()
    };
    Some(SocketAddr::new(ip, u16::from_str_radix(port, 16).ok()?))
}
