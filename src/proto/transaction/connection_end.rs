//! What TCP shows of a connection's end, seen from its client. [`super::ending`] judges open requests by it.

use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::tcp::{Connection, Fin, Reset, Teardown};

/// A connection that is silent for longer has more likely left the capture than hung, as when files were joined.
const LONGEST_WATCH: TimeDelta = TimeDelta::secs(15 * 60);

/// Until when a capture that went on until `now` watched a connection whose `last` frame had passed at `own_time` by
/// the connection's own clock.
pub(crate) fn watched_until(last: Moment, own_time: Timestamp, now: Timestamp) -> Moment {
    let silence = (now - last.time).at_least_zero();
    let watched = if silence > LONGEST_WATCH { TimeDelta::ZERO } else { silence };
    Moment { frame: last.frame, time: own_time + watched }
}

/// The state of a TCP connection that is closing, or whose capture has ended.
#[derive(Clone, Debug)]
pub(crate) struct ConnectionEnd {
    pub(crate) client: Side,
    pub(super) client_fin: Option<Fin>,
    pub(super) server_fin: Option<Fin>,
    pub(super) reset: Option<Reset>,
    /// How much of the client's stream the server acknowledged.
    pub(super) acked_by_server: Option<i64>,
    /// The server acknowledged all of it, other than by a reset.
    pub(super) is_request_acked: bool,
    /// The latest data from each side, including retransmissions that were needed.
    pub(super) last_client_data: Option<Moment>,
    pub(super) last_server_data: Option<Moment>,
    /// How long the connection had been idle before the client's latest message.
    pub(super) idle_before_request: TimeDelta,
    /// The capture lacks one direction, or bytes from the server that the client acknowledged last.
    pub(super) may_lack_answer: bool,
    /// The server's FIN or reset shows that it had sent more than the capture holds.
    pub(super) has_sent_unseen: bool,
    /// The server acknowledged more than the capture holds of the client's stream.
    pub(crate) may_lack_request: bool,
    /// The client has not acknowledged all that the server sent.
    pub(super) is_answer_in_flight: bool,
    /// The server's sequence numbers show that it sent at least a segment which has not reached the client.
    pub(super) is_answer_lost: bool,
    pub(super) is_client_window_closed: bool,
    pub(super) is_server_window_closed: bool,
    /// The server's last segment was full, as the last of a message seldom is.
    pub(super) was_server_sending: bool,
    /// The payload length of the client's last data.
    pub(super) last_client_len: u32,
    /// The round trip from the capture point to the server.
    pub(super) server_leg: Option<TimeDelta>,
    pub(super) rtt: TimeDelta,
    /// A proxy acknowledges data in the server's name.
    pub(super) is_proxied: bool,
    /// Until when the capture watched the connection, with its last frame. `None` while it still does.
    pub(super) watched_until: Option<Moment>,
}

impl ConnectionEnd {
    /// `client` is the side that sends the requests.
    pub(crate) fn new(
        tcp: &Connection,
        teardown: &Teardown,
        client: Side,
        watched_until: Option<Moment>,
    ) -> ConnectionEnd {
        let requests = tcp.sender(client);
        let answers = tcp.sender(!client);
        let seen_end = teardown.data_end(!client);
        let has_unseen_bytes = answers.acked_data_end() > Some(seen_end);
        // The client's FIN is then only a reply, and does not show that it left first.
        let has_missed_fin = teardown.fin(!client).is_none()
            && teardown.fin(client).is_some_and(|fin| fin.ack == seen_end + 1);
        let own_reset = teardown.reset().filter(|reset| reset.from != client && reset.forgery.is_none());
        // A FIN takes one offset, which a reset after it counts.
        let is_reset_ahead = own_reset.is_some_and(|reset| reset.seq > seen_end + 1);
        let fin_len = i64::from(teardown.fin(client).is_some());
        let received_end =
            requests.acked_data_end().max(own_reset.and_then(|reset| Some(reset.ack? - fin_len)));
        let is_two_way = teardown.has_heard_from(client) && teardown.has_heard_from(!client);
        let is_window_closed = |receiver: Side| {
            tcp.sender(!receiver).is_window_closed()
                || teardown.fin(receiver).is_some_and(|fin| fin.has_zero_window)
        };
        let last_server_len = teardown.last_len(!client);
        ConnectionEnd {
            client,
            client_fin: teardown.fin(client),
            server_fin: teardown.fin(!client),
            reset: teardown.reset(),
            acked_by_server: requests.snd_una(),
            is_request_acked: requests.in_flight() == Some(0),
            last_client_data: requests.last_data(),
            last_server_data: answers.last_data(),
            idle_before_request: teardown.idle_before_message(client),
            has_sent_unseen: is_reset_ahead || answers.fin() > Some(seen_end),
            may_lack_request: received_end > Some(teardown.data_end(client)),
            may_lack_answer: has_unseen_bytes || has_missed_fin || !is_two_way,
            is_answer_in_flight: answers.unique_bytes() > 0
                && answers.snd_una() < Some(answers.fin().unwrap_or(answers.snd_max())),
            is_answer_lost: answers.has_open_holes()
                && answers.in_flight() >= Some(answers.effective_mss().into()),
            is_client_window_closed: is_window_closed(client),
            is_server_window_closed: is_window_closed(!client),
            was_server_sending: last_server_len > 0
                && answers.mss().is_some_and(|mss| last_server_len.is_multiple_of(mss)),
            last_client_len: teardown.last_len(client),
            server_leg: tcp.path().min_response_leg(!client),
            rtt: tcp.path().rtt().unwrap_or_default(),
            is_proxied: tcp.path().is_proxied(),
            watched_until,
        }
    }

    /// Takes the steps of the capture's clock out of its times.
    pub(super) fn correct_times(&mut self, correct: impl Fn(Timestamp) -> Timestamp) {
        if let Some(fin) = &mut self.client_fin {
            fin.peer_silent_since = fin.peer_silent_since.map(&correct);
        }
        let fins = self.client_fin.iter_mut().chain(&mut self.server_fin).map(|fin| &mut fin.at);
        let others = [&mut self.last_client_data, &mut self.last_server_data, &mut self.watched_until];
        let reset = self.reset.as_mut().map(|reset| &mut reset.at);
        for moment in fins.chain(reset).chain(others.into_iter().flatten()) {
            moment.time = correct(moment.time);
        }
    }

    /// The reset that the server or a middlebox sent, if the client closed neither before it nor while it was on its
    /// way. A client that had got the reset would have sent nothing.
    pub(super) fn unwanted_reset(&self) -> Option<Reset> {
        let reset = self.reset?;
        let is_wanted = reset.from == self.client || reset.is_mutual;
        let is_unwanted = reset.forgery.is_some() || !is_wanted;
        (is_unwanted && self.client_fin.is_none()).then_some(reset)
    }

    /// The client's FIN or its own reset, whichever came first.
    pub(super) fn client_close(&self) -> Option<Moment> {
        let reset = self.reset.filter(|reset| reset.from == self.client && reset.forgery.is_none());
        earliest(self.client_fin.map(|fin| fin.at), reset.map(|reset| reset.at))
    }

    /// Whether the client closed the connection, or its own half of it, before `frame`.
    pub(crate) fn has_client_closed_before(&self, frame: FrameNo) -> bool {
        self.client_close().is_some_and(|close| close.frame < frame)
    }
}

fn earliest(first: Option<Moment>, second: Option<Moment>) -> Option<Moment> {
    first.into_iter().chain(second).min_by_key(|at| at.frame)
}
