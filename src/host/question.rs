//! What is asked of `/proc`, and what it answers. A question holds nothing of a packet but its addresses and ports.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::process::Process;
use crate::base::units::Timestamp;

/// The most questions that may wait, and so the most that are answered together.
pub(super) const MAX_QUESTIONS: usize = 8192;

/// The protocol of a socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Protocol {
    Tcp,
    Udp,
}

/// Asks which process holds the socket at one end of a flow. That end may well be on another host.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Question {
    pub protocol: Protocol,
    pub end: SocketAddr,
    /// The flow's other end.
    pub peer: SocketAddr,
    /// The end has shown that its port is open, by sending a SYN-ACK or a UDP datagram.
    pub is_open: bool,
    /// When the packet that raised the question was captured.
    pub seen_at: Timestamp,
}

/// The answers to a list of questions.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Answers {
    /// One for each question, in order.
    pub processes: Vec<Option<Process>>,
    /// The processor time that finding them took.
    pub cost: Duration,
}

/// Something that answers questions, which may take a while.
pub(super) trait Answerer: Send {
    fn answer(&mut self, questions: &[Question]) -> io::Result<Answers>;
}
