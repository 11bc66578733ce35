//! Tests the link on made-up frames and a made-up clock.

use etherparse::{Ipv4Header, PacketBuilder};

use super::*;
use crate::base::units::Timestamp;
use crate::lab::LinkSettings;

/// With 54 bytes of headers this makes a frame of 1,250 bytes, which takes 1 ms at 10 Mbit/s.
const PAYLOAD_LEN: u32 = 1196;
const TCP_HEADER_START: usize = ETHERNET_HEADER_LEN + Ipv4Header::MIN_LEN;

fn tcp_frame(seq: u32, payload: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    let ip = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64);
    ip.tcp(40_000, 80, seq, 1000).ack(1).write(&mut frame, payload).unwrap();
    frame
}

/// The data segment at `index` in a stream whose sequence numbers wrap in its fifth segment.
fn segment(index: u32) -> Vec<u8> {
    let seq = (index * PAYLOAD_LEN).wrapping_sub(5000);
    tcp_frame(seq, &[0; PAYLOAD_LEN as usize])
}

/// The time that is `millis` into a test's run.
pub(super) fn at(millis: i64) -> Timestamp {
    Timestamp(0) + TimeDelta::secs(1000) + TimeDelta::millis(millis)
}

/// What came of some frames.
pub(super) struct Crossed {
    pub log: Vec<LogEntry>,
    /// The bytes of those that arrived, in that order.
    pub arrived: Vec<Vec<u8>>,
    pub queue: QueueSeries,
}

/// Sends `frames`, each at its time, up a link whose settings are given in TOML.
pub(super) fn cross(settings: &str, frames: impl IntoIterator<Item = (Timestamp, Vec<u8>)>) -> Crossed {
    let link = toml::from_str::<LinkSettings>(settings).unwrap().resolve().unwrap();
    let mut lane = Lane::new(&link, LinkDirection::Up, usize::MAX);
    for change in &link.schedule {
        lane.change(at(0), change);
    }
    let mut frames: Vec<_> = frames.into_iter().collect();
    frames.sort_by_key(|&(time, _)| time);
    for (time, frame) in frames {
        lane.offer(time, frame);
    }
    let end = at(3_600_000);
    lane.advance(end);
    let arrived = std::iter::from_fn(|| lane.take_arrived(end)).map(|frame| frame.bytes).collect();
    let LaneRecord { log, queue, .. } = lane.finish(end);
    Crossed { log, arrived, queue }
}

/// Sends `count` segments, `gap` apart, and returns the link's log.
fn send(settings: &str, count: u32, gap: TimeDelta) -> Vec<LogEntry> {
    cross(settings, (0..count).map(|index| (at(0) + gap * index.into(), segment(index)))).log
}

/// Sends the segments with these indices at once, and returns the link's totals.
fn totals_of(order: &[u32]) -> LinkTotals {
    LinkTotals::of(&cross("", order.iter().map(|&index| (at(0), segment(index)))).log)
}

/// For each frame, whether it failed to arrive.
fn losses(log: &[LogEntry]) -> Vec<bool> {
    log.iter().map(|entry| entry.arrival().is_none()).collect()
}

#[test]
fn a_burst_is_spaced_by_the_rate_and_cut_by_the_queue() {
    let log = send("rate = '10mbit'\ndelay = '20ms'\nqueue = 2", 4, TimeDelta::ZERO);
    let arrival_ms = |entry: &LogEntry| Some((entry.arrival()? - at(0)).as_millis());
    let arrivals: Vec<_> = log.iter().map(arrival_ms).collect();
    assert_eq!(arrivals, [Some(21.0), Some(22.0), Some(23.0), None]);
    assert_eq!(LinkTotals::of(&log).up.queue_dropped, 1);
}

#[test]
fn loss_has_the_mean_and_the_run_length_that_were_set() {
    for (burst, mean_run_length) in [(1, 1.0..1.12), (4, 3.5..4.5)] {
        let losses = losses(&send(&format!("loss = '5%'\nburst = {burst}"), 40_000, TimeDelta::millis(1)));
        let lost = losses.iter().filter(|&&is_lost| is_lost).count();
        let runs = losses.windows(2).filter(|pair| pair == &[false, true]).count();
        assert!((1700..2300).contains(&lost), "{lost}");
        assert!(mean_run_length.contains(&(lost as f64 / runs as f64)), "{lost} in {runs}");
    }
    assert_eq!(losses(&send("loss = '100%'\nburst = 3", 5, TimeDelta::ZERO)), [true; 5]);
}

#[test]
fn a_seed_loses_the_same_segments_whatever_comes_between() {
    let alone = losses(&send("loss = '10%'\nseed = 7", 200, TimeDelta::millis(1)));

    let with_ack = |index: u32| [(at(index.into()), tcp_frame(0, &[])), (at(index.into()), segment(index))];
    let settings = "loss = '10%'\nseed = 7\njitter = '3ms'\nduplicate = '5%'\ncorrupt = '5%'";
    let mut among_acks = cross(settings, (0..200).flat_map(with_ack)).log;
    among_acks.retain(|entry| entry.packet.payload_len > 0);
    assert_eq!(losses(&among_acks), alone);

    let with_another_seed = losses(&send("loss = '10%'\nseed = 8", 200, TimeDelta::millis(1)));
    assert_ne!(with_another_seed, alone);
}

/// A released lab file, with its seed, must lose the same frames in every release.
#[test]
fn the_first_seed_keeps_its_meaning() {
    let log = send("loss = '10%'", 60, TimeDelta::millis(1));
    let lost: Vec<_> =
        (1..).zip(losses(&log)).filter(|&(_, is_lost)| is_lost).map(|(number, _)| number).collect();
    assert_eq!(lost, [8, 18, 19, 36, 54, 56, 57]);
}

#[test]
fn a_schedule_changes_the_rate_for_frames_that_already_wait() {
    let log = send("rate = '10mbit'\ndelay = 0\nschedule = ['1.5ms:rate=1mbit']", 4, TimeDelta::ZERO);
    // The second frame is half sent at the change, and ends at the old rate.
    assert_eq!(log.iter().map(|entry| entry.arrival().unwrap()).collect::<Vec<_>>(), [1, 2, 12, 22].map(at));
}

#[test]
fn a_schedule_turns_loss_on_and_off_in_its_own_direction() {
    let settings = "schedule = ['2ms:up:loss=100%', '4ms:loss=0%', '5ms:down:loss=100%']";
    assert_eq!(losses(&send(settings, 6, TimeDelta::millis(1))), [false, false, true, true, false, false]);
}

#[test]
fn a_shorter_delay_lets_no_frame_overtake() {
    let log = send("delay = '50ms'\nschedule = ['5ms:delay=1ms']", 100, TimeDelta::millis(1));
    assert!(log.is_sorted_by_key(LogEntry::arrival));
    assert_eq!(log[99].arrival(), Some(at(100) + TimeDelta::micros(100)));
}

#[test]
fn corruption_flips_one_bit_of_the_payload_in_the_share_that_was_set() {
    let Crossed { log, arrived, .. } =
        cross("corrupt = '5%'", (0..4000).map(|index| (at(index.into()), segment(index))));
    for ((index, entry), frame) in (0..).zip(&log).zip(&arrived) {
        let sent = segment(index);
        let flipped: u32 = sent.iter().zip(frame).map(|(a, b)| (a ^ b).count_ones()).sum();
        assert_eq!(flipped, u32::from(entry.fate.is_loss()));
        let headers = ..sent.len() - PAYLOAD_LEN as usize;
        assert_eq!(frame[headers], sent[headers]);
    }
    let totals = LinkTotals::of(&log).up;
    assert!((160..240).contains(&totals.corrupted) && totals.dropped == 0, "{totals:?}");
}

#[test]
fn a_queues_length_is_read_every_five_milliseconds() {
    let burst = (0..13).map(|index| (at(1), segment(index)));
    // One frame is sent at once, and then one each millisecond.
    assert_eq!(cross("rate = '10mbit'", burst).queue, [(at(5), 8), (at(10), 3), (at(15), 0)]);
}

#[test]
fn only_a_frame_that_is_overtaken_counts_as_reordered() {
    let reordered =
        |settings, gap_ms| LinkTotals::of(&send(settings, 1000, TimeDelta::millis(gap_ms))).up.reordered;
    assert_eq!(reordered("jitter = '10ms'", 1), 0);
    // Frames are held back for 5 ms, so with a gap of 6 ms none is overtaken.
    assert_eq!(reordered("reorder = '10%'", 6), 0);
    assert!((70..130).contains(&reordered("reorder = '10%'", 1)));
}

#[test]
fn a_drop_rule_counts_only_its_own_kind_and_direction() {
    let log = send("drop = ['up:data:2', 'up:data:4', 'down:data:1', 'up:syn:1']", 5, TimeDelta::ZERO);
    assert_eq!(losses(&log), [false, true, false, true, false]);
}

#[test]
fn a_packet_larger_than_the_mtu_is_dropped() {
    assert_eq!(send("mtu = 1235", 1, TimeDelta::ZERO)[0].fate, Fate::TooBig);
    assert_eq!(losses(&send("mtu = 1236", 1, TimeDelta::ZERO)), [false]);
}

#[test]
fn retransmissions_are_found_across_wraparound() {
    let totals = totals_of(&[0, 1, 2, 3, 4, 5, 6, 3, 5, 7]);
    assert_eq!(totals.flows.len(), 1);
    assert_eq!(totals.flows[0].up.data_segments, 10);
    assert_eq!(totals.up.retransmissions, 2);
}

#[test]
fn a_segment_that_its_host_hands_over_late_is_no_retransmission() {
    let retransmissions = |order: &[u32]| totals_of(order).up.retransmissions;
    assert_eq!(retransmissions(&[0, 1, 6, 7, 2, 3, 4, 5, 8]), 0);
    assert_eq!(retransmissions(&[0, 6, 3, 9, 1, 8, 5, 4, 2, 7]), 0);
    assert_eq!(retransmissions(&[0, 1, 6, 1, 4, 4, 3, 6, 2, 5, 3]), 4);
}

#[test]
fn an_offloaded_frame_becomes_the_segments_that_a_host_would_send() {
    const MSS: usize = 1460;
    let first_seq = u32::MAX - 100;
    let payload: Vec<u8> = (0..3001).map(|byte| byte as u8).collect();
    let segments = finish_offload(&tcp_frame(first_seq, &payload), 1500);
    assert_eq!(segments.len(), 3);
    for (index, (segment, part)) in segments.iter().zip(payload.chunks(MSS)).enumerate() {
        let expected = tcp_frame(first_seq.wrapping_add((MSS * index) as u32), part);
        assert_eq!(segment[TCP_HEADER_START..], expected[TCP_HEADER_START..]);
        let (ip, _) = Ipv4Header::from_slice(&segment[ETHERNET_HEADER_LEN..]).unwrap();
        assert_eq!(ip.identification, index as u16);
        assert_eq!(ip.header_checksum, ip.calc_header_checksum());
    }
}

#[test]
fn offload_leaves_cwr_on_the_first_segment_and_fin_on_the_last() {
    let mut frame = Vec::new();
    let ip = PacketBuilder::ethernet2([1; 6], [2; 6]).ipv6([1; 16], [2; 16], 64);
    ip.tcp(40_000, 80, 0, 1000).ack(1).cwr().psh().fin().write(&mut frame, &[0; 3000]).unwrap();
    let flags: Vec<_> =
        finish_offload(&frame, 1500).iter().map(|segment| LoggedPacket::read(segment).tcp_flags).collect();
    // CWR and ACK; ACK alone; ACK, PSH and FIN.
    assert_eq!(flags, [0x90, 0x10, 0x19]);
}
