//! The columns of a type of record, declared once for the text report, the web page, the UI and `--table`.
//!
//! A type implements [`Tabulated`] with a list of [`ColumnDef`]s. Code that does not know the type works from the
//! [`Column`]s, which describe the table, and [`Row`], which gives one record's cells.

use std::borrow::Cow;

use super::{Cell, Heading};

/// Where a column appears: in tables for people, in exported tables, or in both.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// `None` if the column is only exported.
    pub heading: Option<Heading>,
    /// Its name in CSV and NDJSON, or `None` if it is not exported. Exported names and their order are released.
    pub export_name: Option<Cow<'static, str>>,
}

impl Column {
    /// The index and heading of each of `columns` that people read.
    pub(crate) fn shown(columns: &[Column]) -> impl Iterator<Item = (usize, Heading)> {
        columns.iter().enumerate().filter_map(|(index, column)| Some((index, column.heading.clone()?)))
    }

    /// The index and name of each of `columns` that is exported.
    pub(crate) fn exported(columns: &[Column]) -> impl Iterator<Item = (usize, &str)> {
        columns.iter().enumerate().filter_map(|(index, column)| Some((index, column.export_name.as_deref()?)))
    }
}

/// A column with the function that gives its cell for a record of type `T`.
pub(crate) struct ColumnDef<T> {
    column: Column,
    cell: Box<dyn Fn(&T) -> Cell + Send + Sync>,
}

impl<T: 'static> ColumnDef<T> {
    /// A column that people read. [`ColumnDef::exported_as`] exports it too.
    pub(crate) fn shown<C: Into<Cell> + 'static>(heading: Heading, cell: fn(&T) -> C) -> Self {
        let column = Column { heading: Some(heading), export_name: None };
        ColumnDef { column, cell: Box::new(move |record| cell(record).into()) }
    }

    /// A column that is only in CSV and NDJSON.
    pub(crate) fn exported<C: Into<Cell> + 'static>(name: &'static str, cell: fn(&T) -> C) -> Self {
        let column = Column { heading: None, export_name: Some(name.into()) };
        ColumnDef { column, cell: Box::new(move |record| cell(record).into()) }
    }

    /// Its cell for `record`.
    pub(crate) fn cell_of(&self, record: &T) -> Cell {
        (self.cell)(record)
    }

    /// Puts the column in CSV and NDJSON, under `name`.
    pub(crate) fn exported_as(mut self, name: &'static str) -> Self {
        self.column.export_name = Some(name.into());
        self
    }

    /// Makes this a column of a larger record, in which `part` finds the `T`. Its exported name gains `prefix`.
    pub(crate) fn within<Whole: 'static>(mut self, prefix: &str, part: fn(&Whole) -> &T) -> ColumnDef<Whole> {
        if let Some(name) = &mut self.column.export_name {
            *name = format!("{prefix}{name}").into();
        }
        let cell = self.cell;
        ColumnDef { column: self.column, cell: Box::new(move |whole| cell(part(whole))) }
    }
}

/// A type of record that has a table.
pub(crate) trait Tabulated: Sized + 'static {
    /// Its columns, in order.
    fn column_defs() -> &'static [ColumnDef<Self>];

    /// The description of its columns, by the indices that [`Row::cell`] takes.
    fn columns() -> Vec<Column> {
        Self::column_defs().iter().map(|def| def.column.clone()).collect()
    }
}

/// One record of a table, whatever its type.
pub(crate) trait Row {
    /// The record's cell in the column at `index`, which is blank if there is no such column.
    fn cell(&self, index: usize) -> Cell;
}

impl<T: Tabulated> Row for T {
    fn cell(&self, index: usize) -> Cell {
        match T::column_defs().get(index) {
            Some(def) => def.cell_of(self),
            None => Cell::default(),
        }
    }
}
