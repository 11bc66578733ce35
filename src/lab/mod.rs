//! Labs: real kernel traffic between private hosts, over emulated links that log what they do to each frame.
//!
//! [`run`] takes a [`Plan`], and returns a capture from each host with the truth to check their analysis against. The
//! network lives in a copy of this program, so `run` may be called from any thread, any number of times.

pub(crate) mod echo;
mod folder;
mod host;
pub(crate) mod link;
#[cfg(target_os = "linux")]
mod live;
pub(crate) mod outcome;
pub(crate) mod path_log;
pub(crate) mod plan;
pub(crate) mod play;
pub(crate) mod quantity;
mod recording;
mod refusal;
pub(crate) mod settings;
pub(crate) mod topology;

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

pub(crate) use self::folder::{RunFolder, capture_file};
pub(crate) use self::host::Host;
#[cfg(target_os = "linux")]
pub(crate) use self::live::{RunningLab, serve_job};
pub(crate) use self::outcome::{RunOutcome, StepResult, Truth};
pub(crate) use self::plan::{Action, Plan, PlanStep};
pub(crate) use self::recording::LabRecording;
pub(crate) use self::settings::{HostSettings, LinkSettings};

/// Why a lab could not be run. A step that fails is part of the outcome, and is not one of these.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Error {
    /// A mistake in the plan.
    #[error("{0}")]
    Settings(String),
    /// This system allows no lab network, so a caller may fall back to a recording. The remedy is a sentence, and any
    /// lines after that are to be typed.
    #[error("no lab network here: {cause}\n{remedy}")]
    Refused { cause: String, remedy: String },
    /// Anything else, such as a thread or a command that could not be started.
    #[error("{0}")]
    Failed(String),
}

/// The user's own programs. They are kept out of [`Plan`], so that no lab file can run a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Commands {
    /// A program and its arguments, to run on the client after the plan's steps.
    pub client: Vec<OsString>,
    /// A shell command to run on the server, in place of the built-in servers.
    pub server: Option<OsString>,
}

/// What a lab does besides taking its plan's steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Nothing, so only the built-in clients and servers run.
    StepsOnly,
    Run(Commands),
    /// The traffic of `lab play`, until it is told to stop.
    Play,
}

/// Checks `plan`, and runs it on a new network. This blocks until the run is over.
pub(crate) fn run(plan: &Plan, task: Task) -> Result<RunOutcome, Error> {
    RunningLab::start(plan, task)?.finish()
}

#[cfg(not(target_os = "linux"))]
pub(crate) use self::unsupported::RunningLab;

/// Stands in for `live` on a system that has no network namespaces.
#[cfg(not(target_os = "linux"))]
mod unsupported {
    use super::play::{PlayCommand, PlayEvent, PlayLab};
    use super::{Error, Plan, RunOutcome, Task};

    /// There can be none.
    pub(crate) enum RunningLab {}

    impl RunningLab {
        pub(crate) fn start(plan: &Plan, _: Task) -> Result<RunningLab, Error> {
            plan.resolve()?;
            Err(Error::Refused {
                cause: "it is built from Linux's network namespaces".to_owned(),
                remedy: super::refusal::remedy("make namespaces"),
            })
        }

        pub(crate) fn wait_for_event(&mut self) -> bool {
            match *self {}
        }

        pub(crate) fn finish(self) -> Result<RunOutcome, Error> {
            match self {}
        }
    }

    impl PlayLab for RunningLab {
        fn send(&mut self, _: PlayCommand) {
            match *self {}
        }

        fn next_event(&mut self) -> Option<PlayEvent> {
            match *self {}
        }

        fn has_ended(&self) -> bool {
            match *self {}
        }
    }
}
