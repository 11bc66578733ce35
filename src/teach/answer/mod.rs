//! The answer that a [question](super::question::Question) expects, and the marking of what a student typed.
//!
//! Only text that is understood can be wrong. Anything else is [`Mark::Unreadable`], for a person to judge.

mod number;
mod quantity;
#[cfg(test)]
mod tests;
mod unit;
mod words;

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub(crate) use self::quantity::{Quantity, read_number};
pub(crate) use self::unit::AnswerUnit;
pub(crate) use self::words::read_choice;
use crate::base::amount;
use crate::base::text::listed;
use crate::base::units::{FrameNo, TimeDelta};

/// A time read from a packet list may be rounded to a tenth of a millisecond, or to three figures.
const TIME_TOLERANCE_MS: f64 = 0.05;
const TIME_TOLERANCE_SHARE: f64 = 0.005;
/// Packet lists give times to the microsecond, and an answer is worked out from several.
const LEAST_TIME_TOLERANCE_MS: f64 = 0.002;

/// What a question expects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Answer {
    /// A measurement or a count.
    Number(Quantity),
    /// A number that stands for something, such as protocol 6. Its name, such as TCP, is as good.
    Code {
        answer: u64,
        name: Option<String>,
        is_hex: bool,
    },
    IpAddress {
        answer: IpAddr,
    },
    MacAddress {
        answer: String,
    },
    /// A name or a word, in any case. `also` has other ways to write it.
    Text {
        answer: String,
        also: Vec<String>,
    },
    /// One of `choices`, which the student is shown.
    Choice {
        answer: String,
        choices: Vec<String>,
    },
}

/// What became of the text that a student gave for one question.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Right,
    /// The text has two readings, and one is right. It holds a clause that says so.
    RightAsRead(String),
    Wrong,
    Blank,
    /// It holds a clause that says why, such as "`bytes` is not a unit of time".
    Unreadable(String),
}

impl Mark {
    fn of(is_right: bool) -> Mark {
        if is_right { Mark::Right } else { Mark::Wrong }
    }

    pub(crate) fn is_right(&self) -> bool {
        matches!(self, Mark::Right | Mark::RightAsRead(_))
    }
}

impl Answer {
    /// A number that may be off by `tolerance`, which is in `unit` too.
    pub(crate) fn number(value: f64, unit: AnswerUnit, tolerance: f64) -> Answer {
        Answer::Number(Quantity::new(value, unit, tolerance))
    }

    /// A lesson's figure. `value` and `tolerance` are as lessons hold them: a share is a fraction of 1.
    pub(crate) fn figure(value: f64, unit: amount::Unit, tolerance: f64) -> Answer {
        let (unit, scale) = AnswerUnit::of_figure(unit);
        Answer::number(value * scale, unit, tolerance * scale)
    }

    /// An exact number with no unit, such as a port or a count.
    pub(crate) fn whole(value: i64) -> Answer {
        Answer::number(value as f64, AnswerUnit::None, 0.0)
    }

    pub(crate) fn frame(number: FrameNo) -> Answer {
        Answer::whole(number.0.into())
    }

    /// An exact size.
    pub(crate) fn bytes(count: i64) -> Answer {
        Answer::number(count as f64, AnswerUnit::Bytes, 0.0)
    }

    /// A time between two frames.
    pub(crate) fn time(time: TimeDelta) -> Answer {
        let millis = time.as_millis();
        let tolerance = TIME_TOLERANCE_MS.max(millis.abs() * TIME_TOLERANCE_SHARE);
        // A tolerance as large as the time itself would make 0 a right answer.
        let tolerance = tolerance.min(millis.abs() / 4.0).max(LEAST_TIME_TOLERANCE_MS);
        Answer::number(millis, AnswerUnit::Milliseconds, tolerance)
    }

    pub(crate) fn ip(address: IpAddr) -> Answer {
        Answer::IpAddress { answer: address }
    }

    pub(crate) fn text(text: impl Into<String>) -> Answer {
        Answer::Text { answer: text.into(), also: Vec::new() }
    }

    /// `right` must be one of `choices`.
    pub(crate) fn choice(
        right: impl Into<String>,
        choices: impl IntoIterator<Item = impl Into<String>>,
    ) -> Answer {
        Answer::Choice { answer: right.into(), choices: choices.into_iter().map(Into::into).collect() }
    }

    pub(crate) fn yes_or_no(is_yes: bool) -> Answer {
        Answer::choice(if is_yes { "yes" } else { "no" }, ["yes", "no"])
    }

    /// Marks what a student typed.
    pub(crate) fn mark(&self, typed: &str) -> Mark {
        let typed = words::tidy(typed);
        if typed.is_empty() {
            return Mark::Blank;
        }
        let marked = match self {
            Answer::Number(quantity) => quantity.mark(&typed),
            Answer::Code { answer, name, is_hex } => {
                words::mark_code(*answer, name.as_deref(), *is_hex, &typed)
            }
            Answer::IpAddress { answer } => {
                words::read_ip(&typed).map(|address| Mark::of(address == *answer))
            }
            Answer::MacAddress { answer } => {
                words::read_mac(&typed).map(|address| Mark::of(Ok(address) == words::read_mac(answer)))
            }
            Answer::Text { answer, also } => words::mark_text(answer, also, &typed),
            Answer::Choice { answer, choices } => {
                read_choice(&typed, choices).map(|index| Mark::of(choices[index] == *answer))
            }
        };
        marked.unwrap_or_else(Mark::Unreadable)
    }

    /// Tells a student what to write, such as "ms" or "yes or no". It gives nothing of the answer away.
    pub(crate) fn form(&self) -> String {
        match self {
            Answer::Number(quantity) => quantity.unit.symbol().unwrap_or("number").to_owned(),
            Answer::Code { .. } => "number".to_owned(),
            Answer::IpAddress { .. } => "IP address".to_owned(),
            Answer::MacAddress { .. } => "Ethernet address".to_owned(),
            Answer::Text { .. } => "text".to_owned(),
            Answer::Choice { choices, .. } => listed(choices, "or"),
        }
    }
}

/// The answer as a student would write it. Text from a packet is not escaped.
impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Answer::Number(quantity) => quantity.fmt(f),
            Answer::Code { answer, name, is_hex } => {
                if *is_hex {
                    write!(f, "{answer:#06x}")?;
                } else {
                    write!(f, "{answer}")?;
                }
                match name {
                    Some(name) => write!(f, " ({name})"),
                    None => Ok(()),
                }
            }
            Answer::IpAddress { answer } => answer.fmt(f),
            Answer::MacAddress { answer } | Answer::Text { answer, .. } | Answer::Choice { answer, .. } => {
                f.write_str(answer)
            }
        }
    }
}
