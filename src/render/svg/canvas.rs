//! The shapes that drawings are made of. This is the only place where their markup is written.

use std::fmt::Write;

use maud::{Markup, PreEscaped, html};

use super::Color;
use super::font::{Anchor, Font, safe};

/// The width of every drawing in pixels, before a browser scales it.
pub(super) const WIDTH: f64 = 800.0;
/// The opacity of a fill that text must be readable on.
const TINT: f64 = 0.13;

/// A position in pixels: right from the left edge, and down from the top.
pub(super) type Position = (f64, f64);

/// An upright rectangle, in pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Area {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub(super) fn right(self) -> f64 {
        self.left + self.width
    }

    pub(super) fn bottom(self) -> f64 {
        self.top + self.height
    }

    pub(super) fn centre(self) -> f64 {
        self.left + self.width / 2.0
    }
}

/// How a shape is coloured.
#[derive(Clone, Copy, Debug)]
pub(super) enum Paint {
    Solid(Color),
    /// A pale fill.
    Tint(Color),
    /// A pale fill with an edge.
    Edged(Color),
    /// A line of this width.
    Stroke(Color, f64),
    /// A broken line of this width.
    Dashed(Color, f64),
}

impl Paint {
    fn attributes(self) -> String {
        match self {
            Paint::Solid(Color { hex, .. }) => format!(r#"fill="{hex}""#),
            Paint::Tint(Color { hex, .. }) => format!(r#"fill="{hex}" fill-opacity="{TINT}""#),
            Paint::Edged(color) => format!(r#"{} stroke="{}""#, Paint::Tint(color).attributes(), color.hex),
            Paint::Stroke(Color { hex, .. }, width) => {
                format!(r#"fill="none" stroke="{hex}" stroke-width="{width}" stroke-linejoin="round""#)
            }
            Paint::Dashed(color, width) => {
                format!(r#"{} stroke-dasharray="6 4""#, Paint::Stroke(color, width).attributes())
            }
        }
    }
}

/// A drawing of [`WIDTH`] that grows downwards.
#[derive(Default)]
pub(super) struct Canvas {
    markup: String,
    /// Where the next part starts, and at the end the height of the drawing.
    pub bottom: f64,
}

/// A number of pixels, to a tenth.
pub(super) fn px(pixels: f64) -> String {
    // The cast also makes a number of what is none.
    (f64::from((pixels * 10.0).round() as i32) / 10.0).to_string()
}

fn point_list(corners: &[Position]) -> String {
    let mut points: Vec<_> = corners.iter().map(|&(x, y)| format!("{},{}", px(x), px(y))).collect();
    points.dedup();
    points.join(" ")
}

impl Canvas {
    pub(super) fn markup(&self) -> PreEscaped<&str> {
        PreEscaped(&self.markup)
    }

    /// Adds an element whose `geometry` holds only numbers, and so needs no escaping.
    fn shape(&mut self, element: &str, geometry: &str, paint: Paint) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.markup, "<{element} {geometry} {}/>", paint.attributes());
    }

    fn push(&mut self, markup: Markup) {
        self.markup += &markup.0;
        self.markup.push('\n');
    }

    pub(super) fn rectangle(&mut self, area: Area, paint: Paint) {
        let [x, y, width, height] = [area.left, area.top, area.width.max(0.0), area.height.max(0.0)].map(px);
        self.shape("rect", &format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#), paint);
    }

    pub(super) fn line(&mut self, corners: &[Position], paint: Paint) {
        self.shape("polyline", &format!(r#"points="{}""#, point_list(corners)), paint);
    }

    pub(super) fn polygon(&mut self, corners: &[Position], paint: Paint) {
        self.shape("polygon", &format!(r#"points="{}""#, point_list(corners)), paint);
    }

    /// Draws many straight strokes as one element, which keeps the file small.
    pub(super) fn strokes(&mut self, strokes: impl IntoIterator<Item = [Position; 2]>, paint: Paint) {
        let path: String = strokes.into_iter().map(|ends| format!("M{}", point_list(&ends))).collect();
        if !path.is_empty() {
            self.shape("path", &format!(r#"d="{path}""#), paint);
        }
    }

    /// Draws circles that share their paint.
    pub(super) fn circles(&mut self, centres: &[Position], radius: f64, paint: Paint) {
        let _ = writeln!(self.markup, "<g {}>", paint.attributes());
        for &(x, y) in centres {
            let _ = writeln!(self.markup, r#"<circle cx="{}" cy="{}" r="{radius}"/>"#, px(x), px(y));
        }
        self.markup += "</g>\n";
    }

    /// Draws an × at each of `centres`.
    pub(super) fn crosses(&mut self, centres: &[Position], color: Color) {
        const ARM: f64 = 4.0;
        let cross = |&(x, y): &Position| [-ARM, ARM].map(|rise| [(x - ARM, y - rise), (x + ARM, y + rise)]);
        self.strokes(centres.iter().flat_map(cross), Paint::Stroke(color, 2.0));
    }

    /// Draws one line of text, whose top is at `y`.
    pub(super) fn text(&mut self, (x, y): Position, font: Font, text: &str) {
        if text.is_empty() {
            return;
        }
        let anchor = match font.anchor {
            Anchor::Start => None,
            Anchor::Middle => Some("middle"),
            Anchor::End => Some("end"),
        };
        self.push(html! {
            text x=(px(x)) y=(px(y + font.size)) font-size=(px(font.size)) font-weight=[font.is_bold.then_some("bold")]
                text-anchor=[anchor] fill=(font.color.hex) { (safe(text)) }
        });
    }

    /// Draws `lines` downwards from `y`.
    pub(super) fn lines(&mut self, (x, y): Position, font: Font, lines: &[String]) {
        for (index, line) in lines.iter().enumerate() {
            self.text((x, y + index as f64 * font.line_height()), font, line);
        }
    }

    /// Draws `lines` turned to read upwards, from the left edge and about the height `middle`.
    pub(super) fn upright_lines(&mut self, middle: f64, font: Font, lines: &[String]) {
        let mut turned = Canvas::default();
        turned.lines((-middle, 0.0), font.centred(), lines);
        self.push(html! { g transform="rotate(-90)" { (turned.markup()) } });
    }

    /// Draws `text` in the middle of `area`, and says whether it fits. If not, it draws nothing.
    pub(super) fn text_within(&mut self, area: Area, font: Font, text: &str) -> bool {
        let fits = font.width(text) + 2.0 <= area.width;
        if fits {
            self.text(
                (area.centre(), area.top + (area.height - font.line_height()) / 2.0),
                font.centred(),
                text,
            );
        }
        fits
    }

    /// Adds wrapped text below what is there, across the whole width.
    pub(super) fn paragraph(&mut self, font: Font, text: &str) {
        let lines = font.wrap(text, WIDTH);
        self.lines((0.0, self.bottom), font, &lines);
        self.bottom += font.height(&lines);
    }

    /// Adds `other` below what is there.
    pub(super) fn append(&mut self, other: &Canvas) {
        self.push(html! { g transform={ "translate(0 " (px(self.bottom)) ")" } { "\n" (other.markup()) } });
        self.bottom += other.bottom;
    }
}
