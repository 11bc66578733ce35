//! The two ends of a flow.

use std::ops::{Index, IndexMut, Not};

use serde::{Deserialize, Serialize};

/// An end of a flow, by which was seen first. Which is the client may be known only later.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Side {
    #[default]
    First,
    Second,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::First, Side::Second];
}

impl Not for Side {
    type Output = Side;
    fn not(self) -> Side {
        if self == Side::First { Side::Second } else { Side::First }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pair<T>(pub [T; 2]);

impl<T> Pair<T> {
    /// The value of `side`, then the other's.
    pub fn split(&mut self, side: Side) -> (&mut T, &mut T) {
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
