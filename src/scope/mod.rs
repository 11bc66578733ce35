//! The part of a capture that the user has asked about: the flows with a frame that passes a filter, within a range of
//! time.
//!
//! The analysis never sees a scope, so no figure and no number depends on one. A [`Sieve`] narrows what comes out of it.

mod selection;
mod sieve;
mod time;
mod waiting_room;
mod window;

pub(crate) use self::selection::Selection;
pub(crate) use self::sieve::{Sieve, Sifted};
pub(crate) use self::time::{TimePoint, TimeRange};
pub(crate) use self::window::Window;
use crate::fields::filter::{Filter, SyntaxError};

/// A display filter with the text that it was read from.
#[derive(Clone, Debug)]
pub(crate) struct ScopeFilter {
    pub text: String,
    pub filter: Filter,
}

impl ScopeFilter {
    /// Reads a filter. Blank text is none.
    pub(crate) fn parse(text: &str) -> Result<Option<ScopeFilter>, SyntaxError> {
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(ScopeFilter { text: text.trim().to_owned(), filter: Filter::parse(text)? }))
    }
}

/// What to narrow a capture to. The default is all of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub filter: Option<ScopeFilter>,
    pub range: TimeRange,
}

impl Scope {
    /// Whether it leaves nothing out.
    pub(crate) fn is_everything(&self) -> bool {
        self.filter.is_none() && self.range == TimeRange::default()
    }

    /// The text of its filter, which is empty if it has none.
    pub(crate) fn filter_text(&self) -> &str {
        self.filter.as_ref().map_or("", |filter| &filter.text)
    }
}
