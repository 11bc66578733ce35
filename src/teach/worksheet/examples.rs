//! Finds the frames that the questions on link, IP, ICMP, UDP and DHCP headers are about.

use super::arp::ArpExchanges;
use super::example_frame::ExampleFrame;
use super::main_traffic::{HostPair, MainTraffic};
use super::records::KeptRecords;
use crate::base::units::FlowId;
use crate::decode::icmp::IcmpKind;
use crate::decode::{Packet, Proto, Transport, decode, dhcp};
use crate::fields::{AnnotatedFrame, whole_datagram};
use crate::metrics::flow::TransportProtocol;
use crate::store::{self, Store};

/// This many DHCP messages are kept. That is plenty in which to find one whole exchange.
const MAX_DHCP_MESSAGES: usize = 64;

/// The best example of each kind of frame.
#[derive(Default)]
pub(super) struct Examples {
    /// The most suitable frame that has just one IP header.
    pub ip: Option<ExampleFrame>,
    ip_suitability: Suitability,
    pub arp: ArpExchanges,
    /// The capture's first ARP frame, for the questions on Ethernet where it has no IP.
    pub first_arp: Option<ExampleFrame>,
    /// The first few DHCP messages.
    pub dhcp: Vec<ExampleFrame>,
    /// A fragment that completes a datagram.
    pub completing_fragment: Example,
    pub echo_request: Example,
    /// An echo reply whose request is in the capture.
    pub echo_reply: Example,
    /// An ICMP message that quotes another packet.
    pub icmp_error: Example,
    /// The first datagram of the largest UDP flow that is neither tunnelled nor fragmented.
    pub udp: Option<ExampleFrame>,
}

/// The first frame of some kind that is of the main traffic's hosts, or else the first of all.
#[derive(Default)]
pub(super) struct Example {
    frame: Option<ExampleFrame>,
    pub is_main: bool,
}

impl Example {
    fn consider(&mut self, view: AnnotatedFrame, is_main: bool) {
        if self.frame.is_none() || (is_main && !self.is_main) {
            *self = Example { frame: Some(ExampleFrame::copy_of(view)), is_main };
        }
    }

    /// The frame, if it is of the main traffic or `is_any_wanted`.
    pub(super) fn frame(&self, is_any_wanted: bool) -> Option<&ExampleFrame> {
        self.frame.as_ref().filter(|_| self.is_main || is_any_wanted)
    }
}

/// How well a frame suits the questions on IP. The fields are compared in order, and the greater is the better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Suitability {
    is_main_traffic: bool,
    is_unfragmented: bool,
    has_payload: bool,
    is_from_main_sender: bool,
}

impl Examples {
    /// Looks through every frame of `store`, or only through those of `only_flow`.
    pub(crate) fn find(
        store: &Store,
        records: &KeptRecords,
        main: &MainTraffic,
        only_flow: Option<FlowId>,
    ) -> Result<Examples, store::Error> {
        let mut examples = Examples::default();
        store.visit_range(store.frames(), |view| {
            let is_wanted = only_flow.is_none() || flow_of(view) == only_flow;
            if is_wanted && view.annotations.copy_of.is_none() {
                examples.on_frame(view, records, main);
            }
        })?;
        Ok(examples)
    }

    fn on_frame(&mut self, view: AnnotatedFrame, records: &KeptRecords, main: &MainTraffic) {
        let packet = decode(view.frame);
        if packet.find(Proto::Arp).is_some() {
            self.first_arp.get_or_insert_with(|| ExampleFrame::copy_of(view));
            self.arp.on_frame(view, &packet, main);
        }
        let is_of_main_hosts = packet.ip.is_some_and(|ip| main.is_between(ip.src, ip.dst));
        if view.annotations.datagram.is_some() {
            self.completing_fragment.consider(view, is_of_main_hosts);
        }
        if is_untunnelled_ip(&packet) && packet.quoted_ip.is_none() {
            self.on_untunnelled_ip(view, &packet, records, main);
        }
        let reassembled = whole_datagram(view, &packet);
        self.on_whole_datagram(view, reassembled.as_ref().unwrap_or(&packet), main);
    }

    fn on_untunnelled_ip(
        &mut self,
        view: AnnotatedFrame,
        packet: &Packet,
        records: &KeptRecords,
        main: &MainTraffic,
    ) {
        let Some(ip) = packet.ip else { return };
        let is_unfragmented = ip.fragment.is_none();
        let is_from_client = view.annotations.flow.map_or(!main.is_server(ip.src), |flow| flow.from_client);
        let suitability = Suitability {
            is_main_traffic: main.is_between(ip.src, ip.dst)
                && (main.flow.is_none() || flow_of(view) == main.flow),
            is_unfragmented,
            has_payload: !packet.payload().is_empty(),
            is_from_main_sender: is_from_client == main.is_upload,
        };
        if self.ip.is_none() || suitability > self.ip_suitability {
            self.ip = Some(ExampleFrame::copy_of(view));
            self.ip_suitability = suitability;
        }

        let is_udp = matches!(packet.transport, Some(Transport::Udp(_)));
        let largest_udp_flow = records.largest_flow_over(TransportProtocol::Udp);
        if is_udp
            && is_unfragmented
            && largest_udp_flow.is_some_and(|largest| flow_of(view) == Some(largest.id))
        {
            self.udp.get_or_insert_with(|| ExampleFrame::copy_of(view));
        }
    }

    /// Looks for DHCP and ICMP in `datagram`, which is the frame's packet or the one that the frame completes.
    fn on_whole_datagram(&mut self, view: AnnotatedFrame, datagram: &Packet, main: &MainTraffic) {
        match &datagram.transport {
            Some(Transport::Udp(udp)) if dhcp::is_dhcp(udp) && self.dhcp.len() < MAX_DHCP_MESSAGES => {
                self.dhcp.push(ExampleFrame::copy_of(view));
            }
            Some(Transport::Icmp(icmp)) => {
                let Some(hosts) = HostPair::of_icmp(datagram) else { return };
                let is_main = main.is_between(hosts.client, hosts.server);
                match icmp.kind() {
                    IcmpKind::EchoRequest { .. } => self.echo_request.consider(view, is_main),
                    IcmpKind::EchoReply { .. } if view.annotations.echo.is_none() => {}
                    IcmpKind::EchoReply { .. } => self.echo_reply.consider(view, is_main),
                    _ => self.icmp_error.consider(view, is_main),
                }
            }
            _ => {}
        }
    }
}

fn flow_of(view: AnnotatedFrame) -> Option<FlowId> {
    view.annotations.flow.map(|flow| flow.id)
}

/// Whether the packet has exactly one IP header, not counting any that an ICMP error quotes.
pub(super) fn is_untunnelled_ip(packet: &Packet) -> bool {
    let own_layers = packet.layers.iter().filter(|layer| !layer.quoted);
    own_layers.filter(|layer| matches!(layer.proto, Proto::Ipv4 | Proto::Ipv6)).count() == 1
}
