//! Frames in (files, pipes, live) and out (pcap, pcapng).
//!
//! A [`Source`] runs one producer on its own thread: a `reader` of one file or pipe, a `merge` of
//! several, or a `live` interface. Whatever it is, the caller sees batches of frames.

mod batch;
mod devices;
mod error;
mod foreign;
mod frame;
mod info;
mod input;
pub mod keylog;
mod live;
mod merge;
mod output;
mod parse;
mod reader;
mod recording;
mod source;
mod writer;

pub use batch::{Batch, Silence};
pub use devices::{Device, DeviceState, devices};
pub use error::Error;
pub use frame::{Frame, FrameMeta, LinkType};
pub use info::{Interface, SourceInfo};
pub use live::LiveSettings;
pub use output::{CaptureFile, Output};
pub use recording::{Recording, RecordingSettings, Rotation};
pub use source::{Source, Stopper};
pub use writer::{FileFormat, WHOLE_FRAMES, Writer};
