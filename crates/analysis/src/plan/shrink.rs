//! Smaller forms of a workload, found by asking the model rather than by inverting it.

use super::data::Item;
use super::machine::MAX_COUNT;
use super::workload::Workload;
use crate::size::MIB;

/// The largest number from 1 to `most` that passes a test which all smaller numbers pass too.
pub(super) fn largest(most: u64, passes: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = high - (high - low) / 2;
        if passes(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    (low > 0).then_some(low)
}

/// Changes the largest item by `change`, with the largest number up to `most` of it that fits.
fn largest_change(
    workload: &Workload,
    fits: impl Fn(&Workload) -> bool,
    most: impl Fn(&Item) -> u64,
    change: impl Fn(&mut Item, u64),
) -> Option<(usize, Vec<Item>)> {
    let index = (0..workload.items.len()).max_by_key(|&index| workload.items[index].bytes())?;
    let changed = |number| {
        let mut items = workload.items.clone();
        change(&mut items[index], number);
        items
    };
    let number = largest(most(&workload.items[index]), |number| fits(&workload.with_items(changed(number))))?;
    Some((index, changed(number)))
}

/// As many of the largest item as fit, and that item's index.
pub(super) fn fewer(workload: &Workload, fits: impl Fn(&Workload) -> bool) -> Option<(usize, Vec<Item>)> {
    largest_change(workload, fits, |item| item.count - 1, |item, count| item.count = count)
}

/// The largest item cut along its longest dimension until it fits, and its index. A square or cube stays one.
pub(super) fn smaller(workload: &Workload, fits: impl Fn(&Workload) -> bool) -> Option<(usize, Vec<Item>)> {
    let step = |item: &Item| if item.element.is_some() { 1 } else { MIB };
    let longest = |item: &Item| item.shape.iter().copied().max().unwrap_or(1);
    let cut = |item: &mut Item, steps: u64| {
        let (from, to) = (longest(item), steps * step(item));
        item.shape.iter_mut().filter(|length| **length == from).for_each(|length| *length = to);
    };
    largest_change(workload, fits, |item| (longest(item) - 1) / step(item), cut)
}

/// The widest types that fit. The widest of the items' types is narrowed first.
pub(super) fn narrower(workload: &Workload, fits: impl Fn(&Workload) -> bool) -> Option<Vec<Item>> {
    let mut items = workload.items.clone();
    loop {
        let next = |item: &Item| item.element?.narrower();
        let widest = items.iter().filter_map(next).map(|element| element.bits).max()?;
        for item in &mut items {
            item.element = next(item).filter(|element| element.bits == widest).or(item.element);
        }
        if fits(&workload.with_items(items.clone())) {
            return Some(items);
        }
    }
}

/// The fewest GPUs over which one GPU's data fits, and the largest share.
pub(super) fn split(workload: &Workload, fits: impl Fn(&Workload) -> bool) -> Option<(u64, Vec<Item>)> {
    let share = |gpus: u64| -> Vec<Item> {
        let cut = |item: &Item| {
            let mut item = item.clone();
            if item.count >= gpus {
                item.count = item.count.div_ceil(gpus);
            } else if let Some(longest) = item.shape.iter_mut().max() {
                *longest = longest.div_ceil(gpus);
            }
            item
        };
        workload.items.iter().map(cut).collect()
    };
    (2..=MAX_COUNT).map(|gpus| (gpus, share(gpus))).find(|(_, items)| fits(&workload.with_items(items.clone())))
}
