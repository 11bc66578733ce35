//! `wirelab analyze`: the report.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;

use super::input::{InputArgs, print_warnings};
use super::terminal::{self, Progress};
use crate::report::{self, Keep, json, text};
use crate::units::FlowId;

/// Report what a capture holds, what went wrong, and why it was slow
#[derive(Args, Default)]
#[command(after_help = "Examples:
  wirelab analyze slow.pcap              findings, flows, DNS, HTTP and TLS
  wirelab analyze slow.pcap --flow 3     one flow in detail
  wirelab analyze ring_*.pcap --json     a rotated set as one capture, as JSON
  wirelab analyze -i eth0 --duration 30s")]
pub struct AnalyzeArgs {
    /// pcap or pcapng, plain, gzip or zstd; - for standard input
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Print everything as JSON
    #[arg(long)]
    pub json: bool,

    /// Detail one flow, by its number in the report
    #[arg(long, value_name = "N")]
    pub flow: Option<u32>,

    #[command(flatten)]
    pub input: InputArgs,
}

pub fn run(args: AnalyzeArgs) -> anyhow::Result<()> {
    let mut source = args.input.open(&args.files)?;
    let keep = match args.flow {
        Some(flow) => Keep::Flow(FlowId(flow)),
        None if args.json => Keep::All,
        None => Keep::Top(text::ROWS),
    };
    let mut progress = Progress::start();
    let report = report::analyze(&mut source, keep, |info| progress.update(info))?;
    drop(progress);
    print_warnings(source.info());

    let counts = report.capture.counts;
    if let (Some(flow), []) = (args.flow, &report.flows[..]) {
        match (counts.tcp_flows + counts.udp_flows).checked_sub(1) {
            Some(last) => bail!("there is no flow {flow}; this capture's flows are numbered 0 to {last}"),
            None => bail!("there is no flow {flow}; this capture has no TCP or UDP flows"),
        }
    }
    if args.json {
        let mut out = terminal::buffered_stdout();
        json::write(&mut out, &report)?;
        out.flush()?;
    } else {
        let mut page = terminal::page();
        match report.flows.first().filter(|_| args.flow.is_some()) {
            Some(flow) => text::one_flow(&mut page, &report, flow),
            None => text::summary(&mut page, &report),
        }
        terminal::print(page)?;
    }
    // The process is about to end, and freeing a large report piece by piece takes time.
    std::mem::forget(report);
    Ok(())
}
