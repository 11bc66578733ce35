//! Questions on pings, ICMP errors and traceroutes.

use super::example_frame::ExampleFrame;
use super::examples::Examples;
use super::wording::{ask_time, code, comma_list};
use super::{Offer, Question};
use crate::report::Report;
use crate::store::Store;
use crate::teach::answer::Answer;

/// The number of hops that traceroute tries by default.
const MAX_LISTED_HOPS: usize = 30;

/// With `is_named`, the teacher asked for this topic, and messages between any hosts are asked about.
pub(super) fn questions(examples: &Examples, store: &Store, report: &Report, is_named: bool) -> Offer {
    let is_main = examples.echo_request.is_main || examples.icmp_error.is_main;
    let is_any_wanted = is_named || !is_main;
    let mut questions = Vec::new();
    if let Some(reply) = examples.echo_reply.frame(is_any_wanted)
        && let Some(echo) = reply.annotations().echo
        && let Some(request) = ExampleFrame::load(store, echo.to)
    {
        questions.extend(ask_echo_request(&request));
        questions.extend(ask_echo_reply(&request, reply));
    } else if let Some(request) = examples.echo_request.frame(is_any_wanted) {
        questions.extend(ask_echo_request(request));
    }
    if let Some(error) = examples.icmp_error.frame(is_any_wanted) {
        questions.extend(ask_error(error).into_iter().flatten());
        questions.extend(ask_traceroute(error, report).into_iter().flatten());
    }
    Offer::new(is_main, questions)
}

/// The name in filters of the version of ICMP that `frame` has.
fn protocol_of(frame: &ExampleFrame) -> &'static str {
    if frame.integer("icmp.type").is_some() { "icmp" } else { "icmpv6" }
}

fn ask_echo_request(request: &ExampleFrame) -> [Option<Question>; 2] {
    let protocol = protocol_of(request);
    let identifier_field = if protocol == "icmp" { "icmp.ident" } else { "icmpv6.echo.identifier" };
    let text = format!("Frame {} is a ping. What is its ICMP type?", request.number());
    let identifier = request.ask_field(
        "icmp.identifier",
        identifier_field,
        format!("What is the identifier of the ping in frame {}, read big-endian?", request.number()),
    );
    [
        request.ask_field("icmp.request_type", &format!("{protocol}.type"), text),
        identifier.map(|question| {
            question
                .because("ICMP has no ports. A reply repeats the identifier and the sequence number instead.")
        }),
    ]
}

fn ask_echo_reply(request: &ExampleFrame, reply: &ExampleFrame) -> [Option<Question>; 2] {
    let text = format!("Which frame has the reply to the ping in frame {}?", request.number());
    [
        Some(Question::new("icmp.reply_frame", text, Answer::frame(reply.number()))),
        ask_time(
            "icmp.reply_time",
            format!("How long after the ping in frame {} does its reply come?", request.number()),
            request.time(),
            reply.time(),
        ),
    ]
    .map(|question| Some(question?.shown_by(protocol_of(reply), [request.number(), reply.number()])))
}

fn ask_error(error: &ExampleFrame) -> Option<[Option<Question>; 4]> {
    let number = error.number();
    let protocol = protocol_of(error);
    let sender = error.with_packet(|packet| packet.ip)?.src;
    let quoted = error.with_packet(|packet| packet.quoted_ip)?;
    let who_sent =
        format!("Frame {number} is an ICMP message about another packet. Which IP address sent it?");
    let where_to = format!("To which IP address was the packet going that frame {number} is about?");
    let quote = format!(
        "The message quotes the start of that packet, which went from {} to {} with protocol {}.",
        code(quoted.src),
        code(quoted.dst),
        quoted.protocol
    );
    Some([
        Some(Question::new("icmp.error_sender", who_sent, Answer::ip(sender)).shown_by(protocol, [number])),
        error.ask_field(
            "icmp.error_type",
            &format!("{protocol}.type"),
            format!("What is the ICMP type of frame {number}?"),
        ),
        error.ask_field(
            "icmp.error_code",
            &format!("{protocol}.code"),
            format!("What is the ICMP code of frame {number}?"),
        ),
        Some(
            Question::new("icmp.quoted_destination", where_to, Answer::ip(quoted.dst))
                .because(quote)
                .shown_by(protocol, [number]),
        ),
    ])
}

/// Asks about the route, if `error` answers a traceroute's probe.
fn ask_traceroute(error: &ExampleFrame, report: &Report) -> Option<[Option<Question>; 2]> {
    let number = error.number();
    let sender = error.with_packet(|packet| packet.ip)?.src;
    let probe = error.with_packet(|packet| packet.quoted_ip)?;
    let route =
        report.traceroutes.iter().find(|route| route.client == probe.src && route.target == probe.dst)?;
    let hops = &route.hops[..route.hops.len().min(MAX_LISTED_HOPS)];
    let senders_hop = hops.iter().find(|hop| hop.address == Some(sender))?;
    let routers = hops.iter().map(|hop| match hop.address {
        Some(address) => format!("{} {}", hop.ttl, code(address)),
        None => format!("{} (no answer)", hop.ttl),
    });
    let working = format!(
        "A probe sent with a time to live of n runs out at the nth router, which says so. By hop: {}.",
        comma_list(routers)
    );
    let text = format!("Frame {number} answers a traceroute. At which hop is its sender?");
    let which_hop = Question::new("icmp.hop", text, Answer::whole(senders_hop.ttl.into()))
        .because(&working)
        .shown_by(protocol_of(error), [number]);

    let next_hop = hops.iter().find(|hop| senders_hop.ttl.checked_add(1) == Some(hop.ttl));
    let next_router = next_hop.and_then(|hop| {
        let text = "Which IP address answers that traceroute first from one hop further on?";
        let question = Question::new("icmp.next_hop", text, Answer::ip(hop.address?)).because(&working);
        Some(question.shown_by(protocol_of(error), hop.frames.iter().copied()))
    });
    Some([Some(which_hop), next_router])
}
