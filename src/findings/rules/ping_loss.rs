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
/// A scanner asks a silent host twice, whereas someone who measures sends at least this many.
const MIN_REQUESTS_FOR_A_WARNING: u64 = 3;
/// Routers and hosts ration ICMP, so a smaller share of losses says nothing of other traffic.
const MIN_SHARE_FOR_A_WARNING: f64 = 0.01;

/// The rule that reports `ping_loss`.
#[derive(Clone, Default)]
pub(super) struct PingLoss;

impl Rule for PingLoss {
    fn on_ping(&mut self, ping: &PingRecord, cases: &mut Cases) {
        // Hosts may ignore a request to a group (RFC 1122 section 3.2.2.6), and most do.
        let is_ignored_group = ping.is_to_group && ping.received == 0;
        if ping.lost == 0 || ping.loss_period.is_none() || ping.sent < MIN_REQUESTS || is_ignored_group {
            return;
        }
        let share = ping.lost as f64 / ping.sent as f64;
        let lost_only_first = ping.is_first_lost && ping.lost == 1 && ping.received > 0;
        let is_scan = ping.received == 0 && ping.sent < MIN_REQUESTS_FOR_A_WARNING && ping.rejected == 0;
        let is_trivial = lost_only_first || is_scan || share < MIN_SHARE_FOR_A_WARNING;
        let blame = match ping.rejected_by {
            Some(rejecter) if rejecter == ping.server => Blame::Server,
            // A host tells itself that a neighbour is unreachable when its ARP requests go unanswered.
            Some(rejecter) if rejecter != ping.client => Blame::Path,
            _ => Blame::Unknown,
        };
        let case = Case {
            severity: if is_trivial { Severity::Note } else { Severity::Warning },
            blame,
            server: Some(ping.server.into()),
            period: ping.loss_period,
            magnitude: ping.lost,
            ..Case::new(&KIND, &ping.unanswered_frames)
        };
        cases.add(case, |figures| {
            let PingRecord { client, server, .. } = *ping;
            let lost = figures.count("lost", ping.lost);
            let sent = figures.counted("sent", ping.sent, "echo request");
            let share = figures.share("loss", share);
            let mut text =
                format!("{lost} of {sent} from {client} to {server} ({share}) got no reply in the capture.");
            let advice = if let Some(rejecter) = ping.rejected_by {
                let rejected = figures.count("rejected", ping.rejected);
                text += &format!(" {rejecter} answered {rejected} of them with \"destination unreachable\".");
                "Check the routes and firewall rules of the host that sent the error."
            } else if lost_only_first {
                text += " It was the first.";
                "A host or router often drops a first packet while it asks for its neighbour's link address."
            } else {
                "Hosts may filter or ration ICMP, so check with TCP before blaming the path."
            };
            Wording { text, advice }
        });
    }
}
