//! Puts the items of a long list in order, in memory that does not grow with the list.
//!
//! This is an external merge sort. Items gather until they fill a *run*, which is sorted and appended to a spool. At the
//! end the runs are merged. Records finish in nearly the order in which they began, so few runs are open at a time.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

use crate::base::json::WriteJson;
use crate::base::spool::SpoolError;

/// A run is full at this size, at which it is still in the processor's cache when it is sorted.
const RUN_BYTES: usize = 512 << 10;
/// A spool moves from memory to a temporary file at this size, so a report of a few thousand flows needs no disk.
const SPOOL_MEMORY_BYTES: usize = 2 << 20;
const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// Each run that is being merged has a buffer of this size.
const READ_BUFFER_BYTES: usize = 32 << 10;

/// JSON values that come in any order, and leave in the order of their keys. Equal keys keep their order.
pub(super) struct SortedList {
    /// The text of the items that are in no run yet.
    text: Vec<u8>,
    /// The key of each of those items, and its place in `text`.
    items: Vec<(u32, Range<usize>)>,
    spool: SpooledTempFile,
    runs: Vec<Run>,
}

/// Items in order, each after its [`Header`].
struct Run {
    first_key: u32,
    /// Its place in the spool.
    bytes: Range<u64>,
    item_count: usize,
}

/// What precedes an item's text in the spool.
#[derive(Clone, Copy)]
struct Header {
    key: u32,
    text_len: u32,
}

impl Header {
    fn write(self, out: &mut impl Write) -> io::Result<()> {
        out.write_all([self.key, self.text_len].map(u32::to_ne_bytes).as_flattened())
    }

    fn read(input: &mut impl Read) -> io::Result<Header> {
        let mut words = [[0; size_of::<u32>()]; 2];
        input.read_exact(words.as_flattened_mut())?;
        let [key, text_len] = words.map(u32::from_ne_bytes);
        Ok(Header { key, text_len })
    }
}

impl Default for SortedList {
    fn default() -> SortedList {
        let spool = SpooledTempFile::new(SPOOL_MEMORY_BYTES);
        SortedList { text: Vec::new(), items: Vec::new(), spool, runs: Vec::new() }
    }
}

impl SortedList {
    pub(super) fn add(&mut self, key: u32, item: &(impl WriteJson + ?Sized)) -> io::Result<()> {
        let start = self.text.len();
        item.write_json(&mut self.text)?;
        self.items.push((key, start..self.text.len()));
        if self.text.len() >= RUN_BYTES {
            self.end_run().map_err(SpoolError::in_io_error)?;
        }
        Ok(())
    }

    /// Moves the items that have gathered to the spool, as one run.
    fn end_run(&mut self) -> io::Result<()> {
        self.items.sort_by_key(|(key, _)| *key);
        let Some(&(first_key, _)) = self.items.first() else { return Ok(()) };
        let item_count = self.items.len();
        let start = self.spool.stream_position()?;
        let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, &mut self.spool);
        for (key, place) in self.items.drain(..) {
            Header { key, text_len: place.len() as u32 }.write(&mut out)?;
            out.write_all(&self.text[place])?;
        }
        let end = out.stream_position()?;
        self.runs.push(Run { first_key, bytes: start..end, item_count });
        self.text.clear();
        Ok(())
    }

    /// Passes the text of each item to `on_item`, in order.
    pub(super) fn try_for_each(mut self, mut on_item: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        self.end_run().map_err(SpoolError::in_io_error)?;
        let spool = RefCell::new(self.spool);
        let mut merge = Merge::new(&spool, &self.runs);
        let mut text = self.text;
        while merge.read_next(&mut text).map_err(SpoolError::in_io_error)? {
            on_item(&text)?;
        }
        Ok(())
    }
}

/// The part of the spool that holds what is left of one run.
struct RunBytes<'a> {
    spool: &'a RefCell<SpooledTempFile>,
    unread: Range<u64>,
}

impl Read for RunBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut spool = self.spool.borrow_mut();
        spool.seek(SeekFrom::Start(self.unread.start))?;
        let len = (&mut *spool).take(self.unread.end - self.unread.start).read(buffer)?;
        self.unread.start += len as u64;
        Ok(len)
    }
}

/// A run of which some items have been read.
struct OpenRun<'a> {
    bytes: BufReader<RunBytes<'a>>,
    /// The header of the item whose text is next in `bytes`.
    next: Header,
    items_left: usize,
}

/// Reads all runs as one.
struct Merge<'a> {
    spool: &'a RefCell<SpooledTempFile>,
    runs: &'a [Run],
    /// One for each of `runs`, which is present only from its first item to its last.
    open_runs: Vec<Option<OpenRun<'a>>>,
    /// The next key of each run that has items left, with the run's index.
    next_keys: BinaryHeap<Reverse<(u32, usize)>>,
}

impl<'a> Merge<'a> {
    fn new(spool: &'a RefCell<SpooledTempFile>, runs: &'a [Run]) -> Merge<'a> {
        Merge {
            spool,
            runs,
            open_runs: runs.iter().map(|_| None).collect(),
            next_keys: runs.iter().enumerate().map(|(index, run)| Reverse((run.first_key, index))).collect(),
        }
    }

    /// Replaces `text` with that of the next item. Returns `false` if there is none.
    fn read_next(&mut self, text: &mut Vec<u8>) -> io::Result<bool> {
        let Some(Reverse((_, index))) = self.next_keys.pop() else { return Ok(false) };
        let mut run = match self.open_runs[index].take() {
            Some(run) => run,
            None => self.open(&self.runs[index])?,
        };
        text.resize(run.next.text_len as usize, 0);
        run.bytes.read_exact(text)?;
        run.items_left -= 1;
        if run.items_left > 0 {
            run.next = Header::read(&mut run.bytes)?;
            self.next_keys.push(Reverse((run.next.key, index)));
            self.open_runs[index] = Some(run);
        }
        Ok(true)
    }

    fn open(&self, run: &Run) -> io::Result<OpenRun<'a>> {
        let unread = RunBytes { spool: self.spool, unread: run.bytes.clone() };
        let mut bytes = BufReader::with_capacity(READ_BUFFER_BYTES, unread);
        let next = Header::read(&mut bytes)?;
        Ok(OpenRun { bytes, next, items_left: run.item_count })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_outgrows_memory_comes_out_as_a_stable_sort_would_give_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut list = SortedList::default();
        let mut expected = Vec::new();
        for serial in 0..4000 {
            let key = random.u32(0..500);
            let longest = if serial == 2000 { RUN_BYTES + 1 } else { random.usize(0..2000) };
            let item = format!("{serial}{}", "x".repeat(longest));
            list.add(key, &item).unwrap();
            expected.push((key, format!("\"{item}\"").into_bytes()));
        }
        assert!(list.spool.is_rolled());
        expected.sort_by_key(|(key, _)| *key);

        let mut expected = expected.into_iter().map(|(_, text)| text);
        let check = |text: &[u8]| {
            assert!(expected.next().unwrap() == text);
            Ok(())
        };
        list.try_for_each(check).unwrap();
        assert_eq!(expected.count(), 0);
    }
}
