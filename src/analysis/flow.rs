//! Everything that is kept about one open flow.

use std::cmp::Ordering;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::obstacles::ObstacleLog;
use super::processes::Processes;
use super::routing::RoutedPacket;
use super::tcp::TcpFlow;
use crate::base::ports::{FIRST_EPHEMERAL_PORT, FIRST_UNPRIVILEGED_PORT};
use crate::base::process::Process;
use crate::base::units::{FlowId, FrameNo, Moment};
use crate::decode::checksum::{self, ChecksumStatus};
use crate::decode::udp::Udp;
use crate::decode::{Ip, VirtualNetwork, ip};
use crate::flow::copies::{CopyStats, CopyVerdict};
use crate::flow::expiry::{Deadline, Expires};
use crate::flow::{ClosedConnection, Pair, RateMeter, Side, Timeout, UdpBatchDetector, capture_host_of};
use crate::metrics::flow::{IcmpError, Volume};
use crate::proto::dns::SiteId;
use crate::proto::registry::service_on_port;
use crate::proto::{AppProtocol, DatagramPart, DatagramSession, RawTransactions};

/// How many packets of each direction have their checksums verified. Checksum offload is a setting of the sending
/// host, so a flow's first packets show it.
const CHECKSUMS_VERIFIED: u64 = 2;
/// The longest IP payload whose checksum is verified, since summing longer ones would slow the analysis.
const LONGEST_VERIFIED: u32 = 600;

/// What is counted for one direction of any flow.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct DirectionCounters {
    pub volume: Volume,
    pub has_good_checksum: bool,
    /// Its first UDP datagram was captured as it left its sender's own host.
    pub is_from_capture_host: bool,
    /// The first frame whose checksum was wrong.
    pub wrong_checksum: Option<FrameNo>,
    copies: CopyStats,
}

/// What is measured of one direction of a UDP flow, unless that is a single DNS message.
#[derive(Clone, Default)]
pub(super) struct DatagramMeters {
    pub sizes: UdpBatchDetector,
    pub rate: RateMeter,
}

/// A first fragment that the capture recorded a second time, on the far side of a NAT.
#[derive(Clone, Copy)]
struct CopiedFragment {
    source: IpAddr,
    original: FrameNo,
}

/// What is kept of a flow that was captured under more than one pair of addresses. Few are, so it is boxed.
#[derive(Clone, Default)]
pub(super) struct OtherAddresses {
    /// The ends as the far side of the NAT showed them.
    translated: Option<Pair<SocketAddr>>,
    latest_copied_fragment: Option<CopiedFragment>,
    /// The ends that a QUIC connection has moved to, each with the first frame that showed them.
    migrations: Vec<(Pair<SocketAddr>, FrameNo)>,
}

/// One open TCP connection or UDP conversation.
///
/// It is serialized only to be parked. A TCP connection's fields that serde skips must be kept in a `ParkedFlow`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Flow {
    pub id: FlowId,
    /// Its `tcp.stream` or `udp.stream`.
    pub stream: u32,
    pub ends: Pair<SocketAddr>,
    /// The VLAN or VNI of its first packet.
    #[serde(skip)]
    pub tenant: VirtualNetwork,
    /// The first process that a PKTAP header named for it.
    #[serde(skip)]
    pub(super) process: Option<Box<Process>>,
    /// The processes that a live source found at its ends.
    #[serde(skip)]
    pub(super) processes: Option<Box<Processes>>,
    pub first: Moment,
    pub last: Moment,
    timeout: Timeout,
    pub(super) directions: Pair<DirectionCounters>,
    /// The TTL of its first packet, which is low if the flow is a traceroute's probe.
    pub(super) first_ttl: u8,
    /// It was a traceroute's probe. This is known only once the flow has ended.
    pub(super) is_probe: bool,
    /// The server name in its first transactions.
    site: Option<SiteId>,
    /// The first ICMP error about it, and the side whose packet that error quoted.
    #[serde(skip)]
    pub icmp_error: Option<Box<(IcmpError, Side)>>,
    #[serde(skip)]
    pub(super) obstacles: Option<Box<ObstacleLog>>,
    #[serde(skip)]
    pub(super) other_addresses: Option<Box<OtherAddresses>>,
    /// Present for TCP.
    pub tcp: Option<Box<TcpFlow>>,
    /// How often it has been woken from being parked.
    pub(super) times_woken: u8,
    /// The application layer of a UDP flow. A TCP flow's is in `tcp`.
    #[serde(skip)]
    pub udp_session: DatagramSession,
    #[serde(skip)]
    pub(super) datagrams: Option<Box<Pair<DatagramMeters>>>,
}

/// How much an end looks like a server. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ServerLikeness {
    is_multicast: bool,
    is_named_and_low: bool,
    is_privileged: bool,
    /// A client may be handed a high port that has a name, so such a name counts only against another high port.
    is_named_or_low: bool,
}

impl ServerLikeness {
    fn of(end: SocketAddr, ip_protocol: u8) -> ServerLikeness {
        let is_named = service_on_port(ip_protocol, end.port()).is_some();
        let is_low = end.port() < FIRST_EPHEMERAL_PORT;
        ServerLikeness {
            is_multicast: end.ip().is_multicast(),
            is_named_and_low: is_named && is_low,
            is_privileged: end.port() < FIRST_UNPRIVILEGED_PORT,
            is_named_or_low: is_named || is_low,
        }
    }
}

impl Expires for Flow {
    #[inline]
    fn deadline(&self) -> Deadline {
        Deadline { at: self.last.time + self.timeout.duration(), is_finished: self.is_finished() }
    }
}

impl Flow {
    /// A flow whose first packet, not yet counted, has the header `ip` and goes from `ends[0]` to `ends[1]`.
    pub(crate) fn new(
        id: FlowId,
        stream: u32,
        ends: [SocketAddr; 2],
        ip: &Ip,
        tenant: VirtualNetwork,
        at: Moment,
    ) -> Flow {
        let is_tcp = ip.protocol == ip::TCP;
        Flow {
            id,
            stream,
            ends: Pair(ends),
            tenant,
            process: None,
            processes: None,
            first: at,
            last: at,
            timeout: if is_tcp { Timeout::Transitory } else { Timeout::Udp },
            directions: Pair::default(),
            first_ttl: ip.ttl,
            is_probe: false,
            site: None,
            icmp_error: None,
            obstacles: None,
            other_addresses: None,
            tcp: is_tcp.then(Box::default),
            times_woken: 0,
            udp_session: DatagramSession::default(),
            datagrams: None,
        }
    }

    /// The application protocol that its bytes have shown.
    pub(crate) fn app(&self) -> Option<AppProtocol> {
        match &self.tcp {
            Some(tcp) => tcp.session.parsed.protocol,
            None => self.udp_session.protocol,
        }
    }

    /// Whether it has been closed, reset or answered, and stays only to recognise late packets.
    pub(crate) fn is_finished(&self) -> bool {
        self.timeout.is_finished()
    }

    /// Whether the capture has any packet that `side` sent.
    pub(crate) fn has_heard_from(&self, side: Side) -> bool {
        self.directions[side].volume.packets > 0
    }

    /// What is known of how the capture copies the packets that `from` sends.
    pub(crate) fn copy_stats(&mut self, from: Side) -> &mut CopyStats {
        &mut self.directions[from].copies
    }

    /// The TCP state together with [`Flow::copy_stats`], for a caller that needs to borrow both.
    #[inline]
    pub(crate) fn tcp_and_copy_stats(&mut self, from: Side) -> Option<(&TcpFlow, &mut CopyStats)> {
        Some((self.tcp.as_deref()?, &mut self.directions[from].copies))
    }

    /// A NAT on the capturing host has shown the flow's first packet again, with these ends.
    pub(crate) fn on_translation(&mut self, ends: [SocketAddr; 2]) {
        if ends != self.ends.0 {
            self.other_addresses.get_or_insert_default().translated = Some(Pair(ends));
        }
    }

    /// Its ends on the far side of a NAT, if the capture showed them.
    pub(super) fn translated(&self) -> Option<Pair<SocketAddr>> {
        self.other_addresses.as_ref()?.translated
    }

    /// A QUIC connection goes on between other `ends`, from `frame` on.
    pub(super) fn on_migration(&mut self, ends: Pair<SocketAddr>, frame: FrameNo) {
        self.other_addresses.get_or_insert_default().migrations.push((ends, frame));
    }

    /// The ends that it has moved to, oldest first, each with its first frame.
    pub(super) fn migrations(&self) -> &[(Pair<SocketAddr>, FrameNo)] {
        self.other_addresses.as_ref().map_or(&[], |other| &other.migrations)
    }

    /// Its ends after the last migration.
    pub(super) fn latest_ends(&self) -> Pair<SocketAddr> {
        self.migrations().last().map_or(self.ends, |&(ends, _)| ends)
    }

    /// Remembers a first fragment that was a copy, so that its whole datagram will count as a copy too.
    pub(super) fn on_first_fragment(&mut self, routed: &RoutedPacket, copy_verdict: CopyVerdict) {
        if let CopyVerdict::Copy { of } = copy_verdict {
            let fragment = CopiedFragment { source: routed.ip.src, original: of };
            self.other_addresses.get_or_insert_default().latest_copied_fragment = Some(fragment);
        }
    }

    /// Whether the first fragment of a datagram that is now whole was a copy. Copies other than a NAT's are dropped
    /// before reassembly.
    pub(super) fn first_fragment_verdict(&self, routed: &RoutedPacket) -> CopyVerdict {
        match self.other_addresses.as_ref().and_then(|other| other.latest_copied_fragment) {
            Some(fragment) if fragment.source == routed.ip.src => CopyVerdict::Copy { of: fragment.original },
            _ => CopyVerdict::First,
        }
    }

    /// Chooses the timeout that suits the flow's state now, and returns whether that has changed.
    #[inline]
    pub(crate) fn update_timeout(&mut self) -> bool {
        let timeout = match &self.tcp {
            Some(tcp) => tcp.timeout(self.has_heard_from(Side::Second)),
            None => self.udp_session.timeout(),
        };
        if timeout == self.timeout {
            return false;
        }
        self.timeout = timeout;
        if timeout.is_finished()
            && let Some(tcp) = &mut self.tcp
        {
            tcp.shrink();
        }
        true
    }

    /// Counts a packet with `data_len` bytes of payload. The one byte of a TCP keep-alive is not payload.
    #[inline]
    pub(super) fn count_packet(&mut self, from: Side, routed: &RoutedPacket, data_len: u32) {
        let at = routed.seen.at;
        if self.process.is_none() {
            self.process = routed.packet.process().map(Box::new);
        }
        let counters = &mut self.directions[from];
        if counters.volume.packets < CHECKSUMS_VERIFIED && routed.ip.payload_len <= LONGEST_VERIFIED {
            match checksum::transport(routed.ip, routed.packet.ip_payload(routed.ip)) {
                ChecksumStatus::Good => counters.has_good_checksum = true,
                ChecksumStatus::Bad | ChecksumStatus::Offloaded => {
                    counters.wrong_checksum.get_or_insert(at.frame);
                }
                ChecksumStatus::Unchecked => {}
            }
        }
        counters.volume.packets += routed.frames;
        counters.volume.bytes += routed.bytes;
        if data_len > 0 {
            counters.volume.data_segments += 1;
            counters.volume.payload_bytes += u64::from(data_len);
        }
        self.last = Moment { frame: at.frame, time: at.time.max(self.last.time) };
    }

    /// Counts and measures a UDP datagram. If it `was_counted` by its first fragment, only its later frames are added.
    pub(super) fn count_datagram(&mut self, from: Side, routed: &RoutedPacket, udp: &Udp, was_counted: bool) {
        let len = if was_counted { 0 } else { udp.payload_len };
        self.count_packet(from, routed, len);
        // Most DNS flows are one small datagram each way, and allocating meters for each would slow the analysis.
        let is_first_dns_message =
            self.app() == Some(AppProtocol::Dns) && self.directions[from].volume.data_segments == 1;
        if len == 0 || is_first_dns_message {
            return;
        }
        if self.directions[from].volume.data_segments == 1 {
            self.directions[from].is_from_capture_host =
                capture_host_of(routed.packet, routed.ip) == Some(Side::First);
        }
        let at = routed.seen.at;
        let DatagramMeters { sizes, rate } = &mut self.datagrams.get_or_insert_default()[from];
        let datagrams =
            if routed.part == DatagramPart::Whole { sizes.on_frame(routed.ip, udp, at.frame) } else { 1 };
        if rate.pause_until(at.time).is_some_and(|pause| RateMeter::is_idle(pause.abs())) {
            // UDP has no ACKs and no RTT to give the meter.
            rate.end_burst(None, None);
        }
        rate.on_data(len, datagrams, at.time);
    }

    /// The side that opened the connection or, failing that, sends the requests or has the less known port.
    pub(crate) fn client(&self) -> Side {
        self.seen_client().or_else(|| self.client_by_ports()).unwrap_or(Side::First)
    }

    /// Whether [`Flow::client`] rests on more than which side's packet came first.
    pub(super) fn is_client_known(&self) -> bool {
        self.seen_client().is_some() || self.client_by_ports().is_some()
    }

    fn seen_client(&self) -> Option<Side> {
        match &self.tcp {
            Some(tcp) => tcp.connection.handshake().client().or(tcp.session.parsed.client),
            None => self.udp_session.client,
        }
    }

    fn client_by_ports(&self) -> Option<Side> {
        let ip_protocol = if self.tcp.is_some() { ip::TCP } else { ip::UDP };
        let [first, second] = self.ends.0.map(|end| ServerLikeness::of(end, ip_protocol));
        match first.cmp(&second) {
            Ordering::Greater => Some(Side::Second),
            Ordering::Less => Some(Side::First),
            Ordering::Equal => None,
        }
    }

    /// What to remember of a TCP connection that was closed or reset, to recognise its late segments.
    pub(crate) fn closed(&self) -> Option<ClosedConnection> {
        if !self.is_finished() {
            return None;
        }
        let tcp = &self.tcp.as_ref()?.connection;
        let isn = |side| tcp.sender(side).isn().unwrap_or_default();
        Some(ClosedConnection {
            id: self.id,
            stream: self.stream,
            client: self.client(),
            first: self.first.time,
            last: self.last.time,
            isns: Pair(Side::BOTH.map(isn)),
            snd_max: Pair(Side::BOTH.map(|side| isn(side).plus(tcp.sender(side).highest_offset()))),
        })
    }

    /// The first site that the client asked its server for, in a request or in a TLS hello.
    pub(crate) fn site(&self) -> Option<SiteId> {
        self.site.or_else(|| self.tcp.as_ref()?.session.server_name().map(SiteId::of))
    }

    /// Notes the site that its first finished transactions name.
    pub(super) fn note_site(&mut self, transactions: &RawTransactions) {
        if self.site.is_none()
            && let Some(first) = transactions.first()
        {
            self.site = first.server_name().map(SiteId::of);
        }
    }
}
