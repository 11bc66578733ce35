//! Draws a document as one self-contained web page, which loads nothing and runs nothing.
//!
//! maud escapes all text. Long text is cut, so a page's size does not follow its capture's.

pub(crate) mod diagram;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::page::sparkline;
use crate::base::text::{duration, printable};
use crate::base::units::FlowId;
use crate::view::{
    Block, Cell, Document, Figure, FindingCard, Fit, Inline, Prose, Section, Table, Tone, Value,
};

/// The longest name or path that is shown whole, in characters.
const LONGEST_NAME: usize = 160;
/// The longest note beside a heading, in characters. It may hold a few names.
const LONGEST_NOTE: usize = 3 * LONGEST_NAME;
/// The longest text of a finding, in characters. It may quote a packet.
const LONGEST_FINDING: usize = 1000;
/// The longest run of prose, in characters. No author writes as much in one paragraph, but a packet could.
const LONGEST_PROSE: usize = 10_000;
/// A finding's filter names this many of its frames.
const EVIDENCE_FRAMES: usize = 8;
/// A page with fewer sections needs no list of contents.
const SECTIONS_FOR_CONTENTS: usize = 3;
/// As many bars as fit across the page.
const SPARKLINE_BARS: usize = 60;
/// The Content Security Policy, which forbids scripts and all loading even if some text were to go unescaped.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

/// `text` without characters that hide or reorder others, and cut to `limit` characters.
pub(crate) fn clipped(text: &str, limit: usize) -> String {
    let text = printable(text);
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// A name, path or label, made printable and cut to a length that a table can hold.
pub(crate) fn name(text: impl ToString) -> String {
    clipped(&text.to_string(), LONGEST_NAME)
}

/// Draws a whole document.
pub(crate) fn document(document: &Document) -> String {
    let title = name(&document.title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · wirelab" }
                style { (PreEscaped(diagram::style_sheet())) (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header {
                    h1 { (title) }
                    @if let Some(subtitle) = &document.subtitle { p { strong { (name(subtitle)) } } }
                    (blocks(&document.lead, document))
                    (contents(&document.sections))
                }
                main { @for one in &document.sections { (section(one, document)) } }
                footer { "Made by wirelab " (env!("CARGO_PKG_VERSION")) "." }
            }
        }
    };
    page.into_string()
}

fn contents(sections: &[Section]) -> Markup {
    html! {
        @if sections.len() >= SECTIONS_FOR_CONTENTS {
            nav { @for section in sections { a href={ "#" (section.anchor) } { (name(&section.title)) } " " } }
        }
    }
}

fn section(section: &Section, document: &Document) -> Markup {
    html! {
        section id=(section.anchor) {
            h2 { (name(&section.title)) " " small { (clipped(&section.note, LONGEST_NOTE)) } }
            (blocks(&section.blocks, document))
        }
    }
}

/// Draws blocks. `document` tells which flows have a section to link to.
pub(crate) fn blocks(blocks: &[Block], document: &Document) -> Markup {
    html! { @for one in blocks { (block(one, document)) } }
}

fn block(block: &Block, document: &Document) -> Markup {
    match block {
        Block::Heading { title, note } => html! { h3 { (name(title)) small { (name(note)) } } },
        Block::Paragraph(tone, text) => html! { p class=[class_of(*tone)] { (prose(text)) } },
        Block::Notice(tone, text) => card(*tone, html! { p { (prose(text)) } }),
        Block::Finding(found) => finding(found, document),
        Block::List(items) => html! { ul { @for item in items { li { (prose(item)) } } } },
        Block::Numbered { first, items } => {
            html! { ol start=(first) { @for item in items { li { (prose(item)) } } } }
        }
        Block::Code(code) => {
            html! { pre { @for line in code.lines() { (clipped(&line.replace('\t', "    "), LONGEST_PROSE)) "\n" } } }
        }
        Block::Quote(quoted) => html! { blockquote { (blocks(quoted, document)) } },
        Block::Figures(figures) => tiles(figures, document),
        Block::Table(rows) => table(rows, document),
        Block::Diagram(drawing) => diagram::draw(drawing),
        Block::Sparkline { values, max_bars, caption } => html! {
            p { span.sparkline { (sparkline(values, SPARKLINE_BARS.min(*max_bars))) } small { (name(caption)) } }
        },
        Block::Gap => html! {},
    }
}

/// The CSS class that gives a tone its colour.
fn class_of(tone: Tone) -> Option<&'static str> {
    match tone {
        Tone::Plain => None,
        Tone::Dim => Some("dim"),
        Tone::Accent => Some("note"),
        Tone::Good => Some("good"),
        Tone::Warning => Some("warning"),
        Tone::Bad => Some("error"),
    }
}

fn prose(prose: &Prose) -> Markup {
    html! {
        @for inline in &prose.0 {
            @match inline {
                Inline::Text(text) => (clipped(text, LONGEST_PROSE)),
                Inline::Code(text) => code { (clipped(text, LONGEST_PROSE)) },
                Inline::Strong(text) => b { (clipped(text, LONGEST_PROSE)) },
                Inline::Emphasis(text) => i { (clipped(text, LONGEST_PROSE)) },
                Inline::Link { text, url } => a href=(url) rel="noreferrer" { (clipped(text, LONGEST_PROSE)) },
                Inline::Frame(link) => (link.frame.0),
            }
        }
    }
}

/// A box with a coloured edge.
fn card(tone: Tone, content: Markup) -> Markup {
    html! { div class={ "card " (class_of(tone).unwrap_or("note")) } { (content) } }
}

/// The link to the section about `flow`, if the document has one.
fn flow_link(flow: FlowId, document: &Document) -> Option<String> {
    let anchor = Section::flow_anchor(flow);
    let has_section = document.sections.iter().any(|section| section.anchor == anchor);
    has_section.then(|| format!("#{anchor}"))
}

fn finding(finding: &FindingCard, document: &Document) -> Markup {
    let frames: Vec<_> = finding.frames.iter().take(EVIDENCE_FRAMES).map(ToString::to_string).collect();
    let content = html! {
        p {
            b { (finding.severity()) ": " (finding.title) }
            @if let Some(blame) = finding.blame { small { (blame) } }
            @if let Some(when) = &finding.when { small { (when) } }
            @if let Some(cost) = finding.cost { small { "cost " (duration(cost)) } }
        }
        p { (clipped(&finding.text, LONGEST_FINDING)) }
        @if let Some(advice) = &finding.advice { p { "Next: " (prose(advice)) } }
        p.dim {
            @if !frames.is_empty() { "Evidence: " code { "frame.number in {" (frames.join(", ")) "}" } " " }
            @for &flow in &finding.flows {
                @if let Some(link) = flow_link(flow, document) { a href=(link) { "Flow " (flow.0) } " " }
            }
        }
    };
    card(finding.tone, content)
}

fn cell(cell: &Cell, document: &Document) -> Markup {
    let content = match &cell.value {
        Value::Prose(text) => prose(text),
        Value::Flow(flow) if let Some(link) = flow_link(*flow, document) => {
            html! { a href=(link) { (flow.0) } }
        }
        _ => html! { (name(cell)) },
    };
    match class_of(cell.tone) {
        Some(class) => html! { span class=(class) { (content) } },
        None => content,
    }
}

/// Draws figures side by side, to be taken in at a glance.
fn tiles(figures: &[Figure], document: &Document) -> Markup {
    let with_text = figures.iter().filter(|figure| !figure.value.to_string().is_empty());
    html! {
        dl.tiles {
            @for figure in with_text { div { dt { (name(&figure.label)) } dd { (cell(&figure.value, document)) } } }
        }
    }
}

fn table(table: &Table, document: &Document) -> Markup {
    let columns: Vec<_> =
        table.headings.iter().enumerate().filter(|(index, _)| table.has_text_in(*index)).collect();
    let has_headings = table.headings.iter().any(|heading| !heading.title.is_empty());
    let class_for = |fit: Fit| match fit {
        Fit::Left => None,
        Fit::Right => Some("figure"),
        Fit::Shrinks(_) | Fit::Address(_) => Some("long"),
    };
    html! {
        div.scroll { table {
            @if has_headings {
                thead { tr {
                    @for (_, heading) in &columns {
                        th.figure[heading.fit == Fit::Right] { (name(&heading.title)) }
                    }
                } }
            }
            @for row in &table.rows {
                tr {
                    @for (index, heading) in &columns {
                        td class=[class_for(heading.fit)] {
                            @if let Some(content) = row.get(*index) { (cell(content, document)) }
                        }
                    }
                }
            }
        } }
    }
}
