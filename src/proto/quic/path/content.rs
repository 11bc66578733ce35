//! What one decrypted packet holds, as far as that matters to loss and timing.

use smallvec::SmallVec;

use crate::base::units::Moment;
use crate::proto::quic::frame::{Frame, PlacedFrame, StreamId, kind};
use crate::proto::quic::number_space::Space;

/// Something whose bytes are numbered, and are sent again if they are lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Channel {
    Stream(StreamId),
    /// The handshake messages of one space.
    Crypto(Space),
}

/// A run of one channel's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub channel: Channel,
    pub start: u64,
    pub len: u32,
    pub is_fin: bool,
}

impl Piece {
    pub(crate) fn end(&self) -> u64 {
        self.start + u64::from(self.len)
    }

    pub(crate) fn overlaps(&self, other: &Piece) -> bool {
        self.channel == other.channel && self.start < other.end() && other.start < self.end()
    }
}

/// The pieces of one packet. There is seldom more than one.
pub(crate) type Pieces = SmallVec<[Piece; 1]>;

/// One packet whose frames have been read.
pub(crate) struct PacketContent {
    pub space: Space,
    pub number: u64,
    pub at: Moment,
    /// Its length as it was sent.
    pub len: usize,
    /// It is a 0-RTT packet, which the server is free to ignore.
    pub is_early: bool,
    /// `None` for a long header.
    pub spin_bit: Option<bool>,
    pub pieces: Pieces,
    /// Its sender said that flow control holds it back.
    pub is_blocked: bool,
    /// It asks the receiver to prove an address, so the connection is moving.
    pub has_path_challenge: bool,
    has_ping: bool,
    has_padding: bool,
}

impl PacketContent {
    pub(crate) fn new(space: Space, number: u64, at: Moment, len: usize, is_early: bool) -> PacketContent {
        let pieces = Pieces::new();
        PacketContent {
            space,
            number,
            at,
            len,
            is_early,
            spin_bit: None,
            pieces,
            is_blocked: false,
            has_path_challenge: false,
            has_ping: false,
            has_padding: false,
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, placed: &PlacedFrame) {
        match placed.frame {
            Frame::Stream(frame) => {
                let len = frame.data.bytes().len() as u32;
                self.pieces.push(Piece {
                    channel: Channel::Stream(frame.id),
                    start: frame.offset,
                    len,
                    is_fin: frame.is_fin,
                });
            }
            Frame::Crypto { offset, data } => {
                let len = data.bytes().len() as u32;
                self.pieces.push(Piece {
                    channel: Channel::Crypto(self.space),
                    start: offset,
                    len,
                    is_fin: false,
                });
            }
            Frame::DataBlocked => self.is_blocked = true,
            Frame::Padding => self.has_padding = true,
            _ if placed.kind == kind::PATH_CHALLENGE => self.has_path_challenge = true,
            _ => self.has_ping |= placed.kind == kind::PING,
        }
    }

    /// Whether it is padded only to test whether the path carries its size (RFC 9000 section 14.4).
    pub(crate) fn may_be_mtu_probe(&self) -> bool {
        self.has_ping && self.has_padding && self.pieces.is_empty()
    }
}
