//! The real terminal: setting it up, the event loop, and restoring it after any exit, signal or panic.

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
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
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
/// While work is going on in the background, the screen is redrawn this soon after a key, and then less often.
const SHORTEST_TICK: Duration = Duration::from_millis(8);
/// The longest wait between draws while work is going on in the background.
const BUSY_TICK: Duration = Duration::from_millis(100);
/// The wait between draws otherwise. Only a change to the capture's file can show then.
const IDLE_TICK: Duration = Duration::from_secs(1);
/// Time for ssh or sudo to ask for a password before the UI takes the terminal.
const PASSWORD_PROMPT_WAIT: Duration = Duration::from_secs(1);
/// Time for them to refuse a wrong password, which they do after a pause, and to ask again.
const PASSWORD_RETRY_WAIT: Duration = Duration::from_secs(4);
/// The most inputs that wait in the queue, and so the most that are handled between two draws.
const INPUT_QUEUE_LEN: usize = 256;
/// Enough for most draws to reach the terminal in one write.
const OUTPUT_BUFFER_BYTES: usize = 64 * 1024;
/// The exit code of a Rust program that panics.
const PANIC_EXIT_CODE: i32 = 101;

/// Whether the terminal is in raw mode on the alternate screen. The panic hook needs it, on any thread.
static IS_IN_UI_MODE: AtomicBool = AtomicBool::new(false);

type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// A whole screen that the event loop can run.
pub(super) trait Interactive {
    /// Draws everything. Returns the place for the terminal's cursor, while a line is being typed.
    fn draw(&mut self, buffer: &mut Buffer) -> Option<Position>;

    fn on_event(&mut self, event: Event);

    /// Whether the screen will change soon without a key.
    fn is_waiting(&self) -> bool;

    fn has_quit(&self) -> bool;

    /// How far its capture has been read, if it shows one.
    fn status(&self) -> Option<Status> {
        None
    }
}

impl Interactive for App {
    fn draw(&mut self, buffer: &mut Buffer) -> Option<Position> {
        App::draw(self, buffer)
    }

    fn on_event(&mut self, event: Event) {
        App::on_event(self, event);
    }

    fn is_waiting(&self) -> bool {
        App::is_waiting(self)
    }

    fn has_quit(&self) -> bool {
        App::has_quit(self)
    }

    fn status(&self) -> Option<Status> {
        App::status(self)
    }
}

/// What wakes the event loop.
enum Input {
    Event(io::Result<Event>),
    Signal(i32),
}

fn enter_ui_mode() -> io::Result<()> {
    enable_raw_mode()?;
    IS_IN_UI_MODE.store(true, Ordering::SeqCst);
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, Print(MOUSE_ON))
}

/// Restores the terminal, and returns whether it needed that. One that has hung up cannot be, so errors are ignored.
pub(crate) fn leave_ui_mode() -> bool {
    let was_in_ui_mode = IS_IN_UI_MODE.swap(false, Ordering::SeqCst);
    if was_in_ui_mode {
        let _ = execute!(
            io::stdout(),
            Print(MOUSE_OFF),
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = disable_raw_mode();
    }
    was_in_ui_mode
}

/// Makes a panic on any thread restore the terminal before it is reported, and end the program.
fn restore_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        // The event loop may be about to draw, over the report and on the shell's screen. The lock stops it.
        let _screen = IS_IN_UI_MODE.load(Ordering::SeqCst).then(|| io::stdout().lock());
        let was_in_ui_mode = leave_ui_mode();
        report(panic);
        if was_in_ui_mode {
            process::exit(PANIC_EXIT_CODE);
        }
    }));
}

/// Leaves the terminal to the program that writes the pipe, in case it asks for a password. The wait ends when the pipe
/// sends something, or when it has been quiet for a while with no password being typed.
fn wait_for_pipe(app: &App) {
    if io::stdin().is_terminal() {
        return;
    }
    let has_sent_nothing = |status: Status| status.info.format.is_empty() && !status.is_done;
    let mut deadline = Instant::now() + PASSWORD_PROMPT_WAIT;
    while app.status().is_some_and(has_sent_nothing) && Instant::now() < deadline {
        let is_echo_off =
            tcgetattr(io::stdout()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ECHO));
        if is_echo_off {
            deadline = Instant::now() + PASSWORD_RETRY_WAIT;
        }
        thread::sleep(SHORTEST_TICK);
    }
}

/// Starts the threads that send the terminal's events and the process's signals to one queue.
fn listen_for_input() -> io::Result<Receiver<Input>> {
    // All but SIGCONT would end the process, and so need the terminal restored first.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGCONT])?;
    let (event_sender, inputs) = mpsc::sync_channel(INPUT_QUEUE_LEN);
    let signal_sender = event_sender.clone();
    thread::spawn(move || {
        for signal in signals.forever() {
            if signal_sender.send(Input::Signal(signal)).is_err() {
                break;
            }
        }
    });
    // crossterm reads /dev/tty where standard input is a pipe.
    thread::spawn(move || while event_sender.send(Input::Event(event::read())).is_ok() {});
    Ok(inputs)
}

/// Makes the next draw write every cell. ratatui otherwise writes only those that it has changed itself.
fn repaint(terminal: &mut Terminal) -> io::Result<()> {
    terminal.resize(terminal.size()?.into())
}

/// Stops the shell's whole job, as Ctrl-Z does outside raw mode. It returns when the shell resumes the job.
fn suspend() -> io::Result<()> {
    leave_ui_mode();
    rustix::process::kill_current_process_group(rustix::process::Signal::TSTP)?;
    enter_ui_mode()
}

fn is_ctrl(key: KeyEvent, letter: char) -> bool {
    key.modifiers == KeyModifiers::CONTROL && key.code == KeyCode::Char(letter)
}

/// A value that changes as live input starts and as it ends. A program such as tcpdump writes to the terminal at those
/// times, so the screen is repainted then.
#[derive(PartialEq)]
struct PipePhase {
    /// Counts up through the input's first bytes, and then stays.
    startup_step: u64,
    has_ended: bool,
}

impl PipePhase {
    const STARTUP_BYTES: u64 = 1024;
    const BYTES_PER_STEP: u64 = 64;

    fn of(app: &dyn Interactive) -> Option<PipePhase> {
        let status = app.status().filter(|status| status.info.is_live)?;
        let startup_step = status.info.bytes_read.min(Self::STARTUP_BYTES) / Self::BYTES_PER_STEP;
        Some(PipePhase { startup_step, has_ended: status.is_done })
    }
}

/// Draws and handles input until the user quits or a signal comes. Returns the signal, if it was one.
fn event_loop(app: &mut dyn Interactive, inputs: &Receiver<Input>) -> io::Result<Option<i32>> {
    let backend = CrosstermBackend::new(BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, io::stdout()));
    // Its destructor would print to a terminal that may be gone.
    let mut terminal = ManuallyDrop::new(Terminal::new(backend)?);
    let mut last_input = Instant::now();
    let mut last_pipe_phase = None;
    while !app.has_quit() {
        let pipe_phase = PipePhase::of(app);
        if pipe_phase != last_pipe_phase {
            last_pipe_phase = pipe_phase;
            repaint(&mut terminal)?;
        }
        terminal.draw(|frame| {
            if let Some(caret) = app.draw(frame.buffer_mut()) {
                frame.set_cursor_position(caret);
            }
        })?;

        let tick = if app.is_waiting() {
            (last_input.elapsed() / 2).clamp(SHORTEST_TICK, BUSY_TICK)
        } else {
            IDLE_TICK
        };
        let Ok(first) = inputs.recv_timeout(tick) else { continue };
        // Whatever else is waiting is handled before the next draw, so that a held key does not lag.
        for input in std::iter::once(first).chain(inputs.try_iter().take(INPUT_QUEUE_LEN)) {
            last_input = Instant::now();
            match input {
                Input::Signal(SIGCONT) => on_resume(&mut terminal)?,
                Input::Signal(signal) => return Ok(Some(signal)),
                Input::Event(event) => on_event(event?, app, &mut terminal)?,
            }
            if app.has_quit() {
                break;
            }
        }
    }
    Ok(None)
}

/// The shell may have reset the terminal while the process was stopped, so it is set up afresh.
fn on_resume(terminal: &mut Terminal) -> io::Result<()> {
    // crossterm enables raw mode only if it believes it to be off.
    disable_raw_mode()?;
    enter_ui_mode()?;
    repaint(terminal)
}

fn on_event(event: Event, app: &mut dyn Interactive, terminal: &mut Terminal) -> io::Result<()> {
    match event {
        Event::Key(key) if is_ctrl(key, 'l') => repaint(terminal),
        Event::Key(key) if is_ctrl(key, 'z') => {
            suspend()?;
            repaint(terminal)
        }
        event => {
            app.on_event(event);
            Ok(())
        }
    }
}

/// Takes over the terminal, runs the event loop, and restores the terminal.
pub(super) fn interact(app: &mut dyn Interactive) -> Ending {
    restore_on_panic();
    let result = listen_for_input().and_then(|inputs| {
        enter_ui_mode()?;
        event_loop(app, &inputs)
    });
    leave_ui_mode();
    Ending(result)
}

/// How the event loop ended: with an error, with the signal that it holds, or because the user quit.
#[must_use]
pub(super) struct Ending(io::Result<Option<i32>>);

impl Ending {
    /// Returns any error, and lets a signal end the process as it would have.
    pub(super) fn take_effect(self) -> anyhow::Result<()> {
        if let Some(signal) = self.0.context("cannot use the terminal; `wirelab analyze` needs none")? {
            emulate_default_handler(signal)?;
        }
        Ok(())
    }
}

/// Whether the user has not asked for plain text through NO_COLOR.
pub(super) fn has_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Runs the UI until the user quits. Returns what is known of the source that was open, for its warnings.
pub(crate) fn run(start: Start) -> anyhow::Result<Option<SourceInfo>> {
    let mut app = App::new(start, has_colour());
    wait_for_pipe(&app);
    // A pipe that failed before its header has nothing to show.
    if let Some(Status { info, failure: Some(failure), .. }) = app.status()
        && info.interfaces.is_empty()
    {
        bail!(failure);
    }
    let ending = interact(&mut app);
    let status = app.status();
    // This lets a save finish its file, before a signal ends the process.
    drop(app);
    ending.take_effect()?;
    match status {
        Some(Status { failure: Some(failure), .. }) => bail!(failure),
        status => Ok(status.map(|status| status.info)),
    }
}
