//! The user's own client and server, for `lab exec`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::session::Session;
use super::{dns, failed};
use crate::lab::{Error, Host};

const SERVER_START: Duration = Duration::from_secs(10);
/// Covered, for the client alone, by a folder in memory. Real authorities are of no use inside the lab.
const CERTIFICATES: &str = "/etc/ssl/certs";
const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
const BUNDLE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];

/// No proxy can be reached from the lab.
fn without_proxies(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.to_string_lossy().to_lowercase().ends_with("_proxy"))
    {
        command.env_remove(name);
    }
    command
}

/// Whether this thread's namespace has a listening TCP socket or an unconnected UDP one; see proc_net(5).
fn is_anyone_listening() -> bool {
    [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")].iter().any(|(table, state)| {
        let table = fs::read_to_string(format!("/proc/thread-self/net/{table}")).unwrap_or_default();
        table.lines().any(|row| row.split_whitespace().nth(3) == Some(state))
    })
}

/// Starts `script` and waits until it listens. Call this on the server. The process ends with the lab.
pub fn start_server(session: &'static Session, script: &OsStr) -> io::Result<()> {
    let mut server = without_proxies("/bin/sh".as_ref())
        .arg("-c")
        .arg(script)
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .spawn()?;
    let start = Instant::now();
    while !is_anyone_listening() {
        // One that ends well may have left a daemon.
        if let Some(status) = server.try_wait()?.filter(|status| !status.success()) {
            return Err(io::Error::other(format!(
                "the --server command ended ({status}); try it on its own first"
            )));
        }
        if start.elapsed() > SERVER_START {
            return Err(io::Error::other(
                "the --server command opened no port in 10 s; it must listen on 0.0.0.0",
            ));
        }
        thread::sleep(Duration::from_millis(10));
    }
    match dns::serve(session) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => Ok(()),
        result => result,
    }
}

fn mount_new(kind: &str, target: &str) -> nix::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some(kind), target, Some(kind), flags, None::<&str>)
}

/// Gives this thread a view of the files in which the lab's names resolve and its certificate is trusted.
fn furnish(session: &Session) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;
    // These only make `ps` and /sys/class/net show the lab. Some containers forbid them.
    let _ = (mount_new("proc", "/proc"), mount_new("sysfs", "/sys"));
    mount_new("tmpfs", CERTIFICATES)?;
    fs::write(BUNDLE, &session.identity.certificate_pem)?;

    // The host's resolver daemons are reached through files, and would answer from outside the lab.
    let switch = fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
    let switch =
        switch.lines().filter(|line| !line.trim_start().starts_with("hosts:")).chain(["hosts: files dns\n"]);
    if Path::new("/var/run/nscd").exists() {
        mount_new("tmpfs", "/var/run/nscd")?;
    }
    let resolver = format!("nameserver {}\noptions timeout:1 attempts:4\n", session.server(0).ip());
    for (name, text) in [("resolv.conf", resolver), ("nsswitch.conf", switch.collect::<Vec<_>>().join("\n"))]
    {
        let (ours, theirs) = (Path::new(CERTIFICATES).join(name), Path::new("/etc").join(name));
        fs::write(&ours, text)?;
        if name == "resolv.conf" || theirs.exists() {
            mount(Some(&ours), &theirs, None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
        }
    }
    Ok(())
}

/// Runs the user's client to its end, and gives its exit code. Call this on the client.
pub fn run_client(session: &Session, words: &[OsString]) -> Result<u8, Error> {
    let (program, arguments) =
        words.split_first().ok_or(Error::Settings("name a command to run".to_owned()))?;
    let mut command = without_proxies(program);
    match furnish(session) {
        Ok(()) => drop(command.envs(BUNDLE_VARIABLES.map(|name| (name, BUNDLE)))),
        Err(error) => {
            _ = writeln!(
                io::stderr(),
                "warning: cannot give the command the lab's names and certificate ({error}): use the address {}",
                Host::Server.ipv4()
            )
        }
    }
    let action =
        format!("run '{}' (give a program and its arguments as separate words after --)", program.display());
    let status = command.args(arguments).status().map_err(failed(&action))?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
