//! Counts a receiver's reports of congestion marks, with classic ECN (RFC 3168) or Accurate ECN (RFC 9768).

use serde::{Deserialize, Serialize};

use crate::base::units::Moment;
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::{EventCount, TimeSpan};

/// Accurate ECN uses these three header bits as a counter of marks.
const ACE_BITS: Flags = Flags::AE.union(Flags::CWR).union(Flags::ECE);

/// A receiver's reports that a router marked its data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CongestionReports {
    /// The reports. Classic ECN repeats one until the sender answers, and such a run of ACKs counts once.
    pub reports: EventCount,
    /// From the first report to the last.
    pub span: Option<TimeSpan>,
}

/// The ECN bits of one side's ACKs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct EcnFeedback {
    /// The [`ACE_BITS`] of the last ACK that could report a mark.
    last_ace: Option<Flags>,
    is_accurate_ecn: bool,
    signals: u32,
    /// Allocated at the first report.
    reports: Option<Box<CongestionReports>>,
}

impl EcnFeedback {
    /// Reads an ACK's ECN bits. Until the other side has sent data, they only negotiate ECN.
    #[inline]
    pub(crate) fn on_ack(&mut self, tcp: &Tcp, has_peer_sent_data: bool, at: Moment) {
        if tcp.has(Flags::SYN) {
            return;
        }
        // Accurate ECN's counter starts at 5, which sets AE. Classic ECN never sets that bit.
        self.is_accurate_ecn |= tcp.has(Flags::AE);
        if !has_peer_sent_data {
            return;
        }
        let ace = tcp.flags & ACE_BITS;
        let previous_ace = self.last_ace.replace(ace);
        let reports_mark = if self.is_accurate_ecn {
            previous_ace.is_some_and(|previous| previous != ace)
        } else {
            tcp.has(Flags::ECE)
        };
        if !reports_mark {
            return;
        }
        self.signals = self.signals.saturating_add(1);
        let is_repeat = !self.is_accurate_ecn && previous_ace.is_some_and(|ace| ace.contains(Flags::ECE));
        let all = self.reports.get_or_insert_default();
        if !is_repeat {
            all.reports.add(1, [at.frame]);
        }
        TimeSpan::new(at.time, at.time).add_to(&mut all.span);
    }

    /// The reports so far; `None` if there were none.
    pub(crate) fn reports(&self) -> Option<&CongestionReports> {
        self.reports.as_deref()
    }

    /// The ACKs so far that told the sender to slow down.
    pub(crate) fn signals(&self) -> u32 {
        self.signals
    }
}
