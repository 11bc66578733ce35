//! `wirelab worksheet`: questions about a capture.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;

use super::analyze::no_such_flow;
use super::input::{KeyArgs, print_warnings};
use super::terminal::{self, Progress};
use crate::base::units::FlowId;
use crate::render::markdown;
use crate::teach::worksheet::{Focus, Topic, Worksheet};

/// Write questions about a capture as Markdown or JSON, with or without their answers
#[derive(Args)]
#[command(after_help = "Examples:
  wirelab worksheet upload.pcap > questions.md
  wirelab worksheet upload.pcap --answers > key.md
  wirelab worksheet browsing.pcap --topic dns,tls --json --answers")]
pub(crate) struct WorksheetArgs {
    /// A capture, or each file of a rotated set; - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Ask only about this flow, by its number in the report
    #[arg(long, value_name = "N")]
    flow: Option<u32>,

    /// Ask only about these protocols, even where they are not the main traffic
    #[arg(long, value_name = "TOPIC", value_delimiter = ',', ignore_case = true)]
    topic: Vec<Topic>,

    /// Print the questions as JSON
    #[arg(long)]
    json: bool,

    /// Add each answer, with its frames, its arithmetic and a filter that shows it
    #[arg(long)]
    answers: bool,

    #[command(flatten)]
    keys: KeyArgs,
}

pub(crate) fn run(args: WorksheetArgs) -> anyhow::Result<()> {
    let mut source = args.keys.open(&args.files)?;
    let focus = Focus { flow: args.flow.map(FlowId), topics: args.topic };
    let mut progress = Progress::start();
    let sheet = Worksheet::of(&mut source, Some(&focus), |info| progress.update(info))?;
    drop(progress);
    print_warnings(source.info());
    if let Some(flow) = focus.flow
        && !sheet.has_flow
    {
        let counts = sheet.report.capture.counts;
        return Err(no_such_flow(flow, counts.tcp_flows + counts.udp_flows));
    }
    check_topics(&sheet, &focus)?;

    let mut out = terminal::buffered_stdout();
    if args.json {
        sheet.write_json(&mut out, args.answers)?;
    } else {
        out.write_all(markdown::document(&sheet.document(args.answers)).as_bytes())?;
    }
    Ok(out.flush()?)
}

/// Refuses a worksheet with no questions, and says which topics one lacks.
fn check_topics(sheet: &Worksheet, focus: &Focus) -> anyhow::Result<()> {
    let others = Topic::flag_values(&sheet.other_topics);
    let absent = sheet.absent_topics(focus);
    if sheet.parts.is_empty() && others.is_empty() {
        bail!(
            "there is nothing to ask about: a worksheet needs ARP or IP packets. `wirelab packets` lists \
             what the capture has"
        );
    } else if sheet.parts.is_empty() {
        bail!("there is nothing to ask on that. For what the capture has, choose from --topic {others}");
    } else if !absent.is_empty() {
        eprintln!("note: the capture has nothing to ask on {}", Topic::flag_values(&absent));
    } else if focus.topics.is_empty() && !others.is_empty() && io::stderr().is_terminal() {
        eprintln!("note: the questions are about the main traffic. For the rest, use --topic {others}");
    }
    Ok(())
}
