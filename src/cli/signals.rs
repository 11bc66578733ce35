//! What Ctrl-C means to a command that has results to give.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{io, thread};

use anyhow::Context;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::capture::Stopper;

/// `timeout` and some shells send one signal twice, so only a later one means that the user insists.
const INSISTENCE: Duration = Duration::from_secs(1);

/// Makes Ctrl-C and SIGTERM end a live source, and only a later one the process.
pub fn stop_on_signal(stopper: Stopper) -> anyhow::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot watch for Ctrl-C")?;
    thread::spawn(move || {
        for signal in signals.forever() {
            if stopper.stopped_for() > Some(INSISTENCE) {
                let _ = emulate_default_handler(signal);
            }
            stopper.stop();
        }
    });
    Ok(())
}

/// Makes the first Ctrl-C only set the flag, so that results so far can be given. A second ends the process.
pub fn catch_first_interrupt() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register_conditional_default(SIGINT, interrupted.clone())?;
    signal_hook::flag::register(SIGINT, interrupted.clone())?;
    Ok(interrupted)
}
