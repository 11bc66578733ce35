//! Questions on a UDP header (RFC 768).

use super::example_frame::ExampleFrame;
use super::examples::{Examples, is_untunnelled_ip};
use super::main_traffic::MainTraffic;
use super::records::{KeptRecords, weight};
use super::{Offer, Question, dns};
use crate::decode::Transport;
use crate::metrics::flow::TransportProtocol;
use crate::store::Store;
use crate::teach::answer::Answer;

const HEADER_BYTES: i64 = 8;

/// Asks about the largest UDP flow. Where that is background or DNS, it asks about the lookup that DNS's questions do.
pub(super) fn questions(
    examples: &Examples,
    records: &KeptRecords,
    main: &MainTraffic,
    store: &Store,
) -> Offer {
    let Some(flow) = records.largest_flow_over(TransportProtocol::Udp) else { return Offer::default() };
    let is_dns = flow.application == Some("DNS");
    let is_main = !is_dns && main.includes(flow.server.ip, weight(flow));
    if !is_main
        && let Some(lookup) = dns::choose_lookup(records, main)
        && (lookup.is_main || is_dns)
        && let Some(query) = lookup.load_query(store)
        && query.with_packet(is_untunnelled_ip)
        && query.integer("udp.length").is_some()
    {
        return ask_about(&query, lookup.is_main);
    }
    match &examples.udp {
        Some(frame) => ask_about(frame, is_main || main.flow == Some(flow.id)),
        None => Offer::default(),
    }
}

fn ask_about(frame: &ExampleFrame, is_main: bool) -> Offer {
    let number = frame.number();
    let reply_port = frame.ask_field(
        "udp.reply_port",
        "udp.srcport",
        format!("To which port would a reply to frame {number} be sent?"),
    );
    let questions = [
        frame.ask_field(
            "udp.destination_port",
            "udp.dstport",
            format!("To which port is the UDP datagram in frame {number} sent?"),
        ),
        reply_port.map(|question| {
            question.because("A reply swaps the ports, so it goes to this one's source port.")
        }),
        ask_payload(frame),
    ];
    Offer::new(is_main, questions)
}

fn ask_payload(frame: &ExampleFrame) -> Option<Question> {
    let length = frame.integer("udp.length")?;
    let payload = frame.with_packet(|packet| match packet.transport {
        Some(Transport::Udp(udp)) => Some(i64::from(udp.payload_len)),
        _ => None,
    })?;
    // A length field that disagrees with the packet would teach the wrong sum.
    if length - HEADER_BYTES != payload {
        return None;
    }
    let working = format!(
        "The length field counts the header too, which is two ports, the length and a checksum, of 2 bytes each: \
         {length} − 8 = {payload} bytes."
    );
    let question = Question::new(
        "udp.payload_bytes",
        format!("How long is the UDP payload of frame {}?", frame.number()),
        Answer::bytes(payload),
    );
    Some(question.because(working).shown_by("udp", [frame.number()]))
}
