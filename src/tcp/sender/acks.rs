//! Passes the ACKs of one direction's data to that direction's estimators.

use std::ops::Range;

use super::Sender;
use crate::base::units::{Moment, TimeDelta};
use crate::tcp::ack::{Ack, TimedAck};
use crate::tcp::flags::{AnalysisFlags, Revision};
use crate::tcp::stalls::DelayedAck;

/// No window is this large (RFC 7323 section 2.3), so an ACK this far ahead is of some other connection.
const MAX_WINDOW_BYTES: i64 = 1 << 30;
/// A SACK block further than this from its ACK number has passed a middlebox that rewrites sequence numbers in the
/// header and not in the options.
const MAX_SACK_DISTANCE_BYTES: i64 = 1 << 24;

impl Sender {
    /// Notes the window that the receiver advertises. Its `right_edge` is `None` if the scale is unknown.
    #[inline]
    pub(in crate::tcp) fn on_window(&mut self, right_edge: Option<i64>, is_zero: bool, at: Moment) {
        self.scoreboard.on_window(right_edge);
        // A zero window holds nothing back once the sender has finished.
        let is_closed = is_zero && self.fin().is_none();
        if is_closed == self.is_window_closed() {
            return;
        }
        // Some servers and proxies finish the handshake with no window, and open it when they are ready.
        let may_have_sent_data = self.unique_bytes > 0 || self.scoreboard.is_start_tentative();
        let would_show_probes = self.has_sent_packet();
        let stalls = self.stalls.get_or_insert_default();
        if is_closed {
            stalls.on_window_closed(at, may_have_sent_data);
            if !would_show_probes {
                stalls.on_window_needed();
            }
        } else {
            stalls.on_window_opened(at);
        }
    }

    /// Handles an ACK of this direction's data, and adds to the ACK's `flags`. Returns the time that it measures.
    #[inline]
    pub(in crate::tcp) fn on_ack(
        &mut self,
        ack: &Ack,
        flags: &mut AnalysisFlags,
        revisions: &mut Vec<Revision>,
    ) -> Option<TimedAck> {
        if ack.offset - self.highest_offset() > MAX_WINDOW_BYTES {
            return None;
        }
        if ack.is_duplicate || ack.tcp.options.has_sack() {
            self.loss.get_or_insert_default();
        }
        if let Some(loss) = &mut self.loss {
            loss.on_ack(ack, &self.scoreboard);
        }
        let mut timed = None;
        if Some(ack.offset) > self.snd_una() {
            timed = self.on_new_ack(ack, flags, revisions);
        } else if ack.is_duplicate {
            self.scoreboard.on_duplicate_ack(ack, self.sizes.effective_mss());
        }
        if ack.tcp.options.has_sack() {
            timed = self.on_sack_option(ack, revisions).or(timed);
        }
        // Frames that were stored out of order can give a negative time.
        timed.filter(|timed| timed.elapsed >= TimeDelta::ZERO)
    }

    /// Handles an ACK that advances `snd_una`.
    #[inline]
    fn on_new_ack(
        &mut self,
        ack: &Ack,
        flags: &mut AnalysisFlags,
        revisions: &mut Vec<Revision>,
    ) -> Option<TimedAck> {
        if ack.offset > self.snd_max() && self.scoreboard.first_seen().is_some() {
            if ack.offset == self.snd_max() + 1 && self.has_probe_byte {
                // The receiver has accepted the byte of a window probe.
                self.has_probe_byte = false;
                self.scoreboard.skip_to(ack.offset);
                self.unique_bytes += 1;
            } else {
                self.loss.get_or_insert_default().on_ack_of_unseen_data(ack.at);
                *flags |= AnalysisFlags::ACKS_UNSEEN;
            }
        }
        self.learn_mss_from_ack(ack.offset);
        let mss = self.effective_mss();
        let ambiguous_below = self.loss.as_ref().map_or(i64::MIN, |loss| loss.ambiguous_below());
        let progress = self.scoreboard.on_new_ack(ack, ambiguous_below, mss);
        if let Some(loss) = &mut self.loss {
            loss.on_new_ack(ack, &progress, revisions);
        }
        let (sent, timed) = progress.answered?;

        // A receiver delays its ACK only while it has less than two full segments (RFC 5681 section 4.2).
        let could_be_delayed = ack.offset - progress.old_snd_una < 2 * i64::from(mss);
        let acks_small_tail = ack.offset == self.snd_max() && sent.len < mss;
        if acks_small_tail
            && could_be_delayed
            && let Some(delayed) = DelayedAck::detect(&sent, ack)
        {
            self.stalls.get_or_insert_default().on_delayed_ack(delayed);
        }
        Some(timed)
    }

    /// An ACK that ends inside an offloaded frame shows where the network card cut that frame.
    #[inline]
    fn learn_mss_from_ack(&mut self, ack_offset: i64) {
        if self.sizes.is_inferring_mss()
            && let Some(sent) = self.scoreboard.segment_split_at(ack_offset)
        {
            self.sizes.on_partial_ack((ack_offset - sent.start) as u32);
        }
    }

    /// The data that the ACK reports as received twice, if its first SACK block is a D-SACK (RFC 2883).
    fn dsack_range(&self, ack: &Ack) -> Option<Range<i64>> {
        let (left, right) = ack.tcp.options.sack_blocks().next()?;
        // With nothing outstanding, even a block with the wrong numbers can only be a D-SACK of the latest data.
        let has_wrong_numbers = (self.offset(right) - ack.offset).abs() > MAX_SACK_DISTANCE_BYTES;
        if has_wrong_numbers && self.scoreboard.is_all_acked() {
            return Some(ack.offset - right.since(left)..ack.offset);
        }
        let (left, right) = ack.tcp.dsack_block()?;
        Some(self.offset(left)..self.offset(right))
    }

    /// Handles an ACK's SACK blocks, and returns the time that the first one measures.
    #[inline(never)]
    fn on_sack_option(&mut self, ack: &Ack, revisions: &mut Vec<Revision>) -> Option<TimedAck> {
        let dsack = self.dsack_range(ack);
        let loss = self.loss.get_or_insert_default();
        let mut blocks = ack.tcp.options.sack_blocks().enumerate();
        if let Some(range) = dsack {
            loss.on_dsack(ack, range, &self.scoreboard, revisions);
            blocks.next();
        }
        let mut timed = None;
        for (index, (left, right)) in blocks {
            let block = self.scoreboard.offset(left)..self.scoreboard.offset(right);
            if block.end > self.scoreboard.snd_max() {
                self.scoreboard.on_sack_of_unseen_data(block.end);
                continue;
            }
            let answered = self.scoreboard.on_sack(block.clone());
            // The first block holds the segment that triggered the ACK (RFC 2018 section 4).
            if index == 0 {
                loss.on_first_sack_block(ack, block, revisions);
                timed = answered.map(|sent| TimedAck {
                    frame: sent.at.frame,
                    elapsed: ack.at.time - sent.at.time,
                    is_exact: false,
                    trigger: ack.sack_trigger(),
                });
            }
        }
        timed
    }
}
