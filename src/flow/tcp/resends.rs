//! Recent resends. Each counts as a loss until something shows that an earlier copy arrived.

use std::collections::BTreeMap;
use std::ops::Range;

use super::marks::{Marks, Revision};
use super::order::Postmark;
use super::tally::Trouble;
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// Evidence comes within a round trip or two, so older resends are settled.
const MAX_KEPT: usize = 1 << 14;
/// One ACK or SACK block is matched against at most this many.
const MAX_MATCHED: usize = 64;
const MAX_JUMPED: usize = 1024;
const LARGEST_FRAME: i64 = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Resend {
    pub end: i64,
    pub at: Moment,
    pub postmark: Postmark,
    /// The copy that it replaces; `None` if that was dropped before the capture point.
    pub replaces: Option<FrameNo>,
    /// Segments on the wire that it still shows to be lost.
    pub lost: u32,
    /// Its segments that no D-SACK has reported yet.
    pub unreported: u32,
    /// How long the stream waited for it, beyond the waits for earlier resends.
    pub cost: Span,
    /// The receiver had said that this data was missing.
    pub was_requested: bool,
    pub needless: bool,
}

impl Resend {
    /// Takes back `segments` of the loss that this resend was counted as.
    pub fn excuse(&mut self, segments: u32, trouble: &mut Trouble, revisions: &mut Vec<Revision>) {
        let segments = segments.min(self.lost);
        self.lost -= segments;
        let settled = self.lost == 0 && !self.needless;
        let frames = if settled { [Some(self.at.frame), self.replaces] } else { [None, None] };
        let losses = if self.replaces.is_some() { &mut trouble.lost_after } else { &mut trouble.lost_before };
        losses.retract(segments.into(), &frames);
        if settled {
            self.needless = true;
            trouble.needless.add(1, [self.at.frame]);
            trouble.recovery = trouble.recovery - self.cost;
            revisions.push(Revision { frame: self.at.frame, mark: Marks::NEEDLESS, holds: true });
            revisions.extend(self.replaces.map(|frame| Revision { frame, mark: Marks::LOST, holds: false }));
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Resends {
    by_start: BTreeMap<(i64, FrameNo), Resend>,
    /// Waits up to here have been counted.
    waited_until: Timestamp,
}

impl Resends {
    /// Records a resend of data that was first due at `due`.
    pub fn add(&mut self, start: i64, mut resend: Resend, due: Timestamp, trouble: &mut Trouble) {
        trouble.retransmissions += 1;
        if resend.needless {
            trouble.needless.add(1, [resend.at.frame]);
        } else if resend.lost > 0 || resend.replaces.is_none() {
            let losses =
                if resend.replaces.is_some() { &mut trouble.lost_after } else { &mut trouble.lost_before };
            losses.add(resend.lost.into(), resend.replaces.into_iter().chain([resend.at.frame]));
            resend.cost = (resend.at.time - due.max(self.waited_until)).at_least_zero();
            self.waited_until = resend.at.time;
            trouble.recovery += resend.cost;
        }
        self.by_start.insert((start, resend.at.frame), resend);
        if self.by_start.len() > MAX_KEPT {
            self.by_start.pop_first();
        }
    }

    /// Resends that overlap `range`, with their starts: highest first and, of those, latest first.
    pub fn overlapping(&mut self, range: Range<i64>) -> impl Iterator<Item = (i64, &mut Resend)> {
        let below = self.by_start.range_mut(..(range.end, FrameNo(0))).rev().take(MAX_MATCHED);
        below.filter(move |(_, resend)| resend.end > range.start).map(|((start, _), resend)| (*start, resend))
    }

    /// Resends that start in `range`, which must not be empty.
    pub fn starting_in(&mut self, range: Range<i64>) -> impl Iterator<Item = (i64, &mut Resend)> {
        self.by_start
            .range_mut((range.start, FrameNo(0))..(range.end, FrameNo(0)))
            .map(|((start, _), resend)| (*start, resend))
    }

    /// An ACK has covered `range`, which the receiver had before any resend of it came.
    pub fn jumped_over(
        &mut self,
        range: Range<i64>,
        mss: u32,
        trouble: &mut Trouble,
        revisions: &mut Vec<Revision>,
    ) {
        let overlapping = self
            .by_start
            .range_mut(..(range.end, FrameNo(0)))
            .rev()
            .take_while(|((start, _), _)| start + LARGEST_FRAME > range.start);
        for (&(start, _), resend) in
            overlapping.take(MAX_JUMPED).filter(|(_, resend)| resend.replaces.is_some())
        {
            let overlap = resend.end.min(range.end) - start.max(range.start);
            if overlap > 0 {
                resend.excuse((overlap as u64).div_ceil(mss.into()) as u32, trouble, revisions);
            }
        }
    }

    /// A D-SACK: the receiver got `range` twice, so one resend of each byte in it was needless. Returns whether any
    /// of it had been resent.
    pub fn reported_twice(
        &mut self,
        range: Range<i64>,
        mss: u32,
        trouble: &mut Trouble,
        revisions: &mut Vec<Revision>,
    ) -> bool {
        let (mut unexplained_to, mut was_resent) = (range.end, false);
        for (start, resend) in self.overlapping(range.clone()) {
            was_resent = true;
            let from = start.max(range.start);
            let overlap = resend.end.min(unexplained_to) - from;
            if overlap > 0 && resend.unreported > 0 {
                let is_whole = overlap == resend.end - start;
                let segments = (overlap as u64).div_ceil(mss.into()) as u32;
                resend.unreported = resend.unreported.saturating_sub(segments);
                resend.excuse(if is_whole { u32::MAX } else { segments }, trouble, revisions);
                unexplained_to = from;
            }
        }
        was_resent
    }
}
