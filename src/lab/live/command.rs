//! Runs the user's own client and server, for `lab exec`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use super::loopback::{self, Listener, LoopbackWatch};
use super::mounts::{self, CA_BUNDLE, CA_BUNDLE_VARIABLES};
use super::testbed::Testbed;
use super::{congestion, dns, failed};
use crate::lab::Error;
use crate::lab::settings::value_name;
use crate::lab::topology::SERVER_IPV4;

/// How long the user's server gets to open a port.
const SERVER_START_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server that listens only on loopback gets to open another port, as a proxy may after its back end.
const LOOPBACK_GRACE: Duration = Duration::from_secs(1);
const SERVER_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Warns at once, since the user's program may never end by itself.
fn warn(warning: &str) {
    let _ = writeln!(io::stderr(), "warning: {warning}");
}

/// A command for `program` with the proxy variables removed, since no proxy can be reached from the lab.
fn command_without_proxies(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().to_lowercase().ends_with("_proxy") {
            command.env_remove(name);
        }
    }
    command
}

/// Starts `command` with the hosts' congestion control as its default, and the right to choose any other.
///
/// That changes the thread which starts it for good, so it gets one of its own. `prepare` runs there first.
fn spawn(
    testbed: &Testbed,
    mut command: Command,
    prepare: impl FnOnce(&mut Command) + Send,
) -> io::Result<Child> {
    let algorithm = testbed.hosts.congestion;
    let start = move || {
        prepare(&mut command);
        if let Err(error) = congestion::pass_to_children(algorithm) {
            let name = value_name(&algorithm);
            warn(&format!(
                "cannot make {name} your program's congestion control ({error}), so it may get reno: add {name} to the \
                 sysctl net.ipv4.tcp_allowed_congestion_control"
            ));
        }
        command.spawn()
    };
    thread::scope(|scope| scope.spawn(start).join()).map_err(|_| io::Error::other("its thread panicked"))?
}

/// Starts the shell command `script`, and waits until it listens. Then starts the built-in DNS server, unless the
/// script has taken its port. Call this on the server. The process ends with the lab.
pub(crate) fn start_server(
    testbed: &'static Testbed,
    script: &OsStr,
    watch: &mut LoopbackWatch,
) -> io::Result<()> {
    let mut command = command_without_proxies("/bin/sh".as_ref());
    command.arg("-c").arg(script).stdin(Stdio::null()).stdout(io::stderr());
    let mut server = spawn(testbed, command, |_| {})?;
    watch.unreachable_at_start = wait_until_listening(&mut server)?;
    match dns::start_server(testbed) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Ok(()),
        result => result,
    }
}

/// Returns the listener that the user was warned of, if the server has only such as the client cannot reach.
fn wait_until_listening(server: &mut Child) -> io::Result<Option<Listener>> {
    let start = Instant::now();
    let mut only_on_loopback_since = None;
    loop {
        let listeners = loopback::listeners();
        if listeners.iter().any(Listener::is_reachable) {
            return Ok(None);
        }
        if let Some(listener) = listeners.first() {
            if only_on_loopback_since.get_or_insert_with(Instant::now).elapsed() > LOOPBACK_GRACE {
                warn(&listener.explain_unreachable());
                return Ok(Some(*listener));
            }
        } else if let Some(status) = server.try_wait()?
            // A script that ends successfully may have left a daemon that is still starting.
            && !status.success()
        {
            return Err(io::Error::other(format!(
                "the --server command ended ({status}); try it on its own first"
            )));
        } else if start.elapsed() > SERVER_START_TIMEOUT {
            return Err(io::Error::other(format!(
                "the --server command opened no port in {} s; it must listen on 0.0.0.0",
                SERVER_START_TIMEOUT.as_secs()
            )));
        }
        thread::sleep(SERVER_POLL_INTERVAL);
    }
}

/// The code that a shell would give for `status`, in which death by a signal is 128 plus the signal's number.
fn shell_exit_code(status: ExitStatus) -> u8 {
    match (status.code(), status.signal()) {
        (Some(code), _) => code as u8,
        (None, Some(signal)) => (128 + signal) as u8,
        (None, None) => 1,
    }
}

/// Runs a program with its arguments to its end, and returns its exit code. Call this on the client.
pub(crate) fn run_client(testbed: &Testbed, command_line: &[OsString]) -> Result<u8, Error> {
    let Some((program, arguments)) = command_line.split_first() else {
        return Err(Error::Settings("name a command to run".to_owned()));
    };
    let mut command = command_without_proxies(program);
    command.args(arguments);
    let use_lab_names = |command: &mut Command| match mounts::enter_client_mounts(testbed) {
        Ok(()) => {
            command.envs(CA_BUNDLE_VARIABLES.map(|name| (name, CA_BUNDLE)));
        }
        Err(error) => warn(&format!(
            "cannot give the command the lab's names and certificate ({error}): use the address {SERVER_IPV4}"
        )),
    };
    let action =
        format!("run '{}' (give a program and its arguments as separate words after --)", program.display());
    let status = spawn(testbed, command, use_lab_names).and_then(|mut child| child.wait());
    Ok(shell_exit_code(status.map_err(failed(&action))?))
}
