//! Says what a file is when it is not a capture that we read, and what to do with it.

use std::path::Path;

use super::parse::Parser;

const CONVERT: &str = "Convert it with Wireshark's `editcap -F pcapng FILE out.pcapng`";
const RECORD: &str =
    "wirelab reads pcap and pcapng, as written by `wirelab capture`, `tcpdump -w` or Wireshark";

pub(super) const TEXT_MODE: &str = "is a capture whose line endings were changed, as by a text-mode \
    transfer or `ssh -t`. Copy the original again in binary mode, or use ssh without -t";

/// Magic number, what it marks, and the remedy.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"snoop\0\0\0", "a Solaris snoop capture", CONVERT),
    (b"btsnoop\0", "a Bluetooth snoop log", "Open it in Wireshark; wirelab does not decode Bluetooth"),
    (b"GMBU", "a Microsoft Network Monitor capture", CONVERT),
    (b"RTSS", "a Microsoft Network Monitor capture", CONVERT),
    (b"XCP\0", "a NetXRay or Windows Sniffer capture", CONVERT),
    (b"TRSNIFF", "a Sniffer capture", CONVERT),
    (b"\x7fver", "an OmniPeek capture", CONVERT),
    (b"iptrace ", "an AIX iptrace capture", CONVERT),
    (b"Observer", "a Viavi Observer capture", CONVERT),
    (b"PK\x03\x04", "a zip archive", "Unpack it with `unzip` and name the capture inside"),
    (b"7z\xbc\xaf", "a 7-Zip archive", "Unpack it with `7z x` and name the capture inside"),
    (b"Rar!", "a RAR archive", "Unpack it with `unrar x` and name the capture inside"),
    (
        b"MSCF",
        "a Windows cabinet",
        "If `netsh trace` made it, convert the .etl file beside it with etl2pcapng",
    ),
    (b"\xfd7zXZ\0", "compressed with xz", "Pipe it in: `xz -dc FILE | wirelab analyze -`"),
    (b"BZh", "compressed with bzip2", "Pipe it in: `bzip2 -dc FILE | wirelab analyze -`"),
    (b"\x04\x22\x4d\x18", "compressed with lz4", "Pipe it in: `lz4 -dc FILE | wirelab analyze -`"),
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the capture itself with `git lfs pull`"),
];

/// Continues a sentence that starts with the file's name.
pub(super) fn describe(name: &str, start: &[u8]) -> String {
    if let Some((_, what, remedy)) = SIGNATURES.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return format!("is {what}. {remedy}");
    }
    // pcapng's magic number, "\n\r\r\n", was chosen to show this.
    let converted: [&[u8]; 4] = [b"\r\n\r\r\r\n", b"\r\n\r\r\n", b"\n\r\n", b"\n\n\n"];
    if converted.iter().any(|magic| start.starts_with(magic)) && !is_text(start) {
        return TEXT_MODE.to_owned();
    }
    if let Some(units) = start.strip_prefix(b"\xff\xfe") {
        let low_bytes: Vec<u8> = units.iter().step_by(2).copied().collect();
        return match is_text(&low_bytes) {
            true => describe_text(&low_bytes),
            false => "was turned into UTF-16 text, as PowerShell's `>` does, and bytes were lost. \
                      Capture again with `-w FILE` and copy the file, or redirect in cmd.exe"
                .to_owned(),
        };
    }
    if start.starts_with("\u{fffd}".as_bytes()) || (start.starts_with(b"\xef\xbb\xbf") && !is_text(start)) {
        return "was saved as UTF-8 text, and bytes were lost. Copy the original again in binary mode"
            .to_owned();
    }
    if start.get(257..262) == Some(b"ustar") {
        return "is a tar archive. Unpack it with `tar xf` and name the captures inside".to_owned();
    }
    if is_event_trace(name, start) {
        return "is a Windows event trace (ETL). Convert it with `pktmon etl2pcap FILE`, \
                or with etl2pcapng if `netsh trace` made it"
            .to_owned();
    }
    let follows_text = |at: &usize| start[at - 1] == b'\n' && is_text(&start[..*at]);
    if let Some(at) = (1..start.len()).filter(follows_text).find(|&at| Parser::of(&start[at..]).is_some()) {
        return format!(
            "has text before the capture, such as a login banner or tcpdump's messages. \
             Leave out `2>&1` and `ssh -t`, or skip the text: `tail -c +{} FILE | wirelab analyze -`",
            at + 1
        );
    }
    if is_text(start) {
        describe_text(start)
    } else {
        format!("is not a capture in a known format. {RECORD}")
    }
}

/// ETL has no magic number, but its first buffer holds the logger's header event, which starts at byte 72.
fn is_event_trace(name: &str, start: &[u8]) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("etl"))
        || matches!(start.get(72..76), Some([2, 0, 1 | 2, 0xc0]))
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace() || *byte == 0x1b)
}

fn describe_text(start: &[u8]) -> String {
    let text = String::from_utf8_lossy(start).to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
    if has(&["<!doctype html", "<html"]) {
        "is a web page, not a capture. Download it again by the link to the raw file".to_owned()
    } else if has(&["client_random ", "_traffic_secret"]) {
        "is a TLS key log, not a capture. Name the capture that it belongs to".to_owned()
    } else if has(&[" ip ", " ip6 ", " arp, ", "listening on "]) && has(&[" > ", "length", "link-type"]) {
        "is tcpdump's printed output, which lacks the packets' bytes. Record with `tcpdump -w FILE`, \
         or `tcpdump -U -w -` into a pipe"
            .to_owned()
    } else {
        format!("is text, not a capture. {RECORD}; `text2pcap` converts a hex dump")
    }
}
