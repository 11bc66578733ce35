//! Each variant of pcap and pcapng, compression, and files that are not captures.

use std::os::unix::fs::FileExt;

use super::*;
use crate::base::units::Timestamp;

#[test]
fn every_variant_of_pcap_gives_the_same_frame() {
    /// The magic number of a patched libpcap whose record headers have eight bytes more.
    const MODIFIED_MAGIC: u32 = 0xa1b2_cd34;
    /// In the header's link field: each frame ends in an FCS of two 16-bit words.
    const HAS_FCS: u32 = 0x2400_0000;
    const SECONDS: u32 = 4_000_000_000;
    // The magic number, the minor version, and the record's header after its seconds.
    // Version 2.2 has the two lengths swapped, and 2.3 may have them either way.
    let variants: [(u32, u16, &[u32]); 6] = [
        (MICROSECOND_MAGIC, 4, &[7, 3, 60]),
        (NANOSECOND_MAGIC, 4, &[7000, 3, 60]),
        (MODIFIED_MAGIC, 4, &[7, 3, 60, 1, 2]),
        (MICROSECOND_MAGIC, 2, &[7, 60, 3]),
        (MICROSECOND_MAGIC, 3, &[7, 60, 3]),
        (MICROSECOND_MAGIC, 3, &[7, 3, 60]),
    ];
    let time = Some(Timestamp(i64::from(SECONDS) * NANOS_PER_SECOND + 7000));
    let meta = FrameMeta { time, wire_len: 60, link: LinkType::RAW, interface: 0, fcs_len: 4, flags: 0 };
    let expected = [OwnedFrame { meta, data: b"abc".to_vec(), comments: Vec::new() }];

    // Some systems have written 12 or 14 for raw IP.
    for (order, raw_ip) in [(LITTLE_ENDIAN, 12), (BIG_ENDIAN, 14)] {
        for (magic, minor_version, record_header) in variants {
            let mut file = order.pcap_header(magic, minor_version, HAS_FCS | raw_ip);
            file.extend(order.words(&[SECONDS]));
            file.extend(order.words(record_header));
            file.extend(b"abc");
            assert_eq!(read(&file).frames, expected, "{magic:x} 2.{minor_version}");
        }
    }
}

#[test]
fn pcapng_keeps_the_link_type_clock_and_fcs_of_each_interface() {
    let Contents { frames, info } = read(&varied_pcapng());
    let year_2106 = (1 << 32) * NANOS_PER_SECOND;
    let expected = [
        (0, LinkType::ETHERNET, Some(5), 5, 4, "abcde"),
        (1, LinkType::RAW, Some(NANOS_PER_SECOND * 3 / 2), 2, 2, "fg"),
        (2, LinkType::LINUX_SLL, Some(year_2106 + 1000), 1, 0, "h"),
        (2, LinkType::LINUX_SLL, None, 9, 0, "ijk"),
        (2, LinkType::LINUX_SLL, Some(year_2106 + 2000), 60, 0, "l"),
    ];
    assert_eq!(frames.len(), expected.len());
    for (frame, (interface, link, nanos, wire_len, fcs_len, data)) in frames.iter().zip(expected) {
        assert_eq!(
            frame.meta,
            FrameMeta { time: nanos.map(Timestamp), wire_len, link, interface, fcs_len, flags: 0 }
        );
        assert_eq!(frame.data, data.as_bytes());
    }
    assert_eq!(frames[0].comments, ["one", "two"]);
    assert!(frames[1].comments.is_empty());

    assert_eq!(info.interfaces[0].name.as_deref(), Some("eth\u{fffd}0"));
    assert_eq!(info.interfaces[2].snap_len, Some(3));
    assert_eq!(info.comments, ["first"]);
    assert_eq!(info.tls_secrets, b"KEY 1\n");
    assert_eq!(info.dropped, Some(7));
}

#[test]
fn compression_and_concatenation_change_no_frame() {
    let plain = pcap_at(1..700, 1000);
    let expected = read(&plain).frames;
    assert_eq!(expected.len(), 699);
    let (head, tail) = plain.split_at(5000);
    for (file, format) in [
        ([gzip(head), gzip(tail)].concat(), "pcap, gzip"),
        ([zstd(head), zstd(tail)].concat(), "pcap, zstd"),
        (gzip(&zstd(&plain)), "pcap, zstd, gzip"),
        ([pcap_at(1..9, 1000), pcap_at(9..700, 1000)].concat(), "pcap"),
    ] {
        let Contents { frames, info } = read(&file);
        assert!(frames == expected, "{format}");
        assert!(!info.truncated, "{format}");
        assert_eq!(info.format, format);
        assert_eq!(info.bytes_read, file.len() as u64);
    }
    assert_error(try_read(&gzip(&gzip(&gzip(&plain)))), "Decompress it first");
}

#[test]
fn a_zstd_window_over_the_cap_is_refused() {
    const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
    const LAST_BLOCK: u32 = 1;
    let plain = pcap_at(1..2, 44);
    // A zstd frame with one uncompressed block, which asks for a window of 2^`window_log` bytes.
    let with_window = |window_log: u8| {
        let frame_header = [0, (window_log - 10) << 3];
        let block_header = ((plain.len() as u32) << 3 | LAST_BLOCK).to_le_bytes();
        [&ZSTD_MAGIC[..], &frame_header, &block_header[..3], &plain].concat()
    };
    assert_eq!(read(&with_window(27)).frames.len(), 1);
    assert_error(try_read(&with_window(28)), "too much memory");
}

#[test]
fn interfaces_comments_and_secrets_are_capped() {
    let order = LITTLE_ENDIAN;
    let interface = order.interface(1, 0, &[]);
    let comments = order.section(&[(OPT_COMMENT, &[b'c'; 60_000])]).repeat(20);
    let secrets = order
        .block(SECRETS_BLOCK, &[order.words(&[TLS_KEY_LOG, 15_000_000]), vec![b'#'; 15_000_000]].concat());
    for (blocks, frame_count, warning) in [
        (interface.repeat(65_536), 0, "limit of 65536 interfaces"),
        (comments, 1, "first 1.00 MB of section comments"),
        (secrets.repeat(5), 1, "first 64.0 MB of embedded TLS secrets"),
    ] {
        let file = [order.section(&[]), blocks, interface.clone(), order.packet(0, 1, b"abcd", &[])].concat();
        let Contents { frames, info } = read(&file);
        assert_eq!(frames.len(), frame_count);
        assert_contains(&info.warnings[0], &[warning]);
        assert!(info.comments.len() <= 16);
        assert!(info.tls_secrets.len() <= 64_000_000);
    }
}

/// `bytes` as PowerShell's `>` writes them: each widened to UTF-16, after a byte order mark.
fn as_utf16(bytes: &[u8]) -> Vec<u8> {
    let mut file = vec![0xff, 0xfe];
    file.extend(bytes.iter().flat_map(|&byte| [byte, 0]));
    file
}

/// `bytes` after a transfer in text mode, which puts a CR before each LF.
fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').collect();
    lines.join(&b"\r\n"[..])
}

#[test]
fn a_file_that_is_not_a_capture_is_named_with_a_remedy() {
    let printed = b"12:00:00.000001 IP 192.0.2.1.80 > 192.0.2.2.5000: Flags [S], length 0\n";
    let cases: [(Vec<u8>, &str); 16] = [
        (vec![], "is empty"),
        (gzip(b""), "is empty"),
        (b"snoop\0\0\0\0\0\0\x02".into(), "snoop capture. Convert"),
        (b"GMBU\0\x02\x01\0".into(), "Network Monitor"),
        ([&[0; 72][..], b"\x02\0\x02\xc0"].concat(), "event trace"),
        (b"PK\x03\x04\x14\0\0\0".into(), "unzip"),
        (b"\xfd7zXZ\0\0\x04".into(), "xz -dc"),
        (gzip(&[&[0; 257][..], b"ustar"].concat()), "tar xf"),
        (printed.into(), "tcpdump's printed output"),
        (as_utf16(printed), "tcpdump's printed output"),
        (as_utf16(&pcap_at(1..2, 4)), "PowerShell"),
        (String::from_utf8_lossy(&pcap_at(1..2, 4)).as_bytes().into(), "saved as UTF-8"),
        (with_crlf(&varied_pcapng()), "binary mode"),
        (with_crlf(&pcap_at(1..30, 40)), "binary mode"),
        ([&b"Welcome\n"[..], &pcap_at(1..2, 4)].concat(), "tail -c +9"),
        (vec![1, 2, 3], "not a capture"),
    ];
    for (file, message) in cases {
        assert_error(try_read(&file), message);
    }
    let folder = tempfile::tempdir().unwrap();
    assert_error(Source::open(&[folder.path().into()]), "is a folder");
    assert_error(Source::open(&[folder.path().join("absent")]), "absent does not exist");
}

#[test]
fn file_offsets_find_frames_again_even_those_larger_than_a_batch() {
    let folder = tempfile::tempdir().unwrap();
    let bytes = [pcap_at(1..900, 1001), pcap_at(7..9, 700_000)].concat();
    let mut source = Source::open(&[save(folder.path(), "plain", &bytes)]).unwrap();
    let file = source.plain_file().unwrap();
    let mut frame_count = 0;
    while let Some(batch) = source.next_batch().unwrap() {
        for frame in batch.frames() {
            let mut reread = vec![0; frame.data.len()];
            file.read_exact_at(&mut reread, frame.file_offset.unwrap()).unwrap();
            assert!(reread == frame.data);
            frame_count += 1;
        }
    }
    assert_eq!(frame_count, 901);

    let compressed = Source::open(&[save(folder.path(), "compressed", &gzip(&bytes))]).unwrap();
    assert!(compressed.plain_file().is_none());
}
