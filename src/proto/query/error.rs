//! A database's error, without its message, which may quote values.

use std::fmt;

/// What an error says about the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorClass {
    /// The request was wrong, or met a conflict that applications expect, such as a duplicate key.
    Routine,
    /// The client asked the server to stop the query.
    Cancellation,
    /// The server did not let the client in.
    LoginRefused,
    /// The server cannot do its work.
    ServerFault,
}

/// The error with which a server answered.
#[derive(Clone, Debug)]
pub(crate) struct QueryError {
    /// The SQLSTATE, MySQL's number or Redis's prefix.
    pub code: String,
    /// What the code means, if it is a common one.
    pub name: Option<&'static str>,
    pub class: ErrorClass,
}

/// The code with its meaning, such as "23505 (unique violation)".
impl fmt::Display for QueryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => write!(f, "{} ({name})", self.code),
            None => f.write_str(&self.code),
        }
    }
}
