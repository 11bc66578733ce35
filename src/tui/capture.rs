//! The open capture as the UI sees it: how far reading has come, and what has happened to its file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use super::narrowing::{Folding, Narrowing};
use super::reader::{Handle, Status};
use super::screen::Screen;
use crate::base::background::drop_in_background;
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::capture::{Source, Stopper};
use crate::findings::Finding;
use crate::metrics::flow::FlowRecord;
use crate::report::{Report, now};
use crate::store::Store;

/// Something that has happened to the capture's file since it was opened.
#[derive(Clone, Copy)]
pub(crate) struct FileProblem {
    /// Two words for the status line.
    pub label: &'static str,
    pub advice: &'static str,
}

const FILE_SHRANK: FileProblem = FileProblem {
    label: "file changed",
    advice: "The file has shrunk since it was opened, so its packets may be gone or wrong. Open it again.",
};
const FILE_DELETED: FileProblem = FileProblem {
    label: "file deleted",
    advice: "The file was deleted or replaced. Its packets are here until you quit; w saves them.",
};

/// The plain file from which the store reads frames again.
struct WatchedFile {
    file: File,
    /// The greatest length that it has had, in bytes.
    longest_len: u64,
}

/// The open capture. What it shows changes only in [`Capture::refresh`], so one draw sees one state.
pub(crate) struct Capture {
    pub handle: Handle,
    pub status: Status,
    /// The numbers of the frames to show.
    pub frames: Range<u32>,
    /// While paused, the end of `frames` and the report stand still. Capturing goes on.
    pub is_paused: bool,
    pub file_problem: Option<FileProblem>,
    pub narrowing: Narrowing,
    stopper: Stopper,
    watched: Option<WatchedFile>,
}

impl Capture {
    /// Starts to read `source` in the background.
    pub(crate) fn start(source: Source) -> Capture {
        let stopper = source.stopper();
        let watched = match (source.plain_file(), source.info().bytes_total) {
            (Some(file), Some(longest_len)) => Some(WatchedFile { file, longest_len }),
            _ => None,
        };
        let handle = Handle::start(source);
        let status = handle.status().clone();
        Capture {
            handle,
            status,
            frames: 1..1,
            is_paused: false,
            file_problem: None,
            narrowing: Narrowing::default(),
            stopper,
            watched,
        }
    }

    /// Catches up with the reading. Call it before each draw.
    pub(crate) fn refresh(&mut self, screen: &mut Screen) {
        let mut status = self.handle.status().clone();
        let mut frames = self.handle.store.frames();
        if self.is_paused {
            status.report = self.status.report.clone();
            status.history = self.status.history.clone();
            status.version = self.status.version;
            frames.end = self.frames.end.max(frames.start);
        }
        self.frames = frames;
        let old = std::mem::replace(&mut self.status, status);
        if Arc::strong_count(&old.report) == 1 {
            drop_in_background(old);
        }
        self.narrowing.refresh(screen, &self.status, &self.handle.store);
        self.check_file();
    }

    fn check_file(&mut self) {
        let Some(watched) = &mut self.watched else { return };
        let Ok(metadata) = watched.file.metadata() else { return };
        watched.longest_len = watched.longest_len.max(metadata.len());
        if metadata.len() < watched.longest_len {
            self.file_problem = Some(FILE_SHRANK);
        } else if metadata.nlink() == 0 {
            self.file_problem.get_or_insert(FILE_DELETED);
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.handle.store
    }

    /// The report within the scope.
    pub(crate) fn report(&self) -> &Arc<Report> {
        self.narrowing.report().map_or(&self.status.report, |(report, _)| report)
    }

    /// Rises with each new [`Capture::report`] on the same scope.
    pub(crate) fn report_version(&self) -> u64 {
        self.narrowing.report().map_or(self.status.version, |(_, count)| count)
    }

    /// What a background task needs in order to fold the records within the scope in a way of its own.
    pub(crate) fn folding(&self) -> Folding {
        self.narrowing.folding(&self.status, self.store())
    }

    /// The report to take all about one flow from. That on the whole capture has all of its requests, but may have had no
    /// room for it.
    pub(crate) fn report_with(&self, flow: FlowId) -> &Arc<Report> {
        if find_flow(&self.status.report, flow).is_some() { &self.status.report } else { self.report() }
    }

    /// The record of a flow, if a report lists it.
    pub(crate) fn flow(&self, id: FlowId) -> Option<&FlowRecord> {
        find_flow(self.report_with(id), id)
    }

    /// How long ago `finding` was last seen, if this is live input and the finding is over.
    pub(crate) fn over_for(&self, finding: &Finding) -> Option<TimeDelta> {
        now::over_for(finding, self.status.history.now().filter(|_| self.status.info.is_live)?)
    }

    /// The time of `frame`, counted from the capture's first.
    pub(crate) fn time_of(&self, frame: FrameNo) -> Option<TimeDelta> {
        Some(self.store().entry(frame)?.time - self.store().start()?)
    }

    /// Whether more packets may yet arrive from an interface or a pipe.
    pub(crate) fn is_running(&self) -> bool {
        self.status.info.is_live && !self.status.is_done
    }

    /// Ends the reading. What has been read stays.
    pub(crate) fn stop(&self) {
        self.stopper.stop();
    }

    /// What to say before live input has had a packet.
    pub(crate) fn waiting_message(&self) -> String {
        let advice =
            "\n\nIf keys go missing, the program that writes the pipe is reading them; ssh stops with -n.";
        format!("Waiting for packets…{}", if self.status.info.is_interface { "" } else { advice })
    }

    /// What to say where the capture has no `things`.
    pub(crate) fn empty_message(&self, things: &str) -> String {
        if !self.narrowing.scope.is_everything() {
            format!("No {things} within this scope. x shows everything.")
        } else if self.status.is_done {
            format!("This capture has no {things}.")
        } else {
            format!("No {things} so far.")
        }
    }
}

fn find_flow(report: &Report, id: FlowId) -> Option<&FlowRecord> {
    let index = report.flows.binary_search_by_key(&id, |flow| flow.id).ok()?;
    Some(&report.flows[index])
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.stop();
    }
}
