//! The verdict claims nothing about traffic that could not be checked.

use serde_json::json;

use crate::support::*;

const REQUEST: &str = "GET /report HTTP/1.1\r\nHost: example.com\r\n\r\n";

fn text_of(capture: &TestCapture) -> String {
    with_single_spaces(&capture.run(&["analyze", "-"]).replace('\n', " "))
}

fn exchange(status: u16) -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, REQUEST).wait_ms(RTT_MS);
    tcp.send(Server, format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n")).close();
    tcp
}

fn datagrams(count: u8) -> TestCapture {
    TestCapture::of_packets(
        (0..count).map(|fill| udp_packet("192.0.2.1:40000", "192.0.2.9:7000", &[fill; 200])),
    )
}

#[test]
fn a_healthy_verdict_says_what_was_checked() {
    let tcp = exchange(200);
    let report = tcp.report();
    assert_eq!(values_of(&report, "verdict healthy unchecked"), json!(["healthy", true, []]));
    let sentence = "Checked: 1 TCP connection for loss and stalls; 1 HTTP exchange for failures and delays.";
    assert_eq!(report["checked"], sentence);
    assert_contains(&text_of(&tcp.capture), &["Healthy:", sentence]);
}

#[test]
fn an_empty_capture_is_not_healthy() {
    let report = TestCapture::raw_ip().report();
    assert_eq!(values_of(&report, "verdict healthy checked"), json!(["unknown", false, null]));
}

#[test]
fn frames_that_were_not_decoded_leave_the_verdict_unknown() {
    let esp = 50;
    let packets = (0..4).map(|fill| IpFields::new(test_address(1), test_address(2), esp).packet(&[fill; 80]));
    let capture = TestCapture::of_packets(packets);
    let report = capture.report();
    assert_eq!(report["verdict"], "unknown");
    assert_eq!(rows_of(&report["unchecked"], "what protocol bytes"), json!([["frames", "ESP", 400]]));
    assert_eq!(rows_of(&report["findings"], "kind blame"), json!([["undecoded", "capture"]]));
    assert_lacks(&text_of(&capture), &["Healthy"]);
}

#[test]
fn opaque_udp_makes_the_verdict_unknown_only_if_it_is_most_of_the_capture() {
    let tcp = exchange(200);
    let mostly_udp = TestCapture::merged(&[&tcp.capture, &datagrams(10)]).report();
    assert_eq!(mostly_udp["verdict"], "unknown");
    assert_eq!(column(&mostly_udp["unchecked"], "what"), json!(["loss", "outcomes"]));

    let mostly_tcp = TestCapture::merged(&[&tcp.capture, &datagrams(1)]);
    assert_eq!(mostly_tcp.report()["verdict"], "healthy");
    assert_contains(&text_of(&mostly_tcp), &["Not checked: loss in UDP (228 B)"]);
}

#[test]
fn outcomes_in_an_unread_protocol_are_listed_as_unchecked() {
    let mut tcp = TcpBuilder::between("192.0.2.1:50000", "198.51.100.2:25");
    tcp.handshake().wait_ms(RTT_MS).send(Server, "554 no service\r\n").close();
    let report = tcp.report();
    assert_eq!(report["verdict"], "healthy");
    assert_eq!(rows_of(&report["unchecked"], "what protocol"), json!([["outcomes", "SMTP"]]));
}

#[test]
fn a_server_that_a_local_program_stands_in_for_is_not_called_slow() {
    let with_server_ttl = |ttl: u8| {
        let mut tcp = TcpBuilder::without_handshake();
        tcp.syn().syn_ack().ack(Client).send(Client, REQUEST).ack(Server).wait_ms(500.0);
        tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client);
        tcp.set_server_ttl(ttl);
        tcp.report()
    };
    assert_eq!(column(&with_server_ttl(63)["findings"], "kind"), json!(["slow_server"]));
    let report = with_server_ttl(16);
    assert_eq!(column(&report["findings"], "kind"), json!(["local_proxy"]));
    assert_eq!(report["verdict"], "unknown");
    assert_eq!(report["http"][0]["timing_ms"]["server"], json!(null));
}

#[test]
fn a_virtual_machines_nat_is_not_taken_for_the_server_in_a_flow_joined_late() {
    let with_server_ttl = |ttl: u8| {
        let mut tcp = TcpBuilder::between("192.168.149.2:50000", "198.51.100.2:80");
        tcp.send(Client, REQUEST).wait_ms(0.3).ack(Server).wait_ms(200.0);
        tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").ack(Client);
        tcp.set_server_ttl(ttl);
        column(&tcp.report()["findings"], "kind")
    };
    assert_eq!(with_server_ttl(127), json!(["slow_server"]));
    assert_eq!(with_server_ttl(128), json!(["local_proxy"]));
}

#[test]
fn a_lone_segment_shows_nothing_about_loss() {
    let mut tcp = TcpBuilder::without_handshake();
    tcp.send(Client, [0x51; 60]);
    assert_eq!(values_of(&tcp.report(), "verdict checked"), json!(["unknown", null]));
}

#[test]
fn services_count_failures_and_not_rejections() {
    for (status, failed) in [(200, 0), (404, 0), (503, 1)] {
        assert_eq!(rows_of(&exchange(status).report()["services"], "count failed"), json!([[1, failed]]));
    }
}

#[test]
fn a_slow_exchange_that_no_finding_explains_is_pointed_out() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "POST /upload HTTP/1.1\r\nHost: example.com\r\nContent-Length: 2\r\n\r\na");
    tcp.wait_ms(RTT_MS).ack(Server).wait_ms(2000.0).send(Client, "b").wait_ms(RTT_MS);
    tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").close();
    assert_eq!(values_of(&tcp.report()["unexplained"], "flow explained_ms"), json!([0, 0.0]));
    assert_contains(&text_of(&tcp.capture), &["the findings explain none of that", "\"Sending\", at 2.04 s"]);

    let mut tcp = TcpBuilder::established();
    tcp.send(Client, REQUEST).wait_ms(RTT_MS).ack(Server).wait_ms(2000.0);
    tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n").close();
    assert_eq!(values_of(&tcp.report(), "verdict unexplained"), json!(["slow", null]));
}
