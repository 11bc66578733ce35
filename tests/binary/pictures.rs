//! `--figures`: what the pictures hold, and how their folder is written.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::{Command, Output};

use regex::Regex;

use crate::html::{exchange_with_markup, exchanges_with_personal_data};
use crate::run::*;
use crate::support::*;

/// The colours of the link, network and transport layers, and of the payload.
const LAYER_COLOURS: [&str; 4] = ["#8250df", "#1766c9", "#177a3d", "#946c00"];

/// What a run wrote.
struct Figures {
    stdout: String,
    markdown: String,
    /// Each picture under its file's name.
    pictures: BTreeMap<String, String>,
}

impl Figures {
    /// The first picture whose name holds `words`.
    fn picture(&self, words: &str) -> &str {
        let found = self.pictures.iter().find(|(name, _)| name.contains(words));
        found.unwrap_or_else(|| panic!("no {words} among {:?}", self.pictures.keys())).1
    }

    fn everything(&self) -> String {
        format!("{}{:?}", self.markdown, self.pictures)
    }
}

fn files_in(folder: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read =
        |path: &Path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path));
    paths.map(|path| read(&path)).map(|(name, text)| (name, text.unwrap())).collect()
}

/// Runs a command with `--figures`, and checks that its report links just the pictures, each of which stands alone.
fn figures_of(args: &[&str], input: &[u8]) -> Figures {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new/post");
    let stdout = stdout_of(&[args, &["--figures", folder.to_str().unwrap()]].concat(), input);
    let mut pictures = files_in(&folder);
    for name in pictures.keys() {
        assert_eq!(fs::metadata(folder.join(name)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let markdown = pictures.remove("report.md").unwrap();

    let image = Regex::new(r"(?m)^!\[.{20,}\]\((.*)\)$").unwrap();
    let linked: Vec<_> = image.captures_iter(&markdown).map(|found| found[1].to_owned()).collect();
    assert_eq!(linked, pictures.keys().cloned().collect::<Vec<_>>());
    pictures.values().for_each(|svg| assert_stands_alone(svg));
    Figures { stdout, markdown, pictures }
}

/// Checks that `svg` is well-formed, has a title and paper of its own, and has only elements and attributes that draw.
fn assert_stands_alone(svg: &str) {
    let tag = Regex::new(
        r##"(?x) < (/?) (svg|title|desc|g|rect|text|polyline|polygon|path|circle)
        (?: \x20 (?: xmlns="http://www.w3.org/2000/svg" | role="img" | font-family="[^"<&]*" | transform="[a-z]+\([-0-9.\x20]+\)"
                 | (?:fill|stroke)="(?:none|\#[0-9a-f]{6})" | (?:font-weight|text-anchor|stroke-linejoin)="[a-z]+"
                 | (?:c?[xy]|[rd]|width|height|viewBox|points|font-size|fill-opacity|stroke-width|stroke-dasharray)="[-0-9.,M\x20]+"
        ))* (/?) >"##,
    )
    .unwrap();
    let root = &svg[svg.find("<svg ").unwrap()..];
    let mut open = Vec::new();
    for found in tag.captures_iter(root) {
        if !found[1].is_empty() {
            assert_eq!(open.pop().as_deref(), Some(&found[2]));
        } else if found[3].is_empty() {
            open.push(found[2].to_owned());
        }
    }
    assert!(open.is_empty());
    let mut text = tag.replace_all(root, "").into_owned();
    for entity in ["&lt;", "&gt;", "&amp;", "&quot;", "\n"] {
        text = text.replace(entity, "");
    }
    let is_forbidden = |c: char| c.is_control() || matches!(c, '<' | '>' | '&' | '\u{fffe}' | '\u{ffff}');
    assert!(!text.contains(is_forbidden), "{text}");
    assert_contains(svg, &["<title>", "<desc>", "fill=\"#ffffff\"></rect>"]);
    assert_lacks(svg, &["<title></title>", "NaN"]);
}

/// Each line of text that `svg` shows, with a bar on both sides of it.
fn shown_text(svg: &str) -> String {
    let text = Regex::new("<text[^>]*>([^<]*)").unwrap();
    text.captures_iter(svg).fold("|".to_owned(), |all, found| all + &found[1] + "|")
}

/// The widths of the boxes in `svg` that are filled with `colour` and have this height.
fn box_widths(svg: &str, height: u32, colour: &str) -> Vec<f64> {
    let solid = Regex::new(&format!(r#"width="([0-9.]+)" height="{height}" fill="{colour}"/>"#)).unwrap();
    solid.captures_iter(svg).map(|found| found[1].parse().unwrap()).collect()
}

/// Runs the encapsulation lab's recording under another explanation. `run` is given the command's arguments.
fn with_explanation<T>(explanation: &str, run: impl Fn(&[&str]) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let [kept, file] = ["kept", "lab.toml"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    stdout_of(&["lab", "run", "encapsulation", "--recorded", "--out", &kept], b"");
    let mut lab: toml::Table = stdout_of(&["lab", "list", "encapsulation"], b"").parse().unwrap();
    lab.insert("explanation".to_owned(), explanation.into());
    fs::write(&file, lab.to_string()).unwrap();
    run(&["lab", "run", &file, "--from", &kept])
}

fn lesson_figures(explanation: &str) -> Figures {
    with_explanation(explanation, |args| figures_of(args, b""))
}

fn analyze_into(folder: &Path, flags: &[&str]) -> Output {
    run_wirelab(&[&["analyze", SAMPLE, "--figures", folder.to_str().unwrap()], flags].concat(), b"")
}

#[test]
fn a_report_has_a_picture_of_each_diagram_and_leaves_stdout_unchanged() {
    for flags in [&[][..], &["--flow", "1"], &["--json"], &["--table", "http"]] {
        let args = [&["analyze", SAMPLE], flags].concat();
        let figures = figures_of(&args, b"");
        assert_eq!(figures.stdout, stdout_of(&args, b""));
        assert_contains(&figures.markdown, &["Slow server", "## Flow 1", "Server: 301 ms"]);
        for (name, texts) in [
            ("where-the-time-went", &["|Server|301 ms|39%|", "|The longest phase|"][..]),
            ("flow-1-what-held-it-back", &["|77%|", "|Share of the whole|"]),
            (
                "flow-1-time-and-sequence",
                &["|Time since the flow began|", "|Position in the stream|", "|Resent (3)|"],
            ),
            ("flow-1-round-trip-time", &["|Round-trip time|", "|40 ms|"]),
            ("flow-1-throughput", &["|Throughput|", "in steps of"]),
            ("flow-1-bytes-in-flight", &["|The receiver's window (partly above the chart)|"]),
            ("flow-1-ladder", &["|client 192.0.2.1:52174|", "|SYN, ACK|4|40.19|", "|A sign of trouble|"]),
            ("flow-1-segmentation-map", &["|2|40.8 ms|28|19|", "|Resent|"]),
        ] {
            let shown = shown_text(figures.picture(name));
            assert_contains(&shown, texts);
            assert_contains(&shown, &["slow-download.pcapng"]);
        }
    }
}

#[test]
fn every_lab_has_pictures_and_none_is_left_as_text() {
    for entry in fs::read_dir("labs").unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let figures = figures_of(&["lab", "run", name, "--recorded"], b"");
        assert!(!figures.pictures.is_empty(), "{name}");
        assert_lacks(&figures.markdown, &["─", "█", "│"]);
    }
}

#[test]
fn an_echo_run_has_one_chart_of_both_protocols() {
    let server = EchoServer::start(&[]);
    let figures = figures_of(&["echo", "run", &server.address.to_string(), "-c", "10", "-i", "1ms"], b"");
    assert_contains(&figures.markdown, &["| Delivered | 10 | 10 |"]);
    let shown = shown_text(figures.picture("01-round-trip-time"));
    assert_contains(&shown, &["|TCP|UDP|", "|When the message was sent|"]);
}

#[test]
fn layers_are_to_scale_in_their_own_colours_with_their_fields() {
    let explanation = r#"
{% set sent = frames(get, "tcp.dstport == 80 && tcp.len > 0")[0] %}
{{ explain(get, sent.number) }}
{{ cuts([["Request", sent.layers]], title="Costs") }}"#;
    let figures = lesson_figures(explanation);
    for name in ["frame-6", "costs"] {
        let svg = figures.picture(name);
        assert_contains(
            &shown_text(svg),
            &["|Ethernet 14 + IPv4 20 + TCP 32 + HTTP 68 = 134 bytes|", "|Link layer|"],
        );
        for (colour, bytes) in LAYER_COLOURS.into_iter().zip([14.0, 20.0, 32.0, 68.0]) {
            // The frame spans 800 pixels, and a pixel is left out at each cut.
            let [width] = box_widths(svg, 40, colour)[..] else { panic!("{svg}") };
            assert!((width + 1.0 - 800.0 * bytes / 134.0).abs() < 0.1, "{colour}: {width}");
        }
    }
    let fields =
        ["|Version: 4|Header length: 20|", "|Destination port: 80 (HTTP)|", "|91–110|Host: www.lab.test|"];
    assert_contains(&shown_text(figures.picture("frame-6")), &fields);
    assert_contains(&figures.stdout, &["Ethernet 14 + IPv4 20 + TCP 32 + HTTP 68 = 134 bytes"]);
}

#[test]
fn every_byte_of_a_header_belongs_to_a_box() {
    let figures = lesson_figures("{{ explain(get, 1) }}{{ explain(get, 3) }}");
    assert_contains(&shown_text(figures.picture("frame-1")), &["|(continued)|Sender IP: 192.0.2.1|"]);

    // The SYN's first option fills its row, as the sequence number does: its kind and length are part of it.
    let syn = figures.picture("frame-3");
    let centre_of = |text: &str| {
        Regex::new(&format!(r#"x="([0-9.]+)"[^<]*>{text}"#)).unwrap().captures(syn).unwrap()[1].to_owned()
    };
    assert_eq!(centre_of("Maximum segment size: 1460"), centre_of("Sequence number"));
}

#[test]
fn a_plan_has_pictures_of_its_report() {
    let folder = tempfile::tempdir().unwrap();
    let [plan, post] = ["plan.toml", "post"].map(|name| folder.path().join(name));
    fs::write(&plan, "steps = [{ fetch = { size = 20000 } }]").unwrap();
    let output =
        run_wirelab(&["lab", "plan", plan.to_str().unwrap(), "--figures", post.to_str().unwrap()], b"");
    if is_lab_refused(&output) {
        return;
    }
    assert_succeeded(&output);
    let files = files_in(&post);
    assert_contains(&files["report.md"], &["# Lab run", "-flow-0-ladder.svg)"]);
    files.iter().filter(|(name, _)| name.ends_with(".svg")).for_each(|(_, svg)| assert_stands_alone(svg));
}

#[test]
fn the_page_draws_layers_as_the_picture_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    stdout_of(&["lab", "run", "encapsulation", "--recorded", "--html", path.to_str().unwrap()], b"");
    let page = fs::read_to_string(path).unwrap();
    assert_contains(&shown_text(&page), &["|Time to live: 64|", "|Transport layer|"]);
    assert_contains(&page, &["Each router takes one off"]);
    assert_lacks(&page, &["┌─"]);
}

#[test]
fn a_lab_file_may_title_its_charts_and_their_axes() {
    let figures = lesson_figures(
        r#"
# Given
{{ plot("time", [["a", [1, none, 3]]], title="Pings", x="Ping", y="Round trip") }}
{{ timeline("count", [["a", [[0, 1], [5, 2]]]], y="Frames queued", title="Queue") }}
{{ timeline("count", [["a", [[0, 1], [5, 2]]]], "A caption.", x="Clock", title="Both") }}
# Unit
{{ plot("rate", [["a", [1, 2]]]) }}"#,
    );
    assert_contains(&shown_text(figures.picture("given-pings")), &["|Ping|", "|Round trip|", "|a: lost|"]);
    assert_contains(
        &shown_text(figures.picture("queue")),
        &["|Frames queued|", "|Time since the run began|"],
    );
    assert_contains(&shown_text(figures.picture("both")), &["|Clock|", "|Count|", "|A caption.|"]);
    assert_contains(&shown_text(figures.picture("unit")), &["|Rate|", "|Number, in order|"]);

    for (call, message) in [
        (r#"{{ plot("time", [["a", [1]]], z="Depth") }}"#, "unknown keyword argument 'z'"),
        (r#"{{ cuts([["a", [{"bytes": 3}]]]) }}"#, "either sizes or a frame's `layers`"),
    ] {
        assert_failed(&with_explanation(call, |args| run_wirelab(args, b"")), 2, message);
    }
}

#[test]
fn odd_values_and_text_make_sound_pictures_of_modest_size() {
    let figures = lesson_figures(
        r#"
{% set odd = "</text><script>&\u0000\u001b\uffff\ufffe]]>" ~ "W" * 2000 %}
{% set values = [0, -1, 1e300, -1e29, 1e-300, none] %}
{{ plot("size", [[odd, values], ["", []]], title=odd, x=odd, y=odd) }}
{{ timeline("percent", [[odd, [[-5, -1], [1e29, 0]]]], odd) }}
{{ cuts([[odd, values], ["none", []], ["zero", [0]]], title=odd) }}
{{ cuts([["many", [1] * 5000 + [4000]]], title="Many") }}
{{ plot("time", []) }}
{{ cuts([]) }}"#,
    );
    assert_contains(figures.pictures.values().next().unwrap(), &["&lt;script&gt;", "\\u{ffff}"]);
    assert_contains(
        &shown_text(figures.picture("many")),
        &["|5,000 pieces|", "5,000 × 1 + 4,000 = 9,000 bytes"],
    );
    assert!(figures.pictures.values().all(|svg| svg.len() < 40_000));
}

#[test]
fn markup_in_packets_stays_text_and_private_parts_of_urls_are_hidden() {
    let figures = figures_of(&["analyze", "-"], &exchange_with_markup().pcapng());
    assert_contains(figures.picture("ladder"), &["&lt;script&gt;"]);
    assert_lacks(&figures.everything(), &["hunter2", "<script>", "<img/src=x>"]);

    for capture in exchanges_with_personal_data() {
        for flags in [&[][..], &["--flow", "0"]] {
            let hidden = figures_of(&[&["analyze", "-"], flags].concat(), &capture.pcapng()).everything();
            assert_contains(&hidden, &["/users/REDACTED/cards/REDACTED"]);
            assert_lacks(&hidden, &["alice", "41111111", "rash", "itchy", "hunter2"]);
        }
        let shown = figures_of(&["analyze", "-", "--show-urls"], &capture.pcapng());
        assert_contains(shown.picture("ladder"), &["alice"]);
        assert_lacks(&shown.everything(), &["hunter2"]);
    }
}

#[test]
fn a_long_flow_makes_small_pictures() {
    let mut tcp = TcpBuilder::established();
    for round in 0..3000 {
        tcp.send(Client, [0; 10 * MSS]).wait_ms(40.0 + f64::from(round % 37)).ack(Server);
    }
    let figures = figures_of(&["analyze", "-"], &tcp.capture.snapped(64).pcapng());
    for (name, svg) in &figures.pictures {
        assert!(svg.len() < 80_000, "{name}: {} bytes", svg.len());
    }
}

#[test]
fn only_force_replaces_files_and_it_removes_only_the_earlier_runs_pictures() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("notes.txt"), "mine").unwrap();
    assert_succeeded(&analyze_into(folder, &[]));

    // The user adds a picture to the report, and keeps a copy of one of ours.
    let mut report = fs::read_to_string(folder.join("report.md")).unwrap();
    report += "\n![mine](90-mine.svg)\n";
    fs::write(folder.join("report.md"), report).unwrap();
    fs::write(folder.join("90-mine.svg"), "mine").unwrap();
    fs::copy(folder.join("10-all-traffic.svg"), folder.join("91-kept.svg")).unwrap();
    let before = files_in(folder);

    assert_failed(&analyze_into(folder, &["--flow", "3"]), 1, "add --force");
    assert_failed(&analyze_into(folder, &["--flow", "99", "--force"]), 1, "no flow 99");
    assert_eq!(files_in(folder), before);

    assert_succeeded(&analyze_into(folder, &["--flow", "3", "--force"]));
    let mut after = files_in(folder);
    for name in ["notes.txt", "90-mine.svg", "91-kept.svg"] {
        assert_eq!(after.remove(name).as_ref(), before.get(name));
    }
    let fresh = figures_of(&["analyze", SAMPLE, "--flow", "3"], b"");
    assert_eq!(after.remove("report.md"), Some(fresh.markdown));
    assert_eq!(after, fresh.pictures);
}

#[test]
fn an_unusable_folder_is_refused_before_the_capture_is_read() {
    let parent = tempfile::tempdir().unwrap();
    let path = |name: &str| parent.path().join(name).to_str().unwrap().to_owned();
    // Reading this would fail with another message.
    let input = path("report.md");
    fs::write(&input, "no capture").unwrap();
    fs::create_dir(path("linked")).unwrap();
    symlink(path("nowhere"), path("linked/01-a.svg")).unwrap();
    for (flags, code, message) in [
        (&["-"][..], 2, "needs a folder"),
        (&[&input], 1, "is not a folder"),
        (&[&path("report.md/in")], 1, "cannot write in the folder"),
        (&[&path(""), "--force"], 1, "is also the input"),
        (&[&path("linked")], 1, "01-a.svg exists"),
    ] {
        assert_failed(&run_wirelab(&[&["analyze", &input, "--figures"], flags].concat(), b""), code, message);
    }

    assert!(!run_wirelab(&["analyze", &input, "--figures", &path("new")], b"").status.success());
    assert!(!parent.path().join("new").exists());
}

#[test]
fn a_failed_write_leaves_the_earlier_files_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    assert_succeeded(&analyze_into(folder.path(), &["--flow", "3"]));
    let before = files_in(folder.path());
    let mut tcp = TcpBuilder::established();
    for _ in 0..14 {
        tcp.send(Client, "hello").wait_ms(40.0).ack(Server);
    }
    let capture = tempfile::NamedTempFile::new().unwrap();
    fs::write(&capture, tcp.capture.pcapng()).unwrap();

    // The capture and its charts are within this limit on a file's size, and the ladder that follows them is not.
    let script = r#"trap '' XFSZ; ulimit -f 12; exec "$0" analyze "$1" --force --figures "$2""#;
    let mut shell = Command::new("sh");
    let output = shell.args(["-c", script, WIRELAB]).args([capture.path(), folder.path()]).output().unwrap();
    assert_failed(&output, 1, "ladder.svg: File too large");
    assert_eq!(files_in(folder.path()), before);
}
