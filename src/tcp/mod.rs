//! Follows a TCP connection and gives a verdict on each segment.
//!
//! It needs no handshake, no second direction and no particular capture point. [`Connection`] hands each segment to
//! small estimators, each of which keeps its state to itself. A figure rests on evidence, a bound is called a bound,
//! and the rest is unknown. A verdict that later packets overturn is corrected with a [`Revision`].
//!
//! Offsets are relative sequence numbers widened to 64 bits: the SYN is 0, and they never wrap.

mod clock;
mod connection;
mod ecn;
mod flags;
mod handshake;
mod limit;
mod loss;
mod mss;
mod receiver;
mod rtt;
mod scoreboard;
mod segment;
mod send_order;
mod sender;
mod sizes;
mod stalls;
mod turns;

pub use clock::{ClockStep, ClockSteps, Doubt, FlowClock, LEAST_STEP};
pub use connection::{Connection, Fit};
pub use flags::{AnalysisFlags, Revision};
pub use handshake::Handshake;
pub use limit::{Limit, LimitVerdict, Limits, Transfer};
pub use loss::{BlackHole, RecoveryStats};
pub use receiver::WindowRange;
pub use rtt::Path;
pub use segment::{Arrival, TimedAck, Verdict};
pub use sender::Sender;
pub use stalls::StallStats;
pub use turns::Answer;
