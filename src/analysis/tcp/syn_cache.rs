//! Saves memory on connections that have only sent a SYN, as a server's SYN cache does (RFC 4987 section 3.5).
//!
//! A flood or a scan can open a million such connections, and the full state of each would fill memory. Only the SYN is
//! kept instead. The state is rebuilt from it when it is needed, so no figure depends on whether it was cached.

use super::TcpFlow;
use crate::base::units::Moment;
use crate::decode::Ip;
use crate::decode::tcp::{Flags, Tcp};
use crate::flow::Side;
use crate::proto::dns::Resolution;
use crate::tcp::Arrival;

/// SYNs are cached only while at least this many flows are open. For fewer, the saving is not worth the rebuilding.
pub(crate) const MIN_FLOWS_TO_CACHE: usize = 16_384;

/// All that is needed to rebuild the state of a connection whose only packet is a SYN.
#[derive(Clone)]
pub(crate) struct CachedSyn {
    ip: Ip,
    tcp: Tcp<'static>,
    at: Moment,
    interface: u32,
    named_capture_host: Option<Side>,
    /// The DNS lookup that gave the server's address.
    lookup: Option<Box<Resolution>>,
}

impl CachedSyn {
    /// Caches `arrival`, which must be the only segment that `state` has had; `None` unless it is a SYN without data.
    pub(crate) fn new(arrival: &Arrival, interface: u32, state: &TcpFlow) -> Option<CachedSyn> {
        let &Arrival { ip, tcp, at, .. } = arrival;
        let is_plain_syn = tcp.has(Flags::SYN) && !tcp.has(Flags::ACK | Flags::RST | Flags::FIN);
        if !is_plain_syn || tcp.payload_len > 0 {
            return None;
        }
        Some(CachedSyn {
            ip: *ip,
            tcp: tcp.without_payload(),
            at,
            interface,
            named_capture_host: state.named_capture_host,
            lookup: state.dns_wait.clone(),
        })
    }

    /// Rebuilds the connection's state by analyzing the SYN again.
    pub(crate) fn into_state(self) -> Box<TcpFlow> {
        let mut state = Box::new(TcpFlow {
            dns_wait: self.lookup,
            named_capture_host: self.named_capture_host,
            ..TcpFlow::default()
        });
        let arrival = Arrival {
            from: Side::First,
            ip: &self.ip,
            tcp: &self.tcp,
            at: self.at,
            repeat_after: None,
            is_link_retry: false,
        };
        state.clock.on_segment(&arrival, self.interface);
        // A first segment has no earlier frames to revise.
        let mut revisions = Vec::new();
        state.connection.on_segment(&arrival, &state.clock, &mut revisions);
        state.start_streams();
        state
    }
}
