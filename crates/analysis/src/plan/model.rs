//! What a workload takes of each resource of a machine.

use super::check::{Basis, Check, Part, PartKind as Kind, Resource};
use super::context::{self, BLOCK};
use super::machine::{Gpu, Machine, Os};
use super::recorded::Recorded;
use super::workload::Workload;
use super::{addresses, data, windows};
use crate::size::MIB;

/// The resident memory of a small program with one context.
const CONTEXT_RESIDENT: u64 = 120 * MIB;
/// Covers a program's own kernels and the 9 MiB that the device counts for a process beyond the process's own figure.
const PROCESS_ERROR: u64 = 16 * MIB;

/// A workload on a machine.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub workload: &'a Workload,
    pub machine: &'a Machine,
}

impl Model<'_> {
    /// The resources that can stop a job on this machine.
    pub fn resources(self) -> Vec<Resource> {
        let third = match self.machine.os {
            Os::Linux => Some(Resource::AddressSpace),
            Os::Windows => self.takes_commit().then_some(Resource::CommitCharge),
        };
        [Resource::DeviceMemory, Resource::HostMemory].into_iter().chain(third).collect()
    }

    pub fn check(self, resource: Resource) -> Check {
        match resource {
            Resource::DeviceMemory => self.device_memory(),
            Resource::HostMemory => self.host_memory(),
            Resource::AddressSpace => self.address_space(false),
            Resource::CommitCharge => self.commit_charge(),
        }
    }

    pub fn takes_commit(self) -> bool {
        self.machine.os == Os::Windows && self.machine.driver_model.is_none_or(windows::DriverModel::takes_commit)
    }

    /// The processes on the whole machine or, for a recorded job, the copies of it.
    pub fn processes(self) -> u64 {
        match &self.workload.recorded {
            Some(recorded) => self.workload.copies() * self.machine.gpu_count / recorded.gpu_count,
            None => self.workload.processes_per_gpu.map_or(1, |each| each * self.machine.gpu_count),
        }
    }

    fn gpus_per_process(self) -> u64 {
        if self.workload.processes_per_gpu.is_some() { 1 } else { self.machine.gpu_count }
    }

    fn gpu(&self) -> &Gpu {
        &self.machine.gpu
    }

    /// What one copy of the workload holds on one GPU.
    fn device_parts(self) -> Vec<Part> {
        let (workload, threads) = (self.workload, self.gpu().threads());
        let data = workload.item_bytes();
        if let Some(recorded) = &workload.recorded {
            let mut parts = recorded.overheads_on(self.gpu());
            parts.push(Kind::Allocations.of(data, Basis::Measured));
            return parts;
        }
        let measured = self.gpu().is_reference() && self.machine.os == Os::Linux;
        let basis = |measured| if measured { Basis::Measured } else { Basis::Estimated };
        let stacks = context::kernel_stacks(threads, workload.stack_bytes);
        vec![
            Kind::Data.of(data, Basis::Given),
            Kind::Rounding.of(data::rounded(&workload.items, BLOCK) - data, Basis::Estimated),
            Kind::KernelStacks.of(stacks, basis(measured && workload.stack_bytes == context::DEFAULT_STACK)),
            Kind::Context.of(context::rest(threads), basis(measured)),
        ]
    }

    fn device_memory(self) -> Check {
        let (gpu, copies) = (self.gpu(), self.workload.copies());
        let needs: Vec<Part> =
            self.device_parts().into_iter().map(|part| Part { bytes: part.bytes * copies, ..part }).collect();

        let is_guessed = |part: &&Part| part.basis == Basis::Estimated && part.kind != Kind::Rounding;
        let guessed: u64 = needs.iter().filter(is_guessed).map(|part| part.bytes).sum();
        let threads_known = gpu.card.is_some() && self.workload.recorded.as_ref().is_none_or(Recorded::threads_known);
        let need_error = guessed / 100 * if threads_known { context::ERROR_PERCENT } else { 50 };
        let capacity_error = match gpu.basis {
            // Windows keeps a share of the card for itself, which varies with its version and the displays.
            _ if self.takes_commit() => gpu.usable_bytes / 10,
            // A size may be the one on the box, from which the driver still takes its reserve.
            Basis::Given => gpu.usable_bytes / 32,
            Basis::Published => gpu.usable_bytes / 200,
            _ => 0,
        };

        let reserved = gpu.reserved_bytes.unwrap_or(0);
        // An installed card's total is already without ECC, and the table cannot tell whether ECC is on.
        let ecc = gpu.card.filter(|_| gpu.in_use_bytes.is_none()).map_or(0, |card| card.ecc_mib * MIB);
        let deductions = vec![
            Kind::Ecc.of(ecc, gpu.basis),
            Kind::DriverReserve.of(reserved, gpu.basis),
            Kind::InUse.of(gpu.in_use_bytes.unwrap_or(0), Basis::Measured),
        ];
        let capacity = vec![Kind::Card.of(gpu.usable_bytes + reserved + ecc, gpu.basis)];
        let error = need_error + capacity_error + PROCESS_ERROR * copies;
        Check::new(Resource::DeviceMemory, needs, error, capacity, deductions)
    }

    fn host_memory(self) -> Check {
        let (workload, processes) = (self.workload, self.processes());
        let (needs, error) = match &workload.recorded {
            Some(recorded) => {
                let (resident, basis) = recorded
                    .resident_bytes
                    .map_or((CONTEXT_RESIDENT * recorded.contexts * recorded.gpu_count, Basis::Estimated), |bytes| {
                        (bytes, Basis::Measured)
                    });
                (vec![Kind::Resident.of(resident * processes, basis)], resident * processes / 20)
            }
            None => {
                let program = CONTEXT_RESIDENT * workload.copies() * self.machine.gpu_count;
                let parts = vec![
                    Kind::Pinned.of(workload.pinned_bytes * processes, Basis::Given),
                    Kind::Ordinary.of(workload.host_bytes * processes, Basis::Given),
                    Kind::Program.of(program, Basis::Estimated),
                ];
                (parts, program / 2)
            }
        };
        let Some(ram) = self.machine.ram else { return Check::new(Resource::HostMemory, needs, error, vec![], vec![]) };
        let capacity = if ram.cgroup { Kind::CgroupLimit } else { Kind::Ram }.of(ram.total_bytes, ram.basis);
        let in_use = Kind::InUse.of(ram.in_use_bytes.unwrap_or(0), Basis::Measured);
        Check::new(Resource::HostMemory, needs, error, vec![capacity], vec![in_use])
    }

    /// The address space of the largest process, which is what `ulimit -v` bounds.
    pub fn address_space(self, slim: bool) -> Check {
        let (workload, gpu) = (self.workload, self.gpu());
        let addresses = match &workload.recorded {
            Some(recorded) => recorded.addresses_on(gpu, workload.item_bytes()),
            None => addresses::predicted(workload, gpu.threads(), self.gpus_per_process()),
        };
        let needs = addresses.parts(gpu.usable_bytes, slim);
        let guessed: u64 = needs.iter().filter(|part| part.basis != Basis::Given).map(|part| part.bytes).sum();
        let percent = match slim {
            true => 25,
            false if self.gpu().is_reference() && self.machine.gpu_count == 1 => 2,
            false => 10,
        };
        let limit = self.machine.address_limit.map(|limit| Kind::AddressLimit.of(limit.bytes, limit.basis));
        Check::new(Resource::AddressSpace, needs, guessed / 100 * percent, limit.into_iter().collect(), vec![])
    }

    /// The commit charge of the whole system while the job runs.
    fn commit_charge(self) -> Check {
        let (machine, device) = (self.machine, self.device_memory());
        let allocations = device.bytes_of(&[Kind::Data, Kind::Allocations, Kind::Rounding, Kind::PoolCache]);
        let needs = vec![
            Kind::Allocations.of(allocations * machine.gpu_count, Basis::Estimated),
            Kind::Contexts.of((device.need_bytes - allocations) * machine.gpu_count, Basis::Estimated),
            Kind::HostMemory.of(self.host_memory().need_bytes, Basis::Estimated),
            machine.committed_bytes.map_or(Kind::System.of(windows::SYSTEM_COMMIT, Basis::Estimated), |bytes| {
                Kind::System.of(bytes, Basis::Measured)
            }),
        ];
        let capacity = machine.ram.map_or(vec![], |ram| {
            let managed = windows::managed_pagefile_limit(ram.total_bytes, None);
            let pagefile = machine.pagefile.map_or(Kind::ManagedPagefile.of(managed, Basis::Estimated), |pagefile| {
                Kind::Pagefile.of(pagefile.bytes, pagefile.basis)
            });
            vec![Kind::Ram.of(ram.total_bytes, ram.basis), pagefile]
        });
        Check::new(Resource::CommitCharge, needs, windows::HEADROOM, capacity, vec![])
    }
}
