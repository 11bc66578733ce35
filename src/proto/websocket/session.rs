//! What the frames of one session have shown so far.

use super::close::{self, CloseCode};
use super::frame::{CLOSE, PING, PONG};
use super::reader::{Frame, FrameReader};
use super::turns::Turns;
use super::{WebSocketTraffic, WebSocketTransaction};
use crate::base::units::Moment;
use crate::flow::Side;
use crate::proto::Turn;
use crate::proto::transaction::{
    ConnectionContext, OpenRequest, PathTiming, RawTransaction, Stop, Transaction,
};

/// The first Close frame of a session. The other side's only confirms it.
#[derive(Clone)]
pub(super) struct Close {
    pub is_from_client: bool,
    pub at: Moment,
    pub code: Option<CloseCode>,
    pub reason: Option<String>,
    /// The capture lacks a part of the frame that may have held a code.
    pub is_code_missing: bool,
    /// The sender's oldest ping that had had no pong by then.
    pub unanswered_ping: Option<Moment>,
}

/// What one side has sent.
#[derive(Clone, Default)]
pub(super) struct Sender {
    pub traffic: WebSocketTraffic,
    /// Its oldest ping since the other side's last pong.
    unanswered_ping: Option<Moment>,
}

#[derive(Clone, Default)]
pub(super) struct Session {
    /// The host that the opening request named.
    pub host: Option<String>,
    pub is_joined_late: bool,
    /// The end of the opening response, or else the first frame that was read.
    pub first: Option<Moment>,
    /// The end of the latest frame, up to the first Close.
    pub last: Option<Moment>,
    pub client: Sender,
    pub server: Sender,
    pub is_compressed: bool,
    pub close: Option<Close>,
    pub turns: Turns,
    /// Some bytes could not be split into frames, so messages may have gone uncounted.
    pub has_unread_frames: bool,
    /// The last bytes of a side are among those, so a Close may have gone unseen.
    pub may_lack_close: bool,
    /// It has no request or response, and is only where TLS notes that it carried the session, and with what alert.
    pub carrier: Turn,
}

impl Session {
    /// A session that a response opened `at` that moment.
    pub(super) fn opened(host: Option<String>, at: Moment) -> Session {
        Session { host, first: Some(at), last: Some(at), ..Session::default() }
    }

    pub(super) fn joined_late() -> Session {
        Session { is_joined_late: true, ..Session::default() }
    }

    pub(super) fn on_frame(
        &mut self,
        frame: &Frame,
        is_from_client: bool,
        server: Side,
        path: &dyn PathTiming,
    ) {
        let Frame { header, extent, .. } = frame;
        self.first.get_or_insert(extent.first);
        if self.close.is_none() {
            self.last = Some(extent.last);
        }
        let (sender, receiver) = if is_from_client {
            (&mut self.client, &mut self.server)
        } else {
            (&mut self.server, &mut self.client)
        };
        match header.opcode() {
            PING => {
                sender.traffic.pings += 1;
                sender.unanswered_ping.get_or_insert(extent.last);
            }
            // One pong may answer several pings (RFC 6455 section 5.5.3).
            PONG => receiver.unanswered_ping = None,
            CLOSE => {
                let payload = frame.payload.as_ref().map_or(&[][..], |payload| &payload.bytes);
                let code = CloseCode::of(payload);
                if is_from_client && self.close.is_none() {
                    self.turns.on_client_close(extent, path);
                }
                self.close.get_or_insert_with(|| Close {
                    is_from_client,
                    at: extent.last,
                    code,
                    reason: close::reason(payload),
                    is_code_missing: code.is_none() && header.payload_len > 0,
                    unanswered_ping: sender.unanswered_ping,
                });
            }
            _ => {
                sender.traffic.messages += u64::from(header.is_final());
                sender.traffic.bytes += header.payload_len;
                self.is_compressed |= header.is_compressed();
                if is_from_client {
                    self.turns.on_client_data(extent, path);
                } else {
                    self.turns.on_server_data(extent, server, path);
                }
            }
        }
    }

    /// No more bytes will come to `readers`. `stop` is what ended the session's stream, if its connection goes on.
    pub(super) fn on_end(&mut self, readers: &[FrameReader], stop: Option<Stop>) {
        for reader in readers {
            self.has_unread_frames |= reader.has_missed_frames;
            self.may_lack_close |= reader.has_missed_frames && reader.is_out_of_sync;
        }
        if self.close.is_none() {
            self.carrier.open = Some(Box::new(OpenRequest { stop, ..OpenRequest::default() }));
        }
    }
}

impl RawTransaction for Session {
    fn finish(self: Box<Self>, connection: &ConnectionContext) -> Box<dyn Transaction> {
        Box::new(WebSocketTransaction::new(*self, connection))
    }

    fn turn_mut(&mut self) -> Option<&mut Turn> {
        Some(&mut self.carrier)
    }

    fn server_name(&self) -> Option<&str> {
        self.host.as_deref()
    }
}
