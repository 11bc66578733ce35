//! Lays a flow's bytes out as rows of text or hex, in the order in which its two programs sent them.

use std::ops::ControlFlow;

use unicode_width::UnicodeWidthChar;

use crate::base::text::bytes;
use crate::base::units::{FlowId, FrameNo};
use crate::flow::Side;
use crate::listing::follow::{FlowData, Follower};
use crate::listing::hex;
use crate::listing::payload_text::as_text;
use crate::store::Store;
use crate::tui::task::{Progress, error_message};

/// A longer stream is cut, which bounds the memory for its rows to some tens of megabytes.
const MAX_ROWS: usize = 200_000;

/// What a row holds, which decides its colour.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowKind {
    /// Bytes that the client sent.
    Client,
    /// Bytes that the server sent.
    Server,
    /// Says which side's bytes follow.
    Heading,
    /// Says that bytes are missing here.
    Warning,
}

/// One row of the screen.
pub(crate) struct StreamRow {
    pub kind: RowKind,
    /// The frame that brought the row's first byte.
    pub frame: FrameNo,
    pub text: String,
}

/// How the user wants a stream laid out.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct StreamFormat {
    pub is_hex: bool,
    /// `Client` or `Server` to show only that side's bytes, or `None` for both.
    pub only: Option<RowKind>,
    /// The width at which text is wrapped.
    pub columns: usize,
}

/// Lays out the stream that `frames` of `flow` carried. It gives what it has if `progress` is cancelled.
pub(crate) fn read_rows(
    store: &Store,
    flow: FlowId,
    frames: &[FrameNo],
    format: StreamFormat,
    progress: &Progress,
) -> Result<Vec<StreamRow>, String> {
    let mut follower = if format.is_hex { Follower::default() } else { Follower::of_text() };
    let mut writer = RowWriter { format, ..RowWriter::default() };
    let mut frames_read = 0;
    let visit = store.try_visit_frames(frames, |view| {
        for view in view.packets_of(flow) {
            if writer.sender.is_none()
                && let Some(flow) = view.annotations.flow
            {
                writer.client = if flow.from_client { flow.from } else { !flow.from };
            }
            follower.on_frame(view, &mut |data| writer.on_data(data));
        }
        frames_read += 1;
        let is_still_wanted = progress.report(frames_read, frames.len());
        if is_still_wanted && writer.rows.len() < MAX_ROWS {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    let stopped_early = visit.map_err(error_message)?.is_some();
    if stopped_early {
        let warning = format!("── There is more; `wirelab follow FILE {flow}` gives it all.");
        writer.push_row(RowKind::Warning, writer.last_frame(), warning);
    } else {
        follower.finish(&mut |data| writer.on_data(data));
        writer.flush_partial_char();
    }
    Ok(writer.rows)
}

/// Turns a stream's bytes into rows as they arrive.
#[derive(Default)]
struct RowWriter {
    format: StreamFormat,
    rows: Vec<StreamRow>,
    client: Side,
    /// The side whose bytes came last.
    sender: Option<RowKind>,
    /// The QUIC stream that they were of.
    stream: Option<u64>,
    /// The columns used in the last row, or `None` if that row has ended.
    open_row_width: Option<usize>,
    /// The first bytes of a UTF-8 character whose rest is in the next segment.
    partial_char: Vec<u8>,
}

impl RowWriter {
    fn on_data(&mut self, data: FlowData) {
        let (kind, role) =
            if data.from == self.client { (RowKind::Client, "client") } else { (RowKind::Server, "server") };
        if self.format.only.is_some_and(|only| only != kind) {
            return;
        }
        let frame = data.frame.unwrap_or(self.last_frame());
        if self.sender != Some(kind) || self.stream != data.stream {
            self.flush_partial_char();
            self.sender = Some(kind);
            self.stream = data.stream;
            self.push_row(RowKind::Heading, frame, format!("── {}", data.heading(role, Some(frame))));
        }

        if self.format.is_hex {
            let mut dump = Vec::new();
            // Writing to memory cannot fail.
            let _ = hex::write(&mut dump, data.bytes, data.offset);
            for line in String::from_utf8_lossy(&dump).lines() {
                self.push_row(kind, frame, line.to_owned());
            }
        } else {
            let mut text = std::mem::take(&mut self.partial_char);
            text.extend_from_slice(data.bytes);
            let partial_len = text.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            self.partial_char = text.split_off(text.len() - partial_len);
            self.write_text(kind, frame, &text);
        }

        if data.missing > 0 {
            self.flush_partial_char();
            self.push_row(RowKind::Warning, frame, format!("── {} not captured", bytes(data.missing)));
        }
    }

    /// Adds a row that no more text can join.
    fn push_row(&mut self, kind: RowKind, frame: FrameNo, text: String) {
        self.open_row_width = None;
        self.rows.push(StreamRow { kind, frame, text });
    }

    /// Adds text to the open row, and starts new rows at line feeds and at the edge of the screen.
    fn write_text(&mut self, kind: RowKind, frame: FrameNo, bytes: &[u8]) {
        for c in as_text(bytes).replace('\t', "    ").chars() {
            let char_width = c.width().unwrap_or(0);
            let row_width = match self.open_row_width {
                Some(used) if c == '\n' || used + char_width <= self.format.columns => used,
                _ => {
                    self.push_row(kind, frame, String::new());
                    0
                }
            };
            if c == '\n' {
                self.open_row_width = None;
            } else if let Some(row) = self.rows.last_mut() {
                row.text.push(c);
                self.open_row_width = Some(row_width + char_width);
            }
        }
    }

    /// Writes out the start of a character whose rest will not come.
    fn flush_partial_char(&mut self) {
        let partial = std::mem::take(&mut self.partial_char);
        if let Some(kind) = self.sender {
            self.write_text(kind, self.last_frame(), &partial);
        }
    }

    fn last_frame(&self) -> FrameNo {
        self.rows.last().map_or(FrameNo(0), |row| row.frame)
    }
}
