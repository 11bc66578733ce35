//! Why frames could not be read or written. Each message names the cause and, where there is one, the remedy.

use std::io;

use crate::base::sudo;

/// Why a capture, an interface or an output file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or pipe has no bytes at all.
    #[error("{name} is empty. If a capture was writing to it, that capture failed or has yet to write")]
    Empty {
        /// The file or pipe.
        name: String,
    },
    /// A file or interface cannot be used as asked.
    #[error("{name} {problem}")]
    Unusable {
        /// The file or interface.
        name: String,
        /// The rest of a sentence that starts with `name`.
        problem: String,
    },
    /// The system refused or failed, in a way for which there is no particular remedy.
    #[error("cannot {action} {name}")]
    Io {
        /// A verb, such as "read".
        action: &'static str,
        /// The file.
        name: String,
        /// The system's error.
        source: io::Error,
    },
}

impl Error {
    pub(super) fn unusable(name: &str, problem: impl Into<String>) -> Error {
        Error::Unusable { name: name.to_owned(), problem: problem.into() }
    }

    /// The refusal to replace the file `name`.
    pub(super) fn exists(name: &str) -> Error {
        Error::unusable(name, "exists. Choose another name, or add --force")
    }

    /// Under sudo, the refusal to let the user have the file `name` "read" or "written".
    pub(super) fn denied_under_sudo(name: &str, participle: &str) -> Option<Error> {
        let advice = sudo::advice_on_denial()?;
        Some(Error::unusable(name, format!("cannot be {participle}: permission denied. {advice}")))
    }

    /// A failure to open or read the file `name`, with a remedy for the common causes.
    pub(super) fn reading(name: &str, source: io::Error) -> Error {
        match source.kind() {
            io::ErrorKind::NotFound => Error::unusable(name, "does not exist. Check the name and the folder"),
            io::ErrorKind::PermissionDenied if let Some(denial) = Error::denied_under_sudo(name, "read") => {
                denial
            }
            io::ErrorKind::PermissionDenied => Error::unusable(
                name,
                "cannot be read: permission denied. A capture that another program made with sudo belongs to root; \
                 take it over with `sudo chown \"$USER\" FILE`",
            ),
            _ => Error::Io { action: "read", name: name.to_owned(), source },
        }
    }
}
