//! The parts of labs that no command shows. `tests/binary` runs the labs themselves.

use std::path::Path;

use crate::lab::{HostSettings, LabRecording, LinkSettings};
use crate::teach::lesson::builtin::LABS;

/// Recordings are built into the binary, so together they must leave the package well under 8 MB.
const MAX_RECORDED_BYTES: usize = 4_000_000;

#[test]
fn every_recording_is_small_and_was_made_with_its_labs_settings() {
    assert!(LABS.iter().map(|built_in| built_in.recording.len()).sum::<usize>() < MAX_RECORDED_BYTES);
    for built_in in LABS {
        let recording = LabRecording::unpack(built_in.recording).unwrap();
        let plans = built_in.lab().unwrap().plans(&LinkSettings::default(), &HostSettings::default());
        for (index, script) in plans.iter().enumerate() {
            // The first run's files are at the top of the archive, and each later one's are in a folder.
            let folder = if index == 0 { "" } else { &script.name };
            let truth = recording.outcome(Path::new(folder), &script.plan).unwrap().truth;
            let (network, hosts) = script.plan.resolve().unwrap();
            assert_eq!(truth.network, network, "record {} again", built_in.name);
            assert_eq!(truth.hosts, hosts, "record {} again", built_in.name);
        }
        for (index, experiment) in built_in.lab().unwrap().things_to_try() {
            let found = recording.find(experiment.plans.iter().map(|named| &named.plan));
            assert!(found.is_some(), "record {} again, for thing to try {}", built_in.name, index + 1);
        }
    }
}

#[test]
fn an_echo_runs_summary_splits_its_losses_by_direction() {
    let message = |replied: Option<i64>, reached_server: bool| {
        serde_json::json!({
            "sent": 0, "replied": replied, "reached_server": reached_server, "reordered": false, "duplicates": 0,
        })
    };
    let messages =
        [message(Some(4_000_000), true), message(None, false), message(None, true), message(None, true)];
    let run = serde_json::json!({ "transport": "udp", "start": 0, "messages": messages, "reads": [] });
    let summary = serde_json::from_value::<crate::lab::echo::EchoRun>(run).unwrap().summary();
    assert_eq!(summary.delivered, 1);
    assert_eq!(summary.lost_to_server, Some(1));
    assert_eq!(summary.lost_from_server, Some(2));
    assert_eq!(summary.rtt_ms.unwrap().min, 4.0);
}
