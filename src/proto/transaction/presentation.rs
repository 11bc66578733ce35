//! How a kind of transaction is shown. Each protocol fills this in beside its type, in a `columns.rs`.
//!
//! The text report, the web page, the UI and `--table` all work from what is declared here, and name no protocol.

use super::{Cause, Interruption, Outcome, Timing, Transaction};
use crate::base::text::duration;
use crate::view::{Cell, Column, ColumnDef, Figure, Heading, Row, Tone, Value};

/// What the outputs need to know about a kind of transaction as a whole.
#[derive(Debug)]
pub(crate) struct Presentation {
    /// What one of them is called in a sentence.
    pub singular: &'static str,
    /// What several of them are called in a sentence.
    pub plural: &'static str,
    /// The columns of its table.
    pub columns: fn() -> Vec<Column>,
    /// The UI shows its tab even for a capture that has none of them.
    pub has_permanent_tab: bool,
    /// It travels in a byte stream, which the UI offers to follow.
    pub has_stream: bool,
    /// The UI can map its messages to the segments that carried them.
    pub has_segment_map: bool,
}

/// What the outputs show of one transaction, besides its row.
pub(crate) trait Present: Row {
    /// What the UI shows under the table when this is the selected row.
    fn details(&self) -> Details {
        Details::default()
    }

    /// What its time budget rests on, or `None` if reports should draw no waterfall of it.
    fn timing_basis(&self) -> Option<TimingBasis> {
        None
    }

    /// Sentences for under a table that lists it. `is_alone` says that the table has no other row.
    fn footnotes(&self, _is_alone: bool) -> Vec<String> {
        Vec::new()
    }

    /// A title for the list of its own frames, if those say more than the list of its whole flow.
    fn frames_title(&self) -> Option<String> {
        None
    }
}

/// Labelled values about one transaction. Its waterfall, if it has one, goes between the two groups.
#[derive(Debug, Default)]
pub(crate) struct Details {
    /// How it went.
    pub outcome: Vec<Figure>,
    /// Everything else.
    pub background: Vec<Figure>,
}

/// What the capture showed of the events that a time budget is made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TimingBasis {
    /// The messages themselves were read.
    Messages {
        /// What was asked for, such as a URL.
        target: String,
        /// Both the request and the start of its answer, or its failure, were seen.
        has_both_halves: bool,
    },
    /// Requests and answers were told apart by the direction of encrypted records.
    EncryptedTurns {
        /// How many requests the records suggest. With 0, the budget ends with the handshake.
        count: usize,
        /// The records were decrypted too, so the transactions inside them have budgets of their own.
        is_decrypted: bool,
    },
}

/// The columns with which every table of transactions starts: its flow and its first frame.
pub(crate) fn flow_and_frame_columns<T: Transaction>() -> Vec<ColumnDef<T>> {
    vec![
        // People look for the frame first, but the export has the flow first.
        ColumnDef::exported("flow", |row: &T| row.common().flow),
        ColumnDef::shown(Heading::right("Frame"), |row: &T| row.common().first_frame())
            .exported_as("first_frame"),
        ColumnDef::shown(Heading::right("Flow").drop_order(6).extra(), |row: &T| row.common().flow),
    ]
}

/// The exported columns `server_ip` and `server_port`.
pub(crate) fn server_columns<T: Transaction>() -> Vec<ColumnDef<T>> {
    vec![ColumnDef::exported("server_ip", |row: &T| row.common().server.ip()), server_port_column()]
}

/// The exported column `server_port`.
pub(crate) fn server_port_column<T: Transaction>() -> ColumnDef<T> {
    ColumnDef::exported("server_port", |row: &T| Value::Number(row.common().server.port().into()))
}

/// The exported column `service_ms`: the sample that a transaction adds to its service's percentiles, if it adds one.
pub(crate) fn service_time_column<T: Transaction>() -> ColumnDef<T> {
    ColumnDef::exported("service_ms", |row: &T| row.common().latency)
}

/// An exported column for each part of the time budget that `timing_of` finds in a transaction.
pub(crate) fn timing_columns<T: Transaction>(timing_of: fn(&T) -> &Timing) -> Vec<ColumnDef<T>> {
    let part = |name, time: fn(&Timing) -> Cell| ColumnDef::exported(name, time).within("", timing_of);
    vec![
        part("dns_ms", |timing| timing.dns.into()),
        part("connect_ms", |timing| timing.connect.into()),
        part("tls_ms", |timing| timing.tls.into()),
        part("client_ms", |timing| timing.client.into()),
        part("send_ms", |timing| timing.send.into()),
        part("network_ms", |timing| timing.network.into()),
        part("server_ms", |timing| timing.server.into()),
        part("transfer_ms", |timing| timing.transfer.into()),
        part("total_ms", |timing| timing.total.into()),
    ]
}

/// An outcome's name, in the tone that suits it.
pub(crate) fn outcome_cell(outcome: Outcome) -> Cell {
    let tone = match outcome {
        Outcome::Ok => Tone::Plain,
        Outcome::Cancelled | Outcome::Unknown => Tone::Dim,
        _ => Tone::Bad,
    };
    Cell::text(outcome.name()).with_tone(tone)
}

/// Says what ended a transaction early, and when.
pub(crate) fn interruption_figure(interruption: &Interruption) -> Figure {
    let event = match &interruption.cause {
        Cause::Reset if interruption.is_proxied => "a proxy reset the connection".into(),
        Cause::Closed if interruption.is_proxied => "a proxy closed the connection".into(),
        Cause::Reset => "the server reset the connection".into(),
        Cause::ForgedReset { .. } => "a middlebox reset the connection".into(),
        Cause::Aborted { by_client: true, message, code } => format!("the client sent {message} {code}"),
        Cause::Aborted { by_client: false, message, code } => format!("the server sent {message} {code}"),
        Cause::Alert => "a fatal TLS alert ended the connection".into(),
        Cause::Closed | Cause::Declined => "the server closed the connection".into(),
        Cause::StreamEnded => "the server ended the stream".into(),
        Cause::Expired { deadline: Some(deadline) } => {
            format!("its deadline of {} passed", duration(*deadline))
        }
        Cause::GaveUp | Cause::Expired { deadline: None } => "the client gave up".into(),
        Cause::Undelivered => "the network had not delivered it".into(),
        Cause::Hung => "the client was still waiting".into(),
        Cause::Cancelled => "the client left".into(),
    };
    let since = if interruption.has_answer_begun { "the latest bytes of the answer" } else { "the request" };
    let words = format!(
        "{event} {} after {since}, in frame {}",
        duration(interruption.waited),
        interruption.at.frame
    );
    Figure::new("Ended", Cell::from(words).with_tone(outcome_cell(interruption.outcome()).tone))
}
