//! Puts a failed driver call into words: what failed, why, the evidence, and what to do.

use vramscope_model::size::Size;
use vramscope_model::{Cause, Demand, Framework, Part, Refuser};
use vramscope_trace::{Pool, View};

use super::address_limit::{self, Stage};
use super::failed_call::FailedCall;
use super::phrases::{self, CHECK_THE_SIZE, amount};
use super::{cause, pool_limit};
use crate::summary::finding::{Finding, FindingKind, OutOfMemory, Outcome};
use crate::summary::findings::levers;
use crate::summary::findings::subject::{Wording, largest_places, largest_roles};
use crate::summary::holders::Holder;
use crate::summary::kernel_stacks;

const HOLDERS_KEPT: usize = 20;
const CANNOT_SPILL: &str = "--spill could not put this request in RAM.";

pub(super) fn finding(call: &FailedCall) -> Finding {
    let cause = cause::of(call);
    let explanation = explain(call, cause);

    let mut evidence = Vec::new();
    if let Some(place) = call.caller.as_ref().and_then(Holder::place) {
        evidence.push(format!("called from {place}"));
    }
    evidence.extend(explanation.evidence);
    match call.earlier_failure_count() {
        0 => {}
        1 => evidence.push("it went on after 1 earlier failure".into()),
        count => evidence.push(format!("it went on after {count} earlier failures")),
    }
    let message = format!("{}. {}", what_failed(call), explanation.message);
    let wording = Wording { message, evidence, next_step: explanation.next_step };
    let finding = call.subject.finding(FindingKind::OutOfMemory, call.failure.gpu, wording);
    let frame = call.caller.as_ref().and_then(|caller| caller.frame.clone());
    Finding { cause: Some(cause), frame, out_of_memory: Some(details(call, cause)), ..finding }
}

fn details(call: &FailedCall, cause: Cause) -> OutOfMemory {
    let largest = |view| call.holders(view).into_iter().take(HOLDERS_KEPT).collect();
    OutOfMemory {
        outcome: call.outcome(),
        at_ms: Some(call.failure.at_ms),
        call: Some(call.failure.call.clone()).filter(|name| !name.is_empty()),
        requested_bytes: call.wanted_bytes(),
        stack: call.caller.as_ref().map(|caller| caller.stack.clone()).unwrap_or_default(),
        holders: largest(View::DeviceAtFailure),
        tensor_holders: largest(View::TensorsAtFailure),
        least_address_limit_bytes: (cause == Cause::AddressSpaceLimit).then(|| call.least_address_limit()),
    }
}

/// `cuMemAlloc failed to get 8.0 GiB on GPU 0, and the program went on`.
fn what_failed(call: &FailedCall) -> String {
    let who = match call.failure.framework {
        Some(framework) if call.failure.refuser == Refuser::Pool => format!("{}'s pool", framework.name()),
        _ => call.failure.call.clone(),
    };
    let gpu = call.failure.gpu.map(|gpu| call.subject.gpu_number(gpu).into());
    let mut text = phrases::what_failed(&who, call.wanted_bytes(), gpu);
    text += match call.outcome() {
        Outcome::Fatal | Outcome::Unknown => "",
        Outcome::Unnoticed => ", so the kernel never ran, yet the program reported success",
        Outcome::Recovered => ", and the program went on",
    };
    text
}

/// The part of the wording that depends on the cause.
fn explain(call: &FailedCall, cause: Cause) -> Wording {
    match cause {
        Cause::AddressSpaceLimit => address_space_limit(call),
        Cause::HostMemory => host_memory(call),
        Cause::RequestExceedsDevice => Wording {
            message: phrases::larger_than_card(call.card_bytes()),
            evidence: Vec::new(),
            next_step: CHECK_THE_SIZE.into(),
        },
        Cause::PoolLimit => {
            let mut wording = pool_limit::wording(call);
            wording.evidence.extend(largest_holders(call));
            wording
        }
        Cause::Unknown => Wording {
            message: "The cause is unknown: the card was not seen to be full, and no limit to be met.".into(),
            evidence: what_the_job_held(call, call.failure.free_bytes),
            next_step:
                "Look for a limit that vramscope cannot see, such as one of MPS or of a virtual GPU, and for another \
                        process that held the card for a moment."
                    .into(),
        },
        Cause::KernelStacks => kernel_stacks(call),
        Cause::Fragmentation => fragmentation(call),
        Cause::Limit => Wording {
            message: format!("It would have passed the --limit of {}.", amount(call.subject.job.options.limit_bytes)),
            evidence: what_the_job_held(call, None),
            next_step: if call.is_under_spill() {
                format!("{CANNOT_SPILL} Raise the limit, or shrink the largest holders.")
            } else {
                "Raise the limit, add --spill, or let `vramscope need -- COMMAND` find what the job needs.".into()
            },
        },
        Cause::CgroupLimit => Wording {
            message: format!("The job's cgroup may take only {} of this GPU.", amount(call.cgroup_limit())),
            evidence: what_the_job_held(call, None),
            next_step: "Ask the scheduler or the administrator for more GPU memory (dmem.max; in Slurm, more shards), \
                        or shrink the largest holders."
                .into(),
        },
        Cause::OtherProcesses => other_processes(call),
        Cause::DeviceFull => Wording {
            message: phrases::FILLED_THE_CARD.into(),
            evidence: what_the_job_held(call, call.failure.free_bytes),
            next_step: if call.is_under_spill() {
                format!("{CANNOT_SPILL} Shrink the largest holders.")
            } else {
                "Shrink the largest holders, or run with `vramscope run --spill` to put the overflow in RAM.".into()
            },
        },
    }
}

fn address_space_limit(call: &FailedCall) -> Wording {
    let host = &call.subject.recorded().host;
    let evidence = Vec::from_iter(host.refused_virtual_bytes.map(address_limit::evidence));
    // A higher limit would not help an allocation that the card cannot hold either.
    if call.exceeds_device() {
        let message = format!(
            "The address-space limit (ulimit -v) stopped it first, but it is also larger than the whole card, {}.",
            amount(call.card_bytes())
        );
        return Wording { message, evidence, next_step: CHECK_THE_SIZE.into() };
    }
    let limit = amount(host.address_limit_bytes);
    let message = format!("The GPU was not the problem: the address-space limit (ulimit -v) of {limit} was.");
    let next_step = address_limit::next_step(call.subject, Stage::WithCuda, call.least_address_limit());
    Wording { message, evidence, next_step }
}

fn host_memory(call: &FailedCall) -> Wording {
    if call.shares_host_ram() {
        Wording {
            message: "This GPU has no memory of its own, and the RAM that it shares ran out.".into(),
            evidence: what_the_job_held(call, call.failure.free_bytes),
            next_step: "Shrink the largest holders, or free RAM: the program's own, other programs' and the file \
                        cache all take from the same memory."
                .into(),
        }
    } else if call.failure.refuser == Refuser::RamGuard {
        Wording {
            message: "The GPU was full, and spilling more would have left too little RAM.".into(),
            evidence: Vec::new(),
            next_step: "Ask for more RAM, or make the data smaller.".into(),
        }
    } else {
        Wording { message: phrases::HOST_RAN_OUT.into(), evidence: Vec::new(), next_step: phrases::PIN_LESS.into() }
    }
}

fn kernel_stacks(call: &FailedCall) -> Wording {
    // Either this call was the launch that tried to grow the stacks, or an earlier launch grew them and left no room.
    let holders = call.holders(View::DeviceAtFailure);
    let (launch, block_bytes) = if call.failure.demand == Demand::KernelStacks {
        (call.caller.as_ref(), call.wanted_bytes())
    } else {
        let holder = holders.iter().find(|holder| holder.part == Part::KernelStacks);
        (holder, holder.map(|holder| holder.bytes))
    };
    let mut evidence = Vec::new();
    if let Some(kernel) = launch.and_then(|launch| launch.kernel.as_ref()) {
        evidence.push(format!("kernel {kernel}"));
    }
    if let (Some(bytes), Some(gpu)) = (block_bytes, call.gpu()) {
        evidence.extend(kernel_stacks::as_product(bytes, gpu));
    }
    Wording {
        message: "The driver reserves a kernel's stack for every thread that the card can run, and that left no room."
            .into(),
        evidence,
        next_step: "A smaller grid will not help. Shrink the kernel's local arrays or recursion (nvcc -Xptxas -v \
                    shows its stack frame)."
            .into(),
    }
}

fn fragmentation(call: &FailedCall) -> Wording {
    let mut evidence = Vec::new();
    if let Some(places) = largest_places(&call.holders(View::CachePins)) {
        evidence.push(format!("idle cache pinned by live tensors: {places}"));
    }
    let next_step = if let Some(pool) = call.pool() {
        for_pool_that_gave_up(call, pool)
    } else if call.failure.counters.tensor_cache == 0 {
        "Synchronise and trim the pool (cudaMemPoolTrimTo), or allocate long-lived buffers first.".into()
    } else if let Some(usage) = call.usage()
        && let Some(pool) = usage.idlest_pool()
    {
        for_pool_in_the_way(call, usage.index, pool)
    } else {
        // Format 1 lists no pools, and its tensors are PyTorch's.
        "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate long-lived tensors first.".into()
    };
    Wording { message: phrases::idle_in_pieces(call.idle_cache()), evidence, next_step }
}

fn for_pool_that_gave_up(call: &FailedCall, pool: &Pool) -> String {
    if pool.framework != Framework::PyTorch {
        return "Allocate long-lived arrays first.".into();
    }
    match levers::to_expand_segments(call.subject, pool) {
        Some(assignment) => format!("Set {assignment}, or allocate long-lived tensors first."),
        None => "Allocate long-lived tensors first.".into(),
    }
}

/// No pool gave up. Either this one emptied its cache and tried again, or the call was another library's.
fn for_pool_in_the_way(call: &FailedCall, gpu: usize, pool: &Pool) -> String {
    let tries_again = matches!(pool.framework, Framework::PyTorch | Framework::CuPy);
    if !tries_again || call.outcome() != Outcome::Recovered {
        return levers::to_hold_less(call.subject, gpu, pool);
    }
    let name = pool.framework.name();
    let harmless =
        format!("Nothing, unless the job is slow: when it is refused, {name} empties its cache and tries again.");
    match levers::to_expand_segments(call.subject, pool) {
        Some(assignment) => format!("{harmless} {assignment} makes that rarer."),
        None => harmless,
    }
}

fn other_processes(call: &FailedCall) -> Wording {
    let evidence = what_the_job_held(call, call.failure.free_bytes);
    match call.cgroup_limit() {
        Some(limit) => Wording {
            message: format!(
                "Processes outside this job had taken the rest of the card, or of the {} that its cgroup may take.",
                Size(limit)
            ),
            evidence,
            next_step: "`vramscope ps` shows who they are, and `vramscope doctor` what is left of the limit.".into(),
        },
        None => Wording {
            message: phrases::held_by_others(call.held_by_others()),
            evidence,
            next_step: phrases::FIND_THE_OTHERS.into(),
        },
    }
}

/// The job's total and its largest holders. `free_bytes` is left out where a limit refused the call, and not the card.
fn what_the_job_held(call: &FailedCall, free_bytes: Option<u64>) -> Vec<String> {
    let held = Size(call.failure.job_bytes);
    let mut evidence = vec![match free_bytes {
        Some(free) => format!("the job held {held}, and {} was free", Size(free)),
        None => format!("the job held {held}"),
    }];
    evidence.extend(largest_holders(call));
    evidence
}

fn largest_holders(call: &FailedCall) -> Option<String> {
    // Tensors name the user's lines better than the blocks of the cache that they lie in.
    let tensors = call.holders(View::TensorsAtFailure);
    let places = largest_roles(&tensors).or_else(|| largest_places(&tensors)).or_else(|| {
        let holders = call.holders(View::DeviceAtFailure);
        largest_places(holders.iter().filter(|holder| holder.part == Part::Allocations))
    });
    Some(format!("largest holders: {}", places?))
}
