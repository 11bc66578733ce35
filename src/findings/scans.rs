//! Tells a scan from a failure. A scanner expects most of its attempts to fail, so all of them make one note.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::case::{Case, Wording};
use super::cases::Cases;
use super::{Figures, ServerAddress};

/// No ordinary client fails at this many ports of one host.
const PORTS_OF_ONE_HOST: usize = 10;
/// Nor does one fail at this many ports in all, or at this many neighbouring addresses.
const SPREAD_OF_SCAN: usize = 16;
/// A client that has failed at this many targets without showing a scan's pattern is not watched further.
const MAX_TARGETS: usize = 64;
/// The most clients that are watched.
const MAX_CLIENTS: usize = 256;

/// Holds back each client's failed attempts, until the capture's end shows whether it was scanning.
#[derive(Clone, Default)]
pub(super) struct Scans(BTreeMap<IpAddr, FailedAttempts>);

#[derive(Clone, Default)]
struct FailedAttempts {
    cases: Cases,
    targets: Vec<ServerAddress>,
    is_scan: bool,
}

impl FailedAttempts {
    fn add_target(&mut self, target: ServerAddress) {
        if !self.is_scan && self.targets.len() < MAX_TARGETS && !self.targets.contains(&target) {
            self.targets.push(target);
            self.is_scan = completes_scan(&self.targets, target);
        }
    }
}

impl Scans {
    /// Takes the place of [`Cases::add`] for an attempt by `client` to reach the server of `case`.
    pub(super) fn add(
        &mut self,
        client: IpAddr,
        case: Case,
        cases: &mut Cases,
        describe: impl FnOnce(&mut Figures) -> Wording,
    ) {
        if self.0.len() >= MAX_CLIENTS && !self.0.contains_key(&client) {
            return cases.add(case, describe);
        }
        let attempts = self.0.entry(client).or_default();
        if attempts.is_scan {
            return attempts.cases.add(Case { server: None, ..case }, describe);
        }
        if attempts.targets.len() >= MAX_TARGETS {
            return cases.add(case, describe);
        }
        if let Some(target) = case.server {
            attempts.add_target(target);
        }
        attempts.cases.add(case, describe);
    }

    /// Counts an attempt that another rule reports. A firewall may let a scan draw only a few refusals.
    pub(super) fn on_silence(&mut self, client: IpAddr, target: ServerAddress) {
        if self.0.len() < MAX_CLIENTS || self.0.contains_key(&client) {
            self.0.entry(client).or_default().add_target(target);
        }
    }

    /// Adds all that was held back to `cases`.
    pub(super) fn release(&mut self, cases: &mut Cases) {
        for (client, attempts) in std::mem::take(&mut self.0) {
            if attempts.is_scan {
                let remark =
                    format!(" {client} tried so many ports or addresses that this looks like a scan.");
                cases.absorb_as_note(attempts.cases, &remark);
            } else {
                cases.absorb(attempts.cases);
            }
        }
    }
}

/// Whether `targets`, which are all different, look like a scan's now that they include `latest`.
fn completes_scan(targets: &[ServerAddress], latest: ServerAddress) -> bool {
    let on_same_host = targets.iter().filter(|target| target.ip == latest.ip);
    let neighbours =
        targets.iter().filter(|target| target.port == latest.port && are_neighbours(target.ip, latest.ip));
    let mut ports: Vec<_> = targets.iter().map(|target| target.port).collect();
    ports.sort_unstable();
    ports.dedup();
    on_same_host.count() >= PORTS_OF_ONE_HOST
        || neighbours.count() >= SPREAD_OF_SCAN
        || ports.len() >= SPREAD_OF_SCAN
}

/// Whether two addresses differ only in their last byte.
fn are_neighbours(a: IpAddr, b: IpAddr) -> bool {
    match (a, b) {
        (IpAddr::V4(a), IpAddr::V4(b)) => a.to_bits() >> u8::BITS == b.to_bits() >> u8::BITS,
        (IpAddr::V6(a), IpAddr::V6(b)) => a.to_bits() >> u8::BITS == b.to_bits() >> u8::BITS,
        _ => false,
    }
}
