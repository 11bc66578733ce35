//! Matches what the echo client reads to the messages that it sent.

use std::io::{self, ErrorKind};

use super::{EchoMessage, EchoRun, EchoTransport};
use crate::base::units::TimeDelta;
use crate::proto::echo::format::{Deframer, ProbeHeader, ProbeKind};

/// A run records at most one read for this many bytes sent, plus two for each message. An honest server causes far
/// fewer, and one that trickles its replies must not be able to fill our memory.
const BYTES_PER_RECORDED_READ: usize = 100;

/// Records the replies of one run.
pub(crate) struct ReplyTracker {
    /// The id in this run's messages. Replies with another are ignored.
    session: u32,
    max_reads_per_message: usize,
    /// Only TCP needs this, since each UDP datagram is one message.
    deframer: Deframer,
    answered: usize,
    /// The highest message number that has been answered.
    highest_answered: u32,
    slowest_rtt: TimeDelta,
}

impl ReplyTracker {
    pub(crate) fn new(session: u32, message_len: usize) -> ReplyTracker {
        ReplyTracker {
            session,
            max_reads_per_message: message_len / BYTES_PER_RECORDED_READ + 2,
            deframer: Deframer::default(),
            answered: 0,
            highest_answered: 0,
            slowest_rtt: TimeDelta::ZERO,
        }
    }

    /// How many messages have had a reply.
    pub(crate) fn answered(&self) -> usize {
        self.answered
    }

    pub(crate) fn slowest_rtt(&self) -> TimeDelta {
        self.slowest_rtt
    }

    /// Records in `run` the `bytes` that one read returned at `time`. An error means that the run cannot go on.
    pub(crate) fn on_read(&mut self, run: &mut EchoRun, time: TimeDelta, bytes: &[u8]) -> io::Result<()> {
        let answered_before = self.answered;
        for header in self.parse(run.transport, bytes)? {
            if header.session != self.session {
                continue;
            }
            if header.kind == ProbeKind::Busy {
                return Err(io::Error::other("the server has too many clients; try again in 30 s"));
            }
            if header.kind == ProbeKind::Echo
                && let Some(message) = run.messages.get_mut(header.number as usize)
            {
                self.on_echo(header.number, message, time);
            }
        }
        // Every TCP read brings part of a reply. A UDP read counts only if it is a message's first reply.
        let is_useful = run.transport == EchoTransport::Tcp || self.answered > answered_before;
        let has_room = run.reads.len() < run.messages.len() * self.max_reads_per_message;
        if is_useful && has_room {
            run.reads.push((time, bytes.len() as u32));
        }
        Ok(())
    }

    /// The headers of the messages that one read completes.
    fn parse(&mut self, transport: EchoTransport, bytes: &[u8]) -> io::Result<Vec<ProbeHeader>> {
        match transport {
            EchoTransport::Udp => Ok(ProbeHeader::parse(bytes).into_iter().collect()),
            EchoTransport::Tcp if bytes.is_empty() => Err(ErrorKind::UnexpectedEof.into()),
            EchoTransport::Tcp => {
                self.deframer.feed(bytes).ok_or_else(|| io::Error::other("that is not a wirelab echo server"))
            }
        }
    }

    fn on_echo(&mut self, number: u32, message: &mut EchoMessage, time: TimeDelta) {
        if message.replied.is_some() {
            message.duplicates = message.duplicates.saturating_add(1);
            return;
        }
        message.replied = Some(time);
        message.reached_server = Some(true);
        message.reordered = number < self.highest_answered;
        self.answered += 1;
        self.highest_answered = self.highest_answered.max(number);
        self.slowest_rtt = self.slowest_rtt.max(time - message.sent);
    }
}
