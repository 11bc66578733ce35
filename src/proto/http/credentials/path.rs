//! Hides the segments of a URL's path that are tokens or personal data.

use std::net::IpAddr;

use super::names::{has_named_secret, is_secret_name};
use super::shapes::{self, TOKEN_LEN};
use super::{EditedUrl, Privacy, decoded, query, split_before};

/// After a segment of one of these names, the rest of a path is what lets anyone call the webhook.
const WEBHOOK_NAMES: [&str; 5] = ["webhook", "webhooks", "webhookb2", "hook", "hooks"];
/// After a segment that ends with one of these, the next is a secret unless it is made of words.
#[rustfmt::skip]
const TOKEN_LABELS: [&str; 13] = [
    "token", "tokens", "secret", "password", "key", "session", "sessions", "reset", "verify", "confirm", "activate",
    "invite", "unsubscribe",
];
/// After a segment that ends with one of these, the next is a secret however short it is, unless it is made of words.
const PASSWORD_LABELS: [&str; 9] =
    ["password", "passwd", "pass", "pwd", "passphrase", "passcode", "secret", "pin", "otp"];
/// After any other secret's name, a mix of letters and digits is a secret from this length.
const MIN_NAMED_CODE_LEN: usize = 5;
/// After a segment of one of these names, long hexadecimal text is a hash of public content.
const HASH_LABELS: [&str; 7] = ["commit", "commits", "blob", "blobs", "tree", "raw", "manifests"];
/// A label makes a segment of this many letters and digits a secret. Shorter ones are versions and the like.
const MIN_LABELLED_TOKEN_LEN: usize = 8;
/// Strict privacy hides random text from this length, at which short links and invitation codes start.
const MIN_SHORT_TOKEN_LEN: usize = 8;
/// Strict privacy hides a run of this length that mixes letters with digits, or has only capitals, words or not.
const MIN_LONG_RUN_LEN: usize = 16;
/// A date has 8 digits. Numbers of phones, accounts, cards and identity papers have at least this many.
const MIN_PERSONAL_NUMBER_DIGITS: usize = 9;
/// The longest of the usual extensions is `woff2`.
const MAX_EXTENSION_LEN: usize = 5;

/// What the segments before one say of it.
#[derive(Clone, Copy, Default)]
struct Context<'a> {
    previous: &'a str,
    is_in_webhook: bool,
}

/// Hides what `privacy` asks for in `path`, which is a part of `url`.
pub(super) fn hide(path: &str, privacy: Privacy, url: &mut EditedUrl) {
    let mut context = Context::default();
    for segment_and_parameters in path.split('/') {
        let (segment, parameters) = split_before(segment_and_parameters, [';']);
        let text = decoded(segment);
        context.is_in_webhook |= starts_slack_webhook(context.previous, &text);
        let is_hidden =
            is_secret(&text, context) || (privacy == Privacy::Strict && is_private(&text, context));
        if is_hidden {
            url.hide(segment);
        }
        for parameter in parameters.split(';') {
            query::hide_parameter(parameter, privacy, url);
        }
        context.is_in_webhook |= is_one_of(segment, &WEBHOOK_NAMES);
        context.previous = segment;
    }
}

fn is_one_of(segment: &str, names: &[&str]) -> bool {
    names.iter().any(|name| segment.eq_ignore_ascii_case(name))
}

/// Slack's webhooks are `/services/TEAM/BOT/TOKEN`, where a team's id is a T with capitals and digits.
fn starts_slack_webhook(previous: &str, segment: &str) -> bool {
    is_one_of(previous, &["services", "workflows", "triggers"])
        && segment.starts_with('T')
        && segment.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        && shapes::has_digit(segment)
}

/// Whether a segment is surely enough a secret for every report to hide it.
fn is_secret(segment: &str, context: Context) -> bool {
    if is_named_by(context.previous, segment) {
        return true;
    }
    // Most segments are short words or numbers, which none of the tests below could accept.
    if segment.len() < MIN_LABELLED_TOKEN_LEN && segment.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    // A URL inside a path has its user and password in a segment of their own.
    let has_password = segment.split_once('@').is_some_and(|(user, _)| user.contains(':'));
    if has_password || shapes::has_credential(segment) || has_named_secret(segment) {
        return true;
    }
    // A file's name often has a hash or a random id in it, and is still what the reader looks for.
    if segment.len() < MIN_LABELLED_TOKEN_LEN || is_file_name(segment) {
        return false;
    }
    if (context.is_in_webhook || is_token_label(context.previous)) && has_unlike_word(segment) {
        return true;
    }
    let is_hash = is_one_of(context.previous, &HASH_LABELS) || segment.starts_with("sha256:");
    shapes::has_random_text(segment, TOKEN_LEN) || (shapes::has_long_hex(segment) && !is_hash)
}

/// Whether `segment` is the value of a secret that the segment before it, `label`, names.
fn is_named_by(label: &str, segment: &str) -> bool {
    let is_words = segment.bytes().all(|byte| byte.is_ascii_alphabetic() || b"-_.".contains(&byte))
        && !segment.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_uppercase));
    if is_words || is_version(segment) || is_file_name(segment) {
        return false;
    }
    if is_one_of(shapes::runs(label).last().unwrap_or_default(), &PASSWORD_LABELS) {
        return true;
    }
    // This keeps `/auth/oauth2`.
    let stem = segment.strip_suffix(|letter: char| letter.is_ascii_digit()).unwrap_or(segment);
    shapes::runs(stem).any(|run| is_code(run, MIN_NAMED_CODE_LEN)) && is_secret_name(label)
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|number| number.parse::<f32>().is_ok())
}

fn is_token_label(segment: &str) -> bool {
    let last_word = shapes::runs(segment).last().unwrap_or_default();
    is_one_of(last_word, &TOKEN_LABELS) || last_word.eq_ignore_ascii_case("apikey")
}

/// Whether a segment has a long run that is neither a word nor a number.
fn has_unlike_word(segment: &str) -> bool {
    shapes::has_uuid(segment) || shapes::runs(segment).any(|run| is_code(run, MIN_LABELLED_TOKEN_LEN))
}

/// Whether a run of at least `min_len` mixes letters with digits, or is all capitals.
fn is_code(run: &str, min_len: usize) -> bool {
    let is_all_capitals = run.bytes().all(|byte| byte.is_ascii_uppercase());
    run.len() >= min_len && (is_all_capitals || (shapes::has_letter(run) && shapes::has_digit(run)))
}

fn is_file_name(segment: &str) -> bool {
    let Some((_, extension)) = segment.rsplit_once('.') else { return false };
    extension.len() <= MAX_EXTENSION_LEN
        && shapes::has_letter(extension)
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Whether a segment could be a token or could identify a person, so that strict privacy hides it.
fn is_private(segment: &str, context: Context) -> bool {
    if context.is_in_webhook || could_be_private(segment) {
        return true;
    }
    // These keep `/auth/login` and `/oauth/v2`.
    let is_words = segment.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_.".contains(&byte));
    let is_labelled = is_token_label(context.previous) || is_secret_name(context.previous);
    is_labelled && !is_words && !is_version(segment)
}

/// Whether a segment or a parameter's name could by its look alone be a token, or identify a person.
pub(super) fn could_be_private(text: &str) -> bool {
    // These show an encoded query, JSON, binary data, and base64's padding.
    let holds_data = text.contains(['?', '{', '"', char::REPLACEMENT_CHARACTER])
        || (text.contains('&') && text.contains('='))
        || text.ends_with('=');
    // Build tools put a short hash in the names of scripts and styles.
    let min_token_len = if is_file_name(text) { MIN_LONG_RUN_LEN } else { MIN_SHORT_TOKEN_LEN };
    let is_token = |run: &str| {
        let is_hex_token = shapes::is_hex(run) && shapes::has_letter(run) && run.len() >= min_token_len;
        is_hex_token || is_code(run, MIN_LONG_RUN_LEN)
    };
    holds_data
        || shapes::has_credential(text)
        || shapes::has_address(text)
        || shapes::has_uuid(text)
        || shapes::has_random_text(text, min_token_len)
        || shapes::runs(text).any(is_token)
        || has_personal_number(text)
        || text.parse::<IpAddr>().is_ok()
}

/// Whether `text` has a long number, which may be written in groups as `+1 (555) 010-0199` is.
fn has_personal_number(text: &str) -> bool {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit() && !" +-()".contains(letter));
    numbers.any(|number| number.bytes().filter(u8::is_ascii_digit).count() >= MIN_PERSONAL_NUMBER_DIGITS)
}
