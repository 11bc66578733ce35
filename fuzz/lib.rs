//! What the fuzz targets share: everything that reads frames, run on whatever they are given.

use wirelab::analysis::Analysis;
use wirelab::capture::{Frame, SourceInfo};
use wirelab::compare::{Sightings, compare};
use wirelab::fields::{Summary, Tree, View};
use wirelab::listing::explain;
use wirelab::listing::follow::Follower;
use wirelab::page::Page;
use wirelab::report::{Builder, Keep, json, text};

pub fn read_everything<'a>(frames: impl Iterator<Item = Frame<'a>>) {
    let (mut analysis, mut builder) = (Analysis::with_notes(), Builder::new(Keep::All));
    let (mut follower, mut sightings) = (Follower::default(), [Sightings::default(), Sightings::default()]);
    for (index, frame) in frames.enumerate() {
        analysis.observe(&frame);
        let view = View { frame: &frame, notes: analysis.notes() };
        follower.take(view, &mut |_| {});
        sightings[index % 2].add(view);
        // Showing a frame costs far more than analyzing it, so only some are shown.
        if index < 2 || !view.notes.messages.is_empty() {
            let (tree, summary) = (Tree::of(view), Summary::of(view));
            assert!(
                !tree
                    .nodes
                    .iter()
                    .map(|node| &node.text)
                    .chain([&summary.info])
                    .any(|text| text.contains(char::is_control))
            );
        }
        if index == 0 {
            explain(&mut Page::new(60), view);
        }
    }
    let [a, b] = sightings;
    let _ = compare(a, b);
    let conclusion = analysis.finish(|record| builder.add(record));
    let (report, mut page) = (builder.finish(conclusion, &SourceInfo::default()), Page::new(80));
    text::summary(&mut page, &report);
    report.flows.first().into_iter().for_each(|flow| text::one_flow(&mut page, &report, flow));
    json::write_value(&mut std::io::sink(), &(&report.capture, &report.flows, &report.http, &report.tls))
        .unwrap();
}
