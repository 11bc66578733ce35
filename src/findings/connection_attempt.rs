//! The start of a flow that did not open cleanly, as the rules about reaching a server see it.

use super::FindingKind;
use super::case::Case;
use crate::base::units::{FrameNo, Moment, TimeDelta};
use crate::decode::icmp::IcmpKind;
use crate::metrics::flow::{FlowEvents, FlowRecord, IcmpError};

/// A client's attempt to reach a server over TCP or UDP.
pub(super) struct ConnectionAttempt<'a> {
    pub flow: &'a FlowRecord,
    pub events: &'a FlowEvents,
    /// The ICMP "destination unreachable" error that came back in place of any packet from the server.
    pub rejection: Option<IcmpError>,
}

impl<'a> ConnectionAttempt<'a> {
    /// `None` for a flow in which nothing unusual happened, and for a traceroute probe, which is meant to fail.
    #[inline]
    pub(crate) fn of(flow: &'a FlowRecord) -> Option<ConnectionAttempt<'a>> {
        let events = flow.events.as_deref()?;
        if events.is_probe {
            return None;
        }
        let rejection = events.icmp_error.filter(|error| {
            error.about_client
                && matches!(error.meaning, IcmpKind::PortUnreachable | IcmpKind::Unreachable)
                && flow.server_to_client.volume.packets == 0
        });
        Some(ConnectionAttempt { flow, events, rejection })
    }

    /// The frames of the handshake, and any ICMP rejection with the packet that drew it.
    pub(crate) fn frames(&self) -> Vec<FrameNo> {
        let handshake =
            self.events.syns.iter().chain(&self.events.syn_acks).chain(&self.events.handshake_end);
        let mut frames: Vec<FrameNo> = handshake.map(|moment| moment.frame).collect();
        if let Some(error) = self.rejection {
            frames.extend([self.flow.first_frame, error.at.frame]);
        }
        frames
    }

    /// A case in this flow, which is grouped with others at the same server.
    pub(crate) fn case<'f>(&self, kind: &'static FindingKind, frames: &'f [FrameNo]) -> Case<'f> {
        Case::in_flow(kind, self.flow, frames)
    }

    /// The time from the first SYN to the last, if the SYN was retransmitted.
    pub(crate) fn syn_retry_time(&self) -> Option<TimeDelta> {
        retry_time(&self.events.syns)
    }

    /// The time from the first SYN-ACK to the last, if the SYN-ACK was retransmitted.
    pub(crate) fn syn_ack_retry_time(&self) -> Option<TimeDelta> {
        retry_time(&self.events.syn_acks)
    }
}

fn retry_time(tries: &[Moment]) -> Option<TimeDelta> {
    match tries {
        [first, .., last] => Some(last.time - first.time),
        _ => None,
    }
}
