//! The arithmetic for each resource.

use vramscope_analysis::plan::{Basis, Check, Part, PartKind, Plan, Resource};
use vramscope_analysis::size::{Size, exact, grouped};

use super::{margin, plural};
use crate::terminal::paragraph;

pub fn section(plan: &Plan, check: &Check) -> String {
    let mut text = format!("{}: {}\n", title(plan, check.resource), verdict(check));
    let part_row = |sign: &str, part: &Part| {
        row(&format!("  {sign}{}", label(part.kind)), part.bytes, part.basis, &remark(plan, check.resource, part.kind))
    };
    text.extend(check.needs.iter().map(|part| part_row("", part)));
    text += &row("need", check.need_bytes, check.need_basis, &format!("give or take {}", Size(check.error_bytes)));
    if let Some(bytes) = plan.slim_address_space_bytes.filter(|_| check.resource == Resource::AddressSpace) {
        text += &row("need with run --slim", bytes, Basis::Estimated, "");
    }
    if let (Some(bytes), Some(basis)) = (check.available_bytes, check.available_basis) {
        if check.capacity.len() + check.deductions.len() > 1 {
            text.extend(check.capacity.iter().map(|part| part_row("", part)));
            text.extend(check.deductions.iter().map(|part| part_row("less ", part)));
        }
        text += &row("available", bytes, basis, "");
    }
    if check.resource == Resource::CommitCharge {
        text += &pagefile(plan, check);
    }
    text
}

fn title(plan: &Plan, resource: Resource) -> &'static str {
    match resource {
        Resource::DeviceMemory if plan.machine.gpu_count > 1 => "Device memory of each GPU",
        Resource::DeviceMemory => "Device memory",
        Resource::HostMemory => "Host RAM",
        Resource::AddressSpace => "Address space of a process",
        Resource::CommitCharge => "Commit charge",
    }
}

fn verdict(check: &Check) -> String {
    match (check.fits, check.tight) {
        (Some(true), false) => format!("fits, with {} to spare", margin(check)),
        (Some(true), true) => format!("tight, with {} to spare", margin(check)),
        (Some(false), false) => format!("{} short", margin(check)),
        (Some(false), true) => format!("tight, {} short", margin(check)),
        (None, _) if check.resource == Resource::AddressSpace => {
            "matters only under ulimit -v (--address-limit)".into()
        }
        (None, _) => "not checked; give --ram".into(),
    }
}

fn row(label: &str, bytes: u64, basis: Basis, remark: &str) -> String {
    let basis = match basis {
        Basis::Given => "given",
        Basis::Measured => "measured",
        Basis::Published => "published",
        Basis::Estimated => "estimated",
    };
    format!("  {label:<22}{:>10}  {basis:<9}  {remark}", Size(bytes)).trim_end().to_owned() + "\n"
}

fn pagefile(plan: &Plan, check: &Check) -> String {
    let mut text = String::new();
    if let Some(limit) = plan.commit_limit_bytes {
        text += &row("  need with headroom", limit, Basis::Estimated, "what RAM and pagefile must add up to");
    }
    if let (Some(ram), Some(pagefile)) = (plan.machine.ram, plan.pagefile_bytes) {
        text += &row("  less RAM", ram.total_bytes, ram.basis, "");
        text +=
            &row("pagefile to set", pagefile, Basis::Estimated, if pagefile == 0 { "RAM alone is enough" } else { "" });
    }
    let growth = match plan.pagefile_bytes {
        Some(1..) if plan.machine.pagefile.is_none() && !check.is_short() => {
            " A pagefile that Windows manages may grow too slowly, or be held to an eighth of its drive, \
             so set the size."
        }
        _ => "",
    };
    let why = "Windows commits host memory to stand behind each device allocation, and cudaMalloc fails when RAM and \
               pagefile are all promised, however empty the GPU. This model has not been checked on a Windows GPU.";
    text + &paragraph("  ", &format!("{why}{growth}"))
}

fn label(kind: PartKind) -> &'static str {
    match kind {
        PartKind::Data => "data",
        PartKind::Allocations => "allocations",
        PartKind::Rounding => "rounding",
        PartKind::PoolCache => "pool cache",
        PartKind::KernelStacks => "kernel stacks",
        PartKind::DeviceHeap => "device heap",
        PartKind::Code => "code",
        PartKind::Context => "context",
        PartKind::Contexts => "contexts",
        PartKind::Unattributed => "unattributed",
        PartKind::Pinned => "pinned",
        PartKind::Ordinary => "ordinary",
        PartKind::Program => "program and driver",
        PartKind::Resident => "resident",
        PartKind::EmptyReservations => "empty reservations",
        PartKind::PoolReservation => "pool reservations",
        PartKind::DeviceAddresses => "device addresses",
        PartKind::HostMemory => "host memory",
        PartKind::System => "Windows itself",
        PartKind::Card => "card",
        PartKind::Ecc => "ECC",
        PartKind::DriverReserve => "driver reserve",
        PartKind::InUse => "in use now",
        PartKind::Ram => "RAM",
        PartKind::CgroupLimit => "cgroup limit",
        PartKind::AddressLimit => "limit",
        PartKind::Pagefile | PartKind::ManagedPagefile => "pagefile",
    }
}

fn remark(plan: &Plan, resource: Resource, kind: PartKind) -> String {
    match kind {
        PartKind::KernelStacks => format!("reserved for {} threads", grouped(plan.resident_threads)),
        PartKind::Rounding => "to 2 MiB blocks".into(),
        PartKind::EmptyReservations => "addresses only, not RAM".into(),
        PartKind::DeviceAddresses => "one for each device byte; not RAM".into(),
        PartKind::PoolReservation => "twice the card for each pool; not RAM".into(),
        PartKind::Allocations if resource == Resource::CommitCharge => {
            // Someone who typed 9GB looks for 72GB.
            let show = |bytes| Some(exact(bytes)).filter(|text| text.len() <= 6).unwrap_or(Size(bytes).to_string());
            let gpus = plural(plan.machine.gpu_count, "GPU", "GPUs");
            format!("{gpus} x {} = {}", show(plan.data_bytes), show(plan.all_gpus_data_bytes))
        }
        PartKind::ManagedPagefile => "the most that Windows grows it to; see --pagefile".into(),
        _ => String::new(),
    }
}
