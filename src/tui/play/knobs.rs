//! The four settings of the link that keys turn up and down.

use crate::base::text::{duration, rate};
use crate::base::units::TimeDelta;
use crate::lab::link::LinkPath;
use crate::lab::quantity::{Probability, Rate, Time};
use crate::lab::settings::PathSettings;

/// A setting that moves between fixed stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knob {
    Delay,
    Loss,
    Reorder,
    Rate,
}

/// The way that a knob is turned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Up,
    Down,
}

impl Knob {
    pub(super) const ALL: [Knob; 4] = [Knob::Delay, Knob::Loss, Knob::Reorder, Knob::Rate];

    /// The letter that turns it up. Its capital turns it down.
    pub(super) fn key(self) -> char {
        match self {
            Knob::Delay => 'd',
            Knob::Loss => 'l',
            Knob::Reorder => 'o',
            Knob::Rate => 'r',
        }
    }

    /// Its name and its value on a link with these directions. Where they differ, it gives both.
    pub(super) fn describe(self, paths: &[LinkPath; 2]) -> String {
        let [(name, up), (_, down)] = paths.each_ref().map(|path| match self {
            Knob::Delay => ("delay", duration(path.delay.0)),
            Knob::Loss => ("loss", path.loss.to_string()),
            Knob::Reorder => ("reorder", path.reorder.to_string()),
            Knob::Rate => ("rate", rate(path.rate.0 as f64)),
        });
        if up == down { format!("{name} {down}") } else { format!("{name} ↑{up} ↓{down}") }
    }

    /// The change that moves both directions to the next stop of the downward one, or `None` if that is at the last.
    pub(super) fn turn(self, [up, path]: &[LinkPath; 2], turn: Turn) -> Option<PathSettings> {
        let shares = [0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0].map(Probability);
        let mut change = PathSettings::default();
        match self {
            Knob::Delay => {
                let stops = [0, 5, 10, 20, 50, 100, 200, 500].map(|millis| Time(TimeDelta::millis(millis)));
                // Jitter can never be more than the delay.
                change.delay = Some(
                    next_stop(&stops, path.delay, turn)
                        .filter(|&delay| delay >= path.jitter.max(up.jitter))?,
                );
            }
            Knob::Loss => change.loss = Some(next_stop(&shares, path.loss, turn)?),
            // If every frame were held back, none would be overtaken.
            Knob::Reorder => {
                change.reorder = Some(next_stop(&shares[..shares.len() - 1], path.reorder, turn)?)
            }
            Knob::Rate => {
                let kbits = [32, 100, 300, 1000, 3000, 10_000, 30_000, 100_000];
                change.rate = Some(next_stop(&kbits.map(|kbits| Rate(kbits * 1000)), path.rate, turn)?);
            }
        }
        Some(change)
    }
}

/// The stop next to `value`, which flags may have set between two of them.
fn next_stop<T: Copy + PartialOrd>(stops: &[T], value: T, turn: Turn) -> Option<T> {
    match turn {
        Turn::Up => stops.iter().copied().find(|&stop| stop > value),
        Turn::Down => stops.iter().copied().rfind(|&stop| stop < value),
    }
}
