//! A request that did not get its whole answer, as the rules about such failures see it.

use std::fmt::Display;

use super::case::Case;
use super::{Blame, Figures, FindingKind};
use crate::base::text::shorten;
use crate::proto::http::HttpTransaction;
use crate::proto::tls::TlsTransaction;
use crate::proto::transaction::{Cause, Interruption, StaleConnection, Transaction};
use crate::tcp::Forgery;

/// The terminal columns that a request may take in a sentence.
const REQUEST_COLUMNS: usize = 68;

/// A request other than a TLS hello, with what cut it short.
pub(super) struct Failure<'a> {
    pub transaction: &'a dyn Transaction,
    pub interruption: &'a Interruption,
}

impl<'a> Failure<'a> {
    /// `None` for a handshake too, which `tls_failure` reports, and where another request's finding tells the story.
    #[inline]
    pub(crate) fn of(transaction: &'a dyn Transaction) -> Option<Failure<'a>> {
        let interruption = transaction.interruption()?;
        let is_reported_elsewhere =
            interruption.is_secondary || transaction.downcast::<TlsTransaction>().is_some();
        (!is_reported_elsewhere).then_some(Failure { transaction, interruption })
    }

    /// A case at the request's server, with the blame that its interruption calls for.
    pub(crate) fn case(&self, kind: &'static FindingKind) -> Case<'a> {
        Case {
            blame: blame_for(self.interruption),
            magnitude: self.interruption.waited.0.unsigned_abs(),
            ..Case::in_transaction(kind, &self.transaction.common())
        }
    }

    /// The sender of the segments that bore the server's address, to start a sentence with.
    pub(crate) fn sender_name(&self) -> String {
        sender_name(&self.transaction.common().server, self.interruption)
    }

    /// What the server did to end the request in good order.
    pub(crate) fn closing(&self) -> &'static str {
        if self.interruption.cause == Cause::StreamEnded {
            "ended the stream"
        } else {
            "closed the connection"
        }
    }

    /// How much of the answer had come, such as "30.0 kB of the 100 kB answer".
    pub(crate) fn progress(&self, figures: &mut Figures) -> String {
        let exchange = self.transaction.downcast::<HttpTransaction>();
        let Some(received) = exchange.and_then(|exchange| exchange.body_bytes) else {
            return "part of the answer".to_owned();
        };
        let received = figures.bytes("received", received);
        match exchange.and_then(|exchange| exchange.stated_length) {
            Some(length) => format!("{received} of the {} answer", figures.bytes("length", length)),
            None => format!("{received} of the answer"),
        }
    }
}

/// Who ended a request.
pub(super) fn blame_for(interruption: &Interruption) -> Blame {
    match (&interruption.cause, interruption.stale) {
        (Cause::ForgedReset { .. }, _) => Blame::Path,
        (_, Some(StaleConnection::ClosedBefore(_))) => Blame::Client,
        // A client that aborts with an error complains of what the server sent, rightly or not.
        (Cause::Aborted { by_client: true, .. }, _) => Blame::Unknown,
        _ if is_proxys_doing(interruption) => Blame::Unknown,
        _ => Blame::Server,
    }
}

/// Whether the evidence is a proxy's ACK, FIN or reset, which does not show what the server behind it did.
pub(super) fn is_proxys_doing(interruption: &Interruption) -> bool {
    interruption.is_proxied
        && matches!(interruption.cause, Cause::Reset | Cause::Closed | Cause::GaveUp | Cause::Hung)
}

/// The sender of the segments that bore the address of `server`, to start a sentence with.
pub(super) fn sender_name(server: &dyn Display, interruption: &Interruption) -> String {
    if is_proxys_doing(interruption) {
        format!("A proxy that answers for {server}")
    } else {
        server.to_string()
    }
}

/// `advice` about the server, unless only a proxy's part in the failure was captured.
pub(super) fn advice_unless_proxied(interruption: &Interruption, advice: &'static str) -> &'static str {
    if is_proxys_doing(interruption) {
        return "The cause may be the proxy, the path beyond it or the server. Capture on the proxy's far side.";
    }
    advice
}

/// The request in a few words, cut to fit in a sentence.
pub(super) fn request_name(transaction: &dyn Transaction) -> String {
    if transaction.downcast::<HttpTransaction>().is_some_and(|exchange| exchange.method.is_none()) {
        return "a request that was not captured".to_owned();
    }
    shorten(&transaction.describe(), REQUEST_COLUMNS).into_owned()
}

/// A sentence that says what gave a forged reset away.
pub(super) fn describe_forgery(as_client: bool, evidence: Forgery, figures: &mut Figures) -> String {
    let host = if as_client { "client" } else { "server" };
    match evidence {
        Forgery::Ttl { reset, usual } => format!(
            "The reset bore the {host}'s address, but had a TTL of {} where the {host}'s own packets had {}.",
            figures.count("reset_ttl", reset.into()),
            figures.count("usual_ttl", usual.into()),
        ),
        Forgery::TooSoon { leg } => format!(
            "The reset bore the {host}'s address, but came too soon for a host that is {} away.",
            figures.duration("leg", leg),
        ),
    }
}

/// What to try when a middlebox forged a reset.
pub(super) const FORGERY_ADVICE: &str = "Look for a firewall, proxy or NAT on the path that rejects this traffic or \
                                         has forgotten the connection. A capture at the other end will lack the reset.";
