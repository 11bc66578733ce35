//! The server closed the connection in the middle of an answer whose framing shows that more was due.

use super::prelude::*;
use crate::findings::failure::{Failure, request_name};
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "response_truncated",
    title: "Truncated response",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "response",
};

/// The rule that reports `response_truncated`.
#[derive(Clone, Default)]
pub(super) struct ResponseTruncated;

impl Rule for ResponseTruncated {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(failure) = Failure::of(transaction) else { return };
        if failure.interruption.outcome() != Outcome::Truncated {
            return;
        }
        cases.add(failure.case(&KIND), |figures| Wording {
            text: format!(
                "{} closed the connection after {} to {}.",
                transaction.common().server,
                failure.progress(figures),
                request_name(transaction),
            ),
            advice: "Look in the server's logs for a crash, a timeout or a full disk. A proxy does this when its own \
                     upstream fails.",
        });
    }
}
