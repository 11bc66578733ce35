//! Packets to flows: copies, IP fragments, the flow table and its timeouts, rates, and ordered byte streams.

pub mod copies;
mod datagrams;
mod events;
pub mod expiry;
pub mod fragments;
mod hosts;
mod key;
mod rate;
mod recent;
mod side;
pub mod stream;
pub mod table;
mod time_wait;
mod timeout;

pub use datagrams::DatagramSizes;
pub use events::Events;
pub use hosts::{Hosts, number as address_number};
pub use key::Key;
pub use rate::{Acked, RateMeter, Rates};
pub use side::{Pair, Side};
pub use time_wait::{Closed, TimeWait};
pub use timeout::Timeout;
