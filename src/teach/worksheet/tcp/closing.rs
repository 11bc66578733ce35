//! The questions on how a connection ends.

use super::ChosenConnection;
use super::segment::SegmentSummary;
use crate::decode::tcp::Flags;
use crate::teach::answer::Answer;
use crate::teach::question::Question;

/// Each side's first FIN, and the first reset, in the order of the capture. Nothing after a reset is kept.
#[derive(Default)]
pub(super) struct ClosingSegments(Vec<SegmentSummary>);

impl ClosingSegments {
    pub(crate) fn on_segment(&mut self, segment: SegmentSummary) {
        if self.0.iter().any(|earlier| earlier.has(Flags::RST)) {
            return;
        }
        let is_first_fin =
            segment.has(Flags::FIN) && self.0.iter().all(|earlier| earlier.from != segment.from);
        if is_first_fin || segment.has(Flags::RST) {
            self.0.push(segment);
        }
    }

    pub(crate) fn ask_how_it_ends(&self, connection: &ChosenConnection) -> Option<[Question; 2]> {
        let first = self.0.first()?;
        let mut sentences = Vec::new();
        for segment in &self.0 {
            let action = if segment.has(Flags::RST) { "resets the connection" } else { "sends a FIN" };
            sentences.push(format!("The {} {action} in frame {}.", segment.from, segment.frame));
        }
        if self.0.len() == 1 && !first.has(Flags::RST) {
            sentences.push("The capture has no FIN from the other side.".to_owned());
        }
        let flag = if first.has(Flags::RST) { "RST" } else { "FIN" };
        let questions = [
            Question::new(
                "tcp.closer",
                "Which side starts to end the connection?",
                Answer::choice(first.from.to_string(), ["client", "server"]),
            ),
            Question::new(
                "tcp.closing_flag",
                "With which flag does it do that?",
                Answer::choice(flag, ["FIN", "RST"]),
            ),
        ];
        let filter = format!("{} && (tcp.flags.fin == 1 || tcp.flags.reset == 1)", connection.filter);
        let frames = || self.0.iter().map(|segment| segment.frame);
        Some(questions.map(|question| question.because(sentences.join(" ")).shown_by(&filter, frames())))
    }
}
