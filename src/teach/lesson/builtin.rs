//! The labs that are built into the binary, each with its recording.

use super::Lab;
use crate::lab::Error;

/// A lab that is part of the binary.
pub(crate) struct BuiltInLab {
    pub name: &'static str,
    /// The text of its lab file.
    pub file: &'static str,
    /// A gzipped tar of the folder that `--out` keeps.
    pub recording: &'static [u8],
}

/// Embeds `labs/NAME.toml` and `captures/labs/NAME.tar.gz` for each name.
macro_rules! labs {
    ($($name:literal),*) => {
        &[$(BuiltInLab {
            name: $name,
            file: include_str!(concat!("../../../labs/", $name, ".toml")),
            recording: include_bytes!(concat!("../../../captures/labs/", $name, ".tar.gz")),
        }),*]
    };
}

/// Every built-in lab, in the order in which they build on each other.
pub(crate) const LABS: &[BuiltInLab] = labs!(
    "encapsulation",
    "segmentation",
    "tcp-vs-udp",
    "dns",
    "http-vs-https",
    "measure",
    "congestion",
    "bufferbloat",
    "routing"
);

/// The built-in lab with this name, in any case of letters.
pub(crate) fn find(name: &str) -> Option<&'static BuiltInLab> {
    LABS.iter().find(|lab| lab.name.eq_ignore_ascii_case(name))
}

impl BuiltInLab {
    /// Parses its lab file.
    pub(crate) fn lab(&self) -> Result<Lab, Error> {
        Lab::parse(self.name, self.file)
    }
}
