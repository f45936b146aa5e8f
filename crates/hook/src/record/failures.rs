//! Calls that failed for lack of memory.

use vramscope_shm::{AccountId, Counter, Need, Refuser};

use super::Recorder;
use crate::call::{Call, Kind};
use crate::{limit, process, sys};

impl Recorder {
    /// Records the failure, and with it a snapshot of every holder.
    pub fn fail(&mut self, call: &Call, free_bytes: Option<u64>) {
        self.refund(call);
        let refusal = call.refusal.get();
        let need = match call.kind {
            _ if refusal.is_some_and(|refusal| refusal.for_kernel_stacks) => Need::KernelStacks,
            Kind::Start => Need::Start,
            Kind::Context => Need::Context,
            Kind::Allocation | Kind::Pool => Need::Allocation,
            Kind::Pinned => Need::Pinned,
            Kind::Managed => Need::Managed,
            _ => Need::Other,
        };
        let refused_on_gpu = refusal.filter(|refusal| refusal.by != Refuser::AddressSpace);
        let requested = call.requested_bytes.get().or(refused_on_gpu.map(|refusal| refusal.bytes));
        let gpu = call.gpu.get().filter(|_| need != Need::Pinned);
        let account = gpu.map_or(AccountId::Pinned, AccountId::Device);
        let site = self.site_of(Some(call), account, Counter::UnknownBlocks);
        let job_bytes = gpu.map_or(0, |gpu| limit::committed_bytes(self.job, gpu));
        // The driver turns down a pool request that is larger than the card without asking for a block.
        let limit = self.job.limit_bytes.known().filter(|_| need == Need::Allocation);
        let passes_limit = limit.is_some_and(|limit| job_bytes.saturating_add(requested.unwrap_or(0)) > limit);
        let refuser = refusal.map_or(if passes_limit { Refuser::Limit } else { Refuser::Driver }, |refusal| refusal.by);

        let failure = &self.book.failures[(self.book.failure_count.get() as usize + 1) % 2];
        failure.at_ms.set(process::elapsed_ms(self.job));
        failure.call.set(call.name.as_bytes());
        failure.site.set(site.0.into());
        failure.need.set(need as u64);
        failure.refuser.set(refuser as u64);
        failure.gpu.set(gpu.map_or(0, |gpu| u64::from(gpu) + 1));
        failure.free_bytes.set(free_bytes.map_or(0, |bytes| bytes + 1));
        failure.requested_bytes.set(requested.unwrap_or(0));
        failure.job_bytes.set(job_bytes);
        failure.virtual_bytes.set(process::read_peaks().unwrap_or(0));
        failure
            .cache_pins
            .iter()
            .flatten()
            .chain([&failure.tensor_bytes, &failure.tensor_cache_bytes, &failure.recovered])
            .for_each(|word| word.set(0));
        self.book.failure_count.count();
        self.failing_thread = Some(sys::thread_id());
        if let Some(slot) = process::slot() {
            slot.address_limit_bytes.set(sys::address_limit().unwrap_or(0));
        }
    }

    /// A thread has recovered once it gets memory of the kind that it lacked.
    #[inline]
    pub fn note_success(&mut self, need: Need, bytes: u64) {
        if self.failing_thread.is_some_and(|thread| thread == sys::thread_id())
            && let Some(failure) = self.book.last_failure()
            && failure.need.get() == need as u64
            // After a failed growth the driver takes the old stacks back, and the kernel has still not run.
            && (need != Need::KernelStacks || bytes >= failure.requested_bytes.get())
        {
            failure.recovered.set(1);
            self.failing_thread = None;
        }
    }
}
