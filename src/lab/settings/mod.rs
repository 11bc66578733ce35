//! What a user can set on the link and the hosts.
//!
//! Each setting is declared once, as both a flag and a key of a lab file, and its doc comment is the flag's help.
//! Unset ones are `None`, so that flags can be laid over a file, and the file over a preset. `resolve` then fills
//! in the defaults.

mod hosts;
mod link;
mod path;

use clap::ValueEnum;

pub(crate) use self::hosts::{BufferSize, Congestion, HostConfig, HostSettings};
pub(crate) use self::link::{Burst, Delay, LinkSettings, Mtu, PathSettings, QueueLength};

/// The word that stands for `value` on the command line.
pub(crate) fn value_name(value: &impl ValueEnum) -> String {
    match value.to_possible_value() {
        Some(value) => value.get_name().to_owned(),
        None => String::new(),
    }
}

/// Parses `name=value,name=value` into a JSON object, so that serde can read it as it reads a table of a lab file.
fn parse_pairs(text: &str) -> Result<serde_json::Value, String> {
    let mut table = serde_json::Map::new();
    for pair in text.split(',') {
        let (name, value) = pair.split_once('=').ok_or("write name=value, as in loss=2%,delay=5ms")?;
        let key = name.trim().replace('-', "_");
        let value = match value.trim() {
            "true" => true.into(),
            "false" => false.into(),
            text => text.into(),
        };
        table.insert(key, value);
    }
    Ok(table.into())
}

/// The reverse of [`parse_pairs`]: the fields of `settings` that are set.
fn format_pairs(settings: &impl serde::Serialize) -> String {
    let Ok(serde_json::Value::Object(table)) = serde_json::to_value(settings) else { return String::new() };
    let mut pairs = Vec::new();
    for (name, value) in table {
        match value {
            serde_json::Value::Null => {}
            serde_json::Value::String(text) => pairs.push(format!("{name}={text}")),
            other => pairs.push(format!("{name}={other}")),
        }
    }
    pairs.join(",")
}

/// Declares a struct in which every field is optional, and is both a long flag and a key of a table.
///
/// The struct also gets `over`, which merges two of them, and parses from `name=value,name=value`.
macro_rules! optional_settings {
    ($(#[$struct_meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(clap::Args, Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        $(#[$struct_meta])*
        // Otherwise clap would make the struct's doc comment the help of each command that has these flags.
        #[command(about = None, long_about = None)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$field_meta])* #[arg(long)] pub $field: Option<$type>,)*
        }

        impl $name {
            /// Lays these settings over `base`: each one that is unset takes its value from there.
            pub(crate) fn over(self, base: Self) -> Self {
                Self { $($field: self.$field.or(base.$field),)* }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let table = $crate::lab::settings::parse_pairs(text)?;
                serde_json::from_value(table).map_err(|error| error.to_string())
            }
        }
    };
}
use optional_settings;
