//! SSDP, whose fields are HTTP's.

use serde_json::json;

use crate::support::*;

const SEARCH: &str =
    "M-SEARCH * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nMAN: \"ssdp:discover\"\r\nST: ssdp:all\r\n\r\n";
const ANSWER: &str = "HTTP/1.1 200 OK\r\nLOCATION: http://192.0.2.9/d.xml\r\nUSN: uuid:1\r\n\r\n";

#[test]
fn messages_have_https_fields_and_are_no_exchanges() {
    let capture = TestCapture::of_packets([
        udp_packet("192.0.2.1:50000", "239.255.255.250:1900", SEARCH.as_bytes()),
        udp_packet("192.0.2.9:41000", "192.0.2.1:50000", ANSWER.as_bytes()),
        udp_packet(
            "192.0.2.9:1900",
            "239.255.255.250:1900",
            b"NOTIFY * HTTP/1.1\r\nNT: upnp:rootdevice\r\n\r\n",
        ),
        udp_packet("192.0.2.8:41000", "192.0.2.1:50001", b"HTTP/1.1 200 OK\r\n\r\n"),
        udp_packet("192.0.2.8:1900", "192.0.2.1:50002", b"something else"),
    ]);
    let fields = ["http.request.method", "http.request.uri", "http.host", "http.response.code"];
    let rows = capture.fields("ssdp", &fields);
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row.trim())),
        ["M-SEARCH * 239.255.255.250:1900", "200", "NOTIFY *"]
    );
    assert_eq!(capture.frames_matching(r#"http.request.method == "M-SEARCH""#), [1]);
    assert!(capture.frames_matching("http").is_empty());

    let report = capture.report();
    assert_eq!(report["http"], json!([]));
    assert_eq!(report["findings"], json!([]));
}
