//! Takes each packet of a UDP flow to its connection.

use super::connection::{Arrival, Connection, Measurements};
use super::connections::{ConnectionNo, Connections};
use super::opening::NewInitial;
use super::packet::{self, Packet, PacketType};
use super::path::Verdict;
use super::protection::{DecryptedPacket, Protection};
use super::spin::SpinMeter;
use crate::base::limits::Cap;
use crate::base::units::TimeDelta;
use crate::flow::Side;
use crate::proto::parser::{
    Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed, Reading,
};
use crate::proto::transport::TransportFigures;

const HTTPS_PORT: u16 = 443;

pub(super) fn probe(datagram: &Datagram, ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    // In the middle of a connection little but the port shows that it is QUIC.
    let is_under_way =
        ports.contains(&HTTPS_PORT) && packet::could_be_short(datagram.payload, datagram.wire_len);
    (is_under_way || packet::could_start(datagram.payload)).then(new_parser)
}

pub(super) fn new_parser() -> Box<dyn DatagramParser> {
    Box::new(QuicParser::default())
}

#[derive(Clone, Default)]
struct QuicParser {
    connections: Connections,
    /// The connection of the last packet. It also gets the packets whose id is unknown.
    latest: Option<ConnectionNo>,
    /// The sum over all connections.
    buffered_bytes: usize,
    /// The round trip of the first connection whose handshake showed one.
    handshake_rtt: Option<TimeDelta>,
    measured: Measurements,
    /// Follows the packets of a connection that began before the capture did.
    joined_late: Option<Box<SpinMeter>>,
}

/// A packet whose connection has been found.
struct RoutedPacket<'a> {
    packet: Packet<'a>,
    connection: ConnectionNo,
    /// The content of an Initial packet. Only decrypting it shows whose it is.
    initial: Option<DecryptedPacket>,
}

impl DatagramParser for QuicParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        if !datagram.is_copy && datagram.part != DatagramPart::FirstFragment {
            self.read_packets(datagram, cx, parsed);
            if self.latest.is_none() {
                self.on_unknown_connection(datagram, cx);
            }
        }
        let latest = self.latest.and_then(|number| self.connections.get(number));
        if latest.is_some_and(Connection::outlasts_udp_timeout) {
            DatagramRole::Lasting
        } else if latest.is_some_and(|latest| latest.closing.is_some()) && self.connections.are_all_closed() {
            DatagramRole::Closed
        } else {
            DatagramRole::Other
        }
    }

    fn on_close(&mut self, parsed: &mut Parsed) {
        for number in self.connections.numbers() {
            self.finish_connection(number, parsed);
        }
        if let Some(spin) = self.joined_late.take() {
            spin.finish(&mut self.measured.without_keys.rtt);
        }
    }

    fn buffered_bytes(&self) -> usize {
        self.buffered_bytes
    }

    fn drop_buffers(&mut self) {
        self.buffered_bytes = 0;
        for connection in self.connections.iter_mut() {
            connection.drop_buffers();
            self.buffered_bytes += connection.buffered_bytes();
        }
    }

    fn handshake_rtt(&self) -> Option<TimeDelta> {
        self.handshake_rtt
    }

    fn reading(&self) -> Option<Reading> {
        (self.measured.has_read_streams && !self.measured.with_keys.is_partial)
            .then_some(Reading::Transactions)
    }

    fn transport_figures(&self) -> Option<&TransportFigures> {
        let Measurements { with_keys, without_keys, .. } = &self.measured;
        Some(if with_keys.senders.is_some() { with_keys } else { without_keys })
    }
}

impl QuicParser {
    /// Reads each of the packets that one datagram may hold (RFC 9000 section 12.2).
    fn read_packets(&mut self, datagram: &Datagram, cx: &mut DatagramContext, parsed: &mut Parsed) {
        let &Datagram { from, at, payload, .. } = datagram;
        let cut_bytes = datagram.wire_len.saturating_sub(payload.len());
        let mut arrival =
            Arrival { from, at, start: 0, follows_initial: false, is_batched: false, cut_bytes };
        // Some stacks fill a datagram with zeros after its packets.
        while payload[arrival.start..].iter().any(|&byte| byte != 0)
            && let Some(routed) = self.route(&payload[arrival.start..], &arrival, cx, parsed)
            && let Some(connection) = self.connections.get_mut(routed.connection)
        {
            self.latest = Some(routed.connection);
            self.buffered_bytes -= connection.buffered_bytes();
            let len = connection.on_packet(
                &routed.packet,
                routed.initial,
                &arrival,
                &mut self.measured,
                cx,
                parsed,
            );
            self.buffered_bytes += connection.buffered_bytes();
            self.handshake_rtt = self.handshake_rtt.or(connection.opening.rtt.get());
            parsed.client = parsed.client.or(connection.opening.client);
            for (owner, id) in std::mem::take(&mut connection.new_ids) {
                cx.events.connection_ids.push((owner, id.clone()));
                self.connections.add_id(routed.connection, owner, id);
            }
            arrival.start += len;
            arrival.follows_initial |= routed.packet.kind == PacketType::Initial;
            arrival.is_batched = routed.packet.kind == PacketType::Short;
        }
    }

    /// Reads the spin bit of a packet whose connection began before the capture did.
    fn on_unknown_connection(&mut self, datagram: &Datagram, cx: &mut DatagramContext) {
        let Some(packet) = Packet::parse(datagram.payload, 0) else { return };
        // The bit spins only if the roles are right, so a wrong guess gives no samples.
        let from_client = cx.ends[datagram.from].port() > cx.ends[!datagram.from].port();
        let spin = self.joined_late.get_or_insert_default();
        let round_trip = spin.on_packet(from_client, packet.spin_bit(), datagram.at, None);
        if round_trip.is_some() {
            cx.events.add_verdict(Verdict { round_trip, ..Verdict::default() });
        }
    }

    /// Finds or opens the connection of the first packet in `bytes`.
    fn route<'a>(
        &mut self,
        bytes: &'a [u8],
        arrival: &Arrival,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> Option<RoutedPacket<'a>> {
        let from = arrival.from;
        let packet = Packet::parse(bytes, 0)?;
        if packet.kind == PacketType::Short {
            let (connection, id_len) = self.find_by_short_header(&packet, from)?;
            return Some(RoutedPacket { packet: Packet::parse(bytes, id_len)?, connection, initial: None });
        }
        let by_destination = self.connections.find(!from, packet.dcid.bytes());
        let known = by_destination.or_else(|| self.connections.find(from, packet.scid.bytes()));
        if packet.kind == PacketType::Initial
            && let Some(routed) = self.route_initial(packet, known, arrival, cx, parsed)
        {
            return Some(routed);
        }
        let connection = known.or(self.latest).unwrap_or_else(|| self.open_connection(arrival, cx, parsed));
        Some(RoutedPacket { packet, connection, initial: None })
    }

    /// The connection of a 1-RTT packet, and the length of its id.
    fn find_by_short_header(&self, packet: &Packet, from: Side) -> Option<(ConnectionNo, usize)> {
        if let Some(found) = self.connections.find_prefix(!from, packet.rest.bytes()) {
            return Some(found);
        }
        // Further ids are announced in encrypted frames. They are as long as the first.
        let first_id = &self.connections.get(self.latest?)?.opening.own_ids[!from];
        Some((self.latest?, first_id.as_ref().map_or(0, |id| id.len())))
    }

    /// Finds the connection whose keys open an Initial packet. `known` is the one that its ids point to.
    fn route_initial<'a>(
        &mut self,
        packet: Packet<'a>,
        known: Option<ConnectionNo>,
        arrival: &Arrival,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> Option<RoutedPacket<'a>> {
        let from = arrival.from;
        if packet.is_cut() && arrival.cut_bytes > 0 {
            let connection = known.unwrap_or_else(|| self.open_connection(arrival, cx, parsed));
            self.connections.get_mut(connection)?.opening.on_cut_initial(from, arrival.at);
            return Some(RoutedPacket { packet, connection, initial: None });
        }
        let candidate = known.or(self.connections.newest());
        let connection = candidate.and_then(|number| self.connections.get(number));
        if let Some(decrypted) = connection.and_then(|connection| connection.decrypt_initial(&packet, from)) {
            return Some(RoutedPacket { packet, connection: candidate?, initial: Some(decrypted) });
        }

        let decrypted = decrypt_first_packet(&packet, connection, from)?;
        let meaning = connection.map(|connection| connection.opening.judge_new_initial(&packet, from));
        let number = match meaning {
            Some(NewInitial::Refused) => return None,
            Some(NewInitial::Restart) => candidate?,
            Some(NewInitial::Unrelated) | None => {
                // An id names one connection at a time, so the one that had it is over.
                if let Some(replaced) = known {
                    self.finish_connection(replaced, parsed);
                }
                self.open_connection(arrival, cx, parsed)
            }
        };
        let connection = self.connections.get_mut(number)?;
        self.buffered_bytes -= connection.buffered_bytes();
        connection.start(packet.dcid.bytes().try_into().ok()?, arrival);
        self.buffered_bytes += connection.buffered_bytes();
        Some(RoutedPacket { packet, connection: number, initial: Some(decrypted) })
    }

    fn open_connection(
        &mut self,
        arrival: &Arrival,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> ConnectionNo {
        for number in self.connections.sweep(arrival.at.time) {
            self.finish_connection(number, parsed);
        }
        if let Some(oldest) = self.connections.excess() {
            cx.events.reached.record(Cap::QuicConnections, 1);
            self.finish_connection(oldest, parsed);
        }
        self.connections.open()
    }

    fn finish_connection(&mut self, number: ConnectionNo, parsed: &mut Parsed) {
        let Some(connection) = self.connections.remove(number) else { return };
        self.buffered_bytes -= connection.buffered_bytes();
        self.latest.take_if(|latest| *latest == number);
        connection.finish(&mut self.measured, parsed);
    }
}

/// Decrypts a client's first Initial packet, whose own destination id gives its keys. It may follow a Retry in `earlier`.
fn decrypt_first_packet(
    packet: &Packet,
    earlier: Option<&Connection>,
    from: Side,
) -> Option<DecryptedPacket> {
    let from_client = true;
    let protection = Protection::initial(packet.version, packet.dcid.bytes(), from_client)?;
    // Packet numbers go on after a Retry, and start anew in another connection.
    let after_retry =
        earlier.and_then(|earlier| protection.decrypt(packet, earlier.next_initial_number(from)));
    after_retry.or_else(|| protection.decrypt(packet, 0))
}
