//! The columns of the tables that sum up latencies: services, statements, pings, traceroutes and their hops.

use std::sync::LazyLock;

use crate::metrics::TimeSummary;
use crate::metrics::probes::{HopRecord, PingRecord, TraceRecord};
use crate::report::{Service, ServiceEndpoint, Statement};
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
        Def::shown(Heading::new("Server", Fit::Shrinks(21)), |service| {
            Cell::from(service.server).shown_as(service.label())
        }),
        Def::shown(Heading::right("Requests"), |service| Value::Count(service.count)),
        Def::shown(Heading::right("Failed"), |service| failed_cell(service.failed)),
    ];
    columns.extend(percentile_columns(|service: &Service| &service.latency));
    columns
});

impl Tabulated for Service {
    fn column_defs() -> &'static [ColumnDef<Service>] {
        &SERVICE_COLUMNS
    }
}

/// The same columns as a service has, so that its endpoints can stand under it. The service fills in the first two.
static ENDPOINT_COLUMNS: LazyLock<Vec<ColumnDef<ServiceEndpoint>>> = LazyLock::new(|| {
    type Def = ColumnDef<ServiceEndpoint>;
    let mut columns = vec![
        Def::shown(Heading::right("Requests"), |endpoint| Value::Count(endpoint.count)),
        Def::shown(Heading::right("Failed"), |endpoint| failed_cell(endpoint.failed)),
    ];
    columns.extend(percentile_columns(|endpoint: &ServiceEndpoint| &endpoint.latency));
    columns
});

fn failed_cell(failed: u64) -> Cell {
    Cell::from(Value::Count(failed)).with_tone_if(failed > 0, Tone::Bad)
}

impl Service {
    /// The row of the service in its table, or else that of one of its endpoints.
    pub(crate) fn cells(&self, endpoint: Option<&ServiceEndpoint>) -> Vec<Cell> {
        let Some(endpoint) = endpoint else {
            return SERVICE_COLUMNS.iter().map(|column| column.cell_of(self)).collect();
        };
        let mut cells = vec![Cell::default(), Cell::from(format!("· {}", self.label_of(endpoint)))];
        cells.extend(ENDPOINT_COLUMNS.iter().map(|column| column.cell_of(endpoint)));
        cells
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
        Def::shown(Heading::right("Failed"), |statement| failed_cell(statement.failed)).exported_as("failed"),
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
