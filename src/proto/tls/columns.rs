//! How a handshake is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::{Obstacle, TlsTransaction};
use crate::base::text::{counted, duration};
use crate::proto::transaction::{
    Details, Outcome, Present, Presentation, TimingBasis, flow_and_frame_columns, interruption_figure,
    outcome_cell, server_columns, service_time_column, timing_columns,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Tone, UNKNOWN};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "TLS handshake",
    plural: "TLS handshakes",
    columns: TlsTransaction::columns,
    has_permanent_tab: true,
    has_stream: true,
    has_segment_map: false,
};

type Def = ColumnDef<TlsTransaction>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.extend(server_columns());
    columns.extend([
        Def::exported("sni", |tls| tls.sni.clone()),
        Def::exported("version", |tls| tls.version.clone()),
        Def::exported("cipher_suite", |tls| tls.cipher_suite.clone()),
        Def::shown(Heading::new("Server", Fit::Shrinks(21)), TlsTransaction::peer),
        Def::shown(Heading::left("Version").drop_order(1), version),
        Def::shown(Heading::new("Cipher", Fit::Shrinks(18)).drop_order(2), cipher_or_failure),
        Def::shown(Heading::new("ALPN", Fit::Shrinks(8)).drop_order(4), alpn).exported_as("alpn"),
        Def::exported("resumed", |tls| tls.resumed),
        Def::exported("decrypted", |tls| tls.decrypted),
        Def::exported("alerts", |tls| Cell::spaced(tls.alerts.iter().map(|alert| &alert.description))),
        Def::shown(Heading::right("Handshake"), handshake_time).exported_as("handshake_ms"),
        Def::shown(Heading::right("Total").drop_order(3).extra(), |tls| tls.timing.total),
        Def::shown(Heading::new("Decrypted", Fit::Shrinks(12)).drop_order(5), decrypted),
    ]);
    columns.extend(timing_columns(|tls: &TlsTransaction| &tls.timing));
    columns.push(Def::exported("outcome", |tls| tls.outcome.name()));
    columns.push(service_time_column());
    columns
});

impl Tabulated for TlsTransaction {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// The version of TLS, or that of QUIC for a handshake inside QUIC.
fn version(handshake: &TlsTransaction) -> Cell {
    match &handshake.quic {
        Some(quic) => format!("QUIC {}", quic.version.unwrap_or(UNKNOWN)).into(),
        None => handshake.version.clone().into(),
    }
}

/// The handshake's time or, for people, how long it took to fail.
fn handshake_time(handshake: &TlsTransaction) -> Cell {
    let cell = Cell::from(handshake.handshake);
    if handshake.handshake.is_none() && handshake.outcome.is_failure() && handshake.frames.len() > 1 {
        return cell.shown_as(duration(handshake.timing.tls)).with_tone(Tone::Bad);
    }
    cell
}

/// The cipher suite, or how the handshake failed.
fn cipher_or_failure(handshake: &TlsTransaction) -> Cell {
    if let Some(alert) = handshake.alerts.iter().find(|alert| alert.is_failure) {
        return Cell::from(alert.description.clone()).with_tone(Tone::Bad);
    }
    if let Some(obstacle) = handshake.obstacle {
        let words = match obstacle {
            Obstacle::NotTls { .. } => "not TLS",
            Obstacle::EncryptedAlert => "encrypted alert",
            Obstacle::QuicError { .. } => "QUIC error",
        };
        return Cell::from(words).with_tone(Tone::Bad);
    }
    if !matches!(handshake.outcome, Outcome::Ok | Outcome::Unknown) {
        return outcome_cell(handshake.outcome);
    }
    handshake.cipher_suite.as_ref().map(|suite| suite.trim_start_matches("TLS_").to_owned()).into()
}

fn alpn(handshake: &TlsTransaction) -> Cell {
    Cell::from(handshake.alpn.clone()).or_blank()
}

/// "yes", or why all or part of the connection could not be decrypted.
fn decrypted(handshake: &TlsTransaction) -> Cell {
    match handshake.undecrypted_reason {
        None => "yes".into(),
        Some(reason) if handshake.decrypted => {
            Cell::from(format!("part: {}", reason.label())).with_tone(Tone::Warning)
        }
        Some(reason) => Cell::from(reason.label()).with_tone(Tone::Dim),
    }
}

impl Present for TlsTransaction {
    fn details(&self) -> Details {
        let mut outcome = Vec::new();
        for alert in &self.alerts {
            let words = format!("{} from the {}, in frame {}", alert.description, alert.from, alert.frame);
            outcome.push(Figure::new("Alert", Cell::from(words).with_tone_if(alert.fatal, Tone::Bad)));
        }
        outcome.extend(self.interruption.as_deref().map(interruption_figure));
        let turns = counted(self.turns as u64, if self.decrypted { "turn" } else { "encrypted turn" });
        let resumed = if self.resumed == Some(true) { ", resumed" } else { "" };
        let connection = format!("{}{resumed}; timed by its handshake and {turns}", self.server);
        outcome.push(Figure::new("Connection", connection));

        let mut background = vec![Figure::new("Cipher", Cell::from(self.cipher_suite.clone()).or_blank())];
        if let Some(reason) = self.undecrypted_reason {
            let why = format!("({}) {}", reason.label(), reason.advice());
            background.push(Figure::new("Encrypted", Cell::from(why).with_tone(Tone::Dim)));
        }
        if let Some(name) = &self.inner_sni {
            background.push(Figure::new("Inner name", format!("{name}, hidden by Encrypted Client Hello")));
        }
        background.push(Figure::new("Offered", self.alpn_offered.join(", ")));
        if let Some(certificate) = &self.certificate {
            let from = certificate.not_before.to_the_second();
            let to = certificate.not_after.to_the_second();
            background.push(Figure::new("Subject", certificate.subject.clone()));
            background.push(Figure::new("Issuer", certificate.issuer.clone()));
            background.push(Figure::new("Valid", format!("{from} to {to}")));
        }
        Details { outcome, background }
    }

    fn timing_basis(&self) -> Option<TimingBasis> {
        Some(TimingBasis::EncryptedTurns { count: self.turns, is_decrypted: self.decrypted })
    }

    fn footnotes(&self, is_alone: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if let Some(reason) = self.undecrypted_reason {
            notes.push(format!("Not decrypted ({}): {}", reason.label(), reason.advice()));
        }
        if is_alone && let Some(certificate) = &self.certificate {
            notes.push(format!(
                "Certificate for {}, issued by {}, valid from {} to {}",
                certificate.subject,
                certificate.issuer,
                certificate.not_before.to_the_second(),
                certificate.not_after.to_the_second(),
            ));
        }
        notes
    }
}
