//! Diagrams of horizontal bars, as rows of a table with a small SVG in each.

use maud::{Markup, html};

use super::{css_color, legend_entry};
use crate::render::bar_rows::{BarRows, Stripe};
use crate::render::html::name;

/// The least share of the row that a stripe takes: about a pixel, so that it still shows.
const NARROWEST_STRIPE: f64 = 0.002;

/// Draws each bar after its label and its figures, with a legend if there are several colours.
pub(super) fn draw(bars: &BarRows) -> Markup {
    html! {
        figure {
            table.bars {
                @for row in &bars.rows {
                    tr {
                        td.long { (name(&row.label)) }
                        @for figure in &row.figures { td.figure { (figure) } }
                        td { svg { @for stripe in &row.stripes { (rectangle(stripe, bars.end)) } } }
                    }
                }
            }
            @if bars.legend.len() > 1 {
                div.legend { @for (hue, label) in &bars.legend { (legend_entry('■', *hue, label)) } }
            }
        }
    }
}

/// Draws `stripe` on a scale where `end` fills the row.
fn rectangle(stripe: &Stripe, end: f64) -> Markup {
    let x = css_percent(stripe.start / end);
    let width = css_percent((stripe.length / end).max(NARROWEST_STRIPE));
    html! { rect x=(x) width=(width) height="100%" style=(css_color(stripe.hue)) { title { (name(&stripe.detail)) } } }
}

fn css_percent(share: f64) -> String {
    let share = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) };
    format!("{:.2}%", share * 100.0)
}
