//! Draws diagrams for the web page. Charts, layers and cuts are the drawings that `--figures` writes too. The others
//! are tables, so that their labels wrap on a narrow screen and their rows break between printed pages.

mod bars;
mod flights;
mod ladder;

use maud::{Markup, html};

use super::name;
use crate::base::text::printable;
use crate::render::bar_rows::BarRows;
use crate::render::svg::{Color, Drawing};
use crate::view::{Diagram, FrameLayers, Hue};

pub(crate) fn draw(diagram: &Diagram) -> Markup {
    match diagram {
        Diagram::Chart(_) | Diagram::Cuts(_) => drawing(diagram),
        Diagram::Layers(frame) => html! { (drawing(diagram)) (field_meanings(frame)) },
        Diagram::Ladder(ladder) => ladder::draw(ladder),
        Diagram::Waterfall(waterfall) => bars::draw(&BarRows::of_waterfall(waterfall)),
        Diagram::Bars(stacked) => bars::draw(&BarRows::of_stacked(stacked)),
        Diagram::Shares(shares) => bars::draw(&BarRows::of_shares(shares)),
        Diagram::Flights(map) => flights::draw(map),
    }
}

/// Gives no markup for a diagram that has nothing to show.
fn drawing(diagram: &Diagram) -> Markup {
    let Some(drawing) = Drawing::of(diagram) else { return html! {} };
    html! {
        figure {
            figcaption {
                @if !drawing.title.is_empty() { h3 { (name(&drawing.title)) } }
                @for caption in &drawing.captions {
                    @if !caption.is_empty() { p.caption { (printable(caption)) } }
                }
            }
            div.scroll { (drawing.element()) }
        }
    }
}

/// What each field of a frame is for, which its drawing has no room to say.
fn field_meanings(frame: &FrameLayers) -> Markup {
    html! {
        details {
            summary { "What each field means" }
            table {
                @for layer in &frame.anatomy.boxes {
                    tr { th colspan="3" { (name(&layer.title)) } }
                    @for field in &layer.fields {
                        tr { td.figure { (field.offsets()) } td.long { (name(&field.text)) } td { (field.meaning) } }
                    }
                }
            }
        }
    }
}

/// The CSS that defines the light shade of each colour, and gives drawings the shades of the page's theme.
pub(crate) fn style_sheet() -> String {
    let rules = |Color { name, hex }| {
        format!(
            ":root{{--{name}:{hex}}}[fill='{hex}']{{fill:var(--{name})}}[stroke='{hex}']{{stroke:var(--{name})}}\n"
        )
    };
    Color::all().map(rules).collect()
}

/// The `style` attribute that gives an element a hue.
fn css_color(hue: Hue) -> String {
    format!("color:var(--{})", Color::from(hue).name)
}

/// One entry of a legend.
fn legend_entry(symbol: char, hue: Hue, label: &str) -> Markup {
    html! { span { i style=(css_color(hue)) { (symbol) } (name(label)) } }
}
