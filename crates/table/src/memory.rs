//! How much memory a job may take.

use std::{fs, path::Path, str::FromStr};

use crate::{Error, Result, error::fail};

/// A limit in bytes. Read-only mapped files do not count, since the system can drop their pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory(pub u64);

impl Memory {
    /// The least of the machine's memory and, on Linux, the limits of this process and its control groups.
    pub fn allowed() -> Self {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let installed = Some(system.total_memory()).filter(|&total| total > 0);
        Self(installed.into_iter().chain(process_limits()).chain(group_limits()).min().unwrap_or(u64::MAX))
    }

    /// Refuses a job of `needed` bytes that is over the limit. `job` names it in the message.
    pub fn check(self, needed: u64, job: impl FnOnce() -> String) -> Result<()> {
        if needed > self.0 {
            return Err(Error::Memory { job: job(), needed, allowed: Some(self.0) });
        }
        Ok(())
    }

    /// Makes room for `total` values, or says that they do not fit.
    pub(crate) fn reserve<T>(
        self,
        values: &mut Vec<T>,
        total: usize,
        job: impl Fn() -> String,
    ) -> Result<()> {
        let needed = (total as u64).saturating_mul(size_of::<T>() as u64);
        self.check(needed, &job)?;
        // Growing by an eighth, where `Vec` would double, keeps the address space close to what is used.
        let roomy = total.max(values.len() + values.len() / 8);
        if total > values.capacity() {
            let refused = |_| Error::Memory { job: job(), needed, allowed: None };
            values.try_reserve_exact(roomy - values.len()).map_err(refused)?;
            #[cfg(target_os = "linux")]
            prefer_huge_pages(values);
        }
        Ok(())
    }
}

/// Filling a large matrix then takes 512 times fewer page faults. The system is free to refuse.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(values: &mut Vec<T>) {
    const WORTHWHILE: usize = 1 << 22;

    let (start, length) = (values.as_mut_ptr(), values.capacity() * size_of::<T>());
    if length >= WORTHWHILE {
        // SAFETY: both calls only read or advise; no contents change, and the pages are mapped.
        unsafe {
            let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_byte_sub(before).cast(), before + length, libc::MADV_HUGEPAGE);
        }
    }
}

impl FromStr for Memory {
    type Err = Error;

    /// Bytes, or a number followed by K, M, G or T, which are powers of 1024.
    fn from_str(text: &str) -> Result<Self> {
        match parse_size::Config::new().with_binary().parse_size(text) {
            Ok(size @ 1..) => Ok(Self(size)),
            _ => fail!("expected a size such as 500M or 8G"),
        }
    }
}

fn process_limits() -> Vec<u64> {
    let limits = fs::read_to_string("/proc/self/limits").unwrap_or_default();
    limits
        .lines()
        .filter_map(|line| line.strip_prefix("Max data size").or(line.strip_prefix("Max address space")))
        .filter_map(|rest| rest.split_whitespace().next()?.parse().ok())
        .collect()
}

fn group_limits() -> Vec<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let mut limits = Vec::new();
    for line in groups.lines() {
        let (root, files, group): (_, &[&str], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", &["memory.max", "memory.high"], group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], group),
            _ => continue,
        };
        for (group, file) in
            Path::new(group).ancestors().flat_map(|group| files.iter().map(move |file| (group, file)))
        {
            let text = fs::read_to_string(format!("{root}{}/{file}", group.display())).unwrap_or_default();
            limits.extend(text.trim().parse::<u64>());
        }
    }
    limits
}
