//! The program and libraries that are loaded now, with their unwind tables.

use std::cell::Cell;
use std::ffi::{CStr, OsStr};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use framehop::ExplicitModuleSectionInfo;
use rustc_hash::FxHashMap;
use vramscope_shm::{PackedFrame, Record, Sites};

use crate::linker::{self, each_loaded};
use crate::sys;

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
    /// By path and time of change, so that a library which is loaded again keeps its record.
    records: FxHashMap<(Vec<u8>, u64), Record>,
}

impl Modules {
    /// Returns whether anything was loaded or unloaded since the last call.
    pub fn refresh(&mut self) -> bool {
        let mut generation = self.generation;
        each_loaded(|info| {
            generation = (info.dlpi_adds, info.dlpi_subs);
            false
        });
        if generation == self.generation {
            return false;
        }
        self.reload(generation.1 != self.generation.1);
        self.generation = generation;
        true
    }

    #[cold]
    fn reload(&mut self, has_unloaded: bool) {
        let mut loaded = Vec::new();
        each_loaded(|info| {
            loaded.extend(Module::read(info));
            true
        });
        for module in loaded.iter().filter(|_| !has_unloaded) {
            module.record.set(self.at(module.range.start).and_then(|old| old.record.get()));
        }
        loaded.sort_unstable_by_key(|module| module.range.start);
        self.by_address = loaded;
    }

    /// An address means the same code only while this stays the same.
    pub fn unload_count(&self) -> u64 {
        self.generation.1
    }

    pub fn at(&self, address: u64) -> Option<&Module> {
        find(&self.by_address, address)
    }

    /// The address as a frame for the collector to name.
    /// `Ok(None)` outside every module, an error if there is no room.
    pub fn pack(&mut self, address: u64, sites: &Sites) -> Result<Option<PackedFrame>, ()> {
        let Some(module) = find(&self.by_address, address) else { return Ok(None) };
        if module.record.get().is_none() {
            let file = module.file();
            let store = || sites.store_module(sites.store_text(&file.0)?, file.1);
            module.record.set(self.records.get(&file).copied().or_else(store));
            self.records.extend(module.record.get().map(|record| (file, record)));
        }
        Ok(Some(PackedFrame::native(module.record.get().ok_or(())?, address - module.bias)))
    }

    pub fn for_unwinding(&self) -> impl Iterator<Item = framehop::Module<&'static [u8]>> {
        self.by_address.iter().filter_map(|module| {
            let [header, frames] = module.tables.clone()?;
            let in_file = |range: &Range<u64>| Some(range.start - module.bias..range.end - module.bias);
            let bytes = |range: &Range<u64>| {
                let (start, len) = (range.start as *const u8, (range.end - range.start) as usize);
                // SAFETY: both lie in a loaded segment, and are read only while the module has a frame on this stack.
                Some(unsafe { std::slice::from_raw_parts(start, len) })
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

fn find(modules: &[Module], address: u64) -> Option<&Module> {
    let after = modules.partition_point(|module| module.range.start <= address);
    modules[..after].last().filter(|module| module.range.contains(&address))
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

    /// Its file's path and time of change, which is zero if the file has been replaced. The kernel is asked, as the
    /// linker's path may be relative to a folder that the program has left.
    fn file(&self) -> (Vec<u8>, u64) {
        let mut path = self.path.clone();
        sys::scan_lines::<1200>(sys::MAPS, |line| {
            if sys::mapped_range(line).is_some_and(|range| range.end as u64 <= self.range.start) {
                return ControlFlow::Continue(());
            }
            line.iter().position(|&byte| byte == b'/').inspect(|&start| path = line[start..].into());
            ControlFlow::Break(())
        });
        if let Some(old_path) = path.strip_suffix(b" (deleted)") {
            return (old_path.into(), 0);
        }
        let file = Path::new(OsStr::from_bytes(&path)).metadata();
        (path, file.map_or(0, |file| (file.mtime() * 1_000_000_000 + file.mtime_nsec()) as u64))
    }
}
