//! The server closed the connection in the middle of an answer whose framing shows that more was due.

use super::prelude::*;
use crate::findings::failure::{Failure, blame_for, request_name, sender_name};
use crate::proto::transaction::Outcome;

pub(super) static KIND: FindingKind = FindingKind {
    name: "response_truncated",
    title: "Truncated response",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "response",
};

const ADVICE: &str = "Look in the server's logs for a crash, a timeout or a full disk. A proxy does this when its own \
                      upstream fails.";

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
                "{} {} after {} to {}.",
                failure.sender_name(),
                failure.closing(),
                failure.progress(figures),
                request_name(transaction),
            ),
            advice: ADVICE,
        });
    }

    fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
        let Some(interruption) = flow.cut_off() else {
            return;
        };
        if interruption.outcome() != Outcome::Truncated {
            return;
        }
        let frames = [interruption.at.frame];
        let case = Case { blame: blame_for(interruption), ..Case::in_flow(&KIND, flow, &frames) };
        cases.add(case, |figures| Wording {
            text: format!(
                "{} closed the connection in the middle of a TLS record, after {} in all.",
                sender_name(&flow.server, interruption),
                figures.bytes("received", flow.server_to_client.unique_bytes),
            ),
            advice: ADVICE,
        });
    }
}
