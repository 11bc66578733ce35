//! Why frames could not be read or written. Each message names the cause and, where there is one, the remedy.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name} is empty. If a capture was writing to it, that capture failed or has yet to write")]
    Empty { name: String },
    /// A file or interface that cannot be used as asked. `problem` continues the sentence.
    #[error("{name} {problem}")]
    Unusable { name: String, problem: String },
    #[error("cannot {action} {name}")]
    Io { action: &'static str, name: String, source: io::Error },
}

impl Error {
    pub(super) fn unusable(name: &str, problem: impl Into<String>) -> Error {
        Error::Unusable { name: name.to_owned(), problem: problem.into() }
    }

    pub(super) fn exists(name: &str) -> Error {
        Error::unusable(name, "exists. Choose another name, or add --force")
    }

    pub(super) fn reading(name: &str, source: io::Error) -> Error {
        match source.kind() {
            io::ErrorKind::NotFound => Error::unusable(name, "does not exist. Check the name and the folder"),
            io::ErrorKind::PermissionDenied => Error::unusable(
                name,
                "cannot be read: permission denied. A capture made with sudo belongs to root; \
                 take it over with `sudo chown \"$USER\" FILE`",
            ),
            _ => Error::Io { action: "read", name: name.to_owned(), source },
        }
    }
}
