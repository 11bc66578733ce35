//! Pairs a connection's replies with its commands.

use std::collections::VecDeque;

use super::PORT;
use super::commands::{CommandWords, Word, is_known_command, is_subscription, starts_command};
use super::fields::{RedisMessage, Role};
use super::framing::{ARRAY, Framer, Progress, starts_reply};
use super::replies::{SERVER_FAULTS, ServerMessage};
use crate::base::limits::Cap;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::parser::{Next, Parsed, StreamContext, StreamParser, StreamProbe};
use crate::proto::query::{ErrorClass, MAX_OPEN_QUERIES, QueryError, RawQuery, Reporter, WireMessage};
use crate::proto::transaction::{OpenRequest, Outcome};
use crate::proto::{AppProtocol, Extent, Reply, Turn};

/// How much of each message is kept. The rest is only counted, so a value of any size costs no memory.
const KEPT_BYTES: u64 = 1024;
/// What stands for a first word that may be data typed in place of a command.
const UNKNOWN_COMMAND: &str = "(unknown command)";

/// Accepts a known command on any port. On Redis's own port, it also accepts a reply, or any array as a first command.
pub(super) fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
    let server_by_port = Side::BOTH.into_iter().find(|&side| probe.is_on_port(side, PORT));
    let known_client = probe.tcp_client.or(server_by_port.map(|server| !server));
    let client = known_client.unwrap_or(probe.from);
    let is_on_port = probe.is_on_port(!client, PORT);
    let is_redis = if probe.from == client {
        let opens_with_array = probe.is_stream_start && probe.bytes.first() == Some(&ARRAY);
        (is_on_port && opens_with_array) || starts_command(probe.bytes, is_on_port)
    } else {
        is_on_port && starts_reply(probe.bytes)
    };
    if !is_redis {
        return None;
    }
    // Without the TCP handshake, a capture's first byte may be anywhere in the connection. TLS can be decrypted
    // only if its own handshake was captured, so its first plaintext is the real start.
    let is_from_start = probe.is_stream_start && (probe.tcp_client.is_some() || probe.tls_depth > 0);
    let direction = Direction { message: None, is_out_of_sync: !is_from_start };
    Some(Box::new(RedisParser {
        client,
        is_client_certain: known_client.is_some(),
        directions: Pair([direction.clone(), direction]),
        ..RedisParser::default()
    }))
}

/// What one side is sending.
#[derive(Clone, Default)]
struct Direction {
    /// The message under way, and where it will end.
    message: Option<(WireMessage, Framer)>,
    /// Where its messages start is unknown.
    is_out_of_sync: bool,
}

/// A command that awaits its reply.
#[derive(Clone)]
struct OpenCommand {
    /// Empty if its first word could be no command's name.
    name: Word,
    is_blocking: bool,
    request: Extent,
    /// How much of the server's stream the client had received when it sent the command.
    ack: Option<i64>,
    /// A subscription command is confirmed once for each of its channels.
    confirmations_left: u64,
    /// Its confirmations so far.
    response: Option<Extent>,
}

/// What the client has asked for with CLIENT REPLY.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ReplyMode {
    #[default]
    On,
    Off,
    SkipNext,
}

#[derive(Clone, Default)]
struct RedisParser {
    client: Side,
    /// The TCP handshake or the port shows which side is the client. Otherwise it is the first to send a command.
    is_client_certain: bool,
    directions: Pair<Direction>,
    /// Oldest first.
    open: VecDeque<OpenCommand>,
    /// How many replies are still due to commands that were reported early, at [`MAX_OPEN_QUERIES`].
    replies_to_skip: u64,
    /// Commands that the capture lacks may follow those in `open`.
    may_lack_commands: bool,
    /// How much of the client's stream the server had received when it last sent a reply to no open command.
    stray_reply_ack: Option<i64>,
    reply_mode: ReplyMode,
    /// The client has subscribed in RESP 2, and so can run no command that returns a list.
    is_subscribed: bool,
    /// The client is a replica, and the rest of the connection is the server's data and its writes.
    is_replicating: bool,
    /// The server has said that it has too many clients, for which it has no code of its own.
    is_turned_away: bool,
    reporter: Reporter,
}

impl StreamParser for RedisParser {
    fn on_data(
        &mut self,
        from: Side,
        chunk: &mut Chunk,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) -> Next {
        parsed.identify(AppProtocol::Redis, self.client);
        while chunk.wire_len() > 0 && !self.is_replicating {
            if self.directions[from].is_out_of_sync && !self.resync(from, chunk, parsed) {
                break;
            }
            let progress = self.read_message(from, chunk, cx);
            if progress == Progress::More {
                break;
            }
            let Some((message, _)) = self.directions[from].message.take() else { break };
            let is_whole = progress == Progress::Done;
            if from == self.client {
                self.on_command(message, is_whole, cx, parsed);
            } else {
                let outcome = if is_whole { Outcome::Ok } else { Outcome::Unknown };
                self.on_server_message(message, outcome, cx, parsed);
            }
            if !is_whole {
                self.lose_sync(from);
                break;
            }
        }
        Next::Continue
    }

    fn on_gap_of_unknown_length(&mut self, from: Side) {
        self.lose_sync(from);
    }

    fn on_close(&mut self, cx: &mut StreamContext, parsed: &mut Parsed) {
        let server = !self.client;
        let first_new = parsed.transactions.len();
        // A reply's absence means something only if the parser would have found that reply.
        let is_followed = !self.directions[server].is_out_of_sync && self.replies_to_skip == 0;
        // A server that obeys SHUTDOWN closes the connection in place of a reply.
        let is_shut_down = self.open.iter().any(|command| command.name.as_str() == "SHUTDOWN");
        if let Some((reply, _)) = self.directions[server].message.take() {
            self.on_server_message(reply, Outcome::Unknown, cx, parsed);
        }
        while let Some(command) = self.open.pop_front() {
            self.report_without_reply(command, Outcome::Unknown, parsed);
        }
        if !is_followed || is_shut_down {
            return;
        }
        for (index, query) in parsed.transactions[first_new..].iter_mut().enumerate() {
            if let Some(turn) = query.turn_mut() {
                turn.open =
                    Some(Box::new(OpenRequest { is_behind_another: index > 0, ..OpenRequest::default() }));
            }
        }
    }

    fn buffered_bytes(&self) -> usize {
        self.open.len() * size_of::<OpenCommand>()
    }
}

impl RedisParser {
    /// Stops trusting where the messages from `from` start, after bytes that are missing or are not RESP.
    fn lose_sync(&mut self, from: Side) {
        self.directions[from] = Direction { message: None, is_out_of_sync: true };
        self.may_lack_commands |= from == self.client;
    }

    /// Regains sync if a message starts both `chunk` and its segment, and returns whether one does.
    ///
    /// When the server's stream regains sync, commands whose replies may have been skipped are reported without them.
    fn resync(&mut self, from: Side, chunk: &Chunk, parsed: &mut Parsed) -> bool {
        let may_be_inline = true;
        let starts_message = if from == self.client {
            starts_command(chunk.bytes, may_be_inline)
        } else {
            starts_reply(chunk.bytes)
        };
        if !chunk.starts_segment() || !starts_message {
            self.may_lack_commands |= from == self.client;
            return false;
        }
        if from != self.client {
            // A command sent before the client had all the server's earlier bytes may have been answered in them.
            // So may one whose ACK number is unknown, since `None` is less than any number.
            self.replies_to_skip = 0;
            while let Some(command) = self.open.pop_front_if(|command| command.ack < Some(chunk.offset)) {
                self.report_without_reply(command, Outcome::Unknown, parsed);
            }
        }
        self.directions[from].is_out_of_sync = false;
        true
    }

    /// Consumes `chunk` up to the end of the message under way, and keeps that message's first bytes.
    fn read_message(&mut self, from: Side, chunk: &mut Chunk, cx: &StreamContext) -> Progress {
        let mut before = *chunk;
        let (message, framer) = self.directions[from]
            .message
            .get_or_insert_with(|| (WireMessage::starting_with(chunk), Framer::new()));
        let first_byte = message.kept.bytes.first().or(chunk.bytes.first());
        let is_inline = from == self.client && first_byte != Some(&ARRAY);
        let progress = framer.read(chunk, is_inline);
        let count = before.wire_len() - chunk.wire_len();
        message.take(&mut before, count, KEPT_BYTES, cx);
        progress
    }

    /// Queues a command for its reply. Unless it `is_whole`, the capture lacks its end.
    fn on_command(
        &mut self,
        message: WireMessage,
        is_whole: bool,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let words = CommandWords(&message.kept.bytes);
        let word_count = words.len();
        let name = words.name().unwrap_or_default();
        // A server ignores an empty command. The start of a cut one may be no command at all.
        if word_count == 0 || !(is_whole || is_known_command(&name)) {
            return;
        }
        cx.events.add_message(
            RedisMessage { role: Role::Command, len: message.len, command_link: None },
            &message.kept,
        );
        let command = OpenCommand {
            name,
            is_blocking: words.is_blocking(&name),
            ack: message.ack(),
            confirmations_left: word_count - 1,
            request: message.extent,
            response: None,
        };

        // A connection with no open command is taken to be idle, which restarts the count. Until then, commands that
        // the capture lacks may lie before this one, and so it cannot be paired.
        if self.open.is_empty() {
            self.may_lack_commands = false;
        }
        // A command whose end the capture missed is whole only when the next one shows the gap.
        let may_be_answered = Some(command.request.bytes.end) <= self.stray_reply_ack;
        if !self.expects_reply(&name, words) || self.may_lack_commands || may_be_answered {
            self.report_without_reply(command, Outcome::Unknown, parsed);
            return;
        }
        if self.open.len() >= MAX_OPEN_QUERIES
            && let Some(oldest) = self.open.pop_front()
        {
            cx.events.reached.record(Cap::PendingRequests, 1);
            self.replies_to_skip += 1;
            self.report_without_reply(oldest, Outcome::Unknown, parsed);
        }
        self.open.push_back(command);
    }

    /// Whether the server will answer this command. It also follows the commands that turn replies off and on.
    fn expects_reply(&mut self, name: &str, words: CommandWords) -> bool {
        let was_on = self.reply_mode == ReplyMode::On;
        if self.reply_mode == ReplyMode::SkipNext {
            self.reply_mode = ReplyMode::On;
        }
        let sets_mode = |mode| name == "CLIENT" && words.has_at(1, "REPLY") && words.has_at(2, mode);
        if sets_mode("ON") || name == "RESET" {
            self.reply_mode = ReplyMode::On;
            true
        } else if sets_mode("OFF") {
            self.reply_mode = ReplyMode::Off;
            false
        } else if sets_mode("SKIP") {
            if self.reply_mode == ReplyMode::On {
                self.reply_mode = ReplyMode::SkipNext;
            }
            false
        } else {
            // A replica's report of its progress is never answered.
            was_on && !(name == "REPLCONF" && words.has_at(1, "ACK"))
        }
    }

    /// The command that `message` answers if it is a reply: the oldest open one, if that had reached the server.
    fn command_awaiting(&self, message: &WireMessage) -> Option<&OpenCommand> {
        let oldest = self.open.front()?;
        let had_reached_server = message.ack().is_none_or(|ack| oldest.request.bytes.start < ack);
        (had_reached_server && self.replies_to_skip == 0).then_some(oldest)
    }

    /// Whether the next reply may be a list of the user's data, which in RESP 2 can look like a published message.
    ///
    /// A subscribed client may send only PING and subscription commands. So those show a subscription even in a
    /// capture that missed its start.
    fn expects_list(&self, awaiting_name: Option<Word>) -> bool {
        match awaiting_name {
            _ if self.is_subscribed => false,
            Some(name) => name.as_str() != "PING" && !is_subscription(&name),
            None => self.replies_to_skip > 0,
        }
    }

    /// Acts on a reply or a push. `outcome` is `Ok` if it ended, and otherwise `Unknown`.
    fn on_server_message(
        &mut self,
        message: WireMessage,
        outcome: Outcome,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        if message.kept.bytes.is_empty() {
            return;
        }
        let awaiting = self.command_awaiting(&message);
        let awaiting_name = awaiting.map(|command| command.name);
        let command_link = awaiting.map(|command| Reply::new(command.request.first, message.extent.first));
        let array_is_reply = self.expects_list(awaiting_name);

        let mut error = None;
        let mut is_confirmation = false;
        let role = match ServerMessage::of(&message.kept.bytes) {
            ServerMessage::Push => Role::Push,
            ServerMessage::MessageArray | ServerMessage::Confirmation { is_resp2: true, .. }
                if array_is_reply =>
            {
                Role::Reply
            }
            ServerMessage::MessageArray => {
                self.is_subscribed = true;
                Role::Push
            }
            ServerMessage::Confirmation { name, is_last, is_resp2 } => {
                self.is_subscribed = is_resp2 && !is_last;
                is_confirmation = true;
                if awaiting_name == Some(name) { Role::Reply } else { Role::Push }
            }
            ServerMessage::Reply { error: code } => {
                error = code;
                self.is_turned_away |= message.kept.bytes.starts_with(b"-ERR max number of clients");
                Role::Reply
            }
        };
        let command_link = if role == Role::Reply { command_link } else { None };
        cx.events.add_message(RedisMessage { role, len: message.len, command_link }, &message.kept);
        cx.events.add_answer(command_link, message.extent.last.frame);

        if role == Role::Reply && self.open.is_empty() {
            self.stray_reply_ack = message.ack();
        }
        if command_link.is_some() {
            self.on_reply(message.extent, is_confirmation, error, outcome, cx, parsed);
        } else if role == Role::Reply && self.replies_to_skip > 0 {
            self.replies_to_skip -= 1;
        } else if error.is_some() {
            // An error counts even with no command, as when a server refuses a client beyond its limit.
            let turn = Turn { response: Some(message.extent), ..Turn::default() };
            self.report(None, error, Outcome::Error, turn, parsed);
        }
    }

    /// Gives a reply to the oldest open command, and reports that command unless more confirmations are due.
    fn on_reply(
        &mut self,
        mut extent: Extent,
        is_confirmation: bool,
        error: Option<Word>,
        outcome: Outcome,
        cx: &StreamContext,
        parsed: &mut Parsed,
    ) {
        let Some(mut command) = self.open.pop_front() else { return };
        if let Some(mut earlier) = command.response.take() {
            earlier.append(&extent);
            extent = earlier;
        }
        if is_confirmation && command.confirmations_left > 1 {
            command.confirmations_left -= 1;
            command.response = Some(extent);
            self.open.push_front(command);
            return;
        }
        match command.name.as_str() {
            "RESET" => self.is_subscribed = false,
            "SYNC" | "PSYNC" if error.is_none() => self.is_replicating = true,
            _ => {}
        }
        let is_latest_request = self.open.is_empty();
        let mut turn = Turn { request: Some(command.request.clone()), ..Turn::default() };
        turn.on_response(extent, !self.client, cx.tcp, is_latest_request);
        let outcome = if error.is_some() { Outcome::Error } else { outcome };
        self.report(Some(&command), error, outcome, turn, parsed);
    }

    fn report_without_reply(&mut self, command: OpenCommand, outcome: Outcome, parsed: &mut Parsed) {
        let turn = Turn { request: Some(command.request.clone()), ..Turn::default() };
        self.report(Some(&command), None, outcome, turn, parsed);
    }

    fn report(
        &mut self,
        command: Option<&OpenCommand>,
        error: Option<Word>,
        outcome: Outcome,
        turn: Turn,
        parsed: &mut Parsed,
    ) {
        // A name that wirelab does not know is a command's if the server obeyed it.
        let was_obeyed = outcome == Outcome::Ok && self.is_client_certain;
        let name = command.map(|command| {
            let is_name = is_known_command(&command.name) || (was_obeyed && !command.name.is_empty());
            if is_name { command.name.to_string() } else { UNKNOWN_COMMAND.to_owned() }
        });
        let pipelined = match &turn.response {
            Some(response) => {
                self.open.partition_point(|later| later.request.last.frame < response.first.frame)
            }
            None => 0,
        };
        let error = error.map(|code| {
            let is_fault = self.is_turned_away || SERVER_FAULTS.contains(&code.as_str());
            let class = if is_fault { ErrorClass::ServerFault } else { ErrorClass::Routine };
            QueryError { code: code.to_string(), name: None, class }
        });
        let query = RawQuery {
            command: name,
            error,
            outcome,
            is_blocking: command.is_some_and(|command| command.is_blocking),
            pipelined: pipelined as u32,
            turn,
            ..RawQuery::new(AppProtocol::Redis)
        };
        self.reporter.report(Box::new(query), parsed);
    }
}
