//! Runs a command that watches an interface, and reads its lines as they come.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::run::{ChildGuard, WIRELAB, words};
use crate::support::{TIMEOUT, wait_until};

/// wirelab while it captures.
pub(crate) struct Watching {
    pub process: ChildGuard,
    /// The first line that it printed.
    pub heading: String,
    lines: Receiver<String>,
}

impl Watching {
    /// Starts `command`, and returns once it has printed a heading, which it does when the capture has begun.
    pub(crate) fn start(command: &mut Command) -> Watching {
        let mut process = ChildGuard(command.stdout(Stdio::piped()).spawn().unwrap());
        let stdout = BufReader::new(process.0.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        let heading = lines.recv_timeout(TIMEOUT).unwrap();
        Watching { process, heading, lines }
    }

    /// Lists `fields`, separated by spaces, of the frames on `interface` that pass `filter`.
    pub(crate) fn fields(interface: &str, filter: &str, fields: &str) -> Watching {
        Watching::start(&mut Watching::fields_command(interface, filter, fields))
    }

    /// The command that [`Watching::fields`] runs.
    pub(crate) fn fields_command(interface: &str, filter: &str, fields: &str) -> Command {
        let mut command = Command::new(WIRELAB);
        command
            .args(words("packets -T fields -E header=y -E separator=/s -i"))
            .args([interface, "-Y", filter]);
        for field in words(fields) {
            command.args(["-e", field]);
        }
        command
    }

    #[track_caller]
    pub(crate) fn next_line(&self) -> String {
        self.lines.recv_timeout(TIMEOUT).unwrap().trim_end().to_owned()
    }

    /// Presses Ctrl-C, and gives the lines that have not been read.
    pub(crate) fn finish(mut self) -> Vec<String> {
        kill_process(Pid::from_child(&self.process.0), Signal::INT).unwrap();
        wait_until("the capture to end", || self.process.0.try_wait().unwrap().is_some());
        assert!(self.process.0.wait().unwrap().success());
        self.lines.iter().collect()
    }
}
