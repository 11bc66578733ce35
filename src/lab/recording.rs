//! Reads runs back from the files that `--out` kept, in a folder or a gzipped tar of one.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use flate2::read::GzDecoder;
use serde::Deserialize;

use super::folder::{FILES, TRUTH_VERSION};
use super::outcome::Trace;
use super::{Outcome, Plan, Step, Truth, link};
use crate::capture::Source;

pub enum Recording {
    Folder(PathBuf),
    Archive(HashMap<PathBuf, Vec<u8>>),
}

/// What `truth.json` says of its own origin.
#[derive(Deserialize)]
struct Origin {
    version: u32,
    steps_taken: Vec<Step>,
}

impl Recording {
    pub fn unpack(archive: &[u8]) -> std::io::Result<Recording> {
        let mut files = HashMap::new();
        for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
            let (mut entry, mut bytes) = (entry?, Vec::new());
            entry.read_to_end(&mut bytes)?;
            files.insert(entry.path()?.iter().filter(|part| *part != ".").collect(), bytes);
        }
        Ok(Recording::Archive(files))
    }

    fn read(&self, name: &Path) -> anyhow::Result<Vec<u8>> {
        let bytes = match self {
            Recording::Folder(folder) => fs::read(folder.join(name)).map_err(anyhow::Error::from),
            Recording::Archive(files) => files.get(name).cloned().context("it is missing"),
        };
        bytes.with_context(|| format!("cannot read {}", name.display()))
    }

    fn trace(&self, name: &Path) -> anyhow::Result<Trace> {
        let (mut source, mut trace) =
            (Source::from_bytes(&name.to_string_lossy(), self.read(name)?.into())?, Trace::default());
        while let Some(batch) = source.next_batch()? {
            batch.frames().for_each(|frame| {
                trace.push(frame.meta.time.unwrap_or_default(), frame.meta.wire_len, frame.data)
            });
        }
        ensure!(!source.info().truncated, "{} is cut short", name.display());
        Ok(trace)
    }

    /// The run that was kept in the subfolder `within`, which must have taken the steps of `plan`.
    pub fn outcome(&self, within: &Path, plan: &Plan) -> anyhow::Result<Outcome> {
        let [client, server, log, truth_name, keys] = FILES.map(|name| within.join(name));
        let (text, damaged) = (self.read(&truth_name)?, || format!("cannot read {}", truth_name.display()));
        let origin: Origin = serde_json::from_slice(&text).with_context(damaged)?;
        ensure!(origin.version <= TRUTH_VERSION, "it is from a newer wirelab: update this one");
        ensure!(origin.steps_taken == plan.steps, "it was made with other steps than this lab has");
        let truth: Truth = serde_json::from_slice(&text).with_context(damaged)?;
        ensure!(truth.steps.len() == plan.steps.len(), damaged());
        Ok(Outcome {
            client: self.trace(&client)?,
            server: self.trace(&server)?,
            log: link::read_csv(str::from_utf8(&self.read(&log)?)?).map_err(|line| {
                anyhow::anyhow!("line {line} of {} is not as wirelab wrote it", log.display())
            })?,
            key_log: String::from_utf8(self.read(&keys)?)?,
            truth,
        })
    }
}
