//! The records of a lookup's answer.
//!
//! Turning records into text takes longer than pairing a response with its query does. So the analysis keeps the
//! response as it came, and the text is made with the lookup's record, on another thread.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::message::{Entry, Message};
use super::{names, rdata};

/// The most records kept of one lookup, which only a zone transfer exceeds.
const MAX_ANSWERS: usize = 4096;

/// One record of an answer.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Answer {
    /// The name that the record is about.
    pub name: String,
    /// The record's type, such as "A".
    #[serde(rename = "type")]
    pub kind: Cow<'static, str>,
    /// For how many seconds it may be cached.
    pub ttl: u32,
    /// Its data, as a zone file writes it.
    pub data: String,
}

/// The responses that hold a lookup's records. Only a zone transfer has more than one.
#[derive(Clone, Debug, Default)]
pub(super) struct Answers {
    responses: SmallVec<[Box<[u8]>; 1]>,
    /// How many of their records count.
    len: usize,
}

impl Answers {
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn clear(&mut self) {
        *self = Answers::default();
    }

    /// Adds the answer section of `response`, and shows `on_record` each of its records that there is room for.
    pub(super) fn add(&mut self, response: &Message, mut on_record: impl FnMut(&Entry)) {
        let len_before = self.len;
        for record in response.answers().take(MAX_ANSWERS - self.len) {
            on_record(&record);
            self.len += 1;
        }
        if self.len > len_before {
            self.responses.push(response.bytes().into());
        }
    }

    pub(super) fn to_records(&self) -> Vec<Answer> {
        let responses = self.responses.iter().filter_map(|bytes| Message::parse(bytes));
        let mut records = Vec::with_capacity(self.len);
        for record in responses.flat_map(|response| response.answers()).take(self.len) {
            records.push(Answer {
                name: record.name.text(),
                kind: names::type_name(record.kind),
                ttl: record.ttl,
                data: rdata::text(&record),
            });
        }
        records
    }
}
