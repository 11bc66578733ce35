//! Reads several files as one capture in time order.
//!
//! A file is opened when the merge reaches its first frame and closed after its last, so a rotated set costs no more
//! than one file. Each file's own frames keep their order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use super::batch::{BATCH_BYTES, Batch};
use super::frame_files::FileRun;
use super::info::InfoUpdate;
use super::input::{ByteCount, Input};
use super::read_ahead::Producer;
use super::reader::InputReader;
use super::{Error, Interface};
use crate::base::units::Timestamp;

/// The memory that the files' buffers share, in case all of the files overlap in time.
const TOTAL_BUFFER_BYTES: usize = 4 * 1024 * 1024;
/// However many files there are, a read is worth its system call.
const MIN_BUFFER_BYTES: usize = 16 * 1024;
/// The start time of a file whose own is unknown, which puts it first.
const EARLIEST: Timestamp = Timestamp(i64::MIN);

/// The producer for several inputs.
pub(super) struct Merge {
    /// The files in the order of their first frames. A finished file leaves `None`.
    files: Vec<Option<MergedFile>>,
    /// An entry for each unfinished file, earliest first.
    queue: BinaryHeap<Reverse<NextFrame>>,
    interfaces: InterfaceNumbers,
    /// Warnings about the list of files, for the first batch.
    warnings: Vec<InfoUpdate>,
}

/// When a file's next frame is due. Of two at the same time, the one whose file started first comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct NextFrame {
    time: Timestamp,
    file_index: usize,
}

impl Merge {
    /// Checks the start of every file. Pipes are left for later, because they may make us wait.
    pub(crate) fn new(inputs: Vec<Input>) -> Result<Merge, Error> {
        let buffer_bytes = (TOTAL_BUFFER_BYTES / inputs.len().max(1)).clamp(MIN_BUFFER_BYTES, BATCH_BYTES);
        let mut warnings = Vec::new();
        let mut files = Vec::new();
        let mut queue = BinaryHeap::new();
        for (time, name_index, input) in sort_by_start_time(inputs, &mut warnings)? {
            queue.push(Reverse(NextFrame { time, file_index: files.len() }));
            files.push(Some(MergedFile::new(input, name_index, buffer_bytes)));
        }
        Ok(Merge { files, queue, interfaces: InterfaceNumbers::default(), warnings })
    }
}

impl Producer for Merge {
    fn fill(&mut self, merged: &mut Batch) -> Result<bool, Error> {
        merged.contents.updates.append(&mut self.warnings);
        while let Some(Reverse(next)) = self.queue.pop() {
            let Some(mut file) = self.files[next.file_index].take() else { continue };
            let mut must_pass_on = false;
            if file.is_buffer_empty() {
                file.refill(&mut self.interfaces, &mut merged.contents.updates)?;
                // Updates and comments do not count toward a full batch, so they must not pile up.
                must_pass_on = !merged.contents.updates.is_empty() || !merged.contents.comments.is_empty();
            }
            let other_files_next = self.queue.peek().map(|Reverse(other)| *other);
            let frames_before = merged.len() as u32;
            let next = file.copy_frames(next, other_files_next, merged);
            if merged.len() as u32 > frames_before {
                merged.contents.file_runs.push(FileRun { frames_before, file: file.name_index });
            }
            if file.is_buffer_empty() && !file.has_more {
                self.interfaces.release(file.interfaces);
            } else {
                // The next read of a pipe may wait, and the frames so far must not wait with it.
                must_pass_on |= file.is_buffer_empty() && file.is_pipe;
                self.queue.push(Reverse(next));
                self.files[next.file_index] = Some(file);
            }
            if must_pass_on || merged.is_full() {
                break;
            }
        }
        Ok(!self.queue.is_empty())
    }
}

/// One file, and how far the merge has taken it.
struct MergedFile {
    reader: InputReader,
    /// Its place among the source's names.
    name_index: u32,
    is_pipe: bool,
    /// The reader may have frames beyond those in `buffer`.
    has_more: bool,
    buffer: Batch,
    /// The index in `buffer` of the first frame that has not been merged.
    next_index: usize,
    /// The file's interfaces, in its own order.
    interfaces: Vec<NumberedInterface>,
}

impl MergedFile {
    fn new(input: Input, name_index: u32, buffer_bytes: usize) -> MergedFile {
        MergedFile {
            name_index,
            is_pipe: input.is_pipe(),
            reader: InputReader::new(input, buffer_bytes),
            has_more: true,
            buffer: Batch::default(),
            next_index: 0,
            interfaces: Vec::new(),
        }
    }

    fn is_buffer_empty(&self) -> bool {
        self.next_index == self.buffer.len()
    }

    /// Reads the file's next frames, and moves what it says besides frames to `updates`.
    fn refill(&mut self, numbers: &mut InterfaceNumbers, updates: &mut Vec<InfoUpdate>) -> Result<(), Error> {
        self.buffer.clear();
        self.next_index = 0;
        self.has_more = self.reader.fill(&mut self.buffer)?;
        for update in self.buffer.contents.updates.drain(..) {
            match update {
                InfoUpdate::Interface(interface) => self.interfaces.push(numbers.assign(interface, updates)),
                other => updates.push(other),
            }
        }
        Ok(())
    }

    /// Copies buffered frames to `merged`, until it is full or another file's next frame comes first.
    ///
    /// `next` is this file's entry from the queue. The result is the entry to put back.
    fn copy_frames(
        &mut self,
        mut next: NextFrame,
        other_files_next: Option<NextFrame>,
        merged: &mut Batch,
    ) -> NextFrame {
        while let Some(mut frame) = self.buffer.get(self.next_index) {
            // A frame without a time stays behind the one before it.
            next.time = frame.meta.time.unwrap_or(next.time);
            if merged.is_full() || other_files_next.is_some_and(|other| other < next) {
                break;
            }
            frame.meta.interface = self.interfaces[frame.meta.interface as usize].number;
            merged.push_copy(&frame);
            self.next_index += 1;
        }
        next
    }
}

/// An interface of one file, and its number in the merged capture.
struct NumberedInterface {
    interface: Interface,
    number: u32,
}

/// Numbers the interfaces of the merged capture. The next file of a rotated set takes over those of a finished file.
#[derive(Default)]
struct InterfaceNumbers {
    count: u32,
    /// The numbers that finished files had.
    released: HashMap<Interface, Vec<u32>>,
}

impl InterfaceNumbers {
    /// Gives `interface` the released number of one like it, or else a new number, which is reported in `updates`.
    fn assign(&mut self, interface: Interface, updates: &mut Vec<InfoUpdate>) -> NumberedInterface {
        if let Some(number) = self.released.get_mut(&interface).and_then(Vec::pop) {
            return NumberedInterface { interface, number };
        }
        updates.push(InfoUpdate::Interface(interface.clone()));
        let number = self.count;
        self.count += 1;
        NumberedInterface { interface, number }
    }

    fn release(&mut self, interfaces: Vec<NumberedInterface>) {
        // In reverse, so that `assign` pops them in their first order.
        for NumberedInterface { interface, number } in interfaces.into_iter().rev() {
            self.released.entry(interface).or_default().push(number);
        }
    }
}

/// Gives each input with the time of its first frame and its place in `inputs`, sorted by that time. Repeated and
/// empty files are left out.
fn sort_by_start_time(
    inputs: Vec<Input>,
    warnings: &mut Vec<InfoUpdate>,
) -> Result<Vec<(Timestamp, u32, Input)>, Error> {
    let mut sorted = Vec::new();
    let mut seen_ids = HashSet::new();
    let mut empty_file_error = None;
    for (index, input) in (0..).zip(inputs) {
        let name = &input.name;
        if !seen_ids.insert(input.id) {
            warnings.push(InfoUpdate::Warning(format!("{name} is named more than once, and is read once")));
            continue;
        }
        match start_time(&input) {
            Ok(time) => sorted.push((time, index, input)),
            // The newest file of a set that is still being written is often empty.
            Err(error @ Error::Empty { .. }) => {
                warnings.push(InfoUpdate::Warning(format!("{name} is empty, and is left out")));
                empty_file_error = Some(error);
            }
            Err(error) => return Err(error),
        }
    }
    if sorted.is_empty()
        && let Some(error) = empty_file_error
    {
        return Err(error);
    }
    // Comparing the names' lengths first puts "trace9" before "trace10".
    sorted.sort_by_cached_key(|(time, _, input)| (*time, input.name.len(), input.name.clone()));
    Ok(sorted)
}

/// Reads ahead to the time of an input's first frame. The input itself stays unread.
fn start_time(input: &Input) -> Result<Timestamp, Error> {
    if input.is_pipe() {
        return Ok(EARLIEST);
    }
    let mut input = input.clone();
    // These bytes will be read again, and count then.
    input.bytes_read = ByteCount::default();
    let mut reader = InputReader::new(input, MIN_BUFFER_BYTES);
    let mut batch = Batch::default();
    while reader.fill(&mut batch)? && batch.is_empty() {
        batch.clear();
    }
    Ok(batch.frames().find_map(|frame| frame.meta.time).unwrap_or(EARLIEST))
}
