//! Looks at the job now and then. The hook keeps the GPU's figures, so looking late costs detail in time, never bytes.

mod book;
mod history;
mod holders;
mod host;
mod nvml;
mod tracked;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use vramscope_shm::proc::{Identity, Stat};
use vramscope_shm::{Frame, MAX_GPUS};
use vramscope_trace::{Ending, Gap, Gpu, GpuPoint, HolderList, HostPoint, Job, Series, Timeline};

use super::shared::SharedMemory;
use crate::output;
use holders::FrameTable;
pub use host::name as host_name;
use tracked::{Account, Tracked};

/// The processes that a trace lists, and the frames that it keeps in the stacks of those that have ended.
const MAX_PROCESSES: usize = 2000;
const MAX_FINISHED_FRAMES: usize = 2_000_000;
/// A holder takes as much memory as this many frames of its stack.
const FRAMES_PER_HOLDER: usize = 32;
/// A worker that exits just after its parent is not worth calling the report incomplete for.
const STRAGGLER_GRACE: Duration = Duration::from_millis(500);

/// A trace whose frames have no names yet.
pub struct Snapshot {
    pub job: Job,
    pub lists: Vec<HolderList>,
    pub frames: Vec<Frame>,
    pub timeline: Timeline,
}

pub struct Collector {
    shared: Arc<SharedMemory>,
    job: Job,
    command: Option<Identity>,
    running: BTreeMap<u64, Tracked>,
    finished: Vec<Account>,
    frames: FrameTable,
    gpu_series: BTreeMap<usize, Series<GpuPoint>>,
    host_series: Series<HostPoint>,
    host: host::Watch,
    nvml: nvml::Watch,
    next_search_ms: u64,
    next_checkpoint_ms: u64,
    /// The sum of the GPUs' peaks at the last checkpoint, and its time.
    checkpointed: (u64, u64),
    told: BTreeSet<&'static str>,
}

impl Collector {
    pub fn new(shared: Arc<SharedMemory>, mut job: Job) -> Self {
        job.started_unix_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        job.machine = host::machine();
        let mut host = host::Watch::default();
        host.update_spill_allowance(shared.job());
        Self {
            nvml: nvml::Watch::new(Arc::clone(&shared)),
            shared,
            job,
            command: None,
            running: BTreeMap::new(),
            finished: Vec::new(),
            frames: FrameTable::default(),
            gpu_series: BTreeMap::new(),
            host_series: Series::default(),
            host,
            next_search_ms: 0,
            next_checkpoint_ms: 0,
            checkpointed: (0, 0),
            told: BTreeSet::new(),
        }
    }

    pub fn follow_command(&mut self, pid: u32) {
        self.command = host::stat(pid).map(|stat| self.follow(stat, 0));
    }

    fn follow(&mut self, stat: Stat, now_ms: u64) -> Identity {
        self.running.entry(stat.identity.0).or_insert_with(|| Tracked::new(stat.identity, stat.parent_pid, now_ms));
        stat.identity
    }

    /// Looks once, and returns how long to wait before the next time.
    pub fn look(&mut self) -> Duration {
        let (began, now_ms) = (Instant::now(), self.shared.elapsed_ms());
        // Processes with the hook announce themselves. The search is for the others.
        if now_ms >= self.next_search_ms {
            let parents: BTreeSet<u32> = self.running.values().map(Tracked::pid).collect();
            let children = parents.iter().flat_map(|&pid| host::children(pid)).filter(|child| !parents.contains(child));
            // One that has ended stays among the children until it is waited for, long after its account is closed.
            children
                .filter_map(host::stat)
                .filter(|stat| !stat.has_ended)
                .for_each(|stat| _ = self.follow(stat, now_ms));
            self.next_search_ms = now_ms + (200 * began.elapsed().as_millis() as u64).clamp(40, 2000);
        }
        self.running.values_mut().for_each(|process| process.poll(&self.shared, now_ms));
        // After the poll, so that a process which has ended is sure to be matched with its slot.
        for (index, slot) in self.shared.job().slots().iter().enumerate() {
            if let Some(owner) = slot.owner.known().filter(|_| slot.phase.is_set()) {
                let process = self.running.entry(owner).or_insert_with(|| Tracked::new(Identity(owner), 0, now_ms));
                if process.slot.replace(index).is_none() {
                    process.poll(&self.shared, now_ms);
                }
            }
        }
        self.sample(now_ms);
        self.retire_ended();
        let pause = Duration::from_millis((now_ms / 500).clamp(10, 100));
        pause.max(50 * began.elapsed()).min(Duration::from_millis(500))
    }

    fn sample(&mut self, now_ms: u64) {
        let job = self.shared.job();
        let mut tally = book::Tally::default();
        for process in self.running.values_mut() {
            process.sample_book(&self.shared, now_ms, &mut tally, &mut self.nvml);
        }
        for (index, gpu) in job.gpus.iter().enumerate().filter(|(_, gpu)| gpu.peak_bytes.is_set()) {
            let point = tally.gpu_point(index, now_ms, gpu.interval_bytes.take().min(gpu.peak_bytes.get()));
            self.gpu_series.entry(index).or_default().push(point);
        }
        let resident = self.running.values().filter_map(|process| process.resident(now_ms));
        if let Some(resident_bytes) = self.host.resident_bytes(&resident.collect::<Vec<_>>()) {
            let (pinned_bytes, spilled_bytes) = (tally.pinned_bytes, tally.spilled_bytes);
            self.host_series.push(HostPoint { at_ms: now_ms, resident_bytes, pinned_bytes, spilled_bytes });
        }
        self.host.update_spill_allowance(job);
        let news = [
            (
                tally.spill_is_unsupported,
                "this driver cannot back device addresses with host memory, so --spill can do nothing",
            ),
            (tally.has_spilled, "the GPU is full; spilling to RAM, which is slower"),
        ];
        news.into_iter()
            .filter(|&(is_so, news)| is_so && self.told.insert(news))
            .for_each(|(_, news)| output::notice(news));
    }

    fn retire_ended(&mut self) {
        let ended: Vec<u64> =
            self.running.iter().filter(|(_, process)| process.has_ended()).map(|(&key, _)| key).collect();
        for process in ended.iter().filter_map(|key| self.running.remove(key)) {
            self.finished.push(process.account(&self.shared, &mut self.frames, &self.nvml));
            process.free(&self.shared, &self.nvml);
        }
        if !ended.is_empty() {
            self.bound_finished();
        }
    }

    fn bound_finished(&mut self) {
        if self.finished.len() > MAX_PROCESSES + MAX_PROCESSES / 4 {
            self.finished.sort_by_key(|account| {
                std::cmp::Reverse((Some(account.identity) == self.command, account.importance()))
            });
            self.job.omitted_processes += (self.finished.len() - MAX_PROCESSES) as u64;
            self.finished.truncate(MAX_PROCESSES);
        }
        let lists = self.finished.iter().flat_map(|account| &account.lists);
        let frames = lists.clone().flat_map(|list| &list.holders).map(|holder| holder.stack.len() + FRAMES_PER_HOLDER);
        if frames.sum::<usize>() > MAX_FINISHED_FRAMES {
            let keep = lists.map(|list| list.holders.len()).max().unwrap_or(0) / 2;
            self.finished.iter_mut().flat_map(|account| &mut account.lists).for_each(|list| list.shorten(keep));
        }
    }

    /// Checkpoints get rarer as the job goes on, but a new peak is saved soon.
    pub fn is_checkpoint_due(&mut self) -> bool {
        let now_ms = self.shared.elapsed_ms();
        let peaks = self.shared.job().gpus.iter().map(|gpu| gpu.peak_bytes.get()).sum();
        let interval_ms = (now_ms / 4).clamp(250, 30_000);
        let has_news = peaks != self.checkpointed.0 && now_ms >= self.checkpointed.1 + interval_ms / 5;
        let is_due = has_news || now_ms >= self.next_checkpoint_ms;
        if is_due {
            (self.checkpointed, self.next_checkpoint_ms) = ((peaks, now_ms), now_ms + interval_ms);
        }
        is_due
    }

    pub fn finish(mut self, ending: Ending) -> Snapshot {
        let (duration_ms, began) = (self.shared.elapsed_ms(), Instant::now());
        self.look();
        while began.elapsed() < STRAGGLER_GRACE && self.running.values().any(|process| process.uses_cuda) {
            std::thread::sleep(Duration::from_millis(10));
            self.look();
        }
        if let Some(command) = self.finished.iter_mut().find(|account| Some(account.identity) == self.command) {
            command.process.exit_code = if let Ending::Exited(code) = ending { Some(code) } else { None };
        }
        self.nvml.wait_until_started();
        self.job.ending = Some(ending);
        let mut snapshot = self.snapshot();
        snapshot.job.duration_ms = duration_ms;
        snapshot
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let running = self.running.values().map(|process| process.account(&self.shared, &mut self.frames, &self.nvml));
        let mut accounts: Vec<Account> = running.chain(self.finished.iter().cloned()).collect();
        accounts.sort_by_key(|account| {
            (Some(account.identity) != self.command, account.process.started_ms, account.process.pid)
        });

        let used: BTreeSet<usize> = accounts.iter().flat_map(Account::gpus).collect();
        let mut gpus: Vec<(usize, Gpu)> = used.into_iter().map(|index| (index, self.describe_gpu(index))).collect();
        gpus.sort_by_key(|(index, gpu)| (gpu.number.is_none(), gpu.number, *index));
        let mut positions = [0; MAX_GPUS];
        gpus.iter().enumerate().for_each(|(position, &(index, _))| positions[index] = position);

        let mut job = self.job.clone();
        let mut lists = Vec::new();
        for mut account in accounts {
            account.renumber(job.processes.len(), &positions);
            self.nvml.add_free_memory(account.identity, &mut account.process);
            job.processes.push(account.process);
            lists.extend(account.lists);
        }
        let series = gpus.iter().map(|(index, _)| self.gpu_series.get(index).cloned().unwrap_or_default());
        let timeline = Timeline { gpus: series.collect(), host: self.host_series.clone() };
        job.gpus = gpus.into_iter().map(|(_, gpu)| gpu).collect();
        job.duration_ms = self.shared.elapsed_ms();
        job.machine.driver_version = self.nvml.driver_version();
        job.sampled_resident_bytes = self.host.peak_shared_bytes;
        job.gaps.extend(self.shared.job().lost_processes.known().map(Gap::ProcessesLost));
        Snapshot { frames: self.frames.extract(&mut lists), job, lists, timeline }
    }

    fn describe_gpu(&self, index: usize) -> Gpu {
        let seen = &self.shared.job().gpus[index];
        let listed = self.nvml.card(&seen.uuid()).unwrap_or_default();
        Gpu {
            uuid: seen.uuid(),
            number: listed.number,
            name: seen.name.get().or(listed.name),
            total_bytes: seen.total_bytes.known().or(listed.total_bytes),
            sm_count: seen.sm_count.known().map(|count| count as u32),
            threads_per_sm: seen.threads_per_sm.known().map(|count| count as u32),
            peak_bytes: seen.peak_bytes.get(),
            peak_ms: seen.peak_ms.get(),
        }
    }
}
