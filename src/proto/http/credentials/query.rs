//! Hides the values of a URL's parameters.

use super::names::{has_named_secret, is_secret_name};
use super::shapes::{self, TOKEN_LEN};
use super::{EditedUrl, Privacy, decoded, path};

/// Hides what `privacy` asks for in `query`, a part of `url` that runs from its first `?` or `#` to its end.
///
/// A semicolon does not end a parameter here, because it is as likely to be a part of a password.
pub(super) fn hide(query: &str, privacy: Privacy, url: &mut EditedUrl) {
    let mut names_user = false;
    for parameter in query.get(1..).unwrap_or_default().split(['&', '#']) {
        names_user |= parameter.starts_with("u=");
        // After `u`, InfluxDB and Subsonic take the password as `p`. A number there is more likely a page's.
        if names_user
            && let Some(password) = parameter.strip_prefix("p=")
            && password.parse::<u16>().is_err()
        {
            url.hide(password);
        } else {
            hide_parameter(parameter, privacy, url);
        }
    }
}

/// Hides what `privacy` asks for in `parameter`, which is `name=value` or a bare value, and is a part of `url`.
pub(super) fn hide_parameter(parameter: &str, privacy: Privacy, url: &mut EditedUrl) {
    let (name, value) = match parameter.split_once('=') {
        Some((name, value)) if is_name(name, value, privacy) => (name, value),
        _ => ("", parameter),
    };
    if value.is_empty() {
        return;
    }
    if privacy == Privacy::Strict || is_secret_name(&decoded(name)) || is_secret_value(&decoded(value)) {
        url.hide(value);
    }
}

/// Whether the text before a parameter's first equals sign is a name, and not itself data with such a sign in it.
fn is_name(name: &str, value: &str, privacy: Privacy) -> bool {
    let name = decoded(name);
    match privacy {
        Privacy::Ordinary => !is_secret_value(&name),
        Privacy::Strict => {
            // Base64 may end with two equals signs.
            value != "=" && !name.contains('=') && !path::could_be_private(&name)
        }
    }
}

pub(super) fn is_secret_value(value: &str) -> bool {
    shapes::has_credential(value)
        || has_named_secret(value)
        || shapes::has_random_text(value, TOKEN_LEN)
        || shapes::has_long_hex(value)
}
