//! Follows frames along the path between a host and the server, and gives their fates as if it were one link.

use std::collections::{HashMap, HashSet, VecDeque};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use super::RunOutcome;
use super::link::{Delivery, Fate, Link, LinkDirection, LinkTotals, LogEntry, LoggedPacket, LoggedProtocol};
use super::outcome::HostCapture;
use super::topology::{InterfaceId, NodeName, Topology};
use crate::capture::Frame;

/// What identifies an IP packet on every link of its path and in every capture. Routers change none of it, not even by
/// NAT or fragmentation.
///
/// UDP over IPv6 has no identification, so the datagrams of one flow all have the same key. They are told apart by
/// their order, which a router keeps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PacketKey {
    direction: LinkDirection,
    protocol: LoggedProtocol,
    server_side: SocketAddr,
    /// Only for IPv6, since a NAT changes that of IPv4.
    client_side: Option<SocketAddr>,
    /// Only for IPv6, since a router may fragment IPv4. It tells a segment from a shorter retransmission.
    frame_len: Option<u32>,
    ip_id: Option<u32>,
    seq: u32,
    ack: u32,
}

impl PacketKey {
    fn new(direction: LinkDirection, packet: &LoggedPacket) -> PacketKey {
        let (client_side, server_side) = packet.sides(direction);
        let &LoggedPacket { protocol, ip_id, seq, ack, .. } = packet;
        let frame_len = client_side.is_ipv6().then_some(packet.len);
        let client_side = client_side.is_ipv6().then_some(client_side);
        PacketKey { direction, protocol, server_side, client_side, frame_len, ip_id, seq, ack }
    }

    fn of(entry: &LogEntry) -> PacketKey {
        PacketKey::new(entry.direction, &entry.packet)
    }
}

/// The rows of a log that have yet to be seen at a node, by their packets.
struct ExpectedFrames(HashMap<PacketKey, VecDeque<usize>>);

impl ExpectedFrames {
    /// The rows that reach a node, in the order in which they do.
    fn received(log: &[LogEntry], direction: LinkDirection) -> ExpectedFrames {
        let mut delivered: Vec<_> = (0..log.len()).filter(|&row| log[row].direction == direction).collect();
        delivered.sort_by_key(|&row| log[row].arrival());
        let mut rows = HashMap::<_, VecDeque<_>>::new();
        for row in delivered {
            let Some(delivery) = log[row].delivery() else { continue };
            let copies = if delivery.duplicated { 2 } else { 1 };
            rows.entry(PacketKey::of(&log[row])).or_default().extend(std::iter::repeat_n(row, copies));
        }
        ExpectedFrames(rows)
    }

    /// The rows that a node sends, in the order in which it does.
    fn sent(log: &[LogEntry], direction: LinkDirection) -> ExpectedFrames {
        let mut rows = HashMap::<_, VecDeque<_>>::new();
        for (row, entry) in log.iter().enumerate().filter(|(_, entry)| entry.direction == direction) {
            rows.entry(PacketKey::of(entry)).or_default().push_back(row);
        }
        ExpectedFrames(rows)
    }

    fn take(&mut self, key: PacketKey) -> Option<usize> {
        self.0.get_mut(&key)?.pop_front()
    }
}

/// For each frame of `capture`, which was taken at `interface`, its row in `log`. That is the log of the interface's
/// link, or of a path that ends at the interface.
pub(crate) fn rows_of_frames(
    network: &Topology,
    interface: InterfaceId,
    capture: &HostCapture,
    log: &[LogEntry],
) -> Vec<Option<usize>> {
    let mut sent = ExpectedFrames::sent(log, interface.sends);
    let mut received = ExpectedFrames::received(log, interface.sends.reversed());
    let row_of = |frame: Frame| {
        let direction = network.direction_of(frame.data, interface);
        let key = PacketKey::new(
            direction,
            &LoggedPacket { len: frame.meta.wire_len, ..LoggedPacket::read(frame.data) },
        );
        if direction == interface.sends { sent.take(key) } else { received.take(key) }
    };
    capture.frames().map(row_of).collect()
}

/// Flags each captured frame that arrived corrupted, as a network card does that finds the Ethernet CRC wrong.
pub(crate) fn flag_corrupted_frames(outcome: &mut RunOutcome) {
    let is_corrupted = |entry: &LogEntry| entry.delivery().is_some_and(|delivery| delivery.corrupted);
    if !outcome.logs.iter().any(|log| log.iter().any(is_corrupted)) {
        return;
    }
    let network = &outcome.truth.network;
    let paths: Vec<_> = network.clients().map(|host| PathLog::new(outcome, host)).collect();
    for (&interface, capture) in network.captured.iter().zip(&mut outcome.captures) {
        // A router passes a corrupted packet on, so a host may get one that an earlier link damaged.
        let node = &network.interface(interface).name.node;
        let own_paths = paths.iter().filter(|path| node.is_server() || path.host == *node);
        for log in own_paths.map(|path| &path.entries).chain([&outcome.logs[interface.link]]) {
            for (index, row) in rows_of_frames(network, interface, capture, log).into_iter().enumerate() {
                if row.is_some_and(|row| log[row].direction != interface.sends && is_corrupted(&log[row])) {
                    capture.set_crc_error(index);
                }
            }
        }
    }
}

/// The truth about the path between one host and the server.
pub(crate) struct PathLog {
    pub host: NodeName,
    /// The settings of its links, taken together.
    pub link: Link,
    /// The host's frames in the order in which they set out, each with its fate over the whole path. Addresses are
    /// those that the host sees.
    pub entries: Arc<[LogEntry]>,
    pub totals: LinkTotals,
    /// The host's sockets as the server sees them, beyond any NAT.
    sockets_at_server: HashMap<SocketAddr, SocketAddr>,
}

impl PathLog {
    pub(crate) fn new(outcome: &RunOutcome, host: &NodeName) -> PathLog {
        let network = &outcome.truth.network;
        let logs: Vec<_> = network.path(host).into_iter().map(|link| &outcome.logs[link]).collect();
        let mut sockets_at_server = HashMap::new();
        let entries = match logs[..] {
            [only] => only.clone(),
            _ => {
                let (mut entries, aliases) = follow_up(network, &logs);
                entries.extend(follow_down(network, &logs, &aliases));
                entries.sort_by_key(|entry| entry.time);
                for (&(_, outside), &inside) in aliases.last().into_iter().flat_map(|last| &last.sockets) {
                    sockets_at_server.insert(inside, outside);
                }
                entries.into()
            }
        };
        let totals = LinkTotals::of(&entries);
        PathLog { host: host.clone(), link: network.path_as_link(host), entries, totals, sockets_at_server }
    }

    /// The address that the server sees for the host's `socket`.
    pub(crate) fn seen_by_server(&self, socket: SocketAddr) -> SocketAddr {
        self.sockets_at_server.get(&socket).copied().unwrap_or(socket)
    }
}

/// How a host's sockets appear on one link of its path.
#[derive(Default)]
struct Aliases {
    /// The socket on the host, by the protocol and the address on this link.
    sockets: HashMap<(LoggedProtocol, SocketAddr), SocketAddr>,
    addresses: HashSet<IpAddr>,
}

impl Aliases {
    fn add(&mut self, on_link: &LogEntry, at_host: SocketAddr) {
        let alias = on_link.client_side();
        self.sockets.insert((on_link.packet.protocol, alias), at_host);
        self.addresses.insert(alias.ip());
    }

    /// The host's own address that `entry` is for, or `None` if it is for another host.
    fn resolve(&self, entry: &LogEntry) -> Option<SocketAddr> {
        let alias = entry.client_side();
        let known = self.sockets.get(&(entry.packet.protocol, alias)).copied();
        // ICMP and later fragments have no ports, so behind one NAT they count for every host.
        known.or((alias.port() == 0 && self.addresses.contains(&alias.ip())).then_some(alias))
    }
}

/// A frame on its way along a path.
struct Journey {
    /// How it set out, with its fate so far.
    whole: LogEntry,
    /// Its entry in the log of the last link that it entered.
    last_hop: LogEntry,
    /// Whether that link is the one before the link now being read.
    is_under_way: bool,
}

impl Journey {
    fn new(first_hop: LogEntry) -> Journey {
        Journey { whole: first_hop, last_hop: first_hop, is_under_way: true }
    }

    fn add_hop(&mut self, hop: LogEntry) {
        self.whole.fate = match (self.whole.fate, hop.fate) {
            (Fate::Delivered(so_far), Fate::Delivered(next)) => Fate::Delivered(Delivery {
                arrival: next.arrival,
                queued: so_far.queued + next.queued,
                transmission: so_far.transmission + next.transmission,
                held: so_far.held || next.held,
                duplicated: so_far.duplicated || next.duplicated,
                corrupted: so_far.corrupted || next.corrupted,
                marked: so_far.marked || next.marked,
            }),
            (_, fate) => fate,
        };
        self.last_hop = hop;
        // A copy that an earlier link made is still under way.
        if let (Fate::Delivered(last), Fate::Delivered(whole)) = (&mut self.last_hop.fate, self.whole.fate) {
            last.duplicated = whole.duplicated;
        }
    }
}

/// Continues `journeys` with the frames of `log`, the next link, that go in `direction`. Returns the frames that
/// continue none.
///
/// A journey that does not reach that link ends at the router before it: as a drop, unless `is_for_router` holds.
fn cross_router(
    journeys: &mut [Journey],
    log: &[LogEntry],
    direction: LinkDirection,
    is_for_router: impl Fn(&LogEntry) -> bool,
) -> Vec<LogEntry> {
    let under_way: Vec<_> = (0..journeys.len()).filter(|&index| journeys[index].is_under_way).collect();
    let last_hops: Vec<_> = under_way.iter().map(|&index| journeys[index].last_hop).collect();
    let fates_so_far: Vec<_> = under_way.iter().map(|&index| journeys[index].whole.fate).collect();
    let mut expected = ExpectedFrames::received(&last_hops, direction);
    for journey in journeys.iter_mut() {
        journey.is_under_way = false;
    }

    let mut strangers = Vec::new();
    for &hop in log.iter().filter(|entry| entry.direction == direction && entry.packet.is_ip()) {
        let Some(row) = expected.take(PacketKey::of(&hop)) else {
            strangers.push(hop);
            continue;
        };
        let journey = &mut journeys[under_way[row]];
        // Of two copies, the one that gets further counts.
        if !journey.is_under_way || (journey.last_hop.fate.is_drop() && !hop.fate.is_drop()) {
            journey.whole.fate = fates_so_far[row];
            journey.is_under_way = true;
            journey.add_hop(hop);
        }
    }
    for &index in &under_way {
        let journey = &mut journeys[index];
        if !journey.is_under_way && journey.last_hop.delivery().is_some() && !is_for_router(&journey.last_hop)
        {
            journey.whole.fate = Fate::DroppedByRouter;
        }
    }
    strangers
}

/// The frames that the host sent over `logs`, its path, and how its sockets appeared on each link.
fn follow_up(network: &Topology, logs: &[&Arc<[LogEntry]>]) -> (Vec<LogEntry>, Vec<Aliases>) {
    let is_for_router = |entry: &LogEntry| {
        let destination = entry.packet.destination.ip();
        let is_for_link = destination.is_multicast() || destination == Ipv4Addr::BROADCAST;
        is_for_link || network.owner_of(destination).is_some_and(|owner| !owner.name.node.is_server())
    };
    let mut journeys = Vec::new();
    let mut aliases_by_link = Vec::new();
    for (index, log) in logs.iter().enumerate() {
        let strangers = cross_router(&mut journeys, log, LinkDirection::Up, is_for_router);
        if index == 0 {
            journeys.extend(strangers.into_iter().map(Journey::new));
        }
        let mut aliases = Aliases::default();
        for journey in journeys.iter().filter(|journey| journey.is_under_way) {
            aliases.add(&journey.last_hop, journey.whole.client_side());
        }
        aliases_by_link.push(aliases);
    }
    (journeys.into_iter().map(|journey| journey.whole).collect(), aliases_by_link)
}

/// The frames that were sent to the host, by the server or by a router on the way.
fn follow_down(network: &Topology, logs: &[&Arc<[LogEntry]>], aliases_by_link: &[Aliases]) -> Vec<LogEntry> {
    let server = network.server();
    let mut journeys = Vec::new();
    for (index, (log, aliases)) in logs.iter().zip(aliases_by_link).enumerate().rev() {
        // What has no ports may have been for another host, and then is not lost.
        let is_for_another = |entry: &LogEntry| entry.client_side().port() == 0;
        for stranger in cross_router(&mut journeys, log, LinkDirection::Down, is_for_another) {
            // Past the first link, a whole packet from the server that continues no journey is one more copy.
            let source = stranger.packet.source;
            let is_from_server = server.has_address(source.ip());
            if is_from_server && !stranger.packet.is_later_fragment() && index + 1 < logs.len() {
                continue;
            }
            // Everything on the host's own link is for the host.
            let at_host = if index == 0 { Some(stranger.client_side()) } else { aliases.resolve(&stranger) };
            let Some(at_host) = at_host else { continue };
            let mut journey = Journey::new(stranger);
            journey.whole.packet.destination = at_host;
            journeys.push(journey);
        }
    }
    let has_come_or_was_lost = |journey: &Journey| journey.is_under_way || journey.whole.delivery().is_none();
    journeys.into_iter().filter(has_come_or_was_lost).map(|journey| journey.whole).collect()
}
