//! Bytes cut into pieces, drawn to scale: the same bytes as each stage cut them, or a frame's layers.

use super::axis::{Scale, bottom_axis};
use super::canvas::{Area, Canvas, Paint, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, listed};
use crate::base::amount::Unit;
use crate::base::text::counted;
use crate::view::{CutRow, Cuts, Hue, LayerRole};

/// Narrower pieces could not be told apart, so neighbours among them share a box.
const NARROWEST_PIECE: f64 = 3.0;
/// The colour of pieces that are no layers, which no layer has.
const PLAIN_HUE: Hue = Hue::Teal;
const ROW_GAP: f64 = 10.0;
const PLAIN_HEIGHT: f64 = 22.0;
/// Room for a layer's name above its size.
const NAMED_HEIGHT: f64 = 40.0;

/// `None` if there are no rows.
pub(super) fn draw(cuts: &Cuts) -> Option<Drawing> {
    if cuts.rows.is_empty() {
        return None;
    }
    let mut canvas = Canvas::default();
    rows_over_axis(&mut canvas, &cuts.rows, "Bytes");
    let in_words = |row: &CutRow| format!("{}: {}", row.bar.label, row.sum());
    Some(Drawing {
        kind: "cuts",
        title: cuts.title.clone(),
        captions: vec![
            "Each box is as wide as its bytes, and gives their number where that fits.".to_owned(),
        ],
        description: format!("Bytes cut into pieces. {}.", listed(cuts.rows.iter().map(in_words))),
        canvas,
    })
}

/// Draws `rows` on an empty canvas, with their axis and their legend.
pub(super) fn rows_over_axis(canvas: &mut Canvas, rows: &[CutRow], axis_title: &str) {
    let longest = rows.iter().filter_map(|row| row.bar.total()).fold(1.0, f64::max);
    let scale = Scale { values: 0.0..longest, pixels: 0.0..WIDTH };
    let mut has_merged_pieces = false;
    for row in rows {
        heading(canvas, row);
        has_merged_pieces |= boxes(canvas, row, &scale);
        canvas.bottom += ROW_GAP;
    }
    // A grid would run through the headings, so the axis has an area of no height.
    let area = Area { left: 0.0, top: canvas.bottom, width: WIDTH, height: 0.0 };
    bottom_axis(canvas, area, &scale, Unit::Size, axis_title);

    let mut entries = Vec::new();
    for role in LayerRole::ALL {
        if rows.iter().flat_map(|row| &row.layers).any(|layer| layer.role == role) {
            entries.push((Sample::Box(Paint::Solid(role.into())), role.label()));
        }
    }
    if rows.iter().any(|row| row.layers.is_empty()) {
        entries.push((Sample::Box(Paint::Solid(PLAIN_HUE.into())), "One piece"));
    }
    if has_merged_pieces {
        entries.push((Sample::Box(Paint::Edged(PLAIN_HUE.into())), "Several pieces, too small to draw"));
    }
    legend(canvas, entries);
}

/// Draws a row's label, and its sum beside that or under it.
fn heading(canvas: &mut Canvas, row: &CutRow) {
    let font = Font::BODY.bold();
    let sum = row.sum();
    let share_a_line = font.width(&row.bar.label) + ROW_GAP + Font::NOTE.width(&sum) <= WIDTH;
    if share_a_line {
        canvas.text((0.0, canvas.bottom), font, &row.bar.label);
        canvas.text((WIDTH, canvas.bottom + 1.0), Font::NOTE.flush_right(), &sum);
        canvas.bottom += font.line_height();
    } else {
        canvas.paragraph(font, &row.bar.label);
        canvas.paragraph(Font::NOTE, &sum);
    }
    canvas.bottom += 2.0;
}

/// One part of a row, where it lies on the canvas.
struct Piece {
    index: usize,
    size: f64,
    left: f64,
    right: f64,
}

/// Adds the boxes of `row`, and says whether any stands for several pieces.
fn boxes(canvas: &mut Canvas, row: &CutRow, scale: &Scale) -> bool {
    let mut pieces = Vec::new();
    let mut start = 0.0;
    for (index, part) in row.bar.parts.iter().enumerate() {
        if let Some(size) = part.filter(|&size| size > 0.0) {
            pieces.push(Piece { index, size, left: scale.pixel(start), right: scale.pixel(start + size) });
            start += size;
        }
    }

    let is_named = !row.layers.is_empty();
    let height = if is_named { NAMED_HEIGHT } else { PLAIN_HEIGHT };
    let is_merged = |piece: &Piece| !is_named && piece.right - piece.left < NARROWEST_PIECE;
    let mut has_merged_pieces = false;
    for run in pieces.chunk_by(|a, b| is_merged(a) && is_merged(b)) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        // A pixel of paper shows each cut.
        let width = (last.right - first.left - 1.0).max(1.0);
        let area = Area { left: first.left, top: canvas.bottom, width, height };
        if run.len() == 1 {
            one_box(canvas, row, first, area);
        } else {
            canvas.rectangle(area, Paint::Edged(PLAIN_HUE.into()));
            canvas.text_within(area, Font::SMALL, &counted(run.len() as u64, "piece"));
            has_merged_pieces = true;
        }
    }
    canvas.bottom += height;
    has_merged_pieces
}

fn one_box(canvas: &mut Canvas, row: &CutRow, piece: &Piece, area: Area) {
    let font = Font::SMALL.colored(Color::PAPER);
    let size = Unit::Count.show(Some(piece.size));
    let Some(layer) = row.layers.get(piece.index) else {
        canvas.rectangle(area, Paint::Solid(PLAIN_HUE.into()));
        canvas.text_within(area, font, &size);
        return;
    };
    canvas.rectangle(area, Paint::Solid(layer.role.into()));
    let upper = Area { top: area.top + 4.0, height: font.line_height(), ..area };
    let has_name = canvas.text_within(upper, font.bold(), &layer.name);
    let rest = if has_name { Area { top: upper.bottom(), ..upper } } else { area };
    if !canvas.text_within(rest, font, &counted(piece.size as u64, "byte")) {
        canvas.text_within(rest, font, &size);
    }
}
