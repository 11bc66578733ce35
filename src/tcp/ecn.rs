//! Congestion marks, as the receiver reports them back (RFC 3168, and Accurate ECN of RFC 9768).

use crate::decode::tcp::{Flags, Tcp};

/// With Accurate ECN, these three bits count marks.
const ACE: Flags = Flags::AE.union(Flags::CWR).union(Flags::ECE);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct EcnFeedback {
    /// The three bits of the last ACK; none before the first that could report a mark.
    last: Option<Flags>,
    is_accurate: bool,
    signals: u32,
}

impl EcnFeedback {
    /// `acks_data`: the other side has sent data, so the bits are no longer the handshake's.
    #[inline]
    pub fn on_ack(&mut self, tcp: &Tcp, acks_data: bool) {
        // Accurate ECN's counter starts at 5, which sets AE; no other ACK has that bit.
        self.is_accurate |= tcp.has(Flags::AE) && !tcp.has(Flags::SYN);
        if tcp.has(Flags::SYN) || !acks_data {
            return;
        }
        let bits = tcp.flags & ACE;
        let last = self.last.replace(bits);
        let is_signal =
            if self.is_accurate { last.is_some_and(|last| last != bits) } else { tcp.has(Flags::ECE) };
        self.signals = self.signals.saturating_add(is_signal.into());
    }

    /// The ACKs so far that told the sender to slow down.
    pub fn signals(&self) -> u32 {
        self.signals
    }
}
