//! Remembers which names were looked up for which addresses, so that flows can show names.
//!
//! One address often serves many sites, so a flow that says which site it wants gets that name or none.

use std::net::IpAddr;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::names::question_hash;
use crate::flow::address_number;

/// The most names remembered. Later ones are not, and their flows show only addresses.
const MAX_NAMES: usize = 131_072;
/// A site is known by its name alone, whichever type of record was asked for.
const NO_RECORD_TYPE: u16 = 0;

/// A hash of a site's name, which a flow can keep in place of the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SiteId(u64);

impl SiteId {
    /// The id of a DNS name, a TLS server name, or an HTTP host with or without its port.
    pub(crate) fn of(host: &str) -> SiteId {
        let without_port =
            host.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(host);
        let name = without_port.strip_suffix('.').unwrap_or(without_port);
        SiteId(question_hash(name, NO_RECORD_TYPE))
    }
}

/// Names by address and site. The entry with no site is the first name that the address had.
#[derive(Clone, Default)]
pub(crate) struct HostNames(HashMap<(u128, Option<SiteId>), String>);

impl HostNames {
    /// Records that a lookup of `name` gave `address`.
    pub(super) fn learn(&mut self, address: IpAddr, name: &str) {
        let address = address_number(&address);
        let site = Some(SiteId::of(name));
        if self.0.len() < MAX_NAMES && !self.0.contains_key(&(address, site)) {
            self.0.insert((address, site), name.to_owned());
            self.0.entry((address, None)).or_insert_with(|| name.to_owned());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of `site` if it was looked up as `address`. With no site, the first name of `address`.
    pub(crate) fn get(&self, address: IpAddr, site: Option<SiteId>) -> Option<&String> {
        self.0.get(&(address_number(&address), site))
    }
}
