//! How a query is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::Query;
use crate::base::text::duration;
use crate::proto::transaction::{
    Details, Present, Presentation, Timing, TimingBasis, Transaction, flow_and_frame_columns,
    interruption_figure, outcome_cell, server_columns, service_time_column, timing_columns,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Value, frame_list};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "database query",
    plural: "database queries",
    columns: Query::columns,
    has_permanent_tab: false,
    has_stream: true,
    has_segment_map: false,
};

type Def = ColumnDef<Query>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.push(Def::exported("protocol", |query| query.protocol));
    columns.extend(server_columns());
    columns.extend([
        Def::shown(Heading::left("Proto").drop_order(2), |query| query.protocol_name),
        Def::shown(Heading::new("Database", Fit::Address(21)).drop_order(3), |query| query.server),
        Def::shown(Heading::shrinking("Command"), |query| query.command.clone()).exported_as("command"),
        Def::exported("error", |query| query.error.clone()),
        Def::exported("outcome", |query| query.outcome.name()),
        Def::exported("blocking", |query| query.blocking),
        Def::exported("pipelined", |query| Value::Count(query.pipelined.into())),
        Def::exported("latency_ms", |query| query.latency),
        Def::shown(Heading::new("Result", Fit::Shrinks(10)), result),
        Def::shown(Heading::right("Server").drop_order(1), |query| timing(query)?.server),
        Def::shown(Heading::right("Total"), |query| Some(timing(query)?.total)),
    ]);
    columns.extend(timing_columns(|query: &Query| &query.timing));
    columns.push(service_time_column());
    columns
});

impl Tabulated for Query {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

/// The server's code for its error, or else how the query ended.
pub(super) fn result(query: &Query) -> Cell {
    let outcome = outcome_cell(query.outcome);
    match &query.error {
        Some(code) => Cell::text(code).with_tone(outcome.tone),
        None => outcome,
    }
}

/// The time budget, if the capture shows both the request and its reply or its failure.
fn timing(query: &Query) -> Option<&Timing> {
    (query.latency.is_some() || query.interruption.is_some()).then_some(&query.timing)
}

impl Present for Query {
    fn details(&self) -> Details {
        let mut reply = result(self);
        if let Some(error) = &self.error_details {
            reply = Cell::from(error.to_string()).with_tone(reply.tone);
        }
        if let Some(latency) = self.latency {
            reply = Cell::from(format!("{reply} after {}", duration(latency))).with_tone(reply.tone);
        }
        let database = format!("{}; flow {}, {}", self.server, self.flow, frame_list(&self.frames));
        let mut outcome = vec![Figure::new("Result", reply)];
        outcome.extend(self.interruption().map(interruption_figure));
        Details {
            outcome,
            background: vec![Figure::new("Command", self.command.clone()), Figure::new("Database", database)],
        }
    }

    fn timing_basis(&self) -> Option<TimingBasis> {
        let has_both_halves =
            self.latency.is_some() || (self.interruption.is_some() && self.outcome.is_failure());
        Some(TimingBasis::Messages { target: self.describe(), has_both_halves })
    }
}
