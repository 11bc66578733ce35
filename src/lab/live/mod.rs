//! A live run, which takes three processes. The caller starts a copy of this program, because only a process
//! without threads may make a user namespace. That copy forks the lab, as the first process of a PID
//! namespace: when it ends, the kernel ends whatever it started and frees the network.
//!
//! The job and its outcome pass over a socket. The lab ends when the caller's end closes, for any reason.

mod bulk;
mod command;
mod dns;
mod fetch;
mod http;
mod interface;
mod network;
mod relay;
mod resolver;
mod run;
mod session;
mod sockets;
mod steps;
mod sys;
mod tls;
mod zone;

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{fs, thread};

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use nix::sys::{prctl, wait};
use nix::unistd::{ForkResult, getegid, geteuid};

use super::echo::is_timeout;
use super::{Commands, Error, Outcome, Plan, Runner};

type Job = (Plan, Option<Commands>);
type Reply = Result<Outcome, Error>;

/// Turns a failure to `action` into an error of the run.
fn failed<E: Display>(action: &str) -> impl Fn(E) -> Error {
    move |error| Error::Failed(format!("cannot {action}: {error}"))
}

/// Turns a failure to `action`, a step in building the network, into a refusal with this system's remedy.
fn refused<E: Display>(action: &str) -> impl Fn(E) -> Error {
    move |error| {
        let is = |name: &str, value: &str| {
            fs::read_to_string(Path::new("/proc/sys").join(name)).is_ok_and(|found| found.trim() == value)
        };
        let remedy = if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
            "allow user namespaces: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
        } else if is("kernel/unprivileged_userns_clone", "0") {
            "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
        } else {
            "use a Linux host or virtual machine that allows user, network and PID namespaces (see `sysctl user`) \
             and has the veth module. Containers usually forbid them"
        };
        Error::Refused {
            cause: format!("cannot {action}: {error}"),
            remedy: format!("For a live run, {remedy}"),
        }
    }
}

pub(super) fn launch(runner: &Runner, plan: &Plan) -> Reply {
    let (mut ours, theirs) = UnixStream::pair().map_err(failed("start the lab"))?;
    // This name holds even if the program has been replaced on disk.
    let mut command = Command::new(runner.program.as_deref().unwrap_or(Path::new("/proc/self/exe")));
    command.arg0("wirelab").args(["lab", "inside", &theirs.as_raw_fd().to_string()]);
    sys::pass_on(&mut command, theirs.as_raw_fd());
    let mut child = command.spawn().map_err(failed("start the lab"))?;
    drop(theirs);

    let mut reply = Vec::new();
    let mut converse = || -> io::Result<()> {
        ours.write_all(format!("{}\n", serde_json::to_string(&(plan, &runner.commands))?).as_bytes())?;
        ours.set_read_timeout(Some(Duration::from_millis(50)))?;
        while !runner.stop.load(Relaxed) {
            match ours.read_to_end(&mut reply) {
                Err(error) if is_timeout(&error) => {}
                result => return result.map(drop),
            }
        }
        Ok(())
    };
    let heard = converse();
    drop(ours);
    let status = child.wait().map_err(failed("wait for the lab"))?;
    if runner.stop.load(Relaxed) {
        return Err(Error::Stopped);
    }
    let reply = heard.ok().and_then(|()| postcard::from_bytes(&reply).ok());
    reply
        .unwrap_or_else(|| Err(Error::Failed(format!("the lab's process ended without a result ({status})"))))
}

fn enter_namespaces() -> Result<(), Error> {
    let (uid, gid) = (geteuid(), getegid());
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID)
        .map_err(refused("make namespaces"))?;
    for (file, text) in [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{uid} {uid} 1")),
        ("gid_map", format!("{gid} {gid} 1")),
    ] {
        fs::write(format!("/proc/self/{file}"), text).map_err(refused(&format!("write {file}")))?;
    }
    Ok(())
}

/// The hidden `lab inside` command: takes a job from the socket `channel`, and answers on it.
pub fn serve_job(channel: RawFd) -> io::Result<()> {
    let mut channel = sys::adopt(channel)?;
    // Ctrl-C reaches the whole process group. What it means is for the caller and the user's command to decide.
    signal_hook::flag::register(Signal::SIGINT as i32, Arc::default())?;
    let mut line = String::new();
    BufReader::new(&channel).read_line(&mut line)?;
    let (plan, commands): Job = serde_json::from_str(&line)?;

    let reply: Reply = match enter_namespaces().and_then(|()| sys::fork().map_err(refused("start a process")))
    {
        Err(error) => Err(error),
        Ok(ForkResult::Parent { child }) => {
            drop(channel);
            return Ok(wait::waitpid(child, None).map(drop)?);
        }
        Ok(ForkResult::Child) => {
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            let mut lifeline = channel.try_clone()?;
            thread::spawn(move || {
                let _ = io::copy(&mut lifeline, &mut io::sink());
                process::exit(0)
            });
            run::run(&plan, commands.as_ref())
        }
    };
    channel.write_all(&postcard::to_stdvec(&reply).map_err(io::Error::other)?)
}
