//! Finds out what each stream of an HTTP/3 connection is for, and reads its frames.
//!
//! What the frames of requests and responses mean is dealt with in [`super::messages`].

use std::collections::{BTreeMap, BTreeSet};

use super::blocked::BlockedStreams;
use super::fields::Http3Message;
use super::frame::{self, FrameReader, WholeFrame};
use super::messages::push_key;
use super::qpack::DynamicTable;
use crate::base::units::Moment;
use crate::decode::reader::Reader;
use crate::flow::stream::Chunk;
use crate::flow::{Pair, Side};
use crate::proto::http::Version;
use crate::proto::message_buffer::MessageBuffer;
use crate::proto::multiplex::Streams;
use crate::proto::multiplex::headers::HeaderList;
use crate::proto::quic::packet::read_varint;
use crate::proto::quic::{ApplicationContext, QuicApplication, StreamAbort, StreamId};

/// What one direction of a stream carries.
#[derive(Clone)]
pub(super) enum Role {
    /// It runs one way, and has sent only these bytes of what says its type.
    Undeclared(Box<MessageBuffer>),
    Control,
    /// The instructions that fill its sender's dynamic table.
    Encoder,
    /// A request or a response. `key` names its exchange.
    Message {
        key: u32,
    },
    /// Its type is of no use or unknown, or where its frames start is unknown.
    Unread {
        key: Option<u32>,
    },
}

/// One direction of a stream.
#[derive(Clone)]
pub(super) struct Stream {
    pub role: Role,
    pub frames: FrameReader,
    /// The head of a request or of a final response has been read, so further headers are trailers.
    pub has_head: bool,
}

impl Stream {
    pub(super) fn new(id: StreamId) -> Stream {
        let role = match u32::try_from(id.0) {
            _ if !id.is_bidirectional() => Role::Undeclared(Box::default()),
            Ok(key) if id.is_opened_by_client() => Role::Message { key },
            _ => Role::Unread { key: None },
        };
        Stream { role, frames: FrameReader::default(), has_head: false }
    }

    /// Names the exchange that it is part of.
    pub(super) fn key(&self) -> Option<u32> {
        match self.role {
            Role::Message { key } => Some(key),
            Role::Unread { key } => key,
            _ => None,
        }
    }
}

/// What one side is sending.
#[derive(Clone, Default)]
pub(super) struct Sender {
    /// QUIC caps how many are open, and says when each is over.
    pub streams: BTreeMap<StreamId, Box<Stream>>,
    pub table: DynamicTable,
    pub blocked: BlockedStreams,
    /// The bytes that are kept of the frames under way on all of its streams.
    pub frame_bytes: usize,
}

#[derive(Clone)]
pub(super) struct Http3Parser {
    pub senders: Pair<Sender>,
    pub exchanges: Streams,
    /// The latest exchanges that were given up. What was on its way for them must not open them again.
    pub abandoned: BTreeSet<u32>,
}

impl Default for Http3Parser {
    fn default() -> Http3Parser {
        Http3Parser {
            senders: Pair::default(),
            exchanges: Streams::new(Version::Http3),
            abandoned: BTreeSet::new(),
        }
    }
}

impl QuicApplication for Http3Parser {
    fn on_data(&mut self, id: StreamId, from: Side, chunk: Chunk, cx: &mut ApplicationContext) {
        self.exchanges.client = Some(cx.client);
        if from != cx.client {
            // A server that responds has decoded the request, so only the capture lacks the entries that it waits for.
            self.unblock(id, cx.client, None, cx);
        }
        self.read(id, from, chunk, cx);
        self.read_unblocked(from, chunk.ready, cx);
    }

    fn on_end_of_stream(&mut self, id: StreamId, from: Side, end: Chunk, cx: &mut ApplicationContext) {
        self.exchanges.client = Some(cx.client);
        self.end_stream(id, from, end, cx);
    }

    fn on_abort(&mut self, abort: StreamAbort, cx: &mut ApplicationContext) {
        self.exchanges.client = Some(cx.client);
        self.abort_exchange(abort, cx);
    }

    fn on_stream_dropped(&mut self, id: StreamId, from: Side, cx: &mut ApplicationContext) {
        self.close_stream(id, from, cx);
    }

    fn on_early_data_rejected(&mut self, client: Side) {
        let max_capacity = self.senders[client].table.max_capacity;
        self.senders[client] = Sender::default();
        self.senders[client].table.max_capacity = max_capacity;
        self.exchanges = Streams::new(Version::Http3);
        self.abandoned.clear();
    }

    fn on_close(&mut self, are_streams_followed: bool, cx: &mut ApplicationContext) {
        for from in [cx.client, !cx.client] {
            while let Some((&id, _)) = self.senders[from].streams.first_key_value() {
                self.close_stream(id, from, cx);
            }
        }
        self.exchanges.finish_all(are_streams_followed, cx.parsed);
    }

    fn fault_name(&self, code: u64) -> Option<&'static str> {
        frame::fault_name(code)
    }

    fn buffered_bytes(&self) -> usize {
        let of_sender =
            |sender: &Sender| sender.frame_bytes + sender.table.buffered_bytes() + sender.blocked.held_bytes;
        self.exchanges.buffered_bytes() + self.senders.0.iter().map(of_sender).sum::<usize>()
    }
}

impl Http3Parser {
    /// Reads the next bytes of a stream, up to a block of headers that must wait.
    pub(super) fn read(&mut self, id: StreamId, from: Side, mut chunk: Chunk, cx: &mut ApplicationContext) {
        while chunk.wire_len() > 0 && !self.senders[from].blocked.hold(id, &chunk, false) {
            let stream = self.senders[from].streams.entry(id).or_insert_with(|| Box::new(Stream::new(id)));
            match stream.role {
                Role::Undeclared(_) => self.read_stream_type(id, from, &mut chunk, cx),
                Role::Control | Role::Message { .. } => self.read_frame_part(id, from, &mut chunk, cx),
                Role::Encoder => return self.read_instructions(from, chunk, cx),
                Role::Unread { key: Some(key) } => return self.extend_over(key, from, &chunk, cx),
                Role::Unread { key: None } => return,
            }
        }
    }

    /// Consumes one byte of the start of a stream that runs one way (RFC 9114 section 6.2).
    fn read_stream_type(&mut self, id: StreamId, from: Side, chunk: &mut Chunk, cx: &mut ApplicationContext) {
        let Some(stream) = self.senders[from].streams.get_mut(&id) else { return };
        let Role::Undeclared(start) = &mut stream.role else { return };
        start.append(chunk, 1);
        if start.is_cut() {
            stream.role = Role::Unread { key: None };
            return;
        }
        let mut reader = Reader::new(&start.bytes);
        let Some(kind) = read_varint(&mut reader) else { return };
        let mut push = None;
        if kind == frame::PUSH_STREAM {
            let Some(push_id) = read_varint(&mut reader) else { return };
            push = push_key(push_id).filter(|_| from != cx.client);
        }
        cx.events.add_message(Http3Message::StreamType { stream: id.0 }, start);
        stream.role = match (kind, push) {
            (frame::CONTROL_STREAM, _) => Role::Control,
            (frame::ENCODER_STREAM, _) => Role::Encoder,
            (_, Some(key)) => Role::Message { key },
            _ => Role::Unread { key: None },
        };
        if let Some(key) = push.filter(|key| !self.abandoned.contains(key)) {
            let exchange = cx.for_streams(key, |cx| self.exchanges.get_or_open(key, cx));
            exchange.is_pushed = true;
            exchange.stream = id.0.try_into().ok();
        }
    }

    fn read_instructions(&mut self, from: Side, chunk: Chunk, cx: &mut ApplicationContext) {
        let table = &mut self.senders[from].table;
        let is_shown = cx.events.is_frame_shown();
        let mut list = HeaderList::default();
        let mut text = Vec::new();
        table.on_instructions(chunk.bytes, |entry| {
            if is_shown {
                list.push(&mut text, &entry.name, &entry.value);
            }
        });
        if chunk.missing > 0 {
            table.stop();
        }
        if list.count() > 0 {
            cx.events.add_joined(Http3Message::NewEntries(Box::new(list)), text, Vec::new());
        }
    }

    /// Consumes `chunk` up to the end of the frame header or the frame under way, and acts on a frame that ends.
    fn read_frame_part(&mut self, id: StreamId, from: Side, chunk: &mut Chunk, cx: &mut ApplicationContext) {
        let sender = &mut self.senders[from];
        let Some(stream) = sender.streams.get_mut(&id) else { return };
        let key = stream.key();
        let before = *chunk;
        sender.frame_bytes -= stream.frames.buffered_bytes();
        let step = stream.frames.step(chunk, cx.events.is_frame_shown());
        sender.frame_bytes += stream.frames.buffered_bytes();
        let Some(step) = step else {
            // Frames have no mark by which to find them again, but the stream's end will still end its message.
            stream.role = Role::Unread { key };
            if let Some(key) = key {
                self.extend_over(key, from, &before, cx);
                self.exchanges.on_skipped_frames_of(key, from);
            }
            return chunk.advance(chunk.wire_len());
        };
        let header = step.frame.as_ref().map(|frame| frame.header).or(stream.frames.header());
        if !stream.has_head && header.is_some_and(|header| header.kind == frame::WEBTRANSPORT_SIGNAL) {
            stream.role = Role::Unread { key: None };
            return;
        }

        if let (Some(key), Some((content, count))) = (key, &step.content) {
            self.exchanges.on_content(key, from, content, *count, cx.events);
        }
        let Some(frame) = step.frame else { return };
        cx.events.add_message(Http3Message::Frame { stream: id.0 }, &frame.kept);
        match key {
            Some(key) => self.on_message_frame(id, key, from, frame, cx),
            None => self.on_control_frame(from, &frame, cx),
        }
    }

    fn on_control_frame(&mut self, from: Side, frame: &WholeFrame, cx: &ApplicationContext) {
        let mut payload = frame.header.payload(&frame.kept.bytes);
        match frame.header.kind {
            frame::SETTINGS => {
                while let Some(id) = read_varint(&mut payload)
                    && let Some(value) = read_varint(&mut payload)
                {
                    if id == frame::QPACK_MAX_TABLE_CAPACITY {
                        self.senders[!from].table.max_capacity = Some(value);
                    }
                }
            }
            // A client's GOAWAY declines only pushes.
            frame::GOAWAY if from != cx.client => {
                if let Some(first_declined) = read_varint(&mut payload) {
                    self.exchanges.on_goaway(first_declined, frame.extent.last);
                }
            }
            _ => {}
        }
    }

    /// Reads the blocked streams of `from` that have their entries by `now`, and those for which there is no room.
    #[inline]
    fn read_unblocked(&mut self, from: Side, now: Moment, cx: &mut ApplicationContext) {
        while let Some((required_inserts, id)) = self.senders[from].blocked.least_needy() {
            let sender = &self.senders[from];
            if sender.table.must_wait_for(required_inserts) && !sender.blocked.is_over_cap() {
                return;
            }
            let entries_came = sender.table.has(required_inserts).then_some(now);
            self.unblock(id, from, entries_came, cx);
        }
    }
}
