//! Filter text to tokens. What a bare word is depends on where it stands, so that is left to the parser.

use std::ops::Range;

use super::Mistake;

#[derive(Clone, Debug, PartialEq)]
pub enum Lexeme<'a> {
    Word(&'a str),
    Quoted(Vec<u8>),
    Symbol(&'static str),
    /// What stands between square brackets.
    Slice(&'a str),
    End,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub lexeme: Lexeme<'a>,
    pub range: Range<usize>,
}

/// Longest first.
#[rustfmt::skip]
const SYMBOLS: [&str; 29] = [
    "===", "!==", "==", "!=", "~=", "<=", ">=", "&&", "||", "^^", "..", "<", ">", "!", "~", "&", "(", ")", "{", "}", ",",
    "+", "*", "/", "%", "#", "=", "|", "-",
];

/// The string that `text` holds up to `quote`, and the bytes that it took.
fn quoted(text: &str, quote: u8, is_raw: bool) -> Option<(Vec<u8>, usize)> {
    let (bytes, mut value, mut at) = (text.as_bytes(), Vec::new(), 0);
    loop {
        let number = |digits: Range<usize>, radix| {
            text.get(digits).and_then(|digits| u8::from_str_radix(digits, radix).ok())
        };
        let (byte, len) = match (*bytes.get(at)?, bytes.get(at + 1)) {
            (byte, _) if byte == quote => return Some((value, at + 1)),
            (b'\\', Some(&next)) if next == quote => (quote, 2),
            (byte, _) if is_raw => (byte, 1),
            (b'\\', Some(&next @ (b'\\' | b'\'' | b'"'))) => (next, 2),
            (b'\\', Some(b'n')) => (b'\n', 2),
            (b'\\', Some(b'r')) => (b'\r', 2),
            (b'\\', Some(b't')) => (b'\t', 2),
            (b'\\', Some(b'x')) => number(at + 2..at + 4, 16).map_or((b'\\', 1), |byte| (byte, 4)),
            (b'\\', Some(b'0'..=b'7')) => {
                (1..=3).rev().find_map(|len| Some((number(at + 1..at + 1 + len, 8)?, 1 + len)))?
            }
            // Any other escape is kept for a regular expression to read.
            (byte, _) => (byte, 1),
        };
        value.push(byte);
        at += len;
    }
}

fn word_len(text: &str) -> usize {
    let end = text.find(|c: char| !(c.is_alphanumeric() || "_.:/-".contains(c))).unwrap_or(text.len());
    text[..end].find("..").unwrap_or(end)
}

pub fn tokens(text: &str) -> Result<Vec<Token<'_>>, Mistake> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let is_raw = rest.starts_with("r\"") || rest.starts_with("R\"");
        let is_negative = first == '-' && rest[1..].starts_with(|c: char| c.is_ascii_digit());
        let is_word = first.is_alphanumeric()
            || matches!(first, '_' | ':')
            || is_negative
            || (first == '.' && !rest.starts_with(".."));
        let (lexeme, len) = if is_raw || first == '"' || first == '\'' {
            let opening = 1 + usize::from(is_raw);
            let Some((value, len)) = quoted(&rest[opening..], rest.as_bytes()[opening - 1], is_raw) else {
                return Mistake::at(start..text.len(), "this string has no closing quote");
            };
            (Lexeme::Quoted(value), opening + len)
        } else if first == '[' {
            let Some(end) = rest.find(']') else {
                return Mistake::at(start..start + 1, "this `[` is never closed");
            };
            (Lexeme::Slice(&rest[1..end]), end + 1)
        } else if is_word {
            (Lexeme::Word(&rest[..word_len(rest)]), word_len(rest))
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            (Lexeme::Symbol(symbol), symbol.len())
        } else {
            let hint = if "“”„‘’".contains(first) { "; use straight quotes (\")" } else { "" };
            return Mistake::at(
                start..start + first.len_utf8(),
                format!("`{first}` means nothing in a filter{hint}"),
            );
        };
        tokens.push(Token { lexeme, range: start..start + len });
        rest = rest[len..].trim_start();
    }
    tokens.push(Token { lexeme: Lexeme::End, range: text.len()..text.len() });
    Ok(tokens)
}
