//! The lab's system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::unistd::ForkResult;

/// Leaves `fd` open in the program that `command` starts, and in no other.
pub fn pass_on(command: &mut Command, fd: RawFd) {
    // SAFETY: the closure makes one call, which is async-signal-safe and touches no memory.
    unsafe { command.pre_exec(move || Ok(Errno::result(libc::fcntl(fd, libc::F_SETFD, 0)).map(drop)?)) };
}

/// Takes over the socket that [`pass_on`] left open. Call it before opening anything else.
pub fn adopt(fd: RawFd) -> io::Result<UnixStream> {
    if fd <= libc::STDERR_FILENO {
        return Err(Errno::EBADF.into());
    }
    // SAFETY: this touches no memory, and fails harmlessly if `fd` is not open.
    Errno::result(unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) })?;
    // SAFETY: `fd` is open and was inherited, so nothing else in this process owns it.
    Ok(unsafe { UnixStream::from_raw_fd(fd) })
}

/// Call this only after making a user namespace, which the kernel refuses to a process with threads.
pub fn fork() -> nix::Result<ForkResult> {
    // SAFETY: with one thread, no lock is held across the fork.
    unsafe { nix::unistd::fork() }
}

/// Sets one of ethtool's on-or-off options on an interface in `socket`'s namespace.
pub fn set_ethtool(socket: impl AsFd, interface: &str, option: u32, on: bool) -> io::Result<()> {
    let mut value = [option, on.into()];
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: value.as_mut_ptr().cast() },
    };
    for (to, byte) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *to = byte as libc::c_char;
    }
    // SAFETY: `request` has a terminated name, and points to a live `struct ethtool_value`.
    Errno::result(unsafe {
        libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request)
    })?;
    Ok(())
}

/// The start of `struct tcp_info`. The kernel's own layout is used, because glibc's stops short of the counters.
pub fn tcp_info(socket: impl AsFd) -> io::Result<[u8; 224]> {
    let mut info = [0; 224];
    let (fd, mut len) = (socket.as_fd().as_raw_fd(), info.len() as libc::socklen_t);
    // SAFETY: the kernel writes at most `len` bytes to `info`.
    Errno::result(unsafe {
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, info.as_mut_ptr().cast(), &mut len)
    })?;
    Ok(info)
}

pub fn capture_fd(capture: &pcap::Capture<pcap::Active>) -> BorrowedFd<'_> {
    // SAFETY: an active capture keeps its descriptor open for as long as it is borrowed.
    unsafe { BorrowedFd::borrow_raw(capture.as_raw_fd()) }
}
