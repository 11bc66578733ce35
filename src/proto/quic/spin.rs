//! Measures the RTT by the spin bit, which is there for observers who have no keys (RFC 9000 section 17.4).
//!
//! The server sends the value that it last got, and the client sends the opposite of what it last got. So the bit
//! flips once a round trip, as long as both have something to send. Many stacks send a constant or a random bit instead.

use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::meters::RttSamples;

/// The most samples that are kept. A longer connection is measured by its start.
const MAX_SAMPLES: usize = 1 << 16;
/// A period with fewer packets than this may include the 25 ms for which a lone packet's ACK is held back.
const MIN_PACKETS_PER_PERIOD: u32 = 4;
/// A few flips may be chance.
const MIN_SAMPLES: usize = 3;
/// Reordering makes at most one packet in this many contradict the spin. A random bit does in half.
const PACKETS_PER_CONTRADICTION: u64 = 10;

/// The time from one flip of the client's bit to the next.
#[derive(Clone, Copy)]
struct Period {
    start: Timestamp,
    packets: u32,
    longest_silence: TimeDelta,
    /// An application answered in it, so it is longer than the path's round trip.
    has_turn: bool,
}

/// Follows the spin bit of one connection.
#[derive(Clone, Default)]
pub(super) struct SpinMeter {
    /// The value that the client sends now.
    value: bool,
    /// The server has sent that value back, so the client is to flip it next.
    is_reflected: bool,
    period: Option<Period>,
    /// The last period that had no pause.
    last_sample: Option<TimeDelta>,
    last_packet: Option<Timestamp>,
    samples: Vec<(TimeDelta, FrameNo)>,
    packets: u64,
    contradictions: u64,
}

impl SpinMeter {
    /// One side has begun to answer the other, after whatever time its application took.
    pub(super) fn on_turn(&mut self) {
        if let Some(period) = &mut self.period {
            period.has_turn = true;
        }
    }

    /// Takes a 1-RTT packet's bit, and gives the RTT sample that it completes. `known_rtt` is any measured otherwise.
    pub(super) fn on_packet(
        &mut self,
        from_client: bool,
        bit: bool,
        at: Moment,
        known_rtt: Option<TimeDelta>,
    ) -> Option<TimeDelta> {
        self.packets += 1;
        let silence = self.last_packet.replace(at.time).map_or(TimeDelta::ZERO, |last| at.time - last);
        if let Some(period) = &mut self.period {
            period.packets = period.packets.saturating_add(1);
            period.longest_silence = period.longest_silence.max(silence.abs());
        }
        let is_old_value = bit != self.value;
        match (from_client, self.is_reflected) {
            (true, true) if is_old_value => return self.on_flip(at, known_rtt),
            (false, false) => self.is_reflected = !is_old_value,
            _ => self.contradictions += u64::from(is_old_value),
        }
        None
    }

    fn on_flip(&mut self, at: Moment, known_rtt: Option<TimeDelta>) -> Option<TimeDelta> {
        self.value = !self.value;
        self.is_reflected = false;
        let ended = self.period.replace(Period {
            start: at.time,
            packets: 0,
            longest_silence: TimeDelta::ZERO,
            has_turn: false,
        })?;
        let sample = at.time - ended.start;
        // The known RTT may include the hosts' work on the handshake, which matters on a short path.
        if sample <= TimeDelta::ZERO || Some(sample * 4) < known_rtt {
            self.contradictions += 1;
            return None;
        }
        // A sender that waits for ACKs is silent for less than a round trip. With no RTT yet to hold a silence against,
        // only a period that was busy throughout can be trusted.
        let longest_wait = known_rtt.max(self.last_sample).map_or(sample / 4, |rtt| rtt * 5 / 4);
        let has_pause = ended.has_turn || ended.longest_silence > longest_wait;
        if has_pause || ended.packets < MIN_PACKETS_PER_PERIOD || self.samples.len() == MAX_SAMPLES {
            return None;
        }
        self.last_sample = Some(sample);
        self.samples.push((sample, at.frame));
        self.is_spinning().then_some(sample)
    }

    fn is_spinning(&self) -> bool {
        self.samples.len() >= MIN_SAMPLES && self.contradictions * PACKETS_PER_CONTRADICTION <= self.packets
    }

    /// Adds its samples to `rtt`, if the bit did spin.
    pub(super) fn finish(&self, rtt: &mut RttSamples) {
        if self.is_spinning() {
            for &(sample, frame) in &self.samples {
                rtt.record(sample, frame);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RTT_MS: i64 = 50;

    /// The samples of a second in which each side sends every millisecond. `bit_at` gives a side's bit at a time.
    fn samples(mut bit_at: impl FnMut(bool, i64) -> Option<bool>) -> Vec<i64> {
        let mut meter = SpinMeter::default();
        for ms in 0..1000 {
            for from_client in [false, true] {
                let at = Moment { frame: FrameNo(1), time: Timestamp::default() + TimeDelta::millis(ms) };
                if let Some(bit) = bit_at(from_client, ms) {
                    meter.on_packet(from_client, bit, at, Some(TimeDelta::millis(RTT_MS)));
                }
            }
        }
        let mut rtt = RttSamples::default();
        meter.finish(&mut rtt);
        let counts = rtt.distribution().counts();
        counts.flat_map(|(sample, count)| vec![sample.as_millis() as i64; count as usize]).collect()
    }

    /// The server's bit passes the capture point 30 ms after the client's.
    fn spinning(from_client: bool, ms: i64) -> bool {
        let sent_by_client = if from_client { ms } else { (ms - 30).max(0) };
        sent_by_client / RTT_MS % 2 == 1
    }

    #[test]
    fn each_flip_gives_a_round_trip_unless_the_hosts_paused() {
        assert_eq!(samples(|from_client, ms| Some(spinning(from_client, ms))), [RTT_MS; 18]);
        let with_pause = |from_client, ms| match ms {
            ..410 => Some(spinning(from_client, ms)),
            410..610 => None,
            _ => Some(spinning(from_client, ms - 200)),
        };
        assert_eq!(samples(with_pause), [RTT_MS; 13]);
    }

    #[test]
    fn a_constant_or_a_random_bit_gives_nothing() {
        let mut random = fastrand::Rng::with_seed(1);
        assert_eq!(samples(|_, _| Some(false)), [0; 0]);
        assert_eq!(samples(|_, _| Some(random.bool())), [0; 0]);
        assert_eq!(
            samples(|from_client, ms| Some(if from_client { spinning(true, ms) } else { random.bool() })),
            [0; 0]
        );
    }
}
