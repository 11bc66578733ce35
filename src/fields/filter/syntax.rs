//! A filter after parsing, with its fields looked up and its literals typed.

use regex::bytes::Regex;

use crate::fields::Value;

#[derive(Clone, Debug)]
pub enum Test {
    All(Vec<Test>),
    Any(Vec<Test>),
    /// An odd number of them hold.
    Odd(Vec<Test>),
    Not(Box<Test>),
    Exists(Operand),
    NonZero(Operand),
    /// False if the operand has no value; otherwise whether any, or all, of its values pass.
    Check {
        operand: Operand,
        of_all: bool,
        check: Check,
    },
}

#[derive(Clone, Debug)]
pub enum Check {
    Compare(Comparison, Operand),
    Contains(Operand),
    Matches(Regex),
    /// Inclusive ranges; a single value or a network is one too.
    In {
        ranges: Vec<(Value<'static>, Value<'static>)>,
        is_negated: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Field {
        slot: usize,
        layer: Option<i64>,
    },
    Literal(Value<'static>),
    /// Each piece is a start, negative from the end, and where it stops.
    Slice(Box<Operand>, Vec<(i64, Stop)>),
    Call(Function, Box<Operand>),
    Arithmetic(Box<Operand>, Operator, Box<Operand>),
}

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    After(i64),
    At(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Len,
    Count,
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}
