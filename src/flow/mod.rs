//! Packets to flows: duplicates, IP fragments, the flow table, TCP sequence tracking and ordered byte streams.

pub mod duplicates;
pub mod fragments;
mod hosts;
mod side;
pub mod stream;
pub mod table;
pub mod tcp;

pub use hosts::{Hosts, number as address_number};
pub use side::{Pair, Side};
