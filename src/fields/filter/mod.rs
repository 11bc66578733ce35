//! The display filter, in Wireshark's syntax and with its meaning.
//!
//! `lexer` splits the text into tokens, `parser` builds the tree that `syntax` defines, and `eval` runs that tree on
//! the fields of each frame.

mod bpf;
mod eval;
mod lexer;
mod literal;
mod parser;
mod syntax;

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use self::syntax::Condition;
use super::{AnnotatedFrame, FieldCollector, registry};
use crate::analysis::Needs;
use crate::base::text::printable;
use crate::walker::writer::FieldSink;

/// The longest filter that is read. It is far more than anyone types, and bounds the work of parsing a pasted one.
pub(crate) const MAX_FILTER_BYTES: usize = 64 * 1024;

/// An error in text that a user typed, with its place in that text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SyntaxError {
    /// The bytes at fault.
    pub range: Range<usize>,
    /// What is wrong, and what to write instead where that is known.
    pub message: String,
}

impl SyntaxError {
    fn new(range: Range<usize>, message: impl Into<String>) -> SyntaxError {
        SyntaxError { range, message: message.into() }
    }

    /// Shows the message, and under it `text` with the part at fault underlined.
    pub(crate) fn underlined_in<'a>(&'a self, text: &'a str) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let columns = |range: Range<usize>| printable(text.get(range).unwrap_or_default()).width();
            let indent = " ".repeat(columns(0..self.range.start));
            let underline = "^".repeat(columns(self.range.clone()).max(1));
            write!(f, "{}\n  {}\n  {indent}{underline}", self.message, printable(text))
        })
    }
}

/// A display filter that is ready to run.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    condition: Condition,
    /// Collects the values of the fields that `condition` names.
    fields: FieldCollector,
}

impl Filter {
    /// Reads a filter. Blank text gives one that every frame passes.
    pub(crate) fn parse(text: &str) -> Result<Filter, SyntaxError> {
        if text.len() > MAX_FILTER_BYTES {
            return Err(SyntaxError::new(
                0..0,
                format!("a filter may be {MAX_FILTER_BYTES} bytes long at most"),
            ));
        }
        parser::parse(text).map_err(|error| match capture_filter_advice(text) {
            Some(advice) => SyntaxError::new(0..text.len(), advice),
            None => error,
        })
    }

    /// Whether it reads a field that only later frames can give, such as `dns.response_in`.
    pub(crate) fn needs_later_frames(&self) -> bool {
        self.fields.needs_later_frames()
    }

    /// What the analysis must work out for it.
    pub(crate) fn needs(&self) -> Needs {
        self.fields.needs()
    }

    /// Whether it reads the field of this name.
    pub(crate) fn reads(&self, name: &str) -> bool {
        registry::find(name).is_ok_and(|field| self.fields.wants_field(field))
    }

    /// Whether a frame passes the filter.
    pub(crate) fn matches(&mut self, view: AnnotatedFrame) -> bool {
        self.fields.collect(view);
        self.condition.holds(&self.fields)
    }
}

/// What to tell someone who typed a capture filter in place of a display filter, if `text` seems to be one.
fn capture_filter_advice(text: &str) -> Option<String> {
    if let Some(translated) = bpf::to_display_filter(text)
        && parser::parse(&translated).is_ok()
    {
        return Some(format!("that is capture filter syntax; as a display filter it is `{translated}`"));
    }
    if bpf::has_keyword(text) {
        let advice = "that looks like capture filter syntax; display filters compare fields, as in \
                      `tcp.flags.syn == 1`";
        return Some(advice.to_owned());
    }
    None
}
