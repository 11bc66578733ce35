//! What a report holds. Serialized, it is the output of `analyze --json`.

use std::any::Any;
use std::borrow::Cow;
use std::net::IpAddr;

use serde::Serialize;

use super::Statement;
use super::coverage::Checked;
use super::{Service, Unchecked, Unexplained};
use crate::base::json::{date, secs};
use crate::base::units::{FlowId, TimeDelta, Timestamp};
use crate::fields::StackLayer;
use crate::findings::Finding;
use crate::metrics::flow::FlowRecord;
use crate::metrics::probes::{PingRecord, TraceRecord};
use crate::metrics::{Distribution, TimeSummary, Timeline};
use crate::proto::registry::with_transaction_kinds;
use crate::proto::transaction::{PerKind, Transaction, TransactionKind};

/// The `version` in JSON. It rises when a key is removed or changes its meaning, not when one is added.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// Defines [`Report`] with a typed field for each kind of transaction, and the methods that reach a field by kind.
macro_rules! define_report {
    ($($field:ident, $count:ident: $transaction:ty = $kind:path,)*) => {
        /// What the analysis found in a capture. Flows and transactions are in order of first frame.
        #[derive(Clone, Debug, Default)]
        pub struct Report {
            /// What the capture is, and its totals.
            pub capture: CaptureSummary,
            /// What the report is narrowed to, if it is. Its totals then count only the traffic within that.
            pub scope: Option<ScopeSummary>,
            /// What went wrong or was slow, worst first.
            pub findings: Vec<Finding>,
            /// The traffic about which the verdict says nothing, largest first.
            pub unchecked: Vec<Unchecked>,
            /// The slowest request, if the findings explain little of its time.
            pub unexplained: Option<Unexplained>,
            /// What the verdict rests on.
            pub(crate) checked: Checked,
            /// The TCP and UDP flows that were kept.
            pub flows: Vec<Box<FlowRecord>>,
            $(
                #[doc = concat!("The transactions that JSON lists under `", stringify!($field), "`.")]
                pub $field: Vec<Box<$transaction>>,
            )*
            /// The ICMP echoes between each pair of hosts.
            pub pings: Vec<PingRecord>,
            /// The routes that probes with small TTLs revealed.
            pub traceroutes: Vec<TraceRecord>,
            /// How quickly each server answered, busiest first.
            pub services: Vec<Service>,
            /// Database queries grouped by statement, those that took the most time first.
            pub statements: Vec<Statement>,
            /// The hosts that sent and received the most, busiest first.
            pub talkers: Vec<Talker>,
            /// Its lists also have the newest records, however small or quick.
            pub(crate) lists_newest: bool,
            /// For each kind of transaction, the flow and index of each one kept, sorted.
            transactions_by_flow: PerKind<Vec<(FlowId, u32)>>,
        }

        impl Report {
            /// How many transactions of one kind the report has kept.
            pub(crate) fn kept_transactions(&self, kind: &TransactionKind) -> usize {
                $(if kind == &$kind {
                    return self.$field.len();
                })*
                0
            }

            /// The transaction at `index` in the list of its kind.
            pub(crate) fn transaction(&self, kind: &TransactionKind, index: usize) -> Option<&dyn Transaction> {
                $(if kind == &$kind {
                    return Some(self.$field.get(index)?.as_ref());
                })*
                None
            }

            /// Fills the list of one kind, which `transactions` must all be of.
            pub(super) fn set_transactions(
                &mut self,
                kind: &TransactionKind,
                transactions: Vec<Box<dyn Transaction>>,
            ) {
                self.transactions_by_flow[kind] = index_by_flow(&transactions);
                let untyped = transactions.into_iter().map(|transaction| transaction as Box<dyn Any>);
                $(if kind == &$kind {
                    self.$field = untyped.filter_map(|transaction| transaction.downcast().ok()).collect();
                    return;
                })*
            }
        }
    };
}
with_transaction_kinds!(define_report);

fn index_by_flow(transactions: &[Box<dyn Transaction>]) -> Vec<(FlowId, u32)> {
    let mut entries: Vec<_> =
        transactions.iter().map(|transaction| transaction.common().flow).zip(0..).collect();
    entries.sort_unstable();
    entries
}

impl Report {
    /// The transactions of one kind that the report has kept.
    pub(crate) fn transactions_of(&self, kind: &TransactionKind) -> Vec<&dyn Transaction> {
        (0..).map_while(|index| self.transaction(kind, index)).collect()
    }

    /// The transactions that the report has kept, by kind.
    pub(crate) fn transactions(&self) -> PerKind<Vec<&dyn Transaction>> {
        PerKind::from_fn(|kind| self.transactions_of(kind))
    }

    /// The kept transactions of one flow, kind by kind. They are found without reading any other flow's.
    pub(crate) fn transactions_of_flow(&self, flow: FlowId) -> impl Iterator<Item = &dyn Transaction> {
        self.transactions_by_flow.iter().flat_map(move |(kind, entries)| {
            let start = entries.partition_point(|&(other, _)| other < flow);
            let end = entries.partition_point(|&(other, _)| other <= flow);
            entries[start..end].iter().filter_map(move |&(_, index)| self.transaction(kind, index as usize))
        })
    }
}

/// What a capture is, and its totals.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CaptureSummary {
    /// The names of the files or interfaces that were read.
    pub files: Vec<String>,
    /// The file format, such as "pcapng".
    pub format: String,
    /// The link types of its interfaces, each once.
    pub links: Vec<String>,
    /// The comments that the file holds about itself.
    pub comments: Vec<String>,
    /// How many frames it has.
    pub packets: u64,
    /// The length of all its frames on the wire.
    pub bytes: u64,
    /// The time of its earliest frame.
    #[serde(serialize_with = "date")]
    pub start: Option<Timestamp>,
    /// From its earliest frame to its latest.
    #[serde(rename = "duration_s", serialize_with = "secs")]
    pub duration: Option<TimeDelta>,
    /// The file ends in the middle of a record.
    pub truncated: bool,
    /// Frames that are the capture's own copies of others, as from a mirror port or the `any` interface.
    pub duplicate_frames: u64,
    /// Frames that the snap length cut short.
    pub snapped_frames: u64,
    /// Frames with a header that could not be decoded.
    pub malformed_frames: u64,
    /// Fragmented IP datagrams that could not be reassembled.
    pub incomplete_datagrams: u64,
    /// Frames that the capturing host dropped, if it says.
    pub kernel_drops: Option<u64>,
    /// Totals over all flows and transactions.
    #[serde(flatten)]
    pub counts: Counts,
    /// The traffic by its topmost protocol, largest first.
    pub protocols: Vec<ProtocolShare>,
    /// The round-trip times of all flows together.
    #[serde(rename = "rtt_ms")]
    pub rtt: TimeSummary,
    /// The samples that `rtt` sums up.
    #[serde(skip)]
    pub(crate) rtt_samples: Distribution,
    /// The bytes of all frames over time.
    pub throughput: Option<Timeline>,
}

impl CaptureSummary {
    /// The mean rate of all frames, or `None` if no time passed.
    pub(crate) fn mean_bits_per_sec(&self) -> Option<f64> {
        self.duration?.bits_per_sec(self.bytes)
    }
}

/// Defines [`Counts`] with a field for each kind of transaction, and the methods that reach a field by kind.
macro_rules! define_counts {
    ($($list:ident, $count:ident: $transaction:ty = $kind:path,)*) => {
        /// Totals over the whole capture, whatever the report's lists have kept.
        #[derive(Clone, Copy, Debug, Default, Serialize)]
        pub struct Counts {
            /// How many TCP connections there were.
            pub tcp_flows: u64,
            /// How many UDP flows there were.
            pub udp_flows: u64,
            $(
                #[doc = concat!("How many transactions there were of the kind in [`Report::", stringify!($list), "`].")]
                pub $count: u64,
            )*
            /// TCP data segments and decrypted QUIC packets as the wire carried them. Offload may have joined several.
            pub wire_segments: u64,
            /// TCP data segments and decrypted QUIC packets that were sent again.
            pub retransmissions: u64,
            /// TCP data segments and decrypted QUIC packets that the capture shows to be lost.
            pub lost_segments: u64,
            /// TCP data segments and decrypted QUIC packets of which the capture cannot tell whether they were lost.
            pub undecided_segments: u64,
        }

        impl Counts {
            /// How many transactions of one kind there were.
            pub(crate) fn transactions(&self, kind: &TransactionKind) -> u64 {
                $(if kind == &$kind {
                    return self.$count;
                })*
                0
            }

            /// Counts one more transaction of a kind.
            pub(super) fn add_transaction(&mut self, kind: &TransactionKind) {
                $(if kind == &$kind {
                    self.$count += 1;
                })*
            }
        }
    };
}
with_transaction_kinds!(define_counts);

impl Counts {
    /// How many TCP and UDP flows there were.
    pub fn flows(&self) -> u64 {
        self.tcp_flows + self.udp_flows
    }
}

/// The traffic whose topmost protocol is the same.
#[derive(Clone, Debug, Serialize)]
pub struct ProtocolShare {
    /// The protocol's name as people write it.
    pub name: Cow<'static, str>,
    /// Where the protocol stands in the stack.
    #[serde(skip)]
    pub(crate) layer: StackLayer,
    /// How many frames it had.
    pub packets: u64,
    /// The length of those frames on the wire.
    pub bytes: u64,
}

/// The part of a capture that a report was narrowed to.
#[derive(Clone, Debug, Serialize)]
pub struct ScopeSummary {
    /// The display filter that a frame of each flow has passed.
    pub filter: Option<String>,
    /// The start of the range of time, counted from the capture's first frame.
    #[serde(rename = "since_s", serialize_with = "secs")]
    pub since: Option<TimeDelta>,
    /// Its end.
    #[serde(rename = "until_s", serialize_with = "secs")]
    pub until: Option<TimeDelta>,
    /// How many frames the whole capture has.
    pub of_packets: u64,
    /// From the whole capture's earliest frame to its latest.
    #[serde(rename = "of_duration_s", serialize_with = "secs")]
    pub of_duration: Option<TimeDelta>,
    /// The flows of live input that matched so late that their earliest frames and requests had been forgotten.
    pub cut_flows: u64,
}

/// One host's part in all TCP and UDP flows.
#[derive(Clone, Debug, Serialize)]
pub struct Talker {
    /// The host's address.
    pub ip: IpAddr,
    /// Its name, from a DNS answer in the capture.
    pub name: Option<String>,
    /// The length of the frames that it sent.
    pub sent_bytes: u64,
    /// The length of the frames that were sent to it.
    pub received_bytes: u64,
}
