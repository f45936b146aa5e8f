//! One resource's need set against what there is of it.

use serde::Serialize;

/// Where a figure comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Typed by the user.
    Given,
    /// Read from this machine or a trace, or measured on this kind of card.
    Measured,
    /// Measured by others and reported in public.
    Published,
    Estimated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    DeviceMemory,
    HostMemory,
    AddressSpace,
    CommitCharge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartKind {
    Data,
    Rounding,
    PoolCache,
    KernelStacks,
    DeviceHeap,
    Code,
    Context,
    Unattributed,
    Pinned,
    Ordinary,
    Program,
    Resident,
    EmptyReservations,
    PoolReservation,
    DeviceAddresses,
    Allocations,
    Contexts,
    HostMemory,
    System,
    Card,
    Ecc,
    DriverReserve,
    InUse,
    Ram,
    CgroupLimit,
    AddressLimit,
    Pagefile,
    ManagedPagefile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Part {
    pub kind: PartKind,
    pub bytes: u64,
    pub basis: Basis,
}

impl PartKind {
    pub(super) fn of(self, bytes: u64, basis: Basis) -> Part {
        Part { kind: self, bytes, basis }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub resource: Resource,
    /// Unknown if the capacity is.
    pub fits: Option<bool>,
    /// The margin, either way, is within the estimate's error.
    pub tight: bool,
    pub need_bytes: u64,
    pub need_basis: Basis,
    /// How far the margin may be out, either way.
    pub error_bytes: u64,
    pub available_bytes: Option<u64>,
    pub available_basis: Option<Basis>,
    /// Available less need.
    pub margin_bytes: Option<i64>,
    /// These sum to the need, largest first.
    pub needs: Vec<Part>,
    /// These, less `deductions`, sum to what is available.
    pub capacity: Vec<Part>,
    pub deductions: Vec<Part>,
}

impl Check {
    pub(super) fn new(
        resource: Resource,
        mut needs: Vec<Part>,
        error_bytes: u64,
        capacity: Vec<Part>,
        mut deductions: Vec<Part>,
    ) -> Self {
        needs.retain(|part| part.bytes > 0);
        needs.sort_by_key(|part| std::cmp::Reverse(part.bytes));
        deductions.retain(|part| part.bytes > 0);
        let need_bytes = sum(&needs);
        let is_measured = needs.iter().all(|part| part.basis == Basis::Measured);
        let available_bytes = (!capacity.is_empty()).then(|| sum(&capacity).saturating_sub(sum(&deductions)));
        let margin_bytes = available_bytes.map(|available| available as i64 - need_bytes as i64);
        Self {
            resource,
            fits: margin_bytes.map(|margin| margin >= 0),
            tight: margin_bytes.is_some_and(|margin| margin.unsigned_abs() < error_bytes),
            need_bytes,
            need_basis: if is_measured { Basis::Measured } else { Basis::Estimated },
            error_bytes,
            available_bytes,
            available_basis: weakest(&capacity),
            margin_bytes,
            needs,
            capacity,
            deductions,
        }
    }

    pub fn is_short(&self) -> bool {
        self.fits == Some(false)
    }

    /// Fits even if the estimate is as low as it may be.
    pub(super) fn is_clear(&self) -> bool {
        !self.is_short() && !self.tight
    }

    /// The need if the estimate is as low as it may be.
    pub(super) fn most_bytes(&self) -> u64 {
        self.need_bytes + self.error_bytes
    }

    pub(super) fn bytes_of(&self, kinds: &[PartKind]) -> u64 {
        self.needs.iter().filter(|part| kinds.contains(&part.kind)).map(|part| part.bytes).sum()
    }
}

fn sum(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.bytes).sum()
}

/// A sum is only as sure as its least sure part.
fn weakest(parts: &[Part]) -> Option<Basis> {
    parts.iter().map(|part| part.basis).max_by_key(|&basis| basis as u8)
}
