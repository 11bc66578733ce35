//! A transaction is one request with its answer: a DNS lookup, an HTTP exchange, a TLS handshake or a query.
//!
//! Each kind has its own type and JSON, and gives the same [`Common`] figures. Ranking, percentiles, waterfalls and
//! findings about slow answers read only those, so they work for every protocol.

mod connection;
mod connection_end;
mod departure;
mod ending;
mod interruption;
mod path_timing;
mod per_kind;
mod presentation;
mod quic_end;
mod raw;
mod timing;
mod turn;
mod unread;

use std::any::Any;
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddr};

use dyn_clone::DynClone;
use serde::{Serialize, Serializer};

pub(crate) use self::connection::{ConnectionContext, Wait};
pub(crate) use self::connection_end::{ConnectionEnd, watched_until};
pub(crate) use self::ending::{HUNG_AFTER, LEAST_TIMEOUT};
pub(crate) use self::interruption::{AnswerEnd, Cause, Interruption, OpenRequest, StaleConnection, Stop};
pub(crate) use self::path_timing::{PathTiming, Transit};
pub(crate) use self::per_kind::PerKind;
pub(crate) use self::presentation::{
    Details, Present, Presentation, TimingBasis, flow_and_frame_columns, interruption_figure, outcome_cell,
    server_columns, server_port_column, service_time_column, timing_columns,
};
pub(crate) use self::quic_end::QuicEnd;
pub(crate) use self::raw::RawTransaction;
pub(crate) use self::timing::Setup;
pub use self::timing::Timing;
pub(crate) use self::turn::{Extent, Turn};
use crate::base::json::WriteJson;
use crate::base::units::{FlowId, FrameNo, Period, TimeDelta};

/// A finished request with its answer. Either half may be absent from the capture.
pub(crate) trait Transaction: Any + Debug + DynClone + Present + WriteJson + Send + Sync {
    /// The list of the report that it belongs in.
    fn kind(&self) -> &'static TransactionKind;

    /// The figures that transactions of every protocol have.
    fn common(&self) -> Common<'_>;

    /// The request in a few words, such as "GET example.com/index.html".
    fn describe(&self) -> String;

    /// The heading over its details.
    fn title(&self) -> String {
        self.describe()
    }

    /// Its claim to a place in a list that has room for only a few.
    fn rank(&self) -> Rank;

    /// How it ended, in a word or a code.
    fn result(&self) -> String {
        self.common().outcome.name().to_owned()
    }

    /// From its start to the end of its answer, or to its failure.
    fn period(&self) -> Period {
        self.common().period()
    }

    /// Since when its client had been waiting to hear from the server, if it still was when the capture ended. The
    /// time counts from the capture's first frame. A wait that the client asked for is none.
    fn waiting_since(&self) -> Option<TimeDelta> {
        None
    }

    /// Appends the name that it shares with the server's other requests for the same thing, such as
    /// "GET example.com/users/*". It appends nothing in a protocol that has no such groups.
    fn write_endpoint(&self, _name: &mut String) {}

    /// What ended it before its answer did, if the capture shows that.
    fn interruption(&self) -> Option<&Interruption> {
        None
    }
}

dyn_clone::clone_trait_object!(Transaction);

impl dyn Transaction {
    /// The transaction as its own type, or `None` if it is of another kind.
    pub(crate) fn downcast<T: Transaction>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// One of the report's lists of transactions. Each is a static, named in the registry.
#[derive(Debug)]
pub(crate) struct TransactionKind {
    /// The list's key in JSON, and its name after `--table`.
    pub key: &'static str,
    /// The heading of its table, and the name of its tab.
    pub title: &'static str,
    /// Its table's columns, and what the UI offers for its rows.
    pub presentation: Presentation,
}

/// Kinds are statics, so each is its own identity.
impl PartialEq for TransactionKind {
    fn eq(&self, other: &TransactionKind) -> bool {
        std::ptr::eq(self, other)
    }
}

/// The figures that transactions of every protocol have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Common<'a> {
    /// The protocol's name as people write it.
    pub protocol: &'static str,
    /// The flow that carried it.
    pub flow: FlowId,
    /// The host that asked.
    pub client: IpAddr,
    /// The server's address and port.
    pub server: SocketAddr,
    /// The name by which the client asked for the server.
    pub server_name: Option<&'a str>,
    /// The frames that show the request and its answer, in order.
    pub frames: &'a [FrameNo],
    /// When its time budget starts, counted from the capture's first frame.
    pub start: TimeDelta,
    /// From the request to the end of its answer. `None` unless that is a fair sample of the server's speed.
    pub latency: Option<TimeDelta>,
    /// Where the time went. `None` for a protocol whose transactions are a single round trip.
    pub timing: Option<&'a Timing>,
    /// The wait for the first byte of the answer, where the server's share of it is known.
    pub wait: Option<Wait>,
    /// How it ended.
    pub outcome: Outcome,
}

impl Common<'_> {
    /// The frame by which lists of transactions are put in order.
    pub(crate) fn first_frame(&self) -> Option<FrameNo> {
        self.frames.first().copied()
    }

    /// The time that its budget covers.
    pub(crate) fn period(&self) -> Period {
        let length = self.timing.map(|timing| timing.total).or(self.latency);
        Period::lasting(self.start, length.unwrap_or_default())
    }
}

/// How a transaction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The server did what was asked.
    Ok,
    /// The server said that it failed.
    Error,
    /// The server said that the request was at fault, as with HTTP's 404 or DNS's NXDOMAIN.
    Rejected,
    /// The connection or stream was reset before the answer ended.
    Reset,
    /// The server closed the connection in the middle of the answer.
    Truncated,
    /// No answer came before the server closed the connection, or the client gave up.
    Unanswered,
    /// The client no longer wanted the answer.
    Cancelled,
    /// The capture ended first, or missed the answer.
    Unknown,
}

impl Outcome {
    /// The word for it in JSON and in tables.
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Ok => "ok",
            Outcome::Error => "error",
            Outcome::Rejected => "rejected",
            Outcome::Reset => "reset",
            Outcome::Truncated => "truncated",
            Outcome::Unanswered => "unanswered",
            Outcome::Cancelled => "cancelled",
            Outcome::Unknown => "unknown",
        }
    }

    /// Whether the client wanted an answer and got none that it could use, through no fault of its request.
    pub fn is_failure(self) -> bool {
        matches!(self, Outcome::Error | Outcome::Reset | Outcome::Truncated | Outcome::Unanswered)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// Which transactions a short list keeps: failures first, and then the slowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Background traffic that nobody waits for, such as a multicast query.
    Routine,
    /// It took this long.
    Took(TimeDelta),
    /// It failed.
    Failed,
    /// It failed, and took this long to.
    FailedAfter(TimeDelta),
}
