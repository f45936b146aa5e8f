//! What each kernel loses when its data is in RAM, which is learned by timing it.
//!
//! The loss is counted in *passes*: how often the data could have crossed the link in the time lost. A kernel that
//! streams through an array makes about one pass, a matrix product many, and one that looks up a few rows almost none.

use std::time::Duration;

use rustc_hash::FxHashMap;
use vramscope_model::work::Kernel;

/// Until a kernel has been timed it is taken to read its data once. That is enough to keep the data on the GPU, and
/// not enough to move it there.
const ASSUMED_PASSES: f64 = 1.0;

/// No GPU reads its own memory faster. So a kernel that is quick there cannot have read much.
const FASTEST_GPU_BYTES_PER_SECOND: f64 = 8e12;

/// A kernel's work can depend on its data, so one that is left to run in RAM is timed again, at intervals that grow by
/// this factor.
const RETIMING_FACTOR: u64 = 4;

pub type ClassId = usize;

/// Launches of one kernel on data of about one size, which are taken to behave alike.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ClassKey {
    kernel: Kernel,
    bytes_log2: u32,
}

/// A request to time one launch, and to tell [`crate::Pager::timed`] how long it ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial {
    class: ClassId,
    named_bytes: u64,
    bytes_in_ram: u64,
}

#[derive(Clone, Copy)]
struct Timing {
    seconds: f64,
    named_bytes: u64,
    bytes_in_ram: u64,
}

#[derive(Default)]
struct Class {
    /// With some of its data in RAM.
    partly_in_ram: Option<Timing>,
    all_on_gpu: Option<Timing>,
    launches_in_ram: u64,
    next_trial_at: u64,
}

pub struct Kernels {
    pub link_bytes_per_second: f64,
    ids: FxHashMap<ClassKey, ClassId>,
    classes: Vec<Class>,
}

impl Kernels {
    pub fn new(link_bytes_per_second: f64) -> Self {
        Self { link_bytes_per_second, ids: FxHashMap::default(), classes: Vec::new() }
    }

    pub fn class(&mut self, kernel: Kernel, named_bytes: u64) -> ClassId {
        let key = ClassKey { kernel, bytes_log2: named_bytes.max(1).ilog2() };
        *self.ids.entry(key).or_insert_with(|| {
            self.classes.push(Class::default());
            self.classes.len() - 1
        })
    }

    pub fn has_run_in_ram(&self, class: ClassId) -> bool {
        self.classes[class].partly_in_ram.is_some()
    }

    pub fn passes(&self, class: ClassId) -> f64 {
        let Class { partly_in_ram, all_on_gpu, .. } = self.classes[class];
        let seconds_a_byte_on_gpu = all_on_gpu.map(|timing| timing.seconds / timing.named_bytes as f64);
        match (partly_in_ram, seconds_a_byte_on_gpu) {
            (None, None) => ASSUMED_PASSES,
            (None, Some(seconds_a_byte)) => ASSUMED_PASSES.min(seconds_a_byte * FASTEST_GPU_BYTES_PER_SECOND),
            (Some(slow), _) => {
                // A launch may be slow wherever its data is. Only the difference is lost.
                let seconds_lost = slow.seconds - seconds_a_byte_on_gpu.unwrap_or(0.0) * slow.named_bytes as f64;
                seconds_lost.max(0.0) * self.link_bytes_per_second / slow.bytes_in_ram as f64
            }
        }
    }

    /// What a launch is expected to lose with this much of its data in RAM.
    pub fn loss(&self, class: ClassId, bytes_in_ram: u64) -> Duration {
        self.time_on_link(self.passes(class), bytes_in_ram)
    }

    pub fn time_on_link(&self, passes: f64, bytes: u64) -> Duration {
        let seconds = passes * bytes as f64 / self.link_bytes_per_second;
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    /// Whether to time a launch that is about to run with `bytes_in_ram` of its data in RAM.
    pub fn trial(&mut self, id: ClassId, named_bytes: u64, bytes_in_ram: u64) -> Option<Trial> {
        let class = &mut self.classes[id];
        let is_due = if bytes_in_ram == 0 {
            class.all_on_gpu.is_none()
        } else {
            class.launches_in_ram += 1;
            class.launches_in_ram >= class.next_trial_at
        };
        is_due.then_some(Trial { class: id, named_bytes, bytes_in_ram })
    }

    pub fn record(&mut self, trial: Trial, took: Duration) {
        let class = &mut self.classes[trial.class];
        let Trial { named_bytes, bytes_in_ram, .. } = trial;
        let timing = Timing { seconds: took.as_secs_f64(), named_bytes, bytes_in_ram };
        if bytes_in_ram == 0 {
            class.all_on_gpu = Some(timing);
        } else {
            class.partly_in_ram = Some(timing);
            class.next_trial_at = class.launches_in_ram * RETIMING_FACTOR;
        }
    }
}
