//! Bytes as offset, hex and ASCII, sixteen to a line.

use std::fmt;
use std::io::{self, Write};

use crate::base::text::write_hex;

const BYTES_PER_LINE: usize = 16;
const OFFSET_DIGITS: u32 = 4;

/// The character that stands for a byte beside its hex.
pub(crate) fn glyph(byte: u8) -> char {
    if byte.is_ascii_graphic() || byte == b' ' { byte.into() } else { '.' }
}

/// Writes `bytes` in tshark's layout, which text2pcap reads. Offsets count from `first_offset`.
pub(crate) fn write(out: &mut impl Write, bytes: &[u8], first_offset: u64) -> io::Result<()> {
    let mut line = String::new();
    for (offset, row) in (first_offset..).step_by(BYTES_PER_LINE).zip(bytes.chunks(BYTES_PER_LINE)) {
        line.clear();
        write_line(&mut line, offset, row).map_err(io::Error::other)?;
        out.write_all(line.as_bytes())?;
    }
    Ok(())
}

fn write_line(line: &mut String, offset: u64, row: &[u8]) -> fmt::Result {
    write_hex(line, offset, OFFSET_DIGITS)?;
    line.push_str("  ");
    for &byte in row {
        write_hex(line, byte.into(), 2)?;
        line.push(' ');
    }
    for _ in row.len()..BYTES_PER_LINE {
        line.push_str("   ");
    }
    line.push_str("  ");
    line.extend(row.iter().copied().map(glyph));
    line.push('\n');
    Ok(())
}
