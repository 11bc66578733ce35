//! A process on the capturing host.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::printable;

/// A process on the capturing host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    /// The start of its program's name: 15 bytes on Linux, and 16 on macOS. It is empty if the capture has only the id.
    pub name: String,
    /// The container that it runs in: the first 12 digits of its id, or its name where it has no id, as in LXC.
    pub container: Option<String>,
}

/// Such as "curl, pid 4242" or "nginx, pid 871, in container 3f4e8a1b9c2d".
impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.name.is_empty() {
            write!(f, "{}, ", printable(&self.name))?;
        }
        write!(f, "pid {}", self.pid)?;
        if let Some(container) = &self.container {
            write!(f, ", in container {}", printable(container))?;
        }
        Ok(())
    }
}
