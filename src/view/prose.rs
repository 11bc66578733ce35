//! Running text with parts marked as code, as emphasis or as links.

use std::fmt::{self, Display};

use super::FrameLink;

/// One stretch of [`Prose`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Inline {
    /// Text in which no character has a special meaning.
    Text(String),
    /// A command, a filter, or a literal value.
    Code(String),
    /// Words that should stand out.
    Strong(String),
    /// Words that are stressed, but less.
    Emphasis(String),
    /// Words that lead to a web page or a mail address, which a lab's author gave.
    Link { text: String, url: String },
    /// The number of a frame, which the UI makes a link to it.
    Frame(FrameLink),
}

impl Display for Inline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Inline::Text(text) | Inline::Strong(text) | Inline::Emphasis(text) => f.write_str(text),
            Inline::Code(code) => write!(f, "`{code}`"),
            Inline::Link { text, url } if text == url => f.write_str(url),
            Inline::Link { text, url } => write!(f, "{text} ({url})"),
            Inline::Frame(link) => link.frame.fmt(f),
        }
    }
}

/// Running text. `Display` gives it as plain text, with code between backticks.
///
/// Converting a string gives plain text, so text from a packet cannot mark anything up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Prose(pub Vec<Inline>);

impl Prose {
    /// Reads text that we or a lab's author wrote, in which backticks surround code.
    pub(crate) fn with_backticks(text: &str) -> Prose {
        let mut prose = Prose::default();
        let mut rest = text;
        while let Some((before, opened)) = rest.split_once('`')
            && let Some((code, after)) = opened.split_once('`')
        {
            prose = prose.text(before).code(code);
            rest = after;
        }
        prose.text(rest)
    }

    /// Appends plain text.
    pub(crate) fn text(mut self, text: impl Display) -> Prose {
        self.0.push(Inline::Text(text.to_string()));
        self
    }

    /// Appends a command, a filter, or a literal value.
    pub(crate) fn code(mut self, code: impl Display) -> Prose {
        self.0.push(Inline::Code(code.to_string()));
        self
    }

    /// Appends words that should stand out.
    pub(crate) fn strong(mut self, words: impl Display) -> Prose {
        self.0.push(Inline::Strong(words.to_string()));
        self
    }

    /// Appends the number of a frame.
    pub(crate) fn frame(mut self, link: FrameLink) -> Prose {
        self.0.push(Inline::Frame(link));
        self
    }
}

impl From<String> for Prose {
    fn from(text: String) -> Prose {
        Prose(vec![Inline::Text(text)])
    }
}

impl From<&str> for Prose {
    fn from(text: &str) -> Prose {
        Prose::from(text.to_owned())
    }
}

impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|inline| inline.fmt(f))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paired_backticks_mark_code() {
        let text = "Run `ping`, not ` alone";
        let prose = Prose::with_backticks(text);
        assert_eq!(prose, Prose::from("Run ").code("ping").text(", not ` alone"));
        assert_eq!(prose.to_string(), text);
    }
}
