//! Traffic that is not RTP or iperf3 is never taken for either, and damaged packets do no harm.

use fastrand::Rng;

use super::*;
use crate::run::{json_of, stdout_of, words};

/// Makes a datagram from its flow's own 16 random bytes and its index.
type MakePayload = fn(&mut Rng, &[u8], u32) -> Vec<u8>;

fn random_bytes(random: &mut Rng, len: usize) -> Vec<u8> {
    std::iter::repeat_with(|| random.u8(..)).take(len).collect()
}

/// The protocols that are found in `flows` flows of 40 datagrams.
fn protocols_found(flows: u16, payload: MakePayload) -> Vec<Value> {
    let mut random = Rng::with_seed(1);
    let mut capture = TestCapture::raw_ip();
    for flow in 0..flows {
        let own = random_bytes(&mut random, 16);
        let sender = format!("192.0.2.1:{}", 40_000 + flow);
        for index in 0..40 {
            let time_ms = f64::from(flow) * 800.0 + f64::from(index) * 20.0;
            capture
                .add(time_ms, udp_packet(&sender, "198.51.100.2:16384", &payload(&mut random, &own, index)));
        }
    }
    let applications = column(&capture.report()["flows"], "application");
    assert_eq!(items(&applications).len(), usize::from(flows));
    items(&applications).iter().filter(|name| !name.is_null()).cloned().collect()
}

#[test]
fn random_bytes_are_not_rtp_even_with_its_first_byte() {
    let nothing: [Value; 0] = [];
    assert_eq!(protocols_found(1000, |random, _, _| random_bytes(random, 60)), nothing);
    assert_eq!(
        protocols_found(1000, |random, _, _| [vec![0x80], random_bytes(random, 60)].concat()),
        nothing
    );
}

#[test]
fn other_protocols_with_counters_are_neither_rtp_nor_iperf3() {
    let shapes: [MakePayload; 7] = [
        // ESP in UDP: an index that looks like RTP's first bytes, a counter, and ciphertext.
        |random, own, index| [&[0x80], &own[..3], &index.to_be_bytes(), &random_bytes(random, 40)].concat(),
        // The same with a counter for its nonce.
        |_, own, index| {
            [&[0x80], &own[..3], &index.to_be_bytes(), &u64::from(index).to_be_bytes(), own].concat()
        },
        // WireGuard's data.
        |_, own, index| {
            [&[4, 0, 0, 0, own[0], own[1], 0, 0][..], &u64::from(index).to_le_bytes(), own].concat()
        },
        // A counter where RTP has its own, and then constants, a second counter, or noise.
        |_, own, index| [&(0x8000_0000 + index).to_be_bytes(), own].concat(),
        |_, own, index| [&(0x8000_0000 + index).to_be_bytes()[..], &index.to_be_bytes(), own].concat(),
        |random, own, index| {
            [&(0x8000_0000 + index).to_be_bytes()[..], &random_bytes(random, 4), own].concat()
        },
        // Two counters, where iperf3 has its clock and its counter.
        |_, own, index| [&u64::from(index).to_be_bytes()[..], &(index + 1).to_be_bytes(), own].concat(),
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        assert_eq!(protocols_found(50, shape), [Value::Null; 0], "shape {index}");
    }
}

#[test]
fn recordings_that_are_cut_and_mutated_are_read_to_the_end() {
    const FILE_HEADER_LEN: usize = 24;
    const RECORD_HEADER_LEN: usize = 16;
    /// Ethernet's, IPv4's and UDP's, which are left alone so that the damage reaches the parsers.
    const HEADERS_LEN: usize = 42;
    let mut random = Rng::with_seed(2);
    for entry in std::fs::read_dir("tests/cases/real_time").unwrap() {
        let path = entry.unwrap().path();
        if path.extension().unwrap() == "json" {
            continue;
        }
        let pcap =
            crate::run::run_wirelab(&["packets", path.to_str().unwrap(), "-w", "-", "-F", "pcap"], b"")
                .stdout;
        let (header, mut records) = pcap.split_at(FILE_HEADER_LEN);
        let mut damaged = header.to_vec();
        let mut frames = 0;
        while let Some((record_header, rest)) = records.split_first_chunk::<RECORD_HEADER_LEN>() {
            let len = u32::from_le_bytes(record_header[8..12].try_into().unwrap()) as usize;
            let mut frame = rest[..len].to_vec();
            records = &rest[len..];
            if len > HEADERS_LEN && random.u8(..4) == 0 {
                frame[random.usize(HEADERS_LEN..len.min(HEADERS_LEN + 48))] = random.u8(..);
            }
            if len > HEADERS_LEN && random.u8(..8) == 0 {
                frame.truncate(random.usize(HEADERS_LEN..len.min(HEADERS_LEN + 48)));
            }
            damaged.extend(
                [&record_header[..8], &(frame.len() as u32).to_le_bytes(), &record_header[12..], &frame]
                    .concat(),
            );
            frames += 1;
        }
        assert_eq!(json_of(&words("analyze - --json"), &damaged)["capture"]["packets"], frames);
        for protocol in ["rtp", "iperf3", "ntp", "wlecho"] {
            let command = format!("packets - -V -d udp.port==1-65535,{protocol}");
            assert_contains(&stdout_of(&words(&command), &damaged), &[&format!("Frame {frames}")]);
        }
    }
}
