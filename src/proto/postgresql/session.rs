//! The state of a PostgreSQL connection, and what the server's messages do to its queries.
//!
//! A login and a simple query end at ReadyForQuery. In the extended protocol a query is an Execute with the messages
//! that lead up to it, and each of those has one reply. If a Sync follows at once, the query runs on to that Sync's
//! ReadyForQuery, since the commit may take time, or fail.

use std::sync::Arc;

use super::errors::{Asked, ErrorReport};
use super::fields::PostgresMessage;
use super::message::{
    HEADER_LEN, WILL_NOT_ENCRYPT, WILL_USE_GSSAPI, WILL_USE_TLS, answer, body, message_len, request,
};
use super::probe;
use crate::flow::stream::Chunk;
use crate::proto::parser::Parsed;
use crate::proto::query::sql::{KEPT_STATEMENT_BYTES, Syntax, cut_at_quoted_column};
use crate::proto::query::{
    ErrorClass, Foothold, LOGIN, Layout, Pending, Phase, Prepared, SqlProtocol, WireMessage,
};
use crate::proto::transaction::Outcome;
use crate::proto::{AppProtocol, Extent, Reply, StreamContext};

/// How much is kept of a message that holds no statement.
const KEPT_BYTES: u64 = 1024;
/// The codes of Authentication after which the server goes on without the client.
const AUTHENTICATED: u32 = 0;
const SASL_FINAL: u32 = 12;
/// The status in ReadyForQuery outside a transaction.
const IDLE: u8 = b'I';
const UNDEFINED_COLUMN: &str = "42703";

/// How much of a query the client has sent, and so what will end it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It has asked for encryption, and ends if that is answered.
    Encryption,
    Login {
        is_readiness_check: bool,
    },
    /// More of its messages may follow.
    Building,
    /// It ends with the reply to its last message.
    Sent,
    /// It ends with ReadyForQuery.
    Synced,
}

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub stage: Stage,
    /// How many of its extended messages have had no reply.
    pub replies_due: u32,
    /// The server has been told to send its replies. Until then it may keep them in its buffer.
    pub is_flushed: bool,
    /// The key of the statement that it has parsed, and has not gone on to use.
    pub prepared: Option<u64>,
}

impl Progress {
    /// Of a request that the server answers without being told to.
    pub(super) fn flushed(stage: Stage) -> Progress {
        Progress { stage, replies_due: 0, is_flushed: true, prepared: None }
    }
}

#[derive(Clone)]
pub(super) struct Session {
    pub pending: Pending<Progress>,
    pub phase: Phase,
    pub syntax: Syntax,
    pub statements: Prepared,
    /// A portal is a statement with its parameters. Most clients use only the unnamed one.
    pub unnamed_portal: Option<Arc<str>>,
    pub named_portals: Prepared,
    /// The client's latest message of the extended protocol.
    pub latest_request: Option<Extent>,
    pub awaits_encryption_answer: bool,
    /// After an error, the server discards messages up to the next Sync.
    is_skipping: bool,
}

impl SqlProtocol for Session {
    type Progress = Progress;
    const PROTOCOL: AppProtocol = AppProtocol::PostgreSql;

    fn new(pending: Pending<Progress>, phase: Phase) -> Session {
        Session {
            pending,
            phase,
            syntax: Syntax::POSTGRESQL,
            statements: Prepared::default(),
            unnamed_portal: None,
            named_portals: Prepared::default(),
            latest_request: None,
            awaits_encryption_answer: false,
            is_skipping: false,
        }
    }

    fn pending(&mut self) -> &mut Pending<Progress> {
        &mut self.pending
    }

    fn phase(&self) -> Phase {
        self.phase
    }

    fn memory_bytes(&self) -> usize {
        self.pending.memory_bytes() + self.statements.memory_bytes() + self.named_portals.memory_bytes()
    }

    fn header_len(&self, is_request: bool, first_byte: Option<u8>) -> usize {
        let could_be_answer = matches!(first_byte, Some(WILL_USE_TLS | WILL_USE_GSSAPI | WILL_NOT_ENCRYPT));
        if self.awaits_encryption_answer && !is_request && could_be_answer { 1 } else { HEADER_LEN }
    }

    fn layout(&self, is_request: bool, header: &[u8]) -> Option<Layout> {
        let len = if header.len() == 1 { 1 } else { message_len(is_request, header)? };
        let has_statement = is_request && matches!(header[0], request::QUERY | request::PARSE);
        Some(Layout {
            len: len as u64,
            kept_len: if has_statement { KEPT_STATEMENT_BYTES } else { KEPT_BYTES },
        })
    }

    fn starts_request(bytes: &[u8]) -> bool {
        probe::starts_request(bytes)
    }

    fn find_foothold(chunk: &Chunk) -> Option<Foothold> {
        probe::find_foothold(chunk)
    }

    fn is_request_unfinished(&mut self) -> bool {
        self.pending.newest().is_some_and(|query| query.is_clients_turn || !query.state.is_flushed)
    }

    fn after_unread_request(&mut self) -> Progress {
        Progress::flushed(Stage::Synced)
    }

    fn after_unread_answer() -> Progress {
        Progress::flushed(Stage::Synced)
    }

    fn on_request(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        cx.events.add_message(PostgresMessage::Request(self.syntax), &message.kept);
        self.apply_request(message, cx, parsed);
    }

    fn on_answer(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        self.awaits_encryption_answer = false;
        let mut link = None;
        match *message.kept.bytes {
            [choice] => {
                self.pending.forget_oldest();
                if choice == WILL_USE_GSSAPI {
                    self.phase = Phase::Opaque;
                }
            }
            // These may come at any time, and answer nothing.
            [answer::NOTICE | answer::NOTIFICATION, ..] => {}
            [answer::PARAMETER_STATUS, ..] => self.on_parameter(&message.kept.bytes),
            [kind, ..] => link = self.on_reply(kind, message, cx, parsed),
            [] => {}
        }
        cx.events.add_message(PostgresMessage::Answer(link), &message.kept);
    }
}

impl Session {
    fn on_parameter(&mut self, message: &[u8]) {
        if let Some(value) = body(message).bytes().strip_prefix(b"standard_conforming_strings\0") {
            self.syntax.has_backslash_escapes = value == b"off\0";
        }
    }

    /// Gives a message to the query that it answers.
    fn on_reply(
        &mut self,
        kind: u8,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Option<Reply> {
        if kind == answer::READY || self.phase == Phase::Negotiating {
            self.phase = Phase::Queries;
        }
        self.finish_if_answered(parsed);
        if kind == answer::READY && self.pass_over_to_sync(message, parsed) {
            return None;
        }
        let Some(query) = self.pending.awaiting(message, parsed).filter(|_| !self.is_skipping) else {
            if kind == answer::ERROR {
                self.on_lone_error(message, parsed);
            }
            return None;
        };
        // With no Flush or Sync, the server answers only once later messages have filled its buffer.
        if !query.state.is_flushed
            && let Some(latest) = &self.latest_request
        {
            query.wait_from(latest);
        }
        let link = self.pending.on_answer(message, cx);
        self.advance_oldest(kind, &message.kept.bytes, parsed);
        link
    }

    /// Takes the oldest query on by a reply of the type `kind`.
    fn advance_oldest(&mut self, kind: u8, message: &[u8], parsed: &mut Parsed) {
        let Some(query) = self.pending.oldest() else { return };
        match kind {
            answer::AUTHENTICATION => {
                query.is_clients_turn = !matches!(body(message).u32(), Some(AUTHENTICATED | SASL_FINAL));
            }
            answer::PARSE_COMPLETE
            | answer::BIND_COMPLETE
            | answer::CLOSE_COMPLETE
            | answer::ROW_DESCRIPTION
            | answer::NO_DATA
            | answer::COMMAND_COMPLETE
            | answer::EMPTY_QUERY
            | answer::PORTAL_SUSPENDED => {
                query.state.replies_due = query.state.replies_due.saturating_sub(1);
                self.finish_if_answered(parsed);
            }
            answer::COPY_IN => {
                query.is_clients_turn = true;
                // The server ignores the Sync that followed the Execute, and the client sends another after its data.
                if query.state.replies_due > 0 {
                    query.state.stage = Stage::Sent;
                }
            }
            answer::COPY_BOTH => {
                self.phase = Phase::Streaming;
                self.pending.finish_with_stream(parsed);
            }
            answer::ERROR => self.on_error(ErrorReport::parse(message), parsed),
            answer::READY => {
                self.pending.finish_oldest(parsed);
                // Portals last only as long as their transaction.
                if body(message).u8() == Some(IDLE) && self.pending.len() == 0 {
                    self.named_portals = Prepared::default();
                }
            }
            _ => {}
        }
    }

    /// Reports the oldest query if it has no Sync of its own, and each of its messages has had its reply.
    fn finish_if_answered(&mut self, parsed: &mut Parsed) {
        if self
            .pending
            .oldest()
            .is_some_and(|query| query.state.stage == Stage::Sent && query.state.replies_due == 0)
        {
            self.pending.finish_oldest(parsed);
        }
    }

    /// At ReadyForQuery, ends the queries before the Sync that it answers. Returns whether that Sync's own query was
    /// discarded with them.
    fn pass_over_to_sync(&mut self, ready: &WireMessage, parsed: &mut Parsed) -> bool {
        let was_skipping = std::mem::take(&mut self.is_skipping);
        let outcome = if was_skipping { Outcome::Cancelled } else { Outcome::Unknown };
        while let Some(query) = self.pending.awaiting(ready, parsed) {
            let has_sync = !matches!(query.state.stage, Stage::Building | Stage::Sent);
            if has_sync && !was_skipping {
                break;
            }
            self.pending.end_oldest(outcome, parsed);
            if has_sync {
                break;
            }
        }
        was_skipping
    }

    fn on_error(&mut self, report: ErrorReport, parsed: &mut Parsed) {
        let Some(query) = self.pending.oldest() else { return };
        let stage = query.state.stage;
        let asked = match stage {
            Stage::Login { is_readiness_check: true } => Asked::ReadinessCheck,
            Stage::Login { .. } | Stage::Encryption => Asked::Login,
            Stage::Building | Stage::Sent | Stage::Synced => Asked::Query,
        };
        let error = query.error.get_or_insert_with(|| report.judge(asked));
        if error.code == UNDEFINED_COLUMN
            && let Some(shorter) = query.command.as_deref().and_then(cut_at_quoted_column)
        {
            query.command = Some(shorter.into());
        }
        if report.is_fatal || asked != Asked::Query {
            self.pending.finish_oldest(parsed);
            self.pending.give_up_all(parsed);
        } else if stage != Stage::Synced {
            self.pending.finish_oldest(parsed);
            self.is_skipping = true;
        }
    }

    fn on_lone_error(&mut self, message: &WireMessage, parsed: &mut Parsed) {
        let error = ErrorReport::parse(&message.kept.bytes).judge(Asked::Nothing);
        let command = (error.class == ErrorClass::LoginRefused).then_some(LOGIN);
        self.pending.report_lone_error(command, error, message, parsed);
    }
}
