//! What the protocols that number their UDP packets share: finding gaps in the numbers, and measuring jitter.

mod jitter;
mod reports;
mod sequence;

pub(super) use self::jitter::JitterMeter;
pub(crate) use self::jitter::{HIGH_JITTER, STALL};
pub(super) use self::reports::Reports;
pub(super) use self::sequence::{Arrival, Sequence};
use super::parser::{Datagram, DatagramPart};

/// Decides which appearance of a datagram counts as its arrival.
///
/// A datagram that lacks a fragment is lost to its receiver, so only whole ones count. A capture filter by port keeps
/// only first fragments, though, so those count until one datagram has been put together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Arrivals {
    has_reassembled: bool,
}

impl Arrivals {
    pub(super) fn counts(&mut self, datagram: &Datagram) -> bool {
        match datagram.part {
            _ if datagram.is_copy => false,
            DatagramPart::Whole => true,
            DatagramPart::FirstFragment => !self.has_reassembled,
            DatagramPart::Reassembled { was_counted } => {
                let were_fragments_counted = !std::mem::replace(&mut self.has_reassembled, true);
                !(was_counted && were_fragments_counted)
            }
        }
    }
}
