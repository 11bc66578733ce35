//! The verdict on a capture, and the sentences that say what it rests on. All outputs share them.

use serde::Serialize;

use super::{Aspect, Report, Unchecked};
use crate::base::text::{bytes, count, counted, listed};
use crate::findings::{Blame, Finding, Severity};
use crate::view::Tone;

/// How many protocols a sentence names for one reason.
const NAMED_PROTOCOLS: usize = 3;

/// How the traffic in a capture fared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Something failed.
    Failing,
    /// Nothing was seen to fail, and something was slow.
    Slow,
    /// The capture is empty, or most of it could not be checked even for loss.
    Unknown,
    /// Nothing is wrong in what could be checked.
    Healthy,
}

impl Verdict {
    /// The word with which its sentence starts.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Verdict::Failing => "Failing",
            Verdict::Slow => "Slow",
            Verdict::Unknown => "Unknown",
            Verdict::Healthy => "Healthy",
        }
    }

    pub(crate) fn tone(self) -> Tone {
        match self {
            Verdict::Failing => Tone::Bad,
            Verdict::Slow => Tone::Warning,
            Verdict::Unknown => Tone::Accent,
            Verdict::Healthy => Tone::Good,
        }
    }
}

impl Report {
    /// How the traffic fared, whatever may be said of the capture itself.
    pub fn verdict(&self) -> Verdict {
        match self.worst_finding().map(|finding| finding.severity) {
            Some(Severity::Error) => Verdict::Failing,
            Some(Severity::Warning) => Verdict::Slow,
            _ if self.checked.bytes == 0 || self.checked.other_bytes > self.checked.bytes => Verdict::Unknown,
            _ => Verdict::Healthy,
        }
    }

    /// Whether the verdict is [`Verdict::Healthy`].
    pub fn is_healthy(&self) -> bool {
        self.verdict() == Verdict::Healthy
    }

    /// The first of the most severe findings about the traffic.
    fn worst_finding(&self) -> Option<&Finding> {
        let about_traffic = self.findings.iter().filter(|finding| !finding.kind.is_about_capture());
        about_traffic.rev().max_by_key(|finding| finding.severity)
    }

    /// What follows the verdict's word, to the end of its sentence.
    pub(crate) fn verdict_reason(&self) -> String {
        match (self.verdict(), self.worst_finding()) {
            (Verdict::Failing | Verdict::Slow, Some(worst)) => {
                format!("the worst finding is \"{}\"{}.", worst.kind.title(), place(worst))
            }
            (Verdict::Healthy, Some(_)) => "nothing below cost much time.".to_owned(),
            (Verdict::Healthy, None) => "nothing is wrong in what could be checked.".to_owned(),
            _ if self.capture.packets == 0
                && self.scope.as_ref().is_some_and(|scope| scope.of_packets > 0) =>
            {
                "no packet is within this scope.".to_owned()
            }
            _ if self.capture.packets == 0 && self.flows.is_empty() => {
                "the capture has no packets.".to_owned()
            }
            _ => "most of this traffic could not be checked, even for loss.".to_owned(),
        }
    }

    /// What was checked, in a sentence. `None` if nothing was.
    pub(crate) fn checked_sentence(&self) -> Option<String> {
        let checked = &self.checked;
        let mut clauses = Vec::new();
        let reliable = [(checked.connections, "TCP connection"), (checked.quic_flows, "QUIC flow")];
        let reliable: Vec<_> = reliable
            .into_iter()
            .filter(|&(flows, _)| flows > 0)
            .map(|(flows, noun)| counted(flows, noun))
            .collect();
        if !reliable.is_empty() {
            clauses.push(format!("{} for loss and stalls", listed(&reliable, "and")));
        }
        if checked.confirmed_udp_flows > 0 {
            clauses.push(format!("{} for loss", counted(checked.confirmed_udp_flows, "UDP flow")));
        }
        if checked.unconfirmed_udp_flows > 0 {
            let flows = counted(checked.unconfirmed_udp_flows, "UDP flow");
            clauses.push(format!("{flows} for loss, but only as far as the capture point"));
        }
        let mut transactions = Vec::new();
        for (kind, &number) in checked.transactions.iter().filter(|&(_, &number)| number > 0) {
            let noun = if number == 1 { kind.presentation.singular } else { kind.presentation.plural };
            transactions.push(format!("{} {noun}", count(number)));
        }
        if !transactions.is_empty() {
            clauses.push(format!("{} for failures and delays", listed(&transactions, "and")));
        }
        if checked.has_control_messages {
            clauses.push("ICMP and ARP for errors".to_owned());
        }
        if checked.has_wifi_joins {
            clauses.push("attempts to join Wi-Fi for failures".to_owned());
        }
        (!clauses.is_empty()).then(|| format!("Checked: {}.", clauses.join("; ")))
    }

    /// A sentence for each reason that something could not be checked, largest first.
    pub(crate) fn unchecked_sentences(&self) -> Vec<String> {
        let mut groups: Vec<Vec<&Unchecked>> = Vec::new();
        for gap in &self.unchecked {
            match groups.iter_mut().find(|group| group[0].reason == gap.reason) {
                Some(group) => group.push(gap),
                None => groups.push(vec![gap]),
            }
        }
        groups.iter().map(|group| unchecked_sentence(group)).collect()
    }
}

/// Where the cause of a finding lies, as the end of a sentence. It is empty if the capture cannot tell.
fn place(finding: &Finding) -> String {
    match (finding.server, finding.blame.place()) {
        (Some(server), _) if finding.blame == Blame::Server => format!(", at {server}"),
        (_, Some(place)) => format!(", {place}"),
        (_, None) => String::new(),
    }
}

/// The sentence for gaps that have one reason.
fn unchecked_sentence(gaps: &[&Unchecked]) -> String {
    let mut protocols: Vec<_> =
        gaps.iter().take(NAMED_PROTOCOLS).map(|gap| gap.protocol.to_string()).collect();
    if gaps.len() > NAMED_PROTOCOLS {
        protocols.push(format!("{} more", gaps.len() - NAMED_PROTOCOLS));
    }
    let what = match gaps[0].what {
        Aspect::Frames => "frames of",
        Aspect::Loss => "loss in",
        Aspect::Outcomes => "outcomes in",
    };
    let size = match gaps.iter().map(|gap| gap.bytes).sum::<Option<u64>>() {
        Some(total) => format!(" ({})", bytes(total)),
        None => String::new(),
    };
    format!("Not checked: {what} {}{size}, as {}.", listed(&protocols, "and"), gaps[0].reason)
}
