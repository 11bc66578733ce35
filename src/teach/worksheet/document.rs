//! Lays a worksheet out as a document, with or without its answers.

use super::wording::{code, comma_list};
use super::{Part, Question, Worksheet};
use crate::base::text::{count, counted};
use crate::base::units::FrameNo;
use crate::pipeline::StoreSink;
use crate::report::words;
use crate::teach::answer::Answer;
use crate::view::{Block, Document, Prose, Section};

/// An answer lists this many of its frames. Its filter selects them all.
const MAX_LISTED_FRAMES: usize = 40;

impl Worksheet {
    /// The whole worksheet. `with_answers` puts each answer under its question.
    pub(crate) fn document(&self, with_answers: bool) -> Document {
        let label = if with_answers { "Answers" } else { "Worksheet" };
        let title = format!("{label}: {}", code(words::title(&self.report)));
        Document {
            title: Prose::with_backticks(&title),
            subtitle: None,
            lead: vec![self.instructions()],
            sections: question_sections(&self.parts, with_answers),
        }
    }

    fn instructions(&self) -> Block {
        let frames = self.report.capture.packets;
        let kept_frames = u64::from(StoreSink::MAX_CHART_FRAMES);
        let mut text = format!("The capture has {}. Times count from its first.", counted(frames, "frame"));
        if frames > kept_frames {
            text += &format!(" The questions are about the first {}.", count(kept_frames));
        }
        text += " After each question come the form of its answer and its id.";
        Block::paragraph(text)
    }
}

/// The questions, numbered from 1, in a section for each part.
pub(crate) fn question_sections(parts: &[Part], with_answers: bool) -> Vec<Section> {
    let mut sections = Vec::new();
    let mut number = 0;
    for part in parts {
        let mut blocks = Vec::new();
        for question in &part.questions {
            number += 1;
            blocks.push(numbered_question(number, question));
            if with_answers {
                blocks.push(answer_with_evidence(question));
            }
        }
        sections.push(Section::new(part.title, blocks).loose());
    }
    sections
}

fn numbered_question(number: usize, question: &Question) -> Block {
    let mut text = Prose::default().strong(format_args!("{number}.")).text(" ");
    text.0.extend_from_slice(&question.text.0);
    Block::paragraph(text.text(format_args!(" ({}; ", question.answer.form())).code(&question.id).text(")"))
}

fn answer_with_evidence(question: &Question) -> Block {
    let mut blocks = vec![Block::paragraph(answer_prose("Answer: ", &question.answer))];
    blocks.extend_from_slice(&question.working);
    blocks.extend(evidence(&question.frames, question.filter.as_deref()));
    Block::Quote(blocks)
}

/// A sentence that gives `answer` and its tolerance after `lead_in`.
pub(crate) fn answer_prose(lead_in: &str, answer: &Answer) -> Prose {
    let prose = Prose::from(lead_in).code(answer);
    match answer {
        Answer::Number(quantity) if let Some(tolerance) = quantity.shown_tolerance() => {
            prose.text(format_args!(", give or take {tolerance}."))
        }
        _ => prose.text("."),
    }
}

/// The frames that show an answer, and their filter. `None` for an answer that has neither.
pub(crate) fn evidence(frames: &[FrameNo], filter: Option<&str>) -> Option<Block> {
    let listed = Prose::from(format!("Frames: {}.", frame_numbers(frames)));
    match filter {
        Some(filter) => Some(Block::paragraph(listed.text(" Filter: ").code(filter))),
        None => (!frames.is_empty()).then(|| Block::paragraph(listed)),
    }
}

fn frame_numbers(frames: &[FrameNo]) -> String {
    match frames.len() {
        0 => "none".to_owned(),
        1..=MAX_LISTED_FRAMES => comma_list(frames),
        _ => {
            let (listed, rest) = frames.split_at(MAX_LISTED_FRAMES);
            format!("{} and {} more", comma_list(listed), count(rest.len() as u64))
        }
    }
}
