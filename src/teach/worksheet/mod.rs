//! Questions about a capture, of the kinds that networking courses ask, with their answers.
//!
//! Each protocol has a module whose `questions` returns those that the capture can answer, and no others. The function
//! for a single question returns `None` when the capture lacks something that its answer needs.
//!
//! A question's id is a released name: answer sheets and teachers' programs rely on it.

mod arp;
mod dhcp;
mod dns;
mod document;
mod ethernet;
mod example_frame;
mod examples;
mod http;
mod icmp;
mod ip;
mod json;
mod main_traffic;
mod records;
mod tcp;
mod tls;
mod udp;
mod wording;

use clap::ValueEnum;

pub(crate) use self::document::{answer_prose, evidence, question_sections};
use self::examples::Examples;
pub(crate) use self::json::{KeyEntry, key_entries};
use self::main_traffic::MainTraffic;
use self::records::KeptRecords;
pub(crate) use self::tcp::is_timed_beside_sender;
use super::question::Question;
use crate::base::units::FlowId;
use crate::capture::{Source, SourceInfo};
use crate::metrics::flow::TransportProtocol;
use crate::pipeline::{Pipeline, StoreSink, each_record};
use crate::report::{Keep, Report, ReportSink};

/// A protocol that a worksheet can ask about. They are in order from the lowest layer up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Topic {
    Ethernet,
    Arp,
    Ip,
    Icmp,
    Udp,
    Dhcp,
    Dns,
    Tcp,
    Http,
    Tls,
}

impl Topic {
    pub(crate) fn all() -> &'static [Topic] {
        Topic::value_variants()
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Topic::Ethernet => "Ethernet",
            Topic::Arp => "ARP",
            Topic::Ip => "IP",
            Topic::Icmp => "ICMP",
            Topic::Udp => "UDP",
            Topic::Dhcp => "DHCP",
            Topic::Dns => "DNS",
            Topic::Tcp => "TCP",
            Topic::Http => "HTTP",
            Topic::Tls => "TLS",
        }
    }

    /// The topics as `--topic` takes them, such as `dns,tls`.
    pub(crate) fn flag_values(topics: &[Topic]) -> String {
        let names: Vec<String> = topics.iter().map(|topic| topic.title().to_lowercase()).collect();
        names.join(",")
    }
}

/// What a worksheet is to ask about. By default, that is whatever belongs to the capture's main traffic.
#[derive(Clone, Debug, Default)]
pub(crate) struct Focus {
    pub flow: Option<FlowId>,
    /// If there are any, only these are asked about, however little of the capture they are.
    pub topics: Vec<Topic>,
}

/// The questions about one capture.
#[derive(Clone, Debug)]
pub(crate) struct Worksheet {
    /// The capture's totals. It lists no flows or transactions.
    pub report: Report,
    /// The capture has a flow, and if one was asked for, it has that one.
    pub has_flow: bool,
    /// One for each topic that is asked about.
    pub parts: Vec<Part>,
    /// The topics that the capture could answer questions on, and that were left out.
    pub other_topics: Vec<Topic>,
}

/// The questions under one heading.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// The heading, such as "DNS".
    pub title: &'static str,
    /// The questions in order. Each names its frame, since a class may be spared those before it.
    pub questions: Vec<Question>,
}

/// The questions that a protocol's module offers.
#[derive(Default)]
struct Offer {
    questions: Vec<Question>,
    /// They are about the main traffic, and not something that only happened to be captured beside it.
    is_main: bool,
}

impl Offer {
    fn new(is_main: bool, questions: impl IntoIterator<Item = Option<Question>>) -> Offer {
        Offer { questions: questions.into_iter().flatten().collect(), is_main }
    }
}

impl Worksheet {
    /// Reads a capture and writes its questions. Without a `focus`, they are about its main traffic.
    pub(crate) fn of(
        source: &mut Source,
        focus: Option<&Focus>,
        progress: impl FnMut(&SourceInfo),
    ) -> anyhow::Result<Worksheet> {
        let focus = focus.cloned().unwrap_or_default();
        let mut records = KeptRecords::default();
        let keep_wanted = each_record(|record| {
            if focus.flow.is_none_or(|flow| flow == record.flow()) {
                records.on_record(record);
            }
            Ok(())
        });
        let mut frames = StoreSink::for_charts(source);
        let mut totals = ReportSink::new(Keep::Top(0));
        Pipeline::new(source)
            .frames_to(&mut frames)
            .records_to(&mut totals)
            .records_to(keep_wanted)
            .with_progress(progress)
            .run()?;
        let report = totals.into_report();
        let store = frames.store();

        let main = MainTraffic::find(&store, &records, focus.flow)?;
        let examples = Examples::find(&store, &records, &main, focus.flow)?;
        let mut parts = Vec::new();
        let mut other_topics = Vec::new();
        for &topic in Topic::all() {
            let is_named = focus.topics.contains(&topic);
            let Offer { questions, is_main } = match topic {
                Topic::Ethernet => ethernet::questions(&examples),
                Topic::Arp => arp::questions(&examples.arp, &main, &store),
                Topic::Ip => ip::questions(&examples, &store, is_named),
                Topic::Icmp => icmp::questions(&examples, &store, &report, is_named),
                Topic::Udp => udp::questions(&examples, &records, &main, &store),
                Topic::Dhcp => dhcp::questions(&examples, &main),
                Topic::Dns => dns::questions(&records, &main, &store),
                Topic::Tcp => match records.largest_flow_over(TransportProtocol::Tcp) {
                    Some(flow) => tcp::questions(&store, flow, &main)?,
                    None => Offer::default(),
                },
                Topic::Http => http::questions(&records, &main, &store),
                Topic::Tls => tls::questions(&records, &main, &store),
            };
            if questions.is_empty() {
                continue;
            }
            if is_named || (focus.topics.is_empty() && (is_main || focus.flow.is_some())) {
                parts.push(Part { title: topic.title(), questions });
            } else {
                other_topics.push(topic);
            }
        }
        Ok(Worksheet { report, has_flow: records.largest_flow().is_some(), parts, other_topics })
    }

    /// The topics that `focus` names, and that the capture has nothing on.
    pub(crate) fn absent_topics(&self, focus: &Focus) -> Vec<Topic> {
        let is_absent = |topic: &Topic| self.parts.iter().all(|part| part.title != topic.title());
        focus.topics.iter().copied().filter(is_absent).collect()
    }
}
