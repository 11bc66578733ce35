//! Undoes permessage-deflate (RFC 7692), in which a message may refer to the bytes of those before it.
//!
//! The agreed parameters only limit how far back a sender refers, so none of them is needed here.

use flate2::{Decompress, FlushDecompress};

use super::payload::{Flaw, MAX_MESSAGE_BYTES};

/// DEFLATE refers no further back than this (RFC 1951 section 2).
const WINDOW_BYTES: usize = 32 << 10;
/// A sender leaves out these last bytes of each message (RFC 7692 section 7.2.1).
const TAIL: [u8; 4] = [0x00, 0x00, 0xff, 0xff];
/// How much one side's messages may expand before they have earned more.
const FIRST_ALLOWANCE_BYTES: usize = 256 << 10;
/// The bytes that each compressed byte earns. Messages that repeat each other reach about 100, and a bomb 1,000.
const ALLOWED_RATIO: usize = 200;
const STEP_BYTES: usize = 4096;

/// Inflates the messages of one side.
#[derive(Clone)]
pub(super) struct Inflater {
    /// The end of what has been inflated since the last message that could not be. A message that refers to bytes
    /// before these fails, and so nothing is ever shown wrongly.
    window: Vec<u8>,
    /// How many bytes the next message may expand to.
    allowance: usize,
}

impl Default for Inflater {
    fn default() -> Inflater {
        Inflater { window: Vec::new(), allowance: FIRST_ALLOWANCE_BYTES }
    }
}

impl Inflater {
    pub(super) fn buffered_bytes(&self) -> usize {
        self.window.len()
    }

    /// Some of the side's messages were missed.
    pub(super) fn forget(&mut self) {
        self.window = Vec::new();
    }

    /// As much of a message as can be inflated. `flaw` says what is wrong with `compressed`, and gains what went wrong.
    pub(super) fn inflate(&mut self, mut compressed: Vec<u8>, flaw: &mut Option<Flaw>) -> Vec<u8> {
        self.allowance = (self.allowance + compressed.len() * ALLOWED_RATIO).min(MAX_MESSAGE_BYTES);
        if flaw.is_none() {
            compressed.extend(TAIL);
        }
        let mut message = Vec::new();
        if let Err(failure) = self.inflate_into(&compressed, &mut message) {
            flaw.get_or_insert(failure);
        }
        self.allowance -= message.len();
        if flaw.is_some() {
            self.forget();
        } else {
            self.window.extend_from_slice(&message[message.len().saturating_sub(WINDOW_BYTES)..]);
            self.window.drain(..self.window.len().saturating_sub(WINDOW_BYTES));
        }
        message
    }

    /// A decompressor cannot be copied, as a parser must be, so each message gets a new one that is given the window.
    fn inflate_into(&self, compressed: &[u8], message: &mut Vec<u8>) -> Result<(), Flaw> {
        let has_zlib_header = false;
        let mut decompressor = Decompress::new(has_zlib_header);
        decompressor.set_dictionary(&self.window).map_err(|_| Flaw::Undecodable)?;
        let mut step = [0; STEP_BYTES];
        loop {
            let unread = &compressed[decompressor.total_in() as usize..];
            let status = decompressor.decompress(unread, &mut step, FlushDecompress::Sync);
            status.map_err(|_| Flaw::Undecodable)?;
            let new_len = decompressor.total_out() as usize - message.len();
            message.extend_from_slice(&step[..new_len]);
            if message.len() > self.allowance {
                message.truncate(self.allowance);
                return Err(Flaw::TooLarge);
            }
            if new_len < STEP_BYTES {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use flate2::{Compress, Compression, FlushCompress};

    use super::*;

    /// "Hello", and the same again as a reference to the first (RFC 7692 section 7.2.3.2).
    const HELLO: [u8; 7] = [0xf2, 0x48, 0xcd, 0xc9, 0xc9, 0x07, 0x00];
    const HELLO_AGAIN: [u8; 5] = [0xf2, 0x00, 0x11, 0x00, 0x00];

    fn inflated(inflater: &mut Inflater, compressed: &[u8]) -> (Vec<u8>, Option<Flaw>) {
        let mut flaw = None;
        (inflater.inflate(compressed.to_vec(), &mut flaw), flaw)
    }

    #[test]
    fn a_message_may_refer_to_the_one_before_unless_that_was_missed() {
        let mut inflater = Inflater::default();
        let with_final_block = [0xf3, 0x48, 0xcd, 0xc9, 0xc9, 0x07, 0x00, 0x00];
        for message in [&HELLO[..], &HELLO_AGAIN, &with_final_block, &HELLO_AGAIN] {
            assert_eq!(inflated(&mut inflater, message), (b"Hello".to_vec(), None));
        }
        inflater.forget();
        assert_eq!(inflated(&mut inflater, &HELLO_AGAIN).1, Some(Flaw::Undecodable));
        assert_eq!(inflated(&mut inflater, &HELLO), (b"Hello".to_vec(), None));
    }

    #[test]
    fn bombs_expand_no_more_than_they_have_earned() {
        let mut bomb = Vec::with_capacity(10_000);
        let mut compressor = Compress::new(Compression::best(), false);
        compressor.compress_vec(&vec![0; 2_000_000], &mut bomb, FlushCompress::Sync).unwrap();
        let mut inflater = Inflater::default();
        let mut total_len = 0;
        for _ in 0..10 {
            let (message, flaw) = inflated(&mut inflater, &bomb);
            assert_eq!(flaw, Some(Flaw::TooLarge));
            total_len += message.len();
        }
        assert_eq!(total_len, FIRST_ALLOWANCE_BYTES + 10 * bomb.len() * ALLOWED_RATIO);
    }
}
