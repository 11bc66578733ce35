//! Decides whether a flow is an iperf3 test, and measures what each side sends.
//!
//! The opening datagram and its reply prove a test. In a capture that starts later, the counters must run on for
//! several packets while the times in them keep pace with the capture's clock.

use super::Iperf3Message;
use super::header::{Header, is_greeting};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::{Pair, SegmentCounts, Side};
use crate::proto::AppProtocol;
use crate::proto::delivery::{Cargo, Delivery, Nearness};
use crate::proto::feedback::Feedback;
use crate::proto::numbering::{Arrival, Arrivals, JitterMeter, Reports, Sequence};
use crate::proto::parser::{Datagram, DatagramContext, DatagramParser, DatagramPart, DatagramRole, Parsed};

const PORT: u16 = 5201;
/// How many packets must each have the counter after the one before, to prove a test that was joined late.
const STEPS_TO_PROVE: u32 = 4;
/// Off iperf3's own port, the two clocks must also agree within a factor of two over at least this long.
const TIME_TO_PROVE: TimeDelta = TimeDelta::millis(100);
/// More packets a second than a link of 100 Gbit/s carries. A counter that leaps faster than this is damaged.
const FASTEST_RATE: f64 = 2e8;
/// Packets that are sent in one burst may have the same time.
const LEAST_LEAP_TIME: TimeDelta = TimeDelta::micros(100);
/// If the first packet after the opening has a higher counter, the two are not of one test.
const MAX_FIRST_COUNTER: i64 = 1000;
/// Only a datagram that is too long for Ethernet can be a batch of several.
const MAX_UNBATCHED_LEN: usize = 1472;

/// Starts a parser, which has yet to prove itself, for a datagram that could be iperf3's.
pub(super) fn probe(datagram: &Datagram, _ports: [u16; 2]) -> Option<Box<dyn DatagramParser>> {
    could_be_iperf3(datagram).then(new_parser)
}

pub(super) fn new_parser() -> Box<dyn DatagramParser> {
    Box::new(Iperf3Parser::default())
}

#[inline]
fn could_be_iperf3(datagram: &Datagram) -> bool {
    Header::parse(datagram.payload).is_some() || is_greeting(datagram.payload, datagram.wire_len)
}

/// When a packet was sent, on the sender's clock, and when it arrived, on the capture's.
#[derive(Clone, Copy)]
struct Times {
    sent: Timestamp,
    arrived: Timestamp,
}

/// The test data that one side sends.
#[derive(Clone)]
struct Stream {
    sequence: Sequence,
    jitter: JitterMeter,
    first: Times,
    last: Times,
    /// How many packets had the counter after the highest.
    steps: u32,
    reports: Reports,
}

impl Stream {
    /// `is_from_start` says that the capture holds the test's opening, so that it should hold its first packet too.
    fn new(header: &Header, at: Moment, is_from_start: bool) -> Stream {
        let times = Times { sent: header.sent, arrived: at.time };
        let mut sequence = Sequence::new(header.counter, at.time);
        if is_from_start && header.counter <= MAX_FIRST_COUNTER {
            sequence.expect_from(1, at);
        }
        Stream {
            sequence,
            jitter: JitterMeter::default(),
            first: times,
            last: times,
            steps: 0,
            reports: Reports::default(),
        }
    }

    fn on_packet(&mut self, header: &Header, at: Moment) {
        let ahead = header.counter - self.sequence.highest();
        let sent_apart = header.sent - self.last.sent;
        if ahead == 1 {
            self.steps = self.steps.saturating_add(1);
        } else if ahead <= 0 && sent_apart > TimeDelta::secs(1) && !self.sequence.is_missing(header.counter) {
            // An old counter with a new time starts another test between the same ports.
            self.sequence.restart(header.counter, at.time);
            self.last = Times { sent: header.sent, arrived: at.time };
            return;
        } else if ahead.abs() as f64 > FASTEST_RATE * sent_apart.abs().max(LEAST_LEAP_TIME).as_secs() {
            return;
        }
        if self.sequence.on_packet(header.counter, at) != Arrival::Duplicate {
            self.jitter.add(at.time - self.last.arrived - sent_apart, at);
            self.last = Times { sent: header.sent, arrived: at.time };
        }
    }

    fn proves_test(&self, is_on_port: bool) -> bool {
        let sending = self.last.sent - self.first.sent;
        let arriving = self.last.arrived - self.first.arrived;
        let keeps_pace = arriving >= TIME_TO_PROVE && (arriving / 2..=arriving * 2).contains(&sending);
        self.steps >= STEPS_TO_PROVE && sending > TimeDelta::ZERO && (is_on_port || keeps_pace)
    }
}

/// The last packets of a test, of which the receiver got none.
#[derive(Clone, Copy)]
struct LostTail {
    /// The counter of the last packet that it got, and of the last that was sent while it counted.
    received: i64,
    sent: i64,
    /// The frame with the results that show it.
    frame: FrameNo,
}

impl LostTail {
    /// Adds it to a `delivery` that has the counts of `sequence`, if the capture has any of the test's packets.
    fn add_to(self, delivery: &mut Delivery, sequence: Option<&Sequence>) {
        let seen = sequence.map_or(0, Sequence::highest);
        if seen < self.sent {
            delivery.sent += self.sent.abs_diff(seen);
            delivery.lost_before.add(self.sent.abs_diff(seen.max(self.received)), [self.frame]);
        }
        if let Some(sequence) = sequence.filter(|_| seen > self.received) {
            let last = seen.min(self.sent);
            let gaps = sequence.missing_up_to(last).saturating_sub(sequence.missing_up_to(self.received));
            let first = self.received.max(sequence.lowest() - 1).min(last);
            let passed = last.abs_diff(first).saturating_sub(gaps);
            // A few packets after a long gap came when the receiver had stopped counting.
            if passed > gaps {
                delivery.lost_after.add(passed, [self.frame]);
            }
        }
        delivery.longest_run = delivery.longest_run.max(self.sent.abs_diff(self.received));
        delivery.loss_span = None;
        delivery.is_confirmed = true;
    }
}

#[derive(Clone, Default)]
struct Iperf3Parser {
    /// The side that sent the first greeting.
    greeter: Option<Side>,
    streams: Pair<Option<Box<Stream>>>,
    arrivals: Pair<Arrivals>,
    /// For each sender, what the control connection has shown.
    lost_tails: Pair<Option<LostTail>>,
    receivers: Pair<Nearness>,
    /// The length of a large datagram that was no batch, so that others of that length need not be searched.
    unbatched_len: usize,
}

impl Iperf3Parser {
    fn on_greeting(&mut self, from: Side, is_on_port: bool, parsed: &mut Parsed) {
        let client = *self.greeter.get_or_insert(from);
        if from != client {
            parsed.identify(AppProtocol::Iperf3, client);
        } else if is_on_port {
            parsed.protocol = Some(AppProtocol::Iperf3);
        }
    }

    /// Counts the datagram that starts with `header`, and any others that offload has joined to it.
    fn on_data(&mut self, header: &Header, datagram: &Datagram) {
        let Datagram { from, at, payload, wire_len, .. } = *datagram;
        let stream = match &mut self.streams[from] {
            Some(stream) => {
                stream.on_packet(header, at);
                stream
            }
            empty => empty.insert(Box::new(Stream::new(header, at, self.greeter.is_some()))),
        };
        if wire_len <= MAX_UNBATCHED_LEN || wire_len == self.unbatched_len {
            return;
        }
        let Some(len) = header.batched_len(payload) else {
            self.unbatched_len = wire_len;
            return;
        };
        for later in payload.chunks(len).skip(1).map_while(Header::parse) {
            stream.on_packet(&later, at);
        }
    }
}

impl DatagramParser for Iperf3Parser {
    fn on_datagram(
        &mut self,
        datagram: &Datagram,
        cx: &mut DatagramContext,
        parsed: &mut Parsed,
    ) -> DatagramRole {
        let counts = self.arrivals[datagram.from].counts(datagram);
        let is_on_port = cx.ends.0.iter().any(|end| end.port() == PORT);
        if is_greeting(datagram.payload, datagram.wire_len) {
            self.on_greeting(datagram.from, is_on_port, parsed);
            // The path may drop every packet of the test, and the results then tell of it.
            if self.greeter == Some(!datagram.from) {
                for sender in Side::BOTH {
                    cx.listen(sender, cx.ends[datagram.from].port().into());
                }
            }
        } else if let Some(header) = Header::parse(datagram.payload) {
            if counts {
                if let (Some(client), None) = (self.greeter, &self.streams[datagram.from]) {
                    cx.listen(datagram.from, cx.ends[!client].port().into());
                }
                self.on_data(&header, datagram);
            }
            if parsed.protocol.is_none()
                && self.streams[datagram.from].as_ref().is_some_and(|stream| stream.proves_test(is_on_port))
            {
                parsed.protocol = Some(AppProtocol::Iperf3);
            }
        } else {
            return DatagramRole::Other;
        }
        if parsed.protocol.is_some() && datagram.part != DatagramPart::FirstFragment {
            cx.events.add_in_payload(Iperf3Message, 0..datagram.payload.len());
        }
        DatagramRole::Other
    }

    fn is_disproved_by(&self, datagram: &Datagram) -> bool {
        !could_be_iperf3(datagram)
    }

    fn on_feedback(&mut self, sender: Side, _id: u32, feedback: &Feedback, at: Moment) {
        match *feedback {
            Feedback::Result { highest, lost, receiver } => {
                self.receivers[sender] = receiver;
                if let Some(stream) = &mut self.streams[sender] {
                    stream.reports.on_result(highest, lost, at, &stream.sequence);
                }
            }
            Feedback::CutOff { highest, sent, receiver } => {
                self.receivers[sender] = receiver;
                self.lost_tails[sender] = Some(LostTail { received: highest, sent, frame: at.frame });
            }
            _ => {}
        }
    }

    fn take_new_counts(&mut self) -> SegmentCounts {
        self.streams.0.iter_mut().flatten().map(|stream| stream.sequence.take_new_counts()).sum()
    }

    fn delivery(&self, from: Side) -> Option<Delivery> {
        let stream = self.streams[from].as_deref();
        let lost_tail = self.lost_tails[from];
        if stream.is_none() && lost_tail.is_none() {
            return None;
        }
        let mut delivery = Delivery::default();
        if let Some(stream) = stream {
            delivery = stream.sequence.delivery();
            stream.reports.correct(&mut delivery, &stream.sequence);
            delivery.jitter = stream.jitter.jitter();
        }
        if let Some(tail) = lost_tail {
            tail.add_to(&mut delivery, stream.map(|stream| &stream.sequence));
        }
        Some(Delivery {
            noun: "iperf3 packet",
            cargo: Cargo::TimedTest,
            receiver: self.receivers[from],
            ..delivery
        })
    }
}
