//! Makes a table, or stacked bars, of the cells that were read.

use super::BarsError;
use super::inlines::frame_number;
use crate::base::amount::Unit;
use crate::view::{Bar, Block, Cell, Diagram, Heading, Inline, Prose, StackedBars, Table};

/// A table whose first heading is `bars: UNIT` is drawn as stacked bars. The first of `rows` has the headings.
pub(super) fn table_or_bars(rows: Vec<Vec<Prose>>) -> Result<Block, BarsError> {
    let mut rows = rows.into_iter();
    let mut headings: Vec<_> = rows.next().unwrap_or_default().iter().map(Prose::to_string).collect();
    let rows: Vec<_> = rows.collect();
    match headings.split_first() {
        Some((first, legend)) if let Some(unit) = first.strip_prefix("bars:") => {
            match bars(unit, legend, &rows) {
                Ok(bars) => Ok(Diagram::Bars(bars).into()),
                Err(message) => Err(BarsError { heading: first.clone(), message }),
            }
        }
        _ => {
            // Cells beyond the last heading are shown too.
            headings.resize(rows.iter().map(Vec::len).fold(headings.len(), usize::max), String::new());
            Ok(Block::Table(table(&headings, rows)))
        }
    }
}

fn table(titles: &[String], rows: Vec<Vec<Prose>>) -> Table {
    let mut headings = Vec::new();
    for (index, title) in titles.iter().enumerate() {
        let has_only_figures = rows.iter().filter_map(|row| row.get(index)).all(is_figure);
        headings.push(if has_only_figures {
            Heading::right(title.clone())
        } else {
            Heading::shrinking(title.clone())
        });
    }
    let cell = |(text, title): (Prose, &String)| {
        if title.eq_ignore_ascii_case("frame")
            && let [Inline::Text(only)] = &text.0[..]
            && let Some(frame) = frame_number(only)
        {
            return Cell::from(Prose::default().frame(frame.into()));
        }
        Cell::from(text)
    };
    Table::new(headings, rows.into_iter().map(|row| row.into_iter().zip(titles).map(cell).collect()))
        .wrapped()
}

/// Whether a cell is empty or holds a figure, such as "12", "<0.1%", "1 to 1,448" or "unknown".
fn is_figure(cell: &Prose) -> bool {
    const MAX_WORDS: usize = 3;
    let text = cell.to_string();
    let words: Vec<_> = text.split_whitespace().collect();
    let starts_figure = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit() || c == '<') || ["unknown", "lost"].contains(word)
    };
    words.len() <= MAX_WORDS && words.first().is_none_or(starts_figure)
}

fn bars(unit: &str, legend: &[String], rows: &[Vec<Prose>]) -> Result<StackedBars, String> {
    let unit = Unit::named(unit.trim())?;
    let mut bars = Vec::new();
    for row in rows {
        let mut cells = row.iter().map(Prose::to_string);
        let label = cells.next().unwrap_or_default();
        let parts = cells.map(|cell| bare_number(&cell)).collect::<Result<_, _>>()?;
        bars.push(Bar { label, parts });
    }
    Ok(StackedBars { unit, legend: legend.to_vec(), bars })
}

/// The number in a cell of a table of bars, or `None` if it is unknown.
fn bare_number(cell: &str) -> Result<Option<f64>, String> {
    match cell.parse::<f64>() {
        Ok(number) => Ok(number.is_finite().then_some(number)),
        Err(_) if cell == "unknown" || cell.is_empty() => Ok(None),
        Err(_) => Err(format!("bars need bare numbers, not `{cell}`: leave out the unit and any filter")),
    }
}
