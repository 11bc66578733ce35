//! The targets live with the tests, which run them again on the inputs that are kept.

#[path = "../tests/common/everything.rs"]
mod everything;
#[path = "../tests/common/sealing.rs"]
mod sealing;
#[path = "../tests/fuzzed/targets.rs"]
pub mod targets;
