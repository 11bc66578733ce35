//! One typed value of a table or a list of figures.
//!
//! The type decides how the value reads, how it sorts and how it is exported, so nothing has to parse its text.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::{IpAddr, SocketAddr};

use super::Prose;
use crate::base::text::{bytes, count, duration, percent, rate};
use crate::base::units::{FlowId, FrameNo, TimeDelta};

/// Stands for a figure that the capture cannot give.
pub(crate) const UNKNOWN: &str = "?";
/// A list of frames in a sentence is cut after this many.
const LISTED_FRAMES: usize = 6;

/// The text that `show` gives for `value`, or [`UNKNOWN`] if there is no value.
pub(crate) fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

/// The first few of `frames` for a sentence, such as "frames 4, 9, 12, …".
pub(crate) fn frame_list(frames: &[FrameNo]) -> String {
    let mut numbers: Vec<_> = frames.iter().take(LISTED_FRAMES).map(FrameNo::to_string).collect();
    if frames.len() > LISTED_FRAMES {
        numbers.push("…".to_owned());
    }
    let noun = if frames.len() == 1 { "frame" } else { "frames" };
    format!("{noun} {}", numbers.join(", "))
}

/// What a piece of a view means to its reader. Each renderer chooses the colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    /// Ordinary content.
    #[default]
    Plain,
    /// Less important than what is around it.
    Dim,
    /// Worth a look, but neither good nor bad.
    Accent,
    /// It went well.
    Good,
    /// It was slow or doubtful.
    Warning,
    /// It failed.
    Bad,
}

/// The content of a [`Cell`].
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    /// The column does not apply to this row.
    #[default]
    Blank,
    /// The capture cannot give this figure.
    Unknown,
    /// Text in which no character has a special meaning.
    Text(Cow<'static, str>),
    /// Text with parts marked as code or as strong.
    Prose(Prose),
    /// Yes or no.
    Flag(bool),
    /// A number that names something, such as a port or a status, so its thousands are not separated.
    Number(u64),
    /// How many there are of something.
    Count(u64),
    /// A size.
    Bytes(u64),
    /// A time that is exported in milliseconds.
    Duration(TimeDelta),
    /// A time that is exported in seconds.
    Seconds(TimeDelta),
    /// Bits per second.
    Rate(u64),
    /// A share of 1, shown as a percentage.
    Share(f64),
    /// A host's address.
    Ip(IpAddr),
    /// An address with a port.
    Socket(SocketAddr),
    /// A frame's number.
    Frame(FrameNo),
    /// The numbers of several frames.
    Frames(Vec<FrameNo>),
    /// A flow's number. It links to the flow's section, if the document has one.
    Flow(FlowId),
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Blank => Ok(()),
            Value::Unknown => f.write_str(UNKNOWN),
            Value::Text(text) => f.write_str(text),
            Value::Prose(prose) => prose.fmt(f),
            Value::Flag(is_set) => f.write_str(if *is_set { "yes" } else { "no" }),
            Value::Number(number) => number.fmt(f),
            Value::Count(number) => f.write_str(&count(*number)),
            Value::Bytes(size) => f.write_str(&bytes(*size)),
            Value::Duration(time) | Value::Seconds(time) => f.write_str(&duration(*time)),
            Value::Rate(bits_per_sec) => f.write_str(&rate(*bits_per_sec as f64)),
            Value::Share(share) => f.write_str(&percent(*share)),
            Value::Ip(ip) => ip.fmt(f),
            Value::Socket(address) => address.fmt(f),
            Value::Frame(frame) => frame.fmt(f),
            Value::Frames(frames) => f.write_str(&frame_list(frames)),
            Value::Flow(flow) => flow.fmt(f),
        }
    }
}

/// What a cell sorts by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SortKey {
    /// The cell is blank or unknown.
    Missing,
    /// Any figure, in its own unit.
    Number(i64),
    /// An address and its port, which is 0 where there is none.
    Address(IpAddr, u16),
    /// Text in lower case.
    Text(String),
}

/// A typed value with its tone. `Display` gives the text that a person reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    /// What the cell sorts by and exports.
    pub value: Value,
    /// What the value means to the reader.
    pub tone: Tone,
    /// Read in place of the value's own text.
    label: Option<Box<str>>,
    /// Read in place of the whole text in a narrow terminal.
    abbreviation: Option<Box<str>>,
}

impl Cell {
    /// A cell of plain text.
    pub(crate) fn text(text: impl Display) -> Cell {
        Cell::from(text.to_string())
    }

    /// A cell of `items` with spaces between them, which is blank if there are none.
    pub(crate) fn spaced(items: impl IntoIterator<Item = impl Display>) -> Cell {
        let joined = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ");
        if joined.is_empty() { Cell::default() } else { joined.into() }
    }

    /// A cell of the type that `make` gives, such as `Value::Bytes`, or an unknown one if there is no `value`.
    pub(crate) fn known<T>(value: Option<T>, make: impl FnOnce(T) -> Value) -> Cell {
        value.map_or(Value::Unknown, make).into()
    }

    /// Gives the cell a tone.
    pub(crate) fn with_tone(self, tone: Tone) -> Cell {
        Cell { tone, ..self }
    }

    /// Gives the cell a tone if `condition` holds.
    pub(crate) fn with_tone_if(self, condition: bool, tone: Tone) -> Cell {
        if condition { self.with_tone(tone) } else { self }
    }

    /// Makes the cell read as `label`. It still sorts by its value, and exports that.
    pub(crate) fn shown_as(self, label: impl Into<String>) -> Cell {
        Cell { label: Some(label.into().into_boxed_str()), ..self }
    }

    /// Gives the cell a shorter text for narrow terminals.
    pub(crate) fn abbreviated_as(self, abbreviation: impl Display) -> Cell {
        Cell { abbreviation: Some(abbreviation.to_string().into_boxed_str()), ..self }
    }

    /// Makes an unknown cell blank, for a figure that nobody would miss.
    pub(crate) fn or_blank(self) -> Cell {
        if self.value == Value::Unknown { Cell::default() } else { self }
    }

    /// The cell's text for a terminal that is `width` columns wide.
    pub(crate) fn text_for_width(&self, width: usize) -> String {
        /// From this width on, the widest table has room for all of its text.
        const WIDE_TERMINAL: usize = 100;
        match &self.abbreviation {
            Some(abbreviation) if width < WIDE_TERMINAL => abbreviation.to_string(),
            _ => self.to_string(),
        }
    }

    /// The cell's text, with any markup that it has.
    pub(crate) fn to_prose(&self) -> Prose {
        match &self.value {
            Value::Prose(prose) => prose.clone(),
            _ => self.to_string().into(),
        }
    }

    /// What the cell sorts by among the others of its column.
    pub(crate) fn sort_key(&self) -> SortKey {
        /// Shares are compared to nine decimals.
        const SHARE_SCALE: f64 = 1e9;
        match &self.value {
            Value::Blank | Value::Unknown => SortKey::Missing,
            Value::Text(text) => SortKey::Text(text.to_lowercase()),
            Value::Prose(prose) => SortKey::Text(prose.to_string().to_lowercase()),
            Value::Flag(is_set) => SortKey::Number(i64::from(*is_set)),
            Value::Number(number) | Value::Count(number) | Value::Bytes(number) | Value::Rate(number) => {
                SortKey::Number(i64::try_from(*number).unwrap_or(i64::MAX))
            }
            Value::Duration(time) | Value::Seconds(time) => SortKey::Number(time.0),
            Value::Share(share) => SortKey::Number((share * SHARE_SCALE) as i64),
            Value::Ip(ip) => SortKey::Address(*ip, 0),
            Value::Socket(address) => SortKey::Address(address.ip(), address.port()),
            Value::Frame(frame) => SortKey::Number(frame.0.into()),
            Value::Frames(frames) => match frames.first() {
                Some(first) => SortKey::Number(first.0.into()),
                None => SortKey::Missing,
            },
            Value::Flow(flow) => SortKey::Number(flow.0.into()),
        }
    }
}

impl Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.label {
            Some(label) => f.write_str(label),
            None => self.value.fmt(f),
        }
    }
}

impl From<Value> for Cell {
    fn from(value: Value) -> Cell {
        Cell { value, tone: Tone::Plain, label: None, abbreviation: None }
    }
}

/// `None` is a figure that the capture cannot give.
impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        match value {
            Some(value) => value.into(),
            None => Value::Unknown.into(),
        }
    }
}

/// Converts the types that can only be one kind of value. A bare integer could be several, so it must be named.
macro_rules! cell_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Cell {
            fn from(value: $source) -> Cell {
                Value::$variant(value.into()).into()
            }
        }
    )*};
}

cell_from! {
    &'static str => Text,
    String => Text,
    Cow<'static, str> => Text,
    Prose => Prose,
    bool => Flag,
    TimeDelta => Duration,
    IpAddr => Ip,
    SocketAddr => Socket,
    FrameNo => Frame,
    FlowId => Flow,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_sort_by_value_and_not_by_text() {
        let small = Cell::from(Value::Bytes(999)).shown_as("≥999 B");
        let large = Cell::from(Value::Bytes(1000));
        assert_eq!([small.to_string(), large.to_string()], ["≥999 B", "1.00 kB"]);
        assert!(small.sort_key() < large.sort_key());
    }

    #[test]
    fn an_absent_figure_is_unknown_unless_it_is_made_blank() {
        let absent = Cell::from(None::<TimeDelta>);
        assert_eq!(absent.to_string(), "?");
        assert_eq!(absent.or_blank().to_string(), "");
    }
}
