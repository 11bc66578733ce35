//! `wirelab explain`: one frame, layer by layer.

use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;

use super::input::{KeyArgs, read_frames};
use super::{file_set, terminal};
use crate::base::text::counted;
use crate::listing::explain;
use crate::pipeline::Needs;

/// Take one frame apart, layer by layer
#[derive(Args)]
#[command(override_usage = "wirelab explain [OPTIONS] <FILE>... <FRAME>")]
#[command(after_help = "Examples:
  wirelab packets web.pcap -Y http.request    find a frame's number
  wirelab explain web.pcap 4
  wirelab explain ring_*.pcapng 120           a rotated set, numbered as one capture")]
pub(crate) struct ExplainArgs {
    /// A capture, or each file of a rotated set; - for standard input
    file: PathBuf,

    /// Last, the frame's number, from 1
    #[arg(value_name = "FRAME", required = true)]
    rest: Vec<PathBuf>,

    #[command(flatten)]
    keys: KeyArgs,
}

pub(crate) fn run(args: ExplainArgs) -> anyhow::Result<()> {
    let (files, last) = file_set::split_last(&args.file, &args.rest);
    let frame = file_set::parse_last::<NonZeroU32>(&last, "the frame's number, from 1")?.get();
    let mut page = terminal::page();
    let mut frames_read = 0;
    read_frames(args.keys.open(&files)?, Needs::MESSAGES, |view| {
        frames_read = view.annotations.number.0;
        if frames_read < frame {
            return Ok(ControlFlow::Continue(()));
        }
        explain(&mut page, view);
        Ok(ControlFlow::Break(()))
    })?;
    if frames_read < frame {
        bail!("there is no frame {frame}; this capture has {}", counted(frames_read.into(), "frame"));
    }
    Ok(terminal::print(page)?)
}
