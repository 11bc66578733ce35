//! Every field, by name.

use std::sync::LazyLock;

use super::Field;
use super::protocols::GROUPS;

/// Out of 2. Below it, a suggestion is seldom the field that was meant.
const LEAST_LIKENESS: f64 = 1.35;

static BY_NAME: LazyLock<Vec<&'static Field>> = LazyLock::new(|| {
    let mut fields: Vec<_> = GROUPS.iter().copied().flatten().copied().flatten().copied().collect();
    fields.sort_by_key(|field| field.name);
    fields
});

/// In order of name.
pub fn all() -> &'static [&'static Field] {
    &BY_NAME
}

#[derive(Debug, thiserror::Error)]
#[error("there is no field `{name}`{}", nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default())]
pub struct UnknownField {
    pub name: String,
    pub nearest: Option<&'static str>,
}

pub fn get(name: &str) -> Option<&'static Field> {
    all().binary_search_by_key(&name, |field| field.name).ok().map(|index| all()[index])
}

pub fn find(name: &str) -> Result<&'static Field, UnknownField> {
    get(name).ok_or_else(|| {
        // Wireshark renamed these two protocols.
        let typed = name
            .chars()
            .take(64)
            .collect::<String>()
            .to_lowercase()
            .replacen("ssl", "tls", 1)
            .replacen("bootp", "dhcp", 1);
        UnknownField { name: name.to_owned(), nearest: nearest(&typed) }
    })
}

fn nearest(typed: &str) -> Option<&'static str> {
    let (mut nearest, mut best) = (None, LEAST_LIKENESS);
    for name in all().iter().map(|field| field.name) {
        let likeness = strsim::jaro_winkler(typed, name);
        // Counting edits is slow, and adds no more than the share of the letters that the two have in common.
        let common = typed.chars().filter(|&letter| name.contains(letter)).count().min(name.len());
        if likeness + common as f64 / typed.chars().count().max(name.len()) as f64 >= best {
            let likeness = likeness + strsim::normalized_damerau_levenshtein(typed, name);
            if likeness >= best {
                (nearest, best) = (Some(name), likeness);
            }
        }
    }
    nearest
}

pub fn starting_with(prefix: &str) -> &'static [&'static Field] {
    let rest = &all()[all().partition_point(|field| field.name < prefix)..];
    &rest[..rest.partition_point(|field| field.name.starts_with(prefix))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_unique_and_meanings_are_sentences() {
        for pair in all().windows(2) {
            assert_ne!(pair[0].name, pair[1].name);
        }
        for field in all() {
            assert!(field.meaning.ends_with('.') && !field.label.is_empty(), "{}", field.name);
        }
    }

    #[test]
    fn a_slip_gets_the_nearest_name() {
        for (typed, meant) in [
            ("tcp.scrport", "tcp.srcport"),
            ("ip.adr", "ip.addr"),
            ("ssl.record.length", "tls.record.length"),
            ("TCP", "tcp"),
        ] {
            assert_eq!(find(typed).unwrap_err().nearest, Some(meant));
        }
        assert_eq!(find("zzzzzz").unwrap_err().nearest, None);
    }
}
