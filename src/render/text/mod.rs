//! Draws a document on a [`Page`], for a terminal.

pub(crate) mod diagram;
mod prose;
mod wrapped_table;

use unicode_width::UnicodeWidthStr;

use super::page::{self, ACCENT, BOLD, DIM, PLAIN, Page, sparkline, style_of, styled, wrapping};
use crate::base::text::{duration, printable, shorten};
use crate::view::{Block, Document, Figure, FindingCard, Fit, Prose, Section, Spacing, Table, frame_list};

/// Blocks stand this far in from their heading.
const INDENT: usize = 2;
/// The room that a sparkline leaves for its indent and caption.
const SPARKLINE_MARGIN: usize = 24;

/// Draws a whole document.
pub(crate) fn document(page: &mut Page, document: &Document) {
    page.paragraph(0, BOLD, &document.title.to_string());
    if let Some(subtitle) = &document.subtitle {
        page.paragraph(0, BOLD, &subtitle.to_string());
    }
    blocks(page, &document.lead);
    sections(page, &document.sections);
}

/// Draws each section under its heading.
pub(crate) fn sections(page: &mut Page, sections: &[Section]) {
    for section in sections {
        heading(page, &section.title, &section.note);
        for (index, one) in section.blocks.iter().enumerate() {
            if index > 0 && section.spacing == Spacing::Loose {
                page.blank();
            }
            block(page, one);
        }
    }
}

/// Draws blocks with no empty lines between them.
pub(crate) fn blocks(page: &mut Page, blocks: &[Block]) {
    for one in blocks {
        block(page, one);
    }
}

/// Draws one block.
pub(crate) fn block(page: &mut Page, block: &Block) {
    match block {
        Block::Heading { title, note } => heading(page, title, note),
        Block::Paragraph(tone, text) | Block::Notice(tone, text) => {
            prose::draw(page, &" ".repeat(INDENT), style_of(*tone), text);
        }
        Block::Finding(card) => finding(page, card),
        Block::List(items) => list(page, items),
        Block::Numbered { first, items } => numbered(page, *first, items),
        Block::Code(lines) => code(page, lines),
        Block::Quote(quoted) => quote(page, quoted),
        Block::Figures(labelled) => figures(page, labelled),
        Block::Table(rows) if rows.is_wrapped => wrapped_table::draw(page, rows),
        Block::Table(rows) => table(page, rows),
        Block::Diagram(drawing) => diagram::draw(page, drawing),
        Block::Sparkline { values, max_bars, caption } => {
            let bars = sparkline(values, page.width.saturating_sub(SPARKLINE_MARGIN).min(*max_bars));
            page.line([" ".repeat(INDENT).into(), styled(ACCENT, bars), format!("  {caption}").into()]);
        }
        Block::Gap => page.blank(),
    }
}

/// Draws a heading on one line, cutting its note to fit. An empty title gives only an empty line.
fn heading(page: &mut Page, title: &str, note: &str) {
    if title.is_empty() {
        return page.blank();
    }
    // Two spaces follow the title, and the last column stays free.
    let room = page.width.saturating_sub(title.width() + 3);
    page.heading(title, shorten(&printable(note), room));
}

fn finding(page: &mut Page, card: &FindingCard) {
    let mut evidence = Vec::from_iter(card.blame.map(str::to_owned));
    evidence.extend(card.when.clone());
    if let Some(cost) = card.cost {
        evidence.push(format!("cost {}", duration(cost)));
    }
    if !card.frames.is_empty() {
        evidence.push(frame_list(&card.frames));
    }
    page.line([
        " ".repeat(INDENT).into(),
        styled(style_of(card.tone).bold(), format_args!("{} {}", card.sign(), card.title)),
        styled(DIM, format_args!("  {}", evidence.join(", "))),
    ]);
    page.paragraph(2 * INDENT, PLAIN, &card.text);
    if let Some(advice) = &card.advice {
        page.paragraph(2 * INDENT, DIM, &format!("Next: {advice}"));
    }
}

fn list(page: &mut Page, items: &[Prose]) {
    for item in items {
        prose::draw(page, "  • ", PLAIN, item);
    }
}

fn numbered(page: &mut Page, first: u64, items: &[Prose]) {
    let last = first + items.len().saturating_sub(1) as u64;
    let digits = last.to_string().len();
    for (number, item) in (first..).zip(items) {
        prose::draw(page, &format!("  {number:>digits$}. "), PLAIN, item);
    }
}

/// Draws each line whole, so that a command can be copied.
fn code(page: &mut Page, lines: &str) {
    for line in lines.lines() {
        page.line([" ".repeat(2 * INDENT).into(), styled(ACCENT, line.replace('\t', "    "))]);
    }
}

fn quote(page: &mut Page, quoted: &[Block]) {
    let mut inner = Page::new(page.width.saturating_sub(INDENT));
    blocks(&mut inner, quoted);
    for line in inner.into_lines() {
        page.line([" ".repeat(INDENT).into()].into_iter().chain(line));
    }
}

/// Draws each label with its value wrapped beside it.
fn figures(page: &mut Page, figures: &[Figure]) {
    let widest_label = figures.iter().map(|figure| printable(&figure.label).width()).max().unwrap_or(0);
    let margin = INDENT + widest_label + 2;
    let options = wrapping(page.width.saturating_sub(margin).max(page::NARROWEST));
    for figure in figures {
        let value = figure.value.to_string();
        if value.is_empty() {
            continue;
        }
        let mut label = format!("{:INDENT$}{}", "", printable(&figure.label));
        for line in textwrap::wrap(&printable(&value), &options) {
            let padding = " ".repeat(margin.saturating_sub(label.width()));
            page.line([styled(DIM, &label), padding.into(), styled(style_of(figure.value.tone), line)]);
            label.clear();
        }
    }
}

fn table(page: &mut Page, table: &Table) {
    let mut columns = Vec::new();
    for heading in table.headings.iter().filter(|heading| !heading.is_extra) {
        columns.push(match heading.fit {
            Fit::Left => page::PageColumn::Left(&heading.title),
            Fit::Right => page::PageColumn::Right(&heading.title),
            Fit::Shrinks(_) | Fit::Address(_) => page::PageColumn::Shrinking(&heading.title),
        });
    }
    let width = page.width;
    let rows = table.rows.iter().map(|row| {
        let shown = row.iter().zip(&table.headings).filter(|(_, heading)| !heading.is_extra);
        shown.map(|(cell, _)| styled(style_of(cell.tone), cell.text_for_width(width))).collect()
    });
    page.table(&columns, rows);
}
