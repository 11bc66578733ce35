//! What all findings of one rule have in common: a name, a title and a usual severity.

use std::hash::{Hash, Hasher};

use serde::{Serialize, Serializer};

use super::Blame;
use super::rules::KINDS;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It is worth knowing, and cost little or nothing.
    Note,
    /// It made something slow.
    Warning,
    /// It made something fail.
    Error,
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum About {
    /// How the capture was made. Such a finding says which figures to doubt.
    Capture,
    /// A trait of the capture that the analysis allows for, so that it affects no figure.
    HarmlessTrait,
    /// The network, the hosts or their programs.
    Network,
}

/// A kind of finding. Each rule declares one as a static, so kinds are compared by address.
#[derive(Debug)]
pub struct FindingKind {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) about: About,
    /// The severity of a case, unless the rule gives it another.
    pub(super) severity: Severity,
    /// Who is at fault, unless the rule finds otherwise for a case.
    pub(super) blame: Blame,
    /// What one repeat is called, as in "the worst of 3 such streams".
    pub(super) repeat_noun: &'static str,
}

impl FindingKind {
    /// Every kind, in the order of the list of rules.
    pub(crate) fn all() -> &'static [&'static FindingKind] {
        KINDS
    }

    /// The name in JSON and tables, such as `packet_loss`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The heading that people read, such as "Packet loss".
    pub fn title(&self) -> &'static str {
        self.title
    }

    /// Whether it is about how the capture was made, and not about the network.
    pub fn is_about_capture(&self) -> bool {
        self.about != About::Network
    }

    /// Whether it is a trait of the capture that affects no figure.
    pub(crate) fn is_harmless_trait(&self) -> bool {
        self.about == About::HarmlessTrait
    }

    /// Its place in the list of rules.
    pub(super) fn position(&self) -> usize {
        KINDS.iter().take_while(|&&kind| kind != self).count()
    }
}

impl PartialEq for FindingKind {
    fn eq(&self, other: &FindingKind) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for FindingKind {}

impl Hash for FindingKind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl Serialize for FindingKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_kinds_share_a_name_or_a_title() {
        for (index, kind) in KINDS.iter().enumerate() {
            assert_eq!(kind.position(), index);
            for earlier in &KINDS[..index] {
                assert_ne!(kind.name, earlier.name);
                assert_ne!(kind.title, earlier.title);
            }
        }
    }
}
