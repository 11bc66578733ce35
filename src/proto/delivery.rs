//! What became of the packets that one end of a UDP flow sent, as a protocol that numbers them shows it.

use serde::{Serialize, Serializer};

use crate::base::json::millis;
use crate::base::units::{FrameNo, TimeDelta};
use crate::flow::{EventCount, TimeSpan};

/// What a flow's packets are for, which decides what their loss costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// Data that the sender retransmits if it is lost, as in QUIC.
    #[default]
    Reliable,
    /// Speech or music, which is of no use once it is late.
    Sound,
    /// Pictures, or media of an unknown kind. Its sender may send it in bursts.
    Media,
    /// Nothing: they are sent to measure the path.
    Test,
    /// The same, and each says when it was sent, so their jitter is not the sender's doing.
    TimedTest,
}

/// How near the receiver is to the capture point, which decides who can have dropped a packet after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Nearness {
    /// A network lies between them, for all that is known.
    #[default]
    Distant,
    /// No router does, and the capture may have been taken on either host.
    SameLink,
    /// The capture was taken on the receiver's host.
    SameHost,
}

/// The interarrival jitter of RFC 3550 section 6.4.1: a running mean of how much one packet's time on the path
/// differs from the next one's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Jitter {
    /// Its mean over all packets.
    pub mean: TimeDelta,
    /// Its highest value.
    pub max: TimeDelta,
    /// Its value after the last packet, which is what iperf3 and RTCP report.
    pub last: TimeDelta,
    /// The frame at which it was highest.
    pub(crate) max_frame: FrameNo,
    /// The share of packets at which it was more than a usual jitter buffer absorbs.
    pub(crate) high_share: f64,
    /// How often packets were held up for long, and then came after all.
    pub(crate) stalls: u64,
    pub(crate) longest_stall: TimeDelta,
    /// The frame that ended the longest stall.
    pub(crate) stall_frame: FrameNo,
}

/// The packets of one RTP source.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RtpStream {
    /// The number that names it.
    pub ssrc: u32,
    /// The payload type that most of its packets had.
    pub payload_type: u8,
    /// The ticks a second of its timestamps; `None` if neither its type nor its pace shows that.
    #[serde(rename = "clock_rate_hz")]
    pub clock_rate: Option<u32>,
    /// The packets that were sent, as their numbers show.
    pub sent: u64,
    /// The packets that were lost; `None` if the capture leaves some undecided.
    pub lost: Option<u64>,
    /// The packets that a later one overtook.
    pub out_of_order: u64,
    /// Its mean jitter; `None` if its timestamps do not tell when its packets were sent.
    #[serde(rename = "jitter_ms", serialize_with = "millis")]
    pub jitter: Option<TimeDelta>,
}

/// The loss, reordering, duplication and jitter of one direction of a UDP flow that numbers its packets.
#[derive(Clone, Debug, Default)]
pub struct Delivery {
    /// What a sentence calls one of its packets, such as "RTP packet".
    pub(crate) noun: &'static str,
    pub(crate) cargo: Cargo,
    /// The packets that the sender sent, as their numbers show. Duplicates are not counted.
    pub sent: u64,
    /// The packets that were dropped between the sender and the capture point.
    pub lost_before: EventCount,
    /// The packets that were dropped between the capture point and the receiver.
    pub lost_after: EventCount,
    /// The receiver said what it got. Otherwise nothing is known of the path after the capture point.
    pub is_confirmed: bool,
    pub(crate) receiver: Nearness,
    /// Where the receiver said what it got, the packets that its reports did not cover.
    pub(crate) unreported: u64,
    /// The probes that drew no echo, where the capture does not show whether they or their echoes were dropped.
    pub lost_either_way: EventCount,
    /// The packets of which the capture shows neither that they were lost nor that they arrived.
    pub undecided: EventCount,
    /// The packets that the receiver got and the capture lacks.
    pub missed: EventCount,
    /// The time from the first loss to the last.
    pub(crate) loss_span: Option<TimeSpan>,
    /// The most packets in a row that were lost, or 0 if that is not known.
    pub(crate) longest_run: u64,
    /// The packets that a later one overtook before the capture point.
    pub out_of_order: EventCount,
    /// The extra copies of packets that were duplicated before the capture point.
    pub duplicated: EventCount,
    /// The jitter at the capture point; `None` if the packets do not say when they were sent.
    pub jitter: Option<Jitter>,
    /// For RTP, the sources that these figures add up.
    pub streams: Vec<RtpStream>,
}

impl Delivery {
    /// The packets that are shown to be lost.
    pub(crate) fn lost_at_least(&self) -> u64 {
        self.lost_before.count + self.lost_after.count
    }

    /// The packets that are shown to be lost, and those that may have been.
    pub(crate) fn lost_at_most(&self) -> u64 {
        self.lost_at_least() + self.undecided.count + self.lost_either_way.count
    }

    /// The packets that were lost; `None` while any are undecided.
    pub(crate) fn lost(&self) -> Option<u64> {
        (self.lost_at_most() == self.lost_at_least()).then_some(self.lost_at_least())
    }

    /// Adds another stream of the same direction. The jitter is the worse one's, and sound's goes before any other.
    pub(crate) fn merge(&mut self, other: Delivery) {
        let weight = |part: &Delivery| (part.cargo == Cargo::Sound, part.jitter.map(|jitter| jitter.mean));
        if weight(&other) > weight(self) {
            self.cargo = other.cargo;
            self.jitter = other.jitter;
        }
        let unreported = |part: &Delivery| if part.is_confirmed { part.unreported } else { part.sent };
        self.unreported = unreported(self) + unreported(&other);
        self.is_confirmed |= other.is_confirmed;
        self.sent += other.sent;
        self.lost_before.merge(&other.lost_before);
        self.lost_after.merge(&other.lost_after);
        self.undecided.merge(&other.undecided);
        self.missed.merge(&other.missed);
        self.out_of_order.merge(&other.out_of_order);
        self.duplicated.merge(&other.duplicated);
        self.longest_run = self.longest_run.max(other.longest_run);
        if let Some(span) = other.loss_span {
            span.add_to(&mut self.loss_span);
        }
        self.streams.extend(other.streams);
    }

    /// `packets` as a share of those that were sent, from 0 to 1.
    pub(crate) fn share(&self, packets: u64) -> f64 {
        packets as f64 / self.sent.max(packets).max(1) as f64
    }
}

/// The keys that it adds to those of its direction.
impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serde_json::json!({
            "jitter_ms": self.jitter.map(|jitter| jitter.mean.as_millis()),
            "delivery": {
                "sent": self.sent,
                "lost_before_capture_point": self.lost_before.count,
                "lost_after_capture_point": self.is_confirmed.then_some(self.lost_after.count),
                "lost_at_most": self.lost_at_most(),
                "missed_by_capture": self.is_confirmed.then_some(self.missed.count),
                "duplicated": self.duplicated.count,
                "jitter_max_ms": self.jitter.map(|jitter| jitter.max.as_millis()),
                "jitter_last_ms": self.jitter.map(|jitter| jitter.last.as_millis()),
            },
        });
        if !self.streams.is_empty() {
            object["delivery"]["streams"] = serde_json::json!(self.streams);
        }
        if self.lost_either_way.count > 0 {
            object["delivery"]["lost_either_way"] = self.lost_either_way.count.into();
        }
        object.serialize(serializer)
    }
}
