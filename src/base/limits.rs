//! Caps on the memory that traffic can make the analysis use. Reaching one of them can change a figure.
//!
//! Each is above what real captures need. At a cap the analysis counts the event and goes on, and the report
//! says so.

use crate::base::text::{bytes, count, counted};

/// Flows open at once, unless `--max-flows` sets another cap: a million established connections, and as many
/// again that are opening or closing.
pub(crate) const OPEN_FLOWS: usize = 2_000_000;
/// Packets remembered in order to recognise a second copy of one: half a second at eight million a second.
pub(crate) const RECENT_PACKETS: usize = 1 << 22;
/// IP datagrams that are waiting for more fragments.
pub(crate) const WAITING_DATAGRAMS: usize = 4096;
/// Bytes of IP fragments that are waiting to be reassembled.
pub(crate) const FRAGMENT_BYTES: usize = 16 << 20;
/// Out-of-order bytes buffered over all streams: twice the largest receive window that Linux grants by default.
pub(crate) const REORDERED_BYTES: usize = 64 << 20;
/// Unacknowledged segments tracked for one TCP sender: a window of 1,448-byte segments at 10 Gbit/s and 300 ms.
pub(crate) const UNACKNOWLEDGED_SEGMENTS: usize = 1 << 18;
/// Sequence holes tracked for one TCP sender: [`UNACKNOWLEDGED_SEGMENTS`] with every other segment missing.
pub(crate) const HOLES: usize = 1 << 17;
/// DNS lookups that are waiting for a response.
pub(crate) const PENDING_LOOKUPS: usize = 65_536;
/// Requests on one connection that are waiting for a response.
pub(crate) const PENDING_REQUESTS: usize = 1024;
/// The start line and headers of one HTTP/1 message. Servers refuse far smaller ones: nginx at 32 kB, and Apache
/// at about 800 kB in the worst case.
pub(crate) const HEAD_BYTES: usize = 1 << 20;
/// Bytes of partly received messages, over all connections.
pub(crate) const UNFINISHED_MESSAGE_BYTES: usize = 64 << 20;
/// A connection may always buffer this much, so that a flood of large messages cannot spoil ordinary traffic.
const ORDINARY_MESSAGE_BYTES: usize = 4096;
/// Streams open at once on one HTTP/2 or QUIC connection. Servers allow a few hundred.
pub(crate) const OPEN_STREAMS: usize = 4096;
/// The size of a frame, header block or dynamic table of HTTP/2 or HTTP/3. Browsers offer a table of 64 kB.
pub(crate) const HEADER_BLOCK_BYTES: usize = 256 << 10;
/// The size of one HTTP/2 header block once decoded. It needs its own cap, because one byte of HPACK can stand for
/// a whole entry of the table.
pub(crate) const HEADER_LIST_BYTES: usize = 128 << 10;
/// The size of a TLS or QUIC handshake message. Browsers refuse certificate chains, the largest, well below this.
pub(crate) const HANDSHAKE_BYTES: usize = 256 << 10;
/// QUIC connections open at once between two UDP sockets. Only a proxy has more than a few.
pub(crate) const QUIC_CONNECTIONS: usize = 16_384;

/// Gaps in one stream of numbered UDP packets that a late packet may still fill.
pub(crate) const OPEN_GAPS: usize = 1024;
/// RTP sources that are measured at once in one direction of a flow. A conference server sends a few for each speaker.
pub(crate) const RTP_SOURCES: usize = 128;
/// Streams that RTCP's reports or echo's tally can be matched with.
pub(crate) const NAMED_STREAMS: usize = 65_536;
/// Probes of one run of `wirelab echo` that wait for an echo or the tally.
pub(crate) const UNANSWERED_PROBES: usize = 16_384;
/// NTP requests of one flow that wait for an answer. A client's opening burst has eight.
pub(crate) const PENDING_NTP_REQUESTS: usize = 16;

/// Whether a connection that buffers `own_bytes` of unfinished messages must discard them, given that all other
/// connections together buffer `other_bytes`.
#[inline]
pub(crate) fn exceeds_message_budget(own_bytes: usize, other_bytes: usize) -> bool {
    own_bytes > ORDINARY_MESSAGE_BYTES && own_bytes + other_bytes > UNFINISHED_MESSAGE_BYTES
}

/// A cap that the report mentions when it is reached. Each variant names the constants that set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cap {
    /// [`OPEN_FLOWS`]
    OpenFlows,
    /// [`RECENT_PACKETS`]
    RecentPackets,
    /// [`WAITING_DATAGRAMS`] or [`FRAGMENT_BYTES`]
    Fragments,
    /// [`REORDERED_BYTES`]
    ReorderedBytes,
    /// [`UNACKNOWLEDGED_SEGMENTS`] or [`HOLES`]
    Window,
    /// [`PENDING_LOOKUPS`]
    PendingLookups,
    /// [`PENDING_REQUESTS`]
    PendingRequests,
    /// [`HEAD_BYTES`]
    HeadBytes,
    /// [`UNFINISHED_MESSAGE_BYTES`]
    UnfinishedMessages,
    /// [`OPEN_STREAMS`]
    OpenStreams,
    /// [`HEADER_BLOCK_BYTES`] or [`HEADER_LIST_BYTES`]
    HeaderBlock,
    /// [`HANDSHAKE_BYTES`]
    HandshakeBytes,
    /// [`QUIC_CONNECTIONS`]
    QuicConnections,
}

impl Cap {
    /// Every cap, in the order of declaration.
    const ALL: [Cap; 13] = [
        Cap::OpenFlows,
        Cap::RecentPackets,
        Cap::Fragments,
        Cap::ReorderedBytes,
        Cap::Window,
        Cap::PendingLookups,
        Cap::PendingRequests,
        Cap::HeadBytes,
        Cap::UnfinishedMessages,
        Cap::OpenStreams,
        Cap::HeaderBlock,
        Cap::HandshakeBytes,
        Cap::QuicConnections,
    ];

    /// A sentence for the report, saying what reaching this cap `times` times did to the figures.
    pub(crate) fn effect(self, times: u64) -> String {
        let limit = |limit: usize| count(limit as u64);
        let size = |limit: usize| bytes(limit as u64);
        match self {
            Cap::OpenFlows => format!(
                "More flows were open at once than the cap, so {} had to be closed early; one that spoke again counts as two. --max-flows raises the cap.",
                counted(times, "idle flow")
            ),
            Cap::RecentPackets => format!(
                "Over {} packets came within half a second, so a late copy of any of {} would count as a resend.",
                limit(RECENT_PACKETS),
                counted(times, "packet")
            ),
            Cap::Fragments => format!(
                "Too many fragments were waiting at once, so {} went unassembled.",
                counted(times, "datagram")
            ),
            Cap::ReorderedBytes => format!(
                "Over {} waited behind holes, so {} had to be given up; messages there may be incomplete.",
                size(REORDERED_BYTES),
                counted(times, "open hole")
            ),
            Cap::Window => format!(
                "In {}, more holes or unacknowledged segments were open than are tracked, so RTT samples, loss and missed bytes may be low.",
                counted(times, "flow")
            ),
            Cap::PendingLookups => format!(
                "Over {} lookups were pending, so {} had to be reported before any answer could come.",
                limit(PENDING_LOOKUPS),
                counted(times, "lookup")
            ),
            Cap::PendingRequests => format!(
                "Too many requests were pending on one connection, so {} had to be reported before any response could come.",
                counted(times, "request")
            ),
            Cap::HeadBytes => {
                format!("The rest of {} over {} was not read.", counted(times, "HTTP head"), size(HEAD_BYTES))
            }
            Cap::UnfinishedMessages => format!(
                "Unfinished messages took over {}, so {} had to be given up.",
                size(UNFINISHED_MESSAGE_BYTES),
                counted(times, "large one")
            ),
            Cap::OpenStreams => format!(
                "Over {} streams were open on one HTTP/2 or QUIC connection, so {} had to be reported unfinished.",
                limit(OPEN_STREAMS),
                counted(times, "stream")
            ),
            Cap::HeaderBlock => {
                format!("Some headers of {} were too large to keep.", counted(times, "header block"))
            }
            Cap::QuicConnections => format!(
                "Over {} QUIC connections shared two sockets, so the rest of {} was not read.",
                limit(QUIC_CONNECTIONS),
                counted(times, "connection")
            ),
            Cap::HandshakeBytes => format!(
                "The rest of {} over {} was not read.",
                counted(times, "TLS or QUIC handshake"),
                size(HANDSHAKE_BYTES)
            ),
        }
    }
}

/// How often each cap was reached.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CapHits([u64; Cap::ALL.len()]);

impl CapHits {
    /// Counts `times` more hits of `cap`.
    pub(crate) fn record(&mut self, cap: Cap, times: u64) {
        self.0[cap as usize] += times;
    }

    /// The caps that were reached, each with how often.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Cap, u64)> {
        Cap::ALL.into_iter().zip(self.0).filter(|&(_, times)| times > 0)
    }
}
