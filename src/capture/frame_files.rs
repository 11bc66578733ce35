//! Which file of a set holds each frame of the merged capture.
//!
//! Consecutive frames from one file are a *run*. A rotated set has one run for each file. Files that overlap in time
//! may have one for each frame, so all but the newest runs are kept in a temporary file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::base::units::FrameNo;

/// The runs that are written and read together. They fill 4 KiB.
const PAGE_RUNS: usize = 512;
const RUN_BYTES: usize = size_of::<u64>();

/// Consecutive frames that come from one file.
#[derive(Clone, Copy, Debug)]
pub(super) struct FileRun {
    /// How many frames come before the run.
    pub frames_before: u32,
    /// The file's place among the source's names.
    pub file: u32,
}

impl FileRun {
    fn to_bytes(self) -> [u8; RUN_BYTES] {
        (u64::from(self.frames_before) << 32 | u64::from(self.file)).to_ne_bytes()
    }

    fn from_bytes(bytes: [u8; RUN_BYTES]) -> FileRun {
        let both = u64::from_ne_bytes(bytes);
        FileRun { frames_before: (both >> 32) as u32, file: both as u32 }
    }
}

/// Names the file of any frame that a source has given so far. Any thread may hold a clone.
#[derive(Clone)]
pub(crate) struct FrameFiles {
    names: Arc<[String]>,
    runs: Arc<Mutex<Runs>>,
}

impl FrameFiles {
    pub(super) fn new(names: &[String]) -> FrameFiles {
        FrameFiles { names: names.into(), runs: Arc::default() }
    }

    /// Adds a batch of `frame_count` frames. Its `runs` count frames from the start of the batch.
    pub(super) fn add_batch(&self, runs: &[FileRun], frame_count: usize) -> io::Result<()> {
        let mut all = self.runs.lock();
        for run in runs {
            let frames_before = all.frame_count.saturating_add(run.frames_before);
            all.push(FileRun { frames_before, file: run.file })?;
        }
        all.frame_count = all.frame_count.saturating_add(frame_count as u32);
        Ok(())
    }

    /// The name of the file that holds `frame`.
    pub(crate) fn name_of(&self, frame: FrameNo) -> io::Result<&str> {
        let file = if self.names.len() > 1 { self.runs.lock().file_of(frame)? } else { 0 };
        Ok(self.names.get(file as usize).map_or("", String::as_str))
    }
}

/// Every run so far, in order.
#[derive(Default)]
struct Runs {
    frame_count: u32,
    /// The runs that follow those in `spool`.
    newest: Vec<FileRun>,
    /// The `frames_before` of the first run in each page of `spool`.
    page_starts: Vec<u32>,
    spool: Option<File>,
}

impl Runs {
    fn push(&mut self, run: FileRun) -> io::Result<()> {
        if self.newest.last().is_some_and(|last| last.file == run.file) {
            return Ok(());
        }
        if self.newest.len() == PAGE_RUNS {
            self.write_page()?;
        }
        self.newest.push(run);
        Ok(())
    }

    fn write_page(&mut self) -> io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            None => self.spool.insert(tempfile::tempfile()?),
        };
        let page: Vec<u8> = self.newest.iter().flat_map(|run| run.to_bytes()).collect();
        spool.write_all(&page)?;
        self.page_starts.push(self.newest[0].frames_before);
        self.newest.clear();
        Ok(())
    }

    fn file_of(&self, frame: FrameNo) -> io::Result<u32> {
        if let Some(run) = self.newest.iter().rfind(|run| run.frames_before < frame.0) {
            return Ok(run.file);
        }
        let Some(spool) = &self.spool else { return Ok(0) };
        let page_index = self.page_starts.partition_point(|&start| start < frame.0).saturating_sub(1);
        let mut page = [[0; RUN_BYTES]; PAGE_RUNS];
        spool.read_exact_at(page.as_flattened_mut(), (page_index * PAGE_RUNS * RUN_BYTES) as u64)?;
        let runs_begun = page.partition_point(|&run| FileRun::from_bytes(run).frames_before < frame.0);
        Ok(FileRun::from_bytes(page[runs_begun.saturating_sub(1)]).file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interleaved_files_are_told_apart_with_one_page_in_memory() {
        let names = ["a", "b", "c"].map(String::from);
        let mut random = fastrand::Rng::with_seed(1);
        let file_of_each_frame: Vec<u32> = (0..5000).map(|_| random.u32(0..3)).collect();
        let files = FrameFiles::new(&names);
        for batch in file_of_each_frame.chunks(70) {
            let runs = (0..).zip(batch).map(|(frames_before, &file)| FileRun { frames_before, file });
            files.add_batch(&runs.collect::<Vec<_>>(), batch.len()).unwrap();
        }
        for (number, &file) in (1..).zip(&file_of_each_frame) {
            assert_eq!(files.name_of(FrameNo(number)).unwrap(), names[file as usize], "frame {number}");
        }
        assert!(files.runs.lock().newest.len() <= PAGE_RUNS);
    }
}
