//! The messages that a frame completes, kept so that the frame can be shown without its neighbours.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::http::Privacy;
use super::{AppProtocol, MessageKind};
use crate::base::units::{FrameNo, Moment, TimeDelta};
use crate::walker::writer::FieldWriter;

/// One message of an application protocol, as part of the annotations of the frame that completed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    pub kind: MessageKind,
    pub content: Content,
}

impl Message {
    /// The message's bytes, given its frame's transport payload and decrypted bytes.
    pub(crate) fn bytes<'a>(&'a self, payload: &'a [u8], plaintext: &'a [u8]) -> &'a [u8] {
        let (whole, range) = match &self.content {
            Content::InPayload(range) => (payload, range),
            Content::InPlaintext(range) => (plaintext, range),
            Content::Joined { bytes, .. } => return bytes,
        };
        whole.get(range.start as usize..range.end as usize).unwrap_or_default()
    }
}

/// Where a message's bytes are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Content {
    /// A range of this frame's TCP or UDP payload.
    InPayload(Range<u32>),
    /// A range of this frame's [`super::Plaintext`].
    InPlaintext(Range<u32>),
    /// Put together from these frames. With no frames, the bytes were decompressed.
    Joined {
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
        frames: Vec<FrameNo>,
    },
}

/// What ties an answer to its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reply {
    /// The request's frame.
    pub to: FrameNo,
    /// The time from the request to the answer.
    pub after: TimeDelta,
}

impl Reply {
    pub(crate) fn new(request: Moment, answer: Moment) -> Reply {
        Reply { to: request.frame, after: answer.time - request.time }
    }
}

/// How a protocol shows one of its messages. Each protocol's message type implements it.
pub(crate) trait Dissect {
    /// The protocol that the message belongs to.
    fn protocol(&self) -> AppProtocol;

    /// Adds the message's fields, for the tree, filters and columns. `out` holds the message's bytes.
    fn walk(&self, out: &mut FieldWriter, context: &MessageContext);

    /// Appends a few words about the message to a frame's summary line. Pages quote these lines, so they must not
    /// hold stored data or passwords, unless [`Dissect::summarize_for_report`] takes those out.
    fn summarize(&self, bytes: &[u8], info: &mut String) -> fmt::Result;

    /// The same words for a report, with what `privacy` hides taken out of any URL among them.
    fn summarize_for_report(&self, bytes: &[u8], _privacy: Privacy, info: &mut String) -> fmt::Result {
        self.summarize(bytes, info)
    }

    /// How those words join the words of the messages around it.
    fn summary_role(&self) -> SummaryRole {
        SummaryRole::Message
    }
}

/// What is known about the frame on which a message is shown.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MessageContext {
    /// The frame that answers the request on this one.
    pub answered_in: Option<FrameNo>,
    /// Some of the frame was decrypted.
    pub is_decrypted: bool,
}

/// A message's place in a frame's summary line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SummaryRole {
    /// One item in the line's list.
    Message,
    /// More about the message before it, which it follows after a colon.
    Detail,
    /// An encrypted record, which is left out when its plaintext follows.
    Record,
    /// A record's plaintext, which is left out when messages were found in it.
    Plaintext,
}
