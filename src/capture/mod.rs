//! Frames in (files, pipes, live) and out (pcap, pcapng).

mod frame;

pub use frame::{Frame, FrameMeta, LinkType};
