//! The two kinds of datagram in a test, as iperf3's `iperf_udp.c` writes them.

use crate::base::units::{TimeDelta, Timestamp};
use crate::decode::reader::{be32, uint};

pub(super) const COUNTER_AT: usize = 8;
const MICROS_PER_SECOND: u32 = 1_000_000;
/// The length of the datagram that opens a test, and of its reply.
pub(super) const GREETING_LEN: usize = 4;
/// Those datagrams hold one of these numbers, in the byte order of their sender. The last two are of older versions.
const GREETINGS: [u32; 3] = [u32::from_be_bytes(*b"6789"), 123_456_789, 987_654_321];
/// The largest datagram that a link with jumbo frames carries. Any batch of datagrams has its second within this.
const MAX_BATCHED_LEN: usize = 9216;

/// Whether a datagram opens a test, or answers one that does.
pub(super) fn is_greeting(payload: &[u8], wire_len: usize) -> bool {
    let Some(number) = be32(payload, 0) else { return false };
    wire_len == GREETING_LEN && (GREETINGS.contains(&number) || GREETINGS.contains(&number.swap_bytes()))
}

/// The start of a datagram of test data.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    /// The time on the sender's clock, which may count from its boot.
    pub sent: Timestamp,
    /// Its place in the test, from 1.
    pub counter: i64,
    pub counter_len: usize,
}

impl Header {
    /// A counter of 64 bits is known by its upper half being zero, since one of 32 bits starts from 1.
    #[inline]
    pub(super) fn parse(payload: &[u8]) -> Option<Header> {
        let micros = be32(payload, 4).filter(|&micros| micros < MICROS_PER_SECOND)?;
        let counter_len = if be32(payload, COUNTER_AT)? == 0 { 8 } else { 4 };
        let counter = uint(payload.get(COUNTER_AT..COUNTER_AT + counter_len)?);
        let since_zero = TimeDelta::secs(be32(payload, 0)?.into()) + TimeDelta::micros(micros.into());
        let header = Header { sent: Timestamp(0) + since_zero, counter: counter as i64, counter_len };
        (counter > 0).then_some(header)
    }

    /// The length of each datagram in `payload`, which starts with this header, if offload has joined several.
    pub(super) fn batched_len(&self, payload: &[u8]) -> Option<usize> {
        let next_counter = (self.counter + 1).to_be_bytes();
        let wanted = &next_counter[next_counter.len() - self.counter_len..];
        let searched = payload.get(COUNTER_AT..payload.len().min(MAX_BATCHED_LEN + 2 * COUNTER_AT))?;
        memchr::memmem::find_iter(searched, wanted).find(|&len| {
            let next = payload.get(len..).and_then(Header::parse);
            len > COUNTER_AT && next.is_some_and(|next| (next.sent - self.sent).abs() < TimeDelta::secs(1))
        })
    }
}
