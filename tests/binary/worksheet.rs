//! The flags of `wirelab worksheet`. Its answers are checked in `src/tests/worksheet.rs`.

use crate::run::*;
use crate::support::*;

fn question_lines(worksheet: &str) -> Vec<&str> {
    worksheet.lines().filter(|line| line.starts_with("**")).collect()
}

#[test]
fn answers_are_printed_only_when_asked_for() {
    let capture = upload_with_rising_rtt();
    let questions = capture.run(&["worksheet", "-"]);
    let answer_key = capture.run(&["worksheet", "-", "--answers"]);
    assert_eq!(question_lines(&questions), question_lines(&answer_key));
    assert_contains(&questions, &["EstimatedRTT"]);
    assert_contains(&answer_key, &["\n>", "1001"]);
    assert_lacks(&questions, &["\n>", "1001"]);
}

#[test]
fn a_flow_can_be_chosen() {
    let answer_key = stdout_of(&["worksheet", SAMPLE, "--flow", "3", "--answers"], b"");
    assert_contains(
        &answer_key,
        &["Answer: `443`", "Answer: `www.lab.test`", "TLS 1.3 encrypts every handshake message"],
    );
    assert_lacks(&answer_key, &["## DNS", "## HTTP"]);
    assert_failed(&run_wirelab(&["worksheet", SAMPLE, "--flow", "9"], b""), 1, "numbered 0 to 3");
}

#[test]
fn json_has_answers_only_when_asked_for() {
    let questions = json_of(&["worksheet", SAMPLE, "--json"], b"");
    let key = json_of(&["worksheet", SAMPLE, "--json", "--answers"], b"");
    let questions = questions["questions"].as_array().unwrap();
    let key = key["questions"].as_array().unwrap();
    assert_eq!(questions.len(), key.len());
    for (question, entry) in questions.iter().zip(key) {
        let names: Vec<_> = question.as_object().unwrap().keys().collect();
        assert_eq!(names, ["form", "id", "text", "topic"]);
        assert_eq!([&question["id"], &question["text"]], [&entry["id"], &entry["text"]]);
        assert!(!entry["answer"].is_null() && entry.get("unit").is_some() && entry["tolerance"].is_number());
    }

    let upload = upload_with_rising_rtt().run(&["worksheet", "-", "--json", "--answers"]);
    assert_contains(&upload, &[r#""answer":40,"unit":"ms","tolerance":0.2"#, r#""answer":1000,"unit":null"#]);
}

#[test]
fn topics_can_be_chosen() {
    let worksheet = stdout_of(&["worksheet", SAMPLE, "--topic", "DNS,tls"], b"");
    let headings: Vec<_> = worksheet.lines().filter(|line| line.starts_with("## ")).collect();
    assert_eq!(headings, ["## DNS", "## TLS"]);
    assert_failed(&run_wirelab(&["worksheet", SAMPLE, "--topic", "dhcp"], b""), 1, "--topic ethernet,ip");
}

#[test]
fn explain_does_not_state_a_clear_flag_as_set() {
    let mut capture = TestCapture::new(LinkNumber::ETHERNET);
    let vlan_tag_with_dei = |first_byte| [&[2; 12][..], &[0x81, 0, first_byte, 7], ETHERTYPE_IPV4].concat();
    let datagram = udp_packet("192.0.2.1:5000", "192.0.2.2:5001", b"hello");
    capture.add(0.0, [vlan_tag_with_dei(0), datagram.clone()].concat());
    capture.add(1.0, [vlan_tag_with_dei(0x10), datagram].concat());
    assert_contains(
        &capture.run(&["explain", "-", "1"]),
        &["Drop eligible: no", "is not marked to be dropped"],
    );
    assert_contains(&capture.run(&["explain", "-", "2"]), &["Drop eligible: yes", "may be dropped first"]);

    let syn = upload_with_rising_rtt().run(&["explain", "-", "1"]);
    assert_contains(&syn, &["Not in use, since the URG flag is clear"]);
    assert_lacks(&syn, &["The next byte that the sender expects"]);
}
