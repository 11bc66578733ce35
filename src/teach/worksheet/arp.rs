//! Questions on an ARP request and its reply (RFC 826).

use std::collections::HashMap;
use std::net::Ipv4Addr;

use super::example_frame::ExampleFrame;
use super::main_traffic::MainTraffic;
use super::wording::ask_time;
use super::{Offer, Question};
use crate::base::units::{FrameNo, TimeDelta};
use crate::decode::arp::{self, Arp};
use crate::decode::layout::{self, MAC_LEN};
use crate::decode::reader::array;
use crate::decode::{Packet, Proto};
use crate::fields::AnnotatedFrame;
use crate::store::Store;
use crate::teach::answer::Answer;

/// Hosts give up after three requests a second apart, so a reply that is this late was sent unasked.
const LONGEST_WAIT: TimeDelta = TimeDelta::secs(5);
/// Bounds memory during a sweep of a whole network.
const MAX_OPEN_REQUESTS: usize = 65_536;
/// What an ARP message for IPv4 over Ethernet weighs against other traffic.
const MESSAGE_BYTES: u64 = 28;

/// Who asks about which address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Enquiry {
    asker_mac: [u8; MAC_LEN],
    asker_ip: Ipv4Addr,
    target_ip: Ipv4Addr,
}

/// A request, and its reply if it had one.
#[derive(Clone, Copy)]
struct Exchange {
    request: FrameNo,
    reply: Option<FrameNo>,
    /// One of the main traffic's hosts asks.
    is_main: bool,
}

/// Pairs each reply with the latest request from the host that it is sent to, and keeps the best exchange.
#[derive(Default)]
pub(super) struct ArpExchanges {
    /// The frame and the time of each enquiry's latest request, until that is answered.
    open: HashMap<Enquiry, (FrameNo, TimeDelta)>,
    best: Option<Exchange>,
    messages: u64,
}

impl ArpExchanges {
    pub(super) fn on_frame(&mut self, view: AnnotatedFrame, packet: &Packet, main: &MainTraffic) {
        let Some(layer) = packet.find(Proto::Arp) else { return };
        let header = packet.bytes(layer.header());
        let Some(Arp { opcode, sender_mac, sender_ip, target_ip }) = Arp::parse(header) else { return };
        let frame = view.annotations.number;
        let time = view.annotations.since_first;
        self.messages += 1;

        if opcode == arp::REQUEST {
            if self.open.len() >= MAX_OPEN_REQUESTS {
                self.open.clear();
            }
            self.open
                .insert(Enquiry { asker_mac: sender_mac, asker_ip: sender_ip, target_ip }, (frame, time));
            let is_main = main.is_between(sender_ip.into(), target_ip.into()) && sender_ip != target_ip;
            self.consider(Exchange { request: frame, reply: None, is_main });
        } else if opcode == arp::REPLY
            && let Some(asker_mac) = addressee_of_reply(packet, header)
            && let Some((request, asked_at)) =
                self.open.remove(&Enquiry { asker_mac, asker_ip: target_ip, target_ip: sender_ip })
            && (TimeDelta::ZERO..=LONGEST_WAIT).contains(&(time - asked_at))
        {
            self.consider(Exchange { request, reply: Some(frame), is_main: main.has_host(target_ip.into()) });
        }
    }

    fn consider(&mut self, exchange: Exchange) {
        let merit = |exchange: Exchange| (exchange.is_main, exchange.reply.is_some());
        if self.best.is_none_or(|best| merit(exchange) > merit(best)) {
            self.best = Some(exchange);
        }
    }
}

/// The Ethernet address of the host that a reply is for. A reply that leaves it out is for its frame's destination.
fn addressee_of_reply(packet: &Packet, header: &[u8]) -> Option<[u8; MAC_LEN]> {
    let target_mac = array(header, layout::arp::TARGET_MAC.start)?;
    if target_mac != [0; MAC_LEN] {
        return Some(target_mac);
    }
    array(packet.bytes(packet.find(Proto::Ethernet)?.header()), 0)
}

pub(super) fn questions(exchanges: &ArpExchanges, main: &MainTraffic, store: &Store) -> Offer {
    let Some(exchange) = exchanges.best else { return Offer::default() };
    let Some(request) = ExampleFrame::load(store, exchange.request) else { return Offer::default() };
    let mut questions = vec![ask_target(&request), ask_destination(&request)];
    if let Some(reply) = exchange.reply.and_then(|reply| ExampleFrame::load(store, reply)) {
        let frames = [request.number(), reply.number()];
        let which_frame = format!("Which frame has the reply to the request in frame {}?", request.number());
        questions.extend([
            Some(
                Question::new("arp.reply_frame", which_frame, Answer::frame(reply.number()))
                    .because("It has opcode 2, comes from the address that was asked about, and goes to the asker.")
                    .shown_by("arp", frames),
            ),
            reply.ask_field("arp.reply_address", "arp.src.hw_mac", format!("Which Ethernet address does the reply to frame {} give?", request.number())),
            ask_time("arp.reply_time", format!("How long after frame {} does that reply come?", request.number()), request.time(), reply.time())
                .map(|question| question.shown_by("arp", frames)),
        ]);
    }
    Offer::new(exchange.is_main || main.is_rivalled_by(exchanges.messages * MESSAGE_BYTES), questions)
}

fn ask_target(request: &ExampleFrame) -> Option<Question> {
    let sender_ip = request.shown("arp.src.proto_ipv4")?;
    let sender_mac = request.shown("arp.src.hw_mac")?;
    let target_ip = request.shown("arp.dst.proto_ipv4")?;
    let gratuitous = if sender_ip == target_ip { ", which is its own: it is announcing it" } else { "" };
    let text = format!("Frame {} is an ARP request. Which IP address does it ask about?", request.number());
    let question = request.ask_field("arp.target", "arp.dst.proto_ipv4", text)?;
    Some(question.because(format!("{sender_ip} at {sender_mac} asks about {target_ip}{gratuitous}.")))
}

/// A capture on Linux's `any` interface has no Ethernet header, and so no such question.
fn ask_destination(request: &ExampleFrame) -> Option<Question> {
    let reason = if request.raw_values("eth.dst").first()? == "ff:ff:ff:ff:ff:ff" {
        "That is the broadcast address, so every host on the link hears the request."
    } else {
        "It goes to that host alone, to check an address that the sender has cached."
    };
    let text = format!("To which Ethernet address is the request in frame {} sent?", request.number());
    Some(request.ask_field("arp.request_destination", "eth.dst", text)?.because(reason))
}
