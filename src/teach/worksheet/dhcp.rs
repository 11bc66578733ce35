//! Questions on a DHCP transaction.

use super::example_frame::ExampleFrame;
use super::examples::Examples;
use super::main_traffic::MainTraffic;
use super::wording::{code, table};
use super::{Offer, Question};
use crate::teach::answer::{Answer, AnswerUnit};

/// Enough for the four messages of an exchange, and a few retries.
const MAX_LISTED_MESSAGES: usize = 8;
/// The field of the option that gives a message's type.
const MESSAGE_TYPE: &str = "dhcp.option.dhcp";
/// The type of the message that grants a lease (RFC 2132, section 9.6).
const DHCPACK: i64 = 5;
/// The lease time that means infinity (RFC 2131, section 3.3).
const INFINITE_LEASE_SECS: i64 = 0xffff_ffff;

/// Asks about the transaction that gives one of the main traffic's hosts its address, or else the first that grants a
/// lease, or else the first of all.
pub(super) fn questions(examples: &Examples, main: &MainTraffic) -> Offer {
    let is_for_main_host = |ack: &ExampleFrame| {
        ack.raw_values("dhcp.ip.your")
            .iter()
            .any(|address| address.parse().is_ok_and(|address| main.has_host(address)))
    };
    let acks = examples.dhcp.iter().filter(|message| message.integer(MESSAGE_TYPE) == Some(DHCPACK));
    let ack = acks.min_by_key(|ack| !is_for_main_host(ack));
    let Some(chosen) = ack.or(examples.dhcp.first()) else { return Offer::default() };
    let Some(id) = chosen.integer("dhcp.id") else { return Offer::default() };
    let in_transaction = examples.dhcp.iter().filter(|message| message.integer("dhcp.id") == Some(id));
    let messages: Vec<&ExampleFrame> = in_transaction.take(MAX_LISTED_MESSAGES).collect();

    let mut questions = vec![ask_transaction(&messages, &format!("dhcp.id == {id:#010x}"))];
    if let Some(ack) = ack {
        let granted = format!("Which address does the DHCP server grant in frame {}?", ack.number());
        questions.extend([
            ack.ask_field("dhcp.address", "dhcp.ip.your", granted),
            ask_lease_time(ack),
            ack.ask_field(
                "dhcp.subnet_mask",
                "dhcp.option.subnet_mask",
                format!("Which subnet mask does frame {} give?", ack.number()),
            ),
            ack.ask_field(
                "dhcp.router",
                "dhcp.option.router",
                format!("Which router does frame {} name first?", ack.number()),
            ),
            ack.ask_field(
                "dhcp.dns_server",
                "dhcp.option.domain_name_server",
                format!("Which DNS server does frame {} name first?", ack.number()),
            ),
        ]);
    }
    let weight = examples.dhcp.iter().map(|message| u64::from(message.stored.meta.wire_len)).sum();
    Offer::new(ack.is_some_and(is_for_main_host) || main.is_rivalled_by(weight), questions)
}

fn ask_transaction(messages: &[&ExampleFrame], filter: &str) -> Option<Question> {
    let first = messages.first()?;
    let text = format!(
        "Frame {} begins a DHCP transaction. Which number ties its messages together?",
        first.number()
    );
    let mut rows = Vec::new();
    for message in messages {
        rows.push(message_row(message)?);
    }
    let mut explanation = "Each message has this transaction id.".to_owned();
    if messages.iter().any(|message| message.raw_values("ip.src") == ["0.0.0.0"]) {
        explanation += " A client that has no address yet sends from `0.0.0.0`.";
    }
    let question = first.ask_field("dhcp.transaction_id", "dhcp.id", text)?.because(explanation);
    let question = question.with_block(table(["Frame", "Type", "From", "To"], rows));
    Some(question.shown_by(filter, messages.iter().map(|message| message.number())))
}

/// A message's frame number, type, source and destination.
fn message_row(message: &ExampleFrame) -> Option<[String; 4]> {
    let ip = message.with_packet(|packet| packet.ip)?;
    // Inside a tunnel, the last ports are the message's own.
    let source_port = message.integers("udp.srcport").pop()?;
    let destination_port = message.integers("udp.dstport").pop()?;
    Some([
        message.number().to_string(),
        message.shown(MESSAGE_TYPE)?,
        format!("{} port {source_port}", code(ip.src)),
        format!("{} port {destination_port}", code(ip.dst)),
    ])
}

fn ask_lease_time(ack: &ExampleFrame) -> Option<Question> {
    const LEASE_TIME: &str = "dhcp.option.ip_address_lease_time";
    let secs = ack.integer(LEASE_TIME).filter(|&secs| secs != INFINITE_LEASE_SECS)? as f64;
    let answer = Answer::number(secs, AnswerUnit::Seconds, 0.0);
    let question = Question::new(
        "dhcp.lease_time",
        format!("For how long does frame {} grant the address?", ack.number()),
        answer,
    );
    Some(
        question
            .because(format!("{secs} ÷ 3600 = {:.2} hours.", secs / 3600.0))
            .shown_by(LEASE_TIME, [ack.number()]),
    )
}
