//! Which of this machine's GPUs a program would get, and how much of its RAM.

use super::check::Basis;
use super::machine::{Gpu, Host};
use crate::live::readings::{CgroupMemory, DeviceMemory, HostMemory};

/// A GPU, or a MIG instance of one, as the driver lists it.
#[derive(Clone, Debug)]
pub struct Listed {
    pub index: u32,
    pub is_mig_instance: bool,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub memory: DeviceMemory,
}

/// The first GPU that `CUDA_VISIBLE_DEVICES` names or, without it, the largest, as CUDA puts the fastest first.
pub fn first_gpu(gpus: &[Listed], visible_devices: Option<&str>) -> Option<Gpu> {
    let is_divided = |gpu: &Listed| gpus.iter().any(|other| other.index == gpu.index && other.is_mig_instance);
    let mut usable = gpus.iter().filter(|gpu| gpu.is_mig_instance || !is_divided(gpu));
    let chosen = match visible_devices.and_then(|list| list.split(',').next()).map(str::trim) {
        None => usable.min_by_key(|gpu| std::cmp::Reverse(gpu.memory.total_bytes)),
        Some("") => None,
        Some(entry) => {
            let named = gpus.iter().find(|gpu| gpu.uuid.as_deref().is_some_and(|uuid| uuid.starts_with(entry)));
            match named {
                Some(instance) if instance.is_mig_instance => Some(instance),
                _ => usable.find(|gpu| Some(gpu.index) == named.map(|named| named.index).or(entry.parse().ok())),
            }
        }
    };
    chosen.map(|gpu| Gpu::installed(gpu.name.clone(), gpu.memory))
}

/// The machine's RAM or the control group's limit, whichever has less room.
pub fn ram(host: HostMemory, cgroup: Option<CgroupMemory>) -> Host {
    let cgroup = cgroup.filter(|cgroup| cgroup.room_bytes() < host.available_bytes);
    let (total_bytes, in_use) = cgroup
        .map_or((host.total_bytes, host.total_bytes.saturating_sub(host.available_bytes)), |cgroup| {
            (cgroup.limit_bytes, cgroup.used_bytes)
        });
    Host { total_bytes, in_use_bytes: Some(in_use), cgroup: cgroup.is_some(), basis: Basis::Measured }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(index: u32, uuid: &str, total_bytes: u64) -> Listed {
        let memory = DeviceMemory { total_bytes, reserved_bytes: None, used_bytes: 0, free_bytes: total_bytes };
        Listed { index, is_mig_instance: uuid.starts_with("MIG"), uuid: Some(uuid.into()), name: None, memory }
    }

    #[test]
    fn follows_cuda_visible_devices() {
        let gpus = [
            listed(0, "GPU-aa", 10),
            listed(1, "GPU-bb", 20),
            listed(2, "GPU-cc", 80),
            listed(2, "MIG-d", 5),
            listed(2, "MIG-e", 7),
        ];
        let chosen = [None, Some("0,1"), Some("GPU-b"), Some("2"), Some("GPU-cc"), Some("MIG-e"), Some(""), Some("-1")]
            .map(|visible| first_gpu(&gpus, visible).map(|gpu| gpu.usable_bytes));
        assert_eq!(chosen, [Some(20), Some(10), Some(20), Some(5), Some(5), Some(7), None, None]);
    }

    #[test]
    fn the_tighter_of_ram_and_cgroup_counts() {
        let host = HostMemory { total_bytes: 100, available_bytes: 60 };
        let within = |limit_bytes| ram(host, Some(CgroupMemory { limit_bytes, used_bytes: 10 }));
        assert_eq!((within(50).total_bytes, within(50).in_use_bytes), (50, Some(10)));
        assert_eq!((within(90).total_bytes, within(90).in_use_bytes), (100, Some(40)));
    }
}
