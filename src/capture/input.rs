//! Where a capture's bytes come from: a file, a pipe or memory.

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Read, Seek};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Error;
use crate::base::sudo;

/// Identifies a file, whichever of its names or links it was reached by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> FileId {
        FileId { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// The bytes taken from a source's inputs so far, which the reading thread counts for the caller.
pub(super) type ByteCount = Arc<AtomicU64>;

/// Standard input or output as a `File` of our own, which bypasses the standard library's buffer.
pub(super) fn stdio_as_file(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Opens a file that the user named as an input, which under sudo may be root's.
pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    sudo::reading(|| File::open(path))
}

/// Whether `path` is "-", which stands for standard input or output.
pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What an input reads from.
#[derive(Clone)]
enum Backing {
    /// A file that is read by position, so that others may share the handle.
    File(Arc<File>),
    /// A file that is opened for each read, so that it holds no descriptor meanwhile.
    ClosedFile(PathBuf),
    Pipe(Arc<File>),
    /// A named pipe that is opened at the first read, because opening it waits for a writer.
    UnopenedPipe(PathBuf),
    Memory(Arc<Cow<'static, [u8]>>),
}

/// One capture's bytes, as stored. A clone of an unread input reads the same bytes again, unless it is a pipe.
#[derive(Clone)]
pub(super) struct Input {
    /// What messages call it.
    pub name: String,
    /// `None` for bytes in memory.
    pub id: Option<FileId>,
    /// The size in bytes, which is unknown for a pipe.
    pub len: Option<u64>,
    pub bytes_read: ByteCount,
    backing: Backing,
    /// The offset of the next byte to read.
    position: u64,
}

impl Input {
    /// Opens `path`, or standard input for "-". Without `hold_open`, a file holds no descriptor between reads.
    pub(crate) fn open(path: &Path, hold_open: bool) -> Result<Input, Error> {
        if is_dash(path) {
            return Input::open_stdin();
        }
        let name = path.display().to_string();
        let read_error = |error| Error::reading(&name, error);
        let metadata = sudo::reading(|| fs::metadata(path)).map_err(read_error)?;
        refuse_folder(&name, path, &metadata)?;
        let backing = if !metadata.is_file() {
            Backing::UnopenedPipe(path.to_owned())
        } else if hold_open {
            Backing::File(Arc::new(open_to_read(path).map_err(read_error)?))
        } else {
            Backing::ClosedFile(path.to_owned())
        };
        Ok(Input::new(name, &metadata, backing, 0))
    }

    fn open_stdin() -> Result<Input, Error> {
        let name = "standard input";
        let read_error = |error| Error::reading(name, error);
        let mut stdin = stdio_as_file(io::stdin()).map_err(read_error)?;
        let metadata = stdin.metadata().map_err(read_error)?;
        refuse_folder(name, Path::new("-"), &metadata)?;
        if stdin.is_terminal() {
            let problem = "is a terminal. Name a file, or pipe a capture in: `tcpdump -U -w - | wirelab -`";
            return Err(Error::unusable(name, problem));
        }
        if !metadata.is_file() {
            return Ok(Input::new(name.to_owned(), &metadata, Backing::Pipe(Arc::new(stdin)), 0));
        }
        // An earlier program may have read part of a file that the shell redirected.
        let position = stdin.stream_position().map_err(read_error)?;
        Ok(Input::new(name.to_owned(), &metadata, Backing::File(Arc::new(stdin)), position))
    }

    fn new(name: String, metadata: &Metadata, backing: Backing, position: u64) -> Input {
        Input {
            name,
            id: Some(FileId::of(metadata)),
            len: metadata.is_file().then(|| metadata.len().saturating_sub(position)),
            bytes_read: ByteCount::default(),
            backing,
            position,
        }
    }

    pub(crate) fn from_bytes(name: &str, bytes: Cow<'static, [u8]>) -> Input {
        Input {
            name: name.to_owned(),
            id: None,
            len: Some(bytes.len() as u64),
            bytes_read: ByteCount::default(),
            backing: Backing::Memory(Arc::new(bytes)),
            position: 0,
        }
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.len.is_none()
    }

    /// The open file, if the capture starts at its first byte.
    pub(crate) fn file(&self) -> Option<Arc<File>> {
        match &self.backing {
            Backing::File(file) if self.position == 0 => Some(Arc::clone(file)),
            _ => None,
        }
    }
}

fn refuse_folder(name: &str, path: &Path, metadata: &Metadata) -> Result<(), Error> {
    if !metadata.is_dir() {
        return Ok(());
    }
    let example = path.join("*.pcap*");
    Err(Error::unusable(name, format!("is a folder. Name the captures in it, such as {}", example.display())))
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.backing {
            Backing::File(file) => file.read_at(buffer, self.position)?,
            Backing::ClosedFile(path) => open_to_read(path)?.read_at(buffer, self.position)?,
            Backing::Pipe(pipe) => pipe.as_ref().read(buffer)?,
            Backing::UnopenedPipe(path) => {
                self.backing = Backing::Pipe(Arc::new(open_to_read(path)?));
                return self.read(buffer);
            }
            Backing::Memory(bytes) => (&bytes[self.position as usize..]).read(buffer)?,
        };
        self.position += count as u64;
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
