//! Adds up the link's log, for each direction and each flow.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::sent_data::SentData;
use super::{Delivery, Fate, FrameKind, LinkDirection, LogEntry, LoggedPacket, LoggedProtocol};
use crate::base::units::Timestamp;

/// The totals of one direction. A *data segment* is a TCP segment with payload, or a UDP datagram or fragment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PathTotals {
    /// Frames of any kind that entered the link.
    pub frames: u64,
    /// The bytes of all frames, with their Ethernet headers.
    pub bytes: u64,
    /// Frames of any kind that the link dropped.
    pub frames_dropped: u64,
    /// Frames of any kind that it held back.
    pub frames_held: u64,
    /// Frames of any kind in which it flipped a bit.
    pub frames_corrupted: u64,
    /// Frames of any kind that it delivered twice.
    pub frames_duplicated: u64,
    /// Frames of any kind that it marked with ECN.
    pub frames_marked: u64,
    /// Data segments that entered the link, retransmissions included.
    pub data_segments: u64,
    /// The payload of all data segments.
    pub payload_bytes: u64,
    /// Data segments dropped for any reason, retransmissions included.
    pub dropped: u64,
    /// Data segments dropped because the queue was full.
    pub queue_dropped: u64,
    /// Data segments that CoDel dropped.
    pub aqm_dropped: u64,
    /// Data segments that arrived with a bit flipped. They are not among the dropped.
    pub corrupted: u64,
    /// Data segments that repeat TCP bytes sent before.
    #[serde(rename = "resent")]
    pub retransmissions: u64,
    /// Data segments, other than retransmissions, that a later one of their flow overtook.
    pub reordered: u64,
    /// Data segments that the link delivered twice.
    pub duplicated: u64,
}

/// The totals of one TCP or UDP flow.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FlowTotals {
    pub protocol: LoggedProtocol,
    /// The socket on the client host, whichever end began the flow.
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub up: PathTotals,
    pub down: PathTotals,
}

/// The totals of a whole log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LinkTotals {
    pub up: PathTotals,
    pub down: PathTotals,
    /// TCP and UDP flows, in the order of their first frames.
    pub flows: Vec<FlowTotals>,
}

/// What is known of a frame only from the other frames of its flow.
#[derive(Clone, Copy, Default)]
struct Classification {
    /// The flow's index in the totals.
    flow: Option<usize>,
    is_retransmission: bool,
    was_overtaken: bool,
}

fn is_data_segment(packet: &LoggedPacket) -> bool {
    packet.is(FrameKind::Data) || packet.is(FrameKind::Udp)
}

impl PathTotals {
    fn add(&mut self, entry: &LogEntry, classification: Classification) {
        let LogEntry { packet, fate, .. } = entry;
        let Classification { is_retransmission, was_overtaken, .. } = classification;
        self.frames += 1;
        self.bytes += u64::from(packet.len);
        self.frames_dropped += u64::from(fate.is_drop());
        let is_delivered = |how: fn(Delivery) -> bool| u64::from(entry.delivery().is_some_and(how));
        self.frames_held += is_delivered(|delivery| delivery.held);
        self.frames_corrupted += is_delivered(|delivery| delivery.corrupted);
        self.frames_duplicated += is_delivered(|delivery| delivery.duplicated);
        self.frames_marked += is_delivered(|delivery| delivery.marked);
        if is_data_segment(packet) {
            self.data_segments += 1;
            self.payload_bytes += u64::from(packet.payload_len);
            self.dropped += u64::from(fate.is_drop());
            self.queue_dropped += u64::from(*fate == Fate::QueueFull);
            self.aqm_dropped += u64::from(matches!(fate, Fate::DroppedByAqm { .. }));
            self.corrupted += is_delivered(|delivery| delivery.corrupted);
            self.retransmissions += u64::from(is_retransmission);
            self.reordered += u64::from(was_overtaken && !is_retransmission);
            self.duplicated += is_delivered(|delivery| delivery.duplicated);
        }
    }
}

impl FlowTotals {
    pub(crate) fn path(&self, direction: LinkDirection) -> &PathTotals {
        match direction {
            LinkDirection::Up => &self.up,
            LinkDirection::Down => &self.down,
        }
    }
}

impl LinkTotals {
    /// Adds up `log`, which must be in the order in which frames entered each direction.
    pub(crate) fn of(log: &[LogEntry]) -> LinkTotals {
        let mut classifier = FlowClassifier::default();
        let mut classifications: Vec<_> = log.iter().map(|entry| classifier.classify(entry)).collect();
        mark_overtaken(log, &mut classifications, classifier.flows.len());

        let mut totals = LinkTotals { flows: classifier.flows, ..LinkTotals::default() };
        for (entry, classification) in log.iter().zip(classifications) {
            totals.add(entry, classification);
        }
        totals
    }

    fn add(&mut self, entry: &LogEntry, classification: Classification) {
        let add_to = |up: &mut PathTotals, down: &mut PathTotals| match entry.direction {
            LinkDirection::Up => up.add(entry, classification),
            LinkDirection::Down => down.add(entry, classification),
        };
        add_to(&mut self.up, &mut self.down);
        if let Some(index) = classification.flow {
            let flow = &mut self.flows[index];
            add_to(&mut flow.up, &mut flow.down);
        }
    }
}

/// Marks each delivered data segment that arrived after a later one of its flow and direction.
fn mark_overtaken(log: &[LogEntry], classifications: &mut [Classification], flow_count: usize) {
    // The log is read backwards, so this is the earliest arrival among the segments sent after the current one.
    let mut earliest_arrivals = vec![[Timestamp(i64::MAX); 2]; flow_count];
    for (entry, classification) in log.iter().zip(classifications).rev() {
        if let Some(flow) = classification.flow
            && let Some(arrival) = entry.arrival()
            && is_data_segment(&entry.packet)
        {
            let earliest = &mut earliest_arrivals[flow][entry.direction as usize];
            classification.was_overtaken = *earliest < arrival;
            *earliest = arrival.min(*earliest);
        }
    }
}

/// What the fragments of one IP datagram have in common.
#[derive(PartialEq, Eq, Hash)]
struct FragmentKey {
    source: IpAddr,
    protocol: LoggedProtocol,
    ip_id: Option<u32>,
}

/// Sorts a log's frames into flows, and finds TCP's retransmissions.
#[derive(Default)]
struct FlowClassifier {
    /// Each flow found so far, with its counts still zero.
    flows: Vec<FlowTotals>,
    /// Each flow's index, by its protocol, client and server.
    flow_indices: HashMap<(LoggedProtocol, SocketAddr, SocketAddr), usize>,
    /// The flow of each UDP datagram. A host sends the first fragment first, and it alone has the ports.
    datagram_flows: HashMap<FragmentKey, usize>,
    /// For each flow and direction, the TCP data sent so far.
    sent_data: Vec<[SentData; 2]>,
}

impl FlowClassifier {
    /// Finds the flow of the next frame of the log, and whether the frame is a retransmission.
    fn classify(&mut self, entry: &LogEntry) -> Classification {
        let packet = &entry.packet;
        let fragment_key =
            FragmentKey { source: packet.source.ip(), protocol: packet.protocol, ip_id: packet.ip_id };
        let has_ports = packet.source.port() != 0;
        if !has_ports {
            let flow = self.datagram_flows.get(&fragment_key).copied();
            return Classification { flow, ..Classification::default() };
        }
        let flow = self.find_or_add_flow(entry);
        let mut classification = Classification { flow: Some(flow), ..Classification::default() };
        if packet.protocol == LoggedProtocol::Udp {
            self.datagram_flows.insert(fragment_key, flow);
        } else {
            let sent_data = &mut self.sent_data[flow][entry.direction as usize];
            classification.is_retransmission = sent_data.add(packet);
        }
        classification
    }

    fn find_or_add_flow(&mut self, entry: &LogEntry) -> usize {
        let protocol = entry.packet.protocol;
        let (client, server) = entry.packet.sides(entry.direction);
        *self.flow_indices.entry((protocol, client, server)).or_insert_with(|| {
            self.flows.push(FlowTotals {
                protocol,
                client,
                server,
                up: PathTotals::default(),
                down: PathTotals::default(),
            });
            self.sent_data.push(Default::default());
            self.flows.len() - 1
        })
    }
}
