//! A transfer filled a link, and the queue in front of that link more than doubled its round trip.
//!
//! Transfers that waited in one queue at the same time are one case. The rule therefore holds delayed transfers back
//! until it has seen the others that they may have shared a queue with.

use std::net::IpAddr;

use super::prelude::*;
use crate::base::units::FlowId;
use crate::metrics::Limit;

pub(super) static KIND: FindingKind = FindingKind {
    name: "bufferbloat",
    title: "Bufferbloat",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Path,
    repeat_noun: "queue",
};

/// People do not notice a queueing delay below this, however short the path.
pub(super) const NOTICEABLE_QUEUEING: TimeDelta = TimeDelta::millis(20);
/// Bounds memory. When this many transfers are held back, they are reported without waiting for more.
const MAX_PENDING_TRANSFERS: usize = 1024;
/// Transfers in one queue see much the same delay, so two whose delays differ by more than this factor were not.
const MAX_DELAY_RATIO: i64 = 2;

/// The rule that reports `bufferbloat`.
#[derive(Clone, Default)]
pub(super) struct Bufferbloat {
    /// Delayed transfers that have not been reported yet.
    pending: Vec<DelayedTransfer>,
}

impl Rule for Bufferbloat {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let Some(transfer) = DelayedTransfer::of(direction) else { return };
        self.pending.push(transfer);
        if self.pending.len() >= MAX_PENDING_TRANSFERS {
            self.report_pending(cases);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        self.report_pending(cases);
    }
}

impl Bufferbloat {
    /// Adds one case for each queue, starting with the most delayed transfer.
    fn report_pending(&mut self, cases: &mut Cases) {
        self.pending.sort_by_key(|transfer| (transfer.queueing_delay(), transfer.flow));
        while let Some(worst) = self.pending.pop() {
            let others: Vec<_> =
                self.pending.extract_if(.., |other| worst.shares_queue_with(other)).collect();
            add_queue(&worst, &others, cases);
        }
    }
}

/// A transfer that was limited by the link, and that a queue delayed.
#[derive(Clone)]
struct DelayedTransfer {
    flow: FlowId,
    server: IpAddr,
    sender: IpAddr,
    receiver: IpAddr,
    /// "from A to B (flow 3)".
    description: String,
    /// From its first data to its last.
    period: Period,
    min_rtt: TimeDelta,
    median_rtt: TimeDelta,
    goodput_bps: u64,
    /// Nothing shows that other traffic took a share of the link.
    had_link_alone: bool,
    /// The frame with the longest RTT.
    slowest_ack: Option<FrameNo>,
}

impl DelayedTransfer {
    #[inline]
    fn of(direction: FlowDirection) -> Option<DelayedTransfer> {
        let FlowDirection { flow, metrics, sender, receiver } = direction;
        if metrics.limited_by != Some(Limit::Link) {
            return None;
        }
        let min_rtt = flow.rtt.min?;
        let median_rtt = flow.rtt.p50?;
        if median_rtt - min_rtt <= min_rtt.max(NOTICEABLE_QUEUEING) {
            return None;
        }
        Some(DelayedTransfer {
            goodput_bps: metrics.goodput_bps?,
            had_link_alone: metrics.bulk.as_ref()?.had_link_alone,
            flow: flow.id,
            server: flow.server.ip,
            sender: sender.ip,
            receiver: receiver.ip,
            description: direction.to_string(),
            period: direction.period_of(metrics.data_span),
            min_rtt,
            median_rtt,
            slowest_ack: flow.events.as_ref().and_then(|events| events.slowest_ack),
        })
    }

    fn queueing_delay(&self) -> TimeDelta {
        self.median_rtt - self.min_rtt
    }

    /// Guesses whether two transfers waited in one queue: they have a host in common, ran together for most of the
    /// shorter one's life, and were delayed alike. Two equally full links to one host would fool it.
    fn shares_queue_with(&self, other: &DelayedTransfer) -> bool {
        let share_a_host = self.sender == other.sender || self.receiver == other.receiver;

        let overlap = self.period.end.min(other.period.end) - self.period.start.max(other.period.start);
        let shorter_life = self.period.length().min(other.period.length());
        let ran_together = overlap * 2 > shorter_life;

        let longer_delay = self.queueing_delay().max(other.queueing_delay());
        let shorter_delay = self.queueing_delay().min(other.queueing_delay());
        let were_delayed_alike = longer_delay <= shorter_delay * MAX_DELAY_RATIO;

        share_a_host && ran_together && were_delayed_alike
    }
}

/// Adds the case of the queue that delayed `worst` most, and `others` with it.
fn add_queue(worst: &DelayedTransfer, others: &[DelayedTransfer], cases: &mut Cases) {
    let frames: Vec<_> = others.iter().chain([worst]).filter_map(|transfer| transfer.slowest_ack).collect();
    let other_flows: Vec<_> = others.iter().map(|transfer| transfer.flow).collect();
    let case = Case {
        server: Some(worst.server.into()),
        flow: Some(worst.flow),
        other_flows: &other_flows,
        period: Some(worst.period),
        cost: Some(worst.queueing_delay()),
        ..Case::new(&KIND, &frames)
    };
    cases.add(case, |figures| Wording {
        text: describe_queue(worst, others.len(), figures),
        advice: "Use fq_codel or CAKE at the bottleneck, or BBR at the sender.",
    });
}

fn describe_queue(worst: &DelayedTransfer, other_transfers: usize, figures: &mut Figures) -> String {
    let transfer = &worst.description;
    let min_rtt = figures.duration("min_rtt", worst.min_rtt);
    let median_rtt = figures.duration("median_rtt", worst.median_rtt);
    let goodput = figures.rate("goodput", worst.goodput_bps);
    let rise = format!("the RTT rose from {min_rtt} to a median of {median_rtt}");
    if other_transfers > 0 {
        let others = figures.counted("other_transfers", other_transfers as u64, "other transfer");
        format!(
            "The transfer {transfer} shared a full link with {others}, and {rise}. They waited in the same \
             queue, which delayed all else on that link."
        )
    } else if worst.had_link_alone {
        // Only a transfer that has the link to itself drains the queue at its own rate.
        let queued_bits = worst.queueing_delay().as_secs() * worst.goodput_bps as f64;
        let queued = figures.bytes("queued", (queued_bits / 8.0) as u64);
        format!(
            "The transfer {transfer} filled the link at {goodput}, and {rise}. About {queued} sat in a queue, \
             delaying all else on that link."
        )
    } else {
        format!(
            "The transfer {transfer} got {goodput} through a full link, and {rise}. Other traffic may have \
             shared the link and its queue."
        )
    }
}
