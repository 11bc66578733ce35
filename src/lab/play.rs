//! What `lab play` and its lab say to each other while the traffic runs.

use serde::{Deserialize, Serialize};

use super::echo::EchoTransport;
use super::link::LinkDirection;
use super::settings::PathSettings;
use crate::base::units::TimeDelta;

/// A message goes out over both protocols this often.
pub(crate) const MESSAGE_INTERVAL: TimeDelta = TimeDelta::millis(25);
/// The longest that the traffic runs.
pub(crate) const TIME_LIMIT: TimeDelta = TimeDelta::secs(3600);
/// The longest line that can be sent, in bytes. It fits one packet at any MTU.
pub(crate) const MAX_LINE_BYTES: usize = 200;

/// What the user asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum PlayCommand {
    /// Changes both directions of the link.
    Change(PathSettings),
    /// Sends a line as the next message.
    Say(String),
    StartDownload,
    StopDownload,
    /// Ends the run.
    Stop,
}

/// Something that has happened, and when, counted from the start of the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PlayEvent {
    pub time: TimeDelta,
    pub what: Happening,
}

/// The kinds of event. Messages are numbered from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Happening {
    /// The next message went out over both protocols. It holds `line` if the user typed one.
    Sent { line: Option<String> },
    /// The server's program read a message.
    Arrived { transport: EchoTransport, number: usize },
    /// The client's program read its echo.
    Echoed { transport: EchoTransport, number: usize },
    /// The link dropped or corrupted a frame with a message or its echo.
    Lost { transport: EchoTransport, number: usize, direction: LinkDirection },
    /// The state of the download, while there is one.
    Download { cwnd: Option<u32>, queue_frames: u32, bytes: u64 },
    /// Something went wrong that the run can go on without.
    Trouble(String),
}

/// The caller's hold on a running `lab play`.
pub(crate) trait PlayLab {
    fn send(&mut self, command: PlayCommand);

    /// The next event that has come, without waiting for one.
    fn next_event(&mut self) -> Option<PlayEvent>;

    /// Whether the run is over, for any reason.
    fn has_ended(&self) -> bool;
}
