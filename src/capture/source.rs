//! The caller's end of a capture: batches of frames that another thread reads ahead.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};
use std::{io, mem};

use super::batch::{BATCH_BYTES, Batch, Silence};
use super::info::{InfoTracker, InfoUpdate};
use super::input::{ByteCount, Input};
use super::keylog::{self, KeyLogFile};
use super::merge::Merge;
use super::read_ahead::{FilledBatch, Producer, ReadAhead};
use super::reader::InputReader;
use super::{Error, FrameFiles, SourceInfo, Stopper, late_secrets};
use crate::base::ports::PortRule;
use crate::base::units::TimeDelta;

/// How long `next_batch` waits for frames before it gives an empty batch. To a user, this still seems immediate.
const IDLE_TICK: Duration = Duration::from_millis(100);
/// Ctrl-C reaches a pipe's writer too, which needs a moment to flush its last frames.
const PIPE_STOP_GRACE: Duration = Duration::from_millis(300);
/// Of a larger set of files, none is held open between reads: macOS allows a process 256 descriptors.
const MAX_OPEN_FILES: usize = 64;

/// Frames from files, a pipe or an interface.
///
/// Dropping it never waits. Its thread ends at its next batch, which for a silent pipe may be never.
pub struct Source {
    tracker: InfoTracker,
    read_ahead: ReadAhead,
    /// The batch that was lent to the caller last.
    current: Batch,
    /// What follows `current`: more frames, the end, or a failure.
    has_more: Result<bool, Error>,
    plain_file: Option<Arc<File>>,
    stopper: Stopper,
    /// How long to go on reading once stopped. An interface has none: it drains the kernel's buffer and ends itself.
    stop_grace: Option<Duration>,
    /// A key log that may grow while live input is read.
    growing_keylog: Option<KeyLogFile>,
    /// Key log lines to pass on with the next batch.
    pending_secrets: Vec<u8>,
    /// How many bytes of the secrets that the capture itself holds have been passed on.
    embedded_secrets_passed: usize,
    /// The files were searched for secrets before their frames were read, so no more are expected.
    was_searched_for_secrets: bool,
    /// The current batch carries secrets from a block that the reading has only now reached.
    has_new_embedded_secrets: bool,
    /// A block's secrets have come too late for their session.
    has_late_secrets: bool,
    /// Copies of the inputs that are still unread.
    inputs: Vec<Input>,
    max_flows: Option<usize>,
    /// Present once the caller has asked which file each frame is from.
    frame_files: Option<FrameFiles>,
    /// The protocols that an analysis of this source is to read on some ports, whatever their bytes look like.
    pub(crate) port_rules: Vec<PortRule>,
    /// When the current run of empty batches began.
    silent_since: Option<Instant>,
}

impl Source {
    /// Opens one file, to be read in its own order, or several, to be merged by time. "-" is standard input.
    ///
    /// This never waits for a pipe, so what is wrong with one is reported when its frames are asked for.
    pub fn open(paths: &[PathBuf]) -> Result<Source, Error> {
        let hold_open = paths.len() <= MAX_OPEN_FILES;
        let inputs = paths.iter().map(|path| Input::open(path, hold_open)).collect::<Result<_, _>>()?;
        Source::from_inputs(inputs)
    }

    /// Opens a capture file that is held in memory. Messages call it `name`.
    pub fn from_bytes(name: &str, bytes: Cow<'static, [u8]>) -> Result<Source, Error> {
        Source::from_inputs(vec![Input::from_bytes(name, bytes)])
    }

    fn from_inputs(mut inputs: Vec<Input>) -> Result<Source, Error> {
        let bytes_read = ByteCount::default();
        for input in &mut inputs {
            input.bytes_read = Arc::clone(&bytes_read);
        }
        let info = SourceInfo {
            names: inputs.iter().map(|input| input.name.clone()).collect(),
            bytes_total: inputs.iter().map(|input| input.len).sum(),
            is_live: inputs.iter().any(Input::is_pipe),
            ..SourceInfo::default()
        };
        let stop_grace = if info.is_live { PIPE_STOP_GRACE } else { Duration::ZERO };
        let mut source = if let [input] = &inputs[..] {
            Source::start(InputReader::new(input.clone(), BATCH_BYTES), info, bytes_read, input.file())?
        } else {
            Source::start(Merge::new(inputs.clone())?, info, bytes_read, None)?
        };
        source.stop_grace = Some(stop_grace);
        source.use_found_secrets(late_secrets::if_cheap_or_likely(&inputs));
        source.inputs = inputs;
        Ok(source)
    }

    /// Starts reading from `producer`, which adds to `bytes_read`. `file` is the one file that it reads, if it has one.
    pub(super) fn start(
        mut producer: impl Producer + 'static,
        info: SourceInfo,
        bytes_read: ByteCount,
        file: Option<Arc<File>>,
    ) -> Result<Source, Error> {
        let mut tracker = InfoTracker::new(info);
        let mut plain_file = None;
        let mut first_batch = None;
        if !tracker.info.is_live {
            // Reading the first batch here refuses a wrong file at once, and tells the format.
            let mut first = FilledBatch::produce(&mut producer, Batch::default(), &bytes_read);
            if first.batch.is_empty()
                && let Err(error) = first.has_more
            {
                return Err(error);
            }
            tracker.apply_all(&mut first.batch.contents.updates);
            if first.batch.file_offset.is_some() {
                plain_file = file;
            }
            first_batch = Some(first);
        }
        let read_ahead = ReadAhead::start(producer, first_batch, bytes_read)
            .map_err(|error| Error::reading(&tracker.info.names.join(", "), error))?;
        Ok(Source {
            tracker,
            read_ahead,
            current: Batch::default(),
            has_more: Ok(true),
            plain_file,
            stopper: Stopper::default(),
            stop_grace: None,
            growing_keylog: None,
            pending_secrets: Vec::new(),
            embedded_secrets_passed: 0,
            was_searched_for_secrets: false,
            has_new_embedded_secrets: false,
            has_late_secrets: false,
            inputs: Vec::new(),
            max_flows: None,
            frame_files: None,
            port_rules: Vec::new(),
            silent_since: None,
        })
    }

    /// Replaces the source's stopper with one that its producer watches itself.
    pub(super) fn with_stopper(self, stopper: Stopper) -> Source {
        Source { stopper, ..self }
    }

    /// Passes on the secrets in a TLS key log with the batches. For live input, that includes lines added later.
    ///
    /// A pcapng file with secrets blocks serves as a key log too.
    pub fn add_keylog(&mut self, path: &Path) -> Result<(), Error> {
        let hold_open = true;
        if let Ok(input) = Input::open(path, hold_open)
            && let Some(embedded) = late_secrets::all_in(&[input])
            && !embedded.is_empty()
        {
            self.add_tls_secrets(&embedded);
            return Ok(());
        }
        let info = &mut self.tracker.info;
        let (keylog, lines) = KeyLogFile::open(path, info.is_live, &mut info.warnings)?;
        self.growing_keylog = info.is_live.then_some(keylog);
        self.add_tls_secrets(&lines);
        Ok(())
    }

    /// Passes on these lines of a TLS key log with the next batch.
    pub fn add_tls_secrets(&mut self, lines: &[u8]) {
        self.pending_secrets.extend(keylog::to_ascii(lines));
        self.pending_secrets.push(b'\n');
    }

    /// Searches the files for secrets blocks, however long that takes. Call it before the first batch.
    pub(crate) fn search_for_secrets(&mut self) {
        self.use_found_secrets(late_secrets::all_in(&self.inputs));
    }

    /// Passes on at once all the secrets that the files hold, if a search has `found` them.
    fn use_found_secrets(&mut self, found: Option<Vec<u8>>) {
        let Some(secrets) = found else { return };
        self.was_searched_for_secrets = true;
        self.embedded_secrets_passed = secrets.len();
        self.pending_secrets.extend(keylog::to_ascii(&secrets));
    }

    /// Whether reading the same files again, with their secrets known from the start, would decrypt more.
    pub(crate) fn is_worth_reading_again(&self) -> bool {
        self.has_late_secrets && !self.was_searched_for_secrets && !self.info().is_live
    }

    /// The analysis has met a secret after the session that needed it. If the capture held that secret, the user is
    /// told why it went unused.
    pub(crate) fn on_late_secret(&mut self) {
        if !self.has_new_embedded_secrets || mem::replace(&mut self.has_late_secrets, true) {
            return;
        }
        let names = self.info().names.join(", ");
        let remedy = if self.info().is_live {
            "A pipe cannot be read twice, so save the capture to a file and read that"
        } else {
            "To use them, name the capture with --keylog as well"
        };
        self.tracker.apply(InfoUpdate::Warning(format!(
            "TLS secrets in {names} come after the packets that need them, which were left encrypted. {remedy}"
        )));
    }

    /// Sets the most flows that an analysis of this source keeps open at once.
    pub fn set_max_flows(&mut self, count: usize) {
        self.max_flows = Some(count);
    }

    /// The limit that [`Source::set_max_flows`] has set.
    pub(crate) fn max_flows(&self) -> Option<usize> {
        self.max_flows
    }

    /// What is known of the source, as of the last batch.
    pub fn info(&self) -> &SourceInfo {
        &self.tracker.info
    }

    /// A handle for reading frames again at their `file_offset`, even if the file is deleted. There is one only if the
    /// source is a single uncompressed file.
    pub(crate) fn plain_file(&self) -> Option<File> {
        self.plain_file.as_ref()?.try_clone().ok()
    }

    /// Starts to keep track of which file each frame is from. Call it before the first batch.
    pub(crate) fn frame_files(&mut self) -> FrameFiles {
        self.frame_files.get_or_insert_with(|| FrameFiles::new(&self.tracker.info.names)).clone()
    }

    /// A handle by which another thread can end this source.
    pub(crate) fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// The next frames, or `None` at the end. A failure comes after the frames that were read before it.
    ///
    /// While no frames arrive, an empty batch comes every 100 ms so that the caller can flush or redraw.
    pub(crate) fn next_batch(&mut self) -> Result<Option<&Batch>, Error> {
        let is_open = self.receive_frames()?;
        self.current.tls_secrets = self.take_new_secrets();
        let may_hold_more = self.embedded_secrets_passed > 0 && !self.was_searched_for_secrets;
        self.current.expects_secrets = self.growing_keylog.is_some() || may_hold_more;
        self.current.max_flows = self.max_flows;
        self.current.silence = self.measure_silence();
        let has_secrets = !self.current.tls_secrets.is_empty();
        Ok((is_open || has_secrets).then_some(&self.current))
    }

    /// The batch that [`Source::next_batch`] gave last, for a caller that also needs [`Source::info`].
    pub(crate) fn current_batch(&self) -> &Batch {
        &self.current
    }

    /// Waits up to [`IDLE_TICK`] for frames, and puts them in `current`. Returns `false` once the source has ended.
    fn receive_frames(&mut self) -> Result<bool, Error> {
        self.current.clear();
        let deadline = Instant::now() + IDLE_TICK;
        while self.current.is_empty() {
            if !matches!(self.has_more, Ok(true)) {
                // A failure is reported once. After that the source has simply ended.
                return mem::replace(&mut self.has_more, Ok(false));
            }
            if self.must_stop() {
                let warning = format!("stopped before the end of {}", self.info().names.join(", "));
                self.tracker.apply(InfoUpdate::Warning(warning));
                self.has_more = Ok(false);
                return Ok(false);
            }
            let Some(timeout) = deadline.checked_duration_since(Instant::now()) else { break };
            match self.read_ahead.receive(timeout) {
                Ok(filled) => self.on_batch(filled),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => {
                    let cause = io::Error::other("the reading thread failed");
                    self.has_more = Err(Error::reading(&self.info().names.join(", "), cause));
                }
            }
        }
        Ok(true)
    }

    /// Whether the source was stopped, and its time of grace is over.
    fn must_stop(&self) -> bool {
        let Some(grace) = self.stop_grace else { return false };
        self.stopper.stopped_for().is_some_and(|elapsed| elapsed >= grace)
    }

    /// Makes a batch from the reading thread the current one, and hands the previous one back.
    fn on_batch(&mut self, mut filled: FilledBatch) {
        self.tracker.apply_all(&mut filled.batch.contents.updates);
        let info = &mut self.tracker.info;
        info.bytes_read = filled.bytes_read;
        // A file that is still being written outgrows the size that it had when opened.
        info.bytes_total = info.bytes_total.map(|total| total.max(info.bytes_read));
        self.has_more = filled.has_more;
        if let Some(files) = &self.frame_files
            && let Err(source) = files.add_batch(&filled.batch.contents.file_runs, filled.batch.len())
        {
            let name = format!("a temporary file in {}", std::env::temp_dir().display());
            self.has_more = Err(Error::Io { action: "write", name, source });
            return;
        }
        let previous = mem::replace(&mut self.current, filled.batch);
        self.read_ahead.recycle(previous);
    }

    /// The key log lines that no batch has carried yet, from the caller, the capture and a growing key log.
    fn take_new_secrets(&mut self) -> Vec<u8> {
        let info = &mut self.tracker.info;
        let mut secrets = mem::take(&mut self.pending_secrets);
        let embedded = info.tls_secrets.get(self.embedded_secrets_passed..).unwrap_or_default();
        secrets.extend(keylog::to_ascii(embedded));
        self.embedded_secrets_passed += embedded.len();
        self.has_new_embedded_secrets = !embedded.is_empty();
        // A log that is being replaced is absent for a moment, so a failure only means another try next batch.
        if let Some(keylog) = &mut self.growing_keylog
            && let Ok(lines) = keylog.read_new_lines(&mut info.warnings)
        {
            secrets.extend(lines);
        }
        secrets
    }

    /// How long live input has been without frames, if the current batch is empty.
    fn measure_silence(&mut self) -> Option<Silence> {
        if !self.current.is_empty() || !self.info().is_live {
            self.silent_since = None;
            return None;
        }
        let elapsed = self.silent_since.get_or_insert_with(Instant::now).elapsed();
        let time = TimeDelta::from_secs_f64(elapsed.as_secs_f64());
        Some(Silence { time, is_certain: self.info().is_interface })
    }
}
