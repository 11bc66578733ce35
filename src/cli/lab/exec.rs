//! `wirelab lab exec` and `lab plan`: one run without a lesson, reported like any capture with the truth beside it.
//!
//! The *truth* is what the link, the kernel and the applications know of the run, and the analysis is never told.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::flags::{RunFlags, TEXT_REPORT, check_ui, save_html, save_text_report};
use super::{in_ui, to_cli_error};
use crate::cli::gate::Gate;
use crate::cli::html::Publication;
use crate::cli::signals::catch_first_interrupt;
use crate::cli::{UsageError, print_labelled, terminal};
use crate::lab::{self, Commands, Plan, RunFolder, RunOutcome, StepResult, Task, Truth};
use crate::render;
use crate::report::{self, Keep, Report};
use crate::teach::lesson::{self, AnalyzedRun, NamedPlan};
use crate::tui::{self, Start};
use crate::view::Document;

/// Runs the user's own programs on the lab network, with the plan in `plan_file` if there is one. It fails, after the
/// report, if that has what `gate` names or the client failed.
pub(crate) fn run_commands(
    commands: Commands,
    plan_file: Option<&Path>,
    flags: &RunFlags,
    ui: bool,
    gate: &Gate,
) -> anyhow::Result<()> {
    let plan = plan_file.map(read_plan).transpose()?.unwrap_or_default();
    // Ctrl-C ends the command, and the run then ends as usual.
    catch_first_interrupt()?;
    let (truth, analysis) = run_and_report(plan, Task::Run(commands), flags, ui)?;
    gate.check(&analysis)?;
    if let Some(code @ 1..) = truth.exit_code {
        bail!("the command ended with status {code}");
    }
    check_steps(&truth)
}

/// Runs the plan in a TOML or JSON file. It fails, after the report, if any step did.
pub(crate) fn run_plan_file(path: &Path, flags: &RunFlags, ui: bool) -> anyhow::Result<()> {
    check_steps(&run_and_report(read_plan(path)?, Task::StepsOnly, flags, ui)?.0)
}

fn read_plan(path: &Path) -> anyhow::Result<Plan> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let is_json = path.extension().is_some_and(|extension| extension == "json");
    let parsed = if is_json { Plan::from_json(&text) } else { Plan::from_toml(&text) };
    Ok(parsed.map_err(|error| UsageError(format!("{}: {error}", path.display())))?)
}

fn check_steps(truth: &Truth) -> anyhow::Result<()> {
    for (number, step) in (1..).zip(&truth.steps) {
        if let StepResult::Failed(why) = &step.result {
            bail!("step {number} failed: {why}");
        }
    }
    Ok(())
}

/// Runs `plan` with the flags laid over it, saves the files that they ask for, and shows the report. Returns
/// the truth, and the analysis of the client's capture.
fn run_and_report(mut plan: Plan, task: Task, flags: &RunFlags, ui: bool) -> anyhow::Result<(Truth, Report)> {
    plan.apply_flags(&flags.link, &flags.hosts);
    // Whatever can be refused is checked before the run, and the settings before any folder is made.
    check_ui(ui)?;
    let (network, _) = plan.resolve().map_err(to_cli_error)?;
    let folder = match &flags.out {
        Some(path) => Some(RunFolder::prepare(path, &network, flags.force, &[TEXT_REPORT])?),
        None => None,
    };
    let publication = flags.html_files(&[])?;

    let outcome = lab::run(&plan, task).map_err(to_cli_error)?;
    let FinishedRun { run, analysis, report, truth } = finish(plan, outcome, folder.as_ref(), &publication)?;
    let run_truth = run.outcome.truth.clone();
    if ui {
        tui::run(Start::Open(Box::new(in_ui::open_runs(truth, Arc::from([run]), Vec::new())?)))?;
    } else {
        let mut page = terminal::page();
        // An empty line sets the report apart from whatever the user's command printed.
        page.line([]);
        render::text::document(&mut page, &report);
        terminal::unless_reader_left(terminal::print(page))?;
    }
    // Last, where the report cannot scroll them out of sight.
    print_warnings(&run_truth);
    Ok((run_truth, analysis))
}

pub(super) fn print_warnings(truth: &Truth) {
    for warning in truth.warnings() {
        print_labelled("warning", &warning);
    }
}

/// A run without a lesson, with the documents about it.
pub(super) struct FinishedRun {
    pub run: AnalyzedRun,
    /// The report on the client's capture.
    analysis: Report,
    /// The summary of the client's capture, and then the truth.
    report: Document,
    /// The truth alone.
    truth: Document,
}

/// Analyzes a run, and saves it and its reports in `folder` and `publication`.
pub(super) fn finish(
    plan: Plan,
    outcome: RunOutcome,
    folder: Option<&RunFolder>,
    publication: &Publication,
) -> anyhow::Result<FinishedRun> {
    if let Some(folder) = folder {
        folder.save(&plan, &outcome)?;
    }
    let run = AnalyzedRun::new(NamedPlan::bare(plan), outcome)?;
    let sections = lesson::run_sections(&run)?;
    let outcome = &run.outcome;
    save_html(publication, || lesson::run_page(outcome, sections.clone()))?;
    let analysis = analysis_at_client(outcome)?;
    let mut report = report::document::summary(&analysis);
    report.sections.extend(sections.clone());
    if let Some(folder) = folder {
        save_text_report(folder, &report)?;
    }
    let truth = Document { title: "The truth of this run".into(), sections, ..Document::default() };
    Ok(FinishedRun { run, analysis, report, truth })
}

/// What `wirelab analyze` would report on the client's capture, given the TLS keys.
fn analysis_at_client(outcome: &RunOutcome) -> anyhow::Result<Report> {
    let mut source = lesson::decrypted_source(outcome)?;
    Ok(report::analyze(&mut source, Keep::Top(report::document::ROWS), |_| {})?)
}
