//! Scales from values to pixels, and the axis along the bottom of a drawing.

use std::ops::Range;

use super::Color;
use super::canvas::{Area, Canvas, Paint, WIDTH};
use super::font::Font;
use crate::base::amount::Unit;
use crate::render::text::diagram::ticks;
use crate::view::Hue;

/// The pixels that a mark of a horizontal axis needs, with the space around its label.
const PIXELS_PER_TICK: f64 = 70.0;
const TICK_LENGTH: f64 = 4.0;

/// Places a range of values on a range of pixels.
#[derive(Clone, Debug)]
pub(super) struct Scale {
    /// Never empty.
    pub values: Range<f64>,
    pub pixels: Range<f64>,
}

impl Scale {
    /// The scale on which `values` run across `area`.
    pub(super) fn across(area: Area, values: Range<f64>) -> Scale {
        Scale { values, pixels: area.left..area.right() }
    }

    /// A value beyond the scale is put at its end.
    pub(super) fn pixel(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share.clamp(0.0, 1.0) * (self.pixels.end - self.pixels.start)
    }
}

/// How the line of an axis is drawn.
pub(super) fn axis_paint() -> Paint {
    Paint::Stroke(Hue::Grey.into(), 1.0)
}

/// Draws the axis under `area` with its title, and a grid behind what is drawn there later. The canvas then ends
/// below the title.
pub(super) fn bottom_axis(canvas: &mut Canvas, area: Area, scale: &Scale, unit: Unit, title: &str) {
    let font = Font::NOTE.centred();
    let mut marked = Vec::new();
    let mut free_from = 0.0;
    for tick in ticks(unit, &scale.values, (area.width / PIXELS_PER_TICK) as u16) {
        let x = scale.pixel(tick.value);
        let half_width = font.width(&tick.label) / 2.0;
        // A label at either end moves inwards, to stay in the picture.
        let centre = x.min(WIDTH - half_width).max(half_width);
        if centre - half_width >= free_from {
            canvas.text((centre, area.bottom() + TICK_LENGTH + 1.0), font, &tick.label);
            free_from = centre + half_width + TICK_LENGTH;
        }
        marked.push(x);
    }
    let grid = marked.iter().map(|&x| [(x, area.top), (x, area.bottom())]);
    canvas.strokes(grid, Paint::Stroke(Color::GRID, 1.0));
    let marks = marked.iter().map(|&x| [(x, area.bottom()), (x, area.bottom() + TICK_LENGTH)]);
    let line = [(area.left, area.bottom()), (area.right(), area.bottom())];
    canvas.strokes(marks.chain([line]), axis_paint());

    let title_top = area.bottom() + 2.0 * TICK_LENGTH + font.line_height();
    let lines = Font::BODY.wrap(title, area.width);
    canvas.lines((area.centre(), title_top), Font::BODY.centred(), &lines);
    canvas.bottom = title_top + Font::BODY.height(&lines);
}
