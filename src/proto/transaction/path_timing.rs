//! What a transport knows of the wait between a request and its response.

use super::Extent;
use crate::base::units::{Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::tcp::Connection;

/// The network's part in the wait for a response.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Transit {
    /// When the last of the request was retransmitted, if it had to be.
    pub retransmitted_at: Option<Timestamp>,
    /// How long the request then took from the capture point to the server, and the answer back.
    pub network: Option<TimeDelta>,
}

/// A transport that can tell the network's time from the server's.
pub(crate) trait PathTiming {
    /// The transit of `request`, to which `server` began to respond at `answered`.
    ///
    /// `is_latest_request` says that the client has sent nothing on the connection since this request.
    fn transit(
        &self,
        server: Side,
        request: &Extent,
        answered: Timestamp,
        is_latest_request: bool,
    ) -> Transit;
}

impl PathTiming for Connection {
    /// The client's last retransmission and the server's last ACK belong only to the latest request.
    #[inline]
    fn transit(
        &self,
        server: Side,
        request: &Extent,
        answered: Timestamp,
        is_latest_request: bool,
    ) -> Transit {
        if !is_latest_request {
            return Transit { retransmitted_at: None, network: self.path().response_leg(server, answered) };
        }
        let client = self.sender(!server);
        let during_wait = |at: Moment| (request.last.time < at.time && at.time < answered).then_some(at.time);
        let retransmitted_at =
            if client.lost_at_most() > 0 { client.last_data().and_then(during_wait) } else { None };
        let sent = retransmitted_at.unwrap_or(request.last.time);
        Transit { retransmitted_at, network: self.network_share_of_wait(server, sent, answered) }
    }
}
