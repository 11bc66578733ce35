//! Detects a proxy, or a virtual machine's NAT, that acknowledges data in the server's name (RFC 3135).
//!
//! Such a proxy must reach the server before it can answer the SYN. So the handshake and the server's responses show
//! the whole path, while ACKs come far sooner. A nearby server that is slow to answer both the SYN and every request
//! fools this, and a proxy that answers the SYN itself goes unnoticed.

use serde::{Deserialize, Serialize};

use crate::base::units::TimeDelta;
use crate::flow::Side;
use crate::tcp::fraction::Fraction;

/// A handshake that was slowed only by ARP is over sooner than this.
const MIN_PROXIED_LEG: TimeDelta = TimeDelta::millis(5);
/// Waking a radio or a busy host can slow a handshake by up to this, so a response must confirm any shorter leg.
const MIN_UNCONFIRMED_LEG: TimeDelta = TimeDelta::millis(20);
/// A SYN-ACK that takes this long waited in the server's queue. It is RFC 6298's first RTO.
const MAX_PROXIED_LEG: TimeDelta = TimeDelta::secs(1);
/// An ACK this many times quicker than the SYN-ACK suggests a proxy, since no queue drains so fast.
const QUICK_ACK_RATIO: i64 = 10;
/// A response took about as long as the SYN-ACK if neither is this many times the other.
const SIMILAR_TIME_RATIO: i64 = 2;
/// A response that exceeds the leg by no more than this much of it holds too little of the server's time to matter.
const MAX_SAMPLE_EXCESS: Fraction = Fraction(1, 8);
/// A response that undercuts the leg by more than this much of it is likelier to have crossed the request on the way.
const MAX_SAMPLE_SHORTFALL: Fraction = Fraction(1, 3);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum ProxyState {
    /// The handshake was quick or was not seen, or the server itself has since responded quickly.
    #[default]
    Direct,
    /// The SYN-ACK was slow enough to have come through a proxy.
    AwaitingAck,
    /// An ACK came far sooner than the SYN-ACK did.
    Suspected,
    /// After that, a response took about as long as the SYN-ACK.
    Confirmed,
}

/// Compares the times of a server's SYN-ACK, ACKs and responses.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct ProxyDetector {
    state: ProxyState,
    server: Side,
    /// The shortest time in which the server itself has answered.
    server_leg: TimeDelta,
}

impl ProxyDetector {
    /// The leg to `host` itself, if it is a server behind a proxy.
    #[inline]
    pub(crate) fn leg(&self, host: Side) -> Option<TimeDelta> {
        let is_proxied = match self.state {
            ProxyState::Direct | ProxyState::AwaitingAck => false,
            ProxyState::Suspected => self.server_leg >= MIN_UNCONFIRMED_LEG,
            ProxyState::Confirmed => true,
        };
        (is_proxied && host == self.server).then_some(self.server_leg)
    }

    /// Notes the time from the SYN to the SYN-ACK.
    pub(crate) fn on_syn_ack(&mut self, server: Side, elapsed: TimeDelta) {
        if (MIN_PROXIED_LEG..MAX_PROXIED_LEG).contains(&elapsed) {
            *self = ProxyDetector { state: ProxyState::AwaitingAck, server, server_leg: elapsed };
        }
    }

    /// Notes the time that `host`, or its proxy, took to acknowledge data.
    #[inline]
    pub(crate) fn on_ack(&mut self, host: Side, elapsed: TimeDelta) {
        if self.state == ProxyState::AwaitingAck
            && host == self.server
            && elapsed * QUICK_ACK_RATIO < self.server_leg
        {
            self.state = ProxyState::Suspected;
        }
    }

    /// Notes the time that `host` took to respond with data. Returns it if it is a sample of the leg to a proxied
    /// server.
    pub(crate) fn on_response(&mut self, host: Side, elapsed: TimeDelta) -> Option<TimeDelta> {
        if host != self.server || self.state == ProxyState::Direct {
            return None;
        }
        let leg = self.server_leg;
        if elapsed * SIMILAR_TIME_RATIO < leg {
            // The server is near after all. But behind a confirmed proxy, this is a message that crossed the request:
            // the proxy's ACK number makes it look like a response.
            if self.state != ProxyState::Confirmed {
                self.state = ProxyState::Direct;
            }
            return None;
        }
        if self.state == ProxyState::Suspected && elapsed < leg * SIMILAR_TIME_RATIO {
            self.state = ProxyState::Confirmed;
        }
        let believable = leg - MAX_SAMPLE_SHORTFALL.of(leg)..=leg + MAX_SAMPLE_EXCESS.of(leg);
        if self.state != ProxyState::Confirmed || !believable.contains(&elapsed) {
            return None;
        }
        self.server_leg = leg.min(elapsed);
        Some(elapsed)
    }
}
