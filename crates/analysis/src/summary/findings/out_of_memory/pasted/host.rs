//! Errors about the host's memory, and the kernel's kills.

use vramscope_model::Cause;
use vramscope_model::size::{GIB, Size, TIB};
use vramscope_pasted::errors::{HostError, KernelKill, KillScope};

use super::super::phrases::{self, GPU_WAS_FINE};
use super::surroundings::Surroundings;
use super::verdict::Verdict;
use crate::summary::finding::Outcome;

/// A request this large is likelier a mistake than a need.
const ABSURD_REQUEST: u64 = TIB;
/// A limit with every bit set, as the kernel prints no limit, is far above this.
const LARGEST_REAL_LIMIT: u64 = 1024 * TIB;
pub(super) const HOLD_LESS: &str = "Or hold less on the host: each worker of a data loader has memory of its own.";
pub(super) const MEASURE_RAM: &str = "Its peak is unknown, as it stopped here. Run it once under `vramscope run` with ample \
                                      RAM, and the summary will have it.";
const RAISE_ANY_LIMIT: &str =
    "Raise the limit: --mem in Slurm, --memory in Docker, or resources.limits.memory in Kubernetes.";

pub(super) fn verdict(error: HostError) -> Verdict {
    let host_memory =
        |message: &str, next_step: &str| Verdict::new(Cause::HostMemory, message.into(), Vec::new(), next_step.into());
    match error {
        HostError::Allocation { program, requested_bytes } => {
            let next_step = if requested_bytes >= Some(ABSURD_REQUEST) {
                phrases::CHECK_THE_SIZE
            } else {
                "Hold less on the host, or ask for more RAM. If RAM was free, `ulimit -v` or Windows' paging file \
                 refused it: `vramscope doctor` shows this machine's limits."
            };
            host_memory(phrases::HOST_RAN_OUT, next_step).on_request(program, requested_bytes, None)
        }
        HostError::Pinned { requested_bytes } => {
            let next_step = format!(
                "{} The pinned pools of TensorFlow and JAX also have limits of their own: TF_GPU_HOST_MEM_LIMIT_IN_MB \
                 and XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB.",
                phrases::PIN_LESS
            );
            host_memory(phrases::HOST_RAN_OUT, &next_step).on_request("A pool of pinned memory", requested_bytes, None)
        }
        HostError::PagingFile => Verdict::new(
            Cause::HostMemory,
            "Windows reached its commit limit, which is RAM plus the paging file (error 1455).".into(),
            vec![
                "memory counts once it is promised, used or not: each process that loads CUDA's libraries is charged \
                 for them, and so is GPU memory"
                    .into(),
            ],
            "Enlarge the paging file, under System Properties, Advanced, Performance, Advanced, Virtual memory, and \
             restart. Or start fewer processes (num_workers=0). `vramscope doctor` shows the limit and what is left."
                .into(),
        ),
        HostError::ContainerKilled => {
            let message = format!("The container was killed for lack of RAM. {GPU_WAS_FINE}");
            host_memory(&message, &format!("{RAISE_ANY_LIMIT} {MEASURE_RAM} {HOLD_LESS}")).with_outcome(Outcome::Fatal)
        }
    }
}

pub(super) fn kernel_kill(kill: &KernelKill, surroundings: Surroundings) -> Verdict {
    let victim = match (kill.pid, &kill.name) {
        (Some(pid), Some(name)) => format!("process {pid} ({name})"),
        (Some(pid), None) => format!("process {pid}"),
        (None, _) => "a process".into(),
    };
    let reason = match kill.scope {
        Some(KillScope::Cgroup) => "because its cgroup had reached its limit on RAM",
        Some(KillScope::Machine) => "because the whole machine had run out of RAM",
        None => "for lack of RAM",
    };
    let limit = kill.cgroup_limit_bytes.filter(|&bytes| bytes < LARGEST_REAL_LIMIT);
    let mut next_step = String::from(match kill.scope {
        Some(KillScope::Machine) => "Stop other programs, or add RAM or swap. A higher limit on the job will not help.",
        _ if surroundings.is_under_slurm => "Ask Slurm for more RAM, with --mem.",
        Some(KillScope::Cgroup) => RAISE_ANY_LIMIT,
        None => "Ask for more RAM (--mem).",
    });
    if let Some(bytes) = limit.or(kill.resident_bytes) {
        next_step += &format!(" It needs more than the {} that it had.", Size(bytes));
    }
    next_step += &format!(" {MEASURE_RAM} {HOLD_LESS}");
    let message = format!("The kernel killed {victim} {reason}. {GPU_WAS_FINE}");
    let verdict = Verdict::new(Cause::HostMemory, message, kill_evidence(kill, limit), next_step);
    Verdict { pid: kill.pid, outcome: Outcome::Fatal, ..verdict }
}

fn kill_evidence(kill: &KernelKill, limit: Option<u64>) -> Vec<String> {
    let Some(resident) = kill.resident_bytes else { return Vec::new() };
    let mut evidence = vec![match limit {
        Some(limit) => format!("it had {} resident, of the cgroup's {}", finely(resident), finely(limit)),
        None => format!("it had {} resident", finely(resident)),
    }];
    if limit.is_some_and(|limit| resident < limit / 2) {
        evidence.push("the cgroup's other processes, and its files in /dev/shm, held the rest".into());
    }
    if let Some(shared) = kill.shared_bytes.filter(|&bytes| bytes > 0 && bytes >= resident / 4) {
        evidence.push(format!("{} of its own was shared memory, as pinned memory is", Size(shared)));
    }
    if let Some(addresses) = kill.virtual_bytes {
        evidence.push(format!("its {} of total-vm is only addresses, and is not the cause", Size(addresses)));
    }
    evidence
}

/// A figure that is just under a round limit would be rounded to that limit, so this gives one more digit.
pub(super) fn finely(bytes: u64) -> String {
    if (GIB..TIB).contains(&bytes) { format!("{:.2} GiB", bytes as f64 / GIB as f64) } else { Size(bytes).to_string() }
}
