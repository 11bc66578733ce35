//! What one direction of a connection added up to.

use crate::units::{FrameNo, Span};

/// A count of events, with the frames of the first few as evidence.
#[derive(Clone, Debug, Default)]
pub struct Events {
    pub count: u64,
    pub frames: Vec<FrameNo>,
}

impl Events {
    pub const KEPT_FRAMES: usize = 12;

    pub fn add(&mut self, count: u64, frames: impl IntoIterator<Item = FrameNo>) {
        self.count += count;
        let room = Self::KEPT_FRAMES.saturating_sub(self.frames.len());
        self.frames.extend(frames.into_iter().take(room));
    }

    pub fn retract(&mut self, count: u64, frames: &[Option<FrameNo>]) {
        self.count = self.count.saturating_sub(count);
        self.frames.retain(|frame| !frames.contains(&Some(*frame)));
    }
}

/// Everything but plain delivery. Most directions have none of it.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    pub retransmissions: u64,
    pub fast: u64,
    pub timeouts: u64,
    pub tail_probes: u64,
    pub needless: Events,
    /// Dropped before the capture point, so only the resend was seen.
    pub lost_before: Events,
    pub lost_after: Events,
    /// Time for which the stream waited for a resend.
    pub recovery: Span,
    /// Timeouts since the receiver was last heard from, and the part of `recovery` that they took.
    pub unanswered: (u64, Span),
    pub out_of_order: Events,
    /// Seen in order and once, but the receiver's SACKs show what happened beyond the capture point.
    pub reordered_beyond: Events,
    pub duplicated_beyond: Events,
    pub duplicated: Events,
    pub duplicated_bytes: u64,
    /// The receiver reported data arriving twice.
    pub saw_duplicate_sack: bool,
    /// Episodes in which the receiver's window was closed, and their total time.
    pub zero_windows: Events,
    pub zero_window_time: Span,
    /// Waits for a delayed ACK before the next small write went out.
    pub ack_stalls: Events,
    pub ack_stall_time: Span,
}
