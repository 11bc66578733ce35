//! PostgreSQL's fields and summary lines.

use serde::{Deserialize, Serialize};

use super::errors::{Asked, ErrorReport};
use super::message::{
    MessageType, Opening, STARTUP_HEADER_LEN, TARGET_STATEMENT, WILL_NOT_ENCRYPT, answer, body, error_parts,
    request, sql_of, startup_parameters, statement_text,
};
use crate::base::text::duration;
use crate::decode::names::ValueNames;
use crate::decode::reader::Reader;
use crate::proto::query::sql::Syntax;
use crate::proto::{AppProtocol, Dissect, MessageContext, Reply};
use crate::walker::prelude::*;

#[rustfmt::skip]
const AUTHENTICATION_TYPES: ValueNames = &[
    (0, "Success"), (2, "Kerberos V5"), (3, "Plaintext password"), (5, "MD5 password"), (7, "GSSAPI"),
    (8, "GSSAPI/SSPI continue"), (9, "SSPI"), (10, "SASL"), (11, "SASL continue"), (12, "SASL complete"),
];
const MD5: u64 = 5;
const SASL: u64 = 10;
const STATUSES: ValueNames =
    &[(b'I' as u32, "Idle"), (b'T' as u32, "In a transaction"), (b'E' as u32, "In a failed transaction")];
const FORMATS: ValueNames = &[(0, "Text"), (1, "Binary")];

fields! {
    ALL {
        PGSQL = field("pgsql", "PostgreSQL", Protocol, "Sends SQL to a PostgreSQL database, which answers in order.");
        TYPE = field("pgsql.type", "Type", Text, "The kind of message, such as Simple query or Data row.");
        LENGTH = field("pgsql.length", "Length", Dec, "Bytes in the message after its type.");
        FRONTEND = field("pgsql.frontend", "From the client", Bool, "The client sent the message.");
        VERSION_MAJOR = field("pgsql.version_major", "Major version", Dec, "The protocol's version, which is 3.");
        VERSION_MINOR = field("pgsql.version_minor", "Minor version", Dec, "The revision of that version which the client asks for.");
        PARAMETER_NAME = field("pgsql.parameter_name", "Parameter name", Text, "A setting of the session, such as user or database.");
        PARAMETER_VALUE = field("pgsql.parameter_value", "Parameter value", Text, "That setting's value.");
        AUTHTYPE = field("pgsql.authtype", "Authentication type", Dec, "How the client must prove who it is, or 0 once it has.").with_names(AUTHENTICATION_TYPES);
        SALT = field("pgsql.salt", "Salt", Bytes, "Random bytes that the client hashes with its password.");
        MECHANISM = field("pgsql.auth.sasl.mech", "SASL mechanism", Text, "A way to log in that the server offers or the client chooses.");
        PASSWORD = field("pgsql.password", "Password", Text, "The password, in the clear or as an MD5 hash.");
        PID = field("pgsql.pid", "Process", Dec, "The server's process for a session.");
        KEY = field("pgsql.key", "Key", Dec, "The secret with which another connection may cancel this session's query.");
        QUERY = field("pgsql.query", "Query", Text, "The SQL as it was sent, up to 64 KiB.");
        STATEMENT = field("pgsql.statement", "Statement", Text, "The name of a prepared statement, which may be empty.");
        PORTAL = field("pgsql.portal", "Portal", Text, "The name of a statement that has been given its parameters, which may be empty.");
        RETURNS = field("pgsql.returns", "Most rows", Dec, "How many rows the server may send, or 0 for all.");
        FIELD_COUNT = field("pgsql.field.count", "Columns", Dec, "How many columns a row has.");
        COLUMN = field("pgsql.col.name", "Column name", Text, "A column of the result.");
        TABLE_OID = field("pgsql.oid.table", "Table OID", Dec, "The table that the column is from, or 0.").nested();
        COLUMN_INDEX = field("pgsql.col.index", "Column index", Dec, "The column's place in that table.").nested();
        TYPE_OID = field("pgsql.oid.type", "Type OID", Dec, "The type of the column's values.").nested();
        FORMAT = field("pgsql.format", "Format", Dec, "Whether the values are text or binary.").with_names(FORMATS).nested();
        VALUE_LENGTH = field("pgsql.val.length", "Value length", Dec, "Bytes in a value, or -1 for NULL.");
        VALUE = field("pgsql.val.data", "Value", Bytes, "A value in the first 1,024 bytes of a row, or of a statement's parameters.");
        COPY_DATA = field("pgsql.copydata", "Copy data", Bytes, "The start of a piece of the data that COPY moves.");
        COPY_ERROR = field("pgsql.error", "Reason", Text, "Why the client gave up a COPY.");
        TAG = field("pgsql.tag", "Tag", Text, "What a statement did, and to how many rows.");
        STATUS = field("pgsql.status", "Status", Dec, "Whether the session is in a transaction.").with_names(STATUSES);
        CONDITION = field("pgsql.condition", "Channel", Text, "The channel of a notification that the client listens for.");
        PAYLOAD = field("pgsql.text", "Payload", Text, "What the notification says.");
        SEVERITY = field("pgsql.severity", "Severity", Text, "How grave an error or a notice is. FATAL ends the session.");
        CODE = field("pgsql.code", "Code", Text, "The SQLSTATE of an error or a notice, such as 23505.");
        MESSAGE = field("pgsql.message", "Message", Text, "The error in words, which may quote values.");
        DETAIL = field("pgsql.detail", "Detail", Text, "More about the error, which may quote values.");
        HINT = field("pgsql.hint", "Hint", Text, "What the server suggests doing about the error.");
        POSITION = field("pgsql.position", "Position", Text, "The character of the statement at which the error lies.");
        WHERE = field("pgsql.where", "Context", Text, "The functions that were running when the error arose.");
        SCHEMA_NAME = field("pgsql.schema_name", "Schema", Text, "The schema that the error is about.");
        TABLE_NAME = field("pgsql.table_name", "Table", Text, "The table that the error is about.");
        COLUMN_NAME = field("pgsql.column_name", "Column", Text, "The column that the error is about.");
        CONSTRAINT_NAME = field("pgsql.constraint_name", "Constraint", Text, "The constraint that was broken.");
        FILE = field("pgsql.file", "File", Text, "The file of the server's source code that raised the error.");
        LINE = field("pgsql.line", "Line", Text, "The line in that file.");
        ROUTINE = field("pgsql.routine", "Routine", Text, "The function at that line.");
        RESPONSE_IN = field("pgsql.response_in", "Answer in frame", Dec, "The frame that begins to answer a query that starts here.").set_by_later_frames();
        REQUEST_IN = field("pgsql.request_in", "Query in frame", Dec, "The frame where this answer's query starts.");
        TIME = field("pgsql.time", "Time since the query", Seconds, "From the query's first byte to the answer's first.");
    }
}

/// A message that a frame shows. Its bytes are those that the parser kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum PostgresMessage {
    /// From the client, with the rules by which its statement is read.
    Request(Syntax),
    /// From the server, with its query's frame if it is the first of an answer.
    Answer(Option<Reply>),
}

impl PostgresMessage {
    fn is_request(&self) -> bool {
        matches!(self, PostgresMessage::Request(_))
    }

    fn type_name(&self, message: &[u8]) -> &'static str {
        let name = match *message {
            [WILL_NOT_ENCRYPT] => Some("Encryption declined"),
            [_] => Some("Encryption accepted"),
            [request::STARTUP, ..] => Opening::of(message).map(Opening::name),
            [request::PASSWORD, ..] => sasl_message_name(body(message).bytes()),
            _ => None,
        };
        let by_type = || Some(MessageType::of(self.is_request(), *message.first()?)?.name);
        name.or_else(by_type).unwrap_or("Unknown")
    }
}

/// All the client's messages of a login have one type, so only their content shows those of SASL.
fn sasl_message_name(content: &[u8]) -> Option<&'static str> {
    if content.starts_with(b"SCRAM-") {
        return Some("SASLInitialResponse message");
    }
    (content.starts_with(b"c=") && !content.ends_with(b"\0")).then_some("SASLResponse message")
}

impl Dissect for PostgresMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::PostgreSql
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let message = out.data;
        let Some(&kind) = message.first() else { return };
        let name = self.type_name(message);
        let mut out = out.read_subtree(&PGSQL, 0..message.len(), format_args!("PostgreSQL, {name}"));
        let type_len = usize::from(kind != request::STARTUP);
        out.add(&TYPE, 0..type_len, name);
        out.read(&LENGTH, type_len..type_len + 4);
        out.add_hidden(&FRONTEND, self.is_request());
        match self {
            PostgresMessage::Request(_) => {
                walk_request(kind, &mut out);
                out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
            }
            PostgresMessage::Answer(link) => {
                walk_answer(kind, &mut out);
                out.add_derived_if_some(&REQUEST_IN, link.map(|link| link.to));
                out.add_derived_if_some(&TIME, link.map(|link| link.after));
            }
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        info.push_str(self.type_name(message));
        match (self, message) {
            (PostgresMessage::Request(syntax), [request::QUERY | request::PARSE, ..]) => {
                write!(info, ": {}", sql_of(message, *syntax).summary())?;
            }
            (PostgresMessage::Answer(_), [answer::ERROR, _, ..]) => {
                write!(info, " {}", ErrorReport::parse(message).judge(Asked::Nothing))?;
            }
            _ => {}
        }
        match self {
            PostgresMessage::Answer(Some(link)) => write!(info, " ({})", duration(link.after)),
            _ => Ok(()),
        }
    }
}

/// Adds the string that comes next. Like all the walkers here, it gives `None` where the kept bytes end.
fn add_string(field: &'static Field, rest: &mut Reader, out: &mut FieldWriter) -> Option<()> {
    out.read(field, rest.nul_terminated()?.range());
    Some(())
}

fn walk_opening(out: &mut FieldWriter) -> Option<()> {
    let message = out.data;
    match Opening::of(message)? {
        Opening::Startup => {
            out.read(&VERSION_MAJOR, 4..6);
            out.read(&VERSION_MINOR, 6..8);
            for [name, value] in startup_parameters(message) {
                out.read(&PARAMETER_NAME, name.range());
                out.read(&PARAMETER_VALUE, value.range());
            }
        }
        Opening::CancelRequest => walk_key(Reader::within(message, STARTUP_HEADER_LEN..message.len()), out)?,
        Opening::SslRequest | Opening::GssRequest => {}
    }
    Some(())
}

fn walk_key(mut rest: Reader, out: &mut FieldWriter) -> Option<()> {
    out.read_next(&PID, &mut rest, 4)?;
    out.read_next(&KEY, &mut rest, 4)?;
    Some(())
}

fn walk_request(kind: u8, out: &mut FieldWriter) -> Option<()> {
    let message = out.data;
    let mut rest = body(message);
    match kind {
        request::STARTUP => walk_opening(out)?,
        request::PASSWORD => {
            let is_sasl = sasl_message_name(rest.bytes()).is_some();
            add_string(if is_sasl { &MECHANISM } else { &PASSWORD }, &mut rest, out)?;
        }
        request::QUERY => out.read(&QUERY, statement_text(message).range()),
        request::PARSE => {
            add_string(&STATEMENT, &mut rest, out)?;
            out.read(&QUERY, statement_text(message).range());
        }
        request::BIND => {
            add_string(&PORTAL, &mut rest, out)?;
            add_string(&STATEMENT, &mut rest, out)?;
            let formats = rest.u16()?;
            rest.take(2 * usize::from(formats))?;
            walk_values(rest.u16()?.into(), &mut rest, out)?;
        }
        request::EXECUTE => {
            add_string(&PORTAL, &mut rest, out)?;
            out.read_next(&RETURNS, &mut rest, 4)?;
        }
        request::DESCRIBE | request::CLOSE => {
            let field = if rest.u8()? == TARGET_STATEMENT { &STATEMENT } else { &PORTAL };
            add_string(field, &mut rest, out)?;
        }
        request::COPY_DATA => out.read(&COPY_DATA, rest.range()),
        request::COPY_FAIL => add_string(&COPY_ERROR, &mut rest, out)?,
        _ => {}
    }
    Some(())
}

fn walk_answer(kind: u8, out: &mut FieldWriter) -> Option<()> {
    let mut rest = body(out.data);
    match kind {
        answer::AUTHENTICATION => match out.read_next(&AUTHTYPE, &mut rest, 4)? {
            MD5 => out.read(&SALT, rest.range()),
            SASL => {
                while let Some(mechanism) = rest.nul_terminated().filter(|name| !name.is_empty()) {
                    out.read(&MECHANISM, mechanism.range());
                }
            }
            _ => {}
        },
        answer::PARAMETER_STATUS => {
            add_string(&PARAMETER_NAME, &mut rest, out)?;
            add_string(&PARAMETER_VALUE, &mut rest, out)?;
        }
        answer::BACKEND_KEY => walk_key(rest, out)?,
        answer::READY => out.read(&STATUS, rest.take(1)?.range()),
        answer::ROW_DESCRIPTION => {
            for _ in 0..out.read_next(&FIELD_COUNT, &mut rest, 2)? {
                walk_column(&mut rest, out)?;
            }
        }
        answer::DATA_ROW => walk_values(out.read_next(&FIELD_COUNT, &mut rest, 2)?, &mut rest, out)?,
        answer::COMMAND_COMPLETE => add_string(&TAG, &mut rest, out)?,
        answer::COPY_DATA => out.read(&COPY_DATA, rest.range()),
        answer::NOTIFICATION => {
            out.read_next(&PID, &mut rest, 4)?;
            add_string(&CONDITION, &mut rest, out)?;
            add_string(&PAYLOAD, &mut rest, out)?;
        }
        answer::ERROR | answer::NOTICE => walk_error(out),
        _ => {}
    }
    Some(())
}

fn walk_column(rest: &mut Reader, out: &mut FieldWriter) -> Option<()> {
    const SIZE_AND_MODIFIER_LEN: usize = 6;
    add_string(&COLUMN, rest, out)?;
    out.read_next(&TABLE_OID, rest, 4)?;
    out.read_next(&COLUMN_INDEX, rest, 2)?;
    out.read_next(&TYPE_OID, rest, 4)?;
    rest.take(SIZE_AND_MODIFIER_LEN)?;
    out.read_next(&FORMAT, rest, 2)?;
    Some(())
}

fn walk_values(count: u64, rest: &mut Reader, out: &mut FieldWriter) -> Option<()> {
    for _ in 0..count {
        let start = rest.position();
        let len = rest.u32()? as i32;
        out.add(&VALUE_LENGTH, start..rest.position(), i64::from(len));
        if len > 0 {
            out.read(&VALUE, rest.take_up_to(len as usize).range());
        }
    }
    Some(())
}

fn walk_error(out: &mut FieldWriter) {
    for (kind, part) in error_parts(out.data) {
        let field = match kind {
            b'S' => &SEVERITY,
            b'C' => &CODE,
            b'M' => &MESSAGE,
            b'D' => &DETAIL,
            b'H' => &HINT,
            b'P' => &POSITION,
            b'W' => &WHERE,
            b's' => &SCHEMA_NAME,
            b't' => &TABLE_NAME,
            b'c' => &COLUMN_NAME,
            b'n' => &CONSTRAINT_NAME,
            b'F' => &FILE,
            b'L' => &LINE,
            b'R' => &ROUTINE,
            _ => continue,
        };
        out.read(field, part.range());
    }
}
