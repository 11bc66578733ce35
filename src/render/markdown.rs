//! Draws a document as Markdown: CommonMark, with GitHub's tables.
//!
//! A view's text may come from a packet, so every character that Markdown would act on is escaped.

use super::page::Page;
use super::svg::{Gallery, Picture};
use crate::base::text::{duration, printable};
use crate::view::{
    Block, Cell, Document, Figure, FindingCard, Fit, Inline, Prose, Section, Table, frame_list,
};

/// The columns that a chart or a ladder may take in its code fence.
const DIAGRAM_WIDTH: usize = 100;
/// These start emphasis, code, links, HTML, entities, formulas or table cells, or end a heading.
const MARKUP_CHARACTERS: &str = "\\`*[]<>#|~&$";

/// A document as Markdown that links a picture of each diagram.
pub(crate) struct Illustrated {
    pub markdown: String,
    /// The files that must lie beside the Markdown.
    pub pictures: Vec<Picture>,
}

/// Draws a whole document, with its diagrams as they appear in a terminal.
pub(crate) fn document(document: &Document) -> String {
    Writer::default().document(document)
}

/// Draws a whole document, with its diagrams as pictures.
pub(crate) fn illustrated(document: &Document) -> Illustrated {
    let mut writer = Writer { gallery: Some(Gallery::new(document)) };
    let markdown = writer.document(document);
    Illustrated { markdown, pictures: writer.gallery.map(|gallery| gallery.pictures).unwrap_or_default() }
}

/// Puts an empty line between each two parts, leaving out those that are empty.
fn separated(parts: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

/// Draws the parts of a document in order.
#[derive(Default)]
struct Writer {
    /// Takes the diagrams, if they are to be pictures.
    gallery: Option<Gallery>,
}

impl Writer {
    fn document(&mut self, document: &Document) -> String {
        let mut parts = vec![format!("# {}", inlines(&document.title))];
        if let Some(subtitle) = &document.subtitle {
            parts.push(paragraph(subtitle));
        }
        parts.push(self.blocks(&document.lead));
        parts.extend(document.sections.iter().map(|section| self.section(section)));
        separated(parts) + "\n"
    }

    fn section(&mut self, section: &Section) -> String {
        if let Some(gallery) = &mut self.gallery {
            gallery.on_section(section);
        }
        separated([heading("##", &section.title, &section.note), self.blocks(&section.blocks)])
    }

    fn blocks(&mut self, blocks: &[Block]) -> String {
        separated(blocks.iter().map(|block| self.block(block)))
    }

    /// Draws one block, with no line ending after it.
    fn block(&mut self, block: &Block) -> String {
        match block {
            Block::Heading { title, note } => {
                if let Some(gallery) = &mut self.gallery {
                    gallery.on_heading(title, note);
                }
                heading("###", title, note)
            }
            Block::Paragraph(_, text) | Block::Notice(_, text) => paragraph(text),
            Block::Finding(card) => finding(card),
            Block::List(items) => bullets(items.iter().map(paragraph)),
            Block::Numbered { first, items } => numbered(*first, items),
            Block::Code(code) => fenced(code),
            Block::Quote(quoted) => quote(&self.blocks(quoted)),
            Block::Figures(labelled) => figures(labelled),
            Block::Table(rows) => table(rows),
            Block::Gap => String::new(),
            Block::Diagram(diagram) if let Some(gallery) = &mut self.gallery => {
                gallery.add(diagram).map(image).unwrap_or_default()
            }
            Block::Diagram(_) | Block::Sparkline { .. } => {
                let mut page = Page::new(DIAGRAM_WIDTH);
                super::text::block(&mut page, block);
                fenced(&page.into_plain_text())
            }
        }
    }
}

fn image(picture: &Picture) -> String {
    format!("![{}]({})", escape(&picture.alt_text), picture.file_name)
}

/// Draws a heading after its `marker`, with its note as a paragraph under it. An empty title gives nothing.
fn heading(marker: &str, title: &str, note: &str) -> String {
    if title.is_empty() {
        return String::new();
    }
    separated([format!("{marker} {}", escape(title)), paragraph(&note.into())])
}

/// Draws prose that begins a line.
fn paragraph(text: &Prose) -> String {
    // Spaces at the start would make a code block, and at the end a line break.
    let mut line = inlines(text).trim_matches(' ').to_owned();
    if let Some(index) = list_marker(&line) {
        line.insert(index, '\\');
    }
    line
}

/// The index of the character that would make `line` a list item or a horizontal rule, if one would.
fn list_marker(line: &str) -> Option<usize> {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let is_marker = match line.as_bytes()[digits..] {
        [b'.' | b')'] | [b'.' | b')', b' ', ..] => digits > 0,
        [b'-' | b'+'] | [b'-' | b'+', b' ' | b'-', ..] => digits == 0,
        _ => false,
    };
    is_marker.then_some(digits)
}

fn inlines(text: &Prose) -> String {
    let mut markdown = String::new();
    for inline in &text.0 {
        match inline {
            Inline::Text(text) => markdown += &escape(text),
            Inline::Code(code) if !code.is_empty() => {
                // A backslash does not escape a backtick inside a code span.
                markdown += &format!("`{}`", printable(code).replace('`', "\\x60"));
            }
            Inline::Strong(words) if !words.trim().is_empty() => markdown += &emphasised("**", words),
            Inline::Emphasis(words) if !words.trim().is_empty() => markdown += &emphasised("*", words),
            Inline::Strong(spaces) | Inline::Emphasis(spaces) => markdown += &escape(spaces),
            Inline::Code(_) => {}
            Inline::Link { text, url } => {
                let url = printable(url)
                    .replace('<', "%3C")
                    .replace('>', "%3E")
                    .replace('\\', "%5C")
                    .replace('|', "%7C");
                markdown += &format!("[{}](<{url}>)", escape(text));
            }
            Inline::Frame(link) => markdown += &link.frame.to_string(),
        }
    }
    markdown
}

/// `words` between two of `delimiter`. A space at either end goes outside, where it does not undo the emphasis.
fn emphasised(delimiter: &str, words: &str) -> String {
    let before = if words.starts_with(' ') { " " } else { "" };
    let after = if words.ends_with(' ') { " " } else { "" };
    format!("{before}{delimiter}{}{delimiter}{after}", escape(words.trim()))
}

/// Makes `text` one line in which nothing is markup.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    for (index, character) in text.char_indices() {
        let before = &text[..index];
        let after = &text[index + character.len_utf8()..];
        let is_markup = match character {
            // Inside a word, as in `supported_versions`, an underscore starts no emphasis.
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            // GitHub makes a link of a bare web address.
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            _ => MARKUP_CHARACTERS.contains(character),
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    let lines: Vec<String> = items.map(|item| format!("- {item}")).collect();
    lines.join("\n")
}

fn numbered(first: u64, items: &[Prose]) -> String {
    let lines: Vec<String> =
        (first..).zip(items).map(|(number, item)| format!("{number}. {}", paragraph(item))).collect();
    lines.join("\n")
}

fn quote(markdown: &str) -> String {
    let quote_line = |line: &str| if line.is_empty() { ">".to_owned() } else { format!("> {line}") };
    let lines: Vec<String> = markdown.lines().map(quote_line).collect();
    lines.join("\n")
}

/// Draws lines in a code fence that is longer than any run of backticks in them, so that they cannot end it.
fn fenced(code: &str) -> String {
    let mut fence = "```".to_owned();
    while code.contains(&fence) {
        fence.push('`');
    }
    let lines: Vec<_> = code.lines().map(printable).collect();
    format!("{fence}text\n{}\n{fence}", lines.join("\n"))
}

fn finding(card: &FindingCard) -> String {
    let mut title = Prose::default().strong(format_args!("{}: {}", card.severity(), card.title));
    if let Some(blame) = card.blame {
        title = title.text(format_args!(", {blame}"));
    }
    if let Some(when) = &card.when {
        title = title.text(format_args!(", {when}"));
    }
    if let Some(cost) = card.cost {
        title = title.text(format_args!(", cost {}", duration(cost)));
    }
    if !card.frames.is_empty() {
        title = title.text(format_args!(", {}", frame_list(&card.frames)));
    }
    let mut parts = vec![paragraph(&title), paragraph(&card.text.as_str().into())];
    if let Some(advice) = &card.advice {
        parts.push(format!("Next: {}", inlines(advice)));
    }
    separated(parts)
}

fn figures(figures: &[Figure]) -> String {
    let with_values = figures.iter().filter(|figure| !figure.value.to_string().is_empty());
    bullets(
        with_values
            .map(|figure| format!("**{}:** {}", escape(&figure.label), inlines(&figure.value.to_prose()))),
    )
}

fn table(table: &Table) -> String {
    let columns: Vec<usize> = (0..table.headings.len()).filter(|&column| table.has_text_in(column)).collect();
    if columns.is_empty() {
        return String::new();
    }
    let line = |cell_in: &dyn Fn(usize) -> String| {
        let cells: Vec<String> = columns.iter().map(|&column| cell_in(column)).collect();
        format!("| {} |", cells.join(" | "))
    };
    let mut lines = vec![
        line(&|column| escape(&table.headings[column].title)),
        line(&|column| if table.headings[column].fit == Fit::Right { "---:" } else { "---" }.to_owned()),
    ];
    for row in &table.rows {
        lines.push(line(&|column| row.get(column).map(table_cell).unwrap_or_default()));
    }
    lines.join("\n")
}

/// Draws a cell. A bar would end it even inside a code span, so there it is written by its number.
fn table_cell(cell: &Cell) -> String {
    let mut prose = cell.to_prose();
    for inline in &mut prose.0 {
        if let Inline::Code(code) = inline {
            *code = code.replace('|', "\\x7c");
        }
    }
    inlines(&prose)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::{FrameNo, TimeDelta};
    use crate::view::{Heading, Tone};

    fn block(block: &Block) -> String {
        Writer::default().block(block)
    }

    #[test]
    fn text_from_packets_stays_text() {
        let cases = [
            ("<b>[a](b) *c* `d` &amp;", r"\<b\>\[a\](b) \*c\* \`d\` \&amp;"),
            ("_a_ snake_case", r"\_a\_ snake_case"),
            ("a\n# b", r"a\\n\# b"),
            ("http://a www.b", r"http\://a www\.b"),
            ("    - a  ", r"\- a"),
            ("---", r"\---"),
            ("12. a", r"12\. a"),
            ("0.5 s, -1", "0.5 s, -1"),
        ];
        for (text, markdown) in cases {
            assert_eq!(block(&Block::paragraph(text)), markdown);
        }
    }

    #[test]
    fn code_cannot_end_its_span_its_cell_or_its_fence() {
        let code = Prose::default().code("a`|b");
        assert_eq!(block(&Block::paragraph(code.clone())), r"`a\x60|b`");

        let rows = [vec![code.into(), Cell::text("c|d")]];
        let table = Table::new([Heading::left("A"), Heading::right("B")], rows);
        assert_eq!(block(&Block::Table(table)), "| A | B |\n| --- | ---: |\n| `a\\x60\\x7cb` | c\\|d |");

        assert_eq!(fenced("```\n\x1b"), "````text\n```\n\\x1b\n````");
    }

    #[test]
    fn a_document_has_an_empty_line_between_its_blocks() {
        let card = FindingCard {
            blame: None,
            when: None,
            tone: Tone::Warning,
            title: "Slow server",
            cost: Some(TimeDelta::millis(300)),
            text: "It was slow.".to_owned(),
            advice: Some(Prose::with_backticks("Run `top`.")),
            frames: vec![FrameNo(4)],
            flows: Vec::new(),
        };
        let blocks = vec![
            Block::heading("Details", ""),
            Block::Finding(card),
            Block::Gap,
            Block::Figures(vec![Figure::new("RTT", TimeDelta::millis(200)), Figure::new("Loss", "")]),
            Block::Quote(vec![Block::paragraph("Two:"), Block::List(vec!["a".into(), "b".into()])]),
        ];
        let sections = vec![Section::new("Findings", blocks).with_note("the worst")];
        let markdown = document(&Document { title: "Report".into(), sections, ..Document::default() });
        let expected = [
            "# Report",
            "## Findings",
            "the worst",
            "### Details",
            "**Warning: Slow server**, cost 300 ms, frame 4",
            "It was slow.",
            "Next: Run `top`.",
            "- **RTT:** 200 ms",
            "> Two:\n>\n> - a\n> - b\n",
        ];
        assert_eq!(markdown, expected.join("\n\n"));
    }

    #[test]
    fn a_picture_is_its_text_form_in_a_fence() {
        let markdown =
            block(&Block::Sparkline { values: vec![1.0, 8.0], max_bars: 2, caption: "rate".to_owned() });
        assert!(markdown.starts_with("```text\n") && markdown.ends_with("█  rate\n```"), "{markdown}");
    }
}
