//! `wirelab lab`: traffic on a private network whose link is known.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use signal_hook::consts::SIGINT;

use super::{UsageError, tell};
use crate::lab::link::{Counts, Direction};
use crate::lab::{
    self, Commands, Folder, HostSettings, LinkSettings, Outcome, Plan, Runner, StepResult, Truth,
};
use crate::text::{bytes, count, duration};

const EXAMPLES: &str = "\
Examples:
  wirelab lab exec --loss 2% -- curl -so /dev/null https://www.lab.test/bytes/1MB
  wirelab lab exec --drop up:dns:1 --out lost-query -- dig shop.lab.test
  wirelab lab exec --preset mobile --server 'python3 -m http.server 80' -- curl www.lab.test";

/// Run real traffic between two private hosts, over a link that you set
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Lab {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Run your own client on the lab network
    ///
    /// The server is www.lab.test (192.0.2.2). It answers HTTP, HTTPS, DNS and `wirelab echo run`.
    #[command(after_help = EXAMPLES)]
    Exec {
        /// A shell command to run on the server, in place of the built-in web and echo servers
        #[arg(long, value_name = "COMMAND")]
        server: Option<OsString>,
        /// The program to run on the client, and its arguments
        #[arg(required = true, last = true)]
        command: Vec<OsString>,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Run a bare plan, in TOML or JSON, and print the link's truth
    #[command(
        hide = true,
        after_help = "Examples:\n  wirelab lab plan bulk.toml --loss 2% --seed 7 --out run7"
    )]
    Plan {
        file: PathBuf,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// The lab's own process, which wirelab starts for itself
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Inside { channel: i32 },
}

/// The flags of every command that runs a plan.
#[derive(Args)]
struct RunFlags {
    /// Keep both captures, the link's log, the truth and the TLS keys in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier run's files there
    #[arg(long, requires = "out")]
    force: bool,
    #[command(flatten)]
    link: LinkSettings,
    #[command(flatten)]
    hosts: HostSettings,
}

/// Makes the first Ctrl-C only set the flag, so that results so far can be given. A second ends the process.
pub(super) fn catch_first_interrupt() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, interrupted.clone())?;
    signal_hook::flag::register(SIGINT, interrupted.clone())?;
    Ok(interrupted)
}

fn explain(error: lab::Error) -> anyhow::Error {
    match error {
        lab::Error::Settings(mistake) => UsageError(mistake).into(),
        other => other.into(),
    }
}

impl RunFlags {
    fn run(self, plan: Plan, commands: Option<Commands>) -> anyhow::Result<Outcome> {
        let plan = Plan { link: self.link.laid_over(plan.link), hosts: self.hosts.over(plan.hosts), ..plan };
        plan.resolve().map_err(explain)?;
        let folder = self.out.map(|path| Folder::prepare(&path, self.force)).transpose()?;
        let outcome = Runner { commands, ..Runner::default() }.run(&plan).map_err(explain)?;
        folder.map(|folder| folder.keep(&outcome)).transpose()?;
        for warning in outcome.truth.health.warnings() {
            tell("warning", &warning);
        }
        write_truth(&outcome.truth, io::stdout().lock())?;
        Ok(outcome)
    }
}

fn write_truth(truth: &Truth, mut out: impl Write) -> io::Result<()> {
    let mut row = |label: &str, cell: &dyn Fn(Direction) -> String| {
        let [up, down] = Direction::BOTH.map(cell);
        writeln!(out, "{label:<22}{up:>18}{down:>18}")
    };
    let totals = |direction| if direction == Direction::Up { truth.totals.up } else { truth.totals.down };
    row("\nThe link's truth      ", &|way| {
        ["client to server", "server to client"][way as usize].to_owned()
    })?;
    row("Delay", &|way| duration(truth.link.path(way).delay.0))?;
    row("Rate", &|way| crate::text::rate(truth.link.path(way).rate.0 as f64))?;
    row("Bytes", &|way| bytes(totals(way).bytes))?;
    let mut counted = |label, pick: fn(Counts) -> u64| row(label, &|way| count(pick(totals(way))));
    counted("Frames", |of| of.frames)?;
    counted("  dropped", |of| of.frames_dropped)?;
    counted("With TCP or UDP data", |of| of.data_segments)?;
    counted("  dropped", |of| of.dropped)?;
    counted("    by a full queue", |of| of.queue_dropped)?;
    counted("  sent again", |of| of.resent)?;
    counted("  reordered", |of| of.reordered)?;
    counted("  duplicated", |of| of.duplicated)?;
    let resent = [truth.client_retransmissions, truth.server_retransmissions];
    row("Resent, by the kernel", &|way| resent[way as usize].map_or("unknown".to_owned(), count))
}

impl Lab {
    pub fn run(self) -> anyhow::Result<()> {
        match self.action {
            Action::Exec { server, command, flags } => {
                // Ctrl-C ends the command, and the run then ends as usual.
                catch_first_interrupt()?;
                let outcome = flags.run(Plan::default(), Some(Commands { client: command, server }))?;
                if let Some(code @ 1..) = outcome.truth.exit_code {
                    bail!("the command ended with status {code}");
                }
            }
            Action::Plan { file, flags } => {
                let text =
                    fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
                let is_json = file.extension().is_some_and(|extension| extension == "json");
                let plan = if is_json { Plan::from_json(&text) } else { Plan::from_toml(&text) };
                let plan = plan.map_err(|error| UsageError(format!("{}: {error}", file.display())))?;
                for (number, step) in (1..).zip(flags.run(plan, None)?.truth.steps) {
                    if let StepResult::Failed(why) = step.result {
                        bail!("step {number} failed: {why}");
                    }
                }
            }
            #[cfg(target_os = "linux")]
            Action::Inside { channel } => {
                lab::serve_job(channel).context("`lab inside` is for wirelab's own use")?
            }
        }
        Ok(())
    }
}
