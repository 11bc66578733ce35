//! Runs the binary as a user without privilege, as a student would.

#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::run::{WIRELAB, assert_succeeded, is_lab_refused};

/// The user and group that a test becomes if it is run as root.
const NOBODY: u32 = 65534;

/// A folder with a copy of the binary. Any user can reach it, which may not be true of the build's folder.
pub(crate) struct UserFolder(TempDir);

impl UserFolder {
    pub(crate) fn new() -> UserFolder {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
        // If this process held the copy open while another test forked, running it would fail with ETXTBSY.
        let copied = Command::new("cp").arg(WIRELAB).arg(folder.path()).status().unwrap();
        assert!(copied.success());
        UserFolder(folder)
    }

    /// A folder in which labs run live. It gives `None`, and the test is skipped, if the system allows none.
    pub(crate) fn with_lab_network() -> Option<UserFolder> {
        let folder = UserFolder::new();
        if is_lab_refused(&folder.shell("./wirelab lab exec -- true")) {
            return None;
        }
        Some(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path().join(name), text).unwrap();
    }

    pub(crate) fn read_json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.path().join(name)).unwrap()).unwrap()
    }

    /// What a shell script prints. It must succeed.
    #[track_caller]
    pub(crate) fn stdout_of(&self, script: &str) -> String {
        let output = self.shell(script);
        assert_succeeded(&output);
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a shell script in the folder, where the binary is `./wirelab`.
    pub(crate) fn shell(&self, script: &str) -> Output {
        // Labs that ran at once would make each other's relays late.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

        let mut command = Command::new("sh");
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(["-c", script]).current_dir(self.path()).env("TMPDIR", self.path());
        command.output().unwrap()
    }
}
