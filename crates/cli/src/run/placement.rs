//! Which rank of which job this is, as launchers and schedulers tell it.

use std::env;

use vramscope_trace::Placement;

/// The variables for a rank and for the number of ranks. A launcher inside an allocation comes before the scheduler.
const RANKS: [[&str; 2]; 5] = [
    ["RANK", "WORLD_SIZE"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS"],
];
const JOBS: [&str; 6] =
    ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"];

pub fn from_environment() -> Placement {
    let text = |name: &str| env::var(name).ok().filter(|value| !value.is_empty() && value != "none");
    let number = |name: &str| text(name)?.parse::<u32>().ok();
    let rank =
        RANKS.iter().find_map(|[rank, count]| number(rank).zip(number(count)).filter(|(rank, count)| rank < count));
    let step = text("SLURM_STEP_ID").map(|step| format!(".{step}")).unwrap_or_default();
    Placement {
        job_id: JOBS.iter().find_map(|name| text(name)).map(|job| job.chars().take(64).collect::<String>() + &step),
        rank: rank.map(|(rank, _)| rank),
        rank_count: rank.map(|(_, count)| count),
    }
}
