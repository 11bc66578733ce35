//! Charts with two axes.

use std::collections::{BTreeMap, HashSet};
use std::mem::discriminant;

use super::axis::{Scale, axis_paint, bottom_axis};
use super::canvas::{Area, Canvas, Paint, Position, WIDTH};
use super::font::Font;
use super::legend::{Sample, legend};
use super::{Color, Drawing, listed};
use crate::base::amount::Unit;
use crate::base::text::{count, shorten};
use crate::render::text::diagram::ticks;
use crate::view::{Chart, ChartLayer, Hue, Point, Series, Shape, Viewport};

/// The height of the area within the axes.
const PLOT_HEIGHT: f64 = 230.0;
/// Room for half of a label above the axes, and for half of a mark at their right.
const OVERHANG: f64 = 8.0;
const Y_TICKS: u16 = 7;
/// In characters. A longer title would take so many lines that it left no room for the chart.
const LONGEST_Y_TITLE: usize = 160;
/// The steps of a rate whose chart does not choose them: a few pixels each.
const RATE_STEPS: usize = 200;
/// Up to this many dots are drawn larger, and a line through so few points has a dot at each.
const SPARSE_DOTS: usize = 100;
/// The axes reach this much beyond the data, so that nothing is drawn on their edge.
const X_MARGIN: f64 = 1.01;
const Y_MARGIN: f64 = 1.05;

/// `None` for a chart without points.
pub(super) fn draw(chart: &Chart) -> Option<Drawing> {
    let mut chart = chart.clone();
    for series in &mut chart.series {
        series.thin();
    }
    let viewport = Viewport::new(&chart, chart.x_range(), RATE_STEPS);
    if viewport.layers.is_empty() {
        return None;
    }

    let mut canvas = Canvas::default();
    let plot = Plot::with_axes(&mut canvas, &chart, &viewport);
    for layer in viewport.back_to_front() {
        plot.layer(&mut canvas, layer);
    }
    legend(&mut canvas, viewport.layers.iter().map(|layer| (plot.sample(layer), plot.label(layer))));

    let mut captions = Vec::new();
    // A caption that only names a lone series is for outputs that give it no legend.
    if chart.series.iter().all(|series| series.label != chart.caption) {
        captions.push(chart.caption.clone());
    }
    if let Some(rate) = viewport.rate_layer() {
        let step = Unit::Time.show(Some(viewport.rate_step_ms));
        captions.push(format!("{}, in steps of {step}.", rate.series.label));
    }
    let description = describe(&chart, &viewport);
    Some(Drawing { kind: "chart", title: chart.title.clone(), captions, description, canvas })
}

fn color_of(series: &Series) -> Color {
    let is_background = series.shape == Shape::Stems && series.hue == Hue::Grey;
    if is_background { Color::HAZE } else { series.hue.into() }
}

/// Names the axes, and says how high each series reaches or how many events it marks.
fn describe(chart: &Chart, viewport: &Viewport) -> String {
    let series = viewport.layers.iter().map(|layer| match layer.series.shape {
        Shape::Marks(_) => format!("{} ({})", layer.series.label, count(layer.series.added())),
        _ => {
            let highest = layer.points.iter().map(Point::top).reduce(f64::max);
            format!("{}, up to {}", layer.series.label, chart.y_unit.show(highest))
        }
    });
    let x_end = chart.x_unit.show(Some(viewport.x.end));
    format!("A chart. Across: {}, to {x_end}. Upwards: {}. {}.", chart.x_title, chart.y_title, listed(series))
}

/// Draws layers within a chart's axes. What would cover the same pixels is drawn once, which keeps the file small.
struct Plot<'a> {
    x: Scale,
    y: Scale,
    viewport: &'a Viewport<'a>,
}

impl<'a> Plot<'a> {
    /// Draws the axes with their titles and their grid.
    fn with_axes(canvas: &mut Canvas, chart: &Chart, viewport: &'a Viewport<'a>) -> Plot<'a> {
        const GAP: f64 = 7.0;
        let y_values = viewport.y.start.min(0.0)..viewport.y.end.max(0.0) * Y_MARGIN;
        let y_ticks = ticks(chart.y_unit, &y_values, Y_TICKS);
        let y_title = Font::BODY.wrap(&shorten(&chart.y_title, LONGEST_Y_TITLE), PLOT_HEIGHT);
        let labels_width = Font::NOTE.widest(y_ticks.iter().map(|tick| &tick.label));
        let left = Font::BODY.height(&y_title) + GAP + labels_width + GAP;
        let area = Area { left, top: OVERHANG, width: WIDTH - OVERHANG - left, height: PLOT_HEIGHT };

        let y = Scale { values: y_values, pixels: area.bottom()..area.top };
        let mut grid = Vec::new();
        for tick in &y_ticks {
            let level = y.pixel(tick.value);
            grid.push([(area.left, level), (area.right(), level)]);
            let label_top = level - Font::NOTE.line_height() / 2.0;
            canvas.text((area.left - GAP, label_top), Font::NOTE.flush_right(), &tick.label);
        }
        canvas.strokes(grid, Paint::Stroke(Color::GRID, 1.0));
        canvas.upright_lines(area.top + area.height / 2.0, Font::BODY, &y_title);

        let x = Scale::across(area, viewport.x.start..viewport.x.end * X_MARGIN);
        bottom_axis(canvas, area, &x, chart.x_unit, &chart.x_title);
        canvas.line(&[(area.left, area.top), (area.left, area.bottom())], axis_paint());
        Plot { x, y, viewport }
    }

    /// The name of `layer` in the legend, which says so if the chart has no room for all of it.
    fn label(&self, layer: &ChartLayer) -> String {
        let series = layer.series;
        let above = layer.points.iter().filter(|point| point.y > self.y.values.end).count();
        if above == layer.points.len() {
            format!("{} (far above)", series.label)
        } else if above > 0 {
            format!("{} (partly above the chart)", series.label)
        } else if series.is_counted {
            format!("{} ({})", series.label, count(series.added()))
        } else {
            series.label.clone()
        }
    }

    /// How `layer` is drawn.
    fn sample(&self, layer: &ChartLayer) -> Sample {
        let color = color_of(layer.series);
        match layer.series.shape {
            Shape::Line | Shape::Steps | Shape::Limit | Shape::Trace(_) => {
                Sample::Line(self.line_paint(layer))
            }
            Shape::Rate => Sample::Box(Paint::Edged(color)),
            Shape::Stems | Shape::Ranges => Sample::Box(Paint::Solid(color)),
            Shape::Dots => Sample::Dot(color, if layer.points.len() > SPARSE_DOTS { 2.0 } else { 3.0 }),
            Shape::Pluses => Sample::Plus(color),
            Shape::Marks('○') => Sample::Ring(color),
            Shape::Marks(_) => Sample::Cross(color),
        }
    }

    /// There are only so many hues, so a line is broken if an earlier one of its kind has the same.
    fn line_paint(&self, layer: &ChartLayer) -> Paint {
        let series = layer.series;
        let is_alike = |other: &ChartLayer| {
            other.series.hue == series.hue && discriminant(&other.series.shape) == discriminant(&series.shape)
        };
        let mut earlier = self.viewport.layers.iter().take_while(|other| !std::ptr::eq(*other, layer));
        let width = if matches!(series.shape, Shape::Trace(_)) { 2.0 } else { 1.3 };
        if earlier.any(is_alike) {
            Paint::Dashed(series.hue.into(), width)
        } else {
            Paint::Stroke(series.hue.into(), width)
        }
    }

    fn layer(&self, canvas: &mut Canvas, layer: &ChartLayer) {
        let color = color_of(layer.series);
        let points = &layer.points;
        match layer.series.shape {
            Shape::Line => {
                let corners: Vec<_> = points.iter().map(|point| self.position(point.x, point.y)).collect();
                canvas.line(&corners, self.line_paint(layer));
                if corners.len() <= SPARSE_DOTS {
                    Sample::Dot(color, 2.0).draw(canvas, &corners);
                }
            }
            Shape::Trace(_) if points.len() == 1 => {
                Sample::Dot(color, 3.0).draw(canvas, &self.centres(points))
            }
            Shape::Trace(_) => {
                let end_x = points.last().map_or(0.0, |last| last.x);
                canvas.line(&self.staircase(points, end_x), self.line_paint(layer));
            }
            Shape::Steps | Shape::Limit => self.steps(canvas, points, self.line_paint(layer)),
            Shape::Rate => self.area(canvas, points, color),
            Shape::Stems => self.stems(canvas, points, color),
            Shape::Ranges => self.ranges(canvas, points, color),
            Shape::Dots | Shape::Pluses | Shape::Marks(_) => {
                self.sample(layer).draw(canvas, &self.centres(points))
            }
        }
    }

    /// To a whole pixel, which is as fine as an eye can read a chart and keeps the numbers short.
    fn position(&self, x: f64, y: f64) -> Position {
        (self.x.pixel(x).round(), self.y.pixel(y).round())
    }

    /// Whether the y axis holds `point`.
    fn shows(&self, point: &Point) -> bool {
        self.y.values.start <= point.y && point.top() <= self.y.values.end
    }

    /// The outline of values that each hold until the next, the last of them until `end_x`.
    fn staircase(&self, points: &[Point], end_x: f64) -> Vec<Position> {
        let mut corners = Vec::new();
        for (index, point) in points.iter().enumerate() {
            let until = points.get(index + 1).map_or(end_x, |next| next.x);
            corners.push(self.position(point.x, point.y));
            corners.push(self.position(until, point.y));
        }
        corners
    }

    /// Draws a staircase that breaks off wherever it leaves the y axis.
    fn steps(&self, canvas: &mut Canvas, points: &[Point], paint: Paint) {
        let mut passed = 0;
        for run in points.chunk_by(|a, b| self.shows(a) == self.shows(b)) {
            passed += run.len();
            if self.shows(&run[0]) {
                let end_x = points.get(passed).map_or(self.viewport.x.end, |next| next.x);
                canvas.line(&self.staircase(run, end_x), paint);
            }
        }
    }

    /// Draws a staircase that is filled down to zero.
    fn area(&self, canvas: &mut Canvas, points: &[Point], color: Color) {
        let x = &self.viewport.x;
        let mut outline = self.staircase(points, x.end);
        outline.extend([self.position(x.end, 0.0), self.position(x.start, 0.0)]);
        canvas.polygon(&outline, Paint::Edged(color));
    }

    /// Draws the tallest stem in each column of pixels.
    fn stems(&self, canvas: &mut Canvas, points: &[Point], color: Color) {
        let (_, base) = self.position(0.0, 0.0);
        let mut tops = BTreeMap::new();
        for point in points {
            let (x, y) = self.position(point.x, point.y);
            let top = tops.entry(x as i32).or_insert(y);
            *top = y.min(*top);
        }
        let stems = tops.into_iter().map(|(x, top)| [(f64::from(x), base), (f64::from(x), top)]);
        // Neighbours overlap a little, so that no seam shows between them at any zoom.
        canvas.strokes(stems, Paint::Stroke(color, 1.4));
    }

    fn ranges(&self, canvas: &mut Canvas, points: &[Point], color: Color) {
        const THICKNESS: f64 = 2.0;
        let mut drawn = HashSet::new();
        let mut strokes = Vec::new();
        for point in points.iter().filter(|point| self.shows(point)) {
            let (x, bottom) = self.position(point.x, point.y);
            let (_, top) = self.position(point.x, point.top());
            if drawn.insert([x, bottom, top].map(|pixels| (pixels / THICKNESS) as i32)) {
                // A pixel longer at each end, so that the smallest range still shows.
                strokes.push([(x, bottom + 1.0), (x, top - 1.0)]);
            }
        }
        canvas.strokes(strokes, Paint::Stroke(color, THICKNESS));
    }

    /// The positions of `points`, without those that an earlier one all but covers.
    fn centres(&self, points: &[Point]) -> Vec<Position> {
        let mut drawn = HashSet::new();
        let positions = points.iter().map(|point| self.position(point.x, point.y));
        positions.filter(|&(x, y)| drawn.insert((x as i32 / 2, y as i32 / 2))).collect()
    }
}
