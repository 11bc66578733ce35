//! The two ends of a flow.

use std::ops::{Index, IndexMut, Not};

use serde::{Deserialize, Serialize};

/// One end of a flow. Which end is the client may be known only later, so ends are named in the order they were seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    /// The sender of the flow's first packet.
    #[default]
    First,
    /// The receiver of the flow's first packet.
    Second,
}

impl Side {
    pub(crate) const BOTH: [Side; 2] = [Side::First, Side::Second];
}

/// `!side` is the other side.
impl Not for Side {
    type Output = Side;
    fn not(self) -> Side {
        if self == Side::First { Side::Second } else { Side::First }
    }
}

/// One value for each side, indexed by [`Side`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pair<T>(pub [T; 2]);

impl<T> Pair<T> {
    /// Borrows both values at once: that of `side`, then that of the other side.
    pub(crate) fn split(&mut self, side: Side) -> (&mut T, &mut T) {
        let [first, second] = &mut self.0;
        if side == Side::First { (first, second) } else { (second, first) }
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;
    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> IndexMut<Side> for Pair<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}
