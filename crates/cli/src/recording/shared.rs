//! The collector's side of the shared memory.
//!
//! It is an anonymous file that children open through `/proc`. So it needs no room in `/dev/shm`, no descriptor in the
//! program, and no cleaning up.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::SystemTime;
use std::{io, mem};

use anyhow::{Context, Result, ensure};
use memmap2::{MmapOptions, MmapRaw};
use vramscope_shm::{BOOK_BYTES, Book, JOB_BYTES, Job, LAYOUT, MAX_BOOKS, book_offset};
use vramscope_trace::Options;

pub struct SharedMemory {
    name: String,
    /// Absent when no hook will write here.
    file: Option<File>,
    job: MmapRaw,
}

pub fn monotonic_ms() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

/// Runs `work` with the file-size limit at its hard value, which it is given. The limit covers this file too.
fn with_largest_files<T>(work: impl FnOnce(u64) -> T) -> T {
    // SAFETY: the limits are read into, and set from, a valid local.
    unsafe {
        let mut limit: libc::rlimit = mem::zeroed();
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        let result = work(limit.rlim_max);
        libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        result
    }
}

impl SharedMemory {
    pub fn create(options: Options) -> Result<Self> {
        let name = format!("vramscope-{:x}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
        let c_name = CString::new(name.as_str())?;
        // SAFETY: the name is a C string, and a descriptor that is returned is ours alone.
        let file = match unsafe { libc::memfd_create(c_name.as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(io::Error::last_os_error()).context("cannot make shared memory"),
            // SAFETY: as above.
            fd => unsafe { File::from_raw_fd(fd) },
        };
        let book_count = with_largest_files(|largest| {
            let count = (largest.saturating_sub(book_offset(0)) / BOOK_BYTES as u64).min(MAX_BOOKS as u64);
            ensure!(count > 0, "the file-size limit (ulimit -f) is too low for shared memory");
            file.set_len(book_offset(count as usize))?;
            Ok(count)
        })?;
        let job = MmapOptions::new().len(JOB_BYTES).map_raw(&file).context("cannot map shared memory")?;
        let shared = Self { name, file: Some(file), job };
        let job = shared.job();
        job.started_ms.set(monotonic_ms());
        job.book_count.set(book_count);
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

    pub fn elapsed_ms(&self) -> u64 {
        monotonic_ms().saturating_sub(self.job().started_ms.get())
    }

    /// Maps a book only while it is read, so that many processes fit within a small `ulimit -v`.
    pub fn read_book<T>(&self, index: usize, read: impl FnOnce(&Book) -> T) -> Option<T> {
        let file = self.file.as_ref().filter(|_| (index as u64) < self.job().book_count.get())?;
        let mapping = MmapOptions::new().offset(book_offset(index)).len(BOOK_BYTES).map_raw(file).ok()?;
        // SAFETY: as in `job`.
        Some(read(unsafe { &*mapping.as_ptr().cast() }))
    }

    /// Empties the book and share of a process that has ended, for the next one to use.
    pub fn free_book(&self, index: usize) {
        let (mode, offset) = (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, book_offset(index) as i64);
        // SAFETY: the descriptor is open.
        let empty = |file: &File| unsafe { libc::fallocate(file.as_raw_fd(), mode, offset, BOOK_BYTES as i64) == 0 };
        let share = &self.job().shares[index];
        share.released_by.set(share.owner.get());
        share.clear_figures();
        if self.file.as_ref().is_some_and(empty) {
            share.owner.set(0);
        }
    }
}
