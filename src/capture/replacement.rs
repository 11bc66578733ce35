//! Replaces a file in one step, so that a failure on the way leaves the old one as it was.
//!
//! The new contents go to a *draft*: a file with no name, which vanishes if the process fails or is killed. Only a
//! whole draft gets a name beside the old file, and is at once renamed over it.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::TempPath;

use super::output::OWNER_ONLY;

/// A file that is to be replaced.
pub(super) struct Replacement {
    /// Its path without symbolic links, so that a link to it stays a link.
    path: PathBuf,
    old: File,
}

impl Replacement {
    /// Checks that the file at `path` may be written, and makes an empty draft for it.
    pub(super) fn begin(path: &Path) -> io::Result<(Replacement, File)> {
        // A rename would replace even a file that is read-only.
        let old = OpenOptions::new().write(true).open(path)?;
        let replacement = Replacement { path: fs::canonicalize(path)?, old };
        let draft = match tempfile::tempfile_in(replacement.folder()) {
            Err(error) if forbids_renaming(&error) => tempfile::tempfile()?,
            other => other?,
        };
        draft.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        Ok((replacement, draft))
    }

    /// Puts `draft` in the old file's place. Returns the file that is now there, ready to be written further.
    pub(super) fn commit(self, draft: &File) -> io::Result<File> {
        match self.rename_over(draft) {
            Err(error) if forbids_renaming(&error) => self.copy_into_old(draft),
            other => other,
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    fn rename_over(&self, draft: &File) -> io::Result<File> {
        let (file, name) = match link_into(self.folder(), draft) {
            Ok(name) => (draft.try_clone()?, name),
            // Where a file with no name cannot be given one, a copy of it is made.
            Err(_) => {
                let (mut copy, name) = tempfile::NamedTempFile::new_in(self.folder())?.into_parts();
                copy_whole(draft, &mut copy)?;
                (copy, name)
            }
        };
        // A user's file stays theirs when root replaces it. Nobody else may give a file away, or needs to.
        let old = self.old.metadata()?;
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        // Some file systems report a full disk only now.
        file.sync_all()?;
        name.persist(&self.path)?;
        Ok(file)
    }

    /// The last resort, in which a failure does cost the old contents.
    fn copy_into_old(mut self, draft: &File) -> io::Result<File> {
        self.old.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        self.old.set_len(0)?;
        if let Err(error) = copy_whole(draft, &mut self.old) {
            let _ = self.old.set_len(0);
            return Err(error);
        }
        Ok(self.old)
    }
}

/// Whether `error` says that the folder cannot be changed, or that the file is mounted on its own, as in a container.
fn forbids_renaming(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    )
}

/// Gives `draft` a temporary name in `folder`. That works only on Linux, for a file opened with `O_TMPFILE` (open(2)).
fn link_into(folder: &Path, draft: &File) -> io::Result<TempPath> {
    let descriptor = format!("/proc/self/fd/{}", draft.as_raw_fd());
    let link = |name: &Path| Ok(linkat(CWD, &descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
    Ok(tempfile::Builder::new().make_in(folder, link)?.into_temp_path())
}

fn copy_whole(mut from: &File, to: &mut File) -> io::Result<()> {
    from.rewind()?;
    io::copy(&mut from, to)?;
    Ok(())
}
