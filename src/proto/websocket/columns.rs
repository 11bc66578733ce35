//! How a session is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::{CloseCode, WebSocketTraffic, WebSocketTransaction};
use crate::base::text::{bytes, count, counted, duration};
use crate::proto::transaction::{
    Details, Outcome, Present, Presentation, flow_and_frame_columns, outcome_cell, server_columns,
    service_time_column,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Value, frame_list};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "WebSocket session",
    plural: "WebSocket sessions",
    columns: WebSocketTransaction::columns,
    has_permanent_tab: false,
    has_stream: true,
    has_segment_map: false,
};

type Def = ColumnDef<WebSocketTransaction>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.extend(server_columns());
    columns.extend([
        Def::exported("tls", |session| session.tls),
        Def::exported("host", |session| session.host.clone()),
        Def::shown(Heading::new("Server", Fit::Shrinks(21)), WebSocketTransaction::peer),
        Def::shown(Heading::right("Sent").drop_order(2), |session| {
            messages(session, session.client_to_server)
        })
        .exported_as("client_messages"),
        Def::shown(Heading::right("Received").drop_order(2), |session| {
            messages(session, session.server_to_client)
        })
        .exported_as("server_messages"),
        Def::exported("client_bytes", |session| Value::Bytes(session.client_to_server.bytes)),
        Def::exported("server_bytes", |session| Value::Bytes(session.server_to_client.bytes)),
        Def::exported("complete", |session| session.complete),
        Def::exported("turns", |session| Cell::known(session.turns, Value::Count)),
        Def::exported("mean_wait_ms", |session| session.mean_wait),
        Def::shown(Heading::right("Max wait").drop_order(3), |session| session.longest_wait)
            .exported_as("longest_wait_ms"),
        Def::shown(Heading::right("Lasted").drop_order(1), |session| session.duration)
            .exported_as("duration_ms"),
        Def::exported("closed_by", |session| session.closed_by.map(str::to_owned)),
        Def::exported("close_code", |session| Cell::known(session.close_code.map(u64::from), Value::Number)),
        Def::shown(Heading::new("End", Fit::Shrinks(16)), end),
        Def::exported("outcome", |session| session.outcome.name()),
    ]);
    columns.push(service_time_column());
    columns
});

impl Tabulated for WebSocketTransaction {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// How many messages one side sent. It reads as a lower bound if some may have gone uncounted.
fn messages(session: &WebSocketTransaction, traffic: WebSocketTraffic) -> Cell {
    let cell = Cell::from(Value::Count(traffic.messages));
    if session.complete { cell } else { cell.shown_as(format!("≥{}", count(traffic.messages))) }
}

/// Who ended the session and how, such as "server: 1011 (internal error)".
fn end(session: &WebSocketTransaction) -> Cell {
    let how = match (session.close_code, session.outcome) {
        (Some(code), _) => CloseCode(code).to_string(),
        _ if session.has_close_frame => "closed".to_owned(),
        (_, Outcome::Unknown) => "not seen".to_owned(),
        (_, Outcome::Reset) => "reset".to_owned(),
        _ => "no Close frame".to_owned(),
    };
    let words = match session.closed_by {
        Some(side) => format!("{side}: {how}"),
        None => how,
    };
    Cell::from(words).with_tone(outcome_cell(session.outcome).tone)
}

fn traffic_in_words(traffic: WebSocketTraffic) -> String {
    format!(
        "{} of {} in all, and {}",
        counted(traffic.messages, "message"),
        bytes(traffic.bytes),
        counted(traffic.pings, "ping")
    )
}

impl Present for WebSocketTransaction {
    fn details(&self) -> Details {
        let mut outcome = vec![Figure::new("End", end(self))];
        outcome.extend(self.close_reason.clone().map(|reason| Figure::new("Reason", reason)));
        if let (Some(turns), Some(mean), Some(longest)) = (self.turns, self.mean_wait, self.longest_wait) {
            let waits = format!("{} on average, and at most {}", duration(mean), duration(longest));
            outcome.push(Figure::new("Answers", format!("{}, after {waits}", count(turns))));
        }
        let server = format!("{}; flow {}, {}", self.server, self.flow, frame_list(&self.frames));
        let background = vec![
            Figure::new("Sent", traffic_in_words(self.client_to_server)),
            Figure::new("Received", traffic_in_words(self.server_to_client)),
            Figure::new("Server", server),
        ];
        Details { outcome, background }
    }
}
