//! Runs a program on a pseudo-terminal, types at it, and reads its screen.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use vt100::{MouseProtocolMode, Parser, Screen};

use super::TIMEOUT;

const COLUMNS: u16 = 80;
const ROWS: u16 = 24;
/// Moves the pipe on stdin to descriptor 3, reads stdin from the terminal, and makes that the controlling terminal.
const ATTACH: &str = "exec 3<&0 0<&1; exec setsid --ctty sh -c \"$@\"";

pub(crate) struct PseudoTerminal {
    master: File,
    child: Child,
    /// A thread feeds it all that the program prints.
    emulator: Arc<Mutex<Parser>>,
}

/// The master and the slave of a new pseudo-terminal.
#[allow(unsafe_code)]
fn open_pty() -> [File; 2] {
    let mut master = 0;
    let mut slave = 0;
    // SAFETY: both pointers are valid, the rest may be null, and on success the descriptors are new and ours.
    unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        // Unlike the originals, the clones are closed on exec.
        [master, slave].map(|descriptor| File::from_raw_fd(descriptor).try_clone().unwrap())
    }
}

impl PseudoTerminal {
    /// Runs a shell script, which gets `args` as `$0`, `$1` and so on.
    ///
    /// Its descriptor 3 is the pipe that [`PseudoTerminal::write_pipe`] writes.
    pub(crate) fn run(script: &str, args: &[&str]) -> PseudoTerminal {
        let [master, slave] = open_pty();
        let mut command = Command::new("sh");
        command.args(["-c", ATTACH, "sh", script]).args(args);
        command.env("TERM", "xterm").env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stdout(slave.try_clone().unwrap()).stderr(slave);
        set_size(&master, COLUMNS, ROWS);
        let child = command.spawn().unwrap();

        let emulator = Arc::new(Mutex::new(Parser::new(ROWS, COLUMNS, 0)));
        let fed_emulator = emulator.clone();
        let mut output = master.try_clone().unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(len @ 1..) = output.read(&mut buffer) {
                fed_emulator.lock().unwrap().process(&buffer[..len]);
            }
        });
        PseudoTerminal { master, child, emulator }
    }

    #[track_caller]
    fn wait_for_screen(&mut self, is_wanted: impl Fn(&Screen) -> bool) -> &mut PseudoTerminal {
        let started = Instant::now();
        while !is_wanted(self.emulator.lock().unwrap().screen()) {
            assert!(started.elapsed() < TIMEOUT, "{}", self.emulator.lock().unwrap().screen().contents());
            thread::sleep(Duration::from_millis(10));
        }
        self
    }

    /// Waits until `text` is on the screen.
    #[track_caller]
    pub(crate) fn shows(&mut self, text: &str) -> &mut PseudoTerminal {
        self.wait_for_screen(|screen| screen.contents().contains(text))
    }

    /// Waits until one row of the screen has both `label` and `text`.
    #[track_caller]
    pub(crate) fn shows_beside(&mut self, label: &str, text: &str) -> &mut PseudoTerminal {
        self.wait_for_screen(|screen| {
            screen.rows(0, u16::MAX).any(|row| row.contains(label) && row.contains(text))
        })
    }

    /// Waits until the screen shows `text` and has stopped changing, and gives its rows.
    #[track_caller]
    pub(crate) fn screen_with(&mut self, text: &str) -> String {
        // A redraw arrives in several reads, and background work may cause another.
        const QUIET_TIME: Duration = Duration::from_millis(300);
        let started = Instant::now();
        loop {
            self.shows(text);
            let before = self.rows();
            thread::sleep(QUIET_TIME);
            if self.rows() == before {
                return before;
            }
            assert!(started.elapsed() < TIMEOUT, "the screen keeps changing:\n{before}");
        }
    }

    fn rows(&self) -> String {
        let emulator = self.emulator.lock().unwrap();
        emulator.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut PseudoTerminal {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub(crate) fn resize(&mut self, columns: u16, rows: u16) -> &mut PseudoTerminal {
        self.emulator.lock().unwrap().screen_mut().set_size(rows, columns);
        set_size(&self.master, columns, rows);
        self
    }

    pub(crate) fn write_pipe(&mut self, bytes: &[u8]) -> &mut PseudoTerminal {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
        self
    }

    pub(crate) fn close_pipe(&mut self) -> &mut PseudoTerminal {
        self.child.stdin = None;
        self
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> &mut PseudoTerminal {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits for the program to end, and checks that it has restored the terminal's modes.
    #[track_caller]
    pub(crate) fn wait_for_exit(&mut self) -> ExitStatus {
        self.wait_for_screen(|screen| {
            let reports_mouse = screen.mouse_protocol_mode() != MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || reports_mouse)
        });
        let status = self.child.wait().unwrap();
        let modes = tcgetattr(&self.master).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        status
    }
}

fn set_size(master: &File, columns: u16, rows: u16) {
    tcsetwinsize(master, Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

impl Drop for PseudoTerminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
