//! Capture files, compressed or not, through the whole pipeline.
#![no_main]

use wirelab::capture::Source;
use wirelab::report::{self, Keep};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mut source) = Source::from_bytes("input", bytes.to_vec().into()) {
        let _ = report::analyze(&mut source, Keep::All, |_| {});
    }
});
