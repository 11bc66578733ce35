//! One occurrence of a problem, as a rule reports it.

use super::{Blame, FindingKind, ServerAddress, Severity};
use crate::base::units::{FlowId, FrameNo, NOTICEABLE_DELAY, Period, TimeDelta};
use crate::metrics::flow::FlowRecord;
use crate::proto::transaction::Common;
use crate::tcp::AnalysisFlags;

/// One occurrence of a problem, before it is put into words.
pub(super) struct Case<'a> {
    pub kind: &'static FindingKind,
    pub severity: Severity,
    pub blame: Blame,
    /// Cases at different servers are listed apart. `None` groups the case with all others of its kind.
    pub server: Option<ServerAddress>,
    /// Cases of one kind that one sentence cannot stand for, such as two HTTP statuses, have different variants.
    pub variant: u64,
    pub flow: Option<FlowId>,
    /// Further flows that the same event affected.
    pub other_flows: &'a [FlowId],
    /// When it happened. The costs of cases that happened at the same time are not added up.
    pub period: Option<Period>,
    /// The time that it cost, where the capture shows that.
    pub cost: Option<TimeDelta>,
    /// A warning whose cases cost less than this in all is only a note.
    pub least_warning_cost: TimeDelta,
    /// How large it was, in any unit that suits its kind. Of two cases of equal cost, the larger is the worse.
    pub magnitude: u64,
    /// How many occurrences its own sentence counts.
    pub count: u64,
    /// The frames that show it, in any order.
    pub frames: &'a [FrameNo],
    /// For a case that sums up scattered events, the flags of the frames that show those. A report on a range of time
    /// in which its flow has no such frame leaves it out.
    pub signs: AnalysisFlags,
}

impl<'a> Case<'a> {
    /// A case with its kind's usual severity and blame, and no server, flow, period or cost.
    pub(crate) fn new(kind: &'static FindingKind, frames: &'a [FrameNo]) -> Case<'a> {
        Case {
            kind,
            severity: kind.severity,
            blame: kind.blame,
            server: None,
            variant: 0,
            flow: None,
            other_flows: &[],
            period: None,
            cost: None,
            least_warning_cost: NOTICEABLE_DELAY,
            magnitude: 0,
            count: 1,
            frames,
            signs: AnalysisFlags::empty(),
        }
    }

    /// A case at a flow's server, which lasted as long as the flow.
    pub(crate) fn in_flow(kind: &'static FindingKind, flow: &FlowRecord, frames: &'a [FrameNo]) -> Case<'a> {
        Case {
            server: Some(flow.server.address().into()),
            flow: Some(flow.id),
            period: Some(flow.period()),
            ..Case::new(kind, frames)
        }
    }

    /// A case at a transaction's server, which lasted as long as the transaction and is shown by its frames.
    pub(crate) fn in_transaction(kind: &'static FindingKind, transaction: &Common<'a>) -> Case<'a> {
        Case {
            server: Some(transaction.server.into()),
            flow: Some(transaction.flow),
            period: Some(transaction.period()),
            ..Case::new(kind, transaction.frames)
        }
    }
}

/// A case put into words.
pub(super) struct Wording {
    /// What happened.
    pub text: String,
    /// What to try next.
    pub advice: &'static str,
}
