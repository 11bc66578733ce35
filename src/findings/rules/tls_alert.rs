//! One side ended a TLS connection with a fatal alert. An encrypted alert can be read only with keys.

use super::prelude::*;
use crate::proto::tls::TlsTransaction;

pub(super) static KIND: FindingKind = FindingKind {
    name: "tls_alert",
    title: "TLS alert",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Unknown,
    repeat_noun: "connection",
};

/// The rule that reports `tls_alert`.
#[derive(Clone, Default)]
pub(super) struct TlsAlert;

impl Rule for TlsAlert {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(handshake) = transaction.downcast::<TlsTransaction>() else { return };
        let Some(alert) = handshake.alerts.iter().find(|alert| alert.fatal) else { return };
        let frames = [alert.frame];
        cases.add(Case { frames: &frames, ..Case::in_transaction(&KIND, &handshake.common()) }, |_| {
            Wording {
                text: format!(
                    "The {} ended the TLS connection to {} with the fatal alert {}.",
                    alert.from,
                    handshake.peer(),
                    alert.description
                ),
                advice: advice_for(&alert.description),
            }
        });
    }
}

/// What to try after an alert, by its name in RFC 8446, section 6.
fn advice_for(alert: &str) -> &'static str {
    match alert {
        "unknown_ca" | "bad_certificate" | "certificate_unknown" => {
            "Check that the server sends its whole chain, and that the other side trusts its root."
        }
        "certificate_expired" => "Renew the certificate, or correct the clock of the side that complains.",
        "unrecognized_name" => "Check that the server is set up for the name in the ClientHello.",
        "certificate_required" => "Give the client a certificate.",
        _ => "Compare the versions, cipher suites and protocols that the two sides allow (openssl s_client).",
    }
}
