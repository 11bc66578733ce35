//! What the user's programs see of the file system: the lab's name server and certificate in place of the real ones.

use std::path::Path;
use std::{fs, io};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

use super::testbed::Testbed;

/// For the user's client, a tmpfs with the lab's certificate is mounted over this folder. It hides the real
/// certificate authorities, which are of no use in the lab.
const CERTIFICATE_FOLDER: &str = "/etc/ssl/certs";
pub(super) const CA_BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// The environment variables through which OpenSSL, curl, Python's requests and Node.js find a CA bundle.
pub(super) const CA_BUNDLE_VARIABLES: [&str; 4] =
    ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"];
/// Holds the socket of the name service cache daemon.
const NSCD_FOLDER: &str = "/var/run/nscd";

/// Mounts a new, virtual file system of the type `file_system` over `target`.
fn mount_new(file_system: &str, target: &str) -> nix::Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    mount(Some(file_system), target, Some(file_system), flags, None::<&str>)
}

/// Makes `/etc/<name>` appear to hold `text`, in this thread's mount namespace only.
fn override_etc_file(name: &str, text: &str) -> io::Result<()> {
    // The certificate folder is the one place in memory that the lab has mounted.
    let replacement = Path::new(CERTIFICATE_FOLDER).join(name);
    fs::write(&replacement, text)?;
    let original = Path::new("/etc").join(name);
    Ok(mount(Some(&replacement), &original, None::<&str>, MsFlags::MS_BIND, None::<&str>)?)
}

/// The text of an nsswitch.conf(5) that is `original`, except that it finds hosts only in /etc/hosts and DNS.
fn with_plain_host_lookup(original: &str) -> String {
    let mut lines: Vec<_> =
        original.lines().filter(|line| !line.trim_start().starts_with("hosts:")).collect();
    lines.push("hosts: files dns\n");
    lines.join("\n")
}

/// Moves this thread into a mount namespace of its own, in which /proc and /sys show the lab.
pub(super) fn enter_own_mounts() -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS)?;
    // No mount below may propagate to the real system.
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)?;
    // Some containers forbid these, and little depends on them.
    let _ = mount_new("proc", "/proc");
    let _ = mount_new("sysfs", "/sys");
    Ok(())
}

/// Moves this thread into a mount namespace in which the lab's names resolve and its certificate is trusted.
pub(super) fn enter_client_mounts(testbed: &Testbed) -> io::Result<()> {
    enter_own_mounts()?;
    mount_new("tmpfs", CERTIFICATE_FOLDER)?;
    fs::write(CA_BUNDLE, &testbed.tls.certificate_pem)?;

    let resolv_conf = format!("nameserver {}\noptions timeout:1 attempts:4\n", testbed.server_ip());
    override_etc_file("resolv.conf", &resolv_conf)?;
    // The real host's resolver daemons are reached through files, and would answer from outside the lab.
    if Path::new(NSCD_FOLDER).exists() {
        mount_new("tmpfs", NSCD_FOLDER)?;
    }
    let nsswitch = Path::new("/etc/nsswitch.conf");
    if nsswitch.exists() {
        let original = fs::read_to_string(nsswitch).unwrap_or_default();
        override_etc_file("nsswitch.conf", &with_plain_host_lookup(&original))?;
    }
    Ok(())
}
