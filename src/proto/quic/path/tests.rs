//! Timed exchanges of decrypted packets, and seeded transfers over a simulated path.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::*;
use crate::base::units::{FrameNo, Timestamp};
use crate::fuzzing::encryption::{CLIENT, SERVER, varint};
use crate::proto::transport::SenderFigures;
use crate::tcp::Limit;

const FULL: usize = 1200;

fn ping() -> Vec<u8> {
    vec![1]
}

fn stream(id: usize, offset: usize, len: usize) -> Vec<u8> {
    [&[0x0e][..], &varint(id), &varint(offset), &varint(len), &vec![7; len]].concat()
}

/// The `index`th full piece of stream 0.
fn piece(index: usize) -> Vec<u8> {
    stream(0, index * FULL, FULL)
}

/// An ACK of `numbers` that was held back for `delay_ms`.
fn delayed_ack(numbers: impl IntoIterator<Item = usize>, delay_ms: usize) -> Vec<u8> {
    let mut ranges: Vec<(usize, usize)> = Vec::new();
    for number in BTreeSet::from_iter(numbers).into_iter().rev() {
        match ranges.last_mut() {
            Some((_, smallest)) if *smallest == number + 1 => *smallest = number,
            _ => ranges.push((number, number)),
        }
    }
    let mut fields = vec![ranges[0].0, delay_ms * 125, ranges.len() - 1, ranges[0].0 - ranges[0].1];
    for pair in ranges.windows(2) {
        fields.extend([pair[0].1 - pair[1].0 - 2, pair[1].0 - pair[1].1]);
    }
    std::iter::once(2).chain(fields.into_iter().flat_map(varint)).collect()
}

fn ack(numbers: impl IntoIterator<Item = usize>) -> Vec<u8> {
    delayed_ack(numbers, 0)
}

/// A connection after its handshake, as one capture point sees it.
struct Capture {
    path: Path,
    opening: Opening,
    figures: TransportFigures,
    frames: u32,
}

impl Capture {
    fn new() -> Capture {
        let mut opening = Opening::default();
        opening.client = Some(CLIENT);
        Capture { path: Path::default(), opening, figures: TransportFigures::default(), frames: 0 }
    }

    /// The capture is 10 ms from the client and 30 ms from the server, and each has sent its packets 0 and 1.
    fn in_mid_path() -> Capture {
        let mut capture = Capture::new();
        capture.see(0.0, CLIENT, 0, ping());
        capture.see(30.0, SERVER, 0, ack([0]));
        capture.see(40.0, CLIENT, 1, ack([0]));
        capture.see(70.0, SERVER, 1, ack([0, 1]));
        capture
    }

    fn see(&mut self, ms: f64, from: Side, number: usize, payload: Vec<u8>) -> Verdict {
        self.frames += 1;
        let at = Moment { frame: FrameNo(self.frames), time: Timestamp((ms * 1e6) as i64) };
        let packet = PacketContent::new(Space::Application, number as u64, at, payload.len() + 20, false);
        let mut outputs = Outputs { figures: &mut self.figures, revisions: &mut Vec::new() };
        self.path.on_packet(from, packet, &payload, &self.opening, &mut outputs)
    }

    fn finish(mut self) -> (SenderFigures, TransportFigures) {
        self.path.finish(false, &mut self.figures);
        (self.figures.senders.as_ref().unwrap()[SERVER].clone(), self.figures)
    }

    /// The server's packets that were lost before and after the capture point, and its retransmissions.
    fn losses(self) -> [u64; 3] {
        let stats = self.finish().0.stats;
        [stats.lost_before.count, stats.lost_after.count, stats.retransmissions]
    }
}

#[test]
fn the_rtt_is_the_sum_of_the_legs_without_the_time_that_an_ack_was_held() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, SERVER, 2, piece(0));
    let verdict = capture.see(140.0, CLIENT, 2, delayed_ack(0..=2, 25));
    assert_eq!(verdict.round_trip, Some(TimeDelta::millis(15 + 30)));

    // A delay that is overstated does not lower the minimum.
    capture.see(200.0, SERVER, 3, piece(1));
    let verdict = capture.see(212.0, CLIENT, 3, delayed_ack(0..=3, 11));
    assert_eq!(verdict.round_trip, Some(TimeDelta::millis(10 + 30)));
}

#[test]
fn a_packet_that_acks_leave_out_was_lost_after_the_capture_point() {
    let mut capture = Capture::in_mid_path();
    for index in 0..4 {
        capture.see(100.0, SERVER, 2 + index, piece(index));
    }
    assert_eq!(capture.see(110.0, CLIENT, 2, ack([0, 1, 2, 4, 5])).newly_missing, 1);
    let flags = capture.see(140.0, SERVER, 6, piece(1)).flags;
    assert_eq!(flags, AnalysisFlags::RETRANSMISSION | AnalysisFlags::FAST);
    capture.see(150.0, CLIENT, 3, ack([0, 1, 2, 4, 5, 6]));
    let stats = capture.finish().0.stats;
    assert_eq!((stats.lost_after.frames, stats.recovery_time), (vec![FrameNo(6)], TimeDelta::millis(40)));
}

/// The server's packets 2 and 4 are seen, the second with `second_piece`. The client acknowledges `acked`.
fn with_unseen_number(second_piece: usize, acked: &[usize]) -> Capture {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, SERVER, 2, piece(0));
    capture.see(101.0, SERVER, 4, piece(second_piece));
    capture.see(111.0, CLIENT, 2, ack(acked.iter().copied()));
    capture
}

#[test]
fn an_unseen_number_is_lost_only_if_it_left_a_hole_and_did_not_arrive() {
    let mut lost = with_unseen_number(2, &[0, 1, 2, 4]);
    lost.see(141.0, SERVER, 5, piece(1));
    assert_eq!(lost.losses(), [1, 0, 1]);

    let skipped = with_unseen_number(1, &[0, 1, 2, 4]);
    assert_eq!(skipped.losses(), [0, 0, 0]);

    let (missed_by_capture, _) = with_unseen_number(2, &[0, 1, 2, 3, 4]).finish();
    assert_eq!(
        (missed_by_capture.stats.lost_at_most(), missed_by_capture.missed_bytes.count),
        (0, FULL as u64)
    );
}

#[test]
fn a_late_packet_is_not_lost_and_its_retransmission_was_needless() {
    let mut before = with_unseen_number(2, &[0, 1, 2, 4]);
    assert_eq!(before.see(112.0, SERVER, 3, piece(1)).flags, AnalysisFlags::OUT_OF_ORDER);
    assert_eq!(before.see(113.0, SERVER, 3, piece(1)).flags, AnalysisFlags::DUPLICATED);
    before.see(122.0, CLIENT, 3, ack(0..=4));
    assert_eq!(before.losses(), [0, 0, 0]);

    let mut after = Capture::in_mid_path();
    after.see(100.0, SERVER, 2, piece(0));
    after.see(100.0, SERVER, 3, piece(1));
    after.see(110.0, CLIENT, 2, ack([0, 1, 3]));
    after.see(140.0, SERVER, 4, piece(0));
    after.see(150.0, CLIENT, 3, ack(0..=4));
    let stats = after.finish().0.stats;
    assert_eq!([stats.lost_at_most(), stats.reordered_after.count, stats.spurious.count], [0, 1, 1]);
}

#[test]
fn a_retransmission_that_is_lost_unseen_counts_too() {
    let mut capture = with_unseen_number(2, &[0, 1, 2, 4]);
    capture.see(142.0, SERVER, 6, piece(3));
    capture.see(152.0, CLIENT, 3, ack([0, 1, 2, 4, 6]));
    capture.see(182.0, SERVER, 7, piece(1));
    assert_eq!(capture.losses(), [2, 0, 1]);
}

#[test]
fn a_last_packet_whose_probe_drew_no_ack_of_it_was_lost() {
    let with_last_word_at = |ms: f64| {
        let mut capture = Capture::in_mid_path();
        capture.see(100.0, SERVER, 2, piece(0));
        capture.see(200.0, SERVER, 3, piece(0));
        capture.see(ms, CLIENT, 2, ping());
        capture.losses()
    };
    assert_eq!(with_last_word_at(211.0), [0, 1, 1]);
    // The client spoke before the probe can have reached it.
    assert_eq!(with_last_word_at(201.0), [0, 0, 1]);
}

#[test]
fn a_late_packet_clears_the_skipped_number_that_its_hole_was_put_down_to() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, SERVER, 2, piece(0));
    // Number 3 or 5 has the second piece, and the other is skipped.
    for (number, payload) in [(4, ping()), (6, piece(2))] {
        capture.see(101.0, SERVER, number, payload);
    }
    for late in [3, 5] {
        let mut capture = Capture { path: capture.path.clone(), ..Capture::new() };
        capture.see(102.0, SERVER, late, piece(1));
        capture.see(112.0, CLIENT, 2, ack([0, 1, 2, late, 4, 6]));
        assert_eq!(capture.losses(), [0, 0, 0], "{late}");
    }
}

#[test]
fn numbers_that_leave_no_hole_are_lost_as_far_as_the_sender_sends_packets_without_data() {
    // Of 200 packets, the path drops 20 with data. Three more numbers are unseen.
    let losses = |is_bare: fn(usize) -> bool| {
        let mut capture = Capture::in_mid_path();
        let (mut pieces, mut arrived) = (0.., vec![0, 1]);
        for number in 2..=202 {
            let is_unused = [55, 105, 155].contains(&number);
            let payload = if is_unused || is_bare(number) { ping() } else { piece(pieces.next().unwrap()) };
            if !is_unused && number % 10 != 0 {
                capture.see(100.0, SERVER, number, payload);
                arrived.push(number);
            }
        }
        capture.see(110.0, CLIENT, 2, ack(arrived));
        capture.losses()[0]
    };
    assert_eq!(losses(|number| number % 10 == 7), 23);
    assert!(losses(|_| false).abs_diff(20) <= 1);
}

#[test]
fn the_first_round_trip_is_a_sample_even_if_its_shorter_leg_comes_last() {
    let mut capture = Capture::new();
    capture.see(0.0, CLIENT, 0, ping());
    capture.see(20.0, SERVER, 0, ack([0]));
    assert_eq!(capture.see(21.0, CLIENT, 1, ack([0])).round_trip, Some(TimeDelta::millis(21)));
}

#[test]
fn a_pause_of_the_capture_is_no_loss_even_if_the_acks_have_moved_on() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, SERVER, 2, piece(0));
    capture.see(900.0, SERVER, 500, piece(498));
    capture.see(910.0, CLIENT, 250, ack(480..=500));
    assert_eq!(capture.losses(), [0, 0, 0]);
}

#[test]
fn a_probe_of_the_mtu_that_is_too_large_is_no_loss() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, SERVER, 2, [ping(), vec![0; 1450]].concat());
    capture.see(100.0, SERVER, 3, piece(0));
    capture.see(110.0, CLIENT, 2, ack([0, 1, 3]));
    assert_eq!(capture.losses(), [0, 0, 0]);
}

#[test]
fn probes_that_draw_no_ack_are_a_silence_and_no_count_of_losses() {
    let mut capture = Capture::in_mid_path();
    for (number, ms) in [(2, 100.0), (3, 200.0), (4, 400.0), (5, 800.0)] {
        capture.see(ms, SERVER, number, piece(0));
    }
    let (server, _) = capture.finish();
    assert_eq!([server.stats.lost_at_most(), server.stats.unanswered_timeouts], [0, 3]);
    assert!(!server.silence.unwrap().is_after_work);
}

#[test]
fn a_turn_runs_from_a_request_to_its_answer_and_control_streams_are_no_answer() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, CLIENT, 2, stream(0, 0, 50));
    capture.see(130.0, SERVER, 2, stream(3, 0, 10));
    capture.see(630.0, SERVER, 3, stream(0, 0, 50));
    let (_, figures) = capture.finish();
    let turns = figures.turns.summary(CLIENT, |host| figures.legs[host], TimeDelta(1)).unwrap();
    assert_eq!((turns.count, turns.server.max), (1, Some(TimeDelta::millis(500))));
}

#[test]
fn a_lost_request_or_answer_is_not_the_servers_time() {
    let mut capture = Capture::in_mid_path();
    capture.see(100.0, CLIENT, 2, stream(0, 0, 50));
    capture.see(400.0, CLIENT, 3, stream(0, 0, 50));
    capture.see(435.0, SERVER, 2, stream(0, 0, 50));
    capture.see(500.0, CLIENT, 4, stream(4, 0, 50));
    capture.see(900.0, SERVER, 4, stream(4, 0, 50));
    let (_, figures) = capture.finish();
    let turns = figures.turns.summary(CLIENT, |host| figures.legs[host], TimeDelta(1)).unwrap();
    assert_eq!((turns.count, turns.server.max), (2, Some(TimeDelta::millis(5))));
}

/// A download with a sender like RFC 9002's, which skips numbers as quinn does. Times are in milliseconds.
#[derive(Clone, Copy)]
struct Download {
    seed: u64,
    loss: f64,
    /// The time that the bottleneck takes for one packet.
    packet_ms: f64,
    /// The application has a piece ready this often.
    write_ms: f64,
    /// The most packets in flight, as the size of the bottleneck's queue would have it.
    max_window: f64,
}

const ONE_WAY_MS: f64 = 20.0;
const PIECES: usize = 1500;
const CLEAR_PATH: Download = Download { seed: 1, loss: 0.0, packet_ms: 0.01, write_ms: 0.0, max_window: 1e9 };

/// What each end's capture saw, and how many of the server's packets the path dropped.
fn simulate(download: Download) -> (Pair<Capture>, u64) {
    const TICK_MS: f64 = 0.01;
    let mut random = fastrand::Rng::with_seed(download.seed);
    let mut captures = Pair([Capture::new(), Capture::new()]);
    let mut to_client: VecDeque<(f64, usize, Vec<u8>)> = VecDeque::new();
    let mut to_server: VecDeque<(f64, usize, Vec<usize>)> = VecDeque::from([(ONE_WAY_MS, 0, Vec::new())]);
    captures[CLIENT].see(0.0, CLIENT, 0, ping());
    let mut in_flight: BTreeMap<usize, usize> = BTreeMap::new();
    let mut to_resend = VecDeque::new();
    let mut received = Vec::new();
    let mut last_from_client = None;
    let (mut number, mut next_piece, mut next_skip, mut dropped) = (0, 0, 40, 0);
    let (mut window, mut threshold, mut recovery_end, mut link_free) = (10.0_f64, f64::MAX, 0, 0.0_f64);
    let mut now = 0.0;
    while !to_client.is_empty() || !to_server.is_empty() || next_piece < PIECES {
        now += TICK_MS;
        while let Some((_, own, acked)) = to_server.pop_front_if(|(due, ..)| *due <= now) {
            let frames = if acked.is_empty() { ping() } else { ack(acked.iter().copied()) };
            captures[SERVER].see(now, CLIENT, own, frames);
            last_from_client = Some((own, now));
            let Some(&largest) = acked.last() else { continue };
            in_flight.remove(&largest);
            window = download.max_window.min(window + if window < threshold { 1.0 } else { 1.0 / window });
            for (lost, index) in in_flight.extract_if(..largest, |_, _| true) {
                to_resend.push_back(index);
                if lost >= recovery_end {
                    (window, threshold, recovery_end) = ((window / 2.0).max(4.0), window / 2.0, number);
                }
            }
        }
        while let Some((from_client, arrived)) = last_from_client
            && (in_flight.len() as f64) < window
            && let Some(index) = to_resend.pop_front().or_else(|| {
                let is_ready = next_piece < PIECES && next_piece as f64 * download.write_ms <= now;
                next_piece += usize::from(is_ready);
                is_ready.then(|| next_piece - 1)
            })
        {
            if number == next_skip {
                (number, next_skip) = (number + 1, next_skip * 2);
            }
            let payload = [delayed_ack(0..=from_client, (now - arrived) as usize), piece(index)].concat();
            captures[SERVER].see(now, SERVER, number, payload.clone());
            in_flight.insert(number, index);
            // The sender has no timer, so the path spares a packet that nothing might follow.
            let is_last = in_flight.len() as f64 >= window || next_piece == PIECES;
            if !is_last && random.f64() < download.loss {
                dropped += 1;
            } else {
                link_free = link_free.max(now) + download.packet_ms;
                to_client.push_back((link_free + ONE_WAY_MS, number, payload));
            }
            number += 1;
        }
        while let Some((_, arrived, payload)) = to_client.pop_front_if(|(due, ..)| *due <= now) {
            captures[CLIENT].see(now, SERVER, arrived, payload);
            received.push(arrived);
            let latest = received[received.len().saturating_sub(40)..].to_vec();
            captures[CLIENT].see(now + TICK_MS / 2.0, CLIENT, received.len(), ack(latest.iter().copied()));
            to_server.push_back((now + ONE_WAY_MS, received.len(), latest));
        }
    }
    (captures, dropped)
}

#[test]
fn losses_are_counted_alike_from_both_ends_among_skipped_numbers() {
    for (seed, loss) in [(1, 0.0), (2, 0.005), (3, 0.02), (4, 0.1)] {
        let (captures, dropped) = simulate(Download { seed, loss, ..CLEAR_PATH });
        let [at_client, at_server] = captures.0.map(Capture::losses);
        assert!(at_client[0].abs_diff(dropped) <= (dropped / 20).max(1), "{at_client:?} of {dropped}");
        assert_eq!(at_client[1], 0);
        assert_eq!(at_server, [0, dropped, dropped]);
    }
}

#[test]
fn the_limit_is_the_same_from_both_ends() {
    let downloads = [
        (CLEAR_PATH, Limit::SlowStart),
        (Download { loss: 0.02, ..CLEAR_PATH }, Limit::Loss),
        (Download { packet_ms: 1.0, max_window: 120.0, ..CLEAR_PATH }, Limit::Link),
        (Download { write_ms: 2.0, ..CLEAR_PATH }, Limit::Sender),
    ];
    for (download, expected) in downloads {
        for capture in simulate(download).0.0 {
            let (verdict, _) = capture.finish().0.largest.bulk.unwrap();
            assert_eq!(verdict.limits.main(), expected);
        }
    }
}
