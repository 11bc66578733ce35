//! Follows a TCP connection and gives a verdict on each segment.
//!
//! The analysis needs no handshake, no second direction and no particular capture point. [`Connection`] hands each
//! segment to small estimators, each of which keeps its state private. What the packets do not show is left unknown.
//! When later packets overturn a verdict, a [`Revision`] corrects it.
//!
//! # Terms
//!
//! ```text
//!  sender ──────── data ───────▶ capture point ──────── data ───────▶ receiver
//!         ◀─── leg to the sender ──▶           ◀── leg to the receiver ──▶
//! ```
//!
//! | Term | Meaning |
//! | --- | --- |
//! | Offset | A relative sequence number widened to 64 bits. The SYN is 0, and offsets never wrap. |
//! | Leg | The round trip from the capture point to one host. The two legs add up to the path's RTT. |
//! | Beside a host | The leg to that host is tiny compared with the other leg. |
//! | Bare ACK | A segment with no data, SYN or FIN. |
//! | Hole | A range that the capture has not seen, although it has seen later bytes. |
//! | Flight | The segments that a sender transmits in one round trip. |
//! | Wire segment | A segment as the network carried it. With offload (TSO or GRO), one frame holds several. |
//! | Spurious retransmission | A retransmission of data that had already arrived. |

mod ack;
mod clock;
mod connection;
mod ecn;
mod flags;
mod fraction;
mod handshake;
mod limit;
mod loss;
mod min_max;
mod mss;
mod pauses;
mod receiver;
mod rtt;
mod scoreboard;
mod segment;
mod send_order;
mod sender;
mod sizes;
mod stalls;
mod teardown;
mod turns;

pub(crate) use ack::DuplicateAck;
pub(crate) use clock::{ClockCheck, ClockStep, ClockSteps, FlowClock, MIN_CLOCK_STEP};
pub(crate) use connection::{Connection, DropCauses, EndTimes, Membership, Silence, StalledOpening};
pub(crate) use ecn::CongestionReports;
pub(crate) use flags::{AnalysisFlags, Revision};
pub(crate) use limit::{Flight, LimitVerdict, Rounds, Transfer, TransferTracker};
pub use limit::{Limit, LimitTimes};
pub use loss::RecoveryStats;
pub(crate) use loss::{BlackHole, Drops};
pub(crate) use min_max::MinMax;
pub(crate) use pauses::{Pause, PauseTracker, Pauses};
pub(crate) use rtt::{Leg, PathRtt};
pub(crate) use segment::{Arrival, SegmentVerdict};
pub(crate) use sender::Sender;
pub(crate) use sizes::WireSegments;
pub use stalls::StallStats;
pub(crate) use teardown::{Fin, Forgery, Reset, Teardown};
pub(crate) use turns::TurnStart;
