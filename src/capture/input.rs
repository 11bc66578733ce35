//! Where a capture's bytes come from: a file, a pipe or memory, compressed or not.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, Cursor, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::read::MultiGzDecoder;

use super::Error;

/// Two layers happen by accident, as when a server compresses a download again. Each multiplies a bomb.
const MAX_COMPRESSION_LAYERS: usize = 2;
/// Enough to tell any format by, and shorter than any whole file header.
const MAGIC_BYTES: usize = 8;

/// The same for every name and link of one file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(u64, u64);

impl FileId {
    pub fn of(metadata: &Metadata) -> FileId {
        FileId(metadata.dev(), metadata.ino())
    }
}

/// Bytes taken from a source's inputs so far.
pub(super) type ByteCount = Arc<AtomicU64>;

/// An unbuffered handle of our own on standard input or output.
pub(super) fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

#[derive(Clone)]
enum Place {
    /// Read by position, so that others may use the same handle.
    File(Arc<File>),
    /// Opened for each read, so that it holds no descriptor.
    ClosedFile(PathBuf),
    Pipe(Arc<File>),
    /// Opening waits for a writer, so it is left to the first read.
    NamedPipe(PathBuf),
    Memory(Arc<Cow<'static, [u8]>>),
}

/// One capture's bytes. A clone of an unread input reads them again, unless it is a pipe.
#[derive(Clone)]
pub(super) struct Input {
    pub name: String,
    pub id: Option<FileId>,
    /// Unknown for a pipe.
    pub len: Option<u64>,
    pub bytes_read: ByteCount,
    place: Place,
    position: u64,
}

impl Input {
    pub fn open(path: &Path, hold_open: bool) -> Result<Input, Error> {
        let name = if is_dash(path) { "standard input".to_owned() } else { path.display().to_string() };
        let failed = |error| Error::reading(&name, error);
        let stdin = is_dash(path).then(|| duplicate(io::stdin())).transpose().map_err(failed)?;
        let metadata = stdin.as_ref().map_or_else(|| fs::metadata(path), File::metadata).map_err(failed)?;
        if metadata.is_dir() {
            let example = path.join("*.pcap*");
            let problem = format!("is a folder. Name the captures in it, such as {}", example.display());
            return Err(Error::unusable(&name, problem));
        }
        let mut position = 0;
        let place = match (stdin, metadata.is_file()) {
            (Some(stdin), _) if stdin.is_terminal() => {
                let problem =
                    "is a terminal. Name a file, or pipe a capture in: `tcpdump -U -w - | wirelab -`";
                return Err(Error::unusable(&name, problem));
            }
            (Some(mut stdin), true) => {
                position = stdin.stream_position().map_err(failed)?;
                Place::File(Arc::new(stdin))
            }
            (Some(stdin), false) => Place::Pipe(Arc::new(stdin)),
            (None, true) if hold_open => Place::File(Arc::new(File::open(path).map_err(failed)?)),
            (None, true) => Place::ClosedFile(path.to_owned()),
            (None, false) => Place::NamedPipe(path.to_owned()),
        };
        let len = metadata.is_file().then(|| metadata.len().saturating_sub(position));
        Ok(Input { name, id: Some(FileId::of(&metadata)), len, bytes_read: Arc::default(), place, position })
    }

    pub fn from_bytes(name: &str, bytes: Cow<'static, [u8]>) -> Input {
        let (len, place) = (Some(bytes.len() as u64), Place::Memory(Arc::new(bytes)));
        Input { name: name.to_owned(), id: None, len, bytes_read: Arc::default(), place, position: 0 }
    }

    pub fn is_pipe(&self) -> bool {
        self.len.is_none()
    }

    /// The file, if the capture starts at its first byte.
    pub fn file(&self) -> Option<Arc<File>> {
        match &self.place {
            Place::File(file) if self.position == 0 => Some(Arc::clone(file)),
            _ => None,
        }
    }

    /// Takes off any compression, which is told by content.
    pub fn unpack(self) -> Result<Unpacked, Error> {
        let name = self.name.clone();
        let mut bytes: Box<dyn Read + Send> = Box::new(self);
        let mut compression = Vec::new();
        loop {
            let start = read_start(&mut bytes).map_err(|error| match compression.last() {
                Some(layer) if error.raw_os_error().is_none() => Error::unusable(
                    &name,
                    format!(
                        "is {layer} data that is cut short or damaged at its start ({error}). Copy it again"
                    ),
                ),
                _ => Error::reading(&name, error),
            })?;
            let layer = match start[..] {
                [0x1f, 0x8b, ..] => "gzip",
                // The second is a skippable frame, with which pzstd starts (RFC 8878, 3.1.2).
                [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => "zstd",
                _ => return Ok(Unpacked { start, rest: bytes, compression }),
            };
            if compression.len() == MAX_COMPRESSION_LAYERS {
                let problem = format!(
                    "is compressed more than {MAX_COMPRESSION_LAYERS} times over. Decompress it first"
                );
                return Err(Error::unusable(&name, problem));
            }
            compression.push(layer);
            let packed = Cursor::new(start).chain(bytes);
            bytes = match layer {
                "gzip" => Box::new(MultiGzDecoder::new(packed)),
                _ => Box::new(zstd::Decoder::new(packed).map_err(|error| Error::reading(&name, error))?),
            };
        }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.place {
            Place::File(file) => file.read_at(buffer, self.position)?,
            Place::ClosedFile(path) => File::open(path)?.read_at(buffer, self.position)?,
            Place::Pipe(pipe) => pipe.as_ref().read(buffer)?,
            Place::NamedPipe(path) => {
                self.place = Place::Pipe(Arc::new(File::open(path)?));
                return self.read(buffer);
            }
            Place::Memory(bytes) => (&bytes[self.position as usize..]).read(buffer)?,
        };
        self.position += count as u64;
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

pub(super) struct Unpacked {
    /// The first bytes, to tell the format by.
    pub start: Vec<u8>,
    pub rest: Box<dyn Read + Send>,
    /// Outermost first.
    pub compression: Vec<&'static str>,
}

/// The first bytes that are at hand, without waiting on a pipe for more than the magic number.
fn read_start(bytes: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = vec![0; 1024];
    let mut len = 0;
    while len < MAGIC_BYTES {
        match bytes.read(&mut start[len..]) {
            Ok(0) => break,
            Ok(count) => len += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    start.truncate(len);
    Ok(start)
}
