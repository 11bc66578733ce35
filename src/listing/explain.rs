//! One frame's encapsulation: each layer as a box inside the one that carries it.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{percent, shorten};
use crate::fields::{
    AnnotatedFrame, DATAGRAM_BUFFER, DetailNode, Dissected, FieldType, FramePart, StackLayer, Summary, Value,
};
use crate::render::page::{BOLD, DIM, PLAIN, Page, StyledText, styled};
use crate::render::text::diagram::layer_style;
use crate::trace::layers::role_of;

/// Long lists, such as cipher suites, are cut to this many lines.
const MAX_LINES: usize = 24;
/// The width of the column of byte offsets.
const OFFSET_COLUMNS: usize = 10;
/// The indent of what is said about a field, under its line.
const REMARK_INDENT: usize = OFFSET_COLUMNS + 2;
/// The columns that a box's two sides take: "│ " and " │".
const BORDER_COLUMNS: usize = 4;
/// The columns of a box's top edge that are neither its two labels nor the rule between them.
const TOP_EDGE_COLUMNS: usize = 8;
const SHORTEST_RULE: usize = 2;
/// Boxes stop nesting when one would be narrower than this.
const NARROWEST_BOX: usize = 44;

/// Writes a frame's summary, a box for each of its layers, and how much of it is overhead.
pub(crate) fn explain(page: &mut Page, view: AnnotatedFrame) {
    let Summary { source, destination, protocol, info, .. } = Summary::of(view);
    let number = view.annotations.number;
    page.paragraph(0, BOLD, &format!("Frame {number}: {source} → {destination}, {protocol} {info}"));
    page.blank();

    let frame = Dissected::of(view);
    let mut boxes = Boxes { page, open: Vec::new() };
    let mut depth_of_subframes = None;
    for index in frame.layers() {
        // The subframes of an A-MSDU lie side by side.
        if frame.tree.nodes[index].field.name == "wlan_aggregate" {
            let depth = *depth_of_subframes.get_or_insert(boxes.open.len());
            while boxes.open.len() > depth {
                boxes.close();
            }
        }
        draw_layer(&frame, index, &mut boxes);
    }
    while !boxes.open.is_empty() {
        boxes.close();
    }

    page.blank();
    write_overhead(page, &frame.parts, view.frame.data.len());
}

/// Opens the box of the layer at `index` in the tree, and leaves it open if the next layer belongs inside.
fn draw_layer(frame: &Dissected, index: usize, boxes: &mut Boxes) {
    let layer = &frame.tree.nodes[index];
    let role = frame.part_of(layer).map_or(StackLayer::Payload, |part| part.layer);
    boxes.open(layer_style(role_of(role)), &layer.text, &location(frame, layer));
    boxes.text(0, DIM, layer.field.meaning);

    let fields: Vec<_> = frame.tree.descendants(index).iter().filter(|node| is_worth_a_line(node)).collect();
    for (line, node) in fields.iter().enumerate().take(MAX_LINES) {
        boxes.field(node, frame.next_layer_named_by(node, layer));
        let meaning = frame.tree.meaning_of(node);
        let is_repeat = fields[..line]
            .iter()
            .any(|earlier| earlier.field == node.field && frame.tree.meaning_of(earlier) == meaning);
        if !is_repeat {
            boxes.text(REMARK_INDENT, DIM, meaning);
        }
    }
    if fields.len() > MAX_LINES {
        let omitted = fields.len() - MAX_LINES;
        boxes.text(OFFSET_COLUMNS, DIM, &format!("… and {omitted} more; `packets -V` shows all"));
    }
    if role == StackLayer::Payload || boxes.inner_width() < NARROWEST_BOX {
        boxes.close();
    }
}

/// Where a layer's bytes are, such as "bytes 14–33" or "120 bytes decrypted".
fn location(frame: &Dissected, layer: &DetailNode) -> String {
    if layer.range.is_empty() {
        String::new()
    } else if layer.buffer == Dissected::FRAME_BUFFER {
        format!("bytes {}", offsets(layer))
    } else {
        let buffer_name = frame.tree.buffers[layer.buffer].name;
        let origin = if buffer_name == DATAGRAM_BUFFER { "reassembled" } else { buffer_name };
        format!("{} bytes {}", layer.range.len(), origin.to_lowercase())
    }
}

/// The first and last byte of a node, such as "12–13".
fn offsets(node: &DetailNode) -> String {
    match node.range.len() {
        0 => String::new(),
        1 => node.range.start.to_string(),
        _ => format!("{}–{}", node.range.start, node.range.end - 1),
    }
}

/// True for fields that hold bytes of their own. Derived numbers, padding options and nested zeros, such as
/// clear flags, are left out.
fn is_worth_a_line(node: &DetailNode) -> bool {
    let is_nested_zero =
        node.depth > 1 && node.value == Value::Int(0) && node.field.field_type != FieldType::Text;
    // Kind 0 ends the list of options, and kind 1 is a no-operation.
    let is_padding = node.field.name == "tcp.option_kind" && matches!(node.value, Value::Int(0 | 1));
    // A raw sequence or ACK number has the same bytes as the relative one, which is shown.
    let is_raw_number = node.field.name.ends_with("_raw");
    !node.range.is_empty() && !is_nested_zero && !is_padding && !is_raw_number
}

/// Draws nested boxes on a page, a row at a time.
struct Boxes<'p> {
    page: &'p mut Page,
    /// The colours of the boxes that are open, outermost first.
    open: Vec<Style>,
}

impl Boxes<'_> {
    /// The columns inside the innermost box.
    fn inner_width(&self) -> usize {
        self.page.width.saturating_sub(BORDER_COLUMNS * self.open.len())
    }

    /// Writes `cells` between the sides of all the open boxes.
    fn row(&mut self, cells: Vec<(Style, String)>) {
        let used: usize = cells.iter().map(|(_, text)| text.width()).sum();
        let mut line: Vec<_> = self.open.iter().map(|&style| styled(style, "│ ")).collect();
        line.extend(cells.into_iter().map(|(style, text)| styled(style, text)));
        line.push(StyledText::from(" ".repeat(self.inner_width().saturating_sub(used))));
        line.extend(self.open.iter().rev().map(|&style| styled(style, " │")));
        self.page.line(line);
    }

    /// Wraps `text` inside the innermost box.
    fn text(&mut self, indent: usize, style: Style, text: &str) {
        for line in textwrap::wrap(text, self.inner_width().saturating_sub(indent).max(1)) {
            self.row(vec![(PLAIN, " ".repeat(indent)), (style, line.into_owned())]);
        }
    }

    /// Draws the top edge of a new box, with `title` at its left and `location` at its right.
    fn open(&mut self, style: Style, title: &str, location: &str) {
        let room = self.inner_width().saturating_sub(location.width() + TOP_EDGE_COLUMNS);
        let title = shorten(title, room.saturating_sub(SHORTEST_RULE)).into_owned();
        let rule = "─".repeat(room.saturating_sub(title.width()));
        self.row(vec![
            (style, "┌─ ".into()),
            (style.bold(), title),
            (style, format!(" {rule} {location} ─┐")),
        ]);
        self.open.push(style);
    }

    /// Draws the bottom edge of the innermost box.
    fn close(&mut self) {
        if let Some(style) = self.open.pop() {
            self.row(vec![(style, format!("└{}┘", "─".repeat(self.inner_width().saturating_sub(2))))]);
        }
    }

    /// Writes a field's line, and points it out if it names `next_layer`.
    fn field(&mut self, node: &DetailNode, next_layer: Option<&str>) {
        let pointer = next_layer.map(|name| format!("  ◀ names the next layer: {name}")).unwrap_or_default();
        let style = if next_layer.is_some() { BOLD } else { PLAIN };
        let text = shorten(&node.text, self.inner_width().saturating_sub(OFFSET_COLUMNS)).into_owned();
        let pointer_fits = OFFSET_COLUMNS + text.width() + pointer.width() <= self.inner_width();
        self.row(vec![
            (DIM, format!("{:OFFSET_COLUMNS$}", offsets(node))),
            (style, text),
            (style, if pointer_fits { pointer.clone() } else { String::new() }),
        ]);
        if !pointer_fits {
            self.text(REMARK_INDENT, style, pointer.trim_start());
        }
    }
}

/// Writes the sum of the layers' sizes, such as "14 + 20 + 32 + 77 = 143 bytes", and the share that is not payload.
fn write_overhead(page: &mut Page, parts: &[FramePart], captured_len: usize) {
    let total = parts.last().map_or(0, |last| last.range.end);
    let lengths: Vec<_> = parts.iter().map(|part| part.range.len().to_string()).collect();
    let names: Vec<_> = parts.iter().map(|part| &*part.name).collect();
    page.paragraph(0, BOLD, &format!("{} = {total} bytes ({})", lengths.join(" + "), names.join(" + ")));

    let payload: usize =
        parts.iter().filter(|part| part.layer == StackLayer::Payload).map(|part| part.range.len()).sum();
    let overhead = total - payload;
    let share = percent(overhead as f64 / total.max(1) as f64);
    let sentence =
        format!("Overhead: {overhead} of {total} bytes ({share}), to carry {payload} bytes of payload.");
    page.paragraph(0, PLAIN, &sentence);
    if captured_len < total {
        page.paragraph(0, PLAIN, &format!("The capture kept only the first {captured_len} bytes."));
    }
}
