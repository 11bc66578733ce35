//! The real terminal: taking it, the event loop, and giving it back after any exit, signal or panic.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use anyhow::{Context, bail};
use crossterm::event::{
    self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEvent, KeyModifiers,
};
use crossterm::style::Print;
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use rustix::termios::{LocalModes, tcgetattr};
use signal_hook::consts::{SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::reader::Status;
use super::{App, Start};
use crate::capture::SourceInfo;

/// Clicks and the wheel only. crossterm's own command reports every movement too, which is wasteful over ssh.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// Background work is looked at soon after a key, and then less often.
const SOONEST: Duration = Duration::from_millis(8);
const BUSY_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(1);
/// Time for ssh or sudo to ask for a password before the terminal is taken from it.
const PIPE_PATIENCE: Duration = Duration::from_secs(1);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

enum Input {
    Event(io::Result<Event>),
    Signal(i32),
}

fn take() -> io::Result<()> {
    enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, Print(MOUSE_ON))
}

/// Tells whether it had been taken. A terminal that has hung up cannot be restored, so errors are passed over.
fn give_back() -> bool {
    let was_taken = IS_TAKEN.swap(false, Ordering::SeqCst);
    if was_taken {
        let _ = execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = disable_raw_mode();
    }
    was_taken
}

/// A panic on any thread restores the terminal before it is reported, and ends the program.
fn restore_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let was_taken = give_back();
        report(panic);
        if was_taken {
            process::exit(101);
        }
    }));
}

/// The program that writes a pipe may need the terminal first. It has it until it sends something, or stays quiet
/// for a while without asking for a password, which it does with echo off.
fn wait_for_pipe(app: &App) {
    let mut deadline = Instant::now() + PIPE_PATIENCE;
    let is_silent = |status: Status| status.info.format.is_empty() && !status.is_done;
    while !io::stdin().is_terminal() && app.status().is_some_and(is_silent) && Instant::now() < deadline {
        if tcgetattr(io::stdout()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ECHO)) {
            // A wrong password is refused after a pause, and asked for again.
            deadline = Instant::now() + 4 * PIPE_PATIENCE;
        }
        thread::sleep(SOONEST);
    }
}

fn listen() -> io::Result<Receiver<Input>> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGCONT])?;
    let (send_event, inputs) = mpsc::sync_channel(256);
    let send_signal = send_event.clone();
    thread::spawn(move || {
        signals.forever().try_for_each(|signal| send_signal.send(Input::Signal(signal)).ok())
    });
    // crossterm reads /dev/tty where standard input is a pipe.
    thread::spawn(move || while send_event.send(Input::Event(event::read())).is_ok() {});
    Ok(inputs)
}

fn repaint(terminal: &mut Terminal) -> io::Result<()> {
    terminal.resize(terminal.size()?.into())
}

/// Stops the whole pipeline, as Ctrl-Z does outside raw mode. It returns when the shell resumes it.
fn suspend() -> io::Result<()> {
    give_back();
    rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
    take()
}

fn is_control(key: KeyEvent, letter: char) -> bool {
    key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char(letter)
}

/// Gives the signal that ended it, if one did.
fn event_loop(app: &mut App, inputs: &Receiver<Input>) -> io::Result<Option<i32>> {
    // Its destructor would print to a terminal that may be gone.
    let mut terminal = ManuallyDrop::new(Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
        1 << 16,
        io::stdout(),
    )))?);
    let (mut last_input, mut pipe_state) = (Instant::now(), None);
    while !app.has_quit() {
        // tcpdump writes to the terminal as it starts and as it ends.
        let live = app.status().filter(|status| status.info.is_live);
        let state = live.map(|status| (status.info.bytes_read.min(1024) / 64, status.is_done));
        if std::mem::replace(&mut pipe_state, state) != state {
            repaint(&mut terminal)?;
        }
        terminal.draw(|frame| {
            if let Some(caret) = app.draw(frame.buffer_mut()) {
                frame.set_cursor_position(caret);
            }
        })?;
        let wait =
            if app.is_waiting() { (last_input.elapsed() / 2).clamp(SOONEST, BUSY_TICK) } else { IDLE_TICK };
        for input in inputs.recv_timeout(wait).into_iter().chain(inputs.try_iter().take(256)) {
            last_input = Instant::now();
            match input {
                Input::Signal(SIGCONT) => {
                    disable_raw_mode().and_then(|()| take()).and_then(|()| repaint(&mut terminal))?
                }
                Input::Signal(signal) => return Ok(Some(signal)),
                Input::Event(event) => match event? {
                    Event::Key(key) if is_control(key, 'l') => repaint(&mut terminal)?,
                    Event::Key(key) if is_control(key, 'z') => {
                        suspend().and_then(|()| repaint(&mut terminal))?
                    }
                    event => app.handle(event),
                },
            }
            if app.has_quit() {
                break;
            }
        }
    }
    Ok(None)
}

/// Runs the UI until the user quits. Gives what is known of the source that was open, for its warnings.
pub fn run(start: Start) -> anyhow::Result<Option<SourceInfo>> {
    let mut app = App::new(start, std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
    wait_for_pipe(&app);
    if let Some(Status { info, failure: Some(failure), .. }) = app.status()
        && info.interfaces.is_empty()
    {
        bail!(failure);
    }
    restore_on_panic();
    let ending = listen().and_then(|inputs| take().and_then(|()| event_loop(&mut app, &inputs)));
    give_back();
    let status = app.status();
    drop(app);
    if let Some(signal) = ending.context("cannot use the terminal; `wirelab analyze` needs none")? {
        emulate_default_handler(signal)?;
    }
    match status {
        Some(Status { failure: Some(failure), .. }) => bail!(failure),
        status => Ok(status.map(|status| status.info)),
    }
}
