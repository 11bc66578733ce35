//! Gives TCP sockets their congestion control, and leaves a program free to choose its own.
//!
//! Linux has three ways to set it, and each has a catch:
//!
//! - A route's overrides what a program chose before `connect`, so it is never used.
//! - A namespace's default can only be one that the real host lists in `tcp_allowed_congestion_control`.
//! - A socket's own can be any, but outside that list only with `CAP_NET_ADMIN`.
//!
//! So the built-in sockets are each given theirs, and the user's programs get that capability, which holds only inside
//! the lab. Where the default cannot be set, the lab makes those programs' TCP sockets for them, with it set already.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::mpsc;
use std::{fs, io, thread};

use rustix::thread::{CapabilitySet, capabilities, configure_capability_in_ambient_set, set_capabilities};
use socket2::{Domain, SockRef, Socket, Type};

use super::mounts;
use super::namespace::sysctl;
use super::sys::seccomp::{self, SocketCall};
use crate::lab::settings::{Congestion, value_name};

const DEFAULT_SYSCTL: &str = "ipv4/tcp_congestion_control";

/// Gives one socket `algorithm`.
pub(super) fn choose(socket: &impl AsFd, algorithm: Congestion) -> io::Result<()> {
    SockRef::from(socket).set_tcp_congestion(value_name(&algorithm).as_bytes())
}

/// Checks that the kernel has `algorithm`. The error is a phrase with the remedy.
pub(super) fn check_available(algorithm: Congestion) -> Result<(), String> {
    let chosen = Socket::new(Domain::IPV4, Type::STREAM, None).and_then(|socket| choose(&socket, algorithm));
    let name = value_name(&algorithm);
    chosen.map_err(|_| {
        format!("this kernel has not loaded {name}: run `sudo modprobe tcp_{name}`, or choose reno")
    })
}

/// Makes `algorithm` the default of this thread's namespace, or else Reno, which is always allowed.
pub(super) fn set_default(algorithm: Congestion) -> io::Result<()> {
    sysctl(DEFAULT_SYSCTL, value_name(&algorithm)).or_else(|_| sysctl(DEFAULT_SYSCTL, "reno"))
}

/// Has the programs that this thread starts use `algorithm`, unless they choose another. It cannot be undone.
pub(super) fn pass_to_children(algorithm: Congestion) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.inheritable |= CapabilitySet::NET_ADMIN;
    set_capabilities(None, sets)?;
    configure_capability_in_ambient_set(CapabilitySet::NET_ADMIN, true)?;

    let default = fs::read_to_string(format!("/proc/sys/net/{DEFAULT_SYSCTL}"))?;
    if default.trim() == value_name(&algorithm) {
        return Ok(());
    }
    // This thread starts first, so that its own sockets are not intercepted.
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        if let Ok(listener) = receiver.recv() {
            make_sockets(&listener, algorithm);
        }
    });
    sender.send(seccomp::intercept_tcp_sockets()?).map_err(io::Error::other)
}

/// Answers each intercepted call for a TCP socket, for as long as there is a program to make one.
fn make_sockets(listener: &OwnedFd, algorithm: Congestion) {
    // Only then does /proc know the callers by the ids that they have in the lab.
    let _ = mounts::enter_own_mounts();
    let namespace_of = |task: &str| fs::metadata(format!("/proc/{task}/ns/net")).map(|file| file.ino()).ok();
    let own_namespace = namespace_of("thread-self");
    while let Ok(call) = seccomp::next_call(listener) {
        // A program that has made a network of its own must get its sockets there.
        let is_elsewhere =
            namespace_of(&call.thread_id.to_string()).is_some_and(|found| Some(found) != own_namespace);
        let socket = if is_elsewhere { None } else { make_socket(&call, algorithm).ok() };
        seccomp::answer(listener, &call, socket.as_ref().map(AsFd::as_fd));
    }
}

fn make_socket(call: &SocketCall, algorithm: Congestion) -> io::Result<Socket> {
    let kind = Type::from(call.type_and_flags);
    let socket = Socket::new(call.domain.into(), kind, Some(call.protocol.into()))?;
    choose(&socket, algorithm)?;
    Ok(socket)
}
