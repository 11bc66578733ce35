//! The state of a MySQL connection, and what the server's packets do to its queries.

use super::answer::{After, Expected};
use super::errors::{self, Asked, PROGRESS_REPORT};
use super::fields::MySqlMessage;
use super::packet::{ERROR, HEADER_LEN, MAX_PAYLOAD_LEN, OK, PROTOCOL_VERSION, Packet, Role, status};
use super::{command, probe};
use crate::flow::stream::Chunk;
use crate::proto::parser::Parsed;
use crate::proto::query::sql::{KEPT_STATEMENT_BYTES, Syntax};
use crate::proto::query::{
    ErrorClass, Foothold, LOGIN, Layout, Pending, Phase, Prepared, SqlProtocol, WireMessage,
};
use crate::proto::transaction::Outcome;
use crate::proto::{AppProtocol, Reply, StreamContext};

/// How much is kept of a packet that starts no command.
const KEPT_BYTES: u64 = 1024;
pub(super) const PREPARE_PREFIX: &str = "PREPARE ";

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub expected: Expected,
    /// The sequence number of the answer's first packet, until that has come.
    pub first_sequence: Option<u8>,
}

/// What the client's next packet is, if it is no new command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    Commands,
    /// More of a command of 16 MB or more, which is the newest query if it gets an answer.
    LongCommand {
        is_query: bool,
    },
    AuthData,
    File,
}

#[derive(Clone)]
pub(super) struct Session {
    pub pending: Pending<Progress>,
    pub phase: Phase,
    pub syntax: Syntax,
    pub statements: Prepared,
    pub sending: Sending,
    /// The server's latest packet was full, so its next is more of the same.
    is_answer_continued: bool,
    has_greeted: bool,
    /// The capture has the client's login, which says whether there is compression.
    pub has_logged_in: bool,
    /// Everything after the login's OK will be compressed.
    pub will_compress: bool,
    /// Its packets come out of compressed frames.
    is_compressed: bool,
}

impl SqlProtocol for Session {
    type Progress = Progress;
    const PROTOCOL: AppProtocol = AppProtocol::MySql;

    fn new(pending: Pending<Progress>, phase: Phase) -> Session {
        Session {
            pending,
            phase,
            syntax: Syntax::MYSQL,
            statements: Prepared::default(),
            sending: Sending::Commands,
            is_answer_continued: false,
            has_greeted: false,
            has_logged_in: false,
            will_compress: false,
            is_compressed: false,
        }
    }

    fn pending(&mut self) -> &mut Pending<Progress> {
        &mut self.pending
    }

    fn phase(&self) -> Phase {
        self.phase
    }

    fn memory_bytes(&self) -> usize {
        self.pending.memory_bytes() + self.statements.memory_bytes()
    }

    fn header_len(&self, _is_request: bool, _first_byte: Option<u8>) -> usize {
        HEADER_LEN
    }

    fn layout(&self, is_request: bool, header: &[u8]) -> Option<Layout> {
        let packet = Packet::parse(header)?;
        let is_command = is_request && packet.sequence == 0;
        let is_expected = match (self.phase, is_request) {
            (Phase::Negotiating, _) => packet.len <= u16::MAX.into() && packet.sequence <= 2,
            (_, true) => is_command || self.sending != Sending::Commands,
            (_, false) => true,
        };
        let kept_len = if is_command { KEPT_STATEMENT_BYTES } else { KEPT_BYTES };
        is_expected.then_some(Layout { len: (HEADER_LEN + packet.len) as u64, kept_len })
    }

    fn starts_request(bytes: &[u8]) -> bool {
        probe::starts_request(bytes)
    }

    fn find_foothold(chunk: &Chunk) -> Option<Foothold> {
        probe::find_foothold(chunk)
    }

    fn is_request_unfinished(&mut self) -> bool {
        self.pending.newest().is_some_and(|query| query.is_clients_turn)
    }

    fn after_unread_request(&mut self) -> Progress {
        // Where a file or a long command ends can no longer be seen.
        self.sending = Sending::Commands;
        Progress { expected: Expected::Result, first_sequence: None }
    }

    fn after_unread_answer() -> Progress {
        Progress { expected: Expected::Rows, first_sequence: None }
    }

    fn on_request(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let Some(packet) = Packet::parse(&message.kept.bytes) else { return };
        let role = match self.sending {
            Sending::LongCommand { is_query } => {
                if packet.len < MAX_PAYLOAD_LEN {
                    self.sending = Sending::Commands;
                }
                if is_query {
                    self.continue_request(packet, message);
                }
                Role::Continuation
            }
            Sending::File => {
                // An empty packet ends the file.
                if packet.len == 0 {
                    self.sending = Sending::Commands;
                }
                self.continue_request(packet, message);
                Role::FileData
            }
            Sending::AuthData if packet.sequence > 0 => {
                self.continue_request(packet, message);
                Role::AuthData
            }
            _ if packet.sequence > 0 => self.on_login(packet, message, cx, parsed),
            _ => {
                self.on_command(packet, message, cx, parsed);
                Role::Command
            }
        };
        self.show(role, None, message, cx);
    }

    fn on_answer(&mut self, message: &WireMessage, cx: &mut StreamContext, parsed: &mut Parsed) {
        let Some(packet) = Packet::parse(&message.kept.bytes) else { return };
        let (role, link) = if self.phase == Phase::Negotiating {
            (self.on_greeting(packet, message, parsed), None)
        } else {
            self.on_reply(packet, message, cx, parsed)
        };
        self.show(role, link, message, cx);
    }
}

impl Session {
    /// Whether a login that asked for compression has just succeeded. If so, decompressed packets must follow.
    pub(super) fn start_compression(&mut self) -> bool {
        if self.phase != Phase::Opaque || !std::mem::take(&mut self.will_compress) {
            return false;
        }
        self.phase = Phase::Queries;
        self.is_compressed = true;
        true
    }

    pub(super) fn stop_reading(&mut self, parsed: &mut Parsed) {
        self.phase = Phase::Opaque;
        self.pending.give_up_all(parsed);
    }

    fn show(&self, role: Role, link: Option<Reply>, message: &WireMessage, cx: &mut StreamContext) {
        let shown = MySqlMessage { role, syntax: self.syntax, link };
        if !self.is_compressed {
            cx.events.add_message(shown, &message.kept);
        } else if cx.events.is_frame_shown() {
            cx.events.add_joined(shown, message.kept.bytes.clone(), Vec::new());
        }
    }

    /// Acts on what the server sends before the client has logged in.
    fn on_greeting(&mut self, packet: Packet, message: &WireMessage, parsed: &mut Parsed) -> Role {
        let has_greeted = std::mem::replace(&mut self.has_greeted, true);
        match packet.first_byte() {
            Some(PROTOCOL_VERSION) if packet.sequence == 0 => Role::Greeting,
            // A server may complain of a client that left without logging in, as a health check does.
            Some(ERROR) if has_greeted => Role::Error,
            Some(ERROR) => {
                self.phase = Phase::Queries;
                self.pending.report_lone_error(
                    Some(LOGIN),
                    errors::judge(packet, Asked::Login),
                    message,
                    parsed,
                );
                Role::Error
            }
            _ => Role::Other,
        }
    }

    /// Gives a packet to the query that it answers.
    fn on_reply(
        &mut self,
        packet: Packet,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> (Role, Option<Reply>) {
        let is_continuation = std::mem::replace(&mut self.is_answer_continued, packet.len == MAX_PAYLOAD_LEN);
        let is_error = packet.first_byte() == Some(ERROR);
        // With compression, the numbers of packets start again from those of the frames.
        let ignores_numbers = is_error || (self.is_compressed && !packet.is_eof());
        let query = self.pending.awaiting(message, parsed);
        let Some(query) = query.filter(|query| {
            ignores_numbers || query.state.first_sequence.is_none_or(|first| first == packet.sequence)
        }) else {
            let role =
                if is_continuation { Role::Continuation } else { self.on_stray(packet, message, parsed) };
            return (role, None);
        };
        let expected = query.state.expected;
        let (role, after) = if is_continuation {
            (Role::Continuation, After::Server(expected))
        } else {
            expected.read(packet)
        };
        query.state.first_sequence = None;
        match role {
            // The wait for the answer goes on.
            Role::Progress => return (role, None),
            Role::Error => {
                let asked = if expected == Expected::Authentication { Asked::Login } else { Asked::Query };
                query.error = Some(errors::judge(packet, asked));
            }
            Role::PrepareOk => {
                let statement = query.command.as_deref().and_then(|name| name.strip_prefix(PREPARE_PREFIX));
                if let Some((id, statement)) = command::statement_id(packet).zip(statement) {
                    self.statements.insert(id, statement.into());
                }
            }
            Role::Ok | Role::Eof => {
                if let Some(flags) = packet.status() {
                    self.syntax.has_backslash_escapes = flags & status::NO_BACKSLASH_ESCAPES == 0;
                }
            }
            Role::FileRequest => self.sending = Sending::File,
            _ => {}
        }
        let link = self.pending.on_answer(message, cx);
        if packet.is_cut() && packet.first_byte().is_none() && !is_continuation {
            // The byte that was not captured may have ended the answer, well or badly.
            self.pending.end_oldest(Outcome::Unknown, parsed);
        } else {
            self.advance_oldest(after, role, parsed);
        }
        (role, link)
    }

    /// Takes the oldest query on to what comes `after` a packet in `role`.
    fn advance_oldest(&mut self, after: After, role: Role, parsed: &mut Parsed) {
        let Some(query) = self.pending.oldest() else { return };
        match (after, query.state.expected) {
            (After::Server(next) | After::Client(next), _) => {
                query.state.expected = next;
                query.is_clients_turn = after == After::Client(next);
            }
            (After::End, Expected::Binlog) if role != Role::Error => {
                self.phase = Phase::Streaming;
                self.pending.finish_with_stream(parsed);
            }
            (After::End, Expected::Authentication) if role == Role::Ok && self.will_compress => {
                self.phase = Phase::Opaque;
                self.pending.finish_oldest(parsed);
            }
            (After::End, _) => self.pending.finish_oldest(parsed),
        }
    }

    /// Acts on a packet that answers no known query.
    fn on_stray(&mut self, packet: Packet, message: &WireMessage, parsed: &mut Parsed) -> Role {
        match packet.first_byte() {
            Some(ERROR) if packet.error_code() == Some(PROGRESS_REPORT) => Role::Progress,
            Some(ERROR) => {
                let error = errors::judge(packet, Asked::Nothing);
                let command = (error.class == ErrorClass::LoginRefused).then_some(LOGIN);
                self.pending.report_lone_error(command, error, message, parsed);
                Role::Error
            }
            _ if packet.is_eof() => Role::Eof,
            _ if packet.ends_rows() => Role::Ok,
            Some(OK) if packet.sequence == 1 && self.phase == Phase::Queries => Role::Ok,
            _ => Role::Other,
        }
    }
}
