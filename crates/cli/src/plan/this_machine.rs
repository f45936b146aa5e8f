//! Reads the machine that `plan` runs on.

use anyhow::{Result, anyhow, ensure};
use vramscope_analysis::plan::installed::{self, Listed};
use vramscope_analysis::plan::windows::DriverModel;
use vramscope_analysis::plan::{Machine, Os};
use vramscope_system::nvml::{Gpu, Nvml};

pub const OS: Os = if cfg!(windows) { Os::Windows } else { Os::Linux };

/// This machine's first GPU, `gpu_count` times. Its limits apply only under its own operating system.
pub fn read(gpu_count: u64, os: Os) -> Result<Machine> {
    let no_gpu = |cause: &str| anyhow!("{cause}.\nName the card to plan for, as in --gpu a100-40gb or --gpu 24G");
    let gpus = Nvml::open().and_then(|nvml| nvml.gpus()).map_err(|error| no_gpu(&error.to_string()))?;
    let listed: Vec<Listed> = gpus
        .iter()
        .filter_map(|gpu| {
            let (uuid, name, memory) = (gpu.uuid.clone(), gpu.name.clone(), gpu.memory().ok()?);
            Some(Listed { index: gpu.index, is_mig_instance: gpu.mig_index.is_some(), uuid, name, memory })
        })
        .collect();
    if listed.is_empty() {
        return Err(no_gpu("this machine has no GPU that reports its memory"));
    }
    let gpu = installed::first_gpu(&listed, std::env::var("CUDA_VISIBLE_DEVICES").ok().as_deref())
        .ok_or_else(|| no_gpu("CUDA_VISIBLE_DEVICES hides this machine's GPUs"))?;
    ensure!(listed.len() as u64 >= gpu_count, "the job used {gpu_count} GPUs, and this machine has {}", listed.len());
    let mut machine = Machine::new(gpu, gpu_count, os);
    machine.driver_model = shared_driver_model(&gpus).filter(|_| os == Os::Windows);
    read_host(&mut machine);
    Ok(machine)
}

/// Where the GPUs differ it is unknown, and the plan assumes the model that takes commit.
fn shared_driver_model(gpus: &[Gpu]) -> Option<DriverModel> {
    let mut models = gpus.iter().map(|gpu| gpu.settings().driver_model);
    models.next()?.filter(|&first| models.all(|model| model == Some(first)))
}

#[cfg(target_os = "linux")]
fn read_host(machine: &mut Machine) {
    use procfs::process::{LimitValue, Process};
    use vramscope_analysis::plan::{Basis, Limit, data};
    use vramscope_system::{cgroup, host};

    let is_linux = machine.os == Os::Linux;
    machine.ram = host::memory().map(|memory| installed::ram(memory, cgroup::memory().filter(|_| is_linux)));
    if let Ok(limits) = Process::myself().and_then(|process| process.limits())
        && let LimitValue::Value(bytes @ ..=data::MAX_BYTES) = limits.max_address_space.soft_limit
        && is_linux
    {
        machine.address_limit = Some(Limit { bytes, basis: Basis::Measured });
    }
}

#[cfg(windows)]
fn read_host(machine: &mut Machine) {
    use vramscope_analysis::plan::{Basis, Limit};
    use vramscope_system::host;

    machine.ram = host::memory().map(|memory| installed::ram(memory, None));
    if let (Os::Windows, Some(ram)) = (machine.os, machine.ram) {
        let settings = host::commit_settings();
        machine.committed_bytes = settings.commit.map(|commit| commit.committed_bytes);
        let maximum = settings.pagefile_maximum(ram.total_bytes);
        machine.pagefile = maximum.map(|bytes| Limit { bytes, basis: Basis::Estimated });
    }
}
