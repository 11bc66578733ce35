//! Reads a filled template, which is Markdown, into sections.
//!
//! Lab files are a released format. Their Markdown differs from CommonMark in a few ways, which suit a template:
//! indentation means nothing, a table needs no rule under its headings, HTML is text, and so are the asterisks of
//! `2*3*4`. `dialect` removes those differences, and pulldown-cmark parses the result.

mod dialect;
mod inlines;
mod marks;
mod tables;

use std::mem::take;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use self::inlines::InlineReader;
pub(super) use self::inlines::plain_text;
pub(super) use self::marks::{diagram_placeholder, escape, frame_placeholder};
use crate::view::{Block, Diagram, Prose, Section};

/// The title of what comes before the first heading.
const FIRST_TITLE: &str = "What happened";

/// A cell of a table of bars that is wrong.
#[derive(Debug)]
pub(super) struct BarsError {
    /// The table's first heading, by which its place in the template can be found.
    pub heading: String,
    pub message: String,
}

/// Reads text whose values went through [`escape`]. Sections without content are left out.
pub(super) fn parse(text: &str, diagrams: &[Diagram]) -> Result<Vec<Section>, BarsError> {
    let source = dialect::to_commonmark(text);
    let mut sections = Vec::new();
    let mut section = Section::new(FIRST_TITLE, Vec::new()).loose();
    let mut inlines = InlineReader::new(&source);
    let mut items = Vec::new();
    let mut cells = Vec::new();
    let mut rows = Vec::new();
    let mut first_number = None;
    let mut is_in_list = false;

    for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
        let written = source[range.clone()].trim();
        match event {
            Event::End(TagEnd::Heading(_)) => {
                let next = Section::new(inlines.take().to_string(), Vec::new()).loose();
                sections.push(std::mem::replace(&mut section, next));
            }
            Event::End(TagEnd::Paragraph) if !is_in_list => {
                let prose = inlines.take();
                match marks::diagram_index(written) {
                    Some(index) => section.blocks.extend(diagrams.get(index).cloned().map(Block::from)),
                    None => section.blocks.push(Block::paragraph(prose)),
                }
            }
            Event::End(TagEnd::CodeBlock) => section.blocks.push(Block::Code(inlines.take_verbatim())),
            Event::Start(Tag::List(number)) => {
                is_in_list = true;
                first_number = number;
            }
            Event::End(TagEnd::Item) => items.push(inlines.take()),
            Event::End(TagEnd::List(_)) => {
                is_in_list = false;
                section.blocks.push(match first_number {
                    Some(first) => Block::Numbered { first, items: take(&mut items) },
                    None => Block::List(take(&mut items)),
                });
            }
            Event::End(TagEnd::TableCell) => {
                let cell = inlines.take();
                if !written.chars().eq([marks::PADDING]) {
                    cells.push(cell);
                }
            }
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(take(&mut cells)),
            Event::End(TagEnd::Table) => section.blocks.push(tables::table_or_bars(take(&mut rows))?),
            other => inlines.on_event(other, range),
        }
    }
    sections.push(section);
    sections.retain(|section| !section.blocks.is_empty());
    Ok(sections)
}

/// Reads a sentence or a few of a lab file, which may be wrapped over several lines there.
pub(super) fn parse_prose(text: &str) -> Prose {
    let words: Vec<_> = text.split_whitespace().collect();
    let source = format!("{}{}", marks::LINE_START, words.join(" "));
    let mut inlines = InlineReader::new(&source);
    for (event, range) in Parser::new(&source).into_offset_iter() {
        inlines.on_event(event, range);
    }
    inlines.take()
}

#[cfg(test)]
mod tests;
