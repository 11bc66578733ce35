//! MySQL's fields and summary lines.

use serde::{Deserialize, Serialize};

use super::command;
use super::errors::{self, Asked};
use super::packet::{HEADER_LEN, Packet, Role, capability, read_number, read_packed, read_string, status};
use super::probe::SSL_REQUEST_LEN;
use crate::base::text::duration;
use crate::decode::reader::Reader;
use crate::proto::query::sql::Syntax;
use crate::proto::{AppProtocol, Dissect, MessageContext, Reply};
use crate::walker::prelude::*;

fields! {
    ALL {
        MYSQL = field("mysql", "MySQL", Protocol, "Sends SQL to a MySQL or MariaDB database, which answers in order.");
        PACKET_LENGTH = field("mysql.packet_length", "Length", Dec, "Bytes in the packet after its header.");
        PACKET_NUMBER = field("mysql.packet_number", "Packet number", Dec, "Counts the packets of one command and its answer, from 0.");
        PROTOCOL = field("mysql.protocol", "Protocol", Dec, "The protocol's version, which is 10.");
        VERSION = field("mysql.version", "Version", Text, "The server's own version.");
        THREAD_ID = field("mysql.thread_id", "Thread", Dec, "The number by which the server knows the session, as in KILL.");
        SERVER_CAPS = field("mysql.caps.server", "Server's capabilities", Hex(4), "The first 16 flags for what the server can do.");
        SERVER_EXTCAPS = field("mysql.extcaps.server", "Server's further capabilities", Hex(4), "The other 16 flags for what the server can do.");
        CLIENT_CAPS = field("mysql.caps.client", "Client's capabilities", Hex(4), "The first 16 flags for what the client asks for.");
        CLIENT_EXTCAPS = field("mysql.extcaps.client", "Client's further capabilities", Hex(4), "The other 16 flags for what the client asks for.");
        CAN_COMPRESS = field("mysql.caps.cp", "Compression with zlib", Bool, "Packets after the login may be compressed with zlib.").nested();
        CAN_USE_TLS = field("mysql.caps.sl", "TLS", Bool, "The connection may switch to TLS before the login.").nested();
        DEPRECATES_EOF = field("mysql.caps.deprecate_eof", "OK in place of EOF", Bool, "Results may end with an OK, and have no EOF packets.").nested();
        CAN_USE_ZSTD = field("mysql.caps.compress_zsd", "Compression with zstd", Bool, "Packets after the login may be compressed with zstd.").nested();
        HAS_ATTRIBUTES = field("mysql.caps.query_attrs", "Query attributes", Bool, "A query may carry named values before its SQL.").nested();
        AUTH_PLUGIN = field("mysql.auth_plugin", "Server's way of logging in", Text, "How the server expects the password to be proved.");
        MAX_PACKET = field("mysql.max_packet", "Largest packet", Dec, "The largest command that the client may send.");
        USER = field("mysql.user", "User", Text, "The account that the client logs in to.");
        PASSWORD = field("mysql.passwd", "Password", Bytes, "The proof of the password, which is usually a hash.");
        SCHEMA = field("mysql.schema", "Database", Text, "The database that the client wants to use.");
        CLIENT_AUTH_PLUGIN = field("mysql.client_auth_plugin", "Client's way of logging in", Text, "How the client has proved its password.");
        AUTH_SWITCH = field("mysql.auth_switch_request.name", "Other way of logging in", Text, "How the server wants the password to be proved instead.");
        COMMAND = field("mysql.command", "Command", Dec, "What the client wants done.").with_names(command::NAMES);
        QUERY = field("mysql.query", "Statement", Text, "The SQL as it was sent, up to 64 KiB.");
        TABLE_NAME = field("mysql.table_name", "Table", Text, "The table whose columns the client asks for.");
        STATEMENT_ID = field("mysql.stmt_id", "Statement id", Dec, "The number that the server gave to a prepared statement.");
        NUM_PARAMS = field("mysql.num_params", "Parameters", Dec, "How many values a prepared statement takes.");
        NUM_FIELDS = field("mysql.num_fields", "Columns", Dec, "How many columns the result has.");
        FIELD_DB = field("mysql.field.db", "Column's database", Text, "The database that a column of the result is from.");
        FIELD_TABLE = field("mysql.field.table", "Column's table", Text, "The table that a column of the result is from.");
        FIELD_NAME = field("mysql.field.name", "Column name", Text, "A column of the result.");
        RESPONSE_CODE = field("mysql.response_code", "Response code", Hex(2), "0x00 for OK, 0xfe for the end of a list, and 0xff for an error.");
        AFFECTED_ROWS = field("mysql.affected_rows", "Affected rows", Dec, "How many rows the statement changed.");
        INSERT_ID = field("mysql.insert_id", "Last insert id", Dec, "The value that an AUTO_INCREMENT column was given.");
        SERVER_STATUS = field("mysql.server_status", "Server status", Hex(4), "Flags for the state of the session.");
        IN_TRANSACTION = field("mysql.stat.it", "In a transaction", Bool, "The session is in a transaction.").nested();
        MORE_RESULTS = field("mysql.stat.mr", "More results", Bool, "Another result of the same query follows.").nested();
        NO_INDEX_USED = field("mysql.stat.ni", "No index used", Bool, "The server read a whole table to answer.").nested();
        WARNINGS = field("mysql.warnings", "Warnings", Dec, "How many warnings the statement raised.");
        ERROR_CODE = field("mysql.error_code", "Error code", Dec, "The number of an error, such as 1062. MariaDB reports progress with 65535.");
        SQLSTATE = field("mysql.sqlstate", "SQLSTATE", Text, "The standard's code for the kind of error.");
        ERROR_MESSAGE = field("mysql.error.message", "Error message", Text, "The error in words, which may quote values.");
        PAYLOAD = field("mysql.payload", "Payload", Bytes, "The start of a row, a file or other data, up to 1,020 bytes.");
        RESPONSE_IN = field("mysql.response_in", "Answer in frame", Dec, "The frame that begins to answer a command that starts here.").set_by_later_frames();
        REQUEST_IN = field("mysql.request_in", "Command in frame", Dec, "The frame where this answer's command starts.");
        TIME = field("mysql.time", "Time since the command", Seconds, "From the command's first byte to the answer's first.");
    }
}

/// A flag's field, and its bit in a field of 16.
type Flag = (&'static Field, u64);

static CAPS_FLAGS: &[Flag] = &[(&CAN_COMPRESS, capability::COMPRESS), (&CAN_USE_TLS, capability::SSL)];
static EXTCAPS_FLAGS: &[Flag] = &[
    (&DEPRECATES_EOF, capability::DEPRECATE_EOF >> 16),
    (&CAN_USE_ZSTD, capability::ZSTD >> 16),
    (&HAS_ATTRIBUTES, capability::QUERY_ATTRIBUTES >> 16),
];
static STATUS_FLAGS: &[Flag] = &[
    (&IN_TRANSACTION, status::IN_TRANSACTION),
    (&MORE_RESULTS, status::MORE_RESULTS),
    (&NO_INDEX_USED, status::NO_INDEX_USED),
];

/// A packet that a frame shows. Its bytes are those that the parser kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MySqlMessage {
    pub(super) role: Role,
    /// The rules by which its statement is read.
    pub(super) syntax: Syntax,
    /// For the first packet of an answer, its command's frame and the time since then.
    pub(super) link: Option<Reply>,
}

impl MySqlMessage {
    fn title(&self, packet: Packet) -> &'static str {
        let compresses = || packet.client_capabilities() & (capability::COMPRESS | capability::ZSTD) != 0;
        match self.role {
            Role::Greeting => "Greeting",
            Role::SslRequest => "SSL request",
            Role::Login if compresses() => "Login with compression",
            Role::Login => "Login",
            Role::AuthSwitch => "Authentication switch",
            Role::AuthData => "Authentication data",
            Role::Command => command::name(packet).unwrap_or("Other command"),
            Role::Ok => "OK",
            Role::Error => "Error",
            Role::Eof => "EOF",
            Role::PrepareOk => "Statement prepared",
            Role::ColumnCount => "Result",
            Role::Column => "Column",
            Role::Row => "Row",
            Role::FileRequest => "Request for a file",
            Role::FileData => "File data",
            Role::Progress => "Progress",
            Role::Continuation => "Continuation",
            Role::Other => "Data",
        }
    }
}

impl Dissect for MySqlMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::MySql
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let bytes = out.data;
        let Some(packet) = Packet::parse(bytes) else { return };
        let mut out = out.read_subtree(&MYSQL, 0..bytes.len(), format_args!("MySQL, {}", self.title(packet)));
        out.add(&PACKET_LENGTH, 0..3, packet.len);
        out.add(&PACKET_NUMBER, 3..HEADER_LEN, packet.sequence);
        walk_payload(self.role, packet, &mut out);
        if matches!(self.role, Role::Login | Role::Command) {
            out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
        }
        out.add_derived_if_some(&REQUEST_IN, self.link.map(|link| link.to));
        out.add_derived_if_some(&TIME, self.link.map(|link| link.after));
    }

    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result {
        let Some(packet) = Packet::parse(bytes) else { return Ok(()) };
        info.push_str(self.title(packet));
        match (self.role, packet.first_byte()) {
            (Role::Command, Some(command::QUERY | command::PREPARE)) => {
                write!(info, ": {}", command::sql_of(packet, self.syntax).summary())?;
            }
            (Role::Error, _) => write!(info, " {}", errors::judge(packet, Asked::Nothing))?,
            _ => {}
        }
        match self.link {
            Some(link) => write!(info, " ({})", duration(link.after)),
            None => Ok(()),
        }
    }
}

/// Adds the number that comes next. Like all the walkers here, it gives `None` where the kept bytes end.
fn add_number(field: &'static Field, width: usize, rest: &mut Reader, out: &mut FieldWriter) -> Option<u64> {
    let start = rest.position();
    let value = read_number(rest, width)?;
    out.add(field, start..rest.position(), value);
    Some(value)
}

fn add_packed(field: &'static Field, rest: &mut Reader, out: &mut FieldWriter) -> Option<()> {
    let start = rest.position();
    let value = read_packed(rest)?;
    out.add(field, start..rest.position(), value);
    Some(())
}

fn add_flags(field: &'static Field, flags: &[Flag], rest: &mut Reader, out: &mut FieldWriter) -> Option<()> {
    let start = rest.position();
    let value = add_number(field, 2, rest, out)?;
    for &(flag, bit) in flags {
        out.add(flag, start..rest.position(), value & bit != 0);
    }
    Some(())
}

fn walk_payload(role: Role, packet: Packet, out: &mut FieldWriter) -> Option<()> {
    let mut rest = packet.payload;
    match role {
        Role::Greeting => walk_greeting(rest, out)?,
        Role::SslRequest | Role::Login => walk_login(packet, out)?,
        Role::AuthSwitch => out.read(&AUTH_SWITCH, packet.body().nul_terminated()?.range()),
        Role::Command => walk_command(packet, out)?,
        Role::Ok | Role::Eof => walk_ok(packet, out)?,
        Role::Error => {
            add_number(&RESPONSE_CODE, 1, &mut rest, out)?;
            add_number(&ERROR_CODE, 2, &mut rest, out)?;
            if rest.bytes().starts_with(b"#") {
                rest.take(1)?;
                out.read(&SQLSTATE, rest.take(5)?.range());
            }
            out.read(&ERROR_MESSAGE, rest.range());
        }
        Role::Progress => _ = add_number(&ERROR_CODE, 2, &mut packet.body(), out)?,
        Role::PrepareOk => {
            add_number(&RESPONSE_CODE, 1, &mut rest, out)?;
            add_number(&STATEMENT_ID, 4, &mut rest, out)?;
            add_number(&NUM_FIELDS, 2, &mut rest, out)?;
            add_number(&NUM_PARAMS, 2, &mut rest, out)?;
        }
        Role::ColumnCount => add_packed(&NUM_FIELDS, &mut rest, out)?,
        Role::Column => {
            let _catalog = read_string(&mut rest)?;
            out.read(&FIELD_DB, read_string(&mut rest)?.range());
            out.read(&FIELD_TABLE, read_string(&mut rest)?.range());
            let _original_table = read_string(&mut rest)?;
            out.read(&FIELD_NAME, read_string(&mut rest)?.range());
        }
        _ if rest.is_empty() => {}
        _ => out.read(&PAYLOAD, rest.range()),
    }
    Some(())
}

fn walk_greeting(mut rest: Reader, out: &mut FieldWriter) -> Option<()> {
    const SALT_AND_FILLER_LEN: usize = 9;
    const RESERVED_LEN: usize = 10;
    add_number(&PROTOCOL, 1, &mut rest, out)?;
    out.read(&VERSION, rest.nul_terminated()?.range());
    add_number(&THREAD_ID, 4, &mut rest, out)?;
    rest.take(SALT_AND_FILLER_LEN)?;
    add_flags(&SERVER_CAPS, CAPS_FLAGS, &mut rest, out)?;
    let _character_set = rest.u8()?;
    add_flags(&SERVER_STATUS, STATUS_FLAGS, &mut rest, out)?;
    add_flags(&SERVER_EXTCAPS, EXTCAPS_FLAGS, &mut rest, out)?;
    let _salt_len = rest.u8()?;
    rest.take(RESERVED_LEN)?;
    let _more_salt = rest.nul_terminated()?;
    out.read(&AUTH_PLUGIN, rest.nul_terminated()?.range());
    Some(())
}

fn walk_login(packet: Packet, out: &mut FieldWriter) -> Option<()> {
    let has = |flag| packet.client_capabilities() & flag != 0;
    let mut rest = packet.payload;
    add_flags(&CLIENT_CAPS, CAPS_FLAGS, &mut rest, out)?;
    if !has(capability::PROTOCOL_41) {
        add_number(&MAX_PACKET, 3, &mut rest, out)?;
        out.read(&USER, rest.nul_terminated()?.range());
        return Some(());
    }
    add_flags(&CLIENT_EXTCAPS, EXTCAPS_FLAGS, &mut rest, out)?;
    add_number(&MAX_PACKET, 4, &mut rest, out)?;
    rest.take(HEADER_LEN + SSL_REQUEST_LEN - rest.position())?;
    out.read(&USER, rest.nul_terminated()?.range());
    out.read(&PASSWORD, read_string(&mut rest)?.range());
    if has(capability::CONNECT_WITH_DB) {
        out.read(&SCHEMA, rest.nul_terminated()?.range());
    }
    if has(capability::PLUGIN_AUTH) {
        out.read(&CLIENT_AUTH_PLUGIN, rest.nul_terminated()?.range());
    }
    Some(())
}

fn walk_command(packet: Packet, out: &mut FieldWriter) -> Option<()> {
    let mut rest = packet.payload;
    match add_number(&COMMAND, 1, &mut rest, out)? as u8 {
        command::QUERY | command::PREPARE => out.read(&QUERY, command::statement_text(packet)?.range()),
        command::INIT_DB => out.read(&SCHEMA, rest.range()),
        command::FIELD_LIST => out.read(&TABLE_NAME, rest.nul_terminated()?.range()),
        command::CHANGE_USER => out.read(&USER, rest.nul_terminated()?.range()),
        command::EXECUTE..=command::RESET_STATEMENT | command::FETCH | command::BULK_EXECUTE => {
            add_number(&STATEMENT_ID, 4, &mut rest, out)?;
        }
        _ => {}
    }
    Some(())
}

/// Walks an OK or an EOF, which have their status and their warnings in opposite orders.
fn walk_ok(packet: Packet, out: &mut FieldWriter) -> Option<()> {
    let mut rest = packet.payload;
    add_number(&RESPONSE_CODE, 1, &mut rest, out)?;
    if packet.is_eof() {
        add_number(&WARNINGS, 2, &mut rest, out)?;
        return add_flags(&SERVER_STATUS, STATUS_FLAGS, &mut rest, out);
    }
    add_packed(&AFFECTED_ROWS, &mut rest, out)?;
    add_packed(&INSERT_ID, &mut rest, out)?;
    add_flags(&SERVER_STATUS, STATUS_FLAGS, &mut rest, out)?;
    add_number(&WARNINGS, 2, &mut rest, out)?;
    Some(())
}
