//! WebSocket: its frames, how sessions end, and their turns.

mod endings;
mod frames;
mod http2;
mod turns;

use serde_json::{Value, json};

use crate::run::*;
use crate::support::websocket::*;
use crate::support::*;

/// A connection that has just become a WebSocket.
fn opened() -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, REQUEST).send(Server, RESPONSE);
    tcp
}

/// Sends a message of text.
fn say(tcp: &mut TcpBuilder, from: Peer, text: &str) {
    tcp.send(from, frame(from, TEXT, text));
}

/// Ends the session with a Close from each side, starting with `first`.
fn close_with(tcp: &mut TcpBuilder, first: Peer, code: u16) -> Value {
    tcp.send(first, close_frame(first, code, "why"))
        .send(first.other(), close_frame(first.other(), code, ""));
    tcp.close().report()
}

/// The space-separated `keys` of a report's only session.
#[track_caller]
fn session(report: &Value, keys: &str) -> Value {
    let rows = rows_of(&report["websockets"], keys);
    assert_eq!(rows.as_array().unwrap().len(), 1, "{rows}");
    rows[0].clone()
}

fn findings(report: &Value) -> Value {
    rows_of(&report["findings"], "kind severity blame")
}

#[test]
fn the_text_report_the_page_and_the_table_give_the_jsons_figures() {
    let mut tcp = opened();
    for answer_ms in [10.0, 30.0] {
        say(&mut tcp, Client, "question");
        say(tcp.wait_ms(RTT_MS + answer_ms), Server, "answer");
    }
    let report = close_with(&mut tcp, Server, 1012);
    let longest_wait = number(&report["websockets"][0]["longest_wait_ms"]);
    assert!((70.0..71.0).contains(&longest_wait), "{longest_wait}");

    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let text = tcp.capture.run(&["analyze", "-", "--html", page.to_str().unwrap()]);
    for output in [text, std::fs::read_to_string(page).unwrap()] {
        assert_contains(
            &output,
            &["WebSockets", &format!("{longest_wait:.1} ms"), "server: 1012 (service restart)"],
        );
    }
    let row: Value =
        serde_json::from_str(&tcp.capture.run(&words("analyze - --table websockets --format ndjson")))
            .unwrap();
    for key in [
        "flow",
        "host",
        "complete",
        "turns",
        "mean_wait_ms",
        "longest_wait_ms",
        "closed_by",
        "close_code",
        "outcome",
    ] {
        assert_eq!(row[key], report["websockets"][0][key], "{key}");
    }
}
