//! Redis, and the servers that speak its protocol, RESP 2 or 3.
//!
//! A server answers commands in order, so replies are paired with commands by counting. Published messages and other
//! pushes answer nothing, and are left out of the count.
//!
//! After a gap, or when the capture starts in mid-connection, the count is unknown. Commands that cannot be paired
//! are then reported with no reply, and pairing starts again once the connection looks idle. A client that is never
//! idle can fool this into pairing replies too early, until a surplus reply puts the count right.
//!
//! Keys and values appear only in a frame's fields, and never in a summary line or a report.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::LazyLock;

use arrayvec::{ArrayString, ArrayVec};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::message_buffer::MessageBuffer;
use super::parser::{Next, Parsed, StreamContext, StreamParser, StreamProbe};
use super::protocol::ProtocolDescription;
use super::query::RawQuery;
use super::transaction::{OpenRequest, Outcome};
use super::{AppProtocol, Dissect, Extent, MessageContext, Reply, Turn};
use crate::base::limits::Cap;
use crate::base::text::{bytes, counted, duration};
use crate::base::units::Timestamp;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::walker::prelude::*;

pub(super) const PROTOCOL: ProtocolDescription = ProtocolDescription {
    field_prefixes: &["redis", "resp"],
    fields: &[FIELDS],
    tcp_port: Some(PORT),
    probe_stream: Some(probe),
    ..ProtocolDescription::named("Redis")
};

const PORT: u16 = 6379;
/// How much of each message is kept. The rest is only counted, so a value of any size costs no memory.
const KEPT_BYTES: u64 = 1024;
/// The longest name of a command or code of an error.
const MAX_WORD_LEN: usize = 32;
/// How much of a line is kept while it is read, which is more than a line with a length needs.
const KEPT_LINE_BYTES: usize = 16;
/// The most commands that may await their replies. Bulk loaders send tens of thousands before they read any.
const MAX_OPEN_COMMANDS: usize = 65_536;
/// What stands for a first word that may be data typed in place of a command.
const UNKNOWN_COMMAND: &str = "(unknown command)";

// ---- The encoding -------------------------------------------------------------------------------------------------

// The first byte of a value gives its type. RESP 2 has only the first five.
const SIMPLE_STRING: u8 = b'+';
const SIMPLE_ERROR: u8 = b'-';
const INTEGER: u8 = b':';
const BULK_STRING: u8 = b'$';
const ARRAY: u8 = b'*';
const NULL: u8 = b'_';
const BOOLEAN: u8 = b'#';
const DOUBLE: u8 = b',';
const BIG_NUMBER: u8 = b'(';
const BULK_ERROR: u8 = b'!';
const VERBATIM_STRING: u8 = b'=';
const MAP: u8 = b'%';
const SET: u8 = b'~';
const PUSH: u8 = b'>';
const ATTRIBUTE: u8 = b'|';

/// What follows the line that a value starts with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Follows {
    /// The line is the whole value.
    Nothing,
    /// This many bytes, and a line ending.
    Bytes(u64),
    /// This many other values.
    Values(u64),
}

/// Reads the first line of a value, without its ending. Gives the name of its type, and what follows it.
fn parse_line(line: &[u8]) -> Option<(&'static str, Follows)> {
    let (&kind, rest) = line.split_first()?;
    let count = || str::from_utf8(rest).ok()?.parse::<u32>().ok().map(u64::from);
    Some(match kind {
        BULK_STRING | ARRAY if rest == b"-1" => ("Null", Follows::Nothing),
        NULL => ("Null", Follows::Nothing),
        SIMPLE_STRING => ("Status", Follows::Nothing),
        SIMPLE_ERROR => ("Error", Follows::Nothing),
        INTEGER | BIG_NUMBER => ("Integer", Follows::Nothing),
        DOUBLE => ("Double", Follows::Nothing),
        BOOLEAN => ("Boolean", Follows::Nothing),
        BULK_STRING | VERBATIM_STRING => ("String", Follows::Bytes(count()?)),
        BULK_ERROR => ("Error", Follows::Bytes(count()?)),
        ARRAY => ("Array", Follows::Values(count()?)),
        SET => ("Set", Follows::Values(count()?)),
        PUSH => ("Push", Follows::Values(count()?)),
        MAP => ("Map", Follows::Values(2 * count()?)),
        ATTRIBUTE => ("Attribute", Follows::Values(2 * count()?)),
        _ => return None,
    })
}

/// One value in the kept part of a message. The values inside an aggregate are tokens of their own, after it.
struct Token<'a> {
    kind: u8,
    type_name: &'static str,
    follows: Follows,
    /// A string's or a number's own bytes, as far as they were kept.
    content: &'a [u8],
    /// Where it lies in the message.
    range: Range<usize>,
}

/// The values in the kept part of a message, in order.
fn tokens(message: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = message.get(start..)?;
        let line_len = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        let line = rest[..line_len].trim_ascii_end();
        let (type_name, follows) = parse_line(line)?;
        let (content, len) = match follows {
            Follows::Bytes(len) => {
                let content = &rest[line_len..];
                let content = &content[..content.len().min(len as usize)];
                (content, line_len + content.len() + "\r\n".len())
            }
            _ => (&line[1..], line_len),
        };
        let range = start..start + len;
        start = range.end;
        Some(Token { kind: line[0], type_name, follows, content, range })
    })
}

/// The values of a reply or a push, after any attributes that come before it.
fn tokens_after_attributes(message: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut values_to_skip = 0u64;
    tokens(message).skip_while(move |token| {
        let is_skipped = values_to_skip > 0 || token.kind == ATTRIBUTE;
        if token.kind != ATTRIBUTE {
            values_to_skip = values_to_skip.saturating_sub(1);
        }
        if let Follows::Values(count) = token.follows {
            values_to_skip += count;
        }
        is_skipped
    })
}

/// Finds where one side's messages end, however they are divided into chunks.
#[derive(Clone, Default)]
struct Framer {
    /// How many values the message under way still needs. Nesting does not matter, so one count is enough.
    values_left: u64,
    /// How many bytes of a bulk string and its line ending have yet to come.
    bulk_left: u64,
    /// The start of the line under way.
    line: ArrayVec<u8, KEPT_LINE_BYTES>,
}

/// How far a message has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    More,
    Done,
    /// A line was not captured, or is not RESP.
    Lost,
}

impl Framer {
    /// Consumes the part of `chunk` that belongs to the message under way. A message that `is_inline` is one line of
    /// words, as people and health checks type them.
    fn read(&mut self, chunk: &mut Chunk, is_inline: bool) -> Progress {
        loop {
            let skipped = self.bulk_left.min(chunk.wire_len());
            chunk.advance(skipped);
            self.bulk_left -= skipped;
            if self.bulk_left > 0 {
                return Progress::More;
            }
            if self.values_left == 0 {
                return Progress::Done;
            }

            let line_end = memchr::memchr(b'\n', chunk.bytes);
            let part = &chunk.bytes[..line_end.unwrap_or(chunk.bytes.len())];
            self.line.extend(part.iter().copied().take(self.line.remaining_capacity()));
            chunk.advance(part.len() as u64 + u64::from(line_end.is_some()));
            if line_end.is_none() {
                return if chunk.missing > 0 { Progress::Lost } else { Progress::More };
            }
            if is_inline {
                return Progress::Done;
            }
            let line = std::mem::take(&mut self.line);
            let Some((_, follows)) = parse_line(line.trim_ascii_end()) else { return Progress::Lost };
            // An attribute describes the next value, and does not stand in for it.
            if line[0] != ATTRIBUTE {
                self.values_left -= 1;
            }
            match follows {
                Follows::Nothing => {}
                Follows::Bytes(len) => self.bulk_left = len + "\r\n".len() as u64,
                Follows::Values(count) => self.values_left = self.values_left.saturating_add(count),
            }
        }
    }
}

// ---- Commands and replies -----------------------------------------------------------------------------------------

/// The commands of Redis 7, and the commonest of its modules. A word in this list is certainly no user's data.
const COMMANDS: &str = "
    ACL APPEND ASKING AUTH BGREWRITEAOF BGSAVE BITCOUNT BITFIELD BITFIELD_RO BITOP BITPOS BLMOVE BLMPOP BLPOP BRPOP
    BRPOPLPUSH BZMPOP BZPOPMAX BZPOPMIN CLIENT CLUSTER COMMAND CONFIG COPY DBSIZE DEBUG DECR DECRBY DEL DISCARD DUMP
    ECHO EVAL EVALSHA EVALSHA_RO EVAL_RO EXEC EXISTS EXPIRE EXPIREAT EXPIRETIME FAILOVER FCALL FCALL_RO FLUSHALL FLUSHDB
    FUNCTION GEOADD GEODIST GEOHASH GEOPOS GEORADIUS GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH
    GEOSEARCHSTORE GET GETBIT GETDEL GETEX GETRANGE GETSET HDEL HELLO HEXISTS HEXPIRE HEXPIREAT HEXPIRETIME HGET HGETALL
    HINCRBY HINCRBYFLOAT HKEYS HLEN HMGET HMSET HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL HRANDFIELD HSCAN HSET
    HSETNX HSTRLEN HTTL HVALS INCR INCRBY INCRBYFLOAT INFO KEYS LASTSAVE LATENCY LCS LINDEX LINSERT LLEN LMOVE LMPOP
    LOLWUT LPOP LPOS LPUSH LPUSHX LRANGE LREM LSET LTRIM MEMORY MGET MIGRATE MODULE MONITOR MOVE MSET MSETNX MULTI OBJECT
    PERSIST PEXPIRE PEXPIREAT PEXPIRETIME PFADD PFCOUNT PFDEBUG PFMERGE PFSELFTEST PING PSETEX PSUBSCRIBE PSYNC PTTL
    PUBLISH PUBSUB PUNSUBSCRIBE QUIT RANDOMKEY READONLY READWRITE RENAME RENAMENX REPLCONF REPLICAOF RESET RESTORE
    RESTORE-ASKING ROLE RPOP RPOPLPUSH RPUSH RPUSHX SADD SAVE SCAN SCARD SCRIPT SDIFF SDIFFSTORE SELECT SENTINEL SET
    SETBIT SETEX SETNX SETRANGE SHUTDOWN SINTER SINTERCARD SINTERSTORE SISMEMBER SLAVEOF SLOWLOG SMEMBERS SMISMEMBER
    SMOVE SORT SORT_RO SPOP SPUBLISH SRANDMEMBER SREM SSCAN SSUBSCRIBE STRLEN SUBSCRIBE SUBSTR SUNION SUNIONSTORE
    SUNSUBSCRIBE SWAPDB SYNC TIME TOUCH TTL TYPE UNLINK UNSUBSCRIBE UNWATCH WAIT WAITAOF WATCH XACK XADD XAUTOCLAIM
    XCLAIM XDEL XGROUP XINFO XLEN XPENDING XRANGE XREAD XREADGROUP XREVRANGE XSETID XTRIM ZADD ZCARD ZCOUNT ZDIFF
    ZDIFFSTORE ZINCRBY ZINTER ZINTERCARD ZINTERSTORE ZLEXCOUNT ZMPOP ZMSCORE ZPOPMAX ZPOPMIN ZRANDMEMBER ZRANGE
    ZRANGEBYLEX ZRANGEBYSCORE ZRANGESTORE ZRANK ZREM ZREMRANGEBYLEX ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE
    ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION ZUNIONSTORE
    BF.ADD BF.EXISTS BF.MADD BF.MEXISTS BF.RESERVE FT.AGGREGATE FT.CREATE FT.DROPINDEX FT.INFO FT.SEARCH JSON.ARRAPPEND
    JSON.DEL JSON.GET JSON.MERGE JSON.MGET JSON.MSET JSON.NUMINCRBY JSON.SET JSON.TYPE TS.ADD TS.CREATE TS.GET TS.INCRBY
    TS.MADD TS.MGET TS.MRANGE TS.RANGE";

static KNOWN_COMMANDS: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMANDS.split_whitespace().collect());

/// A word in upper case. Commands and their options may be sent in either case.
type Word = ArrayString<MAX_WORD_LEN>;

/// `None` unless `bytes` could be a command's name or an option's.
fn word(bytes: &[u8]) -> Option<Word> {
    let mut word = Word::from(str::from_utf8(bytes).ok()?).ok()?;
    word.make_ascii_uppercase();
    let is_name = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    (is_name && !word.is_empty()).then_some(word)
}

fn is_known_command(name: &str) -> bool {
    KNOWN_COMMANDS.contains(name)
}

/// The words of a command, in the kept part of its message. The first is its name.
#[derive(Clone, Copy)]
struct CommandWords<'a>(&'a [u8]);

impl<'a> CommandWords<'a> {
    fn is_inline(self) -> bool {
        self.0.first() != Some(&ARRAY)
    }

    fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        // One of the two is empty, so that both forms of command give the same type of iterator.
        let (line, array) = if self.is_inline() { (self.0, &[][..]) } else { (&[][..], self.0) };
        let first_line = line.split(|&byte| byte == b'\n').take(1);
        let inline_words =
            first_line.flat_map(|line| line.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
        let whole = |token: &Token| token.follows == Follows::Bytes(token.content.len() as u64);
        inline_words.chain(tokens(array).skip(1).take_while(whole).map(|token| token.content))
    }

    /// How many words it has, including those that were not kept.
    fn len(self) -> u64 {
        match tokens(self.0).next() {
            _ if self.is_inline() => self.iter().count() as u64,
            Some(Token { follows: Follows::Values(count), .. }) => count,
            _ => 0,
        }
    }

    fn name(self) -> Option<Word> {
        word(self.iter().next()?)
    }

    /// Its name, if that is certainly a command's and not data.
    fn known_name(self) -> Option<Word> {
        self.name().filter(|name| is_known_command(name))
    }

    /// Whether the word at `index` is `option`, in either case.
    fn has_at(self, index: usize, option: &str) -> bool {
        self.iter().nth(index).is_some_and(|word| word.eq_ignore_ascii_case(option.as_bytes()))
    }

    /// Whether the command `name` asks the server to wait for something, so that a late reply is no sign of slowness.
    fn is_blocking(self, name: &str) -> bool {
        match name {
            "BLPOP" | "BRPOP" | "BLMOVE" | "BLMPOP" | "BRPOPLPUSH" | "BZPOPMIN" | "BZPOPMAX" | "BZMPOP" => {
                true
            }
            "WAIT" | "WAITAOF" => true,
            "XREAD" | "XREADGROUP" => {
                let mut options = self.iter().take_while(|word| !word.eq_ignore_ascii_case(b"STREAMS"));
                options.any(|word| word.eq_ignore_ascii_case(b"BLOCK"))
            }
            _ => false,
        }
    }
}

/// Whether `name` is SUBSCRIBE, UNSUBSCRIBE or one of their forms for patterns and shards.
fn is_subscription(name: &str) -> bool {
    matches!(name.strip_suffix("SUBSCRIBE"), Some("" | "P" | "S" | "UN" | "PUN" | "SUN"))
}

/// The codes of errors which say that the server cannot do its work, whatever it is asked.
const SERVER_FAULTS: [&str; 9] =
    ["BUSY", "CLUSTERDOWN", "IOERR", "LOADING", "MASTERDOWN", "MISCONF", "NOREPLICAS", "OOM", "READONLY"];

/// The code of an error reply, which is its first word if that is in capitals, such as "WRONGTYPE". A script may
/// raise an error without one, and that counts as "ERR".
fn error_code(reply: &Token) -> Option<Word> {
    if !matches!(reply.kind, SIMPLE_ERROR | BULK_ERROR) {
        return None;
    }
    let first_word = reply.content.split(|&byte| byte == b' ').next().unwrap_or_default();
    let is_code =
        (1..=MAX_WORD_LEN).contains(&first_word.len()) && first_word.iter().all(u8::is_ascii_uppercase);
    word(if is_code { first_word } else { b"ERR" })
}

/// What a message from the server is, by its shape alone.
enum ServerMessage {
    /// The answer to one command, with its code if it is an error.
    Reply { error: Option<Word> },
    /// Confirms one channel of the subscription command `name`. `is_last` says that no channels are left.
    Confirmation { name: Word, is_last: bool, is_resp2: bool },
    /// A published message in RESP 2. It looks like the reply to a command that reads a list.
    MessageArray,
    /// Something that the server certainly sent unasked.
    Push,
}

impl ServerMessage {
    fn of(message: &[u8]) -> ServerMessage {
        let mut values = tokens_after_attributes(message);
        let Some(first) = values.next() else { return ServerMessage::Reply { error: None } };
        if first.kind == SIMPLE_STRING && is_monitor_line(first.content) {
            return ServerMessage::Push;
        }
        if first.kind != ARRAY && first.kind != PUSH {
            return ServerMessage::Reply { error: error_code(&first) };
        }

        // RESP 3 marks what it pushes, whereas RESP 2 sends a plain array.
        let is_resp2 = first.kind == ARRAY;
        let name = values.next().and_then(|token| word(token.content)).unwrap_or_default();
        match (name.as_str(), first.follows) {
            // A confirmation holds the command, the channel, and how many channels are still subscribed to.
            (_, Follows::Values(3)) if is_subscription(&name) => {
                let channels_left = values.nth(1);
                let is_last =
                    channels_left.is_some_and(|count| count.kind == INTEGER && count.content == b"0");
                ServerMessage::Confirmation { name, is_last, is_resp2 }
            }
            _ if !is_resp2 => ServerMessage::Push,
            // The channel and the payload follow the name. PMESSAGE has the pattern before them.
            ("MESSAGE" | "SMESSAGE", Follows::Values(3)) | ("PMESSAGE", Follows::Values(4)) => {
                ServerMessage::MessageArray
            }
            _ => ServerMessage::Reply { error: None },
        }
    }
}

/// Whether a status is one that MONITOR streams, such as `1700000000.123456 [0 10.0.0.1:5000] "ping"`.
fn is_monitor_line(status: &[u8]) -> bool {
    let time_len = status.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b'.').count();
    time_len > 0 && status[time_len..].starts_with(b" [")
}

// ---- The parser ---------------------------------------------------------------------------------------------------

/// Whether `bytes` start with a known command. A line of words is common in other protocols, so it counts only if
/// `may_be_inline`.
fn starts_command(bytes: &[u8], may_be_inline: bool) -> bool {
    let words = CommandWords(bytes);
    (may_be_inline || !words.is_inline()) && words.known_name().is_some()
}

/// Whether `bytes` start with the first line of a value.
fn starts_reply(bytes: &[u8]) -> bool {
    let Some(line_end) = memchr::memchr(b'\n', bytes) else { return false };
    bytes[..line_end].strip_suffix(b"\r").is_some_and(|line| line.is_ascii() && parse_line(line).is_some())
}

/// Accepts a known command on any port. On Redis's own port, it also accepts a reply, or any array as a first command.
fn probe(probe: &StreamProbe) -> Option<Box<dyn StreamParser>> {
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

/// A message that is being read.
#[derive(Clone)]
struct WireMessage {
    framer: Framer,
    /// Its first [`KEPT_BYTES`].
    kept: MessageBuffer,
    extent: Extent,
    /// Its length so far. Under TLS that differs from the length of its extent.
    len: u64,
}

impl WireMessage {
    /// How much of the other direction its sender had received.
    fn ack(&self) -> Option<i64> {
        self.kept.first?.ack
    }
}

/// What one side is sending.
#[derive(Clone, Default)]
struct Direction {
    message: Option<WireMessage>,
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
    /// How many replies are still due to commands that were reported early, at [`MAX_OPEN_COMMANDS`].
    replies_to_skip: u64,
    /// Commands that the capture lacks may follow those in `open`.
    may_lack_commands: bool,
    reply_mode: ReplyMode,
    /// The client has subscribed in RESP 2, and so can run no command that returns a list.
    is_subscribed: bool,
    /// The client is a replica, and the rest of the connection is the server's data and its writes.
    is_replicating: bool,
    /// The server has said that it has too many clients, for which it has no code of its own.
    is_turned_away: bool,
    /// When the last reported command ended.
    previous_end: Option<Timestamp>,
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
            let Some(message) = self.directions[from].message.take() else { break };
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
        if let Some(reply) = self.directions[server].message.take() {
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
        let message = self.directions[from].message.get_or_insert_with(|| WireMessage {
            framer: Framer { values_left: 1, ..Framer::default() },
            kept: MessageBuffer::default(),
            extent: Extent::starting_with(chunk),
            len: 0,
        });
        let first_byte = message.kept.bytes.first().or(chunk.bytes.first());
        let is_inline = from == self.client && first_byte != Some(&ARRAY);
        let progress = message.framer.read(chunk, is_inline);

        let count = before.wire_len() - chunk.wire_len();
        message.extent.cover(&before, chunk.offset);
        // Beyond the kept bytes, only the frames that carry the message are listed.
        if message.len < KEPT_BYTES {
            message.kept.append(&mut before, count.min(KEPT_BYTES - message.len));
        } else if cx.events.is_frame_shown()
            && let Some(source) = before.source
        {
            message.kept.add_frame(source.at.frame);
        }
        message.len += count;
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
        if !self.expects_reply(&name, words) || self.may_lack_commands {
            self.report_without_reply(command, Outcome::Unknown, parsed);
            return;
        }
        if self.open.len() >= MAX_OPEN_COMMANDS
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
        mut turn: Turn,
        parsed: &mut Parsed,
    ) {
        turn.previous_end = self.previous_end;
        let last_message = turn.response.as_ref().or(turn.request.as_ref());
        self.previous_end = self.previous_end.max(last_message.map(|message| message.last.time));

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
        parsed.transactions.push(Box::new(RawQuery {
            protocol: AppProtocol::Redis,
            command: name,
            error: error.map(|code| code.to_string()),
            is_server_fault: error
                .is_some_and(|code| self.is_turned_away || SERVER_FAULTS.contains(&code.as_str())),
            outcome,
            is_blocking: command.is_some_and(|command| command.is_blocking),
            pipelined: pipelined as u32,
            turn,
        }));
    }
}

// ---- Fields -------------------------------------------------------------------------------------------------------

fields! {
    ALL {
        RESP = field("resp", "RESP", Protocol, "Wireshark's name for the protocol of Redis.");
        REDIS = field("redis", "Redis", Protocol, "Sends commands to a store of keys and values, which answers them in order.").with_alias(&RESP);
        COMMAND = field("redis.command", "Command", Text, "What the client wants done, in upper case.");
        ARGUMENT = field("redis.argument", "Argument", Text, "A key, value or option in the first 1,024 bytes of a command.");
        REPLY = field("redis.reply", "Reply", Text, "The type of the answer to a command, such as Status, String or Array.");
        PUSHED = field("redis.push", "Push", Presence, "Something that the server sent unasked, such as a published message.");
        ERROR = field("redis.error", "Error", Text, "The code of an error reply, such as WRONGTYPE.");
        VALUE = field("redis.value", "Value", Text, "A string or number in the first 1,024 bytes of a reply or a push.");
        LENGTH = field("redis.length", "Length", Dec, "Bytes in the whole message.");
        RESPONSE_IN = field("redis.response_in", "Reply in frame", Dec, "The frame that answers a command that starts here.").set_by_later_frames();
        REQUEST_IN = field("redis.request_in", "Command in frame", Dec, "The frame where this reply's command starts.");
        TIME = field("redis.time", "Time since the command", Seconds, "From the command's first byte to the reply's first.");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Role {
    Command,
    Reply,
    Push,
}

/// A message that a frame shows. Its bytes are its first [`KEPT_BYTES`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RedisMessage {
    role: Role,
    /// The length of the whole message.
    len: u64,
    /// For a reply that was paired, its command's frame and the time since then.
    command_link: Option<Reply>,
}

impl RedisMessage {
    /// A few words about the message that give away no key or value.
    fn title(&self, message: &[u8]) -> String {
        if self.role == Role::Command {
            return CommandWords(message)
                .known_name()
                .map_or("Other command".to_owned(), |name| name.to_string());
        }
        let Some(value) = tokens_after_attributes(message).next() else { return "Reply".to_owned() };
        match (error_code(&value), value.follows) {
            _ if self.role == Role::Push => format!("Push of {}", bytes(self.len)),
            (Some(code), _) => format!("Error {code}"),
            // Scripts can return data as a status, so only the server's own are quoted.
            _ if value.kind == SIMPLE_STRING && matches!(value.content, b"OK" | b"PONG" | b"QUEUED") => {
                String::from_utf8_lossy(value.content).into_owned()
            }
            (_, Follows::Nothing) => value.type_name.to_owned(),
            (_, Follows::Bytes(len)) => format!("{} of {}", value.type_name, bytes(len)),
            (_, Follows::Values(count)) => format!("{} of {}", value.type_name, counted(count, "value")),
        }
    }
}

impl Dissect for RedisMessage {
    fn protocol(&self) -> AppProtocol {
        AppProtocol::Redis
    }

    fn walk(&self, out: &mut FieldWriter, context: &MessageContext) {
        let message = out.data;
        let title = fmt::from_fn(|f| f.write_str(&self.title(message)));
        let mut out = out.read_subtree(&REDIS, 0..message.len(), format_args!("Redis, {title}"));
        match self.role {
            Role::Command => {
                walk_command(&mut out);
                out.add_derived_if_some(&RESPONSE_IN, context.answered_in);
            }
            Role::Reply | Role::Push => walk_values(&mut out, self.role),
        }
        out.add_derived(&LENGTH, self.len);
        if let Some(link) = self.command_link {
            out.add_derived(&REQUEST_IN, link.to);
            out.add_derived(&TIME, link.after);
        }
    }

    fn summarize(&self, message: &[u8], info: &mut String) -> fmt::Result {
        info.push_str(&self.title(message));
        match self.command_link {
            Some(link) => write!(info, " ({})", duration(link.after)),
            None => Ok(()),
        }
    }
}

fn walk_command(out: &mut FieldWriter) {
    let message = out.data;
    for (index, word) in CommandWords(message).iter().enumerate() {
        // Each word is a part of the message, so their addresses give its place.
        let start = word.as_ptr().addr() - message.as_ptr().addr();
        let range = start..start + word.len();
        if index == 0 {
            out.add(&COMMAND, range, String::from_utf8_lossy(word).to_ascii_uppercase());
        } else {
            out.read(&ARGUMENT, range);
        }
    }
}

fn walk_values(out: &mut FieldWriter, role: Role) {
    let message = out.data;
    let Some(first) = tokens_after_attributes(message).next() else { return };
    if role == Role::Push {
        out.add(&PUSHED, first.range.clone(), Value::Present);
    } else {
        out.add(&REPLY, first.range.clone(), first.type_name);
    }
    if let Some(code) = error_code(&first) {
        out.add(&ERROR, first.range.clone(), code.as_str());
    }
    for token in tokens_after_attributes(message) {
        if !matches!(token.follows, Follows::Values(_)) && token.type_name != "Null" {
            out.add(&VALUE, token.range, String::from_utf8_lossy(token.content));
        }
    }
}
