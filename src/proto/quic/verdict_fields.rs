//! The fields of what the analysis found about a frame's QUIC packets. They have the meanings of `tcp.analysis.*`.

use super::path::Verdict;
use crate::tcp::AnalysisFlags;
use crate::walker::prelude::*;

fields! {
    VERDICT_FIELDS {
        ANALYSIS = field("quic.analysis", "QUIC analysis", Presence, "What packet numbers and ACK frames show about this frame.");
        RETRANSMISSION = field("quic.analysis.retransmission", "Resent", Presence, "Its data had been sent before, in a packet with another number.");
        SPURIOUS = field("quic.analysis.spurious_retransmission", "Needless resend", Presence, "The receiver got the earlier packet too.").set_by_later_frames();
        LOST = field("quic.analysis.dropped", "Dropped later", Presence, "The receiver's ACKs leave it out, so it was dropped after the capture point.").set_by_later_frames();
        AFTER_GAP = field("quic.analysis.lost_packet", "After a gap", Presence, "A packet with data before this one has not been seen.");
        OUT_OF_ORDER = field("quic.analysis.out_of_order", "Out of order", Presence, "A packet with a higher number came first.");
        DUPLICATED = field("quic.analysis.duplicate", "Duplicated", Presence, "A packet with this number came before.");
        WINDOW_FULL = field("quic.analysis.window_full", "Window full", Presence, "Flow control lets its sender send no more.");
        MISSING = field("quic.analysis.newly_missing", "Newly missing", Dec, "How many packets its ACK is the first to report missing.");
        IN_FLIGHT = field("quic.analysis.bytes_in_flight", "Bytes in flight", Dec, "Stream bytes that are sent and not acknowledged, as the capture point sees it.");
        RTT = field("quic.analysis.rtt", "Round trip", Seconds, "The whole path's round trip, by an ACK or else by the spin bit.");
    }
}

static FLAGS: [(AnalysisFlags, &Field); 7] = [
    (AnalysisFlags::RETRANSMISSION, &RETRANSMISSION),
    (AnalysisFlags::SPURIOUS, &SPURIOUS),
    (AnalysisFlags::LOST, &LOST),
    (AnalysisFlags::AFTER_GAP, &AFTER_GAP),
    (AnalysisFlags::OUT_OF_ORDER, &OUT_OF_ORDER),
    (AnalysisFlags::DUPLICATED, &DUPLICATED),
    (AnalysisFlags::WINDOW_FULL, &WINDOW_FULL),
];

/// Adds the fields of `verdict`, if it has any.
pub(crate) fn walk(out: &mut FieldWriter, verdict: &Verdict) {
    let has_figures =
        verdict.newly_missing > 0 || verdict.in_flight.is_some() || verdict.round_trip.is_some();
    if !out.wants("quic") || (verdict.flags.is_empty() && !has_figures) {
        return;
    }
    out.add_derived(&ANALYSIS, Value::Present);
    let mut out = out.children();
    for (_, field) in FLAGS.iter().filter(|(flag, _)| verdict.flags.contains(*flag)) {
        out.add_derived(field, Value::Present);
    }
    out.add_derived_if_some(&MISSING, Some(verdict.newly_missing).filter(|&missing| missing > 0));
    out.add_derived_if_some(&IN_FLIGHT, verdict.in_flight);
    out.add_derived_if_some(&RTT, verdict.round_trip);
}
