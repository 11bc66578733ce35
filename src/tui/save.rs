//! Writes the listed frames to a capture file.

use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::thread;

use super::capture::Capture;
use super::reader::Handle;
use super::rows::{FrameSet, POLL_INTERVAL, frame_chunks};
use super::task::{Progress, Task, error_message};
use super::user_task::{TaskOutcome, UserTask, UserTaskKind};
use crate::base::text::counted;
use crate::capture::CaptureFile;

/// The path that was typed, with `~/` read as the shell would.
pub(super) fn expand_home(typed: &str) -> PathBuf {
    match (typed.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    }
}

/// Starts to save the frames of `set` to `path`. An existing file is kept unless `replace` is set.
pub(crate) fn start(path: PathBuf, replace: bool, set: FrameSet, capture: &Capture) -> UserTask {
    let live_frames = capture.status.info.is_live.then(|| capture.frames.clone());
    let save = Save { path, replace, set, live_frames, capture: capture.handle.clone() };
    let task = Task::start(move |progress| match save.run(progress) {
        Ok(message) => TaskOutcome::Done(message),
        Err(error) => TaskOutcome::Failed(error_message(error)),
    });
    UserTask { kind: UserTaskKind::Save, task }
}

/// What to save, and where to.
struct Save {
    path: PathBuf,
    replace: bool,
    set: FrameSet,
    /// For live input, the frames that were shown when the user asked. A file is read to its end first.
    live_frames: Option<Range<u32>>,
    capture: Handle,
}

/// How much of the list a save wrote.
struct Saved {
    frame_count: u64,
    is_complete: bool,
}

impl Save {
    /// Returns the message for the user.
    fn run(&self, progress: &Progress) -> anyhow::Result<String> {
        while self.live_frames.is_none() && !self.capture.status().is_done {
            anyhow::ensure!(!progress.is_cancelled(), "Nothing was saved.");
            thread::sleep(POLL_INTERVAL);
        }
        let info = self.capture.status().info.clone();
        // No input may be replaced, and that includes a file that was redirected to standard input.
        let inputs: Vec<_> = info.names.iter().map(PathBuf::from).chain(["-".into()]).collect();
        let mut file = CaptureFile::create(&self.path, self.replace, &inputs)?;
        file.set_source(&info);
        let saved = self.write_frames(&mut file, progress);
        if file.is_draft() && (saved.is_err() || progress.is_cancelled()) {
            saved?;
            anyhow::bail!("Nothing was saved, and {} is as it was.", self.path.display());
        }
        // A new file is finished even after a failure, so that what it has can be read.
        let finished = file.finish();
        let saved = saved?;
        finished?;

        let packets = counted(saved.frame_count, "packet");
        let name = self.path.display();
        Ok(if saved.is_complete {
            format!("Saved {packets} to {name}.")
        } else {
            format!("Saved only part of the list: {packets}, to {name}.")
        })
    }

    fn write_frames(&self, file: &mut CaptureFile, progress: &Progress) -> anyhow::Result<Saved> {
        let store = &self.capture.store;
        let chunks = frame_chunks(self.live_frames.clone().unwrap_or_else(|| store.frames()));
        let chunk_count = chunks.len();
        let mut saved = Saved { frame_count: 0, is_complete: true };
        for (index, chunk) in chunks.enumerate() {
            if !progress.report(index, chunk_count) {
                saved.is_complete = false;
                break;
            }
            let frames = self.set.find(store, chunk.clone())?;
            let failure = store.try_visit_frames(&frames, |view| {
                saved.frame_count += 1;
                match file.write(view.frame) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(error) => ControlFlow::Break(error),
                }
            })?;
            if let Some(error) = failure {
                return Err(error.into());
            }
            // The store of live input may have discarded frames before they were reached.
            saved.is_complete &= store.frames().start <= chunk.start;
        }
        Ok(saved)
    }
}
