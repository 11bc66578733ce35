//! The rules, one to a file, and the list of them.
//!
//! To add a finding, write a file with a `KIND` and a type that implements [`Rule`], name it in the list at the end
//! of this file, and give it a row in docs/findings.md. `zero_window.rs` is a short example.

mod accept_queue_full;
mod analysis_limit;
mod arp_unanswered;
mod bufferbloat;
mod capture_duplicates;
mod capture_gap;
mod checksum_offload;
mod clock_offset;
mod clock_step;
mod connection_refused;
mod connection_reset;
mod delayed_ack_stall;
mod dns_failure;
mod dns_retry;
mod dns_search_list;
mod dns_slow;
mod duplication;
mod ecn_congestion;
mod host_drop;
mod idle_timeout;
mod ipv6_fallback;
mod jitter;
mod late_timestamps;
mod local_proxy;
mod lockstep;
mod login_refused;
mod malformed;
mod mtu_black_hole;
mod ntp_failure;
mod one_direction;
mod packet_loss;
mod path_mtu;
mod ping_loss;
mod reordering;
mod request_unanswered;
mod response_truncated;
mod segmentation_offload;
mod server_error;
mod slow_client;
mod slow_server;
mod small_window;
mod snap_length;
mod spurious_retransmissions;
mod tls_alert;
mod tls_failure;
mod unanswered_syn;
mod undecoded;
mod unreachable;
mod websocket_failure;
mod wifi_failure;
mod zero_window;

/// What the file of a rule needs.
mod prelude {
    pub(super) use super::Rule;
    pub(super) use crate::base::units::{FrameNo, Period, TimeDelta};
    pub(super) use crate::findings::case::{Case, Wording};
    pub(super) use crate::findings::cases::Cases;
    pub(super) use crate::findings::flow_direction::FlowDirection;
    pub(super) use crate::findings::kind::About;
    pub(super) use crate::findings::{Blame, Figures, FindingKind, Quantity, Severity};
    pub(super) use crate::metrics::Record;
    pub(super) use crate::metrics::capture::CaptureTotals;
    pub(super) use crate::metrics::flow::FlowRecord;
    pub(super) use crate::metrics::probes::PingRecord;
    pub(super) use crate::proto::transaction::Transaction;
    pub(super) use crate::tcp::AnalysisFlags;
}

use self::prelude::*;
use crate::metrics::FlowlessFailures;

/// Looks for one kind of problem, and adds each occurrence to `cases`.
///
/// A rule implements only the methods for the evidence that it needs. They run for every record of a capture, so
/// they should return before they allocate when nothing is wrong.
pub(super) trait Rule {
    /// Examines a flow that has ended.
    fn on_flow(&mut self, _flow: &FlowRecord, _cases: &mut Cases) {}

    /// Examines one direction of a flow that has ended.
    fn on_direction(&mut self, _direction: FlowDirection, _cases: &mut Cases) {}

    /// Examines a finished transaction of any protocol.
    fn on_transaction(&mut self, _transaction: &dyn Transaction, _cases: &mut Cases) {}

    /// Takes note of a record outside the report's scope. Only a rule that explains one record by others needs this.
    fn on_context(&mut self, _record: &Record, _cases: &mut Cases) {}

    /// Examines the echo requests that one host sent to another.
    fn on_ping(&mut self, _ping: &PingRecord, _cases: &mut Cases) {}

    /// Examines the ICMP errors and the requests for link addresses that belong to no flow.
    fn on_flowless(&mut self, _failures: &FlowlessFailures, _cases: &mut Cases) {}

    /// Examines the totals of the whole capture.
    fn on_totals(&mut self, _totals: &CaptureTotals, _cases: &mut Cases) {}

    /// Examines the number of packets that the capturing host dropped, if the capture records it.
    fn on_kernel_drops(&mut self, _packets: u64, _cases: &mut Cases) {}

    /// Runs last, for a rule that must see many records before it can decide.
    fn on_end(&mut self, _cases: &mut Cases) {}
}

/// Defines `KINDS` and `AllRules` from a list of `module::Type`. The rules are called directly and not through
/// `dyn Rule`, so the methods that a rule leaves out cost nothing.
macro_rules! register_rules {
    ($($module:ident::$rule:ident,)*) => {
        /// The kind of each rule.
        pub(super) static KINDS: &[&FindingKind] = &[$(&$module::KIND),*];

        /// Every rule with its state. It passes what it is given to each in turn.
        #[derive(Clone, Default)]
        pub(super) struct AllRules {
            $($module: $module::$rule,)*
        }

        impl Rule for AllRules {
            fn on_flow(&mut self, flow: &FlowRecord, cases: &mut Cases) {
                $(self.$module.on_flow(flow, cases);)*
            }

            fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
                $(self.$module.on_direction(direction, cases);)*
            }

            fn on_transaction(&mut self, transaction: &dyn Transaction, cases: &mut Cases) {
                $(self.$module.on_transaction(transaction, cases);)*
            }

            fn on_context(&mut self, record: &Record, cases: &mut Cases) {
                $(self.$module.on_context(record, cases);)*
            }

            fn on_ping(&mut self, ping: &PingRecord, cases: &mut Cases) {
                $(self.$module.on_ping(ping, cases);)*
            }

            fn on_flowless(&mut self, failures: &FlowlessFailures, cases: &mut Cases) {
                $(self.$module.on_flowless(failures, cases);)*
            }

            fn on_totals(&mut self, totals: &CaptureTotals, cases: &mut Cases) {
                $(self.$module.on_totals(totals, cases);)*
            }

            fn on_kernel_drops(&mut self, packets: u64, cases: &mut Cases) {
                $(self.$module.on_kernel_drops(packets, cases);)*
            }

            fn on_end(&mut self, cases: &mut Cases) {
                $(self.$module.on_end(cases);)*
            }
        }
    };
}

// Findings of equal cost and severity are listed in this order.
register_rules! {
    capture_gap::CaptureGap,
    undecoded::Undecoded,
    local_proxy::LocalProxy,
    one_direction::OneDirection,
    capture_duplicates::CaptureDuplicates,
    snap_length::SnapLength,
    segmentation_offload::SegmentationOffload,
    checksum_offload::ChecksumOffload,
    clock_step::ClockJump,
    analysis_limit::AnalysisLimit,
    packet_loss::PacketLoss,
    accept_queue_full::AcceptQueueFull,
    host_drop::HostDrop,
    idle_timeout::IdleTimeout,
    ecn_congestion::EcnCongestion,
    spurious_retransmissions::SpuriousRetransmissions,
    jitter::UnevenArrival,
    reordering::Reordering,
    duplication::Duplication,
    bufferbloat::Bufferbloat,
    zero_window::ZeroWindow,
    small_window::SmallWindow,
    delayed_ack_stall::DelayedAckStall,
    mtu_black_hole::MtuBlackHole,
    path_mtu::PathMtu,
    slow_server::SlowServer,
    lockstep::Lockstep,
    slow_client::SlowClient,
    connection_refused::ConnectionRefused,
    unanswered_syn::UnansweredSyn,
    unreachable::Unreachable,
    wifi_failure::WifiFailure,
    arp_unanswered::ArpUnanswered,
    ipv6_fallback::Ipv6Fallback,
    ping_loss::PingLoss,
    dns_retry::DnsRetry,
    dns_failure::DnsFailure,
    dns_slow::DnsSlow,
    dns_search_list::DnsSearchList,
    ntp_failure::NtpFailure,
    clock_offset::ClockOffset,
    tls_alert::TlsAlert,
    tls_failure::TlsFailure,
    connection_reset::ConnectionReset,
    response_truncated::ResponseTruncated,
    request_unanswered::RequestUnanswered,
    login_refused::LoginRefused,
    server_error::ServerError,
    websocket_failure::WebSocketFailure,
    malformed::Malformed,
    late_timestamps::LateTimestamps,
}
