//! Findings about data on its way: loss, order, queues, windows and stalls.

use super::{Case, Findings, Kind, Severity};
use crate::decode::icmp::Meaning;
use crate::flow::tcp::{Events, Trouble};
use crate::metrics::Limit;
use crate::metrics::flow::{Direction, Endpoint, FlowRecord};
use crate::text::{bytes, count, counted, duration, percent, rate};
use crate::units::{FrameNo, Span};

/// A queue shorter than this goes unnoticed by people, however short the path.
const NOTICEABLE_QUEUE: Span = Span::millis(20);

/// A sender learns of a smaller MTU after its first flight (RFC 6928).
const INITIAL_WINDOW: u64 = 10;

fn times(count: u64) -> String {
    if count == 1 { "once".to_owned() } else { counted(count, "time") }
}

/// One direction of a flow.
#[derive(Clone, Copy)]
struct Stream<'a> {
    flow: &'a FlowRecord,
    direction: &'a Direction,
    from: &'a Endpoint,
    to: &'a Endpoint,
}

impl Stream<'_> {
    fn case<'f>(&self, kind: Kind, cost: Option<Span>, size: u64, frames: &'f [FrameNo]) -> Case<'f> {
        Case {
            server: Some(self.flow.server.ip),
            flow: Some(self.flow.id),
            cost,
            size,
            ..Case::new(kind, frames)
        }
    }

    fn route(&self) -> String {
        format!("from {} to {} (flow {})", self.from, self.to, self.flow.id)
    }

    fn time_under(&self, limit: Limit) -> Option<Span> {
        self.direction.bulk.as_ref().map(|bulk| bulk.limits.time(limit))
    }

    /// The time that the transfer spent under `limit` beyond what the bottleneck would have needed.
    fn time_lost_to(&self, limit: Limit) -> Option<Span> {
        let used = self.direction.goodput_bps? as f64 / self.direction.bulk.as_ref()?.bottleneck_bps? as f64;
        Some(Span::from_secs_f64(self.time_under(limit)?.as_secs() * (1.0 - used).max(0.0)))
    }
}

impl Findings {
    pub(super) fn examine_transfers(&mut self, flow: &FlowRecord) {
        for (direction, from, to) in flow.directions() {
            let stream = Stream { flow, direction, from, to };
            if let Some(trouble) = &direction.trouble {
                if !self.examine_black_hole(stream) {
                    self.examine_loss(stream, trouble);
                }
                self.examine_order(stream, trouble);
                self.examine_stalls(stream, trouble);
            }
            self.examine_limits(stream);
        }
    }

    fn examine_black_hole(&mut self, stream: Stream) -> bool {
        let stuck = stream.direction.evidence.as_ref().and_then(|evidence| evidence.black_hole.as_ref());
        let Some(stuck) = stuck
            .filter(|_| stream.flow.directions().iter().all(|(direction, ..)| direction.volume.packets > 0))
        else {
            return false;
        };
        let error = stream.flow.events.as_ref().and_then(|events| events.icmp_error);
        let told = error.filter(|error| matches!(error.meaning, Meaning::TooBig { .. }));
        self.add(stream.case(Kind::MtuBlackHole, Some(stuck.waited), 0, &stuck.frames), || {
            let outcome = match (stuck.passed_at, told) {
                (Some(size), _) => format!("It got through only when cut to {size} bytes, so the path drops large packets"),
                (None, Some(error)) => format!("{} said that it was too big, and the sender did not act on it", error.from),
                (None, None) => "Small packets had passed, so the path probably drops large ones without saying so; a path that failed at that moment would look the same".to_owned(),
            };
            let what = if stuck.frames.len() > 1 { "was sent again and again with no ACK" } else { "stayed missing, though a later one came," };
            let text = format!("A {}-byte segment {} {what} for {}. {outcome}.", stuck.len, stream.route(), duration(stuck.waited));
            (text, "Let ICMP \"too big\" errors through, or clamp the MSS at the tunnel. `ping -M do -s 1472` tests the path.")
        });
        true
    }

    fn examine_loss(&mut self, stream: Stream, trouble: &Trouble) {
        let (before, after) = (trouble.lost_before.count, trouble.lost_after.count);
        if before + after == 0 {
            return;
        }
        let (flow, direction) = (stream.flow, stream.direction);
        let frames = [&trouble.lost_before.frames[..], &trouble.lost_after.frames].concat();
        let cost = stream.time_lost_to(Limit::Loss).unwrap_or_default().max(trouble.recovery);
        let is_link_full = direction.limited_by == Some(Limit::Link);
        let severity = if is_link_full && trouble.timeouts == 0 { Severity::Note } else { Severity::Warning };
        // A full link is busy with other data while a resend is on its way.
        let cost = (severity == Severity::Warning && cost > Span::ZERO).then_some(cost);
        let (unanswered, silence) = trouble.unanswered;
        if unanswered >= 2 && silence * 2 > trouble.recovery {
            return self.add(Case { severity: Severity::Error, ..stream.case(Kind::PacketLoss, Some(silence), unanswered, &frames) }, || {
                let text = format!("Data {} drew no ACK for {}, through {}. The capture cannot show whether the data or the ACKs were dropped, or the receiver went away.", stream.route(), duration(silence), counted(unanswered, "resend"));
                (text, "Capture at the receiver too, and check that it is up.")
            });
        }
        let error = flow.events.as_ref().and_then(|events| events.icmp_error);
        if let Some((Meaning::TooBig { mtu }, router)) =
            error.filter(|_| trouble.timeouts == 0).map(|error| (error.meaning, error.from))
            && before + after <= INITIAL_WINDOW
        {
            return self.add(Case { severity: Severity::Note, ..stream.case(Kind::PacketLoss, Some(trouble.recovery), 0, &frames) }, || {
                let text = format!("{router} dropped {} {} as too big for its MTU of {mtu}, and said so. The sender cut them down.", counted(before + after, "segment"), stream.route());
                (text, "Nothing is needed: this is path MTU discovery at work.")
            });
        }
        self.add(Case { severity, ..stream.case(Kind::PacketLoss, cost, before + after, &frames) }, || {
            let place = match (before, after) {
                (_, 0) => "between the sender and the capture point".to_owned(),
                (0, _) => "between the capture point and the receiver".to_owned(),
                _ => format!("({} before the capture point, {} after it)", count(before), count(after)),
            };
            let timeouts = if trouble.timeouts > 0 { format!(", with {} after a timeout", counted(trouble.timeouts, "resend")) } else { String::new() };
            let wait = match trouble.retransmissions {
                0 => "No resend is in the capture".to_owned(),
                _ if trouble.recovery == Span::ZERO => "The capture does not show how long the stream waited".to_owned(),
                _ => format!("The stream waited {} for resends{timeouts}", duration(trouble.recovery)),
            };
            let (effect, advice) = match (direction.limited_by, direction.goodput_bps) {
                (Some(Limit::Link), _) => (" The link stayed full, so these drops cost little.".to_owned(), "A full queue drops packets by design. Only a faster link would speed this up."),
                (Some(Limit::Loss), Some(goodput)) => (format!(" Loss held the transfer to {}.", rate(goodput as f64)), "Find the lossy hop (mtr, interface error counters), or try BBR, which tolerates random loss."),
                _ => (String::new(), "Capture at both ends and run `wirelab compare` to confirm where packets go missing."),
            };
            let (sent, share) = (counted(direction.wire_segments + before, "segment"), percent(direction.loss_share().unwrap_or(0.0)));
            let text = format!("The network dropped {} of {sent} ({share}) {} {place}. {wait}.{effect}", count(before + after), stream.route());
            (text, advice)
        });
    }

    fn examine_order(&mut self, stream: Stream, trouble: &Trouble) {
        let both = |seen: &Events, beyond: &Events| Events {
            count: seen.count + beyond.count,
            frames: [&seen.frames[..], &beyond.frames].concat(),
        };
        let (late, twice) = (
            both(&trouble.out_of_order, &trouble.reordered_beyond),
            both(&trouble.duplicated, &trouble.duplicated_beyond),
        );
        let needless = &trouble.needless;
        let source = |beyond: &Events| if beyond.count > 0 { ", as the receiver's SACKs show" } else { "" };
        let of_all = |events: u64| {
            format!("{} of {}", count(events), counted(stream.direction.volume.data_segments, "segment"))
        };
        if late.count > 0 {
            self.add(stream.case(Kind::Reordering, None, late.count, &late.frames), || {
                let text = format!(
                    "{} {} arrived after later ones{}. They were overtaken, not lost.",
                    of_all(late.count),
                    stream.route(),
                    source(&trouble.reordered_beyond)
                );
                (
                    text,
                    "Harmless unless it causes resends. Look for per-packet load balancing or bonded links.",
                )
            });
        }
        // A stray tail probe is routine.
        if needless.count >= 3 && needless.count * 100 >= stream.direction.volume.data_segments {
            self.add(stream.case(Kind::NeedlessResends, None, needless.count, &needless.frames), || {
                let text = format!(
                    "{} {} were resends of data that had arrived, so they are not counted as loss.",
                    of_all(needless.count),
                    stream.route()
                );
                (text, "Look for lost or late ACKs, reordering, or sudden jumps in delay.")
            });
        }
        if twice.count > 0 {
            self.add(stream.case(Kind::Duplication, None, twice.count, &twice.frames), || {
                let text = format!(
                    "{} {} arrived twice without being resent{}: the network made copies.",
                    of_all(twice.count),
                    stream.route(),
                    source(&trouble.duplicated_beyond)
                );
                (text, "Look for a bridging loop, broadcast bonding, or link-layer retries.")
            });
        }
    }

    fn examine_stalls(&mut self, stream: Stream, trouble: &Trouble) {
        let (closed, stalls, id) = (&trouble.zero_windows, &trouble.ack_stalls, stream.flow.id);
        if closed.count > 0 {
            self.add(stream.case(Kind::ZeroWindow, Some(trouble.zero_window_time), closed.count, &closed.frames), || {
                let (times, time) = (times(closed.count), duration(trouble.zero_window_time));
                let text = format!("{} closed its window {times} in flow {id}, which stopped {} for {time}. The receiving program was not reading; the network is not at fault.", stream.to, stream.from);
                (text, "Find what keeps the receiving program busy. A larger buffer only puts off the stall.")
            });
        }
        if stalls.count > 0 {
            self.add(stream.case(Kind::DelayedAckStall, Some(trouble.ack_stall_time), stalls.count, &stalls.frames), || {
                let (times, time) = (times(stalls.count), duration(trouble.ack_stall_time));
                let text = format!("{} held back a small write until {} sent a delayed ACK, {times} in flow {id}, which cost {time}. Nagle's algorithm and the ACK timer waited for each other.", stream.from, stream.to);
                (text, "Set TCP_NODELAY at the sender, or write each message in one call.")
            });
        }
    }

    fn examine_limits(&mut self, stream: Stream) {
        let (flow, direction) = (stream.flow, stream.direction);
        let (Some(base), Some(median), Some(goodput)) = (flow.rtt.min, flow.rtt.p50, direction.goodput_bps)
        else {
            return;
        };
        let queue = median - base;
        let has_closed = direction.trouble.as_ref().is_some_and(|trouble| trouble.zero_windows.count > 0);
        match direction.limited_by {
            Some(Limit::Link) if queue > base.max(NOTICEABLE_QUEUE) => {
                let frames: Vec<_> = flow.events.iter().filter_map(|events| events.slowest_ack).collect();
                self.add(stream.case(Kind::Bufferbloat, Some(queue), 0, &frames), || {
                    let (route, goodput, held) = (stream.route(), rate(goodput as f64), bytes((queue.as_secs() * goodput as f64 / 8.0) as u64));
                    let text = format!("The transfer {route} filled the link at {goodput}, and the RTT rose from {} to a median of {}. About {held} sat in a queue, delaying all else on that link.", duration(base), duration(median));
                    (text, "Use fq_codel or CAKE at the bottleneck, or BBR at the sender.")
                });
            }
            Some(Limit::Receiver)
                if !has_closed
                    && stream.time_under(Limit::Receiver) > Some(base.max(NOTICEABLE_QUEUE) * 5) =>
            {
                let (cost, frames) =
                    (stream.time_lost_to(Limit::Receiver), [flow.first_frame, flow.last_frame]);
                self.add(stream.case(Kind::SmallWindow, cost, 0, &frames), || {
                    let window = bytes(direction.sizes.and_then(|sizes| sizes.window_max).unwrap_or(0).into());
                    let text = format!("The receive window, at most {window}, held the transfer {} to {} at an RTT of {}.", stream.route(), rate(goodput as f64), duration(median));
                    (text, "Enlarge the receiver's buffer (net.ipv4.tcp_rmem, SO_RCVBUF), and check that window scaling is on.")
                });
            }
            _ => {}
        }
    }
}
