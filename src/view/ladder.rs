//! A ladder diagram: frames as arrows between a client and a server, with time running down.

use super::CaptureId;
use crate::base::text::duration;
use crate::base::units::{FrameNo, TimeDelta};

/// Frames between a client, at the left, and a server.
#[derive(Clone, Debug)]
pub(crate) struct Ladder {
    /// What to say of the client besides its role, such as its address. It may be empty.
    pub client: String,
    /// What to say of the server besides its role. It may be empty.
    pub server: String,
    pub rungs: Vec<Rung>,
    /// The capture that its frames are in.
    pub capture: CaptureId,
}

impl Ladder {
    pub(crate) const ROLES: [&str; 2] = ["client", "server"];

    /// The headings of the two sides, the client's first: each role with what is said of it.
    pub(crate) fn headings(&self) -> [String; 2] {
        let heading = |role: &str, detail: &str| format!("{role} {detail}").trim_end().to_owned();
        let [client, server] = Ladder::ROLES;
        [heading(client, &self.client), heading(server, &self.server)]
    }
}

/// One row of a ladder.
#[derive(Clone, Debug)]
pub(crate) enum Rung {
    Arrow(Arrow),
    /// This many frames are left out here.
    Omitted(usize),
}

/// One frame on its way from one side to the other.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrow {
    /// `None` for a frame that was dropped before it reached the capture.
    pub frame: Option<FrameNo>,
    /// Counted from the first frame of what the ladder shows.
    pub time: TimeDelta,
    pub from_client: bool,
    pub label: String,
    pub kind: ArrowKind,
    /// Whether the frame carries nothing but an acknowledgment.
    pub is_bare: bool,
    /// Whether the frame never reached the other side.
    pub is_lost: bool,
    /// What the analysis says of the frame, most important first.
    pub verdicts: Vec<&'static str>,
    /// The time since the frame before, if that is long enough to be worth a remark.
    pub pause: Option<TimeDelta>,
}

impl Arrow {
    /// The remarks to put beside the arrow, most important first: its verdicts, or else the pause before it.
    pub(crate) fn remarks(&self) -> Vec<String> {
        match self.pause {
            Some(pause) if self.verdicts.is_empty() => vec![format!("{} later", duration(pause))],
            _ => self.verdicts.iter().map(|&verdict| verdict.to_owned()).collect(),
        }
    }
}

/// How much an arrow should stand out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ArrowKind {
    #[default]
    Ordinary,
    /// It opens or closes the connection.
    Control,
    /// It is a sign of trouble, as a duplicate ACK is.
    Warning,
    /// It is the trouble itself: a loss, a retransmission, a closed window, a reset or an ICMP error.
    Error,
}
