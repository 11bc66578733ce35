//! The process that reads `/proc` as root, for a wirelab that has given up root.
//!
//! Only root may see which sockets another user's process holds. This process starts before the interface is opened,
//! and so has no way to the packets. It reads questions from its standard input and writes answers to its standard
//! output, each list as a line of JSON. It ends when its input does, and so with its parent, however that ends.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::proc::ProcReader;
use super::question::{Answerer, Answers, MAX_QUESTIONS, Question};
use crate::base::sudo;

/// The hidden command that runs [`serve_lookups`].
pub(crate) const LOOKUP_COMMAND: &str = "socket-lookup";
/// Far more than any question or answer takes.
const MAX_LINE_BYTES: u64 = MAX_QUESTIONS as u64 * 1024;

/// The lookup process, as its parent sees it.
pub(super) struct LookupProcess {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl LookupProcess {
    pub(super) fn start() -> io::Result<LookupProcess> {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("wirelab").arg(LOOKUP_COMMAND).env_clear().current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // Ctrl-C goes to a whole process group, and the capture's last flows are still to be named after it.
        command.process_group(0);
        let mut child = sudo::spawn_as_root(&mut command)?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(LookupProcess { child, answers })
    }
}

impl Answerer for LookupProcess {
    fn answer(&mut self, questions: &[Question]) -> io::Result<Answers> {
        write_line(self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?, &questions)?;
        read_line(&mut self.answers)?.ok_or_else(|| io::Error::other("its process has ended"))
    }
}

impl Drop for LookupProcess {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends it.
        let _ = self.child.wait();
    }
}

/// The body of the lookup process.
pub(crate) fn serve_lookups() -> io::Result<()> {
    keep_only_the_right_to_look()?;
    let mut reader = ProcReader::default();
    let mut input = io::stdin().lock();
    while let Some(questions) = read_line::<Vec<Question>>(&mut input)? {
        write_line(&mut io::stdout(), &reader.answer(&questions)?)?;
    }
    Ok(())
}

/// Gives up all of root's capabilities but the two that open another user's `/proc/PID/fd` (proc_pid_fd(5)).
fn keep_only_the_right_to_look() -> io::Result<()> {
    set_no_new_privs(true)?;
    let needed = CapabilitySet::SYS_PTRACE | CapabilitySet::DAC_READ_SEARCH;
    // Root in a container may lack them. It then sees only the processes whose capabilities it has, so it keeps its own.
    if capabilities(None)?.permitted.contains(needed) {
        let sets =
            CapabilitySets { effective: needed, permitted: needed, inheritable: CapabilitySet::empty() };
        set_capabilities(None, sets)?;
    }
    Ok(())
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(value)? + "\n";
    out.write_all(line.as_bytes())
}

/// `None` at the end of the input.
fn read_line<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = String::new();
    if input.take(MAX_LINE_BYTES).read_line(&mut line)? == 0 {
        return Ok(None);
    }
    Ok(Some(serde_json::from_str(&line)?))
}
