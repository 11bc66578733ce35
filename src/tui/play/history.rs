//! What has become of each message, and of the download, so far.

use std::collections::VecDeque;
use std::ops::Range;

use crate::base::units::TimeDelta;
use crate::lab::echo::EchoTransport;
use crate::lab::link::LinkDirection;
use crate::lab::play::{Happening, PlayEvent};

/// The charts show this much of the past.
const WINDOW: TimeDelta = TimeDelta::secs(8);

/// The trip of one message over one protocol. Its times count from when it was sent.
#[derive(Clone, Copy, Default)]
pub(super) struct Trip {
    pub arrived_after: Option<TimeDelta>,
    pub echoed_after: Option<TimeDelta>,
    /// How often the link lost it on the way to the server.
    pub losses_there: u32,
    /// How often the link lost its echo.
    pub losses_back: u32,
}

impl Trip {
    /// Whether it has had no echo, and the link has lost it. For UDP that is final.
    pub(super) fn is_lost(&self) -> bool {
        self.echoed_after.is_none() && self.losses_there + self.losses_back > 0
    }
}

/// One message, which went over both protocols.
pub(super) struct Message {
    pub sent: TimeDelta,
    /// Indexed by [`EchoTransport`].
    trips: [Trip; 2],
}

impl Message {
    pub(super) fn trip(&self, transport: EchoTransport) -> &Trip {
        &self.trips[transport as usize]
    }
}

/// The counts of one protocol.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub echoed: u64,
    /// Messages that the link lost at least once, either way.
    pub hit: u64,
    /// Echoes that came after that of a later message.
    pub reordered: u64,
    highest_echoed: usize,
}

/// The download at one time.
#[derive(Clone, Copy)]
pub(super) struct DownloadSample {
    pub time: TimeDelta,
    pub cwnd: Option<u32>,
    pub queue_frames: u32,
    pub bytes: u64,
}

/// Everything that the lab has told.
#[derive(Default)]
pub(super) struct History {
    /// The time of the latest event.
    pub now: TimeDelta,
    /// By their numbers.
    pub messages: Vec<Message>,
    /// Each line that the user typed, with the number of its message.
    pub typed: Vec<(usize, String)>,
    /// Indexed by [`EchoTransport`].
    tallies: [Tally; 2],
    /// Those within the window.
    pub download: VecDeque<DownloadSample>,
    pub trouble: Option<String>,
}

impl History {
    pub(super) fn add(&mut self, PlayEvent { time, what }: PlayEvent) {
        self.now = self.now.max(time);
        match what {
            Happening::Sent { line } => {
                self.typed.extend(line.map(|line| (self.messages.len(), line)));
                self.messages.push(Message { sent: time, trips: Default::default() });
            }
            Happening::Arrived { transport, number } => {
                let Some(message) = self.messages.get_mut(number) else { return };
                message.trips[transport as usize].arrived_after.get_or_insert(time - message.sent);
            }
            Happening::Echoed { transport, number } => self.on_echo(transport, number, time),
            Happening::Lost { transport, number, direction } => self.on_loss(transport, number, direction),
            Happening::Download { cwnd, queue_frames, bytes } => {
                self.download.push_back(DownloadSample { time, cwnd, queue_frames, bytes });
            }
            Happening::Trouble(trouble) => self.trouble = Some(trouble),
        }
        let window_start = self.window().start;
        while self.download.pop_front_if(|sample| sample.time < window_start).is_some() {}
    }

    fn on_echo(&mut self, transport: EchoTransport, number: usize, time: TimeDelta) {
        let Some(message) = self.messages.get_mut(number) else { return };
        let trip = &mut message.trips[transport as usize];
        if trip.echoed_after.is_some() {
            return;
        }
        trip.echoed_after = Some(time - message.sent);
        let tally = &mut self.tallies[transport as usize];
        tally.echoed += 1;
        tally.reordered += u64::from(number < tally.highest_echoed);
        tally.highest_echoed = tally.highest_echoed.max(number);
    }

    fn on_loss(&mut self, transport: EchoTransport, number: usize, direction: LinkDirection) {
        let Some(message) = self.messages.get_mut(number) else { return };
        let trip = &mut message.trips[transport as usize];
        // What is lost after it got through was a needless copy.
        let losses = match direction {
            LinkDirection::Up if trip.arrived_after.is_none() => &mut trip.losses_there,
            LinkDirection::Down if trip.echoed_after.is_none() => &mut trip.losses_back,
            _ => return,
        };
        *losses += 1;
        if trip.losses_there + trip.losses_back == 1 {
            self.tallies[transport as usize].hit += 1;
        }
    }

    pub(super) fn tally(&self, transport: EchoTransport) -> Tally {
        self.tallies[transport as usize]
    }

    /// The times that the charts show.
    pub(super) fn window(&self) -> Range<TimeDelta> {
        let end = self.now.max(WINDOW);
        end - WINDOW..end
    }

    /// The messages that were sent within the window.
    pub(super) fn recent_messages(&self) -> &[Message] {
        let start = self.window().start;
        &self.messages[self.messages.partition_point(|message| message.sent < start)..]
    }

    /// The messages whose echoes TCP still owes. It delivers in order, so they are the last ones.
    pub(super) fn owed_by_tcp(&self) -> &[Message] {
        self.messages.get(self.tally(EchoTransport::Tcp).echoed as usize..).unwrap_or_default()
    }

    /// The download's goodput over its last second, in bits a second.
    pub(super) fn download_rate(&self) -> Option<f64> {
        let last = self.download.back()?;
        // A new download counts its bytes from zero.
        let is_recent = |sample: &&DownloadSample| {
            last.time - sample.time <= TimeDelta::secs(1) && sample.bytes <= last.bytes
        };
        let first = self.download.iter().rev().take_while(is_recent).last()?;
        (last.time - first.time).bits_per_sec(last.bytes - first.bytes)
    }
}
