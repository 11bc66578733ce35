//! How an exchange is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::{GrpcFigures, GrpcStatus, HttpTransaction};
use crate::base::text::{bytes, counted, duration};
use crate::proto::transaction::{
    Details, Outcome, Present, Presentation, Timing, TimingBasis, Transaction, flow_and_frame_columns,
    interruption_figure, outcome_cell, server_columns, service_time_column, timing_columns,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Tone, Value, frame_list};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "HTTP exchange",
    plural: "HTTP exchanges",
    columns: HttpTransaction::columns,
    has_permanent_tab: true,
    has_stream: true,
    has_segment_map: true,
};

type Def = ColumnDef<HttpTransaction>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.extend(server_columns());
    columns.extend([
        Def::exported("tls", |exchange| exchange.tls),
        Def::exported("method", |exchange| exchange.method.clone()),
        Def::exported("host", |exchange| exchange.host.clone()),
        Def::exported("uri", |exchange| exchange.uri.clone()),
        Def::shown(Heading::new("Request", Fit::Shrinks(36)), request),
        Def::shown(Heading::right("Status"), status).exported_as("status"),
        Def::exported("content_type", |exchange| exchange.content_type.clone()),
        Def::shown(Heading::right("Body").drop_order(2), body_size).exported_as("body_bytes"),
        Def::shown(Heading::right("Segs").drop_order(4), segments).exported_as("segments"),
        Def::exported("complete", |exchange| exchange.complete),
        Def::shown(Heading::right("Server").drop_order(3), |exchange| timing(exchange)?.server),
        Def::shown(Heading::right("Total"), |exchange| Some(timing(exchange)?.total)),
    ]);
    columns.extend(timing_columns(|exchange: &HttpTransaction| &exchange.timing));
    columns.push(Def::exported("outcome", |exchange| exchange.outcome.name()));
    columns.push(Def::exported("grpc_status", |exchange| exchange.grpc_status.map(GrpcStatus::name)));
    columns.push(service_time_column());
    columns
});

impl Tabulated for HttpTransaction {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// The method and the URL, which sort by the URL.
fn request(exchange: &HttpTransaction) -> Cell {
    Cell::from(exchange.url()).shown_as(exchange.describe())
}

/// The time budget, if the capture shows both the request and its response or its failure.
fn timing(exchange: &HttpTransaction) -> Option<&Timing> {
    let has_ended_early = exchange.method.is_some() && exchange.interruption().is_some();
    (exchange.latency.is_some() || has_ended_early).then_some(&exchange.timing)
}

/// The status, or how the exchange ended if that was early.
pub(super) fn status(exchange: &HttpTransaction) -> Cell {
    let cell = Cell::known(exchange.status.map(u64::from), Value::Number);
    if let Some(grpc_status) = exchange.grpc_status.filter(|status| status.outcome() != Outcome::Ok) {
        return cell.shown_as(grpc_status.name()).with_tone(outcome_cell(exchange.outcome).tone);
    }
    if exchange.interruption().is_none() || exchange.outcome == Outcome::Unknown {
        // 4xx and 5xx are the client's and the server's errors (RFC 9110, sections 15.5 and 15.6).
        return cell.with_tone_if(exchange.status >= Some(400), Tone::Bad);
    }
    cell.shown_as(exchange.outcome.name()).with_tone(outcome_cell(exchange.outcome).tone)
}

/// The size of the response's body. It reads as a lower bound if the body's end was not seen.
fn body_size(exchange: &HttpTransaction) -> Cell {
    let cell = Cell::known(exchange.body_bytes, Value::Bytes);
    match exchange.body_bytes {
        Some(size) if !exchange.complete => cell.shown_as(format!("≥{}", bytes(size))),
        _ => cell,
    }
}

fn segments(exchange: &HttpTransaction) -> Cell {
    Cell::known(exchange.segments.map(u64::from), Value::Count)
}

/// The response in a few words, such as "200, 19.5 kB in 20 segments, text/html".
fn response(exchange: &HttpTransaction) -> Cell {
    let Some(code) = exchange.status else {
        return if exchange.interruption().is_some() { "none" } else { "not in the capture" }.into();
    };
    let segments = counted(exchange.segments.unwrap_or(0).into(), "segment");
    let mut words = format!("{code}, {} in {segments}", body_size(exchange));
    for header in [&exchange.content_type, &exchange.content_encoding].into_iter().flatten() {
        words += &format!(", {header}");
    }
    if let Some(grpc_status) = exchange.grpc_status {
        words += &format!(", gRPC status {}", grpc_status.name());
    }
    let is_refused = matches!(exchange.outcome, Outcome::Error | Outcome::Rejected);
    let is_success = (200..300).contains(&code) && !is_refused && exchange.interruption().is_none();
    Cell::from(words).with_tone(if is_success { Tone::Good } else { status(exchange).tone })
}

/// A gRPC call's messages and deadline, as far as they are known.
fn call_figure(call: GrpcFigures) -> Option<Figure> {
    let mut parts = Vec::new();
    parts.extend(call.request_messages.map(|count| format!("{} sent", counted(count, "message"))));
    parts.extend(call.response_messages.map(|count| format!("{} received", counted(count, "message"))));
    parts.extend(call.timeout.map(|timeout| format!("a deadline of {}", duration(timeout))));
    (!parts.is_empty()).then(|| Figure::new("gRPC", parts.join(", ")))
}

impl Present for HttpTransaction {
    fn details(&self) -> Details {
        let mut outcome = vec![Figure::new("Response", response(self))];
        outcome.extend(self.grpc.and_then(call_figure));
        outcome.extend(self.interruption().map(interruption_figure));
        if self.missing_bytes > 0 {
            let missing = format!("{} were not captured", bytes(self.missing_bytes));
            outcome.push(Figure::new("Missing", Cell::from(missing).with_tone(Tone::Warning)));
        }
        let server = format!("{}; flow {}, {}", self.server, self.flow, frame_list(&self.frames));
        Details { outcome, background: vec![Figure::new("URL", self.url()), Figure::new("Server", server)] }
    }

    fn timing_basis(&self) -> Option<TimingBasis> {
        let has_both_halves = self.method.is_some() && (self.status.is_some() || self.outcome.is_failure());
        Some(TimingBasis::Messages { target: self.url(), has_both_halves })
    }
}
