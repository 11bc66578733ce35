//! The messages that a frame completes, kept so that the frame can be shown without its neighbours.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::gather::Gather;
use crate::units::{FrameNo, Moment, Span};

/// What ties an answer to its question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub to: FrameNo,
    pub after: Span,
}

impl Reply {
    pub fn new(question: Moment, answer: Moment) -> Reply {
        Reply { to: question.frame, after: answer.time - question.time }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// `repeats` is the earlier frame of which this is another try, or another answer.
    Dns {
        reply: Option<Reply>,
        repeats: Option<FrameNo>,
        has_length: bool,
    },
    HttpHead {
        reply: Option<Reply>,
    },
    /// The last of a body. It has no content.
    HttpEnd {
        head: FrameNo,
        body_bytes: Option<u64>,
        segments: u32,
    },
    /// Its content is the header and, unless it is encrypted, what follows.
    TlsRecord {
        is_encrypted: bool,
    },
    TlsHandshake {
        is_tls13: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// A range of this frame's TCP or UDP payload.
    InPayload(Range<u32>),
    /// Put together from these frames.
    Joined { bytes: Vec<u8>, frames: Vec<FrameNo> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub kind: Kind,
    pub content: Content,
}

/// Where readers leave what is worth showing about the current frame.
#[derive(Default)]
pub struct Outlet {
    /// The frame that messages are noted on; `None` when nobody will show them.
    pub frame: Option<FrameNo>,
    pub messages: Vec<Message>,
    /// Earlier questions that were answered: the question's frame, and the answer's.
    pub answered: Vec<(FrameNo, FrameNo)>,
    /// A held-back frame that starts with a message, and so was read by itself when it was seen.
    previewed: FrameNo,
}

impl Outlet {
    pub(super) fn note(&mut self, kind: Kind, gather: &Gather, range: Range<usize>) {
        let Some(frame) = self.frame else { return };
        let content = match gather.first.filter(|_| gather.later_frames.is_empty()) {
            Some(only) if only.at.frame == frame => Content::InPayload(
                (only.payload_offset + range.start) as u32..(only.payload_offset + range.end) as u32,
            ),
            Some(held) if held.payload_offset == 0 || held.at.frame == self.previewed => {
                self.previewed = held.at.frame;
                return;
            }
            _ => Content::Joined {
                bytes: gather.bytes.get(range).unwrap_or_default().to_vec(),
                frames: gather.frames().collect(),
            },
        };
        self.messages.push(Message { kind, content });
    }

    pub fn note_in_payload(&mut self, kind: Kind, range: Range<usize>) {
        if self.frame.is_some() {
            self.messages
                .push(Message { kind, content: Content::InPayload(range.start as u32..range.end as u32) });
        }
    }

    pub fn note_answer(&mut self, reply: Option<Reply>, answer: FrameNo) {
        self.answered.extend(reply.map(|reply| (reply.to, answer)));
    }
}
