//! A range of device addresses with device memory behind its start and host memory behind the rest.

use vramscope_shm::{AccountId, Refuser};

use super::policy;
use crate::call::{Call, Refusal};
use crate::cuda::api::{self, Event};
use crate::cuda::{Location, NOT_INITIALIZED, OUT_OF_MEMORY, Status};
use crate::record::{self, Charge};
use crate::sys;

/// Work in a stream that may still use the memory.
pub struct Fence {
    pub event: Event,
    pub stream: usize,
    pub context: Option<usize>,
}

pub struct Backing {
    pub gpu: u8,
    pub address: u64,
    pub len: u64,
    pub device_len: u64,
    /// The context that takes it along when it ends. Pool memory has none.
    pub context: Option<usize>,
    /// How many allocations are in it, and where the last of them ends.
    pub users: u32,
    pub used_len: u64,
    pub fences: Vec<Fence>,
    /// It was freed during a graph capture, when the wait for its last use had to be put off.
    pub awaits_context: bool,
    in_ram: Option<Charge>,
}

/// Runs `take` if the machine and the job's cgroup can spare `len` bytes, which are claimed meanwhile.
fn with_ram<T>(call: &Call, gpu: u8, len: u64, take: impl FnOnce() -> Result<T, Status>) -> Result<T, Status> {
    let [total, available] = sys::read_fields(c"/proc/meminfo", ["MemTotal", "MemAvailable"]);
    let machine_has_room =
        available.zip(total).is_some_and(|(available, total)| policy::leaves_enough_ram(available, total, len));
    let mut taken = Err(OUT_OF_MEMORY);
    if machine_has_room && record::with(|recorder| recorder.claim_ram(gpu, len)) == Some(true) {
        taken = take();
        record::with(|recorder| recorder.settle_ram_claim(gpu, len));
    }
    if matches!(taken, Err(OUT_OF_MEMORY)) {
        call.refuse(Refusal { by: Refuser::RamGuard, bytes: len, for_kernel_stacks: false });
    }
    taken
}

/// Takes host memory that a GPU can map.
pub fn take_ram(call: &Call, gpu: u8, len: u64) -> Result<u64, Status> {
    let ordinal = api::ordinal_of(gpu).ok_or(NOT_INITIALIZED)?;
    with_ram(call, gpu, len, || api::create_physical(len, api::host_near(ordinal)))
}

impl Backing {
    pub fn create(call: &Call, gpu: u8, len: u64, device_len: u64, context: Option<usize>) -> Result<Self, Status> {
        let ordinal = api::ordinal_of(gpu).ok_or(NOT_INITIALIZED)?;
        // A hopeless request must not fill the GPU, even for a moment.
        with_ram(call, gpu, len - device_len, || Ok(()))?;
        let address = api::reserve_addresses(len)?;
        let mut backing = Self {
            gpu,
            address,
            len,
            device_len: 0,
            context,
            users: 0,
            used_len: 0,
            fences: Vec::new(),
            awaits_context: false,
            in_ram: None,
        };
        // The mapping alone keeps the memory alive.
        let attach = |offset: u64, len: u64, handle: u64| {
            let mapped = api::map(address + offset, len, handle);
            api::release_physical(handle);
            mapped
        };
        let on_device = || {
            attach(0, device_len, api::create_physical(device_len, Location { kind: Location::DEVICE, id: ordinal })?)
        };
        // Another process may have taken the room since it was measured.
        if device_len > 0 && on_device().is_ok() {
            backing.device_len = device_len;
        }
        let mut finish = || {
            let host_len = len - backing.device_len;
            if host_len > 0 {
                attach(backing.device_len, host_len, take_ram(call, gpu, host_len)?)?;
                backing.in_ram = record::with(|recorder| recorder.pay(call, AccountId::Spilled(gpu), Some(host_len)));
            }
            api::allow_access(address, len, ordinal)
        };
        match finish() {
            Ok(()) => Ok(backing),
            Err(error) => {
                backing.destroy();
                record::with(|recorder| recorder.refund(call));
                Err(error)
            }
        }
    }

    /// Forgets the work that has finished.
    pub fn poll(&mut self) {
        self.fences.extract_if(.., |fence| !fence.event.is_pending()).for_each(|fence| fence.event.destroy());
    }

    /// Waits for its last use, and gives the memory back.
    pub fn destroy(self) {
        for fence in self.fences {
            fence.event.wait();
            fence.event.destroy();
        }
        if self.awaits_context {
            let _ = self.context.map_or_else(
                || Some(api::synchronize_context()),
                |context| api::in_context(context, api::synchronize_context),
            );
        }
        if self.device_len > 0 {
            api::unmap(self.address, self.device_len);
        }
        if let Some(charge) = self.in_ram {
            api::unmap(self.address + self.device_len, charge.bytes);
            record::with(|recorder| recorder.discharge(charge));
        }
        api::free_addresses(self.address, self.len);
    }
}
