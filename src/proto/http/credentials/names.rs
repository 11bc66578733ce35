//! Knows a secret by its name. All text here has been percent-decoded.

use arrayvec::ArrayString;

/// Only the end of a longer name is read. The longest secret names in common use have about 30 letters.
const MAX_NAME_LETTERS: usize = 64;

/// A name is a secret's if it contains one of these.
#[rustfmt::skip]
const SECRET_FRAGMENTS: [&str; 20] = [
    "token", "secret", "passw", "passphrase", "passcode", "credential", "signature", "session", "sessid", "apikey",
    "accesskey", "authoriz", "cookie", "jwt", "csrf", "xsrf", "saml", "assertion", "cardnum", "creditcard",
];
/// A name is a secret's if one of its words ends with one of these, as `authkey` and `user[pin]` do.
#[rustfmt::skip]
const SECRET_ENDINGS: [&str; 22] = [
    "key", "auth", "sig", "pass", "pwd", "pswd", "pw", "pin", "otp", "psk", "ticket", "hmac", "bearer", "verifier",
    "creds", "cvv", "cvc", "authcode", "accesscode", "resetcode", "verificationcode", "pincode",
];
/// A name is a secret's if one of these is a whole word of it. Too many other words end with them, such as `newsid`.
const SECRET_WORDS: [&str; 3] = ["sid", "code", "ssn"];
/// Words, and pairs of words, that only happen to end as a secret's name does.
#[rustfmt::skip]
const ORDINARY_ENDINGS: [&str; 38] = [
    "monkey", "donkey", "turkey", "hockey", "jockey", "whiskey", "mickey", "hotkey", "turnkey", "sortkey", "orderkey",
    "groupkey", "cachekey", "searchkey", "rowkey", "partitionkey", "primarykey", "foreignkey", "projectkey",
    "issuekey", "bypass", "compass", "overpass", "lowpass", "highpass", "hairpin", "unpin", "countrycode", "zipcode",
    "postcode", "postalcode", "areacode", "langcode", "languagecode", "currencycode", "statuscode", "errorcode",
    "productcode",
];
/// Ordinary words that cannot be among those endings, because `accesspin` and `smspin` end with them too.
const ORDINARY_WORDS: [&str; 1] = ["spin"];

/// Whether a parameter of this name holds a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = &name.as_bytes()[name.len().saturating_sub(MAX_NAME_LETTERS)..];
    // The words so far, run together and in lower case.
    let mut letters = ArrayString::<MAX_NAME_LETTERS>::new();
    let mut word_start = 0;
    for (index, byte) in name.iter().enumerate() {
        if !byte.is_ascii_alphabetic() {
            continue;
        }
        letters.push(byte.to_ascii_lowercase().into());
        // A word ends where its letters do, and where a capital follows a small letter.
        let next = name.get(index + 1).copied().unwrap_or_default();
        if !next.is_ascii_alphabetic() || (byte.is_ascii_lowercase() && next.is_ascii_uppercase()) {
            if is_secret_word(&letters[word_start..], &letters) {
                return true;
            }
            word_start = letters.len();
        }
    }
    SECRET_FRAGMENTS.iter().any(|fragment| letters.contains(fragment))
}

/// Whether `word` marks a secret. `name_so_far` is the name's letters up to the end of that word.
fn is_secret_word(word: &str, name_so_far: &str) -> bool {
    let sounds_secret =
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending));
    sounds_secret
        && !ORDINARY_WORDS.contains(&word)
        && !ORDINARY_ENDINGS.iter().any(|ending| name_so_far.ends_with(ending))
}

/// Whether `text` gives a secret by name within itself, as a nested URL (`/a?token=1`), JSON (`{"pin":1}`) or GraphQL
/// (`login(password:"a")`) can.
pub(super) fn has_named_secret(text: &str) -> bool {
    let is_quote = |letter: char| matches!(letter, '"' | '\'' | '\\');
    // A form sends each space as a plus sign.
    let is_space = |letter: char| matches!(letter, ' ' | '+');
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_-.[]".contains(letter);
    for (at, sign) in text.match_indices(['=', ':']) {
        let before = text[..at].trim_end_matches(is_space);
        let value = text[at + 1..].trim_start_matches(is_space);
        // Without quotes, a colon is more often a search's, as in `code:404`.
        let assigns = sign == "=" || before.ends_with(is_quote) || value.starts_with(is_quote);
        let before = before.trim_end_matches(is_quote);
        let name = &before[before.trim_end_matches(is_in_name).len()..];
        if assigns && !value.is_empty() && is_secret_name(name) {
            return true;
        }
    }
    false
}
