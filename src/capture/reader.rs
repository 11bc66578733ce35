//! Reads one file or pipe into batches. If it is cut short or damaged, the frames before that point are kept.

use std::io::{self, Read};

use super::batch::{Batch, BatchContents};
use super::decompress::decompress;
use super::info::InfoUpdate;
use super::input::Input;
use super::parse::{Damage, FormatParser};
use super::read_ahead::Producer;
use super::{Error, other_formats};
use crate::base::text;

/// A decompressor that meets damage loses what it produced in the same call, so each call is kept this small.
const MAX_DECOMPRESS_BYTES: usize = 32 * 1024;

/// The producer for one input. It reads nothing until it is first asked for a batch, because a pipe may make it wait.
pub(super) struct InputReader {
    input: Input,
    /// How much of a file to read for each batch.
    batch_bytes: usize,
    opened: Option<OpenCapture>,
}

impl InputReader {
    pub(crate) fn new(input: Input, batch_bytes: usize) -> InputReader {
        InputReader { input, batch_bytes, opened: None }
    }

    /// Whether the input is pcapng. This opens it, so ask before the first batch, which then does not name the format.
    pub(super) fn is_pcapng(&mut self) -> bool {
        self.opened = OpenCapture::open(self.input.clone(), &mut BatchContents::default()).ok();
        self.opened.as_ref().is_some_and(|capture| matches!(capture.parser, FormatParser::PcapNg(_)))
    }
}

impl Producer for InputReader {
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let capture = match &mut self.opened {
            Some(capture) => capture,
            None => self.opened.insert(OpenCapture::open(self.input.clone(), &mut batch.contents)?),
        };
        batch.grow_to(self.batch_bytes);
        capture.fill(batch)
    }
}

/// Why a capture gives no more records.
enum EndReason {
    Eof,
    Damaged(Damage),
    ReadFailed(io::Error),
}

/// A capture whose compression and format have been recognised, and how far it has been parsed.
struct OpenCapture {
    name: String,
    /// The decompressed bytes that have not been read yet.
    bytes: Box<dyn Read + Send>,
    parser: FormatParser,
    is_pipe: bool,
    is_compressed: bool,
    /// The input is an uncompressed file, so frames can be read again by their offsets.
    is_plain_file: bool,
    /// Bytes that were read and not parsed: the start of the record in which the last batch ended.
    unparsed: Vec<u8>,
    /// How many bytes have been parsed, which is the offset of `unparsed`.
    parsed_len: u64,
    frame_count: u64,
}

impl OpenCapture {
    /// Recognises the input's compression and format, and reports them in `contents`.
    fn open(input: Input, contents: &mut BatchContents) -> Result<OpenCapture, Error> {
        let name = input.name.clone();
        let is_pipe = input.is_pipe();
        let is_file = input.file().is_some();
        let decompressed = decompress(&name, Box::new(input))?;
        if decompressed.start.is_empty() {
            return Err(Error::Empty { name });
        }
        let Some(parser) = FormatParser::detect(&decompressed.start) else {
            return Err(Error::unusable(&name, other_formats::describe(&name, &decompressed.start)));
        };
        let mut formats = vec![parser.format_name()];
        formats.extend(decompressed.layers.iter().rev().map(|layer| layer.name()));
        contents.updates.push(InfoUpdate::Format(formats.join(", ")));
        let is_compressed = !decompressed.layers.is_empty();
        Ok(OpenCapture {
            name,
            bytes: decompressed.rest,
            parser,
            is_pipe,
            is_compressed,
            is_plain_file: is_file && !is_compressed,
            unparsed: decompressed.start,
            parsed_len: 0,
            frame_count: 0,
        })
    }

    /// Reads into the batch's buffer and parses the records there, in place. Returns whether more may follow.
    fn fill(&mut self, batch: &mut Batch) -> Result<bool, Error> {
        let mut filled_len = self.unparsed.len();
        batch.grow_to(filled_len);
        batch.buffer[..filled_len].copy_from_slice(&self.unparsed);
        batch.file_offset = self.is_plain_file.then_some(self.parsed_len);

        // Go on until at least one record has been parsed, or no more can be.
        let mut needed_len = 0;
        let (parsed_len, end) = loop {
            batch.grow_to(needed_len);
            // A pipe is waited on only for the next record, so that no frame waits for a later one.
            let wanted_len = if self.is_pipe { needed_len } else { batch.buffer.len() };
            let end = self.read_at_least(&mut batch.buffer, &mut filled_len, wanted_len).err();
            let progress = self.parser.parse(&batch.buffer[..filled_len], &mut batch.contents);
            match progress.next_record_len {
                Err(damage) => break (progress.parsed_len, Some(EndReason::Damaged(damage))),
                Ok(len) if progress.parsed_len == 0 && end.is_none() => needed_len = len,
                Ok(_) => break (progress.parsed_len, end),
            }
        };

        let is_first_batch = self.parsed_len == 0;
        self.parsed_len += parsed_len as u64;
        self.frame_count += batch.len() as u64;
        self.unparsed.clear();
        self.unparsed.extend_from_slice(&batch.buffer[parsed_len..filled_len]);
        let Some(end) = end else { return Ok(true) };

        let fails_in_first_batch = is_first_batch && !self.unparsed.is_empty();
        if fails_in_first_batch && has_converted_newlines(&batch.buffer[..filled_len], batch.len()) {
            batch.clear();
            return Err(Error::unusable(&self.name, other_formats::CONVERTED_NEWLINES));
        }
        if let Some(warning) = self.explain_end(end)? {
            batch.contents.updates.push(InfoUpdate::Truncated(warning));
        }
        Ok(false)
    }

    /// Reads until `filled_len` has reached `wanted_len`, and takes more if it is at hand and fits the buffer.
    fn read_at_least(
        &mut self,
        buffer: &mut [u8],
        filled_len: &mut usize,
        wanted_len: usize,
    ) -> Result<(), EndReason> {
        while *filled_len < wanted_len {
            let mut read_end = buffer.len();
            if self.is_compressed {
                read_end = read_end.min(*filled_len + MAX_DECOMPRESS_BYTES);
            }
            match self.bytes.read(&mut buffer[*filled_len..read_end]) {
                Ok(0) => return Err(EndReason::Eof),
                Ok(count) => *filled_len += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(EndReason::ReadFailed(error)),
            }
        }
        Ok(())
    }

    /// Returns nothing for a clean end, a warning for an early one, and an error if not even the header was read.
    fn explain_end(&self, end: EndReason) -> Result<Option<String>, Error> {
        let of_what = if self.is_compressed { " of its decompressed data" } else { "" };
        let position = format!("at byte {}{of_what}", text::count(self.parsed_len));
        let is_in_header = self.parsed_len == 0;
        let problem = match end {
            EndReason::Eof if self.unparsed.is_empty() => return Ok(None),
            EndReason::Eof if is_in_header => "is cut short inside its file header".to_owned(),
            EndReason::Eof => format!("is cut short inside the record {position}"),
            EndReason::Damaged(damage) => format!("is damaged {position}: {damage}"),
            // An error that the system did not report is the decompressor's.
            EndReason::ReadFailed(error) if error.raw_os_error().is_some() => {
                return Err(Error::reading(&self.name, error));
            }
            EndReason::ReadFailed(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                format!("is cut short {position}")
            }
            EndReason::ReadFailed(error) => format!("is damaged: decompression failed {position} ({error})"),
        };
        if is_in_header {
            return Err(Error::unusable(&self.name, format!("{problem}. Copy or record it again")));
        }
        let frames = text::counted(self.frame_count, "frame");
        Ok(Some(format!("{} {problem}; using the {frames} before that", self.name)))
    }
}

/// Whether a text-mode transfer turned each LF of a file into CR LF, going by whether undoing that parses better.
///
/// `start` is the start of the file, in which parsing failed after `frames_parsed`. If the answer is yes, even those
/// frames are garbled.
fn has_converted_newlines(start: &[u8], frames_parsed: usize) -> bool {
    let every_lf_follows_cr =
        memchr::memchr_iter(b'\n', start).all(|offset| start[..offset].ends_with(b"\r"));
    if !every_lf_follows_cr {
        return false;
    }
    let mut restored = Vec::with_capacity(start.len());
    for (offset, &byte) in start.iter().enumerate() {
        if !start[offset..].starts_with(b"\r\n") {
            restored.push(byte);
        }
    }
    let Some(mut parser) = FormatParser::detect(&restored) else { return false };
    let mut contents = BatchContents::default();
    let progress = parser.parse(&restored, &mut contents);
    let gets_further = contents.frame_count() > frames_parsed || progress.parsed_len == restored.len();
    progress.next_record_len.is_ok() && gets_further
}
