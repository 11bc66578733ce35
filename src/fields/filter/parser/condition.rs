//! The rules of the grammar that give true or false: logic, comparisons, sets and searches.

use regex::bytes::{Regex, RegexBuilder};

use super::Parser;
use super::types::{Term, TypedOperand};
use crate::fields::FieldType;
use crate::fields::filter::lexer::{Token, TokenKind};
use crate::fields::filter::syntax::{Comparator, Condition, Operand, Predicate, Quantifier, ValueRange};
use crate::fields::filter::{SyntaxError, literal};
use crate::proto::http;

/// With [`MAX_REGEX_BYTES`], this bounds a filter's memory.
const MAX_REGEXES: usize = 256;
/// A few characters, such as `a{999}{999}`, can compile to many megabytes.
const MAX_REGEX_BYTES: usize = 1024 * 1024;

/// Each comparison's spellings, and how many of a repeated field's values must pass it unless the filter says.
const COMPARISONS: &[(&[&str], Comparator, Quantifier)] = &[
    (&["==", "eq", "any_eq"], Comparator::Equal, Quantifier::Any),
    (&["===", "all_eq"], Comparator::Equal, Quantifier::All),
    (&["!=", "ne", "all_ne"], Comparator::NotEqual, Quantifier::All),
    (&["!==", "~=", "any_ne"], Comparator::NotEqual, Quantifier::Any),
    (&["<", "lt"], Comparator::Less, Quantifier::Any),
    (&["<=", "le"], Comparator::LessOrEqual, Quantifier::Any),
    (&[">", "gt"], Comparator::Greater, Quantifier::Any),
    (&[">=", "ge"], Comparator::GreaterOrEqual, Quantifier::Any),
];

impl Parser<'_> {
    /// Parses a whole condition, since `or` binds the loosest.
    pub(super) fn parse_or(&mut self) -> Result<Condition, SyntaxError> {
        self.parse_joined(&["or", "||"], Self::parse_xor, Condition::Or)
    }

    fn parse_xor(&mut self) -> Result<Condition, SyntaxError> {
        self.parse_joined(&["xor", "^^"], Self::parse_and, Condition::Xor)
    }

    fn parse_and(&mut self) -> Result<Condition, SyntaxError> {
        self.parse_joined(&["and", "&&"], Self::parse_unary, Condition::And)
    }

    /// Parses one or more conditions with `operator` between them, and joins them if there are several.
    fn parse_joined(
        &mut self,
        operator: &[&str],
        parse_one: fn(&mut Self) -> Result<Condition, SyntaxError>,
        join: fn(Vec<Condition>) -> Condition,
    ) -> Result<Condition, SyntaxError> {
        let mut conditions = vec![parse_one(self)?];
        while self.accept(operator) {
            conditions.push(parse_one(self)?);
        }
        Ok(if conditions.len() == 1 { conditions.remove(0) } else { join(conditions) })
    }

    fn parse_unary(&mut self) -> Result<Condition, SyntaxError> {
        let outer_depth = self.depth;
        self.descend()?;
        let condition = if self.accept(&["not", "!"]) {
            Condition::Not(Box::new(self.parse_unary()?))
        } else if self.is_next(&["("]) {
            self.parse_parenthesized()?
        } else {
            self.parse_relation()?
        };
        self.depth = outer_depth;
        Ok(condition)
    }

    fn parse_parenthesized(&mut self) -> Result<Condition, SyntaxError> {
        let start = self.position;
        self.expect("(")?;
        let inner = self.parse_or()?;
        self.expect(")")?;
        // Only the token after the parentheses shows that they held an operand, as in `(tcp.flags & 2) == 2`.
        let is_bare_operand = matches!(inner, Condition::NonZero(_) | Condition::Exists(_));
        if is_bare_operand && self.accept_comparison().is_some() {
            self.position = start;
            return self.parse_relation();
        }
        Ok(inner)
    }

    /// Parses an operand and the test that follows it. An operand alone tests that it is present or, if it is worked
    /// out by arithmetic or a call, that it is not zero.
    fn parse_relation(&mut self) -> Result<Condition, SyntaxError> {
        let quantifier = self.accept_quantifier();
        let left = self.parse_sum()?;
        if let Some((comparator, usual_quantifier)) = self.accept_comparison() {
            let right = self.parse_sum()?;
            return self.comparison(left, comparator, right, quantifier.unwrap_or(usual_quantifier));
        }

        let left = self.require_field(left)?;
        let is_negated = self.accept_not_before_in();
        let predicate = if self.accept(&["in"]) {
            Predicate::In(self.parse_set(&left)?)
        } else if self.accept(&["contains"]) {
            self.require_bytes(&left, "contains")?;
            let needle = self.parse_sum()?;
            let needle_type =
                if left.value_type == FieldType::Text { FieldType::Text } else { FieldType::Bytes };
            Predicate::Contains(self.convert(needle, needle_type, &[])?)
        } else if self.accept(&["matches", "~"]) {
            self.require_bytes(&left, "matches")?;
            Predicate::Matches(self.parse_regex()?)
        } else {
            return Ok(match left.operand {
                Operand::Arithmetic(..) | Operand::Call(..) => Condition::NonZero(left.operand),
                _ => Condition::Exists(left.operand),
            });
        };
        let quantifier = quantifier.unwrap_or(Quantifier::Any);
        let further_search = self.further_search(&left.operand, quantifier, &predicate);
        let mut relation = Condition::Relation { operand: left.operand, quantifier, predicate };
        if let Some(further_search) = further_search {
            relation = Condition::Or(vec![relation, further_search]);
        }
        Ok(if is_negated { Condition::Not(Box::new(relation)) } else { relation })
    }

    /// For a search of a protocol whose bodies are in a field of their own, the same search of that field.
    fn further_search(
        &mut self,
        operand: &Operand,
        quantifier: Quantifier,
        predicate: &Predicate,
    ) -> Option<Condition> {
        let &Operand::Field { slot, layer: None } = operand else { return None };
        if !matches!(
            (quantifier, predicate),
            (Quantifier::Any, Predicate::Contains(_) | Predicate::Matches(_))
        ) {
            return None;
        }
        let bodies = http::searched_with(self.fields.field(slot))?;
        let operand = Operand::Field { slot: self.fields.add(bodies), layer: None };
        Some(Condition::Relation { operand, quantifier, predicate: predicate.clone() })
    }

    fn accept_quantifier(&mut self) -> Option<Quantifier> {
        if self.accept(&["all"]) {
            Some(Quantifier::All)
        } else if self.accept(&["any"]) {
            Some(Quantifier::Any)
        } else {
            None
        }
    }

    /// Consumes a comparison operator if one is next, and returns it with its usual quantifier.
    fn accept_comparison(&mut self) -> Option<(Comparator, Quantifier)> {
        for &(spellings, comparator, quantifier) in COMPARISONS {
            if self.accept(spellings) {
                return Some((comparator, quantifier));
            }
        }
        None
    }

    /// Consumes the `not` of `not in` if that is next, and returns whether it did.
    fn accept_not_before_in(&mut self) -> bool {
        let after_next = self.tokens.get(self.position + 1);
        let is_in =
            |token: &Token| matches!(token.kind, TokenKind::Word(word) if word.eq_ignore_ascii_case("in"));
        after_next.is_some_and(is_in) && self.accept(&["not"])
    }

    /// Checks the types of a comparison's two sides, and builds it.
    fn comparison<'t>(
        &mut self,
        mut left: Term<'t>,
        mut comparator: Comparator,
        mut right: Term<'t>,
        quantifier: Quantifier,
    ) -> Result<Condition, SyntaxError> {
        // `80 < tcp.port` becomes `tcp.port > 80`. A misspelt field stays on the left, to be reported as one.
        let is_backwards = matches!((&left, &right), (Term::Literal(_), Term::Typed(_)));
        if is_backwards && !left.looks_like_field_name() {
            std::mem::swap(&mut left, &mut right);
            comparator = comparator.mirrored();
        }
        let left = self.require_field(left)?;
        self.keep_bytes(&left.operand);
        let network = match &right {
            Term::Literal(token) => literal::network(&token.kind, left.value_type),
            Term::Typed(_) => None,
        };
        let predicate = match (comparator, network) {
            (Comparator::Equal, Some(network)) => Predicate::In(vec![network]),
            (Comparator::NotEqual, Some(network)) => Predicate::Outside(network),
            _ => Predicate::Compare(comparator, self.convert(right, left.value_type, left.names)?),
        };
        Ok(Condition::Relation { operand: left.operand, quantifier, predicate })
    }

    /// Parses a set such as `{80, 443, 8000..8999}`, whose members have the type of `left`. Commas are optional.
    fn parse_set(&mut self, left: &TypedOperand) -> Result<Vec<ValueRange>, SyntaxError> {
        self.keep_bytes(&left.operand);
        self.expect("{")?;
        let mut members = vec![self.parse_set_member(left, "a value")?];
        loop {
            self.accept(&[","]);
            if self.accept(&["}"]) {
                return Ok(members);
            }
            members.push(self.parse_set_member(left, "a value or `}`")?);
        }
    }

    /// Parses a value, a range or a network. `expected` is for the error if something else is next.
    fn parse_set_member(&mut self, left: &TypedOperand, expected: &str) -> Result<ValueRange, SyntaxError> {
        if !matches!(self.peek().kind, TokenKind::Word(_) | TokenKind::Quoted(_)) {
            return Err(self.expected(expected));
        }
        let low = self.advance();
        let high = if self.accept(&[".."]) { self.advance() } else { low.clone() };
        if let Some(network) = literal::network(&low.kind, left.value_type) {
            return Ok(network);
        }
        let low = self.read_literal(&low, left.value_type, left.names)?;
        let high = self.read_literal(&high, left.value_type, left.names)?;
        Ok(low..=high)
    }

    /// Compiles the quoted regular expression that is next. As in Wireshark, it ignores case.
    fn parse_regex(&mut self) -> Result<Regex, SyntaxError> {
        let TokenKind::Quoted(pattern) = self.peek().kind.clone() else {
            return Err(self.expected("a regular expression in quotes"));
        };
        let range = self.advance().range;
        self.regex_count += 1;
        if self.regex_count > MAX_REGEXES {
            return Err(SyntaxError::new(
                range,
                format!("a filter may have {MAX_REGEXES} regular expressions at most"),
            ));
        }
        let compiled = RegexBuilder::new(&String::from_utf8_lossy(&pattern))
            .case_insensitive(true)
            .unicode(false)
            .size_limit(MAX_REGEX_BYTES)
            .build();
        compiled.map_err(|error| {
            // The crate's message quotes the pattern on its first lines, and gives the reason on its last.
            let message = error.to_string();
            let reason = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            SyntaxError::new(range, format!("bad regular expression: {reason}"))
        })
    }
}
