//! How a view looks in a terminal, on a web page, as Markdown and as pictures.
//!
//! Renderers know the types of `view` and nothing of protocols. Each escapes all the text that it is given.

mod bar_rows;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod page;
pub(crate) mod svg;
pub(crate) mod text;
