//! Charts in characters, with their axes and legends.

use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Scale, block_bar};
use super::{style_of, ticks};
use crate::base::amount::Unit;
use crate::render::page::{ACCENT, BAD, BOLD, DIM, PLAIN, Page, StyledText, styled};
use crate::view::{Chart, Hue, Series, Shape, Viewport};

const CANVAS_ROWS: u16 = 12;
const WIDEST_CANVAS: usize = 100;
/// The columns for the labels of the y axis, of which the longest is like "1000 Mbit/s".
const Y_LABEL_COLUMNS: usize = 11;
/// The columns that a label of the x axis needs, with the space around it.
const X_LABEL_COLUMNS: u16 = 10;
const PANEL_ROWS: u16 = 5;

/// Draws a chart of numbered values as a panel for each series, and any other within one pair of axes.
pub(crate) fn draw(page: &mut Page, chart: &Chart) {
    if !chart.title.is_empty() {
        page.paragraph(2, BOLD, &chart.title);
    }
    // Lines through numbered values cross all the time, and without colour could not be told apart on one canvas.
    if chart.x_unit == Unit::Count { draw_panels(page, chart) } else { draw_canvas(page, chart) }
}

/// A legend for one line: each visible series that has a short label, with a sample of how it is drawn. An entry
/// without a hue is a remark.
pub(crate) fn short_legend(viewport: &Viewport) -> Vec<(Option<Hue>, String)> {
    let mut entries = Vec::new();
    for layer in viewport.layers.iter().filter(|layer| !layer.series.short_label.is_empty()) {
        let label = &layer.series.short_label;
        let hue = Some(layer.series.hue);
        entries.push(match layer.series.shape {
            _ if layer.is_far_above => (hue, format!("{label} is far above ")),
            Shape::Line | Shape::Steps | Shape::Limit => (hue, format!("⠒ {label} ")),
            Shape::Stems | Shape::Ranges => (hue, format!("⡇{label} ")),
            Shape::Dots => (hue, format!("• {label} ")),
            Shape::Pluses => (hue, format!("+ {label} ")),
            Shape::Marks(symbol) | Shape::Trace(symbol) => (hue, format!("{symbol} {label} ")),
            Shape::Rate => (None, format!("{label} per {} ", Unit::Time.show(Some(viewport.rate_step_ms)))),
        });
    }
    entries
}

/// Draws every series within one pair of axes.
fn draw_canvas(page: &mut Page, chart: &Chart) {
    let columns = page.width.saturating_sub(Y_LABEL_COLUMNS + 2).clamp(1, WIDEST_CANVAS);
    let mut chart = chart.clone();
    let x = chart.x_range();
    // A step narrower than a column could fall between two, so steps are joined until they fill one.
    let column_width = (x.end - x.start) / columns as f64;
    chart.rate_step_ms = chart.rate_step_ms.map(|step| step * (column_width / step).ceil());
    let viewport = Viewport::new(&chart, x, columns);
    let canvas = Canvas::draw(&viewport, columns as u16, CANVAS_ROWS);

    let y_ticks = ticks(chart.y_unit, &viewport.y, CANVAS_ROWS / 2);
    for row in 0..CANVAS_ROWS {
        let axis = match y_ticks.iter().rfind(|tick| canvas.scale.row(tick.value) == Some(row)) {
            Some(tick) => format!("{:>Y_LABEL_COLUMNS$}┤", tick.label),
            None => format!("{:Y_LABEL_COLUMNS$}│", ""),
        };
        let glyphs = (0..canvas.scale.columns).map(|column| match canvas.glyph(column, row) {
            Some(glyph) => styled(style_of(glyph.hue), glyph.symbol),
            None => StyledText::from(' '),
        });
        page.line([styled(DIM, axis)].into_iter().chain(glyphs));
    }
    draw_x_axis(page, chart.x_unit, &canvas.scale);

    let legend: Vec<_> = short_legend(&viewport).into_iter().map(|(_, entry)| entry).collect();
    for remark in [legend.join(" "), chart.caption.clone()] {
        if !remark.is_empty() {
            page.paragraph(2, PLAIN, &remark);
        }
    }
}

fn draw_x_axis(page: &mut Page, unit: Unit, scale: &Scale) {
    let mut line = vec!['─'; scale.columns.into()];
    let mut labels = String::new();
    for tick in ticks(unit, &scale.x, scale.columns / X_LABEL_COLUMNS) {
        let column = usize::from(scale.column(tick.value));
        let start = (Y_LABEL_COLUMNS + 1 + column).saturating_sub(tick.label.width() / 2);
        if start > labels.width() && start + tick.label.width() <= page.width {
            line[column] = '┬';
            labels += &" ".repeat(start - labels.width());
            labels += &tick.label;
        }
    }
    page.line([styled(DIM, format!("{:Y_LABEL_COLUMNS$}└{}", "", String::from_iter(line)))]);
    page.line([styled(DIM, labels)]);
}

/// Draws each series as a panel of upright bars, all on one scale, and marks in a row under the panel before them.
/// The x of each point is its number, from 1.
fn draw_panels(page: &mut Page, chart: &Chart) {
    let points = chart.series.iter().flat_map(Series::points);
    let top = points.map(|point| point.y).fold(f64::MIN_POSITIVE, f64::max);
    let top_label = chart.y_unit.show(Some(top));
    let label_width = top_label.width();
    let columns = page.width.saturating_sub(label_width + 4).max(1);
    let points_per_column = (chart.x_range().end as usize).div_ceil(columns).max(1);

    for series in &chart.series {
        let peaks = column_peaks(series, points_per_column);
        if let Shape::Marks(symbol) = series.shape {
            if !peaks.is_empty() {
                let marks: String =
                    peaks.iter().map(|peak| if peak.is_some() { symbol } else { ' ' }).collect();
                page.line([
                    styled(DIM, format!("  {:>label_width$}  ", series.short_label)),
                    styled(BAD, marks),
                ]);
            }
            continue;
        }
        page.paragraph(2, DIM, &series.label);
        for level in (0..PANEL_ROWS).rev() {
            let label = match level {
                0 => "0",
                _ if level + 1 == PANEL_ROWS => &top_label,
                _ => "",
            };
            let symbol =
                |peak: &Option<f64>| block_bar(peak.unwrap_or(0.0) / top, PANEL_ROWS).nth(level.into());
            let bars: String = peaks.iter().map(|peak| symbol(peak).unwrap_or(' ')).collect();
            page.line([styled(DIM, format!("  {label:>label_width$} │")), styled(ACCENT, bars.trim_end())]);
        }
    }
}

/// The largest value in each column, up to the last column that has any.
fn column_peaks(series: &Series, points_per_column: usize) -> Vec<Option<f64>> {
    let mut peaks = Vec::new();
    for point in series.points() {
        let column = (point.x as usize).saturating_sub(1) / points_per_column;
        peaks.resize(peaks.len().max(column + 1), None);
        peaks[column] = Some(peaks[column].map_or(point.y, |peak| point.y.max(peak)));
    }
    peaks
}
