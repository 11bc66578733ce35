//! Holds the queue disciplines to the rules of RFCs 8289, 8290 and 3168, on made-up frames and a made-up clock.

use etherparse::{IpEcn, IpHeaders, IpNumber, Ipv4Header, Ipv6Header, NetSlice, PacketBuilder, SlicedPacket};

use crate::base::units::{TimeDelta, Timestamp};
use crate::lab::link::tests::{at, cross};
use crate::lab::link::{Fate, LogEntry};

/// A frame of this length takes 1 ms at 10 Mbit/s.
const FULL: usize = 1250;
const SMALL: usize = 125;
const CODEL: &str = "rate = '10mbit'\ndelay = 0\naqm = 'codel'\nqueue = 100000\n";
const FQ_CODEL: &str = "rate = '10mbit'\ndelay = 0\naqm = 'fq_codel'\n";

type Frames = Vec<(Timestamp, Vec<u8>)>;

/// A UDP frame of `len` bytes from `port`.
fn datagram(ip: IpHeaders, port: u16, len: usize) -> Vec<u8> {
    let headers = PacketBuilder::ethernet2([1; 6], [2; 6]).ip(ip).udp(port, 9);
    let payload = vec![0; len - headers.size(0)];
    let mut frame = Vec::new();
    headers.write(&mut frame, &payload).unwrap();
    frame
}

fn ipv4(ecn: IpEcn) -> IpHeaders {
    let header = Ipv4Header::new(0, 64, IpNumber::UDP, [192, 0, 2, 1], [192, 0, 2, 2]).unwrap();
    IpHeaders::Ipv4(Ipv4Header { ecn, ..header }, Default::default())
}

fn ipv6(ecn: IpEcn) -> IpHeaders {
    let mut header =
        Ipv6Header { source: [1; 16], destination: [2; 16], hop_limit: 64, ..Default::default() };
    header.set_ecn(ecn);
    IpHeaders::Ipv6(header, Default::default())
}

/// `count` frames of `len` bytes from `port`, all at `millis`.
fn burst(port: u16, millis: i64, count: usize, len: usize) -> Frames {
    vec![(at(millis), datagram(ipv4(IpEcn::NotEct), port, len)); count]
}

/// A frame of `len` bytes from `port` at each of `times`, in milliseconds.
fn stream(port: u16, times: impl Iterator<Item = i64>, len: usize) -> Frames {
    times.flat_map(|millis| burst(port, millis, 1, len)).collect()
}

/// A burst of `backlog` frames, and then as many as the link can send, so that the queue stands until CoDel acts.
fn standing_queue(start: i64, backlog: usize, millis: i64) -> Frames {
    [burst(1, start, backlog, FULL), stream(1, start..start + millis, FULL)].concat()
}

/// When CoDel dropped or marked each frame, in milliseconds.
fn signal_times(log: &[LogEntry]) -> Vec<f64> {
    let waited = |entry: &LogEntry| match entry.fate {
        Fate::DroppedByAqm { queued } => Some(queued),
        Fate::Delivered(delivery) if delivery.marked => Some(delivery.queued),
        _ => None,
    };
    log.iter().filter_map(|entry| Some((entry.time + waited(entry)? - at(0)).as_millis())).collect()
}

fn from_port(log: &[LogEntry], port: u16) -> impl Iterator<Item = &LogEntry> {
    log.iter().filter(move |entry| entry.packet.source.port() == port)
}

/// The source port of each frame, in order of arrival.
fn ports_in_order(mut log: Vec<LogEntry>) -> Vec<u16> {
    log.retain(|entry| entry.arrival().is_some());
    log.sort_by_key(LogEntry::arrival);
    log.iter().map(|entry| entry.packet.source.port()).collect()
}

#[test]
fn codel_leaves_alone_a_queue_that_stands_below_the_target() {
    assert_eq!(signal_times(&cross(CODEL, standing_queue(0, 4, 2000)).log), [0.0; 0]);
}

#[test]
fn codel_lets_a_burst_through_that_drains_within_an_interval() {
    let bursts = [burst(1, 0, 100, FULL), burst(1, 101, 100, FULL)].concat();
    assert_eq!(signal_times(&cross(CODEL, bursts).log), [0.0; 0]);
}

#[test]
fn codel_drops_one_interval_after_the_target_is_passed_and_then_by_its_control_law() {
    let times = signal_times(&cross(CODEL, standing_queue(0, 200, 2000)).log);
    // The frame that leaves at 5 ms is the first to have waited for the target.
    assert_eq!(times[0], 105.0);
    let mut due = times[0];
    for (count, &time) in (1..=40).zip(&times[1..]) {
        due += 100.0 / f64::from(count).sqrt();
        // A drop waits for the transmitter's next turn.
        assert_eq!(time, due.ceil(), "drop {count}");
    }
}

#[test]
fn codel_stops_dropping_once_the_wait_is_below_the_target() {
    let log = cross(CODEL, standing_queue(0, 10, 3000)).log;
    // Each drop takes 1 ms off a wait of 10 ms, and 4 ms is the first below the target.
    assert_eq!(signal_times(&log).len(), 6);
    assert_eq!(log.last().unwrap().delivery().unwrap().queued, TimeDelta::millis(4));
}

#[test]
fn codel_resumes_at_its_last_rate_only_within_sixteen_intervals() {
    let gap_between_first_drops = |pause: i64| {
        let restart = 1000 + pause;
        let frames = [standing_queue(0, 14, 1000), standing_queue(restart, 100, 1000)].concat();
        let mut times = signal_times(&cross(CODEL, frames).log);
        assert_eq!(times.iter().filter(|&&time| time < 1000.0).count(), 10);
        times.retain(|&time| time > restart as f64);
        times[1] - times[0]
    };
    // The count had risen by 9, and 100 ms / √9 is a little over 33 ms.
    assert_eq!(gap_between_first_drops(100), 34.0);
    assert_eq!(gap_between_first_drops(2000), 100.0);
}

#[test]
fn codel_never_drops_with_at_most_a_full_frame_left_to_send() {
    // A frame takes 100 ms, so each waits far longer than the target behind the one before.
    let slow = "rate = '100kbit'\naqm = 'codel'";
    let with_backlog =
        |count| [burst(1, 0, count, FULL), stream(1, (1..50).map(|n| n * 100 - 1), FULL)].concat();
    assert_eq!(signal_times(&cross(slow, with_backlog(2)).log), [0.0; 0]);
    assert!(!signal_times(&cross(slow, with_backlog(3)).log).is_empty());
}

#[test]
fn codel_still_drops_the_newest_frame_when_it_is_full() {
    let log = cross("aqm = 'codel'\nqueue = 3", burst(1, 0, 5, FULL)).log;
    assert_eq!(log.iter().position(|entry| entry.fate == Fate::QueueFull), Some(4));
}

#[test]
fn ecn_marks_where_codel_would_drop_and_keeps_the_header_valid() {
    let dropped_at = signal_times(&cross(CODEL, standing_queue(0, 200, 1000)).log);
    for ip in [ipv4(IpEcn::Ect0), ipv4(IpEcn::Ect1), ipv6(IpEcn::Ect0)] {
        let capable =
            standing_queue(0, 200, 1000).into_iter().map(|(time, _)| (time, datagram(ip.clone(), 1, FULL)));
        let crossed = cross(&format!("{CODEL}ecn = true"), capable);
        assert_eq!(signal_times(&crossed.log)[..20], dropped_at[..20]);
        assert_eq!(crossed.arrived.len(), crossed.log.len());
        for (entry, frame) in crossed.log.iter().zip(&crossed.arrived) {
            let ecn = match SlicedPacket::from_ethernet(frame).unwrap().net.unwrap() {
                NetSlice::Ipv4(ip) => {
                    let header = ip.header().to_header();
                    assert_eq!(header.header_checksum, header.calc_header_checksum());
                    header.ecn
                }
                NetSlice::Ipv6(ip) => ip.header().ecn(),
                NetSlice::Arp(_) => unreachable!(),
            };
            assert_eq!(ecn == IpEcn::CongestionExperienced, entry.delivery().unwrap().marked);
        }
    }
}

#[test]
fn ecn_drops_a_frame_whose_sender_did_not_ask_for_marks() {
    let frames = standing_queue(0, 200, 500);
    assert_eq!(cross(&format!("{CODEL}ecn = true"), frames.clone()).log, cross(CODEL, frames).log);
}

#[test]
fn a_capable_frame_is_dropped_where_ecn_is_off() {
    let log = cross(CODEL, vec![(at(0), datagram(ipv4(IpEcn::Ect0), 1, FULL)); 300]).log;
    assert!(log.iter().any(|entry| entry.fate.is_drop()));
    assert!(log.iter().filter_map(LogEntry::delivery).all(|delivery| !delivery.marked));
}

#[test]
fn fq_codel_sends_a_sparse_flow_ahead_of_a_backlog_and_drops_none_of_it() {
    let frames = [standing_queue(0, 500, 2000), stream(2, (1..100).map(|n| n * 20), SMALL)].concat();
    let log = cross(FQ_CODEL, frames).log;
    assert!(from_port(&log, 1).any(|entry| entry.fate.is_drop()));
    for entry in from_port(&log, 2) {
        // It waits only for the frame that is being sent.
        assert!(entry.delivery().unwrap().queued <= TimeDelta::millis(1));
    }
}

#[test]
fn fq_codel_shares_bytes_and_not_frames() {
    let log =
        cross(FQ_CODEL, [burst(1, 0, 100, FULL), burst(2, 0, 1000, SMALL), burst(3, 0, 300, 625)].concat())
            .log;
    for port in 1..=3 {
        let sent =
            from_port(&log, port).filter(|entry| entry.arrival().is_some_and(|arrival| arrival <= at(90)));
        let bytes: u32 = sent.map(|entry| entry.packet.len).sum();
        // A third of 90 ms, give or take a quantum and the frame that overdraws it.
        assert!(bytes.abs_diff(37_500) <= 1514 + 1250, "{port}: {bytes}");
    }
}

#[test]
fn fq_codel_gives_a_new_flow_one_quantum_before_it_takes_turns() {
    let log = cross(FQ_CODEL, [burst(1, 0, 8, 1514), burst(2, 3, 3, 1514)].concat()).log;
    // After its quantum as a new flow, it joins the old ones. The first flow is out of credit, and goes behind it.
    assert_eq!(ports_in_order(log), [1, 1, 1, 2, 2, 1, 2, 1, 1, 1, 1]);
}

#[test]
fn fq_codel_lets_no_flows_starve_an_old_one_by_staying_new() {
    // Together these two fill the link, and neither ever has more than one frame waiting.
    let rivals = [stream(2, (0..90).step_by(2), FULL), stream(3, (1..90).step_by(2), FULL)].concat();
    let log = cross(FQ_CODEL, [burst(1, 0, 80, FULL), rivals].concat()).log;
    let sent =
        from_port(&log, 1).filter(|entry| entry.arrival().is_some_and(|arrival| arrival <= at(90))).count();
    assert!((27..=33).contains(&sent), "{sent}");
}

#[test]
fn fq_codel_overflows_by_halving_the_queue_with_the_most_bytes_from_its_head() {
    let overflowed = |limit: usize, large: usize, small: usize| {
        let frames = [burst(1, 0, large, FULL), burst(2, 0, small, SMALL)].concat();
        let log = cross(&format!("{FQ_CODEL}queue = {limit}"), frames).log;
        (0..log.len()).filter(|&row| log[row].fate == Fate::QueueFull).collect::<Vec<_>>()
    };
    // The first frame is being sent, so 8 large frames wait when the 13th small one passes the limit.
    assert_eq!(overflowed(20, 9, 13), [1, 2, 3, 4]);
    assert_eq!(overflowed(300, 301, 1), (1..=64).collect::<Vec<_>>());
}

#[test]
fn fq_codel_carries_more_flows_than_it_has_queues() {
    let log =
        cross("rate = '1gbit'\naqm = 'fq_codel'", (1..=3000).flat_map(|port| burst(port, 0, 1, SMALL))).log;
    assert_eq!(ports_in_order(log).len(), 3000);
}
