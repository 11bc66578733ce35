//! Follows ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), to find requests that got no reply.
//!
//! Requests are broadcast and replies are not, so a capture often lacks the reply to a request that had one. What shows
//! a failure is that the host asks again within seconds, which it does only if it has heard nothing.

use std::net::IpAddr;

use foldhash::HashMap;

use crate::base::units::{FrameNo, Moment, Period, TimeDelta, Timestamp};
use crate::decode::arp::{self, Arp};
use crate::decode::icmp::{Icmp, v6};
use crate::decode::layout::neighbour_discovery;
use crate::decode::reader::ipv6;
use crate::decode::{Ip, Packet, Proto};
use crate::flow::EventCount;

/// Hosts ask again after a second, and some routers after two or three.
const LONGEST_RETRY: TimeDelta = TimeDelta::millis(3500);
/// A repeat that is sooner than this is a copy, or did not wait for a reply.
const QUICKEST_RETRY: TimeDelta = TimeDelta::millis(400);
/// Linux, Windows and RFC 4861's MAX_MULTICAST_SOLICIT all give up after this many requests.
const REQUESTS_TO_GIVE_UP: u64 = 3;
/// Further targets are ignored while this many are asked for, which bounds memory during a sweep.
const MAX_TARGETS: usize = 4096;
/// The most hosts that are followed in asking for one target.
const MAX_ASKERS: usize = 4;
/// The most failures that are kept.
const MAX_FAILURES: usize = 4096;
/// A network card pads shorter Ethernet frames to this length, after its own host has captured them.
const MIN_ETHERNET_LEN: usize = 60;

/// What a request's frame shows of where it was sent from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RequestOrigin {
    CapturingHost,
    OtherHost,
    /// It is too short to have crossed a wire, though it may have come over a virtual or a wireless link.
    Unpadded,
    /// It has probably crossed a wire, from another host or from a mirror port.
    Padded,
    Unknown,
}

/// Requests from one host for one address, each soon after the one before.
#[derive(Clone, Debug)]
pub(crate) struct NeighbourRequests {
    pub asker: IpAddr,
    pub target: IpAddr,
    pub origin: RequestOrigin,
    pub requests: EventCount,
    /// The reply that came in the end, if one did.
    pub reply: Option<Moment>,
    /// The asker reached its server over IPv4 instead.
    pub was_abandoned: bool,
    first: Timestamp,
    last: Timestamp,
}

impl NeighbourRequests {
    /// From the first request to the last.
    pub(crate) fn period(&self, capture_start: Timestamp) -> Period {
        Period::lasting(self.first - capture_start, self.last - self.first)
    }

    fn is_over(&self, now: Timestamp) -> bool {
        now - self.last > LONGEST_RETRY
    }
}

/// The requests that had to be repeated, in order of first frame.
#[derive(Clone, Debug, Default)]
pub(crate) struct NeighbourFailures {
    pub list: Vec<NeighbourRequests>,
    /// The capture has an ARP frame that was padded, so one that is not is the capturing host's own.
    pub has_padded_frames: bool,
}

/// Matches requests for link addresses with their replies.
#[derive(Clone, Default)]
pub(crate) struct NeighbourTracker {
    by_target: HashMap<IpAddr, Vec<NeighbourRequests>>,
    /// When the latest request will have been given up. `None` once that has passed.
    waiting_until: Option<Timestamp>,
    /// The target and the first frame of the wait that began last.
    latest_wait: Option<(IpAddr, FrameNo)>,
    /// When `by_target` was last cleared of requests that are over.
    swept_at: Timestamp,
    failures: NeighbourFailures,
}

impl NeighbourTracker {
    /// Handles a frame that has no IP header, and so may be ARP.
    pub(crate) fn on_link_frame(&mut self, packet: &Packet, at: Moment) {
        let Some(layer) = packet.find(Proto::Arp) else { return };
        let Some(message) = Arp::parse(packet.bytes(layer.header())) else { return };
        let mut origin = stated_origin(packet);
        if origin == RequestOrigin::Unknown && packet.layers[0].proto == Proto::Ethernet {
            let is_padded = packet.wire_len >= MIN_ETHERNET_LEN;
            self.failures.has_padded_frames |= is_padded;
            origin = if is_padded { RequestOrigin::Padded } else { RequestOrigin::Unpadded };
        }
        let sender = message.sender_ip.into();
        // Any ARP message gives its sender's link address.
        self.on_reply(sender, at);
        // Hosts ask for 169.254.0.0/16 to find out whether there is a cloud's metadata service, or a peer without DHCP.
        if message.opcode == arp::REQUEST && !message.target_ip.is_link_local() {
            self.on_request(sender, message.target_ip.into(), origin, at);
        }
    }

    /// Handles an ICMP message, which may be a neighbour solicitation or advertisement.
    pub(crate) fn on_icmp(&mut self, packet: &Packet, ip: &Ip, icmp: Icmp, at: Moment) {
        let message_type = icmp.message_type();
        if !icmp.is_v6 || !matches!(message_type, v6::NEIGHBOUR_SOLICITATION | v6::NEIGHBOUR_ADVERTISEMENT) {
            return;
        }
        let Some(target) = ipv6(packet.ip_payload(ip), neighbour_discovery::TARGET.start) else { return };
        if message_type == v6::NEIGHBOUR_SOLICITATION {
            self.on_request(ip.src, target.into(), stated_origin(packet), at);
        } else {
            self.on_reply(target.into(), at);
        }
    }

    /// The target of the wait that the request in `frame` began, if it began one.
    pub(crate) fn wait_begun_in(&self, frame: FrameNo) -> Option<IpAddr> {
        let (target, first_frame) = self.latest_wait?;
        (first_frame == frame).then_some(target)
    }

    /// Whether some host is still waiting for a reply from `target`.
    pub(crate) fn is_waiting_for(&self, target: IpAddr, now: Timestamp) -> bool {
        self.by_target.get(&target).is_some_and(|askers| askers.iter().any(|requests| !requests.is_over(now)))
    }

    /// Notes that the wait for `target` has turned out not to stop its asker.
    pub(crate) fn abandon(&mut self, target: IpAddr) {
        for requests in self.by_target.get_mut(&target).into_iter().flatten() {
            requests.was_abandoned = true;
        }
    }

    /// Whether any request may still be waiting for its reply.
    #[inline(always)]
    pub(crate) fn is_waiting(&self) -> bool {
        self.waiting_until.is_some()
    }

    /// Handles an IP packet from `host`. That shows it to be there, so the capture may only have missed its reply.
    pub(crate) fn on_packet_from(&mut self, host: IpAddr, now: Timestamp) {
        self.waiting_until.take_if(|until| now > *until);
        let Some(askers) = self.by_target.remove(&host) else { return };
        for requests in askers.into_iter().filter(|requests| requests.is_over(now)) {
            self.failures.add(requests);
        }
    }

    fn on_request(&mut self, asker: IpAddr, target: IpAddr, origin: RequestOrigin, at: Moment) {
        // Probes and announcements of a host's own address hope for no reply (RFC 5227, and RFC 4862 section 5.4).
        if asker.is_unspecified() || asker == target {
            return;
        }
        if (at.time - self.swept_at).abs() > LONGEST_RETRY {
            self.close_all_that(|requests| requests.is_over(at.time));
            self.swept_at = at.time;
        }
        if self.by_target.len() >= MAX_TARGETS && !self.by_target.contains_key(&target) {
            return;
        }
        self.waiting_until = Some(at.time + LONGEST_RETRY);
        let askers = self.by_target.entry(target).or_default();
        for over in askers.extract_if(.., |requests| requests.is_over(at.time)) {
            self.failures.add(over);
        }
        if let Some(earlier) = askers.iter_mut().find(|requests| requests.asker == asker) {
            if at.time - earlier.last >= QUICKEST_RETRY {
                earlier.requests.add(1, [at.frame]);
                earlier.last = at.time;
            }
        } else if askers.len() < MAX_ASKERS {
            self.latest_wait = Some((target, at.frame));
            let requests = EventCount { count: 1, frames: vec![at.frame] };
            askers.push(NeighbourRequests {
                asker,
                target,
                origin,
                requests,
                reply: None,
                was_abandoned: false,
                first: at.time,
                last: at.time,
            });
        }
    }

    fn on_reply(&mut self, target: IpAddr, at: Moment) {
        for mut requests in self.by_target.remove(&target).unwrap_or_default() {
            if !requests.is_over(at.time) {
                requests.reply = Some(at);
            }
            self.failures.add(requests);
        }
    }

    fn close_all_that(&mut self, is_over: impl Fn(&NeighbourRequests) -> bool) {
        self.by_target.retain(|_, askers| {
            for over in askers.extract_if(.., |requests| is_over(requests)) {
                self.failures.add(over);
            }
            !askers.is_empty()
        });
    }

    /// Ends every wait.
    pub(crate) fn into_failures(mut self) -> NeighbourFailures {
        self.close_all_that(|_| true);
        self.failures.list.sort_unstable_by_key(|requests| requests.requests.frames.first().copied());
        self.failures
    }
}

impl NeighbourFailures {
    /// Keeps requests that are over, if there were enough of them to show that replies were missing.
    fn add(&mut self, over: NeighbourRequests) {
        if over.requests.count >= REQUESTS_TO_GIVE_UP && self.list.len() < MAX_FAILURES {
            self.list.push(over);
        }
    }
}

fn stated_origin(packet: &Packet) -> RequestOrigin {
    match packet.is_outgoing() {
        Some(true) => RequestOrigin::CapturingHost,
        Some(false) => RequestOrigin::OtherHost,
        None => RequestOrigin::Unknown,
    }
}
