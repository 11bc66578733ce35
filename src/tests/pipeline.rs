//! The pipeline and its sinks, and the snapshots that the UI shows of a capture that is still being read.

use std::ops::ControlFlow;

use anyhow::bail;

use super::support::browsing::browsing;
use super::support::*;
use crate::analysis::{Analysis, Conclusion, Needs, OpenFlowRecords};
use crate::metrics::Record;
use crate::pipeline::{Pipeline, StoreSink, each_frame, each_record};
use crate::report::{Keep, ReportSink};

#[test]
fn one_reading_feeds_every_sink() {
    let capture = browsing();
    let mut source = capture.source();
    let mut frames = StoreSink::whole_frames(&source);
    let mut full = ReportSink::new(Keep::All);
    let mut short = ReportSink::new(Keep::Top(1));
    let mut bytes_read = 0;
    Pipeline::new(&mut source)
        .frames_to(&mut frames)
        .records_to(&mut full)
        .records_to(&mut short)
        .with_progress(|info| bytes_read = info.bytes_read)
        .run()
        .unwrap();
    assert_eq!(frames.store().frames().len(), capture.frames.len());
    assert_eq!(full.into_report().flows.len(), 3);
    assert_eq!(short.into_report().flows.len(), 1);
    assert_eq!(bytes_read, capture.pcapng().len() as u64);
}

#[test]
fn a_frame_sink_that_stops_or_fails_ends_the_capture_there() {
    for fails in [false, true] {
        let until_frame_5 =
            each_frame(crate::analysis::Needs::HEADERS, |view| match view.annotations.number.0 {
                5 if fails => bail!("full"),
                5 => Ok(ControlFlow::Break(())),
                _ => Ok(ControlFlow::Continue(())),
            });
        let mut report = ReportSink::new(Keep::All);
        let result =
            Pipeline::new(&mut browsing().source()).frames_to(until_frame_5).records_to(&mut report).run();
        assert_eq!(result.is_err(), fails);
        let report = report.into_report();
        assert_eq!(report.capture.packets, 5);
        assert_eq!(report.flows.len(), 2);
    }
}

#[test]
fn the_error_of_a_record_sink_reaches_the_caller() {
    let result = Pipeline::new(&mut browsing().source()).records_to(each_record(|_| bail!("full"))).run();
    assert_eq!(result.unwrap_err().to_string(), "full");
}

/// The records and the main totals as text, by which two endings of a capture are compared.
fn describe<'a>(records: impl Iterator<Item = &'a Record>, conclusion: &Conclusion) -> String {
    let totals = &conclusion.totals;
    format!(
        "{:#?} {} {:?} {:?}",
        Vec::from_iter(records),
        totals.packets,
        totals.rtt.summary(),
        totals.caps_reached
    )
}

/// Describes what the analysis gives at its finish if `capture` ends after `frame_count` frames. Records that were
/// complete before then are left out, as they are from a snapshot.
fn real_ending(capture: &TestCapture, frame_count: usize) -> String {
    let mut analysis = Analysis::default();
    for frame in capture.as_frames().take(frame_count) {
        analysis.observe(&frame);
    }
    analysis.take_records();
    let mut records = Vec::new();
    let conclusion = analysis.finish(|record| records.push(record));
    describe(records.iter(), &conclusion)
}

#[test]
fn a_snapshot_is_what_the_capture_would_give_if_it_ended_there() {
    // With no more packets of its own, this connection is first named by the lookup in `browsing`, then counts as
    // failed, and at last times out.
    let mut unanswered = TcpBuilder::between("192.168.100.101:49999", "198.151.100.202:22");
    unanswered.syn();
    let mut others = TestCapture::raw_ip();
    for time_ms in [1500.0, 600_000.0, 600_001.0, 600_002.0] {
        others.add(time_ms, udp_packet("10.0.0.1:5000", "10.0.0.2:6000", b"tick"));
    }
    let capture = TestCapture::merged(&[&unanswered.capture, &browsing(), &others]);

    for parks in [false, true] {
        let mut analysis = Analysis::new(Needs::RECORDS | Needs::SNAPSHOTS);
        if parks {
            analysis.park_at_every_chance();
        }
        let mut open_flows = OpenFlowRecords::default();
        for (index, frame) in capture.as_frames().enumerate() {
            analysis.observe(&frame);
            open_flows.forget_ended(&analysis.take_records());
            let (shared, changed_flows) = analysis.take_changes();
            let snapshot = open_flows.snapshot(shared, changed_flows);
            let shown = describe(snapshot.records(), &snapshot.conclusion);
            assert!(shown == real_ending(&capture, index + 1), "after frame {}", index + 1);
        }
    }
}
