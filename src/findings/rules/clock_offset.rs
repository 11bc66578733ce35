//! Time servers show that the capturing host's clock is wrong.

use std::net::SocketAddr;

use super::prelude::*;
use crate::base::units::{FlowId, FrameNo};
use crate::proto::ntp::NtpExchange;

pub(super) static KIND: FindingKind = FindingKind {
    name: "clock_offset",
    title: "The clock is off",
    about: About::Capture,
    severity: Severity::Note,
    blame: Blame::Capture,
    repeat_noun: "request",
};

/// A clock that is further off than this puts events in the wrong order when logs are compared.
const NOTABLE_OFFSET: TimeDelta = TimeDelta::secs(1);

/// One answer's offset, which is right to within half its delay.
#[derive(Clone)]
struct Reading {
    offset: TimeDelta,
    at_least: TimeDelta,
    server: SocketAddr,
    flow: FlowId,
    frames: Vec<FrameNo>,
}

/// The rule that reports `clock_offset`. One server may be wrong itself, so the smallest offset of all counts.
#[derive(Clone, Default)]
pub(super) struct ClockOffset {
    smallest: Option<Reading>,
}

impl Rule for ClockOffset {
    fn on_transaction(&mut self, transaction: &dyn Transaction, _: &mut Cases) {
        let Some(exchange) = transaction.downcast::<NtpExchange>() else { return };
        let Some((offset, delay)) = exchange.offset.zip(exchange.delay) else { return };
        let at_least = offset.abs() - delay / 2;
        if self.smallest.as_ref().is_none_or(|smallest| at_least < smallest.at_least) {
            let &NtpExchange { server, flow, .. } = exchange;
            self.smallest = Some(Reading { offset, at_least, server, flow, frames: exchange.frames.clone() });
        }
    }

    fn on_end(&mut self, cases: &mut Cases) {
        let Some(reading) = self.smallest.take_if(|reading| reading.at_least >= NOTABLE_OFFSET) else {
            return;
        };
        let case = Case { flow: Some(reading.flow), ..Case::new(&KIND, &reading.frames) };
        cases.add(case, |figures| Wording {
            text: format!(
                "The capturing host's clock was {} {} that of the time server {}. The capture's dates are wrong by \
                 that much if the server is right, and its durations are not affected.",
                figures.duration("offset", reading.offset.abs()),
                if reading.offset > TimeDelta::ZERO { "behind" } else { "ahead of" },
                reading.server.ip(),
            ),
            advice: "Check that host's time service (chronyc tracking, timedatectl).",
        });
    }
}
