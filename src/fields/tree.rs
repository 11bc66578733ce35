//! The detail tree: every field of one frame, as lines to show.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::ops::Range;

use super::dissect::dissect;
use super::{AnnotatedFrame, Field, FieldType, Value};
use crate::base::text::{duration, printable};
use crate::decode::names::name_of;
use crate::walker::value::ColonHex;
use crate::walker::writer::{FieldOccurrence, FieldSink};

/// A longer value is cut to this many bytes, so that its line fits a terminal.
const MAX_SHOWN_BYTES: usize = 24;

/// Every field of one frame, with the bytes that they were read from.
#[derive(Clone, Debug, Default)]
pub(crate) struct DetailTree {
    /// The lines in reading order. A node's descendants are the deeper nodes that directly follow it.
    pub nodes: Vec<DetailNode>,
    /// The frame's own bytes, then any that were reassembled or decrypted.
    pub buffers: Vec<NamedBuffer>,
}

/// One line of the detail tree.
#[derive(Clone, Debug)]
pub(crate) struct DetailNode {
    /// The field that the line shows.
    pub field: &'static Field,
    /// How far it is nested. Protocols are at 0.
    pub depth: u8,
    /// The whole line, which is safe to print on a terminal.
    pub text: String,
    /// The field's value. A protocol has only [`Value::Present`], since its bytes are in the buffer.
    pub value: Value<'static>,
    /// The index of the tree's buffer that `range` refers to.
    pub buffer: usize,
    /// The bytes that hold the value. Empty for a value that the analysis worked out.
    pub range: Range<usize>,
}

/// Bytes that fields were read from: a frame, or a message that was put together from several.
#[derive(Clone, Debug)]
pub(crate) struct NamedBuffer {
    /// What the bytes are, such as "Frame".
    pub name: &'static str,
    /// A copy of the bytes.
    pub bytes: Vec<u8>,
}

impl DetailTree {
    /// The tree of a frame, as people read it.
    pub(crate) fn of(view: AnnotatedFrame) -> DetailTree {
        let mut tree = DetailTree::default();
        dissect(view, &mut tree);
        tree
    }

    /// All the nodes that are nested under the one at `index`, at any depth.
    pub(crate) fn descendants(&self, index: usize) -> &[DetailNode] {
        let depth = self.nodes[index].depth;
        let following = &self.nodes[index + 1..];
        let count = following.iter().take_while(|node| node.depth > depth).count();
        &following[..count]
    }
}

impl DetailNode {
    /// A display filter that selects frames with this value, or with this field where the value is not worth typing.
    pub(crate) fn as_filter(&self) -> String {
        let name = self.field.name;
        if matches!(self.field.field_type, FieldType::Protocol | FieldType::Date) {
            return name.to_owned();
        }
        match &self.value {
            Value::Text(text) => format!("{name} == \"{}\"", text.as_bytes().escape_ascii()),
            Value::Bytes(bytes) if (1..=MAX_SHOWN_BYTES).contains(&bytes.len()) => {
                format!("{name} == {}", ColonHex(bytes))
            }
            Value::Bytes(_) | Value::Present => name.to_owned(),
            value => format!("{name} == {}", value.display(self.field)),
        }
    }
}

/// Appends the line that the tree shows for a field, which is safe to print on a terminal.
pub(crate) fn write_line(line: &mut String, item: &FieldOccurrence) {
    // As in Wireshark, square brackets mark a value that is not in the packet.
    let is_derived = item.range.is_empty() && item.depth > 0;
    if is_derived {
        line.push('[');
    }
    // Writing to a `String` cannot fail.
    let _ = match item.text {
        Some(text) => write_printable(line, text),
        None => write_label_and_value(line, item.field, &item.value),
    };
    if is_derived {
        line.push(']');
    }
}

fn write_printable(line: &mut String, text: fmt::Arguments) -> fmt::Result {
    let start = line.len();
    line.write_fmt(text)?;
    if let Cow::Owned(escaped) = printable(&line[start..]) {
        line.replace_range(start.., &escaped);
    }
    Ok(())
}

/// Writes the line for a field whose walker gave it no text of its own: its label, and its value as people read it.
fn write_label_and_value(line: &mut String, field: &'static Field, value: &Value) -> fmt::Result {
    line.push_str(field.label);
    if matches!(value, Value::Present) {
        return Ok(());
    }
    line.push_str(": ");
    match value {
        Value::Int(0) if field.field_type == FieldType::Bool => line.write_str("no"),
        Value::Int(_) if field.field_type == FieldType::Bool => line.write_str("yes"),
        Value::Int(number) => match name_of(field.value_names, *number as u64) {
            Some(name) => write!(line, "{name} ({})", value.display(field)),
            None => value.write(line, field),
        },
        Value::Bytes(bytes) if bytes.len() > MAX_SHOWN_BYTES => {
            Value::Bytes(bytes[..MAX_SHOWN_BYTES].into()).write(line, field)?;
            write!(line, "… ({} bytes)", bytes.len())
        }
        // The time since 1970 would be rounded to days.
        Value::TimeDelta(time) if field.name != "frame.time_epoch" => line.write_str(&duration(*time)),
        _ => value.write(line, field),
    }
}

impl FieldSink for DetailTree {
    fn on_field(&mut self, item: FieldOccurrence) {
        if item.is_hidden {
            return;
        }
        let mut text = String::new();
        write_line(&mut text, &item);
        let value = if item.field.field_type == FieldType::Protocol {
            Value::Present
        } else {
            item.value.into_owned()
        };
        self.nodes.push(DetailNode {
            field: item.field,
            depth: item.depth,
            text,
            value,
            buffer: item.buffer,
            range: item.range,
        });
    }

    fn add_buffer(&mut self, name: &'static str, bytes: &[u8]) -> usize {
        self.buffers.push(NamedBuffer { name, bytes: bytes.to_vec() });
        self.buffers.len() - 1
    }
}
