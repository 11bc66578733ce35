//! Tells a process's container by its control groups, which each runtime names after the container.

/// The digits in the id of a Docker, containerd, CRI-O or Podman container.
const ID_DIGITS: usize = 64;
/// The digits of an id that `docker ps` and `podman ps` show.
const SHORT_ID_DIGITS: usize = 12;
/// What comes before the id in a group's name. With systemd, `.scope` follows the id.
///
/// `libpod-conmon-` and `crio-conmon-` are left out: those groups hold a container's monitor, which runs outside it.
const ID_PREFIXES: [&str; 6] = ["", "docker-", "cri-containerd-", "crio-", "libpod-", "nerdctl-"];

/// The container of the process whose `/proc/PID/cgroup` is `cgroups`. Of nested containers, it is the innermost.
pub(super) fn of(cgroups: &str) -> Option<String> {
    // Each line is "hierarchy:controllers:path" (cgroups(7)).
    let mut paths = cgroups.lines().filter_map(|line| line.splitn(3, ':').nth(2));
    paths.find_map(in_path).map(str::to_owned)
}

fn in_path(path: &str) -> Option<&str> {
    let groups: Vec<&str> = path.split('/').collect();
    let mut innermost_first = groups.windows(2).rev();
    innermost_first.find_map(|pair| short_id(pair[1]).or_else(|| name(pair[0], pair[1])))
}

fn short_id(group: &str) -> Option<&str> {
    // containerd may name a group "SLICE:cri-containerd:ID".
    let last_part = group.rsplit(':').next()?.trim_end_matches(".scope");
    let is_id = |id: &&str| id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    ID_PREFIXES.iter().filter_map(|prefix| last_part.strip_prefix(prefix)).find(is_id)?.get(..SHORT_ID_DIGITS)
}

/// The name of an LXC or systemd-nspawn container, which has no id.
fn name<'a>(parent: &str, group: &'a str) -> Option<&'a str> {
    if matches!(parent, "lxc" | "lxc.payload") {
        return Some(group);
    }
    group
        .strip_prefix("lxc.payload.")
        .or_else(|| group.strip_prefix("systemd-nspawn@")?.strip_suffix(".service"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container(path: &str) -> Option<String> {
        let id = "0123456789abcdef".repeat(4);
        of(&format!("2:cpu,cpuacct:/\n0::{}\n", path.replace("ID", &id)))
    }

    #[test]
    fn each_runtime_gives_the_short_id() {
        for path in [
            "/docker/ID",
            "/system.slice/docker-ID.scope",
            "/default/ID",
            "/kubepods/burstable/pod7c1d2e3f-aaaa-bbbb-cccc-0123456789ab/ID",
            "/kubepods.slice/kubepods-pod7c1d.slice/cri-containerd-ID.scope",
            "/system.slice/containerd.service/kubepods-pod7c1d.slice:cri-containerd:ID",
            "/kubepods.slice/kubepods-pod7c1d.slice/crio-ID.scope/container",
            "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID.scope/container",
            "/lxc.payload.outer/system.slice/docker-ID.scope",
            "/../docker-ID.scope",
        ] {
            assert_eq!(container(path).as_deref(), Some("0123456789ab"), "{path}");
        }
    }

    #[test]
    fn a_container_without_an_id_gives_its_name() {
        for path in [
            "/lxc.payload.web/system.slice/nginx.service",
            "/lxc/web/ns",
            "/lxc.payload/web",
            "/machine.slice/systemd-nspawn@web.service/payload",
        ] {
            assert_eq!(container(path).as_deref(), Some("web"), "{path}");
        }
    }

    #[test]
    fn the_runtimes_own_processes_are_in_no_container() {
        for path in [
            "/",
            "/system.slice/docker.service",
            "/machine.slice/libpod-conmon-ID.scope",
            "/kubepods.slice/crio-conmon-ID.scope",
            "/lxc.monitor.web",
            "/user.slice/user-1000.slice/session-3.scope",
        ] {
            assert_eq!(container(path), None, "{path}");
        }
    }
}
