//! `dlsym`, through which the CUDA runtime and most libraries reach the driver, and `dlclose`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;

use super::Next;
use crate::arch::export_trampoline;
use crate::cuda::entry_points::EntryPoint;
use crate::{linker, process, sys};

pub(super) static DLCLOSE: Next = Next::new(c"dlclose");

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(library: *mut c_void) -> c_int {
    let Some(next) = DLCLOSE.find() else { return -1 };
    linker::CLOSES.fetch_add(1, SeqCst);
    // SAFETY: it is libc's `dlclose`, with the program's own argument.
    let result =
        unsafe { std::mem::transmute::<usize, unsafe extern "C-unwind" fn(*mut c_void) -> c_int>(next)(library) };
    linker::CLOSES.fetch_add(1, SeqCst);
    result
}

export_trampoline!(dlsym => choose);

/// `RTLD_NEXT` and `RTLD_DEFAULT` depend on who calls, so they go to libc by a jump whenever they can.
unsafe extern "C" fn choose(library: *mut c_void, name: *const c_char) -> linker::Dlsym {
    // SAFETY: `dlsym` takes a C string.
    let (real, name) = (linker::real_dlsym(), unsafe { CStr::from_ptr(name) });
    sys::keeping_errno(|| {
        let is_pseudo_handle = library == libc::RTLD_DEFAULT || library == libc::RTLD_NEXT;
        match EntryPoint::named(name) {
            Some(_) if !is_pseudo_handle => look_up_in_library,
            Some(point) if point.next().is_none() && linker::first_symbol(name).is_some_and(linker::is_ours) => {
                find_nothing
            }
            _ => real,
        }
    })
}

/// A program that asks whether CUDA is loaded must not mistake the hook's exports for it.
unsafe extern "C" fn find_nothing(_: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: it is the program's own lookup, from here on. That sets `dlerror` as the program expects.
    let nothing = unsafe { linker::real_dlsym()(libc::RTLD_NEXT, name) };
    // Keeps the call above from becoming a jump, which would search from the program instead.
    std::hint::black_box(nothing)
}

unsafe extern "C" fn look_up_in_library(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: these are the program's own arguments.
    let (found, point) = unsafe { (linker::real_dlsym()(library, name), EntryPoint::named(CStr::from_ptr(name))) };
    let Some(point) = point.filter(|_| !found.is_null()) else { return found };
    sys::keeping_errno(|| match linker::is_ours(found.addr()) {
        // SAFETY: as above.
        true if point.next().is_none() => unsafe { find_nothing(library, name) },
        false if process::job().is_some() => point.stand_in_for(found.addr()) as *mut c_void,
        _ => found,
    })
}
