//! The collector's side of the shared memory.
//!
//! It is an anonymous file that children open through `/proc`. So it needs no room in `/dev/shm`, no descriptor in the
//! program, and no cleaning up.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, fallocate, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use strum::VariantArray;
use vramscope_model::Obstacle;
use vramscope_shm::{BOOK_BYTES, Book, JOB_BYTES, Job, LAYOUT, MAX_BOOKS, book_offset};
use vramscope_trace::{Gap, Options};

use crate::hook_file;

pub struct SharedMemory {
    name: String,
    /// Absent when no hook will write here.
    file: Option<File>,
    job: MmapRaw,
}

/// The hook stamps its figures by this clock too.
fn monotonic_ms() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

/// Makes room for as many books as may be, and returns how many that is.
///
/// `ulimit -f` covers this file too, though it is sparse and on no disk. So the limit is raised to its hard value for
/// this moment. The command inherits it as it was.
fn make_room_for_books(file: &File) -> Result<u64> {
    let limit = getrlimit(Resource::Fsize);
    let largest_file = limit.maximum.unwrap_or(u64::MAX);
    let book_count = (largest_file.saturating_sub(book_offset(0)) / BOOK_BYTES as u64).min(MAX_BOOKS as u64);
    ensure!(book_count > 0, "the file-size limit (ulimit -f) is too low for shared memory");
    let _ = setrlimit(Resource::Fsize, Rlimit { current: limit.maximum, ..limit });
    let resized = file.set_len(book_offset(book_count as usize));
    let _ = setrlimit(Resource::Fsize, limit);
    resized?;
    Ok(book_count)
}

impl SharedMemory {
    pub fn create(options: Options) -> Result<Self> {
        let name = format!("vramscope-{:x}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let file = File::from(memfd_create(&name, MemfdFlags::CLOEXEC).context("cannot make shared memory")?);
        let book_count = make_room_for_books(&file)?;
        let job = MmapOptions::new().len(JOB_BYTES).map_raw(&file).context("cannot map shared memory")?;
        let shared = Self { name, file: Some(file), job };
        let job = shared.job();
        job.started_ms.set(monotonic_ms());
        job.book_count.set(book_count);
        job.least_glibc_minor.set(hook_file::least_glibc_minor());
        job.limit_bytes.set(options.limit_bytes.unwrap_or(0));
        job.slim.set(options.slim.into());
        job.spill.set(options.spill.into());
        job.layout.set(LAYOUT);
        Ok(shared)
    }

    /// Stands in for shared memory in a job that runs without the hook.
    pub fn private() -> Result<Self> {
        let shared =
            Self { name: String::new(), file: None, job: MmapOptions::new().len(JOB_BYTES).map_anon()?.into() };
        shared.job().started_ms.set(monotonic_ms());
        Ok(shared)
    }

    /// The value of the hook's environment variable.
    pub fn address(&self) -> String {
        // In a PID namespace that kept the outer `/proc`, our own pid is not the one to use there.
        let pid = std::fs::read_link("/proc/self").unwrap_or_default();
        format!("/proc/{}/fd/{} {}", pid.display(), self.file.as_ref().map_or(-1, File::as_raw_fd), self.name)
    }

    /// How the file shows in the memory map of a process that has the hook.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn job(&self) -> &Job {
        // SAFETY: the mapping is large enough, and holds atomic words, for which any bytes are valid.
        unsafe { &*self.job.as_ptr().cast() }
    }

    /// What the hooks know that they missed.
    pub fn gaps(&self) -> Vec<Gap> {
        let job = self.job();
        let mut gaps = Vec::new();
        if let Some(count) = job.lost_processes.known() {
            gaps.push(Gap::ProcessesLost(count));
        }
        for &obstacle in Obstacle::VARIANTS {
            let unfollowed = job.unfollowed(obstacle);
            let Some(count) = unfollowed.count.known() else { continue };
            let program = unfollowed.first_program.get().unwrap_or_else(|| "a program".into());
            gaps.push(Gap::NotFollowed { obstacle, program, count });
        }
        gaps
    }

    pub fn elapsed_ms(&self) -> u64 {
        monotonic_ms().saturating_sub(self.job().started_ms.get())
    }

    /// Maps a book only while it is read, so that many processes fit within a small `ulimit -v`.
    pub fn read_book<T>(&self, index: usize, read: impl FnOnce(&Book) -> T) -> Option<T> {
        Some(read(self.map_book(index)?.book()))
    }

    fn map_book(&self, index: usize) -> Option<BookMapping> {
        let file = self.file.as_ref()?;
        if index as u64 >= self.job().book_count.get() {
            return None;
        }
        MmapOptions::new().offset(book_offset(index)).len(BOOK_BYTES).map_raw(file).ok().map(BookMapping)
    }

    /// Empties the book and share of a process that has ended, for the next one to use.
    pub fn free_book(&self, index: usize) {
        let share = &self.job().shares[index];
        share.released_by.set(share.owner.get());
        share.clear_figures();
        let Some(file) = &self.file else { return };
        // A book that could not be emptied keeps its owner, so that no other process inherits its figures.
        let punch_hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        if fallocate(file, punch_hole, book_offset(index), BOOK_BYTES as u64).is_ok() {
            share.owner.set(0);
        }
    }
}

struct BookMapping(MmapRaw);

impl BookMapping {
    fn book(&self) -> &Book {
        // SAFETY: the mapping is large enough, and holds atomic words, for which any bytes are valid.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

/// For a reader that comes back many times a second. To map a book costs far more than to read its counters.
pub struct MappedBooks {
    mappings: HashMap<usize, BookMapping>,
    capacity: usize,
}

impl MappedBooks {
    const USUAL_CAPACITY: usize = 128;

    /// Under `ulimit -v` they get a sixteenth of the address space at most.
    pub fn new() -> Self {
        let allowed_bytes = getrlimit(Resource::As).current.unwrap_or(u64::MAX) / 16;
        let capacity = (allowed_bytes / BOOK_BYTES as u64).min(Self::USUAL_CAPACITY as u64) as usize;
        Self { mappings: HashMap::new(), capacity }
    }

    /// Does nothing if the book cannot be mapped.
    pub fn read(&mut self, shared: &SharedMemory, index: usize, read: impl FnOnce(&Book)) {
        if let Some(mapping) = self.mappings.get(&index) {
            read(mapping.book());
        } else if let Some(mapping) = shared.map_book(index) {
            read(mapping.book());
            if self.mappings.len() < self.capacity {
                self.mappings.insert(index, mapping);
            }
        }
    }
}
