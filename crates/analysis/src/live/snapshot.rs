//! Joins the driver's view of the GPUs to the kernel's view of the processes.

use std::cmp::Reverse;

use serde::Serialize;

use super::notes::{self, Note};
use super::readings::{CgroupMemory, ContextKind, DriverError, GpuId, GpuReading, HostMemory, HostProcess, Readings};

#[derive(Clone, Debug, Serialize)]
pub struct Snapshot {
    pub driver_version: Option<String>,
    pub driver_error: Option<DriverError>,
    pub devices: Vec<Device>,
    /// Largest first.
    pub processes: Vec<Process>,
    /// Processes that no GPU lists but that have a device file open. Unknown if they were not looked for.
    pub other_openers: Option<Vec<Opener>>,
    pub host: Option<HostMemory>,
    pub cgroup: Option<CgroupMemory>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Device {
    #[serde(flatten)]
    pub id: GpuId,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub error: Option<DriverError>,
    pub has_mig: bool,
    pub shares_host_memory: bool,
    pub total_bytes: Option<u64>,
    pub reserved_bytes: Option<u64>,
    pub used_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
    /// The part of `used_bytes` that no listed process accounts for.
    pub unlisted_bytes: Option<u64>,
    pub process_count: Option<u64>,
    /// The share of the usable memory that is taken.
    pub memory_full_percent: Option<f64>,
    /// The share of the last moment in which memory was being read or written.
    pub memory_busy_percent: Option<u32>,
    /// The share of the last moment in which a kernel was running.
    pub compute_busy_percent: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Process {
    pub pid: u32,
    /// Whether /proc shows it. If not, only the driver's figures are known.
    pub visible: bool,
    /// The sum over its GPUs.
    pub device_bytes: Option<u64>,
    pub devices: Vec<Share>,
    #[serde(flatten)]
    pub host: HostProcess,
}

/// What one process has on one GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Share {
    #[serde(flatten)]
    pub id: GpuId,
    pub uuid: Option<String>,
    pub bytes: Option<u64>,
    pub kind: ContextKind,
}

#[derive(Clone, Debug, Serialize)]
pub struct Opener {
    pub pid: u32,
    #[serde(flatten)]
    pub host: HostProcess,
}

impl Snapshot {
    pub fn new(readings: &Readings) -> Self {
        let processes = processes(readings);
        let is_listed = |pid| processes.iter().any(|process| process.visible && process.pid == pid);
        let openers = readings.processes.iter().filter(|&(&pid, host)| has_device_files(host) && !is_listed(pid));
        let openers = openers.map(|(&pid, host)| Opener { pid, host: host.clone() }).collect();
        let mut snapshot = Self {
            driver_version: readings.driver_version.clone(),
            driver_error: readings.driver_error.clone(),
            devices: readings.gpus.iter().map(device).collect(),
            processes,
            other_openers: readings.unsearched_processes.map(|_| openers),
            host: readings.host,
            cgroup: readings.cgroup,
            notes: Vec::new(),
        };
        snapshot.notes = notes::about(&snapshot, readings);
        snapshot
    }

    /// Every process once for each of its GPUs.
    pub fn shares(&self) -> impl Iterator<Item = (&Process, &Share)> {
        self.processes.iter().flat_map(|process| process.devices.iter().map(move |share| (process, share)))
    }

    /// The processes on one GPU, largest there first.
    pub fn holders(&self, gpu: GpuId) -> Vec<(&Process, &Share)> {
        let mut holders: Vec<_> = self.shares().filter(|(_, share)| share.id == gpu).collect();
        holders.sort_by_key(|(_, share)| Reverse(share.bytes));
        holders
    }
}

fn device(gpu: &GpuReading) -> Device {
    let memory = gpu.memory.as_ref().ok();
    let listed = gpu.processes.as_ref().ok().filter(|_| !gpu.has_mig);
    let unlisted = memory.zip(listed).and_then(|(memory, listed)| {
        listed.iter().try_fold(memory.used_bytes, |rest, process| Some(rest.saturating_sub(process.bytes?)))
    });
    Device {
        id: gpu.id,
        uuid: gpu.uuid.clone(),
        name: gpu.name.clone(),
        error: gpu.error().cloned(),
        has_mig: gpu.has_mig,
        shares_host_memory: gpu.shares_host_memory(),
        total_bytes: memory.map(|memory| memory.total_bytes),
        reserved_bytes: memory.and_then(|memory| memory.reserved_bytes),
        used_bytes: memory.map(|memory| memory.used_bytes),
        free_bytes: memory.map(|memory| memory.free_bytes),
        unlisted_bytes: unlisted,
        process_count: listed.map(|listed| listed.len() as u64),
        memory_full_percent: memory.map(|memory| memory.full_percent()),
        memory_busy_percent: gpu.memory_busy_percent,
        compute_busy_percent: gpu.compute_busy_percent,
    }
}

fn processes(readings: &Readings) -> Vec<Process> {
    let mut processes: Vec<Process> = Vec::new();
    // For root, a split GPU repeats the lists of its instances.
    for gpu in readings.gpus.iter().filter(|gpu| !gpu.has_mig) {
        for entry in gpu.processes.iter().flatten() {
            let share = Share { id: gpu.id, uuid: gpu.uuid.clone(), bytes: entry.bytes, kind: entry.kind };
            // The driver writes 0 for every process that has no PID in this namespace.
            if let Some(known) = processes.iter_mut().find(|known| known.pid == entry.pid && known.pid != 0) {
                known.device_bytes = known.device_bytes.zip(entry.bytes).map(|(sum, more)| sum.saturating_add(more));
                known.devices.push(share);
                continue;
            }
            let host = readings.processes.get(&entry.pid);
            let host = host.filter(|host| !readings.may_have_foreign_pids() || has_device_files(host));
            processes.push(Process {
                pid: entry.pid,
                visible: host.is_some(),
                device_bytes: entry.bytes,
                devices: vec![share],
                host: host.cloned().unwrap_or_default(),
            });
        }
    }
    processes.sort_by_key(|process| (Reverse(process.device_bytes), process.pid));
    processes
}

fn has_device_files(host: &HostProcess) -> bool {
    host.device_files.as_ref().is_some_and(|files| !files.is_empty())
}
