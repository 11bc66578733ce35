//! Frames that a lab chooses to drop.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use super::Direction;
use crate::lab::settings::name_of;

/// A frame to drop: the `nth` of its kind in one direction, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick {
    pub direction: Direction,
    pub kind: FrameKind,
    pub nth: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum FrameKind {
    Frame,
    /// A TCP segment with payload.
    Data,
    Syn,
    Fin,
    /// A TCP segment that only acknowledges.
    Ack,
    Udp,
    /// A UDP datagram to or from port 53.
    Dns,
}

impl FromStr for Pick {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (direction, rest) = text.trim().split_once(':')?;
            let (kind, nth) = rest.split_once(':')?;
            Some(Pick {
                direction: ValueEnum::from_str(direction, true).ok()?,
                kind: ValueEnum::from_str(kind, true).ok()?,
                nth: nth.parse().ok().filter(|&nth| nth > 0)?,
            })
        };
        parse().ok_or_else(|| {
            let kinds: Vec<_> = FrameKind::value_variants().iter().map(name_of).collect();
            format!("write up or down, a kind ({}) and a number from 1, as in up:dns:1", kinds.join(", "))
        })
    }
}

impl fmt::Display for Pick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.direction, name_of(&self.kind), self.nth)
    }
}
