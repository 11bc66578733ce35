//! The labs that are built into the binary, each with its recording.

use super::Lab;
use crate::lab::Error;
use crate::view::{Block, Prose};

/// A lab that is part of the binary.
pub(crate) struct BuiltInLab {
    pub name: &'static str,
    /// The text of its lab file.
    pub file: &'static str,
    /// A tar, compressed with zstd, of the folders that `--out` keeps: its own, and those of its things to try.
    pub recording: &'static [u8],
}

/// Embeds `labs/NAME.toml` and `captures/labs/NAME.tar.zst` for each name.
macro_rules! labs {
    ($($name:literal),*) => {
        &[$(BuiltInLab {
            name: $name,
            file: include_str!(concat!("../../../labs/", $name, ".toml")),
            recording: include_bytes!(concat!("../../../captures/labs/", $name, ".tar.zst")),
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

/// The built-in lab that has this number in the list, from 1.
pub(crate) fn numbered(number: &str) -> Option<&'static BuiltInLab> {
    LABS.get(number.parse::<usize>().ok()?.checked_sub(1)?)
}

impl BuiltInLab {
    /// The lab to take after it.
    pub(crate) fn next(&self) -> Option<&'static BuiltInLab> {
        LABS.iter().skip_while(|lab| lab.name != self.name).nth(1)
    }

    /// Says where to go from here.
    pub(super) fn what_is_next(&self) -> Vec<Block> {
        let Some(next) = self.next() else {
            return vec![Block::paragraph(Prose::with_backticks(
                "This is the last lab. `wirelab lab play` lets you change a link by hand, and `wirelab lab exec` puts \
                 your own programs on one.",
            ))];
        };
        let title = next.lab().map_or(next.name.to_owned(), |lab| lab.title().to_owned());
        vec![
            Block::paragraph(format!("The next lab is “{title}”:")),
            Block::Code(format!("wirelab lab run {}", next.name)),
        ]
    }

    /// Parses its lab file.
    pub(crate) fn lab(&self) -> Result<Lab, Error> {
        Lab::parse(self.name, self.file)
    }
}
