//! The two sides of a path through the lab network.

use serde::{Deserialize, Serialize};

/// The role of a host: the server, or one that talks to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Host {
    Client,
    Server,
}
