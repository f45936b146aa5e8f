//! Questions for the dynamic linker. They take its lock, so none is asked from inside a driver call.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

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
