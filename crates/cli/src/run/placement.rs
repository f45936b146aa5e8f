//! Which rank of which job this is, as launchers and schedulers tell it.
//!
//! Launchers nest, and a process inherits the variables of them all. The innermost one's rank is the true one.

use std::env;

use vramscope_trace::Placement;

const JOBS: [&str; 3] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];
/// Slurm numbers its batch and interactive steps from here on.
const SPECIAL_STEPS: u32 = 0xffff_fff0;
const STEP: &str = "SLURM_STEP_ID";

/// The names of a launcher's variables.
struct Launcher {
    rank: &'static str,
    count: &'static str,
    /// What tells one launch from the next, and is the same for all its ranks.
    launch: Option<&'static str>,
}

const TORCHRUN: Launcher = Launcher { rank: "RANK", count: "WORLD_SIZE", launch: Some("TORCHELASTIC_RUN_ID") };
/// Innermost first. Only `srun` has all its ranks in one step: `mpirun` starts just its remote ones in a step.
const OTHERS: [Launcher; 4] = [
    Launcher { rank: "OMPI_COMM_WORLD_RANK", count: "OMPI_COMM_WORLD_SIZE", launch: Some("PMIX_NAMESPACE") },
    Launcher { rank: "MV2_COMM_WORLD_RANK", count: "MV2_COMM_WORLD_SIZE", launch: None },
    Launcher { rank: "PMI_RANK", count: "PMI_SIZE", launch: Some("PMI_JOBID") },
    Launcher { rank: "SLURM_PROCID", count: "SLURM_STEP_NUM_TASKS", launch: Some(STEP) },
];

struct Place {
    placement: Placement,
    label: Option<String>,
}

pub fn from_environment() -> Placement {
    from_variables(|name| env::var(name).ok()).placement
}

/// What no other process of the launch has, such as `rank3`. Absent if there is no other.
pub fn label() -> Option<String> {
    from_variables(|name| env::var(name).ok()).label
}

fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Place {
    let text = |name: &str| variable(name).filter(|value| !value.is_empty() && value != "none");
    let number = |name: &str| text(name)?.trim().parse::<u32>().ok();
    let one_of_many = |launcher: &'static Launcher| {
        let (rank, count) = (number(launcher.rank)?, number(launcher.count)?);
        (rank < count && count > 1).then_some((launcher, rank, count))
    };
    let (torchrun, other) = (one_of_many(&TORCHRUN), OTHERS.iter().find_map(one_of_many));
    // A job script may export one `RANK` to every task. Only a launcher sets it together with these.
    let local_count = number("LOCAL_WORLD_SIZE").or(number("LOCAL_SIZE")).filter(|&count| count > 0);
    let chosen = if local_count.is_some() { torchrun.or(other) } else { other.or(torchrun) };
    // Each task of the outer launcher may start a whole launch of its own, with the same ranks as its neighbour's.
    let task = match (torchrun, local_count, other) {
        (Some((_, _, count)), Some(local), Some((_, task, _))) if count <= local => Some(task),
        _ => None,
    };
    let task = task.map(|task| format!("task{task}"));

    let launch = match chosen {
        Some((launcher, ..)) => launcher.launch.and_then(text),
        None => text(STEP).filter(|_| number(STEP) < Some(SPECIAL_STEPS)),
    };
    // Slurm's `PMI_JOBID` starts with the job, and people pass the job as torchrun's ID.
    let is_step = chosen.is_none_or(|(launcher, ..)| launcher.launch == Some(STEP));
    let named_job = launch.as_deref().filter(|_| !is_step).and_then(|launch| launch.split('.').next());
    let job = JOBS.into_iter().find_map(text).filter(|job| named_job != Some(job));
    let rank = chosen.map(|(_, rank, _)| rank);
    Place {
        placement: Placement {
            job_id: joined([job, launch, task.clone()], "."),
            rank,
            rank_count: chosen.map(|(.., count)| count),
        },
        label: joined([task, rank.map(|rank| format!("rank{rank}"))], "-"),
    }
}

fn joined(parts: impl IntoIterator<Item = Option<String>>, separator: &str) -> Option<String> {
    let parts: Vec<String> = parts.into_iter().flatten().map(|part| part.chars().take(64).collect()).collect();
    (!parts.is_empty()).then(|| parts.join(separator))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRUN: &str = "SLURM_JOB_ID=12 SLURM_STEP_ID=3 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2";

    /// As "JOB RANK/COUNT LABEL", with a dash for what is absent.
    fn place(variables: &str) -> String {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        let Place { placement, label } = from_variables(|name| Some(pairs().find(|pair| pair.0 == name)?.1.into()));
        let rank = placement.rank.zip(placement.rank_count).map(|(rank, count)| format!("{rank}/{count}"));
        [placement.job_id, rank, label].map(|part| part.unwrap_or("-".into())).join(" ")
    }

    #[test]
    fn each_launcher_gives_its_rank() {
        assert_eq!(place(SRUN), "12.3 1/2 rank1");
        assert_eq!(place("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=77"), "77 2/4 rank2");
        assert_eq!(place("PBS_JOBID=9.head PMI_RANK=0 PMI_SIZE=4"), "9.head 0/4 rank0");
        assert_eq!(place("RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=none"), "- 5/8 rank5");
        assert_eq!(place("RANK=5 WORLD_SIZE=8 SLURM_JOB_ID=12 TORCHELASTIC_RUN_ID=12"), "12 5/8 rank5");
        assert_eq!(place(&format!("{SRUN} PMI_RANK=1 PMI_SIZE=2 PMI_JOBID=12.3")), "12.3 1/2 rank1");
    }

    #[test]
    fn a_process_with_no_siblings_has_no_rank() {
        assert_eq!(place(""), "- - -");
        assert_eq!(place("SLURM_JOB_ID=12 SLURM_PROCID=0 SLURM_NTASKS=8"), "12 - -");
        assert_eq!(place("SLURM_JOB_ID=12 SLURM_STEP_ID=4294967290 SLURM_PROCID=0"), "12 - -");
        assert_eq!(place("SLURM_JOB_ID=12 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1"), "12.0 - -");
        assert_eq!(place("RANK=captain WORLD_SIZE=8"), "- - -");
        assert_eq!(place("RANK=8 WORLD_SIZE=8"), "- - -");
    }

    #[test]
    fn the_innermost_launcher_counts() {
        assert_eq!(place(&format!("{SRUN} RANK=5 WORLD_SIZE=8 LOCAL_WORLD_SIZE=4")), "12 5/8 rank5");
        assert_eq!(place(&format!("{SRUN} RANK=0 WORLD_SIZE=2")), "12.3 1/2 rank1");
        assert_eq!(place(&format!("{SRUN} RANK=0 WORLD_SIZE=1 LOCAL_WORLD_SIZE=1")), "12.3 1/2 rank1");
    }

    #[test]
    fn local_and_remote_ranks_of_mpirun_share_a_job() {
        let mpirun = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 PMIX_NAMESPACE=77";
        assert_eq!(place(&format!("{mpirun} SLURM_JOB_ID=12")), "12.77 2/4 rank2");
        assert_eq!(place(&format!("{mpirun} {SRUN}")), "12.77 2/4 rank2");
    }

    #[test]
    fn a_whole_launch_in_each_task_is_a_job_of_its_own() {
        assert_eq!(place(&format!("{SRUN} RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=4")), "12.task1 0/4 task1-rank0");
    }
}
