//! Tests that span modules and need the crate's internals. Tests that run the binary are in `tests/binary`.

// Helpers.
mod headless_ui;
#[path = "../../tests/support/mod.rs"]
mod support;

// Tests.
mod damaged_frames;
mod damaged_queries;
mod docs;
mod filter_errors;
mod findings;
mod flow_isolation;
mod flow_trace;
mod history;
mod http3;
mod labs;
mod limits;
mod live_source;
mod mutated_streams;
mod pipeline;
mod quic;
mod reading_files;
mod reassembly;
mod scrambled_streams;
mod segmentation;
mod shortcuts;
mod tls_without_keys;
mod ui;
#[cfg(target_os = "linux")]
mod ui_failures;
mod ui_scope;
mod worksheet;

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use self::support::{Peer, TcpBuilder, TestCapture};
use crate::analysis::Analysis;
use crate::base::units::Timestamp;
use crate::capture::{Batch, Frame, FrameMeta, LinkType, Source};
use crate::fields::AnnotatedFrame;
use crate::flow::Side;
use crate::fuzzing::encryption;
use crate::report::{self, Keep, Report};

/// Settings for a property test that runs the same cases every time.
fn seeded(seed: u64, cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

/// A report as `wirelab analyze --json` prints it.
fn json_text(report: &Report) -> String {
    let mut json = Vec::new();
    report::json::write(&mut json, report).unwrap();
    String::from_utf8(json).unwrap()
}

/// A frame that outlives the batch that it was read in.
#[derive(Clone, Debug, PartialEq)]
struct OwnedFrame {
    meta: FrameMeta,
    data: Vec<u8>,
    comments: Vec<String>,
}

impl OwnedFrame {
    /// Reads a source to its end.
    fn read_all(source: &mut Source) -> Result<Vec<OwnedFrame>, crate::capture::Error> {
        let mut frames = Vec::new();
        while let Some(batch) = source.next_batch()? {
            for frame in batch.frames() {
                frames.push(OwnedFrame {
                    meta: frame.meta,
                    data: frame.data.to_vec(),
                    comments: frame.comments.to_vec(),
                });
            }
        }
        Ok(frames)
    }

    fn as_frame(&self) -> Frame<'_> {
        Frame { meta: self.meta, data: &self.data, comments: &self.comments, file_offset: None }
    }
}

impl Peer {
    /// The client sends a test's first packet, so it is the flow's first side.
    fn side(self) -> Side {
        match self {
            Peer::Client => Side::First,
            Peer::Server => Side::Second,
        }
    }
}

impl TestCapture {
    /// The frames as the analysis takes them.
    fn as_frames(&self) -> impl Iterator<Item = Frame<'_>> {
        self.frames.iter().map(|test_frame| {
            let time = Timestamp(test_frame.unix_nanos());
            let mut frame = Frame::new(time, LinkType(self.link.0), &test_frame.bytes);
            frame.meta.wire_len = test_frame.wire_len as u32;
            frame
        })
    }

    /// Feeds `analysis` the keys of [`encryption`] and then the frames. `on_frame` gets each with its annotations.
    fn feed(&self, analysis: &mut Analysis, mut on_frame: impl FnMut(AnnotatedFrame)) {
        let mut keys = Batch::default();
        keys.tls_secrets = encryption::key_log().into();
        analysis.begin_batch(&keys);
        for frame in self.as_frames() {
            analysis.observe(&frame);
            on_frame(AnnotatedFrame { frame: &frame, annotations: analysis.annotations() });
        }
    }

    fn source(&self) -> Source {
        Source::from_bytes("web.pcapng", self.pcapng().into()).unwrap()
    }

    fn analyze(&self) -> Report {
        report::analyze(&mut self.source(), Keep::All, |_| {}).unwrap()
    }

    /// The report as JSON.
    fn report(&self) -> Value {
        serde_json::from_str(&json_text(&self.analyze())).unwrap()
    }
}

impl TcpBuilder {
    /// The report on the frames so far, as JSON.
    fn report(&self) -> Value {
        self.capture.report()
    }
}
