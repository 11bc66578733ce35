//! The names of commands, and the words that a client sends.

use std::sync::LazyLock;

use arrayvec::ArrayString;
use foldhash::HashSet;

use super::framing::{ARRAY, Follows, Token, tokens};

/// The longest name of a command or code of an error.
pub(super) const MAX_WORD_LEN: usize = 32;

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
pub(super) type Word = ArrayString<MAX_WORD_LEN>;

/// `None` unless `bytes` could be a command's name or an option's.
pub(super) fn word(bytes: &[u8]) -> Option<Word> {
    let mut word = Word::from(str::from_utf8(bytes).ok()?).ok()?;
    word.make_ascii_uppercase();
    let is_name = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    (is_name && !word.is_empty()).then_some(word)
}

pub(super) fn is_known_command(name: &str) -> bool {
    KNOWN_COMMANDS.contains(name)
}

/// The words of a command, in the kept part of its message. The first is its name.
#[derive(Clone, Copy)]
pub(super) struct CommandWords<'a>(pub &'a [u8]);

impl<'a> CommandWords<'a> {
    fn is_inline(self) -> bool {
        self.0.first() != Some(&ARRAY)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        // One of the two is empty, so that both forms of command give the same type of iterator.
        let (line, array) = if self.is_inline() { (self.0, &[][..]) } else { (&[][..], self.0) };
        let first_line = line.split(|&byte| byte == b'\n').take(1);
        let inline_words =
            first_line.flat_map(|line| line.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
        let whole = |token: &Token| token.follows == Follows::Bytes(token.content.len() as u64);
        inline_words.chain(tokens(array).skip(1).take_while(whole).map(|token| token.content))
    }

    /// How many words it has, including those that were not kept.
    pub(super) fn len(self) -> u64 {
        match tokens(self.0).next() {
            _ if self.is_inline() => self.iter().count() as u64,
            Some(Token { follows: Follows::Values(count), .. }) => count,
            _ => 0,
        }
    }

    pub(super) fn name(self) -> Option<Word> {
        word(self.iter().next()?)
    }

    /// Its name, if that is certainly a command's and not data.
    pub(super) fn known_name(self) -> Option<Word> {
        self.name().filter(|name| is_known_command(name))
    }

    /// Whether the word at `index` is `option`, in either case.
    pub(super) fn has_at(self, index: usize, option: &str) -> bool {
        self.iter().nth(index).is_some_and(|word| word.eq_ignore_ascii_case(option.as_bytes()))
    }

    /// Whether the command `name` asks the server to wait for something, so that a late reply is no sign of slowness.
    pub(super) fn is_blocking(self, name: &str) -> bool {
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
pub(super) fn is_subscription(name: &str) -> bool {
    matches!(name.strip_suffix("SUBSCRIBE"), Some("" | "P" | "S" | "UN" | "PUN" | "SUN"))
}

/// Whether `bytes` start with a known command. A line of words is common in other protocols, so it counts only if
/// `may_be_inline`.
pub(super) fn starts_command(bytes: &[u8], may_be_inline: bool) -> bool {
    let words = CommandWords(bytes);
    (may_be_inline || !words.is_inline()) && words.known_name().is_some()
}
