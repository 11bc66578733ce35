//! The command line. It parses the arguments, runs the command, which has a file of its own, and turns errors into
//! exit codes.

mod allocator;
mod analyze;
mod capture;
mod compare;
mod diff;
mod echo;
mod embed;
mod explain;
mod export;
mod fields;
mod figures;
mod file_set;
mod follow;
mod gate;
mod html;
pub(crate) mod input;
mod interfaces;
mod lab;
mod manual;
mod packets;
mod scope;
mod scrub;
mod signals;
mod terminal;
mod tshark;
mod ui;
mod worksheet;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use self::allocator::Allocator;
use crate::base::sudo;
use crate::base::text::printable;

/// The exit code for a mistake on the command line, which clap uses too.
const USAGE_EXIT_CODE: u8 = 2;
/// The exit code for a report that has what `--fail-on` names.
const GATE_EXIT_CODE: u8 = 3;

#[derive(Parser)]
#[command(version, about, args_conflicts_with_subcommands = true, after_help = ui::EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    ui: ui::UiArgs,
}

#[derive(Subcommand)]
enum Command {
    Analyze(Box<analyze::AnalyzeArgs>),
    Packets(Box<packets::PacketsArgs>),
    Explain(explain::ExplainArgs),
    Follow(follow::FollowArgs),
    Compare(compare::CompareArgs),
    Diff(diff::DiffArgs),
    Worksheet(worksheet::WorksheetArgs),
    Export(export::ExportArgs),
    Scrub(scrub::ScrubArgs),
    Fields(fields::FieldsArgs),
    Capture(Box<capture::CaptureArgs>),
    Interfaces(interfaces::InterfacesArgs),
    Lab(Box<lab::Lab>),
    Echo(echo::Echo),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
    /// The process that looks up sockets under sudo, which wirelab starts for itself
    #[cfg(target_os = "linux")]
    #[command(name = crate::host::LOOKUP_COMMAND, hide = true)]
    SocketLookup,
}

/// A mistake on the command line that clap cannot see. It has the same exit code as those that it can.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub String);

fn run(cli: Cli) -> anyhow::Result<()> {
    sudo::act_as_user()?;
    let Some(command) = cli.command else { return ui::run(cli.ui) };
    match command {
        Command::Analyze(args) => analyze::run(*args),
        Command::Packets(args) => packets::run(*args),
        Command::Explain(args) => explain::run(args),
        Command::Follow(args) => follow::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Worksheet(args) => worksheet::run(args),
        Command::Export(args) => export::run(args),
        Command::Scrub(args) => scrub::run(args),
        Command::Fields(args) => fields::run(args),
        Command::Capture(args) => capture::run(*args),
        Command::Interfaces(args) => interfaces::run(args),
        Command::Lab(lab) => lab.run(),
        Command::Echo(echo) => echo.run(),
        Command::Completions(args) => manual::completions(args),
        Command::Man(_) => manual::man(),
        #[cfg(target_os = "linux")]
        Command::SocketLookup => Ok(crate::host::serve_lookups()?),
    }
}

/// Whether the system's error of this `kind` is among the causes of `error`.
fn is_caused_by(error: &anyhow::Error, kind: io::ErrorKind) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|cause| cause.kind() == kind)
}

/// Writes "LABEL: MESSAGE" to stderr. Messages quote file names and packet text, so they are sanitised.
fn print_labelled(label: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(printable).collect();
    // If stderr is closed, there is nowhere left to report that.
    let _ = writeln!(io::stderr(), "{label}: {}", lines.join("\n"));
}

fn warn(message: &str) {
    print_labelled("warning", message);
}

/// Parses the command line and runs it. For `--help` and for most mistakes, clap prints and exits here.
fn parse_and_run() -> anyhow::Result<()> {
    match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(error) => match tshark::advice(&error).or_else(ui::misspelling_advice) {
            Some(advice) => Err(UsageError(advice).into()),
            None => error.exit(),
        },
    }
}

/// Whether `error` is a full disk that names no file. Every output but stdout adds its name to its errors.
fn is_stdout_full(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|outermost| outermost.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::StorageFull)
}

/// Runs `wirelab` with the process's arguments, and reports any error on stderr.
pub fn main() -> ExitCode {
    allocator::return_memory_soon();
    let Err(mut error) = parse_and_run() else { return ExitCode::SUCCESS };
    // A reader such as `head` has had all that it wanted.
    if is_caused_by(&error, io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    if error.is::<gate::GateFailure>() {
        print_labelled("failed", &error.to_string());
        return ExitCode::from(GATE_EXIT_CODE);
    }
    if is_stdout_full(&error) {
        error = error.context("cannot write standard output");
    }
    match sudo::advice_on_denial().filter(|_| is_caused_by(&error, io::ErrorKind::PermissionDenied)) {
        Some(advice) => print_labelled("error", &format!("{error:#}. {advice}")),
        None => print_labelled("error", &format!("{error:#}")),
    }
    if error.is::<UsageError>() { ExitCode::from(USAGE_EXIT_CODE) } else { ExitCode::FAILURE }
}
