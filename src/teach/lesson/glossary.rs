//! Explains each term of networking at the end of the section in which a lesson first uses it.
//!
//! A lab's author who explains a term sets it in bold, and it is then left alone.

use std::sync::LazyLock;

use regex::Regex;

use crate::render::page::Page;
use crate::render::text;
use crate::view::{Block, Diagram, Inline, Prose, Section};

/// Wide enough that no term is wrapped or cut.
const SEARCH_COLUMNS: usize = 1000;

/// Each term, a regular expression for the ways in which it is written, and what it means.
#[rustfmt::skip]
const TERMS: &[(&str, &str, &str)] = &[
    ("frame", "[Ff]rames?", "one packet as a link carries it. A capture numbers them from 1."),
    ("capture", "[Cc]aptur(e|es|ed)", "a recording of the frames that passed one place."),
    ("header", "[Hh]eaders?", "the fields that a protocol puts in front of the data."),
    ("payload", "[Pp]ayload", "the data that a packet carries, without its headers."),
    ("segment", "[Ss]egments?", "one TCP packet, with a piece of the stream of bytes."),
    ("datagram", "[Dd]atagrams?", "one UDP message."),
    ("round trip", "[Rr]ound trips?|RTT", "the time for a packet to get there and its answer to get back, also called RTT."),
    ("handshake", "[Hh]andshakes?", "the messages that set a connection up before any data."),
    ("ACK", "ACKs?|[Aa]cknowledg(ed|es|ment)", "an acknowledgment, which tells the sender what has arrived."),
    ("SYN, FIN, PSH", "SYN|FIN|PSH", "TCP's flags for \"open\", \"close\" and \"end of a write\"."),
    ("Seq, Ack, Len", "Seq=[0-9]+", "the number of a TCP packet's first byte, of the byte that its sender expects next, and its bytes of data."),
    ("SACK", "SACK", "a selective ACK, which also lists what arrived beyond a gap."),
    ("MTU", "MTU", "the largest IP packet that a link carries, in bytes."),
    ("MSS", "MSS", "the most data that one TCP packet may carry."),
    ("queue", "[Qq]ueues?", "where frames wait while a link is busy. Its size is in frames, and when it is full it drops them."),
    ("cubic, reno, bbr", "TCP (cubic|reno|bbr)", "ways in which TCP chooses how fast to send."),
    ("seed", "seed [0-9]+", "fixes which frames chance picks, so that a run can be repeated."),
    ("data only", "data only", "the link spares frames that carry no data."),
    ("offload", "[Oo]ffload", "the network card, and not the kernel, cuts data into segments."),
    ("kernel", "[Kk]ernels?", "the core of the operating system, where TCP and IP run."),
    ("MAC address", "MAC", "the address of a network card on its own link."),
    ("ARP", "ARP", "the protocol that finds the MAC address for an IPv4 address."),
    ("port", "[Pp]orts?", "a number that tells a host which program a packet is for."),
    ("subnet", "[Ss]ubnets?", "the addresses on one link. In 192.168.1.0/24, their first 24 bits are the same."),
    ("checksum", "[Cc]hecksums?", "a number worked out from a packet's bytes, which shows if any were damaged."),
    ("ICMP", "ICMP(v6)?", "the protocol for IP's own error messages, and for ping."),
    ("ping", "[Pp]ings?", "a small packet that the other host sends straight back."),
    ("probe", "[Pp]robes?", "a packet that is sent only to measure something."),
    ("NAT", "NAT", "a router that rewrites addresses, so that many hosts can share one."),
    ("TLS", "TLS", "the encryption that turns HTTP into HTTPS."),
    ("cipher", "[Cc]iphers?", "a method of encryption."),
    ("certificate", "[Cc]ertificates?", "a signed statement that a key belongs to a site's name."),
    ("resolver", "[Rr]esolvers?", "the software that looks names up for programs."),
    ("throughput", "[Tt]hroughput", "the bits that get through in a second."),
    ("goodput", "[Gg]oodput", "the rate at which a program's own data arrives, without headers or repeats."),
    ("median", "[Mm]edians?", "the middle value: half are below it, and half above."),
    ("percentile", "percentiles?", "the 95th is the value that 95 in 100 stay below."),
    ("jitter", "[Jj]itter", "variation in delay."),
    ("bottleneck", "[Bb]ottleneck", "the slowest link of a path."),
    ("congestion", "[Cc]ongestion", "more traffic than a link can carry."),
    ("in flight", "[Ii]n flight", "sent, and not yet acknowledged."),
    ("window", "[Ww]indows?", "the most data that a TCP sender may have on its way at once."),
    ("slow start", "[Ss]low start", "TCP's opening phase, in which it doubles its speed every round trip."),
    ("timeout", "[Tt]imeouts?", "a sender gives up waiting for an answer, and sends again."),
    ("Nagle", "Nagle", "a rule that makes TCP gather small writes into one segment."),
    ("CoDel", "CoDel|codel", "a queue that drops a frame early once frames keep waiting too long."),
    ("FQ-CoDel", "FQ-CoDel|fq_codel", "CoDel with a queue for each connection, served in turn."),
    ("ECN", "ECN", "lets a queue mark a packet, in place of dropping it, to slow its sender."),
];

static PATTERNS: LazyLock<Vec<Option<Regex>>> = LazyLock::new(|| {
    TERMS.iter().map(|(_, pattern, _)| Regex::new(&format!(r"(?-u:\b)({pattern})(?-u:\b)")).ok()).collect()
});

/// The terms that a reader has met so far.
pub(super) struct Glossary {
    /// One for each of [`TERMS`].
    is_known: Vec<bool>,
}

impl Glossary {
    pub(super) fn new() -> Glossary {
        Glossary { is_known: vec![false; TERMS.len()] }
    }

    /// Takes the terms in `text` as known, and gives the indices of those that were not.
    pub(super) fn meet(&mut self, text: &str) -> Vec<usize> {
        let mut new = Vec::new();
        for (index, pattern) in PATTERNS.iter().enumerate() {
            if !self.is_known[index] && pattern.as_ref().is_some_and(|pattern| pattern.is_match(text)) {
                self.is_known[index] = true;
                new.push(index);
            }
        }
        new
    }

    /// Adds to `section` the meanings of the terms that are new in it.
    pub(super) fn explain(&mut self, section: &mut Section) {
        for block in &section.blocks {
            for words in bold_words(block) {
                self.meet(words);
            }
        }
        let new_terms = self.meet(&plain_text(std::slice::from_ref(section)));
        if new_terms.is_empty() {
            return;
        }
        let entry = |index: usize| {
            let (term, _, meaning) = TERMS[index];
            Prose::default().strong(term).text(format_args!(": {meaning}"))
        };
        section.blocks.push(Block::Gap);
        section.blocks.push(Block::Quote(vec![
            Block::aside("New words"),
            Block::List(new_terms.into_iter().map(entry).collect()),
        ]));
    }
}

/// All that a reader sees of `sections`, but for frames that are taken apart, which explain themselves.
pub(super) fn plain_text(sections: &[Section]) -> String {
    let mut page = Page::new(SEARCH_COLUMNS);
    for section in sections {
        page.heading(&section.title, "");
        for block in
            section.blocks.iter().filter(|block| !matches!(block, Block::Diagram(Diagram::Layers(_))))
        {
            text::block(&mut page, block);
        }
    }
    page.into_plain_text()
}

fn bold_words(block: &Block) -> impl Iterator<Item = &str> {
    let texts = match block {
        Block::Paragraph(_, prose) => std::slice::from_ref(prose),
        Block::List(items) | Block::Numbered { items, .. } => items,
        _ => &[],
    };
    texts.iter().flat_map(|prose| &prose.0).filter_map(|inline| match inline {
        Inline::Strong(words) => Some(words.as_str()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_is_explained_once_and_not_if_its_author_does() {
        assert!(PATTERNS.iter().all(Option::is_some));
        let mut glossary = Glossary::new();
        let mut explained = |prose: Prose| {
            let mut section = Section::new("A", vec![Block::paragraph(prose)]);
            glossary.explain(&mut section);
            let text = plain_text(&[section]);
            ["MTU:", "datagram:", "port:"].map(|entry| text.contains(entry))
        };
        assert_eq!(
            explained(Prose::from("Important datagrams fit the ").strong("MTU")),
            [false, true, false]
        );
        assert_eq!(explained("A datagram's port, and the MTU".into()), [false, false, true]);
    }
}
