//! The terminal UI without a terminal: every view, and the links between them.

use std::fs;

use crossterm::event::{MouseButton, MouseEventKind};
use proptest::prelude::*;
use ratatui::layout::{Rect, Size};
use ratatui::style::{Color, Modifier};

use super::headless_ui::HeadlessUi;
use super::seeded;
use super::support::TestCapture;
use super::support::browsing::browsing;
use crate::base::units::FrameNo;
use crate::capture::Source;
use crate::tui::{Choice, LessonBook, Opened, Section, Start};
use crate::view::{self, Block, CaptureId, Document, FrameLink, Prose};

const TINY: Size = Size::new(32, 8);
const SMALL: Size = Size::new(80, 24);
const LARGE: Size = Size::new(160, 48);
const ESCAPE: &str = "\x1b";

/// Each view, and the keys that lead there.
const VIEWS: [(&str, &str); 20] = [
    ("packets", ""),
    ("fields", ":6\n\tjjjj"),
    ("overview", "2"),
    ("findings", "3"),
    ("flows", "4j"),
    ("summary", "4jf"),
    ("ladder", "4jf\t"),
    ("sequence", "4jf\t\t"),
    ("zoomed", "4jf\t\t.++"),
    ("rtt", "4jf\t\t\t"),
    ("throughput", "4jf\t\t\t\t"),
    ("in_flight", "4jf\t\t\t\t\t"),
    ("stream", "4jt"),
    ("stream_hex", "4jtv"),
    ("dns", "5"),
    ("http", "6"),
    ("segments", "6m"),
    ("tls", "7"),
    ("services", "9"),
    ("help", "?"),
];

fn open_browsing() -> HeadlessUi {
    HeadlessUi::open(browsing().source(), SMALL)
}

/// The browsing capture with a lesson that names frames, and is too long for a small screen.
fn open_lesson() -> anyhow::Result<Opened> {
    let mut opening = Prose::from("The handshake is frames ");
    for (frame, after) in [(3, ", "), (4, " and "), (5, ", and takes 40 ms.")] {
        opening = opening.frame(FrameNo(frame).into()).text(after);
    }
    let elsewhere = FrameLink { capture: CaptureId { place: 1, ..CaptureId::default() }, frame: FrameNo(2) };
    let sections = vec![
        view::Section::new(
            "Opening",
            [vec![Block::paragraph(opening)], vec![Block::paragraph("Read on."); 50]].concat(),
        ),
        view::Section::new("Last", vec![Block::paragraph(Prose::from("The end is frame ").frame(elsewhere))]),
    ];
    let open =
        |id: CaptureId| Ok(if id.place == 0 { browsing().source() } else { browsing().slice(0..2).source() });
    let lesson = LessonBook {
        document: Document { title: "Three steps".into(), sections, ..Document::default() },
        captures: vec![CaptureId::default(), elsewhere.capture],
        open: Box::new(open),
        choices: vec![
            ('1', Choice::new("again", "", open_lesson)),
            ('2', Choice::new("fail", "", || anyhow::bail!("it is broken"))),
        ],
    };
    Ok(Opened { source: browsing().source(), lesson: Some(lesson) })
}

/// The start screen, with one choice that opens a lesson and one that fails.
fn start_screen(size: Size) -> HeadlessUi {
    let choices = vec![
        Choice::new("handshake", "How TCP starts", open_lesson),
        Choice::new("broken", "Cannot be opened", || anyhow::bail!("it is broken")),
    ];
    HeadlessUi::start(Start::Choose(vec![Section { title: "Labs".into(), choices }]), size, true)
}

#[test]
fn every_view_matches_its_snapshot_small_and_large() {
    for (size_name, size) in [("small", SMALL), ("large", LARGE)] {
        for (name, keys) in VIEWS {
            let screen = HeadlessUi::open(browsing().source(), size).press(keys).text();
            insta::assert_snapshot!(format!("{name}_{size_name}"), screen);
        }
        let mut ui = start_screen(size);
        insta::assert_snapshot!(format!("start_{size_name}"), ui.text());
        insta::assert_snapshot!(format!("lesson_{size_name}"), ui.press("\n").text());
    }
    insta::assert_snapshot!("packets_tiny", HeadlessUi::open(browsing().source(), TINY).text());
}

#[test]
fn enter_goes_to_a_rows_packets_and_escape_comes_back() {
    // The keys that select a row, what the packet list then says of its filter, and the frame that it selects.
    for (keys, filter_text, frame) in [
        ("4j", "frame.flow == 1", 3),
        ("5", "2 of 59 packets", 1),
        ("6", "frame.flow == 1", 6),
        ("7", "frame.flow == 2", 53),
        ("3", "Evidence: Slow server", 6),
        ("2\t\t", "Evidence: Slow server", 6),
        ("2G", " 59 packets", 58),
        ("2\tjj", "ip.addr == 192.168.100.254", 1),
        ("4jf\t\tj", "frame.flow == 1", 10),
        ("6mjj", "frame.flow == 1", 12),
    ] {
        let mut ui = open_browsing();
        let before = ui.press(keys).text();
        ui.press("\n").shows(filter_text).shows(&format!("Frame {frame}:"));
        assert_eq!(ui.press(ESCAPE).text(), before);
    }
}

#[test]
fn a_selected_field_marks_its_bytes_even_without_colour_and_says_what_it_means() {
    const HEX_PANE: Rect = Rect::new(42, 13, 38, 9);
    let has_colour = false;
    let mut ui = HeadlessUi::start(Start::Open(Box::new(browsing().source().into())), SMALL, has_colour);
    ui.press(":6\n\tjjljj").shows("tcp.dstport  Chooses the program");
    assert!(ui.buffer.content.iter().all(|cell| cell.fg == Color::Reset && cell.bg == Color::Reset));

    let mut marked = String::new();
    for position in HEX_PANE.positions() {
        let cell = &ui.buffer[position];
        if cell.modifier.contains(Modifier::REVERSED) {
            marked.push_str(cell.symbol());
        }
    }
    // Port 80 is marked in hex, and again as the characters ".P".
    assert_eq!(marked.trim_end_matches(".P").trim_end(), "00 50");

    ui.press("=").shows("Filter: tcp.dstport == 80");
    ui.press(ESCAPE).press("\tll").shows("byte 24 · tcp.seq");
}

#[test]
fn the_filter_prompt_completes_points_at_mistakes_and_keeps_a_history() {
    let mut ui = open_browsing();
    ui.press("/tcp.analysis.retr\t\n").shows("› tcp.analysis.retransmission").shows("1 of 59 packets");
    ui.press("x/tcp.prot == 80\n").shows("\n         ^^^^^^^^\n").shows("did you mean `tcp.port`?");
    ui.press(ESCAPE).press("/port 53\n").shows("capture filter syntax");
    ui.press(ESCAPE).press("/icmp\n").shows("None of 59 packets match");
    ui.press(ESCAPE).press("/↑↑\n").shows("1 of 59 packets");
    ui.press("x/dns.response_in\n").shows("1 of 59 packets");
}

#[test]
fn a_filter_that_runs_on_several_threads_keeps_every_match_in_order() {
    let mut long = browsing();
    long.frames = vec![long.frames; 300].concat();
    let mut ui = HeadlessUi::open(long.source(), SMALL);
    ui.press("/udp\n").shows("600 of 17,700 packets").shows("Frame 1:");
    ui.press("G").shows("Frame 17643:");
    // Each pair lies on the two sides of a place where the search divides its work.
    ui.press("x:1\n/frame.number in {8192, 8193, 16384, 16385}\n").shows("4 of 17,700 packets");
    for frame in [8192, 8193, 16_384, 16_385] {
        ui.shows(&format!("Frame {frame}:")).press("j");
    }
}

#[test]
fn frames_are_found_by_number_by_content_by_finding_and_by_tcp_event() {
    let mut ui = open_browsing();
    ui.press(":60\n").shows("from 1 to 59").press(ESCAPE);
    ui.press("sHOST: example\n").shows("Frame 6:");
    ui.press("s1b 5b 32 4a\n").shows("Frame 8:");
    ui.press("n").shows("Frame 8:").shows("other end");
    ui.press("snowhere\n").shows("No listed packet holds “nowhere”");
    ui.press("e").shows("Finding 1 of 2: Slow server");
    ui.press("jk").shows("Frame 6:");
    ui.press(".").shows("[After a gap]");
    // A frame that the filter hides is shown among all packets, and Escape brings the filter back.
    ui.press("/dns\n:9\n").shows("Frame 9:");
    ui.press(ESCAPE).shows("2 of 59 packets");
}

#[test]
fn the_mouse_switches_views_selects_sorts_and_scrolls() {
    let mut ui = open_browsing();
    ui.click("GET /report").shows("Frame 6:");
    ui.click("TCP 20").shows("tcp.srcport");
    ui.mouse(MouseEventKind::ScrollDown, 10, 4).shows("Frame 9:");
    ui.click("Flows").shows("─ Flow 0:");
    ui.click("Bytes").shows("─ Flow 1:");
    ui.click("Bytes").shows("─ Flow 0:");
    // The first click selects the row, and the second opens it.
    ui.click("example.com:443").click("example.com:443").shows("frame.flow == 2");
}

#[test]
fn the_start_screen_opens_a_lesson_whose_frame_numbers_are_links() {
    let mut ui = start_screen(SMALL);
    ui.press("j\n").shows("it is broken");
    ui.press("k\n").lacks("The end").lacks("Packets");
    ui.click("4 and 5").shows("Frame 4:").lacks("Three steps");
    ui.press("\x1b").click("40 ms").shows("Three steps");
    ui.press("\t\t\t\n").shows("Frame 5:");
    ui.press("H").shows("How TCP starts");
}

#[test]
fn a_link_opens_the_capture_that_its_frame_is_in() {
    let mut ui = HeadlessUi::open(open_lesson().unwrap(), SMALL);
    ui.press_in_one_burst("l\t\nk").shows("2 packets").shows("Frame 1:");
    ui.press("c").shows("59 packets");
    ui.press("L").shows("The end");
}

#[test]
fn a_digit_runs_a_thing_to_try_only_at_the_end_of_the_lesson() {
    let mut ui = HeadlessUi::open(open_lesson().unwrap(), SMALL);
    ui.press("2").shows("Overview").lacks("it is broken");
    ui.press("L   ").shows("The end").press("2").shows("it is broken");
    ui.press("1").shows("The handshake").lacks("The end");
}

#[test]
fn saving_writes_the_listed_packets_and_asks_before_replacing_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.pcap");
    let output = folder.path().join("out.pcap");
    fs::write(&input, browsing().pcap()).unwrap();
    let mut ui = HeadlessUi::open(Source::open(std::slice::from_ref(&input)).unwrap(), LARGE);
    let save = format!("w{}\n", output.display());
    let dns_frames = browsing().slice(0..2).pcap();

    ui.press("/dns\n").press(&save).shows("Saved 2 packets");
    assert_eq!(fs::read(&output).unwrap(), dns_frames);
    ui.press("x").press(&save).shows("Replace it?").press("\n");
    assert_eq!(fs::read(&output).unwrap(), dns_frames);
    ui.press(&save).press("y").shows("Saved 59 packets");
    ui.press(&format!("w{}\ny", input.display())).shows("is also the input");
    assert_eq!(fs::read(&input).unwrap(), fs::read(&output).unwrap());
}

#[test]
fn a_file_that_is_deleted_or_shrinks_gives_a_message() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, browsing().pcap()).unwrap();
    let mut ui = HeadlessUi::open(Source::open(&[file.path().to_owned()]).unwrap(), SMALL);

    let deleted_file = file.into_file();
    ui.draw_until_idle().shows("The file was deleted");
    ui.press("j").shows("Frame 2:");

    deleted_file.set_len(100).unwrap();
    ui.draw_until_idle().shows("The file has shrunk");
    ui.press("j").shows("cannot be read").shows("file changed");
    // A filter, a ladder, a stream and a segmentation map all read the file again.
    for keys in ["1/tcp\n", "x4jf\t", "4t", "6m"] {
        ui.press(keys).shows("has changed since");
    }
}

/// An ordinary capture, one whose headers are cut short, one with a single frame, and one with none.
fn awkward_captures() -> [TestCapture; 4] {
    [browsing(), browsing().snapped(44), browsing().slice(2..3), TestCapture::raw_ip()]
}

#[test]
fn keys_that_come_in_one_burst_with_a_tables_digit_do_what_they_do_one_by_one() {
    for keys in ["4jf", "4Ojf", "4r0 to 1s\njf", "4j=6\n", "9j\n\n", "4sssssf", "5j\n", "6m", "4j\n/tcp\n"] {
        let one_by_one = HeadlessUi::open(browsing().source(), LARGE).press(keys).text();
        let burst = HeadlessUi::open(browsing().source(), LARGE).press_in_one_burst(keys).text();
        assert_eq!(burst, one_by_one, "{keys:?}");
    }
}

#[test]
fn a_tab_that_most_captures_would_leave_empty_is_not_named_until_it_is_opened() {
    let mut ui = HeadlessUi::open(browsing().source(), Size::new(120, 30));
    ui.lacks("Queries").lacks("Services").lacks("9 Ping").lacks("9 Route");
    ui.press("8").shows("8 Queries").shows("This capture has no database queries.");
}

proptest! {
    #![proptest_config(seeded(1, 12))]

    #[test]
    fn no_keys_clicks_or_sizes_cause_a_panic_or_draw_a_control_character(
        capture_index in 0..4,
        steps in prop::collection::vec(
            (0..VIEWS.len(), "[jkhlgG\t\n\x1bzoOdvTftmeE.,+0=xLJ\\[\\]-]{4}", 0..130u16, 0..40u16),
            6,
        ),
    ) {
        let source = awkward_captures()[capture_index as usize].source();
        let mut ui = HeadlessUi::open(Opened { source, ..open_lesson().unwrap() }, SMALL);
        for (view_index, random_keys, columns, rows) in steps {
            let (_, keys_to_view) = VIEWS[view_index];
            ui.resize(Size::new(columns, rows));
            ui.press(ESCAPE).press("1").press(keys_to_view);
            ui.mouse(MouseEventKind::Down(MouseButton::Left), columns / 2, rows / 2);
            ui.press(&random_keys);
            prop_assert!(!ui.text().contains(|symbol: char| symbol.is_control() && symbol != '\n'));
        }
    }
}
