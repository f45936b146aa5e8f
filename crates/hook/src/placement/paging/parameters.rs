//! Finds the words in a launch's parameters that may be pointers.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use vramscope_model::work::{Kernel, Parameters};

use super::state;
use crate::driver::api;
use crate::job::lock::StateLock;

/// The keys of a launch's `extra` list.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;
/// No kernel has more bytes of parameters.
const MOST_BYTES: usize = 32 << 10;
/// No device address is lower, and most counts and sizes are.
const LOWEST_ADDRESS: u64 = 1 << 32;
/// Most launches have fewer words that high, so their list never has to grow.
const USUAL_WORDS: usize = 64;

/// The size of each parameter of each kernel.
static SIZES: StateLock<FxHashMap<Kernel, Arc<[usize]>>> = StateLock::new(|| Some(FxHashMap::default()));

#[derive(Default)]
pub struct Words {
    pub values: Vec<u64>,
    /// A kernel's first launch may load its code, so its time says little.
    pub is_first_launch: bool,
}

/// # Safety
/// `parameters` must be those of a launch of `kernel` that the program is making.
pub(super) unsafe fn read(kernel: Kernel, parameters: Parameters) -> Words {
    let known = SIZES.with(|sizes| sizes.get(&kernel).cloned()).flatten();
    let mut words = Words { values: Vec::with_capacity(USUAL_WORDS), is_first_launch: known.is_none() };
    let sizes = known.unwrap_or_else(|| ask_driver(kernel));

    let pointers = parameters.pointers as *const *const u8;
    if !pointers.is_null() {
        for (index, &size) in sizes.iter().enumerate() {
            // SAFETY: the driver is about to read as many parameters, of the same sizes.
            unsafe { scan(*pointers.add(index), size, &mut words.values) };
        }
    } else if !sizes.is_empty() {
        // SAFETY: the driver is about to read the same list, and the buffer that it names.
        unsafe { scan_extra(parameters.extra as *const usize, &mut words.values) };
    }
    words
}

/// It can load the kernel's code, which may wait for the GPU. So it is not done under the pager's lock.
fn ask_driver(kernel: Kernel) -> Arc<[usize]> {
    let sizes: Arc<[usize]> = (0..MOST_BYTES).map_while(|index| api::parameter_size(kernel, index)).collect();
    SIZES.with(|known| known.insert(kernel, sizes.clone()));
    sizes
}

/// # Safety
/// `entry` must be null, or a list as `cuLaunchKernel` takes it.
unsafe fn scan_extra(mut entry: *const usize, values: &mut Vec<u64>) {
    let (mut buffer, mut size) = (std::ptr::null(), 0);
    // SAFETY: by the caller's promise, each key but the last has a value.
    unsafe {
        while !entry.is_null() && *entry != END {
            match *entry {
                BUFFER_POINTER => buffer = *entry.add(1) as *const u8,
                BUFFER_SIZE => size = (*entry.add(1) as *const usize).as_ref().copied().unwrap_or(0),
                _ => return,
            }
            entry = entry.add(2);
        }
        scan(buffer, size.min(MOST_BYTES), values);
    }
}

/// A word at any address. A volatile read takes it in one load, where it would take a `[u8; 8]` byte by byte.
#[repr(C, packed)]
#[derive(Clone, Copy)]
struct UnalignedWord(u64);

/// # Safety
/// `start` must be null, or readable for `size` bytes.
unsafe fn scan(start: *const u8, size: usize, values: &mut Vec<u64>) {
    if start.is_null() {
        return;
    }
    for index in 0..size / size_of::<u64>() {
        // SAFETY: it is within `size`. The read is volatile, since a structure's padding may never have been written.
        let UnalignedWord(value) = unsafe { start.cast::<UnalignedWord>().add(index).read_volatile() };
        if value >= LOWEST_ADDRESS {
            values.push(value);
        }
    }
}

/// Call this before code is unloaded. A handle can then come to mean another kernel, with fewer parameters to read.
pub fn forget_kernels() {
    if state::is_on() {
        SIZES.with(|sizes| sizes.clear());
    }
}

pub(super) fn after_fork_in_child() {
    SIZES.after_fork_in_child();
}
