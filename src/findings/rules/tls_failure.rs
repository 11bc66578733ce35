//! A TLS or QUIC handshake failed without an alert that could be read.

use std::net::IpAddr;

use foldhash::HashSet;

use super::prelude::*;
use crate::findings::failure::{
    FORGERY_ADVICE, advice_unless_proxied, blame_for, describe_forgery, sender_name,
};
use crate::proto::tls::{Obstacle, TlsTransaction};
use crate::proto::transaction::{Cause, Interruption, Outcome};

pub(super) static KIND: FindingKind = FindingKind {
    name: "tls_failure",
    title: "TLS failure",
    about: About::Network,
    severity: Severity::Error,
    blame: Blame::Server,
    repeat_noun: "handshake",
};

/// The most servers that are remembered to have completed a handshake over TCP.
const MAX_SERVERS: usize = 4096;
/// The most unanswered QUIC handshakes that are kept until the capture's end. Later ones are judged at once.
const MAX_KEPT_QUIC: usize = 256;
/// QUIC's transport error for a server that takes no more connections (RFC 9000 section 20.1).
const CONNECTION_REFUSED: u64 = 2;

/// The rule that reports `tls_failure`.
#[derive(Clone, Default)]
pub(super) struct TlsFailure {
    reached_over_tcp: HashSet<IpAddr>,
    /// Whether these mattered depends on whether the client got through over TCP.
    unanswered_quic: Vec<TlsTransaction>,
}

impl Rule for TlsFailure {
    fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
        let Some(handshake) = transaction.downcast::<TlsTransaction>() else { return };
        if handshake.outcome == Outcome::Ok {
            if handshake.quic.is_none() && self.reached_over_tcp.len() < MAX_SERVERS {
                self.reached_over_tcp.insert(handshake.server.ip());
            }
        } else if let Some(interruption) = handshake.interruption() {
            if handshake.quic.is_none() {
                add_interruption(handshake, interruption, cases);
            } else if self.unanswered_quic.len() < MAX_KEPT_QUIC {
                self.unanswered_quic.push(handshake.clone());
            } else {
                self.add_unanswered_quic(handshake, cases);
            }
        } else if let Some(obstacle) = handshake.obstacle
            && !handshake.alerts.iter().any(|alert| alert.is_failure)
        {
            add_obstacle(handshake, obstacle, cases);
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        for handshake in &self.unanswered_quic {
            self.add_unanswered_quic(handshake, cases);
        }
    }
}

impl TlsFailure {
    fn add_unanswered_quic(&self, handshake: &TlsTransaction, cases: &mut Cases) {
        // Where ICMP said why, the rules about reaching a server report that.
        let Some(&Interruption { cause: Cause::GaveUp, waited, .. }) = handshake.interruption() else {
            return;
        };
        let has_fallen_back = self.reached_over_tcp.contains(&handshake.server.ip());
        let case = Case {
            severity: if has_fallen_back { Severity::Note } else { Severity::Error },
            blame: Blame::Unknown,
            ..Case::in_transaction(&KIND, &handshake.common())
        };
        cases.add(case, |figures| {
            let wait = figures.duration("wait", waited);
            let fallback = if has_fallen_back { " TLS over TCP reached the same host." } else { "" };
            Wording {
                text: format!(
                    "The client repeated its QUIC hello to {} for {wait}, and got no answer.{fallback}",
                    handshake.peer()
                ),
                advice: "Check that the server speaks QUIC on that port, and that firewalls let UDP through.",
            }
        });
    }
}

fn add_interruption(handshake: &TlsTransaction, interruption: &Interruption, cases: &mut Cases) {
    let (severity, cost) = match interruption.cause {
        Cause::Reset | Cause::ForgedReset { .. } | Cause::Closed => (Severity::Error, None),
        Cause::GaveUp | Cause::Hung => (Severity::Error, Some(interruption.waited)),
        _ => return,
    };
    let case = Case::in_transaction(&KIND, &handshake.common());
    cases.add(Case { severity, cost, blame: blame_for(interruption), ..case }, |figures| {
        let peer = handshake.peer();
        let wait = figures.duration("wait", interruption.waited);
        let step = match (interruption.has_answer_begun, &handshake.cipher_suite) {
            (true, _) => "the server's last handshake message",
            (false, Some(_)) => "the client's second handshake message",
            (false, None) => "the ClientHello",
        };
        match interruption.cause {
            Cause::ForgedReset { as_client, evidence } => {
                let proof = describe_forgery(as_client, evidence, figures);
                let text = format!("A middlebox reset the TLS connection to {peer}, {wait} after {step}. {proof}");
                Wording { text, advice: FORGERY_ADVICE }
            }
            Cause::Reset | Cause::Closed => {
                let what = if interruption.cause == Cause::Reset { "A reset" } else { "A FIN" };
                let sender = if interruption.is_proxied { format!("a proxy that answers for {peer}") } else { peer };
                let advice = "Check that the server is set up for this name and version of TLS (openssl s_client), and \
                              that no firewall in front of it filters by name.";
                Wording {
                    text: format!("{what} from {sender} ended the TLS handshake {wait} after {step}, with no alert."),
                    advice: advice_unless_proxied(interruption, advice),
                }
            }
            _ => {
                let end = if interruption.cause == Cause::Hung { "the capture ended" } else { "the client gave up" };
                let sender = sender_name(&peer, interruption);
                let advice = "Check whether the server is stuck or too busy to accept, and that this port speaks TLS.";
                Wording {
                    text: format!("{sender} acknowledged {step}, and had not answered when {end} {wait} later."),
                    advice: advice_unless_proxied(interruption, advice),
                }
            }
        }
    });
}

fn add_obstacle(handshake: &TlsTransaction, obstacle: Obstacle, cases: &mut Cases) {
    let (blame, variant) = match obstacle {
        // Either the client has the wrong port, or the server lacks TLS on the right one.
        Obstacle::NotTls { .. } => (Blame::Unknown, 1),
        Obstacle::EncryptedAlert => (Blame::Unknown, 2),
        Obstacle::QuicError { by_client: false, code: CONNECTION_REFUSED } => (Blame::Server, 3),
        Obstacle::QuicError { .. } => (Blame::Unknown, 3),
    };
    let peer = handshake.peer();
    cases.add(Case { blame, variant, ..Case::in_transaction(&KIND, &handshake.common()) }, |_| match obstacle {
        Obstacle::NotTls { looks_like } => Wording {
            text: format!(
                "{} answered a ClientHello with {}, so that port does not speak TLS.",
                handshake.server,
                looks_like.map_or("bytes that are no TLS record".to_owned(), |name| format!("plain {name}")),
            ),
            advice: "Check the port and the scheme that the client uses, or turn TLS on for that port.",
        },
        Obstacle::EncryptedAlert => Wording {
            text: format!("The client broke off its TLS handshake with {peer} by an encrypted alert, once it had the certificate."),
            advice: "Most often the client did not trust the certificate. Check its name, dates and chain (openssl s_client).",
        },
        Obstacle::QuicError { by_client, code } => Wording {
            text: format!(
                "The {} closed the QUIC connection to {peer} during its handshake, with the transport error {code:#x}{}.",
                if by_client { "client" } else { "server" },
                if code == CONNECTION_REFUSED { " (CONNECTION_REFUSED)" } else { "" },
            ),
            advice: "Look up the error in RFC 9000 section 20.1, and in the logs of the side that sent it.",
        },
    });
}
