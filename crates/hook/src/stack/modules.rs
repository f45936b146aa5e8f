//! The program and libraries that are loaded now, with their unwind tables.

use std::cell::Cell;
use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use framehop::ExplicitModuleSectionInfo;
use vramscope_shm::{Record, Sites};

use crate::linker::{self, each_loaded};

pub struct Module {
    pub range: Range<u64>,
    /// What to subtract from an address to get the one in the file.
    pub bias: u64,
    /// Empty for the program itself.
    path: Vec<u8>,
    /// `.eh_frame_hdr`, and from `.eh_frame` to the end of its segment.
    tables: Option<[Range<u64>; 2]>,
    record: Cell<Option<Record>>,
}

#[derive(Default)]
pub struct Modules {
    by_address: Vec<Module>,
    /// The dynamic linker's counts of loads and unloads when the list was made.
    generation: (u64, u64),
}

impl Modules {
    /// Returns whether anything was loaded or unloaded since the last call.
    #[inline]
    pub fn refresh(&mut self) -> bool {
        let mut generation = self.generation;
        each_loaded(|info| {
            generation = (info.dlpi_adds, info.dlpi_subs);
            false
        });
        if generation == self.generation {
            return false;
        }
        self.reload();
        self.generation = generation;
        true
    }

    #[cold]
    fn reload(&mut self) {
        let mut loaded = Vec::new();
        each_loaded(|info| {
            loaded.extend(Module::read(info));
            true
        });
        for module in &loaded {
            let same = self.at(module.range.start).filter(|old| old.range == module.range && old.path == module.path);
            module.record.set(same.and_then(|old| old.record.get()));
        }
        loaded.sort_unstable_by_key(|module| module.range.start);
        self.by_address = loaded;
    }

    /// An address means the same code only while this stays the same.
    pub fn unload_count(&self) -> u64 {
        self.generation.1
    }

    pub fn at(&self, address: u64) -> Option<&Module> {
        let after = self.by_address.partition_point(|module| module.range.start <= address);
        self.by_address[..after].last().filter(|module| module.range.contains(&address))
    }

    pub fn for_unwinding(&self) -> impl Iterator<Item = framehop::Module<&'static [u8]>> {
        self.by_address.iter().filter_map(|module| {
            let [header, frames] = module.tables.clone()?;
            let in_file = |range: &Range<u64>| Some(range.start - module.bias..range.end - module.bias);
            // SAFETY: both lie in a loaded segment, and are read only while the module has a frame on this stack.
            let bytes = |range: &Range<u64>| {
                Some(unsafe {
                    std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
                })
            };
            let sections = ExplicitModuleSectionInfo {
                base_svma: module.range.start - module.bias,
                eh_frame_hdr_svma: in_file(&header),
                eh_frame_hdr: bytes(&header),
                eh_frame_svma: in_file(&frames),
                eh_frame: bytes(&frames),
                ..ExplicitModuleSectionInfo::default()
            };
            Some(framehop::Module::new(String::new(), module.range.clone(), module.range.start, sections))
        })
    }
}

impl Module {
    fn read(info: &libc::dl_phdr_info) -> Option<Self> {
        /// Version 1, with `.eh_frame` at a signed 32-bit distance: what every linker writes.
        const USUAL_HEADER: [u8; 2] = [1, 0x1b];
        // SAFETY: the linker's entry has that many headers, and a C string for a name.
        let (headers, path) = unsafe {
            (std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()), CStr::from_ptr(info.dlpi_name))
        };
        let segments = |kind: u32| {
            let of_kind = headers.iter().filter(move |header| header.p_type == kind);
            of_kind.map(|header| {
                info.dlpi_addr.wrapping_add(header.p_vaddr)
                    ..info.dlpi_addr.wrapping_add(header.p_vaddr + header.p_memsz)
            })
        };
        let segment_at = |address: u64| segments(libc::PT_LOAD).find(|segment| segment.contains(&address));
        let header = segments(libc::PT_GNU_EH_FRAME)
            .find(|header| header.end - header.start >= 8 && segment_at(header.start).is_some());
        let tables = header.and_then(|header| {
            // SAFETY: the header is loaded, and at least this long.
            let [version, encoding, _, _, distance @ ..] = unsafe { (header.start as *const [u8; 8]).read() };
            let frames = (header.start + 4).wrapping_add_signed(i32::from_ne_bytes(distance).into());
            ([version, encoding] == USUAL_HEADER).then_some([header, frames..segment_at(frames)?.end])
        });
        let range = segments(libc::PT_LOAD).next()?.start..segments(libc::PT_LOAD).next_back()?.end;
        Some(Self { range, bias: info.dlpi_addr, path: path.to_bytes().into(), tables, record: Cell::default() })
    }

    pub fn file_name(&self) -> &[u8] {
        linker::file_name(&self.path)
    }

    pub fn record(&self, sites: &Sites) -> Option<Record> {
        if self.record.get().is_none() {
            let path = Path::new(OsStr::from_bytes(if self.path.is_empty() { b"/proc/self/exe" } else { &self.path }));
            let modified = path.metadata().map_or(0, |file| (file.mtime() * 1_000_000_000 + file.mtime_nsec()) as u64);
            let path = path.canonicalize().unwrap_or_else(|_| path.into());
            self.record.set(sites.store_module(sites.store_text(path.as_os_str().as_bytes())?, modified));
        }
        self.record.get()
    }
}
