//! `wirelab lab run`: runs a lab live or replays a recording of it, and shows its lesson.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use clap::Args;
use indicatif::ProgressBar;

use super::flags::{JSON_REPORT, RunFlags, TEXT_REPORT, check_ui, save_text_report};
use super::lab_file::read_lab;
use super::runner::{FinishedLab, RunSource, Runner, subfolder};
use super::{in_ui, to_cli_error, walk};
use crate::cli::{UsageError, terminal};
use crate::lab::RunFolder;
use crate::render;
use crate::teach::lesson::{Experiment, Lab, Sweep, Variation, lesson_page};
use crate::tui::{self, Start};

#[derive(Args)]
#[command(after_help = "Examples:
  wirelab lab run encapsulation
  wirelab lab run segmentation --try 3 --ui
  wirelab lab run tcp-vs-udp --preset mobile --loss 5%
  wirelab lab run measure --sweep loss=0%,1%,2%,5%
  wirelab lab run my-lab.toml --out class     then, anywhere: wirelab lab run my-lab.toml --from class")]
pub(crate) struct RunArgs {
    /// A lab from `wirelab lab list`, or a lab file
    #[arg(value_name = "NAME|FILE")]
    lab: PathBuf,
    /// Run one of the lab's things to try, and explain what happened
    #[arg(long = "try", value_name = "N", conflicts_with = "sweep")]
    thing_to_try: Option<usize>,
    /// Print the whole lesson at once and ask nothing, as for a pipe
    #[arg(long, conflicts_with_all = ["json", "ui"])]
    whole: bool,
    /// Show the tables of the self-check, even where all agrees
    #[arg(long)]
    checks: bool,
    /// Print the figures and checks as JSON
    #[arg(long)]
    json: bool,
    /// Open the lesson in the terminal UI, where each frame that it names is a link
    #[arg(long, conflicts_with = "json")]
    ui: bool,
    /// Repeat the lab's first run for each value of one link or host setting
    #[arg(long, value_name = "SETTING=VALUES")]
    sweep: Option<Sweep>,
    /// Use the built-in recording, even where a live run is possible
    #[arg(long)]
    recorded: bool,
    /// Use a run that --out kept, in place of a live one
    #[arg(long, value_name = "DIR", conflicts_with_all = ["recorded", "out"])]
    from: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

impl RunArgs {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        check_ui(self.ui)?;
        let (lab, built_in) = read_lab(&self.lab)?;
        let experiment = self.experiment(&lab)?;
        let source = match &self.from {
            Some(folder) => RunSource::Folder(folder.clone()),
            None if self.recorded => RunSource::BuiltIn,
            None => RunSource::Live,
        };
        let runner = Runner::new(lab, built_in, source, self.checks);

        // A command that writes files is often one of many in a script, which must not stop to ask.
        let RunFlags { out, html, figures, .. } = &self.flags;
        let writes_files = out.is_some() || html.is_some() || figures.is_some();
        if !(self.whole || self.json || self.ui || writes_files) && walk::is_available() {
            return walk::walk(runner, experiment);
        }

        let finished = self.run_and_save(&runner, experiment)?;
        if self.ui {
            tui::run(Start::Open(Box::new(in_ui::open_lab(&Arc::new(runner), finished)?)))?;
            return Ok(());
        }
        let lesson = finished.lesson;
        if self.json {
            lesson.write_json(io::stdout().lock())?;
        } else {
            let mut page = terminal::page();
            render::text::document(&mut page, &lesson.document());
            terminal::print(page)?;
        }
        match lesson.failures.first() {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }

    /// What the flags ask to be run. Its settings have been checked.
    fn experiment(&self, lab: &Lab) -> anyhow::Result<Experiment> {
        let Some(number) = self.thing_to_try else {
            let (link, hosts) = (self.flags.link.clone(), self.flags.hosts.clone());
            let experiment = lab.experiment(Variation { link, hosts, sweep: self.sweep.clone() });
            for named in &experiment.plans {
                named.plan.resolve().map_err(to_cli_error)?;
            }
            return Ok(experiment);
        };
        if self.flags.changes_network() {
            bail!(UsageError(
                "a thing to try has flags of its own: leave out --try, or the link and host flags".into()
            ));
        }
        if let Some(experiment) = number.checked_sub(1).and_then(|index| lab.thing_to_try(index)) {
            return Ok(experiment);
        }
        let numbers: Vec<_> = lab.things_to_try().map(|(index, _)| (index + 1).to_string()).collect();
        let remedy = if numbers.is_empty() {
            "leave out --try".to_owned()
        } else {
            format!("choose {}", numbers.join(", "))
        };
        bail!(UsageError(format!("this lab has no thing to try that --try {number} can run: {remedy}")))
    }

    /// A folder for each run of `experiment` if `--out` was given, and otherwise none.
    fn prepare_folders(&self, experiment: &Experiment) -> anyhow::Result<Vec<RunFolder>> {
        let Some(out) = &self.flags.out else { return Ok(Vec::new()) };
        let mut folders = Vec::new();
        for (index, named) in experiment.plans.iter().enumerate() {
            let (network, _) = named.plan.resolve().map_err(to_cli_error)?;
            let reports: &[&str] = if index == 0 { &[TEXT_REPORT, JSON_REPORT] } else { &[] };
            folders.push(RunFolder::prepare(
                &out.join(subfolder(index, named)),
                &network,
                self.flags.force,
                reports,
            )?);
        }
        Ok(folders)
    }

    /// Runs or replays `experiment`, makes its lesson, and saves the files that the flags ask for.
    fn run_and_save(&self, runner: &Runner, experiment: Experiment) -> anyhow::Result<FinishedLab> {
        // Whatever can be refused is checked before any traffic runs.
        self.prepare_folders(&experiment)?;
        let publication = self.flags.html_files(std::slice::from_ref(&self.lab))?;

        let outcomes = runner.outcomes(experiment, &ProgressBar::new_spinner())?;
        // The runs are saved first, so that they survive a mistake in the lesson's text.
        let folders = self.prepare_folders(&outcomes.experiment)?;
        for (folder, (named, outcome)) in
            folders.iter().zip(outcomes.experiment.plans.iter().zip(&outcomes.of_runs))
        {
            folder.save(&named.plan, outcome)?;
        }

        let finished = runner.finish(outcomes, Vec::new())?;
        let FinishedLab { lesson, runs } = &finished;
        if let Some(folder) = folders.first() {
            save_text_report(folder, &lesson.document())?;
            folder.write(JSON_REPORT, |out| lesson.write_json(out))?;
        }
        if !publication.is_empty() {
            publication.write_apart(&lesson_page(lesson, runs)?, &lesson.document())?;
        }
        Ok(finished)
    }
}
