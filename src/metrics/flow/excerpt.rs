//! The part of a flow that lies within a range of time.

use std::ops::RangeInclusive;

use crate::base::units::{FrameNo, Period, TimeDelta};
use crate::flow::{EventCount, SegmentCounts};
use crate::metrics::frame::{FrameFigures, FrameRole};
use crate::tcp::AnalysisFlags;

/// What a flow did within a range of time that does not hold all of it. The flow's own figures cover its whole life.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    /// The range.
    pub period: Period,
    /// The flow's first and last frames in the range. `None` if it was silent throughout.
    pub frames: Option<RangeInclusive<FrameNo>>,
    pub packets: u64,
    pub client_bytes: u64,
    pub server_bytes: u64,
    pub segments: SegmentCounts,
    pub retransmissions: u64,
    /// One entry for each kind of trouble that the flow had in the range.
    pub troubles: Vec<Trouble>,
}

/// The frames of an excerpt that have one flag of [`AnalysisFlags::TROUBLE`].
#[derive(Clone, Debug)]
pub(crate) struct Trouble {
    pub flag: AnalysisFlags,
    pub frames: EventCount,
    /// From the first of them to the last.
    pub period: Period,
}

impl Excerpt {
    /// The excerpt of a flow that has had no frame within `period`.
    pub(crate) fn new(period: Period) -> Excerpt {
        Excerpt {
            period,
            frames: None,
            packets: 0,
            client_bytes: 0,
            server_bytes: 0,
            segments: SegmentCounts::default(),
            retransmissions: 0,
            troubles: Vec::new(),
        }
    }

    /// Counts one of the flow's frames, which came `since_start` after the capture's first.
    pub(crate) fn add(&mut self, frame: &FrameFigures, since_start: TimeDelta) {
        let first = self.frames.as_ref().map_or(frame.number, |frames| *frames.start());
        self.frames = Some(first..=frame.number);
        self.packets += 1;
        if frame.role == FrameRole::FromClient {
            self.client_bytes += u64::from(frame.wire_len);
        } else {
            self.server_bytes += u64::from(frame.wire_len);
        }

        let counts = frame.measures.counts();
        self.segments = self.segments + counts;
        // A repeated SYN or FIN carries no data, and is not counted.
        self.retransmissions +=
            u64::from(frame.flags.contains(AnalysisFlags::RETRANSMISSION) && counts.sent > 0);

        let mut flags = frame.flags & AnalysisFlags::TROUBLE;
        // Numbered UDP has no flags. The frame that proves one of its losses follows a gap.
        if counts.lost > 0 && flags.is_empty() {
            flags = AnalysisFlags::AFTER_GAP;
        }
        for flag in flags.iter() {
            self.add_trouble(flag, frame.number, Period::lasting(since_start, TimeDelta::ZERO));
        }
    }

    fn add_trouble(&mut self, flag: AnalysisFlags, frame: FrameNo, moment: Period) {
        match self.troubles.iter_mut().find(|trouble| trouble.flag == flag) {
            Some(trouble) => {
                trouble.frames.add(1, [frame]);
                trouble.period = trouble.period.joined(moment);
            }
            None => self.troubles.push(Trouble {
                flag,
                frames: EventCount { count: 1, frames: vec![frame] },
                period: moment,
            }),
        }
    }

    /// The bytes of its frames in both directions.
    pub(crate) fn bytes(&self) -> u64 {
        self.client_bytes + self.server_bytes
    }
}
