//! Prints frames one after another, in the form that was asked for.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use unicode_width::UnicodeWidthStr;

use super::json_tree::JsonTree;
use super::tree::TreeText;
use super::{Columns, hex};
use crate::analysis::Needs;
use crate::base::json::write_value;
use crate::base::units::TimeDelta;
use crate::capture::Interface;
use crate::fields::{AnnotatedFrame, Summary, has_several_interfaces};

/// The widths of the summary line's columns. A longer value pushes the rest of its line to the right.
const NUMBER_WIDTH: usize = 6;
const WHOLE_SECONDS_WIDTH: usize = 4;
const DIRECTION_WIDTH: usize = 3;
const ADDRESS_WIDTH: usize = 15;
const PROTOCOL_WIDTH: usize = 6;
const LENGTH_WIDTH: usize = 5;
/// The interface's column starts as wide as "wlp2s0", and grows with the names up to Linux's longest.
const INTERFACE_WIDTHS: RangeInclusive<usize> = 6..=15;

/// What to print for each frame.
pub(crate) enum Form {
    /// A summary line, or with `tree` the whole tree. With `hex`, the frame's bytes follow.
    Text { tree: bool, hex: bool },
    /// Chosen fields as delimited text.
    Fields(Columns),
    /// The whole tree as JSON, or only some fields.
    Json(Option<Columns>),
}

impl Form {
    /// Whether it shows every field of a frame.
    pub(crate) fn shows_trees(&self) -> bool {
        matches!(self, Form::Text { tree: true, .. } | Form::Json(None))
    }
}

/// The output of `wirelab packets`: call [`Listing::begin`], then `write` for each frame, and then `end`.
pub(crate) struct Listing {
    form: Form,
    /// Kept between frames, so that its strings are allocated once.
    summary: Summary,
    tree: TreeText,
    json: JsonTree,
    crossing: CrossingColumns,
    has_frames: bool,
}

/// The summary line's columns for a frame's interface and direction. A capture that cannot fill one goes without it.
#[derive(Default)]
struct CrossingColumns {
    interfaces: Vec<Interface>,
    /// `None` while all frames are from one interface.
    interface_width: Option<usize>,
    /// Some frame has had a direction.
    has_directions: bool,
}

impl CrossingColumns {
    #[inline]
    fn write(&mut self, out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
        if let Some(width) = &mut self.interface_width {
            let label = view.interface_label(&self.interfaces);
            *width = label.width().clamp(*width, *INTERFACE_WIDTHS.end());
            out.write_all(label.as_bytes())?;
            write_spaces(out, width.saturating_sub(label.width()) + 1)?;
        }
        let direction = view.direction_label();
        self.has_directions |= direction.is_some();
        if self.has_directions {
            write_left_aligned(out, direction.unwrap_or_default(), DIRECTION_WIDTH)?;
        }
        Ok(())
    }
}

impl Listing {
    pub(crate) fn begin(form: Form, out: &mut impl Write) -> io::Result<Listing> {
        match &form {
            Form::Fields(columns) => columns.write_header(out)?,
            Form::Json(_) => out.write_all(b"[")?,
            Form::Text { .. } => {}
        }
        Ok(Listing::new(form))
    }

    fn new(form: Form) -> Listing {
        Listing {
            form,
            summary: Summary::default(),
            tree: TreeText::default(),
            json: JsonTree::default(),
            crossing: CrossingColumns::default(),
            has_frames: false,
        }
    }

    /// Whether it shows every field. A frame's text then does not depend on the frames before it.
    pub(crate) fn shows_trees(&self) -> bool {
        self.form.shows_trees()
    }

    /// A listing of the same trees, whose text is for this one's [`Listing::write_part`].
    pub(super) fn for_parts(&self) -> Listing {
        let form = match self.form {
            Form::Text { tree, hex } => Form::Text { tree, hex },
            Form::Fields(_) | Form::Json(_) => Form::Json(None),
        };
        Listing { has_frames: true, ..Listing::new(form) }
    }

    /// Writes the text of whole frames that a listing from [`Listing::for_parts`] has made.
    pub(super) fn write_part(&mut self, out: &mut impl Write, mut text: &[u8]) -> io::Result<()> {
        // That listing cannot know which frame is the first, so in JSON it puts a comma before each.
        if !self.has_frames && matches!(self.form, Form::Json(_)) {
            text = text.strip_prefix(b",").unwrap_or(text);
        }
        self.has_frames |= !text.is_empty();
        out.write_all(text)
    }

    /// What the analysis must work out for it.
    pub(crate) fn needs(&self) -> Needs {
        match &self.form {
            Form::Fields(columns) | Form::Json(Some(columns)) => columns.needs(),
            Form::Text { .. } | Form::Json(None) => Needs::MESSAGES,
        }
    }

    /// Gives the interfaces that the source has described so far. It is cheap to call for each batch.
    pub(crate) fn set_interfaces(&mut self, interfaces: &[Interface]) {
        let known = &mut self.crossing.interfaces;
        known.extend_from_slice(interfaces.get(known.len()..).unwrap_or_default());
        if has_several_interfaces(interfaces) {
            self.crossing.interface_width.get_or_insert(*INTERFACE_WIDTHS.start());
        }
    }

    pub(crate) fn write(&mut self, out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
        let is_first = !self.has_frames;
        self.has_frames = true;
        match &mut self.form {
            Form::Fields(columns) => columns.write_row(out, view),
            Form::Json(columns) => {
                if !is_first {
                    out.write_all(b",")?;
                }
                out.write_all(b"\n{\"_source\":{\"layers\":")?;
                match columns {
                    Some(columns) => write_value(out, &columns.as_json(view))?,
                    None => self.json.write(out, view)?,
                }
                out.write_all(b"}}")
            }
            &mut Form::Text { tree, hex } => {
                if tree {
                    self.tree.write(out, view)?;
                } else {
                    self.summary.fill(view);
                    write_summary_line(out, &self.summary, &mut self.crossing, view)?;
                }
                if hex {
                    write_bytes(out, view)?;
                }
                if tree || hex {
                    out.write_all(b"\n")?;
                }
                Ok(())
            }
        }
    }

    pub(crate) fn end(self, out: &mut impl Write) -> io::Result<()> {
        if let Form::Json(_) = self.form {
            out.write_all(b"\n]\n")?;
        }
        out.flush()
    }
}

/// Writes a frame's one line. It avoids `write!`, whose padding is slow.
fn write_summary_line(
    out: &mut impl Write,
    summary: &Summary,
    crossing: &mut CrossingColumns,
    view: AnnotatedFrame,
) -> io::Result<()> {
    let mut digits = itoa::Buffer::new();
    write_right_aligned(out, digits.format(view.annotations.number.0), NUMBER_WIDTH)?;
    write_seconds(out, view.annotations.since_first)?;
    crossing.write(out, view)?;
    write_right_aligned(out, &summary.source, ADDRESS_WIDTH)?;
    out.write_all("→ ".as_bytes())?;
    write_left_aligned(out, &summary.destination, ADDRESS_WIDTH)?;
    write_left_aligned(out, &summary.protocol, PROTOCOL_WIDTH)?;
    write_right_aligned(out, digits.format(view.frame.meta.wire_len), LENGTH_WIDTH)?;
    out.write_all(summary.info.as_bytes())?;
    out.write_all(b"\n")
}

/// Writes `time` as seconds with six decimals, and a space.
fn write_seconds(out: &mut impl Write, time: TimeDelta) -> io::Result<()> {
    if time < TimeDelta::ZERO {
        return write!(out, "{:11.6} ", time.as_secs());
    }
    let micros = time.0 / 1000;
    let mut digits = itoa::Buffer::new();
    let whole = digits.format(micros / 1_000_000);
    write_spaces(out, WHOLE_SECONDS_WIDTH.saturating_sub(whole.len()))?;
    out.write_all(whole.as_bytes())?;
    out.write_all(b".")?;
    // Adding a leading 1 and cutting it off again keeps the fraction's leading zeros.
    out.write_all(&digits.format(1_000_000 + micros % 1_000_000).as_bytes()[1..])?;
    out.write_all(b" ")
}

/// `count` may be at most one more than the widest column.
fn write_spaces(out: &mut impl Write, count: usize) -> io::Result<()> {
    out.write_all(&[b' '; ADDRESS_WIDTH + 1][..count])
}

/// Writes `text` at the right of `width` columns, and a space.
fn write_right_aligned(out: &mut impl Write, text: &str, width: usize) -> io::Result<()> {
    write_spaces(out, width.saturating_sub(text.len()))?;
    out.write_all(text.as_bytes())?;
    out.write_all(b" ")
}

/// Writes `text` at the left of `width` columns, and a space.
fn write_left_aligned(out: &mut impl Write, text: &str, width: usize) -> io::Result<()> {
    out.write_all(text.as_bytes())?;
    write_spaces(out, width.saturating_sub(text.len()) + 1)
}

/// Writes the frame in hex, and then whatever was decrypted from it.
fn write_bytes(out: &mut impl Write, view: AnnotatedFrame) -> io::Result<()> {
    out.write_all(b"\n")?;
    hex::write(out, view.frame.data, 0)?;
    let plaintext = &view.annotations.plaintext.bytes;
    if !plaintext.is_empty() {
        writeln!(out, "Decrypted ({} bytes):", plaintext.len())?;
        hex::write(out, plaintext, 0)?;
    }
    Ok(())
}
