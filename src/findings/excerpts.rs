//! Keeps the cases of long flows to the range of time that a report is narrowed to.
//!
//! A rule judges a flow by its whole life. Where the range holds only a part of that, a case counts only if it shows in
//! that part.

use foldhash::HashMap;

use super::case::Case;
use crate::base::units::{FlowId, FrameNo, Period};
use crate::flow::EventCount;
use crate::metrics::flow::{Excerpt, FlowRecord};

/// What the sentence of a case that [`Standing::Partly`] lies in the range ends with.
pub(super) const WHOLE_FLOW_REMARK: &str = " Those figures cover the whole flow, not only this time.";

/// Where a case stands toward the range.
pub(super) enum Standing {
    Within,
    Outside,
    /// It shows in the range by these frames, and outside it too.
    Partly {
        frames: Vec<FrameNo>,
        period: Period,
    },
}

/// A flow that reaches beyond the range.
#[derive(Clone)]
struct LongFlow {
    life: Period,
    excerpt: Excerpt,
}

/// The flows that reach beyond the range. Those are the ones that were open at either of its ends.
#[derive(Clone, Default)]
pub(super) struct Excerpts(HashMap<FlowId, LongFlow>);

impl Excerpts {
    #[inline]
    pub(super) fn on_flow(&mut self, flow: &FlowRecord) {
        if let Some(excerpt) = &flow.excerpt {
            self.0.insert(flow.id, LongFlow { life: flow.period(), excerpt: Excerpt::clone(excerpt) });
        }
    }

    pub(super) fn standing_of(&self, case: &Case) -> Standing {
        let long_flow = case.flow.and_then(|flow| self.0.get(&flow));
        let (Some(LongFlow { life, excerpt }), Some(period)) = (long_flow, case.period) else {
            return Standing::Within;
        };
        if excerpt.period.holds(period) {
            return Standing::Within;
        }
        if !excerpt.period.overlaps(period) {
            return Standing::Outside;
        }

        // Losses before the range and after it span the range, although it may have none of its own.
        if !case.signs.is_empty() {
            let troubles = excerpt.troubles.iter().filter(|trouble| case.signs.contains(trouble.flag));
            let Some(period) = troubles.clone().map(|trouble| trouble.period).reduce(Period::joined) else {
                return Standing::Outside;
            };
            let frames = troubles.flat_map(|trouble| &trouble.frames.frames).copied().collect();
            return Standing::Partly { frames, period };
        }

        // A case that has no time but its flow's is placed by its frames, if it lists them all.
        let lists_all_frames = (1..EventCount::KEPT_FRAMES).contains(&case.frames.len());
        let is_in_range = |frame| excerpt.frames.as_ref().is_some_and(|frames| frames.contains(frame));
        if period == *life && lists_all_frames && !case.frames.iter().any(is_in_range) {
            return Standing::Outside;
        }
        Standing::Within
    }
}
