//! Diagrams made of horizontal bars: stacked figures, cuts, shares of a whole, and flights of segments.

use std::ops::Range;

use super::{Hue, LayerName};
use crate::base::amount::Unit;
use crate::base::text::{count, counted};
use crate::base::units::{FrameNo, TimeDelta};

/// A labelled bar made of parts.
#[derive(Clone, Debug)]
pub(crate) struct Bar {
    pub label: String,
    /// The size of each part, or `None` where that is unknown.
    pub parts: Vec<Option<f64>>,
}

impl Bar {
    /// The sum of the known parts, in which a negative one counts as zero. `None` if no part is known.
    pub(crate) fn total(&self) -> Option<f64> {
        self.parts.iter().flatten().map(|part| part.max(0.0)).reduce(|sum, part| sum + part)
    }

    /// The largest total among `bars`. It is above zero, so it is safe to divide by.
    pub(crate) fn largest_total<'a>(bars: impl IntoIterator<Item = &'a Bar>) -> f64 {
        bars.into_iter().filter_map(Bar::total).fold(f64::MIN_POSITIVE, f64::max)
    }
}

/// Stacked bars on one scale.
#[derive(Clone, Debug)]
pub(crate) struct StackedBars {
    pub unit: Unit,
    /// The name of each bar's first part, second part and so on.
    pub legend: Vec<String>,
    pub bars: Vec<Bar>,
}

/// Ways in which bytes were cut up, on one scale.
#[derive(Clone, Debug)]
pub(crate) struct Cuts {
    /// Empty if the heading above the diagram says enough.
    pub title: String,
    pub rows: Vec<CutRow>,
}

/// One way in which bytes were cut up.
#[derive(Clone, Debug)]
pub(crate) struct CutRow {
    /// Its parts are sizes in bytes.
    pub bar: Bar,
    /// The layer that each part is, if they are those of a frame. Otherwise it is empty.
    pub layers: Vec<LayerName>,
}

impl CutRow {
    /// The sizes and their total, as in "3 pieces: 2 × 1,448 + 104 = 3,000 bytes" or "IPv4 20 + UDP 8 = 28 bytes".
    pub(crate) fn sum(&self) -> String {
        /// A sum of more terms is not spelled out.
        const MAX_TERMS: usize = 8;
        let parts = &self.bar.parts;
        let number = |size: Option<f64>| Unit::Count.show(size);
        let total = if parts.contains(&None) {
            "an unknown number of bytes".to_owned()
        } else {
            counted(self.bar.total().unwrap_or(0.0).round() as u64, "byte")
        };
        if !self.layers.is_empty() {
            let term = |(layer, &size): (&LayerName, _)| format!("{} {}", layer.name, number(size));
            let terms: Vec<_> = self.layers.iter().zip(parts).map(term).collect();
            return format!("{} = {total}", terms.join(" + "));
        }

        let pieces = counted(parts.len() as u64, "piece");
        let term = |equal: &[Option<f64>]| match equal.len() {
            1 => number(equal[0]),
            times => format!("{} × {}", count(times as u64), number(equal[0])),
        };
        let terms: Vec<_> = parts.chunk_by(|a, b| a == b).take(MAX_TERMS + 1).map(term).collect();
        if parts.len() > 1 && terms.len() <= MAX_TERMS {
            format!("{pieces}: {} = {total}", terms.join(" + "))
        } else {
            format!("{pieces}, {total}")
        }
    }
}

/// One of the shares into which a whole is divided. They are drawn end to end, each in a row of its own.
#[derive(Clone, Debug)]
pub(crate) struct Share {
    /// A word or two.
    pub name: &'static str,
    /// What the name means, in a phrase.
    pub meaning: &'static str,
    /// From 0 to 1.
    pub share: f64,
}

/// The segments that carried a message, flight by flight.
#[derive(Clone, Debug)]
pub(crate) struct FlightMap {
    /// What the rows are, and what the map leaves out. Each renderer says what its boxes are.
    pub caption: String,
    /// The payload of a full segment in bytes, against which the others are drawn. It is at least 1.
    pub full_segment_len: u32,
    pub flights: Vec<FlightRow>,
}

impl FlightMap {
    /// The headings of a flight's number, its time, its first frame and the count of its segments.
    pub(crate) const HEADINGS: [&str; 4] = ["Flight", "After", "From frame", "Frames"];
}

/// The segments that were sent in one round trip.
#[derive(Clone, Debug)]
pub(crate) struct FlightRow {
    /// Counted from 1. `None` if there is no round trip to tell flights apart by.
    pub number: Option<u32>,
    /// Counted from the message's first segment.
    pub time: TimeDelta,
    pub first_frame: FrameNo,
    pub segments: Vec<SegmentBox>,
}

/// One segment of a [`FlightRow`].
#[derive(Clone, Debug)]
pub(crate) struct SegmentBox {
    pub frame: FrameNo,
    /// The bytes of the message that it carried. The range is never empty.
    pub bytes: Range<u64>,
    pub kind: SegmentKind,
}

/// What became of a segment, or why it was sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SegmentKind {
    /// The first transmission of its bytes.
    Original,
    /// Dropped after it passed the capture point.
    Lost,
    Retransmission,
}

impl SegmentKind {
    /// In the order of a legend.
    pub(crate) const ALL: [SegmentKind; 3] =
        [SegmentKind::Original, SegmentKind::Lost, SegmentKind::Retransmission];

    pub(crate) fn hue(self) -> Hue {
        match self {
            SegmentKind::Original => Hue::Blue,
            SegmentKind::Lost => Hue::Red,
            SegmentKind::Retransmission => Hue::Orange,
        }
    }

    pub(crate) fn label(self) -> &'static str {
        match self {
            SegmentKind::Original => "First send",
            SegmentKind::Lost => "Lost later",
            SegmentKind::Retransmission => "Resent",
        }
    }
}
