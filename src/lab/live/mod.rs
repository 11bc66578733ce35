//! A live run, on Linux's own network stack.
//!
//! | Modules | Their job |
//! | --- | --- |
//! | `process` | Starts the lab's own process, and passes the plan in and the outcome out |
//! | `run` | Conducts one run from inside that process |
//! | `network`, `namespace`, `interface`, `nat` | Build the hosts and routers, through `base::netlink` |
//! | `relay` | Carries frames across the links, as the link model decides |
//! | `recorder`, `sampler` | Capture frames, and read the kernel's congestion windows |
//! | `testbed`, `sockets` | What the built-in clients and servers share |
//! | `steps`, `client` | Start the built-in servers, and take the plan's steps |
//! | `bulk`, `fetch`, `resolver`, `ping`, `traceroute` | Built-in clients |
//! | `dns`, `zone`, `http`, `tls` | Built-in servers |
//! | `dhcp` | Both ends of DHCP |
//! | `command`, `mounts`, `congestion`, `loopback` | The user's own client and server |
//! | `play` | The traffic of `lab play` |
//! | `sys` | System calls that have no safe wrapper |

mod bulk;
mod client;
mod command;
mod congestion;
mod dhcp;
mod dns;
mod fetch;
mod http;
mod interface;
mod loopback;
mod mounts;
mod namespace;
mod nat;
mod network;
mod ping;
mod play;
mod process;
mod recorder;
mod relay;
mod resolver;
mod run;
mod sampler;
mod sockets;
mod steps;
mod sys;
mod testbed;
mod tls;
mod traceroute;
mod zone;

use std::fmt::Display;
use std::thread::JoinHandle;

pub(crate) use self::process::{RunningLab, serve_job};
use super::Error;

/// For `map_err`: turns a failure to `action` into an error of the run.
fn failed<E: Display>(action: &str) -> impl Fn(E) -> Error {
    move |error| Error::Failed(format!("cannot {action}: {error}"))
}

/// For `map_err`: turns a failure to `action`, a step in building the network, into a refusal with its remedy.
fn refused<E: Display>(action: &str) -> impl Fn(E) -> Error {
    move |error| Error::Refused {
        cause: format!("cannot {action}: {error}"),
        remedy: super::refusal::remedy(action),
    }
}

/// Waits for the thread whose job is to `action`. Its error or panic becomes an error of the run.
fn join<T, E: Display>(thread: JoinHandle<Result<T, E>>, action: &str) -> Result<T, Error> {
    let result = thread.join().map_err(|_| failed(action)("its thread panicked"))?;
    result.map_err(failed(action))
}
