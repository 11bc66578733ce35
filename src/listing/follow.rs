//! A flow's bytes in the order that its programs read them: each once, whatever was resent or overtaken.

use crate::decode::tcp::Flags;
use crate::decode::{Transport, decode};
use crate::fields::{View, whole_datagram};
use crate::flow::stream::{Chunk, Segment, Stream};
use crate::flow::tcp::Marks;
use crate::flow::{Pair, Side};
use crate::units::{FrameNo, Moment};

#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub from: Side,
    /// In its direction, from 0.
    pub offset: u64,
    pub bytes: &'a [u8],
    /// Bytes after these that were sent and not captured.
    pub missing: u64,
    /// `None` for a gap.
    pub frame: Option<FrameNo>,
}

#[derive(Default)]
pub struct Follower {
    streams: Pair<Stream>,
    given: Pair<u64>,
    acked: Pair<Option<i64>>,
    held_bytes: usize,
}

fn pass(from: Side, given: &mut u64, read: &mut impl FnMut(Piece)) -> impl FnMut(Chunk) {
    move |chunk| {
        let frame = chunk.source.map(|source| source.at.frame);
        read(Piece { from, offset: *given, bytes: chunk.bytes, missing: chunk.missing, frame });
        *given += chunk.wire_len();
    }
}

impl Follower {
    /// Takes the next frame of the flow.
    pub fn take(&mut self, view: View, read: &mut impl FnMut(Piece)) {
        let (notes, packet) = (view.notes, decode(view.frame));
        let Some(from) = notes.flow.filter(|_| notes.copy_of.is_none()).map(|flow| flow.from) else { return };
        let at = Moment { frame: notes.number, time: view.frame.meta.time.unwrap_or_default() };
        match (whole_datagram(view, &packet).map_or(packet.transport, |whole| whole.transport), notes.tcp) {
            (Some(Transport::Udp(udp)), _) => {
                let (offset, len) = (self.given[from], u64::from(udp.payload_len));
                read(Piece {
                    from,
                    offset,
                    bytes: udp.payload,
                    missing: len - udp.payload.len() as u64,
                    frame: Some(at.frame),
                });
                self.given[from] += len;
            }
            (Some(Transport::Tcp(tcp)), Some(tracked)) => {
                if tcp.has(Flags::SYN) {
                    self.streams.0.iter_mut().for_each(|stream| stream.start_at(1));
                }
                self.acked[!from] = self.acked[!from].max(tracked.ack);
                if tcp.payload_len == 0 || tcp.has(Flags::RST) || tracked.marks.contains(Marks::KEEP_ALIVE) {
                    return;
                }
                for side in [!from, from] {
                    let (stream, mut read) =
                        (&mut self.streams[side], pass(side, &mut self.given[side], read));
                    if side == from {
                        let segment = Segment {
                            offset: tracked.start,
                            captured: tcp.payload,
                            len: tcp.payload_len,
                            at,
                            ack: tracked.ack,
                        };
                        stream.push(segment, &mut self.held_bytes, &mut read);
                    }
                    stream.release(self.acked[side].unwrap_or(i64::MIN), &mut self.held_bytes, &mut read);
                }
            }
            _ => {}
        }
    }

    /// Gives what is still held behind holes.
    pub fn finish(mut self, read: &mut impl FnMut(Piece)) {
        for side in Side::BOTH {
            self.streams[side].flush(&mut self.held_bytes, &mut pass(side, &mut self.given[side], read));
        }
    }
}

/// Bytes as lines of text that cannot act on a terminal. Whatever is not text becomes a dot.
pub fn as_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for run in bytes.utf8_chunks() {
        let shown =
            |c: char| if crate::text::acts_on_terminal(c) && c != '\n' && c != '\t' { '.' } else { c };
        text.extend(
            run.valid().chars().filter(|&c| c != '\r').map(shown).chain(run.invalid().iter().map(|_| '.')),
        );
    }
    text
}
