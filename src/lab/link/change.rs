//! A change to a link's settings during a run, such as `2s:rate=1mbit`. A list of them is the link's schedule.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use super::{Link, LinkDirection};
use crate::lab::quantity::Time;
use crate::lab::settings::PathSettings;

const EXAMPLES: &str =
    "write a time and what changes then, as in 2s:rate=1mbit or 3s:down:loss=5%,delay=50ms";

/// New values for some of a link's settings, from a certain time on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinkChange {
    /// Counted from the start of the run, for up to an hour.
    pub at: Time<0, 3_600_000>,
    /// When the settings go back to what they were, if they do. A resolved link has a change of its own for that.
    pub until: Option<Time<0, 3_600_000>>,
    /// `None` changes both directions.
    pub direction: Option<LinkDirection>,
    pub settings: PathSettings,
}

impl LinkChange {
    pub(crate) fn applies_to(&self, direction: LinkDirection) -> bool {
        self.direction.is_none_or(|own| own == direction)
    }
}

impl Link {
    /// Puts the schedule in order of time, with two changes in place of each that holds for a range: one at each end.
    pub(in crate::lab) fn spell_out_schedule(&mut self) {
        self.schedule.sort_by_key(|change| change.at);
        let mut index = 0;
        while let Some(change) = self.schedule.get_mut(index) {
            let until = change.until.take();
            let change = change.clone();
            for direction in LinkDirection::BOTH.into_iter().filter(|&way| change.applies_to(way)) {
                let Some(at) = until else { break };
                let mut before = self.path(direction).clone();
                for earlier in self.schedule[..index].iter().filter(|earlier| earlier.applies_to(direction)) {
                    earlier.settings.apply_to(&mut before);
                }
                let settings = change.settings.as_on(&before);
                // It goes before any change that begins as this one ends.
                let place = self.schedule.partition_point(|other| other.at < at);
                self.schedule
                    .insert(place, LinkChange { at, until: None, direction: Some(direction), settings });
            }
            index += 1;
        }
    }
}

/// Parses `TIME:SETTINGS` or `TIME:DIRECTION:SETTINGS`. `TIME` may be a range, such as `2s-3s`.
impl FromStr for LinkChange {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let ignore_case = true;
        let parts: Vec<_> = text.split(':').map(str::trim).collect();
        let (at, direction, settings) = match parts[..] {
            [at, settings] => (at, None, settings),
            [at, direction, settings] => {
                let direction = ValueEnum::from_str(direction, ignore_case).map_err(|_| EXAMPLES)?;
                (at, Some(direction), settings)
            }
            _ => return Err(EXAMPLES.to_owned()),
        };
        let settings: PathSettings = settings.parse()?;
        if settings.mtu.is_some() || settings.aqm.is_some() || settings.ecn.is_some() {
            return Err("mtu, aqm and ecn cannot change during a run: set them for all of it".to_owned());
        }
        let (at, until) = match at.split_once('-') {
            Some((from, until)) if !from.is_empty() => (from.parse()?, Some(until.parse()?)),
            _ => (at.parse()?, None),
        };
        if until.is_some_and(|until| until <= at) {
            return Err("a range of time must end after it begins, as 2s-3s does".to_owned());
        }
        Ok(LinkChange { at, until, direction, settings })
    }
}

impl fmt::Display for LinkChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.until {
            Some(until) => write!(f, "{}-{until}:", self.at)?,
            None => write!(f, "{}:", self.at)?,
        }
        if let Some(direction) = self.direction {
            write!(f, "{direction}:")?;
        }
        write!(f, "{}", self.settings)
    }
}
