//! What all of a job's processes share: its options, its GPUs, and a slot for each process.

use std::sync::atomic::{Ordering, fence};

use strum::{EnumCount, FromRepr};
use vramscope_model::Obstacle;

use crate::deaths::Deaths;
use crate::proc::Identity;
use crate::word::{Text, Word};

pub const MAX_GPUS: usize = 32;
/// These two bound how many processes can run at once. The collector frees the entries of those that have ended.
pub const MAX_SLOTS: usize = 4096;
pub const MAX_BOOKS: usize = 1024;

#[repr(C)]
pub struct Job {
    pub layout: Word,
    /// On `CLOCK_MONOTONIC`. Other times are milliseconds since this one.
    pub started_ms: Word,
    pub limit_bytes: Word,
    pub slim: Word,
    pub spill: Word,
    /// The most that the job may spill, going by its cgroup.
    pub spill_allowance_bytes: Word,
    pub book_count: Word,
    /// The pids of vramscope and of the command, as they know themselves.
    pub collector_pid: Word,
    pub command_pid: Word,
    pub lost_processes: Word,
    /// The hook cannot be loaded with a glibc older than 2 point this.
    pub least_glibc_minor: Word,
    unfollowed: [Unfollowed; Obstacle::COUNT],
    pub deaths: Deaths,
    /// Raised after each change to a share, so that a sum can be checked for being of one instant.
    pub share_changes: Word,
    slots_used: Word,
    shares_used: Word,
    pub gpus: [Gpu; MAX_GPUS],
    pub shares: [Share; MAX_BOOKS],
    slots: [Slot; MAX_SLOTS],
}

/// The programs that one obstacle kept the hook from following.
#[repr(C)]
pub struct Unfollowed {
    pub count: Word,
    pub first_program: Text<8>,
}

impl Unfollowed {
    pub fn enter(&self, program: &[u8]) {
        if !self.count.is_set() {
            self.first_program.set(program);
        }
        self.count.add(1);
    }

    /// The program did not start after all.
    pub fn withdraw(&self) {
        self.count.add(-1);
    }
}

#[repr(C)]
pub struct Gpu {
    key: Word,
    uuid: [Word; 2],
    pub is_mig: Word,
    pub shares_host_ram: Word,
    pub name: Text<12>,
    pub total_bytes: Word,
    pub sm_count: Word,
    pub threads_per_sm: Word,
    pub peak_bytes: Word,
    pub peak_ms: Word,
    /// The highest sum since the collector last took it.
    pub interval_bytes: Word,
}

/// One process's part of the job's totals. It has the index of the process's book.
#[repr(C)]
pub struct Share {
    pub owner: Word,
    /// Equal to `owner` once that process is known to hold nothing any more.
    pub released_by: Word,
    pub held_bytes: [Word; MAX_GPUS],
    /// What is held, and what is being asked for under `--limit`.
    pub committed_bytes: [Word; MAX_GPUS],
    /// What is spilled, and the part of that which is still being asked for.
    pub spilled_bytes: Word,
    pub reserved_ram_bytes: Word,
    /// NVML's figure can be compared with ours only while these two are equal.
    pub ioctls_begun: Word,
    pub ioctls_ended: Word,
}

/// Where a process is in its life.
#[derive(Clone, Copy, PartialEq, Eq, FromRepr)]
pub enum Stage {
    Running = 1,
    /// It has called `exec`, and no hook has reported from the new program.
    Replacing,
    Exited,
}

#[repr(C)]
pub struct Slot {
    pub owner: Word,
    /// A [`Stage`], or zero while the slot is being filled.
    stage: Word,
    pub parent_pid: Word,
    pub command: Text<40>,
    /// Still a copy of its parent, with the parent's mappings.
    pub is_fork: Word,
    pub started_ms: Word,
    /// The time of its last `exec`, or of its start.
    pub program_started_ms: Word,
    pub ended_ms: Word,
    pub exit_code: Word,
    pub peak_resident_bytes: Word,
    pub peak_virtual_bytes: Word,
    pub address_limit_bytes: Word,
    pub refused_virtual_bytes: Word,
    pub peak_slimmed_bytes: Word,
    pub unslimmed_bytes: Word,
    /// One more than the index of its book.
    pub book: Word,
    pub is_broken: Word,
}

impl Job {
    pub fn unfollowed(&self, obstacle: Obstacle) -> &Unfollowed {
        &self.unfollowed[obstacle as usize]
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots[..(self.slots_used.get() as usize).min(MAX_SLOTS)]
    }

    /// Finds the slot that a process had before `exec`, or else takes a free one.
    pub fn claim_slot(&self, owner: Identity) -> Option<&Slot> {
        self.slots().iter().find(|slot| slot.owner.get() == owner.0).or_else(|| {
            let index = self.slots.iter().position(|slot| !slot.owner.is_set() && slot.owner.claim(owner.0))?;
            self.slots_used.raise(index as u64 + 1);
            Some(&self.slots[index])
        })
    }

    pub fn claim_book(&self, owner: Identity) -> Option<usize> {
        let index =
            self.shares.iter().take(self.book_count.get() as usize).position(|share| share.owner.claim(owner.0))?;
        self.shares_used.raise(index as u64 + 1);
        Some(index)
    }

    /// Those that have ever had an owner.
    pub fn used_shares(&self) -> &[Share] {
        &self.shares[..(self.shares_used.get() as usize).min(MAX_BOOKS)]
    }

    pub fn live_shares(&self) -> impl Iterator<Item = &Share> {
        let used = self.used_shares().iter();
        used.filter(|share| share.owner.known().is_some_and(|owner| owner != share.released_by.get()))
    }

    /// Sums a figure over the live processes, as it was at one instant unless they never hold still.
    pub fn sum(&self, figure: impl Fn(&Share) -> &Word) -> u64 {
        let mut lowest = u64::MAX;
        for _ in 0..8 {
            fence(Ordering::SeqCst);
            let before = self.share_changes.get();
            let sum = self.live_shares().map(|share| figure(share).get()).sum();
            if self.share_changes.get() == before {
                return sum;
            }
            lowest = lowest.min(sum);
        }
        lowest
    }

    /// The job's index for a GPU, the same in every process whatever `CUDA_VISIBLE_DEVICES` says.
    pub fn gpu_index(&self, uuid: u128) -> Option<usize> {
        let halves = [(uuid >> 64) as u64, uuid as u64];
        let key = (halves[0].wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ halves[1]).max(1);
        let index = self.gpus.iter().position(|gpu| gpu.key.claim(key))?;
        self.gpus[index].uuid[0].set(halves[0]);
        self.gpus[index].uuid[1].set(halves[1]);
        Some(index)
    }
}

impl Gpu {
    /// As nvidia-smi writes it.
    pub fn uuid(&self) -> String {
        let hex = format!("{:016x}{:016x}", self.uuid[0].get(), self.uuid[1].get());
        let prefix = if self.is_mig.is_set() { "MIG" } else { "GPU" };
        [prefix, &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }

    pub fn resident_threads(&self) -> Option<u64> {
        Some(self.sm_count.known()? * self.threads_per_sm.known()?)
    }
}

impl Share {
    pub fn clear_figures(&self) {
        let figures = self.held_bytes.iter().chain(&self.committed_bytes);
        let others = [&self.spilled_bytes, &self.reserved_ram_bytes, &self.ioctls_begun, &self.ioctls_ended];
        figures.chain(others).for_each(|word| word.set(0));
    }
}

impl Slot {
    pub fn stage(&self) -> Option<Stage> {
        Stage::from_repr(self.stage.get() as usize)
    }

    pub fn is(&self, stage: Stage) -> bool {
        self.stage() == Some(stage)
    }

    pub fn set_stage(&self, stage: Stage) {
        self.stage.set(stage as u64);
    }

    pub fn book_index(&self) -> Option<usize> {
        self.book.known().map(|book| book as usize - 1).filter(|&index| index < MAX_BOOKS)
    }

    /// Makes the slot of a process that has ended available again.
    pub fn free(&self) {
        let words = [
            &self.stage,
            &self.started_ms,
            &self.ended_ms,
            &self.peak_resident_bytes,
            &self.peak_virtual_bytes,
            &self.refused_virtual_bytes,
            &self.peak_slimmed_bytes,
            &self.unslimmed_bytes,
            &self.book,
            &self.is_broken,
            &self.owner,
        ];
        words.into_iter().for_each(|word| word.set(0));
    }
}

/// Reads a UUID as NVML writes it.
pub fn parse_uuid(text: &str) -> Option<u128> {
    u128::from_str_radix(&text.split_once('-')?.1.replace('-', ""), 16).ok()
}
