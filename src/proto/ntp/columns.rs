//! How a request for the time is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::NtpExchange;
use crate::proto::transaction::{
    Details, Outcome, Present, Presentation, flow_and_frame_columns, outcome_cell, server_columns,
    service_time_column,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Value, frame_list};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "NTP request",
    plural: "NTP requests",
    columns: NtpExchange::columns,
    has_permanent_tab: false,
    has_stream: false,
    has_segment_map: false,
};

const OFFSET_MEANING: &str = "The offset is how far the server's clock is ahead of the capturing host's.";

type Def = ColumnDef<NtpExchange>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.push(Def::exported("client_ip", |exchange| exchange.client));
    columns.extend(server_columns());
    columns.extend([
        Def::shown(Heading::new("Server", Fit::Address(15)), |exchange| exchange.server.ip()),
        Def::shown(Heading::left("Result"), result),
        Def::exported("outcome", |exchange| exchange.outcome.name()),
        Def::exported("kiss_code", |exchange| exchange.kiss_code.clone()),
        Def::shown(Heading::right("Stratum").drop_order(1), |exchange| {
            exchange.stratum.map(|stratum| Value::Number(stratum.into()))
        })
        .exported_as("stratum"),
        Def::exported("latency_ms", |exchange| exchange.latency),
        Def::shown(Heading::right("Delay"), |exchange| exchange.delay).exported_as("delay_ms"),
        Def::shown(Heading::right("Offset"), |exchange| exchange.offset).exported_as("offset_ms"),
    ]);
    columns.push(service_time_column());
    columns
});

impl Tabulated for NtpExchange {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// Why the server gave no time, or else how the request ended.
fn result(exchange: &NtpExchange) -> Cell {
    let outcome = outcome_cell(exchange.outcome);
    match (exchange.outcome, &exchange.kiss_code) {
        (Outcome::Rejected, Some(code)) => Cell::from(format!("kiss {code}")).with_tone(outcome.tone),
        (Outcome::Error, _) => Cell::from("not synchronized").with_tone(outcome.tone),
        _ => outcome,
    }
}

impl Present for NtpExchange {
    fn details(&self) -> Details {
        let ends =
            format!("{} asks {}; flow {}, {}", self.client, self.server, self.flow, frame_list(&self.frames));
        Details {
            outcome: vec![
                Figure::new("Result", result(self)),
                Figure::new("Delay", self.delay),
                Figure::new("Offset", self.offset),
            ],
            background: vec![Figure::new("Hosts", ends)],
        }
    }

    fn footnotes(&self, _is_alone: bool) -> Vec<String> {
        self.offset.map(|_| OFFSET_MEANING.to_owned()).into_iter().collect()
    }
}
