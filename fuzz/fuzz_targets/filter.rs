//! Display filters, parsed and then run on a DNS query.
#![no_main]

use std::sync::LazyLock;

use wirelab::analysis::{Analysis, Notes};
use wirelab::capture::{Frame, LinkType};
use wirelab::fields::View;
use wirelab::fields::filter::Filter;
use wirelab::units::Timestamp;

const QUERY: &[u8] =
    b"\x45\0\0\x2f\0\x01\0\0\x40\x11\0\0\xc0\0\x02\x01\xc0\0\x02\x02\x0f\xa0\0\x35\0\x1b\0\0\
    \0\x01\x01\0\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01";

static NOTES: LazyLock<Notes> = LazyLock::new(|| {
    let mut analysis = Analysis::with_notes();
    analysis.observe(&Frame::new(Timestamp(0), LinkType::RAW, QUERY));
    analysis.notes().clone()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Filter::parse(text) {
        Ok(mut filter) => {
            _ = filter.matches(View { frame: &Frame::new(Timestamp(0), LinkType::RAW, QUERY), notes: &NOTES })
        }
        Err(mistake) => assert!(
            text.get(mistake.range.clone()).is_some() && mistake.pointed_at(text).to_string().contains('^')
        ),
    }
});
