//! What the analysis does to save time or memory changes no figure, in any of the project's recordings.

use std::path::PathBuf;

use crate::analysis::{Analysis, Needs};
use crate::capture::{Frame, Source, SourceInfo};
use crate::fields::{AnnotatedFrame, FieldCollector, registry};
use crate::metrics::Record;
use crate::report::{Builder, Keep};

/// The frames of a recording that are read. The tests are built without optimization.
const FRAMES: usize = 400;

/// Every `step`th recording in `tests/cases`.
fn recordings(step: usize) -> Vec<PathBuf> {
    let paths: Vec<_> =
        glob::glob("tests/cases/*/*.pcap*").unwrap().map(Result::unwrap).step_by(step).collect();
    assert!(paths.len() * step > 150);
    paths
}

/// Gives the first frames of a recording to two analyses, and calls `on_frame` when both have observed one.
fn feed_both(path: &PathBuf, analyses: &mut [Analysis; 2], mut on_frame: impl FnMut(&Frame, &[Analysis; 2])) {
    let mut source = Source::open(std::slice::from_ref(path)).unwrap();
    let key_log = path.with_extension("").with_extension("keys");
    if key_log.exists() {
        source.add_keylog(&key_log).unwrap();
    }
    let mut frames_left = FRAMES;
    while frames_left > 0
        && let Some(batch) = source.next_batch().unwrap()
    {
        analyses.iter_mut().for_each(|analysis| analysis.begin_batch(batch));
        for frame in batch.frames().take(frames_left) {
            analyses.iter_mut().for_each(|analysis| analysis.observe(&frame));
            on_frame(&frame, analyses);
            frames_left -= 1;
        }
    }
}

/// The JSON report of an analysis's records for which `is_wanted` holds.
fn json_report(analysis: Analysis, is_wanted: fn(&Record) -> bool) -> String {
    let mut builder = Builder::new(Keep::All);
    let conclusion = analysis.finish(|record| {
        if is_wanted(&record) {
            builder.add(&record);
        }
    });
    super::json_text(&builder.finish(conclusion, &SourceInfo::default()))
}

#[test]
fn parking_a_connection_after_each_segment_changes_nothing() {
    let mut recordings_with_parking = 0;
    for path in recordings(1) {
        let mut analyses = [Analysis::default(), Analysis::default()];
        analyses[1].park_at_every_chance();
        let mut has_parked = false;
        feed_both(&path, &mut analyses, |_, [_, parking]| has_parked |= parking.has_woken_flows());
        recordings_with_parking += usize::from(has_parked);
        let [awake, parked] = analyses.map(|analysis| json_report(analysis, |_| true));
        assert!(awake == parked, "{}", path.display());
    }
    assert!(recordings_with_parking > 100, "{recordings_with_parking}");
}

#[test]
fn the_records_of_flows_are_the_same_without_those_of_transactions() {
    for path in recordings(1) {
        let mut analyses = [Needs::RECORDS, Needs::FLOW_RECORDS].map(Analysis::new);
        feed_both(&path, &mut analyses, |_, _| {});
        let [with, without] = analyses.map(|analysis| {
            let report = json_report(analysis, |record| matches!(record, Record::Flow(_)));
            serde_json::from_str::<serde_json::Value>(&report).unwrap()["flows"].take()
        });
        assert!(with == without, "{}", path.display());
    }
}

#[test]
fn a_field_that_needs_only_headers_is_the_same_when_no_stream_is_read() {
    let needs_only_headers = |field| {
        let mut collector = FieldCollector::default();
        collector.add(field);
        collector.needs() == Needs::HEADERS
    };
    let fields: Vec<_> = registry::all().iter().copied().filter(|field| needs_only_headers(field)).collect();
    assert!(fields.iter().any(|field| field.name == "tcp.analysis.retransmission"));
    let mut collectors = [FieldCollector::default(), FieldCollector::default()];
    let [slots, _] = collectors
        .each_mut()
        .map(|collector| Vec::from_iter(fields.iter().map(|field| collector.add(field))));

    for path in recordings(3) {
        let mut analyses = [Needs::MESSAGES, Needs::HEADERS].map(Analysis::new);
        feed_both(&path, &mut analyses, |frame, analyses| {
            for (collector, analysis) in collectors.iter_mut().zip(analyses) {
                collector.collect(AnnotatedFrame { frame, annotations: analysis.annotations() });
            }
            for (&slot, field) in slots.iter().zip(&fields) {
                let [with, without] = collectors.each_ref().map(|collector| collector.values(slot));
                assert_eq!(with, without, "{} in {}", field.name, path.display());
            }
        });
    }
}
