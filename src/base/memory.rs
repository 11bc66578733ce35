//! Notices that memory is running out, while there is still time to say so.
//!
//! Linux seldom refuses an allocation. It kills the process when its control group or the machine has no memory left,
//! and the user sees only "Killed". Where the files that this reads are absent, nothing is noticed.

use std::fs;
use std::path::Path;

use super::text::bytes;

const CGROUP_ROOT: &str = "/sys/fs/cgroup";
/// The rest is left for finishing what is open, and for what the process does not count as its own.
const USABLE_SHARE: f64 = 0.9;
/// A look takes some microseconds, and memory grows by some tens of megabytes at most in this many batches.
const BATCHES_PER_LOOK: u32 = 8;

/// What to do about a lack of memory.
pub(crate) const ADVICE: &str =
    "Allow it more, cut the capture into shorter files, or have `analyze --max-flows` keep fewer flows open";

/// The process has nearly all the memory that it can get.
#[derive(Debug, thiserror::Error)]
#[error("out of memory: wirelab uses {} of the {} that it can have here. {ADVICE}", bytes(*used), bytes(*limit))]
pub(crate) struct OutOfMemory {
    used: u64,
    limit: u64,
}

/// Compares the process's memory with its limit from time to time.
#[derive(Default)]
pub(crate) struct MemoryWatch {
    batches: u32,
    /// The limit in bytes when it was last read. It is read again before it is taken to have been reached.
    limit: u64,
}

impl MemoryWatch {
    /// Call this after each batch of frames.
    pub(crate) fn on_batch(&mut self) -> Result<(), OutOfMemory> {
        self.batches = self.batches.wrapping_add(1);
        if !self.batches.is_multiple_of(BATCHES_PER_LOOK) {
            return Ok(());
        }
        let Some(used) = used_bytes() else { return Ok(()) };
        let is_near = |limit: u64| used as f64 > limit as f64 * USABLE_SHARE;
        if is_near(self.limit) {
            self.limit = limit_bytes(used).unwrap_or(u64::MAX);
        }
        if is_near(self.limit) { Err(OutOfMemory { used, limit: self.limit }) } else { Ok(()) }
    }
}

/// The resident memory that no file backs, which the kernel cannot simply drop.
fn used_bytes() -> Option<u64> {
    size_in(&fs::read_to_string("/proc/self/status").ok()?, "RssAnon:")
}

/// The most that a process which now has `used` bytes can have, with swap.
fn limit_bytes(used: u64) -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let on_machine = used + size_in(&meminfo, "MemAvailable:")?;
    let in_memory = cgroup_limit().map_or(on_machine, |limit| limit.min(on_machine));
    Some(in_memory + size_in(&meminfo, "SwapFree:")?)
}

/// The lowest limit of the process's control group and of those above it (cgroups(7)).
fn cgroup_limit() -> Option<u64> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let mut limits = Vec::new();
    for membership in memberships.lines() {
        let (hierarchy, file, group) = match membership.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "memory.max", group),
            [_, "memory", group] => ("memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in Path::new(group.trim_start_matches('/')).ancestors() {
            let limit = fs::read_to_string(Path::new(CGROUP_ROOT).join(hierarchy).join(group).join(file));
            limits.extend(limit.ok().and_then(|limit| limit.trim().parse::<u64>().ok()));
        }
    }
    limits.into_iter().min()
}

/// The bytes that a line such as "MemAvailable:  1024 kB" gives.
fn size_in(text: &str, label: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    let kibibytes: u64 = line.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
