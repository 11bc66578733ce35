//! Lays a comparison out as a document for people to read.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use super::{ComparedStream, Comparison, DeliveryCounts, NatMapping, PathDirection};
use crate::base::text::{count, counted, duration, percent};
use crate::base::units::TimeDelta;
use crate::view::{Block, Cell, Document, Heading, Section, Table, Tone, Value, frame_list, or_unknown};

/// The lost frames of this many streams are listed under the table.
const MAX_STREAMS_WITH_LOST_FRAMES: usize = 3;
/// This many hosts whose addresses a NAT rewrites get a sentence each.
const MAX_TRANSLATED_HOSTS: usize = 3;

impl Comparison {
    /// The totals, the worst streams and the caveats, under the names of the two captures.
    pub(crate) fn document(&self, name_of_a: &str, name_of_b: &str) -> Document {
        let mut lead = vec![Block::Gap, verdict("A to B", &self.a_to_b), verdict("B to A", &self.b_to_a)];
        if let Some(round_trip) = self.round_trip
            && let Some(clock_offset) = self.clock_offset
        {
            lead.push(describe_clocks(round_trip, clock_offset));
        }
        lead.extend(self.describe_nat());
        Document {
            title: format!("A: {name_of_a}").into(),
            subtitle: Some(format!("B: {name_of_b}").into()),
            lead,
            sections: vec![self.streams_section()],
        }
    }

    fn streams_section(&self) -> Section {
        let worst = &self.worst_streams;
        let mut blocks = vec![Block::Table(streams_table(worst)), Block::Gap];
        blocks.extend(
            [PathDirection::AToB, PathDirection::BToA]
                .into_iter()
                .filter_map(|way| self.describe_vanished(way)),
        );
        for stream in worst.iter().filter(|stream| !stream.vanished).take(MAX_STREAMS_WITH_LOST_FRAMES) {
            if stream.counts.lost > 0 {
                blocks.push(describe_lost_frames(stream));
            }
        }
        blocks.extend(self.caveats());

        let mut note = "extra delay is above each stream's least".to_owned();
        if self.stream_count > worst.len() as u64 {
            note = format!("the worst {} of {}; {note}", worst.len(), count(self.stream_count));
        }
        Section::new("Streams", blocks).with_note(note)
    }

    /// A sentence on the streams that were lost whole in `direction`, if there are any.
    fn describe_vanished(&self, direction: PathDirection) -> Option<Block> {
        let mut streams = 0;
        let mut frames = Vec::new();
        for stream in self.streams.vanished(direction).filter(|stream| stream.counts.lost > 0) {
            streams += 1;
            frames.extend(stream.lost_frames);
        }
        if streams == 0 {
            return None;
        }
        frames.sort_unstable();
        frames.dedup();
        let [upstream, downstream] = capture_names(direction);
        Some(Block::paragraph(format!(
            "Lost whole: {} ({} of {upstream}). {downstream} has none of those packets, though it has other traffic of \
             their receivers.",
            counted(streams, "stream"),
            frame_list(&frames)
        )))
    }

    /// A sentence for each host whose address a NAT rewrites.
    fn describe_nat(&self) -> Vec<Block> {
        let mut by_host: BTreeMap<(IpAddr, IpAddr), Vec<NatMapping>> = BTreeMap::new();
        for &mapping in &self.nat {
            by_host.entry((mapping.in_a.ip(), mapping.in_b.ip())).or_default().push(mapping);
        }
        let mut blocks = Vec::new();
        for mappings in by_host.values().take(MAX_TRANSLATED_HOSTS) {
            let mut text = format!(
                "NAT: {} in A is {} in B",
                address_cell(mappings[0].in_a),
                address_cell(mappings[0].in_b)
            );
            if mappings.len() > 1 {
                text += &format!(", and likewise for {}", counted(mappings.len() as u64 - 1, "more port"));
            }
            blocks.push(Block::paragraph(text + "."));
        }
        if by_host.len() > MAX_TRANSLATED_HOSTS {
            let others = counted((by_host.len() - MAX_TRANSLATED_HOSTS) as u64, "more mapping");
            blocks.push(Block::aside(format!("--json lists {others} of hosts.")));
        }
        blocks
    }

    /// A sentence for each kind of packet that the totals could not judge.
    fn caveats(&self) -> Vec<Block> {
        let mut both_ways = self.a_to_b;
        both_ways += self.b_to_a;
        let vanished =
            |direction| self.streams.vanished(direction).map(|stream| stream.counts.sent).sum::<u64>();
        let other_in_a = self.only_in_a.saturating_sub(vanished(PathDirection::AToB));
        let other_in_b = self.only_in_b.saturating_sub(vanished(PathDirection::BToA));
        let mut caveats = Vec::new();
        for (packets, explanation) in [
            (both_ways.undecided, "fell outside the time that the other capture covers, so cannot be judged"),
            (both_ways.uncaptured, "arrived without being seen to leave: the nearer capture missed them"),
            (other_in_a, "belong to streams that only A has, and that may never have been bound for B"),
            (other_in_b, "belong to streams that only B has, and that may never have been bound for A"),
        ] {
            if packets > 0 {
                caveats.push(Block::aside(format!("{} of the packets {explanation}.", count(packets))));
            }
        }
        caveats
    }
}

/// One sentence on all the packets that went in `direction`.
fn verdict(direction: &str, counts: &DeliveryCounts) -> Block {
    if counts.sent == 0 {
        return Block::aside(format!("{direction}: nothing went this way."));
    }
    let judged = counts.sent - counts.undecided;
    if judged == 0 {
        return Block::aside(format!(
            "{direction}: {} went this way, and none can be judged.",
            counted(counts.sent, "packet")
        ));
    }
    let share = percent(counts.lost as f64 / judged as f64);
    let mut text =
        format!("{direction}: {} of {} lost ({share})", count(counts.lost), counted(judged, "packet"));
    if counts.lost > 0 {
        let without_data = counts.lost - counts.lost_with_data;
        text += &format!(", {} with data and {} without", count(counts.lost_with_data), count(without_data));
    }
    text += &format!("; {} reordered; {} duplicated.", count(counts.reordered), count(counts.duplicated));
    let tone = if counts.lost > 0 { Tone::Warning } else { Tone::Good };
    Block::Notice(tone, text.into())
}

fn describe_clocks(round_trip: TimeDelta, clock_offset: TimeDelta) -> Block {
    let relation = if clock_offset < TimeDelta::ZERO { "behind" } else { "ahead of" };
    Block::paragraph(format!(
        "The round trip between them is {}. If it divides evenly, B's clock is {} {relation} A's.",
        duration(round_trip),
        duration(clock_offset.abs())
    ))
}

fn streams_table(streams: &[ComparedStream]) -> Table {
    let headings = [
        Heading::left("Way"),
        Heading::left("Proto"),
        Heading::shrinking("From"),
        Heading::shrinking("To"),
        Heading::right("Sent"),
        Heading::right("Lost"),
        Heading::right("Late"),
        Heading::right("Extra: median, max"),
    ];
    Table::new(headings, streams.iter().map(stream_row))
}

fn stream_row(stream: &ComparedStream) -> Vec<Cell> {
    let direction = match stream.direction {
        PathDirection::AToB => "A→B",
        PathDirection::BToA => "B→A",
    };
    let counts = stream.counts;
    let median_extra_delay = or_unknown(stream.delay_variation.p50, duration);
    let max_extra_delay = or_unknown(stream.delay_variation.max, duration);
    vec![
        direction.into(),
        stream.protocol.clone().into(),
        address_cell(stream.from),
        address_cell(stream.to),
        Value::Count(counts.sent).into(),
        Cell::from(Value::Count(counts.lost)).with_tone_if(counts.lost > 0, Tone::Warning),
        Value::Count(counts.reordered).into(),
        format!("{median_extra_delay}, {max_extra_delay}").into(),
    ]
}

/// An address, without its port for a protocol that has none.
fn address_cell(address: SocketAddr) -> Cell {
    if address.port() == 0 { address.ip().into() } else { address.into() }
}

/// The capture that packets in `direction` pass first, and the one that they pass second.
fn capture_names(direction: PathDirection) -> [&'static str; 2] {
    match direction {
        PathDirection::AToB => ["A", "B"],
        PathDirection::BToA => ["B", "A"],
    }
}

fn describe_lost_frames(stream: &ComparedStream) -> Block {
    let [upstream_capture, _] = capture_names(stream.direction);
    let frames = frame_list(&stream.lost_frames);
    Block::paragraph(format!("Lost from {}: {frames} of {upstream_capture}.", stream.from))
}
