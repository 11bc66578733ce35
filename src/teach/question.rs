//! One question with its answer, and the frames that prove the answer.

use super::answer::Answer;
use crate::base::units::FrameNo;
use crate::view::{Block, Prose};

/// A question that asks for one thing, so that a program can mark it.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    /// Names what is asked, such as `tcp.client_port`. It is the same for every capture.
    pub id: String,
    /// What the student is asked. It need not name the unit or the choices, which [`Answer::form`] gives.
    pub text: Prose,
    pub answer: Answer,
    /// How the answer is found, with its arithmetic.
    pub working: Vec<Block>,
    /// The frames that show the answer, in order.
    pub frames: Vec<FrameNo>,
    /// A display filter that selects `frames` and no others.
    pub filter: Option<String>,
}

impl Question {
    /// A question with no working and no frames yet. In `text`, backticks surround code.
    pub(crate) fn new(id: impl Into<String>, text: impl AsRef<str>, answer: Answer) -> Question {
        let text = Prose::with_backticks(text.as_ref());
        Question { id: id.into(), text, answer, working: Vec::new(), frames: Vec::new(), filter: None }
    }

    /// Adds a paragraph to the working. In `text`, backticks surround code.
    pub(crate) fn because(self, text: impl AsRef<str>) -> Question {
        self.with_block(Block::paragraph(Prose::with_backticks(text.as_ref())))
    }

    /// Adds a table or a list to the working.
    pub(crate) fn with_block(mut self, block: Block) -> Question {
        self.working.push(block);
        self
    }

    /// Names the frames that show the answer.
    ///
    /// `shared_filter` is a display filter that each of them passes. It shows a student what they have in common.
    pub(crate) fn shown_by(
        mut self,
        shared_filter: &str,
        frames: impl IntoIterator<Item = FrameNo>,
    ) -> Question {
        self.frames = frames.into_iter().collect();
        self.frames.sort();
        self.frames.dedup();
        let numbers: Vec<String> = self.frames.iter().map(FrameNo::to_string).collect();
        self.filter = match numbers.as_slice() {
            [] => None,
            [only] => Some(format!("{shared_filter} && frame.number == {only}")),
            several => Some(format!("{shared_filter} && frame.number in {{{}}}", several.join(", "))),
        };
        self
    }
}
