//! `wirelab` without a command: the terminal UI, or the text report where there is no terminal.

use std::cmp::Reverse;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::{Args, CommandFactory};

use super::analyze::{self, AnalyzeArgs};
use super::file_set::has_capture_extension;
use super::input::{InputArgs, KeyArgs, open_interface, print_warnings};
use super::{Cli, UsageError};
use crate::base::text;
use crate::capture::{self, Device, DeviceState, LiveSettings};
use crate::samples::SAMPLES;
use crate::tui::{self, Choice, Section, Start};

pub(crate) const EXAMPLES: &str = "Examples:
  wirelab                                choose a lab, a sample or an interface
  wirelab slow.pcap                      browse a capture; ? lists the keys
  wirelab https.pcap --keylog keys.log   see inside TLS
  wirelab -i eth0 -f 'port 443'          watch an interface
  ssh -n host tcpdump -U -w - not port 22 | wirelab -
  wirelab slow.pcap | less               without a terminal, the text report";

/// The most captures of the current folder that the start screen offers.
const MAX_NEARBY_FILES: usize = 8;
/// How alike (Jaro-Winkler, from 0 to 1) a word and a command must be for the word to count as a typing mistake.
const MIN_SIMILARITY: f64 = 0.8;

#[derive(Args)]
#[command(about = None, long_about = None)]
pub(crate) struct UiArgs {
    /// Captures to open in the terminal UI; - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    input: InputArgs,
}

/// The command whose name is most like `word`, if any is close.
fn closest_command(word: &str) -> Option<String> {
    let word = word.to_lowercase();
    let similarity = |name: &str| strsim::jaro_winkler(&word, name);
    let cli = Cli::command();
    let names =
        cli.get_subcommands().filter(|command| !command.is_hide_set()).map(|command| command.get_name());
    let closest = names.max_by(|a, b| similarity(a).total_cmp(&similarity(b)))?;
    (similarity(closest) > MIN_SIMILARITY).then(|| closest.to_owned())
}

/// What to tell the user if the first argument looks like a mistyped command, and not like a file or a flag.
pub(crate) fn misspelling_advice() -> Option<String> {
    let word = std::env::args_os().nth(1)?.into_string().ok()?;
    if word.starts_with('-') || word.contains(['.', '/']) || Path::new(&word).exists() {
        return None;
    }
    let command = closest_command(&word).filter(|command| *command != word)?;
    Some(format!("there is no command or file `{word}`; did you mean `wirelab {command}`?"))
}

/// The start screen's entry for capturing on `device`.
fn interface_choice(device: Device, keys: KeyArgs) -> Choice {
    let mut details = Vec::from_iter(device.description);
    if device.state == DeviceState::NoCarrier {
        details.push("no carrier".to_owned());
    }
    details.extend(device.addresses.iter().map(ToString::to_string));
    Choice::new(device.name.clone(), details.join(", "), move || {
        let takes_notes = true;
        let source = open_interface(&LiveSettings::new(&device.name), takes_notes)?;
        Ok(keys.add_to(source)?.into())
    })
}

/// The start screen's entries for the newest captures in the current folder.
fn nearby_file_choices(keys: &KeyArgs) -> Vec<Choice> {
    let Ok(entries) = std::fs::read_dir(".") else { return Vec::new() };
    let mut files = Vec::new();
    for entry in entries.flatten() {
        let path = PathBuf::from(entry.file_name());
        if has_capture_extension(&path.to_string_lossy())
            && let Ok(metadata) = path.metadata()
            && metadata.is_file()
        {
            files.push((path, metadata));
        }
    }
    files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    files.truncate(MAX_NEARBY_FILES);
    files.into_iter().map(|(path, metadata)| file_choice(path, metadata.len(), keys.clone())).collect()
}

fn file_choice(path: PathBuf, size_bytes: u64, keys: KeyArgs) -> Choice {
    Choice::new(path.display().to_string(), text::bytes(size_bytes), move || Ok(keys.open_set(&path)?.into()))
}

/// Everything that the start screen offers.
fn start_sections(keys: &KeyArgs) -> Vec<Section> {
    let samples =
        SAMPLES.iter().map(|sample| Choice::new(sample.name, sample.about, || Ok(sample.open()?.into())));
    let devices =
        capture::devices().unwrap_or_default().into_iter().filter(|device| device.state != DeviceState::Down);
    vec![
        Section { title: "Labs".to_owned(), choices: super::lab::choices() },
        Section { title: "Samples".to_owned(), choices: samples.collect() },
        Section { title: "In this folder".to_owned(), choices: nearby_file_choices(keys) },
        Section {
            title: "Capture live".to_owned(),
            choices: devices.map(|device| interface_choice(device, keys.clone())).collect(),
        },
    ]
}

pub(crate) fn run(UiArgs { files, input }: UiArgs) -> anyhow::Result<()> {
    if let Some(advice) = misspelling_advice() {
        bail!(UsageError(advice));
    }
    let has_input = !files.is_empty() || input.interface.is_some();
    let has_terminal =
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    let start = match (has_terminal, has_input) {
        (true, true) => Start::Open(Box::new(input.open_without_signal_handler(&files)?.into())),
        (true, false) => Start::Choose(start_sections(&input.keys)),
        (false, true) => return analyze::run(AnalyzeArgs { files, input, ..AnalyzeArgs::default() }),
        (false, false) => return Ok(Cli::command().print_help()?),
    };
    if let Some(source) = tui::run(start)? {
        print_warnings(&source);
    }
    Ok(())
}
