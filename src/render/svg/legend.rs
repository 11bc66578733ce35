//! The legend under a drawing.

use super::Color;
use super::canvas::{Area, Canvas, Paint, Position, WIDTH};
use super::font::Font;

const SAMPLE_WIDTH: f64 = 18.0;
/// From the left of a sample to its label.
const LABEL_INDENT: f64 = SAMPLE_WIDTH + 6.0;
const ENTRY_GAP: f64 = 14.0;
const SPACE_ABOVE: f64 = 10.0;

/// How something is drawn, in a drawing and in its legend.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sample {
    Box(Paint),
    Line(Paint),
    /// A dot of this radius.
    Dot(Color, f64),
    Ring(Color),
    Cross(Color),
    Plus(Color),
}

impl Sample {
    /// Draws the sample about each of `centres`.
    pub(super) fn draw(self, canvas: &mut Canvas, centres: &[Position]) {
        const HALF: f64 = SAMPLE_WIDTH / 2.0;
        const ARM: f64 = 3.5;
        match self {
            Sample::Box(paint) => {
                for &(x, y) in centres {
                    let area = Area { left: x - HALF, top: y - 5.0, width: SAMPLE_WIDTH, height: 10.0 };
                    canvas.rectangle(area, paint);
                }
            }
            Sample::Line(paint) => {
                canvas.strokes(centres.iter().map(|&(x, y)| [(x - HALF, y), (x + HALF, y)]), paint)
            }
            Sample::Dot(color, radius) => canvas.circles(centres, radius, Paint::Solid(color)),
            Sample::Ring(color) => canvas.circles(centres, 4.0, Paint::Stroke(color, 2.0)),
            Sample::Cross(color) => canvas.crosses(centres, color),
            Sample::Plus(color) => {
                let plus = |&(x, y): &Position| [[(x - ARM, y), (x + ARM, y)], [(x, y - ARM), (x, y + ARM)]];
                canvas.strokes(centres.iter().flat_map(plus), Paint::Stroke(color, 1.5));
            }
        }
    }
}

/// Adds each sample with its label below what `canvas` holds, on as many lines as that takes.
pub(super) fn legend(canvas: &mut Canvas, entries: impl IntoIterator<Item = (Sample, impl AsRef<str>)>) {
    let font = Font::SMALL;
    let mut top = canvas.bottom + SPACE_ABOVE;
    let mut left = 0.0;
    for (sample, label) in entries {
        let lines = font.wrap(label.as_ref(), WIDTH - LABEL_INDENT);
        let width = LABEL_INDENT + font.widest(&lines);
        if left > 0.0 && left + width > WIDTH {
            top = canvas.bottom + 2.0;
            left = 0.0;
        }
        sample.draw(canvas, &[(left + SAMPLE_WIDTH / 2.0, top + font.line_height() / 2.0)]);
        canvas.lines((left + LABEL_INDENT, top), font, &lines);
        canvas.bottom = canvas.bottom.max(top + font.height(&lines).max(font.line_height()));
        left += width + ENTRY_GAP;
    }
}
