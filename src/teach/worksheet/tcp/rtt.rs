//! Questions on round trips: samples from the first data segments, and the estimate and timeout that follow.
//!
//! They use the names that courses do. EstimatedRTT is RFC 6298's SRTT, and DevRTT is its RTTVAR.

use std::fmt;

use super::ChosenConnection;
use super::segment::{Party, SegmentSummary};
use crate::base::units::{FrameNo, TimeDelta};
use crate::tcp::AnalysisFlags;
use crate::teach::answer::Answer;
use crate::teach::question::Question;
use crate::teach::worksheet::wording::{ask_time, millis, secs, table};
use crate::view::{Block, Prose};

/// Enough samples to show the estimate settling, and few enough to work by hand.
const MAX_TIMED_SEGMENTS: usize = 6;
/// The weight of a new sample in EstimatedRTT (RFC 6298, section 2.3).
const ALPHA: f64 = 1.0 / 8.0;
/// The weight of a new sample in DevRTT (RFC 6298, section 2.3).
const BETA: f64 = 1.0 / 4.0;
/// The timeout is EstimatedRTT plus this many times DevRTT (RFC 6298, section 2.3).
const K: f64 = 4.0;
/// A shorter timeout is rounded up to this (RFC 6298, section 2.4).
const MIN_TIMEOUT_MS: f64 = 1000.0;
/// A capture counts as beside the sender if it is this many times nearer to it than to the receiver.
const BESIDE_SENDER_RATIO: i64 = 10;
/// The id of the question that says where the capture was taken.
const IS_PATH_RTT: &str = "tcp.rtt.is_whole_path";

/// Why a segment gives no RTT sample.
#[derive(Clone, Copy)]
enum NoSample {
    Retransmitted,
    BehindRetransmission,
    AckCapturedFirst,
    NotAcked,
    ClockWentBack,
}

impl fmt::Display for NoSample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            NoSample::Retransmitted => "resent (Karn's rule)",
            NoSample::BehindRetransmission => "its ACK waited for a resend",
            NoSample::AckCapturedFirst => "its ACK was captured first",
            NoSample::NotAcked => "no ACK seen",
            NoSample::ClockWentBack => "the capture's clock went back",
        })
    }
}

/// The first transmission of a data segment, and the first ACK that covers all of it.
struct TimedSegment {
    data: SegmentSummary,
    ack: Option<SegmentSummary>,
    /// Set if the time to its ACK would not be a round trip.
    disqualified: Option<NoSample>,
}

impl TimedSegment {
    const HEADINGS: [&str; 7] =
        ["Frame", "Sequence", "Bytes", "Sent (s)", "ACK frame", "ACK (s)", "ACK − sent"];

    fn sample(&self) -> Result<TimeDelta, NoSample> {
        if let Some(reason) = self.disqualified {
            return Err(reason);
        }
        let ack = self.ack.ok_or(NoSample::NotAcked)?;
        if ack.time < self.data.time {
            return Err(NoSample::ClockWentBack);
        }
        Ok(ack.time - self.data.time)
    }

    fn cells(&self) -> [String; 7] {
        [
            self.data.frame.to_string(),
            self.data.data_start.to_string(),
            self.data.payload_len.to_string(),
            secs(self.data.time),
            self.ack.map_or("–".to_owned(), |ack| ack.frame.to_string()),
            self.ack.map_or("–".to_owned(), |ack| secs(ack.time)),
            match self.sample() {
                Ok(sample) => millis(sample),
                Err(reason) => format!("none: {reason}"),
            },
        ]
    }
}

/// The state of RFC 6298's estimator.
#[derive(Clone, Copy)]
struct EstimatorState {
    estimated_rtt_ms: f64,
    dev_rtt_ms: f64,
}

impl EstimatorState {
    fn from_first_sample(sample_ms: f64) -> EstimatorState {
        EstimatorState { estimated_rtt_ms: sample_ms, dev_rtt_ms: sample_ms / 2.0 }
    }

    fn after_sample(self, sample_ms: f64) -> EstimatorState {
        EstimatorState {
            estimated_rtt_ms: (1.0 - ALPHA) * self.estimated_rtt_ms + ALPHA * sample_ms,
            dev_rtt_ms: (1.0 - BETA) * self.dev_rtt_ms + BETA * (self.estimated_rtt_ms - sample_ms).abs(),
        }
    }
}

/// What one sample does to the estimate. It is a row in the tables of two answers.
struct EstimateUpdate {
    /// The frame of the segment that was timed.
    frame: FrameNo,
    sample_ms: f64,
    /// `None` for the first sample.
    before: Option<EstimatorState>,
    after: EstimatorState,
}

impl EstimateUpdate {
    fn estimated_rtt_cells(&self) -> [String; 3] {
        let working = match self.before {
            Some(before) => format!("0.875 × {:.3} + 0.125 × {:.3}", before.estimated_rtt_ms, self.sample_ms),
            None => "the first sample".to_owned(),
        };
        [self.frame.to_string(), working, format!("{:.3} ms", self.after.estimated_rtt_ms)]
    }

    fn dev_rtt_cells(&self) -> [String; 3] {
        let sample_ms = self.sample_ms;
        let working = match self.before {
            Some(EstimatorState { estimated_rtt_ms, dev_rtt_ms }) => {
                format!("0.75 × {dev_rtt_ms:.3} + 0.25 × abs({estimated_rtt_ms:.3} − {sample_ms:.3})")
            }
            None => format!("{sample_ms:.3} ÷ 2"),
        };
        [self.frame.to_string(), working, format!("{:.3} ms", self.after.dev_rtt_ms)]
    }
}

/// The sender's first few data segments, each with its ACK.
#[derive(Default)]
pub(super) struct TimedSegments {
    segments: Vec<TimedSegment>,
    /// The highest relative acknowledgment number so far.
    highest_ack: Option<i64>,
}

impl TimedSegments {
    pub(crate) fn on_sender_segment(&mut self, segment: SegmentSummary) {
        if !segment.is_data() {
            return;
        }
        if segment.is_retransmission() {
            self.on_retransmission(segment);
        } else if self.segments.len() < MAX_TIMED_SEGMENTS {
            let disqualified = is_acked(&segment, self.highest_ack).then_some(NoSample::AckCapturedFirst);
            self.segments.push(TimedSegment { data: segment, ack: None, disqualified });
        }
    }

    /// Disqualifies the segments that it repeats, and the later ones whose cumulative ACK has to wait for it.
    fn on_retransmission(&mut self, retransmission: SegmentSummary) {
        for timed in &mut self.segments {
            let is_earlier_data = timed.data.data_end() <= retransmission.data_start;
            if timed.ack.is_some() || is_earlier_data {
                continue;
            }
            if timed.data.data_start < retransmission.data_end() {
                timed.disqualified = Some(NoSample::Retransmitted);
            } else if timed.disqualified.is_none() {
                timed.disqualified = Some(NoSample::BehindRetransmission);
            }
        }
    }

    pub(crate) fn on_receiver_segment(&mut self, segment: SegmentSummary) {
        for timed in &mut self.segments {
            let is_first_to_cover_it =
                is_acked(&timed.data, segment.ack) && !is_acked(&timed.data, self.highest_ack);
            if is_first_to_cover_it {
                timed.ack = Some(segment);
            }
        }
        self.highest_ack = self.highest_ack.max(segment.ack);
    }

    /// The frames of the segments and of their ACKs.
    fn frames(&self) -> impl Iterator<Item = FrameNo> {
        let data_frames = self.segments.iter().map(|timed| timed.data.frame);
        data_frames.chain(self.ack_frames())
    }

    /// The frame of each segment's ACK, for the segments that have one.
    fn ack_frames(&self) -> impl Iterator<Item = FrameNo> {
        self.segments.iter().filter_map(|timed| Some(timed.ack?.frame))
    }

    /// The estimator's work on each sample in turn. `None` with fewer than two samples, which leave nothing to smooth.
    fn estimate_updates(&self) -> Option<Vec<EstimateUpdate>> {
        let mut updates: Vec<EstimateUpdate> = Vec::new();
        for timed in &self.segments {
            let Ok(sample) = timed.sample() else { continue };
            let sample_ms = sample.as_millis();
            let before = updates.last().map(|update| update.after);
            let after = match before {
                Some(estimate) => estimate.after_sample(sample_ms),
                None => EstimatorState::from_first_sample(sample_ms),
            };
            updates.push(EstimateUpdate { frame: timed.data.frame, sample_ms, before, after });
        }
        (updates.len() > 1).then_some(updates)
    }

    pub(crate) fn ask_segments(&self, connection: &ChosenConnection) -> Option<[Option<Question>; 2]> {
        let sender = connection.sender;
        let first = self.segments.first()?.data;
        let text = format!("How many bytes of data are in the {sender}'s first data segment, resends aside?");
        let length = Question::new("tcp.first_segment_bytes", text, Answer::bytes(first.payload_len.into()))
            .shown_by(&connection.filter, [first.frame]);

        let count = self.segments.len();
        let last = self.segments.last()?.data;
        let text = format!(
            "Take the {sender}'s first {count} data segments, resends aside. What is the relative sequence number of \
             the last of them?"
        );
        let rows = self.segments.iter().map(|timed| {
            [
                timed.data.frame.to_string(),
                timed.data.data_start.to_string(),
                timed.data.payload_len.to_string(),
            ]
        });
        let seq = Question::new("tcp.later_segment_seq", text, Answer::whole(last.data_start))
            .because("Sequence numbers count bytes, so each segment starts where the one before it ended.")
            .with_block(table(["Frame", "Sequence", "Bytes"], rows))
            .shown_by(&connection.filter, self.segments.iter().map(|timed| timed.data.frame));
        Some([Some(length), (count > 1).then_some(seq)])
    }

    pub(crate) fn ask_first_sample(&self, connection: &ChosenConnection) -> Option<Question> {
        let timed = self.segments.iter().find(|timed| timed.sample().is_ok())?;
        let ack = timed.ack?;
        let text = format!(
            "An RTT sample runs from a data segment to the first ACK that covers all of it. What is the sample of \
             the segment in frame {}?",
            timed.data.frame
        );
        let question = ask_time("tcp.rtt.sample", text, timed.data.time, ack.time)?;
        Some(question.shown_by(&connection.filter, [timed.data.frame, ack.frame]))
    }

    pub(crate) fn ask_is_path_rtt(&self, connection: &ChosenConnection) -> Option<Question> {
        let timed = self.segments.iter().find(|timed| timed.sample().is_ok())?;
        let point = CapturePoint::of(connection)?;
        // From somewhat nearer the sender than the receiver, either answer could be defended.
        if !point.is_beside_sender() && point.to_sender < point.to_receiver {
            return None;
        }
        let answer = Answer::yes_or_no(point.is_beside_sender());
        let text = format!(
            "Was the capture taken beside the {}, so that such a sample covers the whole path?",
            connection.sender
        );
        let question = Question::new(IS_PATH_RTT, text, answer)
            .with_block(Block::paragraph(explain_capture_point(connection)));
        Some(question.shown_by(&connection.filter, [timed.data.frame, timed.ack?.frame]))
    }

    /// What a student should know of the samples, beyond their table.
    fn remarks(&self, connection: &ChosenConnection) -> Prose {
        let mut remarks = explain_capture_point(connection);
        let ack_frames: Vec<FrameNo> = self.ack_frames().collect();
        let has_shared_ack = ack_frames.windows(2).any(|pair| pair[0] == pair[1]);
        if has_shared_ack {
            remarks = remarks.text(
                " ACKs are cumulative: where one covers several segments, the earlier ones' times include the \
                 wait for the last.",
            );
        }
        if self.segments.iter().any(|timed| timed.data.analysis_flags.contains(AnalysisFlags::OFFLOADED)) {
            remarks = remarks.text(
                " A length above the MSS is segmentation offload: the wire carried that frame as several segments.",
            );
        }
        remarks
    }

    pub(crate) fn ask_estimated_rtt(&self, connection: &ChosenConnection) -> Option<Question> {
        let updates = self.estimate_updates()?;
        let text = format!(
            "Take the samples of the {}'s first {} data segments, leaving out any whose ACK had to wait for a resend. \
             What is EstimatedRTT after the last? Start from the first sample, and then use EstimatedRTT = 7/8 × \
             EstimatedRTT + 1/8 × SampleRTT.",
            connection.sender,
            self.segments.len()
        );
        let rows = updates.iter().map(EstimateUpdate::estimated_rtt_cells);
        let question =
            Question::new("tcp.rtt.estimated", text, time_answer(updates.last()?.after.estimated_rtt_ms))
                .with_block(table(TimedSegment::HEADINGS, self.segments.iter().map(TimedSegment::cells)))
                .with_block(table(["Segment in frame", "Working", "EstimatedRTT"], rows))
                .with_block(Block::paragraph(self.remarks(connection)));
        Some(question.shown_by(&connection.filter, self.frames()))
    }

    pub(crate) fn ask_timeout(&self, connection: &ChosenConnection) -> Option<Question> {
        let updates = self.estimate_updates()?;
        let EstimatorState { estimated_rtt_ms, dev_rtt_ms } = updates.last()?.after;
        let timeout_ms = estimated_rtt_ms + K * dev_rtt_ms;
        let mut sum = format!("{estimated_rtt_ms:.3} + 4 × {dev_rtt_ms:.3} = {timeout_ms:.3} ms.");
        if timeout_ms < MIN_TIMEOUT_MS {
            sum += " RFC 6298 rounds that up to 1 s.";
        }
        let text = "What timeout follows from those samples, before any rounding up? As in RFC 6298, start DevRTT at \
                    half the first sample, update it with β = 1/4 before EstimatedRTT, and take EstimatedRTT + 4 × DevRTT.";
        let rows = updates.iter().map(EstimateUpdate::dev_rtt_cells);
        let question = Question::new("tcp.rtt.timeout", text, time_answer(timeout_ms))
            .with_block(table(["Segment in frame", "Working", "DevRTT"], rows))
            .because(sum);
        Some(question.shown_by(&connection.filter, self.frames()))
    }
}

fn time_answer(millis: f64) -> Answer {
    Answer::time(TimeDelta::from_secs_f64(millis / 1e3))
}

/// Whether the RTT samples that `questions` ask for are known to be round trips of the whole path.
pub(crate) fn is_timed_beside_sender(questions: &[Question]) -> bool {
    questions.iter().any(|question| question.id == IS_PATH_RTT && question.answer == Answer::yes_or_no(true))
}

/// Whether the relative acknowledgment number `ack` covers all of `data`.
fn is_acked(data: &SegmentSummary, ack: Option<i64>) -> bool {
    ack.is_some_and(|ack| ack >= data.data_end())
}

/// Where the capture was taken, as the least round trips from there to each end.
struct CapturePoint {
    to_sender: TimeDelta,
    to_receiver: TimeDelta,
}

impl CapturePoint {
    fn of(connection: &ChosenConnection) -> Option<CapturePoint> {
        let round_trip_to = |party| match party {
            Party::Client => connection.flow.delays?.client_leg,
            Party::Server => connection.flow.delays?.server_leg,
        };
        Some(CapturePoint {
            to_sender: round_trip_to(connection.sender)?,
            to_receiver: round_trip_to(!connection.sender)?,
        })
    }

    fn is_beside_sender(&self) -> bool {
        self.to_sender * BESIDE_SENDER_RATIO <= self.to_receiver
    }
}

/// Says whether the time from data to its ACK is the path's RTT, which depends on where the capture was taken.
fn explain_capture_point(connection: &ChosenConnection) -> Prose {
    let sender = connection.sender;
    let receiver = !sender;
    let Some(point) = CapturePoint::of(connection) else {
        return Prose::from(format!(
            "These times are the path's RTT only if the capture was taken beside the {sender}, which it does \
             not show."
        ));
    };
    if point.is_beside_sender() {
        return Prose::from(format!(
            "The capture was taken beside the {sender}, so these times are round trips of the whole path."
        ));
    }
    let CapturePoint { to_sender, to_receiver } = point;
    let unseen = millis(to_sender);
    let seen = millis(to_receiver);
    let whole = millis(to_sender + to_receiver);
    Prose::default().strong("These times are not the path's RTT.").text(format_args!(
        " The capture was not taken beside the {sender}, so they cover only the way from the capture point to \
         the {receiver} and back. The {sender} would measure at least {unseen} more: the path's least round trip \
         is {unseen} + {seen} = {whole}."
    ))
}
