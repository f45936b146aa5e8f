//! The batch job or container that a process belongs to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::readings::GpuId;
use super::snapshot::{Process, Snapshot};

/// As Docker and Podman abbreviate an id.
const SHORT_ID: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Job {
    pub slurm_job: Option<u64>,
    pub container: Option<String>,
    /// The UID of its Kubernetes pod.
    pub pod: Option<String>,
}

impl Job {
    /// Reads the names that Slurm and the container runtimes give to their control groups.
    pub fn from_cgroups(text: &str) -> Self {
        let mut job = Self::default();
        for line in text.lines() {
            let names = || line.split('/').skip(1);
            if line.contains("slurm") {
                job.slurm_job =
                    job.slurm_job.or_else(|| names().find_map(|name| name.strip_prefix("job_")?.parse().ok()));
            }
            if line.contains("kubepods") {
                job.pod = job.pod.or_else(|| names().find_map(pod));
            }
            job.container = job.container.or_else(|| names().find_map(container));
        }
        job
    }

    /// Such as `slurm 4711` or `container 3f1a9c0d2b7e`.
    pub fn label(&self) -> Option<String> {
        let slurm = self.slurm_job.map(|id| format!("slurm {id}"));
        slurm.or_else(|| self.container.as_ref().map(|id| format!("container {id}")))
    }
}

fn container(group: &str) -> Option<String> {
    if let Some(name) = group.strip_prefix("lxc.payload.") {
        return Some(name.into());
    }
    let id = group.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| id[..SHORT_ID].into())
}

fn pod(group: &str) -> Option<String> {
    // systemd writes the hyphens of a UID as underscores.
    let uid = group.split(".slice").next()?.rsplit_once("pod")?.1.replace('_', "-");
    (uid.len() >= 32 && uid.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())).then_some(uid)
}

/// Whose processes are counted together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Known {
        user: String,
        job: Job,
    },
    /// Processes that cannot be seen from here.
    Unknown,
    /// All the jobs too small to be named.
    Others,
}

/// The sums over one owner's processes. A sum is unknown if any of its terms is.
#[derive(Clone, Debug, PartialEq)]
pub struct Usage {
    pub owner: Owner,
    pub process_count: u64,
    pub device_bytes: BTreeMap<GpuId, Option<u64>>,
    pub resident_bytes: Option<u64>,
}

impl Usage {
    fn of(owner: Owner, processes: &[&Process]) -> Self {
        let mut device_bytes = BTreeMap::new();
        for share in processes.iter().flat_map(|process| &process.devices) {
            let sum = device_bytes.entry(share.id).or_insert(Some(0_u64));
            *sum = sum.zip(share.bytes).map(|(sum, bytes)| sum.saturating_add(bytes));
        }
        let resident_bytes = processes.iter().map(|process| process.host.resident_bytes).sum();
        Self { owner, process_count: processes.len() as u64, device_bytes, resident_bytes }
    }
}

/// The `most` jobs with the most GPU memory, then all the rest as one.
pub fn usage_by_job(snapshot: &Snapshot, most: usize) -> Vec<Usage> {
    let mut groups: BTreeMap<Owner, Vec<&Process>> = BTreeMap::new();
    for process in &snapshot.processes {
        let known = |user| Owner::Known { user, job: process.host.job.clone() };
        groups.entry(process.host.user.clone().map_or(Owner::Unknown, known)).or_default().push(process);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    let size = |processes: &[&Process]| processes.iter().filter_map(|p| p.device_bytes).fold(0, u64::saturating_add);
    groups.sort_by_key(|(_, processes)| std::cmp::Reverse(size(processes)));
    let rest: Vec<&Process> = groups.drain(most.min(groups.len())..).flat_map(|(_, processes)| processes).collect();
    groups.extend((!rest.is_empty()).then_some((Owner::Others, rest)));
    groups.into_iter().map(|(owner, processes)| Usage::of(owner, &processes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_groups_of_slurm_and_the_container_runtimes() {
        let id = "3f1a9c0d2b7e".repeat(6)[..64].to_owned();
        let container = Some("container 3f1a9c0d2b7e");
        for (cgroups, label) in [
            ("5:cpu:/\n4:memory:/slurm/uid_1000/job_4711/step_0/task_0".into(), Some("slurm 4711")),
            ("0::/system.slice/slurmstepd.scope/job_4711/step_batch/user/task_0".into(), Some("slurm 4711")),
            (format!("4:memory:/docker/{id}"), container),
            (format!("0::/system.slice/docker-{id}.scope"), container),
            (format!("0::/user.slice/libpod-{id}.scope/container"), container),
            ("0::/lxc.payload.trainer/init.scope".into(), Some("container trainer")),
            ("0::/user.slice/job_7/session-3.scope".into(), None),
        ] {
            assert_eq!(Job::from_cgroups(&cgroups).label().as_deref(), label, "{cgroups}");
        }
    }

    #[test]
    fn reads_a_pod_under_either_cgroup_driver() {
        let (uid, id) = ("0a1b2c3d-1111-2222-3333-444455556666", "ab".repeat(32));
        let slice = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        for path in
            [format!("0::/kubepods/burstable/pod{uid}/{id}"), format!("0::/kubepods.slice/{slice}/crio-{id}.scope")]
        {
            let expected = Job { slurm_job: None, container: Some("ab".repeat(6)), pod: Some(uid.into()) };
            assert_eq!(Job::from_cgroups(&path), expected);
        }
    }
}
