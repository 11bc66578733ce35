//! What a student gets back: each answer's mark, and for those that are not right, the answer with its frames.

use super::marks::{MarkedAnswer, StudentMarks};
use crate::base::text::counted;
use crate::teach::worksheet::{answer_prose, evidence};
use crate::view::{Block, Document, Prose, Section};

pub(super) fn feedback(lab: &str, student: &StudentMarks) -> Document {
    let mut summary = format!("You have {} of {} right.", student.right.unwrap_or(0), student.questions);
    if let Some(unreadable @ 1..) = student.unreadable {
        summary += &format!(
            " Your teacher will look at {} that could not be read.",
            counted(unreadable as u64, "answer")
        );
    }
    let mut sections: Vec<Section> = Vec::new();
    for (number, answer) in (1..).zip(&student.answers) {
        let topic = &answer.question.asked.topic;
        match sections.last_mut() {
            Some(section) if section.title == *topic => section.blocks.extend(blocks_of(number, answer)),
            _ => sections.push(Section::new(topic, blocks_of(number, answer).into())),
        }
    }
    Document {
        title: lab.into(),
        subtitle: Some(Prose::from("Feedback for ").code(&student.id)),
        lead: vec![Block::paragraph(summary)],
        sections,
    }
}

fn blocks_of(number: usize, answer: &MarkedAnswer) -> [Block; 2] {
    let question = &answer.question;
    let mut text = Prose::default().strong(format_args!("{number}.")).text(" ");
    text.0.extend(Prose::with_backticks(&question.asked.text).0);

    let mut remarks = vec![Block::paragraph(answer.verdict())];
    if !answer.is_right() {
        remarks.push(Block::paragraph(answer_prose("The answer is ", &question.answer)));
        remarks.extend(question.working.iter().map(|line| Block::paragraph(Prose::with_backticks(line))));
    }
    remarks.extend(evidence(&question.frames, question.filter.as_deref()));
    [Block::paragraph(text), Block::Quote(remarks)]
}
