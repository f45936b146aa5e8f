//! `mmap` and its kin: to see an address-space limit refuse a mapping, and for `--slim`.
//!
//! Allocators call these, possibly before the hook has started, so nothing here may allocate or look a symbol up.

use std::ffi::{c_int, c_long};
use std::mem::transmute;

use vramscope_shm::Refuser;

use super::Next;
use crate::call::{Call, Refusal};
use crate::{process, slim, sys};

pub(super) static NEXT: [Next; 5] =
    [Next::new(c"mmap"), Next::new(c"munmap"), Next::new(c"mremap"), Next::new(c"mprotect"), Next::new(c"madvise")];
const SYSTEM_CALLS: [c_long; 5] =
    [libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_mprotect, libc::SYS_madvise];
const MMAP: usize = 0;
const MUNMAP: usize = 1;
const MREMAP: usize = 2;
const MPROTECT: usize = 3;
const MADVISE: usize = 4;

/// # Safety
/// The arguments must be the program's own, or differ only in ways that it allows.
#[inline]
unsafe fn forward(function: usize, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    // SAFETY: all five take words, and ignore those that they have no use for.
    unsafe {
        match NEXT[function].address.get() {
            Some(next) => transmute::<usize, unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> isize>(
                next,
            )(a, b, c, d, e, f),
            None => libc::syscall(SYSTEM_CALLS[function], a, b, c, d, e, f) as isize,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: usize,
    len: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: usize,
) -> isize {
    // SAFETY: the two are one function on a 64-bit system.
    unsafe { map(address, len, protection, flags, fd, offset) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    address: usize,
    len: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: usize,
) -> isize {
    // SAFETY: these are the program's own arguments.
    unsafe { map(address, len, protection, flags, fd, offset) }
}

unsafe fn map(address: usize, len: usize, protection: c_int, flags: c_int, fd: c_int, offset: usize) -> isize {
    // SAFETY: only an address that is a mere hint is ever changed.
    let forward =
        |address| unsafe { forward(MMAP, [address, len, protection as usize, flags as usize, fd as usize, offset]) };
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

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(address: usize, len: usize) -> c_int {
    // SAFETY: these are the program's own arguments.
    slim::munmap(address, len, || unsafe { forward(MUNMAP, [address, len, 0, 0, 0, 0]) } as c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(address: usize, len: usize, new_len: usize, flags: c_int, target: usize) -> isize {
    let fixed_target = (flags & libc::MREMAP_FIXED != 0).then_some(target);
    // SAFETY: these are the program's own arguments.
    slim::mremap(address, len, new_len, fixed_target, || unsafe {
        forward(MREMAP, [address, len, new_len, flags as usize, target, 0])
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprotect(address: usize, len: usize, protection: c_int) -> c_int {
    // SAFETY: these are the program's own arguments.
    slim::mprotect(address, len, || unsafe { forward(MPROTECT, [address, len, protection as usize, 0, 0, 0]) } as c_int)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn madvise(address: usize, len: usize, advice: c_int) -> c_int {
    // SAFETY: these are the program's own arguments.
    slim::madvise(address, len, || unsafe { forward(MADVISE, [address, len, advice as usize, 0, 0, 0]) } as c_int)
}
