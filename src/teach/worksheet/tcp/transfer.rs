//! Questions on the whole of the sender's data: the receive window, retransmissions and throughput.

use std::ops::Range;

use super::ChosenConnection;
use super::segment::SegmentSummary;
use crate::base::text::{counted, rate};
use crate::base::units::FrameNo;
use crate::decode::tcp::Flags;
use crate::tcp::AnalysisFlags;
use crate::teach::answer::{Answer, AnswerUnit};
use crate::teach::question::Question;
use crate::teach::worksheet::wording::{elapsed, secs};

/// A throughput that is rounded to three figures, or worked out from rounded times, is off by less than this share.
const THROUGHPUT_TOLERANCE: f64 = 0.01;
/// Times are listed to the microsecond, so the difference of two may be off by this many seconds.
const CLOCK_STEP_SECS: f64 = 1e-6;

/// An answer names this many of the frames that it counts.
const MAX_SHOWN_FRAMES: usize = 20;

/// What the sender sent, and what the receiver said of it.
#[derive(Default)]
pub(super) struct DataTransfer {
    first_data: Option<SegmentSummary>,
    /// The number of data segments, retransmissions included.
    data_segments: u64,
    /// The relative sequence numbers from the lowest byte sent to just past the highest.
    sent: Option<Range<i64>>,
    /// The number of data segments that start below the highest byte so far, and the first few of them.
    backward_count: u64,
    first_backward: Vec<FrameNo>,
    /// The number of data segments that the analysis takes for retransmissions, by evidence of any kind.
    retransmissions: u64,
    furthest_ack: Option<FurthestAck>,
    /// The first of the receiver's segments to advertise its smallest window.
    smallest_window: Option<SegmentSummary>,
    /// The first segment that filled the window or closed it.
    first_window_stall: Option<SegmentSummary>,
}

/// The ACK that covers the most data, or the first of them if several do.
#[derive(Clone, Copy)]
struct FurthestAck {
    segment: SegmentSummary,
    /// The end of the data that it covers. A FIN, and data that the capture missed, are left out.
    data_end: i64,
}

impl DataTransfer {
    pub(crate) fn on_sender_segment(&mut self, segment: SegmentSummary) {
        if segment.analysis_flags.contains(AnalysisFlags::WINDOW_FULL) {
            self.first_window_stall.get_or_insert(segment);
        }
        if !segment.is_data() {
            return;
        }
        self.data_segments += 1;
        self.first_data.get_or_insert(segment);
        if self.sent.as_ref().is_some_and(|sent| segment.data_start < sent.end) {
            self.backward_count += 1;
            if self.first_backward.len() < MAX_SHOWN_FRAMES {
                self.first_backward.push(segment.frame);
            }
        }
        let sent = self.sent.get_or_insert(segment.data_start..segment.data_end());
        sent.start = sent.start.min(segment.data_start);
        sent.end = sent.end.max(segment.data_end());
        self.retransmissions += u64::from(segment.is_retransmission());
    }

    pub(crate) fn on_receiver_segment(&mut self, segment: SegmentSummary) {
        if segment.analysis_flags.contains(AnalysisFlags::ZERO_WINDOW) {
            self.first_window_stall.get_or_insert(segment);
        }
        if self.smallest_window.is_none_or(|smallest| segment.window_bytes() < smallest.window_bytes()) {
            self.smallest_window = Some(segment);
        }
        let Some(ack) = segment.ack else { return };
        let Some(sent) = &self.sent else { return };
        let data_end = ack.min(sent.end);
        let acked_before = self.furthest_ack.map_or(sent.start, |furthest| furthest.data_end);
        if data_end > acked_before {
            self.furthest_ack = Some(FurthestAck { segment, data_end });
        }
    }

    pub(crate) fn ask_smallest_window(&self, connection: &ChosenConnection) -> Option<Question> {
        let smallest = self.smallest_window.filter(|_| self.data_segments > 0)?;
        let text = format!(
            "What is the smallest window that the {} advertises in any segment but a reset, after scaling?",
            !connection.sender
        );
        let question =
            Question::new("tcp.smallest_window", text, Answer::bytes(smallest.window_bytes().into()))
                .because(format!("It is {}, first in frame {}.", describe_window(smallest)?, smallest.frame));
        Some(question.shown_by(&connection.filter, [smallest.frame]))
    }

    pub(crate) fn ask_window_stall(&self, connection: &ChosenConnection) -> Option<Question> {
        let smallest = self.smallest_window.filter(|_| self.data_segments > 0)?;
        // Without the scale, nobody can tell whether the window was full.
        describe_window(smallest)?;
        let stall = self.first_window_stall;
        let working = match stall {
            Some(stall) if stall.from == connection.sender => {
                format!("The data in frame {} fills it.", stall.frame)
            }
            Some(stall) => format!("Frame {} closes it.", stall.frame),
            None => "No data reaches the end of the window, and the window is never zero.".to_owned(),
        };
        let text = format!("Does the capture ever show the {}'s window full or closed?", !connection.sender);
        let question = Question::new("tcp.window_stall", text, Answer::yes_or_no(stall.is_some()));
        Some(question.because(working).shown_by(&connection.filter, [stall.unwrap_or(smallest).frame]))
    }

    /// Analyzers tell a retransmission from a late segment by different evidence, so a count of retransmissions would
    /// depend on the tool. This count follows from the sequence numbers alone.
    pub(crate) fn ask_retransmissions(&self, connection: &ChosenConnection) -> Option<Question> {
        let first_data = self.first_data?;
        let text = format!(
            "How many of the {}'s data segments go back to a sequence number that the capture has already passed, as \
             a retransmission or an out-of-order segment does? Leave out keep-alives, window probes, and copies of \
             one packet that the capture or the network made.",
            connection.sender
        );
        let backward = self.backward_count;
        let mut working =
            format!("The count is {backward} of {}.", counted(self.data_segments, "data segment"));
        if backward > MAX_SHOWN_FRAMES as u64 {
            working += &format!(" The frames below are the first {MAX_SHOWN_FRAMES}.");
        }
        if self.retransmissions != backward {
            working += &format!(
                " From their timing and other signs, wirelab counts {}. A segment that was only overtaken is none, and \
                 one whose first copy was lost before the capture point need not go back.",
                counted(self.retransmissions, "retransmission")
            );
        }
        let frames = if backward == 0 { vec![first_data.frame] } else { self.first_backward.clone() };
        let question = Question::new("tcp.resent_or_reordered", text, Answer::whole(backward as i64));
        Some(question.because(working).shown_by(&connection.filter, frames))
    }

    pub(crate) fn ask_acked_bytes(&self, connection: &ChosenConnection) -> Option<Question> {
        let first_data = self.first_data?;
        let data_start = self.sent.as_ref()?.start;
        let FurthestAck { segment: last_ack, data_end } = self.furthest_ack?;
        let bytes = data_end - data_start;
        let text = format!(
            "How many bytes of the {}'s data are acknowledged, from its first in the capture? Count each once, and \
             leave out a SYN or a FIN.",
            connection.sender
        );
        let working = format!(
            "In relative sequence numbers, they run from {data_start} to {data_end}: {data_end} − {data_start} = {bytes} bytes."
        );
        let question = Question::new("tcp.acked_bytes", text, Answer::bytes(bytes)).because(working);
        Some(question.shown_by(&connection.filter, [first_data.frame, last_ack.frame]))
    }

    pub(crate) fn ask_throughput(&self, connection: &ChosenConnection) -> Option<Question> {
        // A single segment would time the round trip, and not a rate.
        let first_transmissions = self.data_segments - self.retransmissions;
        if first_transmissions < 2 {
            return None;
        }
        let first_data = self.first_data?;
        let FurthestAck { segment: last_ack, data_end } = self.furthest_ack?;
        let bytes = (data_end - self.sent.as_ref()?.start) as u64;
        let time = last_ack.time - first_data.time;
        let bits_per_sec = time.bits_per_sec(bytes)?;

        let text = "What is the throughput of those bytes, from the first data segment to the first ACK of the last?";
        let mut working = format!(
            "They take {}. {bytes} × 8 ÷ {} s = {bits_per_sec:.0} bit/s, or {}.",
            elapsed(first_data.time, last_ack.time),
            secs(time),
            rate(bits_per_sec)
        );
        // Beside the receiver, a single flight is acknowledged at once, whatever the path could carry.
        if connection.flow.rtt.min.is_some_and(|rtt| time < rtt) {
            working += " That is over less than one round trip, so it says little about the path.";
        }
        let tolerance = bits_per_sec * (THROUGHPUT_TOLERANCE + CLOCK_STEP_SECS / time.as_secs());
        let answer = Answer::number(bits_per_sec.round(), AnswerUnit::BitsPerSecond, tolerance.ceil());
        let question = Question::new("tcp.throughput", text, answer).because(working);
        Some(question.shown_by(&connection.filter, [first_data.frame, last_ack.frame]))
    }
}

/// A segment's window with its arithmetic. `None` if its size depends on a scale that the capture missed.
fn describe_window(segment: SegmentSummary) -> Option<String> {
    let bytes = segment.window_bytes();
    if bytes == 0 {
        return Some("0 bytes".to_owned());
    }
    Some(match segment.window_shift? {
        0 if segment.has(Flags::SYN) => format!("{bytes} bytes (a SYN's window is never scaled)"),
        0 => format!("{bytes} bytes"),
        shift => {
            let scale = 1 << shift;
            format!("{} × {scale} = {bytes} bytes, with the handshake's window scale", segment.window_field)
        }
    })
}
