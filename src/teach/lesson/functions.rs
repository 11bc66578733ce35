//! The functions that an explanation can call: questions about a step's frames, and diagrams.
//!
//! Their names, their arguments and the keys of what they give are a released format.

use std::sync::Arc;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value};
use parking_lot::Mutex;

use super::frame_queries::{
    MAX_FRAMES, field_values, flow_chart, frame_layers, frames, parse_filter, round_trips,
};
use super::ladder::ladder;
use super::run::CapturedStep;
use super::series::{TimelineRow, is_symbol, series_named, symbol_for, timeline};
use super::{AnalyzedRun, markdown};
use crate::base::amount::Unit;
use crate::base::units::FrameNo;
use crate::view::{Bar, Chart, CutRow, Cuts, Diagram, FrameLink, LayerName, LayerRole, Shape};

/// Functions that are newer than version 1 of the lab file. A step may have one of these names, and then hides the
/// function.
pub(super) const NOT_RESERVED: [&str; 6] = ["chart", "frame", "round_trips", "series", "timeline", "jain"];

/// Bounds the memory that a lab file can ask for. The built-in labs stay far below it.
const MAX_DIAGRAMS: usize = 200;
/// The frames that a ladder shows unless its `rows` says otherwise.
const DEFAULT_LADDER_ROWS: usize = 16;

/// The runs that a template is filled from, and the diagrams that it has asked for.
#[derive(Default)]
pub(super) struct TemplateContext {
    runs: Arc<[AnalyzedRun]>,
    diagrams: Mutex<Vec<Diagram>>,
}

/// Adds every function to `env`.
pub(super) fn add_to(env: &mut Environment, shared: &Arc<TemplateContext>) {
    let context = shared.clone();
    env.add_function("frames", move |step: &Value, filter: Option<&str>, options: Kwargs| {
        frames(&context.step(step, &options)?, filter.unwrap_or_default())
    });
    let context = shared.clone();
    env.add_function("values", move |step: &Value, field: &str, filter: Option<&str>, options: Kwargs| {
        field_values(&context.step(step, &options)?, field, filter.unwrap_or_default())
    });
    let context = shared.clone();
    env.add_function("round_trips", move |step: &Value, filter: &str, options: Kwargs| {
        round_trips(&context.step(step, &options)?, filter)
    });
    let context = shared.clone();
    env.add_function("ladder", move |step: &Value, filter: Option<&str>, options: Kwargs| {
        let rows = options.get::<Option<usize>>("rows")?.unwrap_or(DEFAULT_LADDER_ROWS).min(MAX_FRAMES);
        let filter = filter.map(parse_filter).transpose()?;
        let ladder = ladder(&context.step(step, &options)?, &context.runs, filter, rows).map_err(invalid)?;
        context.add_diagram(Diagram::Ladder(ladder))
    });
    let context = shared.clone();
    env.add_function("chart", move |step: &Value, name: &str, filter: Option<&str>, options: Kwargs| {
        match flow_chart(&context.step(step, &options)?, name, filter.unwrap_or_default())? {
            Some(chart) => context.add_diagram(Diagram::Chart(chart)),
            None => Ok(Value::from("")),
        }
    });
    let context = shared.clone();
    env.add_function("explain", move |step: &Value, frame: u32, options: Kwargs| {
        let step = context.step(step, &options)?;
        let stored = step.capture.store.get(FrameNo(frame)).map_err(invalid)?;
        context.add_diagram(Diagram::Layers(frame_layers(stored, step.capture_id(&context.runs))))
    });
    let context = shared.clone();
    env.add_function("frame", move |step: &Value, frame: u32, options: Kwargs| {
        let capture = context.step(step, &options)?.capture_id(&context.runs);
        Ok::<_, Error>(markdown::frame_placeholder(FrameLink { capture, frame: FrameNo(frame) }))
    });
    let context = shared.clone();
    env.add_function("plot", move |unit: &str, lists: &Value, options: Kwargs| {
        let unit = Unit::named(unit).map_err(invalid)?;
        let chart = Chart::of_lists(unit, &labelled_lists(lists)?);
        context.add_diagram(Diagram::Chart(with_titles(chart, &options)?))
    });
    let context = shared.clone();
    env.add_function("cuts", move |rows: &Value, options: Kwargs| {
        let title = options.get::<Option<String>>("title")?.unwrap_or_default();
        options.assert_all_used()?;
        context.add_diagram(Diagram::Cuts(Cuts { title, rows: cut_rows(rows)? }))
    });
    let context = shared.clone();
    env.add_function("series", move |step: &Value, name: &str, options: Kwargs| {
        let points = series_named(&context.step(step, &options)?, name).map_err(invalid)?;
        Ok(Value::from(Serde(points)))
    });
    let context = shared.clone();
    env.add_function("timeline", move |unit: &str, rows: &Value, caption: Option<&str>, options: Kwargs| {
        let unit = Unit::named(unit).map_err(invalid)?;
        match timeline(unit, timeline_rows(rows)?, caption.unwrap_or_default()) {
            Some(chart) => context.add_diagram(Diagram::Chart(with_titles(chart, &options)?)),
            None => Ok(Value::from("")),
        }
    });
    env.add_function("jain", jain_index);
    env.add_function("sqrt", |value: &Value| number(value).map(|value| Value::from(value.map(f64::sqrt))));
}

impl TemplateContext {
    pub(crate) fn new(runs: Arc<[AnalyzedRun]>) -> TemplateContext {
        TemplateContext { runs, diagrams: Mutex::default() }
    }

    /// Gives away the diagrams that the template asked for, in order.
    pub(crate) fn take_diagrams(&self) -> Vec<Diagram> {
        std::mem::take(&mut self.diagrams.lock())
    }

    /// Keeps a diagram, and gives the text that stands for it in the explanation.
    fn add_diagram(&self, diagram: Diagram) -> Result<Value, Error> {
        let mut diagrams = self.diagrams.lock();
        if diagrams.len() == MAX_DIAGRAMS {
            return Err(invalid(format!("a lab has at most {MAX_DIAGRAMS} diagrams")));
        }
        diagrams.push(diagram);
        Ok(Value::from_safe_string(markdown::diagram_placeholder(diagrams.len() - 1)))
    }

    /// The step that has these `figures`, in the capture that the option `at` names. Any option that the caller has
    /// not read by now is an error.
    fn step(&self, figures: &Value, options: &Kwargs) -> Result<CapturedStep<'_>, Error> {
        let at = options.get::<Option<&str>>("at")?;
        options.assert_all_used()?;
        let Some((run, index)) = self.find_step(figures) else {
            return Err(invalid("give a step's name first, without quotes, as in ladder(get)"));
        };
        let capture = match at {
            None => return Ok(CapturedStep::at_own_host(run, index)),
            Some("decrypted") => run.decrypted(),
            Some(name) => {
                let found = run.captures().iter().find(|capture| capture.name.to_string() == name);
                found.ok_or_else(|| {
                    let names: Vec<_> =
                        run.captures().iter().map(|capture| format!("at=\"{}\"", capture.name)).collect();
                    invalid(format!("write {} or at=\"decrypted\"", names.join(", ")))
                })?
            }
        };
        Ok(CapturedStep::new(run, index, capture))
    }

    /// The run that `figures` name, and the index in it of the step that they name.
    fn find_step(&self, figures: &Value) -> Option<(&AnalyzedRun, usize)> {
        let run_name = figures.get_attr("run").ok()?;
        let step_name = figures.get_attr("step").ok()?;
        let run = self.runs.iter().find(|run| run_name.as_str() == Some(&run.script.name))?;
        let index = run.script.step_names.iter().position(|name| step_name.as_str() == Some(name))?;
        Some((run, index))
    }
}

pub(super) fn invalid(why: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, why.to_string())
}

/// A value as a number, or `None` for `none`, which is a figure that is unknown.
pub(super) fn number(value: &Value) -> Result<Option<f64>, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    if value.is_none() {
        return Ok(None);
    }
    match f64::try_from(value.clone()) {
        Ok(number) => Ok(Some(number)),
        Err(_) => Err(invalid(format!("this is a {}, not a number", value.kind()))),
    }
}

/// Gives `chart` the titles that the options `title`, `x` and `y` name. Any other option is an error.
fn with_titles(mut chart: Chart, options: &Kwargs) -> Result<Chart, Error> {
    for (option, title) in [("title", &mut chart.title), ("x", &mut chart.x_title), ("y", &mut chart.y_title)]
    {
        if let Some(given) = options.get::<Option<String>>(option)? {
            *title = given;
        }
    }
    options.assert_all_used()?;
    Ok(chart)
}

/// The label and the items of each row of an argument such as `[["TCP", [1, 2]], ["UDP", [3, none]]]`.
fn labelled_items(lists: &Value) -> Result<Vec<(String, Vec<Value>)>, Error> {
    let wrong_shape = |_| invalid("write each row as a label and a list, as in [[\"TCP\", [1, 2, 3]]]");
    let mut rows = Vec::new();
    for pair in lists.try_iter()? {
        let label = pair.get_item_by_index(0).map_err(wrong_shape)?;
        let items = pair.get_item_by_index(1).map_err(wrong_shape)?;
        rows.push((label.to_string(), items.try_iter().map_err(wrong_shape)?.collect()));
    }
    Ok(rows)
}

/// Reads rows whose items are numbers.
fn labelled_lists(lists: &Value) -> Result<Vec<Bar>, Error> {
    let mut bars = Vec::new();
    for (label, items) in labelled_items(lists)? {
        bars.push(Bar { label, parts: items.iter().map(number).collect::<Result<_, _>>()? });
    }
    Ok(bars)
}

/// Reads rows whose items are either all sizes, or all layers as `frames()` gives them.
fn cut_rows(lists: &Value) -> Result<Vec<CutRow>, Error> {
    let mut rows = Vec::new();
    for (label, items) in labelled_items(lists)? {
        let are_layers = items.iter().any(|item| item.kind() == ValueKind::Map);
        let mut row = CutRow { bar: Bar { label, parts: Vec::new() }, layers: Vec::new() };
        for item in &items {
            if are_layers {
                row.layers.push(layer_name(item)?);
                row.bar.parts.push(number(&item.get_attr("bytes")?)?);
            } else {
                row.bar.parts.push(number(item)?);
            }
        }
        rows.push(row);
    }
    Ok(rows)
}

fn layer_name(layer: &Value) -> Result<LayerName, Error> {
    let text_of = |key| layer.get_attr(key).ok()?.as_str().map(str::to_owned);
    let role = LayerRole::ALL.into_iter().find(|role| text_of("role").as_deref() == Some(role.name()));
    match (text_of("name"), role) {
        (Some(name), Some(role)) => Ok(LayerName { name, role }),
        _ => Err(invalid(
            "give a row either sizes or a frame's `layers`, each of which has a `name`, its `bytes` and a `role`: link, \
             network, transport or payload",
        )),
    }
}

/// Reads an argument such as `[["cwnd", [[0, 10], [5, 20]], "c"], …]`.
fn timeline_rows(rows: &Value) -> Result<Vec<TimelineRow>, Error> {
    let wrong_shape =
        || invalid("write each row as a label and a series, as in [[\"Queue\", series(load, \"queue\")]]");
    let items = |list: &Value| match list.kind() {
        ValueKind::Seq | ValueKind::Iterable => Ok(list.try_iter()?.collect::<Vec<_>>()),
        _ => Err(wrong_shape()),
    };
    let mut read = Vec::new();
    for row in items(rows)? {
        let row = items(&row)?;
        let ([label, series] | [label, series, _]) = &row[..] else { return Err(wrong_shape()) };
        let label = label.to_string();
        let mut points = Vec::new();
        for pair in items(series)? {
            let [millis, value] = &items(&pair)?[..] else { return Err(wrong_shape()) };
            if let (Some(millis), Some(value)) = (number(millis)?, number(value)?) {
                points.push([millis, value]);
            }
        }
        let drawn_as = match row.get(2).map(Value::to_string).as_deref() {
            None => Shape::Trace(symbol_for(&label, &read)),
            Some("bars") => Shape::Stems,
            Some(text) => match text.parse() {
                Ok(symbol) if is_symbol(symbol) => Shape::Trace(symbol),
                _ => {
                    return Err(invalid(format!(
                        "`{text}` is no way to draw a series: write \"bars\", or one letter"
                    )));
                }
            },
        };
        read.push(TimelineRow { label, drawn_as, points });
    }
    Ok(read)
}

/// Jain's fairness index: 1 if all shares are equal, and 1/n if one of n has everything.
fn jain_index(shares: Vec<Value>) -> Result<Value, Error> {
    let shares: Option<Vec<f64>> = shares.iter().map(number).collect::<Result<_, _>>()?;
    let Some(shares) = shares else { return Ok(Value::from(())) };
    let sum: f64 = shares.iter().sum();
    let sum_of_squares: f64 = shares.iter().map(|share| share * share).sum();
    Ok(Value::from((sum_of_squares > 0.0).then(|| sum * sum / (shares.len() as f64 * sum_of_squares))))
}
