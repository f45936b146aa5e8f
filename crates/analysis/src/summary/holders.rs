//! Who held the memory, in terms of the user's code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use vramscope_trace::{self as trace, Purpose, View};

use super::frames::{self, Frame};
use super::{Ledger, Part};

#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    pub bytes: u64,
    pub part: Part,
    /// The frame of `stack` that is most likely the user's own.
    pub frame: Option<Frame>,
    /// The library that called the driver, or else the program's file name.
    pub library: Option<String>,
    /// The bytes are that library's pool, whose contents cannot be seen.
    pub is_pool: bool,
    pub call: Option<String>,
    pub kernel: Option<String>,
    pub thread: Option<String>,
    /// Innermost first, without the driver and the CUDA runtime. Empty for bytes that no one call holds.
    pub stack: Vec<Frame>,
    /// The library frames beneath a Python `stack`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub native_stack: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LibraryTotal {
    pub library: String,
    pub bytes: u64,
}

impl Holder {
    /// Where in the user's code, in a few words.
    pub fn place(&self) -> Option<String> {
        self.frame.as_ref().map(Frame::brief)
    }

    /// Totals holders by [`Holder::place`], largest first.
    pub fn by_place<'a>(holders: impl IntoIterator<Item = &'a Self>) -> Vec<(String, u64)> {
        totals(holders.into_iter().filter_map(|holder| Some((holder.place()?, holder.bytes))))
    }
}

/// A trace's holder lists, by what they are about.
pub(super) struct Lists<'a> {
    frames: Vec<Frame>,
    lists: HashMap<(usize, Option<usize>, View), &'a [trace::Holder]>,
}

impl<'a> Lists<'a> {
    pub fn new(holders: &'a trace::Holders) -> Self {
        let lists = holders.lists.iter().map(|list| ((list.process, list.gpu, list.view), &list.holders[..]));
        Self { frames: holders.frames.iter().cloned().map(Frame::from).collect(), lists: lists.collect() }
    }

    pub fn recorded(&self, process: usize, gpu: Option<usize>, view: View) -> &'a [trace::Holder] {
        self.lists.get(&(process, gpu, view)).copied().unwrap_or_default()
    }

    /// Largest first. Stacks that differ only inside the runtime become one holder.
    pub fn holders(&self, process: usize, gpu: Option<usize>, view: View) -> Vec<Holder> {
        let mut holders: Vec<Holder> = Vec::new();
        let mut seen = HashMap::new();
        for holder in self.recorded(process, gpu, view).iter().map(|recorded| self.holder(recorded)) {
            let names = [holder.library.clone(), holder.call.clone(), holder.kernel.clone()];
            let at = *seen.entry((holder.part, names, holder.stack.clone())).or_insert(holders.len());
            match holders.get_mut(at) {
                Some(same) => same.bytes = same.bytes.saturating_add(holder.bytes),
                None => holders.push(holder),
            }
        }
        holders.sort_by_key(|holder| Reverse(holder.bytes));
        holders
    }

    pub fn holder(&self, recorded: &trace::Holder) -> Holder {
        let divided = frames::divide(recorded.stack.iter().map(|&at| self.frames[at as usize].clone()).collect());
        let from_pool_owner = divided.library.as_deref().is_some_and(|name| frames::OPAQUE_POOLS.contains(&name));
        let subject = |wanted: bool| recorded.subject.clone().filter(|_| wanted);
        Holder {
            bytes: recorded.bytes,
            part: recorded.purpose.into(),
            frame: divided.lead,
            library: divided.library,
            is_pool: from_pool_owner && recorded.purpose == Purpose::Allocation,
            call: recorded.call.clone(),
            kernel: subject(recorded.purpose != Purpose::Context).map(|name| frames::short_name(&name)),
            thread: subject(recorded.purpose == Purpose::Context),
            stack: divided.stack,
            native_stack: divided.native_stack,
        }
    }
}

/// Adds the bytes that no call holds, such as rounding, so that the holders sum to the peak.
pub(super) fn with_unheld_parts(mut holders: Vec<Holder>, ledger: &Ledger) -> Vec<Holder> {
    for (part, bytes) in ledger.largest_first() {
        let held = holders.iter().filter(|holder| holder.part == part);
        let unheld = held.fold(bytes, |left, holder| left.saturating_sub(holder.bytes));
        if unheld > 0 {
            holders.push(Holder {
                bytes: unheld,
                part,
                frame: None,
                library: None,
                is_pool: false,
                call: None,
                kernel: None,
                thread: None,
                stack: Vec::new(),
                native_stack: Vec::new(),
            });
        }
    }
    holders.sort_by_key(|holder| Reverse(holder.bytes));
    holders
}

/// Totals allocations by library. The context and the stacks serve everyone, whoever happened to cause them.
pub(super) fn by_library(holders: &[Holder]) -> Vec<LibraryTotal> {
    let allocations = holders.iter().filter(|holder| holder.part == Part::Allocations);
    let named = allocations.filter_map(|holder| Some((holder.library.clone()?, holder.bytes)));
    totals(named).into_iter().map(|(library, bytes)| LibraryTotal { library, bytes }).collect()
}

fn totals(items: impl Iterator<Item = (String, u64)>) -> Vec<(String, u64)> {
    let mut sums = BTreeMap::<String, u64>::new();
    for (name, bytes) in items {
        let sum = sums.entry(name).or_default();
        *sum = sum.saturating_add(bytes);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, bytes)| Reverse(bytes));
    sums
}
