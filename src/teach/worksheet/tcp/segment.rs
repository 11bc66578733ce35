//! What the questions on TCP need to know of each segment.

use std::fmt;
use std::ops::Not;

use crate::base::units::{FrameNo, TimeDelta};
use crate::decode::Transport;
use crate::decode::tcp::Flags;
use crate::fields::{AnnotatedFrame, whole_datagram};
use crate::metrics::flow::FlowRecord;
use crate::tcp::AnalysisFlags;

/// Segments with these flags carry bytes, but are neither a first transmission nor a retransmission.
const NOT_TRANSMISSIONS: AnalysisFlags =
    AnalysisFlags::KEEP_ALIVE.union(AnalysisFlags::WINDOW_PROBE).union(AnalysisFlags::DUPLICATED);

/// The client or the server of a connection. It displays as that word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Party {
    Client,
    Server,
}

impl Not for Party {
    type Output = Party;

    /// The other end of the connection.
    fn not(self) -> Party {
        match self {
            Party::Client => Party::Server,
            Party::Server => Party::Client,
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Party::Client => "client",
            Party::Server => "server",
        })
    }
}

/// A segment's header and annotations, without its payload.
#[derive(Clone, Copy, Debug)]
pub(super) struct SegmentSummary {
    pub frame: FrameNo,
    /// The time since the capture's first frame.
    pub time: TimeDelta,
    pub from: Party,
    flags: Flags,
    pub analysis_flags: AnalysisFlags,
    /// The sequence number as the header has it.
    pub raw_seq: u32,
    /// The acknowledgment number as the header has it.
    pub raw_ack: u32,
    /// The relative sequence number of its first byte of data.
    pub data_start: i64,
    pub payload_len: u32,
    /// The relative acknowledgment number, if the segment has one.
    pub ack: Option<i64>,
    /// The window as the header has it, before scaling.
    pub window_field: u16,
    /// The window scale's shift count. `None` if the capture missed the handshake.
    pub window_shift: Option<u8>,
    /// A snap length cut some of its options off.
    pub are_options_cut: bool,
}

impl SegmentSummary {
    /// Reads a frame of `flow`. `None` if it is not a TCP segment, or is the capture's copy of another frame.
    pub(crate) fn of(view: AnnotatedFrame, flow: &FlowRecord) -> Option<SegmentSummary> {
        if view.annotations.copy_of.is_some() {
            return None;
        }
        let annotations = view.annotations.tcp?;
        let packet = view.decode();
        let transport = whole_datagram(view, &packet).map_or(packet.transport, |whole| whole.transport);
        let Some(Transport::Tcp(tcp)) = transport else { return None };
        let is_from_client = packet.ip?.src == flow.client.ip && tcp.src_port == flow.client.port;
        Some(SegmentSummary {
            frame: view.annotations.number,
            time: view.annotations.since_first,
            from: if is_from_client { Party::Client } else { Party::Server },
            flags: tcp.flags,
            analysis_flags: annotations.analysis_flags,
            raw_seq: tcp.seq.0,
            raw_ack: tcp.ack.0,
            data_start: annotations.start,
            payload_len: tcp.payload_len,
            ack: annotations.ack,
            window_field: tcp.window,
            // The window of a SYN is never scaled (RFC 7323, section 2.2).
            window_shift: if tcp.has(Flags::SYN) { Some(0) } else { annotations.window_shift },
            are_options_cut: tcp.options.is_truncated,
        })
    }

    pub(crate) fn has(&self, flag: Flags) -> bool {
        self.flags.contains(flag)
    }

    /// The relative sequence number that follows its last byte of data.
    pub(crate) fn data_end(&self) -> i64 {
        self.data_start + i64::from(self.payload_len)
    }

    /// Whether it is a first transmission or a retransmission of the application's data.
    pub(crate) fn is_data(&self) -> bool {
        self.payload_len > 0 && !self.analysis_flags.intersects(NOT_TRANSMISSIONS)
    }

    pub(crate) fn is_retransmission(&self) -> bool {
        self.analysis_flags.contains(AnalysisFlags::RETRANSMISSION)
    }

    /// The window after scaling, or before it if the scale is unknown.
    pub(crate) fn window_bytes(&self) -> u32 {
        u32::from(self.window_field) << self.window_shift.unwrap_or(0)
    }
}
