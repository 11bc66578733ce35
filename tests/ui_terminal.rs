//! The real binary on a pseudo-terminal: files, pipes and interfaces, and the terminal that it leaves behind.

#![cfg(target_os = "linux")]

#[path = "common/browsing.rs"]
mod browsing;
mod common;
#[path = "common/namespace.rs"]
mod namespace;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::UdpSocket;
use std::os::fd::FromRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use browsing::{PATIENCE, browsing};
use common::*;
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use wirelab::capture::FileFormat;
use wirelab::tui::{self, Choice, Section, Start};

const WIRELAB: &str = env!("CARGO_BIN_EXE_wirelab");

struct Terminal {
    master: File,
    child: Child,
    screen: Arc<Mutex<vt100::Parser>>,
}

#[allow(unsafe_code)]
fn pseudo_terminal() -> [File; 2] {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: both pointers are valid, the rest may be null, and on success the descriptors are new and ours.
    unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), ptr::null()), 0);
        // The copies are closed on exec.
        [master, slave].map(|descriptor| File::from_raw_fd(descriptor).try_clone().unwrap())
    }
}

impl Terminal {
    /// Runs `script` with the terminal as its own. Its descriptor 3 is a pipe that the test can write.
    fn run(script: &str, args: &[&str]) -> Terminal {
        let [master, slave] = pseudo_terminal();
        let mut command = Command::new("sh");
        command
            .args(["-c", "exec 3<&0 0<&1; exec setsid --ctty sh -c \"$@\"", "sh", script, WIRELAB])
            .args(args);
        command.env("TERM", "xterm").env_remove("NO_COLOR").stdin(Stdio::piped());
        tcsetwinsize(&master, Winsize { ws_col: 80, ws_row: 24, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let child = command.stdout(slave.try_clone().unwrap()).stderr(slave).spawn().unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(24, 80, 0)));
        let (mut output, shared, mut bytes) = (master.try_clone().unwrap(), screen.clone(), [0; 4096]);
        thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..count]);
            }
        });
        Terminal { master, child, screen }
    }

    #[track_caller]
    fn until(&mut self, test: impl Fn(&vt100::Screen) -> bool) -> &mut Terminal {
        let started = Instant::now();
        while !test(self.screen.lock().unwrap().screen()) {
            assert!(started.elapsed() < PATIENCE, "{}", self.screen.lock().unwrap().screen().contents());
            thread::sleep(Duration::from_millis(10));
        }
        self
    }

    #[track_caller]
    fn shows(&mut self, words: &str) -> &mut Terminal {
        self.until(|screen| screen.contents().contains(words))
    }

    fn keys(&mut self, keys: &str) -> &mut Terminal {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn pipe(&mut self, bytes: &[u8]) -> &mut Terminal {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
        self
    }

    /// Waits for the end, and checks that the terminal is as it was.
    #[track_caller]
    fn ends(&mut self) -> ExitStatus {
        self.until(|screen| {
            let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
        });
        let status = self.child.wait().unwrap();
        assert!(tcgetattr(&self.master).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn open_file() -> Terminal {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, browsing().file(FileFormat::Pcap)).unwrap();
    let mut terminal = Terminal::run("exec \"$0\" \"$1\"", &[file.path().to_str().unwrap()]);
    terminal.shows("59 packets").shows("192.168.100.101 198.151.100.202");
    file.keep().map(|(_, path)| fs::remove_file(path)).unwrap().unwrap();
    terminal
}

#[test]
fn a_file_is_browsed_by_key_and_mouse_and_follows_a_resize() {
    let mut terminal = open_file();
    terminal.shows("deleted").keys("\x1b[B").shows("Frame 2:").keys("\x1b[<0;10;9M").shows("Frame 6:");
    terminal.keys("/\x1b[200~dns\n\x1b[201~").shows("Filter: dns").keys("\r").shows("2 of 59 packets");
    terminal.screen.lock().unwrap().screen_mut().set_size(40, 140);
    tcsetwinsize(&terminal.master, Winsize { ws_col: 140, ws_row: 40, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
    terminal.shows("0.012000");
    assert!(terminal.keys("q").ends().success());
}

#[test]
fn signals_restore_the_terminal_and_keep_their_meaning() {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut terminal = open_file();
        kill_process(Pid::from_child(&terminal.child), signal).unwrap();
        assert_eq!(terminal.ends().signal(), Some(signal.as_raw()));
    }
    assert!(open_file().keys("\x03").ends().success());
}

#[test]
fn a_panic_on_any_thread_restores_the_terminal() {
    if env::var_os("WIRELAB_TEST_PANIC").is_some() {
        let choices = vec![Choice::new("doomed", "", || panic!("on purpose"))];
        tui::run(Start::Choose(vec![Section { title: "Tests".into(), choices }])).unwrap();
        return;
    }
    let (this, name) = (env::current_exe().unwrap(), thread::current().name().unwrap().to_owned());
    let script = "WIRELAB_TEST_PANIC=1 RUST_BACKTRACE=0 exec \"$1\" --exact \"$2\" --nocapture";
    let mut terminal = Terminal::run(script, &[this.to_str().unwrap(), &name]);
    assert_eq!(terminal.shows("doomed").keys("\r").ends().code(), Some(101));
    terminal.shows("on purpose");
}

#[test]
fn a_pipe_is_followed_and_paused_with_keys_from_the_terminal() {
    let part = |frames: usize| {
        Capture { frames: browsing().frames[..frames].to_vec(), ..browsing() }.file(FileFormat::Pcap)
    };
    let mut terminal = Terminal::run("exec \"$0\" - <&3", &[]);
    terminal.shows("Waiting for packets").pipe(&part(6)).shows("Frame 6:").keys(" ").shows("paused, 0 new");
    terminal
        .pipe(&part(59)[part(6).len()..])
        .shows("paused, 53 new")
        .shows("Frame 6:")
        .keys(" ")
        .shows("Frame 59:");
    terminal.keys("6").shows("example.com/report.txt");
    drop(terminal.child.stdin.take());
    assert!(terminal.shows("ended").keys("q").ends().success());

    let mut terminal = Terminal::run("exec \"$0\" - <&3", &[]);
    terminal.shows("Waiting for packets").pipe(&[b'x'; 4096]).shows("failed");
    assert_eq!(terminal.keys("q").ends().code(), Some(1));
}

#[test]
fn an_idle_interface_shows_at_once_and_then_its_packets_and_drops() {
    namespace::in_namespace(|| {
        let mut terminal = Terminal::run("exec \"$0\" -i lo -f udp", &[]);
        terminal.shows("Waiting for packets").shows("0 dropped");
        let socket = UdpSocket::bind("127.0.0.1:7000").unwrap();
        (0..30).for_each(|_| assert_eq!(socket.send_to(b"hello", "127.0.0.1:7000").unwrap(), 5));
        terminal.shows("Frame 30:").keys("t").shows("hellohello").keys("S").shows("ended");
        assert!(terminal.keys("q").ends().success());
    });
}

#[test]
fn without_a_terminal_there_is_the_report_and_a_slip_gets_a_suggestion() {
    assert_eq!(browsing().run(&["-"]), browsing().run(&["analyze", "-"]));
    for args in [&["analyse", "web.pcap"][..], &["analyse", "web.pcap", "--json"]] {
        let output = wirelab(args, b"");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean `wirelab analyze`?"));
    }
}
