//! Reads frames from files, pipes and interfaces, and writes them as pcap or pcapng.
//!
//! A [`Source`] runs one producer on a thread of its own: a reader of one file or pipe, a merge of several, or a live
//! interface. Whichever it is, the caller sees batches of frames.

mod batch;
mod capture_file;
mod decompress;
mod devices;
mod error;
mod frame;
mod frame_files;
mod info;
mod input;
pub(crate) mod keylog;
mod late_secrets;
mod live;
mod merge;
pub(crate) mod nflog;
mod notes;
mod other_formats;
mod output;
mod parse;
mod read_ahead;
mod reader;
mod recording;
mod replacement;
mod source;
mod stop;
mod writer;

pub(crate) use batch::Batch;
pub(crate) use capture_file::CaptureFile;
pub(crate) use devices::{ANY_INTERFACE, Device, DeviceState, devices};
pub use error::Error;
pub use frame::LinkType;
pub(crate) use frame::{Frame, FrameMeta};
pub(crate) use frame_files::FrameFiles;
pub use info::{Interface, SourceInfo};
pub(crate) use live::{LiveSettings, OpenInterface};
pub(crate) use notes::{HostNote, NoteTaker};
pub(crate) use output::OutputFile;
pub(crate) use recording::{Recording, RecordingSettings, Rotation};
pub use source::Source;
pub(crate) use stop::Stopper;
pub(crate) use writer::{CaptureWriter, FileFormat, WHOLE_FRAMES};
