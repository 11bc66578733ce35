//! The error of the temporary files that hold what would not fit in memory.

use std::io;

/// A temporary file could not be made, written or read.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot use a temporary file in {}; free some space there, or set TMPDIR to another folder",
    std::env::temp_dir().display()
)]
pub(crate) struct SpoolError(#[source] pub io::Error);

impl SpoolError {
    /// Wraps `cause` for a caller that returns `io::Error`, so that it is not taken for a failure of the output.
    pub(crate) fn in_io_error(cause: io::Error) -> io::Error {
        io::Error::other(SpoolError(cause))
    }
}
