//! The UI folds its history for each scope. That must give the report which a reading within that scope gives.

use serde_json::Value;

use super::json_text;
use super::support::TestCapture;
use super::support::shop::{long_upload, shop};
use crate::analysis::{Conclusion, Snapshot};
use crate::base::units::Timestamp;
use crate::capture::SourceInfo;
use crate::history::{History, HistoryWriter, Replay};
use crate::metrics::Record;
use crate::pipeline::{self, Pipeline, RecordSink, StoreSink};
use crate::report::{Keep, ReportSink};
use crate::scope::{Scope, ScopeFilter, Selection};

/// Keeps a history as the UI does.
struct HistorySink {
    writer: HistoryWriter,
    history: History,
}

impl RecordSink for HistorySink {
    fn on_records(&mut self, records: &[Record], _: Option<Timestamp>) -> anyhow::Result<()> {
        self.writer.add(records);
        Ok(())
    }

    fn on_end(&mut self, conclusion: &Conclusion, _: &SourceInfo) {
        self.history = self.writer.with_open(Snapshot { groups: Vec::new(), conclusion: conclusion.clone() });
    }
}

fn json_of(sink: ReportSink) -> Value {
    serde_json::from_str(&json_text(&sink.into_report())).unwrap()
}

fn by_reading(capture: &TestCapture, scope: &Scope, selection: Selection) -> Value {
    let mut report = ReportSink::new(Keep::All);
    Pipeline::new(&mut capture.source())
        .within(scope, Some(selection))
        .records_to(&mut report)
        .run()
        .unwrap();
    json_of(report)
}

/// The report from a history that has room for `room` records.
fn by_folding(capture: &TestCapture, scope: &Scope, selection: Selection, room: usize) -> Value {
    let mut source = capture.source();
    let frames = StoreSink::whole_frames(&source);
    let store = frames.store();
    let mut kept =
        HistorySink { writer: HistoryWriter::with_room(&source, room), history: History::default() };
    Pipeline::new(&mut source).frames_to(frames).records_to(&mut kept).run().unwrap();

    let replay = Replay {
        history: &kept.history,
        store: &store,
        source: source.info(),
        scope: scope.clone(),
        selection,
    };
    json_of(replay.run(ReportSink::new(Keep::All), |_, _| true).unwrap())
}

#[test]
fn a_folded_history_gives_the_report_of_a_reading_even_once_it_has_overflowed() {
    let capture = TestCapture::merged(&[&shop(), &long_upload()]);
    for (filter, range) in [
        ("tcp", "11s to 22s"),
        ("http.response.code == 503", "0s to 12s"),
        ("tcp.port == 9000", "16s to 99s"),
    ] {
        let scope = Scope { filter: ScopeFilter::parse(filter).unwrap(), range: range.parse().unwrap() };
        let parsed = scope.filter.clone().unwrap().filter;
        let selection = pipeline::select(&mut capture.source(), parsed, |_| {}).unwrap();

        let expected = by_reading(&capture, &scope, selection.clone());
        assert_ne!(expected["capture"]["packets"], 0);
        for room in [1000, 10] {
            assert_eq!(
                by_folding(&capture, &scope, selection.clone(), room),
                expected,
                "{filter} with room for {room}"
            );
        }
    }
}
