//! Questions on a connection's endpoints and its three-way handshake.

use std::fmt;

use super::ChosenConnection;
use super::segment::{Party, SegmentSummary};
use crate::decode::tcp::Flags;
use crate::store::Store;
use crate::teach::answer::Answer;
use crate::teach::question::Question;
use crate::teach::worksheet::example_frame::ExampleFrame;
use crate::teach::worksheet::wording::ask_time;

/// A larger shift count is taken as this one (RFC 7323, section 2.3).
const MAX_WINDOW_SHIFT: i64 = 14;

/// The segments that open a connection, as far as the capture has them.
#[derive(Default)]
pub(super) struct HandshakeSegments {
    /// The connection's first segment in the capture, of whatever kind.
    first: Option<SegmentSummary>,
    /// The last SYN before the SYN-ACK.
    syn: Option<SegmentSummary>,
    /// The number of SYNs before the SYN-ACK.
    syn_count: u32,
    syn_ack: Option<SegmentSummary>,
    /// The client's first acknowledgment of the SYN-ACK.
    final_ack: Option<SegmentSummary>,
}

impl HandshakeSegments {
    pub(crate) fn on_segment(&mut self, segment: SegmentSummary) {
        self.first.get_or_insert(segment);
        let has_syn = segment.has(Flags::SYN);
        let has_ack = segment.has(Flags::ACK);
        match (self.syn_ack, segment.from) {
            (None, Party::Client) if has_syn && !has_ack => {
                self.syn = Some(segment);
                self.syn_count += 1;
            }
            (None, Party::Server) if has_syn && has_ack => self.syn_ack = Some(segment),
            (Some(syn_ack), Party::Client) if has_ack && !has_syn && !segment.has(Flags::RST) => {
                let acknowledges_syn_ack = segment.raw_ack == syn_ack.raw_seq.wrapping_add(1);
                if acknowledges_syn_ack && self.final_ack.is_none() {
                    self.final_ack = Some(segment);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn ask_endpoints(&self, connection: &ChosenConnection) -> Option<[Question; 4]> {
        let first = self.first?;
        let mut opening = format!(
            "The questions on TCP are about the connection of frame {} (`{}`).",
            first.frame, connection.filter
        );
        // Without the SYN a student cannot know which end is which, so the question says.
        if self.syn.is_none() {
            opening += &format!(" Call that frame's sender the {}.", first.from);
        }
        let client = &connection.flow.client;
        let server = &connection.flow.server;
        let mut client_address = Question::new(
            "tcp.client_address",
            opening + " What is the client's IP address?",
            Answer::ip(client.ip),
        );
        if self.syn.is_some() {
            client_address = client_address.because("The client is the end that sends the SYN.");
        }
        let questions = [
            client_address,
            Question::new("tcp.client_port", "What is the client's port?", Answer::whole(client.port.into())),
            Question::new("tcp.server_address", "What is the server's IP address?", Answer::ip(server.ip)),
            Question::new("tcp.server_port", "What is the server's port?", Answer::whole(server.port.into())),
        ];
        Some(questions.map(|question| question.shown_by(&connection.filter, [first.frame])))
    }

    pub(crate) fn ask_syn(&self, connection: &ChosenConnection) -> Option<Question> {
        let syn = self.syn?;
        let mut working =
            "It is 0 as a relative number. The segment has the SYN flag and not the ACK flag.".to_owned();
        let mut text = "What is the raw sequence number of the SYN that opens the connection?".to_owned();
        if self.syn_count > 1 {
            text += " Take the last try before any answer.";
            working += &format!(" It is the last of {} tries.", self.syn_count);
        }
        let filter = format!("{} && tcp.flags.ack == 0", syn_filter(connection));
        let question = Question::new("tcp.syn_seq", text, Answer::whole(syn.raw_seq.into()));
        Some(question.because(working).shown_by(&filter, [syn.frame]))
    }

    pub(crate) fn ask_syn_ack(&self, connection: &ChosenConnection) -> Option<[Question; 2]> {
        let syn = self.syn?;
        let syn_ack = self.syn_ack?;
        let filter = syn_filter(connection);
        let seq = Answer::whole(syn_ack.raw_seq.into());
        let ack = Answer::whole(syn_ack.raw_ack.into());
        Some([
            Question::new("tcp.syn_ack_seq", "What is the raw sequence number of the SYN-ACK?", seq)
                .because("The server chose it, with no regard to the client's.")
                .shown_by(&filter, [syn_ack.frame]),
            Question::new("tcp.syn_ack_ack", "What is the raw acknowledgment number of the SYN-ACK?", ack)
                .because(format!("It is {}.", explain_ack_of_syn(syn, syn_ack.raw_ack)))
                .shown_by(&filter, [syn.frame, syn_ack.frame]),
        ])
    }

    pub(crate) fn ask_final_ack(&self, connection: &ChosenConnection) -> Option<[Option<Question>; 2]> {
        let syn = self.syn?;
        let syn_ack = self.syn_ack?;
        let ack = self.final_ack?;
        let text = "What is the raw acknowledgment number of the segment that completes the handshake?";
        let number = Question::new("tcp.final_ack", text, Answer::whole(ack.raw_ack.into())).because(
            format!("Frame {} acknowledges {}.", ack.frame, explain_ack_of_syn(syn_ack, ack.raw_ack)),
        );

        let text = format!("How long after the SYN in frame {} does that segment come?", syn.frame);
        let mut time = ask_time("tcp.handshake_time", text, syn.time, ack.time);
        // After a retransmission the time is not a round trip, and the analysis gives another figure or none.
        if connection.flow.handshake_rtt == Some(ack.time - syn.time) {
            let remark = "That is one round trip of the whole path, wherever the capture was taken.";
            time = time.map(|question| question.because(remark));
        }
        let frames = [syn.frame, syn_ack.frame, ack.frame];
        Some([Some(number), time].map(|question| Some(question?.shown_by(&connection.filter, frames))))
    }

    pub(crate) fn ask_options(
        &self,
        connection: &ChosenConnection,
        store: &Store,
    ) -> Option<[Option<Question>; 3]> {
        let client = SynOptions::of(self.syn?, store)?;
        let server = SynOptions::of(self.syn_ack?, store)?;
        let mss = client.mss.map(|mss| {
            Question::new(
                "tcp.client_mss",
                "What maximum segment size does the client offer?",
                Answer::bytes(mss),
            )
        });
        let scale = client.window_shift.and(server.window_shift).map(|shift| {
            let text = "By what number must the window field of the server's later segments be multiplied?";
            Question::new("tcp.server_window_scale", text, Answer::whole(window_scale(shift)))
        });
        let sack = Answer::yes_or_no(client.permits_sack && server.permits_sack);
        let sack = Question::new("tcp.sack", "May this connection use selective acknowledgments?", sack);
        let working = format!("{client} {server} Scaling and SACK are used only if both offer them.");
        let frames = [client.syn.frame, server.syn.frame];
        Some(
            [mss, scale, Some(sack)]
                .map(|question| Some(question?.because(&working).shown_by(&syn_filter(connection), frames))),
        )
    }
}

/// The filter for the connection's SYNs and SYN-ACKs.
fn syn_filter(connection: &ChosenConnection) -> String {
    format!("{} && tcp.flags.syn == 1", connection.filter)
}

/// Shows how the raw acknowledgment number `ack` follows from the SYN, or that it does not.
fn explain_ack_of_syn(syn: SegmentSummary, ack: u32) -> String {
    let seq = syn.raw_seq;
    let modulo = if ack < seq { " modulo 2³²" } else { "" };
    // With TCP Fast Open, a SYN carries data that the SYN-ACK may acknowledge too.
    let acked_data = ack.wrapping_sub(seq).checked_sub(1);
    match acked_data {
        Some(0) => format!("{seq} + 1 = {ack}{modulo}, because a SYN takes one sequence number"),
        Some(data) if data <= syn.payload_len => {
            format!("{seq} + 1 + {data} = {ack}{modulo}: one for the SYN, and the data that came with it")
        }
        _ => format!(
            "{ack}. It should be {seq} + 1, so it answers another SYN, or something on the way changed it"
        ),
    }
}

fn window_scale(shift: i64) -> i64 {
    1 << shift.min(MAX_WINDOW_SHIFT)
}

/// What a SYN or a SYN-ACK offers. It displays as a sentence.
struct SynOptions {
    syn: SegmentSummary,
    mss: Option<i64>,
    window_shift: Option<i64>,
    permits_sack: bool,
}

impl SynOptions {
    /// `None` unless all the options were captured.
    fn of(syn: SegmentSummary, store: &Store) -> Option<SynOptions> {
        let frame = ExampleFrame::load(store, syn.frame).filter(|_| !syn.are_options_cut)?;
        Some(SynOptions {
            syn,
            mss: frame.integer("tcp.options.mss_val"),
            window_shift: frame.integer("tcp.options.wscale.shift"),
            permits_sack: !frame.raw_values("tcp.options.sack_perm").is_empty(),
        })
    }
}

impl fmt::Display for SynOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mss = match self.mss {
            Some(mss) => format!("an MSS of {mss} bytes"),
            None => "no MSS".to_owned(),
        };
        let scale = match self.window_shift {
            Some(shift) => format!("a window scale of {shift} (× {})", window_scale(shift)),
            None => "no window scale".to_owned(),
        };
        let sack = if self.permits_sack { "SACK" } else { "no SACK" };
        write!(f, "The {} offers {mss}, {scale} and {sack}.", self.syn.from)
    }
}
