//! The lab file: what to run, and what to say of it.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use toml::Spanned;

use super::AnalyzedRun;
use super::questions::QuestionEntry;
use super::template::{self, TemplateError};
use super::things_to_try::ThingToTry;
use crate::fields::filter::SyntaxError;
use crate::lab::plan::StepKeys;
use crate::lab::quantity::{Count, Size, Time};
use crate::lab::topology::NetworkSettings;
use crate::lab::{Error, HostSettings, LinkSettings, Plan};
use crate::view::{Prose, Section};

/// The newest format that this release reads. It reads every earlier one too.
const VERSION: u32 = 1;
/// More runs than this would make a lab too slow to wait for, and its lesson too long to read.
pub(super) const MAX_RUNS: usize = 12;
/// The longest name of a run or a step, in bytes.
const MAX_NAME_LEN: usize = 40;

/// A lab file's version. It is read first and alone, so that a newer file is told so, and not that one of its keys is
/// unknown.
#[derive(Deserialize)]
struct VersionOnly {
    version: Option<Spanned<Count<0, 1000>>>,
}

/// A lab file as TOML has it. Its keys are a released format, which docs/lab-files.md describes.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LabFile {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    title: String,
    /// What the lab sets out to answer.
    pub question: String,
    /// What the student should guess before it runs.
    pub predict: Option<String>,
    /// Guesses that the lesson takes, and sets its results beside.
    #[serde(default)]
    pub predictions: Vec<QuestionEntry>,
    /// What `lab assign` asks a class, besides the worksheet of each capture.
    #[serde(default)]
    pub questions: Vec<QuestionEntry>,
    /// The template of the lesson.
    pub explanation: Spanned<String>,
    /// The template that replaces `explanation` under `--sweep`.
    pub sweep: Option<Spanned<String>>,
    #[serde(default, rename = "try")]
    pub things_to_try: Vec<ThingToTry>,
    #[serde(default)]
    link: LinkSettings,
    #[serde(default)]
    hosts: HostSettings,
    #[serde(default)]
    network: NetworkSettings,
    runs: Spanned<Vec<RunEntry>>,
}

/// One `[[runs]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct RunEntry {
    name: Spanned<String>,
    /// Whether only the things to try that name it take it.
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    link: LinkSettings,
    #[serde(default)]
    hosts: HostSettings,
    /// Takes the place of the lab's.
    network: Option<NetworkSettings>,
    snap_len: Option<Size<64, 65_535>>,
    time_limit: Option<Time<100, 600_000>>,
    steps: Vec<StepKeys<Spanned<String>>>,
}

/// The plan of one run of a lab, with a name for it and for each of its steps.
#[derive(Clone, Debug)]
pub(crate) struct NamedPlan {
    pub name: String,
    /// One for each step of `plan`.
    pub step_names: Vec<String>,
    pub plan: Plan,
}

impl NamedPlan {
    /// A plan that is not part of a lab, and whose steps have no names.
    pub(crate) fn bare(plan: Plan) -> NamedPlan {
        NamedPlan { name: "plan".to_owned(), step_names: Vec::new(), plan }
    }
}

/// A lab file that has been read and checked.
#[derive(Clone, Debug)]
pub(crate) struct Lab {
    /// A built-in lab's name, or a file's path.
    pub name: String,
    /// The text of the file, in which errors are pointed at.
    source: String,
    pub(super) file: LabFile,
}

/// An error that quotes the line of `source` in which `range` starts, and points at the range. `name` is the file's.
fn error_at(name: &str, source: &str, range: Range<usize>, message: &str) -> Error {
    let before = source.get(..range.start).unwrap_or_default();
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    let line_number = before.matches('\n').count() + 1;
    let line = source[line_start..].lines().next().unwrap_or_default();
    let mistake = SyntaxError {
        range: before.len() - line_start..range.end.saturating_sub(line_start).min(line.len()),
        message: format!("{name}, line {line_number}: {message}"),
    };
    // A tab has no fixed width, so the pointer under the line would miss.
    Error::Settings(mistake.underlined_in(&line.replace('\t', " ")).to_string())
}

/// Reads `source` as TOML, and points at any mistake in it.
fn parse_toml<T: DeserializeOwned>(name: &str, source: &str) -> Result<T, Error> {
    const NO_BREAK_SPACE: char = '\u{a0}';
    toml::from_str(source).map_err(|error| {
        // A missing key of the top level has no place.
        let Some(span) = error.span().filter(|span| span.end > 0) else {
            return Error::Settings(format!("{name}: {}: put it above the first [table]", error.message()));
        };
        if source.get(span.clone()).is_some_and(|text| text.contains(NO_BREAK_SPACE)) {
            return error_at(
                name,
                source,
                span,
                "this is a no-break space, as web pages have: type a plain one",
            );
        }
        error_at(name, source, span, error.message())
    })
}

/// Whether `word` is a small letter and then more of those, digits and `_`.
pub(super) fn is_name(word: &str, max_len: usize) -> bool {
    word.len() <= max_len
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
}

fn check_version(name: &str, source: &str) -> Result<(), Error> {
    let Some(version) = parse_toml::<VersionOnly>(name, source)?.version else {
        return Err(Error::Settings(format!("{name} has no version: start it with version = {VERSION}")));
    };
    if !(1..=VERSION).contains(&version.get_ref().0) {
        let message = format!("this wirelab reads labs of version {VERSION}: write that, or update wirelab");
        return Err(error_at(name, source, version.span(), &message));
    }
    Ok(())
}

impl Lab {
    /// Reads a lab, and checks all that can be checked before it has run.
    pub(crate) fn parse(name: &str, source: &str) -> Result<Lab, Error> {
        // Editors on Windows write a byte order mark and other line ends.
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        check_version(name, &source)?;
        let lab = Lab { name: name.to_owned(), file: parse_toml(name, &source)?, source };
        lab.check_names_and_steps()?;
        lab.check_plans()?;
        lab.check_templates()?;
        lab.check_things_to_try()?;
        Ok(lab)
    }

    pub(crate) fn title(&self) -> &str {
        &self.file.title
    }

    /// The plan of each ordinary run. The flags `link` and `hosts` override the lab's settings, but not what a run sets for
    /// itself, since that is the point of the run.
    pub(crate) fn plans(&self, link: &LinkSettings, hosts: &HostSettings) -> Vec<NamedPlan> {
        self.plans_of(&[], link, hosts)
    }

    /// The plans of the runs with these names, in the file's order, or of the ordinary runs if there are no names.
    pub(super) fn plans_of(
        &self,
        names: &[&str],
        link: &LinkSettings,
        hosts: &HostSettings,
    ) -> Vec<NamedPlan> {
        let is_wanted = |run: &&RunEntry| {
            if names.is_empty() { !run.optional } else { names.contains(&run.name.get_ref().as_str()) }
        };
        let mut shared = Plan {
            link: self.file.link.clone(),
            hosts: self.file.hosts.clone(),
            network: self.file.network.clone(),
            ..Plan::default()
        };
        shared.apply_flags(link, hosts);
        let script = |run: &RunEntry| {
            let mut network = run.network.clone().unwrap_or_else(|| shared.network.clone());
            let link = network.take_main_settings(run.link.clone().laid_over(shared.link.clone()));
            NamedPlan {
                name: run.name.get_ref().clone(),
                step_names: run.steps.iter().map(|step| step.name.get_ref().clone()).collect(),
                plan: Plan {
                    link,
                    hosts: run.hosts.clone().over(shared.hosts.clone()),
                    network,
                    snap_len: run.snap_len,
                    time_limit: run.time_limit.unwrap_or(shared.time_limit),
                    steps: run.steps.iter().filter_map(|step| step.to_step().ok()).collect(),
                },
            }
        };
        self.runs().iter().filter(is_wanted).map(script).collect()
    }

    pub(super) fn has_run(&self, name: &str) -> bool {
        self.runs().iter().any(|run| run.name.get_ref() == name)
    }

    /// Fills one of the file's templates from `figures`, and reads the Markdown that this gives.
    pub(super) fn fill(
        &self,
        text: &Spanned<String>,
        figures: &Value,
        runs: &Arc<[AnalyzedRun]>,
    ) -> Result<Vec<Section>, Error> {
        template::fill(text.get_ref(), figures, runs).map_err(|error| self.locate(text, error))
    }

    /// Fills one of the file's templates that gives a sentence or a few.
    pub(super) fn fill_prose(
        &self,
        text: &Spanned<String>,
        figures: &Value,
        runs: &Arc<[AnalyzedRun]>,
    ) -> Result<Prose, Error> {
        template::fill_prose(text.get_ref(), figures, runs).map_err(|error| self.locate(text, error))
    }

    /// Fills one of the file's templates that gives no Markdown, such as an answer.
    pub(super) fn fill_text(
        &self,
        text: &Spanned<String>,
        figures: &Value,
        runs: &Arc<[AnalyzedRun]>,
    ) -> Result<String, Error> {
        template::fill_text(text.get_ref(), figures, runs).map_err(|error| self.locate(text, error))
    }

    /// Turns an error in `template`, which is one of the file's, into one that points at its line of the file.
    pub(super) fn locate(&self, template: &Spanned<String>, error: TemplateError) -> Error {
        let written = self.source.get(template.span()).unwrap_or_default();
        let range = match written.find(template.get_ref().as_str()) {
            Some(after_quotes) => {
                let start = template.span().start + after_quotes;
                start + error.range.start..start + error.range.end
            }
            // Escapes in a TOML string make it differ from what was written, and then only its start is known.
            None => template.span(),
        };
        self.error_at(range, &error.message)
    }

    fn runs(&self) -> &[RunEntry] {
        self.file.runs.get_ref()
    }

    pub(super) fn error_at(&self, range: Range<usize>, message: &str) -> Error {
        error_at(&self.name, &self.source, range, message)
    }

    fn check_names_and_steps(&self) -> Result<(), Error> {
        if !(1..=MAX_RUNS).contains(&self.runs().len()) {
            return Err(
                self.error_at(self.file.runs.span(), &format!("a lab has from 1 to {MAX_RUNS} [[runs]]"))
            );
        }
        if self.runs()[0].optional {
            return Err(self.error_at(self.runs()[0].name.span(), "the first run cannot be optional"));
        }
        let mut run_names = HashSet::new();
        let mut step_names = HashSet::from_iter(template::reserved_words());
        for run in self.runs() {
            self.claim_name(&run.name, &mut run_names)?;
            for step in &run.steps {
                self.claim_name(&step.name, &mut step_names)?;
                step.to_step().map_err(|why| self.error_at(step.name.span(), why))?;
            }
        }
        Ok(())
    }

    /// Adds `name` to those that are `taken`. It must be fit to name a folder, as a run's does, and a variable of the
    /// explanation, as a step's does.
    fn claim_name(&self, name: &Spanned<String>, taken: &mut HashSet<String>) -> Result<(), Error> {
        let word = name.get_ref();
        if !is_name(word, MAX_NAME_LEN) {
            let message = "write a short name of small letters, digits and _, such as first_get";
            return Err(self.error_at(name.span(), message));
        }
        if !taken.insert(word.clone()) {
            return Err(self.error_at(name.span(), "this name is taken: choose another"));
        }
        Ok(())
    }

    /// Checks that the settings of each run go together.
    fn check_plans(&self) -> Result<(), Error> {
        let names: Vec<_> = self.runs().iter().map(|run| run.name.get_ref().as_str()).collect();
        let plans = self.plans_of(&names, &LinkSettings::default(), &HostSettings::default());
        for (run, script) in self.runs().iter().zip(plans) {
            if let Err(why) = script.plan.resolve() {
                return Err(self.error_at(run.name.span(), &format!("in this run, {why}")));
            }
        }
        Ok(())
    }

    /// Checks the syntax of the templates and their outermost names. The figures inside those are not known yet.
    fn check_templates(&self) -> Result<(), Error> {
        let plans = self.plans(&LinkSettings::default(), &HostSettings::default());
        let step_names = template::names_of_steps(&plans);
        self.check_template(&self.file.explanation, &step_names)?;
        if let Some(sweep) = &self.file.sweep {
            self.check_template(sweep, &json!({ "setting": null, "points": null }))?;
        }
        self.check_predictions(&step_names)?;
        self.check_class_questions(&template::names_of_steps(&plans[..1]))
    }

    pub(super) fn check_template(&self, text: &Spanned<String>, names: &Value) -> Result<(), Error> {
        template::check(text.get_ref(), names).map_err(|error| self.locate(text, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAB: &str = "version = 1\ntitle = 'T'\nquestion = 'Q'\nexplanation = '''\nOne.\n{{ get.frames }}\n'''\n\
        link.mtu = 1400\n[[runs]]\nname = 'only'\nlink.loss = '1%'\nsteps = [{ name = 'get', fetch = {} }]\n";

    #[test]
    fn a_mistake_is_pointed_at_with_the_remedy() {
        for (right, wrong, expected) in [
            ("version = 1", "", "start it with version = 1"),
            ("version = 1", "version = 2\nnovelty = 1", "line 1: this wirelab reads labs of version 1"),
            ("title = 'T'\n", "", "`title`"),
            ("'1%'", "0.01", "line 11: invalid value '0.01': 0.01 is ambiguous"),
            ("link.loss = '1%'", "link.jitter = '1s'", "line 10: in this run, a jitter"),
            ("'only'", "'../up'", "line 10: write a short name"),
            ("'get'", "'ladder'", "line 12: this name is taken"),
            (", fetch = {}", "", "line 12: give this step exactly one of fetch"),
            ("get.frames", "gte.frames", "line 6: nothing here is named `gte`: did you mean `get`?"),
            ("frames }}", "frames }", "line 6: "),
        ] {
            let message = Lab::parse("a.toml", &LAB.replace(right, wrong)).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_step_may_have_the_name_of_a_function_that_is_newer_than_the_format() {
        assert!(Lab::parse("a.toml", &LAB.replace("get", "chart")).is_ok());
    }

    #[test]
    fn flags_beat_the_lab_but_not_a_run_also_in_a_file_from_windows() {
        let lab = Lab::parse("a.toml", &format!("\u{feff}{}", LAB.replace('\n', "\r\n"))).unwrap();
        let plans = lab.plans(&"mtu=900,loss=5%".parse().unwrap(), &Default::default());
        let (network, _) = plans[0].plan.resolve().unwrap();
        let link = network.main_settings();
        assert_eq!((link.up.mtu.0, link.up.loss.0), (900, 0.01));
    }
}
