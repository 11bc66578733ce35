//! When a request and its response passed the capture point.

use std::ops::Range;

use super::{Interruption, OpenRequest, PathTiming};
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::tcp::ClockSteps;

/// Where a message lies in its stream and in time.
#[derive(Clone, Debug)]
pub(crate) struct Extent {
    /// The segment with its first byte.
    pub first: Moment,
    /// When its first byte would have been seen, had that segment not been lost.
    pub due: Timestamp,
    /// When all of it had been seen.
    pub last: Moment,
    /// Its relative sequence numbers.
    pub bytes: Range<i64>,
    /// How many captured segments carried it.
    pub segments: u32,
    /// The last segment counted, since one segment may come as several chunks.
    counted: Option<Moment>,
}

impl Extent {
    /// An empty extent at the start of `chunk`.
    pub(crate) fn starting_with(chunk: &Chunk) -> Extent {
        let first = chunk.source.map_or(chunk.ready, |source| source.at);
        Extent {
            first,
            due: chunk.due,
            last: first,
            bytes: chunk.offset..chunk.offset,
            segments: 0,
            counted: None,
        }
    }

    /// Extends the message over `chunk`, up to the sequence number `end`.
    #[inline]
    pub(crate) fn cover(&mut self, chunk: &Chunk, end: i64) {
        self.bytes.end = end;
        let Some(source) = chunk.source else { return };
        if self.counted != Some(source.at) {
            self.segments = self.segments.saturating_add(1);
            self.counted = Some(source.at);
        }
        self.last = chunk.ready;
    }

    /// Extends the message over a later part of it.
    pub(crate) fn append(&mut self, later: &Extent) {
        self.bytes.end = later.bytes.end;
        if later.counted.is_some() {
            let shared_segments = u32::from(self.counted == Some(later.first));
            self.segments = self.segments.saturating_add(later.segments - shared_segments);
            self.counted = later.counted;
            self.last = later.last;
        }
    }

    /// How many bytes of the stream it spans.
    pub(crate) fn len(&self) -> u64 {
        (self.bytes.end - self.bytes.start).max(0) as u64
    }
}

/// One request and its response on a connection. Either may be absent from the capture.
#[derive(Clone, Debug, Default)]
pub(crate) struct Turn {
    pub request: Option<Extent>,
    pub response: Option<Extent>,
    /// When the last of the request was retransmitted, if it had to be.
    pub retransmitted_at: Option<Timestamp>,
    /// How long the request took from the capture point to the server, and an answer back.
    pub network: Option<TimeDelta>,
    /// When the connection's previous response ended; `None` for its first turn.
    pub previous_end: Option<Timestamp>,
    /// It was decrypted from TLS.
    pub is_decrypted: bool,
    /// The start and end of the TLS handshake that it had to wait for, if it is its connection's first turn.
    pub tls_handshake: Option<(Timestamp, Timestamp)>,
    /// That handshake ended with a message from the server.
    pub is_tls_ended_by_server: bool,
    /// How long the client waited for a proxy or a greeting before this protocol began, if it is the first turn.
    pub preamble_wait: TimeDelta,
    /// How long the request asked the server to hold its answer for, as a long poll does.
    pub asked_wait: TimeDelta,
    /// The response stated no length, so the server may send it as things happen.
    pub is_open_ended: bool,
    /// The response is a stream by design, or may be, so its pauses are no sign of a slow server.
    pub may_be_stream: bool,
    /// How long the server paused inside the response, and the frames around its longest pause.
    pub paused: TimeDelta,
    pub pause_frames: Option<[FrameNo; 2]>,
    /// Set by a parser that did not see the response end. Timing the turn replaces it with `interruption`.
    pub open: Option<Box<OpenRequest>>,
    pub interruption: Option<Box<Interruption>>,
    /// The start of the silence in which its client was still waiting when the capture ended, counted from the
    /// capture's first frame.
    pub waiting_since: Option<TimeDelta>,
}

impl Turn {
    /// The `asked_wait` of a request that set no limit.
    pub(crate) const ENDLESS_WAIT: TimeDelta = TimeDelta(i64::MAX);

    /// Whether the client asked for a wait this long. Servers add some jitter, so it may be half as long again.
    pub(crate) fn allows_wait(&self, wait: TimeDelta) -> bool {
        self.asked_wait > TimeDelta::ZERO && wait - wait / 3 <= self.asked_wait
    }

    /// When the client stopped waiting for the response to begin: at its first byte, or at an earlier failure.
    pub(crate) fn end_of_wait(&self) -> Option<Timestamp> {
        match &self.interruption {
            Some(interruption) if !interruption.has_answer_begun => Some(interruption.at.time),
            _ => self.response.as_ref().map(|response| response.due),
        }
    }

    /// Starts the response, and asks the transport how much of the wait for it was the network's.
    ///
    /// `is_latest_request` says that the client has sent nothing since this request.
    pub(crate) fn on_response(
        &mut self,
        response: Extent,
        server: Side,
        path: &(impl PathTiming + ?Sized),
        is_latest_request: bool,
    ) {
        if let Some(request) = &self.request {
            let transit = path.transit(server, request, response.due, is_latest_request);
            self.retransmitted_at = transit.retransmitted_at;
            self.network = transit.network;
        }
        self.response = Some(response);
    }

    /// The first and last frames of the request and of the response, and the frame that cut them short, each once.
    pub(crate) fn frames(&self) -> Vec<FrameNo> {
        let extents = self.request.iter().chain(&self.response);
        let mut frames: Vec<_> = extents.flat_map(|extent| [extent.first.frame, extent.last.frame]).collect();
        if let Some(interruption) = &self.interruption {
            frames.push(interruption.at.frame);
            frames.sort_unstable();
        }
        frames.dedup();
        frames
    }

    /// Takes the steps of the capture's clock out of the times of its request and response.
    pub(crate) fn remove_clock_steps(&mut self, steps: &ClockSteps) {
        for extent in self.request.iter_mut().chain(&mut self.response) {
            extent.first.time = steps.correct(extent.first.time);
            extent.due = steps.correct(extent.due);
            extent.last.time = steps.correct(extent.last.time);
        }
        self.retransmitted_at = self.retransmitted_at.map(|time| steps.correct(time));
        self.previous_end = self.previous_end.map(|time| steps.correct(time));
        if let Some(stop) = self.open.as_mut().and_then(|open| open.stop.as_mut()) {
            stop.at.time = steps.correct(stop.at.time);
        }
    }
}
