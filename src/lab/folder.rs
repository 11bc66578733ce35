//! Saves a run's files in the folder that `--out` names. Their names and formats are released.

use std::fs;
use std::io::{self, BufWriter, IntoInnerError, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;

use super::outcome::HostCapture;
use super::{Plan, PlanStep, RunOutcome, Truth, link};
use crate::capture::{CaptureFile, OutputFile};

pub(super) const CLIENT_CAPTURE: &str = "client.pcapng";
pub(super) const SERVER_CAPTURE: &str = "server.pcapng";
pub(super) const LINK_LOG: &str = "link.csv";
pub(super) const TRUTH: &str = "truth.json";
pub(super) const KEY_LOG: &str = "keys.log";
const RUN_FILES: [&str; 5] = [CLIENT_CAPTURE, SERVER_CAPTURE, LINK_LOG, TRUTH, KEY_LOG];

/// The `version` in truth.json. Raise it when an older release could no longer read a saved run.
pub(super) const TRUTH_VERSION: u32 = 1;

/// The content of truth.json.
#[derive(Serialize)]
struct TruthFile<'a> {
    version: u32,
    /// Lets a replay check that the run belongs to its lab.
    steps_taken: &'a [PlanStep],
    #[serde(flatten)]
    truth: &'a Truth,
}

/// A folder that is known to be writable, in which to save one run.
pub(crate) struct RunFolder {
    path: PathBuf,
    overwrite: bool,
}

impl RunFolder {
    /// Makes the folder, and checks that the run's files and `other_files` can be written in it.
    ///
    /// Call this before the run, so that a refusal costs no results.
    pub(crate) fn prepare(path: &Path, overwrite: bool, other_files: &[&str]) -> anyhow::Result<RunFolder> {
        let unwritable = || format!("cannot write in the folder {} (choose another)", path.display());
        fs::create_dir_all(path).with_context(unwritable)?;
        tempfile::tempfile_in(path).with_context(unwritable)?;
        if !overwrite {
            for name in RUN_FILES.iter().chain(other_files) {
                let file = path.join(name);
                // Unlike `exists`, this also finds a symbolic link that leads nowhere.
                if file.symlink_metadata().is_ok() {
                    bail!("{} exists. Choose another folder, or add --force", file.display());
                }
            }
        }
        Ok(RunFolder { path: path.to_owned(), overwrite })
    }

    /// Creates the file `name` in the folder, with what `fill` writes.
    pub(crate) fn write(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        Ok(self.draft(name, fill)?.commit()?)
    }

    /// Writes the file `name`, but does not yet replace an earlier run's.
    fn draft(
        &self,
        name: &str,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> anyhow::Result<OutputFile> {
        let path = self.path.join(name);
        let failed = || format!("cannot write {}", path.display());
        let mut out = BufWriter::new(OutputFile::create(&path, self.overwrite, &[])?);
        fill(&mut out).with_context(failed)?;
        out.into_inner().map_err(IntoInnerError::into_error).with_context(failed)
    }

    fn draft_capture(&self, name: &str, capture: &HostCapture) -> anyhow::Result<CaptureFile> {
        let mut file = CaptureFile::create(&self.path.join(name), self.overwrite, &[])?;
        for frame in capture.frames() {
            file.write(&frame)?;
        }
        file.write_to_end()?;
        Ok(file)
    }

    /// Writes both captures, the link's log, the truth and the TLS keys. They are of use only together, so none
    /// replaces an earlier run's until all have been written.
    pub(crate) fn save(&self, plan: &Plan, outcome: &RunOutcome) -> anyhow::Result<()> {
        let captures = [
            self.draft_capture(CLIENT_CAPTURE, &outcome.client)?,
            self.draft_capture(SERVER_CAPTURE, &outcome.server)?,
        ];
        let truth = TruthFile { version: TRUTH_VERSION, steps_taken: &plan.steps, truth: &outcome.truth };
        let others = [
            self.draft(LINK_LOG, |out| link::write_csv(&outcome.log, out))?,
            self.draft(TRUTH, |out| Ok(serde_json::to_writer_pretty(out, &truth)?))?,
            // An empty key log is written too, so that an earlier run's keys never lie beside these captures.
            self.draft(KEY_LOG, |out| out.write_all(outcome.key_log.as_bytes()))?,
        ];
        for capture in captures {
            capture.finish()?;
        }
        for mut file in others {
            file.commit()?;
        }
        Ok(())
    }
}
