//! The text files that users write: key logs, lab files and link settings.
#![no_main]

use wirelab::capture::keylog;
use wirelab::lab::lesson::Lab;
use wirelab::lab::{HostSettings, LinkSettings};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    keylog::lines(bytes).for_each(drop);
    let text = String::from_utf8_lossy(bytes);
    let link = text.parse::<LinkSettings>().unwrap_or_default();
    let _ = link.resolve();
    if let Ok(lab) = Lab::parse("input", &text) {
        lab.scripts(&link, &HostSettings::default());
    }
});
