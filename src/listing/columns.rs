//! `-T fields`: chosen fields as delimited text.

use std::io::{self, Write};

use crate::analysis::Needs;
use crate::base::units::{TimeDelta, Timestamp};
use crate::fields::{AnnotatedFrame, Field, FieldCollector, Value};

/// Which values to print of a field that a frame has more than once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Occurrence {
    First,
    Last,
    #[default]
    All,
}

/// tshark's `-E` options.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// Start with a row of the fields' names.
    pub header: bool,
    /// What goes between columns.
    pub separator: String,
    /// What goes between the values of one field.
    pub aggregator: String,
    pub quote: Option<char>,
    pub occurrence: Occurrence,
}

impl Default for Layout {
    fn default() -> Self {
        Layout {
            header: false,
            separator: "\t".to_owned(),
            aggregator: ",".to_owned(),
            quote: None,
            occurrence: Occurrence::All,
        }
    }
}

/// The fields that `-e` chose, and how to print them.
pub(crate) struct Columns {
    collector: FieldCollector,
    /// Each column's slot in `collector`.
    slots: Vec<usize>,
    layout: Layout,
    /// The time of the last frame that was printed, for `frame.time_delta_displayed`.
    previous_time: Option<Timestamp>,
    /// A buffer that every cell reuses.
    cell: String,
}

impl Columns {
    pub(crate) fn new(fields: &[&'static Field], layout: Layout) -> Columns {
        let mut collector = FieldCollector::default();
        let slots = fields.iter().map(|field| collector.add(field)).collect();
        Columns { collector, slots, layout, previous_time: None, cell: String::new() }
    }

    /// What the analysis must work out for the fields.
    pub(crate) fn needs(&self) -> Needs {
        self.collector.needs()
    }

    /// Writes the row of names, if the layout has one.
    pub(crate) fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.layout.header {
            return Ok(());
        }
        let names: Vec<_> = self.slots.iter().map(|&slot| self.collector.field(slot).name).collect();
        writeln!(out, "{}", names.join(&self.layout.separator))
    }

    /// Fills `collector` with a frame's values.
    fn collect(&mut self, view: AnnotatedFrame) {
        self.collector.collect(view);
        let time = view.frame.meta.time;
        let since_shown = match (self.previous_time, time) {
            (Some(previous), Some(time)) => time - previous,
            _ => TimeDelta::ZERO,
        };
        self.previous_time = time;
        self.collector.set_time_delta_displayed(since_shown);
    }

    pub(crate) fn write_row(&mut self, out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
        self.collect(view);
        let Columns { collector, slots, layout, cell, .. } = self;
        for (column, &slot) in slots.iter().enumerate() {
            if column > 0 {
                out.write_all(layout.separator.as_bytes())?;
            }
            let values: &[Value] = match (collector.values(slot), layout.occurrence) {
                ([], _) => continue,
                ([first, ..], Occurrence::First) => std::slice::from_ref(first),
                ([.., last], Occurrence::Last) => std::slice::from_ref(last),
                (all, Occurrence::All) => all,
            };
            cell.clear();
            for (index, value) in values.iter().enumerate() {
                if index > 0 {
                    cell.push_str(&layout.aggregator);
                }
                // Writing to a `String` cannot fail.
                let _ = value.write(cell, collector.field(slot));
            }
            match layout.quote {
                Some(quote) => write_quoted(out, cell, quote)?,
                None => out.write_all(cell.as_bytes())?,
            }
        }
        out.write_all(b"\n")
    }

    /// An object with each of the fields that the frame has, and its values as a list of strings.
    pub(crate) fn as_json(&mut self, view: AnnotatedFrame) -> serde_json::Value {
        self.collect(view);
        let mut object = serde_json::Map::new();
        for &slot in &self.slots {
            let field = self.collector.field(slot);
            let values = self.collector.values(slot);
            if !values.is_empty() {
                object.insert(
                    field.name.to_owned(),
                    values.iter().map(|value| value.to_unescaped_string(field)).collect(),
                );
            }
        }
        object.into()
    }
}

/// A quote inside the text is doubled, as in CSV.
fn write_quoted(out: &mut impl Write, text: &str, quote: char) -> io::Result<()> {
    let escaped = text.replace(quote, &format!("{quote}{quote}"));
    write!(out, "{quote}{escaped}{quote}")
}
