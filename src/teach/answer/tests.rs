use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::quantity::read_number;
use super::*;

#[track_caller]
fn assert_marks(answer: &Answer, right: &[&str], wrong: &[&str], unreadable: &[&str]) {
    for typed in right {
        assert_eq!(answer.mark(typed), Mark::Right, "{typed}");
    }
    for typed in wrong {
        assert_eq!(answer.mark(typed), Mark::Wrong, "{typed}");
    }
    for typed in unreadable {
        assert!(matches!(answer.mark(typed), Mark::Unreadable(_)), "{typed}: {:?}", answer.mark(typed));
    }
    assert!(answer.mark(&answer.to_string()).is_right(), "{answer}");
    assert_eq!(answer.mark(" \u{a0}"), Mark::Blank);
    let stored = serde_json::to_string(answer).unwrap();
    assert_eq!(serde_json::from_str::<Answer>(&stored).unwrap(), *answer, "{stored}");
}

#[test]
fn a_time_is_read_in_any_unit_with_either_decimal_mark() {
    assert_marks(
        &Answer::time(TimeDelta::micros(27_512)),
        &[
            "27.5 ms",
            "0.0275 s",
            "27,5 ms",
            "27.5",
            "27,5",
            "0,0275s",
            ".0275 sec",
            "27512 µs",
            "27 512 us",
            "27.512 ms",
            "~27.5ms",
            "about 27.5 milliseconds.",
            "2.75E-02 s",
            "0.2275 s - 0.2 s = 27.5 MS",
            "27.5\u{a0}ms (one round trip)",
        ],
        &["28 ms", "27.5 s", "0.0275 ms", "-27.5 ms", "27.512 s", "0"],
        &[
            "0.0275",
            "27.5 bytes",
            "27 or 28",
            "27-28 ms",
            "quick",
            "27.5.1",
            "27 5",
            "NaN",
            "inf",
            "?",
            "27.5 (or 30)",
        ],
    );
}

#[test]
fn a_comma_before_three_digits_has_two_readings_and_the_mark_says_so() {
    let note = "it was read as 27.512 ms, though it could mean 27512 ms";
    assert_eq!(Answer::time(TimeDelta::micros(27_512)).mark("27,512 ms"), Mark::RightAsRead(note.to_owned()));
    assert_eq!(Answer::time(TimeDelta::millis(90)).mark("27,512 ms"), Mark::Wrong);
    assert_eq!(Answer::time(TimeDelta::millis(1448)).mark("1.448 ms"), Mark::Wrong);
    assert_eq!(
        read_number("1,448 ms", AnswerUnit::Milliseconds).unwrap_err(),
        "it could mean 1.448 ms or 1448 ms"
    );
    assert_eq!(read_number("1,448", AnswerUnit::Bytes), Ok(1448.0));
    assert_eq!(read_number("1.234,5 ms", AnswerUnit::Milliseconds), Ok(1234.5));
    assert_eq!(read_number("1,234.5 ms", AnswerUnit::Milliseconds), Ok(1234.5));
}

#[test]
fn an_exact_size_that_is_rounded_is_left_to_the_teacher() {
    assert_marks(
        &Answer::bytes(1448),
        &["1448", "1,448", "1.448", "1 448 B", "1'448", "1448 bytes", "1.448 kB", "11584 bits", "1448.0"],
        &["1449", "1.5 kB", "1 kB", "1448 kB", "1400"],
        &["1.4 kB", "1.45 kB", "1448 ms"],
    );
    assert_eq!(Answer::number(1448.0, AnswerUnit::Bytes, 50.0).mark("1.4 kB"), Mark::Right);
    assert!(Answer::bytes(65_536).mark("64 KB").is_right());
}

#[test]
fn rates_tell_bits_from_bytes() {
    assert_marks(
        &Answer::number(8e6, AnswerUnit::BitsPerSecond, 8e4),
        &["8 Mbit/s", "8Mbps", "8 mb/s", "8mbit", "1 MB/s", "1000 kBps", "1,000,000 bytes per second", "8e6"],
        &["8 MB/s", "8"],
        &["8 MB", "8 M"],
    );
}

#[test]
fn shares_and_counts_are_read() {
    let share = Answer::figure(0.054, amount::Unit::Percent, 0.001);
    assert_marks(&share, &["5.4%", "5,4 %", "5.4"], &["0.054%", "6"], &["0.054"]);
    assert_marks(
        &Answer::whole(3),
        &["3", "Frame 3", "#3", "3 segments", "three", "3.000"],
        &["none"],
        &["3k"],
    );
    assert_marks(
        &Answer::whole(4_294_965_295),
        &["4,294,965,295", "0xfffff82f"],
        &["4294965296"],
        &["4.29E+09"],
    );
}

#[test]
fn a_code_may_be_a_number_or_a_name() {
    let ether_type = Answer::Code { answer: 0x800, name: Some("IPv4".to_owned()), is_hex: true };
    let right = ["0x0800", "0800", "2048", "ipv4", "IPv4 (0x0800)", "0x0800 IPv4"];
    assert_marks(&ether_type, &right, &["0x86dd", "IPv6 (0x86dd)"], &["IP", "2048 or 2054", "2048 (2054)"]);
    assert_marks(
        &Answer::Code { answer: 200, name: None, is_hex: false },
        &["200 OK"],
        &["404 Not Found"],
        &["OK"],
    );
}

#[test]
fn addresses_are_compared_by_value() {
    let ipv6 = Answer::ip("fd00::a".parse().unwrap());
    assert_marks(
        &ipv6,
        &["FD00::A", "fd00:0:0:0:0:0:0:a", "[fd00::a]:80"],
        &["fd00::b", "10.0.0.1"],
        &["fd00"],
    );
    let mac = Answer::MacAddress { answer: "02:00:00:00:0a:01".to_owned() };
    assert_marks(&mac, &["02-00-00-00-0A-01", "0200.0000.0a01"], &["02:00:00:00:0a:02"], &["02:00"]);
}

#[test]
fn names_and_choices_are_read_in_any_case() {
    let name = Answer::text("www.lab.test");
    assert_marks(&name, &["WWW.lab.test.", "“www.lab.test”"], &["lab.test"], &["not www.lab.test"]);
    assert_marks(
        &Answer::yes_or_no(false),
        &["No.", "n", "FALSE", "no, it is whole"],
        &["Yes"],
        &["yes, no", "maybe"],
    );
    let side = Answer::choice("client", ["client", "server"]);
    assert_marks(&side, &["The client"], &["server"], &["client or server"]);
    assert_eq!(side.form(), "client or server");
}

#[test]
fn an_answer_copied_from_wireshark_or_put_in_other_words_is_not_wrong() {
    let is_listed = |mark| matches!(mark, Mark::Unreadable(_));
    let mac = Answer::MacAddress { answer: "00:00:5e:00:53:01".into() };
    for typed in [
        "Dst: 00-00-5E-00-53-01",
        "ICANN_00:53:01 (00:00:5e:00:53:01)",
        "00:00:5e:00:53:01 (00:00:5e:00:53:01)",
    ] {
        assert_eq!(mac.mark(typed), Mark::Right, "{typed}");
    }
    assert!(is_listed(mac.mark("00:00:5e:00:53:01 or 00:00:5e:00:53:02")));

    let time = Answer::number(30.071, AnswerUnit::Milliseconds, 0.15);
    assert!(is_listed(time.mark("0.030071")));
    assert_eq!(time.mark("0.030071 ms"), Mark::Wrong);

    let phrase = Answer::text("fast retransmit");
    assert!(is_listed(phrase.mark("Fast Retransmission")) && is_listed(phrase.mark("fast-retransmit")));
    assert_eq!(phrase.mark("timeout"), Mark::Wrong);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn any_text_gets_a_mark_and_only_empty_text_is_blank(typed in "[0-9][0-9., ’eE(=)kKİµ/sBb%x-]{0,12}") {
        let units = [AnswerUnit::Milliseconds, AnswerUnit::Bytes, AnswerUnit::BitsPerSecond, AnswerUnit::None];
        for unit in units {
            prop_assert_ne!(Answer::number(12.0, unit, 0.0).mark(&typed), Mark::Blank);
        }
    }
}
