//! Rows of horizontal bars over one axis: waterfalls, shares and stacked figures.

use super::axis::{Scale, bottom_axis};
use super::canvas::{Area, Canvas, Paint, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, listed};
use crate::render::bar_rows::{BarRow, BarRows};

/// A longer label takes more lines.
const WIDEST_LABEL: f64 = 290.0;
const COLUMN_GAP: f64 = 12.0;
const BAR_HEIGHT: f64 = 18.0;
/// The space above and below each row's label.
const ROW_PADDING: f64 = 5.0;

/// `None` if there are no rows.
pub(super) fn draw(kind: &'static str, bars: &BarRows) -> Option<Drawing> {
    let font = Font::BODY;
    let figure_count = bars.rows.first()?.figures.len();
    let labels: Vec<_> = bars.rows.iter().map(|row| font.wrap(&row.label, WIDEST_LABEL)).collect();
    let row_height = |label: &[String]| font.height(label).max(font.line_height()) + 2.0 * ROW_PADDING;

    // Each column of figures is set flush right against its edge.
    let mut edge = font.widest(labels.iter().flatten());
    let mut figure_edges = Vec::new();
    for column in 0..figure_count {
        edge += COLUMN_GAP + font.widest(bars.rows.iter().filter_map(|row| row.figures.get(column)));
        figure_edges.push(edge);
    }
    let left = edge + COLUMN_GAP;
    let height = labels.iter().map(|label| row_height(label)).sum();
    let area = Area { left, top: 0.0, width: WIDTH - left, height };
    let scale = Scale::across(area, 0.0..bars.end);

    let mut canvas = Canvas::default();
    bottom_axis(&mut canvas, area, &scale, bars.unit, &bars.axis_title);
    let mut top = 0.0;
    for (row, label) in bars.rows.iter().zip(&labels) {
        let middle = top + row_height(label) / 2.0;
        canvas.lines((0.0, top + ROW_PADDING), font, label);
        for (figure, &edge) in row.figures.iter().zip(&figure_edges) {
            canvas.text((edge, middle - font.line_height() / 2.0), font.flush_right(), figure);
        }
        stripes(&mut canvas, row, &scale, middle);
        top += row_height(label);
    }
    legend(
        &mut canvas,
        bars.legend.iter().map(|(hue, name)| (Sample::Box(Paint::Solid((*hue).into())), name)),
    );

    let in_words =
        |row: &BarRow| format!("{}: {}", row.label, row.figures.first().map_or("", String::as_str));
    let description = format!("Bars. {}.", listed(bars.rows.iter().map(in_words)));
    Some(Drawing { kind, title: bars.title.clone(), captions: Vec::new(), description, canvas })
}

fn stripes(canvas: &mut Canvas, row: &BarRow, scale: &Scale, middle: f64) {
    for stripe in &row.stripes {
        let left = scale.pixel(stripe.start);
        // At least a pixel, so that it still shows.
        let width = (scale.pixel(stripe.start + stripe.length) - left).max(1.0);
        let area = Area { left, top: middle - BAR_HEIGHT / 2.0, width, height: BAR_HEIGHT };
        canvas.rectangle(area, Paint::Solid(stripe.hue.into()));
        // A lone stripe's size is the row's figure.
        if row.stripes.len() > 1 {
            canvas.text_within(area, Font::SMALL.colored(Color::PAPER), &stripe.detail);
        }
    }
}
