//! One frame taken apart: all of it to scale, and then each layer as a box inside the one that carries it.
//!
//! A header is drawn as its RFC draws it, four bytes to a row. The fields of a message are listed.

use std::ops::Range;

use super::canvas::{Area, Canvas, Paint, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, cuts};
use crate::view::{FrameLayers, LayerBox, LayerField, LayerRole};

const BYTES_PER_ROW: usize = 4;
/// A longer header has its fields listed. This is the longest that IPv4 and TCP can have, and a little more.
const LONGEST_GRID: usize = 64;
/// The space inside each edge of a box.
const PADDING: f64 = 7.0;
/// Boxes stop nesting at this depth, which only tunnels reach.
const DEEPEST: usize = 6;
/// The column of offsets, which holds as much as "1460–1513".
const OFFSETS_WIDTH: f64 = 78.0;
const NEXT_LAYER_EDGE: f64 = 2.5;

pub(super) fn draw(frame: &FrameLayers) -> Drawing {
    let anatomy = &frame.anatomy;
    let mut canvas = Canvas::default();
    cuts::rows_over_axis(&mut canvas, std::slice::from_ref(&anatomy.whole), "Offset in the frame");
    canvas.bottom += 2.0 * PADDING;

    let mut open = Vec::new();
    for layer in &anatomy.boxes {
        open.push(open_box(&mut canvas, layer, open.len()));
        if layer.role == LayerRole::Payload || open.len() > DEEPEST {
            close_box(&mut canvas, &mut open);
        }
    }
    while !open.is_empty() {
        close_box(&mut canvas, &mut open);
    }
    if anatomy.boxes.iter().flat_map(|layer| &layer.fields).any(|field| field.next_layer.is_some()) {
        legend(&mut canvas, [(Sample::Box(next_layer_paint()), "The field that names the next layer")]);
    }

    let how_to_read = format!(
        "A header has {BYTES_PER_ROW} bytes to a row, and fields that share a byte share a box. The numbers on the \
         left are offsets in the frame."
    );
    Drawing {
        kind: "layers",
        title: format!("Frame {}", frame.frame),
        captions: vec![anatomy.summary.clone(), how_to_read],
        description: format!("Each layer inside the one that carries it. {}.", anatomy.whole.sum()),
        canvas,
    }
}

fn next_layer_paint() -> Paint {
    Paint::Stroke(Color::INK, NEXT_LAYER_EDGE)
}

/// A box whose lower edge is yet to be drawn.
struct OpenBox {
    /// Its height is not known yet.
    area: Area,
    color: Color,
}

/// Draws a layer's title and fields, inside `depth` other boxes.
fn open_box(canvas: &mut Canvas, layer: &LayerBox, depth: usize) -> OpenBox {
    let color = layer.role.into();
    let inset = depth as f64 * PADDING;
    let area = Area { left: inset, top: canvas.bottom, width: WIDTH - 2.0 * inset, height: 0.0 };
    let inside = Area { left: area.left + PADDING, width: area.width - 2.0 * PADDING, ..area };

    let font = Font::BODY.colored(Color::PAPER);
    let title = font.bold().wrap(&layer.title, inside.width - font.width(&layer.size) - PADDING);
    let band = Area { height: font.height(&title) + PADDING, ..area };
    canvas.rectangle(band, Paint::Solid(color));
    canvas.lines((inside.left, area.top + PADDING / 2.0), font.bold(), &title);
    canvas.text((inside.right(), area.top + PADDING / 2.0), font.flush_right(), &layer.size);

    let meaning = Font::NOTE.wrap(layer.meaning, inside.width);
    canvas.lines((inside.left, band.bottom() + PADDING / 2.0), Font::NOTE, &meaning);
    canvas.bottom = band.bottom() + Font::NOTE.height(&meaning) + PADDING;

    match &layer.header {
        Some(header) if header.len() <= LONGEST_GRID => grid(canvas, layer, header, inside),
        _ => list(canvas, layer, inside),
    }
    canvas.bottom += PADDING;
    OpenBox { area, color }
}

/// Draws the edge of the innermost open box.
fn close_box(canvas: &mut Canvas, open: &mut Vec<OpenBox>) {
    let Some(OpenBox { area, color }) = open.pop() else { return };
    canvas.rectangle(Area { height: canvas.bottom - area.top, ..area }, Paint::Stroke(color, 1.5));
    canvas.bottom += PADDING;
}

/// Draws each field on a line of its own, after its offsets.
fn list(canvas: &mut Canvas, layer: &LayerBox, inside: Area) {
    for field in &layer.fields {
        let font = if field.next_layer.is_some() { Font::SMALL.bold() } else { Font::SMALL };
        let lines = font.wrap(&field_text(field), inside.width - OFFSETS_WIDTH);
        canvas.text((inside.left, canvas.bottom), Font::NOTE, &field.offsets());
        canvas.lines((inside.left + OFFSETS_WIDTH, canvas.bottom), font, &lines);
        canvas.bottom += font.height(&lines) + 2.0;
    }
    if layer.omitted_fields > 0 {
        let remark = format!("… and {} more", layer.omitted_fields);
        canvas.text((inside.left + OFFSETS_WIDTH, canvas.bottom), Font::NOTE, &remark);
        canvas.bottom += Font::NOTE.line_height();
    }
}

fn field_text(field: &LayerField) -> String {
    match &field.next_layer {
        Some(name) if !field.text.contains(name) => format!("{} ({name})", field.text),
        _ => field.text.clone(),
    }
}

/// Bytes of a header that are drawn as one shape: a field, or several that share bytes.
struct Cell<'a> {
    /// Counted from the start of the header.
    bytes: Range<usize>,
    fields: Vec<&'a LayerField>,
}

impl Cell<'_> {
    /// Its bytes in each row that it reaches.
    fn pieces(&self) -> Vec<Range<usize>> {
        let rows = self.bytes.start / BYTES_PER_ROW..self.bytes.end.div_ceil(BYTES_PER_ROW);
        let piece =
            |row| self.bytes.start.max(row * BYTES_PER_ROW)..self.bytes.end.min((row + 1) * BYTES_PER_ROW);
        rows.map(piece).collect()
    }

    /// The first of its widest pieces, which holds its text.
    fn labelled_piece(&self) -> Range<usize> {
        self.pieces().into_iter().rev().max_by_key(Range::len).unwrap_or_default()
    }

    fn names_next_layer(&self) -> bool {
        self.fields.iter().any(|field| field.next_layer.is_some())
    }

    fn font(&self) -> Font {
        if self.names_next_layer() { Font::SMALL.centred().bold() } else { Font::SMALL.centred() }
    }

    fn lines(&self, byte_width: f64) -> Vec<String> {
        let width = self.labelled_piece().len() as f64 * byte_width - PADDING;
        self.fields.iter().flat_map(|field| self.font().wrap(&field_text(field), width)).collect()
    }
}

/// The cells of the fields that lie within `header`, in order.
fn cells<'a>(fields: &'a [LayerField], header: &Range<usize>) -> Vec<Cell<'a>> {
    let is_within = |field: &&LayerField| header.start <= field.bytes.start && field.bytes.end <= header.end;
    let mut fields: Vec<_> = fields.iter().filter(is_within).collect();
    fields.sort_by_key(|field| field.bytes.start);
    let mut cells: Vec<Cell> = Vec::new();
    for field in fields {
        let bytes = field.bytes.start - header.start..field.bytes.end - header.start;
        match cells.last_mut() {
            Some(last) if bytes.start < last.bytes.end => {
                last.bytes.end = last.bytes.end.max(bytes.end);
                last.fields.push(field);
            }
            _ => cells.push(Cell { bytes, fields: vec![field] }),
        }
    }
    cells
}

/// Draws a header's fields to scale, in rows that are as high as their text needs.
fn grid(canvas: &mut Canvas, layer: &LayerBox, header: &Range<usize>, inside: Area) {
    const OFFSET_WIDTH: f64 = 34.0;
    let left = inside.left + OFFSET_WIDTH;
    let byte_width = (inside.right() - left) / BYTES_PER_ROW as f64;
    let line_height = Font::SMALL.line_height();
    let cells = cells(&layer.fields, header);

    let mut heights = vec![line_height + PADDING; header.len().div_ceil(BYTES_PER_ROW)];
    for cell in &cells {
        let height = &mut heights[cell.labelled_piece().start / BYTES_PER_ROW];
        *height = height.max(Font::SMALL.height(&cell.lines(byte_width)) + PADDING);
    }
    let mut tops = Vec::new();
    for (row, height) in heights.iter().enumerate() {
        let offset = header.start + row * BYTES_PER_ROW;
        let position = (left - PADDING, canvas.bottom + (height - line_height) / 2.0);
        canvas.text(position, Font::NOTE.flush_right(), &offset.to_string());
        tops.push(canvas.bottom);
        canvas.bottom += height;
    }
    let area_of = |piece: &Range<usize>| Area {
        left: left + (piece.start % BYTES_PER_ROW) as f64 * byte_width,
        top: tops[piece.start / BYTES_PER_ROW],
        width: piece.len() as f64 * byte_width,
        height: heights[piece.start / BYTES_PER_ROW],
    };

    let color = layer.role.into();
    for cell in &cells {
        let areas: Vec<_> = cell.pieces().iter().map(area_of).collect();
        canvas.polygon(&outline(&areas), Paint::Edged(color));
        // A field of a row's length or less that runs over the end of a row leaves two pieces that do not touch.
        if cell.bytes.len() <= BYTES_PER_ROW {
            for piece in cell.pieces().iter().filter(|&piece| *piece != cell.labelled_piece()) {
                let remark = if piece.start == cell.bytes.start { "(goes on below)" } else { "(continued)" };
                canvas.text_within(area_of(piece), Font::NOTE, remark);
            }
        }
        let area = area_of(&cell.labelled_piece());
        let lines = cell.lines(byte_width);
        canvas.lines(
            (area.centre(), area.top + (area.height - Font::SMALL.height(&lines)) / 2.0),
            cell.font(),
            &lines,
        );
    }
    // Last, so that no neighbour's edge is drawn over it.
    for cell in cells.iter().filter(|cell| cell.names_next_layer()) {
        let areas: Vec<_> = cell.pieces().iter().map(area_of).collect();
        canvas.polygon(&outline(&areas), next_layer_paint());
    }
}

/// The corners of the shape that `areas` make, each of which lies under the one before.
fn outline(areas: &[Area]) -> Vec<(f64, f64)> {
    let down = areas.iter().flat_map(|area| [(area.right(), area.top), (area.right(), area.bottom())]);
    let up = areas.iter().rev().flat_map(|area| [(area.left, area.bottom()), (area.left, area.top)]);
    down.chain(up).collect()
}
