//! The numbers behind a finding's sentence, kept as data.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::base::text;
use crate::base::units::TimeDelta;

/// A number with its unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    /// A length of time.
    Duration(TimeDelta),
    /// A number of things, such as segments or retries.
    Count(u64),
    /// A size in bytes.
    Bytes(u64),
    /// A rate in bits a second.
    Rate(u64),
    /// A part of a whole, from 0 to 1.
    Share(f64),
}

/// The named numbers of one case.
///
/// A rule gets the text of a number by storing it here, so the sentence and the data cannot disagree.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Figures(Vec<(&'static str, Quantity)>);

/// An object whose keys name their units, as all keys of a report do.
impl Serialize for Figures {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(Some(self.0.len()))?;
        for (name, quantity) in self.iter() {
            match quantity {
                Quantity::Duration(time) => {
                    object.serialize_entry(&format!("{name}_ms"), &time.as_millis())?
                }
                Quantity::Count(count) => object.serialize_entry(name, &count)?,
                Quantity::Bytes(bytes) => object.serialize_entry(&format!("{name}_bytes"), &bytes)?,
                Quantity::Rate(bits_per_sec) => {
                    object.serialize_entry(&format!("{name}_bps"), &bits_per_sec)?
                }
                Quantity::Share(share) => object.serialize_entry(name, &share)?,
            }
        }
        object.end()
    }
}

impl Figures {
    /// The figure called `name`, if the finding has one.
    pub(crate) fn get(&self, name: &str) -> Option<Quantity> {
        self.iter().find(|&(stored, _)| stored == name).map(|(_, quantity)| quantity)
    }

    /// Each figure with its name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, Quantity)> {
        self.0.iter().copied()
    }

    /// Stores a figure that the sentence leaves out or words in its own way.
    pub(super) fn store(&mut self, name: &'static str, quantity: Quantity) {
        debug_assert!(self.get(name).is_none(), "two figures are called {name}");
        self.0.push((name, quantity));
    }

    /// Stores a duration, and returns text such as "1.20 s".
    pub(super) fn duration(&mut self, name: &'static str, time: TimeDelta) -> String {
        self.store(name, Quantity::Duration(time));
        text::duration(time)
    }

    /// Stores a count, and returns text such as "1,200".
    pub(super) fn count(&mut self, name: &'static str, count: u64) -> String {
        self.store(name, Quantity::Count(count));
        text::count(count)
    }

    /// Stores a count, and returns it with its noun, such as "3 segments".
    pub(super) fn counted(&mut self, name: &'static str, count: u64, noun: &str) -> String {
        self.store(name, Quantity::Count(count));
        text::counted(count, noun)
    }

    /// Stores how often something happened, and returns "once" or text such as "3 times".
    pub(super) fn times(&mut self, name: &'static str, count: u64) -> String {
        self.store(name, Quantity::Count(count));
        if count == 1 { "once".to_owned() } else { text::counted(count, "time") }
    }

    /// Stores a size, and returns it rounded, such as "1.45 kB".
    pub(super) fn bytes(&mut self, name: &'static str, bytes: u64) -> String {
        self.store(name, Quantity::Bytes(bytes));
        text::bytes(bytes)
    }

    /// Stores a size whose every digit matters, such as an MTU, and returns the bare number.
    pub(super) fn exact_bytes(&mut self, name: &'static str, bytes: u32) -> String {
        self.store(name, Quantity::Bytes(bytes.into()));
        bytes.to_string()
    }

    /// Stores a rate, and returns text such as "9.50 Mbit/s".
    pub(super) fn rate(&mut self, name: &'static str, bits_per_sec: u64) -> String {
        self.store(name, Quantity::Rate(bits_per_sec));
        text::rate(bits_per_sec as f64)
    }

    /// Stores a share of 1, and returns text such as "2.5%".
    pub(super) fn share(&mut self, name: &'static str, share: f64) -> String {
        self.store(name, Quantity::Share(share));
        text::percent(share)
    }

    /// Stores `frames` and `share_of_frames`, and returns text such as "12 frames (3.0%)".
    pub(super) fn frames_out_of(&mut self, frames: u64, all_frames: u64) -> String {
        let share = self.share("share_of_frames", frames as f64 / all_frames as f64);
        let frames = self.counted("frames", frames, "frame");
        format!("{frames} ({share})")
    }
}
