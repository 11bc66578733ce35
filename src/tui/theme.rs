//! Colours. Each is a middle tone of the 256-colour palette, with a contrast above 3:1 on both black and white, and
//! the background is always the terminal's own. Nothing is told by colour alone.

use anstyle::Effects;
use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

use crate::fields::StackLayer;
use crate::findings::Severity;
use crate::render::page;
use crate::render::text::diagram::layer_style;
use crate::tcp::AnalysisFlags;
use crate::view::LayerRole;

const GREY: Color = Color::Indexed(244);

/// Text in the colour at `index` of the 256-colour palette.
const fn tone(index: u8) -> Style {
    Style::new().fg(Color::Indexed(index))
}

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = PLAIN.add_modifier(Modifier::BOLD);
pub(crate) const DIM: Style = PLAIN.fg(GREY);
pub(crate) const ACCENT: Style = tone(32);
pub(crate) const STRONG: Style = ACCENT.add_modifier(Modifier::BOLD);
pub(crate) const GOOD: Style = tone(29);
pub(crate) const WARN: Style = tone(166);
pub(crate) const BAD: Style = tone(197);
pub(crate) const VIOLET: Style = tone(133);
pub(crate) const AMBER: Style = tone(136);
pub(crate) const CLIENT: Style = ACCENT;
pub(crate) const SERVER: Style = AMBER;
pub(crate) const INVERSE: Style = PLAIN.add_modifier(Modifier::REVERSED);
/// The cursor's row, in the pane that has the focus.
pub(crate) const SELECTED: Style = INVERSE.fg(Color::Reset);
/// The cursor's row, in any other pane.
pub(crate) const SELECTED_UNFOCUSED: Style = INVERSE.fg(GREY);

/// The colour of a layer of the protocol stack.
pub(crate) fn layer(role: StackLayer) -> Style {
    match role {
        StackLayer::Link | StackLayer::Trailer => VIOLET,
        StackLayer::Network => ACCENT,
        StackLayer::Transport => GOOD,
        StackLayer::Payload => AMBER,
    }
}

/// The colour of a segment that the TCP analysis flagged, or `None` for one in which it saw no trouble.
pub(crate) fn trouble(flags: AnalysisFlags) -> Option<Style> {
    if flags.intersects(AnalysisFlags::SERIOUS_TROUBLE) {
        Some(BAD)
    } else if flags.intersects(AnalysisFlags::TROUBLE) {
        Some(WARN)
    } else {
        None
    }
}

/// The sign and the colour of a finding.
pub(crate) fn severity(severity: Severity) -> (&'static str, Style) {
    match severity {
        Severity::Error => ("x", BAD),
        Severity::Warning => ("!", WARN),
        Severity::Note => ("i", ACCENT),
    }
}

/// The UI's style for one of the text report's.
pub(crate) fn of_page(style: anstyle::Style) -> Style {
    let colours = [
        (page::GOOD, GOOD),
        (page::WARN, WARN),
        (page::BAD, BAD),
        (page::ACCENT, ACCENT),
        (layer_style(LayerRole::Link), VIOLET),
        (layer_style(LayerRole::Network), ACCENT),
    ];
    let effects = style.get_effects();
    let coloured =
        match colours.iter().find(|(in_report, _)| in_report.get_fg_color() == style.get_fg_color()) {
            Some(&(_, in_ui)) => in_ui,
            None if effects.contains(Effects::DIMMED) => DIM,
            None => PLAIN,
        };
    let coloured = if effects.contains(Effects::ITALIC) { coloured.italic() } else { coloured };
    if effects.contains(Effects::BOLD) { coloured.patch(BOLD) } else { coloured }
}

/// Removes the colours from a drawn screen, for NO_COLOR. Bold, dim and reverse video stay.
pub(crate) fn remove_colour(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if cell.fg == GREY {
            cell.modifier |= Modifier::DIM;
        }
        cell.fg = Color::Reset;
    }
}
