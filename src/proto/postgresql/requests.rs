//! Gathers a PostgreSQL client's messages into queries, and names each by its statement.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::message::{Opening, TARGET_STATEMENT, body, request, sql_of, startup_parameters};
use super::session::{Progress, Session, Stage};
use crate::decode::reader::Reader;
use crate::proto::StreamContext;
use crate::proto::parser::Parsed;
use crate::proto::query::{LOGIN, Phase, WireMessage};

/// The server keeps this much of a statement's name.
const MAX_NAME_LEN: usize = 63;

/// The number under which a statement or a portal is remembered.
fn key_of(name: &[u8]) -> u64 {
    FixedState::default().hash_one(name)
}

/// Reads the name of a statement or a portal. `None` if it was not captured.
fn read_name<'a>(rest: &mut Reader<'a>) -> Option<&'a [u8]> {
    rest.nul_terminated().map(|name| name.bytes())
}

/// What stands for a statement whose Parse the capture lacks. A name that is no plain word may be the statement itself.
fn uncaptured_statement(name: Option<&[u8]>) -> Arc<str> {
    let is_word = |name: &&[u8]| {
        (1..=MAX_NAME_LEN).contains(&name.len())
            && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    match name.filter(is_word) {
        Some(name) => format!("EXECUTE {} (statement not captured)", name.escape_ascii()).into(),
        None => "EXECUTE (statement not captured)".into(),
    }
}

impl Session {
    pub(super) fn apply_request(
        &mut self,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let bytes = &message.kept.bytes;
        let Some(&kind) = bytes.first() else { return };
        if kind == request::STARTUP {
            return self.on_opening(message, cx, parsed);
        }
        if self.phase == Phase::Negotiating {
            self.phase = Phase::Queries;
        }
        match kind {
            request::QUERY => {
                let statement = self.read_statement(bytes);
                self.open_simple(statement, message, cx, parsed);
            }
            request::FUNCTION_CALL => self.open_simple("(function call)".into(), message, cx, parsed),
            request::PARSE => self.on_parse(message, cx, parsed),
            request::BIND => self.on_bind(message, cx, parsed),
            request::EXECUTE => self.on_execute(message, cx, parsed),
            request::DESCRIBE => self.add_extended("(describe)", message, cx, parsed),
            request::CLOSE => {
                self.forget(body(bytes));
                self.add_extended("(close)", message, cx, parsed);
            }
            request::FLUSH => self.flush(message),
            request::SYNC => self.on_sync(message, cx, parsed),
            request::PASSWORD | request::COPY_DATA | request::COPY_DONE | request::COPY_FAIL => {
                if let Some(query) = self.pending.newest().filter(|query| query.error.is_none()) {
                    query.on_request(&message.extent);
                    query.is_clients_turn = kind == request::COPY_DATA;
                }
            }
            _ => {}
        }
    }

    fn on_opening(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let bytes = &message.kept.bytes;
        let stage = match Opening::of(bytes) {
            Some(Opening::SslRequest | Opening::GssRequest) => Stage::Encryption,
            Some(Opening::Startup) => {
                let names_check = |[name, value]: [Reader; 2]| {
                    name.bytes() == b"application_name" && value.bytes() == b"pg_isready"
                };
                Stage::Login { is_readiness_check: startup_parameters(bytes).any(names_check) }
            }
            Some(Opening::CancelRequest) | None => {
                self.phase = Phase::Queries;
                return;
            }
        };
        // The capture may have missed the answer to an earlier request for encryption.
        if self.awaits_encryption_answer {
            self.pending.forget_oldest();
        }
        self.awaits_encryption_answer = stage == Stage::Encryption;
        self.phase = if stage == Stage::Encryption { Phase::Negotiating } else { Phase::Queries };
        self.pending.open(Progress::flushed(stage), Some(LOGIN.into()), message, cx, parsed);
    }

    /// The statement in a Query or a Parse, with its literals hidden.
    fn read_statement(&mut self, message: &[u8]) -> Arc<str> {
        let statement = sql_of(message, self.syntax).hide_literals();
        // Some drivers close their statements in SQL.
        if let Some(name) = statement.strip_prefix("DEALLOCATE ") {
            self.statements.remove(key_of(name.trim_matches('"').as_bytes()));
        }
        statement.into()
    }

    fn open_simple(
        &mut self,
        command: Arc<str>,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        self.flush(message);
        self.pending.open(Progress::flushed(Stage::Synced), Some(command), message, cx, parsed);
    }

    fn on_parse(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let bytes = &message.kept.bytes;
        let statement = self.read_statement(bytes);
        let key = read_name(&mut body(bytes)).map(key_of);
        if let Some(key) = key {
            self.statements.insert(key, statement.clone());
        }
        self.add_with_statement(statement, None, message, cx, parsed);
        if let Some(query) = self.pending.newest() {
            query.state.prepared = key;
        }
    }

    fn on_bind(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let mut rest = body(&message.kept.bytes);
        let portal = read_name(&mut rest);
        let name = read_name(&mut rest);
        let key = name.map(key_of);
        let known = key.and_then(|key| self.statements.get(key));
        let statement = known.unwrap_or_else(|| uncaptured_statement(name));
        match portal {
            Some([]) | None => self.unnamed_portal = Some(statement.clone()),
            Some(portal) => self.named_portals.insert(key_of(portal), statement.clone()),
        }
        self.add_with_statement(statement, key, message, cx, parsed);
    }

    fn on_execute(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let known = match read_name(&mut body(&message.kept.bytes)) {
            Some([]) | None => self.unnamed_portal.clone(),
            Some(portal) => self.named_portals.get(key_of(portal)),
        };
        self.add_with_statement(
            known.unwrap_or_else(|| uncaptured_statement(None)),
            None,
            message,
            cx,
            parsed,
        );
        self.end_building();
    }

    /// Forgets the statement or the portal that a Close names.
    fn forget(&mut self, mut close: Reader) {
        let names =
            if close.u8() == Some(TARGET_STATEMENT) { &mut self.statements } else { &mut self.named_portals };
        if let Some(name) = read_name(&mut close) {
            names.remove(key_of(name));
        }
    }

    /// Adds a message that names its query. A statement that was just parsed is a query of its own, unless the
    /// message has its key as `used_statement`.
    fn add_with_statement(
        &mut self,
        statement: Arc<str>,
        used_statement: Option<u64>,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let prepared = self.pending.newest().and_then(|query| query.state.prepared);
        if prepared.is_some() && prepared != used_statement {
            self.end_building();
        }
        self.add_to_building(message, cx, parsed);
        self.pending.name_newest(statement);
        if let Some(query) = self.pending.newest() {
            query.is_housekeeping = false;
            query.state.prepared = None;
        }
    }

    /// Adds a message that is housekeeping called `name`, unless it is a part of a query.
    fn add_extended(
        &mut self,
        name: &str,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        self.add_to_building(message, cx, parsed);
        if let Some(query) = self.pending.newest().filter(|query| query.command.is_none()) {
            query.command = Some(name.into());
            query.is_housekeeping = true;
        }
    }

    /// Adds a message that will get one reply to the query that is being built, or to a new one.
    fn add_to_building(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.latest_request = Some(message.extent.clone());
        if let Some(query) = self.pending.newest().filter(|query| query.state.stage == Stage::Building) {
            query.on_request(&message.extent);
            query.state.replies_due = query.state.replies_due.saturating_add(1);
            return;
        }
        let progress = Progress { stage: Stage::Building, replies_due: 1, is_flushed: false, prepared: None };
        self.pending.open(progress, None, message, cx, parsed);
        if let Some(query) = self.pending.newest() {
            query.is_clients_turn = true;
        }
    }

    /// The query that is being built, if there is one, has all its messages.
    fn end_building(&mut self) {
        let Some(query) = self.pending.newest().filter(|query| query.state.stage == Stage::Building) else {
            return;
        };
        query.state.stage = Stage::Sent;
        if query.state.prepared.take().is_some() {
            query.command = query.command.as_ref().map(|statement| format!("PREPARE {statement}").into());
        }
    }

    /// `message` makes the server send the replies to all that came before it.
    fn flush(&mut self, message: &WireMessage) {
        self.end_building();
        for query in self.pending.newest_first().take_while(|query| !query.state.is_flushed) {
            query.state.is_flushed = true;
            query.is_clients_turn = false;
            query.wait_from(&message.extent);
        }
    }

    fn on_sync(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.flush(message);
        if let Some(query) = self.pending.newest().filter(|query| query.state.stage == Stage::Sent) {
            // In the middle of COPY's data, a Sync is ignored.
            if !query.is_clients_turn {
                query.state.stage = Stage::Synced;
            }
            return;
        }
        self.pending.open(Progress::flushed(Stage::Synced), Some("(sync)".into()), message, cx, parsed);
        if let Some(query) = self.pending.newest() {
            query.is_housekeeping = true;
        }
    }
}
