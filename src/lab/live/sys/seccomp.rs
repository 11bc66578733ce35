//! Lets the lab answer a program's calls of socket(2) for TCP in the kernel's place; see seccomp_unotify(2).

use std::io;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// This machine's `AUDIT_ARCH` from linux/audit.h, by which a filter knows whose numbers a system call has. Both are
/// little-endian, so the low half of an argument comes first.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xc000_003e)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xc000_00b7)
} else {
    None
};
/// The bits of socket(2)'s second argument that are its type. The others are flags.
const SOCKET_TYPE_MASK: u32 = 0xf;

/// A call of socket(2) whose thread waits for an answer.
pub(in crate::lab::live) struct SocketCall {
    id: u64,
    pub thread_id: u32,
    pub domain: i32,
    pub type_and_flags: i32,
    pub protocol: i32,
}

/// A classic BPF program that picks out `socket(AF_INET or AF_INET6, SOCK_STREAM, …)`.
fn filter(architecture: u32) -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset: usize| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32);
    let load_argument = |index: usize| load(offset_of!(seccomp_data, args) + index * size_of::<u64>());
    let skip_if_equal =
        |value: u32, skipped: u8| sock_filter { jt: skipped, ..instruction(BPF_JMP | BPF_JEQ, value) };
    let allow = instruction(BPF_RET, libc::SECCOMP_RET_ALLOW);
    vec![
        load(offset_of!(seccomp_data, arch)),
        skip_if_equal(architecture, 1),
        allow,
        load(offset_of!(seccomp_data, nr)),
        skip_if_equal(libc::SYS_socket as u32, 1),
        allow,
        load_argument(0),
        skip_if_equal(libc::AF_INET as u32, 2),
        skip_if_equal(libc::AF_INET6 as u32, 1),
        allow,
        load_argument(1),
        instruction(BPF_ALU | BPF_AND, SOCKET_TYPE_MASK),
        skip_if_equal(libc::SOCK_STREAM as u32, 1),
        allow,
        instruction(BPF_RET, libc::SECCOMP_RET_USER_NOTIF),
    ]
}

/// Makes each call for a TCP socket, by this thread and whatever it starts, wait for an answer on the descriptor that is
/// returned.
pub(in crate::lab::live) fn intercept_tcp_sockets() -> io::Result<OwnedFd> {
    let mut instructions = filter(ARCHITECTURE.ok_or(io::ErrorKind::Unsupported)?);
    let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    // SAFETY: `program` points to as many live instructions as it says, which the kernel copies.
    let fd = Errno::result(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
    })?;
    // SAFETY: the kernel has just opened this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Waits for the next intercepted call. It fails once no program is left to make one.
pub(in crate::lab::live) fn next_call(listener: &OwnedFd) -> io::Result<SocketCall> {
    loop {
        let mut ready = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        if poll(&mut ready, PollTimeout::NONE).is_ok() && ready[0].revents() == Some(PollFlags::POLLHUP) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        // SAFETY: the struct holds only integers, for which zero is valid. The kernel insists on zeros.
        let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        let result =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice) };
        match Errno::result(result) {
            // A signal came, to this thread or to the caller.
            Err(Errno::EINTR | Errno::ENOENT) => continue,
            result => result?,
        };
        let [domain, type_and_flags, protocol, ..] = notice.data.args.map(|argument| argument as i32);
        return Ok(SocketCall { id: notice.id, thread_id: notice.pid, domain, type_and_flags, protocol });
    }
}

/// Ends `call` with a copy of `socket`. Without one, or if the caller has no room for it, the kernel runs the call itself.
pub(in crate::lab::live) fn answer(listener: &OwnedFd, call: &SocketCall, socket: Option<BorrowedFd>) {
    let mut response = libc::seccomp_notif_resp {
        id: call.id,
        val: 0,
        error: 0,
        flags: libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
    };
    if let Some(socket) = socket {
        let close_on_exec = if call.type_and_flags & libc::SOCK_CLOEXEC != 0 { libc::O_CLOEXEC } else { 0 };
        let copy = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: close_on_exec as u32,
        };
        // SAFETY: this request reads one `seccomp_notif_addfd`.
        let fd =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const copy) };
        if fd >= 0 {
            response.val = fd.into();
            response.flags = 0;
        }
    }
    // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller has stopped waiting.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
}
