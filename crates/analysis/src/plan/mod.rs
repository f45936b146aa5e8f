//! Predicts whether a workload fits a machine.

mod addresses;
pub mod cards;
mod check;
pub mod context;
pub mod data;
pub mod installed;
mod machine;
mod model;
mod recorded;
mod shrink;
#[cfg(test)]
mod tests;
mod ways;
pub mod windows;
mod workload;

pub use check::{Basis, Check, Part, PartKind, Resource};
pub use machine::{Gpu, GpuError, Host, Limit, MAX_COUNT, Machine, Os};
use model::Model;
pub use recorded::{Caveat, Recorded, TraceError};
use serde::Serialize;
pub use ways::{DeadEnd, For, Way};
pub use workload::Workload;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    #[error("{0} processes are too many; the limit is {MAX_COUNT} over all the GPUs")]
    TooManyProcesses(u64),
    #[error("GeForce cards have no TCC mode; leave out --driver-model")]
    GeforceHasNoTcc,
    #[error("the job used {used} GPUs, and a trace cannot tell how it would divide itself among {given}")]
    OtherGpuCount { used: u64, given: u64 },
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub schema: u32,
    /// No resource whose capacity is known falls short.
    pub fits: bool,
    /// The estimates' errors could turn the verdict round.
    pub tight: bool,
    /// On each GPU.
    pub data_bytes: u64,
    pub all_gpus_data_bytes: u64,
    /// On each GPU.
    pub need_bytes: u64,
    /// Of the largest process, on Linux.
    pub address_space_bytes: Option<u64>,
    pub slim_address_space_bytes: Option<u64>,
    /// On Windows, the RAM plus pagefile to have, with headroom.
    pub commit_limit_bytes: Option<u64>,
    /// On Windows, the pagefile to set. Unknown if the RAM is.
    pub pagefile_bytes: Option<u64>,
    /// The threads that kernel stacks are reserved for.
    pub resident_threads: u64,
    pub checks: Vec<Check>,
    pub ways_out: Vec<For<Way>>,
    pub dead_ends: Vec<For<DeadEnd>>,
    pub workload: Workload,
    pub machine: Machine,
}

/// Every size in the workload and the machine must be at most [`data::MAX_BYTES`].
pub fn plan(workload: Workload, machine: Machine) -> Result<Plan, PlanError> {
    let processes = workload.copies().saturating_mul(machine.gpu_count);
    if processes > MAX_COUNT {
        return Err(PlanError::TooManyProcesses(processes));
    }
    if let Some(recorded) = &workload.recorded
        && !machine.gpu_count.is_multiple_of(recorded.gpu_count)
    {
        return Err(PlanError::OtherGpuCount { used: recorded.gpu_count, given: machine.gpu_count });
    }
    let has_tcc = machine.gpu.name.as_deref().is_none_or(windows::may_have_tcc);
    if machine.driver_model == Some(windows::DriverModel::Tcc) && !has_tcc {
        return Err(PlanError::GeforceHasNoTcc);
    }

    let model = Model { workload: &workload, machine: &machine };
    let checks: Vec<Check> = model.resources().into_iter().map(|resource| model.check(resource)).collect();
    let advice = ways::advise(model, &checks);
    let need = |resource| checks.iter().find(|check| check.resource == resource).map(|check| check.need_bytes);
    let commit = need(Resource::CommitCharge);
    let fits = !checks.iter().any(Check::is_short);
    Ok(Plan {
        schema: 1,
        fits,
        tight: match fits {
            true => checks.iter().any(|check| check.tight),
            false => checks.iter().all(|check| check.tight || !check.is_short()),
        },
        data_bytes: workload.item_bytes() * workload.copies(),
        all_gpus_data_bytes: workload.item_bytes() * processes,
        need_bytes: checks[0].need_bytes,
        address_space_bytes: need(Resource::AddressSpace),
        slim_address_space_bytes: need(Resource::AddressSpace).map(|_| model.address_space(true).need_bytes),
        commit_limit_bytes: commit.map(|commit| windows::pagefile_for(commit, 0)),
        pagefile_bytes: match commit {
            Some(commit) => machine.ram.map(|ram| windows::pagefile_for(commit, ram.total_bytes)),
            None => (machine.os == Os::Windows).then_some(0),
        },
        resident_threads: machine.gpu.threads(),
        checks,
        ways_out: advice.ways,
        dead_ends: advice.dead_ends,
        workload,
        machine,
    })
}
