//! The packets of one synchronization source (SSRC), which has its own sequence numbers and timestamps.

use super::clock::{PayloadClock, VIDEO_RATE};
use super::packet::Header;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::SegmentCounts;
use crate::proto::delivery::{Cargo, Delivery, RtpStream};
use crate::proto::feedback::Feedback;
use crate::proto::numbering::{Arrival, Reports, Sequence};

/// A source is RTP once this many packets have each had the number after the one before. Random bytes repeat an SSRC
/// with the next number once in 2^48.
const STEPS_TO_PROVE_FLOW: u8 = 3;
/// A timestamp that rises by one is another counter. The shortest packets of real sound hold six samples.
const LEAST_TIMESTAMP_STEP: u32 = 2;
/// No clock of sound or pictures runs faster, in ticks a second.
const FASTEST_CLOCK: f64 = 200_000.0;
/// How far timestamps may be out of step with arrival times, through queues and the sender's own bursts.
const TIMESTAMP_SLACK: TimeDelta = TimeDelta::secs(3);
/// A jump in the numbers may be a loss if the source could have sent that many at this multiple of its mean rate,
/// which pauses in speech lower.
const PEAK_TO_MEAN_RATE: f64 = 4.0;
/// However slow the source, a jump of this many may be a loss: a second of speech.
const LEAST_PLAUSIBLE_JUMP: f64 = 50.0;
/// A key frame may have this many times the packets of the largest frame that has been seen.
const KEY_FRAME_FACTOR: f64 = 20.0;
/// A packet that is older than this when it comes again is no duplicate, but the start of a new numbering.
const OLDEST_DUPLICATE: TimeDelta = TimeDelta::secs(1);
/// The packet that confirms a new numbering has one of this many next numbers, since some may be lost.
const RESTART_WINDOW: u16 = 4;
/// Speech, comfort noise, telephone events, and a change of codec or two.
const MAX_PAYLOAD_TYPES: usize = 6;

/// A packet whose number fits neither loss nor reordering. The next shows whether the source has started afresh.
#[derive(Clone, Copy, Debug)]
struct Jump {
    sequence: u16,
    at: Moment,
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    pub ssrc: u32,
    sequence: Sequence,
    /// When the present numbering began.
    start: Timestamp,
    /// The timestamp of the packet with the highest number.
    timestamp: u32,
    /// How many packets have had that timestamp, and the most that ever shared one.
    frame_packets: u32,
    largest_frame: u32,
    /// How many packets had the number after the highest.
    steps: u8,
    /// A later packet has had a higher number and a timestamp to match, as no damaged packet's SSRC would.
    has_advanced: bool,
    /// The timestamp has moved as a clock's does.
    has_clock: bool,
    jump: Option<Jump>,
    clocks: Vec<PayloadClock>,
    reports: Option<Box<Reports>>,
}

impl Source {
    pub(super) fn new(header: &Header, at: Moment) -> Source {
        Source {
            ssrc: header.ssrc,
            sequence: Sequence::new(header.sequence.into(), at.time),
            start: at.time,
            timestamp: header.timestamp,
            frame_packets: 1,
            largest_frame: 1,
            steps: 0,
            has_advanced: false,
            has_clock: false,
            jump: None,
            clocks: vec![PayloadClock::new(header.payload_type, header.sequence, header.timestamp, at)],
            reports: None,
        }
    }

    /// Whether its packets show that their flow is RTP.
    pub(super) fn proves_flow(&self) -> bool {
        self.steps >= STEPS_TO_PROVE_FLOW && self.has_clock
    }

    /// Whether it is more than a stray packet.
    pub(super) fn is_proven(&self) -> bool {
        self.has_advanced
    }

    /// When it last advanced.
    pub(super) fn last_heard(&self) -> Timestamp {
        self.sequence.highest_time()
    }

    /// The 16 bits of a sequence number as the whole number that is nearest to the highest so far.
    fn extend(&self, sequence: u16) -> i64 {
        let highest = self.sequence.highest();
        highest + i64::from(sequence.wrapping_sub(highest as u16) as i16)
    }

    /// Counts and times a packet.
    pub(super) fn on_packet(&mut self, header: &Header, at: Moment) {
        if !self.fits(header, at) && !self.confirms_restart(header, at) {
            self.jump = Some(Jump { sequence: header.sequence, at });
            return;
        }
        let number = self.extend(header.sequence);
        self.has_advanced = self.has_advanced
            || (number > self.sequence.highest() && self.is_timestamp_near(header.timestamp, at));
        if number == self.sequence.highest() + 1 {
            self.jump = None;
            self.count_step(header, at);
        }
        match self.sequence.on_packet(number, at) {
            Arrival::Highest => self.on_highest(header.timestamp),
            Arrival::Late => {}
            Arrival::Duplicate => return,
        }
        let Header { payload_type, sequence, timestamp, .. } = *header;
        if let Some(clock) = self.clocks.iter_mut().find(|clock| clock.payload_type == payload_type) {
            clock.on_packet(sequence, timestamp, at);
        } else if self.clocks.len() < MAX_PAYLOAD_TYPES {
            self.clocks.push(PayloadClock::new(payload_type, sequence, timestamp, at));
        }
    }

    fn count_step(&mut self, header: &Header, at: Moment) {
        if self.is_timestamp_near(header.timestamp, at) {
            self.steps = self.steps.saturating_add(1);
            self.has_clock |= self.ticks_to(header.timestamp) >= LEAST_TIMESTAMP_STEP;
        }
    }

    fn on_highest(&mut self, timestamp: u32) {
        self.frame_packets =
            if timestamp == self.timestamp { self.frame_packets.saturating_add(1) } else { 1 };
        self.largest_frame = self.largest_frame.max(self.frame_packets);
        self.timestamp = timestamp;
    }

    /// The distance from the latest timestamp to `timestamp`, in either direction.
    fn ticks_to(&self, timestamp: u32) -> u32 {
        (timestamp.wrapping_sub(self.timestamp) as i32).unsigned_abs()
    }

    /// Whether one clock could have given both the latest timestamp and this one.
    fn is_timestamp_near(&self, timestamp: u32, at: Moment) -> bool {
        let elapsed = (at.time - self.last_heard()).abs() + TIMESTAMP_SLACK;
        f64::from(self.ticks_to(timestamp)) <= FASTEST_CLOCK * elapsed.as_secs()
    }

    /// Whether a packet belongs to the present numbering, if need be after a loss, late or as a duplicate.
    ///
    /// RFC 3550 allows any jump of up to 3,000. Gateways renumber a call by less than that when they switch its
    /// source, so here the time that has passed must account for the jump.
    fn fits(&self, header: &Header, at: Moment) -> bool {
        let number = self.extend(header.sequence);
        let ahead = number - self.sequence.highest();
        if ahead == 1 {
            return true;
        }
        if !self.is_timestamp_near(header.timestamp, at) {
            return false;
        }
        let silence = (at.time - self.last_heard()).abs();
        if ahead > 0 {
            return ahead as f64 <= self.most_packets_in(silence);
        }
        let is_recent =
            silence <= OLDEST_DUPLICATE && -ahead as f64 <= self.most_packets_in(OLDEST_DUPLICATE);
        is_recent || self.sequence.is_missing(number)
    }

    /// The most packets that the source may have sent in `time`.
    fn most_packets_in(&self, time: TimeDelta) -> f64 {
        let lifetime = (self.last_heard() - self.start).max(TimeDelta::millis(1));
        let mean_rate = self.sequence.expected() as f64 / lifetime.as_secs();
        let burst = LEAST_PLAUSIBLE_JUMP.max(KEY_FRAME_FACTOR * f64::from(self.largest_frame));
        burst + PEAK_TO_MEAN_RATE * mean_rate * time.as_secs()
    }

    /// Starts a new numbering if this packet follows the one that jumped (RFC 3550 appendix A.1).
    fn confirms_restart(&mut self, header: &Header, at: Moment) -> bool {
        let follows =
            |jump: &mut Jump| (1..=RESTART_WINDOW).contains(&header.sequence.wrapping_sub(jump.sequence));
        let Some(jump) = self.jump.take_if(follows) else { return false };
        self.sequence.restart(jump.sequence.into(), jump.at.time);
        self.start = jump.at.time;
        self.timestamp = header.timestamp;
        // The receiver starts its counts afresh too.
        self.reports = None;
        for clock in &mut self.clocks {
            clock.skip_to(header.sequence, header.timestamp, at);
        }
        true
    }

    /// Takes what RTCP says of this source.
    pub(super) fn on_feedback(&mut self, feedback: &Feedback, at: Moment) {
        match *feedback {
            Feedback::Sent { packets } => {
                self.reports.get_or_insert_default().on_sent(packets, &self.sequence)
            }
            Feedback::Received { highest, lost } => {
                let highest = self.extend(highest);
                self.reports.get_or_insert_default().on_received(highest, lost.into(), at, &self.sequence);
            }
            Feedback::Result { .. } | Feedback::CutOff { .. } | Feedback::Tally { .. } => {}
        }
    }

    /// The packets that it has sent since the last call, and those of them that are missing.
    pub(super) fn take_new_counts(&mut self) -> SegmentCounts {
        self.sequence.take_new_counts()
    }

    /// What became of its packets.
    pub(super) fn delivery(&self) -> Delivery {
        let mut delivery = self.sequence.delivery();
        if let Some(reports) = &self.reports {
            reports.correct(&mut delivery, &self.sequence);
        }
        let Some(clock) = self.clocks.iter().max_by_key(|clock| clock.packets) else { return delivery };
        let clock_rate = clock.rate();
        delivery.noun = "RTP packet";
        delivery.cargo =
            if clock_rate.is_some_and(|rate| rate != VIDEO_RATE) { Cargo::Sound } else { Cargo::Media };
        delivery.jitter = clock.jitter();
        delivery.streams = vec![RtpStream {
            ssrc: self.ssrc,
            payload_type: clock.payload_type,
            clock_rate,
            sent: delivery.sent,
            lost: delivery.lost(),
            out_of_order: delivery.out_of_order.count,
            jitter: delivery.jitter.map(|jitter| jitter.mean),
        }];
        delivery
    }
}
