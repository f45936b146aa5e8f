//! What on a machine will stop a CUDA job, and the fix for each thing.

mod driver;
pub mod facts;
mod gpus;
mod linux;
#[cfg(test)]
mod tests;
mod visible;
mod windows;

use serde::Serialize;

use super::readings::{CgroupMemory, GpuId, HostMemory};
use facts::{Disk, Facts, Platform};
pub use windows::CommitBudget;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Stops any CUDA job.
    Problem,
    /// Stops some jobs.
    Warning,
    Unknown,
    /// Stops nothing, but is worth knowing.
    Note,
    Ok,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub id: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    pub status: Status,
    pub message: String,
    pub fix: Option<String>,
}

/// The outcome of a check, before it has its name.
struct Outcome {
    status: Status,
    message: String,
    fix: Option<String>,
}

impl Status {
    fn because(self, message: impl Into<String>) -> Outcome {
        Outcome { status: self, message: message.into(), fix: None }
    }
}

impl Outcome {
    fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, id: &'static str, title: &'static str, outcomes: impl IntoIterator<Item = Outcome>) {
        self.0.extend(outcomes.into_iter().map(|Outcome { status, message, fix }| Check {
            id,
            title,
            status,
            message,
            fix,
        }));
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct GpuMemory {
    #[serde(flatten)]
    pub id: GpuId,
    pub uuid: Option<String>,
    pub name: Option<String>,
    pub shares_host_memory: bool,
    pub usable_bytes: Option<u64>,
    pub free_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// Whether no check found a problem.
    pub ok: bool,
    pub problem_count: usize,
    pub warning_count: usize,
    pub gpu_memory: Vec<GpuMemory>,
    pub ram: Option<HostMemory>,
    pub cgroup: Option<CgroupMemory>,
    pub disk: Option<Disk>,
    /// Windows only.
    pub commit: Option<CommitBudget>,
    pub checks: Vec<Check>,
}

impl Diagnosis {
    pub fn new(facts: &Facts) -> Self {
        let mut checks = Checks::default();
        let visible = visible::select(facts);
        driver::check(facts, &mut checks);
        checks.add("visible_devices", "visible GPUs", [visible.outcome]);
        gpus::check(facts, &visible.gpus, &mut checks);
        let (cgroup, commit) = match &facts.platform {
            Platform::Linux(linux) => {
                linux::check(linux, &visible.gpus, &mut checks);
                (linux.limits.as_ref().and_then(|limits| limits.cgroup), None)
            }
            Platform::Windows(windows) => (None, windows::check(windows, facts.ram, &visible.gpus, &mut checks)),
        };
        checks.add("managed_memory", "managed memory", gpus::oversubscription(facts, &visible.gpus, cgroup));
        checks.add("exact_run", "vramscope run", [driver::exactness(facts)]);
        let count = |status| checks.0.iter().filter(|check| check.status == status).count();
        let gpu_memory = facts.gpus.iter().map(|gpu| &gpu.reading).filter(|gpu| !gpu.has_mig).map(|gpu| GpuMemory {
            id: gpu.id,
            uuid: gpu.uuid.clone(),
            name: gpu.name.clone(),
            shares_host_memory: gpu.shares_host_memory(),
            usable_bytes: gpu.memory.as_ref().ok().map(|memory| memory.usable_bytes()),
            free_bytes: gpu.memory.as_ref().ok().map(|memory| memory.free_bytes),
        });
        Self {
            ok: count(Status::Problem) == 0,
            problem_count: count(Status::Problem),
            warning_count: count(Status::Warning),
            gpu_memory: gpu_memory.collect(),
            ram: facts.ram,
            cgroup,
            disk: facts.disk.clone(),
            commit,
            checks: checks.0,
        }
    }
}

/// `GPU 0` or `GPUs 0, 1`.
fn named(ids: &[GpuId]) -> String {
    let list: Vec<String> = ids.iter().map(GpuId::to_string).collect();
    format!("GPU{} {}", if ids.len() == 1 { "" } else { "s" }, list.join(", "))
}

/// Says once, as `GPUs 0, 1: ...`, what holds for several GPUs.
fn per_gpu(gpus: &[&facts::Gpu], judge: impl Fn(&facts::Gpu) -> Option<Outcome>) -> Vec<Outcome> {
    let mut groups: Vec<(Outcome, Vec<GpuId>)> = Vec::new();
    for (outcome, id) in gpus.iter().filter_map(|gpu| Some((judge(gpu)?, gpu.reading.id))) {
        match groups.iter_mut().find(|(known, _)| known.message == outcome.message) {
            Some((_, ids)) => ids.push(id),
            None => groups.push((outcome, vec![id])),
        }
    }
    let label = |(outcome, ids): (Outcome, Vec<GpuId>)| Outcome {
        message: format!("{}: {}", named(&ids), outcome.message),
        ..outcome
    };
    groups.into_iter().map(label).collect()
}
