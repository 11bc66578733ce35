//! The writer to which walkers add fields, and the sink that receives them.
//!
//! The writer tracks which bytes are being walked and how deep in the detail tree they are, so that a walker can count
//! ranges from the start of its own header.

use std::fmt::Arguments;
use std::ops::Range;

use super::{Field, FieldType, Value};
use crate::decode::reader::{Reader, uint};

/// The range of a value that the analysis worked out, and that no bytes hold.
const NO_BYTES: Range<usize> = 0..0;
/// The mask of a field that takes all the bits of its bytes.
const NO_MASK: u64 = 0;

/// One occurrence of a field in a frame.
pub(crate) struct FieldOccurrence<'a> {
    pub field: &'static Field,
    pub value: Value<'a>,
    /// The buffer that `range` refers to, as numbered by the sink's `add_buffer`.
    pub buffer: usize,
    /// The bytes that hold the value. Empty for a value that the analysis worked out.
    pub range: Range<usize>,
    /// The depth in the detail tree, where layers are at 0.
    pub depth: u8,
    /// A line to show in place of the label and value.
    pub text: Option<Arguments<'a>>,
    /// Filters can use it, but the tree leaves it out because it repeats another line.
    pub is_hidden: bool,
}

/// Receives the fields of a frame, and keeps those that it needs.
pub(crate) trait FieldSink {
    /// Whether any field of this protocol or section is needed. A walker may add unwanted fields all the same.
    fn wants(&self, _protocol: &str) -> bool {
        true
    }
    /// Whether this field is needed. Walkers ask only about fields that are costly to work out.
    fn wants_field(&self, _field: &'static Field) -> bool {
        true
    }
    /// Whether this field was asked for by name. A sink that takes every field has asked for none.
    fn names_field(&self, _field: &'static Field) -> bool {
        false
    }
    /// The [`Field::bit`]s of the fields that it needs. Most other fields are then skipped at little cost, though
    /// protocols never are.
    fn wanted_bits(&self) -> u64 {
        u64::MAX
    }
    /// Receives the next field, in the order of the detail tree.
    fn on_field(&mut self, occurrence: FieldOccurrence);
    /// Registers bytes that later fields refer to, such as the frame or a reassembled message, and numbers them. A
    /// sink that keeps no places may give every buffer the same number.
    fn add_buffer(&mut self, _name: &'static str, _bytes: &[u8]) -> usize {
        0
    }
}

/// Adds fields to a sink, for one run of bytes and at one depth of the detail tree.
pub(crate) struct FieldWriter<'s, 'a> {
    sink: &'s mut dyn FieldSink,
    wanted_bits: u64,
    /// The bytes being walked. Every range that a method takes counts from their start.
    pub data: &'a [u8],
    /// The sink's number for the buffer that holds `data`.
    buffer: usize,
    /// Where `data` starts in that buffer.
    offset: usize,
    depth: u8,
}

impl<'s, 'a> FieldWriter<'s, 'a> {
    /// A writer for a whole frame, at the top of the tree.
    pub(crate) fn new(sink: &'s mut dyn FieldSink, frame: &'a [u8]) -> Self {
        let buffer = sink.add_buffer("Frame", frame);
        FieldWriter { wanted_bits: sink.wanted_bits(), sink, data: frame, buffer, offset: 0, depth: 0 }
    }

    /// Whether the sink needs any field of this protocol or section.
    pub(crate) fn wants(&self, protocol: &str) -> bool {
        self.sink.wants(protocol)
    }

    /// Whether the sink needs this field.
    pub(crate) fn wants_field(&self, field: &'static Field) -> bool {
        self.sink.wants_field(field)
    }

    /// Whether the sink asked for this field by name. A field that only repeats others at length is added only then.
    pub(crate) fn names_field(&self, field: &'static Field) -> bool {
        self.sink.names_field(field)
    }

    /// A writer for the captured part of `range`.
    pub(crate) fn within(&mut self, range: Range<usize>) -> FieldWriter<'_, 'a> {
        let offset = self.offset + range.start;
        let data = Reader::within(self.data, range).bytes();
        FieldWriter { sink: self.sink, data, offset, ..*self }
    }

    /// A writer for bytes that are not in the frame, such as a reassembled message. The hex view calls them `name`.
    pub(crate) fn in_new_buffer<'b>(&mut self, name: &'static str, data: &'b [u8]) -> FieldWriter<'_, 'b> {
        let buffer = self.add_buffer(name, data);
        self.in_buffer(buffer, data)
    }

    /// Registers bytes that several messages share, and returns the number to pass to [`Self::in_buffer`].
    pub(crate) fn add_buffer(&mut self, name: &'static str, data: &[u8]) -> usize {
        self.sink.add_buffer(name, data)
    }

    /// A writer for `data`, which [`Self::add_buffer`] registered as `buffer`.
    pub(crate) fn in_buffer<'b>(&mut self, buffer: usize, data: &'b [u8]) -> FieldWriter<'_, 'b> {
        FieldWriter {
            sink: self.sink,
            wanted_bits: self.wanted_bits,
            data,
            buffer,
            offset: 0,
            depth: self.depth,
        }
    }

    /// A writer for the children of the field that was added last.
    pub(crate) fn children(&mut self) -> FieldWriter<'_, 'a> {
        let depth = self.depth + 1;
        FieldWriter { sink: self.sink, depth, ..*self }
    }

    /// Adds a value that the caller has read from `range`.
    pub(crate) fn add<'v>(
        &mut self,
        field: &'static Field,
        range: Range<usize>,
        value: impl Into<Value<'v>>,
    ) {
        self.emit(field, range, value.into(), TreeLine::LabelAndValue);
    }

    /// Adds a value that filters and columns can use, but that the tree does not show.
    pub(crate) fn add_hidden<'v>(&mut self, field: &'static Field, value: impl Into<Value<'v>>) {
        self.emit(field, NO_BYTES, value.into(), TreeLine::Hidden);
    }

    /// Adds a value that was worked out, and that no bytes hold.
    pub(crate) fn add_derived<'v>(&mut self, field: &'static Field, value: impl Into<Value<'v>>) {
        self.add(field, NO_BYTES, value);
    }

    /// Adds a value that was worked out, unless it is `None`.
    pub(crate) fn add_derived_if_some<'v>(
        &mut self,
        field: &'static Field,
        value: Option<impl Into<Value<'v>>>,
    ) {
        if let Some(value) = value {
            self.add_derived(field, value);
        }
    }

    /// Reads a value from `range` and adds it, if all of the range was captured.
    pub(crate) fn read(&mut self, field: &'static Field, range: Range<usize>) {
        self.read_masked(field, range, NO_MASK);
    }

    /// Reads and adds a field from the next `width` bytes of `reader`, and returns those bytes as a number.
    pub(crate) fn read_next(
        &mut self,
        field: &'static Field,
        reader: &mut Reader,
        width: usize,
    ) -> Option<u64> {
        let part = reader.take(width)?;
        self.read(field, part.range());
        Some(uint(part.bytes()))
    }

    /// Reads and adds fields whose definitions give their place in the header, as far as they were captured.
    pub(crate) fn read_fixed(&mut self, fields: &[&'static Field]) {
        for &field in fields {
            if let Some(range) = &field.fixed_range {
                self.read_masked(field, range.clone(), field.mask);
            }
        }
    }

    /// Adds a value that the tree shows as `text`, and returns a writer for its children.
    pub(crate) fn add_subtree<'v>(
        &mut self,
        field: &'static Field,
        range: Range<usize>,
        value: impl Into<Value<'v>>,
        text: Arguments,
    ) -> FieldWriter<'_, 'a> {
        self.emit(field, range, value.into(), TreeLine::Text(text));
        self.children()
    }

    /// Reads a value from `range`, adds it with `text` as its line in the tree, and returns a writer for its children.
    ///
    /// For a protocol, `range` is its header, and its value runs on to the end of the data.
    pub(crate) fn read_subtree(
        &mut self,
        field: &'static Field,
        range: Range<usize>,
        text: Arguments,
    ) -> FieldWriter<'_, 'a> {
        let value_end = if field.field_type == FieldType::Protocol { self.data.len() } else { range.end };
        let bytes = Reader::within(self.data, range.start..value_end).bytes();
        let value = field.read(bytes, NO_MASK).unwrap_or(Value::Present);
        self.add_subtree(field, range, value, text)
    }

    #[inline]
    fn read_masked(&mut self, field: &'static Field, range: Range<usize>, mask: u64) {
        if self.may_want(field)
            && let Some(bytes) = self.data.get(range.clone())
            && let Some(value) = field.read(bytes, mask)
        {
            self.add(field, range, value);
        }
    }

    #[inline(always)]
    fn may_want(&self, field: &'static Field) -> bool {
        let bits = field.bit() | field.alias.map_or(0, Field::bit);
        bits & self.wanted_bits != 0 || field.field_type == FieldType::Protocol
    }

    #[inline]
    fn emit(&mut self, field: &'static Field, range: Range<usize>, value: Value, line: TreeLine) {
        if self.may_want(field) {
            self.pass_to_sink(field, range, value, line);
        }
    }

    /// Passes a value to the sink, first under the field's alias if it has one.
    fn pass_to_sink(&mut self, field: &'static Field, range: Range<usize>, value: Value, line: TreeLine) {
        let buffer = self.buffer;
        let depth = self.depth + u8::from(field.is_nested);
        let captured_end = range.end.min(self.data.len()).max(range.start);
        let range = self.offset + range.start..self.offset + captured_end;
        if let Some(alias) = field.alias {
            self.sink.on_field(FieldOccurrence {
                field: alias,
                value: value.clone(),
                buffer,
                range: range.clone(),
                depth,
                text: None,
                is_hidden: true,
            });
        }
        let is_hidden = matches!(line, TreeLine::Hidden);
        let text = match line {
            TreeLine::Text(text) => Some(text),
            TreeLine::LabelAndValue | TreeLine::Hidden => None,
        };
        self.sink.on_field(FieldOccurrence { field, value, buffer, range, depth, text, is_hidden });
    }
}

/// How the detail tree shows a value.
enum TreeLine<'a> {
    LabelAndValue,
    Text(Arguments<'a>),
    Hidden,
}
