//! A class: each student gets their own run of a lab with questions about it, and their answer sheets are marked.
//!
//! ```text
//! roster ─▶ a varied plan each ─▶ live runs ─▶ students/ and keys/
//!                        filled sheets + keys/ ─▶ marks/
//! ```
//!
//! Every answer is worked out from the student's own capture, so a run that was disturbed still has a right key.

mod assignment;
mod feedback;
mod folder;
mod key;
mod marks;
mod marks_folder;
mod returned;
mod roster;
mod sheet;
mod spreadsheet;
mod student;
#[cfg(test)]
mod tests;
mod variation;

pub(crate) use self::assignment::{Assignment, Likeness};
pub(crate) use self::folder::{ClassFolder, Earlier};
pub(crate) use self::marks::ClassMarks;
pub(crate) use self::roster::read_roster;
pub(crate) use self::student::Student;
pub(crate) use self::variation::Aspect;
