//! The name that was asked for when each address was first given.

use std::net::IpAddr;

use foldhash::HashMap;

use crate::flow::address_number;

const MAX_NAMES: usize = 65_536;

#[derive(Clone, Default)]
pub struct HostNames(HashMap<u128, String>);

impl HostNames {
    pub(super) fn learn(&mut self, address: IpAddr, name: impl FnOnce() -> String) {
        if self.0.len() < MAX_NAMES {
            self.0.entry(address_number(&address)).or_insert_with(name);
        }
    }

    pub fn of(&self, address: IpAddr) -> Option<&String> {
        self.0.get(&address_number(&address))
    }
}
