//! Runs a test in network and mount namespaces of its own, where it is root and loopback is up.

use std::io::{self, Write};
use std::net::UdpSocket;
use std::ops::Range;
use std::process::Command;
use std::{env, fs, thread};

use super::report_skipped;

pub(crate) const DATAGRAM_PORT: u16 = 5000;
/// Set only in the process inside the namespaces. It names the network namespace that the test came from.
const OUTER_NAMESPACE: &str = "WIRELAB_TEST_OUTER_NAMESPACE";
/// The flags of `unshare` to try: first those that need no privilege, and then those for root.
const UNSHARE_FLAGS: [&[&str]; 2] = [&["--net", "--mount", "--map-root-user"], &["--net", "--mount"]];

/// Starts the calling test again under `unshare`, and there runs `body` in an empty working directory.
///
/// That process runs no other test, so `body` may change what belongs to the whole process.
pub(crate) fn in_namespace(body: impl FnOnce()) {
    in_namespace_by(&UNSHARE_FLAGS, body);
}

/// [`in_namespace`] for a test that becomes other users too, which only the system's real root can.
pub(crate) fn in_namespace_with_other_users(body: impl FnOnce()) {
    if !rustix::process::geteuid().is_root() {
        // An ordinary user cannot install what is missing here, so this is no failure even in CI.
        let _ = writeln!(
            io::stderr(),
            "\n*** SKIPPED {}: it needs root",
            thread::current().name().unwrap_or("a test")
        );
        return;
    }
    in_namespace_by(&UNSHARE_FLAGS[1..], body);
}

/// Uses the first of `choices` that `unshare` accepts.
fn in_namespace_by(choices: &[&[&str]], body: impl FnOnce()) {
    let namespace = fs::read_link("/proc/self/ns/net").unwrap_or_default();
    if let Some(outer_namespace) = env::var_os(OUTER_NAMESPACE) {
        assert_ne!(namespace.as_os_str(), outer_namespace, "still on the machine's own network");
        shell("ip link set lo up");
        let folder = tempfile::tempdir().unwrap();
        env::set_current_dir(&folder).unwrap();
        return body();
    }

    let Some(flags) = choices.iter().copied().find(|flags| can_unshare(flags)) else {
        return report_skipped(
            "it needs Linux with `unshare` and `ip`, and root or unprivileged user namespaces",
        );
    };
    let test_name = thread::current().name().expect("a test's thread has its name").to_owned();
    let mut command = Command::new("unshare");
    command.args(flags).arg(env::current_exe().unwrap()).args(["--exact", &test_name]);
    let output = command.env(OUTER_NAMESPACE, namespace).env_remove("SUDO_UID").output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    assert!(printed.contains(" 1 passed"), "{printed}");
}

fn can_unshare(flags: &[&str]) -> bool {
    let probe = Command::new("unshare").args(flags).args(["ip", "link", "set", "lo", "up"]).output();
    probe.is_ok_and(|output| output.status.success())
}

/// Runs a shell script, which must succeed.
#[track_caller]
pub(crate) fn shell(script: &str) {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Sends a datagram for each of `numbers` over loopback to [`DATAGRAM_PORT`]. Each ends in its number.
pub(crate) fn send_datagrams(numbers: Range<u32>, payload_len: usize) {
    send_datagrams_to(DATAGRAM_PORT, numbers, payload_len);
}

pub(crate) fn send_datagrams_to(port: u16, numbers: Range<u32>, payload_len: usize) {
    // The socket sends to itself, so that no ICMP error comes back to be captured too.
    let address = ("127.0.0.1", port);
    let socket = UdpSocket::bind(address).unwrap();
    for number in numbers {
        let mut payload = vec![0; payload_len - 4];
        payload.extend(number.to_be_bytes());
        socket.send_to(&payload, address).unwrap();
    }
}

/// The number of a captured frame that [`send_datagrams`] sent.
pub(crate) fn datagram_number(frame: &[u8]) -> u32 {
    u32::from_be_bytes(*frame.last_chunk().unwrap())
}
