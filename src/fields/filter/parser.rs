//! Tokens to a [`Test`], by recursive descent. From tightest to loosest: `not`, `and`, `xor`, `or`.

use regex::bytes::{Regex, RegexBuilder};

use super::lexer::{Lexeme, Token, tokens};
use super::operand::{Term, Typed};
use super::syntax::{Check, Comparison, Operand, Test};
use super::{Mistake, literal};
use crate::fields::{Kind, Value, Wanted};

/// Nesting, and operators in one expression; both are evaluated by recursion.
const MAX_DEPTH: usize = 64;
/// A few bytes, such as `a{999}{999}`, can compile to many megabytes.
const MAX_PATTERNS: usize = 256;
const MAX_COMPILED_BYTES: usize = 1 << 20;

/// Spellings, the comparison, and whether all of a repeated field's values must pass.
const COMPARISONS: [(&[&str], Comparison, bool); 8] = [
    (&["==", "eq", "any_eq"], Comparison::Equal, false),
    (&["===", "all_eq"], Comparison::Equal, true),
    (&["!=", "ne", "all_ne"], Comparison::NotEqual, true),
    (&["!==", "~=", "any_ne"], Comparison::NotEqual, false),
    (&["<", "lt"], Comparison::Less, false),
    (&["<=", "le"], Comparison::LessOrEqual, false),
    (&[">", "gt"], Comparison::Greater, false),
    (&[">=", "ge"], Comparison::GreaterOrEqual, false),
];

pub(super) struct Parser<'a> {
    pub text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
    patterns: usize,
    pub wanted: Wanted,
}

pub fn parse(text: &str) -> Result<(Test, Wanted), Mistake> {
    let mut parser =
        Parser { text, tokens: tokens(text)?, at: 0, depth: 0, patterns: 0, wanted: Wanted::default() };
    let test = if parser.peek().lexeme == Lexeme::End { Test::All(Vec::new()) } else { parser.any()? };
    match parser.peek().lexeme {
        Lexeme::End => Ok((test, parser.wanted)),
        Lexeme::Symbol("=") => parser.unexpected("`==` to compare"),
        Lexeme::Symbol("|") => parser.unexpected("`||` or `or`"),
        _ => parser.unexpected("a comparison, `and` or `or`"),
    }
}

impl<'a> Parser<'a> {
    pub(super) fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at]
    }

    pub(super) fn next(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.at += usize::from(token.lexeme != Lexeme::End);
        token
    }

    pub(super) fn eat(&mut self, spellings: &[&str]) -> bool {
        let found = match self.peek().lexeme {
            Lexeme::Word(word) | Lexeme::Symbol(word) => {
                spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(word))
            }
            _ => false,
        };
        self.at += usize::from(found);
        found
    }

    pub(super) fn unexpected<T>(&self, expected: &str) -> Result<T, Mistake> {
        let range = self.peek().range.clone();
        let found = if range.is_empty() {
            "the filter ends".to_owned()
        } else {
            format!("found `{}`", &self.text[range.clone()])
        };
        Mistake::at(range, format!("expected {expected}, but {found}"))
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Result<(), Mistake> {
        if self.eat(&[symbol]) { Ok(()) } else { self.unexpected(&format!("`{symbol}`")) }
    }

    pub(super) fn deepen(&mut self) -> Result<(), Mistake> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Mistake::at(self.peek().range.clone(), format!("a filter may nest {MAX_DEPTH} deep at most"))
        } else {
            Ok(())
        }
    }

    fn list(
        &mut self,
        joiner: &[&str],
        item: fn(&mut Self) -> Result<Test, Mistake>,
        join: fn(Vec<Test>) -> Test,
    ) -> Result<Test, Mistake> {
        let mut tests = vec![item(self)?];
        while self.eat(joiner) {
            tests.push(item(self)?);
        }
        Ok(if tests.len() == 1 { tests.remove(0) } else { join(tests) })
    }

    fn any(&mut self) -> Result<Test, Mistake> {
        let odd = |parser: &mut Self| {
            parser.list(
                &["xor", "^^"],
                |parser| parser.list(&["and", "&&"], Self::unary, Test::All),
                Test::Odd,
            )
        };
        self.list(&["or", "||"], odd, Test::Any)
    }

    fn unary(&mut self) -> Result<Test, Mistake> {
        let (depth, start) = (self.depth, self.at);
        self.deepen()?;
        let test = if self.eat(&["not", "!"]) {
            Test::Not(Box::new(self.unary()?))
        } else if self.eat(&["("]) {
            let inner = self.any()?;
            self.expect(")")?;
            // The parentheses may turn out to hold arithmetic, as in `(tcp.flags & 2) == 2`.
            if matches!(inner, Test::NonZero(_) | Test::Exists(_))
                && COMPARISONS.iter().any(|(spellings, ..)| self.eat(spellings))
            {
                self.at = start;
                self.relation()?
            } else {
                inner
            }
        } else {
            self.relation()?
        };
        self.depth = depth;
        Ok(test)
    }

    fn relation(&mut self) -> Result<Test, Mistake> {
        let quantifier = if self.eat(&["all"]) { Some(true) } else { self.eat(&["any"]).then_some(false) };
        let left = self.sum()?;
        if let Some(&(_, comparison, of_all)) = COMPARISONS.iter().find(|(spellings, ..)| self.eat(spellings))
        {
            let right = self.sum()?;
            return self.comparison(left, comparison, right, quantifier.unwrap_or(of_all));
        }
        let left = self.field_of(left)?;
        let is_negated =
            matches!(self.tokens.get(self.at + 1), Some(Token { lexeme: Lexeme::Word("in"), .. }))
                && self.eat(&["not"]);
        let check = if self.eat(&["in"]) {
            Check::In { ranges: self.set(&left)?, is_negated: false }
        } else if self.eat(&["contains"]) {
            self.require_bytes(&left, "contains")?;
            let needle = self.sum()?;
            Check::Contains(self.coerce(
                needle,
                if left.kind == Kind::Text { Kind::Text } else { Kind::Bytes },
                &[],
            )?)
        } else if self.eat(&["matches", "~"]) {
            self.require_bytes(&left, "matches")?;
            Check::Matches(self.pattern()?)
        } else {
            let is_computed = matches!(left.operand, Operand::Arithmetic(..) | Operand::Call(..));
            return Ok(if is_computed { Test::NonZero(left.operand) } else { Test::Exists(left.operand) });
        };
        let test = Test::Check { operand: left.operand, of_all: quantifier.unwrap_or(false), check };
        Ok(if is_negated { Test::Not(Box::new(test)) } else { test })
    }

    fn pattern(&mut self) -> Result<Regex, Mistake> {
        let Lexeme::Quoted(pattern) = self.peek().lexeme.clone() else {
            return self.unexpected("a regular expression in quotes");
        };
        let range = self.next().range;
        self.patterns += 1;
        if self.patterns > MAX_PATTERNS {
            return Mistake::at(
                range,
                format!("a filter may have {MAX_PATTERNS} regular expressions at most"),
            );
        }
        let mut builder = RegexBuilder::new(&String::from_utf8_lossy(&pattern));
        builder.case_insensitive(true).unicode(false).size_limit(MAX_COMPILED_BYTES).build().or_else(
            |error| {
                let error = error.to_string();
                let why = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Mistake::at(range, format!("bad regular expression: {why}"))
            },
        )
    }

    fn comparison(
        &mut self,
        left: Term,
        comparison: Comparison,
        right: Term,
        of_all: bool,
    ) -> Result<Test, Mistake> {
        use Comparison::*;
        let (left, comparison, right) = match (left, right) {
            (literal @ Term::Literal(_), typed @ Term::Typed(_)) if !self.is_name(&literal) => {
                let mirrored = [
                    (Less, Greater),
                    (Greater, Less),
                    (LessOrEqual, GreaterOrEqual),
                    (GreaterOrEqual, LessOrEqual),
                ];
                (
                    typed,
                    mirrored.into_iter().find(|pair| pair.0 == comparison).map_or(comparison, |pair| pair.1),
                    literal,
                )
            }
            (left, right) => (left, comparison, right),
        };
        let left = self.field_of(left)?;
        self.keep_bytes(&left.operand);
        let network = match &right {
            Term::Literal(token) if matches!(comparison, Equal | NotEqual) => {
                literal::network(&token.lexeme, left.kind)
            }
            _ => None,
        };
        let check = match network {
            Some(range) => Check::In { ranges: vec![range], is_negated: comparison == NotEqual },
            None => Check::Compare(comparison, self.coerce(right, left.kind, left.names)?),
        };
        Ok(Test::Check { operand: left.operand, of_all, check })
    }

    fn set(&mut self, of: &Typed) -> Result<Vec<(Value<'static>, Value<'static>)>, Mistake> {
        self.keep_bytes(&of.operand);
        self.expect("{")?;
        let mut ranges = Vec::new();
        while ranges.is_empty() || !self.eat(&["}"]) {
            if !matches!(self.peek().lexeme, Lexeme::Word(_) | Lexeme::Quoted(_)) {
                return self.unexpected(if ranges.is_empty() { "a value" } else { "a value or `}`" });
            }
            let low = self.next();
            let high = if self.eat(&[".."]) { self.next() } else { low.clone() };
            ranges.push(match literal::network(&low.lexeme, of.kind) {
                Some(network) => network,
                None => (self.literal(&low, of.kind, of.names)?, self.literal(&high, of.kind, of.names)?),
            });
            self.eat(&[","]);
        }
        Ok(ranges)
    }
}
