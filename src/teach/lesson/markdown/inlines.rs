//! Reads the running text of one block: its code, emphasis and links, and the frames that it names.

use std::mem::take;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, LinkType, Tag, TagEnd};
use regex::Regex;

use super::marks::{FRAME, frame_link, unescape};
use crate::base::units::FrameNo;
use crate::view::{Inline, Prose};

/// A link to anything else, such as `javascript:`, is shown as it is written.
const LINK_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Markup that has begun and not yet ended.
enum Span {
    Strong,
    Emphasis,
    /// A link to this address.
    Link(String),
    /// Asterisks inside a word, as in `2*3*4`, which are only text.
    Delimiter(String),
    /// An image or a refused link, all of which has been taken as text already.
    AsWritten,
}

/// Gathers the parser's events into [`Prose`].
pub(super) struct InlineReader<'a> {
    source: &'a str,
    prose: Prose,
    /// The text since the markup last changed.
    text: String,
    /// The outermost is the first.
    spans: Vec<Span>,
}

impl<'a> InlineReader<'a> {
    pub(super) fn new(source: &'a str) -> InlineReader<'a> {
        InlineReader { source, prose: Prose::default(), text: String::new(), spans: Vec::new() }
    }

    /// Receives an event, which stands at `range` in the source.
    pub(super) fn on_event(&mut self, event: Event, range: Range<usize>) {
        let is_taken = self.spans.iter().any(|span| matches!(span, Span::AsWritten));
        match event {
            Event::Start(Tag::Strong | Tag::Emphasis | Tag::Link { .. } | Tag::Image { .. }) if is_taken => {
                self.spans.push(Span::AsWritten);
            }
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image) => self.end_span(),
            _ if is_taken => {}
            Event::Start(Tag::Strong) => self.start_emphasis(Span::Strong, range.start..range.start + 2),
            Event::Start(Tag::Emphasis) => self.start_emphasis(Span::Emphasis, range.start..range.start + 1),
            Event::Start(Tag::Link { link_type, dest_url, .. })
                if link_type != LinkType::Email && LINK_SCHEMES.iter().any(|ok| dest_url.starts_with(ok)) =>
            {
                self.end_text();
                self.spans.push(Span::Link(unescape(&dest_url)));
            }
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                self.text += &self.source[range].replace('\n', " ");
                self.spans.push(Span::AsWritten);
            }
            Event::Code(code) if self.link().is_some() => self.text += &code,
            Event::Code(code) => {
                self.end_text();
                self.prose.0.push(Inline::Code(plain_text(&code)));
            }
            Event::Text(text) => self.text += &text,
            Event::InlineHtml(html) => self.text += &html.replace('\n', " "),
            Event::SoftBreak | Event::HardBreak => self.text.push(' '),
            _ => {}
        }
    }

    /// Gives away the prose that has been read.
    pub(super) fn take(&mut self) -> Prose {
        self.end_text();
        take(&mut self.prose)
    }

    /// Gives away the text of a block of code.
    pub(super) fn take_verbatim(&mut self) -> String {
        plain_text(take(&mut self.text).trim_end_matches('\n'))
    }

    fn start_emphasis(&mut self, span: Span, delimiter: Range<usize>) {
        let before = &self.source[..delimiter.start];
        if before.ends_with(|letter: char| letter.is_alphanumeric() || letter == ')') {
            let delimiter = self.source[delimiter].to_owned();
            self.text += &delimiter;
            self.spans.push(Span::Delimiter(delimiter));
        } else {
            self.end_text();
            self.spans.push(span);
        }
    }

    fn end_span(&mut self) {
        match self.spans.last() {
            Some(Span::Delimiter(delimiter)) => self.text += delimiter,
            Some(Span::AsWritten) | None => {}
            Some(_) => self.end_text(),
        }
        self.spans.pop();
    }

    fn link(&self) -> Option<&String> {
        self.spans.iter().find_map(|span| if let Span::Link(url) = span { Some(url) } else { None })
    }

    /// Moves the text into the prose, with the markup that is open.
    fn end_text(&mut self) {
        let text = take(&mut self.text);
        if let Some(url) = self.link().cloned() {
            self.prose.0.push(Inline::Link { text: plain_text(&text), url });
            return;
        }
        let marked: fn(String) -> Inline = if self.spans.iter().any(|span| matches!(span, Span::Strong)) {
            Inline::Strong
        } else if self.spans.iter().any(|span| matches!(span, Span::Emphasis)) {
            Inline::Emphasis
        } else {
            Inline::Text
        };
        for inline in with_links(&text) {
            match inline {
                Inline::Text(text) if text.is_empty() => {}
                Inline::Text(text) => self.prose.0.push(marked(text)),
                link => self.prose.0.push(link),
            }
        }
    }
}

/// Parsed text as plain text and the frames that it names.
fn with_links(text: &str) -> Vec<Inline> {
    let mut inlines = Vec::new();
    for part in unescape(text).split(FRAME) {
        match frame_link(part) {
            Some(link) => inlines.push(Inline::Frame(link)),
            None => link_mentions(part, &mut inlines),
        }
    }
    inlines
}

/// Text with its values as they were, and each link to a frame as just its number.
pub(in crate::teach::lesson) fn plain_text(text: &str) -> String {
    Prose(with_links(text)).to_string()
}

/// Adds `text` with a link for each number in "frame 4" and "frames 4, 5 and 9". Those are frames of the client's capture
/// of the first run.
fn link_mentions(text: &str, inlines: &mut Vec<Inline>) {
    static MENTION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\b[Ff]rames?\s+\d+((,\s+|,?\s+and\s+|\s+to\s+|–)\d+)*").ok());
    static NUMBER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\d+").ok());

    let mut copied = 0;
    if let (Some(mention), Some(number)) = (&*MENTION, &*NUMBER) {
        for mention in mention.find_iter(text) {
            for digits in number.find_iter(mention.as_str()) {
                let Some(frame) = frame_number(digits.as_str()) else { continue };
                inlines.push(Inline::Text(text[copied..mention.start() + digits.start()].to_owned()));
                inlines.push(Inline::Frame(frame.into()));
                copied = mention.start() + digits.end();
            }
        }
    }
    inlines.push(Inline::Text(text[copied..].to_owned()));
}

/// The frame that `text` names, if its number would be shown as just that text.
pub(super) fn frame_number(text: &str) -> Option<FrameNo> {
    let frame = FrameNo(text.parse().ok()?);
    (frame.to_string() == text).then_some(frame)
}
