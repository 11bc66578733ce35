//! `wirelab lab assign`: gives each student of a class their own run of a lab, with questions about it.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::lab_file::read_lab;
use super::to_cli_error;
use crate::base::text::{counted, percent};
use crate::cli::{signals, terminal};
use crate::lab::quantity::Count;
use crate::lab::{self, HostSettings, LinkSettings};
use crate::render::page::PLAIN;
use crate::teach::class::{Aspect, Assignment, ClassFolder, Earlier, Likeness, Student, read_roster};
use crate::teach::worksheet::Topic;

/// A lab mostly waits for its link, so a core has time for several.
const JOBS_PER_CORE: usize = 4;
/// Each run holds its captures in memory.
const MAX_DEFAULT_JOBS: usize = 16;

#[derive(Args)]
#[command(after_help = "Examples:
  wirelab lab assign segmentation --roster class.csv --out week3
  wirelab lab assign measure --roster class.csv --out week5 --topic tcp --loss 1%
  wirelab lab assign segmentation --roster class.csv --out week3 --add")]
pub(crate) struct AssignArgs {
    /// A lab from `wirelab lab list`, or a lab file. Its first run is used
    #[arg(value_name = "NAME|FILE")]
    lab: PathBuf,
    /// The students, as CSV with an `id` column
    #[arg(long, value_name = "FILE")]
    roster: PathBuf,
    /// Make students/ID/ for each student in this folder, and keys/ for you
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Ask only about these protocols, besides the lab's own questions
    #[arg(long, value_name = "TOPIC", value_delimiter = ',', ignore_case = true)]
    topic: Vec<Topic>,
    /// Also ask the questions whose answer is the same for everyone
    #[arg(long)]
    all_questions: bool,
    /// Leave these as the lab has them, for every student
    #[arg(long, value_name = "ASPECT", value_delimiter = ',', ignore_case = true)]
    keep: Vec<Aspect>,
    /// Put the TLS keys in each capture, so that students can read inside TLS
    #[arg(long)]
    tls_keys: bool,
    /// How many labs to run at once [default: 4 for each core, up to 16]
    #[arg(long, value_name = "N")]
    jobs: Option<Count<1, 64>>,
    /// Keep the folder's assignment, and add the students that it lacks
    #[arg(long)]
    add: bool,
    /// Replace the folder's assignment, which is moved to DIR/replaced-N/
    #[arg(long, conflicts_with = "add")]
    force: bool,
    #[command(flatten)]
    link: LinkSettings,
    #[command(flatten)]
    hosts: HostSettings,
}

impl AssignArgs {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let (lab, _) = read_lab(&self.lab)?;
        let plan = lab.plans(&self.link, &self.hosts).into_iter().next().context("the lab has no runs")?;
        plan.plan.resolve().map_err(to_cli_error)?;
        let ids = read_roster(&self.roster)?;
        let class = ClassFolder(self.out.clone());
        let interrupted = signals::catch_first_interrupt()?;
        let draft = class.begin(&ids, lab.title(), self.earlier())?;
        if draft.students.is_empty() {
            return print(&[format!(
                "Everyone in the roster has a folder in {} already.",
                self.out.display()
            )]);
        }

        let assignment = Assignment {
            lab: &lab,
            plan,
            kept: self.kept_aspects(),
            topics: self.topic.clone(),
            has_all_questions: self.all_questions,
            has_tls_keys: self.tls_keys,
        };
        let hand_out = |(position, student): &(usize, Student)| {
            draft.write(
                assignment.hand_out(student, *position).map_err(|error| explain_failure(error, student))?,
            )
        };
        let keys = in_parallel(&draft.students, self.job_count(), &interrupted, hand_out)?;
        let students = draft.students.clone();
        let replaced = draft.commit()?;
        print(&summary(&class, &students, &Likeness::of(&keys), replaced.as_deref()))
    }

    fn earlier(&self) -> Earlier {
        match (self.add, self.force) {
            (true, _) => Earlier::AddTo,
            (_, true) => Earlier::Replace,
            _ => Earlier::Refuse,
        }
    }

    /// A seed or an MTU that a flag gives is meant exactly. A delay or a rate is the middle of the class's.
    fn kept_aspects(&self) -> Vec<Aspect> {
        let mut kept = self.keep.clone();
        kept.extend(self.link.seed.map(|_| Aspect::Losses));
        kept.extend(self.link.mtu.or(self.hosts.host_mtu).map(|_| Aspect::Mtu));
        kept
    }

    fn job_count(&self) -> usize {
        match self.jobs {
            Some(Count(jobs)) => jobs as usize,
            None => (thread::available_parallelism().map_or(1, NonZero::get) * JOBS_PER_CORE)
                .min(MAX_DEFAULT_JOBS),
        }
    }
}

fn explain_failure(error: anyhow::Error, student: &Student) -> anyhow::Error {
    match error.downcast::<lab::Error>() {
        Ok(refusal @ lab::Error::Refused { .. }) => anyhow!(
            "each student needs a live run, since a recording would give all the same answers. Marking works \
             anywhere, so you can also assign on another machine and copy the folder. There is {refusal}"
        ),
        Ok(error) => to_cli_error(error),
        Err(error) => {
            error.context(format!("nothing was handed out, since the run for {student} was of no use"))
        }
    }
}

/// Does `work` on each item, on `jobs` threads, and stops at the first error. The results are in no order.
fn in_parallel<Item: Sync, Done: Send>(
    items: &[Item],
    jobs: usize,
    interrupted: &AtomicBool,
    work: impl Fn(&Item) -> anyhow::Result<Done> + Sync,
) -> anyhow::Result<Vec<Done>> {
    let style = ProgressStyle::with_template("Running the lab {wide_bar} {pos} of {len} students")?;
    let progress = ProgressBar::new(items.len() as u64).with_style(style);
    progress.tick();
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            scope.spawn(|| {
                while !interrupted.load(Ordering::Relaxed)
                    && let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed))
                {
                    let result = work(item);
                    if result.is_err() {
                        next.store(items.len(), Ordering::Relaxed);
                    }
                    results.lock().push(result);
                    progress.inc(1);
                }
            });
        }
    });
    progress.finish_and_clear();
    if interrupted.load(Ordering::Relaxed) {
        bail!("interrupted, so nothing was handed out");
    }
    results.into_inner().into_iter().collect()
}

fn summary(
    class: &ClassFolder,
    students: &[(usize, Student)],
    likeness: &Likeness,
    replaced: Option<&Path>,
) -> Vec<String> {
    let Likeness { fewest_questions, most_questions, copied_share } = *likeness;
    let mut questions = counted(most_questions as u64, "question");
    if fewest_questions < most_questions {
        questions = format!("{fewest_questions} to {questions}");
    }
    let mut lines =
        vec![format!("Assigned to {}, with {questions} each.", counted(students.len() as u64, "student"))];
    if let Some(share) = copied_share {
        lines.push(format!("A sheet copied from a classmate would score {}.", percent(share)));
    }
    for (_, student) in students.iter().filter(|(_, student)| student.folder != student.id) {
        lines.push(format!("The folder of {student} is called {}.", student.folder));
    }
    lines.extend(replaced.map(|path| format!("The earlier assignment is now in {}.", path.display())));
    lines.push(format!(
        "Give each student their folder from {}, and keep {} to yourself.",
        class.students_folder().display(),
        class.keys_folder().display()
    ));
    lines.push(format!("When the sheets are back: wirelab lab mark {} FOLDER_OF_SHEETS", class.0.display()));
    lines
}

fn print(lines: &[String]) -> anyhow::Result<()> {
    let mut page = terminal::page();
    lines.iter().for_each(|line| page.paragraph(0, PLAIN, line));
    Ok(terminal::print(page)?)
}
