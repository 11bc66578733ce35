//! One series of a chart: its points, how they are drawn, and how a long one is thinned.

use std::borrow::Cow;

use crate::base::units::{FrameNo, TimeDelta};

/// The columns of x that a thinned series keeps: somewhat more than a page's chart is wide in pixels.
const MAX_COLUMNS: usize = 1000;
/// The width of a column before any thinning: on a time axis, about a nanosecond. It is a power of two, so that
/// a step of a power of two milliseconds holds a whole number of columns.
const FINEST_COLUMN_WIDTH: f64 = 1.0 / (1 << 20) as f64;
/// No measurement reaches this, and beyond it the arithmetic of axes overflows.
const MAX_MAGNITUDE: f64 = 1e30;

/// A colour of a chart or diagram. Each renderer has its own shade of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hue {
    Blue,
    Orange,
    Green,
    Purple,
    Teal,
    Grey,
    /// Kept for trouble, so [`Hue::nth`] never gives it.
    Red,
}

impl Hue {
    pub(crate) const ALL: [Hue; 7] =
        [Hue::Blue, Hue::Orange, Hue::Green, Hue::Purple, Hue::Teal, Hue::Grey, Hue::Red];

    /// The colour of the series at `index`, where colours only tell series apart.
    pub(crate) fn nth(index: usize) -> Hue {
        let [all_but_red @ .., _] = Hue::ALL;
        all_but_red[index % all_but_red.len()]
    }
}

/// How the points of a series are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Straight lines from each point to the next.
    Line,
    /// Each value holds until the next.
    Steps,
    /// Steps that are a ceiling for the other series, such as a receive window. The y axis makes room for them
    /// only if that does not flatten the rest.
    Limit,
    /// An upright stroke from zero to each point.
    Stems,
    /// An upright stroke from each point's `y` to its top.
    Ranges,
    /// A dot for each sample.
    Dots,
    /// Samples that share a chart with [`Shape::Dots`]. A terminal draws each as `+`, so that the two can be told
    /// apart without colour. A page draws dots.
    Pluses,
    /// Events that must stand out. A terminal draws each as this character.
    Marks(char),
    /// Steps that end at the last point, and may cross others. A terminal draws them with this character, so that they
    /// can be told apart without colour.
    Trace(char),
    /// Each point's `y` is a number of bytes, and the chart shows their sum in each step of time as bits a second.
    Rate,
}

/// One point of a series, in the units of its chart's axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    pub x: f64,
    pub y: f64,
    /// How far a point of [`Shape::Ranges`] reaches above `y`. It is zero for other shapes.
    pub height: f64,
    /// The frame that the point stands for, if there is one.
    pub frame: Option<FrameNo>,
}

impl Point {
    pub(crate) fn new(x: f64, y: f64) -> Point {
        Point { x, y, height: 0.0, frame: None }
    }

    pub(crate) fn top(&self) -> f64 {
        self.y + self.height
    }

    /// Its `x` on a time axis, which counts milliseconds.
    pub(crate) fn time(&self) -> TimeDelta {
        TimeDelta((self.x * 1e6).round() as i64)
    }
}

/// Points that are drawn alike, under one name.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    /// Its name in a legend.
    pub label: String,
    /// Its name in a legend that has only part of a line. If that is empty, such a legend leaves the series out.
    pub short_label: Cow<'static, str>,
    pub hue: Hue,
    pub shape: Shape,
    /// Whether the y axis must hold its points. If not, those that fall outside the axis are not drawn.
    pub sets_scale: bool,
    /// Whether a legend gives the number of its points.
    pub is_counted: bool,
    /// In order of x.
    points: Vec<Point>,
    /// How many points were added, which thinning does not change.
    added: u64,
    /// The width in x within which thinning has merged points.
    column_width: f64,
}

impl Series {
    pub(crate) fn new(label: impl Into<String>, hue: Hue, shape: Shape) -> Series {
        Series {
            label: label.into(),
            short_label: "".into(),
            hue,
            shape,
            sets_scale: true,
            is_counted: false,
            points: Vec::new(),
            added: 0,
            column_width: FINEST_COLUMN_WIDTH,
        }
    }

    pub(crate) fn with_short_label(self, short_label: impl Into<Cow<'static, str>>) -> Series {
        Series { short_label: short_label.into(), ..self }
    }

    pub(crate) fn points(&self) -> &[Point] {
        &self.points
    }

    /// How many points were added, including those that thinning has merged since.
    pub(crate) fn added(&self) -> u64 {
        self.added
    }

    /// Adds a point, whose x must not be less than the last one's. A point that no axis could hold is ignored.
    pub(crate) fn push(&mut self, point: Point) {
        if point.x.abs() < MAX_MAGNITUDE && point.y.abs() < MAX_MAGNITUDE {
            self.points.push(point);
            self.added += 1;
        }
    }

    pub(super) fn append(&mut self, later: Series) {
        self.points.extend(later.points);
        self.added += later.added;
    }

    /// Merges the points that a chart would draw in one column, and keeps each column's peak and dip.
    ///
    /// Columns without points cost nothing, and columns widen only when there are too many, so a short series
    /// keeps every point.
    pub(crate) fn thin(&mut self) {
        if self.points.len() <= MAX_COLUMNS {
            return;
        }
        while self.columns().count() > MAX_COLUMNS {
            self.column_width *= 2.0;
        }
        let mut thinned = Vec::new();
        for column in self.columns() {
            merge_column(self.shape, column, &mut thinned);
        }
        self.points = thinned;
    }

    /// The points of each column that has any.
    fn columns(&self) -> impl Iterator<Item = &[Point]> {
        let column_of = |point: &Point| (point.x / self.column_width) as i64;
        self.points.chunk_by(move |a, b| column_of(a) == column_of(b))
    }
}

/// Adds to `merged` the one or two points that stand for all of `column`.
fn merge_column(shape: Shape, column: &[Point], merged: &mut Vec<Point>) {
    let Some(&first) = column.first() else { return };
    let lowest = *column.iter().min_by(|a, b| a.y.total_cmp(&b.y)).unwrap_or(&first);
    let highest = *column.iter().max_by(|a, b| a.top().total_cmp(&b.top())).unwrap_or(&first);
    match shape {
        Shape::Rate => merged.push(Point { y: column.iter().map(|point| point.y).sum(), ..first }),
        Shape::Ranges => merged.push(Point { y: lowest.y, height: highest.top() - lowest.y, ..first }),
        Shape::Stems => merged.push(highest),
        _ if lowest == highest => merged.push(lowest),
        _ if lowest.x <= highest.x => merged.extend([lowest, highest]),
        _ => merged.extend([highest, lowest]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thinned(shape: Shape, points: impl IntoIterator<Item = (f64, f64)>) -> Series {
        let mut series = Series::new("", Hue::Blue, shape);
        for (x, y) in points {
            series.push(Point::new(x, y));
        }
        series.thin();
        series
    }

    #[test]
    fn a_lone_peak_and_dip_survive_among_a_million_points() {
        let value = |x| match x {
            123_457 => 900.0,
            765_431 => 1.0,
            _ => 40.0,
        };
        let series = thinned(Shape::Dots, (0..1_000_000).map(|x| (f64::from(x), value(x))));
        assert!(series.points().len() <= 2 * MAX_COLUMNS);
        assert!(series.points().contains(&Point::new(123_457.0, 900.0)));
        assert!(series.points().contains(&Point::new(765_431.0, 1.0)));
        assert_eq!(series.added(), 1_000_000);
    }

    #[test]
    fn a_short_series_keeps_every_point_however_long_its_pauses() {
        let points = [(0.0, 3.0), (0.01, 2.0), (0.02, 5.0), (9e6, 1.0)];
        assert_eq!(thinned(Shape::Line, points).points(), points.map(|(x, y)| Point::new(x, y)));
    }

    #[test]
    fn thinning_a_rate_loses_no_bytes() {
        let series = thinned(Shape::Rate, (0..50_000).map(|x| (f64::from(x), 100.0)));
        assert!(series.points().len() <= MAX_COLUMNS);
        assert_eq!(series.points().iter().map(|point| point.y).sum::<f64>(), 5_000_000.0);
    }
}
