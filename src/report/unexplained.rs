//! Says so when the findings explain little of the slowest request.

use serde::Serialize;

use crate::base::json::millis;
use crate::base::text::{duration, shorten};
use crate::base::units::{FlowId, FrameNo, TimeDelta};
use crate::findings::Finding;
use crate::metrics::Limit;
use crate::metrics::flow::FlowRecord;
use crate::proto::transaction::{Rank, TimingBasis, Transaction};
use crate::view::Phase;

/// A request that takes this long breaks a train of thought (Miller, 1968), so its user wants to know why.
const SLOW_REQUEST: TimeDelta = TimeDelta::secs(1);
/// The terminal columns that a request may take in the sentence.
const REQUEST_COLUMNS: usize = 60;

/// A slow request of whose time the findings explain less than half.
#[derive(Clone, Debug, Serialize)]
pub struct Unexplained {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The frames of the request and its answer.
    pub frames: Vec<FrameNo>,
    /// How long it took.
    #[serde(rename = "total_ms", serialize_with = "millis")]
    pub total: TimeDelta,
    /// The cost of all the findings of that time.
    #[serde(rename = "explained_ms", serialize_with = "millis")]
    pub explained: TimeDelta,
    /// Where the time went, in a sentence or two.
    pub text: String,
}

/// The slowest request that was answered so far.
#[derive(Clone, Default)]
pub(super) struct SlowestRequest {
    transaction: Option<Box<dyn Transaction>>,
    total: TimeDelta,
    /// What limited the transfer in its flow. A flow's record follows those of its transactions.
    limit: Option<Limit>,
}

impl SlowestRequest {
    pub(super) fn on_transaction(&mut self, transaction: &dyn Transaction) {
        let Rank::Took(total) = transaction.rank() else { return };
        if total < SLOW_REQUEST || total <= self.total || transaction.common().wait.is_none() {
            return;
        }
        if let Some(TimingBasis::Messages { has_both_halves: true, .. }) = transaction.timing_basis() {
            *self =
                SlowestRequest { transaction: Some(dyn_clone::clone_box(transaction)), total, limit: None };
        }
    }

    pub(super) fn on_flow(&mut self, flow: &FlowRecord) {
        if self.transaction.as_ref().is_some_and(|slowest| slowest.common().flow == flow.id) {
            self.limit = flow.main_direction().limited_by;
        }
    }

    /// `None` if no request was slow, or `findings` explain the slowest.
    pub(super) fn unexplained_by(self, findings: &[Finding]) -> Option<Unexplained> {
        let transaction = self.transaction?;
        let common = transaction.common();
        let period = common.period();
        // A finding on another flow may have held it up, as a lookup or a call to a database does.
        let is_at_same_time =
            |finding: &&Finding| finding.start < Some(period.end) && finding.end > Some(period.start);
        let explained: TimeDelta =
            findings.iter().filter(is_at_same_time).filter_map(|finding| finding.cost).sum();
        if explained * 2 >= self.total {
            return None;
        }

        let request = transaction.describe();
        let share = if explained == TimeDelta::ZERO { "none".to_owned() } else { duration(explained) };
        let waterfall = common.waterfall();
        let longest = waterfall.bars().iter().find(|bar| waterfall.is_longest(bar))?;
        let mut text = format!(
            "{} took {}, and the findings explain {share} of that. Its longest part was \"{}\", at {}",
            shorten(&request, REQUEST_COLUMNS),
            duration(self.total),
            longest.phase.label(),
            duration(longest.duration)
        );
        match self.limit {
            Some(limit) if matches!(longest.phase, Phase::Send | Phase::Transfer) => {
                text += &format!(", in which {}.", limit.meaning())
            }
            _ => text.push('.'),
        }
        Some(Unexplained {
            flow: common.flow,
            frames: common.frames.to_vec(),
            total: self.total,
            explained,
            text,
        })
    }
}
