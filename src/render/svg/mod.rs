//! Draws diagrams as SVG, for a file that stands alone or for the web page.
//!
//! A drawing runs nothing and refers to nothing outside itself. It is well-formed XML whatever its text, and its size
//! follows what it shows, not the capture.

mod axis;
mod bars;
mod canvas;
mod chart;
mod color;
mod cuts;
mod flights;
mod font;
mod gallery;
mod ladder;
mod layers;
mod legend;

use maud::{Markup, PreEscaped, html};

use self::canvas::{Canvas, WIDTH, px};
pub(super) use self::color::Color;
use self::font::{Font, safe};
pub(super) use self::gallery::Gallery;
pub(crate) use self::gallery::{Picture, is_picture_name};
use super::bar_rows::BarRows;
use crate::base::text::shorten;
use crate::view::Diagram;

/// How each file starts, by which a later run knows the pictures of an earlier one.
pub(crate) const FILE_START: &str =
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!-- Drawn by wirelab. -->\n";
/// The paper around a drawing in a file.
const MARGIN: f64 = 20.0;

/// A diagram that has been drawn, with the words that go with it.
pub(super) struct Drawing {
    /// What it is in a word, for a file's name.
    kind: &'static str,
    /// Empty if the heading above it says enough.
    pub title: String,
    /// How to read it. Any of them may be empty.
    pub captions: Vec<String>,
    /// What it shows, for a reader who cannot see it.
    description: String,
    canvas: Canvas,
}

impl Drawing {
    /// `None` if the diagram has nothing to show.
    pub(super) fn of(diagram: &Diagram) -> Option<Drawing> {
        match diagram {
            Diagram::Chart(chart) => chart::draw(chart),
            Diagram::Ladder(ladder) => ladder::draw(ladder),
            Diagram::Waterfall(waterfall) => bars::draw("waterfall", &BarRows::of_waterfall(waterfall)),
            Diagram::Bars(stacked) => bars::draw("bars", &BarRows::of_stacked(stacked)),
            Diagram::Shares(shares) => bars::draw("shares", &BarRows::of_shares(shares)),
            Diagram::Cuts(cuts) => cuts::draw(cuts),
            Diagram::Flights(map) => flights::draw(map),
            Diagram::Layers(frame) => Some(layers::draw(frame)),
        }
    }

    /// The drawing as an element of the web page, which sets its title and captions as text of its own.
    pub(super) fn element(&self) -> Markup {
        // Room for the half of an edge that lies outside its shape.
        const BLEED: f64 = 2.0;
        html! {
            svg viewBox=(view_box(&self.canvas, BLEED)) role="img" aria-label=(safe(&self.description))
                font-family=(font::FAMILY) { "\n" (self.canvas.markup()) }
        }
    }

    /// The drawing as a file, on paper of its own, under `title` and `subtitle` and above its captions.
    fn file(&self, title: &str, subtitle: &str) -> String {
        const GAP: f64 = 12.0;
        let mut sheet = Canvas::default();
        sheet.paragraph(Font::TITLE, title);
        sheet.paragraph(Font::BODY.colored(Color::DIM), subtitle);
        sheet.bottom += GAP;
        sheet.append(&self.canvas);
        for caption in self.captions.iter().filter(|caption| !caption.is_empty()) {
            sheet.bottom += GAP / 2.0;
            sheet.paragraph(Font::NOTE, caption);
        }

        let [width, height] = [WIDTH, sheet.bottom].map(|inner| px(inner.ceil() + 2.0 * MARGIN));
        let file = html! {
            (PreEscaped(FILE_START))
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox=(view_box(&sheet, MARGIN))
                role="img" font-family=(font::FAMILY) {
                "\n" title { (safe(title)) }
                "\n" desc { (safe(&self.description)) }
                "\n" rect x=(px(-MARGIN)) y=(px(-MARGIN)) width=(width) height=(height) fill=(Color::PAPER.hex) {}
                "\n" (sheet.markup())
            }
            "\n"
        };
        file.into_string()
    }
}

/// The `viewBox` that shows `canvas` with `margin` around it.
fn view_box(canvas: &Canvas, margin: f64) -> String {
    [-margin, -margin, WIDTH + 2.0 * margin, canvas.bottom.ceil() + 2.0 * margin].map(px).join(" ")
}

/// The first few of `items` for a description, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 10;
    const LONGEST_ITEM: usize = 80;
    let more = items.len().saturating_sub(SHOWN);
    let mut shown: Vec<_> = items.take(SHOWN).map(|item| shorten(&item, LONGEST_ITEM).into_owned()).collect();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown.join("; ")
}
