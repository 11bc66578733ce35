//! How a lookup is shown: its columns in every table, and its details in the UI.

use std::sync::LazyLock;

use super::DnsTransaction;
use crate::base::text::{count, counted, duration};
use crate::proto::transaction::{
    Details, Outcome, Present, Presentation, flow_and_frame_columns, server_port_column, service_time_column,
};
use crate::view::{Cell, ColumnDef, Figure, Fit, Heading, Tabulated, Tone, Value, frame_list};

pub(super) const PRESENTATION: Presentation = Presentation {
    singular: "DNS lookup",
    plural: "DNS lookups",
    columns: DnsTransaction::columns,
    has_permanent_tab: true,
    has_stream: false,
    has_segment_map: false,
};

/// The most columns that an IPv4 address takes.
const IPV4_WIDTH: u16 = 15;

type Def = ColumnDef<DnsTransaction>;

static COLUMNS: LazyLock<Vec<Def>> = LazyLock::new(|| {
    let mut columns = flow_and_frame_columns();
    columns.extend([
        Def::exported("protocol", |lookup| lookup.protocol),
        Def::exported("client_ip", |lookup| lookup.client),
        Def::exported("server_ip", |lookup| lookup.server),
        Def::shown(Heading::shrinking("Name"), |lookup| lookup.name.clone()).exported_as("name"),
        Def::shown(Heading::left("Type").drop_order(1), |lookup| lookup.kind.clone()).exported_as("type"),
        Def::exported("rcode", |lookup| lookup.rcode.clone()),
        Def::exported("answers", |lookup| Cell::spaced(lookup.answers.iter().map(|answer| &answer.data))),
        Def::exported("retries", |lookup| Value::Count(lookup.retries.into())),
        Def::shown(Heading::shrinking("Answer"), answer),
        Def::shown(Heading::new("Server", Fit::Address(IPV4_WIDTH)).drop_order(3).extra(), |lookup| {
            lookup.server
        }),
        Def::shown(Heading::right("Time"), latency).exported_as("latency_ms"),
        Def::shown(Heading::right("Retries").drop_order(2), retries),
        Def::exported("outcome", |lookup| lookup.outcome.name()),
    ]);
    columns.push(server_port_column());
    columns.push(service_time_column());
    columns
});

impl Tabulated for DnsTransaction {
    fn column_defs() -> &'static [Def] {
        &COLUMNS
    }
}

fn answer_tone(lookup: &DnsTransaction) -> Tone {
    match lookup.outcome {
        Outcome::Ok => Tone::Plain,
        Outcome::Rejected => Tone::Warning,
        outcome if outcome.is_failure() => Tone::Bad,
        _ => Tone::Dim,
    }
}

fn answer(lookup: &DnsTransaction) -> Cell {
    Cell::from(lookup.answer_summary()).with_tone(answer_tone(lookup))
}

/// The wait for the answer or the failure. It is blank, and not unknown, if the capture shows neither.
fn latency(lookup: &DnsTransaction) -> Cell {
    let latency = Cell::from(lookup.latency);
    if lookup.rcode.is_some() { latency } else { latency.or_blank() }
}

fn retries(lookup: &DnsTransaction) -> Cell {
    match lookup.retries {
        0 => Cell::default(),
        retries => Cell::from(Value::Count(retries.into())).with_tone(Tone::Warning),
    }
}

impl Present for DnsTransaction {
    fn details(&self) -> Details {
        let mut asked = format!("{} → {} by {}", self.client, self.server, self.protocol);
        if self.retries > 0 {
            asked += &format!(", with {}", counted(self.retries.into(), "retry"));
        }
        let mut answered = self.rcode.as_deref().unwrap_or("never").to_owned();
        if let Some(latency) = self.response_time() {
            answered += &format!(" after {}", duration(latency));
        }
        answered += &format!("; {}", frame_list(&self.frames));

        let mut outcome = vec![
            Figure::new("Asked", asked),
            Figure::new("Answered", Cell::from(answered).with_tone(answer_tone(self))),
            Figure::new("Outcome", Cell::from(self.outcome.name()).with_tone(answer_tone(self))),
        ];
        for answer in &self.answers {
            let record = format!("{} → {}, for {} s", answer.name, answer.data, count(answer.ttl.into()));
            outcome.push(Figure::new(answer.kind.clone(), record));
        }
        Details { outcome, background: Vec::new() }
    }

    /// Has the UI list the lookup's own frames and not its flow's, since its retries may be in other flows.
    fn frames_title(&self) -> Option<String> {
        Some(format!("Lookup of {}", self.name))
    }
}
