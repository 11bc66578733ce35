//! The lab's system calls that have no safe wrapper.
#![allow(unsafe_code)]

pub(super) mod seccomp;

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::unistd::ForkResult;

/// Leaves `fd` open in the program that `command` starts, and in no other.
pub(crate) fn let_child_inherit(command: &mut Command, fd: RawFd) {
    let clear_close_on_exec = move || {
        // SAFETY: this touches no memory, and fails harmlessly if `fd` is not open.
        Errno::result(unsafe { libc::fcntl(fd, libc::F_SETFD, 0) })?;
        Ok(())
    };
    // SAFETY: the closure makes one call, which is async-signal-safe.
    unsafe { command.pre_exec(clear_close_on_exec) };
}

/// Takes ownership of the socket that [`let_child_inherit`] left open. Call it before opening anything else.
pub(crate) fn inherited_socket(fd: RawFd) -> io::Result<UnixStream> {
    if fd <= libc::STDERR_FILENO {
        return Err(Errno::EBADF.into());
    }
    // SAFETY: this touches no memory, and fails harmlessly if `fd` is not open.
    Errno::result(unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    // SAFETY: `fd` is open and was inherited, so nothing else in this process owns it.
    Ok(unsafe { UnixStream::from_raw_fd(fd) })
}

/// Forks. Call this only after making a user namespace, which the kernel refuses to a process with threads.
pub(crate) fn fork() -> nix::Result<ForkResult> {
    // SAFETY: with one thread, no lock is held across the fork.
    unsafe { nix::unistd::fork() }
}

/// Runs one of ethtool's on-or-off commands, such as `ETHTOOL_STSO`, on an interface in `socket`'s namespace.
pub(crate) fn set_ethtool_flag(socket: impl AsFd, interface: &str, command: u32, on: bool) -> io::Result<()> {
    let mut ethtool_value = [command, on.into()];
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: ethtool_value.as_mut_ptr().cast() },
    };
    for (slot, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *slot = byte as libc::c_char;
    }
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: `request` has a terminated name, and points to a live `struct ethtool_value`.
    Errno::result(unsafe { libc::ioctl(fd, libc::SIOCETHTOOL as _, &raw mut request) })?;
    Ok(())
}

/// Reads the socket option `TCP_INFO`. Fields that the running kernel is too old to have stay zero.
pub(crate) fn tcp_info(socket: impl AsFd) -> io::Result<libc::tcp_info> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
    let mut len = size_of_val(&info) as libc::socklen_t;
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: the kernel writes at most `len` bytes to `info`.
    Errno::result(unsafe {
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len)
    })?;
    Ok(info)
}
