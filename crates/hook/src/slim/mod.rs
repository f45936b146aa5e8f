//! `--slim`: gives the driver addresses without mapping them, and makes every mapping call treat them as taken.

mod bookings;
mod kernel;
mod ranges;

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use kernel::{LOW_AREA, Linux, ZONE};

use crate::{process, sys};

type Bookings = bookings::Bookings<{ 32 << 10 }>;

/// A lock that knows its owner's process and thread, since a signal handler may call `mmap`, and any thread may fork.
struct Shared {
    owner: AtomicU64,
    bookings: UnsafeCell<Bookings>,
}

// SAFETY: the bookings are reached only by the lock's owner.
unsafe impl Sync for Shared {}

static SHARED: Shared = Shared { owner: AtomicU64::new(0), bookings: UnsafeCell::new(Bookings::new()) };

/// False if this thread holds it already.
fn lock() -> bool {
    let thread = u64::from(std::process::id()) << 32 | u64::from(sys::task_id());
    if SHARED.owner.load(Ordering::Relaxed) == thread {
        return false;
    }
    while !sys::wait_briefly(|| SHARED.owner.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed).is_ok())
    {
        // The hook's fork handler may not have run yet, and after a bare `clone` it never does.
        after_fork_in_child();
    }
    true
}

/// Frees the lock if a thread of the parent held it. The driver is of no use in such a child, so a change that was
/// cut short can cost it only addresses that hold nothing.
pub fn after_fork_in_child() {
    let (owner, pid) = (SHARED.owner.load(Ordering::Relaxed), u64::from(std::process::id()));
    let take_over = || SHARED.owner.compare_exchange(owner, pid << 32, Ordering::Acquire, Ordering::Relaxed).is_ok();
    if owner != 0 && owner >> 32 != pid && take_over() {
        // SAFETY: this thread has just taken the lock.
        unsafe { (*SHARED.bookings.get()).repair() };
        unlock();
    }
}

fn unlock() {
    SHARED.owner.store(0, Ordering::Release);
}

#[inline]
pub fn is_on() -> bool {
    process::job_if_attached().is_some_and(|job| job.slim.is_set())
}

fn with_bookings<T>(work: impl FnOnce(&mut Bookings) -> T) -> Option<T> {
    lock().then(|| {
        // SAFETY: this thread has just taken the lock.
        let bookings = unsafe { &mut *SHARED.bookings.get() };
        let result = work(bookings);
        if let Some(slot) = process::slot() {
            slot.peak_slimmed_bytes.raise(bookings.saved_bytes() as u64);
        }
        unlock();
        result
    })
}

/// The pages of a call, unless its arguments are ones that the kernel will reject.
fn pages(address: usize, len: usize) -> Option<Range<usize>> {
    let end = address.checked_add(len.checked_next_multiple_of(sys::page_size())?)?;
    (address.is_multiple_of(sys::page_size()) && len > 0 && end < 1 << 60).then_some(address..end)
}

/// The pages of a call that might touch a booking. Nearly all calls lie elsewhere, and take no lock.
#[inline]
fn near_bookings(address: usize, len: usize) -> Option<Range<usize>> {
    let range = is_on().then(|| pages(address, len)).flatten()?;
    [LOW_AREA, ZONE].iter().any(|area| range.start < area.end && area.start < range.end).then_some(range)
}

fn fail<T: From<i8>>(error: c_int) -> T {
    sys::set_errno(error);
    T::from(-1)
}

/// `forward` makes the real call at the address given.
pub fn mmap(address: usize, len: usize, flags: c_int, is_drivers: bool, forward: impl Fn(usize) -> isize) -> isize {
    let is_fixed = flags & libc::MAP_FIXED != 0;
    if is_drivers && let Some(start) = sys::keeping_errno(|| book(address, len, is_fixed)) {
        return start as isize;
    }
    let page = sys::page_size();
    // The kernel rounds a hint, down or up by its version.
    let near = match is_fixed || flags & libc::MAP_FIXED_NOREPLACE != 0 {
        true => near_bookings(address, len),
        false => near_bookings(address / page * page, len.saturating_add(address % page)).filter(|_| address != 0),
    };
    let guarded = near.and_then(|range| {
        with_bookings(|bookings| match bookings.overlaps(&range) {
            false => forward(address),
            true if flags & libc::MAP_FIXED_NOREPLACE != 0 => fail(libc::EEXIST),
            true if !is_fixed => forward(0),
            true if bookings.fill(&mut Linux, &range) => forward(address),
            true => fail(libc::ENOMEM),
        })
    });
    let mapped = guarded.unwrap_or_else(|| forward(address));
    // The kernel itself comes near a booking only when terabytes are mapped, or for a request of that size.
    let chosen = near_bookings(mapped as usize, len).filter(|_| mapped as usize != address);
    if let Some(range) = chosen.filter(|range| with_bookings(|bookings| bookings.overlaps(range)) == Some(true)) {
        bookings::Kernel::unmap(&mut Linux, &range);
        return fail(libc::ENOMEM);
    }
    mapped
}

fn book(address: usize, len: usize, is_fixed: bool) -> Option<usize> {
    let range = pages(address, len)?;
    let booked = with_bookings(|bookings| match is_fixed {
        true => bookings.hollow_out(&mut Linux, &range).then_some(address),
        false => bookings.book(&mut Linux, Some(address).filter(|&hint| hint != 0), range.len()),
    });
    if let Some(slot) = process::slot().filter(|_| booked == Some(None) && !is_fixed && len > sys::page_size()) {
        slot.unslimmed_bytes.add(len as i64);
    }
    booked.flatten()
}

#[inline]
pub fn munmap(address: usize, len: usize, forward: impl Fn() -> c_int) -> c_int {
    let guarded = near_bookings(address, len).and_then(|range| {
        with_bookings(|bookings| match bookings.overlaps(&(range.start..range.end + 1)) {
            false => forward(),
            true if bookings.release(&mut Linux, &range) => 0,
            true => fail(libc::ENOMEM),
        })
    });
    guarded.unwrap_or_else(forward)
}

#[inline]
pub fn mprotect(address: usize, len: usize, forward: impl Fn() -> c_int) -> c_int {
    let fill = |range| {
        with_bookings(|bookings| if bookings.fill(&mut Linux, &range) { forward() } else { fail(libc::ENOMEM) })
    };
    near_bookings(address, len).and_then(fill).unwrap_or_else(&forward)
}

/// Advice about addresses that hold nothing changes nothing. The kernel applies the rest, and then reports the gap.
#[inline]
pub fn madvise(address: usize, len: usize, forward: impl Fn() -> c_int) -> c_int {
    let result = forward();
    let near = || near_bookings(address, len).filter(|_| result != 0 && sys::errno() == libc::ENOMEM);
    if near().is_some_and(|range| with_bookings(|bookings| bookings.overlaps(&range)) == Some(true)) {
        0
    } else {
        result
    }
}

#[inline]
pub fn mremap(address: usize, len: usize, new_len: usize, target: Option<usize>, forward: impl Fn() -> isize) -> isize {
    // One page more, so that the mapping cannot grow into a booking, nor leave one without its guard.
    let source = near_bookings(address, len.saturating_add(sys::page_size()));
    let ranges = [source, target.and_then(|target| near_bookings(target, new_len))];
    if ranges == [None, None] {
        return forward();
    }
    let guarded =
        with_bookings(|bookings| match ranges.iter().flatten().all(|range| bookings.fill(&mut Linux, range)) {
            true => forward(),
            false => fail(libc::ENOMEM),
        });
    guarded.unwrap_or_else(forward)
}
