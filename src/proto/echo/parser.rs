//! Reads the messages of `wirelab echo`, and hands each to its run.

use super::EchoMessage;
use super::format::{HEADER_LEN, ProbeHeader, ProbeKind};
use super::run::Run;
use crate::base::units::Moment;
use crate::flow::{Pair, SegmentCounts, Side};
use crate::proto::Reply;
use crate::proto::delivery::Delivery;
use crate::proto::feedback::Feedback;
use crate::proto::numbering::Arrivals;
use crate::proto::parser::{
    Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed, Reading,
};

/// Accepts a datagram that starts with the protocol's four letters and states its own length.
pub(super) fn probe(datagram: &Datagram, _ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    let header = ProbeHeader::parse(datagram.payload)?;
    (header.len == datagram.wire_len || datagram.part == DatagramPart::FirstFragment).then(new_parser)
}

pub(super) fn new_parser() -> Box<dyn DatagramParser> {
    Box::new(EchoParser::default())
}

#[derive(Clone, Default)]
struct EchoParser {
    client: Option<Side>,
    /// A client opens a socket for each run, so a flow has only one.
    run: Option<Run>,
    arrivals: Pair<Arrivals>,
    has_tally: bool,
}

impl EchoParser {
    /// Counts a message. For an echo, it gives the probe that is answered.
    fn count(&mut self, header: ProbeHeader, datagram: &Datagram, cx: &mut DatagramContext) -> Option<Reply> {
        let Datagram { from, at, payload, .. } = *datagram;
        if header.kind == ProbeKind::Tally {
            self.has_tally = true;
            let arrived = payload.get(HEADER_LEN..)?.to_vec();
            cx.tell(!from, header.session, Feedback::Tally { first: header.number, arrived });
            return None;
        }
        if header.kind == ProbeKind::Probe && self.run.is_none() {
            cx.listen(from, header.session);
            self.run = Some(Run::new(header.session, header.number, at));
            return None;
        }
        let run = self.run.as_mut().filter(|run| run.session == header.session)?;
        match header.kind {
            ProbeKind::Probe => run.on_probe(header.number, at),
            ProbeKind::Echo | ProbeKind::Busy => return run.on_echo(header.number, at),
            ProbeKind::TallyRequest | ProbeKind::Tally => {}
        }
        None
    }
}

impl DatagramParser for EchoParser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        let Some(header) = ProbeHeader::parse(datagram.payload) else { return DatagramRole::Other };
        let is_from_client = matches!(header.kind, ProbeKind::Probe | ProbeKind::TallyRequest);
        let client = if is_from_client { datagram.from } else { !datagram.from };
        parsed.client = Some(*self.client.get_or_insert(client));

        let mut reply = None;
        if self.arrivals[datagram.from].counts(datagram) && self.client == Some(client) {
            reply = self.count(header, datagram, cx);
        }
        if datagram.part != DatagramPart::FirstFragment {
            cx.events.add_answer(reply, datagram.at.frame);
            cx.events.add_in_payload(EchoMessage { reply }, 0..datagram.payload.len());
        }
        DatagramRole::Other
    }

    fn on_feedback(&mut self, _sender: Side, id: u32, feedback: &Feedback, _at: Moment) {
        if let Feedback::Tally { first, arrived } = feedback
            && let Some(run) = self.run.as_mut().filter(|run| run.session == id)
        {
            run.on_tally(*first, arrived);
        }
    }

    fn take_new_counts(&mut self) -> SegmentCounts {
        self.run.as_mut().map(|run| run.take_new_counts()).unwrap_or_default()
    }

    fn delivery(&self, from: Side) -> Option<Delivery> {
        let run = self.run.as_ref()?;
        if self.client == Some(from) { Some(run.probe_delivery()) } else { run.echo_delivery() }
    }

    /// The flow that only fetches a tally has had its answer, and leaves nothing to check.
    fn reading(&self) -> Option<Reading> {
        self.has_tally.then_some(Reading::Transactions)
    }
}
