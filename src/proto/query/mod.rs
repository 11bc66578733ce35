//! A request to a database with its reply, whichever protocol carried it, and what those protocols' parsers share.

mod columns;
mod error;
mod parser;
mod pending;
mod prepared;
mod raw;
mod reader;
mod reporter;
pub(super) mod sql;
mod transaction;

pub(crate) use self::error::{ErrorClass, QueryError};
pub(super) use self::parser::{Foothold, Joined, Phase, SqlParser, SqlProtocol};
pub(super) use self::pending::{LOGIN, MAX_OPEN_QUERIES, Pending};
pub(super) use self::prepared::Prepared;
pub(super) use self::raw::RawQuery;
pub(super) use self::reader::{Layout, MessageReader, Read, WireMessage};
pub(super) use self::reporter::Reporter;
pub(crate) use self::transaction::QUERIES;
pub use self::transaction::Query;
