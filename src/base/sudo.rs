//! Under sudo, wirelab acts as the user who asked, so that whatever it writes is theirs.
//!
//! 1. [`act_as_user`] takes the user's ids when the program starts, and keeps root's in reserve (credentials(7)).
//! 2. [`as_root`] borrows root's for one step that needs them, such as opening an interface.
//! 3. [`give_up_root`] ends the reserve, before any live packet is read.
//!
//! Without sudo none of these changes anything, so plain root stays root.

use std::sync::OnceLock;
use std::{env, io, process};

use parking_lot::RwLock;

/// The variable in which sudo names the user who ran it. Without it, wirelab stays root.
const UID_VARIABLE: &str = "SUDO_UID";
const GID_VARIABLE: &str = "SUDO_GID";

/// The user who ran sudo, once the process acts as them.
static USER: OnceLock<User> = OnceLock::new();
/// Whether root's ids can still be borrowed. A thread holds this lock while it has them.
static HAS_RESERVE: RwLock<bool> = RwLock::new(false);

struct User {
    ids: Ids,
    /// `None` if the system has no account with that id.
    name: Option<String>,
}

/// A user's id and that of their main group.
#[derive(Clone, Copy)]
struct Ids {
    uid: libc::uid_t,
    gid: libc::gid_t,
}

const ROOT: Ids = Ids { uid: 0, gid: 0 };

/// The user's ids could not be taken, and going on as root is not what was asked for.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot change from root to the user who ran sudo ({0}). To stay root, put `env -u SUDO_UID` before wirelab"
)]
pub(crate) struct Error(io::Error);

/// Takes the ids and groups of the user who ran sudo, if anyone but root did. Call it before any thread starts.
pub(crate) fn act_as_user() -> Result<(), Error> {
    let is_root = rustix::process::getuid().is_root() && rustix::process::geteuid().is_root();
    if !is_root || env::var_os(UID_VARIABLE).is_none_or(|uid| uid == "0") {
        return Ok(());
    }
    let ids = Ids { uid: id_in(UID_VARIABLE)?, gid: id_in(GID_VARIABLE)? };
    let account = nix::unistd::User::from_uid(ids.uid.into()).ok().flatten();
    let user = User { ids, name: account.map(|account| account.name) };
    sys::set_groups(&user).and_then(|()| sys::set_effective(ids)).map_err(Error)?;
    *HAS_RESERVE.write() = true;
    USER.get_or_init(|| user);
    Ok(())
}

fn id_in(variable: &str) -> Result<u32, Error> {
    // To the system calls, the highest number means that an id is to stay as it is.
    let id = env::var(variable).ok().and_then(|text| text.parse().ok()).filter(|&id| id != u32::MAX);
    id.ok_or_else(|| Error(io::Error::other(format!("{variable} is not an id"))))
}

/// Runs `step` as root if root's ids are in reserve, and otherwise as it is. It must not start a thread, which would
/// stay root, nor call this function again.
pub(crate) fn as_root<T>(step: impl FnOnce() -> T) -> T {
    let has_reserve = HAS_RESERVE.read();
    let Some(user) = USER.get().filter(|_| *has_reserve) else { return step() };
    // If this fails, so does the step, with an error that says what it was for.
    let _ = sys::set_effective_in_thread(ROOT);
    let result = step();
    if let Err(error) = sys::set_effective_in_thread(user.ids) {
        eprintln!("error: {}", Error(error));
        process::exit(1);
    }
    result
}

/// Runs a `step` that only reads, as root if the user may not. Reading root's files is a reason to use sudo.
pub(crate) fn reading<T>(step: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match step() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => as_root(step),
        result => result,
    }
}

/// Starts another copy of wirelab, which stays root if root's ids are in reserve.
#[cfg(target_os = "linux")]
pub(crate) fn spawn_as_root(command: &mut process::Command) -> io::Result<process::Child> {
    as_root(|| command.env_remove(UID_VARIABLE).spawn())
}

/// Makes the user's ids the only ones that any thread of this process has, for good.
pub(crate) fn give_up_root() -> Result<(), Error> {
    let Some(user) = USER.get() else { return Ok(()) };
    let mut has_reserve = HAS_RESERVE.write();
    sys::set_all(user.ids).map_err(Error)?;
    *has_reserve = false;
    if sys::set_effective_in_thread(ROOT).is_ok() {
        return Err(Error(io::Error::other("the system lets it become root again")));
    }
    Ok(())
}

/// Whether the process acts as the user who ran sudo.
#[cfg(target_os = "linux")]
pub(crate) fn is_in_use() -> bool {
    USER.get().is_some()
}

/// Whether the process was started under sudo, and can no longer be root.
pub(crate) fn has_given_up_root() -> bool {
    USER.get().is_some() && !*HAS_RESERVE.read()
}

/// Under sudo, why a file was refused although root could have had it, and what to do.
pub(crate) fn advice_on_denial() -> Option<String> {
    let user = USER.get()?;
    let name = user.name.clone().unwrap_or_else(|| format!("user {}", user.ids.uid));
    Some(format!(
        "Under sudo, wirelab acts as {name}, who is to own its files. Choose a file and a folder that this user may \
         use, or stay root with `sudo env -u {UID_VARIABLE} wirelab …`"
    ))
}

/// The system calls. The C library's make each change in every thread of the process (nptl(7)).
#[allow(unsafe_code)]
mod sys {
    use std::ffi::CString;
    use std::io;

    use nix::errno::Errno;
    use nix::unistd::{setegid, seteuid};

    use super::{Ids, User};

    /// Replaces root's supplementary groups with the user's.
    pub(super) fn set_groups(user: &User) -> io::Result<()> {
        let result = match user.name.as_deref().map(CString::new).transpose()? {
            // SAFETY: `name` ends in a zero byte, and outlives the call.
            Some(name) => unsafe { libc::initgroups(name.as_ptr(), user.ids.gid as _) },
            // SAFETY: the pointer is to one group id, which outlives the call.
            None => unsafe { libc::setgroups(1, &user.ids.gid) },
        };
        Errno::result(result)?;
        Ok(())
    }

    /// Sets the ids that decide what may be done, and whose a new file is.
    pub(super) fn set_effective(ids: Ids) -> io::Result<()> {
        setegid(ids.gid.into())?;
        Ok(seteuid(ids.uid.into())?)
    }

    /// [`set_effective`] for the calling thread alone, so that no other makes a file as root meanwhile.
    #[cfg(target_os = "linux")]
    pub(super) fn set_effective_in_thread(ids: Ids) -> io::Result<()> {
        use rustix::thread::{Gid, Uid, set_thread_res_gid, set_thread_res_uid};
        // sudo makes root's group the real one unless it was given -g, and then the user's group may stay.
        let group_result = set_thread_res_gid(None, Gid::from_raw(ids.gid), None);
        set_thread_res_uid(None, Uid::from_raw(ids.uid), None)?;
        if ids.uid == super::ROOT.uid { Ok(()) } else { Ok(group_result?) }
    }

    /// Elsewhere, all threads share their ids.
    #[cfg(not(target_os = "linux"))]
    pub(super) use self::set_effective as set_effective_in_thread;

    /// Sets the real and effective ids. Setting the real one sets the saved one too (setreuid(2)).
    pub(super) fn set_all(ids: Ids) -> io::Result<()> {
        // SAFETY: this touches no memory.
        Errno::result(unsafe { libc::setregid(ids.gid, ids.gid) })?;
        // SAFETY: this touches no memory.
        Errno::result(unsafe { libc::setreuid(ids.uid, ids.uid) })?;
        Ok(())
    }
}
