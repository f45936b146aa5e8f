//! The job that is planned for.

use serde::Serialize;

use super::context;
use super::data::Item;
use super::recorded::Recorded;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Workload {
    /// What one process holds on one GPU.
    pub items: Vec<Item>,
    /// Each GPU has this many processes of its own. With `None`, one process drives all the GPUs.
    pub processes_per_gpu: Option<u64>,
    /// The stack of each GPU thread.
    pub stack_bytes: u64,
    /// Page-locked host memory of each process.
    pub pinned_bytes: u64,
    /// Ordinary host memory of each process.
    pub host_bytes: u64,
    /// What a trace says of everything but `items`.
    pub recorded: Option<Recorded>,
}

impl Workload {
    pub fn new(items: Vec<Item>) -> Self {
        Self {
            items,
            processes_per_gpu: None,
            stack_bytes: context::DEFAULT_STACK,
            pinned_bytes: 0,
            host_bytes: 0,
            recorded: None,
        }
    }

    /// How many times each GPU holds `items`.
    pub(super) fn copies(&self) -> u64 {
        self.processes_per_gpu.unwrap_or(1)
    }

    pub(super) fn item_bytes(&self) -> u64 {
        self.items.iter().map(Item::bytes).sum()
    }

    pub(super) fn with_items(&self, items: Vec<Item>) -> Self {
        Self { items, ..self.clone() }
    }
}
