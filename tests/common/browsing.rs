//! A capture with something for every view, and a way to drive the UI without a terminal.

// Each test file uses its own part of this.
#![allow(dead_code)]

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;
use wirelab::capture::{FileFormat, Source};
use wirelab::tui::{App, Opened, Start};

use crate::common::*;

pub const PATIENCE: Duration = Duration::from_secs(60);

fn hello(kind: u8, rest: &[u8]) -> Vec<u8> {
    let body = [&[3, 3][..], &[7; 32], &[0], rest].concat();
    [&[22, 3, 3, 0, body.len() as u8 + 4, kind, 0, 0, body.len() as u8][..], &body].concat()
}

/// A lookup, a slow download in flights of 2, 4, 8 and 6 segments with one lost, and a TLS connection.
pub fn browsing() -> Capture {
    let mut talk = Talk::between("192.168.100.101:50000", "198.151.100.202:80");
    let (client, resolver) = ("192.168.100.101:40000", "192.168.100.254:53");
    talk.capture.add(0.0, udp(client, resolver, &dns(7, 0x0100, "example.com", 1, &[])));
    talk.capture
        .add(12.0, udp(resolver, client, &dns(7, 0x8180, "example.com", 1, &[(1, &[198, 151, 100, 202])])));
    talk.wait(13.0).handshake().say(Client, "GET /report.txt HTTP/1.1\r\nHost: example.com\r\n\r\n");
    talk.wait(40.0).ack(Server).wait(400.0);
    let lines: String = (0..2000).map(|line| format!("line {line:04}\n")).collect();
    let response =
        format!("HTTP/1.1 200 OK\r\nContent-Length: 19500\r\n\r\n日本語\x1b[2J\n{}", &lines[..19_486]);
    let mut segments = response.as_bytes().chunks(MSS).enumerate();
    for flight in [2, 4, 8, 6] {
        for (index, segment) in segments.by_ref().take(flight) {
            match index {
                9 => talk.unseen(Server, segment),
                10..14 => {
                    let end = talk.say(Server, segment).next[1];
                    talk.with_sack(Client, &[(10_001, end)]).ack_to(Client, 9001)
                }
                14 => talk
                    .resend(Server, 9001, &response.as_bytes()[9000..10_000])
                    .say(Server, segment)
                    .ack(Client),
                _ => talk.say(Server, segment).ack(Client),
            }
            .wait(1.0);
        }
        talk.wait(41.0 - flight as f64);
    }
    talk.fin(Client).wait(40.0).fin(Server).ack(Client);

    let mut secure = Talk::between("192.168.100.101:50001", "198.151.100.202:443");
    let sealed = |len: u8| [&[23, 3, 3, 0, len][..], &vec![0xa5; len.into()]].concat();
    let finished = [&[20, 3, 3, 0, 1, 1, 22, 3, 3, 0, 40][..], &[0x5a; 40]].concat();
    secure
        .wait(talk.now + 10.0)
        .handshake()
        .say(Client, hello(1, &[0, 2, 0xc0, 0x2f, 1, 0, 0, 0]))
        .wait(41.0);
    secure
        .say(Server, hello(2, &[0xc0, 0x2f, 0, 0, 0]))
        .say(Client, &finished)
        .wait(41.0)
        .say(Server, &finished);
    secure.say(Client, sealed(90)).wait(55.0).say(Server, sealed(200)).ack(Client);
    talk.capture.frames.extend(secure.capture.frames);
    talk.capture
}

pub fn source(capture: &Capture) -> Source {
    Source::from_bytes("web.pcapng", capture.file(FileFormat::PcapNg).into()).unwrap()
}

pub struct Driver {
    pub app: App,
    pub buffer: Buffer,
}

impl Driver {
    pub fn start(start: Start, (columns, rows): (u16, u16), has_colour: bool) -> Driver {
        let mut driver = Driver {
            app: App::new(start, has_colour),
            buffer: Buffer::empty(Rect::new(0, 0, columns, rows)),
        };
        driver.settle();
        driver
    }

    pub fn open(opened: impl Into<Opened>, size: (u16, u16)) -> Driver {
        Driver::start(Start::Open(Box::new(opened.into())), size, true)
    }

    /// Draws until nothing is left to do in the background.
    pub fn settle(&mut self) -> &mut Driver {
        let (started, mut calm) = (Instant::now(), 0);
        while calm < 2 {
            self.buffer.reset();
            self.app.draw(&mut self.buffer);
            calm = if self.app.is_waiting() { 0 } else { calm + 1 };
            assert!(started.elapsed() < PATIENCE, "still busy:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(self.app.is_waiting().into()));
        }
        self
    }

    /// `\n` is Enter.
    pub fn keys(&mut self, keys: &str) -> &mut Driver {
        for key in keys.chars() {
            let named =
                [('\n', KeyCode::Enter), ('\t', KeyCode::Tab), ('\x1b', KeyCode::Esc), ('↑', KeyCode::Up)];
            let code =
                named.iter().find(|(name, _)| *name == key).map_or(KeyCode::Char(key), |&(_, code)| code);
            self.app.handle(Event::Key(code.into()));
            self.settle();
        }
        self
    }

    pub fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Driver {
        self.app.handle(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self.settle()
    }

    /// Clicks on the first place that shows `words`.
    pub fn click(&mut self, words: &str) -> &mut Driver {
        let text = self.text();
        let place =
            text.lines().zip(0..).find_map(|(line, row)| Some((line[..line.find(words)?].width(), row)));
        let (column, row) = place.unwrap_or_else(|| panic!("no {words:?} in\n{text}"));
        self.mouse(MouseEventKind::Down(MouseButton::Left), column as u16, row)
    }

    pub fn text(&self) -> String {
        let line = |row: Rect| {
            let mut line = String::new();
            while let Some(cell) = self.buffer.cell((line.width() as u16, row.y)) {
                line.push_str(cell.symbol());
            }
            format!("{}\n", line.trim_end())
        };
        self.buffer.area.rows().map(line).collect()
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Driver {
        assert!(self.text().contains(words), "no {words:?} in\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, words: &str) -> &mut Driver {
        assert!(!self.text().contains(words), "{words:?} in\n{}", self.text());
        self
    }
}
