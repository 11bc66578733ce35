//! WebSocket inside TLS.

use rustls::version::TLS13;

use super::*;
use crate::support::websocket::*;

#[test]
fn messages_and_the_close_code_are_read_with_keys() {
    let mut flow = HttpsFlow::established();
    let mut tls = RustlsSession::start(&mut flow, &TLS13, "http/1.1");
    let long_text = String::from_utf8(filler(40_000)).unwrap();
    for (from, bytes) in [
        (Client, REQUEST.into()),
        (Server, [RESPONSE.as_bytes(), &frame(Server, TEXT, "welcome")].concat()),
        (Client, frame(Client, TEXT, &long_text)),
        (Server, close_frame(Server, 1011, "")),
    ] {
        flow.send(from, &tls.encrypt(from, &bytes));
    }
    let folder = flow.save(tls.key_log());
    assert_eq!(folder.field_values("websocket.payload.text"), ["welcome", &long_text]);
    assert_contains(
        &folder.run("follow c.pcap 0 --keylog keys.log"),
        &["\nwelcome\n", &long_text, "[Close 1011"],
    );
    let sessions = rows_of(&folder.report()["websockets"], "tls host close_code outcome");
    assert_eq!(sessions, json!([[true, "lab.test", 1011, "error"]]));
}
