//! Reads a DNS message (RFC 1035 section 4) one entry at a time.
//!
//! The dns-parser crate reads the header and address records. It is never given a whole message, since it would
//! refuse all of one for a single record that is unknown or cut.

use std::iter::repeat_n;
use std::net::IpAddr;
use std::ops::Range;

use dns_parser::{Header, RData, Type};

use super::name::Name;
use super::names;
use crate::decode::reader::Reader;

pub(super) const HEADER_LEN: usize = 12;
/// The header's byte that holds the reserved Z bit, and that bit.
const Z_BYTE: usize = 3;
const Z_BIT: u8 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    Question,
    Answer,
    Authority,
    Additional,
}

impl Section {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Section::Question => "Question",
            Section::Answer => "Answer",
            Section::Authority => "Authority",
            Section::Additional => "Additional",
        }
    }
}

/// A question or a resource record. A question has no TTL and no data.
#[derive(Clone, Debug)]
pub(super) struct Entry<'a> {
    pub section: Section,
    pub name: Name<'a>,
    /// The record type.
    pub kind: u16,
    pub class: u16,
    pub ttl: u32,
    pub data: Reader<'a>,
    /// Where the whole entry lies in its message.
    pub range: Range<usize>,
    /// Where its name ends and its type begins.
    pub kind_at: usize,
}

impl<'a> Entry<'a> {
    fn read(reader: &mut Reader<'a>, section: Section) -> Option<Entry<'a>> {
        let start = reader.position();
        let name = Name::read(reader)?;
        let kind_at = reader.position();
        let kind = reader.u16()?;
        let class = reader.u16()?;
        let (ttl, data) = if section == Section::Question {
            (0, reader.take(0)?)
        } else {
            (reader.u32()?, reader.length_prefixed(2)?)
        };
        Some(Entry { section, name, kind, class, ttl, data, range: start..reader.position(), kind_at })
    }

    /// The address in an A or AAAA record.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        let kind = match self.kind {
            names::A => Type::A,
            names::AAAA => Type::AAAA,
            _ => return None,
        };
        match RData::parse(kind, self.data.bytes(), self.data.whole()).ok()? {
            RData::A(record) => Some(record.0.into()),
            RData::AAAA(record) => Some(record.0.into()),
            _ => None,
        }
    }
}

/// A query or a response, of which at least the header was captured.
#[derive(Clone, Copy, Debug)]
pub(super) struct Message<'a> {
    bytes: &'a [u8],
    pub header: Header,
}

impl<'a> Message<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Message<'a>> {
        // dns-parser refuses a header with the reserved bit set, but servers answer such queries, so they count.
        let mut header: [u8; HEADER_LEN] = *bytes.first_chunk()?;
        header[Z_BYTE] &= !Z_BIT;
        Some(Message { bytes, header: Header::parse(&header).ok()? })
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub(crate) fn is_response(&self) -> bool {
        !self.header.query
    }

    pub(crate) fn opcode(&self) -> u16 {
        self.header.opcode.into()
    }

    /// The response code, with the upper eight bits that EDNS keeps in its OPT record (RFC 6891 section 6.1.3).
    pub(crate) fn rcode(&self) -> u16 {
        let low_bits: u8 = self.header.response_code.into();
        let mut rcode = u16::from(low_bits);
        if self.header.additional > 0
            && let Some(opt) = self.entries().find(|entry| entry.kind == names::OPT)
        {
            let [high_bits, ..] = opt.ttl.to_be_bytes();
            rcode |= u16::from(high_bits) << 4;
        }
        rcode
    }

    /// The first question. Messages with more are not used in practice.
    pub(crate) fn question(&self) -> Option<Entry<'a>> {
        self.entries().next().filter(|entry| entry.section == Section::Question)
    }

    /// The records of the answer section.
    pub(crate) fn answers(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        self.entries().skip(self.header.questions.into()).take(self.header.answers.into())
    }

    /// Whether the questions and the answers that its header counts can all be read.
    pub(crate) fn has_readable_answers(&self) -> bool {
        let count = usize::from(self.header.questions) + usize::from(self.header.answers);
        self.entries().take(count).count() == count
    }

    /// The entries of all four sections, up to the first that cannot be read.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'a>> + use<'a> {
        let sections = repeat_n(Section::Question, self.header.questions.into())
            .chain(repeat_n(Section::Answer, self.header.answers.into()))
            .chain(repeat_n(Section::Authority, self.header.nameservers.into()))
            .chain(repeat_n(Section::Additional, self.header.additional.into()));
        let mut reader = Reader::within(self.bytes, HEADER_LEN..self.bytes.len());
        sections.map_while(move |section| Entry::read(&mut reader, section))
    }
}
