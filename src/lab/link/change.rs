//! A change to a link's settings during a run, such as `2s:rate=1mbit`. A list of them is the link's schedule.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use super::LinkDirection;
use crate::lab::quantity::Time;
use crate::lab::settings::PathSettings;

const EXAMPLES: &str =
    "write a time and what changes then, as in 2s:rate=1mbit or 3s:down:loss=5%,delay=50ms";

/// New values for some of a link's settings, from a certain time on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinkChange {
    /// Counted from the start of the run, for up to an hour.
    pub at: Time<0, 3_600_000>,
    /// `None` changes both directions.
    pub direction: Option<LinkDirection>,
    pub settings: PathSettings,
}

impl LinkChange {
    pub(crate) fn applies_to(&self, direction: LinkDirection) -> bool {
        self.direction.is_none_or(|own| own == direction)
    }
}

/// Parses `TIME:SETTINGS` or `TIME:DIRECTION:SETTINGS`.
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
        Ok(LinkChange { at: at.parse()?, direction, settings })
    }
}

impl fmt::Display for LinkChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.at)?;
        if let Some(direction) = self.direction {
            write!(f, "{direction}:")?;
        }
        write!(f, "{}", self.settings)
    }
}
