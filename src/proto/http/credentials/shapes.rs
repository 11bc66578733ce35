//! Knows tokens and personal data by their look. All text here has been percent-decoded.
//!
//! These are heuristics. A password made of words passes for a slug, and a long random id passes for a token.

/// How a JSON Web Token starts: an opening brace and a quote in base64.
const WEB_TOKEN_START: &str = "eyJ";
/// How the keys of much-used services start: Stripe, GitHub, GitLab, Slack, AWS and Google.
#[rustfmt::skip]
const KEY_PREFIXES: [&str; 16] = [
    "sk_live_", "sk_test_", "rk_live_", "whsec_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-",
    "xoxp-", "xapp-", "AKIA", "AIza", "ya29.",
];
/// The shortest text that is taken for a key because of its prefix.
const MIN_PREFIXED_KEY_LEN: usize = 16;
/// Random text of this many letters and digits holds about 120 bits, as tokens do. Shorter text is more often an id.
pub(super) const TOKEN_LEN: usize = 20;
/// The same for hexadecimal digits, which hold 4 bits each.
const HEX_TOKEN_LEN: usize = 32;
/// Random text changes between capitals, small letters and digits at every second or third place. Words run together
/// do so less often than at one place in this many.
const PLACES_PER_RANDOM_CHANGE: usize = 5;
/// Even short words run together have this many letters for each capital.
const LETTERS_PER_SHORT_WORD: usize = 3;
/// Text with fewer different letters than this is padding, such as `xxxxxxxx`.
const MIN_RANDOM_VARIETY: u32 = 5;
/// Few words have more consonants in a row than this.
const MAX_CONSONANTS_IN_A_ROW: usize = 4;
const MIN_WORD_LEN: usize = 3;

/// Whether `text` has something that can only be a credential or a card's number, wherever it stands.
pub(super) fn has_credential(text: &str) -> bool {
    has_web_token(text) || has_prefixed_key(text) || has_url_with_user(text) || is_card_number(text)
}

/// Whether `text` holds a JSON Web Token, which is three parts with dots between (RFC 7519).
fn has_web_token(text: &str) -> bool {
    text.find(WEB_TOKEN_START).is_some_and(|at| text[at..].matches('.').count() >= 2)
}

fn has_prefixed_key(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_-.".contains(letter));
    words.any(|word| {
        word.len() >= MIN_PREFIXED_KEY_LEN && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    })
}

fn has_url_with_user(text: &str) -> bool {
    let mut after_schemes = text.split("://").skip(1);
    after_schemes.any(|rest| super::split_before(rest, ['/', '?', '#']).0.contains('@'))
}

/// Whether `text` is a payment card's number: 15 or 16 digits that start as the large networks' do, and that pass
/// Luhn's check (ISO/IEC 7812). One in ten other numbers of that form passes too.
fn is_card_number(text: &str) -> bool {
    let is_number = text.bytes().all(|byte| byte.is_ascii_digit() || b" +-".contains(&byte));
    if !is_number || !text.starts_with(['3', '4', '5', '6']) {
        return false;
    }
    let mut digit_count = 0;
    let mut sum = 0;
    for digit in text.chars().rev().filter_map(|letter| letter.to_digit(10)) {
        let weighted = if digit_count % 2 == 1 { digit * 2 } else { digit };
        sum = (sum + weighted / 10 + weighted % 10) % 10;
        digit_count += 1;
    }
    matches!(digit_count, 15 | 16) && sum == 0
}

/// Whether `text` has a token in it: a stretch of at least `min_len` letters and digits that looks random.
pub(super) fn has_random_text(text: &str, min_len: usize) -> bool {
    if text.len() < min_len {
        return false;
    }
    // Base64 has these signs among its letters and digits (RFC 4648 sections 4 and 5).
    let mut stretches =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"+/-_".contains(letter));
    stretches.any(|stretch| {
        let is_random_run = |run: &str| run.len() >= min_len && Texture::of(run).is_random(min_len);
        let has_signs = || stretch.bytes().any(|byte| !byte.is_ascii_alphanumeric());
        runs(stretch).any(is_random_run) || (has_signs() && Texture::of(stretch).is_base64(min_len))
    })
}

/// Whether `text` has a run of hexadecimal digits as long as a token. A hash has one too.
pub(super) fn has_long_hex(text: &str) -> bool {
    runs(text).any(|run| run.len() >= HEX_TOKEN_LEN && is_hex(run) && has_letter(run))
}

/// Whether `text` has a UUID in it (RFC 9562 section 4).
pub(super) fn has_uuid(text: &str) -> bool {
    const FORM: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    let fits = |(byte, form): (&u8, &u8)| if *form == b'x' { byte.is_ascii_hexdigit() } else { byte == form };
    text.as_bytes().windows(FORM.len()).any(|window| window.iter().zip(FORM).all(fits))
}

/// Whether `text` has an e-mail address in it, or anything else of the form `user@host`.
pub(super) fn has_address(text: &str) -> bool {
    text.match_indices('@').any(|(at, _)| {
        let host = &text[at + 1..];
        let after_number = host.trim_start_matches(|letter: char| letter.is_ascii_digit());
        // These are `react@18.2.0`, `vue@3` and `logo@2x.png`, but not `ann@163.com`.
        let is_version = after_number.len() < host.len()
            && matches!(after_number.as_bytes(), [] | [b'.', b'0'..=b'9', ..] | [b'x', b'.', ..]);
        at > 0 && !host.is_empty() && !is_version
    })
}

/// The runs of ASCII letters and digits in `text`.
pub(super) fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|run| !run.is_empty())
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn has_letter(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_alphabetic())
}

pub(super) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// The counts that tell random text from words. Text is read in *pieces*: `getHTTPStatus200` has four.
#[derive(Default)]
struct Texture {
    capitals: usize,
    small_letters: usize,
    digits: usize,
    /// The pieces that are numbers.
    numbers: usize,
    /// A bit for each letter of the alphabet that occurs, in either case.
    letters_seen: u32,
    /// The letters in pieces that could be words.
    letters_in_words: usize,
    /// The places where a piece follows another with nothing between them.
    changes: usize,
    /// The number of runs of letters and digits.
    runs: usize,
    /// Some run has a letter that is no hexadecimal digit.
    is_beyond_hex: bool,
}

impl Texture {
    fn of(text: &str) -> Texture {
        let mut texture = Texture::default();
        for run in runs(text) {
            texture.runs += 1;
            texture.is_beyond_hex |= !is_hex(run);
            let mut rest = run.as_bytes();
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(first_piece_len(rest));
                texture.add_piece(piece);
                texture.changes += usize::from(!after.is_empty());
                rest = after;
            }
        }
        texture
    }

    fn add_piece(&mut self, piece: &[u8]) {
        if piece.first().is_some_and(u8::is_ascii_digit) {
            self.digits += piece.len();
            self.numbers += 1;
            return;
        }
        let capitals = piece.iter().take_while(|letter| letter.is_ascii_uppercase()).count();
        self.capitals += capitals;
        self.small_letters += piece.len() - capitals;
        for letter in piece {
            self.letters_seen |= 1 << (letter.to_ascii_lowercase() - b'a');
        }
        if could_be_word(piece) {
            self.letters_in_words += piece.len();
        }
    }

    /// Whether one run is random. Hexadecimal is left to the caller, since ids and hashes are written in it.
    fn is_random(&self, min_len: usize) -> bool {
        let letters = self.capitals + self.small_letters;
        let len = letters + self.digits;
        let changes_often = self.changes * PLACES_PER_RANDOM_CHANGE >= len;
        // A few letters beside a long number, as in `IMG20240115T103000`, are a label.
        let is_varied = self.letters_seen.count_ones() >= MIN_RANDOM_VARIETY;
        let has_no_words = self.letters_in_words == 0 && letters > self.digits && is_varied;
        let has_few_words = self.letters_in_words * 3 < letters * 2;
        // A name may have a model and a size in it, as `iPhone15ProMax256GB` does, but seldom a third number.
        let has_many_numbers = self.numbers > self.runs + 1;
        let has_many_capitals = len >= TOKEN_LEN && self.capitals * LETTERS_PER_SHORT_WORD > letters;
        let is_jumbled = changes_often && (has_few_words || has_many_numbers || has_many_capitals);
        len >= min_len && self.is_beyond_hex && (has_no_words || is_jumbled)
    }

    /// Whether several runs together are random. A slug or a path has a sign after every word, and base64 has one at
    /// every 32nd place.
    fn is_base64(&self, min_len: usize) -> bool {
        let has_both_cases = self.capitals > 0 && self.small_letters > 0;
        has_both_cases && self.changes >= 2 * self.runs && self.is_random(min_len)
    }
}

/// The length of the first piece of a run: a number, a row of capitals, or small letters after at most one capital.
fn first_piece_len(run: &[u8]) -> usize {
    let count_from = |start: usize, is_wanted: fn(&u8) -> bool| {
        run[start..].iter().take_while(|byte| is_wanted(byte)).count()
    };
    let digits = count_from(0, u8::is_ascii_digit);
    if digits > 0 {
        return digits;
    }
    let capitals = count_from(0, u8::is_ascii_uppercase);
    if capitals <= 1 {
        return capitals + count_from(capitals, u8::is_ascii_lowercase);
    }
    let last_starts_word = run.get(capitals).is_some_and(u8::is_ascii_lowercase);
    capitals - usize::from(last_starts_word)
}

/// Whether `piece` could be spoken: at least a fifth of its letters are vowels, and they are spread through it.
fn could_be_word(piece: &[u8]) -> bool {
    let is_vowel = |byte: &u8| matches!(byte.to_ascii_lowercase(), b'a' | b'e' | b'i' | b'o' | b'u' | b'y');
    let vowels = piece.iter().filter(|byte| is_vowel(byte)).count();
    piece.len() >= MIN_WORD_LEN
        && vowels * 5 >= piece.len()
        && piece.split(is_vowel).all(|consonants| consonants.len() <= MAX_CONSONANTS_IN_A_ROW)
}
