//! Runs a parsed filter on the values found in one frame.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::net::IpAddr;

use super::syntax::{Check, Comparison, Function, Operand, Operator, Stop, Test};
use crate::fields::{Value, Wanted};

fn bytes<'v>(value: &'v Value) -> Option<Cow<'v, [u8]>> {
    Some(match value {
        Value::Bytes(bytes) => Cow::Borrowed(bytes),
        Value::Text(text) => text.as_bytes().into(),
        Value::Mac(address) => address.into(),
        Value::Ip(IpAddr::V4(v4)) => v4.octets().to_vec().into(),
        Value::Ip(IpAddr::V6(v6)) => v6.octets().to_vec().into(),
        _ => return None,
    })
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    if std::mem::discriminant(a) == std::mem::discriminant(b) {
        a.partial_cmp(b)
    } else {
        Some(bytes(a)?.cmp(&bytes(b)?))
    }
}

fn slice(value: &Value, pieces: &[(i64, Stop)]) -> Option<Value<'static>> {
    let (bytes, mut joined) = (bytes(value)?, Vec::new());
    let index = |at: i64| usize::try_from(if at < 0 { at + bytes.len() as i64 } else { at }).ok();
    for &(start, stop) in pieces {
        let start = index(start)?;
        joined.extend_from_slice(match stop {
            Stop::After(len) => bytes.get(start..start.checked_add(len as usize)?)?,
            Stop::At(last) => bytes.get(start..=index(last)?)?,
        });
    }
    Some(Value::Bytes(joined.into()))
}

fn calculate(a: &Value, operator: Operator, b: &Value) -> Option<Value<'static>> {
    let (&Value::Int(a), &Value::Int(b)) = (a, b) else {
        return Some(Value::Bytes(bytes(a)?.iter().zip(bytes(b)?.iter()).map(|(a, b)| a & b).collect()));
    };
    match operator {
        Operator::And => Some(a & b),
        Operator::Add => a.checked_add(b),
        Operator::Subtract => a.checked_sub(b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => a.checked_div(b),
        Operator::Remainder => a.checked_rem(b),
    }
    .map(Value::Int)
}

impl Operand {
    fn values<'w>(&'w self, found: &'w Wanted) -> Cow<'w, [Value<'static>]> {
        /// Arithmetic pairs every value with every other, so repeated fields could multiply without end.
        const MAX_RESULTS: usize = 4096;
        match self {
            Operand::Field { slot, layer: None } => found.values(*slot).into(),
            Operand::Field { slot, layer: Some(layer) } => found.values_in_layer(*slot, *layer).into(),
            Operand::Literal(value) => std::slice::from_ref(value).into(),
            Operand::Slice(of, pieces) => {
                of.values(found).iter().filter_map(|value| slice(value, pieces)).collect()
            }
            Operand::Call(Function::Count, of) => {
                Some(of.values(found).len()).filter(|&count| count > 0).map(Value::from).into_iter().collect()
            }
            Operand::Call(function, of) => {
                let apply = |bytes: Cow<[u8]>| match function {
                    Function::Lower => Value::Bytes(bytes.to_ascii_lowercase().into()),
                    Function::Upper => Value::Bytes(bytes.to_ascii_uppercase().into()),
                    _ => Value::from(bytes.len()),
                };
                of.values(found).iter().filter_map(bytes).map(apply).collect()
            }
            Operand::Arithmetic(left, operator, right) => {
                let (left, right) = (left.values(found), right.values(found));
                left.iter()
                    .flat_map(|a| right.iter().filter_map(|b| calculate(a, *operator, b)))
                    .take(MAX_RESULTS)
                    .collect()
            }
        }
    }
}

impl Comparison {
    fn holds(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }
}

fn quantify(values: &[Value], of_all: bool, passes: impl FnMut(&Value) -> bool) -> bool {
    if of_all { !values.is_empty() && values.iter().all(passes) } else { values.iter().any(passes) }
}

impl Check {
    fn passes(&self, value: &Value, of_all: bool, found: &Wanted) -> bool {
        match self {
            Check::Compare(comparison, other) => quantify(&other.values(found), of_all, |other| {
                order(value, other).is_some_and(|order| comparison.holds(order))
            }),
            Check::Contains(needle) => quantify(&needle.values(found), of_all, |needle| {
                bytes(value)
                    .zip(bytes(needle))
                    .is_some_and(|(haystack, needle)| memchr::memmem::find(&haystack, &needle).is_some())
            }),
            Check::Matches(regex) => bytes(value).is_some_and(|bytes| regex.is_match(&bytes)),
            Check::In { ranges, is_negated } => {
                let is_within = |(low, high): &(Value, Value)| {
                    order(value, low).is_some_and(Ordering::is_ge)
                        && order(value, high).is_some_and(Ordering::is_le)
                };
                ranges.iter().any(is_within) != *is_negated
            }
        }
    }
}

impl Test {
    pub fn holds(&self, found: &Wanted) -> bool {
        match self {
            Test::All(tests) => tests.iter().all(|test| test.holds(found)),
            Test::Any(tests) => tests.iter().any(|test| test.holds(found)),
            Test::Odd(tests) => tests.iter().filter(|test| test.holds(found)).count() % 2 == 1,
            Test::Not(test) => !test.holds(found),
            Test::Exists(operand) => !operand.values(found).is_empty(),
            Test::NonZero(operand) => {
                let is_set = |value: &Value| {
                    bytes(value).map_or(*value != Value::Int(0), |bytes| bytes.iter().any(|&byte| byte != 0))
                };
                operand.values(found).iter().any(is_set)
            }
            Test::Check { operand, of_all, check } => {
                quantify(&operand.values(found), *of_all, |value| check.passes(value, *of_all, found))
            }
        }
    }
}
