//! What became of the packets that one end of a UDP flow sent, as a protocol that numbers them shows it.

use serde::{Serialize, Serializer};

use crate::base::units::{FrameNo, TimeDelta};
use crate::flow::{EventCount, TimeSpan};

/// What a flow's packets are for, which decides what their loss costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// Data that the sender retransmits if it is lost, as in QUIC.
    #[default]
    Reliable,
    /// Sound or pictures, which are of no use once they are late.
    #[allow(dead_code)]
    Media,
    /// Nothing: they are sent to measure the path.
    #[allow(dead_code)]
    Test,
}

/// The interarrival jitter of RFC 3550 section 6.4.1: a running mean of how much one packet's time on the path
/// differs from the next one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jitter {
    /// Its mean over all packets.
    pub mean: TimeDelta,
    /// Its highest value.
    pub max: TimeDelta,
    /// Its value after the last packet, which is what iperf3 and RTCP report.
    pub last: TimeDelta,
    /// The frame at which it was highest.
    pub(crate) max_frame: FrameNo,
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
    /// The packets of which the capture shows neither that they were lost nor that they arrived.
    pub undecided: EventCount,
    /// The packets that the receiver got and the capture lacks.
    pub missed: EventCount,
    /// The time from the first loss to the last.
    pub(crate) loss_span: Option<TimeSpan>,
    /// The packets that a later one overtook before the capture point.
    pub out_of_order: EventCount,
    /// The extra copies of packets that were duplicated before the capture point.
    pub duplicated: EventCount,
    /// The jitter at the capture point; `None` if the packets do not say when they were sent.
    pub jitter: Option<Jitter>,
}

impl Delivery {
    /// The packets that are shown to be lost.
    pub(crate) fn lost_at_least(&self) -> u64 {
        self.lost_before.count + self.lost_after.count
    }

    /// The packets that are shown to be lost, and those that may have been.
    pub(crate) fn lost_at_most(&self) -> u64 {
        self.lost_at_least() + self.undecided.count
    }

    /// The packets that were lost; `None` while any are undecided.
    pub(crate) fn lost(&self) -> Option<u64> {
        (self.undecided.count == 0).then_some(self.lost_at_least())
    }

    /// `packets` as a share of those that were sent, from 0 to 1.
    pub(crate) fn share(&self, packets: u64) -> f64 {
        packets as f64 / self.sent.max(packets).max(1) as f64
    }
}

/// The keys that it adds to those of its direction.
impl Serialize for Delivery {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let object = serde_json::json!({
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
        object.serialize(serializer)
    }
}
