//! System calls for the hook's own use. They are made directly, so that they allocate nothing, are not cancellation
//! points, and pass by other preloaded libraries.
//!
//! The memory's files are read under `/proc/thread-self`, as those under `/proc/self` go blank if the main thread ends.

use std::ffi::{CStr, c_int, c_long};
use std::io::Write;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

pub fn errno() -> c_int {
    // SAFETY: libc gives each thread a valid errno.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: c_int) {
    // SAFETY: as in `errno`.
    unsafe { *libc::__errno_location() = value }
}

#[inline]
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno();
    let result = work();
    set_errno(saved);
    result
}

/// Puts off this thread's cancellation while it lives, since glibc cannot unwind a cancelled thread through the hook.
pub struct Uncancellable(c_int);

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old_state: *mut c_int) -> c_int;
}

impl Uncancellable {
    #[inline]
    pub fn new() -> Self {
        const DISABLE: c_int = 1;
        let mut old_state = 0;
        // SAFETY: `old_state` is valid for writing.
        unsafe { pthread_setcancelstate(DISABLE, &mut old_state) };
        Self(old_state)
    }
}

impl Drop for Uncancellable {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the state is the one that libc gave, and the old one is not needed.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

pub fn monotonic_ms() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1000 + now.tv_nsec as u64 / 1_000_000
}

#[inline]
pub fn thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// A word for each thread, zero at first. Reading it never allocates.
pub struct ThreadWord(OnceLock<Option<libc::pthread_key_t>>);

impl ThreadWord {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub fn get(&self) -> usize {
        // SAFETY: the key was created, and is never deleted.
        self.0.get().copied().flatten().map_or(0, |key| unsafe { libc::pthread_getspecific(key) } as usize)
    }

    #[inline]
    pub fn set(&self, value: usize) {
        let create = || {
            let mut key = 0;
            // SAFETY: `key` is valid for writing.
            (unsafe { libc::pthread_key_create(&mut key, None) } == 0).then_some(key)
        };
        if let Some(key) = *self.0.get_or_init(create) {
            // SAFETY: as in `get`.
            unsafe { libc::pthread_setspecific(key, value as *const _) };
        }
    }
}

/// Makes a system call as libc's `syscall` does, which the hook hides with its own.
///
/// # Safety
/// As for that call.
pub unsafe fn call(number: c_long, given: &[usize]) -> isize {
    let mut arguments = [0; 6];
    arguments[..given.len()].copy_from_slice(given);
    // SAFETY: by the caller's promise.
    match unsafe { crate::arch::system_call(number, arguments) } {
        error @ -4095..0 => {
            set_errno(-error as c_int);
            -1
        }
        result => result,
    }
}

/// Polls until `is_done`, for a second or so at most, and returns whether it came true.
pub fn wait_briefly(mut is_done: impl FnMut() -> bool) -> bool {
    let pause = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the kernel only reads `pause`.
    let sleep = || keeping_errno(|| unsafe { call(libc::SYS_nanosleep, &[(&raw const pause).addr()]) });
    for _ in 0..10_000 {
        if is_done() {
            return true;
        }
        sleep();
    }
    false
}

/// The thread's number in `/proc`, which unlike `thread_id` changes at `fork`.
pub fn task_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { call(libc::SYS_gettid, &[]) as u32 }
}

pub fn thread_name() -> String {
    let mut name = [0_u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    format!("{} ({})", CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy(), task_id())
}

pub fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

pub fn address_limit() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    Some(limit.rlim_cur).filter(|&bytes| bytes != libc::RLIM_INFINITY)
}

/// # Safety
/// With `MAP_FIXED`, nothing may rely on what is mapped there.
pub unsafe fn map(
    address: usize,
    len: usize,
    protection: c_int,
    flags: c_int,
    fd: c_int,
    offset: u64,
) -> Option<usize> {
    // SAFETY: by the caller's promise.
    let mapped = unsafe {
        call(libc::SYS_mmap, &[address, len, protection as usize, flags as usize, fd as usize, offset as usize])
    };
    (mapped != -1).then_some(mapped as usize)
}

/// # Safety
/// Nothing may rely on what is mapped there.
pub unsafe fn unmap(address: usize, len: usize) -> bool {
    // SAFETY: by the caller's promise.
    unsafe { call(libc::SYS_munmap, &[address, len]) == 0 }
}

pub fn read_link<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    // SAFETY: the kernel writes within `buffer`.
    let len = unsafe { libc::readlink(path.as_ptr(), buffer.as_mut_ptr().cast(), buffer.len()) };
    buffer.get(..usize::try_from(len).ok()?)
}

pub struct File(pub c_int);

impl File {
    pub fn open(path: &CStr, access: c_int) -> Option<Self> {
        let flags = (access | libc::O_CLOEXEC) as usize;
        // SAFETY: `path` is a C string.
        let fd = unsafe { call(libc::SYS_openat, &[libc::AT_FDCWD as usize, path.as_ptr() as usize, flags]) };
        (fd >= 0).then(|| Self(fd as c_int))
    }

    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: the kernel writes within `buffer`.
        let len = unsafe { call(libc::SYS_read, &[self.0 as usize, buffer.as_mut_ptr() as usize, buffer.len()]) };
        buffer.get(..usize::try_from(len).ok()?)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { call(libc::SYS_close, &[self.0 as usize]) };
    }
}

pub fn read_start<'a>(path: &CStr, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    File::open(path, libc::O_RDONLY)?.read(buffer)
}

pub fn read_stat(pid: u32, buffer: &mut [u8]) -> Option<&[u8]> {
    let mut path = [0; 32];
    write!(&mut path[..], "/proc/{pid}/stat").ok()?;
    read_start(CStr::from_bytes_until_nul(&path).ok()?, buffer)
}

/// Shows `visit` the start of each line, until it breaks. `None` if the file could not be read that far.
pub fn scan_lines<const WIDTH: usize>(path: &CStr, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> Option<()> {
    let file = File::open(path, libc::O_RDONLY)?;
    let (mut buffer, mut line, mut len) = ([0; 2048], [0; WIDTH], 0);
    loop {
        let chunk = file.read(&mut buffer)?;
        if chunk.is_empty() {
            return Some(());
        }
        for &byte in chunk {
            if byte == b'\n' {
                if visit(&line[..std::mem::take(&mut len)]).is_break() {
                    return Some(());
                }
            } else if len < line.len() {
                line[len] = byte;
                len += 1;
            }
        }
    }
}

pub const MAPS: &CStr = c"/proc/thread-self/maps";
pub const STATUS: &CStr = c"/proc/thread-self/status";

/// The addresses in a line of `MAPS`.
pub fn mapped_range(line: &[u8]) -> Option<Range<usize>> {
    let hexadecimal = |digits| usize::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok();
    let mut bounds = line.split(|&byte| byte == b'-' || byte == b' ').map(hexadecimal);
    Some(bounds.next()??..bounds.next()??)
}

/// Reads fields in kB from a file like `STATUS`.
pub fn read_fields<const N: usize>(path: &CStr, names: [&str; N]) -> [Option<u64>; N] {
    let mut values = [None; N];
    scan_lines::<64>(path, |line| {
        for (value, name) in values.iter_mut().zip(names) {
            *value = value.or_else(|| vramscope_shm::proc::field_bytes(line, name));
        }
        if values.contains(&None) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    values
}
