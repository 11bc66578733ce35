//! The colours of drawings.
//!
//! A drawing states each as a plain attribute, which any viewer or editor of SVG reads. The web page has a dark theme
//! too, so its style sheet maps each of them to a variable.

use crate::view::{Hue, LayerRole};

/// A colour, with its name among the page's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Color {
    pub name: &'static str,
    /// Its shade on white paper.
    pub hex: &'static str,
}

impl Color {
    pub(super) const PAPER: Color = Color { name: "paper", hex: "#ffffff" };
    pub(super) const INK: Color = Color { name: "ink", hex: "#1c2128" };
    pub(super) const DIM: Color = Color { name: "dim", hex: "#59636e" };
    pub(super) const GRID: Color = Color { name: "grid", hex: "#dde2e7" };
    /// For bars that are the background to lines.
    pub(super) const HAZE: Color = Color { name: "haze", hex: "#b9c0c9" };
    const AMBER: Color = Color { name: "amber", hex: "#946c00" };

    /// Every colour that a drawing may use.
    pub(crate) fn all() -> impl Iterator<Item = Color> {
        let others = [Color::PAPER, Color::INK, Color::DIM, Color::GRID, Color::HAZE, Color::AMBER];
        Hue::ALL.map(Color::from).into_iter().chain(others)
    }
}

impl From<Hue> for Color {
    fn from(hue: Hue) -> Color {
        let (name, hex) = match hue {
            Hue::Blue => ("blue", "#1766c9"),
            Hue::Orange => ("orange", "#b85c00"),
            Hue::Green => ("green", "#177a3d"),
            Hue::Purple => ("purple", "#8250df"),
            Hue::Teal => ("teal", "#0b7c86"),
            Hue::Grey => ("grey", "#7d8590"),
            Hue::Red => ("red", "#cf222e"),
        };
        Color { name, hex }
    }
}

/// The colours that `wirelab explain` and the UI give the layers.
impl From<LayerRole> for Color {
    fn from(role: LayerRole) -> Color {
        match role {
            LayerRole::Link => Hue::Purple.into(),
            LayerRole::Network => Hue::Blue.into(),
            LayerRole::Transport => Hue::Green.into(),
            LayerRole::Payload => Color::AMBER,
        }
    }
}
