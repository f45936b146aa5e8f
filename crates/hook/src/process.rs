//! This process's place in the job: finding the shared memory, and its slot through fork, exec and exit.
//!
//! Apart from `open_book` this runs where `malloc` may not be called.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering::Relaxed};

use vramscope_shm::proc::Stat;
use vramscope_shm::{BOOK_BYTES, Book, ENVIRONMENT_VARIABLE, JOB_BYTES, Job, LAYOUT, Phase, Share, Slot, book_offset};

use crate::sys::{self, File};

/// A forked child starts with its parent's peaks. It has one of its own once it has grown by this much.
const OWN_GROWTH_BYTES: u64 = 16 << 20;

struct Link {
    /// A copy of the environment variable, with a NUL for its space.
    address: [u8; 96],
    job: &'static Job,
}

static LINK: OnceLock<Option<Link>> = OnceLock::new();
static SLOT: AtomicPtr<Slot> = AtomicPtr::new(std::ptr::null_mut());
/// A `vfork` child shares this memory, and is told apart by its pid.
static SLOT_PID: AtomicU32 = AtomicU32::new(0);
static RESIDENT_AT_FORK: AtomicU64 = AtomicU64::new(0);

/// The job, or `None` if there is no collector, in which case the hook does nothing. Another library's constructor
/// may call CUDA before ours has run, so this attaches on first use.
#[inline]
pub fn job() -> Option<&'static Job> {
    LINK.get_or_init(|| sys::keeping_errno(attach)).as_ref().map(|link| link.job)
}

/// For calls that `malloc` may make, and which therefore must not start anything.
#[inline]
pub fn job_if_attached() -> Option<&'static Job> {
    Some(LINK.get()?.as_ref()?.job)
}

pub fn slot() -> Option<&'static Slot> {
    // SAFETY: it is null or points into the job's mapping, which is never removed.
    unsafe { SLOT.load(Relaxed).as_ref() }
}

fn own_slot() -> Option<&'static Slot> {
    slot().filter(|_| SLOT_PID.load(Relaxed) == std::process::id())
}

pub fn elapsed_ms(job: &Job) -> u64 {
    sys::monotonic_ms().saturating_sub(job.started_ms.get())
}

#[cold]
fn attach() -> Option<Link> {
    // SAFETY: `getenv` gives null or a C string.
    let value = unsafe { CStr::from_ptr(libc::getenv(ENVIRONMENT_VARIABLE.as_ptr()).as_ref()?) }.to_bytes();
    let mut address = [0; 96];
    address.get_mut(..value.len())?.copy_from_slice(value);
    *address.iter_mut().find(|byte| **byte == b' ')? = 0;
    let job: &Job = map_shared(&address, 0, JOB_BYTES)?;
    if job.layout.get() != LAYOUT {
        return None;
    }
    enrol(job, false);
    if let Some(index) = slot().and_then(Slot::book_index) {
        release_book_after_exec(&address, &job.shares[index], index);
    }
    Some(Link { address, job })
}

fn map_shared<T>(address: &[u8], offset: u64, len: usize) -> Option<&'static T> {
    let path = CStr::from_bytes_until_nul(address).ok()?;
    let name = CStr::from_bytes_until_nul(&address[path.count_bytes() + 1..]).ok()?;
    // The collector may be long gone, and its pid someone else's.
    if !sys::read_link(path, &mut [0; 128])?.strip_prefix(b"/memfd:")?.starts_with(name.to_bytes()) {
        return None;
    }
    let file = File::open(path, libc::O_RDWR)?;
    // SAFETY: this makes a new mapping, and `T` consists of atomic words, for which any bytes are valid.
    unsafe {
        let start = sys::map(0, len, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, file.0, offset)?;
        sys::call(libc::SYS_madvise, &[start, len, libc::MADV_DONTDUMP as usize]);
        Some(&*(start as *const T))
    }
}

fn own_stat() -> Option<Stat> {
    Stat::parse(sys::read_start(c"/proc/self/stat", &mut [0; 1024])?)
}

fn enrol(job: &'static Job, is_fork: bool) {
    SLOT.store(std::ptr::null_mut(), Relaxed);
    let Some((slot, stat)) = own_stat().and_then(|stat| Some((job.claim_slot(stat.identity)?, stat))) else {
        return job.lost_processes.add(1);
    };
    if !slot.phase.is_set() {
        slot.started_ms.set(elapsed_ms(job));
    } else if slot.is_fork.is_set() && RESIDENT_AT_FORK.load(Relaxed) == 0 {
        slot.peak_resident_bytes.set(0);
        slot.peak_virtual_bytes.set(0);
    }
    slot.is_fork.set(is_fork.into());
    slot.parent_pid.set(stat.parent_pid.into());
    slot.command.set(sys::read_start(c"/proc/self/cmdline", &mut [0; 320]).unwrap_or_default());
    slot.address_limit_bytes.set(sys::address_limit().unwrap_or(0));
    slot.phase.set(Phase::Running as u64);
    SLOT_PID.store(std::process::id(), Relaxed);
    SLOT.store(std::ptr::from_ref(slot).cast_mut(), Relaxed);
}

fn release_book_after_exec(address: &[u8], share: &Share, index: usize) {
    share.clear_figures();
    share.released_by.set(0);
    if let Some(book) = map_shared::<Book>(address, book_offset(index), BOOK_BYTES) {
        book.release_all();
        // SAFETY: the mapping was made just above, and is not used again.
        unsafe { sys::unmap(std::ptr::from_ref(book).addr(), BOOK_BYTES) };
    }
}

/// This process's book and share, and whether the book is shared. If the collector has gone or is another user's, it
/// is private, so that `--limit` and `--spill` go on working.
pub fn open_book() -> Option<(&'static Book, &'static Share, bool)> {
    let (Link { address, job }, slot) = (LINK.get()?.as_ref()?, slot()?);
    let index = slot.book_index().or_else(|| job.claim_book(vramscope_shm::proc::Identity(slot.owner.get())));
    let shared = index.and_then(|index| {
        slot.book.set(index as u64 + 1);
        map_shared(address, book_offset(index), BOOK_BYTES)
    });
    let private = || {
        mark_broken();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: this makes a new mapping, and all zeros is an empty book.
        unsafe { Some(&*(sys::map(0, BOOK_BYTES, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)? as *const Book)) }
    };
    Some((shared.or_else(private)?, &job.shares[index?], shared.is_some()))
}

pub fn mark_broken() {
    if let Some(slot) = slot() {
        slot.is_broken.set(1);
    }
}

/// Updates the host peaks, and returns the present virtual size.
pub fn read_peaks() -> Option<u64> {
    let slot = slot()?;
    let [virtual_peak, virtual_now, resident_peak] = sys::read_fields(sys::STATUS, ["VmPeak", "VmSize", "VmHWM"]);
    slot.peak_virtual_bytes.raise(virtual_peak?);
    slot.peak_resident_bytes.raise(resident_peak?);
    virtual_now
}

pub fn note_refused_mapping(len: usize) {
    let [size] = sys::read_fields(sys::STATUS, ["VmSize"]);
    let (Some(slot), Some(limit)) = (own_slot(), sys::address_limit()) else { return };
    slot.address_limit_bytes.set(limit);
    // Only the last refusal counts: programs probe with sizes that they do not need.
    slot.refused_virtual_bytes.set(size.unwrap_or(limit).saturating_add(len as u64));
}

pub fn after_fork_in_child() {
    if let Some(job) = job_if_attached() {
        let [resident] = sys::read_fields(sys::STATUS, ["VmHWM"]);
        RESIDENT_AT_FORK.store(resident.unwrap_or(0).max(1), Relaxed);
        enrol(job, true);
    }
}

pub fn before_exec() {
    let Some(slot) = own_slot() else { return };
    read_peaks();
    slot.phase.set(Phase::Replacing as u64);
    if slot.peak_resident_bytes.get() > RESIDENT_AT_FORK.load(Relaxed) + OWN_GROWTH_BYTES {
        slot.is_fork.set(0);
    }
}

pub fn before_exit(status: i32) {
    let (Some(job), Some(slot)) = (job_if_attached(), own_slot()) else { return };
    if read_peaks().is_some() {
        slot.exit_code.set(u64::from(status as u8));
        slot.ended_ms.set(elapsed_ms(job));
        slot.phase.set(Phase::Exited as u64);
    }
}
