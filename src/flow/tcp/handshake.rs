//! The three-way handshake: who opened, what each side offered, and how long each step took.

use crate::decode::tcp::{Flags, Tcp};
use crate::flow::{Pair, Side};
use crate::units::{Moment, Span};

/// Linux gives up after seven SYNs.
const MAX_KEPT_TRIES: usize = 16;

/// The options of a side's SYN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offer {
    pub mss: Option<u16>,
    pub window_shift: Option<u8>,
    pub sack: bool,
    pub timestamps: bool,
    /// A snap length hid some of them.
    pub cut: bool,
}

/// A SYN or SYN-ACK, and its timestamp value.
type Try = (Moment, Option<u32>);

#[derive(Clone, Debug, Default)]
pub struct Handshake {
    pub client: Option<Side>,
    pub offers: Pair<Option<Offer>>,
    first: Pair<Option<Try>>,
    retries: Pair<Vec<Try>>,
    /// The SYN that was answered, and the time to the answer.
    pub answered: Option<Answer>,
    /// The client's ACK.
    pub completed: Option<Moment>,
    pub refused: Option<Moment>,
    /// From the answered SYN to the client's ACK, without any wait for a resent SYN-ACK.
    pub rtt: Option<Span>,
}

#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub to: Moment,
    pub after: Span,
    /// No other try could be the one answered (Karn's rule).
    pub is_certain: bool,
}

/// What a segment measured as part of the handshake.
#[derive(Default)]
pub struct Step {
    /// The time of the leg to this segment's sender.
    pub leg: Option<Answer>,
    pub round_trip: Option<Span>,
}

impl Handshake {
    pub fn tries(&self, side: Side) -> impl Iterator<Item = Moment> + Clone {
        self.first[side].iter().chain(&self.retries[side]).map(|(at, _)| *at)
    }

    pub fn first_syn(&self) -> Option<Moment> {
        self.tries(self.client?).next()
    }

    pub fn is_settled(&self) -> bool {
        self.completed.is_some() || self.client.is_none()
    }

    /// The try of `side` that a reply answers: the one whose timestamp it echoes, or else the last.
    fn answer(&self, side: Side, reply: &Tcp, at: Moment) -> Option<Answer> {
        let tries = self.first[side].iter().chain(&self.retries[side]);
        let echo = reply.options.stamps.map(|stamps| stamps.echo);
        let mut echoed = tries.clone().filter(|(_, value)| echo.is_some() && *value == echo);
        let (to, is_certain) = match (echoed.next(), echoed.next()) {
            (Some((only, _)), None) => (*only, true),
            _ => (tries.last()?.0, self.retries[side].is_empty()),
        };
        Some(Answer { to, after: at.time - to.time, is_certain }).filter(|answer| answer.after >= Span::ZERO)
    }

    /// Returns whether this side had sent a SYN before.
    pub fn note_syn(&mut self, from: Side, tcp: &Tcp, at: Moment) -> (bool, Step) {
        let options = &tcp.options;
        self.offers[from] = Some(Offer {
            mss: options.mss.filter(|&mss| mss > 0),
            window_shift: options.window_shift,
            sack: options.sack_permitted,
            timestamps: options.stamps.is_some(),
            cut: options.cut,
        });
        let (this_try, is_retry) =
            ((at, options.stamps.map(|stamps| stamps.value)), self.first[from].is_some());
        if !is_retry {
            self.first[from] = Some(this_try);
        } else if self.completed.is_none() && self.retries[from].len() < MAX_KEPT_TRIES {
            self.retries[from].push(this_try);
        }
        let is_reply = tcp.has(Flags::ACK);
        let client = *self.client.get_or_insert(if is_reply { !from } else { from });
        let mut step = Step::default();
        if is_reply && from != client && !is_retry {
            (self.answered, self.refused) = (self.answer(client, tcp, at), None);
            step.leg = self.answered;
        }
        (is_retry, step)
    }

    pub fn note_reset(&mut self, from: Side, at: Moment) {
        if self.client == Some(!from) && self.first[from].is_none() && self.completed.is_none() {
            self.refused.get_or_insert(at);
        }
    }

    /// `acks_only_syn`: the server has sent nothing else yet. `follows_gap`: earlier segments of the client's are missing.
    pub fn note_ack(
        &mut self,
        from: Side,
        tcp: &Tcp,
        acks_only_syn: bool,
        follows_gap: bool,
        at: Moment,
    ) -> Step {
        if self.client != Some(from) {
            return Step::default();
        }
        self.completed = Some(at);
        let leg = self.answer(!from, tcp, at);
        // After a gap this may have been sent long after the real ACK, unless it came too soon for that to matter.
        let is_prompt = leg.zip(self.answered).is_some_and(|(back, out)| back.after * 8 < out.after);
        if !acks_only_syn || (follows_gap && !is_prompt) {
            return Step::default();
        }
        let whole = match (self.answered, leg) {
            (Some(out), Some(back)) => Some((out.after + back.after, out.is_certain && back.is_certain)),
            // Where only the client's half is visible, its ACK still comes one round trip after its SYN.
            _ if self.first[!from].is_none() => {
                self.tries(from).last().map(|syn| (at.time - syn.time, self.retries[from].is_empty()))
            }
            _ => None,
        };
        let whole = whole.filter(|(rtt, _)| *rtt >= Span::ZERO);
        self.rtt = whole.map(|(rtt, _)| rtt);
        Step { leg, round_trip: whole.filter(|(_, is_certain)| *is_certain).map(|(rtt, _)| rtt) }
    }

    /// The shift of the windows that `side` advertises; both sides must offer one (RFC 7323 section 2.2).
    #[inline]
    pub fn window_shift(&self, side: Side) -> Option<u8> {
        let declined =
            |offer: &Option<Offer>| offer.is_some_and(|offer| offer.window_shift.is_none() && !offer.cut);
        if self.offers.0.iter().any(declined) { Some(0) } else { self.offers[side]?.window_shift }
    }

    /// Whether both sides offered an option; unknown unless the SYN-ACK was seen.
    pub fn agreed(&self, option: fn(&Offer) -> bool) -> Option<bool> {
        let reply = self.offers[!self.client?]?;
        Some(option(&reply)).filter(|&agreed| agreed || !reply.cut)
    }
}
