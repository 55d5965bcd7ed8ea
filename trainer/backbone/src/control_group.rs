//! The memory that a container or a Slurm job leaves this process. sysinfo reads only the root group, and so misses a job's.

use std::{fs, path::Path};

pub fn free_bytes() -> Option<u64> {
    free_in(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

/// The least that its own group or any above it has left. Cached files do not count as taken.
fn free_in(root: &Path, membership: &str) -> Option<u64> {
    let least = |line: &str| {
        let (controllers, own) = line.split_once(':')?.1.split_once(':')?;
        let (mount, limit, taken) = match controllers {
            "" => (root.to_owned(), "memory.max", "anon "),
            "memory" => (root.join("memory"), "memory.limit_in_bytes", "total_rss "),
            _ => return None,
        };
        let left = |group: &Path| {
            let read = |name: &str| fs::read_to_string(mount.join(group).join(name)).ok();
            let limit: u64 = read(limit)?.trim().parse().ok()?;
            let taken =
                read("memory.stat")?.lines().find_map(|line| line.strip_prefix(taken)?.parse().ok())?;
            Some(limit.saturating_sub(taken))
        };
        Path::new(own.trim_start_matches('/')).ancestors().filter_map(left).min()
    };
    membership.lines().filter_map(least).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_limit_holds_for_its_steps_in_both_versions() {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("slurm/job/memory.max", "1000\n"),
            ("slurm/job/memory.stat", "anon 100\nfile 700\nanon_thp 5\n"),
            ("slurm/job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
            ("memory/memory.stat", "rss 1\ntotal_rss 20\n"),
        ] {
            support::files::write(&root.path().join(name), text.as_bytes()).unwrap();
        }
        assert_eq!(free_in(root.path(), "0::/slurm/job/step\n"), Some(900));
        assert_eq!(free_in(root.path(), "5:cpu:/a\n4:memory:/docker/a\n0::/\n"), Some(480));
        assert_eq!(free_in(root.path(), "0::/user\n"), None);
    }
}
