//! Plans with routers, steps that run at once, managed queues and schedules, on the live lab network.

#![cfg(target_os = "linux")]

use serde_json::{Value, json};

use crate::run::assert_failed;
use crate::support::*;
use crate::unprivileged::UserFolder;

/// Two hosts behind one NAT, which is two links from the server.
const HOME: &str = "
[network]
hosts = ['phone']
routers = ['home', 'isp']
nat = ['home']
capture = ['home.isp']

[network.links]
client-home = { delay = '1ms' }
phone-home = { delay = '3ms' }
home-isp = { delay = '2ms' }
isp-server = { delay = '2ms' }
";

/// A plan that has run, and was saved in the subfolder `run`.
struct Run {
    folder: UserFolder,
    report: String,
    truth: Value,
}

impl Run {
    /// It gives `None`, and the test is skipped, where the system allows no lab network.
    fn of(plan: &str, flags: &str) -> Option<Run> {
        let folder = UserFolder::with_lab_network()?;
        folder.write("plan.toml", plan);
        let report =
            with_single_spaces(&folder.stdout_of(&format!("./wirelab lab plan plan.toml --out run {flags}")));
        let truth = folder.read_json("run/truth.json");
        Some(Run { folder, report, truth })
    }

    fn result(&self, step: usize, kind: &str) -> &Value {
        &self.truth["steps"][step]["result"][kind]
    }

    /// The `fields` of each frame of a capture that passes `filter`, as lines.
    fn fields(&self, capture: &str, filter: &str, fields: &str) -> Vec<String> {
        let command = format!("./wirelab packets run/{capture}.pcapng -Y '{filter}' -T fields -e {fields}");
        self.folder.stdout_of(&command).lines().map(with_single_spaces).collect()
    }

    fn rows_with(&self, log: &str, text: &str) -> usize {
        self.folder.stdout_of(&format!("cat run/{log}")).lines().filter(|row| row.contains(text)).count()
    }

    /// The round trip of each ping of a step, in milliseconds.
    fn pings(&self, step: usize) -> Vec<Option<f64>> {
        let rtt = |message: &Value| Some((message["replied"].as_f64()? - number(&message["sent"])) / 1e6);
        items(&self.result(step, "ping")["messages"]).iter().map(rtt).collect()
    }
}

#[test]
fn routers_forward_and_translate_and_each_link_keeps_its_own_log() {
    let plan = format!("steps = [{{ fetch = {{}} }}, {{ host = 'phone', fetch = {{}} }}]\n{HOME}");
    let Some(run) = Run::of(&plan, "") else { return };
    let requests = |capture| run.fields(capture, "http.request", "ip.src -e ip.ttl");
    assert_eq!(requests("client"), ["192.168.1.2 64"]);
    assert_eq!(requests("phone"), ["192.168.3.2 64"]);
    assert_eq!(requests("home.isp"), ["198.51.100.17 63"; 2]);
    assert_eq!(requests("server"), ["198.51.100.17 62"; 2]);

    let syns =
        ["link.csv", "link-phone-home.csv", "link-home-isp.csv"].map(|log| run.rows_with(log, ",0x02,"));
    assert_eq!(syns, [1, 1, 2]);
    let mut insides: Vec<_> = items(&run.truth["nat"]).iter().map(|row| &row["inside"]).collect();
    insides.sort_by_key(|inside| inside.as_str());
    assert_eq!(insides, [0, 1].map(|step| &run.result(step, "fetch")["client"]));
    assert_lacks(&run.report, &["✗"]);
}

#[test]
fn a_loss_beyond_a_nat_is_laid_to_the_host_whose_frame_it_was() {
    // The client's page is one segment, so the third is the second of the phone's.
    let lossy = HOME.replace("isp-server = {", "isp-server = { drop = ['down:data:3'],");
    let plan = format!(
        "steps = [{{ fetch = {{ size = 100 }} }}, {{ host = 'phone', fetch = {{ size = '10kB' }} }}]\n{lossy}"
    );
    for flags in ["", "--ipv6", "--ipv6 --arp"] {
        let Some(run) = Run::of(&plan, flags) else { return };
        assert_contains(
            &run.report,
            &[
                "TCP data segments lost: client 0 link 0 ✓ 0 ✓",
                "TCP data segments lost: phone 1 link 1 ✓ 1 ✓",
                ", dropped ─┤",
            ],
        );
    }
}

#[test]
fn a_router_refuses_a_datagram_that_is_too_big_and_the_sender_learns_the_mtu() {
    let narrow = HOME.replace("isp-server = {", "isp-server = { mtu = 1300,");
    let Some(run) = Run::of(&format!("steps = [{{ datagram = 1400 }}, {{ datagram = 1400 }}]\n{narrow}"), "")
    else {
        return;
    };
    assert_eq!([0, 1].map(|step| &run.result(step, "datagram")["arrived"]), [false, true]);
    assert_eq!(run.fields("client", "icmp", "icmp.mtu"), ["1300"]);
    assert_contains(&run.report, &["The network dropped 1 UDP frame.", "dropped by a router"]);
}

#[test]
fn steps_run_at_once_each_with_its_own_start_and_congestion_control() {
    let plan = "link = { delay = '5ms', rate = '10mbit', queue = 20 }
        steps = [
          { start = '0s', congestion = 'reno', bulk = { time = '900ms' } },
          { start = '300ms', congestion = 'cubic', bulk = { time = '300ms', direction = 'up' } },
          { congestion = 'reno', fetch = { size = '50kB' } },
        ]";
    let Some(run) = Run::of(plan, "") else { return };
    let time_ms = |step: usize, edge: &str| {
        (number(&run.truth["steps"][step][edge]) - number(&run.truth["start"])) / 1e6
    };
    assert!(time_ms(1, "start") >= 299.0 && time_ms(1, "start") < time_ms(0, "end"));
    assert!(time_ms(2, "start") >= time_ms(1, "end"));

    let senders = items(&run.truth["series"]["flows"]);
    let sender_of = |step, kind, end: &str| {
        senders.iter().find(|sender| sender[end] == run.result(step, kind)["client"]).unwrap()
    };
    let download = sender_of(0, "bulk", "peer");
    assert_eq!(values_of(download, "host congestion"), json!(["server", "reno"]));
    assert_eq!(values_of(sender_of(1, "bulk", "local"), "host congestion"), json!(["client", "cubic"]));
    assert_eq!(sender_of(2, "fetch", "peer")["congestion"], "reno");

    let samples = items(&download["samples"]);
    assert!(samples.iter().any(|sample| sample["state"] == "recovery" && sample["ssthresh"].is_u64()));
    assert!(samples.iter().all(|sample| number(&sample["smoothed_rtt"]) >= 9e6));
    let queue =
        items(&run.truth["series"]["queues"]).iter().find(|queue| queue["direction"] == "down").unwrap();
    let longest = items(&queue["frames"]).iter().map(|pair| number(&pair[1])).fold(0.0, f64::max);
    assert!((18.0..=20.0).contains(&longest), "{longest}");
}

#[test]
fn a_schedule_changes_the_link_during_the_run() {
    let plan = "link.schedule = ['450ms:delay=100ms', '750ms:up:loss=100%']
        steps = [{ ping = { count = 4, interval = '300ms', wait = '300ms' } }]";
    let Some(run) = Run::of(plan, "") else { return };
    let [Some(first), Some(_), Some(slow), None] = run.pings(0)[..] else { panic!("{:?}", run.pings(0)) };
    assert!((20.0..200.0).contains(&first) && slow >= 200.0, "{first} {slow}");
}

#[test]
fn a_ping_that_waits_long_in_a_queue_is_late_and_not_lost() {
    // Each request takes 80 ms to send, so the last waits for over half a second.
    let plan = "link.rate = '100kbit'\nsteps = [{ ping = { count = 8, interval = '1ms', size = 958, wait = '200ms' } }]";
    let Some(run) = Run::of(plan, "") else { return };
    assert!(run.pings(0).iter().all(Option::is_some), "{:?}", run.pings(0));
}

#[test]
fn a_fragment_is_shown_as_one_and_only_with_its_own_datagram() {
    let plan = "link.drop = ['up:udp:2', 'up:udp:4']\nsteps = [{ datagram = 3000 }, { datagram = 77 }]";
    let Some(run) = Run::of(plan, "") else { return };
    assert_contains(&run.report, &["UDP fragment Len=1480, dropped", "The link dropped 2 UDP frames."]);
    assert_eq!(run.report.matches("fragment Len=").count(), 2);
}

#[test]
fn fq_codel_keeps_a_ping_out_of_a_downloads_queue() {
    let plan = "link = { rate = '5mbit', queue = 200 }\nhosts.congestion = 'reno'
        steps = [{ start = '0s', bulk = { time = '1s' } }, { start = '500ms', ping = { count = 9, interval = '50ms' } }]";
    let least_ping =
        |flags| Some(Run::of(plan, flags)?.pings(1).into_iter().flatten().fold(f64::MAX, f64::min));
    let Some((shared, own)) = least_ping("").zip(least_ping("--aqm fq_codel")) else { return };
    assert!(own * 3.0 < shared, "{own} {shared}");
}

#[test]
fn the_kernel_echoes_each_ecn_mark_over_both_versions_of_ip() {
    let plan = "link.rate = '5mbit'\nhosts.congestion = 'reno'\nsteps = [{ bulk = { time = '700ms' } }]";
    for (flags, field) in [("--ecn", "ip.dsfield.ecn"), ("--ecn --ipv6 --aqm fq_codel", "ipv6.tclass.ecn")] {
        let Some(run) = Run::of(plan, flags) else { return };
        let marked = run.fields("client", &format!("{field} == 3"), "frame.number").len();
        assert!(marked > 0);
        assert_eq!(run.truth["totals"]["down"]["frames_marked"], marked);
        assert!(!run.fields("server", "tcp.flags.cwr == 1 && tcp.len > 0", "frame.number").is_empty());
    }
}

#[test]
fn a_corrupted_frame_is_captured_as_a_crc_error_and_counts_as_lost() {
    let steps = "steps = [{ fetch = { size = '200kB', tls = '1.3' } }]";
    let beyond_routers = HOME.replace("isp-server = {", "isp-server = { corrupt = '4%', data_only = true,");
    for (network, flags) in [("", "--corrupt 4% --data-only"), (&beyond_routers, "")] {
        let Some(run) = Run::of(&format!("{steps}\n{network}"), flags) else { return };
        let damaged = run.fields("client", "tcp.checksum.status == 0", "_ws.col.Info");
        assert!(
            !damaged.is_empty() && damaged.iter().all(|info| info.starts_with("[CRC error]")),
            "{damaged:?}"
        );

        // Had the analysis taken the damaged bytes, TLS would not decrypt.
        let report = run.folder.stdout_of("./wirelab analyze run/client.pcapng --keylog run/keys.log --json");
        let report: Value = serde_json::from_str(&report).unwrap();
        assert_eq!(report["http"][0]["body_bytes"], 200_000);
        assert_eq!(report["flows"][0]["server_to_client"]["lost_segments"], damaged.len());
        assert_contains(&run.report, &[", corrupted ─┤"]);
    }
}

#[test]
fn a_kept_run_is_refused_for_a_lab_with_another_network() {
    let Some(folder) = UserFolder::with_lab_network() else { return };
    let lab = folder.stdout_of("./wirelab lab list routing");
    folder.write("other.toml", &lab.replace("nat = [\"home\"]", ""));
    folder.stdout_of("./wirelab lab run routing --out kept");
    assert_failed(&folder.shell("./wirelab lab run other.toml --from kept"), 1, "on another network");
}
