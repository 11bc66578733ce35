//! One side as a receiver: the ACKs that it has sent, and the windows that it has advertised.

use serde::{Deserialize, Serialize};

use super::ack::DuplicateAck;
use super::ecn::{CongestionReports, EcnFeedback};
use super::flags::AnalysisFlags;
use super::fraction::Fraction;
use super::min_max::MinMax;
use crate::base::units::{FrameNo, Moment};
use crate::decode::tcp::{Flags, Seq, Tcp};

/// A window below this much of the largest so far shows that unread data is piling up in the receiver's buffer.
const BACKLOGGED_WINDOW: Fraction = Fraction(2, 3);

/// Whether a receiver's application has fallen behind, judging by its window against the largest that it advertised.
///
/// Linux then holds each ACK until the application reads, so the ACK's time is not the path's. A receiver that has
/// shrunk its buffer for good looks the same.
#[inline]
pub(super) fn is_backlogged(window_bytes: u64, max_window_bytes: u64) -> bool {
    window_bytes < BACKLOGGED_WINDOW.of_count(max_window_bytes)
}

/// The latest segment with the ACK bit that a side sent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LastAck {
    ack: Seq,
    /// The window field, unscaled.
    window: u16,
    flags: AnalysisFlags,
    /// The first frame with this ACK number.
    first_frame: FrameNo,
}

/// What one side's ACKs have shown about it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ReceiverState {
    last: Option<LastAck>,
    /// The duplicate ACKs since its ACK number last changed.
    duplicate_acks: u32,
    window_range: Option<MinMax>,
    has_sent_sack: bool,
    has_sent_dsack: bool,
    has_sent_bare_ack: bool,
    has_reported_holes: bool,
    /// The new ACK numbers that rode on data, less those that did not.
    piggyback_balance: i32,
    ecn: EcnFeedback,
}

impl ReceiverState {
    /// The range of its windows after scaling; `None` if the scale is unknown.
    pub(crate) fn window_range(&self) -> Option<MinMax> {
        self.window_range
    }

    /// Whether a window of `bytes` shows that its application has fallen behind.
    #[inline]
    pub(crate) fn is_backlogged(&self, bytes: u32) -> bool {
        self.window_range.is_some_and(|range| is_backlogged(bytes.into(), range.max.into()))
    }

    pub(crate) fn has_sent_sack(&self) -> bool {
        self.has_sent_sack
    }

    pub(crate) fn has_sent_dsack(&self) -> bool {
        self.has_sent_dsack
    }

    pub(crate) fn has_sent_bare_ack(&self) -> bool {
        self.has_sent_bare_ack
    }

    /// Whether it has ever reported missing data, by a SACK or by duplicate ACKs.
    pub(crate) fn has_reported_holes(&self) -> bool {
        self.has_reported_holes
    }

    /// Whether most of its ACKs ride on data.
    pub(crate) fn mostly_piggybacks(&self) -> bool {
        self.piggyback_balance > 0
    }

    /// The ACKs in which it reported ECN congestion marks.
    pub(crate) fn congestion_signals(&self) -> u32 {
        self.ecn.signals()
    }

    /// Its reports of ECN congestion marks, if it has made any.
    pub(crate) fn congestion_reports(&self) -> Option<&CongestionReports> {
        self.ecn.reports()
    }

    /// Whether `tcp` has the ACK number of this side's previous ACK.
    #[inline]
    pub(crate) fn has_same_ack_number(&self, tcp: &Tcp) -> bool {
        self.last.is_some_and(|last| last.ack == tcp.ack)
    }

    /// Returns the flag of a bare ACK that acknowledges nothing new: a window update, the answer to a probe from
    /// `peer`, or a duplicate ACK.
    ///
    /// Without SACK, a duplicate ACK that also changes the window passes for a window update.
    #[inline]
    pub(crate) fn classify_bare_ack(&self, tcp: &Tcp, peer: &ReceiverState) -> AnalysisFlags {
        let Some(last) = self.last.filter(|last| last.ack == tcp.ack) else { return AnalysisFlags::empty() };
        let peer_flags = peer.last.map_or(AnalysisFlags::empty(), |last| last.flags);
        let is_window_open = tcp.window != 0;
        if is_window_open && tcp.window != last.window && !tcp.options.has_sack() {
            AnalysisFlags::WINDOW_UPDATE
        } else if peer_flags.contains(AnalysisFlags::WINDOW_PROBE) {
            AnalysisFlags::WINDOW_PROBE_ACK
        } else if peer_flags.contains(AnalysisFlags::KEEP_ALIVE) {
            AnalysisFlags::KEEP_ALIVE_ACK
        } else if is_window_open {
            AnalysisFlags::DUPLICATE_ACK
        } else {
            AnalysisFlags::empty()
        }
    }

    /// Records an ACK that has been given `flags`. If it is a duplicate, returns which one.
    #[inline]
    pub(crate) fn on_ack(
        &mut self,
        tcp: &Tcp,
        flags: AnalysisFlags,
        has_peer_sent_data: bool,
        at: Moment,
    ) -> Option<DuplicateAck> {
        let is_duplicate = flags.contains(AnalysisFlags::DUPLICATE_ACK);
        let first_frame = match self.last {
            Some(last) if last.ack == tcp.ack => {
                self.duplicate_acks = self.duplicate_acks.saturating_add(is_duplicate.into());
                last.first_frame
            }
            _ => {
                self.duplicate_acks = 0;
                let change = if tcp.payload_len > 0 { 1 } else { -1 };
                self.piggyback_balance = self.piggyback_balance.saturating_add(change);
                at.frame
            }
        };
        self.last = Some(LastAck { ack: tcp.ack, window: tcp.window, flags, first_frame });
        self.has_sent_bare_ack |= tcp.payload_len == 0 && !tcp.has(Flags::SYN | Flags::FIN);
        if tcp.options.has_sack() {
            self.has_sent_sack = true;
            if tcp.dsack_block().is_some() {
                self.has_sent_dsack = true;
            } else {
                self.has_reported_holes = true;
            }
        }
        // A single duplicate may only be the answer to a keep-alive.
        self.has_reported_holes |= self.duplicate_acks > 1;
        self.ecn.on_ack(tcp, has_peer_sent_data, at);
        is_duplicate.then_some(DuplicateAck { number: self.duplicate_acks, original: first_frame })
    }

    /// Records an advertised window, after scaling.
    #[inline]
    pub(crate) fn on_window(&mut self, bytes: u32) {
        let range = self.window_range.get_or_insert(MinMax { min: bytes, max: bytes });
        range.min = range.min.min(bytes);
        range.max = range.max.max(bytes);
    }
}
