//! A student's id, and the name of their files.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::text::printable;

/// Windows gives these names to devices, with any extension.
const DEVICE_NAMES: [&str; 4] = ["con", "prn", "aux", "nul"];
const NUMBERED_DEVICE_NAMES: [&str; 2] = ["com", "lpt"];

/// One student of a class. It displays as their id, made safe for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Student {
    /// As the roster has it, so it may be any text.
    #[serde(rename = "student")]
    pub id: String,
    /// Names their folder and their files. It is one component of a path, on any system.
    pub folder: String,
}

impl Student {
    /// Gives `id` a folder that is none of `taken`, even on a disk that ignores case, and adds it to those.
    pub(super) fn new(id: &str, taken: &mut HashSet<String>) -> Student {
        let plain = file_name_for(id);
        let mut folder = plain.clone();
        let mut attempt = 1;
        while !taken.insert(without_case(&folder)) {
            attempt += 1;
            folder = format!("{plain}-{attempt}");
        }
        Student { id: id.to_owned(), folder }
    }

    /// Whether the folder is as [`Student::new`] makes them. That of a key which was edited may not be.
    pub(super) fn has_safe_folder(&self) -> bool {
        file_name_for(&self.folder) == self.folder
    }
}

impl fmt::Display for Student {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.id))
    }
}

/// The same text for all that differ only in case. Going through upper case also joins `ß` and `ss`.
pub(super) fn without_case(text: &str) -> String {
    text.to_uppercase().to_lowercase()
}

/// The id with `_` for each character that a path, a shell or a spreadsheet would act on.
pub(super) fn file_name_for(id: &str) -> String {
    let id = id.replace("..", "__");
    let last = id.chars().count().saturating_sub(1);
    let keep_or_replace = |(index, c): (usize, char)| {
        let is_inside = index > 0 && index < last;
        if c.is_alphanumeric() || (is_inside && matches!(c, '-' | '.' | '@' | '+')) { c } else { '_' }
    };
    let name: String = id.chars().enumerate().map(keep_or_replace).collect();
    if name.is_empty() || is_device_name(&name) { format!("_{name}") } else { name }
}

fn is_device_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_numbered =
        |device| stem.strip_prefix(device).is_some_and(|rest| matches!(rest.as_bytes(), [b'0'..=b'9']));
    DEVICE_NAMES.contains(&stem.as_str()) || NUMBERED_DEVICE_NAMES.into_iter().any(is_numbered)
}
