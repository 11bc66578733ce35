//! A capture that is held in memory.

use serde::{Deserialize, Serialize};

use crate::base::units::Timestamp;
use crate::capture::{Frame, LinkType};

/// The Ethernet frames that were captured at one interface, in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct HostCapture {
    headers: Vec<CapturedFrameHeader>,
    /// The captured bytes of every frame, end to end.
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
}

/// What a capture keeps of a frame besides its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct CapturedFrameHeader {
    time: Timestamp,
    wire_len: u32,
    captured_len: u32,
    has_crc_error: bool,
}

impl HostCapture {
    /// Appends a frame, of which `data` is the part that was captured.
    pub(crate) fn push(&mut self, time: Timestamp, wire_len: u32, data: &[u8]) {
        self.headers.push(CapturedFrameHeader {
            time,
            wire_len,
            captured_len: data.len() as u32,
            has_crc_error: false,
        });
        self.data.extend_from_slice(data);
    }

    /// Says of the frame at `index` what a network card would of one that arrived damaged.
    pub(crate) fn set_crc_error(&mut self, index: usize) {
        if let Some(header) = self.headers.get_mut(index) {
            header.has_crc_error = true;
        }
    }

    pub(crate) fn frame_count(&self) -> usize {
        self.headers.len()
    }

    pub(crate) fn captured_bytes(&self) -> usize {
        self.data.len()
    }

    /// The frames in order, ready for the analysis or a writer.
    pub(crate) fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        let mut rest = &self.data[..];
        self.headers.iter().map_while(move |header| {
            let data = rest.split_off(..header.captured_len as usize)?;
            let mut frame = Frame::new(header.time, LinkType::ETHERNET, data);
            frame.meta.wire_len = header.wire_len;
            if header.has_crc_error {
                frame.meta.set_crc_error();
            }
            Some(frame)
        })
    }
}
