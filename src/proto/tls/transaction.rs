//! A finished handshake with its connection's encrypted turns, as reports give it.

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};

use serde::Serialize;

use super::certificate::{Certificate, Date};
use super::handshake::Alert;
use super::{DecryptError, Handshake, Obstacle, names};
use crate::base::json::{millis, secs};
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta};
use crate::decode::names::name_of;
use crate::proto::quic::{self, QuicDetails};
use crate::proto::transaction::{
    Common, ConnectionContext, Interruption, Outcome, Rank, Setup, Timing, Transaction, TransactionKind, Turn,
};

pub(crate) static HANDSHAKES: TransactionKind =
    TransactionKind { key: "tls", title: "TLS", presentation: super::columns::PRESENTATION };

/// The server's certificate. wirelab does not verify it.
#[derive(Clone, Debug, Serialize)]
pub struct CertificateRecord {
    /// Whom it is for.
    pub subject: String,
    /// Who signed it.
    pub issuer: String,
    /// When it starts being valid.
    pub not_before: Date,
    /// When it expires.
    pub not_after: Date,
}

impl CertificateRecord {
    fn new(Certificate { subject, issuer, not_before, not_after, .. }: Certificate) -> CertificateRecord {
        CertificateRecord { subject, issuer, not_before, not_after }
    }
}

/// An alert that was sent in the clear or was decrypted.
#[derive(Clone, Debug, Serialize)]
pub struct AlertRecord {
    /// "client" or "server".
    pub from: &'static str,
    /// It ended the connection.
    pub fatal: bool,
    /// Its name, or its number if it has no name.
    pub description: Cow<'static, str>,
    /// The frame that ended its record.
    pub frame: FrameNo,
    /// It is fatal, and no goodbye.
    #[serde(skip)]
    pub(crate) is_failure: bool,
}

impl AlertRecord {
    fn new(alert: &Alert) -> AlertRecord {
        let description = match name_of(names::ALERTS, alert.description) {
            Some(name) => name.into(),
            None => alert.description.to_string().into(),
        };
        let from = if alert.from_client { "client" } else { "server" };
        AlertRecord {
            from,
            fatal: alert.is_fatal,
            description,
            frame: alert.at.frame,
            is_failure: alert.is_failure(),
        }
    }
}

/// What QUIC adds to a handshake.
#[derive(Clone, Debug, Serialize)]
pub struct QuicRecord {
    /// The version of QUIC, if it is one that wirelab knows.
    pub version: Option<&'static str>,
    /// The server made the client prove its address first, which costs a round trip.
    pub retry: bool,
}

impl QuicRecord {
    fn new(quic: QuicDetails) -> QuicRecord {
        QuicRecord { version: name_of(quic::packet::VERSIONS, quic.version), retry: quic.was_sent_retry }
    }
}

/// The handshake of one TLS or QUIC connection, with the timing of the whole connection.
#[derive(Clone, Debug, Serialize)]
pub struct TlsTransaction {
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that asked.
    #[serde(skip)]
    pub(crate) client: IpAddr,
    /// The server's address and port.
    pub server: SocketAddr,
    /// `None` over TCP.
    pub quic: Option<QuicRecord>,
    /// The server name that the client asked for.
    pub sni: Option<String>,
    /// The server name inside an Encrypted Client Hello, if the key log has that hello's `ECH_SECRET`.
    pub inner_sni: Option<String>,
    /// The version of TLS that the server chose, such as "1.3".
    pub version: Option<Cow<'static, str>>,
    /// The cipher suite that the server chose, by its IANA name.
    pub cipher_suite: Option<Cow<'static, str>>,
    /// The application protocol that the server chose.
    pub alpn: Option<String>,
    /// The application protocols that the client offered.
    pub alpn_offered: Vec<String>,
    /// Whether it resumed an earlier session, if the hellos show it.
    pub resumed: Option<bool>,
    /// What the connection carried could be read, at least in part.
    pub decrypted: bool,
    /// Why nothing was decrypted or, if `decrypted` is set, why a part was not.
    pub undecrypted_reason: Option<DecryptError>,
    /// The server's certificate, if it was sent in the clear or was decrypted.
    pub certificate: Option<Box<CertificateRecord>>,
    /// The alerts of both sides, in order.
    pub alerts: Vec<AlertRecord>,
    /// How the handshake ended. A fatal alert makes it an error even if it came later.
    pub outcome: Outcome,
    /// When the connection's set-up began, counted from the capture's first frame.
    #[serde(rename = "start_s", serialize_with = "secs")]
    pub start: TimeDelta,
    /// From the ClientHello until the client could send data.
    #[serde(rename = "handshake_ms", serialize_with = "millis")]
    pub handshake: Option<TimeDelta>,
    /// The round trip that QUIC's or TCP's own handshake shows.
    #[serde(rename = "handshake_rtt_ms", serialize_with = "millis")]
    pub handshake_rtt: Option<TimeDelta>,
    /// Where the time of the whole connection went: its set-up and each of its turns.
    #[serde(rename = "timing_ms")]
    pub timing: Timing,
    /// How many requests the sizes and times of its encrypted records suggest.
    pub turns: usize,
    /// The hellos and the frame that finished the handshake or ended it.
    pub frames: Vec<FrameNo>,
    /// The ClientHello is in the capture.
    #[serde(skip)]
    pub(crate) has_client_hello: bool,
    /// What kept the handshake from going on, other than an alert that could be read.
    #[serde(skip)]
    pub(crate) obstacle: Option<Obstacle>,
    /// How the connection's end cut the handshake short.
    #[serde(skip)]
    pub(crate) interruption: Option<Box<Interruption>>,
}

/// From the ClientHello until the client could send data, if the capture's clock measured that.
fn handshake_time(handshake: &Handshake, connection: &ConnectionContext) -> Option<TimeDelta> {
    let first = handshake.client_hello?;
    let last = handshake.finished?;
    if connection.clock_steps.has_unmeasured_between(first.frame, last.frame) {
        return None;
    }
    let (start, end) = connection.correct_span((first.time, last.time));
    (end - start >= connection.resolution).then_some(end - start)
}

/// The sum of a connection's set-up, its turns, and the client's pauses between them.
fn connection_timing(setup: Setup, turns: &[Turn]) -> Timing {
    let Some((first, later)) = turns.split_first() else { return Timing::new(setup, &Turn::default()) };
    let mut timing = Timing::new(setup, first);
    for turn in later {
        let pause = match (&turn.request, turn.previous_end) {
            (Some(request), Some(previous_end)) => (request.due - previous_end).at_least_zero(),
            _ => TimeDelta::ZERO,
        };
        timing = timing + Timing::new(Setup::default(), turn).with_idle(pause);
    }
    timing
}

impl TlsTransaction {
    pub(super) fn new(mut handshake: Handshake, connection: &ConnectionContext) -> TlsTransaction {
        for turn in &mut handshake.turns {
            connection.correct_turn(turn);
            connection.find_pauses(turn);
        }
        let end = handshake.end(connection);
        let mut span = handshake.span().map(|span| connection.correct_span(span));
        if let Some(stopped) = end.stopped {
            // An interruption's time has been corrected already.
            let time = if end.interruption.is_some() {
                stopped.time
            } else {
                connection.clock_steps.correct(stopped.time)
            };
            span = Some((span.map_or(time, |(start, _)| start), time));
        }
        let setup =
            Setup { tls: span, is_tls_ended_by_server: handshake.is_ended_by_server(), ..connection.setup };
        let steps = [handshake.client_hello, handshake.server_hello, handshake.finished, end.stopped];
        let mut frames: Vec<_> = steps.iter().flatten().map(|at| at.frame).collect();
        frames.dedup();
        TlsTransaction {
            outcome: end.outcome,
            has_client_hello: handshake.client_hello.is_some(),
            obstacle: handshake.obstacle.map(|(obstacle, _)| obstacle),
            interruption: end.interruption,
            flow: connection.flow,
            client: connection.client,
            server: connection.server,
            version: handshake.version.map(names::short_version),
            cipher_suite: handshake.cipher_suite.map(|suite| names::name_or_hex(names::CIPHER_SUITES, suite)),
            quic: handshake.quic.map(QuicRecord::new),
            handshake_rtt: handshake.quic.map_or(connection.handshake_rtt, |quic| quic.rtt),
            resumed: handshake.resumed,
            decrypted: handshake.is_decrypted(),
            undecrypted_reason: handshake.undecrypted_reason(),
            alerts: handshake.alerts.iter().map(AlertRecord::new).collect(),
            start: connection.start_of(&setup, None),
            handshake: handshake_time(&handshake, connection),
            timing: connection_timing(setup, &handshake.turns),
            turns: handshake.turns.len(),
            frames,
            certificate: handshake
                .certificate
                .map(|certificate| Box::new(CertificateRecord::new(*certificate))),
            sni: handshake.sni,
            inner_sni: handshake.inner_sni,
            alpn: handshake.alpn,
            alpn_offered: handshake.offered_protocols,
        }
    }

    /// The server's name if the client gave one, and otherwise its address.
    pub(crate) fn peer(&self) -> String {
        self.sni.clone().unwrap_or_else(|| self.server.to_string())
    }
}

impl Transaction for TlsTransaction {
    fn kind(&self) -> &'static TransactionKind {
        &HANDSHAKES
    }

    fn common(&self) -> Common<'_> {
        Common {
            protocol: "TLS",
            flow: self.flow,
            client: self.client,
            server: self.server,
            server_name: self.sni.as_deref(),
            frames: &self.frames,
            start: self.start,
            latency: self.handshake,
            timing: Some(&self.timing),
            // The connection's waits belong to the transactions inside it, or else to its flow's turns.
            wait: None,
            outcome: self.outcome,
        }
    }

    fn describe(&self) -> String {
        self.peer()
    }

    /// Its budget covers the whole connection, and the handshake is only the start of that.
    fn period(&self) -> Period {
        let Timing { dns, connect, tls, .. } = self.timing;
        Period::lasting(self.start, dns + connect + self.timing.pause_before_tls() + tls)
    }

    fn rank(&self) -> Rank {
        if self.outcome.is_failure() {
            Rank::FailedAfter(self.timing.tls)
        } else {
            Rank::Took(self.handshake.unwrap_or(self.timing.tls))
        }
    }

    fn interruption(&self) -> Option<&Interruption> {
        self.interruption.as_deref()
    }
}
