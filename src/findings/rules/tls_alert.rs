//! One side ended a TLS connection with a fatal alert. An encrypted alert can be read only with keys.

use super::prelude::*;
use crate::proto::tls::{AlertRecord, TlsTransaction};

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
        let Some(alert) = handshake.alerts.iter().find(|alert| alert.is_failure) else { return };
        let frames = [alert.frame];
        let case = Case::in_transaction(&KIND, &handshake.common());
        cases.add(Case { frames: &frames, blame: blame_for(alert), ..case }, |_| Wording {
            text: format!(
                "The {} ended the TLS connection to {} with the fatal alert {}.",
                alert.from,
                handshake.peer(),
                alert.description
            ),
            advice: advice_for(&alert.description),
        });
    }
}

/// Whose fault an alert shows, by its name in RFC 8446, section 6.
fn blame_for(alert: &AlertRecord) -> Blame {
    let (sender, receiver) =
        if alert.from == "client" { (Blame::Client, Blame::Server) } else { (Blame::Server, Blame::Client) };
    match &*alert.description {
        // The sender finds fault with the other side's certificate, or with its lack of one.
        "bad_certificate"
        | "unsupported_certificate"
        | "certificate_revoked"
        | "certificate_expired"
        | "certificate_required"
        | "inappropriate_fallback" => receiver,
        "internal_error" => sender,
        // The server will not serve what the client asks for.
        "handshake_failure"
        | "protocol_version"
        | "insufficient_security"
        | "unrecognized_name"
        | "no_application_protocol"
        | "access_denied" => Blame::Server,
        // An unknown CA may be missing from the chain or from the trust store, and a bad record may be the path's work.
        _ => Blame::Unknown,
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
