//! What stands in for each address and name. The same one always gets the same stand-in, in bounded memory.

use foldhash::HashMap;

use super::addresses::Mac;
use super::permutation::{Key, Permutation, Pinned, Tree};

/// The addresses of one kind that are remembered. Forgetting them costs only time, since the key gives them again.
const MAX_REMEMBERED: usize = 200_000;
/// The names that get a number of their own. Any further ones share the number 0.
const MAX_NAMES: usize = 4096;
/// Names that differ only after this many bytes count as one. A firewall rule's prefix, the longest, has 128.
const MAX_NAME_LEN: usize = 128;

/// How many different addresses of one kind were changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct AddressCount {
    pub count: u64,
    /// There were too many to tell apart, so counting stopped.
    pub is_lower_bound: bool,
}

/// The results of one map so far, because mapping takes an AES block for each bit.
#[derive(Default)]
struct Remembered<const LEN: usize> {
    mapped: HashMap<[u8; LEN], [u8; LEN]>,
    changed: AddressCount,
}

impl<const LEN: usize> Remembered<LEN> {
    fn get_or_map(&mut self, value: [u8; LEN], map: impl FnOnce([u8; LEN]) -> [u8; LEN]) -> [u8; LEN] {
        if let Some(&mapped) = self.mapped.get(&value) {
            return mapped;
        }
        if self.mapped.len() == MAX_REMEMBERED {
            self.mapped.clear();
            self.changed.is_lower_bound = true;
        }
        let mapped = map(value);
        self.mapped.insert(value, mapped);
        self.changed.count += u64::from(mapped != value && !self.changed.is_lower_bound);
        mapped
    }
}

/// The stand-ins of one scrubbed copy.
pub(super) struct Pseudonyms {
    permutation: Permutation,
    macs: Remembered<6>,
    ipv4: Remembered<4>,
    ipv6: Remembered<16>,
    gre_keys: Remembered<4>,
    names: HashMap<Box<[u8]>, usize>,
}

impl Pseudonyms {
    pub(super) fn new(key: Key) -> Pseudonyms {
        Pseudonyms {
            permutation: Permutation::new(key),
            macs: Remembered::default(),
            ipv4: Remembered::default(),
            ipv6: Remembered::default(),
            gre_keys: Remembered::default(),
            names: HashMap::default(),
        }
    }

    pub(super) fn mac(&mut self, address: Mac) -> Mac {
        self.macs.get_or_map(address, |address| self.permutation.mac(address))
    }

    pub(super) fn ipv4(&mut self, address: [u8; 4]) -> [u8; 4] {
        self.ipv4.get_or_map(address, |address| self.permutation.ipv4(address))
    }

    pub(super) fn ipv6(&mut self, address: [u8; 16]) -> [u8; 16] {
        self.ipv6.get_or_map(address, |address| self.permutation.ipv6(address))
    }

    /// Operators use a GRE key as a weak password, and often write an IPv4 address in it.
    pub(super) fn gre_key(&mut self, key: [u8; 4]) -> [u8; 4] {
        self.gre_keys.get_or_map(key, |key| self.permutation.apply(Tree::GreKey, key, Pinned::NONE))
    }

    /// The number of a name, counted from 1 in order of appearance.
    pub(super) fn number_of(&mut self, name: &[u8]) -> usize {
        let name = &name[..name.len().min(MAX_NAME_LEN)];
        if let Some(&number) = self.names.get(name) {
            return number;
        }
        if self.names.len() == MAX_NAMES {
            return 0;
        }
        let number = self.names.len() + 1;
        self.names.insert(name.into(), number);
        number
    }

    /// The addresses that have been changed, with the name of each kind.
    pub(super) fn counts(&self) -> [(&'static str, AddressCount); 3] {
        [("MAC", self.macs.changed), ("IPv4", self.ipv4.changed), ("IPv6", self.ipv6.changed)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_a_forgotten_value_maps_as_before() {
        let mut remembered = Remembered::<4>::default();
        let invert = |value: [u8; 4]| value.map(|byte| !byte);
        for number in 0..MAX_REMEMBERED as u32 + 10 {
            remembered.get_or_map(number.to_be_bytes(), invert);
        }
        assert_eq!(remembered.mapped.len(), 10);
        assert_eq!(remembered.get_or_map([0; 4], invert), [255; 4]);
        assert_eq!(remembered.get_or_map([0; 4], |_| panic!("it was mapped twice")), [255; 4]);
        assert_eq!(remembered.changed, AddressCount { count: MAX_REMEMBERED as u64, is_lower_bound: true });

        let mut pseudonyms = Pseudonyms::new(Key::default());
        let numbers: Vec<_> = (0..=MAX_NAMES).map(|name| pseudonyms.number_of(&name.to_be_bytes())).collect();
        assert_eq!(numbers[MAX_NAMES - 1..], [MAX_NAMES, 0]);
        assert_eq!(pseudonyms.number_of(&0_usize.to_be_bytes()), 1);
    }
}
