//! Questions on an Ethernet header, and on how much of a frame is headers.

use super::example_frame::ExampleFrame;
use super::examples::Examples;
use super::{Offer, Question};
use crate::decode::Proto;
use crate::fields::{StackLayer, frame_parts};
use crate::teach::answer::{Answer, AnswerUnit};

/// A share that is rounded to a whole percentage is right.
const SHARE_TOLERANCE_PERCENT: f64 = 0.5;

pub(super) fn questions(examples: &Examples) -> Offer {
    let Some(frame) = examples.ip.as_ref().or(examples.first_arp.as_ref()) else { return Offer::default() };
    if !frame.with_packet(|packet| packet.layers.first().is_some_and(|layer| layer.proto == Proto::Ethernet))
    {
        return Offer::default();
    }
    let number = frame.number();
    let mut questions = vec![
        frame.ask_field("eth.source", "eth.src", format!("What is the source Ethernet address of frame {number}?")),
        frame.ask_field("eth.destination", "eth.dst", format!("What is the destination Ethernet address of frame {number}?")).map(|question| {
            question.because(
                "Ethernet addresses belong to this link alone. Where an IP address is on another network, the \
                 Ethernet address is a router's.",
            )
        }),
        frame
            .ask_field("eth.type", "eth.type", format!("What is in the Ethernet type field of frame {number}?"))
            .map(|question| question.because("The type names the header that comes next.")),
    ];
    questions.extend(ask_overhead(frame).into_iter().flatten().map(Some));
    Offer::new(true, questions)
}

fn ask_overhead(frame: &ExampleFrame) -> Option<[Question; 2]> {
    if frame.with_packet(|packet| packet.error.is_some()) {
        return None;
    }
    let parts = frame.stored.with_view(frame_parts);
    let payload_index = parts.iter().position(|part| part.layer == StackLayer::Payload)?;
    let payload = &parts[payload_index].range;
    let headers = &parts[..payload_index];
    let header_sizes: Vec<String> =
        headers.iter().map(|header| format!("{} ({})", header.range.len(), header.name)).collect();
    let last_header = &headers.last()?.name;

    let number = frame.number();
    let header_bytes = payload.start;
    let payload_bytes = payload.len();
    let frame_bytes = frame.stored.meta.wire_len;
    let percent = payload_bytes as f64 * 100.0 / f64::from(frame_bytes.max(1));
    let filter = format!("frame.len == {frame_bytes}");
    Some([
        Question::new(
            "eth.header_bytes",
            format!(
                "How many bytes of headers does frame {number} have, up to the end of its {last_header} header?"
            ),
            Answer::bytes(header_bytes as i64),
        )
        .because(format!("{} = {header_bytes} bytes.", header_sizes.join(" + ")))
        .shown_by(&filter, [number]),
        Question::new(
            "eth.payload_share",
            format!("What share of frame {number} is the payload after its {last_header} header?"),
            Answer::number(percent, AnswerUnit::Percent, SHARE_TOLERANCE_PERCENT),
        )
        .because(format!("The payload is {payload_bytes} of {frame_bytes} bytes: {percent:.1}%."))
        .shown_by(&filter, [number]),
    ])
}
