//! Splits SQL into tokens, by the lexical rules of PostgreSQL's and MySQL's manuals.

use super::{Dialect, Syntax};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A keyword or a name.
    Word,
    /// A name in quotes.
    QuotedName,
    /// A string, a number or a parameter.
    Value,
    /// One byte of punctuation.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a [u8],
    /// White space or a comment came before it.
    pub is_spaced: bool,
}

impl Token<'_> {
    pub(super) fn is_symbol(&self, symbol: u8) -> bool {
        self.kind == Kind::Symbol && self.text == [symbol]
    }

    /// Whether it is one of `words`, in either case.
    pub(super) fn is_any(&self, words: &[&str]) -> bool {
        self.kind == Kind::Word && words.iter().any(|word| self.text.eq_ignore_ascii_case(word.as_bytes()))
    }
}

/// The tokens of a statement, without its comments. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    rest: &'a [u8],
    syntax: Syntax,
    /// It is inside one of MySQL's comments that hold code, such as `/*!40101 SET NAMES utf8 */`.
    is_in_code_comment: bool,
    /// The latest token was a string such as `E'a'`. A string right after it goes on by its rules.
    is_after_escape_string: bool,
    /// The text ended inside quotes.
    pub has_open_quote: bool,
    /// A word touched the end of a string, as in `'O'Brien'`, so that quote may have been meant as data. Or the
    /// text has a quotation mark that is none to SQL, so that data stands unquoted.
    pub has_stray_quote: bool,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}

/// Whether `word` has one of the marks that a word processor puts in place of a quote.
fn has_typographic_quote(word: &[u8]) -> bool {
    const MARKS: [char; 9] = ['‘', '’', '‚', '“', '”', '„', '«', '»', '´'];
    !word.is_ascii() && String::from_utf8_lossy(word).contains(MARKS)
}

fn len_while(bytes: &[u8], is_part: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !is_part(byte)).unwrap_or(bytes.len())
}

/// The length of a number in any base, with its fraction and exponent.
fn number_len(bytes: &[u8]) -> usize {
    let mantissa_len = len_while(bytes, |byte| is_word_byte(byte) || byte == b'.');
    match bytes.split_at(mantissa_len) {
        ([.., b'e' | b'E'], [b'+' | b'-', exponent @ ..]) => {
            mantissa_len + 1 + len_while(exponent, is_word_byte)
        }
        _ => mantissa_len,
    }
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a [u8], syntax: Syntax) -> Lexer<'a> {
        Lexer {
            rest: text,
            syntax,
            is_in_code_comment: false,
            is_after_escape_string: false,
            has_open_quote: false,
            has_stray_quote: false,
        }
    }

    pub(super) fn peek(&self) -> Option<Token<'a>> {
        { *self }.next()
    }

    /// How many bytes follow the latest token.
    pub(super) fn rest_len(&self) -> usize {
        self.rest.len()
    }

    /// Reads the next token if it is `symbol`.
    pub(super) fn eat(&mut self, symbol: u8) -> bool {
        let is_next = self.peek().is_some_and(|token| token.is_symbol(symbol));
        if is_next {
            self.next();
        }
        is_next
    }

    fn is_mysql(&self) -> bool {
        self.syntax.dialect == Dialect::MySql
    }

    /// The length of the white space or the comment that comes next, or 0.
    fn blank_len(&mut self) -> usize {
        let line_len = |ends: &[u8]| len_while(self.rest, |byte| !ends.contains(&byte));
        match self.rest {
            [byte, ..] if *byte <= b' ' => 1,
            [b'-', b'-', ..] if !self.is_mysql() => line_len(b"\r\n"),
            [b'-', b'-'] | [b'-', b'-', ..=b' ', ..] | [b'#', ..] if self.is_mysql() => line_len(b"\n"),
            [b'/', b'*', b'!', code @ ..] | [b'/', b'*', b'M', b'!', code @ ..] if self.is_mysql() => {
                self.is_in_code_comment = true;
                let version_len = len_while(code, |byte| byte.is_ascii_digit());
                self.rest.len() - code.len() + version_len
            }
            [b'*', b'/', ..] if self.is_in_code_comment => {
                self.is_in_code_comment = false;
                2
            }
            [b'/', b'*', ..] => self.comment_len(),
            _ => 0,
        }
    }

    /// The length of a comment in `/*` and `*/`. Only PostgreSQL's nest.
    fn comment_len(&self) -> usize {
        let mut depth = 1;
        let mut at = 2;
        while depth > 0 {
            match self.rest[at..] {
                [] => break,
                [b'*', b'/', ..] => depth -= 1,
                [b'/', b'*', ..] if !self.is_mysql() => depth += 1,
                _ => {
                    at += 1;
                    continue;
                }
            }
            at += 2;
        }
        at
    }

    /// The length of the token whose opening quote is at `start`. A quote that is doubled does not end it.
    fn quoted_len(&mut self, start: usize, has_escapes: bool) -> usize {
        let quote = self.rest[start];
        let escape = if has_escapes { b'\\' } else { quote };
        let mut at = start + 1;
        while let Some(skipped) = self.rest.get(at..).and_then(|rest| memchr::memchr2(quote, escape, rest)) {
            at += skipped;
            let next = self.rest.get(at + 1).copied();
            if self.rest[at] == quote && next != Some(quote) {
                self.has_stray_quote |= quote != b'`' && next.is_some_and(is_word_byte);
                return at + 1;
            }
            at += 2;
        }
        self.has_open_quote = true;
        self.rest.len()
    }

    /// The length of a string in PostgreSQL's dollar quotes, such as `$body$…$body$`, if one comes next.
    fn dollar_quoted_len(&mut self) -> Option<usize> {
        let tag_len = len_while(&self.rest[1..], |byte| is_word_byte(byte) && byte != b'$');
        let (quote, content) = self.rest.split_at_checked(tag_len + 2)?;
        if !quote.ends_with(b"$") {
            return None;
        }
        let content_len = memchr::memmem::find(content, quote);
        self.has_open_quote |= content_len.is_none();
        Some(content_len.map_or(self.rest.len(), |len| len + 2 * quote.len()))
    }

    /// A word, or a string whose prefix gives its type or encoding, as in `E'\n'`, `x'1f'` and `_utf8'a'`.
    fn word_or_prefixed_string(&mut self) -> (Kind, usize) {
        let len = len_while(self.rest, is_word_byte);
        match self.rest.split_at(len) {
            (b"e" | b"E", [b'\'', ..]) => {
                self.is_after_escape_string = true;
                (Kind::Value, self.quoted_len(len, true))
            }
            (b"u" | b"U", [b'&', b'\'', ..]) if !self.is_mysql() => {
                (Kind::Value, self.quoted_len(len + 1, false))
            }
            (b"b" | b"B" | b"n" | b"N" | b"x" | b"X" | [b'_', ..], [b'\'', ..]) => {
                (Kind::Value, self.quoted_len(len, self.syntax.has_backslash_escapes))
            }
            (word, _) => {
                self.has_stray_quote |= has_typographic_quote(word);
                (Kind::Word, len)
            }
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let mut is_spaced = false;
        while let len @ 1.. = self.blank_len() {
            self.rest = &self.rest[len..];
            is_spaced = true;
        }
        let has_escapes = self.syntax.has_backslash_escapes;
        self.is_after_escape_string &= self.rest.starts_with(b"'");
        let (kind, len) = match *self.rest {
            [] => return None,
            [b'\'', ..] => (Kind::Value, self.quoted_len(0, has_escapes || self.is_after_escape_string)),
            // Under ANSI_QUOTES it is a name, but the wire does not show that mode.
            [b'"', ..] if self.is_mysql() => (Kind::Value, self.quoted_len(0, has_escapes)),
            [b'"', ..] => (Kind::QuotedName, self.quoted_len(0, false)),
            [b'`', ..] if self.is_mysql() => (Kind::QuotedName, self.quoted_len(0, false)),
            [b'`', ..] => {
                self.has_stray_quote = true;
                (Kind::Symbol, 1)
            }
            [b'?', ..] if self.is_mysql() => (Kind::Value, 1),
            [b'0'..=b'9', ..] | [b'.' | b'$', b'0'..=b'9', ..] => (Kind::Value, number_len(self.rest)),
            [b'$', ..] => match self.dollar_quoted_len() {
                Some(len) => (Kind::Value, len),
                None => self.word_or_prefixed_string(),
            },
            [byte, ..] if is_word_byte(byte) => self.word_or_prefixed_string(),
            _ => (Kind::Symbol, 1),
        };
        let (text, rest) = self.rest.split_at(len);
        self.rest = rest;
        Some(Token { kind, text, is_spaced })
    }
}
