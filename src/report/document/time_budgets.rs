//! "Where the time went": which transactions get a waterfall, and what each is called.
//!
//! A budget made from messages that were read is exact. One made from encrypted turns is an inference, so it is
//! shown where there is nothing better, and says what it rests on.

use std::cmp::Reverse;

use crate::base::text::counted;
use crate::base::units::TimeDelta;
use crate::proto::registry::TRANSACTION_KINDS;
use crate::proto::transaction::{TimingBasis, Transaction};
use crate::report::Report;
use crate::view::{Block, Section};

const TITLE: &str = "Where the time went";

/// A transaction that has a time budget.
struct Budget<'a> {
    transaction: &'a dyn Transaction,
    basis: TimingBasis,
    total: TimeDelta,
}

impl Budget<'_> {
    /// Whether it rests on a request and an answer that were both read.
    fn is_exact(&self) -> bool {
        matches!(self.basis, TimingBasis::Messages { has_both_halves: true, .. })
    }

    fn waterfall(&self) -> Block {
        self.transaction.common().waterfall().into()
    }
}

fn budgets(report: &Report) -> Vec<Budget<'_>> {
    let mut budgets = Vec::new();
    for (_, transactions) in report.transactions() {
        for transaction in transactions {
            if let Some(basis) = transaction.timing_basis()
                && let Some(timing) = transaction.common().timing
            {
                budgets.push(Budget { transaction, basis, total: timing.total });
            }
        }
    }
    budgets
}

/// The waterfall of the slowest request that was read, or else of the slowest encrypted connection.
pub(crate) fn slowest(report: &Report) -> Option<Section> {
    let mut budgets = budgets(report);
    budgets.retain(|budget| match budget.basis {
        TimingBasis::Messages { has_both_halves, .. } => has_both_halves,
        TimingBasis::EncryptedTurns { count, .. } => count > 0,
    });
    let slowest = budgets.iter().max_by_key(|budget| (budget.is_exact(), budget.total))?;
    let note = match &slowest.basis {
        TimingBasis::Messages { target, .. } => target.clone(),
        TimingBasis::EncryptedTurns { .. } => {
            format!("flow {}, judged by its encrypted turns", slowest.transaction.common().flow)
        }
    };
    Some(Section::new(TITLE, vec![slowest.waterfall()]).with_note(note))
}

/// One section with the waterfalls of the `limit` slowest requests and encrypted connections.
pub(crate) fn several_slowest(report: &Report, limit: usize) -> Option<Section> {
    let mut budgets = budgets(report);
    budgets.retain(|budget| budget.total > TimeDelta::ZERO);
    budgets.retain(|budget| match budget.basis {
        TimingBasis::Messages { has_both_halves, .. } => has_both_halves,
        TimingBasis::EncryptedTurns { count, is_decrypted } => count > 0 && !is_decrypted,
    });
    if budgets.is_empty() {
        return None;
    }
    budgets.sort_by_key(|budget| Reverse(budget.total));
    let mut blocks = Vec::new();
    for budget in budgets.iter().take(limit) {
        let mut title = budget.transaction.describe();
        if !budget.is_exact() {
            title += ", judged by its encrypted turns";
        }
        blocks.push(Block::heading(title, format_args!("flow {}", budget.transaction.common().flow)));
        blocks.push(budget.waterfall());
    }
    Some(Section::new(TITLE, blocks).with_note("slowest first"))
}

/// For a report on one flow: a section for each of its first `limit` requests, or else for its encrypted turns. Of a
/// flow with more requests than the report has kept, the slowest are taken.
pub(crate) fn of_one_flow(report: &Report, limit: usize) -> Vec<Section> {
    let (read, encrypted): (Vec<_>, Vec<_>) =
        budgets(report).into_iter().partition(|budget| matches!(budget.basis, TimingBasis::Messages { .. }));
    let mut budgets = if read.is_empty() { encrypted } else { read };
    let is_cut = |&kind| report.capture.counts.transactions(kind) > report.kept_transactions(kind) as u64;
    if TRANSACTION_KINDS.iter().any(is_cut) {
        budgets.sort_by_key(|budget| Reverse(budget.total));
    }
    let mut sections = Vec::new();
    for budget in budgets.iter().take(limit) {
        let note = match &budget.basis {
            TimingBasis::Messages { target, .. } => target.clone(),
            TimingBasis::EncryptedTurns { count: 0, .. } => "up to the end of the handshake".to_owned(),
            TimingBasis::EncryptedTurns { count, .. } => {
                format!("judged by {}", counted(*count as u64, "encrypted turn"))
            }
        };
        sections.push(Section::new(TITLE, vec![budget.waterfall()]).with_note(note));
    }
    sections
}
