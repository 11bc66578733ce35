//! Pairs the requests in an NTP flow with their answers.

use super::NtpMessage;
use super::packet::{self, HEADER_LEN, MODE_CLIENT, MODE_CONTROL, MODE_SERVER, TimePacket};
use super::transaction::{RawExchange, Seen};
use crate::base::limits::PENDING_NTP_REQUESTS;
use crate::flow::Side;
use crate::proto::Reply;
use crate::proto::parser::{
    Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed, Reading,
};

const PORT: u16 = 123;
/// The header of the private mode, which is the shortest.
const SHORTEST_HEADER: usize = 8;

/// Accepts a datagram on NTP's port that is long enough for the header of its mode.
pub(super) fn probe(datagram: &Datagram, ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    if !ports.contains(&PORT) {
        return None;
    }
    let mode = packet::mode(*datagram.payload.first()?);
    let least_len = if mode >= MODE_CONTROL { SHORTEST_HEADER } else { HEADER_LEN };
    (datagram.wire_len >= least_len).then(new_parser)
}

pub(super) fn new_parser() -> Box<dyn DatagramParser> {
    Box::new(NtpParser::default())
}

#[derive(Clone, Default)]
struct NtpParser {
    /// The requests that have no answer so far, oldest first, each with its sender.
    pending: Vec<(Side, RawExchange)>,
    /// It has read a client's request or a server's answer. The other modes are not paired.
    has_exchanges: bool,
}

impl NtpParser {
    fn on_request(&mut self, request: Seen, from: Side, cx: &DatagramContext, parsed: &mut Parsed) {
        if self.pending.len() >= PENDING_NTP_REQUESTS {
            let (_, oldest) = self.pending.remove(0);
            parsed.transactions.push(Box::new(oldest));
        }
        self.pending.push((from, RawExchange::new(cx.ends[from], cx.ends[!from], Some(request), None)));
    }

    /// Reports an answer, and gives its request if the capture has it.
    fn on_answer(
        &mut self,
        answer: Seen,
        from: Side,
        cx: &DatagramContext,
        parsed: &mut Parsed,
    ) -> Option<Reply> {
        // Some simple clients put the same timestamp in every request, and then the latest is meant.
        let index =
            self.pending.iter().rposition(|(client, open)| *client != from && open.is_answered_by(&answer));
        let request = index.and_then(|index| self.pending.remove(index).1.request);
        parsed.transactions.push(Box::new(RawExchange::new(
            cx.ends[!from],
            cx.ends[from],
            request,
            Some(answer),
        )));
        Some(Reply::new(request?.at, answer.at))
    }
}

impl DatagramParser for NtpParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        if datagram.part == DatagramPart::FirstFragment || datagram.payload.is_empty() {
            return DatagramRole::Other;
        }
        let Datagram { from, at, .. } = *datagram;
        let mut reply = None;
        match TimePacket::parse(datagram.payload) {
            _ if datagram.is_copy => {}
            Some(packet @ TimePacket { mode: MODE_CLIENT, .. }) => {
                parsed.client.get_or_insert(from);
                self.has_exchanges = true;
                self.on_request(Seen { packet, at }, from, cx, parsed);
            }
            Some(packet @ TimePacket { mode: MODE_SERVER, .. }) => {
                parsed.client.get_or_insert(!from);
                self.has_exchanges = true;
                reply = self.on_answer(Seen { packet, at }, from, cx, parsed);
            }
            _ => {}
        }
        cx.events.add_answer(reply, at.frame);
        cx.events.add_in_payload(NtpMessage { reply }, 0..datagram.payload.len());
        // A client polls from the same port for as long as it runs, so an answer does not end the flow.
        DatagramRole::Other
    }

    fn on_close(&mut self, parsed: &mut Parsed) {
        for (_, unanswered) in self.pending.drain(..) {
            parsed.transactions.push(Box::new(unanswered));
        }
    }

    fn reading(&self) -> Option<Reading> {
        self.has_exchanges.then_some(Reading::Transactions)
    }
}
