//! `wirelab lab run`: runs a lab live or replays a recording of it, and shows its lesson.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use indicatif::ProgressBar;

use super::flags::{JSON_REPORT, RunFlags, TEXT_REPORT, check_ui, save_html, save_text_report};
use super::list::no_such_lab;
use super::to_cli_error;
use crate::cli::html::Publication;
use crate::cli::{UsageError, terminal};
use crate::lab::{self, LabRecording, RunFolder, RunOutcome, Task};
use crate::render;
use crate::teach::lesson::builtin::{self, BuiltInLab, LABS};
use crate::teach::lesson::{
    AnalyzedRun, Lab, Lesson, NamedPlan, Sweep, decrypted_source, introduction, lesson_page,
};
use crate::tui::{self, Choice, Opened, Start};

/// Far more than any lab file needs. It keeps a wrong path, such as a capture's, from being read whole.
const MAX_LAB_FILE_BYTES: u64 = 1_000_000;
const SPINNER_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args, Default)]
#[command(after_help = "Examples:
  wirelab lab run encapsulation --ui
  wirelab lab run tcp-vs-udp --preset mobile --loss 5%
  wirelab lab run measure --sweep loss=0%,1%,2%,5%
  wirelab lab run my-lab.toml --out class     then, anywhere: wirelab lab run my-lab.toml --from class")]
pub(crate) struct RunArgs {
    /// A lab from `wirelab lab list`, or a lab file
    #[arg(value_name = "NAME|FILE")]
    lab: PathBuf,
    /// Print the figures and checks as JSON
    #[arg(long)]
    json: bool,
    /// Open the run in the terminal UI, with the lesson beside the packets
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

/// A lab that is ready to run: its settings have been checked, and so have the places for its files.
struct PreparedLab {
    lab: Lab,
    /// The built-in lab, which has a recording to fall back on. `None` for a lab file.
    built_in: Option<&'static BuiltInLab>,
    /// One for each of its runs.
    plans: Vec<NamedPlan>,
    /// One for each plan if `--out` was given, and otherwise none.
    folders: Vec<RunFolder>,
    html_files: Publication,
}

/// The outcome of each of a lab's runs.
struct LabOutcomes {
    outcomes: Vec<RunOutcome>,
    /// Tells the reader that the runs are recorded, and how to get live ones. It is `None` if they are live.
    recording_notice: Option<String>,
}

/// A lab's lesson, with the analyzed runs that it was made from.
struct FinishedLab {
    lesson: Lesson,
    runs: Arc<[AnalyzedRun]>,
}

/// The built-in labs, as entries of the UI's start screen.
pub(crate) fn choices() -> Vec<Choice> {
    let mut choices = Vec::new();
    for built_in in LABS.iter() {
        let Ok(lab) = built_in.lab() else { continue };
        let name = built_in.name;
        let open =
            move || RunArgs { lab: name.into(), ..RunArgs::default() }.open_in_ui(&ProgressBar::hidden());
        choices.push(Choice::new(name, lab.title(), open));
    }
    choices
}

/// The built-in lab with this name, or else the lab file at this path.
pub(super) fn read_lab(name_or_path: &Path) -> anyhow::Result<(Lab, Option<&'static BuiltInLab>)> {
    match name_or_path.to_str().and_then(builtin::find) {
        Some(built_in) => Ok((built_in.lab()?, Some(built_in))),
        None => Ok((read_lab_file(name_or_path)?, None)),
    }
}

fn read_lab_file(path: &Path) -> anyhow::Result<Lab> {
    let name = path.to_string_lossy();
    let mut text = String::new();
    // One byte more than the limit is enough to tell that a file is over it.
    let read = File::open(path).and_then(|file| file.take(MAX_LAB_FILE_BYTES + 1).read_to_string(&mut text));
    match read {
        Ok(len) if len as u64 > MAX_LAB_FILE_BYTES => {
            bail!("{name} is over 1 MB, which is too large for a lab file")
        }
        Ok(_) => Lab::parse(&name, &text).map_err(to_cli_error),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(no_such_lab(&name).into()),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            bail!("{name} is not UTF-8 text, as a lab file must be: save it as UTF-8")
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}

/// Where the run at `index` is saved: the first in the lab's folder itself, and each other under its name.
fn subfolder(index: usize, named: &NamedPlan) -> &Path {
    Path::new(if index == 0 { "" } else { &named.name })
}

/// Reads each plan's outcome from a recording.
fn replay(recording: &LabRecording, plans: &[NamedPlan]) -> anyhow::Result<Vec<RunOutcome>> {
    let mut outcomes = Vec::new();
    for (index, named) in plans.iter().enumerate() {
        outcomes.push(recording.outcome(subfolder(index, named), &named.plan)?);
    }
    Ok(outcomes)
}

/// Runs each plan on a new network, until one fails.
fn run_live(plans: &[NamedPlan], spinner: &ProgressBar) -> Result<Vec<RunOutcome>, lab::Error> {
    let run = |(index, named): (usize, &NamedPlan)| {
        spinner.set_message(format!("Run {} of {}: {}", index + 1, plans.len(), named.name));
        lab::run(&named.plan, Task::StepsOnly)
    };
    spinner.enable_steady_tick(SPINNER_INTERVAL);
    let outcomes = plans.iter().enumerate().map(run).collect();
    spinner.finish_and_clear();
    outcomes
}

/// Says that `outcomes` are recorded and when, followed by `why_not_live`.
fn recording_notice(outcomes: &[RunOutcome], why_not_live: &str) -> String {
    let first_step = outcomes.iter().find_map(|outcome| outcome.truth.steps.first());
    let date = match first_step {
        Some(step) => format!(" from {}", step.start.to_the_second()),
        None => String::new(),
    };
    format!(
        "Recorded, not live: these are the packets of a real run{date}, analyzed again now. {why_not_live}"
    )
}

impl RunArgs {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let is_terminal = io::stdout().is_terminal();
        check_ui(self.ui)?;
        if self.ui {
            let opened = self.open_in_ui(&ProgressBar::new_spinner())?;
            tui::run(Start::Open(Box::new(opened)))?;
            return Ok(());
        }

        let prepared = self.prepare()?;
        // On a terminal the question comes first, to think about while the traffic runs.
        let sections_shown =
            if is_terminal && !self.json { Some(print_introduction(&prepared.lab)?) } else { None };
        let lesson = self.run_prepared(prepared, &ProgressBar::new_spinner())?.lesson;
        if self.json {
            lesson.write_json(io::stdout().lock())?;
        } else {
            let mut page = terminal::page();
            match sections_shown {
                Some(shown) => render::text::sections(&mut page, &lesson.sections[shown..]),
                None => render::text::document(&mut page, &lesson.document()),
            }
            terminal::print(page)?;
        }
        match lesson.failures.first() {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }

    /// Runs the lab, and returns what the UI opens: the client's capture of the first run, with the lesson.
    fn open_in_ui(&self, spinner: &ProgressBar) -> anyhow::Result<Opened> {
        let FinishedLab { lesson, runs } = self.run_prepared(self.prepare()?, spinner)?;
        let first = runs.first().context("the lab has no runs")?;
        Ok(Opened { source: decrypted_source(&first.outcome)?, lesson: Some(lesson.document()) })
    }

    /// Reads the lab and lays the flags over it. Whatever can be refused is checked here, before any traffic runs.
    fn prepare(&self) -> anyhow::Result<PreparedLab> {
        let (lab, built_in) = read_lab(&self.lab)?;
        let mut plans = lab.plans(&self.flags.link, &self.flags.hosts);
        if let Some(sweep) = &self.sweep
            && let Some(first) = plans.first()
        {
            plans = sweep.plans(first);
        }
        let mut networks = Vec::new();
        for named in &plans {
            let (network, _) = named.plan.resolve().map_err(to_cli_error)?;
            networks.push(network);
        }

        let mut folders = Vec::new();
        if let Some(out) = &self.flags.out {
            for (index, named) in plans.iter().enumerate() {
                let reports: &[&str] = if index == 0 { &[TEXT_REPORT, JSON_REPORT] } else { &[] };
                folders.push(RunFolder::prepare(
                    &out.join(subfolder(index, named)),
                    &networks[index],
                    self.flags.force,
                    reports,
                )?);
            }
        }
        let html_files = self.flags.html_files(std::slice::from_ref(&self.lab))?;
        Ok(PreparedLab { lab, built_in, plans, folders, html_files })
    }

    /// Runs or replays the lab, makes its lesson, and saves the files that the flags ask for.
    fn run_prepared(&self, prepared: PreparedLab, spinner: &ProgressBar) -> anyhow::Result<FinishedLab> {
        let LabOutcomes { outcomes, recording_notice } = self.run_or_replay(&prepared, spinner)?;
        let PreparedLab { lab, plans, folders, html_files, .. } = prepared;
        // The runs are saved first, so that they survive a mistake in the lesson's text.
        for (folder, (named, outcome)) in folders.iter().zip(plans.iter().zip(&outcomes)) {
            folder.save(&named.plan, outcome)?;
        }

        let mut runs = Vec::new();
        for (named, outcome) in plans.into_iter().zip(outcomes) {
            runs.push(AnalyzedRun::new(named, outcome)?);
        }
        let runs: Arc<[AnalyzedRun]> = runs.into();
        let lesson = Lesson::new(&lab, &runs, self.sweep.as_ref(), recording_notice).map_err(to_cli_error)?;

        if let Some(folder) = folders.first() {
            save_text_report(folder, &lesson.document())?;
            folder.write(JSON_REPORT, |out| lesson.write_json(out))?;
        }
        save_html(&html_files, || lesson_page(&lesson, &runs))?;
        Ok(FinishedLab { lesson, runs })
    }

    /// Runs the lab live, unless a flag asks for a recording or this system allows no lab network.
    fn run_or_replay(&self, prepared: &PreparedLab, spinner: &ProgressBar) -> anyhow::Result<LabOutcomes> {
        let why_not_live = if let Some(folder) = &self.from {
            format!("It was kept in {}. For a live run, leave out --from", folder.display())
        } else if self.recorded {
            "For a live run, leave out --recorded".to_owned()
        } else {
            match run_live(&prepared.plans, spinner) {
                Ok(outcomes) => return Ok(LabOutcomes { outcomes, recording_notice: None }),
                Err(lab::Error::Refused { cause, remedy }) => {
                    format!("There is no lab network here ({cause}). {}", remedy.trim_end_matches('.'))
                }
                Err(error) => return Err(to_cli_error(error)),
            }
        };
        let outcomes = self.read_recording(prepared, &why_not_live)?;
        let recording_notice = Some(recording_notice(&outcomes, &why_not_live));
        Ok(LabOutcomes { outcomes, recording_notice })
    }

    /// Reads the runs in the folder of `--from`, or else the lab's built-in recording.
    fn read_recording(&self, prepared: &PreparedLab, why_not_live: &str) -> anyhow::Result<Vec<RunOutcome>> {
        if self.flags.changes_network() || self.sweep.is_some() {
            bail!(UsageError(format!(
                "a recording cannot follow link flags, host flags or --sweep: leave them out, or run it live.\n\
                 {why_not_live}"
            )));
        }
        if let Some(folder) = &self.from {
            let unusable =
                || format!("cannot use the run in {} (make it again with --out)", folder.display());
            return replay(&LabRecording::Folder(folder.clone()), &prepared.plans).with_context(unusable);
        }
        let Some(built_in) = prepared.built_in else {
            bail!(
                "a lab file has no built-in recording: keep a live run with --out, and use it with --from.\n\
                 {why_not_live}"
            );
        };
        replay(&LabRecording::unpack(built_in.recording)?, &prepared.plans)
    }
}

/// Prints the lab's title and the sections that need no results, and returns how many sections that was.
fn print_introduction(lab: &Lab) -> io::Result<usize> {
    let introduction = introduction(lab);
    let mut page = terminal::page();
    render::text::document(&mut page, &introduction);
    page.blank();
    terminal::print(page)?;
    Ok(introduction.sections.len())
}
