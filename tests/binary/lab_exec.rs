//! `wirelab lab exec`: the user's own programs on the lab network.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::run::*;
use crate::support::terminal::PseudoTerminal;
use crate::support::*;
use crate::unprivileged::UserFolder;

fn lab_exec(args: &[&str]) -> Output {
    run_wirelab(&[&["lab", "exec"], args].concat(), b"")
}

/// Whether this system allows a lab network. If not, the test is reported as skipped.
fn has_lab_network() -> bool {
    !is_lab_refused(&lab_exec(&["--", "true"]))
}

#[test]
fn an_unprivileged_users_curl_finds_and_trusts_the_server() {
    if !has_lab_network() {
        return;
    }
    if Command::new("curl").arg("--version").output().is_err() {
        return report_skipped("curl is not installed");
    }
    // The lab must keep curl from using the proxy, which its network cannot reach.
    let script = "https_proxy=http://proxy.test \
                  ./wirelab lab exec --out run -- curl -qsS -o page https://shop.lab.test/bytes/5000";
    let folder = UserFolder::new();
    assert_succeeded(&folder.shell(script));

    let metadata = |name| fs::metadata(folder.path().join(name)).unwrap();
    assert_eq!(metadata("page").len(), 5000);
    for name in ["run/client.pcapng", "run/server.pcapng", "run/link.csv", "run/keys.log"] {
        // A file with only its header would be shorter.
        assert!(metadata(name).len() > 300, "{name}");
        assert_eq!(metadata(name).permissions().mode() & 0o777, 0o600, "{name}");
    }
    assert_failed(&folder.shell(script), 1, "add --force");
}

#[test]
fn the_users_own_server_is_awaited_and_failures_are_reported() {
    if !has_lab_network() {
        return;
    }
    let slow_to_start = format!("sleep 0.3; '{WIRELAB}' echo serve --listen 0.0.0.0 --port 99");
    let client = [WIRELAB, "echo", "run", "www.lab.test:99", "-c", "3"];
    assert_succeeded(&lab_exec(&[&["--server", &slow_to_start, "--"], &client[..]].concat()));

    assert_failed(&lab_exec(&["--server", "exit 3", "--", "true"]), 1, "the --server command ended");
    assert_failed(&lab_exec(&["--", "sh", "-c", "exit 7"]), 1, "status 7");
    assert_failed(&lab_exec(&["--", "no such program"]), 1, "separate words");
}

#[test]
fn fail_on_gates_a_program_by_what_its_traffic_showed() {
    if !has_lab_network() {
        return;
    }
    // The program ends well although nothing listens on that port.
    let refused = format!("'{WIRELAB}' echo run www.lab.test:99 -c 1; true");
    let run = |kind| lab_exec(&["--fail-on", kind, "--", "sh", "-c", &refused]);
    assert_failed(&run("connection_refused"), 3, "--fail-on found \"Connection refused");
    assert_succeeded(&run("zero_window"));
}

/// Prints the algorithm of a connection that chose none, and of one for each argument that chose it before `connect`.
const CHOOSER: &str = "
import socket, sys
for chosen in [None, *sys.argv[1:]]:
    client = socket.socket()
    if chosen:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, chosen.encode())
    client.connect(('192.0.2.2', 80))
    print('got', client.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16).rstrip(bytes(1)).decode(), end=' ')
";
/// The system's own Python, which any user can run.
const PYTHON: &str = "/usr/bin/python3";

#[test]
fn a_programs_own_congestion_control_holds_and_the_flag_is_its_default() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    if Command::new(PYTHON).arg("--version").output().is_err() {
        return report_skipped("python3 is not installed");
    }
    folder.write("chooser.py", CHOOSER);
    // Whatever a system allows to users, one of these is usually outside it.
    let available = fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control").unwrap();
    let algorithms: Vec<_> =
        ["reno", "cubic", "bbr"].into_iter().filter(|name| available.contains(name)).collect();
    for default in &algorithms {
        let script = format!(
            "./wirelab lab exec --congestion {default} -- {PYTHON} chooser.py {}",
            algorithms.join(" ")
        );
        assert_contains(
            &folder.stdout_of(&script),
            &[&format!("got {default} got {} ", algorithms.join(" got "))],
        );
    }
}

#[test]
fn the_report_counts_and_marks_what_the_link_did_to_udp() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let link = "--drop up:udp:2,up:udp:3,down:udp:5";
    let client = "./wirelab echo run 192.0.2.2 --protocol udp -c 10 -i 30ms --wait 100ms";
    let report = with_single_spaces(&folder.stdout_of(&format!("./wirelab lab exec {link} -- {client}")));
    assert_contains(
        &report,
        &[
            "192.0.2.2:7007 10 2 0 0 UDP 192.0.2.2:7007",
            " 8 1 0 0",
            "├─ UDP Len=100, dropped ─",
            "UDP Len=100, dropped ─┤",
            "The link dropped 3 UDP datagrams.",
        ],
    );
    assert_lacks(&report, &["0 lost"]);
    let report =
        folder.stdout_of(&format!("./wirelab lab exec --up reorder=100% --down corrupt=50% -- {client}"));
    assert_contains(&report, &["UDP Len=100, held back", "UDP Len=100, corrupted"]);
}

#[test]
fn a_server_or_a_client_that_uses_loopback_is_told_so() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let warnings = |listen: &str, target: &str, protocol: &str| {
        let server = format!("./wirelab echo serve --listen {listen} --port 99");
        let client = format!("./wirelab echo run {target}:99 -c 2 --wait 100ms --protocol {protocol}");
        stderr_text(&folder.shell(&format!("./wirelab lab exec --server '{server}' -- {client}")))
    };
    let of_server = "your server listens on 127.0.0.1:99";
    let of_client = "your client talked to 127.0.0.1:99";
    for protocol in ["tcp", "udp"] {
        let told = warnings("127.0.0.1", "www.lab.test", protocol);
        assert!(told.contains(of_server) && !told.contains(of_client), "{told}");
        let told = warnings("0.0.0.0", "127.0.0.1", protocol);
        assert!(told.contains(of_client) && !told.contains(of_server), "{told}");
    }
    assert_contains(&warnings("127.0.0.1", "127.0.0.1", "both"), &[of_server, of_client]);
    assert_lacks(&warnings("0.0.0.0", "www.lab.test", "both"), &["your server", "your client"]);
}

#[test]
fn a_plans_network_and_cross_traffic_lie_under_the_command() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    folder.write(
        "plan.toml",
        "steps = [{ start = '0s', bulk = { time = '300ms' } }]
        network = { routers = ['r1'], links = { client-r1 = {}, r1-server = {} } }",
    );
    folder.stdout_of("./wirelab lab exec --plan plan.toml --out run -- ./wirelab echo run www.lab.test -c 3");
    let ttls = folder.stdout_of(
        "./wirelab packets run/server.pcapng -Y 'tcp.flags == 2' -T fields -e tcp.dstport -e ip.ttl",
    );
    assert_contains(&with_single_spaces(&ttls), &["5001 63", "7007 63"]);
}

#[test]
fn the_ui_opens_on_the_run_with_the_truth_beside_it() {
    if !has_lab_network() {
        return;
    }
    assert_failed(&lab_exec(&words("--ui -- true")), 2, "needs a terminal");
    let script = "exec \"$0\" lab exec --ui --drop up:udp:1 -- \"$0\" echo run 192.0.2.2 --protocol udp -c 3 --wait 100ms --json";
    let mut terminal = PseudoTerminal::run(script, &[WIRELAB]);
    terminal.shows("Held back").press("\t\r").shows("1 Packets").shows("Frame 1:");
    assert!(terminal.press("q").wait_for_exit().success());
}

#[test]
fn no_process_outlives_a_killed_or_interrupted_lab() {
    if !has_lab_network() {
        return;
    }
    // The script leaves a daemon behind, in a session of its own.
    let script = "(setsid sh -c 'sleep 30; echo survivor' &); echo ready; exec sleep 30";
    for is_ctrl_c in [false, true] {
        let mut command = Command::new(WIRELAB);
        command.args(["lab", "exec", "--", "sh", "-c", script]);
        let mut lab = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut stdout = BufReader::new(lab.stdout.take().unwrap());
        let mut printed = String::new();
        stdout.read_line(&mut printed).unwrap();
        assert!(printed.starts_with("ready"), "{printed}");

        let pid = Pid::from_raw(lab.id() as i32);
        if is_ctrl_c {
            killpg(pid, Signal::SIGINT).unwrap();
        } else {
            kill(pid, Signal::SIGKILL).unwrap();
        }
        // The pipe closes only when every process that inherited it has gone.
        stdout.read_to_string(&mut printed).unwrap();
        lab.wait().unwrap();
        assert_lacks(&printed, &["survivor"]);
        // After Ctrl-C the lab still prints its report, which has this heading.
        assert_eq!(printed.contains("Truth beside estimate"), is_ctrl_c);
    }
}

#[test]
fn a_refusal_at_any_step_names_the_remedy() {
    if !has_lab_network() {
        return;
    }
    // These limits belong to a user namespace that is made for the test. Two network namespaces are enough to start
    // a lab, and too few for its two hosts besides.
    for (limit, value, failed_step) in
        [("max_user_namespaces", 0, "make namespaces"), ("max_net_namespaces", 2, "make a network namespace")]
    {
        let script = format!("echo {value} > /proc/sys/user/{limit} && exec \"$0\" lab exec -- true");
        let output = Command::new("unshare").args(["-Ur", "sh", "-c", &script, WIRELAB]).output().unwrap();
        let cause = format!("no lab network here: cannot {failed_step}");
        assert_contains(&stderr_text(&output), &[&cause, "For a live run"]);
    }
}

#[test]
fn a_mistaken_flag_is_wrong_usage_with_a_remedy() {
    assert_failed(&lab_exec(&words("--delay 20 -- true")), 2, "write 20ms");
    assert_failed(&lab_exec(&words("--up rate=5 -- true")), 2, "write 5mbit");
    assert_failed(&lab_exec(&words("--jitter 1s -- true")), 2, "raise the delay");
}
