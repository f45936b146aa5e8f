//! Kills by Slurm and by YARN.
//!
//! They come as soon as a job passes its limit, and so short of its peak. The figure in the message is therefore never
//! given as the one to ask for.

use vramscope_model::Cause;
use vramscope_model::size::{MIB, Size};
use vramscope_pasted::errors::{Excess, MemoryKind, SlurmKill, SlurmUnit, YarnKill};

use super::super::phrases::GPU_WAS_FINE;
use super::host::{HOLD_LESS, MEASURE_RAM, finely};
use super::verdict::Verdict;
use crate::summary::finding::Outcome;

const SLIM: &str = "Run with `vramscope run --slim`, which does without CUDA's empty reservations.";
/// The summary's text gives this figure only under `ulimit -v`, which a scheduler that samples does not set.
const MEASURE_ADDRESSES: &str = "For the whole job's limit, run it once under `vramscope run --json FILE` where there is \
                                 none, and read request.job_virtual_bytes.";
const ASK_SACCT: &str = "`sacct -j JOB -o ReqMem,MaxRSS` shows what it had";

pub(super) fn slurm(kill: SlurmKill) -> Verdict {
    let killed_for_ram = format!("Slurm's job was killed at its limit on RAM. {GPU_WAS_FINE}");
    match kill {
        SlurmKill::Reported => {
            let next_step = format!("Ask for more RAM, with --mem: {ASK_SACCT}. {MEASURE_RAM} {HOLD_LESS}");
            Verdict::new(Cause::HostMemory, killed_for_ram, Vec::new(), next_step).with_outcome(Outcome::Fatal)
        }
        SlurmKill::LimitTouched => Verdict::new(
            Cause::HostMemory,
            format!("Slurm says that the job reached its limit on RAM at some point. {GPU_WAS_FINE}"),
            vec!["the cache of files that it read or wrote counts too, and is given up without harm".into()],
            format!("If the job finished, nothing. Otherwise ask for more RAM, with --mem: {ASK_SACCT}."),
        ),
        SlurmKill::Measured { kind, excess, unit } => {
            let mut evidence = vec![used_of_limit(kind, excess)];
            if let SlurmUnit::Assumed(name) = unit {
                evidence.push(format!("Slurm prints no unit, and these figures were read as {name}"));
            }
            let verdict = match kind {
                MemoryKind::Resident => {
                    let next_step = format!("Ask for more RAM, with --mem. {MEASURE_RAM} {HOLD_LESS}");
                    Verdict::new(Cause::HostMemory, killed_for_ram, evidence, next_step)
                }
                MemoryKind::Virtual => {
                    let next_step = format!(
                        "{SLIM} Or raise --mem, of which this limit is a multiple (the cluster's VSizeFactor). It takes \
                         {} times as much just to get past this point. {MEASURE_ADDRESSES}",
                        ratio(excess.used_bytes, excess.limit_bytes)
                    );
                    killed_for_addresses("Slurm killed the job", Some(excess), evidence, next_step)
                }
            };
            verdict.with_outcome(Outcome::Fatal)
        }
    }
}

pub(super) fn yarn(kill: YarnKill) -> Verdict {
    let verdict = match kill.kind {
        MemoryKind::Resident => yarn_for_ram(kill),
        MemoryKind::Virtual => yarn_for_addresses(kill),
    };
    verdict.with_outcome(Outcome::Fatal)
}

fn yarn_for_ram(kill: YarnKill) -> Verdict {
    let setting = if kill.is_from_spark {
        "Raise spark.executor.memoryOverhead."
    } else {
        "Ask for a larger container: spark.executor.memoryOverhead in Spark, or mapreduce.map.memory.mb and \
         mapreduce.reduce.memory.mb."
    };
    let mut next_step = String::from(setting);
    if let Some(excess) = kill.resident {
        let megabytes = excess.used_bytes.max(excess.limit_bytes).div_ceil(MIB);
        next_step += &format!(" The container needs more than {megabytes} MB in all.");
    }
    next_step += &format!(" {MEASURE_RAM}");
    let evidence = Vec::from_iter(kill.resident.map(|excess| used_of_limit(MemoryKind::Resident, excess)));
    let message = format!("YARN killed the container at its limit on RAM. {GPU_WAS_FINE}");
    Verdict::new(Cause::HostMemory, message, evidence, next_step)
}

fn yarn_for_addresses(kill: YarnKill) -> Verdict {
    let mut evidence = Vec::from_iter(kill.address_space.map(|excess| used_of_limit(MemoryKind::Virtual, excess)));
    evidence.extend(kill.resident.map(|excess| used_of_limit(MemoryKind::Resident, excess)));
    let mut next_step = format!(
        "{SLIM} Or have yarn.nodemanager.vmem-check-enabled set to false, or yarn.nodemanager.vmem-pmem-ratio raised."
    );
    if let (Some(addresses), Some(resident)) = (kill.address_space, kill.resident) {
        let (used, container) = (addresses.used_bytes, resident.limit_bytes);
        next_step += &format!(
            " It takes a ratio of {} ({} / {}) just to get past this point.",
            ratio(used, container),
            Size(used),
            Size(container)
        );
    }
    next_step += &format!(" {MEASURE_ADDRESSES}");
    killed_for_addresses("YARN killed the container", kill.address_space, evidence, next_step)
}

fn killed_for_addresses(kill: &str, excess: Option<Excess>, evidence: Vec<String>, next_step: String) -> Verdict {
    let message = format!("{kill} at its limit on virtual memory, which counts addresses and not RAM. {GPU_WAS_FINE}");
    let verdict = Verdict::new(Cause::AddressSpaceLimit, message, evidence, next_step);
    Verdict { least_address_limit_bytes: excess.map(|excess| excess.used_bytes), ..verdict }
}

fn used_of_limit(kind: MemoryKind, excess: Excess) -> String {
    match kind {
        MemoryKind::Resident => {
            format!("it held {} of RAM, with a limit of {}", finely(excess.used_bytes), finely(excess.limit_bytes))
        }
        MemoryKind::Virtual => {
            format!("its address space was {}, with a limit of {}", Size(excess.used_bytes), Size(excess.limit_bytes))
        }
    }
}

/// Rounded up to a tenth.
fn ratio(larger: u64, smaller: u64) -> f64 {
    (10.0 * larger as f64 / smaller.max(1) as f64).ceil() / 10.0
}
