//! The three processes of a live run.
//!
//! 1. The caller starts a copy of this program, because only a process without threads may make a user namespace.
//! 2. That copy makes the namespaces, forks, and waits.
//! 3. Its child is the lab. It is the first process of a PID namespace, so when it ends, the kernel ends whatever
//!    it started and frees the network.
//!
//! They talk over a Unix socket. The job goes in as a line of JSON, and so does each command of `lab play`. Its events
//! come back as lines too, then an empty line, and then the outcome in postcard's format. The lab ends when the
//! caller's end of the socket closes, for any reason.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use nix::sys::{prctl, wait};
use nix::unistd::{ForkResult, getegid, geteuid};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{failed, refused, run, sys};
use crate::base::sudo;
use crate::lab::play::{PlayCommand, PlayEvent, PlayLab};
use crate::lab::{Error, Plan, RunOutcome, Task};

/// This program. The path holds even if the program has been replaced on disk.
const OWN_PROGRAM: &str = "/proc/self/exe";

/// What the caller sends to the lab.
#[derive(Serialize, Deserialize)]
struct LabJob {
    plan: Plan,
    /// The part of the plan that its format has no key for.
    address_seed: Option<u64>,
    task: Task,
}

/// What the lab sends back.
type LabReply = Result<RunOutcome, Error>;

fn write_line(mut channel: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(value)? + "\n";
    channel.write_all(line.as_bytes())
}

/// A lab in a process of its own, as its caller sees it.
pub(crate) struct RunningLab {
    child: Child,
    channel: UnixStream,
    events: mpsc::Receiver<PlayEvent>,
    /// An event that was waited for, and has not yet been asked for.
    first_event: Option<PlayEvent>,
    /// Ends with the bytes of the reply.
    reader: JoinHandle<io::Result<Vec<u8>>>,
}

impl RunningLab {
    /// Checks `plan`, and starts a process that runs it.
    pub(crate) fn start(plan: &Plan, task: Task) -> Result<RunningLab, Error> {
        plan.resolve()?;
        let (channel, lab_end) = UnixStream::pair().map_err(failed("start the lab"))?;
        let mut command = Command::new(OWN_PROGRAM);
        command.arg0("wirelab").args(["lab", "inside", &lab_end.as_raw_fd().to_string()]);
        sys::let_child_inherit(&mut command, lab_end.as_raw_fd());
        // Where users may not make namespaces, sudo is a way to run a lab.
        let child = sudo::spawn_as_root(&mut command).map_err(failed("start the lab"))?;
        drop(lab_end);

        let job = LabJob { plan: plan.clone(), address_seed: plan.network.address_seed, task };
        write_line(&channel, &job).map_err(failed("start the lab"))?;
        let replies = channel.try_clone().map_err(failed("start the lab"))?;
        let (event_sender, events) = mpsc::channel();
        let reader = thread::spawn(move || read_reply(replies, &event_sender));
        Ok(RunningLab { child, channel, events, first_event: None, reader })
    }

    /// Waits until the lab has something to tell, or has ended. Returns whether it was the first.
    pub(crate) fn wait_for_event(&mut self) -> bool {
        self.first_event = self.events.recv().ok();
        self.first_event.is_some()
    }

    /// Waits for the outcome.
    pub(crate) fn finish(mut self) -> LabReply {
        let reply = self.reader.join();
        let status = self.child.wait().map_err(failed("wait for the lab"))?;
        if let Ok(Ok(bytes)) = reply
            && let Ok(reply) = postcard::from_bytes::<LabReply>(&bytes)
        {
            return reply;
        }
        Err(Error::Failed(format!("the lab's process ended without a result ({status})")))
    }
}

impl PlayLab for RunningLab {
    fn send(&mut self, command: PlayCommand) {
        // A lab that no longer listens has ended, and `finish` says why.
        let _ = write_line(&self.channel, &command);
    }

    fn next_event(&mut self) -> Option<PlayEvent> {
        self.first_event.take().or_else(|| self.events.try_recv().ok())
    }

    fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}

/// Passes each event on, and returns the bytes that follow them.
fn read_reply(channel: UnixStream, events: &mpsc::Sender<PlayEvent>) -> io::Result<Vec<u8>> {
    let mut channel = BufReader::new(channel);
    for line in channel.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        // The caller may have stopped listening, and still want the outcome.
        let _ = events.send(serde_json::from_str(&line)?);
    }
    let mut reply = Vec::new();
    channel.read_to_end(&mut reply)?;
    Ok(reply)
}

/// Sends events to the caller, until the outcome is ready.
#[derive(Clone)]
pub(super) struct EventSender(Arc<Mutex<Option<UnixStream>>>);

impl EventSender {
    pub(super) fn send(&self, event: &PlayEvent) {
        if let Some(channel) = &*self.0.lock() {
            // If the caller has gone, this process is about to end.
            let _ = write_line(channel, event);
        }
    }
}

/// The caller, as the lab sees it.
pub(super) struct Caller {
    pub commands: mpsc::Receiver<PlayCommand>,
    pub events: EventSender,
}

/// The hidden `lab inside` command: reads a job from the inherited socket `channel`, runs it, and replies there.
pub(crate) fn serve_job(channel: RawFd) -> io::Result<()> {
    let mut channel = sys::inherited_socket(channel)?;
    // Ctrl-C reaches the whole process group. This handler ignores it, by setting a flag that nothing reads, since
    // what it means is for the caller and the user's command to decide.
    signal_hook::flag::register(Signal::SIGINT as i32, Arc::default())?;
    let mut line = String::new();
    let mut requests = BufReader::new(channel.try_clone()?);
    requests.read_line(&mut line)?;
    let mut job: LabJob = serde_json::from_str(&line)?;
    job.plan.network.address_seed = job.address_seed;

    let reply: LabReply = match fork_into_namespaces() {
        Err(error) => Err(error),
        Ok(ForkResult::Parent { child }) => {
            drop((channel, requests));
            wait::waitpid(child, None)?;
            return Ok(());
        }
        Ok(ForkResult::Child) => {
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            // The first write to a huge page can take tens of milliseconds, for which the relay would stand still.
            prctl::set_thp_disable(true)?;
            let events = EventSender(Arc::new(Mutex::new(Some(channel.try_clone()?))));
            let caller = Caller { commands: listen(requests), events: events.clone() };
            let reply = run::run(&job.plan, &job.task, caller);
            // Threads that outlive the run must not write into the reply.
            events.0.lock().take();
            reply
        }
    };
    channel.write_all(b"\n")?;
    channel.write_all(&postcard::to_stdvec(&reply).map_err(io::Error::other)?)
}

/// Makes user, network and PID namespaces, in which the user keeps their own ids, and forks the first process there.
fn fork_into_namespaces() -> Result<ForkResult, Error> {
    let uid = geteuid();
    let gid = getegid();
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWPID)
        .map_err(refused("make namespaces"))?;
    let write = |file: &str, text: &str| {
        fs::write(format!("/proc/self/{file}"), text).map_err(refused(&format!("write {file}")))
    };
    // An unprivileged user must give up setgroups before mapping a group; see user_namespaces(7).
    write("setgroups", "deny")?;
    write("uid_map", &format!("{uid} {uid} 1"))?;
    write("gid_map", &format!("{gid} {gid} 1"))?;
    sys::fork().map_err(refused("start a process"))
}

/// Starts a thread that reads the caller's commands, and ends this process once the caller's end closes.
fn listen(requests: BufReader<UnixStream>) -> mpsc::Receiver<PlayCommand> {
    let (sender, commands) = mpsc::channel();
    thread::spawn(move || {
        for line in requests.lines().map_while(Result::ok) {
            if let Ok(command) = serde_json::from_str(&line) {
                let _ = sender.send(command);
            }
        }
        process::exit(0)
    });
    commands
}
