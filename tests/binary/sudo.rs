//! Under sudo, wirelab gives up root and writes files as the user. Each test sets the variables that sudo would.

#![cfg(target_os = "linux")]

use std::fs::{self, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{self, Command, Output};

use crate::live_processes::echo_server;
use crate::run::*;
use crate::support::namespace::{in_namespace_with_other_users, send_datagrams, shell};
use crate::support::terminal::PseudoTerminal;
use crate::support::*;
use crate::watching::Watching;

const USER: u32 = 4321;
const GROUP: u32 = 4322;
const SUDO: [(&str, &str); 2] = [("SUDO_UID", "4321"), ("SUDO_GID", "4322")];

/// Runs `body` as root, on a system where [`USER`] is `ada`, is also in group 77, and may write to the folder `mine`.
fn with_user(body: impl FnOnce()) {
    in_namespace_with_other_users(|| {
        fs::set_permissions(".", Permissions::from_mode(0o755)).unwrap();
        shell(
            "echo ada:x:4321:4322::/:/bin/sh > passwd && mount --bind passwd /etc/passwd
             echo staff:x:77:ada > group && mount --bind group /etc/group
             mkdir mine && chown 4321 mine",
        );
        body();
    });
}

fn sudo(args: &str) -> Command {
    let mut command = Command::new(WIRELAB);
    command.args(words(args)).envs(SUDO);
    command
}

fn run_sudo(args: &str) -> Output {
    sudo(args).output().unwrap()
}

/// The user and group of `path`, and of all that it holds, if they agree.
#[track_caller]
fn owner(path: impl AsRef<Path>) -> (u32, u32) {
    let metadata = fs::metadata(&path).unwrap();
    let ids = (metadata.uid(), metadata.gid());
    for entry in fs::read_dir(path).into_iter().flatten() {
        assert_eq!(owner(entry.unwrap().path()), ids);
    }
    ids
}

fn status_of(folder: impl AsRef<Path>) -> String {
    with_single_spaces(&fs::read_to_string(folder.as_ref().join("status")).unwrap())
}

#[track_caller]
fn assert_every_thread_is_the_users(pid: u32) {
    let threads: Vec<_> = fs::read_dir(format!("/proc/{pid}/task")).unwrap().collect();
    assert!(threads.len() > 1);
    for thread in threads {
        let ids = "Uid: 4321 4321 4321 4321 Gid: 4322 4322 4322 4322";
        assert_contains(
            &status_of(thread.unwrap().path()),
            &[ids, "Groups: 77 4322 ", "CapPrm: 0000000000000000"],
        );
    }
}

#[test]
fn every_file_of_a_ring_is_the_users_and_so_is_every_thread() {
    with_user(|| {
        let capturing =
            ChildGuard(sudo("capture -i lo -w mine/ring.pcap --rotate-size 1kB").spawn().unwrap());
        wait_until("the first file", || Path::new("mine/ring_00001.pcap").exists());
        assert_every_thread_is_the_users(capturing.0.id());
        send_datagrams(0..3, 900);
        wait_until("the third file", || Path::new("mine/ring_00003.pcap").exists());
        assert_eq!(["mine/ring_00001.pcap", "mine/ring_00003.pcap"].map(owner), [(USER, GROUP); 2]);
    });
}

#[test]
fn roots_processes_are_still_named_by_a_process_that_has_no_capture_and_ends_with_its_parent() {
    with_user(|| {
        let server = echo_server(&[], "web", "127.0.0.1");
        let mut command = Watching::fields_command("lo", "tcp.flags == 2", "process.pid");
        let watching = Watching::start(command.envs(SUDO));
        let pid = watching.process.0.id();
        assert_every_thread_is_the_users(pid);
        let _connection = TcpStream::connect("127.0.0.1:7007").unwrap();
        assert_eq!(watching.next_line(), format!("{},{}", process::id(), server.0.id()));

        let is_child = |folder: &_| {
            let status = fs::read_to_string(Path::join(folder, "status"));
            status.is_ok_and(|status| status.contains(&format!("PPid:\t{pid}\n")))
        };
        let mut folders = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
        let child = folders.find(|folder| is_child(folder)).unwrap();
        assert_contains(&status_of(&child), &["Uid: 0 0 0 0", "NoNewPrivs: 1"]);
        for descriptor in fs::read_dir(child.join("fd")).unwrap() {
            let target = fs::read_link(descriptor.unwrap().path()).unwrap();
            assert_lacks(&target.to_string_lossy(), &["socket"]);
        }
        drop(watching);
        // A process that has ended has no program, even while it waits to be reaped.
        wait_until("the lookup process to end", || fs::read_link(child.join("exe")).is_err());
    });
}

#[test]
fn a_place_that_only_root_may_write_to_is_refused_with_the_remedy_and_plain_root_may() {
    with_user(|| {
        let capture = "capture -i lo -w out.pcap --duration 10ms";
        for args in
            [capture, "export sample:slow-download bodies", "analyze sample:slow-download --html page.html"]
        {
            assert_failed(&run_sudo(args), 1, "Under sudo, wirelab acts as ada");
        }
        assert_succeeded(&sudo(capture).env_remove("SUDO_UID").output().unwrap());
        assert_eq!(owner("out.pcap"), (0, 0));
        assert_failed(
            &sudo(capture).env("SUDO_UID", "4294967295").output().unwrap(),
            1,
            "SUDO_UID is not an id",
        );
    });
}

#[test]
fn roots_captures_are_read_and_what_is_made_of_them_is_the_users() {
    with_user(|| {
        shell(&format!("mkdir -m 700 roots && {WIRELAB} packets sample:slow-download -w roots/web.pcap"));
        for (command, made) in [
            ("analyze roots/web.pcap --html", "mine/page.html"),
            ("analyze roots --figures", "mine/figures"),
            ("export roots/*.pcap", "mine/bodies"),
            ("packets roots/web.pcap -w", "mine/copy.pcap"),
        ] {
            assert_succeeded(&run_sudo(&format!("{command} {made}")));
            assert_eq!(owner(made), (USER, GROUP), "{command}");
        }
    });
}

#[test]
fn a_lab_runs_and_its_folder_is_the_users() {
    with_user(|| {
        let output = run_sudo("lab run dns --out mine/run");
        if !is_lab_refused(&output) {
            assert_succeeded(&output);
            assert_eq!(owner("mine/run"), (USER, GROUP));
        }
    });
}

#[test]
fn the_start_screen_opens_one_interface_and_explains_why_not_a_second() {
    with_user(|| {
        const END: &str = "\x1b[F";
        let script = "echo $$ > pid; SUDO_UID=4321 SUDO_GID=4322 exec \"$0\"";
        let mut terminal = PseudoTerminal::run(script, &[WIRELAB]);
        terminal.shows("Labs").press(END).press("\r").shows("Waiting for packets");
        assert_every_thread_is_the_users(fs::read_to_string("pid").unwrap().trim().parse().unwrap());
        send_datagrams(0..2, 20);
        terminal.shows("2 packets").press("H").shows("Capture live");
        terminal.press("\r").shows("has given up root");
    });
}
