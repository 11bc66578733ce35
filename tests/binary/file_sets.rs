//! Every command reads a set of files as one capture.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::run::*;
use crate::support::*;

/// A folder for a test's files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Saves the sample's frames as three files whose names start with `prefix`, and gives their paths.
    fn ring(&self, prefix: &str) -> String {
        let mut paths = Vec::new();
        for (number, frames) in [(1, "1..5"), (2, "6..40"), (3, "41..100000")] {
            let path = self.path(&format!("{prefix}_{number}.pcapng"));
            stdout_of(&["packets", SAMPLE, "-Y", &format!("frame.number in {{{frames}}}"), "-w", &path], b"");
            paths.push(path);
        }
        paths.join(" ")
    }
}

fn printed(command_line: &str) -> String {
    stdout_of(&words(command_line), b"")
}

#[test]
fn a_set_gives_what_the_whole_capture_gives() {
    let folder = Folder::new();
    let ring = folder.ring("ring");
    fs::write(folder.path("notes.txt"), "not a capture").unwrap();
    for files in [ring, folder.path("ring_*"), folder.path("")] {
        for command in ["follow FILES 1", "follow FILES --hex 1", "explain FILES 50"] {
            let whole = printed(&command.replace("FILES", SAMPLE));
            assert_eq!(printed(&command.replace("FILES", &files)), whole, "{command}");
        }
        let questions = |files: &str| json_of(&words(&format!("worksheet {files} --json --answers")), b"");
        assert_eq!(questions(&files)["questions"], questions(SAMPLE)["questions"]);
        let bodies = Folder::new();
        let saved = printed(&format!("export {files} {}", bodies.path("set")));
        assert!(!saved.is_empty());
        assert_eq!(saved, printed(&format!("export {SAMPLE} {}", bodies.path("whole"))));
    }
}

#[test]
fn compare_takes_a_set_for_each_side() {
    let (near, far) = (Folder::new(), Folder::new());
    near.ring("near");
    far.ring("far");
    let of_sets = printed(&format!("compare {} {} --json", near.path("near_?.pcapng"), far.path("")));
    assert_eq!(of_sets, printed(&format!("compare {SAMPLE} sample:slow-download --json")));
    let overlapping = run_wirelab(&["compare", &near.path("near_*"), &near.path("near_2.pcapng")], b"");
    assert_failed(&overlapping, 2, "near_2.pcapng is in both sets");
}

#[test]
fn mistakes_in_naming_a_set_are_explained() {
    let folder = Folder::new();
    let fails =
        |command: String, code, message| assert_failed(&run_wirelab(&words(&command), b""), code, message);
    fails(format!("analyze {}", folder.path("")), 1, "no .pcap or .pcapng file");
    fails(format!("analyze {}", folder.path("ring_*")), 1, "no file matches it");
    let ring = folder.ring("ring");
    fails(format!("follow {ring}"), 2, "end with the flow's number");
    fails(format!("explain {ring} 0"), 2, "end with the frame's number");
    fails(format!("export {ring}"), 1, "End with the folder");
    let onto_input = format!("packets {} --force -w {}", folder.path("ring_*"), folder.path("ring_2.pcapng"));
    fails(onto_input, 1, "is also the input");
}

#[test]
fn a_file_whose_name_looks_like_a_pattern_is_read_alone() {
    let folder = Folder::new();
    folder.ring("ring");
    fs::copy(folder.path("ring_1.pcapng"), folder.path("ring_*")).unwrap();
    assert_eq!(printed(&format!("packets {}", folder.path("ring_*"))).lines().count(), 5);
}

#[test]
fn each_row_names_the_file_of_its_first_frame_when_files_interleave() {
    let folder = Folder::new();
    let mut captures = [TestCapture::raw_ip(), TestCapture::raw_ip()];
    for port in 10_000..12_000 {
        let packet = udp_packet(&format!("192.0.2.1:{port}"), "192.0.2.2:9", b"hello");
        captures[port % 2].add(port as f64, packet);
    }
    let paths = [folder.path("even.pcap"), folder.path("odd.pcap")];
    for (path, capture) in paths.iter().zip(&captures) {
        fs::write(path, capture.pcap()).unwrap();
    }
    let table = printed(&format!("analyze {} {} --table flows --format ndjson", paths[1], paths[0]));
    assert_eq!(table.lines().count(), 2000);
    for line in table.lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        assert_eq!(row["capture"], paths[number(&row["client_port"]) as usize % 2]);
    }
}

#[test]
fn a_transaction_names_its_own_file_and_not_that_of_its_flow() {
    let folder = Folder::new();
    let ring = folder.ring("ring");
    let table = printed(&format!("analyze {ring} --table http"));
    assert!(table.lines().nth(1).unwrap().starts_with(&folder.path("ring_2.pcapng,")), "{table}");
}
