//! The narrowest change that lets this system make a lab network, for when it has refused to.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};

/// What starts every remedy.
const LEAD_IN: &str = "For a live run,";
/// The line of /proc/self/status that says that a seccomp filter is on; see proc_pid_status(5).
const SECCOMP_FILTER: &str = "Seccomp:\t2";

/// A program that runs containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Container {
    Docker,
    Podman,
    Kubernetes,
}

/// What is known of this system that bears on namespaces.
#[derive(Clone, Debug, Default)]
struct System {
    /// As `std::env::consts::OS` has it.
    os: &'static str,
    kernel_release: String,
    container: Option<Container>,
    /// Docker's default filter forbids `unshare`.
    has_seccomp_filter: bool,
    /// The lab sets the sysctls of its own namespaces.
    has_read_only_sysctls: bool,
    /// The profile that container engines load forbids writing those too.
    is_confined_by_apparmor: bool,
    /// Ubuntu's default since 24.04.
    apparmor_restricts_user_namespaces: bool,
    /// A switch of Debian's kernels.
    forbids_unprivileged_clone: bool,
    /// A kind of namespace of which none may be made, as its sysctl names it.
    namespace_with_no_quota: Option<&'static str>,
    program: PathBuf,
}

impl System {
    fn this_one() -> System {
        let read = |path: &str| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        let container = if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            Some(Container::Kubernetes)
        } else if Path::new("/run/.containerenv").exists() {
            Some(Container::Podman)
        } else {
            Path::new("/.dockerenv").exists().then_some(Container::Docker)
        };
        let profile = read("/proc/self/attr/current");
        System {
            os: std::env::consts::OS,
            kernel_release: read("/proc/sys/kernel/osrelease"),
            container,
            has_seccomp_filter: read("/proc/self/status").contains(SECCOMP_FILTER),
            has_read_only_sysctls: statvfs("/proc/sys")
                .is_ok_and(|found| found.f_flag.contains(StatVfsMountFlags::RDONLY)),
            is_confined_by_apparmor: profile.starts_with("docker-") || profile.starts_with("containers-"),
            apparmor_restricts_user_namespaces: read(
                "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
            ) == "1",
            forbids_unprivileged_clone: read("/proc/sys/kernel/unprivileged_userns_clone") == "0",
            namespace_with_no_quota: ["user", "net", "pid"]
                .into_iter()
                .find(|kind| read(&format!("/proc/sys/user/max_{kind}_namespaces")) == "0"),
            program: std::env::current_exe().unwrap_or_default(),
        }
    }

    /// The remedy for a failure to `action`: a sentence, and on the lines after it what to type, if anything.
    fn remedy(&self, action: &str) -> String {
        let remedy = if self.os == "windows" {
            "run wirelab in WSL 2, which is Linux inside Windows. This installs it:\nwsl --install".to_owned()
        } else if self.os != "linux" {
            "run wirelab in a Linux virtual machine.".to_owned()
        } else if self.kernel_release.ends_with("-Microsoft") {
            // WSL 2's kernel writes the name in lower case.
            "change this Linux from WSL 1 to WSL 2. In PowerShell, with its name from `wsl --list`:\n\
             wsl --set-version NAME 2"
                .to_owned()
        } else if action.starts_with("make a veth") {
            "load the kernel's virtual Ethernet devices:\nsudo modprobe veth".to_owned()
        } else if let Some(remedy) = self.container_remedy() {
            remedy
        } else if self.apparmor_restricts_user_namespaces && self.container.is_none() {
            self.apparmor_remedy()
        } else if self.forbids_unprivileged_clone {
            "allow user namespaces until the next boot:\nsudo sysctl kernel.unprivileged_userns_clone=1"
                .to_owned()
        } else if let Some(kind) = self.namespace_with_no_quota {
            format!(
                "allow {kind} namespaces until the next boot:\nsudo sysctl user.max_{kind}_namespaces=1000"
            )
        } else {
            "use a Linux virtual machine, or another Linux that allows user, network and PID namespaces."
                .to_owned()
        };
        format!("{LEAD_IN} {remedy}")
    }

    /// The flags that lift those of the container's limits that are in the way. `None` if none is.
    fn container_remedy(&self) -> Option<String> {
        let (command, unmask_sysctls) = match self.container? {
            Container::Docker => ("docker run", "systempaths=unconfined"),
            Container::Podman => ("podman run", "unmask=/proc/sys"),
            Container::Kubernetes => return None,
        };
        let needed = [
            // Podman's filter allows `unshare`.
            (self.has_seccomp_filter && self.container == Some(Container::Docker), "seccomp=unconfined"),
            (self.has_read_only_sysctls, unmask_sysctls),
            (self.is_confined_by_apparmor, "apparmor=unconfined"),
        ];
        let options = needed.into_iter().filter(|&(is_needed, _)| is_needed);
        let flags: Vec<_> = options.map(|(_, option)| format!("--security-opt {option}")).collect();
        let flags = flags.join(" \\\n");
        (!flags.is_empty())
            .then(|| format!("start this container with these flags after `{command}`:\n{flags}"))
    }

    /// A profile that lets this one program make user namespaces, and leaves the restriction on all others.
    fn apparmor_remedy(&self) -> String {
        // Other characters mean something to AppArmor or to a shell.
        let is_plain = |letter: char| letter.is_alphanumeric() || " /._-+".contains(letter);
        match self.program.to_str().filter(|path| path.starts_with('/') && path.chars().all(is_plain)) {
            Some(path) => format!(
                "let this one program make the namespaces that AppArmor forbids:\n\
                 echo 'abi <abi/4.0>, profile wirelab\n\
                 \"{path}\"\n\
                 flags=(unconfined) {{ userns, }}' | sudo tee /etc/apparmor.d/wirelab\n\
                 sudo apparmor_parser --replace /etc/apparmor.d/wirelab"
            ),
            None => "copy wirelab to /usr/local/bin and run it from there. It then shows the AppArmor profile that it needs."
                .to_owned(),
        }
    }
}

/// What the user can do about a failure to `action`, a step in building the network: a sentence, and on the lines after
/// it what to type, if anything.
pub(super) fn remedy(action: &str) -> String {
    System::this_one().remedy(action)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_gets_its_own_narrowest_remedy() {
        let linux = System { os: "linux", program: "/opt/my tools/wirelab".into(), ..System::default() };
        let ubuntu = System { apparmor_restricts_user_namespaces: true, ..linux.clone() };
        let docker =
            System { container: Some(Container::Docker), has_seccomp_filter: true, ..ubuntu.clone() };
        let podman =
            System { container: Some(Container::Podman), has_read_only_sysctls: true, ..docker.clone() };
        let cases = [
            (System { os: "macos", ..linux.clone() }, "Linux virtual machine", "WSL"),
            (System { os: "windows", ..linux.clone() }, "wsl --install", "virtual machine"),
            (
                System { kernel_release: "4.4.0-19041-Microsoft".into(), ..linux.clone() },
                "--set-version",
                "sudo",
            ),
            (ubuntu.clone(), "profile wirelab\n\"/opt/my tools/wirelab\"\n", "sysctl"),
            (System { program: "/home/a'; reboot '/*".into(), ..ubuntu }, "copy wirelab", "reboot"),
            (docker.clone(), "`docker run`:\n--security-opt seccomp=unconfined", "apparmor"),
            (
                System { is_confined_by_apparmor: true, ..docker },
                "\\\n--security-opt apparmor=",
                "systempaths",
            ),
            (podman, "`podman run`:\n--security-opt unmask=/proc/sys", "seccomp"),
            (
                System { namespace_with_no_quota: Some("net"), ..linux.clone() },
                "max_net_namespaces",
                "AppArmor",
            ),
            (linux.clone(), "virtual machine", "sudo"),
        ];
        for (system, wanted, unwanted) in cases {
            let remedy = system.remedy("make namespaces");
            assert!(remedy.contains(wanted) && !remedy.contains(unwanted), "{system:?}: {remedy}");
        }
        assert!(linux.remedy("make a veth pair").ends_with("modprobe veth"));
    }
}
