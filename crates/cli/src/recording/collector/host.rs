//! The job's RAM, and what `/proc` says about its processes.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use vramscope_shm::Job;
use vramscope_shm::proc::{Stat, field_bytes};
use vramscope_system::{cgroup, host};
use vramscope_trace::Machine;

pub fn machine() -> Machine {
    Machine {
        host_name: name(),
        driver_version: None,
        ram_bytes: host::memory().map(|memory| memory.total_bytes),
        cgroup_limit_bytes: cgroup::memory().map(|group| group.limit_bytes),
    }
}

pub fn name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

pub fn read(pid: u32, file: &str) -> std::io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/{file}"))
}

/// Reads a file about the process's memory, which only a thread that still runs can show.
pub fn read_memory(pid: u32, file: &str, is_filled: fn(&[u8]) -> bool) -> Option<Vec<u8>> {
    let filled = |text: std::io::Result<Vec<u8>>| text.ok().filter(|text| is_filled(text));
    filled(read(pid, file)).or_else(|| threads(pid).find_map(|thread| filled(fs::read(thread.join(file)))))
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten().map(|thread| thread.path())
}

pub fn stat(pid: u32) -> Option<Stat> {
    Stat::parse(&read(pid, "stat").ok()?)
}

fn field(text: &[u8], name: &str) -> Option<u64> {
    text.split(|&byte| byte == b'\n').find_map(|line| field_bytes(line, name))
}

/// Each thread lists the children that it started.
pub fn children(pid: u32) -> Vec<u32> {
    let lists = threads(pid).filter_map(|thread| fs::read_to_string(thread.join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

#[derive(Clone, Copy)]
pub struct Sizes {
    pub resident: u64,
    pub peak_resident: u64,
    pub virtual_now: u64,
    pub peak_virtual: u64,
}

/// `None` once the process has let go of its memory.
pub fn sizes(pid: u32) -> Option<Sizes> {
    let status = read_memory(pid, "status", |text| field(text, "VmSize").is_some())?;
    let [resident, peak_resident, virtual_now, peak_virtual] =
        ["VmRSS", "VmHWM", "VmSize", "VmPeak"].map(|name| field(&status, name));
    let (resident, virtual_now) = (resident?, virtual_now?);
    // Some sandboxes keep no peaks.
    Some(Sizes {
        resident,
        virtual_now,
        peak_resident: peak_resident.unwrap_or(resident),
        peak_virtual: peak_virtual.unwrap_or(virtual_now),
    })
}

#[derive(Default)]
pub struct Watch {
    /// The most that several processes held together.
    pub peak_shared_bytes: Option<u64>,
    last: Option<SharedSample>,
    highest_sum: u64,
    /// What the machine could spare as the job began.
    spare_ram: Option<u64>,
}

struct SharedSample {
    bytes: u64,
    began: Instant,
    cost: std::time::Duration,
}

impl Watch {
    /// The job's RAM now, given each process's pid and resident size, with shared pages counted once.
    ///
    /// That takes a walk through each process's page tables, which is slow and holds up its `mmap` calls. So it gets
    /// 0.5% of the time, or 10% while the job is larger than ever.
    pub fn resident_bytes(&mut self, processes: &[(u32, u64)]) -> Option<u64> {
        let (sum, largest) =
            (processes.iter().map(|&(_, bytes)| bytes).sum(), processes.iter().map(|&(_, bytes)| bytes).max()?);
        if processes.len() == 1 {
            return Some(largest);
        }
        let patience = if sum > self.highest_sum + self.highest_sum / 50 { 10 } else { 200 };
        if self.last.as_ref().is_none_or(|last| last.began.elapsed() >= last.cost * patience) {
            let began = Instant::now();
            let shares = processes
                .iter()
                .map(|&(pid, _)| field(&read_memory(pid, "smaps_rollup", |text| !text.is_empty())?, "Pss"));
            // If one ended meanwhile, its part of the shared pages may have been counted again in another's.
            if let Some(bytes) =
                shares.sum::<Option<u64>>().filter(|_| processes.iter().all(|&(pid, _)| sizes(pid).is_some()))
            {
                self.peak_shared_bytes = self.peak_shared_bytes.max(Some(bytes));
                self.highest_sum = self.highest_sum.max(sum);
                self.last = Some(SharedSample { bytes, began, cost: began.elapsed() });
            }
        }
        Some(self.last.as_ref().map_or(largest, |last| last.bytes.clamp(largest, sum)))
    }

    /// The kernel may not charge spilled memory to the cgroup, so the hook counts it against the room that is left.
    pub fn update_spill_allowance(&mut self, job: &Job) {
        if job.spill.is_set() {
            let spare =
                || host::memory().map_or(0, |memory| memory.available_bytes.saturating_sub(memory.total_bytes / 10));
            let in_cgroup =
                cgroup::memory().map_or(u64::MAX, |group| group.room_bytes().saturating_sub(group.limit_bytes / 8));
            job.spill_allowance_bytes.set(in_cgroup.min(*self.spare_ram.get_or_insert_with(spare)));
        }
    }
}
