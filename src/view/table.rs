//! A table that is ready to draw, and how its columns use the room that there is.

use std::borrow::Cow;

use super::{Cell, Column, Row};

/// How a column's text sits in its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fit {
    /// A short word, which is never cut.
    Left,
    /// A figure, which is aligned on its last digit and never cut.
    Right,
    /// Text that may lose its end. The UI leaves other columns out rather than cut it below this width.
    Shrinks(u16),
    /// An address that may be cut as [`Fit::Shrinks`] is. The UI cuts its middle, since both ends say more.
    Address(u16),
}

/// The title and layout of a column that people read.
#[derive(Clone, Debug)]
pub(crate) struct Heading {
    /// The column's name. A table whose titles are all empty has no row of headings.
    pub title: Cow<'static, str>,
    /// How its text sits in its width.
    pub fit: Fit,
    /// Where the UI lacks room, it leaves out the column with the highest number first. One with 0 always stays.
    pub drop_order: u8,
    /// Only the web page and the UI show it. The text report has to fit 80 columns without scrolling.
    pub is_extra: bool,
    /// Few captures have anything for it, so the UI shows it only once a row does.
    pub is_rare: bool,
}

impl Heading {
    /// A heading for a column that is always shown.
    pub(crate) fn new(title: impl Into<Cow<'static, str>>, fit: Fit) -> Heading {
        Heading { title: title.into(), fit, drop_order: 0, is_extra: false, is_rare: false }
    }

    /// A heading for a `const` list of them.
    pub(crate) const fn fixed(title: &'static str, fit: Fit, drop_order: u8) -> Heading {
        Heading { title: Cow::Borrowed(title), fit, drop_order, is_extra: false, is_rare: false }
    }

    /// A heading for short words.
    pub(crate) fn left(title: impl Into<Cow<'static, str>>) -> Heading {
        Heading::new(title, Fit::Left)
    }

    /// A heading for figures.
    pub(crate) fn right(title: impl Into<Cow<'static, str>>) -> Heading {
        Heading::new(title, Fit::Right)
    }

    /// A heading for text that is cut when the table is too wide.
    pub(crate) fn shrinking(title: impl Into<Cow<'static, str>>) -> Heading {
        /// Enough to tell most names apart.
        const LEAST_WIDTH: u16 = 20;
        Heading::new(title, Fit::Shrinks(LEAST_WIDTH))
    }

    /// Lets the UI leave the column out when it lacks room. Higher numbers go first.
    pub(crate) fn drop_order(self, drop_order: u8) -> Heading {
        Heading { drop_order, ..self }
    }

    /// Leaves the column out of the text report.
    pub(crate) fn extra(self) -> Heading {
        Heading { is_extra: true, ..self }
    }

    /// Leaves the column out of the UI while it is empty, as documents do with every column.
    pub(crate) fn rare(self) -> Heading {
        Heading { is_rare: true, ..self }
    }
}

/// Rows of cells under headings. A row may be shorter than the headings.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    /// One for each column.
    pub headings: Vec<Heading>,
    /// The rows, from the top.
    pub rows: Vec<Vec<Cell>>,
    /// Whether a terminal that lacks room wraps the text, where it would otherwise cut it.
    pub is_wrapped: bool,
}

impl Table {
    /// A table of the given cells.
    pub(crate) fn new(headings: impl Into<Vec<Heading>>, rows: impl IntoIterator<Item = Vec<Cell>>) -> Table {
        Table { headings: headings.into(), rows: rows.into_iter().collect(), is_wrapped: false }
    }

    /// Has a terminal show all of the text, on more lines if need be.
    pub(crate) fn wrapped(self) -> Table {
        Table { is_wrapped: true, ..self }
    }

    /// A table of `records` in those of their `columns` that people read.
    pub(crate) fn of_records<'a, R: Row + ?Sized + 'a>(
        columns: &[Column],
        records: impl IntoIterator<Item = &'a R>,
    ) -> Table {
        let (indices, headings): (Vec<_>, Vec<_>) = Column::shown(columns).unzip();
        let cells_of = |record: &R| indices.iter().map(|&index| record.cell(index)).collect();
        Table::new(headings, records.into_iter().map(cells_of))
    }

    /// Whether any row has text in the column at `index`. Renderers leave out a column that has none.
    pub(crate) fn has_text_in(&self, index: usize) -> bool {
        self.rows.iter().filter_map(|row| row.get(index)).any(|cell| !cell.to_string().is_empty())
    }
}
