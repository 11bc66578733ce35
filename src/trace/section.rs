//! The section that details one flow: its figures, charts, ladder and segmentation map.
//!
//! The web page has all of it. The text report has fuller figures of its own, and takes only the diagrams.

use std::collections::BTreeSet;

use super::charts::WholeFlowCharts;
use super::{FlowTrace, HttpHalf, SegmentMap, TracedFrame};
use crate::base::text::{bytes, count, duration, rate};
use crate::base::units::{FlowId, FrameNo};
use crate::metrics::flow::FlowRecord;
use crate::proto::http::{HttpTransaction, Privacy};
use crate::report::Report;
use crate::report::words;
use crate::store::{self, Store};
use crate::tcp::AnalysisFlags;
use crate::view::{Block, Diagram, Figure, Ladder, Prose, Section, Share, Tone};

/// Fewer packets of data than this make no curve, and the ladder shows them all.
const PACKETS_FOR_CHARTS: u64 = 4;
/// A ladder of up to this many frames, about a screenful, is shown whole.
const WHOLE_LADDER: usize = 32;
/// A longer ladder shows this many frames of the opening: the handshake, the request and the first of the answer.
const OPENING_FRAMES: usize = 10;
/// A longer ladder shows this many frames of the close: two FINs and their ACKs.
const CLOSING_FRAMES: usize = 4;
/// A longer ladder shows this many moments of trouble between its ends, each with the frames on either side.
const TROUBLED_MOMENTS: usize = 6;
/// How many of each finding's frames count as such moments.
const FRAMES_PER_FINDING: usize = 2;
/// Enough frames to fill a segmentation map, with the ACKs among them.
const FRAMES_FOR_A_MAP: usize = 2000;

/// The section about flow `id`. Its ladder hides what `privacy` says of URLs.
///
/// A flow that a finding names may be too small for the report's list, and then has no figures. One that is not in
/// `store` has no diagrams.
pub(crate) fn flow_section(
    report: &Report,
    store: &Store,
    id: FlowId,
    privacy: Privacy,
) -> Result<Section, store::Error> {
    let flow = StoredFlow::new(report, store, id, privacy);
    let record = flow.record;
    let mut endpoints = record.map(|flow| format!("{} {} → {}", flow.protocol, flow.client, flow.server));
    let mut lead = Prose::default();
    let mut diagram_blocks = Vec::new();

    if let Some(diagrams) = flow.diagrams()? {
        endpoints.get_or_insert_with(|| format!("{} → {}", diagrams.ladder.client, diagrams.ladder.server));
        lead =
            lead.text(format_args!("Amounts and rates are of the data from the {}. ", diagrams.sender_role));
        diagram_blocks.extend(diagrams.charts);
        for part in [ladder_section(diagrams.ladder)].into_iter().chain(diagrams.map) {
            diagram_blocks.push(Block::heading(part.title, part.note));
            diagram_blocks.extend(part.blocks);
        }
    }

    let mut blocks = vec![Block::aside(lead.text("Filter: ").code(format_args!("frame.flow == {id}")))];
    if let Some(record) = record {
        blocks.extend(figures(record));
    }
    blocks.extend(diagram_blocks);
    Ok(Section::of_flow(id, blocks).with_note(endpoints.unwrap_or_default()))
}

/// The diagrams of `flow`, as sections to follow its figures in a terminal.
pub(crate) fn diagram_sections(
    report: &Report,
    store: &Store,
    flow: &FlowRecord,
) -> Result<Vec<Section>, store::Error> {
    let stored = StoredFlow::new(report, store, flow.id, Privacy::Ordinary);
    let mut sections = Vec::new();
    if flow.last_frame.0 >= store.frames().end {
        let caveat = match stored.frames.last() {
            Some(last) => {
                format!("The diagrams stop at frame {last}. The figures above cover the whole flow.")
            }
            None => "The flow starts too late in the capture to have diagrams here.".to_owned(),
        };
        sections.push(Section::new("", vec![Block::Notice(Tone::Warning, caveat.into())]));
    }
    let Some(diagrams) = stored.diagrams()? else { return Ok(sections) };
    if !diagrams.charts.is_empty() {
        let note = format!("of the data from the {}", diagrams.sender_role);
        sections.push(Section::new("Charts", diagrams.charts).with_note(note).loose());
    }
    sections.push(ladder_section(diagrams.ladder));
    sections.extend(diagrams.map);
    Ok(sections)
}

fn ladder_section(ladder: Ladder) -> Section {
    Section::new("Ladder", vec![Diagram::Ladder(ladder).into()]).with_note("as seen at the capture point")
}

/// The figures of the flow's main direction, and what held its transfer back.
fn figures(flow: &FlowRecord) -> Vec<Block> {
    let main = flow.main_direction();
    let figures = [
        ("Payload", Some(bytes(main.unique_bytes))),
        ("Duration", Some(duration(flow.duration))),
        ("Goodput", main.goodput_bps.map(|bps| rate(bps as f64))),
        ("Least RTT", flow.rtt.min.map(duration)),
        ("RTT at most", flow.rtt_at_most.map(duration)),
        ("Median RTT", flow.rtt.p50.map(duration)),
        ("Most RTT", flow.rtt.max.map(duration)),
        ("Lost", words::lost_segments(main)),
        ("Resent", main.retransmissions.map(count)),
    ];
    let known = figures.into_iter().filter_map(|(label, value)| Some(Figure::new(label, value?)));
    let mut blocks = vec![Block::Figures(known.collect())];
    if let Some(whereabouts) = words::whereabouts(flow) {
        blocks.push(Block::paragraph(whereabouts));
    }

    let mut shares = Vec::new();
    if let Some(bulk) = &main.bulk {
        for limit in words::limits(bulk) {
            shares.push(Share {
                name: limit.name(),
                meaning: limit.meaning(),
                share: bulk.limits.share(limit),
            });
        }
    }
    if !shares.is_empty() {
        blocks.push(Block::heading("What held it back", "share of the transfer's time"));
        blocks.push(Diagram::Shares(shares).into());
    }
    blocks
}

/// The flow that a section is about.
struct StoredFlow<'a> {
    report: &'a Report,
    store: &'a Store,
    id: FlowId,
    record: Option<&'a FlowRecord>,
    /// All of its frames that the store holds, in order.
    frames: Vec<FrameNo>,
    privacy: Privacy,
}

/// What can be drawn of a flow.
struct FlowDiagrams {
    /// "client" or "server": the side whose data the charts and the map show.
    sender_role: &'static str,
    /// Empty for a flow with too little data.
    charts: Vec<Block>,
    ladder: Ladder,
    map: Option<Section>,
}

impl<'a> StoredFlow<'a> {
    fn new(report: &'a Report, store: &'a Store, id: FlowId, privacy: Privacy) -> StoredFlow<'a> {
        let record = report.flows.iter().find(|flow| flow.id == id).map(Box::as_ref);
        StoredFlow { report, store, id, record, frames: store.frames_of(id, store.frames()), privacy }
    }

    /// `None` if the store has no frame of the flow.
    fn diagrams(&self) -> Result<Option<FlowDiagrams>, store::Error> {
        if self.frames.is_empty() {
            return Ok(None);
        }
        let whole_flow = WholeFlowCharts::read(self.store, self.id, &self.frames)?;
        let map = self.segmentation_map(&whole_flow)?;
        let sender_role = whole_flow.sender_role();
        let mut charts = Vec::new();
        if whole_flow.data_packets >= PACKETS_FOR_CHARTS {
            charts.extend(whole_flow.into_charts().map(|(_, chart)| Block::from(Diagram::Chart(chart))));
        }
        Ok(Some(FlowDiagrams { sender_role, charts, ladder: self.ladder()?, map }))
    }

    fn ladder(&self) -> Result<Ladder, store::Error> {
        let shown: Vec<_> =
            self.ladder_positions().into_iter().map(|position| self.frames[position]).collect();
        Ok(FlowTrace::read_frames(self.store, self.id, &shown, self.privacy)?
            .ladder_with_omissions(&self.frames))
    }

    /// The positions in `frames` that the ladder shows: both ends, the first trouble of each kind, and the evidence
    /// of findings.
    fn ladder_positions(&self) -> BTreeSet<usize> {
        const TROUBLES: [AnalysisFlags; 5] = [
            AnalysisFlags::LOST,
            AnalysisFlags::AFTER_GAP,
            AnalysisFlags::RETRANSMISSION,
            AnalysisFlags::TIMEOUT,
            AnalysisFlags::ZERO_WINDOW,
        ];
        let len = self.frames.len();
        if len <= WHOLE_LADDER {
            return (0..len).collect();
        }
        let troubles = TROUBLES.into_iter().filter_map(|flag| self.first_position_with(flag));
        let evidence =
            self.report.findings.iter().flat_map(|finding| finding.frames.iter().take(FRAMES_PER_FINDING));
        let evidence = evidence.filter_map(|frame| self.frames.binary_search(frame).ok());

        let mut positions: BTreeSet<_> = (0..OPENING_FRAMES).chain(len - CLOSING_FRAMES..len).collect();
        for moment in troubles.chain(evidence).take(TROUBLED_MOMENTS) {
            positions.extend(moment.saturating_sub(1)..len.min(moment + 2));
        }
        positions
    }

    fn first_position_with(&self, flag: AnalysisFlags) -> Option<usize> {
        let has_flag =
            |&frame| self.store.entry(frame).is_some_and(|entry| entry.analysis_flags.contains(flag));
        self.frames.iter().position(has_flag)
    }

    /// The map of the largest response in a download, or else of the stream that the main sender sent. `None` if the
    /// flow has no such stream.
    fn segmentation_map(&self, charts: &WholeFlowCharts) -> Result<Option<Section>, store::Error> {
        let exchange = if charts.is_download { self.largest_plain_exchange() } else { None };
        let start = exchange.and_then(|exchange| exchange.frames.first());
        let skipped = start.map_or(0, |start| self.frames.partition_point(|frame| frame < start));
        let rest = &self.frames[skipped..];
        let trace = FlowTrace::read_frames(
            self.store,
            self.id,
            &rest[..rest.len().min(FRAMES_FOR_A_MAP)],
            self.privacy,
        )?;

        let (subject, map) = if let Some(exchange) = exchange
            && let Some(map) = SegmentMap::of_http(&trace, exchange, HttpHalf::Response, self.record)
        {
            (format!("the {} response to {}", bytes(map.len), exchange.url()), map)
        } else {
            (format!("the stream from the {}", charts.sender_role()), self.map_of_stream(&trace, charts))
        };
        if map.segments.is_empty() {
            return Ok(None);
        }
        let has_last_byte = map.segments.iter().any(|segment| segment.bytes.end == map.len);
        let is_complete = rest.len() <= FRAMES_FOR_A_MAP || (exchange.is_some() && has_last_byte);
        let diagram = Diagram::Flights(map.diagram(is_complete));
        Ok(Some(Section::new("Segmentation map", vec![diagram.into()]).with_note(subject)))
    }

    /// The unencrypted HTTP exchange whose response took the most segments.
    fn largest_plain_exchange(&self) -> Option<&HttpTransaction> {
        let exchanges = self.report.http.iter().map(Box::as_ref);
        let own = exchanges
            .filter(|exchange| exchange.flow == self.id && !exchange.tls && exchange.segments.is_some());
        own.max_by_key(|exchange| exchange.segments)
    }

    /// The map of all that the main sender sent in `trace`.
    fn map_of_stream(&self, trace: &FlowTrace, charts: &WholeFlowCharts) -> SegmentMap {
        let sent = trace.frames_from(charts.sender).filter_map(TracedFrame::stream_bytes);
        let stream = sent.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end));
        let mss = self.record.and_then(|flow| flow.main_direction().sizes?.mss);
        let rtt = self.record.and_then(|flow| flow.rtt.min);
        SegmentMap::new(trace, charts.sender, stream.unwrap_or_default(), mss, rtt)
    }
}
