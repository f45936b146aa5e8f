//! Keeps vramscope's own address space small.

/// glibc would reserve 64 MiB of addresses for each thread, which `ulimit -v` counts. Call this before starting any.
pub fn share_one_arena() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this only sets a number in the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
