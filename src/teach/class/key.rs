//! One student's key: all that marking their sheet needs. It is saved as JSON, which is a released format.

use serde::{Deserialize, Serialize};

use super::Student;
use crate::teach::worksheet::KeyEntry;

/// Raise this when an older release could no longer mark from a key.
pub(super) const KEY_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Key {
    pub version: u32,
    /// The lab's title.
    pub lab: String,
    #[serde(flatten)]
    pub student: Student,
    /// The student's place in the roster, which the marks keep.
    pub position: usize,
    /// The code on their answer sheet. It tells that sheet from a classmate's, and from one of another assignment.
    pub sheet: String,
    pub questions: Vec<KeyEntry>,
}
