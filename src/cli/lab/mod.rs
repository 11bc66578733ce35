//! `wirelab lab`: traffic on a private network whose link is known.

mod assign;
mod exec;
mod flags;
mod in_ui;
mod lab_file;
mod list;
mod mark;
mod play;
mod run;
mod runner;
mod walk;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use self::flags::RunFlags;
pub(super) use self::in_ui::choices;
use super::UsageError;
use super::gate::Gate;
use crate::lab::{self, Commands};

const EXEC_EXAMPLES: &str = "\
Examples:
  wirelab lab exec --loss 2% -- curl -so /dev/null https://www.lab.test/bytes/1MB
  wirelab lab exec --drop up:dns:1 --out lost-query -- dig shop.lab.test
  wirelab lab exec --delay 50ms --fail-on error,lockstep -- ./smoke-test.sh
  wirelab lab exec --preset mobile --server 'python3 -m http.server 80' -- curl www.lab.test";

/// Run real traffic between private hosts, over links that you set
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab lab list
  wirelab lab run tcp-vs-udp --loss 5%
  wirelab lab assign segmentation --roster class.csv --out week3
  wirelab lab play
  wirelab lab exec --preset mobile -- curl https://www.lab.test")]
pub(crate) struct Lab {
    #[command(subcommand)]
    action: LabAction,
}

#[derive(Subcommand)]
enum LabAction {
    /// List the built-in labs, or print one's file
    #[command(after_help = "Examples:\n  wirelab lab list\n  wirelab lab list dns > my-lab.toml")]
    List { name: Option<String> },
    /// Run a lab, and learn from what happened
    Run(run::RunArgs),
    /// Give each student of a class their own capture, questions and answer sheet
    Assign(assign::AssignArgs),
    /// Mark the answer sheets of a class, and write feedback for each student
    Mark(mark::MarkArgs),
    /// Send messages over TCP and UDP, and change the link by hand while they flow
    #[command(
        after_help = "Examples:\n  wirelab lab play\n  wirelab lab play --preset mobile --aqm fq_codel --out session"
    )]
    Play {
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Run your own client on the lab network, and analyze its traffic
    ///
    /// The server is www.lab.test (192.0.2.2). It answers HTTP, HTTPS, DNS and `wirelab echo run`.
    #[command(after_help = EXEC_EXAMPLES)]
    Exec {
        /// A shell command to run on the server, in place of the built-in web and echo servers
        #[arg(long, value_name = "COMMAND")]
        server: Option<OsString>,
        /// Use this plan's network, and take its steps before the client or beside it
        #[arg(long, value_name = "FILE")]
        plan: Option<PathBuf>,
        /// Open the run in the terminal UI, with what the link did beside the packets
        #[arg(long)]
        ui: bool,
        /// The program to run on the client, and its arguments
        #[arg(required = true, last = true)]
        command: Vec<OsString>,
        #[command(flatten)]
        gate: Gate,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// Run a bare plan, in TOML or JSON, and analyze its traffic
    #[command(
        hide = true,
        after_help = "Examples:\n  wirelab lab plan bulk.toml --loss 2% --seed 7 --out run7"
    )]
    Plan {
        file: PathBuf,
        /// Open the run in the terminal UI, with what the link did beside the packets
        #[arg(long)]
        ui: bool,
        #[command(flatten)]
        flags: RunFlags,
    },
    /// The lab's own process, which wirelab starts for itself
    #[cfg(target_os = "linux")]
    #[command(hide = true)]
    Inside { channel: i32 },
}

impl Lab {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self.action {
            LabAction::List { name: None } => list::print_list(),
            LabAction::List { name: Some(name) } => list::print_lab_file(&name),
            LabAction::Run(args) => args.run(),
            LabAction::Assign(args) => args.run(),
            LabAction::Mark(args) => args.run(),
            LabAction::Play { flags } => play::run(&flags),
            LabAction::Exec { server, plan, ui, command, gate, flags } => {
                exec::run_commands(Commands { client: command, server }, plan.as_deref(), &flags, ui, &gate)
            }
            LabAction::Plan { file, ui, flags } => exec::run_plan_file(&file, &flags, ui),
            #[cfg(target_os = "linux")]
            LabAction::Inside { channel } => {
                anyhow::Context::context(lab::serve_job(channel), "`lab inside` is for wirelab's own use")
            }
        }
    }
}

/// Converts a lab's error for `main`. A mistake in the settings becomes a usage error, which has its own exit code.
fn to_cli_error(error: lab::Error) -> anyhow::Error {
    match error {
        lab::Error::Settings(mistake) => UsageError(mistake).into(),
        other => other.into(),
    }
}
