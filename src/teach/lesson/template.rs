//! Fills a lab's explanation, which is a Jinja template, from the figures of its runs.

use std::ops::Range;
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde_json::Map;

use super::functions::{self, TemplateContext, number};
use super::{AnalyzedRun, NamedPlan, markdown};
use crate::base::amount::Unit;
use crate::base::text::{counted, plural};
use crate::view::{Diagram, Prose, Section};

/// What a template writes for a figure that is `none`.
pub(super) const UNKNOWN: &str = "unknown";

/// The instructions that a template may run: about a second's work, and hundreds of times what a lesson needs.
const FUEL: u64 = 5_000_000;
/// Words that have a meaning of their own in a Jinja expression.
const KEYWORDS: [&str; 10] = ["true", "false", "none", "not", "and", "or", "if", "in", "is", "loop"];
/// How alike a wrong name and a right one must be, from 0 to 1, for the right one to be suggested. It lets through
/// one slip in a name of three letters.
const LEAST_LIKENESS: f64 = 0.6;

/// A mistake in a template.
pub(super) struct TemplateError {
    /// The bytes of the template that are at fault. It is empty if they are unknown.
    pub range: Range<usize>,
    pub message: String,
}

impl From<Error> for TemplateError {
    fn from(error: Error) -> TemplateError {
        let message = match (error.kind(), error.detail()) {
            (ErrorKind::UndefinedError, _) => {
                "this run has no such figure: check its name with --json, or put it inside {% if … %}"
                    .to_owned()
            }
            (ErrorKind::OutOfFuel, _) => "the explanation takes too long to fill: loop over less".to_owned(),
            (ErrorKind::UnknownFilter, Some(detail)) => {
                format!("{detail}: figures take time, size, rate, percent, count or counted(\"noun\")")
            }
            (ErrorKind::SyntaxError, Some(detail)) if detail.starts_with("unexpected end of input") => {
                format!(
                    "{detail}: close each {{% for %}} with {{% endfor %}}, each {{% if %}} with {{% endif %}}, and each {{{{"
                )
            }
            (_, Some(detail)) => detail.to_owned(),
            (kind, None) => kind.to_string(),
        };
        TemplateError { range: error.range().unwrap_or_default(), message }
    }
}

/// Fills the template in `source` from `figures`, and reads the Markdown that this gives.
pub(super) fn fill(
    source: &str,
    figures: &serde_json::Value,
    runs: &Arc<[AnalyzedRun]>,
) -> Result<Vec<Section>, TemplateError> {
    let (text, diagrams) = render(source, figures, runs)?;
    markdown::parse(&text, &diagrams).map_err(|error| {
        // The error is about the filled text, so it points at the first byte of the same heading in the template.
        let range = source.find(&error.heading).map(|start| start..start + 1);
        TemplateError { range: range.unwrap_or_default(), message: error.message }
    })
}

/// Fills a template that gives a sentence or a few.
pub(super) fn fill_prose(
    source: &str,
    figures: &serde_json::Value,
    runs: &Arc<[AnalyzedRun]>,
) -> Result<Prose, TemplateError> {
    let (text, _) = render(source, figures, runs)?;
    Ok(markdown::parse_prose(&text))
}

/// Fills a template that gives plain text.
pub(super) fn fill_text(
    source: &str,
    figures: &serde_json::Value,
    runs: &Arc<[AnalyzedRun]>,
) -> Result<String, TemplateError> {
    let (text, _) = render(source, figures, runs)?;
    Ok(markdown::plain_text(&text).trim().to_owned())
}

/// The filled template, and the diagrams that its placeholders stand for.
fn render(
    source: &str,
    figures: &serde_json::Value,
    runs: &Arc<[AnalyzedRun]>,
) -> Result<(String, Vec<Diagram>), TemplateError> {
    check(source, figures)?;
    let context = Arc::new(TemplateContext::new(runs.clone()));
    let text = environment(&context)?.render_str(source, Serde(figures))?;
    Ok((text, context.take_diagrams()))
}

/// Stands for the figures of `plans` before they have run: it has each step's name, and nothing under it.
pub(super) fn names_of_steps(plans: &[NamedPlan]) -> serde_json::Value {
    let names = plans.iter().flat_map(|plan| &plan.step_names);
    names.map(|name| (name.clone(), serde_json::Value::Null)).collect::<Map<_, _>>().into()
}

/// Whether the template in `source` reads the variable called `name`.
pub(super) fn uses(source: &str, name: &str) -> bool {
    let Ok(env) = environment(&Arc::default()) else { return false };
    env.template_from_str(source).is_ok_and(|template| template.undeclared_variables(false).contains(name))
}

/// Checks a template's syntax, and the names in every branch of it, taken or not, against `figures`.
pub(super) fn check(source: &str, figures: &serde_json::Value) -> Result<(), TemplateError> {
    let env = environment(&Arc::default())?;
    let mut paths = Vec::from_iter(env.template_from_str(source)?.undeclared_variables(true));
    paths.retain(|path| env.globals().all(|(function, _)| function != path));
    // In a fixed order, so that the same mistake is reported each time.
    paths.sort();
    paths.iter().try_for_each(|path| check_path(source, path, figures))
}

/// The words that cannot name a step of a lab, since templates reach a step's figures by its name: keywords, and
/// functions other than those that came after version 1 of the lab file.
pub(super) fn reserved_words() -> Vec<String> {
    let mut words = KEYWORDS.map(String::from).to_vec();
    if let Ok(env) = environment(&Arc::default()) {
        words.extend(env.globals().map(|(function, _)| function.to_owned()));
    }
    words.retain(|word| !functions::NOT_RESERVED.contains(&word.as_str()));
    words
}

fn environment(context: &Arc<TemplateContext>) -> Result<Environment<'static>, Error> {
    let mut env = Environment::new();
    env.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    env.set_fuel(Some(FUEL));
    // Without this, an error does not know its place in the template.
    env.set_debug(true);
    env.set_formatter(|out, _, value| Ok(out.write_str(&as_markdown(value))?));
    for (name, unit) in Unit::ALL {
        env.add_filter(name, move |value: &Value| number(value).map(|value| unit.show(value)));
    }
    env.add_filter("counted", counted_filter);
    functions::add_to(&mut env, context);
    Ok(env)
}

/// What `{{ value }}` writes. A safe value, such as a diagram's placeholder, is not escaped.
fn as_markdown(value: &Value) -> String {
    if value.is_none() {
        UNKNOWN.to_owned()
    } else if value.is_safe() {
        value.to_string()
    } else {
        markdown::escape(&value.to_string())
    }
}

fn counted_filter(value: &Value, noun: &str) -> Result<String, Error> {
    Ok(match number(value)? {
        Some(count) => counted(count.round() as u64, noun),
        None => format!("an unknown number of {}", plural(noun)),
    })
}

/// Follows a `path` such as `get.flow.rtt_ms` through `figures`, for as long as they are objects.
fn check_path(source: &str, path: &str, figures: &serde_json::Value) -> Result<(), TemplateError> {
    let mut value = figures;
    let mut offset_in_path = 0;
    for name in path.split('.') {
        let Some(object) = value.as_object() else { break };
        let Some(inner) = object.get(name) else {
            let start = find_in_braces(source, path).map(|start| start + offset_in_path);
            return Err(TemplateError {
                range: start.map(|start| start..start + name.len()).unwrap_or_default(),
                message: format!("nothing here is named `{name}`: {}", suggestion(name, object)),
            });
        };
        value = inner;
        offset_in_path += name.len() + ".".len();
    }
    Ok(())
}

/// Where `path` first stands as a whole name inside `{{ }}` or `{% %}`, and so not in the prose.
fn find_in_braces(source: &str, path: &str) -> Option<usize> {
    let is_name_part = |letter: char| letter.is_alphanumeric() || letter == '_';
    source.match_indices(path).map(|(start, _)| start).find(|&start| {
        let before = &source[..start];
        let after = &source[start + path.len()..];
        let is_in_braces = before.rfind('{') > before.rfind('}');
        is_in_braces && !before.ends_with(is_name_part) && !after.starts_with(is_name_part)
    })
}

/// Offers the key of `object` that is most like `name`, or else all of them.
fn suggestion(name: &str, object: &Map<String, serde_json::Value>) -> String {
    let likeness = |key: &str| strsim::normalized_damerau_levenshtein(name, key);
    let keys = object.keys().map(String::as_str);
    let near = keys.clone().filter(|key| likeness(key) >= LEAST_LIKENESS || key.starts_with(name));
    match near.max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of {}", keys.collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_not_found_in_prose_or_inside_a_longer_name() {
        let source = "get {{ target }} {{ gets }} {{ get }}";
        assert_eq!(super::find_in_braces(source, "get"), source.rfind("get"));
    }
}
