//! The columns of the tables that sum up latencies: services, statements, pings, traceroutes and their hops.

use std::sync::LazyLock;

use crate::metrics::TimeSummary;
use crate::metrics::probes::{HopRecord, PingRecord, TraceRecord};
use crate::report::{Service, Statement};
use crate::view::{Cell, ColumnDef, Fit, Heading, Tabulated, Tone, Value};

/// Room for any IPv4 address.
const HOST: Fit = Fit::Address(15);

/// The median, 95th percentile and greatest of the times that `summary_of` finds in a record.
fn percentile_columns<T: 'static>(summary_of: fn(&T) -> &TimeSummary) -> [ColumnDef<T>; 3] {
    type Def = ColumnDef<TimeSummary>;
    let columns = [
        Def::shown(Heading::right("Median"), |times| times.p50),
        Def::shown(Heading::right("95%").drop_order(2), |times| times.p95),
        Def::shown(Heading::right("Max").drop_order(1), |times| times.max),
    ];
    columns.map(|column| column.within("", summary_of))
}

static SERVICE_COLUMNS: LazyLock<Vec<ColumnDef<Service>>> = LazyLock::new(|| {
    type Def = ColumnDef<Service>;
    let mut columns = vec![
        Def::shown(Heading::left("Proto"), |service| service.protocol),
        Def::shown(Heading::new("Server", Fit::Address(21)), service_name),
        Def::shown(Heading::right("Requests"), |service| Value::Count(service.count)),
        Def::shown(Heading::right("Failed"), |service| {
            Cell::from(Value::Count(service.failed)).with_tone_if(service.failed > 0, Tone::Bad)
        }),
    ];
    columns.extend(percentile_columns(|service: &Service| &service.latency));
    columns
});

impl Tabulated for Service {
    fn column_defs() -> &'static [ColumnDef<Service>] {
        &SERVICE_COLUMNS
    }
}

fn service_name(service: &Service) -> Cell {
    let address = Cell::from(service.server);
    match &service.name {
        Some(name) => address.shown_as(name),
        None => address,
    }
}

static STATEMENT_COLUMNS: LazyLock<Vec<ColumnDef<Statement>>> = LazyLock::new(|| {
    type Def = ColumnDef<Statement>;
    vec![
        Def::exported("protocol", |statement| statement.protocol),
        Def::exported("server_ip", |statement| statement.server.ip()),
        Def::exported("server_port", |statement| Value::Number(statement.server.port().into())),
        Def::shown(Heading::new("Database", Fit::Address(21)).drop_order(3), |statement| statement.server),
        Def::shown(Heading::shrinking("Statement"), |statement| statement.command.clone())
            .exported_as("command"),
        Def::shown(Heading::right("Runs"), |statement| Value::Count(statement.count)).exported_as("count"),
        Def::shown(Heading::right("Failed"), |statement| {
            Cell::from(Value::Count(statement.failed)).with_tone_if(statement.failed > 0, Tone::Bad)
        })
        .exported_as("failed"),
        Def::shown(Heading::right("Total"), |statement| statement.total).exported_as("total_ms"),
        Def::shown(Heading::right("Median").drop_order(2), |statement| statement.latency.p50)
            .exported_as("p50_ms"),
        Def::exported("p95_ms", |statement| statement.latency.p95),
        Def::shown(Heading::right("Max").drop_order(1), |statement| statement.latency.max)
            .exported_as("max_ms"),
    ]
});

impl Tabulated for Statement {
    fn column_defs() -> &'static [ColumnDef<Statement>] {
        &STATEMENT_COLUMNS
    }
}

static PING_COLUMNS: LazyLock<Vec<ColumnDef<PingRecord>>> = LazyLock::new(|| {
    type Def = ColumnDef<PingRecord>;
    let mut columns = vec![
        Def::shown(Heading::new("From", HOST), |ping| ping.client),
        Def::shown(Heading::new("To", HOST), |ping| ping.server),
        Def::shown(Heading::right("Sent"), |ping| Value::Count(ping.sent)),
        Def::shown(Heading::right("Lost"), ping_loss),
    ];
    columns.extend(percentile_columns(|ping: &PingRecord| &ping.rtt));
    columns
});

impl Tabulated for PingRecord {
    fn column_defs() -> &'static [ColumnDef<PingRecord>] {
        &PING_COLUMNS
    }
}

fn ping_loss(ping: &PingRecord) -> Cell {
    let share = ping.lost as f64 / ping.sent as f64;
    Cell::from(Value::Share(share)).with_tone_if(ping.lost > 0, Tone::Warning)
}

static ROUTE_COLUMNS: LazyLock<Vec<ColumnDef<TraceRecord>>> = LazyLock::new(|| {
    type Def = ColumnDef<TraceRecord>;
    vec![
        Def::shown(Heading::new("From", HOST), |route| route.client),
        Def::shown(Heading::new("To", HOST), |route| route.target),
        Def::shown(Heading::right("Hops"), |route| Value::Count(route.hops.len() as u64)),
        Def::shown(Heading::left("Reached"), |route| route.reached),
    ]
});

impl Tabulated for TraceRecord {
    fn column_defs() -> &'static [ColumnDef<TraceRecord>] {
        &ROUTE_COLUMNS
    }
}

static HOP_COLUMNS: LazyLock<Vec<ColumnDef<HopRecord>>> = LazyLock::new(|| {
    type Def = ColumnDef<HopRecord>;
    vec![
        Def::shown(Heading::right("Hop"), |hop| Value::Number(hop.ttl.into())),
        Def::shown(Heading::left("Address"), |hop| match hop.address {
            Some(address) => Cell::from(address),
            None => Cell::from("no answer").with_tone(Tone::Dim),
        }),
        Def::shown(Heading::right("Best"), |hop| Cell::from(hop.rtt.min).or_blank()),
        Def::shown(Heading::right("Worst"), |hop| Cell::from(hop.rtt.max).or_blank()),
    ]
});

impl Tabulated for HopRecord {
    fn column_defs() -> &'static [ColumnDef<HopRecord>] {
        &HOP_COLUMNS
    }
}
