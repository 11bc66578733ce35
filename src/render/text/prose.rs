//! Wraps running text, and keeps the style and the link of each of its parts.

use std::ops::Range;

use anstyle::Style;

use crate::base::text::printable;
use crate::render::page::{NARROWEST, Page, StyledText, styled, wrapping};
use crate::view::{Inline, Prose};

/// Adds `prose` to the page after `prefix`. Its later lines are indented as far as the prefix is long.
pub(super) fn draw(page: &mut Page, prefix: &str, style: Style, prose: &Prose) {
    let indent = " ".repeat(prefix.chars().count());
    let columns = page.width.saturating_sub(indent.len()).max(NARROWEST);
    for (index, line) in wrap(prose, style, columns).into_iter().enumerate() {
        let margin = if index == 0 { prefix } else { &indent };
        page.line([margin.into()].into_iter().chain(line));
    }
}

/// `prose` in lines of at most `columns`.
pub(super) fn wrap(prose: &Prose, style: Style, columns: usize) -> Vec<Vec<StyledText>> {
    let mut text = String::new();
    let mut parts: Vec<(Range<usize>, &Inline)> = Vec::new();
    for inline in &prose.0 {
        let start = text.len();
        text += &printable(&inline.to_string());
        parts.push((start..text.len(), inline));
    }

    let mut lines = Vec::new();
    let mut end = 0;
    for wrapped in textwrap::wrap(&text, wrapping(columns)) {
        // Wrapping only drops spaces, so each line is the next such stretch of the text.
        let start = end + text[end..].find(&*wrapped).unwrap_or(0);
        end = start + wrapped.len();
        let first_part = parts.partition_point(|(range, _)| range.end <= start);
        let mut line = Vec::new();
        for (range, inline) in parts[first_part..].iter().take_while(|(range, _)| range.start < end) {
            let shown = text.get(range.start.max(start)..range.end.min(end)).unwrap_or_default();
            line.push(match inline {
                Inline::Strong(_) => styled(style.bold(), shown),
                Inline::Emphasis(_) => styled(style.italic(), shown),
                Inline::Frame(link) => styled(style, shown).linked_to(*link),
                Inline::Text(_) | Inline::Code(_) | Inline::Link { .. } => styled(style, shown),
            });
        }
        lines.push(line);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::units::FrameNo;
    use crate::render::page::PLAIN;

    #[test]
    fn a_link_keeps_its_place_when_its_sentence_is_wrapped() {
        let prose = Prose::from("12 éé, see frame ").frame(FrameNo(12).into()).text(" and 12");
        let marked = |run: StyledText| match run.link() {
            Some(_) => format!("[{}]", run.into_parts().1),
            None => run.into_parts().1,
        };
        let lines: Vec<String> =
            wrap(&prose, PLAIN, 10).into_iter().map(|line| line.into_iter().map(marked).collect()).collect();
        assert_eq!(lines, ["12 éé, see", "frame [12]", "and 12"]);
    }
}
