//! Questions on IP headers and fragments.

use super::example_frame::ExampleFrame;
use super::examples::Examples;
use super::wording::table;
use super::{Offer, Question};
use crate::base::units::FrameNo;
use crate::decode::Proto;
use crate::decode::layout::ipv4;
use crate::decode::reader::be16;
use crate::store::Store;
use crate::teach::answer::Answer;

const IPV6_HEADER_BYTES: i64 = 40;
/// The fragment offset field counts units of this many bytes.
const FRAGMENT_OFFSET_UNIT: u32 = 8;

/// The words and fields that differ between the two versions of IP.
struct VersionNames {
    /// The protocol's name in filters, which its fields' names start with.
    protocol: &'static str,
    hop_limit_name: &'static str,
    hop_limit_field: &'static str,
    next_protocol_field: &'static str,
}

const IPV4: VersionNames = VersionNames {
    protocol: "ip",
    hop_limit_name: "time to live",
    hop_limit_field: "ip.ttl",
    next_protocol_field: "ip.proto",
};

const IPV6: VersionNames = VersionNames {
    protocol: "ipv6",
    hop_limit_name: "hop limit",
    hop_limit_field: "ipv6.hlim",
    next_protocol_field: "ipv6.nxt",
};

/// With `is_named`, the teacher asked for this topic, and fragments are asked about whichever hosts sent them.
pub(super) fn questions(examples: &Examples, store: &Store, is_named: bool) -> Offer {
    let mut questions = Vec::new();
    if let Some(frame) = &examples.ip {
        questions.extend(ask_header(frame));
        questions.extend([ask_payload_bytes(frame), ask_is_fragment(frame)]);
    }
    if let Some(frame) = examples.completing_fragment.frame(is_named) {
        questions.extend(ask_fragments(frame, store).into_iter().flatten().map(Some));
    }
    Offer::new(true, questions)
}

fn version_of(frame: &ExampleFrame) -> VersionNames {
    if frame.integer(IPV4.hop_limit_field).is_some() { IPV4 } else { IPV6 }
}

fn ask_header(frame: &ExampleFrame) -> [Option<Question>; 4] {
    let VersionNames { protocol, hop_limit_name, hop_limit_field, next_protocol_field } = version_of(frame);
    let source = format!("What is the source IP address of frame {}?", frame.number());
    [
        frame.ask_field("ip.source", &format!("{protocol}.src"), source),
        frame.ask_field(
            "ip.destination",
            &format!("{protocol}.dst"),
            format!("What is the destination IP address of frame {}?", frame.number()),
        ),
        frame
            .ask_field(
                "ip.ttl",
                hop_limit_field,
                format!("What is the {hop_limit_name} of frame {}?", frame.number()),
            )
            .map(|question| {
                question.because("Each router takes one off, and drops a packet that has none left.")
            }),
        frame.ask_field(
            "ip.protocol",
            next_protocol_field,
            format!("Which protocol number does the IP header of frame {} say comes next?", frame.number()),
        ),
    ]
}

fn ask_payload_bytes(frame: &ExampleFrame) -> Option<Question> {
    let (payload_bytes, working) = match frame.integer("ip.hdr_len") {
        Some(header_bytes) => {
            // Segmentation offload can leave a total length of 0, from which a student could work nothing out.
            // `ip.len` hides that, so the header's own bytes are read.
            let header_start = frame.with_packet(|packet| Some(packet.find(Proto::Ipv4)?.start as usize))?;
            let total_bytes = i64::from(be16(&frame.stored.data, header_start + ipv4::TOTAL_LEN.start)?);
            let payload_bytes = Some(total_bytes - header_bytes).filter(|&bytes| bytes >= 0)?;
            let working = format!(
                "The total length counts the header too: {total_bytes} − {header_bytes} = {payload_bytes} bytes."
            );
            (payload_bytes, working)
        }
        None => {
            // Segmentation offload and jumbograms leave the length at 0.
            let payload_bytes = frame.integer("ipv6.plen").filter(|&bytes| bytes > 0)?;
            (
                payload_bytes,
                format!("That is the payload length, which leaves out the {IPV6_HEADER_BYTES}-byte header."),
            )
        }
    };
    let question = Question::new(
        "ip.payload_bytes",
        format!("How long is the IP payload of frame {}?", frame.number()),
        Answer::bytes(payload_bytes),
    );
    Some(question.because(working).shown_by(version_of(frame).protocol, [frame.number()]))
}

fn ask_is_fragment(frame: &ExampleFrame) -> Option<Question> {
    let is_fragment = frame.with_packet(|packet| packet.ip)?.fragment.is_some();
    let more = frame.integer("ip.flags.mf").or(frame.integer("ipv6.fraghdr.more"));
    let offset = frame.integer("ip.frag_offset").or(frame.integer("ipv6.fraghdr.offset"));
    let working = match more.zip(offset) {
        Some((more, offset)) => format!("The more-fragments flag is {more} and the offset is {offset}."),
        None => "It has no fragment header.".to_owned(),
    };
    let question = Question::new(
        "ip.is_fragment",
        format!("Is frame {} a fragment?", frame.number()),
        Answer::yes_or_no(is_fragment),
    );
    Some(question.because(working).shown_by(version_of(frame).protocol, [frame.number()]))
}

/// One fragment of a datagram, as the answer's table lists it.
struct FragmentRow {
    frame: FrameNo,
    id: u32,
    is_ipv4: bool,
    offset_bytes: u32,
    payload_bytes: u32,
    has_more_fragments: bool,
}

impl FragmentRow {
    const HEADINGS: [&str; 5] =
        ["Frame", "Offset field", "Offset in bytes", "Payload bytes", "More fragments"];

    fn load(store: &Store, frame: FrameNo) -> Option<FragmentRow> {
        let ip = ExampleFrame::load(store, frame)?.with_packet(|packet| packet.ip)?;
        let fragment = ip.fragment?;
        Some(FragmentRow {
            frame,
            id: fragment.id,
            is_ipv4: ip.src.is_ipv4(),
            offset_bytes: fragment.offset_bytes.into(),
            payload_bytes: ip.payload_len,
            has_more_fragments: fragment.more,
        })
    }

    fn cells(&self) -> [String; 5] {
        [
            self.frame.to_string(),
            (self.offset_bytes / FRAGMENT_OFFSET_UNIT).to_string(),
            self.offset_bytes.to_string(),
            self.payload_bytes.to_string(),
            u8::from(self.has_more_fragments).to_string(),
        ]
    }
}

fn ask_fragments(completing_fragment: &ExampleFrame, store: &Store) -> Option<[Question; 4]> {
    let frames = &completing_fragment.annotations().datagram.as_ref()?.frames;
    let mut fragments = Vec::new();
    for &frame in frames {
        fragments.push(FragmentRow::load(store, frame)?);
    }
    fragments.sort_by_key(|fragment| fragment.offset_bytes);
    let last = fragments.iter().find(|fragment| !fragment.has_more_fragments)?;
    let FragmentRow { id, offset_bytes, payload_bytes, .. } = *last;

    let whole_bytes = offset_bytes + payload_bytes;

    let identification = format!(
        "Frame {} is a fragment. Which number ties it to the other fragments of its datagram?",
        frames.first()?
    );
    let questions = [
        Question::new("ip.fragment_id", identification, Answer::Code { answer: id.into(), name: None, is_hex: true })
            .because("They share the identification field."),
        Question::new("ip.fragment_count", "How many fragments make up that datagram?", Answer::whole(frames.len() as i64))
            .with_block(table(FragmentRow::HEADINGS, fragments.iter().map(FragmentRow::cells))),
        Question::new(
            "ip.last_fragment_offset",
            "How many bytes into the datagram's payload does its last fragment start?",
            Answer::bytes(offset_bytes.into()),
        )
        .because(format!(
            "The last fragment has no more-fragments flag. Its offset field counts units of 8 bytes: {} × 8 = \
             {offset_bytes} bytes.",
            offset_bytes / FRAGMENT_OFFSET_UNIT
        )),
        Question::new("ip.datagram_bytes", "How long is that datagram's whole IP payload?", Answer::bytes(whole_bytes.into()))
            .because(format!(
                "It ends where the last fragment does: {offset_bytes} + {payload_bytes} = {whole_bytes} bytes."
            )),
    ];
    let id_field = if last.is_ipv4 { "ip.id" } else { "ipv6.fraghdr.ident" };
    Some(
        questions
            .map(|question| question.shown_by(&format!("{id_field} == {id:#06x}"), frames.iter().copied())),
    )
}
