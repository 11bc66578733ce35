//! A payload as lines of text that cannot act on a terminal. Whatever is not text becomes a dot.

use crate::base::text::acts_on_terminal;

/// The bytes that are searched at once for a character beyond ASCII.
const BLOCK_LEN: usize = 32;

/// `bytes` as text, without carriage returns.
pub(crate) fn as_text(bytes: &[u8]) -> String {
    let mut text = Vec::with_capacity(bytes.len());
    append_as_text(&mut text, bytes);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends the UTF-8 of what [`as_text`] gives.
pub(crate) fn append_as_text(text: &mut Vec<u8>, mut bytes: &[u8]) {
    loop {
        let (single_bytes, rest) = bytes.split_at(single_bytes_len(bytes));
        text.extend(single_bytes.iter().map(|&byte| if is_ascii_text(byte) { byte } else { b'.' }));
        let Some(next) = rest[..rest.len().min(char::MAX_LEN_UTF8)].utf8_chunks().next() else { return };
        let character = next.valid().chars().next();
        let (encoded, after) = rest.split_at(character.map_or(1, char::len_utf8));
        match character {
            Some('\r') => {}
            Some(character) if !acts_on_terminal(character) => text.extend_from_slice(encoded),
            _ => text.push(b'.'),
        }
        bytes = after;
    }
}

#[inline]
fn is_ascii_text(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\n' | b'\t')
}

/// How many of the first bytes each give one character: those before a carriage return, or before what may be a
/// character of several bytes.
#[inline]
fn single_bytes_len(bytes: &[u8]) -> usize {
    // `|` and `&` take no branch, so the compiler can test a whole block at once.
    let ends_run = |byte: u8, next: u8| (byte == b'\r') | ((byte >= 0xc2) & (next & 0xc0 == 0x80));
    let mut len = 0;
    while let Some(block) = bytes[len..].first_chunk::<{ BLOCK_LEN + 1 }>()
        && !(0..BLOCK_LEN).fold(false, |any, at| any | ends_run(block[at], block[at + 1]))
    {
        len += BLOCK_LEN;
    }
    let is_end = |&at: &usize| ends_run(bytes[at], bytes.get(at + 1).copied().unwrap_or(0));
    (len..bytes.len()).find(is_end).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn a_character_at_a_time(bytes: &[u8]) -> String {
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars().filter(|&character| character != '\r') {
                let is_shown = matches!(character, '\n' | '\t') || !acts_on_terminal(character);
                text.push(if is_shown { character } else { '.' });
            }
            text += &".".repeat(chunk.invalid().len());
        }
        text
    }

    #[test]
    fn any_mix_of_text_and_noise_reads_as_it_would_a_character_at_a_time() {
        let pieces = [
            "\r\n",
            "é",
            "\u{202e}",
            "\u{9b}",
            "😀",
            "\x1b[2J",
            "a line of plain words that fills a block\t",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut bytes = Vec::new();
            for _ in 0..random.usize(..40) {
                let piece = random.choice(pieces).unwrap().as_bytes();
                bytes.extend(&piece[..random.usize(1..=piece.len())]);
                bytes.extend((0..random.usize(..3)).map(|_| random.u8(..)));
            }
            assert_eq!(as_text(&bytes), a_character_at_a_time(&bytes));
        }
    }
}
