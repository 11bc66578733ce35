//! A capture that is being written to a file or to standard output.

use std::io;
use std::path::{Path, PathBuf};

use super::{CaptureWriter, Error, FileFormat, Frame, Interface, OutputFile, SourceInfo};
use crate::base::units::Timestamp;

/// A name with one of these promises compression, which is not done here.
const COMPRESSED_EXTENSIONS: [&str; 4] = ["gz", "zst", "xz", "bz2"];

/// A pcap or pcapng file that is being written. Errors name the file, and a full disk leaves it a valid capture.
///
/// It takes the place of an existing file only when it is flushed or finished, and not if a write has failed by then.
pub(crate) struct CaptureFile {
    writer: CaptureWriter<OutputFile>,
}

impl CaptureFile {
    /// Creates a file in the format that its extension asks for.
    ///
    /// An existing file is replaced only with `force`, and never if it is one of `inputs`.
    pub(crate) fn create(path: &Path, force: bool, inputs: &[PathBuf]) -> Result<CaptureFile, Error> {
        CaptureFile::create_as(FileFormat::of_path(path), path, force, inputs)
    }

    /// Creates a file as [`Self::create`] does, but in `format` whatever its extension.
    pub(crate) fn create_as(
        format: FileFormat,
        path: &Path,
        force: bool,
        inputs: &[PathBuf],
    ) -> Result<CaptureFile, Error> {
        let extension = path.extension().unwrap_or_default();
        if COMPRESSED_EXTENSIONS.iter().any(|&compressed| extension == compressed) {
            let problem = "would not be compressed. Write a plain file, or use a pipe: `-w - | gzip > FILE`";
            return Err(Error::unusable(&path.display().to_string(), problem));
        }
        let output = OutputFile::create(path, force, inputs)?;
        Ok(CaptureFile { writer: CaptureWriter::new(output, format) })
    }

    /// Gives what is known of the source so far, so that the file keeps the names of its interfaces and its comments.
    /// It is cheap to call for each batch.
    pub(crate) fn set_source(&mut self, source: &SourceInfo) {
        self.writer.set_interfaces(&source.interfaces);
        self.writer.set_comments(&source.comments);
    }

    /// Writes the file header at once, for frames that will all come from `interface`.
    pub(super) fn write_header(&mut self, interface: &Interface) -> Result<(), Error> {
        self.try_write(|writer| writer.write_header(interface))?;
        self.flush()
    }

    /// Adds a frame. It may stay in memory until [`Self::flush`] or [`Self::finish`].
    pub(crate) fn write(&mut self, frame: &Frame<'_>) -> Result<(), Error> {
        self.try_write(|writer| writer.write(frame))
    }

    /// Adds lines of a TLS key log. This fails for pcap, which has no place for them.
    pub(crate) fn write_tls_secrets(&mut self, lines: &[u8]) -> Result<(), Error> {
        self.try_write(|writer| writer.write_tls_secrets(lines))
    }

    /// Records how many packets the first interface had dropped by `time`. This does nothing for pcap.
    pub(crate) fn write_drops(&mut self, time: Timestamp, dropped: u64) -> Result<(), Error> {
        self.try_write(|writer| writer.write_drops(time, dropped))
    }

    /// Makes everything that has been added visible under the file's name, for those who read it while it grows.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.try_write(CaptureWriter::flush)?;
        if self.size() == 0 {
            return Ok(());
        }
        self.writer.get_mut().commit()
    }

    /// Writes what is left, but does not yet replace an existing file. A file without frames still gets a header.
    pub(crate) fn write_to_end(&mut self) -> Result<(), Error> {
        self.try_write(CaptureWriter::flush_with_header)
    }

    /// Writes what is left, and replaces an existing file.
    pub(crate) fn finish(mut self) -> Result<(), Error> {
        self.write_to_end()?;
        self.flush()
    }

    /// Whether an existing file is yet to be replaced, and so would stay if this one were dropped.
    pub(crate) fn is_draft(&self) -> bool {
        self.writer.get_ref().is_draft()
    }

    /// The file's size in bytes, once flushed.
    pub(crate) fn size(&self) -> u64 {
        self.writer.size()
    }

    /// What messages call the file.
    pub(crate) fn name(&self) -> &str {
        self.writer.get_ref().name()
    }

    /// Runs `write`. If that fails, the file is cut back to its last whole record.
    fn try_write(
        &mut self,
        write: impl FnOnce(&mut CaptureWriter<OutputFile>) -> io::Result<()>,
    ) -> Result<(), Error> {
        let Err(source) = write(&mut self.writer) else { return Ok(()) };
        // The first failure is the one to report. The flush only saves what can be saved.
        let _ = self.writer.flush();
        let whole_records_len = self.writer.size();
        self.writer.get_mut().keep_first(whole_records_len);
        Err(Error::Io { action: "write", name: self.name().to_owned(), source })
    }
}
