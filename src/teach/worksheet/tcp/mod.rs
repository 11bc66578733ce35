//! Questions on one TCP connection, in the order of its life.
//!
//! Answers are worked out from the segments as a student would do it, and not taken from the analysis, whose estimates
//! use evidence that a course does not cover.

mod closing;
mod handshake;
mod rtt;
mod segment;
mod transfer;

use self::closing::ClosingSegments;
use self::handshake::HandshakeSegments;
use self::rtt::TimedSegments;
pub(crate) use self::rtt::is_timed_beside_sender;
use self::segment::{Party, SegmentSummary};
use self::transfer::DataTransfer;
use super::main_traffic::MainTraffic;
use super::records::{is_upload, weight};
use super::{Offer, Question};
use crate::decode::tcp::Flags;
use crate::metrics::flow::FlowRecord;
use crate::store::{self, Store};

/// The connection that the questions are about.
struct ChosenConnection<'a> {
    flow: &'a FlowRecord,
    /// The side that sent more data. The questions on data are about this side's.
    sender: Party,
    /// The display filter that selects the connection.
    filter: String,
}

pub(super) fn questions(store: &Store, flow: &FlowRecord, main: &MainTraffic) -> Result<Offer, store::Error> {
    let sender = if is_upload(flow) { Party::Client } else { Party::Server };
    let connection = ChosenConnection { flow, sender, filter: format!("tcp.stream == {}", flow.stream) };

    let mut handshake = HandshakeSegments::default();
    let mut timed = TimedSegments::default();
    let mut transfer = DataTransfer::default();
    let mut closing = ClosingSegments::default();
    store.visit_packets(flow.id, &store.frames_of(flow.id, store.frames()), |view| {
        let Some(segment) = SegmentSummary::of(view, flow) else { return };
        handshake.on_segment(segment);
        closing.on_segment(segment);
        // The window, ACK number and data of a reset mean nothing.
        if segment.has(Flags::RST) {
            return;
        }
        if segment.from == sender {
            timed.on_sender_segment(segment);
            transfer.on_sender_segment(segment);
        } else {
            timed.on_receiver_segment(segment);
            transfer.on_receiver_segment(segment);
        }
    })?;

    let mut questions: Vec<Option<Question>> = Vec::new();
    questions.extend(handshake.ask_endpoints(&connection).into_iter().flatten().map(Some));
    questions.push(handshake.ask_syn(&connection));
    questions.extend(handshake.ask_syn_ack(&connection).into_iter().flatten().map(Some));
    questions.extend(handshake.ask_final_ack(&connection).into_iter().flatten());
    questions.extend(handshake.ask_options(&connection, store).into_iter().flatten());
    questions.extend(timed.ask_segments(&connection).into_iter().flatten());
    questions.extend([
        timed.ask_first_sample(&connection),
        timed.ask_is_path_rtt(&connection),
        timed.ask_estimated_rtt(&connection),
        timed.ask_timeout(&connection),
        transfer.ask_smallest_window(&connection),
        transfer.ask_window_stall(&connection),
        transfer.ask_retransmissions(&connection),
        transfer.ask_acked_bytes(&connection),
        transfer.ask_throughput(&connection),
    ]);
    questions.extend(closing.ask_how_it_ends(&connection).into_iter().flatten().map(Some));
    Ok(Offer::new(main.includes(flow.server.ip, weight(flow)), questions))
}
