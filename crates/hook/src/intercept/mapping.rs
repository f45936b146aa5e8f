//! `mmap` and its kin: to see an address-space limit refuse a mapping, and for `--slim`.
//!
//! Allocators call these, possibly before the hook has started, so nothing here may allocate or look a symbol up.

use std::ffi::{c_int, c_long};

use vramscope_shm::Refuser;

use super::Next;
use crate::arch::export_trampoline;
use crate::call::{Call, Refusal};
use crate::{process, slim, sys};

const NUMBERS: [c_long; 5] =
    [libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_mprotect, libc::SYS_madvise];
pub(super) static NEXT: [Next; 5] =
    [Next::new(c"mmap"), Next::new(c"munmap"), Next::new(c"mremap"), Next::new(c"mprotect"), Next::new(c"madvise")];
pub(super) static SYSCALL: Next = Next::new(c"syscall");

/// Each takes up to six words, and ignores those that it has no use for.
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> isize;

macro_rules! export {
    ($($name:ident => $index:literal),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
            // SAFETY: these are the program's own arguments.
            unsafe { handle(NUMBERS[$index], NEXT[$index].address.get(), [a, b, c, d, e, f]) }
        }
    )*};
}

export!(mmap => 0, mmap64 => 0, munmap => 1, mremap => 2, mprotect => 3, madvise => 4);

// Some allocators and runtimes make the same calls by number.
export_trampoline!(syscall => choose);

extern "C" fn choose(number: c_long) -> usize {
    let is_watched = || NUMBERS.contains(&number) && slim::is_on();
    SYSCALL.address.get().filter(|_| !is_watched()).unwrap_or(by_number as *const () as usize)
}

unsafe extern "C" fn by_number(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
    // SAFETY: these are the program's own arguments.
    unsafe { handle(number, None, [a, b, c, d, e, f]) }
}

/// # Safety
/// The arguments must be those of the program's call, and `next` libc's function for it.
#[inline]
unsafe fn handle(number: c_long, next: Option<usize>, [address, len, c, d, e, f]: [usize; 6]) -> isize {
    // SAFETY: only an address that is a mere hint is ever changed.
    let forward_at = |address| unsafe {
        match next {
            Some(next) => std::mem::transmute::<usize, Function>(next)(address, len, c, d, e, f),
            None => sys::call(number, &[address, len, c, d, e, f]),
        }
    };
    let forward = || forward_at(address);
    match number {
        libc::SYS_mmap => map(address, len, c as c_int, d as c_int, forward_at),
        libc::SYS_mremap => slim::mremap(address, len, c, (d as c_int & libc::MREMAP_FIXED != 0).then_some(e), forward),
        libc::SYS_munmap => slim::munmap(address, len, || forward() as c_int) as isize,
        libc::SYS_mprotect => slim::mprotect(address, len, || forward() as c_int) as isize,
        libc::SYS_madvise => slim::madvise(address, len, || forward() as c_int) as isize,
        _ => forward(),
    }
}

fn map(address: usize, len: usize, protection: c_int, flags: c_int, forward: impl Fn(usize) -> isize) -> isize {
    let Some(job) = process::job_if_attached() else { return forward(address) };
    let is_placeholder = protection == libc::PROT_NONE
        && flags & !(libc::MAP_FIXED | libc::MAP_NORESERVE) == libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let is_drivers =
        is_placeholder && Call::with_current(|call| call.inspect(|call| call.eventful.set(true)).is_some());
    let mapped =
        if job.slim.is_set() { slim::mmap(address, len, flags, is_drivers, forward) } else { forward(address) };
    if mapped == -1 && sys::errno() == libc::ENOMEM && flags & libc::MAP_HUGETLB == 0 && sys::address_limit().is_some()
    {
        sys::keeping_errno(|| process::note_refused_mapping(len));
        let refusal = Refusal { by: Refuser::AddressSpace, bytes: len as u64, for_kernel_stacks: false };
        Call::with_current(|call| call.map(|call| call.refuse(refusal)));
    }
    mapped
}
