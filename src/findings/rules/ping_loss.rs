//! ICMP echo requests got no reply.

use super::prelude::*;

pub(super) static KIND: FindingKind = FindingKind {
    name: "ping_loss",
    title: "Pings lost",
    about: About::Network,
    severity: Severity::Warning,
    blame: Blame::Unknown,
    repeat_noun: "ping",
};

/// A single request with no reply is more likely a scan than a measurement.
const MIN_REQUESTS: u64 = 2;

/// The rule that reports `ping_loss`.
#[derive(Clone, Default)]
pub(super) struct PingLoss;

impl Rule for PingLoss {
    fn on_ping(&mut self, ping: &PingRecord, cases: &mut Cases) {
        if ping.lost == 0 || ping.sent < MIN_REQUESTS {
            return;
        }
        let case = Case {
            server: Some(ping.server.into()),
            magnitude: ping.lost,
            ..Case::new(&KIND, &ping.unanswered_frames)
        };
        cases.add(case, |figures| {
            let PingRecord { client, server, lost, .. } = *ping;
            figures.store("lost", Quantity::Count(lost));
            let sent = figures.counted("sent", ping.sent, "echo request");
            let share = figures.share("loss", lost as f64 / ping.sent as f64);
            Wording {
                text: format!(
                    "{lost} of {sent} from {client} to {server} ({share}) got no reply in the capture."
                ),
                advice: "Hosts may filter or ration ICMP, so check with TCP before blaming the path.",
            }
        });
    }
}
