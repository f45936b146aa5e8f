//! Splits device memory into parts that sum to nvidia-smi's figure.

use std::collections::BTreeMap;

use serde::Serialize;
use vramscope_trace::{Counters, Coverage, Purpose, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Allocations,
    Rounding,
    PoolCache,
    KernelStacks,
    DeviceHeap,
    Code,
    Context,
    Unattributed,
}

impl Part {
    pub const ALL: [Self; 8] = [
        Self::Allocations,
        Self::Rounding,
        Self::PoolCache,
        Self::KernelStacks,
        Self::DeviceHeap,
        Self::Code,
        Self::Context,
        Self::Unattributed,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Allocations => "allocations",
            Self::Rounding => "rounding",
            Self::PoolCache => "pool cache",
            Self::KernelStacks => "kernel stacks",
            Self::DeviceHeap => "device heap",
            Self::Code => "code",
            Self::Context => "context",
            Self::Unattributed => "unattributed",
        }
    }
}

impl From<Purpose> for Part {
    fn from(purpose: Purpose) -> Self {
        match purpose {
            Purpose::Allocation | Purpose::Tensor => Self::Allocations,
            Purpose::KernelStacks => Self::KernelStacks,
            Purpose::DeviceHeap => Self::DeviceHeap,
            Purpose::Code => Self::Code,
            Purpose::Context => Self::Context,
            Purpose::Unknown => Self::Unattributed,
        }
    }
}

/// Bytes by part. A part that could not be seen is `None`, and its bytes are among the unattributed ones.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ledger(BTreeMap<Part, Option<u64>>);

impl Ledger {
    pub fn from_counters(counters: &Counters) -> Self {
        let mut parts: BTreeMap<_, _> = Part::ALL.map(|part| (part, None)).into();
        parts.insert(Part::Unattributed, Some(counters.unknown_blocks));
        if !sees_blocks(counters) {
            parts.insert(Part::Allocations, Some(hooked_total(counters)));
            return Self(parts);
        }
        let pooled = counters.pool_requested.min(counters.pool_blocks);
        // A small request can land in a block that the driver first took for itself.
        let borrowed = counters.requested.saturating_sub(counters.allocation_blocks).min(counters.context_blocks);
        let plain = counters.requested.min(counters.allocation_blocks);
        let known = [
            (Part::Allocations, plain.saturating_add(borrowed).saturating_add(pooled)),
            (Part::Rounding, counters.allocation_blocks - plain),
            (Part::PoolCache, counters.pool_blocks - pooled),
            (Part::KernelStacks, counters.stack_blocks),
            (Part::DeviceHeap, counters.heap_blocks),
            (Part::Code, counters.code_blocks),
            (Part::Context, counters.context_blocks - borrowed),
        ];
        parts.extend(known.map(|(part, bytes)| (part, Some(bytes))));
        Self(parts)
    }

    pub(super) fn at_peak(usage: &Usage, coverage: Coverage) -> Self {
        let mut ledger = Self::from_counters(&usage.at_peak);
        ledger.0.insert(Part::Unattributed, Some(usage.at_peak.unknown_blocks.saturating_add(unseen_bytes(usage))));
        if coverage == Coverage::Escaped {
            ledger.0.insert(Part::Allocations, None);
        }
        ledger
    }

    pub fn get(&self, part: Part) -> Option<u64> {
        self.0[&part]
    }

    /// The bytes known to be in a part.
    pub fn bytes(&self, part: Part) -> u64 {
        self.get(part).unwrap_or(0)
    }

    pub fn total(&self) -> u64 {
        self.0.values().flatten().copied().fold(0, u64::saturating_add)
    }

    /// The parts that hold anything, largest first.
    pub fn largest_first(&self) -> Vec<(Part, u64)> {
        let mut parts = Vec::from(Part::ALL.map(|part| (part, self.bytes(part))));
        parts.retain(|&(_, bytes)| bytes > 0);
        parts.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        parts
    }
}

fn block_total(c: &Counters) -> u64 {
    [
        c.allocation_blocks,
        c.pool_blocks,
        c.stack_blocks,
        c.heap_blocks,
        c.code_blocks,
        c.context_blocks,
        c.unknown_blocks,
    ]
    .into_iter()
    .fold(0, u64::saturating_add)
}

pub(super) fn sees_blocks(counters: &Counters) -> bool {
    block_total(counters) > 0
}

fn hooked_total(counters: &Counters) -> u64 {
    if sees_blocks(counters) {
        block_total(counters)
    } else {
        counters.requested.saturating_add(counters.pool_requested)
    }
}

/// What NVML charged the process beyond the hook's peak: its steady surplus, or more if it ever saw more.
pub(super) fn unseen_bytes(usage: &Usage) -> u64 {
    usage.nvml.map_or(0, |check| {
        let surplus = u64::try_from(check.difference_bytes).unwrap_or(0);
        surplus.max(check.highest_bytes.saturating_sub(hooked_total(&usage.at_peak)))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use vramscope_trace::NvmlCheck;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn parts_sum_to_the_blocks(figures in prop::array::uniform6(0..1000_u64)) {
            let [allocation_blocks, pool_blocks, context_blocks, unknown_blocks, requested, pool_requested] = figures;
            let counters = Counters {
                allocation_blocks, pool_blocks, context_blocks, unknown_blocks, requested, pool_requested,
                stack_blocks: 1,
                ..Counters::default()
            };
            prop_assert_eq!(Ledger::from_counters(&counters).total(), figures[..4].iter().sum::<u64>() + 1);
        }
    }

    #[test]
    fn without_blocks_nvml_supplies_the_rest_and_the_parts_are_unknown() {
        let usage = Usage {
            at_peak: Counters { requested: 900, ..Counters::default() },
            nvml: Some(NvmlCheck { highest_bytes: 700, difference_bytes: 500 }),
            ..Usage::default()
        };
        let ledger = Ledger::at_peak(&usage, Coverage::Hooked);
        assert_eq!(ledger.largest_first(), [(Part::Allocations, 900), (Part::Unattributed, 500)]);
        assert_eq!(ledger.get(Part::Context), None);
    }
}
