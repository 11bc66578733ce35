//! Reads runs back from the files that `--out` saved, in a folder or a compressed tar of one.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use super::folder::{KEY_LOG, TRUTH, TRUTH_VERSION, capture_file, log_file};
use super::link::{self, Link, LogEntry};
use super::outcome::HostCapture;
use super::settings::HostConfig;
use super::topology::Topology;
use super::{Plan, PlanStep, RunOutcome, Truth};
use crate::capture::Source;

/// A lab's folder has a run in itself, in a subfolder, and in the subfolders of a thing to try.
const MAX_DEPTH: usize = 2;

/// The saved runs of one lab, which stand in for live ones.
pub(crate) enum LabRecording {
    /// A folder that `--out` wrote.
    Folder(PathBuf),
    /// The files of such a folder in memory, by their relative paths. The built-in labs come in this form.
    Archive(HashMap<PathBuf, Vec<u8>>),
}

/// The keys of truth.json that are checked before the rest is read.
#[derive(Deserialize)]
struct TruthHeader {
    version: u32,
    steps_taken: Vec<PlanStep>,
}

/// The keys of truth.json that say what was run.
#[derive(Deserialize)]
struct TruthSettings {
    steps_taken: Vec<PlanStep>,
    network: Topology,
    hosts: HostConfig,
}

/// Adds `subfolder` of `root` to `found`, and the folders in it.
fn list_subfolders(root: &Path, subfolder: PathBuf, found: &mut Vec<PathBuf>) {
    if subfolder.iter().count() < MAX_DEPTH {
        for entry in fs::read_dir(root.join(&subfolder)).into_iter().flatten().flatten() {
            if entry.path().is_dir() {
                list_subfolders(root, subfolder.join(entry.file_name()), found);
            }
        }
    }
    found.push(subfolder);
}

impl LabRecording {
    /// Unpacks a tar of a run's folder, compressed with zstd, into memory.
    pub(crate) fn unpack(archive: &[u8]) -> io::Result<LabRecording> {
        let mut files = HashMap::new();
        for entry in tar::Archive::new(zstd::Decoder::with_buffer(archive)?).entries()? {
            let mut entry = entry?;
            // tar writes paths such as ./link.csv.
            let path: PathBuf = entry.path()?.iter().filter(|component| *component != ".").collect();
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.insert(path, bytes);
        }
        Ok(LabRecording::Archive(files))
    }

    /// The subfolder of a run with the very steps and settings of each of `plans`. `None` if any plan has no such run.
    pub(crate) fn find<'a>(&self, plans: impl Iterator<Item = &'a Plan>) -> Option<Vec<PathBuf>> {
        let mut subfolders = Vec::new();
        match self {
            LabRecording::Folder(root) => list_subfolders(root, PathBuf::new(), &mut subfolders),
            LabRecording::Archive(files) => {
                let truths = files.keys().filter(|path| path.ends_with(TRUTH));
                subfolders.extend(truths.filter_map(|path| Some(path.parent()?.to_owned())));
            }
        }
        // The lab's own runs come first, so that a thing to try is compared with the runs that its lesson showed.
        subfolders.sort_by_key(|path| (path.to_string_lossy().starts_with("try"), path.clone()));
        let read_settings = |subfolder: PathBuf| {
            let settings: TruthSettings =
                serde_json::from_slice(&self.read(&subfolder.join(TRUTH)).ok()?).ok()?;
            Some((subfolder, settings))
        };
        let saved: Vec<_> = subfolders.into_iter().filter_map(read_settings).collect();

        let subfolder_of = |plan: &Plan| {
            let (network, hosts) = plan.resolve().ok()?;
            let is_same = |run: &TruthSettings| {
                run.steps_taken == plan.steps && run.network == network && run.hosts == hosts
            };
            saved.iter().find(|(_, run)| is_same(run)).map(|(subfolder, _)| subfolder.clone())
        };
        plans.map(subfolder_of).collect()
    }

    /// Reads the run that was saved in `subfolder`, which must have taken the steps of `plan`.
    pub(crate) fn outcome(&self, subfolder: &Path, plan: &Plan) -> anyhow::Result<RunOutcome> {
        let truth = self.read_truth(&subfolder.join(TRUTH), plan)?;
        let network = &truth.network;
        let mut captures = Vec::new();
        for &interface in &network.captured {
            captures.push(self.read_capture(&subfolder.join(capture_file(network, interface)))?);
        }
        let mut logs = Vec::new();
        for (index, link) in network.links.iter().enumerate() {
            logs.push(self.read_link_log(&subfolder.join(log_file(network, index)), &link.settings)?.into());
        }
        let key_log = String::from_utf8(self.read(&subfolder.join(KEY_LOG))?)?;
        Ok(RunOutcome { truth, captures, logs, key_log })
    }

    fn read(&self, path: &Path) -> anyhow::Result<Vec<u8>> {
        let bytes = match self {
            LabRecording::Folder(folder) => fs::read(folder.join(path)).map_err(anyhow::Error::from),
            LabRecording::Archive(files) => files.get(path).cloned().context("it is missing"),
        };
        bytes.with_context(|| format!("cannot read {}", path.display()))
    }

    fn read_truth(&self, path: &Path, plan: &Plan) -> anyhow::Result<Truth> {
        let json = self.read(path)?;
        let damaged = || format!("cannot read {}", path.display());
        let header: TruthHeader = serde_json::from_slice(&json).with_context(damaged)?;
        ensure!(header.version <= TRUTH_VERSION, "it is from a newer wirelab: update this one");
        ensure!(header.steps_taken == plan.steps, "it was made with other steps than this lab has");
        let mut truth: Truth = serde_json::from_slice(&json).with_context(damaged)?;
        // A file that describes no network and no start is of two hosts, whose first step began at once.
        if truth.network.links.is_empty() {
            truth.network = Topology::direct(truth.link.clone(), &truth.hosts)?;
            truth.start = truth.steps.first().map(|step| step.start).unwrap_or_default();
        }
        let (planned, _) = plan.resolve()?;
        ensure!(truth.network.has_shape_of(&planned), "it was made on another network than this lab has");
        ensure!(truth.steps.len() == plan.steps.len(), damaged());
        Ok(truth)
    }

    fn read_capture(&self, path: &Path) -> anyhow::Result<HostCapture> {
        let mut source = Source::from_bytes(&path.to_string_lossy(), self.read(path)?.into())?;
        let mut capture = HostCapture::default();
        while let Some(batch) = source.next_batch()? {
            for frame in batch.frames() {
                capture.push(frame.meta.time.unwrap_or_default(), frame.meta.wire_len, frame.data);
                if frame.meta.has_crc_error() {
                    capture.set_crc_error(capture.frame_count() - 1);
                }
            }
        }
        ensure!(!source.info().truncated, "{} is cut short", path.display());
        Ok(capture)
    }

    fn read_link_log(&self, path: &Path, link: &Link) -> anyhow::Result<Vec<LogEntry>> {
        let csv = self.read(path)?;
        link::read_csv(str::from_utf8(&csv)?, link)
            .map_err(|line| anyhow!("line {line} of {} is not as wirelab wrote it", path.display()))
    }
}
