//! A chart with two axes, as data.
//!
//! A [`Chart`] holds every point. A renderer asks for a [`Viewport`] on it, which settles what is visible and the
//! range of the y axis, so a chart has the same scale in every output.

mod series;
mod viewport;

use std::ops::Range;

pub(crate) use series::{Hue, Point, Series, Shape};
pub(crate) use viewport::{ChartLayer, Viewport};

use super::Bar;
use crate::base::amount::Unit;

/// A chart that ends before this x has no width to draw in, and is drawn from 0 to 1.
const LEAST_X_END: f64 = 1e-9;

/// The title of an axis of which only the unit is known.
pub(crate) fn default_axis_title(unit: Unit) -> &'static str {
    match unit {
        Unit::Time => "Time",
        Unit::Size => "Bytes",
        Unit::Rate => "Rate",
        Unit::Percent => "Share",
        Unit::Count => "Count",
    }
}

/// Several series on one pair of axes.
#[derive(Clone, Debug)]
pub(crate) struct Chart {
    /// Empty if the heading above the chart says enough.
    pub title: String,
    /// How to read the chart, in a sentence or two. It may be empty.
    pub caption: String,
    pub x_unit: Unit,
    pub y_unit: Unit,
    /// What each axis measures. The labels of its marks give the unit.
    pub x_title: String,
    pub y_title: String,
    /// Whether the y axis includes zero. If not, it just holds the visible points.
    pub y_from_zero: bool,
    /// Where the x axis ends, so that charts above one another can share it. `None` ends it at the last point.
    pub x_end: Option<f64>,
    /// The time, in milliseconds, over which a [`Shape::Rate`] is averaged. `None` leaves that to the renderer.
    pub rate_step_ms: Option<f64>,
    /// In the order of the legend. The first is the chart's subject, along which a cursor moves.
    pub series: Vec<Series>,
}

impl Chart {
    /// A chart without title or caption, whose axes start at zero and are named after their units.
    pub(crate) fn new(x_unit: Unit, y_unit: Unit, series: Vec<Series>) -> Chart {
        Chart {
            title: String::new(),
            caption: String::new(),
            x_unit,
            y_unit,
            x_title: default_axis_title(x_unit).to_owned(),
            y_title: default_axis_title(y_unit).to_owned(),
            y_from_zero: true,
            x_end: None,
            rate_step_ms: None,
            series,
        }
    }

    /// A chart of lists of values on one scale, against their numbers from 1. An unknown value is marked as lost.
    pub(crate) fn of_lists(unit: Unit, lists: &[Bar]) -> Chart {
        let mut chart = Chart::new(Unit::Count, unit, Vec::new());
        chart.x_title = "Number, in order".to_owned();
        for (index, Bar { label, parts }) in lists.iter().enumerate() {
            let mut known = Series::new(label, Hue::nth(index), Shape::Line);
            let mut lost = Series::new(format!("{label}: lost"), Hue::nth(index), Shape::Marks('✗'))
                .with_short_label("lost");
            for (number, value) in (1..).map(f64::from).zip(parts) {
                match value {
                    Some(value) => known.push(Point::new(number, *value)),
                    None => lost.push(Point::new(number, 0.0)),
                }
            }
            chart.series.extend([known, lost]);
        }
        // A lone series gets no legend to name it.
        if let [only] = lists {
            chart.caption = only.label.clone();
        }
        chart
    }

    /// The points of the chart's subject, which is its first series.
    pub(crate) fn main_points(&self) -> &[Point] {
        self.series.first().map_or(&[], Series::points)
    }

    /// Adds the points of `later`, which is the same chart of a later stretch of x, and thins every series.
    pub(crate) fn append_thinned(&mut self, later: Chart) {
        for (series, more) in self.series.iter_mut().zip(later.series) {
            series.append(more);
            series.thin();
        }
    }

    /// The whole x axis. It starts at zero, and is never empty.
    pub(crate) fn x_range(&self) -> Range<f64> {
        let last_points = self.series.iter().filter_map(|series| series.points().last());
        let last_x = last_points.map(|point| point.x).fold(0.0, f64::max);
        let end = self.x_end.unwrap_or(last_x);
        if end > LEAST_X_END { 0.0..end } else { 0.0..1.0 }
    }
}
