//! Tells the drops that were not the path's doing from those that were.
//!
//! To a sender every drop looks the same. What differs is where and when it happened:
//!
//! | The segment | Likely cause |
//! | --- | --- |
//! | Reached a server that had sent only its SYN-ACK | A full accept queue |
//! | Reached the capturing host, whose TCP never saw it | That host's firewall |
//! | Was the first after a long idle time, and nothing ever answered it | A middlebox that forgot the connection |
//! | Was the first large one | A path MTU black hole |
//!
//! This file gathers what one connection shows. The rules in `findings` hold that against other connections.

use super::Connection;
use crate::base::units::{FrameNo, Moment, TimeDelta, Timestamp};
use crate::flow::{EventCount, Side, TimeSpan};
use crate::tcp::loss::{Drops, MIN_RTO};
use crate::tcp::{BlackHole, RecoveryStats};

/// A path seldom drops this many of a client's packets in a row while it loses nothing else.
const MIN_IGNORED_PACKETS: u64 = 3;
/// One unanswered segment may be chance. This many in a row point to a host that drops them on purpose.
const MIN_DROPS_TO_DOUBT_PATH: u64 = 2;
/// What a program sends as it closes is no longer than this: a TLS alert, perhaps after HTTP/2's GOAWAY.
const MAX_FAREWELL_BYTES: i64 = 128;
/// A client that closes sooner than this, as a health check does, was not waiting for the server to speak.
const MIN_WAIT_FOR_GREETING: TimeDelta = TimeDelta::secs(2);
/// The room that the timestamps option takes in each segment.
const TIMESTAMPS_BYTES: u32 = 12;

/// When the capture's view of a connection ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EndTimes {
    /// The connection's last packet.
    pub last_packet: Timestamp,
    /// The end of the capture, or of the wait for a further packet.
    pub capture_end: Timestamp,
}

/// What a direction shows of why its segments were dropped.
#[derive(Clone, Debug, Default)]
pub(crate) struct DropCauses {
    /// Present if the direction is a client's, and had no drops but those before the server took the connection up.
    pub opening: Option<StalledOpening>,
    /// The segments that reached the capturing host and not its TCP. They are not counted as lost.
    pub by_capture_host: Option<Drops>,
    /// The last of those were never acknowledged.
    pub is_cut_off_by_host: bool,
    /// Present if the sender's last retransmissions drew no ACK.
    pub silence: Option<Silence>,
    /// The evidence that the path drops large packets.
    pub black_hole: Option<BlackHole>,
    /// From the first drop to the last, whatever caused them.
    pub span: Option<TimeSpan>,
}

/// A connection that the client took to be open, while the server did not.
#[derive(Clone, Debug)]
pub(crate) struct StalledOpening {
    /// The client's data that went unacknowledged.
    pub data: Drops,
    /// The SYN-ACKs that the server repeated after the client's ACK.
    pub repeated_syn_acks: EventCount,
    /// The client gave up without any data, and had to repeat its FIN in this frame.
    pub repeated_fin: Option<FrameNo>,
    /// The time for which the client waited.
    pub span: TimeSpan,
    /// The server took the connection up in the end.
    pub was_accepted: bool,
    /// This connection alone shows that the server ignored the client, as it does while its accept queue is full.
    /// The data is then not counted as lost.
    pub is_proven: bool,
}

/// Retransmissions after which the receiver was never heard from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Silence {
    /// From the first transmission of the data to the sender's last.
    pub span: TimeSpan,
    /// How long the receiver had been silent when the data was first sent; `None` if it has spoken since, or never.
    pub idle_before: Option<TimeDelta>,
    /// The connection's work was done, so the receiver had every right to be gone.
    pub is_after_work: bool,
}

impl Connection {
    /// Whether the checksums of `side`'s data are worth verifying, because the capturing host seems to drop it.
    #[inline]
    pub(crate) fn needs_checksums_verified(&self, side: Side) -> bool {
        self.senders[side].loss().is_some_and(|loss| loss.has_loss_after_capture_point())
            && !self.has_damaged_data[side]
            && self.path.is_adjacent(!side)
    }

    /// Notes data with a wrong checksum. The receiver drops that, and the fault is the path's.
    pub(crate) fn on_damaged_data(&mut self, from: Side) {
        self.has_damaged_data[from] = true;
    }

    /// What caused the drops of `side`'s data; `None` if there was no sign of any.
    ///
    /// Those that were not the network's doing are taken out of `stats`, which is [`Connection::recovery_stats`].
    pub(crate) fn sort_drops(
        &self,
        side: Side,
        stats: Option<&mut RecoveryStats>,
        times: EndTimes,
        ends_at_capture_host: bool,
    ) -> Option<DropCauses> {
        let sender = &self.senders[side];
        let (Some(loss), Some(stats)) = (sender.loss(), stats) else {
            let opening = self.stalled_opening(side, Drops::default(), &RecoveryStats::default())?;
            return Some(DropCauses { opening: Some(opening), ..DropCauses::default() });
        };
        let mut causes = DropCauses {
            opening: self.stalled_opening(side, loss.drops_in_opening(), stats),
            by_capture_host: None,
            is_cut_off_by_host: false,
            silence: self.silence(side, stats),
            black_hole: self.black_hole(side, times),
            span: loss.loss_span(sender.scoreboard()),
        };
        if let Some(opening) = &causes.opening {
            let was_syn_repeated = self.handshake.syn_moments(side).count() > 1;
            if opening.is_proven || ends_at_capture_host {
                stats.remove(&opening.data);
            } else if was_syn_repeated || opening.repeated_syn_acks.count > 0 {
                // The handshake was held up too, which a full queue explains at least as well as the path does.
                stats.undecide(&opening.data);
            }
        } else if ends_at_capture_host && !self.has_damaged_data[side] {
            let drops = loss.drops_after_capture_point();
            let is_after_work = causes.silence.is_some_and(|silence| silence.is_after_work);
            // A capture that was filtered down to data would not show that the host acknowledged them.
            let went_unanswered =
                drops.longest_run >= MIN_DROPS_TO_DOUBT_PATH && !is_after_work && self.has_any_bare_ack();
            if went_unanswered || exceed_errors_of_count(&drops, stats) {
                stats.remove(&drops);
                causes.is_cut_off_by_host = went_unanswered && sender.snd_una() < Some(drops.end);
                causes.by_capture_host = Some(drops);
            }
        }
        Some(causes)
    }

    /// The wait for the server to take the connection up, if `side` is the client and nothing else was dropped.
    fn stalled_opening(&self, side: Side, data: Drops, stats: &RecoveryStats) -> Option<StalledOpening> {
        let was_data_dropped = data.proven() > 0 || data.longest_run >= MIN_DROPS_TO_DOUBT_PATH;
        if self.handshake.client() != Some(side) || (!was_data_dropped && self.half_open.is_none()) {
            return None;
        }
        let server = &self.senders[!side];
        if stats.lost_at_most() > data.segments.count || server.lost_at_most() > 0 {
            return None;
        }
        let was_accepted = !self.is_server_unheard(!side);
        let mut span = data.span;
        let mut repeated_syn_acks = EventCount::default();
        if let Some(half_open) = &self.half_open {
            if let Some(fin) = half_open.repeated_fin
                && (half_open.repeated_syn_acks.count == 0 || server.first_data_time().is_none())
            {
                return self.abandoned_opening(side, fin);
            }
            repeated_syn_acks = half_open.repeated_syn_acks.clone();
            // With TCP_DEFER_ACCEPT, a server rightly ignores the ACK until the client sends data. So the ACK held
            // something up only if the server was to speak first.
            let client_first_data = self.senders[side].first_data_time();
            if let Some(greeting) = server.first_data_time()
                && client_first_data.is_none_or(|request| greeting < request)
            {
                TimeSpan::new(self.handshake.completed()?.time, half_open.last_syn_ack).add_to(&mut span);
            }
        }
        let was_syn_ack_repeated = repeated_syn_acks.count > 0;
        let is_proven = if self.path.is_adjacent(!side) {
            was_syn_ack_repeated || (was_accepted && data.longest_run >= MIN_IGNORED_PACKETS)
        } else {
            // A firewall that saw only one direction also passes the SYN and nothing after it, but never relents.
            let ignored_packets = repeated_syn_acks.count + data.longest_run;
            was_syn_ack_repeated && was_accepted && ignored_packets >= MIN_IGNORED_PACKETS
        };
        Some(StalledOpening {
            data,
            repeated_syn_acks,
            repeated_fin: None,
            span: span?,
            was_accepted,
            is_proven,
        })
    }

    /// The wait of a `client` that sent no data and gave up, and whose FIN the server then ignored.
    ///
    /// A server that uses SYN cookies keeps no state and repeats nothing, so this is all that shows of a client which
    /// waits for it to speak first. Further from the server, a spare connection whose FIN was lost looks the same.
    fn abandoned_opening(&self, client: Side, repeated_fin: Moment) -> Option<StalledOpening> {
        let span = TimeSpan::new(self.handshake.completed()?.time, repeated_fin.time);
        (self.path.is_adjacent(!client) && span.length() >= MIN_WAIT_FOR_GREETING).then(|| StalledOpening {
            data: Drops::default(),
            repeated_syn_acks: EventCount::default(),
            repeated_fin: Some(repeated_fin.frame),
            span,
            was_accepted: false,
            is_proven: false,
        })
    }

    fn silence(&self, side: Side, stats: &RecoveryStats) -> Option<Silence> {
        if stats.unanswered_timeouts == 0 {
            return None;
        }
        let sender = &self.senders[side];
        let receiver = &self.senders[!side];
        let scoreboard = sender.scoreboard();
        let first_sends = scoreboard.unacked_span()?;
        let last_heard = receiver.last_packet_time();
        let idle_before =
            last_heard.map(|heard| first_sends.first - heard).filter(|&idle| idle > TimeDelta::ZERO);

        let unacked_from = scoreboard.unacked_from().max(scoreboard.first_seen().unwrap_or(0));
        let is_small = sender.snd_max() - unacked_from <= MAX_FAREWELL_BYTES;
        let is_first_data = unacked_from <= 1 && !scoreboard.is_start_tentative();
        // A FIN that comes much later is a program that has given up on its data.
        let is_closing = sender.fin().is_some() && first_sends.length() < MIN_RTO;
        let is_farewell = is_small && is_closing && !is_first_data;
        // A client may close its half at once, and still wait for the whole answer.
        let had_receiver_closed = receiver.fin().is_some()
            && !is_first_data
            && last_heard.is_some_and(|heard| heard - first_sends.first < MIN_RTO);
        Some(Silence {
            span: TimeSpan::new(first_sends.first, sender.last_data()?.time),
            idle_before,
            is_after_work: is_farewell || had_receiver_closed || self.has_sent_reset[!side],
        })
    }

    /// When `side`'s segments were stuck in a black hole that lies before the capture point.
    pub(crate) fn stuck_out_of_sight(&self, side: Side) -> Option<TimeSpan> {
        self.senders[side].loss()?.stuck_out_of_sight()
    }

    /// The evidence that the path drops `side`'s large packets.
    fn black_hole(&self, side: Side, times: EndTimes) -> Option<BlackHole> {
        let sender = &self.senders[side];
        let receiver = &self.senders[!side];
        // Beyond a black hole there may be no data to take the MSS from.
        let offered = self.handshake.offered_mss(side);
        let by_offers = offered.own.into_iter().chain(offered.peer).min();
        let by_offers = by_offers.map(|mss| u32::from(mss).saturating_sub(TIMESTAMPS_BYTES).max(1));
        let mss = sender.mss().or(by_offers).unwrap_or(sender.effective_mss());
        let largest_len = sender.payload_range().map_or(0, |payloads| payloads.max);
        let last_ack = receiver.last_packet_time();
        // A receiver that has closed the connection waits no longer.
        let has_given_up = receiver.fin().is_some() || self.is_reset;
        let end = if has_given_up { times.last_packet } else { times.capture_end };
        sender.loss()?.black_hole(sender.scoreboard(), mss, largest_len, last_ack, end)
    }
}

/// Whether `drops`, which reached the capturing host, are more than the errors of the count.
fn exceed_errors_of_count(drops: &Drops, stats: &RecoveryStats) -> bool {
    // A receiver's TCP itself discards a segment that was overtaken and has an old timestamp (RFC 7323 section 5).
    let may_be_overtaken = drops.proven() <= stats.out_of_order.count;
    let are_few_among_losses = stats.lost_before.count > 0 && drops.proven() <= stats.tolerated_error();
    !may_be_overtaken && !are_few_among_losses
}
