//! Questions for the dynamic linker. Lookups take its main lock, so none is made from inside a driver call.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sys;

/// An address that is looked up until it is found, and then kept.
pub struct Cached(AtomicUsize);

impl Cached {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline]
    pub fn get(&self) -> Option<usize> {
        Some(self.0.load(Relaxed)).filter(|&address| address != 0)
    }

    #[inline]
    pub fn get_or(&self, find: impl FnOnce() -> Option<usize>) -> Option<usize> {
        self.get().or_else(|| find().inspect(|&address| self.0.store(address, Relaxed)))
    }
}

pub type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

pub fn real_dlsym() -> Dlsym {
    static DLSYM: Cached = Cached::new();
    // SAFETY: the names are C strings.
    let find =
        || Some(unsafe { libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), crate::arch::GLIBC_BASE.as_ptr()) }.addr());
    // SAFETY: every glibc has this version of `dlsym`, with this signature.
    unsafe { std::mem::transmute::<usize, Dlsym>(DLSYM.get_or(find).unwrap_or_default()) }
}

/// Our failures must not show in the program's `dlerror`.
fn found(address: *mut c_void) -> Option<usize> {
    if address.is_null() {
        // SAFETY: it has no preconditions.
        unsafe { libc::dlerror() };
    }
    Some(address.addr()).filter(|&address| address != 0)
}

#[inline(never)]
pub fn symbol_in(library: usize, name: &CStr) -> Option<usize> {
    // SAFETY: `library` is a handle that is never closed, or a pseudo-handle.
    found(unsafe { real_dlsym()(library as *mut c_void, name.as_ptr()) })
}

pub fn first_symbol(name: &CStr) -> Option<usize> {
    symbol_in(libc::RTLD_DEFAULT.addr(), name)
}

/// The definition that the hook's own hides.
pub fn next_symbol(name: &CStr) -> Option<usize> {
    symbol_in(libc::RTLD_NEXT.addr(), name)
}

/// A lasting handle on a library, if the program has loaded it.
pub fn loaded_library(name: &CStr) -> Option<usize> {
    // SAFETY: with `RTLD_NOLOAD` no code is loaded or run.
    found(unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
}

/// A definition other than the hook's, in any library, even one that was loaded privately.
pub fn symbol_anywhere(name: &CStr) -> Option<usize> {
    let mut paths = Vec::new();
    each_loaded(|info| {
        // SAFETY: the linker's entry has a C string for a name.
        paths.push(unsafe { CStr::from_ptr(info.dlpi_name) }.to_owned());
        true
    });
    paths.iter().find_map(|path| {
        let library = loaded_library(path)?;
        let symbol = symbol_in(library, name).filter(|&address| !is_ours(address));
        if symbol.is_none() {
            // SAFETY: this gives back only the reference that was just taken.
            unsafe { libc::dlclose(library as *mut c_void) };
        }
        symbol
    })
}

/// Raised around each `dlclose`.
pub static CLOSES: AtomicUsize = AtomicUsize::new(0);

/// glibc leaves the lock on its list of modules locked in a child, if any thread held it at `fork`.
static LISTING: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

pub fn before_fork() {
    FORKING.fetch_add(1, SeqCst);
    sys::wait_briefly(|| LISTING.load(SeqCst) == 0);
}

pub fn after_fork_in_parent() {
    let _ = FORKING.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
}

pub fn after_fork_in_child() {
    FORKING.store(0, SeqCst);
    LISTING.store(0, SeqCst);
}

/// Visits the loaded modules for as long as `visit` returns true.
pub fn each_loaded<F: FnMut(&libc::dl_phdr_info) -> bool>(mut visit: F) {
    unsafe extern "C" fn relay<F: FnMut(&libc::dl_phdr_info) -> bool>(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the linker passes a valid entry, and the pointer that was given to it below.
        c_int::from(!unsafe { (*visit.cast::<F>())(&*info) })
    }
    let may_start = || {
        LISTING.fetch_add(1, SeqCst);
        let is_clear = FORKING.load(SeqCst) == 0;
        LISTING.fetch_sub(usize::from(!is_clear), SeqCst);
        is_clear
    };
    if !sys::wait_briefly(may_start) {
        // Another library's fork handler must be waiting for this thread.
        LISTING.fetch_add(1, SeqCst);
        FORKING.store(0, SeqCst);
    }
    // SAFETY: `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(relay::<F>), (&raw mut visit).cast()) };
    LISTING.fetch_sub(1, SeqCst);
}

/// The path of the module that holds an address.
pub fn module_of(address: usize) -> Option<&'static CStr> {
    // SAFETY: all zeros is a valid `Dl_info`. The name lasts while the module is loaded, which outlasts our use of it.
    unsafe {
        let mut info = std::mem::zeroed::<libc::Dl_info>();
        (libc::dladdr(address as *const c_void, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))
    }
}

pub fn is_ours(address: usize) -> bool {
    module_of(address) == module_of(is_ours as *const () as usize)
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}
