//! What the analysis can tell its source about the TLS secrets that it was given.

use super::Analysis;

impl Analysis {
    /// Whether the latest batch brought a secret whose session had already been left encrypted.
    pub(crate) fn has_late_secret(&self) -> bool {
        self.shared.keys.has_late_secret
    }
}
