//! Times the turns of a connection whose requests no parser reads.

use thin_vec::ThinVec;

use crate::analysis::flow::Flow;
use crate::base::units::{Period, TimeDelta, Timestamp};
use crate::metrics::conversation::{DataSegment, SlowTurn};
use crate::metrics::flow::SlowAnswer;
use crate::proto::Reading;
use crate::proto::transaction::Wait;
use crate::tcp::{Arrival, SegmentVerdict};

impl Flow {
    /// Shows a data segment to the flow's conversation, unless its parser has a better view. Call it after the
    /// parser has had the segment.
    #[inline]
    pub(super) fn follow_conversation(&mut self, arrival: &Arrival, verdict: &SegmentVerdict) {
        let Some(reading) = self.tcp.as_ref().map(|tcp| tcp.session.reading()) else { return };
        if matches!(reading, Reading::Transactions | Reading::Messages) {
            return;
        }
        let client = self.client();
        let Some(tcp) = self.tcp.as_deref_mut() else { return };
        let segment = DataSegment { arrival, verdict, connection: &tcp.connection, reading, client };
        tcp.conversation.get_or_insert_default().on_data(segment);
    }

    /// The server's slow answers among the turns that no parser read.
    pub(in crate::analysis) fn slow_answers(&self, capture_start: Timestamp) -> ThinVec<SlowAnswer> {
        let Some(tcp) = self.tcp.as_deref() else { return ThinVec::new() };
        let Some(conversation) = &tcp.conversation else { return ThinVec::new() };
        // Where only the order of the first packets names the client, its waits may as well be the server's.
        let may_be_reversed = !self.is_client_known() && !conversation.is_mostly_prompt();
        if may_be_reversed || self.has_stand_in_server() {
            return ThinVec::new();
        }
        let client = self.client();
        let path = tcp.connection.path();
        let rtt = path.base_rtt().or(path.rtt_at_most()).unwrap_or_default();
        let is_measured = |turn: &&SlowTurn| {
            let has_step =
                tcp.clock.steps().iter().any(|step| step.is_between(turn.asked.frame, turn.answered_in));
            !has_step && turn.server_time >= tcp.clock_resolution()
        };
        let to_answer = |turn: &SlowTurn| {
            let wait = Wait {
                server: turn.server_time,
                paused: TimeDelta::ZERO,
                period: Period::lasting(turn.asked.time - capture_start, turn.ended - turn.asked.time),
                rtt,
                frames: [turn.asked.frame, turn.answered_in],
            };
            let site = if turn.is_encrypted { tcp.session.server_name() } else { None };
            SlowAnswer { wait, is_encrypted: turn.is_encrypted, site: site.map(str::to_owned) }
        };
        conversation.slow_answers(&tcp.connection, client).filter(is_measured).map(to_answer).collect()
    }
}
