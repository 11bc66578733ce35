//! Takes secrets and personal data out of URLs, for reports that will be passed around.
//!
//! `names` knows a secret by what it is called, and `shapes` by how it looks. `path` and `query` apply both to the
//! two parts of a URL. What is kept stays as it was sent, with its percent-encoding.

mod names;
mod path;
mod query;
mod shapes;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// What stands in a URL for a part that is hidden.
pub(crate) const REDACTED: &str = "REDACTED";
/// A URL is encoded once more each time that it becomes a parameter of another, as in a chain of logins.
const MAX_DECODINGS: usize = 4;

/// How much of a URL is hidden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Privacy {
    /// Hides what its name or its look shows to be a secret. This is for reports that the user reads.
    #[default]
    Ordinary,
    /// Also hides every parameter's value, and each path segment that could be a token or could identify a person.
    /// This is for the web page, which goes to other people.
    Strict,
}

impl Privacy {
    /// Takes the user, the password and what else is to be hidden out of a host, or a request's target in any form.
    pub(crate) fn apply(self, url: String) -> String {
        let (before_query, query) = split_before(&url, ['?', '#']);
        let scheme_len = match before_query.split_once("://") {
            Some((scheme, _)) if !scheme.contains('/') => scheme.len() + "://".len(),
            _ => 0,
        };
        let (authority, path) = split_before(&before_query[scheme_len..], ['/']);

        let mut edited = EditedUrl { original: &url, result: String::new(), copied_len: 0 };
        if let Some(at) = authority.rfind('@') {
            edited.replace(&authority[..=at], "");
        }
        path::hide(path, self, &mut edited);
        query::hide(query, self, &mut edited);
        edited.finish().unwrap_or(url)
    }
}

/// Hides a short message for people, such as a reason for closing, from the first word that shows a secret in it.
pub(crate) fn hide_in_message(message: &str) -> String {
    let mut kept = String::new();
    for word in message.split_inclusive(' ') {
        let is_after_label = kept.trim_end().strip_suffix(':').is_some_and(names::is_secret_name);
        let is_labelled = word
            .split_once(':')
            .is_some_and(|(label, value)| names::is_secret_name(label) && value.len() > 1);
        if is_after_label
            || is_labelled
            || shapes::has_address(word)
            || query::is_secret_value(&(kept.clone() + word))
        {
            return kept + REDACTED;
        }
        kept += word;
    }
    kept
}

/// A URL whose parts are being replaced, from left to right. It allocates nothing until one is.
struct EditedUrl<'a> {
    original: &'a str,
    result: String,
    /// How much of `original` is accounted for in `result`.
    copied_len: usize,
}

impl EditedUrl<'_> {
    /// Replaces `part`, which must be a slice of the original that lies after every part replaced so far.
    fn replace(&mut self, part: &str, replacement: &str) {
        if part.is_empty() {
            return;
        }
        let start = part.as_ptr().addr() - self.original.as_ptr().addr();
        self.result.push_str(&self.original[self.copied_len..start]);
        self.result.push_str(replacement);
        self.copied_len = start + part.len();
    }

    fn hide(&mut self, part: &str) {
        self.replace(part, REDACTED);
    }

    /// `None` if nothing was replaced.
    fn finish(self) -> Option<String> {
        (self.copied_len > 0).then(|| self.result + &self.original[self.copied_len..])
    }
}

/// Splits `text` where the first of `marks` is, which stays in the second part.
fn split_before<const N: usize>(text: &str, marks: [char; N]) -> (&str, &str) {
    text.split_at(text.find(marks).unwrap_or(text.len()))
}

/// `text` without its percent-encoding (RFC 3986 section 2.1), even if that was applied several times.
fn decoded(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..MAX_DECODINGS {
        let Cow::Owned(plainer) = percent_decode_str(&text).decode_utf8_lossy() else { break };
        text = Cow::Owned(plainer);
    }
    text
}
