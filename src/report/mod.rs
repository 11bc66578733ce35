//! The report on a capture: one model, folded from the analysis's records, and the forms that it takes.
//!
//! It knows transactions and no protocol. For programs it is written as JSON, or one table at a time. For people it
//! becomes a document, which `render` draws.

mod builder;
mod coverage;
pub(crate) mod document;
pub(crate) mod export;
mod hangs;
pub(crate) mod intervals;
pub(crate) mod json;
mod model;
pub(crate) mod now;
mod pulse;
mod round_trips;
mod row_encoder;
mod run;
mod services;
mod shortlist;
mod statements;
pub(crate) mod tables;
mod talkers;
mod unexplained;
mod verdict;
pub(crate) mod words;

pub(crate) use self::builder::Builder;
pub(crate) use self::hangs::Hang;
pub(crate) use self::pulse::Pulse;
pub(crate) use self::run::{ReportSink, analyze_and_store};
pub(crate) use self::services::{has_one_server, without_own_host};

// The public library: how to make a report, and then every type that a report holds.
#[rustfmt::skip]
pub use {
    self::builder::Keep,
    self::run::{Error, analyze},

    self::coverage::{Aspect, Unchecked},
    self::statements::Statement,
    self::unexplained::Unexplained,
    self::verdict::Verdict,
    self::model::{CaptureSummary, Counts, ProtocolShare, Report, ScopeSummary, Talker},
    self::services::{RequestSeries, RequestStep, Service, ServiceEndpoint},
    crate::base::process::Process,
    crate::base::units::{FlowId, FrameNo, TimeDelta, Timestamp},
    crate::decode::VirtualNetwork,
    crate::findings::{Blame, Finding, FindingKind, ServerAddress, Severity},
    crate::flow::EventCount,
    crate::metrics::flow::{
        BulkDetails, ConnectionState, Delays, Direction, Endpoint, FlowRecord, Recovery, Sizes, Migration, Translated,
        TransportProtocol, Volume,
    },
    crate::metrics::probes::{HopRecord, PingRecord, TraceRecord},
    crate::metrics::{TimeSummary, Timeline, Turns},
    crate::proto::delivery::{Delivery, Jitter, RtpStream},
    crate::proto::ntp::NtpExchange,
    crate::proto::dns::{Answer, DnsTransaction},
    crate::proto::http::{GrpcFigures, GrpcStatus, HttpTransaction, Version},
    crate::proto::query::Query,
    crate::proto::tls::certificate::Date,
    crate::proto::tls::{AlertRecord, CertificateRecord, DecryptError, QuicRecord, TlsTransaction},
    crate::proto::transaction::{Outcome, Timing},
    crate::proto::websocket::{WebSocketTraffic, WebSocketTransaction},
    crate::tcp::{Limit, LimitTimes, RecoveryStats, StallStats},
};
