//! The sockets of one network namespace, from `/proc/PID/net/tcp` and its like.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::sock_diag;
use crate::host::question::{Protocol, Question};

/// The number by which a process's descriptor names a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Inode(pub u64);

/// One socket, as the kernel lists it.
pub(super) struct Socket {
    pub end: SocketAddr,
    /// Its port is 0 if the socket is not connected.
    pub peer: SocketAddr,
    /// 0 if no process holds the socket.
    pub inode: Inode,
}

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
        if self.wanted.iter().any(|[end, _]| end.is_ipv4()) {
            self.read_file(&folder.join(ipv4));
        }
        // An IPv6 socket may carry IPv4 too.
        if self.connected.len() < self.wanted.len() {
            self.read_file(&folder.join(ipv6));
        }
    }

    /// A file that cannot be read adds nothing. Its process may have ended, and a kernel may lack IPv6.
    fn read_file(&mut self, path: &Path) {
        let Ok(file) = File::open(path) else { return };
        for socket in BufReader::new(file).lines().map_while(Result::ok).filter_map(|line| parse_line(&line))
        {
            self.add(socket);
        }
    }

    /// A quicker [`SocketTable::read`] for TCP in this process's own namespace. Returns whether it could be used.
    pub(super) fn ask_kernel(&mut self) -> bool {
        // A socket with a link-local address is bound to an interface, and the kernel would have to be told which.
        let is_link_local =
            |end: &SocketAddr| matches!(end.ip(), IpAddr::V6(ip) if ip.is_unicast_link_local());
        if self.wanted.iter().flatten().any(is_link_local) {
            return false;
        }
        let Ok(sockets) = sock_diag::tcp_sockets(self.wanted.iter().copied()) else { return false };
        for socket in sockets {
            self.add(socket);
        }
        true
    }

    fn add(&mut self, Socket { end, peer, inode }: Socket) {
        let ends = [end, peer];
        let inodes = if peer.port() == 0 {
            self.bound.entry(end).or_default()
        } else if self.wanted.contains(&ends) {
            self.connected.entry(ends).or_default()
        } else {
            return;
        };
        // A socket may be listed twice, as when the table changes while it is read.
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
fn parse_line(line: &str) -> Option<Socket> {
    let mut words = line.split_ascii_whitespace();
    let end = parse_end(words.nth(1)?)?;
    let peer = parse_end(words.next()?)?;
    Some(Socket { end, peer, inode: Inode(words.nth(6)?.parse().ok()?) })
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

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_in_the_kernels_byte_order_and_mapped_ones_become_ipv4() {
        let end = |text| parse_end(text).map(|end| end.to_string());
        assert_eq!(end("010200C0:0050").unwrap(), "192.0.2.1:80");
        assert_eq!(end("0000000000000000FFFF0000010200C0:0050").unwrap(), "192.0.2.1:80");
        assert_eq!(end("B80D0120000000000000000001000000:01BB").unwrap(), "[2001:db8::1]:443");
        assert_eq!(end("local_address"), None);
    }
}
