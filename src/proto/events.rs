//! Where parsers leave what is worth showing about the frame that is being analyzed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::feedback::Notice;
use super::http::BodyFragments;
use super::message_buffer::MessageBuffer;
use super::quic::QuicVerdict;
use super::{Content, Message, MessageKind, Reply};
use crate::base::limits::CapHits;
use crate::base::units::FrameNo;
use crate::flow::{ConnectionId, Side};
use crate::tcp::Revision;

/// The bytes that were decrypted when a frame was analyzed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plaintext {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The parts that are a TLS connection's application data, in the order of their streams.
    pub runs: Vec<PlaintextRun>,
    /// The parts that are pieces of QUIC's streams, in the order in which they were captured.
    pub stream_pieces: Vec<StreamPiece>,
    /// Some of the application data is of an HTTP/1 body, which no message on the frame may show.
    pub has_http_body: bool,
}

impl Plaintext {
    /// Empties it, and keeps its memory.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.runs.clear();
        self.stream_pieces.clear();
        self.has_http_body = false;
    }
}

/// A run of one side's application data within [`Plaintext::bytes`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PlaintextRun {
    pub from: Side,
    /// 1, or 2 for TLS inside TLS.
    pub depth: u8,
    pub range: Range<usize>,
    /// How many bytes after these could not be decrypted.
    pub missing: u64,
}

/// Where some bytes belong among all that one side of a flow sends over QUIC.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct StreamPlace {
    /// Tells apart the streams of one number, as those of two connections on one socket.
    pub epoch: FrameNo,
    pub stream: u64,
    pub offset: u64,
}

/// The data of one STREAM frame within [`Plaintext::bytes`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StreamPiece {
    pub from: Side,
    pub place: StreamPlace,
    pub range: Range<usize>,
}

/// Collects the current frame's messages and plaintext, if anybody will show them, and counts caps that were reached.
#[derive(Default)]
pub(crate) struct EventSink {
    /// The frame that messages are added to; `None` when nobody will show them.
    pub frame: Option<FrameNo>,
    pub messages: Vec<Message>,
    /// Earlier requests that were answered: the request's frame, and the answer's.
    pub answered: Vec<(FrameNo, FrameNo)>,
    /// What was found about the frame's QUIC packets.
    pub quic: Option<QuicVerdict>,
    /// The flags of earlier frames that those packets have changed.
    pub revisions: Vec<Revision>,
    /// The ids that they announced, each with the side that will receive under it.
    pub connection_ids: Vec<(Side, ConnectionId)>,
    /// What parsers have for other flows, or want from them. The analysis takes these after each frame.
    pub notices: Vec<Notice>,
    /// How often each cap has been reached in the whole capture.
    pub reached: CapHits,
    /// `None` when nobody will show it.
    pub plaintext: Option<Plaintext>,
    /// The bytes of HTTP bodies; `None` when nobody wants them.
    pub bodies: Option<BodyFragments>,
    /// The payload that is being read, if it is not its frame's first. The packets of an A-MSDU share a frame number.
    pub later_subframe_payload: Option<Vec<u8>>,
    /// The latest out-of-order frame whose messages were shown on that frame when it arrived.
    previewed: FrameNo,
    /// The part of `plaintext` that parsers are reading in place of the frame's payload.
    current_record: Option<Range<usize>>,
}

/// `range` moved up by `start`, in the width that annotations store.
fn shifted(range: &Range<usize>, start: usize) -> Range<u32> {
    (start + range.start) as u32..(start + range.end) as u32
}

impl EventSink {
    /// Whether anybody will show the current frame. If not, work that serves only its fields may be skipped.
    #[inline]
    pub(crate) fn is_frame_shown(&self) -> bool {
        self.frame.is_some()
    }

    /// Adds a message that is `range` of the current frame's payload, or of the record being read.
    pub(crate) fn add_in_payload(&mut self, kind: impl Into<MessageKind>, range: Range<usize>) {
        if self.frame.is_none() {
            return;
        }
        let content = match &self.current_record {
            Some(record) => Content::InPlaintext(shifted(&range, record.start)),
            None => Content::InPayload(shifted(&range, 0)),
        };
        self.messages.push(Message { kind: kind.into(), content });
    }

    /// Adds a message that was put together from `frames`.
    pub(crate) fn add_joined(&mut self, kind: impl Into<MessageKind>, bytes: Vec<u8>, frames: Vec<FrameNo>) {
        if self.frame.is_some() {
            self.messages.push(Message { kind: kind.into(), content: Content::Joined { bytes, frames } });
        }
    }

    /// Adds the message in `buffer`, for a parser whose out-of-order segments are not previewed.
    pub(crate) fn add_message(&mut self, kind: impl Into<MessageKind>, buffer: &MessageBuffer) {
        let Some(frame) = self.frame else { return };
        if self.current_record.is_some() || buffer.frames().eq([frame]) {
            self.add_unless_previewed(kind, buffer, 0..buffer.bytes.len());
        } else {
            self.add_joined(kind, buffer.bytes.clone(), buffer.frames().collect());
        }
    }

    /// Adds the message that is `range` of `buffer`, unless it was shown on its own out-of-order frame already.
    pub(crate) fn add_unless_previewed(
        &mut self,
        kind: impl Into<MessageKind>,
        buffer: &MessageBuffer,
        range: Range<usize>,
    ) {
        if let Some(frame) = self.frame
            && let Some(content) = self.locate(frame, buffer, range)
        {
            self.messages.push(Message { kind: kind.into(), content });
        }
    }

    /// Points at a message's bytes where `frame` has them, and copies them otherwise. `None` if it was previewed.
    fn locate(&mut self, frame: FrameNo, buffer: &MessageBuffer, range: Range<usize>) -> Option<Content> {
        let bytes = buffer.bytes.get(range.clone()).unwrap_or_default();
        if let (Some(record), Some(plaintext)) = (&self.current_record, &self.plaintext) {
            // The message may have begun in an earlier record, and then its bytes are not all here.
            let start = record.start + buffer.first.map_or(0, |source| source.payload_offset);
            if plaintext.bytes.get(start + range.start..start + range.end) == Some(bytes) {
                return Some(Content::InPlaintext(shifted(&range, start)));
            }
        } else if let Some(source) = buffer.first
            && buffer.later_frames.is_empty()
        {
            if source.at.frame == frame {
                let place = source.payload_offset + range.start..source.payload_offset + range.end;
                if self
                    .later_subframe_payload
                    .as_ref()
                    .is_some_and(|payload| payload.get(place) != Some(bytes))
                {
                    return Some(Content::Joined { bytes: bytes.to_vec(), frames: vec![frame] });
                }
                return Some(Content::InPayload(shifted(&range, source.payload_offset)));
            }
            // A preview reads a segment only if a message starts it, and then reads all of its messages.
            if source.payload_offset == 0 || source.at.frame == self.previewed {
                self.previewed = source.at.frame;
                return None;
            }
        }
        Some(Content::Joined { bytes: bytes.to_vec(), frames: buffer.frames().collect() })
    }

    /// Adds what was found about one of the current frame's QUIC packets.
    #[inline]
    pub(crate) fn add_verdict(&mut self, verdict: QuicVerdict) {
        if self.frame.is_some() {
            self.quic.get_or_insert_default().merge(verdict);
        }
    }

    /// Records that the request which `reply` names was answered in the frame `answer`.
    pub(crate) fn add_answer(&mut self, reply: Option<Reply>, answer: FrameNo) {
        if let Some(reply) = reply {
            self.answered.push((reply.to, answer));
        }
    }

    /// Adds a record's plaintext as a message, and places later messages within it.
    ///
    /// Gives the record that was being read before, to pass to [`EventSink::leave_plaintext`].
    pub(crate) fn enter_plaintext(
        &mut self,
        kind: impl Into<MessageKind>,
        plaintext: &[u8],
    ) -> Option<Range<usize>> {
        let all_plaintext = &mut self.plaintext.as_mut()?.bytes;
        let start = all_plaintext.len();
        all_plaintext.extend_from_slice(plaintext);
        let outer_record = self.current_record.replace(start..all_plaintext.len());
        self.add_in_payload(kind, 0..plaintext.len());
        outer_record
    }

    /// Goes back to placing messages where they were placed before [`EventSink::enter_plaintext`].
    pub(crate) fn leave_plaintext(&mut self, outer_record: Option<Range<usize>>) {
        self.current_record = outer_record;
    }

    /// Records that an HTTP/1 body is being read, if it was decrypted and anybody will show it.
    #[inline]
    pub(crate) fn on_http_body(&mut self) {
        if self.current_record.is_some()
            && let Some(plaintext) = &mut self.plaintext
        {
            plaintext.has_http_body = true;
        }
    }

    /// Marks `range` of the QUIC packet that is being read as a piece of a stream.
    #[inline]
    pub(crate) fn add_stream_data(&mut self, from: Side, place: StreamPlace, range: Range<usize>) {
        if let (Some(packet), Some(plaintext)) = (&self.current_record, &mut self.plaintext) {
            let range = packet.start + range.start..packet.start + range.end;
            plaintext.stream_pieces.push(StreamPiece { from, place, range });
        }
    }

    /// Marks the last `len` bytes of the plaintext as application data, followed by `missing` that were not decrypted.
    pub(crate) fn add_application_data(&mut self, from: Side, depth: u8, len: usize, missing: u64) {
        if let Some(Plaintext { bytes, runs, .. }) = &mut self.plaintext {
            runs.push(PlaintextRun { from, depth, range: bytes.len() - len..bytes.len(), missing });
        }
    }
}
