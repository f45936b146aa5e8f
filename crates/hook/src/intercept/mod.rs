//! The functions outside CUDA that the hook stands in front of.

mod dlsym;
mod ioctl;
mod lifecycle;
mod mapping;
mod pytorch;

use std::ffi::CStr;

use crate::linker::{self, Cached};

/// The libc function that an export hides. All are found as the hook loads, because the linker's lock cannot be
/// taken after `fork` or inside `malloc`.
struct Next {
    name: &'static CStr,
    address: Cached,
}

impl Next {
    const fn new(name: &'static CStr) -> Self {
        Self { name, address: Cached::new() }
    }

    fn find(&self) -> Option<usize> {
        self.address.get_or(|| crate::sys::keeping_errno(|| linker::next_symbol(self.name)))
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    for next in
        lifecycle::NEXT.iter().copied().chain(&mapping::NEXT).chain([&ioctl::NEXT, &mapping::SYSCALL, &dlsym::DLCLOSE])
    {
        next.find();
    }
    if crate::process::job().is_some() {
        lifecycle::install_handlers();
    }
}

/// AddressSanitizer refuses to start when a preloaded library comes before its own, unless it is told that this is so.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}
