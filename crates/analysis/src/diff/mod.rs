//! What changed between two runs of a job. Nothing is matched by PID, UUID, folder or line number.

mod lines;
mod names;
mod places;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use vramscope_trace::{Gap, Trace};

use crate::summary::{self, Finding, Holder, Part, ProcessDevice, ProcessHost, SCHEMA, Summary, summarize};
use names::Names;
pub use places::{Place, Stack};

#[derive(Clone, Debug, Serialize)]
pub struct Diff {
    pub schema: u32,
    pub old: Run,
    pub new: Run,
    pub devices: Vec<Device>,
    pub host: Host,
    /// Findings of a kind and cause that the other run does not have.
    pub new_findings: Vec<Finding>,
    pub gone_findings: Vec<Finding>,
    /// Reasons why the runs may not be comparable.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub complete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Change {
    pub old_bytes: Option<u64>,
    pub new_bytes: Option<u64>,
    /// Unknown if either figure is.
    pub change_bytes: Option<i64>,
}

/// The nth GPU that each run used.
#[derive(Clone, Debug, Serialize)]
pub struct Device {
    pub index: usize,
    /// What the new run's report calls it, or else the old run's.
    pub number: Option<u32>,
    pub old_name: Option<String>,
    pub new_name: Option<String>,
    pub peak: Change,
    /// This and the fields below are summed over processes, each at its own peak.
    pub at_peak: BTreeMap<Part, Change>,
    pub tensor_peak: Change,
    pub spilled_peak: Change,
    /// These lists have only what changed, most growth first. They are unknown if a trace lost its stacks.
    pub libraries: Option<Vec<Library>>,
    pub holders: Option<Vec<Place>>,
    pub tensor_holders: Option<Vec<Place>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Library {
    pub library: String,
    #[serde(flatten)]
    pub change: Change,
}

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    pub resident_peak: Change,
    /// The largest process's.
    pub virtual_peak: Change,
    /// This and the fields below are summed over processes.
    pub pinned_peak: Change,
    pub managed_peak: Change,
    pub pinned_holders: Option<Vec<Place>>,
    pub managed_holders: Option<Vec<Place>>,
}

impl Change {
    fn new([old_bytes, new_bytes]: [Option<u64>; 2]) -> Self {
        let difference = |(old, new): (u64, u64)| (i128::from(new) - i128::from(old)).try_into().ok();
        Self { old_bytes, new_bytes, change_bytes: old_bytes.zip(new_bytes).and_then(difference) }
    }

    fn known(bytes: [u64; 2]) -> Self {
        Self::new(bytes.map(Some))
    }

    pub fn moved(&self) -> bool {
        self.change_bytes.is_some_and(|bytes| bytes != 0)
    }
}

pub fn compare(old: &Trace, new: &Trace) -> Diff {
    let summaries = [summarize(old), summarize(new)];
    let runs = summaries.each_ref();
    let stacks_lost = [old, new].iter().any(|trace| trace.job.gaps.contains(&Gap::Unreadable("holders".into())));
    let names = (!stacks_lost).then(|| Names::new(&old.holders.frames, &new.holders.frames));
    let gpu_count = old.job.gpus.len().max(new.job.gpus.len());
    let [old_run, new_run] = runs.map(|run| Run {
        command: run.command.clone(),
        exit_code: run.exit_code,
        signal: run.signal,
        complete: run.complete,
    });
    Diff {
        schema: SCHEMA,
        old: old_run,
        new: new_run,
        devices: (0..gpu_count).map(|index| device(runs, index, names.as_ref())).collect(),
        host: host(runs, names.as_ref()),
        new_findings: findings_only_in(runs[1], runs[0]),
        gone_findings: findings_only_in(runs[0], runs[1]),
        notes: notes(runs),
    }
}

fn sum(figures: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    figures.into_iter().try_fold(0_u64, |sum, bytes| Some(sum.saturating_add(bytes?)))
}

/// Sums the figures that are known, if any is.
fn sum_known(figures: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    figures.flatten().reduce(u64::saturating_add)
}

fn device(runs: [&Summary; 2], index: usize, names: Option<&Names>) -> Device {
    let usages = runs.map(|run| Vec::from_iter(run.users_of(index).into_iter().map(|(_, usage)| usage)));
    // A GPU that a run was not seen on held nothing, unless the recording has holes.
    let seen = runs.map(|run| run.complete || index < run.devices.len());
    let total = |figure: &dyn Fn(&ProcessDevice) -> Option<u64>| {
        Change::new([0, 1].map(|side| sum(usages[side].iter().map(|usage| figure(usage))).filter(|_| seen[side])))
    };
    let at_peak = BTreeMap::from(Part::ALL.map(|part| (part, total(&|usage| usage.at_peak.get(part)))));
    let names = names.filter(|_| seen == [true; 2]);
    // A context of the same size is no news, whichever line happened to create it.
    let is_news = |holder: &&Holder| match holder.part {
        Part::Allocations => at_peak[&holder.part].change_bytes.is_some(),
        part => at_peak[&part].moved() && holder.frame.is_some(),
    };
    let holders =
        usages.each_ref().map(|usages| usages.iter().flat_map(|usage| &usage.holders).filter(is_news).collect());
    let tensors = usages.each_ref().map(|usages| usages.iter().flat_map(|usage| &usage.tensor_holders).collect());
    let tensor_peak =
        Change::new(usages.each_ref().map(|usages| sum_known(usages.iter().map(|usage| usage.peak_tensor_bytes))));
    let [old_name, new_name] = runs.map(|run| run.devices.get(index).and_then(|device| device.name.clone()));
    let peak = |side: usize| runs[side].devices.get(index).map(|device| device.peak_bytes).or(seen[side].then_some(0));
    Device {
        index,
        number: runs.iter().rev().find_map(|run| run.devices.get(index)).map(|device| device.number),
        old_name,
        new_name,
        peak: Change::new([0, 1].map(peak)),
        tensor_peak,
        spilled_peak: total(&|usage| Some(usage.peak_spilled_bytes)),
        libraries: names.map(|names| libraries(&usages, names)),
        holders: names.map(|names| places::changed(holders, names)),
        tensor_holders: names
            .filter(|_| tensor_peak.change_bytes.is_some())
            .map(|names| places::changed(tensors, names)),
        at_peak,
    }
}

fn libraries(usages: &[Vec<&ProcessDevice>; 2], names: &Names) -> Vec<Library> {
    let mut totals = BTreeMap::<&str, [u64; 2]>::new();
    for (side, usages) in usages.iter().enumerate() {
        for total in usages.iter().flat_map(|usage| &usage.libraries) {
            let bytes = &mut totals.entry(names.file(&total.library)).or_default()[side];
            *bytes = bytes.saturating_add(total.bytes);
        }
    }
    let all = totals.into_iter().map(|(name, bytes)| Library { library: name.into(), change: Change::known(bytes) });
    let mut changed: Vec<Library> = all.filter(|library| library.change.moved()).collect();
    changed.sort_by_key(|library| std::cmp::Reverse(library.change.change_bytes));
    changed
}

fn host(runs: [&Summary; 2], names: Option<&Names>) -> Host {
    let hosts = || runs.map(|run| run.processes.iter().map(|process| &process.host));
    let places = |list: fn(&ProcessHost) -> &Vec<Holder>| {
        names.map(|names| places::changed(hosts().map(|hosts| hosts.flat_map(list).collect()), names))
    };
    Host {
        resident_peak: Change::new(runs.map(|run| run.host.peak_resident_bytes)),
        virtual_peak: Change::new(hosts().map(|hosts| hosts.filter_map(|host| host.peak_virtual_bytes).max())),
        pinned_peak: Change::new(hosts().map(|hosts| sum_known(hosts.map(|host| host.peak_pinned_bytes)))),
        managed_peak: Change::new(hosts().map(|hosts| sum_known(hosts.map(|host| host.peak_managed_bytes)))),
        pinned_holders: places(|host| &host.pinned_holders),
        managed_holders: places(|host| &host.managed_holders),
    }
}

fn findings_only_in(run: &Summary, other: &Summary) -> Vec<Finding> {
    let mut only = Vec::<Finding>::new();
    for finding in &run.findings {
        if !other.findings.iter().chain(&only).any(|seen| (seen.kind, seen.cause) == (finding.kind, finding.cause)) {
            only.push(finding.clone());
        }
    }
    only
}

fn notes(runs: [&Summary; 2]) -> Vec<String> {
    let mut notes = Vec::new();
    for (name, run) in ["old", "new"].into_iter().zip(runs) {
        let caveats = run.notes.iter().filter(|note| note.kind != summary::NoteKind::Remark);
        notes.extend(caveats.map(|note| format!("In the {name} run: {}", note.message)));
        if !run.succeeded() && (run.exit_code.is_some() || run.signal.is_some()) {
            notes.push(format!("The {name} run failed, so it may have stopped short of its peak."));
        }
    }
    let cards = runs.map(|run| BTreeSet::from_iter(run.devices.iter().filter_map(|device| device.name.as_deref())));
    let [old, new] = cards.map(|names| Vec::from_iter(names).join(", "));
    if old != new && !old.is_empty() && !new.is_empty() {
        notes.push(format!("The card changed from {old} to {new}. Context, code and kernel stacks vary with it."));
    }
    if let [Some(old), Some(new)] = runs.map(|run| run.driver_version.as_ref())
        && old != new
    {
        notes.push(format!("The driver changed from {old} to {new}. Context and code vary with it."));
    }
    if runs[0].options != runs[1].options {
        notes.push("The runs differ in --slim, --spill or --limit.".into());
    }
    if runs.iter().any(|run| (0..run.devices.len()).any(|index| run.users_of(index).len() > 1)) {
        notes.push(
            "Several processes used one GPU. Parts and stacks add up each process at its own peak, and so can exceed \
             the GPU's peak."
                .into(),
        );
    }
    notes
}
