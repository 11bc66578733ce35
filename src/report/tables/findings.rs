//! The columns of `--table findings`.

use std::sync::LazyLock;

use crate::findings::{Finding, Severity};
use crate::view::{Cell, ColumnDef, Tabulated, Value};

type Def = ColumnDef<Finding>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    vec![
        Def::exported("kind", |finding| finding.kind.name()),
        Def::exported("severity", |finding| match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "note",
        }),
        Def::exported("count", |finding| Value::Count(finding.count)),
        Def::exported("cost_ms", |finding| finding.cost),
        Def::exported("text", |finding| finding.text.clone()),
        Def::exported("advice", |finding| finding.advice),
        Def::exported("frames", |finding| Cell::spaced(&finding.frames)),
        Def::exported("flows", |finding| Cell::spaced(&finding.flows)),
        Def::exported("blame", |finding| finding.blame.name()),
        Def::exported("server_ip", |finding| Cell::known(finding.server, |server| Value::Ip(server.ip))),
        Def::exported("server_port", |finding| {
            Cell::known(finding.server.and_then(|server| server.port), |port| Value::Number(port.into()))
        }),
        Def::exported("start_s", |finding| Cell::known(finding.start, Value::Seconds)),
        Def::exported("end_s", |finding| Cell::known(finding.end, Value::Seconds)),
    ]
});

impl Tabulated for Finding {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}
