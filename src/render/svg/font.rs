//! Text in a drawing: how it is set, how wide it is, and how it is made safe.
//!
//! SVG does not wrap text, and the reader's font is unknown. So widths are estimated for a broad font, DejaVu Sans,
//! and text in any narrower one fits too.

use unicode_width::UnicodeWidthChar;

use super::Color;
use crate::base::text::{printable, shorten};

/// The fonts to try. The first three have the same widths.
pub(super) const FAMILY: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";
/// No author writes a longer label or caption, but a packet could.
const LONGEST_TEXT: usize = 600;

/// Which part of a line stands at the x that it is drawn at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
}

/// How a line of text is set.
#[derive(Clone, Copy, Debug)]
pub(super) struct Font {
    /// In pixels.
    pub size: f64,
    pub is_bold: bool,
    pub color: Color,
    pub anchor: Anchor,
}

impl Font {
    pub(super) const BODY: Font =
        Font { size: 13.0, is_bold: false, color: Color::INK, anchor: Anchor::Start };
    pub(super) const TITLE: Font = Font { size: 18.0, ..Font::BODY.bold() };
    pub(super) const SMALL: Font = Font { size: 12.0, ..Font::BODY };
    /// For what matters less, such as a caption or the marks of an axis.
    pub(super) const NOTE: Font = Font { color: Color::DIM, ..Font::SMALL };

    pub(super) const fn bold(self) -> Font {
        Font { is_bold: true, ..self }
    }

    pub(super) const fn colored(self, color: Color) -> Font {
        Font { color, ..self }
    }

    pub(super) const fn centred(self) -> Font {
        Font { anchor: Anchor::Middle, ..self }
    }

    pub(super) const fn flush_right(self) -> Font {
        Font { anchor: Anchor::End, ..self }
    }

    pub(super) const fn line_height(self) -> f64 {
        self.size + 4.0
    }

    /// The height of `lines`, one under another.
    pub(super) fn height(self, lines: &[String]) -> f64 {
        lines.len() as f64 * self.line_height()
    }

    /// The most that `text` takes on one line, in pixels.
    pub(super) fn width(self, text: &str) -> f64 {
        safe(text).chars().map(|character| self.advance(character)).sum()
    }

    /// The width of the widest of `texts`.
    pub(super) fn widest(self, texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    fn advance(self, character: char) -> f64 {
        let ems = match character {
            ' ' | 'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ';' | '\'' | '|' | '/' => 0.32,
            'f' | 'r' | 't' | '(' | ')' | '[' | ']' | '-' | '!' => 0.4,
            'm' | 'w' | 'M' | 'W' | '%' | '@' => 1.0,
            'a'..='z' | '0'..='9' | 'µ' | '–' | '·' => 0.64,
            'A'..='Z' => 0.78,
            _ if character.is_ascii() => 0.84,
            // An emoji is the widest of the characters that take two cells of a terminal.
            _ if character.width() == Some(2) => 1.3,
            _ => 1.0,
        };
        ems * self.size * if self.is_bold { 1.14 } else { 1.0 }
    }

    /// Breaks `text` into lines that fit `width`: between words, and within a word that is longer than a line.
    pub(super) fn wrap(self, text: &str, width: f64) -> Vec<String> {
        // Sums of the same widths in another order may differ by a rounding error.
        let width = width + 0.01;
        let mut lines = Vec::new();
        let mut line = String::new();
        for word in safe(text).split(' ').filter(|word| !word.is_empty()) {
            if !line.is_empty() {
                let word_width = self.width(word);
                let fits_here = self.width(&line) + self.advance(' ') + word_width <= width;
                if fits_here { line.push(' ') } else { lines.push(std::mem::take(&mut line)) }
            }
            let mut used = self.width(&line);
            for character in word.chars() {
                if used + self.advance(character) > width && !line.is_empty() {
                    lines.push(std::mem::take(&mut line));
                    used = 0.0;
                }
                line.push(character);
                used += self.advance(character);
            }
        }
        if !line.is_empty() {
            lines.push(line);
        }
        lines
    }
}

/// `text` with nothing in it that hides other text or that XML forbids (XML 1.0, section 2.2), and of bounded length.
pub(super) fn safe(text: &str) -> String {
    let mut safe = String::new();
    for character in shorten(&printable(text), LONGEST_TEXT).chars() {
        let is_noncharacter =
            matches!(character, '\u{fdd0}'..='\u{fdef}') || u32::from(character) & 0xfffe == 0xfffe;
        if is_noncharacter { safe.extend(character.escape_unicode()) } else { safe.push(character) }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_no_character_and_every_line_fits() {
        let text = format!("GET /{} HTTP/1.1 名前を解決する", "Wi".repeat(90));
        let lines = Font::BODY.wrap(&text, 120.0);
        assert!(Font::BODY.widest(&lines) <= 120.1, "{lines:?}");
        assert_eq!(lines.concat().replace(' ', ""), text.replace(' ', ""));
        assert_eq!(Font::BODY.wrap("one two", Font::BODY.width("one two")), ["one two"]);
    }

    #[test]
    fn what_xml_forbids_is_spelled_out() {
        assert_eq!(
            safe("a\0\u{ffff}\u{fffe}\u{1ffff}\u{fffd}"),
            "a\\x00\\u{ffff}\\u{fffe}\\u{1ffff}\u{fffd}"
        );
    }
}
