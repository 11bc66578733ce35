//! The fuzz targets for capture files, single frames, display filters and the small text formats.

use std::sync::LazyLock;

use crate::analysis::{Analysis, Annotations, Needs};
use crate::base::units::Timestamp;
use crate::capture::{CaptureWriter, FileFormat, Frame, LinkType, Source};
use crate::cli::input::{parse_duration, parse_size};
use crate::fields::AnnotatedFrame;
use crate::fields::filter::Filter;
use crate::lab::{HostSettings, LinkSettings};
use crate::pipeline::StoreSink;
use crate::proto::Keys;
use crate::proto::echo::format::Deframer;
use crate::proto::http::Privacy;
use crate::report::{Keep, analyze_and_store};
use crate::teach::lesson::{Introduction, Lab, Sweep, Variation};
use crate::teach::worksheet::Worksheet;
use crate::{render, web_report};

use super::invariants::check_frames;
use super::runs_costly_checks;

/// A compressed file can hold a great many frames, and the rest would only slow the fuzzer down.
const MAX_FRAMES: usize = 64;
/// A record's length is taken modulo this, so that a mutated length seldom swallows the records after it.
const MAX_FRAME_LEN: usize = 2048;
const NANOS_PER_SECOND: u32 = 1_000_000_000;
const PCAP_FILE_HEADER_LEN: usize = 24;
const PCAP_LINK_TYPE_OFFSET: usize = 20;
const PCAP_RECORD_HEADER_LEN: usize = 16;

fn open(file: &[u8]) -> Result<Source, crate::capture::Error> {
    Source::from_bytes("input", file.to_vec().into())
}

/// Fuzzes the reader with a capture file, which may be compressed. What it reads must survive being written and read
/// again, and must make a web page and a worksheet.
pub fn file(input: &[u8]) {
    let Ok(mut source) = open(input) else { return };
    let Ok(Some(batch)) = source.next_batch() else { return };
    let frames: Vec<_> = batch.frames().take(MAX_FRAMES).collect();
    if frames.is_empty() {
        return;
    }
    let mut writer = CaptureWriter::new(Vec::new(), FileFormat::PcapNg);
    for frame in &frames {
        // The writer may refuse a frame, such as one from before 1970.
        let Ok(()) = writer.write(frame) else { return };
    }
    let saved = writer.finish().unwrap();
    assert_reads_back(&saved, &frames);

    let digest = input.iter().fold(0, |digest, byte| digest ^ byte);
    if runs_costly_checks(digest.into()) {
        let mut source = open(&saved).unwrap();
        let frames = StoreSink::for_charts(&source);
        let (report, store) = analyze_and_store(&mut source, Keep::Top(web_report::ROWS), frames).unwrap();
        render::html::document(
            &web_report::document(&report, &store, web_report::PageSettings::with_privacy(Privacy::Strict))
                .unwrap(),
        );
        let worksheet = Worksheet::of(&mut open(&saved).unwrap(), None, |_| {}).unwrap();
        let with_answers = true;
        render::markdown::document(&worksheet.document(with_answers));
    }
}

fn assert_reads_back(saved: &[u8], frames: &[Frame]) {
    let mut source = open(saved).unwrap();
    let mut written_frames = frames.iter();
    while let Some(batch) = source.next_batch().unwrap() {
        for read in batch.frames() {
            let written = written_frames.next().expect("more frames were read than written");
            assert_eq!(read.meta.time.unwrap_or_default(), written.meta.time.unwrap_or_default());
            assert_eq!(read.meta.wire_len, written.meta.wire_len);
            assert_eq!(read.meta.link, written.meta.link);
            // The writer gives NFLOG's attributes the byte order of its own file.
            if written.meta.link != LinkType::NFLOG {
                assert_eq!(read.data, written.data);
            }
        }
    }
    assert_eq!(written_frames.len(), 0, "fewer frames were read than written");
}

/// Fuzzes the decoders and the analysis with frames of any link type.
///
/// The input is a pcap file in nanoseconds, which is read so leniently that no mutation makes it invalid.
pub fn frames(input: &[u8]) {
    let Some((file_header, mut records)) = input.split_first_chunk::<PCAP_FILE_HEADER_LEN>() else { return };
    let link = LinkType(u16::from_le_bytes([
        file_header[PCAP_LINK_TYPE_OFFSET],
        file_header[PCAP_LINK_TYPE_OFFSET + 1],
    ]));
    let mut frames = Vec::new();
    while let Some(frame) = take_record(&mut records, link) {
        frames.push(frame);
    }
    check_frames(&frames, "");
}

/// Takes the next pcap record off the front of `records`.
fn take_record<'a>(records: &mut &'a [u8], link: LinkType) -> Option<Frame<'a>> {
    let (words, _) = records.split_off(..PCAP_RECORD_HEADER_LEN)?.as_chunks();
    let [seconds, nanos, captured_len, wire_len] = [0, 1, 2, 3].map(|index| u32::from_le_bytes(words[index]));
    let len = (captured_len as usize % MAX_FRAME_LEN).min(records.len());
    let data = records.split_off(..len)?;

    // An impossible count of nanoseconds selects the extreme times that only pcapng can hold.
    let scale = if nanos < NANOS_PER_SECOND { NANOS_PER_SECOND.into() } else { 1 << 32 };
    let time = Timestamp(i64::from(seconds).wrapping_mul(scale) + i64::from(nanos));
    let mut frame = Frame::new(time, link, data);
    frame.meta.wire_len = wire_len.max(frame.meta.wire_len);
    Some(frame)
}

/// Fuzzes display filters. One that parses is run on a DNS query and an HTTP request.
pub fn filter(input: &[u8]) {
    const DNS_QUERY: &[u8] = b"\x45\0\0\x2f\0\x01\0\0\x40\x11\0\0\xc0\0\x02\x01\xc0\0\x02\x02\
        \x0f\xa0\0\x35\0\x1b\0\0\
        \0\x01\x01\0\0\x01\0\0\0\0\0\0\x01a\0\0\x01\0\x01";
    const HTTP_REQUEST: &[u8] = b"\x45\0\0\0\0\x02\0\0\x40\x06\0\0\xc0\0\x02\x01\xc0\0\x02\x02\
        \x0f\xa0\0\x50\0\0\0\x01\0\0\0\x01\x50\x18\xff\xff\0\0\0\0\
        GET /a HTTP/1.1\r\nHost: a\r\n\r\n";
    static FRAMES: LazyLock<[(Frame, Annotations); 2]> = LazyLock::new(|| {
        let mut analysis = Analysis::new(Needs::ANNOTATIONS | Needs::RECORDS);
        [DNS_QUERY, HTTP_REQUEST].map(|packet| {
            let frame = Frame::new(Timestamp(0), LinkType::RAW, packet);
            analysis.observe(&frame);
            (frame, analysis.annotations().clone())
        })
    });

    let text = String::from_utf8_lossy(input);
    match Filter::parse(&text) {
        Ok(mut filter) => {
            for (frame, annotations) in FRAMES.iter() {
                filter.matches(AnnotatedFrame { frame, annotations });
            }
        }
        Err(error) => {
            assert!(text.get(error.range.clone()).is_some());
            assert!(error.underlined_in(&text).to_string().contains('^'));
        }
    }
}

/// Fuzzes the small formats: key logs, the echo protocol, the values of flags, and lab files.
pub fn settings(input: &[u8]) {
    Keys::default().add(input);

    // An echo stream gives the same probes however it is cut into reads.
    let probes_in = |reads: &[&[u8]]| {
        let mut deframer = Deframer::default();
        let mut probes = Vec::new();
        for read in reads {
            probes.extend(deframer.feed(read)?);
        }
        Some(probes)
    };
    let (first_half, second_half) = input.split_at(input.len() / 2);
    assert_eq!(probes_in(&[first_half, second_half]), probes_in(&[input]));

    let text = String::from_utf8_lossy(input);
    let _ = parse_duration(&text);
    let _ = parse_size(&text);
    let _ = text.parse::<Sweep>();
    let _ = text.parse::<HostSettings>();
    if let Ok(link) = text.parse::<LinkSettings>() {
        let _ = link.resolve();
    }
    if let Ok(lab) = Lab::parse("input", &text) {
        let plans = lab.plans(&LinkSettings::default(), &HostSettings::default());
        assert!(plans.iter().all(|script| script.plan.resolve().is_ok()));
        let _ = Introduction::new(&lab, &lab.experiment(Variation::default()));
        for (_, experiment) in lab.things_to_try() {
            let _ = Introduction::new(&lab, &experiment);
        }
    }
}
