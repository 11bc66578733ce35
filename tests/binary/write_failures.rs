//! Every command that writes, on a full disk, into a closed pipe, and killed: no panic, no temporary file, and
//! nothing left that looks whole and is not. Live capture has its own tests.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::process::{Command, Output, Stdio};

use crate::large_input::many_flows;
use crate::read_back::WrittenCapture;
use crate::run::*;
use crate::support::browsing::browsing;
use crate::support::namespace::{in_namespace, shell};
use crate::support::*;

const COMMANDS_THAT_PRINT: [&str; 19] = [
    "in.pcap",
    "analyze in.pcap",
    "analyze in.pcap --json",
    "analyze in.pcap --table flows",
    "packets in.pcap",
    "packets in.pcap -T json",
    "packets in.pcap -w -",
    "explain in.pcap 4",
    "follow in.pcap 1",
    "follow in.pcap 1 --raw",
    "compare in.pcap other.pcap",
    "worksheet in.pcap",
    "fields",
    "interfaces",
    "completions bash",
    "man",
    "lab list",
    "lab run dns --recorded",
    "echo run 127.0.0.1 --protocol udp -c 1 --wait 10ms --csv",
];

/// Runs `body` in a namespace, in a folder with `in.pcap`, `other.pcap`, `disk` and `tmp`.
/// Then it checks that no temporary file is left in `tmp`.
fn in_prepared_folder(body: impl FnOnce()) {
    in_namespace(|| {
        for name in ["in.pcap", "other.pcap"] {
            fs::write(name, browsing().pcap()).unwrap();
        }
        shell("mkdir tmp disk");
        body();
        assert_eq!(file_names("tmp"), [""; 0]);
    });
}

fn wirelab(args: &str) -> Command {
    let mut command = Command::new(WIRELAB);
    command.args(words(args)).env("TMPDIR", "tmp");
    command
}

/// The names in a folder, in order. A folder that does not exist has none.
fn file_names(folder: &str) -> Vec<String> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Runs `body` while the folder `disk` is a file system with this much room.
fn with_free_space(kibibytes: usize, body: impl FnOnce()) {
    // A tmpfs of size 0 has no limit, so it gets one page more, which `.used` fills.
    shell(&format!("mount -t tmpfs -o size={}k tmpfs disk", kibibytes + 4));
    fs::write("disk/.used", [0; 4096]).unwrap();
    body();
    shell("umount disk");
}

/// Checks that a command failed for lack of space, with a message that contains `detail`.
#[track_caller]
fn assert_disk_full(output: Output, detail: &str) {
    assert_failed(&output, 1, "No space left");
    assert_contains(&stderr_text(&output), &[detail]);
}

fn closed_pipe() -> PipeWriter {
    let (_reader, writer) = io::pipe().unwrap();
    writer
}

#[test]
fn a_closed_pipe_ends_every_command_quietly() {
    in_prepared_folder(|| {
        for args in COMMANDS_THAT_PRINT.into_iter().chain(["capture -i lo -w -"]) {
            let output = wirelab(args).stdout(closed_pipe()).output().unwrap();
            assert_eq!(stderr_text(&output), "", "{args}");
            assert!(output.status.success(), "{args}");

            let status = wirelab(args).stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
            assert!(status.success(), "{args}");
        }
    });
}

#[test]
fn a_full_standard_output_is_an_error_that_names_it() {
    in_prepared_folder(|| {
        for args in COMMANDS_THAT_PRINT {
            let output = wirelab(args).stdout(File::create("/dev/full").unwrap()).output().unwrap();
            assert_disk_full(output, "standard output");
        }
    });
}

#[test]
fn a_full_disk_leaves_whole_records_and_no_partial_page_or_body() {
    in_prepared_folder(|| {
        for path in ["disk/out.pcap", "disk/out.pcapng"] {
            with_free_space(8, || {
                assert_disk_full(wirelab(&format!("packets in.pcap -w {path}")).output().unwrap(), path);
                assert!(WrittenCapture::read(path).frames.len() > 10);
            });
        }
        for (kibibytes, args) in [
            (0, "packets in.pcap -w disk/out.pcap"),
            (0, "capture -i lo -w disk/out.pcapng"),
            (8, "analyze in.pcap --html disk/out.html"),
            (8, "lab run dns --recorded --html disk/out.html"),
        ] {
            with_free_space(kibibytes, || {
                assert_disk_full(wirelab(args).output().unwrap(), "disk/out");
                assert_eq!(file_names("disk"), [".used"], "{args}");
            });
        }
        // In 28 KiB the body's temporary copy fits, and the exported file beside it does not.
        for kibibytes in [8, 28] {
            with_free_space(kibibytes, || {
                assert_disk_full(wirelab("export in.pcap disk/out").output().unwrap(), "disk/out");
                assert_eq!(file_names("disk/out"), [""; 0]);
            });
        }
    });
}

#[test]
fn a_full_disk_leaves_the_file_that_was_to_be_replaced() {
    in_prepared_folder(|| {
        for (kibibytes, args) in [
            (4, "analyze in.pcap --html disk/old"),
            (12, "analyze in.pcap --html disk/old"),
            (12, "lab run dns --recorded --html disk/old"),
            (12, "packets in.pcap -w disk/old"),
            (12, "packets in.pcap -2 -Y ip -w disk/old"),
            (4, "capture -i lo -w disk/old"),
        ] {
            with_free_space(kibibytes, || {
                fs::write("disk/old", "mine").unwrap();
                assert_disk_full(wirelab(args).arg("--force").output().unwrap(), "disk/old");
                assert_eq!(fs::read_to_string("disk/old").unwrap(), "mine", "{args}");
                assert_eq!(file_names("disk"), [".used", "old"], "{args}");
            });
        }
    });
}

#[test]
fn a_lab_replaces_none_of_an_earlier_runs_files_unless_all_its_own_fit() {
    in_prepared_folder(|| {
        // There is room for the first capture, and not for the second too.
        assert_succeeded(&wirelab("lab run encapsulation --recorded --out whole").output().unwrap());
        let capture_kibibytes = fs::metadata("whole/client.pcapng").unwrap().len().div_ceil(4096) * 4;
        let names = file_names("whole");
        with_free_space(names.len() * 4 + capture_kibibytes as usize, || {
            for name in &names {
                fs::write(format!("disk/{name}"), "mine").unwrap();
            }
            let output = wirelab("lab run encapsulation --recorded --out disk --force").output().unwrap();
            assert_disk_full(output, "server.pcapng");
            for name in &names {
                assert_eq!(fs::read_to_string(format!("disk/{name}")).unwrap(), "mine", "{name}");
            }
        });
    });
}

#[test]
fn a_file_is_replaced_through_a_link_and_where_it_is_mounted_on_its_own() {
    in_prepared_folder(|| {
        shell("echo old > disk/linked && ln -s disk/linked link.pcap");
        shell("echo old > disk/mounted && touch mount.pcap && mount --bind disk/mounted mount.pcap");
        for (path, real_path) in [("link.pcap", "disk/linked"), ("mount.pcap", "disk/mounted")] {
            assert_succeeded(&wirelab(&format!("packets in.pcap -w {path} --force")).output().unwrap());
            assert!(fs::read(real_path).unwrap() == fs::read("in.pcap").unwrap(), "{path}");
        }
        shell("umount mount.pcap");
        assert!(Path::new("link.pcap").is_symlink());
        assert_eq!(file_names("disk"), ["linked", "mounted"]);
    });
}

#[test]
fn a_killed_command_leaves_the_file_that_it_was_to_replace() {
    in_prepared_folder(|| {
        fs::write("disk/old", "mine").unwrap();
        // This is more than a pipe holds, so the command has begun its work by the time that it is killed.
        let mut tcp = TcpBuilder::established();
        tcp.send(Server, vec![0; 4 << 20]);
        kill_when("packets - -2 -Y tcp -w disk/old --force", &tcp.capture, || true);
        assert_eq!(fs::read_to_string("disk/old").unwrap(), "mine");
        assert_eq!(file_names("disk"), ["old"]);
    });
}

#[test]
fn a_lab_on_a_full_disk_keeps_only_files_that_can_be_read() {
    in_prepared_folder(|| {
        let run_lab =
            |folder| wirelab(&format!("lab run encapsulation --recorded --out {folder}")).output().unwrap();
        assert_succeeded(&run_lab("whole"));
        for kibibytes in [4, 12, 24] {
            with_free_space(kibibytes, || {
                assert_disk_full(run_lab("disk/out"), "disk/out");
                for name in file_names("disk/out") {
                    let kept = format!("disk/out/{name}");
                    let is_whole = fs::read(&kept).unwrap() == fs::read(format!("whole/{name}")).unwrap();
                    let has_frames =
                        name.ends_with(".pcapng") && !WrittenCapture::read(&kept).frames.is_empty();
                    assert!(is_whole || has_frames, "{kept}");
                }
            });
        }
    });
}

#[test]
fn a_full_temporary_folder_is_an_error_that_says_how_to_choose_another() {
    in_prepared_folder(|| {
        fs::write("long.pcap", many_flows(5000).pcap()).unwrap();
        with_free_space(0, || {
            for args in [
                "packets in.pcap -V",
                "analyze in.pcap --html out.html",
                "worksheet in.pcap",
                "analyze long.pcap --json",
            ] {
                assert_disk_full(wirelab(args).env("TMPDIR", "disk").output().unwrap(), "set TMPDIR");
            }
            assert!(!Path::new("out.html").exists());
            assert_succeeded(&wirelab("analyze in.pcap --json").env("TMPDIR", "disk").output().unwrap());
        });
    });
}

/// Gives a command its capture through a pipe that stays open, and kills it once `is_ready`.
fn kill_when(args: &str, capture: &TestCapture, is_ready: impl Fn() -> bool) {
    let mut process = ChildGuard(wirelab(args).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
    process.0.stdin.as_mut().unwrap().write_all(&capture.pcap()).unwrap();
    wait_until(args, &is_ready);
    drop(process);
    assert!(is_ready(), "{args}");
}

#[test]
fn a_killed_command_leaves_what_it_wrote_and_no_temporary_file() {
    in_prepared_folder(|| {
        let input = fs::read("in.pcap").unwrap();
        let has_written_all = || fs::read("out.pcap").is_ok_and(|written| written == input);
        kill_when("packets - -w out.pcap", &browsing(), has_written_all);

        // This is more than a pipe holds, so the command has read most of it by the time that it is killed.
        let mut tcp = TcpBuilder::established();
        tcp.send(Server, vec![0; 4 << 20]);
        for args in ["worksheet -", "analyze - --html out.html", "packets - -Y tcp.analysis.dropped"] {
            kill_when(args, &tcp.capture, || true);
        }
        assert!(!Path::new("out.html").exists());
    });
}

#[test]
fn a_killed_export_leaves_a_body_whole_or_marked_incomplete() {
    in_prepared_folder(|| {
        // The 200 MiB take a while to write, so the kill most likely falls inside that.
        let body = zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap().repeat(200);
        let head =
            format!("HTTP/1.1 200 OK\r\nContent-Encoding: zstd\r\nContent-Length: {}\r\n\r\n", body.len());
        let mut tcp = TcpBuilder::established();
        tcp.send(Client, "GET /zeros HTTP/1.1\r\n\r\n").send(Server, head).send(Server, body);
        kill_when("export - out", &tcp.capture, || !file_names("out").is_empty());
        for name in file_names("out") {
            let is_whole = fs::metadata(format!("out/{name}")).unwrap().len() == 200 << 20;
            assert!(name.starts_with("4-zeros"), "{name}");
            assert!(is_whole || name.ends_with(".incomplete"), "{name}");
        }
    });
}
