//! Traffic past a cap is counted and reported, and the analysis goes on.

mod common;

use common::*;
use wirelab::capture::LinkType;
use wirelab::limits;

fn limit_reached(capture: &Capture) -> String {
    let report = capture.report();
    let finding =
        report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == "analysis_limit");
    finding.unwrap()["text"].as_str().unwrap().to_owned()
}

#[test]
fn too_many_pending_requests() {
    let mut talk = Talk::open();
    talk.say(Client, "GET / HTTP/1.1\r\n\r\n".repeat(limits::PENDING_REQUESTS + 5));
    assert!(limit_reached(&talk.capture).contains("so 5 requests"));
    assert_eq!(talk.report()["capture"]["http_exchanges"], limits::PENDING_REQUESTS + 5);
}

#[test]
fn an_endless_head_does_not_hide_the_next_request() {
    let mut talk = Talk::open();
    talk.say(Client, format!("GET /a HTTP/1.1\r\nCookie: {}", "c".repeat(limits::HEAD_BYTES + MSS)))
        .say(Client, "GET /b HTTP/1.1\r\n\r\n");
    assert!(limit_reached(&talk.capture).contains("1 HTTP head"));
    assert_eq!(column(&talk.report()["http"], "uri"), serde_json::json!(["/a", "/b"]));
}

#[test]
fn too_many_waiting_fragments() {
    let mut capture = Capture::new(LinkType::RAW);
    for id in 0..limits::WAITING_DATAGRAMS as u16 + 3 {
        let mut fragment = ip([192, 0, 2, 1].into(), [192, 0, 2, 2].into(), 17, (id, 64), &[0; 8]);
        fragment[6] = 0x20;
        capture.add(0.0, fragment);
    }
    assert!(limit_reached(&capture).contains("so 3 datagrams"));
}
