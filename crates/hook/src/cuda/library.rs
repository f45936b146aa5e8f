//! Finds the driver's libraries, once the program has loaded them. The hook never loads one itself.

use std::ffi::CStr;

use crate::linker::{self, Cached};

pub struct Library {
    soname: &'static CStr,
    handle: Cached,
}

pub static CUDA: Library = Library { soname: c"libcuda.so.1", handle: Cached::new() };
pub static NVML: Library = Library { soname: c"libnvidia-ml.so.1", handle: Cached::new() };

impl Library {
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        linker::symbol_in(self.handle.get_or(|| linker::loaded_library(self.soname))?, name)
    }

    /// Takes the module that holds `address` for the library if its name fits, by whatever path it was loaded.
    pub fn recognise(&self, address: usize) {
        let stem = self.soname.to_bytes().strip_suffix(b".1").unwrap_or_default();
        self.handle.get_or(|| {
            let path = linker::module_of(address).filter(|path| linker::file_name(path.to_bytes()).starts_with(stem));
            linker::loaded_library(self.soname).or_else(|| linker::loaded_library(path?))
        });
    }
}
