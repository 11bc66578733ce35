//! The section of services: each server with its endpoints, and how each fared over time.

use crate::base::amount::Unit;
use crate::base::text::{count, duration};
use crate::report::tables::TableKind;
use crate::report::{Report, RequestSeries, RequestStep, Service, words};
use crate::view::{Block, Chart, Column, Diagram, Hue, Point, Section, Series, Shape, Table};

/// With fewer steps that have a request, a series has no shape.
const STEPS_FOR_A_CHART: usize = 8;
/// Every step of a series has a bar of its own.
const SPARKLINE_BARS: usize = 48;

/// At most `limit` of the notable services. Those with failures are chosen first, and then the busiest.
fn chosen(report: &Report, limit: usize) -> Vec<&Service> {
    let mut indices: Vec<_> = (0..TableKind::Services.notable(report)).collect();
    indices.sort_by_key(|&index| report.services[index].failed == 0);
    indices.truncate(limit);
    indices.sort();
    indices.into_iter().map(|index| &report.services[index]).collect()
}

/// The table of at most `limit` services, each with at most as many endpoints under it.
pub(super) fn section(report: &Report, limit: usize) -> Option<Section> {
    let services = chosen(report, limit);
    if services.is_empty() {
        return None;
    }
    let mut rows = Vec::new();
    for service in &services {
        rows.push(service.cells(None));
        // A lone endpoint has the service's own figures.
        if service.endpoints.len() > 1 {
            rows.extend(service.endpoints.iter().take(limit).map(|endpoint| service.cells(Some(endpoint))));
        }
    }
    let headings: Vec<_> =
        Column::shown(&TableKind::Services.columns()).map(|(_, heading)| heading).collect();

    let total = count(report.services.len() as u64);
    let note = if services.len() == report.services.len() {
        total
    } else {
        format!("{} of {total}, the failing and the busiest", services.len())
    };
    Some(
        Section::new(TableKind::Services.title(), vec![Block::Table(Table::new(headings, rows))])
            .with_note(note),
    )
}

/// Those of the services in [`section`] that have enough steps for a chart, each with its series.
fn charted(report: &Report, limit: usize) -> impl Iterator<Item = (&Service, &RequestSeries)> {
    let with_series =
        chosen(report, limit).into_iter().filter_map(|service| Some((service, service.series.as_ref()?)));
    with_series.filter(|(_, series)| series.steps.len() >= STEPS_FOR_A_CHART)
}

/// Sparklines of the services in [`section`], for a terminal.
pub(super) fn sparklines(report: &Report, limit: usize) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (service, series) in charted(report, limit) {
        let (start, end) = (duration(series.period.start), duration(series.period.end));
        blocks.push(Block::aside(format!(
            "{} {}, from {start} to {end}, a bar for each {}:",
            service.protocol,
            service.label(),
            duration(series.interval)
        )));

        let steps = series.every_step();
        let mut add = |caption: String, value_of: fn(&RequestStep) -> f64| {
            let values = steps.iter().map(value_of).collect();
            blocks.push(Block::Sparkline { values, max_bars: SPARKLINE_BARS, caption });
        };
        let peak = |count_of: fn(&RequestStep) -> u64| count(steps.iter().map(count_of).max().unwrap_or(0));
        add(format!("requests, to {}", peak(|step| step.count)), |step| step.count as f64);
        if service.failed > 0 {
            add(format!("failed, to {}", peak(|step| step.failed)), |step| step.failed as f64);
        }
        if let Some(slowest) = steps.iter().filter_map(|step| step.p95).max() {
            add(format!("95%, to {}", duration(slowest)), |step| step.p95.unwrap_or_default().as_millis());
        }
    }
    blocks
}

/// Charts of the services in [`section`], for a page. There are charts for at most `max_charted` of them.
pub(crate) fn charts(report: &Report, limit: usize, max_charted: usize) -> Vec<Block> {
    let mut services: Vec<_> = charted(report, limit).collect();
    services.sort_by_key(|(service, _)| service.failed == 0);

    let mut blocks = Vec::new();
    for (service, series) in services.into_iter().take(max_charted) {
        blocks.push(Block::heading(
            format!("{} {}", service.protocol, service.label()),
            format_args!("in steps of {}", duration(series.interval)),
        ));
        blocks.push(Diagram::Chart(requests_chart(series)).into());
        if service.latency.samples > 0 {
            blocks.push(Diagram::Chart(latency_chart(series)).into());
        }
    }
    blocks
}

/// The requests and the failures in each step.
fn requests_chart(series: &RequestSeries) -> Chart {
    let mut all = Series::new("Requests", Hue::Blue, Shape::Steps);
    let mut failed = Series::new("Failed", Hue::Red, Shape::Steps);
    let has_failures = series.steps.iter().any(|step| step.failed > 0);
    for step in series.every_step() {
        let x = (step.start - series.period.start).as_millis();
        all.push(Point::new(x, step.count as f64));
        if has_failures {
            failed.push(Point::new(x, step.failed as f64));
        }
    }
    // The first series is drawn on top, where the failures must be when every request fails.
    Chart { y_title: "Requests in each step".to_owned(), ..over_time(series, Unit::Count, vec![failed, all]) }
}

/// The median and the 95th percentile of each step that has any.
fn latency_chart(series: &RequestSeries) -> Chart {
    let mut median = Series::new("Median", Hue::Blue, Shape::Dots);
    let mut tail = Series::new("95%", Hue::Orange, Shape::Pluses);
    for step in &series.steps {
        let x = (step.start + series.interval / 2 - series.period.start).as_millis();
        if let Some((p50, p95)) = step.p50.zip(step.p95) {
            median.push(Point::new(x, p50.as_millis()));
            tail.push(Point::new(x, p95.as_millis()));
        }
    }
    Chart { y_title: "Latency".to_owned(), ..over_time(series, Unit::Time, vec![median, tail]) }
}

fn over_time(series: &RequestSeries, y_unit: Unit, lines: Vec<Series>) -> Chart {
    let x_end = Some(series.period.length().as_millis());
    Chart {
        x_title: words::time_axis_title(series.period.start),
        x_end,
        ..Chart::new(Unit::Time, y_unit, lines)
    }
}
