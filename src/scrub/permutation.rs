//! A keyed permutation that keeps prefixes, after Crypto-PAn: two values that share exactly their first N bits still
//! do afterwards.
//!
//! Think of all values as the leaves of a binary tree. At each node, one secret bit says whether its two branches change
//! places. That bit comes from encrypting the path to the node, so the tree is never stored.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes::{Aes128, Block};

/// The bytes of an AES-128 key.
pub(super) type Key = [u8; 16];

/// The longest value. The rest of an AES block names the tree and the depth.
const MAX_BYTES: usize = 14;
/// One of a value's first so many free bits always changes, so neither a value nor its subnet maps to itself.
const SURE_CHANGE_WITHIN_BITS: u32 = 4;
const FIRST_BIT: u128 = 1 << 127;

/// Each kind of value has a tree of its own, so that knowing one's map tells nothing of another's.
#[derive(Clone, Copy)]
pub(super) enum Tree {
    Mac,
    Ipv4,
    Ipv4Group,
    Ipv6Head,
    Ipv6Tail,
    Ipv6GroupPrefix,
    GreKey,
}

/// The values that start with the first `len` bits of `bytes`.
#[derive(Clone, Copy)]
pub(super) struct Prefix {
    bytes: &'static [u8],
    len: u32,
}

impl Prefix {
    pub(super) const fn new(bytes: &'static [u8], len: u32) -> Prefix {
        Prefix { bytes, len }
    }

    pub(super) fn contains(self, value: &[u8]) -> bool {
        self.shared_len(value) >= self.len
    }

    fn shared_len(self, value: &[u8]) -> u32 {
        (left_aligned(self.bytes) ^ left_aligned(value)).leading_zeros()
    }
}

/// The bits of a value that must not change, as a mask whose highest bit stands for the value's first.
#[derive(Clone, Copy)]
pub(super) struct Pinned(u128);

impl Pinned {
    pub(super) const NONE: Pinned = Pinned(0);

    /// The bits that are set in `mask`.
    pub(super) fn bits(mask: &[u8]) -> Pinned {
        Pinned(left_aligned(mask))
    }

    /// The bits that keep `value` inside each of `classes` that it is in, and outside the others.
    ///
    /// They are the bits that it shares with a class, and the one by which it leaves that class.
    pub(super) fn by_classes(value: &[u8], classes: &[Prefix]) -> Pinned {
        let lens = classes.iter().map(|class| class.len.min(class.shared_len(value) + 1));
        Pinned(first_bits(lens.max().unwrap_or(0)))
    }

    /// These bits and `later`, which counts its own from the byte at `offset`.
    pub(super) fn and_at(self, offset: usize, later: Pinned) -> Pinned {
        Pinned(self.0 | later.0 >> (8 * offset))
    }
}

/// The secret trees. It has no `Debug`, so that its key cannot be printed.
pub(super) struct Permutation(Aes128);

impl Permutation {
    pub(super) fn new(key: Key) -> Permutation {
        Permutation(Aes128::new(&key.into()))
    }

    /// Maps `value`. Prefixes are kept as long as the bits before a bit decide whether it is pinned.
    pub(super) fn apply<const LEN: usize>(&self, tree: Tree, value: [u8; LEN], pinned: Pinned) -> [u8; LEN] {
        const { assert!(LEN <= MAX_BYTES) };
        let bits = left_aligned(&value);
        let mut nodes = [Block::default(); 8 * MAX_BYTES];
        let nodes = &mut nodes[..8 * LEN];
        for (depth, node) in (0..).zip(nodes.iter_mut()) {
            let path = bits & first_bits(depth);
            *node = (path | u128::from(depth) << 8 | tree as u128).to_be_bytes().into();
        }
        self.0.encrypt_blocks(nodes);

        let mut changes = 0;
        let mut free_bits = 0;
        for (depth, node) in nodes.iter().enumerate() {
            let bit = FIRST_BIT >> depth;
            if pinned.0 & bit != 0 {
                continue;
            }
            free_bits += 1;
            let is_last_chance = changes == 0 && free_bits == SURE_CHANGE_WITHIN_BITS;
            if node[0] & 1 == 1 || is_last_chance {
                changes |= bit;
            }
        }
        let mapped = (bits ^ changes).to_be_bytes();
        std::array::from_fn(|index| mapped[index])
    }
}

/// A mask of the first `count` bits.
pub(super) fn first_bits(count: u32) -> u128 {
    !u128::MAX.unbounded_shr(count)
}

/// Up to 16 bytes as the highest bits of a number.
fn left_aligned(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}
