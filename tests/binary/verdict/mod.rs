//! The verdict, what it rests on, and the findings that need no decoder.

mod coverage;
mod hops;
mod turns;

use serde_json::Value;

use crate::support::items;

/// The report's findings of one kind.
fn findings_of<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    items(&report["findings"]).iter().filter(|finding| finding["kind"] == kind).collect()
}
