//! Checks the hook's sums against NVML, on a thread of its own, as NVML can block on a sick GPU.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use vramscope_shm::proc::Identity;
use vramscope_shm::{MAX_GPUS, Share};
use vramscope_system::nvml::{Gpu, Nvml};
use vramscope_trace::{NvmlCheck, Process};

use super::host;
use crate::recording::shared::SharedMemory;

/// How long the report waits for NVML, which takes seconds to start on a GPU that is not kept awake.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
pub struct Card {
    pub number: Option<u32>,
    pub name: Option<String>,
    pub total_bytes: Option<u64>,
}

#[derive(Default)]
struct State {
    rounds: u64,
    has_stopped: bool,
    driver_version: Option<String>,
    cards: HashMap<String, Card>,
    /// The processes to check, with their books.
    watched: HashMap<Identity, Option<usize>>,
    /// By process and the job's GPU index.
    comparisons: BTreeMap<(u64, usize), Comparison>,
    /// The GPU on which a process failed, and what was free on it just afterwards.
    free_after_failure: HashMap<Identity, (usize, Option<u64>)>,
}

#[derive(Default)]
struct Comparison {
    last: Option<(u64, u64)>,
    /// The hook's figure that `check`'s difference goes with.
    ours: u64,
    check: Option<NvmlCheck>,
}

impl Comparison {
    /// A difference counts only when it is seen twice running, as NVML can be a moment ahead or behind.
    fn add(&mut self, ours: u64, theirs: u64) {
        let is_repeat = self.last.replace((ours, theirs)) == Some((ours, theirs));
        if ours == theirs || ours == 0 || is_repeat {
            let difference = theirs as i64 - ours as i64;
            let check = self.check.get_or_insert(NvmlCheck { highest_bytes: 0, difference_bytes: difference });
            check.highest_bytes = check.highest_bytes.max(theirs);
            if ours > self.ours || (ours == self.ours && difference.abs() < check.difference_bytes.abs()) {
                (self.ours, check.difference_bytes) = (ours, difference);
            }
        }
    }
}

pub struct Watch {
    shared: Arc<SharedMemory>,
    state: Arc<Mutex<State>>,
    is_started: bool,
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Watch {
    pub fn new(shared: Arc<SharedMemory>) -> Self {
        Self { shared, state: Arc::default(), is_started: false }
    }

    /// NVML is loaded only once a process uses a GPU.
    pub fn watch(&mut self, process: Identity, book: Option<usize>) {
        lock(&self.state).watched.insert(process, book);
        if !std::mem::replace(&mut self.is_started, true) {
            let (shared, state) = (Arc::clone(&self.shared), Arc::downgrade(&self.state));
            let started = thread::Builder::new().name("nvml".into()).spawn(move || {
                keep_checking(&shared, &state);
                state.upgrade().inspect(|state| lock(state).has_stopped = true);
            });
            lock(&self.state).has_stopped |= started.is_err();
        }
    }

    pub fn forget(&self, process: Identity) {
        let mut state = lock(&self.state);
        state.watched.remove(&process);
        state.comparisons.retain(|&(owner, _), _| owner != process.0);
    }

    pub fn ask_free_memory(&self, process: Identity, gpu: usize) {
        lock(&self.state).free_after_failure.insert(process, (gpu % MAX_GPUS, None));
    }

    pub fn add_free_memory(&self, identity: Identity, process: &mut Process) {
        if let Some(failure) = &mut process.last_failure {
            failure.free_bytes = failure.free_bytes.or_else(|| lock(&self.state).free_after_failure.get(&identity)?.1);
        }
    }

    /// Waits for the cards' names, and for any question about free memory to be answered.
    pub fn wait_until_started(&self) {
        let (began, rounds) = (Instant::now(), lock(&self.state).rounds);
        let is_ready = |state: &State| {
            let has_answered =
                state.rounds >= rounds + 2 || state.free_after_failure.values().all(|(_, free)| free.is_some());
            state.has_stopped || (state.rounds > 0 && has_answered)
        };
        while self.is_started && began.elapsed() < PATIENCE && !is_ready(&lock(&self.state)) {
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn checks(&self, process: Identity) -> Vec<(usize, NvmlCheck)> {
        let state = lock(&self.state);
        let own = state.comparisons.range((process.0, 0)..=(process.0, MAX_GPUS));
        own.filter_map(|(&(_, gpu), comparison)| Some((gpu, comparison.check?))).collect()
    }

    pub fn card(&self, uuid: &str) -> Option<Card> {
        lock(&self.state).cards.get(uuid).cloned()
    }

    pub fn driver_version(&self) -> Option<String> {
        lock(&self.state).driver_version.clone()
    }
}

fn keep_checking(shared: &SharedMemory, state: &Weak<Mutex<State>>) -> Option<()> {
    let nvml = Nvml::open().ok()?;
    let gpus = nvml.gpus().ok()?;
    let card = |gpu: &Gpu| {
        let total_bytes = gpu.memory().ok().map(|memory| memory.usable_bytes());
        Some((gpu.uuid.clone()?, Card { number: Some(gpu.index), name: gpu.name.clone(), total_bytes }))
    };
    let cards = gpus.iter().filter_map(card).collect();
    state.upgrade().map(|state| {
        let mut state = lock(&state);
        (state.cards, state.driver_version) = (cards, nvml.driver_version().map(String::from));
    })?;
    loop {
        let (began, state) = (Instant::now(), state.upgrade()?);
        gpus.iter().for_each(|gpu| _ = check_gpu(shared, &state, gpu));
        lock(&state).rounds += 1;
        drop(state);
        let pause = Duration::from_millis((shared.elapsed_ms() / 100).clamp(20, 500));
        thread::sleep(pause.max(50 * began.elapsed()).min(Duration::from_secs(1)));
    }
}

/// The hook's figure, with a count that differs afterwards if it may have changed. `None` while it is changing.
fn steady_figure(share: &Share, gpu: Option<usize>) -> Option<(u64, u64)> {
    let requests = share.requests_ended.get();
    let held = gpu.map_or(0, |gpu| share.held_bytes[gpu].get());
    (share.requests_begun.get() == requests).then_some((held, requests))
}

fn check_gpu(shared: &SharedMemory, state: &Mutex<State>, gpu: &Gpu) -> Option<()> {
    let (job, uuid) = (shared.job(), gpu.uuid.as_deref()?);
    let known_index = job.gpus.iter().position(|seen| seen.uuid() == uuid);
    let watched = lock(state).watched.clone();
    // Asking about a GPU that the job does not use is of no use, unless a process is out of the hook's sight.
    if known_index.is_none() && watched.values().all(Option::is_some) {
        return None;
    }
    let is_asked = |(index, free): &(usize, Option<u64>)| Some(*index) == known_index && free.is_none();
    if lock(state).free_after_failure.values().any(is_asked) {
        let free_bytes = gpu.memory().ok().map(|memory| memory.free_bytes);
        lock(state)
            .free_after_failure
            .values_mut()
            .filter(|asked| is_asked(asked))
            .for_each(|asked| asked.1 = free_bytes);
    }
    let ours = |book: Option<usize>| book.map_or(Some((0, 0)), |book| steady_figure(&job.shares[book], known_index));
    let before: Vec<_> = watched.iter().filter_map(|(&process, &book)| Some((process, book, ours(book)?))).collect();
    let listed = gpu.processes().ok()?;
    for (process, book, figure) in before {
        let by_pid = listed
            .iter()
            .find(|entry| entry.pid == process.pid())
            .and_then(|entry| entry.bytes)
            .filter(|&bytes| bytes > 0);
        // In a container NVML's pids may be the host's. An entry of exactly our size is then taken as agreement.
        let by_size = listed.iter().find_map(|entry| entry.bytes.filter(|&bytes| bytes == figure.0 && bytes > 0));
        // A dying process loses its GPU memory with no request, but only after it has lost its own.
        let is_steady = ours(book) == Some(figure) && host::sizes(process.pid()).is_some();
        if let Some(theirs) = by_size.or(by_pid).filter(|_| is_steady) {
            let index = known_index.or_else(|| job.gpu_index(vramscope_shm::parse_uuid(uuid)?))?;
            let mut state = lock(state);
            if state.watched.contains_key(&process) {
                state.comparisons.entry((process.0, index)).or_default().add(figure.0, theirs);
            }
        }
    }
    Some(())
}
