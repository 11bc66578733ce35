//! The part of the parser that reads what a test is about: fields, literals, slices, calls and arithmetic.

use std::ops::Range;

use super::lexer::{Lexeme, Token};
use super::parser::Parser;
use super::syntax::{Function, Operand, Operator, Stop};
use super::{Mistake, literal};
use crate::decode::names::Names;
use crate::fields::{Kind, Value, registry};

/// Each piece of a slice can copy the whole value, and slices of slices multiply.
const MAX_PIECES: usize = 64;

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

pub(super) struct Typed {
    pub operand: Operand,
    pub kind: Kind,
    pub names: Names,
    pub range: Range<usize>,
}

/// A literal has no type until it meets a field.
pub(super) enum Term<'a> {
    Typed(Typed),
    Literal(Token<'a>),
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

fn piece_count(operand: &Operand) -> usize {
    match operand {
        Operand::Slice(of, pieces) => piece_count(of) * pieces.len(),
        Operand::Call(_, of) => piece_count(of),
        Operand::Arithmetic(left, _, right) => piece_count(left).max(piece_count(right)),
        Operand::Field { .. } | Operand::Literal(_) => 1,
    }
}

impl<'a> Parser<'a> {
    pub(super) fn is_name(&self, term: &Term) -> bool {
        matches!(term, Term::Literal(Token { lexeme: Lexeme::Word(word), .. }) if word.starts_with(char::is_alphabetic) && !word.contains(':'))
    }

    /// A term that must involve a field.
    pub(super) fn field_of(&self, term: Term) -> Result<Typed, Mistake> {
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

    pub(super) fn literal(&self, token: &Token, kind: Kind, names: Names) -> Result<Value<'static>, Mistake> {
        let found = &self.text[token.range.clone()];
        literal::value(&token.lexeme, kind, names).or_else(|expected| {
            Mistake::at(token.range.clone(), format!("`{found}` does not fit here: expected {expected}"))
        })
    }

    pub(super) fn coerce(&mut self, term: Term, kind: Kind, names: Names) -> Result<Operand, Mistake> {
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

    pub(super) fn keep_bytes(&mut self, operand: &Operand) {
        if let Operand::Field { slot, .. } = operand {
            self.wanted.keep_bytes(*slot);
        }
    }

    pub(super) fn require_bytes(&mut self, typed: &Typed, operation: &str) -> Result<(), Mistake> {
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

    pub(super) fn sum(&mut self) -> Result<Term<'a>, Mistake> {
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
            if piece_count(&typed.operand) > MAX_PIECES {
                return Mistake::at(range, format!("a slice may have {MAX_PIECES} pieces at most"));
            }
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
