//! Makes what a program sent out of the frames that carried it: unmasked, put together and inflated.

use serde::{Deserialize, Serialize};

use super::frame::{CONTINUATION, Header};
use super::inflate::Inflater;

/// The most that is shown of one message, before or after inflating. Libraries refuse larger ones unless told to take them.
pub(super) const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Why only the start of a message is shown, or none of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Flaw {
    NotCaptured,
    TooLarge,
    /// It is damaged, or refers to an earlier message that could not be read.
    Undecodable,
}

impl Flaw {
    pub(super) fn explanation(self) -> &'static str {
        match self {
            Flaw::NotCaptured => "the rest was not captured",
            Flaw::TooLarge => "the rest is over the size limit",
            Flaw::Undecodable => "the rest cannot be inflated",
        }
    }
}

/// A whole message, or what a control frame holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Payload {
    /// The opcode of its first frame.
    pub opcode: u8,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    pub was_compressed: bool,
    pub flaw: Option<Flaw>,
}

impl Payload {
    fn starting_with(header: &Header) -> Payload {
        let was_compressed = header.is_compressed() && !header.is_control();
        Payload { opcode: header.opcode(), bytes: Vec::new(), was_compressed, flaw: None }
    }

    /// What a control frame holds. `frame` is as much of it as was captured, with its header.
    pub(super) fn of_control(header: &Header, frame: &[u8]) -> Payload {
        let mut payload = Payload::starting_with(header);
        payload.append(header, frame);
        payload
    }

    fn append(&mut self, header: &Header, frame: &[u8]) {
        if self.flaw.is_some() {
            return;
        }
        let room = MAX_MESSAGE_BYTES - self.bytes.len();
        self.bytes.extend(header.unmasked(frame).take(room));
        if self.bytes.len() == MAX_MESSAGE_BYTES && header.payload_len > room as u64 {
            self.flaw = Some(Flaw::TooLarge);
        } else if (frame.len() as u64) < header.total_len() {
            self.flaw = Some(Flaw::NotCaptured);
        }
    }
}

/// Collects the messages of one side.
#[derive(Clone, Default)]
pub(super) struct Assembler {
    /// The message whose last fragment has yet to come.
    unfinished: Option<Payload>,
    inflater: Inflater,
}

impl Assembler {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.unfinished.as_ref().map_or(0, |message| message.bytes.len()) + self.inflater.buffered_bytes()
    }

    /// Some of the side's frames were missed.
    pub(super) fn forget(&mut self) {
        self.unfinished = None;
        self.inflater.forget();
    }

    /// Adds a frame, and gives the payload that it ends. A control frame may come between a message's fragments.
    pub(super) fn on_frame(&mut self, header: &Header, frame: &[u8]) -> Option<Payload> {
        if header.is_control() {
            return Some(Payload::of_control(header, frame));
        }
        if header.opcode() != CONTINUATION
            && self.unfinished.replace(Payload::starting_with(header)).is_some()
        {
            // The message before this one never ended.
            self.inflater.forget();
        }
        self.unfinished.as_mut()?.append(header, frame);
        let mut message = self.unfinished.take_if(|_| header.is_final())?;
        if message.was_compressed {
            message.bytes = self.inflater.inflate(message.bytes, &mut message.flaw);
        }
        Some(message)
    }
}
