//! Saves a run's files in the folder that `--out` names. Their names and formats are released.

use std::fs;
use std::io::{self, BufWriter, IntoInnerError, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use serde::Serialize;

use super::outcome::HostCapture;
use super::topology::{InterfaceId, LinkIndex, Topology};
use super::{Plan, PlanStep, RunOutcome, Truth, link};
use crate::capture::{CaptureFile, OutputFile};

pub(super) const TRUTH: &str = "truth.json";
pub(super) const KEY_LOG: &str = "keys.log";

/// The file of the capture at `interface`, such as client.pcapng or r1.r2.pcapng.
pub(crate) fn capture_file(network: &Topology, interface: InterfaceId) -> String {
    format!("{}.pcapng", network.interface(interface).name)
}

/// The file of the log of `link`. The main link's is link.csv, and another's is like link-r1-r2.csv.
pub(super) fn log_file(network: &Topology, link: LinkIndex) -> String {
    if link == network.main_link {
        "link.csv".to_owned()
    } else {
        format!("link-{}.csv", network.links[link].name)
    }
}

/// The names of all the files that a run on `network` is saved in.
fn run_files(network: &Topology) -> Vec<String> {
    let mut files: Vec<_> = network.captured.iter().map(|&id| capture_file(network, id)).collect();
    files.extend((0..network.links.len()).map(|link| log_file(network, link)));
    files.extend([TRUTH, KEY_LOG].map(String::from));
    files
}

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
    /// Makes the folder, and checks that the files of a run on `network` and `other_files` can be written in it.
    ///
    /// Call this before the run, so that a refusal costs no results.
    pub(crate) fn prepare(
        path: &Path,
        network: &Topology,
        overwrite: bool,
        other_files: &[&str],
    ) -> anyhow::Result<RunFolder> {
        let unwritable = || format!("cannot write in the folder {} (choose another)", path.display());
        fs::create_dir_all(path).with_context(unwritable)?;
        tempfile::tempfile_in(path).with_context(unwritable)?;
        if !overwrite {
            for name in run_files(network).iter().map(String::as_str).chain(other_files.iter().copied()) {
                let file = path.join(name);
                // Unlike `exists`, this also finds a symbolic link that leads nowhere.
                if file.symlink_metadata().is_ok() {
                    bail!("{} exists. Choose another folder, or add --force", file.display());
                }
            }
        }
        Ok(RunFolder { path: path.to_owned(), overwrite })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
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

    /// Writes the captures, the links' logs, the truth and the TLS keys. They are of use only together, so none
    /// replaces an earlier run's until all have been written.
    pub(crate) fn save(&self, plan: &Plan, outcome: &RunOutcome) -> anyhow::Result<()> {
        let network = &outcome.truth.network;
        let mut captures = Vec::new();
        for (interface, capture) in outcome.captures() {
            captures.push(self.draft_capture(&capture_file(network, interface), capture)?);
        }
        let mut others = Vec::new();
        for (link, log) in outcome.logs.iter().enumerate() {
            others.push(self.draft(&log_file(network, link), |out| link::write_csv(log, out))?);
        }
        let truth = TruthFile { version: TRUTH_VERSION, steps_taken: &plan.steps, truth: &outcome.truth };
        others.push(self.draft(TRUTH, |out| Ok(serde_json::to_writer_pretty(out, &truth)?))?);
        // An empty key log is written too, so that an earlier run's keys never lie beside these captures.
        others.push(self.draft(KEY_LOG, |out| out.write_all(outcome.key_log.as_bytes()))?);
        for capture in captures {
            capture.finish()?;
        }
        for mut file in others {
            file.commit()?;
        }
        Ok(())
    }
}
