//! Draws diagrams in characters. Each reads without colour too.

mod bars;
pub(crate) mod canvas;
mod chart;
mod ladder;
mod ticks;

use anstyle::{AnsiColor, Style};

pub(crate) use self::chart::short_legend;
pub(crate) use self::ticks::ticks;
use crate::render::page::{ACCENT, BAD, DIM, GOOD, Page, WARN, styled};
use crate::view::{Diagram, FrameLink, Hue, LayerRole};

/// Draws a diagram to fit the width of `page`.
pub(crate) fn draw(page: &mut Page, diagram: &Diagram) {
    match diagram {
        Diagram::Chart(chart) => chart::draw(page, chart),
        Diagram::Ladder(ladder) => ladder::draw(page, ladder),
        Diagram::Waterfall(waterfall) => bars::waterfall(page, waterfall),
        Diagram::Bars(stacked) => bars::stacked(page, stacked),
        Diagram::Cuts(rows) => bars::cuts(page, rows),
        Diagram::Shares(shares) => bars::shares(page, shares),
        Diagram::Flights(map) => bars::flights(page, map),
        Diagram::Layers(frame) => {
            let link = FrameLink { capture: frame.capture, frame: frame.frame };
            for (index, line) in (frame.explain)(page.width).into_iter().enumerate() {
                let mut runs: Vec<_> = line.into_iter().map(|(style, text)| styled(style, text)).collect();
                // The first words name the frame.
                if let (0, Some(first)) = (index, runs.first_mut()) {
                    *first = first.clone().linked_to(link);
                }
                page.line(runs);
            }
        }
    }
}

/// The terminal's style for a layer of the protocol stack.
pub(crate) fn layer_style(role: LayerRole) -> Style {
    let colour = match role {
        LayerRole::Link => AnsiColor::Magenta,
        LayerRole::Network => AnsiColor::Blue,
        LayerRole::Transport => AnsiColor::Green,
        LayerRole::Payload => AnsiColor::Yellow,
    };
    colour.on_default()
}

/// The terminal's style for a hue.
fn style_of(hue: Hue) -> Style {
    match hue {
        Hue::Blue => ACCENT,
        Hue::Orange => WARN,
        Hue::Green => GOOD,
        Hue::Purple => AnsiColor::Magenta.on_default(),
        Hue::Teal => AnsiColor::Blue.on_default(),
        Hue::Grey => DIM,
        Hue::Red => BAD,
    }
}

/// The plain text of `diagram` on a page of this width.
#[cfg(test)]
fn drawn(width: usize, diagram: Diagram) -> String {
    let mut page = Page::new(width);
    draw(&mut page, &diagram);
    page.into_plain_text()
}
