//! Charts with axes, drawn by plotters as SVG.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use maud::{Markup, PreEscaped, html};
use plotters::coord::types::RangedCoordf64;
use plotters::coord::{CoordTranslate, Shift};
use plotters::prelude::{
    Cartesian2d, ChartBuilder, Circle, Color, DrawingArea, IntoDrawingArea, IntoFont, PathElement, Polygon,
    RGBColor, SVGBackend, ShapeStyle,
};

use super::{css_variable, legend_entry};
use crate::base::amount::Unit;
use crate::base::text::{count, printable};
use crate::render::html::name;
use crate::view::{Chart, ChartLayer, Hue, Point, Shape, Viewport};

/// The width and height of a chart in pixels, before the browser scales it to the page.
const SIZE: (u32, u32) = (960, 264);
/// The steps of a rate whose chart does not choose them: a few pixels each.
const RATE_STEPS: usize = 200;
/// Up to this many dots are drawn larger.
const SPARSE_DOTS: usize = 100;
/// The axes reach this much beyond the data, so that nothing is drawn on their edge.
const X_MARGIN: f64 = 1.01;
const Y_MARGIN: f64 = 1.05;

// plotters can only write fixed colours, and the page has a light and a dark theme. So each colour is drawn as a
// stand-in, a shade of grey that `style_sheet` maps to a CSS variable.
const LABEL_STAND_IN: RGBColor = RGBColor(0x80, 0x80, 0x88);
const GRID_STAND_IN: RGBColor = RGBColor(0x80, 0x80, 0x89);

fn stand_in(hue: Hue) -> RGBColor {
    RGBColor(0x80, 0x80, 0x81 + hue as u8)
}

/// The CSS rules that give charts the colours of the page's theme.
pub(crate) fn style_sheet() -> String {
    let hues = Hue::ALL.map(|hue| (stand_in(hue), css_variable(hue)));
    let mut rules = String::new();
    for (RGBColor(r, g, b), variable) in
        hues.into_iter().chain([(LABEL_STAND_IN, "--dim"), (GRID_STAND_IN, "--grid")])
    {
        for property in ["fill", "stroke"] {
            // Writing to a string cannot fail.
            let _ = writeln!(rules, "[{property}='#{r:02X}{g:02X}{b:02X}']{{{property}:var({variable})}}");
        }
    }
    rules
}

/// Gives no markup for a chart without points.
pub(crate) fn draw(chart: &Chart) -> anyhow::Result<Markup> {
    let mut chart = chart.clone();
    for series in &mut chart.series {
        series.thin();
    }
    let viewport = Viewport::new(&chart, chart.x_range(), RATE_STEPS);
    if viewport.layers.is_empty() {
        return Ok(html! {});
    }
    Ok(html! {
        figure {
            figcaption {
                @if !chart.title.is_empty() { h3 { (name(&chart.title)) } }
                @if !chart.caption.is_empty() { p.caption { (printable(&chart.caption)) } }
                @if let Some(rate) = viewport.rate_layer() {
                    p.caption { (name(&rate.series.label)) ", in steps of " (Unit::Time.show(Some(viewport.rate_step_ms))) "." }
                }
            }
            (PreEscaped(svg(&chart, &viewport)?))
            @if viewport.layers.len() > 1 {
                div.legend { @for layer in &viewport.layers { (layer_legend(layer)) } }
            }
        }
    })
}

fn layer_legend(layer: &ChartLayer) -> Markup {
    let series = layer.series;
    let symbol = match series.shape {
        Shape::Line | Shape::Steps | Shape::Limit | Shape::Trace(_) => '━',
        Shape::Stems | Shape::Ranges | Shape::Rate => '▮',
        Shape::Dots | Shape::Pluses => '●',
        Shape::Marks(_) => '○',
    };
    let label = if layer.is_far_above {
        format!("{} (far above)", series.label)
    } else if series.is_counted {
        format!("{} ({})", series.label, count(series.added()))
    } else {
        series.label.clone()
    };
    legend_entry(symbol, series.hue, &label)
}

fn tick_label(unit: Unit, value: f64) -> String {
    match unit {
        _ if value == 0.0 => "0".to_owned(),
        // A label rounded to a whole number would repeat its neighbour's.
        Unit::Count | Unit::Size if value.fract().abs() > 1e-6 => String::new(),
        _ => unit.show(Some(value)),
    }
}

fn svg(chart: &Chart, viewport: &Viewport) -> anyhow::Result<String> {
    let x = viewport.x.start..viewport.x.end * X_MARGIN;
    let y = viewport.y.start.min(0.0)..viewport.y.end.max(0.0) * Y_MARGIN;
    let mut svg = String::new();
    {
        let image = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let mut axes = ChartBuilder::on(&image)
            .margin_top(10)
            .margin_right(36)
            .x_label_area_size(26)
            .y_label_area_size(92)
            .build_cartesian_2d(x, y)?;
        axes.configure_mesh()
            .x_labels(10)
            .y_labels(7)
            .max_light_lines(0)
            .bold_line_style(GRID_STAND_IN)
            .axis_style(stand_in(Hue::Grey))
            .label_style(("sans-serif", 16).into_font().color(&LABEL_STAND_IN))
            .x_label_formatter(&|&value| tick_label(chart.x_unit, value))
            .y_label_formatter(&|&value| tick_label(chart.y_unit, value))
            .draw()?;
        let painter = Painter { image: &image, axes: axes.as_coord_spec(), viewport };
        for layer in viewport.back_to_front() {
            painter.layer(layer)?;
        }
        image.present()?;
    }
    Ok(svg)
}

/// A position in the image, from its top left corner.
type Pixel = (i32, i32);

/// Draws layers within a chart's axes. What would cover the same pixels is drawn once, which keeps the page small.
struct Painter<'p, 'svg> {
    image: &'p DrawingArea<SVGBackend<'svg>, Shift>,
    axes: &'p Cartesian2d<RangedCoordf64, RangedCoordf64>,
    viewport: &'p Viewport<'p>,
}

impl Painter<'_, '_> {
    fn layer(&self, layer: &ChartLayer) -> anyhow::Result<()> {
        let color = stand_in(layer.series.hue);
        let points = &layer.points;
        match layer.series.shape {
            Shape::Line => {
                let corners = points.iter().map(|point| self.pixel(point.x, point.y));
                self.path(corners.collect(), color.stroke_width(1))
            }
            Shape::Steps | Shape::Limit => self.steps(points, color),
            Shape::Trace(_) => {
                let end_x = points.last().map_or(0.0, |last| last.x);
                self.path(self.staircase(points, end_x), color.stroke_width(2))
            }
            Shape::Rate => self.area(points, color),
            Shape::Stems => self.stems(points, color),
            Shape::Ranges => self.ranges(points, color),
            Shape::Dots | Shape::Pluses => {
                self.circles(points, if points.len() > SPARSE_DOTS { 2 } else { 3 }, color.filled())
            }
            Shape::Marks(_) => self.circles(points, 4, color.stroke_width(2)),
        }
    }

    fn pixel(&self, x: f64, y: f64) -> Pixel {
        self.axes.translate(&(x, y))
    }

    /// Whether the y axis holds `point`.
    fn shows(&self, point: &Point) -> bool {
        let y = self.axes.get_y_range();
        y.start <= point.y && point.top() <= y.end
    }

    fn path(&self, mut corners: Vec<Pixel>, style: ShapeStyle) -> anyhow::Result<()> {
        corners.dedup();
        Ok(self.image.draw(&PathElement::new(corners, style))?)
    }

    /// The outline of values that each hold until the next, the last of them until `end_x`.
    fn staircase(&self, points: &[Point], end_x: f64) -> Vec<Pixel> {
        let mut corners = Vec::new();
        for (index, point) in points.iter().enumerate() {
            let until = points.get(index + 1).map_or(end_x, |next| next.x);
            corners.push(self.pixel(point.x, point.y));
            corners.push(self.pixel(until, point.y));
        }
        corners
    }

    /// Draws a staircase that breaks off wherever it leaves the y axis.
    fn steps(&self, points: &[Point], color: RGBColor) -> anyhow::Result<()> {
        let mut passed = 0;
        for run in points.chunk_by(|a, b| self.shows(a) == self.shows(b)) {
            passed += run.len();
            if self.shows(&run[0]) {
                let end_x = points.get(passed).map_or(self.viewport.x.end, |next| next.x);
                self.path(self.staircase(run, end_x), color.stroke_width(1))?;
            }
        }
        Ok(())
    }

    /// Draws a staircase that is filled down to zero.
    fn area(&self, points: &[Point], color: RGBColor) -> anyhow::Result<()> {
        let x = &self.viewport.x;
        let mut outline = self.staircase(points, x.end);
        outline.push(self.pixel(x.end, 0.0));
        self.path(outline.clone(), color.stroke_width(1))?;
        outline.push(self.pixel(x.start, 0.0));
        Ok(self.image.draw(&Polygon::new(outline, color.mix(0.2)))?)
    }

    /// Draws the tallest stem in each column of pixels, all as one path that returns to the x axis between them.
    fn stems(&self, points: &[Point], color: RGBColor) -> anyhow::Result<()> {
        let (_, base) = self.pixel(0.0, 0.0);
        let mut tops = BTreeMap::new();
        for point in points {
            let (x, y) = self.pixel(point.x, point.y);
            let top = tops.entry(x).or_insert(y);
            *top = y.min(*top);
        }
        let corners = tops.into_iter().flat_map(|(x, top)| [(x, base), (x, top), (x, base)]);
        self.path(corners.collect(), color.stroke_width(1))
    }

    fn ranges(&self, points: &[Point], color: RGBColor) -> anyhow::Result<()> {
        const WIDTH: i32 = 2;
        let mut drawn = HashSet::new();
        for point in points.iter().filter(|point| self.shows(point)) {
            let (x, bottom) = self.pixel(point.x, point.y);
            let (_, top) = self.pixel(point.x, point.top());
            if drawn.insert([x, bottom, top].map(|pixels| pixels / WIDTH)) {
                // A pixel longer at each end, so that the smallest range still shows.
                self.path(vec![(x, bottom + 1), (x, top - 1)], color.stroke_width(WIDTH as u32))?;
            }
        }
        Ok(())
    }

    fn circles(&self, points: &[Point], radius: i32, style: ShapeStyle) -> anyhow::Result<()> {
        let mut drawn = HashSet::new();
        for point in points {
            let (x, y) = self.pixel(point.x, point.y);
            if drawn.insert((x / radius, y / radius)) {
                self.image.draw(&Circle::new((x, y), radius, style))?;
            }
        }
        Ok(())
    }
}
