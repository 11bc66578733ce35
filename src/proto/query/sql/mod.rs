//! Hides the literals of an SQL statement, so that reports hold no data and can group its executions.
//!
//! Text that is not well-formed is cut short, because its data may lie outside its quotes. What fools it: a value with
//! no quotes at all looks like a name, and is hidden only beside a word such as `password`, or as a setting's value.

mod lexer;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::lexer::{Kind, Lexer, Token};
use crate::base::text::shorten;

/// How much of a request is kept. Longer statements are lists of values, and their start names them.
pub(crate) const KEPT_STATEMENT_BYTES: u64 = 64 << 10;
/// The longest statement in a report. An ORM's list of columns can take a few kB before the table is named.
const MAX_HIDDEN_BYTES: usize = 4096;
/// The terminal columns that a statement may take in a frame's summary line.
const SUMMARY_COLUMNS: usize = 100;
/// Stands for text that was cut off, or not captured.
const CUT_MARK: &str = "…";

/// The words that start a statement in either dialect, in replication, or at the console of a pooler.
#[rustfmt::skip]
const VERBS: &[&str] = &[
    "SELECT", "INSERT", "UPDATE", "DELETE", "BEGIN", "COMMIT", "ROLLBACK", "WITH", "SET", "SHOW", "ABORT", "ALTER",
    "ANALYZE", "BACKUP", "BASE_BACKUP", "BINLOG", "CACHE", "CALL", "CHANGE", "CHECK", "CHECKPOINT", "CHECKSUM", "CLONE",
    "CLOSE", "CLUSTER", "COMMENT", "COPY", "CREATE", "CREATE_REPLICATION_SLOT", "DEALLOCATE", "DECLARE", "DESC",
    "DESCRIBE", "DISCARD", "DO", "DROP", "DROP_REPLICATION_SLOT", "END", "EXECUTE", "EXPLAIN", "FETCH", "FLUSH", "GET",
    "GRANT", "HANDLER", "HELP", "IDENTIFY_SYSTEM", "IF", "IMPORT", "INSTALL", "KILL", "LISTEN", "LOAD", "LOCK", "MERGE",
    "MOVE", "NOTIFY", "OPTIMIZE", "PAUSE", "PREPARE", "PURGE", "READ_REPLICATION_SLOT", "REASSIGN", "REFRESH",
    "REINDEX", "RELEASE", "RELOAD", "RENAME", "REPAIR", "REPLACE", "RESET", "RESIGNAL", "RESTART", "RESUME", "REVOKE",
    "SAVEPOINT", "SECURITY", "SHUTDOWN", "SIGNAL", "START", "START_REPLICATION", "STOP", "TABLE", "TIMELINE_HISTORY",
    "TRUNCATE", "UNINSTALL", "UNLISTEN", "UNLOCK", "UPSERT", "USE", "VACUUM", "VALUES", "XA",
];
/// The verbs of the statements that can set or give an account's password.
const ACCOUNT_VERBS: &[&str] = &["CREATE", "ALTER", "GRANT", "SET", "CHANGE", "START"];
/// After one of these, such a statement is about data, and `password` is only a column.
const DATA_OBJECTS: &[&str] = &["TABLE", "INDEX", "VIEW", "FUNCTION", "PROCEDURE", "TRIGGER"];
/// How the names of secrets end.
const SECRET_ENDINGS: &[&str] = &["password", "passwd", "pwd", "secret", "token", "api_key", "apikey"];
/// After one of these, a sign belongs to the number that follows it.
const WORDS_BEFORE_OPERANDS: &[&str] =
    &["SELECT", "WHERE", "AND", "OR", "NOT", "BETWEEN", "WHEN", "THEN", "ELSE", "LIMIT", "DEFAULT", "TO"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Dialect {
    PostgreSql,
    MySql,
}

/// The rules by which a session's statements are read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Syntax {
    pub dialect: Dialect,
    /// A backslash escapes the next character of an ordinary string.
    pub has_backslash_escapes: bool,
}

impl Syntax {
    /// Each server's default.
    pub(crate) const POSTGRESQL: Syntax =
        Syntax { dialect: Dialect::PostgreSql, has_backslash_escapes: false };
    pub(crate) const MYSQL: Syntax = Syntax { dialect: Dialect::MySql, has_backslash_escapes: true };
}

/// A statement's text, as far as it was captured and kept.
#[derive(Clone, Copy)]
pub(crate) struct Sql<'a> {
    pub text: &'a [u8],
    /// The statement goes on after `text`.
    pub is_cut: bool,
    pub syntax: Syntax,
}

impl Sql<'_> {
    /// Whether its first word is one that starts a statement.
    pub(crate) fn has_verb(self) -> bool {
        let first = Lexer::new(self.text, self.syntax).find(|token| !token.is_symbol(b'('));
        first.is_some_and(|token| token.is_any(VERBS))
    }

    /// The statement with `?` for each value, `...` for each list of them, and no comments.
    pub(crate) fn hide_literals(self) -> String {
        let mut writer = Writer::new(self);
        let is_whole = writer.write_all();
        // The rest is read only to see whether its quotes are in order.
        let mut lexer = writer.lexer;
        lexer.by_ref().for_each(drop);
        let is_misquoted = lexer.has_stray_quote || (lexer.has_open_quote && !self.is_cut);

        let mut text = writer.out;
        if is_misquoted {
            text.truncate(writer.len_before_quotes.unwrap_or(text.len()));
        }
        text.truncate(text.trim_end_matches([';', ' ']).len());
        if !writer.has_verb {
            let is_empty = is_whole && text.is_empty();
            let words = match (is_empty, self.is_cut) {
                (_, true) => "(statement not captured)",
                (true, false) => "(empty statement)",
                (false, false) => "(unknown statement)",
            };
            return words.to_owned();
        }
        if is_misquoted || !is_whole || self.is_cut {
            text.push(' ');
            text.push_str(CUT_MARK);
        }
        text
    }

    /// The same, cut to fit in a frame's summary line.
    pub(crate) fn summary(self) -> String {
        shorten(&self.hide_literals(), SUMMARY_COLUMNS).into_owned()
    }
}

/// Cuts a `statement` whose literals are hidden before its first name in double quotes that could be a value.
///
/// PostgreSQL takes `"hunter2"` for a column, so a statement that names an unknown column may hold a value that way.
pub(crate) fn cut_at_quoted_column(statement: &str) -> Option<String> {
    let mut lexer = Lexer::new(statement.as_bytes(), Syntax::POSTGRESQL);
    let mut previous = lexer.next()?;
    while let Some(token) = lexer.next() {
        let is_table = previous.is_any(&["FROM", "JOIN", "INTO", "UPDATE", "AS"]);
        let is_qualified = previous.is_symbol(b'.') || lexer.peek().is_some_and(|next| next.is_symbol(b'.'));
        if token.kind == Kind::QuotedName && !is_table && !is_qualified {
            let start = statement.len() - lexer.rest_len() - token.text.len();
            return Some(format!("{} {CUT_MARK}", statement.get(..start)?.trim_end()));
        }
        previous = token;
    }
    None
}

/// What a [`Writer`] knows of the statement that it is in. A text may hold several.
#[derive(Default)]
struct Clause<'a> {
    verb: Option<Token<'a>>,
    previous: Option<Token<'a>>,
    /// A word such as PASSWORD would be followed by one.
    may_set_password: bool,
    /// The statement changes a setting, and has come to its SET.
    is_setting: bool,
    /// A setting, or a name such as `password`, is being assigned to or compared.
    is_before_value: bool,
    /// How many parentheses are open.
    depth: usize,
    /// The depth at which the rows after VALUES lie, while the first is being written.
    rows_depth: Option<usize>,
}

/// Copies a statement token by token, without its data.
struct Writer<'a> {
    lexer: Lexer<'a>,
    out: String,
    clause: Clause<'a>,
    has_verb: bool,
    /// How much had been written before the first quote. That much is code however the quotes pair up.
    len_before_quotes: Option<usize>,
}

impl<'a> Writer<'a> {
    fn new(sql: Sql<'a>) -> Writer<'a> {
        Writer {
            lexer: Lexer::new(sql.text, sql.syntax),
            out: String::with_capacity(sql.text.len().min(MAX_HIDDEN_BYTES)),
            clause: Clause::default(),
            has_verb: false,
            len_before_quotes: None,
        }
    }

    /// Returns whether it came to the end of the text.
    fn write_all(&mut self) -> bool {
        while let Some(token) = self.lexer.next() {
            if self.out.len() + token.text.len() > MAX_HIDDEN_BYTES && token.kind != Kind::Value {
                return false;
            }
            if self.clause.verb.is_none() && !token.is_symbol(b'(') && !token.is_symbol(b';') {
                // Anything else may be data that was typed in the wrong place.
                if !token.is_any(VERBS) {
                    return false;
                }
                self.has_verb = true;
                self.clause.verb = Some(token);
                self.clause.may_set_password = token.is_any(ACCOUNT_VERBS);
            }
            self.write(token);
            if self.starts_password(token) {
                // People quote passwords wrongly, so nothing after this word is trusted.
                self.out.push_str(" ?");
                return true;
            }
        }
        true
    }

    fn write(&mut self, mut token: Token<'a>) {
        if self.is_sign(token) {
            self.lexer.next();
            token.kind = Kind::Value;
        } else if self.is_constant(token) || self.is_value_like_a_name(token) {
            token.kind = Kind::Value;
        }
        let ends_in_quote = matches!(token.text.last(), Some(b'\'' | b'"' | b'`' | b'$'));
        if ends_in_quote || self.lexer.has_open_quote || self.lexer.has_stray_quote {
            self.len_before_quotes.get_or_insert(self.out.len());
        }
        let previous = self.clause.previous.replace(token);
        // Strings that follow each other are one string.
        if token.kind == Kind::Value && previous.is_some_and(|previous| previous.kind == Kind::Value) {
            return;
        }
        if token.is_spaced && !self.out.is_empty() {
            self.out.push(' ');
        }
        match token.kind {
            Kind::Value => self.out.push('?'),
            _ => self.out.push_str(&String::from_utf8_lossy(token.text)),
        }
        let may_be_setting = self.clause.verb.is_some_and(|verb| verb.is_any(&["SET", "ALTER"]));
        self.clause.is_setting |= may_be_setting && token.is_any(&["SET"]);
        self.clause.is_before_value = if self.clause.is_setting {
            token.is_symbol(b'=') || token.is_any(&["TO"])
        } else {
            token.is_symbol(b'=') && previous.is_some_and(is_secret_name)
        };
        if token.kind == Kind::Symbol {
            self.on_symbol(token.text[0], previous);
        }
    }

    fn on_symbol(&mut self, symbol: u8, previous: Option<Token>) {
        let follows = |words: &[&str]| previous.is_some_and(|previous| previous.is_any(words));
        match symbol {
            b'(' if follows(&["IN"]) && self.skip_list_of_values() => self.end_list(")"),
            b'[' if follows(&["ARRAY"]) && self.skip_list_of_values() => self.end_list("]"),
            b'(' => {
                if follows(&["VALUES", "VALUE"]) && !self.is_values_function() {
                    self.clause.rows_depth.get_or_insert(self.clause.depth);
                }
                self.clause.depth += 1;
            }
            b')' => {
                self.clause.depth = self.clause.depth.saturating_sub(1);
                let depth = self.clause.depth;
                if self.clause.rows_depth.take_if(|rows_depth| *rows_depth == depth).is_some()
                    && self.skip_rows()
                {
                    self.out.push_str(", ...");
                }
            }
            b';' => self.clause = Clause::default(),
            _ => {}
        }
    }

    fn end_list(&mut self, bracket: &'static str) {
        self.len_before_quotes.get_or_insert(self.out.len());
        self.out.push_str("...");
        self.out.push_str(bracket);
        self.clause.previous = Some(Token { kind: Kind::Symbol, text: bracket.as_bytes(), is_spaced: false });
    }

    /// Whether the parenthesis just written belongs to MySQL's `a = VALUES(a)`, which has no rows.
    fn is_values_function(&self) -> bool {
        let mut ahead = self.lexer;
        ahead.next().is_some_and(|token| token.kind != Kind::Value) && ahead.eat(b')')
    }

    /// Skips to the end of the bracket just opened, if it holds only values, their casts, and tuples of them.
    fn skip_list_of_values(&mut self) -> bool {
        let mut ahead = self.lexer;
        let mut depth = 1;
        let mut is_type = false;
        while depth > 0
            && let Some(token) = ahead.next()
        {
            match (token.kind, token.text) {
                (Kind::Symbol, b"(" | b"[") => depth += 1,
                (Kind::Symbol, b")" | b"]") => depth -= 1,
                (Kind::Symbol, b"," | b"-" | b"+" | b":") | (Kind::Value, _) => {}
                (Kind::Word, _) if is_type || token.is_any(&["NULL", "TRUE", "FALSE"]) => {}
                _ => return false,
            }
            is_type = token.is_symbol(b':');
        }
        self.lexer = ahead;
        true
    }

    /// Skips the rows that follow the one just written, and returns whether there were any.
    fn skip_rows(&mut self) -> bool {
        let mut has_skipped = false;
        let mut ahead = self.lexer;
        while ahead.eat(b',') && (ahead.eat(b'(') || ahead.peek().is_none()) {
            let mut depth = 1;
            while depth > 0
                && let Some(token) = ahead.next()
            {
                depth += i32::from(token.is_symbol(b'(')) - i32::from(token.is_symbol(b')'));
            }
            self.lexer = ahead;
            self.len_before_quotes.get_or_insert(self.out.len());
            has_skipped = true;
        }
        has_skipped
    }

    /// Whether `token` is the sign of the number after it, and no operator.
    fn is_sign(&self, token: Token) -> bool {
        if !token.is_symbol(b'-') && !token.is_symbol(b'+') {
            return false;
        }
        let starts_operand = self.clause.previous.is_some_and(|previous| match previous.kind {
            Kind::Symbol => !previous.is_symbol(b')') && !previous.is_symbol(b']'),
            _ => previous.is_any(WORDS_BEFORE_OPERANDS),
        });
        let is_number =
            |next: Token| next.kind == Kind::Value && matches!(next.text, [b'0'..=b'9' | b'.', ..]);
        starts_operand && self.lexer.peek().is_some_and(is_number)
    }

    /// Whether `token` is TRUE, FALSE or NULL as a value, and not as a part of `IS NULL` or `NOT NULL`.
    fn is_constant(&self, token: Token) -> bool {
        let starts_operand = |previous: Token| {
            matches!(previous.text, b"=" | b"(" | b"," | b"<" | b">")
                || previous.is_any(&["SELECT", "THEN", "ELSE"])
        };
        token.is_any(&["NULL", "TRUE", "FALSE"]) && self.clause.previous.is_some_and(starts_operand)
    }

    /// Whether `token` looks like a name, but stands where a value would, as in `password = "hunter2"`,
    /// `SET app.key TO hunter2` or `VALUES ("hunter2")`.
    fn is_value_like_a_name(&self, token: Token) -> bool {
        let stands_for_value = match token.kind {
            Kind::Word => self.clause.is_before_value,
            Kind::QuotedName => {
                let is_cast =
                    self.clause.previous.is_some_and(|previous| matches!(previous.text, b":" | b"."));
                self.clause.is_before_value || (self.clause.rows_depth.is_some() && !is_cast)
            }
            Kind::Value | Kind::Symbol => false,
        };
        let is_function_or_table = |next: Token| next.is_symbol(b'(') || next.is_symbol(b'.');
        stands_for_value && !self.lexer.peek().is_some_and(is_function_or_table)
    }

    /// Whether `token` is the keyword after which a statement gives an account's password.
    fn starts_password(&mut self, token: Token) -> bool {
        if !self.clause.verb.is_some_and(|verb| verb.is_any(ACCOUNT_VERBS)) {
            return false;
        }
        self.clause.may_set_password &= !token.is_any(DATA_OBJECTS);
        let is_keyword = token.is_any(&["PASSWORD", "MASTER_PASSWORD", "SOURCE_PASSWORD"]);
        (is_keyword && self.clause.may_set_password) || token.is_any(&["IDENTIFIED"])
    }
}

fn is_secret_name(token: Token) -> bool {
    let name = match token.kind {
        Kind::Word => token.text,
        Kind::QuotedName => &token.text[..token.text.len() - 1],
        Kind::Value | Kind::Symbol => return false,
    };
    let has_ending = |ending: &&str| {
        let start = name.len().saturating_sub(ending.len());
        name[start..].eq_ignore_ascii_case(ending.as_bytes())
    };
    SECRET_ENDINGS.iter().any(has_ending)
}
