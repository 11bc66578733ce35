//! The capture has no packets from one end of a TCP connection, though the other end is answering it.

use super::prelude::*;
use crate::metrics::flow::{ConnectionState, TransportProtocol};

pub(super) static KIND: FindingKind = FindingKind {
    name: "one_direction",
    title: "Only one direction",
    about: About::Capture,
    severity: Severity::Warning,
    blame: Blame::Capture,
    repeat_noun: "flow",
};

/// In opening a connection, a client sends two packets: its SYN and its ACK.
const CLIENT_HANDSHAKE_PACKETS: u64 = 2;

/// The rule that reports `one_direction`.
#[derive(Clone, Default)]
pub(super) struct OneDirection;

impl Rule for OneDirection {
    fn on_direction(&mut self, direction: FlowDirection, cases: &mut Cases) {
        let FlowDirection { flow, metrics, sender, receiver } = direction;
        if metrics.volume.packets > 0 || flow.protocol != TransportProtocol::Tcp || !must_have_sent(direction)
        {
            return;
        }
        let frames = [flow.first_frame, flow.last_frame];
        let case = Case { flow: Some(flow.id), magnitude: flow.bytes(), ..Case::new(&KIND, &frames) };
        cases.add(case, |_| Wording {
            text: format!(
                "Flow {} has no packets from {sender}, though {receiver} is answering it. Figures for that \
                 direction are missing, and RTT and loss may be.",
                flow.id
            ),
            advice: "Capture on one of the two hosts: the way back takes another route, or a filter dropped it.",
        });
    }
}

/// Whether the other end's packets prove that this end sent something: they acknowledge its bytes, or they go on
/// past the handshake with no retransmission.
fn must_have_sent(direction: FlowDirection) -> bool {
    let flow = direction.flow;
    let has_acked_bytes = direction.metrics.missed_bytes.is_some_and(|bytes| bytes > 0);
    let was_established = flow.packets() > CLIENT_HANDSHAKE_PACKETS
        && matches!(flow.state, Some(ConnectionState::Open | ConnectionState::Closed));
    let has_no_retransmissions =
        flow.client_to_server.retransmissions == Some(0) && flow.server_to_client.retransmissions == Some(0);
    has_acked_bytes || (was_established && has_no_retransmissions)
}
