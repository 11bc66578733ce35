//! The queries of an SQL connection that await their answers, which come in order.
//!
//! Answers name no query, so they are paired by counting. Where the capture lacks bytes, ACK numbers show which
//! queries may have been answered in them. Those get the outcome `unknown`, and keep their wait if its end was seen.
//! A client that pipelines without a pause can fool this, until it next has no query open.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{ErrorClass, QueryError, RawQuery, Reporter, WireMessage};
use crate::base::limits::Cap;
use crate::base::units::{NOTICEABLE_DELAY, TimeDelta};
use crate::flow::Side;
use crate::flow::stream::Chunk;
use crate::proto::parser::Parsed;
use crate::proto::transaction::{OpenRequest, Outcome};
use crate::proto::{AppProtocol, Extent, Reply, StreamContext, Turn};

/// The most queries that may await their answers. Bulk loaders send tens of thousands before they read any.
pub(crate) const MAX_OPEN_QUERIES: usize = 65_536;
/// The command of a login. It leaves out the user's name, which is where people type a password by mistake.
pub(crate) const LOGIN: &str = "LOGIN";

/// A query or a login that awaits its answer. `S` is how far its protocol has come with it.
///
/// A login or an upload takes several rounds of request and answer, and a time budget has room for one wait. That is
/// the last round's, unless an earlier one was slow and longer. The rounds before it count as sending.
#[derive(Clone)]
pub(crate) struct OpenQuery<S> {
    pub state: S,
    /// `None` if the request was not captured.
    pub command: Option<Arc<str>>,
    pub error: Option<QueryError>,
    /// It is the protocol's housekeeping, and is reported only if it fails or is slow.
    pub is_housekeeping: bool,
    /// The server can send no more of the answer until the client has sent more.
    pub is_clients_turn: bool,
    /// All that the client has sent of it.
    sent: Extent,
    /// How much of the server's stream the client had received when it began.
    ack: Option<i64>,
    /// How much of the client's stream the server had received when it last answered.
    answer_ack: Option<i64>,
    /// The client has sent more since the server last did.
    is_new_round: bool,
    /// The capture lacks the bytes that would show which answer is its own.
    is_unpaired: bool,
    /// Some of the request could not be read, so it may be several requests, or none.
    is_unread: bool,
    /// Its `turn` is empty until an answer begins.
    raw: Box<RawQuery>,
}

impl<S> OpenQuery<S> {
    /// Adds more of the request.
    pub(crate) fn on_request(&mut self, extent: &Extent) {
        self.sent.append(extent);
        self.is_new_round = true;
    }

    /// The client has left the server no reason to answer before `extent`, so the wait starts there.
    pub(crate) fn wait_from(&mut self, extent: &Extent) {
        if !self.has_answer_begun() {
            self.sent.last = extent.last;
        }
    }

    pub(crate) fn has_answer_begun(&self) -> bool {
        self.raw.turn.response.is_some()
    }

    /// The wait for the answer in the round that the budget counts.
    fn wait(&self) -> Option<TimeDelta> {
        let turn = &self.raw.turn;
        Some(turn.response.as_ref()?.due - turn.request.as_ref()?.last.time)
    }
}

/// The open queries of one connection, oldest first.
#[derive(Clone)]
pub(crate) struct Pending<S> {
    protocol: AppProtocol,
    server: Side,
    queries: VecDeque<OpenQuery<S>>,
    /// The memory that their statements may take.
    statement_bytes: usize,
    reporter: Reporter,
    /// The capture lacks some of the client's bytes, and has yet to show an answer to them.
    may_lack_request: bool,
    /// The server's latest message answered no open query.
    was_answer_stray: bool,
    /// How much of the client's stream the server had received when it last sent such a message.
    stray_answer_ack: Option<i64>,
    /// The end of the server's bytes that could not be read, until its messages are known again.
    unread_answer_end: Option<i64>,
}

impl<S> Pending<S> {
    pub(crate) fn new(protocol: AppProtocol, server: Side) -> Pending<S> {
        Pending {
            protocol,
            server,
            queries: VecDeque::new(),
            statement_bytes: 0,
            reporter: Reporter::default(),
            may_lack_request: false,
            was_answer_stray: false,
            stray_answer_ack: None,
            unread_answer_end: None,
        }
    }

    /// Opens a query that starts with `message`.
    pub(crate) fn open(
        &mut self,
        state: S,
        command: Option<Arc<str>>,
        message: &WireMessage,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        if self.queries.back().is_some_and(|newest| newest.is_unread) {
            self.give_up_all(parsed);
        }
        if self.queries.len() >= MAX_OPEN_QUERIES {
            cx.events.reached.record(Cap::PendingRequests, self.queries.len() as u64);
            self.give_up_all(parsed);
            self.may_lack_request = true;
        }
        // A message whose end the capture missed is whole only when the next one shows the gap.
        let may_be_answered = Some(message.extent.bytes.end) <= self.stray_answer_ack;
        self.statement_bytes += command.as_ref().map_or(0, |command| command.len());
        self.queries.push_back(OpenQuery {
            state,
            command,
            error: None,
            is_housekeeping: false,
            is_clients_turn: false,
            sent: message.extent.clone(),
            ack: message.ack(),
            answer_ack: None,
            is_new_round: true,
            is_unread: false,
            is_unpaired: self.may_lack_request || may_be_answered,
            raw: Box::new(RawQuery::new(self.protocol)),
        });
    }

    pub(crate) fn len(&self) -> usize {
        self.queries.len()
    }

    pub(crate) fn oldest(&mut self) -> Option<&mut OpenQuery<S>> {
        self.queries.front_mut()
    }

    pub(crate) fn newest(&mut self) -> Option<&mut OpenQuery<S>> {
        self.queries.back_mut()
    }

    pub(crate) fn newest_first(&mut self) -> impl Iterator<Item = &mut OpenQuery<S>> {
        self.queries.iter_mut().rev()
    }

    /// Gives the newest query its command, or another.
    pub(crate) fn name_newest(&mut self, command: Arc<str>) {
        let Some(query) = self.queries.back_mut() else { return };
        self.statement_bytes += command.len();
        let old_bytes = query.command.replace(command).map_or(0, |old| old.len());
        self.statement_bytes = self.statement_bytes.saturating_sub(old_bytes);
    }

    /// Drops the oldest query without reporting it.
    pub(crate) fn forget_oldest(&mut self) {
        self.pop();
    }

    fn pop(&mut self) -> Option<OpenQuery<S>> {
        let query = self.queries.pop_front()?;
        let own_bytes = query.command.as_ref().map_or(0, |command| command.len());
        let others = self.statement_bytes.saturating_sub(own_bytes);
        self.statement_bytes = if self.queries.is_empty() { 0 } else { others };
        Some(query)
    }

    /// The query that the server's `message` may answer: the oldest, if that had reached the server.
    pub(crate) fn awaiting(
        &mut self,
        message: &WireMessage,
        parsed: &mut Parsed,
    ) -> Option<&mut OpenQuery<S>> {
        self.give_up_while(|query| query.is_unpaired, parsed);
        let had_arrived =
            |query: &&mut OpenQuery<S>| message.ack().is_none_or(|ack| query.sent.bytes.start < ack);
        let query = self.queries.front_mut().filter(had_arrived);
        self.was_answer_stray = query.is_none();
        if self.was_answer_stray {
            self.stray_answer_ack = message.ack();
        }
        self.may_lack_request &= query.is_some();
        query
    }

    /// Adds `message` to the oldest query's answer. If it begins that answer, gives what links the two.
    pub(crate) fn on_answer(&mut self, message: &WireMessage, cx: &mut StreamContext) -> Option<Reply> {
        let later_queries = self.queries.len().checked_sub(1)?;
        let query = self.queries.front_mut()?;
        let extent = &message.extent;
        let is_first = !query.has_answer_begun();
        let is_new_round = std::mem::take(&mut query.is_new_round);
        query.is_clients_turn = false;
        query.answer_ack = message.ack();

        let is_budgets_round = is_new_round
            && query
                .wait()
                .is_none_or(|earlier| earlier < NOTICEABLE_DELAY.max(extent.due - query.sent.last.time));
        let turn = &mut query.raw.turn;
        if is_budgets_round {
            turn.request = Some(query.sent.clone());
            turn.on_response(extent.clone(), self.server, cx.tcp, later_queries == 0);
        } else if let Some(response) = &mut turn.response {
            response.append(extent);
        }
        if !is_first {
            return None;
        }
        let link = Some(Reply::new(query.sent.first, extent.first));
        cx.events.add_answer(link, extent.last.frame);
        let waiting = self.queries.partition_point(|query| query.sent.first.frame < extent.first.frame);
        self.queries[0].raw.pipelined = waiting.saturating_sub(1) as u32;
        link
    }

    /// Reports the oldest query, whose answer has ended.
    pub(crate) fn finish_oldest(&mut self, parsed: &mut Parsed) {
        self.end_oldest(Outcome::Ok, parsed);
    }

    /// Reports the oldest query with `outcome`, unless the server has answered it with an error.
    pub(crate) fn end_oldest(&mut self, outcome: Outcome, parsed: &mut Parsed) {
        let Some(query) = self.pop() else { return };
        if query.is_housekeeping && query.error.is_none() && query.wait() < Some(NOTICEABLE_DELAY) {
            return;
        }
        self.report(query, outcome, parsed);
    }

    /// Reports the oldest query, which has made the connection a stream of changes for a replica.
    pub(crate) fn finish_with_stream(&mut self, parsed: &mut Parsed) {
        if let Some(query) = self.queries.front_mut() {
            query.raw.is_blocking = true;
        }
        self.finish_oldest(parsed);
    }

    fn report(&mut self, query: OpenQuery<S>, outcome: Outcome, parsed: &mut Parsed) {
        let mut raw = query.raw;
        raw.turn.request.get_or_insert(query.sent);
        raw.command = query.command.as_deref().map(str::to_owned);
        raw.outcome = query.error.as_ref().map_or(outcome, outcome_of);
        raw.error = query.error;
        self.reporter.report(raw, parsed);
    }

    /// Reports an error whose request the capture lacks, or that the server sent unasked.
    pub(crate) fn report_lone_error(
        &mut self,
        command: Option<&str>,
        error: QueryError,
        message: &WireMessage,
        parsed: &mut Parsed,
    ) {
        let raw = RawQuery {
            command: command.map(str::to_owned),
            outcome: outcome_of(&error),
            error: Some(error),
            turn: Turn { response: Some(message.extent.clone()), ..Turn::default() },
            ..RawQuery::new(self.protocol)
        };
        self.reporter.report(Box::new(raw), parsed);
    }

    fn give_up_while(&mut self, is_lost: impl Fn(&OpenQuery<S>) -> bool, parsed: &mut Parsed) {
        while self.queries.front().is_some_and(&is_lost) {
            self.end_oldest(Outcome::Unknown, parsed);
        }
    }

    /// Whether the client sent `chunk` together with bytes that could not be read, and before any answer to them.
    pub(crate) fn is_in_unread_request(&self, chunk: &Chunk) -> bool {
        let ack = chunk.source.and_then(|source| source.ack);
        self.queries.back().is_some_and(|newest| newest.is_unread && newest.ack == ack)
    }

    /// Takes the client's bytes in `chunk`, whose messages are unknown, as more of the newest query if that
    /// `is_unfinished`, and otherwise as a new one. Either goes on in `state`.
    pub(crate) fn on_unread_request(
        &mut self,
        chunk: &Chunk,
        is_unfinished: bool,
        state: S,
        cx: &mut StreamContext,
        parsed: &mut Parsed,
    ) {
        let unread = WireMessage::unread(chunk);
        let is_continued =
            |newest: &OpenQuery<S>| newest.is_unread && (chunk.source.is_none() || newest.is_new_round);
        if let Some(newest) = self.queries.back_mut().filter(|newest| is_unfinished || is_continued(newest)) {
            newest.on_request(&unread.extent);
            newest.state = state;
        } else if chunk.source.is_some() {
            self.open(state, None, &unread, cx, parsed);
        } else {
            // A gap comes to light only with the next segment, and by then its answer may have passed.
            self.may_lack_request = !self.was_answer_stray;
            return;
        }
        if let Some(newest) = self.queries.back_mut() {
            newest.is_unread = true;
            newest.is_clients_turn = false;
        }
    }

    /// Takes the server's bytes in `chunk`, whose messages are unknown, as a part of the oldest query's answer.
    pub(crate) fn on_unread_answer(&mut self, chunk: &Chunk, cx: &mut StreamContext, parsed: &mut Parsed) {
        let start = Some(chunk.offset);
        if self.queries.back().is_some_and(|newest| newest.ack >= start) {
            self.give_up_while(|query| query.ack < start, parsed);
        }
        let unread = WireMessage::unread(chunk);
        self.unread_answer_end = Some(unread.extent.bytes.end);
        let Some(query) = self.awaiting(&unread, parsed) else { return };
        let is_captured = chunk.source.is_some();
        let is_own =
            if query.has_answer_begun() { query.answer_ack == unread.ack() } else { query.ack >= start };
        // Bytes that the client had before it asked are no part of the answer.
        let may_start_answer = !query.has_answer_begun() && query.ack < Some(unread.extent.bytes.end);
        if is_captured && is_own {
            self.on_answer(&unread, cx);
        } else if may_start_answer || is_captured {
            query.is_unpaired = true;
        }
    }

    /// The server's messages are known again from the start of `chunk`. Gives up the queries that may have been
    /// answered before it, unless the chunk `may_continue` the answer of the only one, which is then returned.
    pub(crate) fn on_answers_regained(
        &mut self,
        chunk: &Chunk,
        may_continue: bool,
        parsed: &mut Parsed,
    ) -> Option<&mut OpenQuery<S>> {
        let ack = chunk.source.and_then(|source| source.ack);
        self.unread_answer_end = None;
        let is_continued = |query: &OpenQuery<S>| query.has_answer_begun() && query.answer_ack == ack;
        if may_continue && self.queries.len() == 1 && is_continued(&self.queries[0]) {
            return self.queries.front_mut();
        }
        // A query whose ACK number is unknown is given up too, since `None` is less than any number.
        self.give_up_while(|query| query.ack < Some(chunk.offset), parsed);
        None
    }

    /// Gives up the open queries, whose answers will not come for a reason that has been reported.
    pub(crate) fn give_up_all(&mut self, parsed: &mut Parsed) {
        self.give_up_while(|_| true, parsed);
    }

    /// Reports the queries that are still open. The connection's end decides the outcomes of those whose answers
    /// the parser would have found.
    pub(crate) fn on_close(&mut self, parsed: &mut Parsed) {
        let mut is_behind_another = false;
        while let Some(mut query) = self.pop() {
            let may_be_answered = query.is_unpaired || query.ack < self.unread_answer_end;
            let is_followed = !may_be_answered && !query.is_unread && query.error.is_none();
            if is_followed {
                let turn = &mut query.raw.turn;
                if query.is_new_round || query.is_clients_turn {
                    // The earlier rounds went well, and it is the latest that has no answer.
                    *turn = Turn::default();
                }
                let is_partial = query.is_clients_turn;
                turn.open =
                    Some(Box::new(OpenRequest { is_partial, is_behind_another, ..OpenRequest::default() }));
            }
            // A client need not wait for the answer to its housekeeping, but a commit in it may hang.
            if !query.is_housekeeping || query.error.is_some() || (is_followed && !is_behind_another) {
                self.report(query, Outcome::Unknown, parsed);
            }
            is_behind_another = true;
        }
    }

    /// About how much memory the open queries take.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.queries.len() * (size_of::<OpenQuery<S>>() + size_of::<RawQuery>()) + self.statement_bytes
    }
}

fn outcome_of(error: &QueryError) -> Outcome {
    if error.class == ErrorClass::Cancellation { Outcome::Cancelled } else { Outcome::Error }
}
