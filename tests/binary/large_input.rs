//! Captures with very many requests or flows: what is listed, and what is said when memory or disk runs out.

use crate::run::*;
use crate::support::*;

/// A datagram from each of `count` hosts, all within a second.
pub(crate) fn many_flows(count: usize) -> TestCapture {
    let mut capture = TestCapture::raw_ip();
    for number in 0..count {
        let time_ms = 1000.0 * number as f64 / count as f64;
        capture.add(time_ms, udp_packet(&format!("{}:9", numbered_host(number)), "192.0.2.2:9", b"x"));
    }
    capture
}

#[test]
fn the_report_on_a_flow_with_many_requests_lists_the_failed_and_the_slowest() {
    let mut tcp = TcpBuilder::established();
    for number in 0..300 {
        let status = if number == 200 { "503 Busy" } else { "200 OK" };
        tcp.send(Client, format!("GET /page{number}. HTTP/1.1\r\nHost: a.test\r\n\r\n"));
        tcp.wait_ms(if number == 250 { 900.0 } else { 5.0 });
        tcp.send(Server, format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\n\r\n"));
    }
    let listed = |flags: &str| {
        let text = tcp.capture.run(&words(&format!("analyze - --flow 0{flags}")));
        Vec::from_iter((0..300).filter(|number| text.contains(&format!("/page{number}."))))
    };
    let usual = listed("");
    assert!(usual.contains(&200) && usual.contains(&250), "{usual:?}");
    assert!((40..50).contains(&usual.len()), "{usual:?}");
    assert_eq!(listed(" --top 300").len(), 300);
    let report = json_of(&words("analyze - --flow 0 --json"), &tcp.capture.pcap());
    assert_eq!(items(&report["http"]).len(), 300);
}

#[test]
fn a_json_report_too_long_for_memory_lists_every_flow_in_order() {
    let report = many_flows(5000).report();
    let ids: Vec<_> = items(&report["flows"]).iter().map(|flow| flow["id"].as_u64().unwrap()).collect();
    assert_eq!(ids, Vec::from_iter(0..5000));
}

#[test]
fn trees_that_several_threads_make_are_printed_in_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let capture = many_flows(1500).pcap();
    std::fs::write(&file, &capture).unwrap();
    let path = file.path().to_str().unwrap();
    // A pipe's frames are printed one by one. With the filter, the first stretches have none.
    for flags in ["-V", "-V -x -c 700", "-T json", "-T json -Y frame.number>600", "-T json -Y tcp"] {
        let from_file = stdout_of(&[&["packets", path], &words(flags)[..]].concat(), b"");
        let from_pipe = stdout_of(&[&["packets", "-"], &words(flags)[..]].concat(), &capture);
        assert!(from_file == from_pipe, "{flags}");
    }
}

#[cfg(target_os = "linux")]
mod out_of_memory {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::support::namespace::{in_namespace, shell};

    #[test]
    fn a_refused_allocation_is_an_error_that_says_what_to_do() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, many_flows(300_000).pcap()).unwrap();
        let limited = ["-c", "ulimit -d 100000; exec \"$0\" analyze \"$1\"", WIRELAB];
        let output = Command::new("sh").args(limited).arg(file.path()).output().unwrap();
        assert_failed(&output, 1, "out of memory");
        assert_contains(&stderr_text(&output), &["--max-flows"]);
    }

    #[test]
    fn a_control_groups_limit_is_noticed_before_the_kernel_would_kill() {
        in_namespace(|| {
            fs::write("in.pcap", many_flows(100_000).pcap()).unwrap();
            shell("mount -t tmpfs tmpfs /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory");
            // Each version of cgroups has its own file.
            shell(
                "echo 40000000 | tee /sys/fs/cgroup/memory.max > /sys/fs/cgroup/memory/memory.limit_in_bytes",
            );
            let output = run_wirelab(&["analyze", "in.pcap"], b"");
            assert_failed(&output, 1, "out of memory");
            assert_contains(&stderr_text(&output), &["of the 40", "--max-flows"]);
        });
    }
}
