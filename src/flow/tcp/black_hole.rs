//! Evidence that a path drops large packets and passes small ones (RFC 2923).

use super::sender::Sender;
use crate::units::{FrameNo, Moment, Span, Timestamp};

/// Every path carries this much (IPv4's minimum of 576 bytes, less headers).
const SMALL_PAYLOAD: u32 = 536;
/// By now a sender has resent a segment at least twice.
const TWO_TIMEOUTS: Span = Span::secs(1);

/// A large segment that keeps timing out, on a connection that has never had one acknowledged.
#[derive(Clone, Debug)]
pub struct Stuck {
    start: i64,
    pub len: u32,
    pub frames: Vec<FrameNo>,
    since: Timestamp,
    pub waited: Span,
    /// The size at which the same data got through.
    pub passed_at: Option<u32>,
}

impl Sender {
    pub(super) fn note_timeout(
        &mut self,
        start: i64,
        len: u32,
        replaces: Option<FrameNo>,
        due: Timestamp,
        at: Moment,
    ) {
        let is_unproven = len > self.largest_acked.max(SMALL_PAYLOAD);
        let repair = self.repair();
        match &mut repair.stuck {
            Some(stuck) if stuck.start == start => {
                stuck.waited = at.time - stuck.since;
                stuck.passed_at = (len < stuck.len).then_some(len);
                stuck.frames.extend((stuck.frames.len() < 8).then_some(at.frame));
            }
            None if is_unproven && replaces.is_some() => {
                let frames = replaces.into_iter().chain([at.frame]).collect();
                repair.stuck =
                    Some(Stuck { start, len, frames, since: due, waited: at.time - due, passed_at: None });
            }
            _ => {}
        }
    }

    /// Beyond the black hole no large segment is ever seen: only a small one, after a gap that stays open.
    fn stuck_beside_receiver(&self, now: Timestamp) -> Option<Stuck> {
        let (start, mss) = (self.acked?, self.sizes.mss()?);
        let hole = self.repair.as_ref()?.holes.starting_at(start)?;
        let (since, waited) = (hole.revealed.time, now - hole.revealed.time);
        (self.sizes.largest < mss && hole.end - start >= mss.into() && waited > TWO_TIMEOUTS).then(|| Stuck {
            start,
            len: mss,
            frames: vec![hole.revealed.frame],
            since,
            waited,
            passed_at: None,
        })
    }

    pub fn black_hole(&self, now: Timestamp) -> Option<Stuck> {
        self.stuck_beside_sender().or_else(|| self.stuck_beside_receiver(now))
    }

    /// The segment was sent at least three times at full size, and either never arrived or arrived when cut down.
    fn stuck_beside_sender(&self) -> Option<Stuck> {
        let stuck = self.repair.as_ref()?.stuck.as_ref().filter(|stuck| stuck.frames.len() >= 3)?;
        let arrived = self.acked? > stuck.start;
        let sacked_large = self.flight.iter().any(|sent| sent.sacked && sent.len >= stuck.len);
        (!sacked_large && (!arrived || stuck.passed_at.is_some()))
            .then(|| Stuck { passed_at: stuck.passed_at.filter(|_| arrived), ..stuck.clone() })
    }
}
