//! Which frame a document means, where it speaks of several captures.

use crate::base::units::FrameNo;

/// One of the captures of a lab. The default is the client's capture of the first run, which also stands for the only
/// capture of any other document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CaptureId {
    /// The index of its run.
    pub run: usize,
    /// Its index among that run's captures, of which the client's is the first and the server's the second.
    pub place: usize,
    /// Whether it is read with the run's TLS keys.
    pub has_keys: bool,
}

/// A frame that the UI opens when the reader picks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameLink {
    pub capture: CaptureId,
    pub frame: FrameNo,
}

impl From<FrameNo> for FrameLink {
    fn from(frame: FrameNo) -> FrameLink {
        FrameLink { capture: CaptureId::default(), frame }
    }
}
