//! The part of a chart that is drawn: the visible points of each series, and the axes that hold them.

use std::borrow::Cow;
use std::ops::Range;

use super::{Chart, Point, Series, Shape};

/// Dots and stems get this much of the y axis, so that the highest does not touch the top.
const HEADROOM: f64 = 1.05;
/// No output has more columns than this, whatever step a chart asks for.
const MAX_RATE_STEPS: usize = 4096;

/// The visible part of one series.
#[derive(Debug)]
pub(crate) struct ChartLayer<'a> {
    pub series: &'a Series,
    /// The points within the viewport's x range. Steps and limits start with the point before it, whose value
    /// still holds. A rate has a point at the start of each step, whose `y` is in bits a second.
    pub points: Cow<'a, [Point]>,
    /// Whether this is a limit that lies wholly above the y axis. A legend says so, as nothing of it is drawn.
    pub is_far_above: bool,
}

/// A range of a chart's x axis, ready to be drawn.
#[derive(Debug)]
pub(crate) struct Viewport<'a> {
    pub x: Range<f64>,
    /// Never empty.
    pub y: Range<f64>,
    /// The time over which each point of a rate is averaged, in milliseconds.
    pub rate_step_ms: f64,
    /// The series that have something to show, in the order of the legend.
    pub layers: Vec<ChartLayer<'a>>,
}

impl<'a> Viewport<'a> {
    /// The part of `chart` within `x`, whose end counts as inside it. Rates are averaged over each of `columns`
    /// equal steps, unless the chart has a step of its own.
    pub(crate) fn new(chart: &'a Chart, x: Range<f64>, columns: usize) -> Viewport<'a> {
        let rate_step_ms = chart.rate_step_ms.unwrap_or((x.end - x.start) / columns.max(1) as f64);
        let mut layers = Vec::new();
        for series in chart.series.iter().filter(|series| !series.points().is_empty()) {
            let points = match series.shape {
                Shape::Steps | Shape::Limit => Cow::Borrowed(holding_within(series.points(), &x)),
                Shape::Rate => Cow::Owned(rates(series.points(), &x, rate_step_ms)),
                _ => Cow::Borrowed(within(series.points(), &x)),
            };
            if !points.is_empty() {
                layers.push(ChartLayer { series, points, is_far_above: false });
            }
        }

        let mut y = y_range(&layers, chart.y_from_zero);
        for limit in layers.iter_mut().filter(|layer| layer.series.shape == Shape::Limit) {
            make_room_for_limit(&mut y, &limit.points);
            limit.is_far_above = limit.points.iter().all(|point| point.y > y.end);
        }
        if y.is_empty() {
            y.end = y.start + 1.0;
        }
        Viewport { x, y, rate_step_ms, layers }
    }

    /// The layer that is a rate, if there is one.
    pub(crate) fn rate_layer(&self) -> Option<&ChartLayer<'a>> {
        self.layers.iter().find(|layer| layer.series.shape == Shape::Rate)
    }

    /// The bits a second of `rate` in the step that holds `x`, or in the nearest step.
    pub(crate) fn rate_at(&self, rate: &ChartLayer, x: f64) -> f64 {
        let step = ((x - self.x.start) / self.rate_step_ms) as usize;
        rate.points.get(step).or(rate.points.last()).map_or(0.0, |point| point.y)
    }

    /// The layers in the order to draw them: broad shapes before fine ones, and the chart's subject last among its
    /// like, so that nothing hides it.
    pub(crate) fn back_to_front(&self) -> Vec<&ChartLayer<'a>> {
        let mut layers: Vec<_> = self.layers.iter().rev().collect();
        layers.sort_by_key(|layer| match layer.series.shape {
            Shape::Rate | Shape::Limit => 0,
            Shape::Steps | Shape::Line => 1,
            Shape::Stems | Shape::Ranges | Shape::Dots | Shape::Pluses => 2,
            Shape::Trace(_) => 3,
            Shape::Marks(_) => 4,
        });
        layers
    }
}

fn within<'a>(points: &'a [Point], x: &Range<f64>) -> &'a [Point] {
    let start = points.partition_point(|point| point.x < x.start);
    let end = points.partition_point(|point| point.x <= x.end);
    &points[start..end.max(start)]
}

/// The points within `x`, after the one whose value holds as `x` begins.
fn holding_within<'a>(points: &'a [Point], x: &Range<f64>) -> &'a [Point] {
    let start = points.partition_point(|point| point.x < x.start).saturating_sub(1);
    let end = points.partition_point(|point| point.x <= x.end);
    &points[start..end.max(start)]
}

/// Sums the bytes of `points` in each step of `x`, and gives each step's rate in bits a second.
fn rates(points: &[Point], x: &Range<f64>, step_ms: f64) -> Vec<Point> {
    // Rounding must not add a step where the range is a whole number of them.
    const ROUNDING: f64 = 1e-6;
    if x.is_empty() || step_ms <= 0.0 {
        return Vec::new();
    }
    let steps = ((x.end - x.start) / step_ms - ROUNDING).ceil() as usize;
    let steps = steps.clamp(1, MAX_RATE_STEPS);
    let mut bytes = vec![0.0; steps];
    for point in within(points, x) {
        let step = ((point.x - x.start) / step_ms) as usize;
        bytes[step.min(steps - 1)] += point.y;
    }
    let mut lengths_ms = vec![step_ms; steps];
    // The range may end within the last step. A whole step's time would understate its rate, and its own may be too
    // short to average over, so it shares the rate of the step before.
    let last_ms = (x.end - x.start) - (steps - 1) as f64 * step_ms;
    if steps > 1 && last_ms < step_ms * (1.0 - ROUNDING) {
        let both = bytes[steps - 2] + bytes[steps - 1];
        bytes[steps - 2..].fill(both);
        lengths_ms[steps - 2..].fill(step_ms + last_ms);
    }
    let rate =
        |step: usize| Point::new(x.start + step as f64 * step_ms, bytes[step] * 8e3 / lengths_ms[step]);
    (0..steps).map(rate).collect()
}

/// The range that holds every layer that sets the scale, limits aside.
fn y_range(layers: &[ChartLayer], from_zero: bool) -> Range<f64> {
    let mut low = if from_zero { 0.0 } else { f64::INFINITY };
    let mut high = if from_zero { 0.0 } else { f64::NEG_INFINITY };
    for layer in layers {
        let headroom = match layer.series.shape {
            _ if !layer.series.sets_scale => continue,
            Shape::Limit => continue,
            Shape::Dots | Shape::Pluses | Shape::Stems => HEADROOM,
            _ => 1.0,
        };
        for point in layer.points.iter() {
            low = point.y.min(low);
            high = (point.top() * headroom).max(high);
        }
    }
    if low <= high { low..high } else { 0.0..0.0 }
}

/// Raises the top of `y` to show a limit, if most of the limit fits in twice the height.
fn make_room_for_limit(y: &mut Range<f64>, limit: &[Point]) {
    let highest_allowed = y.end + (y.end - y.start);
    // The last value holds on to the edge of the viewport, so it counts there too.
    let values = limit.iter().chain(limit.last()).map(|point| point.y);
    let fitting = values.clone().filter(|&value| value <= highest_allowed).count();
    if fitting * 2 > limit.len() + 1 {
        let highest = values.fold(y.end, f64::max);
        y.end = highest.min(highest_allowed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::amount::Unit;
    use crate::view::Hue;

    fn series(shape: Shape, points: &[(f64, f64)]) -> Series {
        let mut series = Series::new("", Hue::Blue, shape);
        for &(x, y) in points {
            series.push(Point::new(x, y));
        }
        series
    }

    #[test]
    fn a_limit_gets_room_only_if_that_does_not_flatten_the_data() {
        for (limit, y_end, is_far_above) in [(150.0, 150.0, false), (5000.0, 100.0, true)] {
            let data = series(Shape::Line, &[(0.0, 0.0), (10.0, 100.0)]);
            let chart = Chart::new(Unit::Time, Unit::Size, vec![data, series(Shape::Limit, &[(0.0, limit)])]);
            let viewport = Viewport::new(&chart, 5.0..10.0, 10);
            assert_eq!(viewport.y, 0.0..y_end);
            assert_eq!(viewport.layers[1].is_far_above, is_far_above);
        }
    }

    #[test]
    fn bytes_become_bits_a_second_in_each_step_and_the_end_counts() {
        let bytes = series(Shape::Rate, &[(0.0, 100.0), (499.0, 25.0), (1000.0, 50.0)]);
        let chart = Chart::new(Unit::Time, Unit::Rate, vec![bytes]);
        let viewport = Viewport::new(&chart, chart.x_range(), 2);
        assert_eq!(*viewport.layers[0].points, [Point::new(0.0, 2000.0), Point::new(500.0, 800.0)]);
    }

    #[test]
    fn a_steady_rate_does_not_dip_where_the_axis_ends_within_a_step() {
        let points: Vec<_> = (0..250).map(|millis| (f64::from(millis) + 0.5, 1.0)).collect();
        let mut chart = Chart::new(Unit::Time, Unit::Rate, vec![series(Shape::Rate, &points)]);
        chart.rate_step_ms = Some(100.0);
        let viewport = Viewport::new(&chart, 0.0..250.0, 1);
        let rates: Vec<_> = viewport.layers[0].points.iter().map(|point| point.y).collect();
        assert_eq!(rates, [8000.0; 3]);
    }
}
