//! Finds the secrets blocks of pcapng files before their frames are read, since one may follow the frames that need it.
//!
//! Reading every file twice would slow the many that have no such block. So files are searched only if they are
//! small, or if one ends with secrets, which is where a program that has them last puts them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use pcap_parser::pcapng::{DSB_MAGIC, EPB_MAGIC};

use super::SourceInfo;
use super::batch::{BATCH_BYTES, Batch};
use super::info::{InfoTracker, InfoUpdate};
use super::input::{ByteCount, Input};
use super::read_ahead::Producer;
use super::reader::InputReader;

/// Files of this size in all are searched in a few milliseconds, or a tenth of a second if they are compressed.
const SMALL_FILE_BYTES: u64 = 16_000_000;
/// The search of small files ends after about this many batches, which only extreme compression fills.
const SMALL_FILE_BATCHES: usize = 256_000_000 / BATCH_BYTES;
/// The most blocks of statistics, names and the like that may follow the secrets at a file's end.
const MAX_TRAILING_BLOCKS: usize = 64;
/// A block's type and each copy of its length take this many bytes.
const WORD_BYTES: u64 = 4;

/// All the secrets in `inputs`, if they are worth searching and can be read twice.
pub(super) fn if_cheap_or_likely(inputs: &[Input]) -> Option<Vec<u8>> {
    let total_bytes: u64 = inputs.iter().map(|input| input.len).sum::<Option<u64>>()?;
    if inputs.iter().filter_map(Input::file).any(|file| ends_with_secrets(&file)) {
        all_in(inputs)
    } else if total_bytes <= SMALL_FILE_BYTES {
        search(inputs, SMALL_FILE_BATCHES)
    } else {
        None
    }
}

/// All the secrets in `inputs`, however large they are, if they can be read twice.
pub(super) fn all_in(inputs: &[Input]) -> Option<Vec<u8>> {
    if inputs.iter().any(Input::is_pipe) { None } else { search(inputs, usize::MAX) }
}

/// Reads copies of `inputs` for their secrets. `None` if that takes more than `max_batches`.
///
/// A file that cannot be read gives what came before the failure, which the real reading will report.
fn search(inputs: &[Input], max_batches: usize) -> Option<Vec<u8>> {
    let mut found = InfoTracker::new(SourceInfo::default());
    let mut batch = Batch::default();
    let mut batches_left = max_batches;
    for input in inputs {
        let mut input = input.clone();
        // These bytes will be read again, and count then.
        input.bytes_read = ByteCount::default();
        let mut reader = InputReader::new(input, BATCH_BYTES);
        let mut has_more = reader.is_pcapng();
        while has_more {
            batch.clear();
            has_more = reader.fill(&mut batch).unwrap_or(false);
            for update in batch.contents.updates.drain(..) {
                if matches!(update, InfoUpdate::TlsSecrets(_)) {
                    found.apply(update);
                }
            }
            batches_left = batches_left.checked_sub(usize::from(has_more))?;
        }
    }
    Some(found.info.tls_secrets)
}

/// Whether a secrets block follows the last packet of an uncompressed pcapng file.
fn ends_with_secrets(file: &File) -> bool {
    let mut end = file.metadata().map_or(0, |metadata| metadata.len());
    for _ in 0..MAX_TRAILING_BLOCKS {
        match block_before(file, end) {
            Some((DSB_MAGIC, _)) => return true,
            Some((EPB_MAGIC, _)) | None => return false,
            Some((_, start)) => end = start,
        }
    }
    false
}

/// The type and the offset of the block that ends at `end`. A block ends with its length, in either byte order.
fn block_before(file: &File, end: u64) -> Option<(u32, u64)> {
    let mut len_bytes = [0; WORD_BYTES as usize];
    file.read_exact_at(&mut len_bytes, end.checked_sub(WORD_BYTES)?).ok()?;
    [u32::from_le_bytes, u32::from_be_bytes].into_iter().find_map(|to_number| {
        let start = end.checked_sub(to_number(len_bytes).into())?;
        let mut type_and_len = [0; 2 * WORD_BYTES as usize];
        file.read_exact_at(&mut type_and_len, start).ok()?;
        let block_type = to_number(*type_and_len.first_chunk()?);
        type_and_len.ends_with(&len_bytes).then_some((block_type, start))
    })
}
