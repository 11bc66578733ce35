//! The names of this host's interfaces by their indices, as they are while a capture runs.

use std::sync::Arc;

use foldhash::HashMap;
use nix::net::if_::if_indextoname;

use crate::base::units::{TimeDelta, Timestamp};

/// How long a name is used before it is read again, since an interface can be renamed.
const NAME_LIFETIME: TimeDelta = TimeDelta::secs(1);
/// Each container that starts brings a new index, so the names are forgotten when there are this many.
const MAX_NAMES: usize = 4096;

/// The names that were read lately, each with the time of its reading.
#[derive(Default)]
pub(super) struct InterfaceNames(HashMap<u32, (Option<Arc<str>>, Timestamp)>);

impl InterfaceNames {
    /// The name of the interface with `index`. One that has gone keeps the last name that it was seen with.
    pub(super) fn get(&mut self, index: u32, now: Timestamp) -> Option<Arc<str>> {
        if self.0.len() >= MAX_NAMES {
            self.0.clear();
        }
        let (name, read_at) = self.0.entry(index).or_default();
        if (now - *read_at).abs() >= NAME_LIFETIME {
            *read_at = now;
            // For an index that no interface has, nix gives an empty name.
            if let Some(current) = if_indextoname(index).ok().filter(|current| !current.is_empty()) {
                *name = Some(current.to_string_lossy().into());
            }
        }
        name.clone()
    }
}
