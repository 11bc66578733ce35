//! A run's captures after the ordinary analysis, which is told nothing of the links.

use std::ops::Range;

use anyhow::Context;

use super::NamedPlan;
use crate::base::units::{TimeDelta, Timestamp};
use crate::capture::{self, FileFormat, Source};
use crate::fields::AnnotatedFrame;
use crate::lab::link::LogEntry;
use crate::lab::outcome::HostCapture;
use crate::lab::path_log::PathLog;
use crate::lab::topology::{InterfaceId, InterfaceName, NodeName, Topology};
use crate::lab::{Action, Host, RunOutcome, StepResult, capture_file};
use crate::pipeline::StoreSink;
use crate::report::{Keep, Report, analyze_and_store};
use crate::store::{self, Store};
use crate::view::CaptureId;

/// One capture, to be read like any file.
fn source(network: &Topology, interface: InterfaceId, capture: &HostCapture) -> anyhow::Result<Source> {
    named_source(&capture_file(network, interface), capture)
}

fn named_source(name: &str, capture: &HostCapture) -> anyhow::Result<Source> {
    let mut writer = capture::CaptureWriter::new(Vec::new(), FileFormat::PcapNg);
    for frame in capture.frames() {
        writer.write(&frame)?;
    }
    Ok(Source::from_bytes(name, writer.finish()?.into())?)
}

/// The client's capture with the run's TLS keys.
pub(crate) fn decrypted_source(outcome: &RunOutcome) -> anyhow::Result<Source> {
    let (interface, capture) = outcome.captures().next().context("the run has no capture")?;
    let mut source = source(&outcome.truth.network, interface, capture)?;
    source.add_tls_secrets(outcome.key_log.as_bytes());
    Ok(source)
}

/// What the analysis made of one capture.
pub(crate) struct AnalyzedCapture {
    pub interface: InterfaceId,
    pub name: InterfaceName,
    /// It lists every flow and transaction.
    pub report: Report,
    pub store: Store,
}

impl AnalyzedCapture {
    fn new(
        network: &Topology,
        interface: InterfaceId,
        mut source: Source,
    ) -> anyhow::Result<AnalyzedCapture> {
        let frames = StoreSink::whole_frames(&source);
        let (report, store) = analyze_and_store(&mut source, Keep::All, frames)?;
        Ok(AnalyzedCapture { interface, name: network.interface(interface).name.clone(), report, store })
    }
}

/// One run of a lab: what was planned, what happened, and what each capture shows.
pub(crate) struct AnalyzedRun {
    pub script: NamedPlan,
    pub outcome: RunOutcome,
    /// The client's is the first, and the server's the second.
    captures: Vec<AnalyzedCapture>,
    /// The client's capture read with the TLS keys, if the run made any.
    decrypted: Option<AnalyzedCapture>,
    /// The path of each host but the server. The client's is the first.
    pub(super) paths: Vec<PathLog>,
}

impl AnalyzedRun {
    /// Analyzes the captures in `outcome`.
    pub(crate) fn new(script: NamedPlan, outcome: RunOutcome) -> anyhow::Result<AnalyzedRun> {
        let network = &outcome.truth.network;
        let mut captures = Vec::new();
        for (interface, capture) in outcome.captures() {
            captures.push(AnalyzedCapture::new(network, interface, source(network, interface, capture)?)?);
        }
        let decrypted = if outcome.key_log.is_empty() {
            None
        } else {
            Some(AnalyzedCapture::new(network, captures[0].interface, decrypted_source(&outcome)?)?)
        };
        let paths = network.clients().map(|host| PathLog::new(&outcome, host)).collect();
        Ok(AnalyzedRun { script, outcome, captures, decrypted, paths })
    }

    /// Each way to open one of its captures, if this is the run at index `run`. A run that made TLS keys has two for each.
    pub(crate) fn capture_ids(&self, run: usize) -> Vec<CaptureId> {
        let mut ids = Vec::new();
        for place in 0..self.captures.len() {
            if self.decrypted.is_some() {
                ids.push(CaptureId { run, place, has_keys: true });
            }
            ids.push(CaptureId { run, place, has_keys: false });
        }
        ids
    }

    /// Opens one of its captures, under a name that says which it is.
    pub(crate) fn open(&self, CaptureId { place, has_keys, .. }: CaptureId) -> anyhow::Result<Source> {
        let (interface, capture) =
            self.outcome.captures().nth(place).context("the run has no such capture")?;
        let keys = match (self.decrypted.is_some(), has_keys) {
            (false, _) => "",
            (true, true) => ", with keys",
            (true, false) => ", without keys",
        };
        let place = &self.outcome.truth.network.interface(interface).name;
        let mut source = named_source(&format!("run {} at {place}{keys}", self.script.name), capture)?;
        if has_keys {
            source.add_tls_secrets(self.outcome.key_log.as_bytes());
        }
        Ok(source)
    }

    pub(crate) fn client(&self) -> &AnalyzedCapture {
        &self.captures[0]
    }

    pub(crate) fn server(&self) -> &AnalyzedCapture {
        &self.captures[1]
    }

    /// The client's capture with any TLS in it decrypted.
    pub(crate) fn decrypted(&self) -> &AnalyzedCapture {
        self.decrypted.as_ref().unwrap_or(self.client())
    }

    pub(super) fn captures(&self) -> &[AnalyzedCapture] {
        &self.captures
    }

    /// The capture at `host`, which must be one of the network's.
    pub(super) fn capture_at(&self, host: &NodeName) -> &AnalyzedCapture {
        self.captures.iter().find(|capture| capture.name.node == *host).unwrap_or(self.client())
    }

    /// The path of `host`. That of any other node is taken to be the client's.
    pub(super) fn path_of(&self, host: &NodeName) -> &PathLog {
        self.paths.iter().find(|path| path.host == *host).unwrap_or(&self.paths[0])
    }

    /// Each step as the host that took it captured it.
    pub(super) fn steps(&self) -> impl Iterator<Item = CapturedStep<'_>> {
        (0..self.script.plan.steps.len()).map(|index| CapturedStep::at_own_host(self, index))
    }
}

/// One step of a run, as one interface captured it.
pub(super) struct CapturedStep<'a> {
    pub run: &'a AnalyzedRun,
    pub capture: &'a AnalyzedCapture,
    /// The path of the host that took it.
    pub path: &'a PathLog,
    /// Its place in the plan, or `None` for the stand-in that is the whole run.
    index: Option<usize>,
    /// The numbers of the frames that were captured while it ran, which are also those of any step beside it.
    pub frames: Range<u32>,
    /// The time of its first frame.
    pub start: Timestamp,
    /// When it ran.
    pub times: Range<Timestamp>,
}

impl<'a> CapturedStep<'a> {
    /// The step at `index` of `run`, in `capture`, which is one of that run's.
    pub(crate) fn new(run: &'a AnalyzedRun, index: usize, capture: &'a AnalyzedCapture) -> CapturedStep<'a> {
        let times = run.outcome.truth.steps.get(index).map(|step| step.start..step.end).unwrap_or_default();
        let path = run.path_of(&run.script.plan.steps[index].host);
        CapturedStep { index: Some(index), ..CapturedStep::during(run, capture, path, times) }
    }

    /// The step at `index` of `run`, in the capture of the host that took it.
    pub(crate) fn at_own_host(run: &'a AnalyzedRun, index: usize) -> CapturedStep<'a> {
        CapturedStep::new(run, index, run.capture_at(&run.script.plan.steps[index].host))
    }

    /// The whole of `run` as if it were one step, in the capture of the host that has `path`.
    pub(crate) fn whole_run(run: &'a AnalyzedRun, path: &'a PathLog) -> CapturedStep<'a> {
        CapturedStep::during(run, run.capture_at(&path.host), path, Timestamp(i64::MIN)..Timestamp(i64::MAX))
    }

    fn during(
        run: &'a AnalyzedRun,
        capture: &'a AnalyzedCapture,
        path: &'a PathLog,
        times: Range<Timestamp>,
    ) -> CapturedStep<'a> {
        let store = &capture.store;
        let inside = store.select(store.frames(), |entry| times.contains(&entry.time));
        let frames = match (inside.first(), inside.last()) {
            (Some(first), Some(last)) => first.0..last.0 + 1,
            _ => 0..0,
        };
        let first_entry = inside.first().and_then(|&first| store.entry(first));
        let start = first_entry.map_or(times.start.max(run.outcome.truth.start), |entry| entry.time);
        CapturedStep { run, capture, path, index: None, frames, start, times }
    }

    /// The same step in another of its run's captures.
    pub(crate) fn seen_in(&self, capture: &'a AnalyzedCapture) -> CapturedStep<'a> {
        CapturedStep {
            index: self.index,
            ..CapturedStep::during(self.run, capture, self.path, self.times.clone())
        }
    }

    /// Its name, if its run is a lab's.
    pub(crate) fn name(&self) -> Option<&'a str> {
        self.run.script.step_names.get(self.index?).map(String::as_str)
    }

    pub(crate) fn action(&self) -> Option<&'a Action> {
        Some(&self.run.script.plan.steps.get(self.index?)?.action)
    }

    pub(crate) fn result(&self) -> Option<&'a StepResult> {
        Some(&self.run.outcome.truth.steps.get(self.index?)?.result)
    }

    pub(crate) fn network(&self) -> &'a Topology {
        &self.run.outcome.truth.network
    }

    pub(crate) fn visit_frames(&self, visit: impl FnMut(AnnotatedFrame)) -> Result<(), store::Error> {
        self.capture.store.visit_range(self.frames.clone(), visit)
    }

    /// The frames that set out on its host's path while the step ran, with their fates.
    pub(crate) fn link_log(&self) -> impl Iterator<Item = &LogEntry> {
        self.path.entries.iter().filter(|entry| self.times.contains(&entry.time))
    }

    /// The time from the step's first frame to the frame in `view`.
    pub(crate) fn time_of(&self, view: AnnotatedFrame) -> TimeDelta {
        view.frame.meta.time.unwrap_or_default() - self.start
    }

    /// The milliseconds from the start of the run to `time`. Steps that run at once share this clock.
    pub(crate) fn run_millis(&self, time: Timestamp) -> f64 {
        (time - self.run.outcome.truth.start).as_millis()
    }

    /// The side from which a frame of the capture came.
    pub(crate) fn sender(&self, view: AnnotatedFrame) -> Host {
        self.network().direction_of(view.frame.data, self.capture.interface).sender()
    }

    /// Which of the captures of `runs`, which are all of its lab's, it is in.
    pub(crate) fn capture_id(&self, runs: &[AnalyzedRun]) -> CaptureId {
        let run = runs.iter().position(|run| std::ptr::eq(run, self.run)).unwrap_or(0);
        let place = self.run.captures.iter().position(|capture| std::ptr::eq(capture, self.capture));
        // The one capture that is not in the list is the client's with the keys.
        CaptureId { run, place: place.unwrap_or(0), has_keys: place.is_none() }
    }
}
