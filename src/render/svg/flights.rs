//! A map of a message's segments: a row for each flight, and in it a box for each segment.

use super::canvas::{Area, Canvas, Paint, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, listed};
use crate::base::text::{count, counted, duration};
use crate::view::{FlightMap, FlightRow, SegmentBox, SegmentKind};

const COLUMN_GAP: f64 = 12.0;
const BOX_HEIGHT: f64 = 16.0;
const BOX_GAP: f64 = 2.0;
/// The least and the most pixels for a full segment. A flight that does not fit at the least takes more lines.
const NARROWEST_FULL_SEGMENT: f64 = 8.0;
const WIDEST_FULL_SEGMENT: f64 = 48.0;
/// Even a segment of one byte must show.
const NARROWEST_BOX: f64 = 2.0;

fn paint(kind: SegmentKind) -> Paint {
    match kind {
        SegmentKind::Lost => Paint::Edged(kind.hue().into()),
        _ => Paint::Solid(kind.hue().into()),
    }
}

fn len_of(segment: &SegmentBox) -> u64 {
    segment.bytes.end - segment.bytes.start
}

/// The figures under [`FlightMap::HEADINGS`].
fn figures(flight: &FlightRow) -> [String; 4] {
    [
        flight.number.map(|number| number.to_string()).unwrap_or_default(),
        duration(flight.time),
        flight.first_frame.to_string(),
        flight.segments.len().to_string(),
    ]
}

/// `None` for a map without flights.
pub(super) fn draw(map: &FlightMap) -> Option<Drawing> {
    if map.flights.is_empty() {
        return None;
    }
    let mut canvas = Canvas::default();
    let mut edges = Vec::new();
    let mut left = 0.0;
    for (column, heading) in FlightMap::HEADINGS.into_iter().enumerate() {
        let widest = Font::SMALL.widest(map.flights.iter().map(|flight| figures(flight)[column].clone()));
        let edge = left + widest.max(Font::NOTE.width(heading));
        canvas.text((edge, 0.0), Font::NOTE.flush_right(), heading);
        edges.push(edge);
        left = edge + COLUMN_GAP;
    }
    canvas.text((left, 0.0), Font::NOTE, "Each frame's bytes of data, in the order of capture");
    canvas.bottom = Font::NOTE.line_height() + BOX_GAP;

    let pixels_per_byte = pixels_per_byte(map, WIDTH - left);
    for flight in &map.flights {
        canvas.line(&[(0.0, canvas.bottom), (WIDTH, canvas.bottom)], Paint::Stroke(Color::GRID, 1.0));
        canvas.bottom += 2.0 * BOX_GAP;
        for (figure, &edge) in figures(flight).iter().zip(&edges) {
            canvas.text((edge, canvas.bottom), Font::SMALL.flush_right(), figure);
        }
        boxes(&mut canvas, flight, left, pixels_per_byte);
        canvas.bottom += 2.0 * BOX_GAP;
    }
    let segments = || map.flights.iter().flat_map(|flight| &flight.segments);
    let kinds = SegmentKind::ALL.into_iter().filter(|&kind| segments().any(|segment| segment.kind == kind));
    legend(&mut canvas, kinds.map(|kind| (Sample::Box(paint(kind)), kind.label())));

    let in_words = |flight: &FlightRow| {
        format!("{} after {}", counted(flight.segments.len() as u64, "frame"), duration(flight.time))
    };
    Some(Drawing {
        kind: "segments",
        title: String::new(),
        captions: vec![format!("Each box is a frame, as wide as its data. {}", map.caption)],
        description: format!(
            "The frames that carried the data: {}.",
            listed(map.flights.iter().map(in_words))
        ),
        canvas,
    })
}

/// The scale at which every flight fits one line of `width`, within the limits for a full segment.
fn pixels_per_byte(map: &FlightMap, width: f64) -> f64 {
    let fitting = map.flights.iter().map(|flight| {
        let bytes: u64 = flight.segments.iter().map(len_of).sum();
        (width - flight.segments.len() as f64 * BOX_GAP) / bytes as f64
    });
    let largest =
        map.flights.iter().flat_map(|flight| &flight.segments).map(len_of).max().unwrap_or(1) as f64;
    // Where no segment is full, as on loopback, a scale for full ones would leave only slivers.
    let full_segment = f64::from(map.full_segment_len).min(largest);
    let scale =
        fitting.fold(WIDEST_FULL_SEGMENT / full_segment, f64::min).max(NARROWEST_FULL_SEGMENT / full_segment);
    // A frame from segmentation offload holds many segments, and must still fit a line.
    scale.min(width / largest)
}

/// Adds the boxes of `flight` from `left`, on as many lines as they take.
fn boxes(canvas: &mut Canvas, flight: &FlightRow, left: f64, pixels_per_byte: f64) {
    let mut next_left = left;
    for segment in &flight.segments {
        let width = (len_of(segment) as f64 * pixels_per_byte).max(NARROWEST_BOX);
        if next_left > left && next_left + width > WIDTH {
            next_left = left;
            canvas.bottom += BOX_HEIGHT + BOX_GAP;
        }
        let area = Area { left: next_left, top: canvas.bottom, width, height: BOX_HEIGHT };
        canvas.rectangle(area, paint(segment.kind));
        let color = if segment.kind == SegmentKind::Lost { Color::INK } else { Color::PAPER };
        canvas.text_within(area, Font::SMALL.colored(color), &count(len_of(segment)));
        next_left += width + BOX_GAP;
    }
    canvas.bottom += BOX_HEIGHT;
}
