//! Teaching material: the lessons that explain a lab's run, and worksheets made from any capture.

pub(crate) mod answer;
pub(crate) mod class;
pub(crate) mod lesson;
pub(crate) mod question;
pub(crate) mod worksheet;
