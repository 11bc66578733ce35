//! Teaching material: the lessons that explain a lab's run, and worksheets made from any capture.

#[allow(dead_code)]
pub(crate) mod answer;
pub(crate) mod lesson;
#[allow(dead_code)]
pub(crate) mod question;
pub(crate) mod worksheet;
