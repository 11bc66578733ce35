//! Keeps account of what in a capture could be checked, and what could not.

use std::borrow::Cow;
use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;

use crate::decode::{NextLayer, Proto};
use crate::metrics::capture::{CaptureTotals, TopProtocol};
use crate::metrics::flow::{FlowRecord, TransportProtocol};
use crate::proto::Reading;
use crate::proto::delivery::Cargo;
use crate::proto::transaction::{Common, Outcome, PerKind, TransactionKind};

/// A capture of random bytes can name thousands of protocols. Only this many of the largest gaps are listed.
const MAX_LISTED: usize = 64;

/// Without ACKs, only a run of data with no retransmission shows that none was lost. This is one flight (RFC 6928).
const SEGMENTS_TO_SHOW_LOSS: u64 = 10;

/// What could not be judged about some traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Aspect {
    /// Anything at all: the frames were not decoded.
    Frames,
    /// Whether packets were lost.
    Loss,
    /// Whether requests succeeded.
    Outcomes,
}

/// Traffic about which the verdict says nothing.
#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    /// What is not known about it.
    pub what: Aspect,
    /// Its protocol, or the one at which decoding stopped.
    pub protocol: Cow<'static, str>,
    /// The length of its frames. `None` where it is not made of whole flows or frames.
    pub bytes: Option<u64>,
    /// Why that is not known, as a clause.
    pub reason: &'static str,
}

/// Why something could not be checked.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Obstacle {
    Undecoded,
    IncompleteDatagrams,
    Unnumbered,
    EncryptedAcks,
    UndecidedLoss,
    LocalProxy,
    OneDirection,
    Encrypted,
    UnreadProtocol,
    UnfinishedRequests,
}

impl Obstacle {
    fn aspect(self) -> Aspect {
        use Obstacle::*;
        match self {
            Undecoded | IncompleteDatagrams => Aspect::Frames,
            Unnumbered | EncryptedAcks | UndecidedLoss | LocalProxy => Aspect::Loss,
            OneDirection | Encrypted | UnreadProtocol | UnfinishedRequests => Aspect::Outcomes,
        }
    }

    fn reason(self) -> &'static str {
        match self {
            Obstacle::Undecoded => "wirelab finds no TCP, UDP, ICMP or ARP in them",
            Obstacle::IncompleteDatagrams => "some datagrams lack a fragment",
            Obstacle::Unnumbered => "UDP has no sequence numbers or ACKs",
            Obstacle::EncryptedAcks => "its packet numbers and ACKs are encrypted",
            Obstacle::UndecidedLoss => "the capture does not show which segments arrived",
            Obstacle::LocalProxy => "a local proxy answers in the server's name",
            Obstacle::OneDirection => "only one direction was captured",
            Obstacle::Encrypted => "its requests and answers are encrypted",
            Obstacle::UnreadProtocol => "wirelab does not read its requests and answers",
            Obstacle::UnfinishedRequests => "the capture ended before some answers, or missed them",
        }
    }
}

/// How much of each kind of traffic was checked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checked {
    /// The TCP connections that were checked for loss and stalls.
    pub connections: u64,
    /// The decrypted QUIC flows, which were checked for the same.
    pub quic_flows: u64,
    /// The UDP flows whose receivers' reports let them be checked for loss on the whole path.
    pub confirmed_udp_flows: u64,
    /// The UDP flows that could be checked only for loss before the capture point.
    pub unconfirmed_udp_flows: u64,
    /// The transactions whose outcome is known.
    pub transactions: PerKind<u64>,
    /// Whether there was any ICMP or ARP.
    pub has_control_messages: bool,
    /// Whether any station's attempt to join a Wi-Fi network was followed to its end.
    pub has_wifi_joins: bool,
    /// The bytes that could be checked at least for loss.
    pub bytes: u64,
    /// The bytes that could not be checked even for loss.
    pub other_bytes: u64,
}

/// The account so far.
#[derive(Clone, Default)]
pub(super) struct Coverage {
    checked: Checked,
    /// The bytes that each obstacle hid.
    hidden_bytes: HashMap<(Obstacle, TopProtocol), u64>,
    /// The protocols that have transactions with no known outcome.
    unfinished: Vec<&'static str>,
}

impl Coverage {
    pub(super) fn on_flow(&mut self, flow: &FlowRecord) {
        let loss_obstacle = loss_obstacle(flow);
        if loss_obstacle.is_some() {
            self.checked.other_bytes += flow.bytes_in_scope();
        } else {
            self.checked.bytes += flow.bytes_in_scope();
            self.checked.connections += u64::from(flow.protocol == TransportProtocol::Tcp);
            self.checked.quic_flows += u64::from(flow.protocol == TransportProtocol::Udp && flow.has_acks());
            match &flow.main_direction().delivery {
                Some(delivery) if delivery.is_confirmed => self.checked.confirmed_udp_flows += 1,
                Some(_) => self.checked.unconfirmed_udp_flows += 1,
                None => {}
            }
        }
        for obstacle in [loss_obstacle, outcome_obstacle(flow)].into_iter().flatten() {
            *self.hidden_bytes.entry((obstacle, flow.top_protocol)).or_default() += flow.bytes_in_scope();
        }
    }

    pub(super) fn on_transaction(&mut self, kind: &TransactionKind, transaction: &Common) {
        if transaction.outcome != Outcome::Unknown {
            self.checked.transactions[kind] += 1;
        } else if !self.unfinished.contains(&transaction.protocol) {
            self.unfinished.push(transaction.protocol);
        }
    }

    /// Accounts for the frames that belong to no flow.
    pub(super) fn on_totals(&mut self, totals: &CaptureTotals) {
        for (protocol, _, bytes) in totals.undecoded_protocols.iter() {
            self.checked.other_bytes += bytes;
            self.hidden_bytes.insert((Obstacle::Undecoded, protocol), bytes);
        }
        for (protocol, _, bytes) in totals.protocols.iter() {
            if let TopProtocol::Header(NextLayer::Layer(Proto::Arp | Proto::Icmp | Proto::Icmpv6)) = protocol
            {
                self.checked.has_control_messages = true;
                self.checked.bytes += bytes;
            }
        }
        let joins = totals.wifi_joins;
        self.checked.has_wifi_joins = joins.judged > 0;
        self.checked.bytes += joins.judged;
        if joins.unfinished > 0 {
            self.checked.other_bytes += joins.unfinished;
            let protocol = TopProtocol::Header(NextLayer::Layer(Proto::Wlan));
            self.hidden_bytes.insert((Obstacle::UnfinishedRequests, protocol), joins.unfinished);
        }
        if totals.incomplete_datagrams > 0 {
            self.hidden_bytes
                .insert((Obstacle::IncompleteDatagrams, TopProtocol::Header(NextLayer::Fragment)), 0);
        }
    }

    /// What was checked, and what was not, largest first.
    pub(super) fn finish(self) -> (Checked, Vec<Unchecked>) {
        let entry = |obstacle: Obstacle, protocol, bytes: u64| Unchecked {
            what: obstacle.aspect(),
            protocol,
            bytes: (bytes > 0).then_some(bytes),
            reason: obstacle.reason(),
        };
        // A protocol may be known by its content in some flows and by its port in others.
        let mut by_name: HashMap<_, u64> = HashMap::default();
        for ((obstacle, protocol), bytes) in self.hidden_bytes {
            *by_name.entry((obstacle, protocol.name())).or_default() += bytes;
        }
        let mut list: Vec<_> =
            by_name.into_iter().map(|((obstacle, name), bytes)| entry(obstacle, name, bytes)).collect();
        for protocol in self.unfinished {
            list.push(entry(Obstacle::UnfinishedRequests, protocol.into(), 0));
        }
        list.sort_by_cached_key(|gap| (Reverse(gap.bytes), gap.what, gap.protocol.clone(), gap.reason));
        list.truncate(MAX_LISTED);
        (self.checked, list)
    }
}

fn is_one_way(flow: &FlowRecord) -> bool {
    flow.client_to_server.volume.packets == 0 || flow.server_to_client.volume.packets == 0
}

/// What keeps a flow from being checked for loss, if anything does.
fn loss_obstacle(flow: &FlowRecord) -> Option<Obstacle> {
    if let Some(delivery) = &flow.main_direction().delivery {
        return (delivery.undecided.count > 0).then_some(Obstacle::UndecidedLoss);
    }
    match (flow.protocol, flow.reading) {
        (TransportProtocol::Tcp, _) if flow.has_stand_in_server => Some(Obstacle::LocalProxy),
        (TransportProtocol::Tcp, _) => {
            let data = flow.main_direction();
            let is_scrap = is_one_way(flow) && data.volume.data_segments < SEGMENTS_TO_SHOW_LOSS;
            (is_scrap || data.lost_segments.is_none()).then_some(Obstacle::UndecidedLoss)
        }
        (TransportProtocol::Udp, _) if flow.main_direction().lost_segments.is_some() => None,
        (TransportProtocol::Udp, Reading::Transactions) => None,
        (TransportProtocol::Udp, Reading::Ciphertext { .. }) => Some(Obstacle::EncryptedAcks),
        (TransportProtocol::Udp, Reading::Nothing | Reading::Messages) => Some(Obstacle::Unnumbered),
    }
}

/// What keeps the outcomes of a flow's requests from being known, if anything does.
fn outcome_obstacle(flow: &FlowRecord) -> Option<Obstacle> {
    let main = flow.main_direction();
    let has_no_requests = main.delivery.as_ref().is_some_and(|delivery| delivery.cargo != Cargo::Reliable);
    if main.volume.payload_bytes == 0 || has_no_requests {
        return None;
    }
    match flow.reading {
        Reading::Transactions if is_one_way(flow) && flow.protocol == TransportProtocol::Tcp => {
            Some(Obstacle::OneDirection)
        }
        Reading::Transactions => None,
        Reading::Ciphertext { .. } => Some(Obstacle::Encrypted),
        Reading::Nothing | Reading::Messages => Some(Obstacle::UnreadProtocol),
    }
}
