//! Searches of HTTP bodies, and what `packets -Y … -w` saves of the frames that match.

use std::fs;

use crate::run::*;
use crate::support::file_parts::*;
use crate::support::*;

/// Frames 4 to 10, after the handshake: a POST in one segment, a response in three, a GET in two, and its response.
fn two_exchanges() -> TcpBuilder {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "POST /login HTTP/1.1\r\nContent-Length: 10\r\n\r\npassword=a");
    tcp.send(Server, "HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\nearly");
    tcp.send(Server, "amid.").send(Server, "final");
    tcp.send(Client, "GET /second HTTP/1.1\r\nHo").send(Client, "st: a.test\r\n\r\n");
    tcp.send(Server, "HTTP/1.1 204 No Content\r\n\r\n");
    tcp
}

/// The numbers in `capture` of the frames that `packets` saves with `flags` and `filter`.
fn saved(capture: &TestCapture, flags: &[&str], filter: &str) -> Vec<usize> {
    let output = run_wirelab(&[&["packets", "-", "-Y", filter, "-w", "-"], flags].concat(), &capture.pcap());
    assert_succeeded(&output);
    let written = crate::read_back::WrittenCapture::parse(&output.stdout);
    let number_of = |nanos| capture.frames.iter().position(|frame| frame.unix_nanos() == nanos).unwrap() + 1;
    written.frames.iter().map(|frame| number_of(frame.unix_nanos)).collect()
}

#[test]
fn a_search_of_http_covers_bodies_on_the_frames_that_carry_them() {
    let capture = two_exchanges().capture;
    for (word, frame) in [("password", 4), ("early", 5), ("amid", 6), ("final", 7), ("/second", 9)] {
        assert_eq!(capture.frames_matching(&format!("http contains \"{word}\"")), [frame], "{word}");
    }
    assert_eq!(capture.frames_matching("http matches \"PASS.*=a\""), [4]);
    assert_eq!(capture.frames_matching("http and not http contains \"password\""), [5, 7, 9, 10]);
    assert_lacks(&capture.run(&words("packets - -T json")), &["http.frame_data"]);

    let mut other_protocol = TcpBuilder::established();
    other_protocol.send(Client, "password=a");
    assert_eq!(other_protocol.capture.frames_matching("http contains \"password\""), [0; 0]);
}

#[test]
fn two_passes_save_every_segment_of_a_matching_message_and_no_other() {
    let capture = two_exchanges().capture;
    for (filter, alone, with_parts) in [
        ("http.request", &[4, 9][..], &[4, 8, 9][..]),
        ("http.request.method == POST", &[4], &[4]),
        ("http.response.code == 200", &[5], &[5, 6, 7]),
        ("http contains \"amid\"", &[6], &[5, 6, 7]),
        ("frame.number == 6", &[6], &[6]),
    ] {
        assert_eq!(saved(&capture, &[], filter), alone, "{filter}");
        assert_eq!(saved(&capture, &["-2"], filter), with_parts, "{filter}");
    }
    assert_eq!(saved(&capture, &["-2", "-c", "6"], "http.response"), [5, 6]);
    assert_eq!(capture.run(&words("packets - -2 -Y http.request")).lines().count(), 2);
}

#[test]
fn a_saved_body_has_its_late_segments_but_no_acks_or_repeats() {
    let mut tcp = TcpBuilder::established();
    tcp.send(Client, "GET / HTTP/1.0\r\n\r\n").send(Server, "HTTP/1.0 200 OK\r\n\r\n");
    let hole = tcp.next_seq[Server];
    tcp.send_uncaptured(Server, "one").send(Server, "two").ack_to(Client, hole);
    tcp.wait_ms(300.0).send_at(Server, hole, b"one").wait_ms(300.0).send_at(Server, hole, b"one");
    tcp.send(Server, "three").close();
    assert_eq!(saved(&tcp.capture, &["-2"], "http.response"), [5, 6, 8, 10]);
}

#[test]
fn two_passes_save_every_fragment_of_a_matching_datagram() {
    let answer = dns_response(1, "a.test", TYPE_A, &[(TYPE_A, &[192, 0, 2, 9])]);
    let datagram = &udp_packet("192.0.2.53:53", "192.0.2.1:4000", &answer)[IPV4_HEADER_LEN..];
    let ip = |id| IpFields::new(test_address(53), test_address(1), UDP).id(id);
    let mut capture = TestCapture::raw_ip();
    capture.add(0.0, ip(7).fragment(16, true, &datagram[16..32]));
    capture.add(1.0, ip(8).fragment(16, true, &datagram[16..32]));
    capture.add(2.0, ip(7).fragment(32, false, &datagram[32..]));
    capture.add(3.0, ip(7).fragment(0, true, &datagram[..16]));
    assert_eq!(saved(&capture, &[], "dns.a"), [4]);
    assert_eq!(saved(&capture, &["-2"], "dns.a"), [1, 3, 4]);
}

#[test]
fn a_saved_capture_keeps_comments_and_directions() {
    let packet = udp_packet("192.0.2.1:1", "192.0.2.2:2", b"a");
    let mut input = LITTLE_ENDIAN.section(&[(OPT_COMMENT, b"about the capture")]);
    input.extend(LITTLE_ENDIAN.interface(LinkNumber::RAW.0, 0, &[(IF_NAME, b"uplink0")]));
    input.extend(LITTLE_ENDIAN.packet(0, 1, &packet, &[(OPT_COMMENT, b"in"), (EPB_FLAGS, &[1, 0, 0, 0])]));
    input.extend(LITTLE_ENDIAN.packet(0, 9_000_000, &packet, &[(EPB_FLAGS, &[2, 0, 0, 0])]));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &input).unwrap();

    for name in [file.path().to_str().unwrap(), "-"] {
        for flags in [&[][..], &["-2"]] {
            let output =
                run_wirelab(&[&["packets", name, "-Y", "udp", "-w", "-"], flags].concat(), &input).stdout;
            let fields = words("packets - -T fields -e frame.comment -e frame.packet_flags_direction");
            assert_eq!(stdout_of(&fields, &output), "in\t0x00000001\n\t0x00000002\n");
            assert_contains(&String::from_utf8_lossy(&output), &["about the capture", "uplink0"]);
        }
    }
}
