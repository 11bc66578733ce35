//! `-V`: every field of a frame as an indented line.

use std::io::{self, Write};

use crate::fields::{AnnotatedFrame, dissect, write_line};
use crate::walker::writer::{FieldOccurrence, FieldSink};

/// One level of the tree, as in tshark.
const INDENT: &str = "    ";

/// Writes the trees of frames. It keeps its buffer from one to the next.
#[derive(Default)]
pub(super) struct TreeText(String);

impl TreeText {
    pub(super) fn write(&mut self, out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
        self.0.clear();
        dissect(view, self);
        out.write_all(self.0.as_bytes())
    }
}

impl FieldSink for TreeText {
    fn on_field(&mut self, item: FieldOccurrence) {
        if item.is_hidden {
            return;
        }
        for _ in 0..item.depth {
            self.0.push_str(INDENT);
        }
        write_line(&mut self.0, &item);
        self.0.push('\n');
    }
}
