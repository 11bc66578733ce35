//! The characters by which a template's values and diagrams pass through the Markdown parser unharmed.
//!
//! All but [`DIAGRAM`] are Unicode noncharacters, which are set aside for a program's own use. They are taken out again
//! once the text is parsed.

use crate::base::text::printable;
use crate::base::units::FrameNo;
use crate::view::{CaptureId, FrameLink};

/// Starts a line that stands for a diagram, whose index follows. No value can hold it, since it is not printable.
pub(super) const DIAGRAM: char = '\u{1}';
/// Keeps a line from starting any block but a paragraph. Its space lets emphasis begin right after it.
pub(super) const LINE_START: &str = "\u{fdd0} ";
/// Keeps a value from being taken for a bullet or for the number of an item.
const PLAIN: char = '\u{fdd1}';
/// Stands on each side of a link to a frame.
pub(super) const FRAME: char = '\u{fdd2}';
/// The whole of a heading that was added to a table, and is not shown.
pub(super) const PADDING: char = '\u{fdd3}';
/// Stands for a bar that does not end a table's cell.
pub(super) const BAR: char = '\u{fdeb}';
/// The characters that Markdown acts on, each with the one that stands for it in a value.
const STAND_INS: [(char, char); 12] = [
    ('|', BAR),
    ('`', '\u{fde0}'),
    ('*', '\u{fde1}'),
    ('_', '\u{fde2}'),
    ('[', '\u{fde3}'),
    (']', '\u{fde4}'),
    ('\\', '\u{fde5}'),
    ('<', '\u{fde6}'),
    ('&', '\u{fde7}'),
    ('#', '\u{fde8}'),
    ('(', '\u{fde9}'),
    (')', '\u{fdea}'),
];

/// Makes a value, which may come from a packet, safe to put in a template: it cannot end its line or its cell, start a
/// block, or mark anything up. Escaping a value twice, as the output of a macro is, changes nothing more.
pub(in crate::teach::lesson) fn escape(value: &str) -> String {
    let stand_in = |letter| STAND_INS.iter().find(|pair| pair.0 == letter).map_or(letter, |pair| pair.1);
    let escaped: String = printable(value).replace('|', "¦").chars().map(stand_in).collect();
    if super::dialect::list_item(escaped.trim_start()).is_some() || escaped.trim() == "-" {
        return format!("{PLAIN}{escaped}");
    }
    escaped
}

/// Gives parsed text its own characters back.
pub(super) fn unescape(text: &str) -> String {
    let original = |letter| STAND_INS.iter().find(|pair| pair.1 == letter).map_or(letter, |pair| pair.0);
    text.replace(LINE_START, "").replace(PLAIN, "").chars().map(original).collect()
}

/// The lines that stand for the diagram at `index` in the list that [`parse`](super::parse) is given.
pub(in crate::teach::lesson) fn diagram_placeholder(index: usize) -> String {
    format!("\n{DIAGRAM}{index}\n")
}

pub(super) fn diagram_index(paragraph: &str) -> Option<usize> {
    paragraph.strip_prefix(DIAGRAM)?.parse().ok()
}

/// The text that stands for a frame's number, and says which capture the frame is in.
pub(in crate::teach::lesson) fn frame_placeholder(FrameLink { capture, frame }: FrameLink) -> String {
    format!("{FRAME}{}:{}:{}:{frame}{FRAME}", capture.run, capture.place, capture.has_keys)
}

/// Reads what stands between the two marks of a [`frame_placeholder`].
pub(super) fn frame_link(text: &str) -> Option<FrameLink> {
    let [run, place, has_keys, frame] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    let capture =
        CaptureId { run: run.parse().ok()?, place: place.parse().ok()?, has_keys: has_keys.parse().ok()? };
    Some(FrameLink { capture, frame: FrameNo(frame.parse().ok()?) })
}
