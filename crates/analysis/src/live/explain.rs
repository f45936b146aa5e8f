//! The verdict on a process's address space: how much is RAM, whether the rest matters, and what to do.

use serde::Serialize;

use super::Percent;
use super::readings::Limits;
use crate::maps::{Breakdown, Category, Runtime};
use crate::size::{GIB, KIB, MIB, Size};

/// Smaller reservations are guard pages and alignment, and worry nobody.
const NOTABLE: u64 = 64 * MIB;

/// The running process that a breakdown describes.
#[derive(Clone, Debug, Serialize)]
pub struct Subject {
    pub pid: u32,
    pub name: Option<String>,
    pub limits: Option<Limits>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// Unknown for a saved capture.
    pub process: Option<Subject>,
    #[serde(flatten)]
    pub breakdown: Breakdown,
    pub reservation_owner: ReservationOwner,
    /// Whether a limit on the process counts its empty addresses. Unknown for a saved capture.
    pub virtual_is_limited: Option<bool>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReservationOwner {
    /// CUDA is running, and nothing else that is known to reserve.
    Cuda,
    /// CUDA is running beside another runtime.
    Mixed,
    OtherRuntime,
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    pub ram: String,
    pub reservations: Option<String>,
    pub limits: String,
    pub advice: String,
}

impl Explanation {
    pub fn new(breakdown: Breakdown, process: Option<Subject>) -> Self {
        let limits = process.as_ref().and_then(|process| process.limits.as_ref());
        let reservation_owner = match (breakdown.cuda_running, breakdown.other_runtime) {
            (true, None) => ReservationOwner::Cuda,
            (true, Some(_)) => ReservationOwner::Mixed,
            (false, Some(_)) => ReservationOwner::OtherRuntime,
            (false, None) => ReservationOwner::Unknown,
        };
        let verdict = Verdict {
            ram: ram(&breakdown),
            reservations: reservations(&breakdown),
            limits: limits.map_or_else(unknown_limits, |limits| known_limits(&breakdown, limits)),
            advice: advice(&breakdown, limits),
        };
        let virtual_is_limited = limits.map(|limits| limits.address_space.soft_bytes.is_some());
        Self { process, breakdown, reservation_owner, virtual_is_limited, verdict }
    }
}

fn ram(split: &Breakdown) -> String {
    let size = Size(split.virtual_bytes);
    let mut text = String::new();
    if split.excerpt {
        text += "This looks like part of a capture, so the figures cover only the mappings in it. ";
    }
    text += &match split.resident_bytes {
        Some(resident) => {
            let share = Percent(100.0 * resident as f64 / split.virtual_bytes as f64);
            format!("{} is real RAM, {share} of the {size} of VIRT.", Size(resident))
        }
        None => format!(
            "At most {} of the {size} of VIRT can be real RAM. This capture does not say how much is; smaps and \
             `pmap -x` do.",
            Size(split.virtual_bytes - split.virtual_in(Category::EmptyReservations))
        ),
    };
    if split.pinned_bytes > 0 {
        text += &format!(" About {} of it is pinned for the GPU, and cannot be swapped out.", Size(split.pinned_bytes));
    }
    if split.pinned_bytes >= GIB {
        text += " PyTorch and CuPy round each pinned buffer up to a power of two, and keep it for reuse.";
    }
    for (bytes, meaning) in [
        (split.huge_page_bytes, "more is RAM in huge pages, which are counted apart"),
        (split.swapped_bytes, "more is swapped out"),
    ] {
        if let Some(bytes) = bytes.filter(|&bytes| bytes > 0) {
            text += &format!(" {} {meaning}.", Size(bytes));
        }
    }
    text
}

fn reservations(split: &Breakdown) -> Option<String> {
    let empty = Some(split.virtual_in(Category::EmptyReservations)).filter(|&bytes| bytes >= NOTABLE)?;
    let certain = Size(split.cuda_reservation_bytes);
    let habit = "The driver keeps addresses free at start-up, and one more for each byte allocated on the GPU.";
    let owner = match (split.cuda_running, split.other_runtime.map(runtime_name)) {
        (true, None) if empty - certain.0 < NOTABLE.max(empty / 100) => format!("It is CUDA's. {habit}"),
        (true, None) if certain.0 < NOTABLE => format!("CUDA is running here, so it is probably CUDA's. {habit}"),
        (true, None) => format!("{certain} of it is CUDA's by where it lies, and the rest probably is too. {habit}"),
        (true, Some(runtime)) => format!(
            "{certain} of it is CUDA's by where it lies. The rest may be CUDA's or belong to {runtime}, which also \
             reserves addresses."
        ),
        (false, Some(runtime)) => format!("CUDA is not running here. It probably belongs to {runtime}."),
        (false, None) => "There is no sign that CUDA is running here, and the map does not say who reserved it.".into(),
    };
    Some(format!("{} is empty address space: it takes no RAM and no swap. {owner}", Size(empty)))
}

fn runtime_name(runtime: Runtime) -> &'static str {
    match runtime {
        Runtime::Jvm => "the JVM",
        Runtime::Go => "the Go runtime",
        Runtime::V8 => "the V8 JavaScript engine",
        Runtime::Dotnet => "the .NET runtime",
        Runtime::Julia => "Julia",
        Runtime::Sanitizer => "a sanitizer",
    }
}

fn unknown_limits() -> String {
    "A memory map does not show the process's limits. Only a limit on address space (`ulimit -v`, or a scheduler's \
     `h_vmem` or `vmem`) counts all of VIRT; cgroups and the out-of-memory killer count real memory."
        .into()
}

fn known_limits(split: &Breakdown, limits: &Limits) -> String {
    let mut text = match limits.address_space.soft_bytes {
        Some(limit) => format!(
            "Its address space is limited to {} (`ulimit -v`), which counts all of VIRT, so {} is left{}.",
            Size(limit),
            Size(limit.saturating_sub(split.virtual_bytes)),
            if split.cuda_running { " for host and GPU allocations together, however empty the GPU is" } else { "" }
        ),
        None => "It has no limit on address space (`ulimit -v`), so the size of VIRT does not matter.".into(),
    };
    let writable = Size(split.private_writable_bytes);
    if let Some(limit) = limits.data.soft_bytes {
        text +=
            &format!(" Its data limit of {} (`ulimit -d`) counts only the {writable} that is writable.", Size(limit));
    }
    if let Some(commit) = limits.strict_commit {
        let room = Size(commit.room_bytes());
        text += &format!(" Strict overcommit is on, with {room} left; it counts the writable {writable}, used or not.");
    }
    if let Some(cgroup) = limits.cgroup {
        let (limit, room) = (Size(cgroup.limit_bytes), Size(cgroup.room_bytes()));
        text += &format!(" Its cgroup allows {limit} and has {room} left; that counts real memory only.");
    }
    text
}

fn advice(split: &Breakdown, limits: Option<&Limits>) -> String {
    let mut remedies = Vec::new();
    if split.cuda_running && split.virtual_in(Category::EmptyReservations) >= NOTABLE {
        remedies.push("Starting it with `vramscope run --slim -- COMMAND` removes CUDA's empty reservations.");
        remedies.push("Hiding unused GPUs with CUDA_VISIBLE_DEVICES may shrink them.");
    }
    if split.other_runtime == Some(Runtime::Jvm) {
        remedies.push("A smaller -Xmx shrinks the JVM's reservation.");
    }
    if split.virtual_in(Category::MallocArenas) >= GIB {
        remedies.push("MALLOC_ARENA_MAX=2 removes most of the malloc arenas.");
    }
    let is_tight = |used: u64, limit: u64| used >= limit - limit / 10;
    let mut steps = Vec::new();
    match limits.map(|limits| limits.address_space.soft_bytes) {
        None => steps.push("Nothing, unless `ulimit -v` in the job shows a limit or a scheduler counts VIRT.".into()),
        Some(Some(limit)) if is_tight(split.virtual_bytes, limit) || split.cuda_running => steps.push(format!(
            "If allocations fail, start it with `ulimit -v unlimited`, or with {} (KiB) plus whatever it will still \
             allocate.",
            split.virtual_bytes.div_ceil(KIB)
        )),
        Some(Some(_)) => steps.push("Nothing while VIRT stays under the limit.".into()),
        Some(None) if remedies.is_empty() => steps.push("Nothing about VIRT.".into()),
        Some(None) => steps.push("Nothing, unless a scheduler or a monitor counts VIRT.".into()),
    }
    steps.extend(remedies.into_iter().map(String::from));
    if limits.and_then(|limits| limits.data.soft_bytes).is_some_and(|l| is_tight(split.private_writable_bytes, l)) {
        steps.push("Its data limit is nearly reached, though: raise `ulimit -d`.".into());
    }
    if limits.and_then(|limits| limits.cgroup).is_some_and(|group| is_tight(group.used_bytes, group.limit_bytes)) {
        steps.push("Its cgroup is nearly full, though: ask for more RAM.".into());
    }
    steps.join(" ")
}
