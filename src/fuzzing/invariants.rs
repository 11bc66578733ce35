//! Runs everything that reads frames, and checks what must hold whatever bytes they contain.

use serde_json::Value;

use super::runs_costly_checks;
use crate::analysis::{Analysis, Needs};
use crate::capture::{Batch, Frame, SourceInfo};
use crate::compare::{Fingerprints, compare};
use crate::fields::{AnnotatedFrame, DetailTree, Summary, frame_parts};
use crate::listing::explain;
use crate::listing::follow::Follower;
use crate::render;
use crate::render::page::Page;
use crate::report::{Builder, Keep, Report, document, json};

/// About how many frames of an input get a field tree, which costs far more than analyzing them.
/// A fuzzer is quicker to move a fault into one of a few such frames than to build a tree for each.
const MAX_TREES: usize = if cfg!(fuzzing) { 2 } else { usize::MAX };

/// Analyzes, dissects, follows, compares and reports on `frames`, and panics if an invariant fails.
pub(crate) fn check_frames(frames: &[Frame], key_log: &str) {
    let lays_out_text = runs_costly_checks(frames.iter().map(|frame| frame.data.len()).sum());
    let mut keys = Batch::default();
    keys.tls_secrets = key_log.into();
    let mut annotated = Analysis::new(Needs::ANNOTATIONS | Needs::RECORDS);
    let mut unannotated = Analysis::new(Needs::BODIES | Needs::RECORDS);
    unannotated.park_at_every_chance();
    annotated.begin_batch(&keys);
    unannotated.begin_batch(&keys);
    let mut follower = Follower::default();
    // The frames are dealt in turn to two captures, which are then compared.
    let mut fingerprints = [Fingerprints::default(), Fingerprints::default()];

    let tree_interval = frames.len().div_ceil(MAX_TREES);
    for (index, frame) in frames.iter().enumerate() {
        let frames_left = frames.len() - 1 - index;
        unannotated.observe(frame);
        annotated.observe(frame);
        let view = AnnotatedFrame { frame, annotations: annotated.annotations() };
        follower.on_frame(view, &mut |_| {});
        fingerprints[frames_left % 2].on_frame(view);

        let len_of_parts: usize = frame_parts(view).iter().map(|part| part.range.len()).sum();
        assert_eq!(len_of_parts, frame.meta.wire_len as usize);
        if frames_left.is_multiple_of(tree_interval) {
            check_tree_and_summary(view);
        }
        if frames_left == 0 && lays_out_text {
            explain(&mut Page::new(60), view);
        }
    }
    follower.finish(&mut |_| {});
    let [a, b] = fingerprints;
    let _ = compare(a, b);

    let report = into_report(annotated);
    assert_eq!(report.capture.packets, frames.len() as u64);
    assert_eq!(
        records_json(&report),
        records_json(&into_report(unannotated)),
        "annotating or parking changed the report"
    );
    if lays_out_text {
        check_outputs(&report);
    }
}

/// Every field lies within its bytes, and no text holds a control character.
fn check_tree_and_summary(view: AnnotatedFrame) {
    let tree = DetailTree::of(view);
    for node in &tree.nodes {
        let is_inside = node.range.is_empty() || node.range.end <= tree.buffers[node.buffer].bytes.len();
        assert!(is_inside, "{} lies outside its bytes", node.field.name);
        assert!(!node.text.contains(char::is_control), "{:?}", node.text);
    }
    let info = Summary::of(view).info;
    assert!(!info.contains(char::is_control), "{info:?}");
}

/// The JSON report is valid and holds the records, and the text reports can be laid out.
fn check_outputs(report: &Report) {
    let mut json_text = Vec::new();
    json::write(&mut json_text, report).unwrap();
    let whole: Value = serde_json::from_slice(&json_text).unwrap();
    let lists: Value = ["flows", "dns", "http", "tls", "pings"].map(|key| whole[key].clone()).into();
    assert_eq!(lists, serde_json::from_str::<Value>(&records_json(report)).unwrap());

    let mut page = Page::new(80);
    render::text::document(&mut page, &document::summary(report));
    if let Some(flow) = report.flows.first() {
        render::text::document(&mut page, &document::one_flow(report, flow));
    }
}

fn into_report(analysis: Analysis) -> Report {
    let mut builder = Builder::new(Keep::All);
    let conclusion = analysis.finish(|record| builder.add(&record));
    builder.finish(conclusion, &SourceInfo::default())
}

/// A JSON array of the report's lists of records.
fn records_json(report: &Report) -> String {
    let lists = (&report.flows, &report.dns, &report.http, &report.tls, &report.pings);
    let mut text = Vec::new();
    crate::base::json::write_value(&mut text, &lists).unwrap();
    String::from_utf8(text).unwrap()
}
