//! What chance does to frames: loss, reordering, duplication, corruption and jitter, all drawn from a seed.

use super::{LinkDirection, LinkPath, LoggedPacket, LoggedProtocol};
use crate::base::units::TimeDelta;

/// Each class of frame has its own stream of random numbers. The nth data segment then meets the same fate however
/// ACKs fall between the segments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TrafficClass {
    TcpData,
    Udp,
    /// TCP without data, ICMP, ARP and the rest.
    Control,
}

impl TrafficClass {
    const ALL: [TrafficClass; 3] = [TrafficClass::TcpData, TrafficClass::Udp, TrafficClass::Control];

    fn of(packet: &LoggedPacket) -> TrafficClass {
        match packet.protocol {
            LoggedProtocol::Tcp if packet.payload_len > 0 => TrafficClass::TcpData,
            LoggedProtocol::Udp => TrafficClass::Udp,
            _ => TrafficClass::Control,
        }
    }
}

/// What chance does to one frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Impairment {
    pub lost: bool,
    pub held_back: bool,
    pub duplicated: bool,
    /// If a bit is to be flipped, how far into the payload it lies, from 0 to 1.
    pub corrupted_at: Option<f64>,
    /// Added to the delay. It may be negative.
    pub jitter: TimeDelta,
}

/// Uniform random numbers from SplitMix64. A seed must mean the same in every release, so it is written out here.
struct Random(u64);

impl Random {
    /// The next number, which is uniform on [0, 1).
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = self.0;
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^= mixed >> 31;
        // The top 53 bits are as many as an f64 holds exactly.
        (mixed >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// Draws the impairments of one class of frames in one direction.
///
/// A seed must mean the same in every release, so the order of the draws may not change.
struct ImpairmentSource {
    random: Random,
    /// Corruption has numbers of its own, so that it leaves the other draws of a seed as they are.
    corruption: Random,
    lost_previous: bool,
}

impl ImpairmentSource {
    fn new(seed: u32, class: TrafficClass, direction: LinkDirection) -> ImpairmentSource {
        const CORRUPTION_STREAM: u64 = 1 << 2;
        // TCP data and UDP draw the same numbers, so that a comparison of the two is fair.
        let stream = u64::from(class == TrafficClass::Control);
        let state = (u64::from(seed) << 8) | (stream << 1) | direction as u64;
        ImpairmentSource {
            random: Random(state),
            corruption: Random(state | CORRUPTION_STREAM),
            lost_previous: false,
        }
    }

    /// The chance of losing the next frame in Gilbert's two-state model, given the path's mean loss and burst.
    fn loss_probability(&self, path: &LinkPath) -> f64 {
        let mean_loss = path.loss.0;
        let chance_burst_ends = 1.0 / f64::from(path.burst.0);
        if chance_burst_ends >= 1.0 - mean_loss {
            // Independent losses already come in runs this long.
            mean_loss
        } else if self.lost_previous {
            1.0 - chance_burst_ends
        } else {
            // Bursts start as often as they end, over the long run.
            chance_burst_ends * mean_loss / (1.0 - mean_loss)
        }
    }

    /// Every frame makes every draw, so that changing one setting does not shift the draws of another.
    fn draw(&mut self, path: &LinkPath) -> Impairment {
        let lost = self.random.uniform() < self.loss_probability(path);
        self.lost_previous = lost;
        let held_back = self.random.uniform() < path.reorder.0;
        let duplicated = self.random.uniform() < path.duplicate.0;
        let jitter = TimeDelta::from_secs_f64(path.jitter.0.as_secs() * (2.0 * self.random.uniform() - 1.0));
        let is_corrupted = self.corruption.uniform() < path.corrupt.0;
        let corrupted_at = is_corrupted.then_some(self.corruption.uniform());
        Impairment { lost, held_back, duplicated, corrupted_at, jitter }
    }
}

/// The impairments of one direction of a link.
pub(super) struct Impairments {
    /// Indexed by [`TrafficClass`].
    sources: [ImpairmentSource; 3],
    data_only: bool,
}

impl Impairments {
    pub(super) fn new(seed: u32, direction: LinkDirection, data_only: bool) -> Impairments {
        let sources = TrafficClass::ALL.map(|class| ImpairmentSource::new(seed, class, direction));
        Impairments { sources, data_only }
    }

    /// Draws from the random numbers of the class of `packet`. Under `data_only`, control frames get only the jitter.
    pub(super) fn draw(&mut self, packet: &LoggedPacket, path: &LinkPath) -> Impairment {
        let class = TrafficClass::of(packet);
        let mut impairment = self.sources[class as usize].draw(path);
        if self.data_only && class == TrafficClass::Control {
            return Impairment { jitter: impairment.jitter, ..Impairment::default() };
        }
        // Only a checksum lets a receiver notice a flipped bit, and these have none.
        if matches!(packet.protocol, LoggedProtocol::Arp | LoggedProtocol::Other) {
            impairment.corrupted_at = None;
        }
        impairment
    }
}
