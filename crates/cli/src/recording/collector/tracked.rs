//! One process of the job, from when it is first seen until its account is closed.

use std::collections::BTreeMap;

use vramscope_analysis::maps;
use vramscope_shm::proc::{Identity, Stat};
use vramscope_shm::{Phase, Slot};
use vramscope_trace::{Coverage, HolderList, Process, Usage};

use super::history::History;
use super::holders::FrameTable;
use super::{book, host, nvml};
use crate::recording::shared::SharedMemory;

const LONGEST_COMMAND: usize = 320;

pub struct Tracked {
    identity: Identity,
    parent_pid: u32,
    first_seen_ms: u64,
    ended_ms: Option<u64>,
    pub slot: Option<usize>,
    pub uses_cuda: bool,
    /// Its present program has no hook, whatever an earlier one had.
    lacks_hook: bool,
    /// Whether its memory map shows the driver at work. Unknown while the map may be a copy of its parent's.
    shows_cuda: Option<bool>,
    command: Option<String>,
    sizes: Option<host::Sizes>,
    has_memory: bool,
    address_space: Option<maps::Breakdown>,
    history: History,
    failures_seen: u64,
}

/// A process as the trace has it, but with the job's own GPU indices and the collector's frame numbers.
#[derive(Clone)]
pub struct Account {
    pub identity: Identity,
    pub process: Process,
    pub lists: Vec<HolderList>,
}

fn command_text(raw: &str) -> String {
    raw.trim_end_matches('\0').replace('\0', " ").chars().take(LONGEST_COMMAND).collect()
}

impl Tracked {
    pub fn new(identity: Identity, parent_pid: u32, now_ms: u64) -> Self {
        Self {
            identity,
            parent_pid,
            first_seen_ms: now_ms,
            ended_ms: None,
            slot: None,
            uses_cuda: false,
            lacks_hook: false,
            shows_cuda: None,
            command: None,
            sizes: None,
            has_memory: false,
            address_space: None,
            history: History::default(),
            failures_seen: 0,
        }
    }

    pub fn pid(&self) -> u32 {
        self.identity.pid()
    }

    pub fn has_ended(&self) -> bool {
        self.ended_ms.is_some()
    }

    fn slot<'a>(&self, shared: &'a SharedMemory) -> Option<&'a Slot> {
        shared.job().slots().get(self.slot?)
    }

    /// Its pid and resident size. One that has only just appeared may be a `vfork` child in its parent's memory.
    pub fn resident(&self, now_ms: u64) -> Option<(u32, u64)> {
        let is_own = self.slot.is_some() || now_ms > self.first_seen_ms;
        self.sizes.filter(|_| is_own && self.has_memory).map(|sizes| (self.pid(), sizes.resident))
    }

    pub fn poll(&mut self, shared: &SharedMemory, now_ms: u64) {
        let is_gone = match host::read(self.pid(), "stat") {
            Ok(text) => Stat::parse(&text).is_some_and(|stat| stat.has_ended || stat.identity != self.identity),
            Err(error) => matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)),
        };
        let sizes = (!is_gone).then(|| host::sizes(self.pid())).flatten();
        self.has_memory = sizes.is_some();
        self.ended_ms = self.ended_ms.or(is_gone.then_some(now_ms));
        let Some(sizes) = sizes else { return };
        let has_changed_program = self.sizes.replace(sizes).is_some_and(|old| sizes.peak_virtual < old.peak_virtual);
        if has_changed_program {
            (self.address_space, self.shows_cuda) = (None, None);
        }
        let slot = self.slot(shared);
        if let Some(slot) = slot.filter(|slot| !slot.is(Phase::Replacing) || self.lacks_hook) {
            slot.peak_resident_bytes.raise(sizes.peak_resident);
            slot.peak_virtual_bytes.raise(sizes.peak_virtual);
        }
        // Read before the phase, which the hook changes first. A fork that could not open its book has used CUDA itself.
        let is_copy = slot.is_none_or(|slot| slot.is_fork.is_set() && !slot.is_broken.is_set());
        let is_announced = slot.is_some_and(|slot| !slot.is(Phase::Replacing));
        if !is_announced {
            self.command = host::read(self.pid(), "cmdline")
                .ok()
                .map(|raw| command_text(&String::from_utf8_lossy(&raw)))
                .filter(|text| !text.is_empty())
                .or(self.command.take());
        }
        self.lacks_hook &= !is_announced;
        let sampled = self.address_space.as_ref().map_or(0, |sample| sample.virtual_bytes);
        let is_own = is_announced && !is_copy;
        let is_undecided = if is_announced { is_own && self.shows_cuda.is_none() } else { !self.lacks_hook };
        if sizes.virtual_now > sampled + sampled / 50 || is_undecided {
            self.read_maps(shared, is_announced, is_own);
        }
    }

    fn read_maps(&mut self, shared: &SharedMemory, is_announced: bool, is_own: bool) {
        let Some(text) = host::read_memory(self.pid(), "maps", |text| !text.is_empty()) else { return };
        let text = String::from_utf8_lossy(&text);
        let Ok(sample) = maps::breakdown(&text) else { return };
        let lacks_hook = !is_announced && !text.contains(shared.name());
        if std::mem::replace(&mut self.lacks_hook, lacks_hook) != lacks_hook {
            self.shows_cuda = None;
        }
        if is_own || lacks_hook {
            self.shows_cuda = self.shows_cuda.max(Some(sample.cuda_running));
        }
        if let Some(index) =
            self.slot(shared).filter(|slot| self.lacks_hook && slot.is(Phase::Replacing)).and_then(Slot::book_index)
        {
            shared.job().shares[index].released_by.set(self.identity.0);
        }
        if self.address_space.as_ref().is_none_or(|old| sample.virtual_bytes > old.virtual_bytes) {
            self.address_space = Some(sample);
        }
    }

    pub fn sample_book(&mut self, shared: &SharedMemory, now_ms: u64, tally: &mut book::Tally, nvml: &mut nvml::Watch) {
        if let Some(index) = self.slot(shared).and_then(Slot::book_index) {
            let share = &shared.job().shares[index];
            let is_live = !self.has_ended() && share.released_by.get() != self.identity.0;
            shared.read_book(index, |book| {
                self.uses_cuda = book.saw_cuda.is_set();
                tally.add(book, is_live);
                self.history.sample(book, now_ms);
                // A process with no context cannot ask what is free.
                if book.failure_count.get() > std::mem::replace(&mut self.failures_seen, book.failure_count.get())
                    && let Some(gpu) = book.last_failure().and_then(|failure| failure.gpu.known())
                {
                    nvml.ask_free_memory(self.identity, gpu as usize - 1);
                }
            });
        }
        if self.uses_cuda || self.has_escaped() {
            nvml.watch(self.identity, self.slot(shared).and_then(Slot::book_index).filter(|_| !self.has_escaped()));
        }
    }

    /// A process that could not open its book, as after a change of user, is as far out of sight as one with no hook.
    fn has_escaped(&self) -> bool {
        self.shows_cuda == Some(true) && (!self.uses_cuda || self.lacks_hook)
    }

    pub fn account(&self, shared: &SharedMemory, frames: &mut FrameTable, nvml: &nvml::Watch) -> Account {
        let mut process = Process {
            pid: self.pid(),
            parent_pid: self.parent_pid,
            command: self.command.clone().unwrap_or_default(),
            started_ms: self.first_seen_ms,
            ended_ms: self.ended_ms,
            coverage: Coverage::Unhooked,
            ..Process::default()
        };
        process.host.peak_resident_bytes = self.sizes.map(|sizes| sizes.peak_resident);
        process.host.peak_virtual_bytes = self.sizes.map(|sizes| sizes.peak_virtual);
        let (mut lists, mut address_space) = (Vec::new(), self.address_space.clone());
        if let Some(slot) = self.slot(shared) {
            self.read_slot(slot, &mut process);
            let read = |book: &vramscope_shm::Book| {
                book::read_figures(book, &mut process);
                lists = frames.read_lists(book, &self.history);
                let own =
                    book.maps[book.maps_count.get() as usize % 2].get().and_then(|text| maps::breakdown(&text).ok());
                address_space =
                    [address_space.take(), own].into_iter().flatten().max_by_key(|sample| sample.virtual_bytes);
            };
            if slot.book_index().is_some_and(|index| shared.read_book(index, read).is_none()) {
                process.coverage = Coverage::Broken;
            }
        }
        if self.has_escaped() {
            process.coverage = Coverage::Escaped;
        }
        for (gpu, check) in nvml.checks(self.identity) {
            match process.devices.iter_mut().find(|usage| usage.gpu == gpu) {
                Some(usage) => usage.nvml = Some(check),
                None => process.devices.push(Usage { gpu, nvml: Some(check), ..Usage::default() }),
            }
        }
        // A sample that is larger than the peak was of the parent's memory, before `exec`. The map has one page extra.
        let peak = process.host.peak_virtual_bytes.unwrap_or(0);
        if let Some(sample) = address_space.filter(|sample| sample.virtual_bytes <= peak + peak / 8) {
            let parts =
                serde_json::to_value(sample.virtual_parts).and_then(serde_json::from_value::<BTreeMap<String, u64>>);
            process.host.address_space = parts.unwrap_or_default();
        }
        Account { identity: self.identity, process, lists }
    }

    fn read_slot(&self, slot: &Slot, process: &mut Process) {
        let has_exited = slot.is(Phase::Exited);
        let was_replaced = slot.is(Phase::Replacing) && (self.lacks_hook || self.has_ended());
        process.coverage = match (slot.is_broken.is_set(), was_replaced) {
            (true, _) => Coverage::Broken,
            (_, true) => Coverage::Unhooked,
            _ => Coverage::Hooked,
        };
        if !was_replaced || process.command.is_empty() {
            process.command = command_text(&slot.command.get().unwrap_or_default());
        }
        process.parent_pid = slot.parent_pid.get() as u32;
        process.started_ms = slot.started_ms.get().min(self.first_seen_ms);
        process.ended_ms = if has_exited { Some(slot.ended_ms.get()) } else { self.ended_ms };
        process.exit_code = has_exited.then(|| slot.exit_code.get() as i32);
        let host = &mut process.host;
        host.peak_resident_bytes = slot.peak_resident_bytes.known();
        host.peak_virtual_bytes = slot.peak_virtual_bytes.known();
        host.peaks_are_final = has_exited;
        host.address_limit_bytes = slot.address_limit_bytes.known();
        host.refused_virtual_bytes = slot.refused_virtual_bytes.known();
        host.peak_slimmed_bytes = slot.peak_slimmed_bytes.get();
        host.unslimmed_bytes = slot.unslimmed_bytes.get();
    }

    pub fn free(self, shared: &SharedMemory, nvml: &nvml::Watch) {
        nvml.forget(self.identity);
        if let Some(slot) = self.slot(shared) {
            slot.book_index().inspect(|&index| shared.free_book(index));
            slot.free();
        }
    }
}

impl Account {
    /// Decides which processes to keep when there are too many.
    pub fn importance(&self) -> impl Ord + use<> {
        let process = &self.process;
        let device_peak = process.devices.iter().map(|usage| book::total(&usage.at_peak)).max();
        (
            process.last_failure.is_some(),
            device_peak,
            process.coverage == Coverage::Escaped,
            process.host.peak_resident_bytes,
        )
    }

    pub fn gpus(&self) -> impl Iterator<Item = usize> {
        let failed_on = self.process.last_failure.as_ref().and_then(|failure| failure.gpu);
        self.process.devices.iter().map(|usage| usage.gpu).chain(failed_on)
    }

    /// Gives it the indices that it has in a trace.
    pub fn renumber(&mut self, process: usize, gpu_positions: &[usize]) {
        self.process.devices.iter_mut().for_each(|usage| usage.gpu = gpu_positions[usage.gpu]);
        self.process.devices.sort_by_key(|usage| usage.gpu);
        let failed_on = self.process.last_failure.iter_mut().filter_map(|failure| failure.gpu.as_mut());
        failed_on
            .chain(self.lists.iter_mut().filter_map(|list| list.gpu.as_mut()))
            .for_each(|gpu| *gpu = gpu_positions[*gpu]);
        self.lists.iter_mut().for_each(|list| list.process = process);
    }
}
