//! Collects the times and byte counts that TCP and QUIC both measure.

mod distribution;
mod rtt;
mod timeline;
mod turns;

pub(crate) use distribution::Distribution;
pub use distribution::TimeSummary;
pub(crate) use rtt::RttSamples;
pub(crate) use timeline::ExactTimeline;
pub use timeline::Timeline;
pub(crate) use turns::TurnTimes;
pub use turns::Turns;
