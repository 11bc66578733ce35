//! The folder in which a run's files are kept.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;

use super::{Outcome, Plan, Step, Truth, link};
use crate::capture::{CaptureFile, Output};

/// Rises when an older release could no longer read a kept run.
pub(super) const TRUTH_VERSION: u32 = 1;
pub(super) const FILES: [&str; 5] = ["client.pcapng", "server.pcapng", "link.csv", "truth.json", "keys.log"];

#[derive(Serialize)]
struct TruthFile<'a> {
    version: u32,
    steps_taken: &'a [Step],
    #[serde(flatten)]
    truth: &'a Truth,
}

pub struct Folder {
    path: PathBuf,
    force: bool,
}

impl Folder {
    /// Makes the folder and checks it before the run, so that a refusal costs no results.
    /// `more` names the files that will be written besides those of [`Folder::keep`].
    pub fn prepare(path: &Path, force: bool, more: &[&str]) -> anyhow::Result<Folder> {
        fs::create_dir_all(path)
            .and_then(|()| tempfile::tempfile_in(path))
            .with_context(|| format!("cannot write in the folder {} (choose another)", path.display()))?;
        if let Some(taken) = FILES
            .iter()
            .chain(more)
            .map(|name| path.join(name))
            .find(|file| !force && file.symlink_metadata().is_ok())
        {
            bail!("{} exists. Choose another folder, or add --force", taken.display());
        }
        Ok(Folder { path: path.to_owned(), force })
    }

    /// Writes one more file, such as a report.
    pub fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
    ) -> anyhow::Result<()> {
        let path = self.path.join(name);
        let mut out = BufWriter::new(Output::create(&path, self.force, &[])?);
        fill(&mut out).and_then(|()| out.flush()).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn keep(&self, plan: &Plan, outcome: &Outcome) -> anyhow::Result<()> {
        let [client, server, log, truth, keys] = FILES;
        for (name, trace) in [(client, &outcome.client), (server, &outcome.server)] {
            let mut file = CaptureFile::create(&self.path.join(name), self.force, &[])?;
            trace.frames().try_for_each(|frame| file.write(&frame))?;
            file.finish()?;
        }
        self.write(log, |out| link::write_csv(&outcome.log, out))?;
        let file = TruthFile { version: TRUTH_VERSION, steps_taken: &plan.steps, truth: &outcome.truth };
        self.write(truth, |out| Ok(serde_json::to_writer_pretty(out, &file)?))?;
        // Even when empty, so that an earlier run's keys never lie beside these captures.
        self.write(keys, |out| out.write_all(outcome.key_log.as_bytes()))
    }
}
