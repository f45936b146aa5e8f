//! Made-up traces of jobs in a framework's pool.

use vramscope_model::size::{GIB, MIB};
use vramscope_model::{Counters, Demand, Framework, Phase, Purpose, Refuser, Roles};
use vramscope_trace::{
    Ending, Failure, Frame, Gpu, Habits, Holder, HolderList, Holders, Job, PhasePeak, Pool, Process, Trace, Usage, View,
};

const CUDA_ITSELF: u64 = 518 * MIB;

/// A job on an H100 whose pool held 8 GiB more than its arrays ever came to.
pub fn in_pool(framework: Framework, live_bytes: u64) -> Job {
    let held_bytes = live_bytes + 8 * GIB;
    let usage = Usage {
        at_peak: Counters {
            allocation_blocks: held_bytes,
            requested: held_bytes,
            tensor_cache: held_bytes,
            tensors: live_bytes,
            stack_blocks: 414 * MIB,
            context_blocks: 104 * MIB,
            ..Counters::default()
        },
        peak_tensor_bytes: Some(live_bytes),
        need_bytes: Some(live_bytes + CUDA_ITSELF),
        pools: vec![Pool {
            framework,
            parent: None,
            peak_live_bytes: live_bytes,
            peak_held_bytes: held_bytes,
            peak_private_bytes: 0,
            extent_bytes: live_bytes,
            is_expandable: false,
            settings: Default::default(),
        }],
        ..Usage::default()
    };
    Job {
        command: vec!["python".into(), "train.py".into()],
        ending: Some(Ending::Exited(0)),
        gpus: vec![Gpu {
            name: Some("NVIDIA H100 80GB HBM3".into()),
            total_bytes: Some(81079 * MIB),
            peak_bytes: held_bytes + CUDA_ITSELF,
            ..Gpu::default()
        }],
        processes: vec![Process { ended_ms: Some(1), exit_code: Some(0), devices: vec![usage], ..Process::default() }],
        ..Job::default()
    }
}

/// 4 GiB of weights with AdamW. Backward peaks at 28 GiB, of which 16 follow the batch, and the optimizer at 20.
pub fn training() -> Job {
    let resting = Roles { weights: 4 * GIB, optimizer_state: 8 * GIB, ..Roles::default() };
    let phases = [
        (Phase::Forward, Roles { activations: 12 * GIB, ..resting }),
        (Phase::Backward, Roles { activations: 12 * GIB, temporaries: 4 * GIB, ..resting }),
        (Phase::Optimizer, Roles { gradients: 4 * GIB, temporaries: 4 * GIB, ..resting }),
    ];
    let habits = Habits { backward_count: 4, optimizer: Some("AdamW".into()), keeps_graphs: true, ..Habits::default() };
    with_phases(&phases, habits)
}

/// A language model of 15 GiB, with a prompt that takes 10 more.
pub fn generation() -> Job {
    let roles = Roles { weights: 15 * GIB, activations: 6 * GIB, kv_cache: 4 * GIB, ..Roles::default() };
    with_phases(&[(Phase::Forward, roles)], Habits::default())
}

/// A PyTorch job with these roles at the peaks of its phases.
pub fn with_phases(phases: &[(Phase, Roles)], habits: Habits) -> Job {
    let peaks =
        Vec::from_iter(phases.iter().map(|&(phase, roles)| PhasePeak { phase, bytes: roles.values().sum(), roles }));
    let mut job = in_pool(Framework::PyTorch, peaks.iter().map(|peak| peak.bytes).max().unwrap());
    job.processes[0].habits = habits;
    let usage = &mut job.processes[0].devices[0];
    usage.phases = peaks;
    usage.role_peaks = Roles::from_fn(|role| phases.iter().map(|(_, roles)| roles[role]).max().unwrap());
    job
}

/// Adds a line whose tensors grow steadily for a minute.
pub fn leaking(mut job: Job) -> Trace {
    job.duration_ms = 60_000;
    job.processes[0].ended_ms = Some(60_000);
    let history = Vec::from_iter((0..60).map(|second| (second * 1000, (second + 1) * 200 * MIB)));
    let holder = Holder { bytes: 12_000 * MIB, purpose: Purpose::Tensor, stack: vec![0], history, ..Holder::default() };
    let frame =
        Frame { function: Some("score".into()), file: Some("train.py".into()), line: Some(9), ..Frame::default() };
    let list = HolderList { process: 0, gpu: Some(0), view: View::History, holders: vec![holder] };
    Trace { job, holders: Holders { frames: vec![frame], lists: vec![list] }, ..Trace::default() }
}

/// Makes a job die at its peak, under a limit of that size.
pub fn run_out(mut job: Job) -> Job {
    job.ending = Some(Ending::Exited(1));
    let process = &mut job.processes[0];
    let usage = &mut process.devices[0];
    let live_bytes = usage.at_peak.tensors;
    let at_peak = &mut usage.at_peak;
    (at_peak.allocation_blocks, at_peak.requested, at_peak.tensor_cache) = (live_bytes, live_bytes, live_bytes);
    usage.pools[0].peak_held_bytes = live_bytes;
    let counters = usage.at_peak;
    process.exit_code = Some(1);
    process.failure_count = 1;
    process.last_failure = Some(Failure {
        call: "cuMemAlloc".into(),
        demand: Demand::Allocation,
        gpu: Some(0),
        requested_bytes: Some(GIB),
        refuser: Refuser::Limit,
        job_bytes: counters.total(),
        counters,
        ..Failure::default()
    });
    job.gpus[0].peak_bytes = counters.total();
    job.options.limit_bytes = Some(counters.total());
    job
}
