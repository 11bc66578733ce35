//! `-d`, which says what a port carries.

use serde_json::json;

use crate::run::{assert_failed, json_of, run_wirelab, stdout_of, words};
use crate::support::*;

const CLIENT: &str = "192.0.2.1:40000";
const SERVER: &str = "198.51.100.2:8053";

fn lookup_over_udp() -> Vec<u8> {
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, udp_packet(CLIENT, SERVER, &dns_query(7, "example.com", TYPE_A)));
    capture.add(20.0, udp_packet(SERVER, CLIENT, &dns_response(7, "example.com", TYPE_A, &[])));
    capture.pcap()
}

#[test]
fn dns_is_read_on_a_declared_udp_port_and_on_no_other() {
    let lookups = |flags: &str| {
        let report = json_of(&words(&format!("analyze - --json {flags}")), &lookup_over_udp());
        report["dns"].as_array().unwrap().len()
    };
    assert_eq!(lookups("-d udp.port==8053,dns"), 1);
    assert_eq!(lookups("-d udp.port==1,dhcp -d udp.port=8051:3,dns"), 1);
    assert_eq!(lookups("-d udp.port==8050:3,dns"), 0);
    assert_eq!(lookups("-d tcp.port==8053,dns"), 0);
}

#[test]
fn commands_that_show_frames_take_the_flag() {
    let fields = words("packets - -d udp.port==8000-8100,dns -T fields -e dns.qry.name");
    assert_eq!(stdout_of(&fields, &lookup_over_udp()), "example.com\nexample.com\n");
    assert!(
        stdout_of(&words("explain - 1 -d udp.port==8053,dns"), &lookup_over_udp()).contains("example.com")
    );
}

#[test]
fn dns_is_read_on_a_declared_tcp_port() {
    let mut tcp = TcpBuilder::between(CLIENT, SERVER);
    tcp.handshake().send(Client, with_length_prefix(dns_query(7, "example.com", TYPE_A)));
    tcp.wait_ms(20.0).send(Server, with_length_prefix(dns_response(7, "example.com", TYPE_A, &[])));
    let report = json_of(&words("analyze - --json -d tcp.port==8053,dns"), &tcp.capture.pcap());
    assert_eq!(report["dns"][0]["name"], "example.com");
    assert_eq!(tcp.report()["dns"], json!([]));
}

#[test]
fn a_declared_port_is_tried_for_no_other_protocol() {
    let mut tcp = TcpBuilder::between(CLIENT, SERVER);
    tcp.handshake().send(Client, "GET / HTTP/1.1\r\n\r\n").send(Server, "HTTP/1.1 204 No Content\r\n\r\n");
    assert_eq!(tcp.report()["http"][0]["status"], 204);
    let report = json_of(&words("analyze - --json -d tcp.port==8053,tls"), &tcp.capture.pcap());
    assert_eq!(report["http"], json!([]));
}

#[test]
fn a_wrong_rule_is_a_usage_error_that_lists_the_choices() {
    let output = run_wirelab(&words("packets - -d udp.port==8053,gopher"), b"");
    assert_failed(&output, 2, "dhcp, dns");
}

#[test]
fn connections_that_were_joined_too_late_to_recognise_can_be_declared() {
    let mut tcp = TcpBuilder::between(CLIENT, SERVER);
    tcp.send(Server, b"\x82\x03\xf1\xf2\xf3").wait_ms(20.0).send(Server, b"\x82\x03\xf4\xf5\xf6");
    for (name, protocol) in [("ssh", "SSH"), ("websocket", "WebSocket")] {
        let report =
            json_of(&words(&format!("analyze - --json -d tcp.port==8053,{name}")), &tcp.capture.pcap());
        assert_eq!(report["flows"][0]["application"], protocol);
    }
}
