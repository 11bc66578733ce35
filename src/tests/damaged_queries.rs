//! Recordings of real databases' traffic, with bytes changed, frames cut and frames left out.

use std::path::Path;

use super::OwnedFrame;
use crate::capture::Source;
use crate::fuzzing::invariants::check_frames;

/// Ethernet, IPv4 and TCP with timestamps. Damage after them reaches the parsers.
const HEADERS_LEN: usize = 66;
const ROUNDS: usize = 12;

#[test]
fn no_damage_breaks_an_invariant() {
    let mut random = fastrand::Rng::with_seed(5432);
    for name in [
        "psql_plain",
        "psycopg_pipeline",
        "mariadb_plain",
        "mariadb_prepared",
        "mariadb_compressed",
        "mysql_attributes",
    ] {
        let path = Path::new("tests/cases/databases").join(format!("{name}.pcap.zst"));
        let whole = OwnedFrame::read_all(&mut Source::open(&[path]).unwrap()).unwrap();
        for _ in 0..ROUNDS {
            let mut frames = whole.clone();
            frames.retain(|_| random.u8(..20) > 0);
            for frame in frames.iter_mut().filter(|frame| frame.data.len() > HEADERS_LEN) {
                // Lengths and types lie near the start.
                let at = random.usize(HEADERS_LEN..frame.data.len().min(HEADERS_LEN + 40));
                match random.u8(..10) {
                    0 => frame.data.truncate(at),
                    1 => frame.data[at] = random.u8(..),
                    2 => frame.data[at] = random.choice([0, 1, 0xfe, 0xff]).unwrap(),
                    _ => {}
                }
            }
            check_frames(&frames.iter().map(OwnedFrame::as_frame).collect::<Vec<_>>(), "");
        }
    }
}
