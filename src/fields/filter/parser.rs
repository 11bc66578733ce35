//! Tokens to a [`Test`], by recursive descent. From tightest to loosest: `not`, `and`, `xor`, `or`.

use std::ops::Range;

use regex::bytes::RegexBuilder;

use super::lexer::{Lexeme, Token, tokens};
use super::syntax::{Check, Comparison, Function, Operand, Operator, Stop, Test};
use super::{Mistake, literal};
use crate::decode::names::Names;
use crate::fields::{Kind, Value, Wanted, registry};

/// Nesting, and operators in one expression; both are evaluated by recursion.
const MAX_DEPTH: usize = 64;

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
const SUMS: &[(&str, Operator)] =
    &[("+", Operator::Add), ("-", Operator::Subtract), ("&", Operator::And), ("bitwise_and", Operator::And)];
const PRODUCTS: &[(&str, Operator)] =
    &[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)];
const FUNCTIONS: [(&str, Function); 4] = [
    ("len", Function::Len),
    ("count", Function::Count),
    ("lower", Function::Lower),
    ("upper", Function::Upper),
];

struct Typed {
    operand: Operand,
    kind: Kind,
    names: Names,
    range: Range<usize>,
}

/// A literal has no type until it meets a field.
enum Term<'a> {
    Typed(Typed),
    Literal(Token<'a>),
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
    wanted: Wanted,
}

pub fn parse(text: &str) -> Result<(Test, Wanted), Mistake> {
    let mut parser = Parser { text, tokens: tokens(text)?, at: 0, depth: 0, wanted: Wanted::default() };
    let test = if parser.peek().lexeme == Lexeme::End { Test::All(Vec::new()) } else { parser.any()? };
    match parser.peek().lexeme {
        Lexeme::End => Ok((test, parser.wanted)),
        Lexeme::Symbol("=") => parser.unexpected("`==` to compare"),
        Lexeme::Symbol("|") => parser.unexpected("`||` or `or`"),
        _ => parser.unexpected("a comparison, `and` or `or`"),
    }
}

/// Whether values of the two kinds can be compared.
fn family(kind: Kind) -> Kind {
    match kind {
        Kind::Hex(_) | Kind::Bool => Kind::Dec,
        Kind::Protocol | Kind::Text | Kind::Mac => Kind::Bytes,
        other => other,
    }
}

fn slice_piece(text: &str) -> Option<(i64, Stop)> {
    let number = |text: &str, default| {
        if text.trim().is_empty() { Some(default) } else { literal::integer(text.trim()) }
    };
    let dash = text.char_indices().skip(1).find(|&(_, c)| c == '-').map(|(at, _)| at);
    match (text.split_once(':'), dash) {
        (Some((start, "")), _) => Some((number(start, 0)?, Stop::At(-1))),
        (Some((start, len)), _) => {
            Some((number(start, 0)?, Stop::After(literal::integer(len.trim()).filter(|&len| len > 0)?)))
        }
        (None, Some(dash)) => Some((number(&text[..dash], 0)?, Stop::At(number(&text[dash + 1..], -1)?))),
        (None, None) => Some((literal::integer(text)?, Stop::After(1))),
    }
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.at]
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.at += usize::from(token.lexeme != Lexeme::End);
        token
    }

    fn eat(&mut self, spellings: &[&str]) -> bool {
        let found = match self.peek().lexeme {
            Lexeme::Word(word) | Lexeme::Symbol(word) => {
                spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(word))
            }
            _ => false,
        };
        self.at += usize::from(found);
        found
    }

    fn unexpected<T>(&self, expected: &str) -> Result<T, Mistake> {
        let range = self.peek().range.clone();
        let found = if range.is_empty() {
            "the filter ends".to_owned()
        } else {
            format!("found `{}`", &self.text[range.clone()])
        };
        Mistake::at(range, format!("expected {expected}, but {found}"))
    }

    fn expect(&mut self, symbol: &str) -> Result<(), Mistake> {
        if self.eat(&[symbol]) { Ok(()) } else { self.unexpected(&format!("`{symbol}`")) }
    }

    fn deepen(&mut self) -> Result<(), Mistake> {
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
            let Lexeme::Quoted(pattern) = self.peek().lexeme.clone() else {
                return self.unexpected("a regular expression in quotes");
            };
            let regex = RegexBuilder::new(&String::from_utf8_lossy(&pattern))
                .case_insensitive(true)
                .unicode(false)
                .build();
            let range = self.next().range;
            Check::Matches(regex.or_else(|error| {
                Mistake::at(
                    range,
                    format!(
                        "bad regular expression: {}",
                        error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
                    ),
                )
            })?)
        } else {
            let is_computed = matches!(left.operand, Operand::Arithmetic(..) | Operand::Call(..));
            return Ok(if is_computed { Test::NonZero(left.operand) } else { Test::Exists(left.operand) });
        };
        let test = Test::Check { operand: left.operand, of_all: quantifier.unwrap_or(false), check };
        Ok(if is_negated { Test::Not(Box::new(test)) } else { test })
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

    fn is_name(&self, term: &Term) -> bool {
        matches!(term, Term::Literal(Token { lexeme: Lexeme::Word(word), .. }) if word.starts_with(char::is_alphabetic) && !word.contains(':'))
    }

    /// A term that must involve a field.
    fn field_of(&self, term: Term) -> Result<Typed, Mistake> {
        let is_name = self.is_name(&term);
        match term {
            Term::Typed(typed) => Ok(typed),
            Term::Literal(Token { range, .. }) => {
                let word = &self.text[range.clone()];
                Mistake::at(
                    range,
                    match (word.parse::<std::net::IpAddr>(), registry::find(word)) {
                        (Ok(address), _) => format!(
                            "an address needs a field: try `{}.addr == {word}`",
                            if address.is_ipv4() { "ip" } else { "ipv6" }
                        ),
                        (_, Err(unknown)) if is_name => unknown.to_string(),
                        _ => format!("expected a field, but found `{word}`"),
                    },
                )
            }
        }
    }

    fn literal(&self, token: &Token, kind: Kind, names: Names) -> Result<Value<'static>, Mistake> {
        let found = &self.text[token.range.clone()];
        literal::value(&token.lexeme, kind, names).or_else(|expected| {
            Mistake::at(token.range.clone(), format!("`{found}` does not fit here: expected {expected}"))
        })
    }

    fn coerce(&mut self, term: Term, kind: Kind, names: Names) -> Result<Operand, Mistake> {
        match term {
            Term::Literal(token) => self.literal(&token, kind, names).map(Operand::Literal),
            Term::Typed(typed) if family(typed.kind) == family(kind) => {
                self.keep_bytes(&typed.operand);
                Ok(typed.operand)
            }
            // A value that is also a protocol's name, as in `ip.proto == tcp`.
            Term::Typed(Typed { range, kind: Kind::Protocol, .. }) => self
                .literal(&Token { lexeme: Lexeme::Word(&self.text[range.clone()]), range }, kind, names)
                .map(Operand::Literal),
            Term::Typed(typed) => {
                Mistake::at(typed.range, "this is another kind of value than what it is compared with")
            }
        }
    }

    fn keep_bytes(&mut self, operand: &Operand) {
        if let Operand::Field { slot, .. } = operand {
            self.wanted.keep_bytes(*slot);
        }
    }

    fn require_bytes(&mut self, typed: &Typed, operation: &str) -> Result<(), Mistake> {
        self.keep_bytes(&typed.operand);
        match family(typed.kind) {
            Kind::Bytes => Ok(()),
            Kind::Ipv4 | Kind::Ipv6 if operation == "a slice" => Ok(()),
            _ => Mistake::at(
                typed.range.clone(),
                format!("{operation} needs text or bytes, and this is neither; try `==` or `in`"),
            ),
        }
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

    fn sum(&mut self) -> Result<Term<'a>, Mistake> {
        self.chain(SUMS, |parser| parser.chain(PRODUCTS, Self::primary))
    }

    fn chain(
        &mut self,
        operators: &[(&str, Operator)],
        item: fn(&mut Self) -> Result<Term<'a>, Mistake>,
    ) -> Result<Term<'a>, Mistake> {
        let mut left = item(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(spelling, _)| self.eat(&[spelling])) {
            self.deepen()?;
            let right = item(self)?;
            let (kind, range) = match (&left, &right) {
                (Term::Typed(typed), _) | (_, Term::Typed(typed)) => (typed.kind, typed.range.clone()),
                (Term::Literal(token), _) => (Kind::Dec, token.range.clone()),
            };
            if family(kind) != Kind::Dec && !(operator == Operator::And && family(kind) == Kind::Bytes) {
                return Mistake::at(range, "arithmetic needs whole numbers");
            }
            let operand = Operand::Arithmetic(
                Box::new(self.coerce(left, kind, &[])?),
                operator,
                Box::new(self.coerce(right, kind, &[])?),
            );
            left = Term::Typed(Typed { operand, kind, names: &[], range });
        }
        Ok(left)
    }

    fn primary(&mut self) -> Result<Term<'a>, Mistake> {
        if let Some(closing) =
            [("{", "}"), ("(", ")")].into_iter().find(|(opening, _)| self.eat(&[opening])).map(|pair| pair.1)
        {
            self.deepen()?;
            let inner = self.sum()?;
            return self.expect(closing).map(|()| inner);
        }
        let word = match self.peek().lexeme {
            Lexeme::Word(word) => word,
            Lexeme::Quoted(_) => return Ok(Term::Literal(self.next())),
            _ => return self.unexpected("a field or a value"),
        };
        let token = self.next();
        let mut typed = if let Some((_, function)) =
            FUNCTIONS.into_iter().find(|(name, _)| *name == word && self.eat(&["("]))
        {
            self.call(function)?
        } else if let Some(field) = registry::get(word) {
            let layer = self
                .eat(&["#"])
                .then(|| self.next())
                .map(|number| self.literal(&number, Kind::Dec, &[]))
                .transpose()?;
            let layer =
                layer.and_then(|layer| if let Value::Int(layer) = layer { Some(layer) } else { None });
            Typed {
                operand: Operand::Field { slot: self.wanted.add(field), layer },
                kind: field.kind,
                names: field.names,
                range: token.range,
            }
        } else {
            return Ok(Term::Literal(token));
        };
        if let Lexeme::Slice(text) = self.peek().lexeme {
            self.require_bytes(&typed, "a slice")?;
            let (pieces, range) =
                (text.split(',').map(|piece| slice_piece(piece.trim())).collect(), self.next().range);
            let Some(pieces) = pieces else {
                return Mistake::at(range, "a slice is [start:length], [first-last] or [index]");
            };
            typed = Typed {
                operand: Operand::Slice(Box::new(typed.operand), pieces),
                kind: Kind::Bytes,
                names: &[],
                ..typed
            };
        }
        Ok(Term::Typed(typed))
    }

    fn call(&mut self, function: Function) -> Result<Typed, Mistake> {
        self.deepen()?;
        let argument = self.sum()?;
        let argument = self.field_of(argument)?;
        if function != Function::Count {
            self.require_bytes(&argument, "this function")?;
        }
        self.expect(")")?;
        let kind = if matches!(function, Function::Len | Function::Count) { Kind::Dec } else { Kind::Text };
        Ok(Typed {
            operand: Operand::Call(function, Box::new(argument.operand)),
            kind,
            names: &[],
            range: argument.range,
        })
    }
}
