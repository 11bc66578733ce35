//! The parts from which packets are sorted into flows: copy detection, IP reassembly, the flow table and its timeouts,
//! rate meters, and the reassembly of TCP's byte streams.

mod bounce;
mod capture_host;
mod connection_ids;
pub(crate) mod copies;
mod events;
pub(crate) mod expiry;
pub(crate) mod fragments;
mod hosts;
mod key;
pub(crate) mod meters;
mod rate;
mod recent;
mod segment_counts;
mod side;
pub(crate) mod stream;
pub(crate) mod table;
mod time_wait;
mod timeout;
mod udp_batches;

pub(crate) use bounce::{Bounce, BounceReason};
pub(crate) use capture_host::{INITIAL_TTLS, capture_host_of};
pub(crate) use connection_ids::{ConnectionId, ConnectionIds, MAX_CONNECTION_ID_LEN};
pub use events::EventCount;
pub(crate) use events::TimeSpan;
pub(crate) use hosts::{Hosts, address_number};
pub(crate) use key::FlowKey;
pub(crate) use rate::{AckProgress, RateMeter, Rates};
pub(crate) use segment_counts::SegmentCounts;
pub(crate) use side::{Pair, Side};
pub(crate) use time_wait::{ClosedConnection, TimeWait};
pub(crate) use timeout::Timeout;
pub(crate) use udp_batches::UdpBatchDetector;
