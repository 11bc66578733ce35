//! The folder in which a run's files are kept.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::{Outcome, link};
use crate::capture::{CaptureFile, Output};

const FILES: [&str; 5] = ["client.pcapng", "server.pcapng", "link.csv", "truth.json", "keys.log"];

pub struct Folder {
    path: PathBuf,
    force: bool,
}

impl Folder {
    /// Makes the folder and checks it before the run, so that a refusal costs no results.
    pub fn prepare(path: &Path, force: bool) -> anyhow::Result<Folder> {
        fs::create_dir_all(path)
            .and_then(|()| tempfile::tempfile_in(path))
            .with_context(|| format!("cannot write in the folder {} (choose another)", path.display()))?;
        if let Some(taken) =
            FILES.iter().map(|name| path.join(name)).find(|file| !force && file.symlink_metadata().is_ok())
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

    pub fn keep(&self, outcome: &Outcome) -> anyhow::Result<()> {
        let [client, server, log, truth, keys] = FILES;
        for (name, trace) in [(client, &outcome.client), (server, &outcome.server)] {
            let mut file = CaptureFile::create(&self.path.join(name), self.force, &[])?;
            trace.frames().try_for_each(|frame| file.write(&frame))?;
            file.finish()?;
        }
        self.write(log, |out| link::write_csv(&outcome.log, out))?;
        self.write(truth, |out| Ok(serde_json::to_writer_pretty(out, &outcome.truth)?))?;
        // Even when empty, so that an earlier run's keys never lie beside these captures.
        self.write(keys, |out| out.write_all(outcome.key_log.as_bytes()))
    }
}
