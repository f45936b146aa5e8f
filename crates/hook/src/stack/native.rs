//! Unwinds native frames, with cached rules.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Acquire;

use framehop::{CacheNative, FrameAddress, MayAllocateDuringUnwind, Unwinder as _, UnwinderNative};

use super::MAX_NATIVE_FRAMES;
use super::modules::Modules;
use crate::arch::Registers;
use crate::linker;

/// A cache is direct-mapped, so two frames of one hot stack could evict each other for ever. Each depth has its own.
const CACHES: usize = 16;

#[derive(Default)]
pub struct Unwinder {
    pub modules: Modules,
    rules: UnwinderNative<&'static [u8], MayAllocateDuringUnwind>,
    caches: Vec<CacheNative<MayAllocateDuringUnwind>>,
    /// The modules that have been on a stack since the last `dlclose`. A walk within them leaves the linker's lock
    /// alone, which its holder may keep until this thread lets go of something, such as the GIL.
    familiar: Vec<Range<u64>>,
    closes: usize,
}

thread_local! {
    static STACK: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

impl Unwinder {
    /// Collects return addresses outside the hook, up to the module that holds `boundary`. Returns a number that
    /// changes whenever addresses may have changed their meaning.
    pub fn walk(&mut self, from: Registers, boundary: Option<u64>, frames: &mut Vec<u64>) -> u64 {
        let closes = linker::CLOSES.load(Acquire);
        if std::mem::replace(&mut self.closes, closes) != closes {
            self.familiar.clear();
        }
        let mut is_fresh = false;
        let mut module = self.module_at(from.pc, &mut is_fresh);
        let stack = thread_stack();
        let readable = if stack.contains(&from.sp) { from.sp..stack.end - 7 } else { 0..0 };
        let mut read = |address: u64| match readable.contains(&address) {
            // SAFETY: the live part of this thread's stack is mapped.
            true => Ok(unsafe { (address as *const u64).read_unaligned() }),
            false => read_carefully(address),
        };
        let (mut registers, mut address) = (from.for_unwinding(), FrameAddress::from_instruction_pointer(from.pc));
        for depth in 0..MAX_NATIVE_FRAMES {
            let caller = self.rules.unwind_frame(address, &mut registers, &mut self.caches[depth % CACHES], &mut read);
            let Some(caller) = caller.ok().flatten().and_then(FrameAddress::from_return_address) else { break };
            address = caller;
            if !module.contains(&address.address()) {
                module = self.module_at(address.address(), &mut is_fresh);
                if boundary.is_some_and(|boundary| module.contains(&boundary)) {
                    break;
                }
            }
            if !module.contains(&from.pc) {
                frames.push(address.address());
            }
        }
        self.modules.unload_count()
    }

    /// The addresses of the module that holds this one, or none.
    #[inline]
    fn module_at(&mut self, address: u64, is_fresh: &mut bool) -> Range<u64> {
        let familiar = self.familiar.iter().find(|module| module.contains(&address)).cloned();
        familiar.unwrap_or_else(|| self.meet(address, is_fresh))
    }

    #[cold]
    fn meet(&mut self, address: u64, is_fresh: &mut bool) -> Range<u64> {
        if !std::mem::replace(is_fresh, true) && self.modules.refresh() {
            self.rules = UnwinderNative::new();
            self.modules.for_unwinding().for_each(|module| self.rules.add_module(module));
            self.caches.resize_with(CACHES, CacheNative::new);
            self.familiar.clear();
        }
        let module = self.modules.at(address).map(|module| module.range.clone());
        self.familiar.extend(module.clone());
        module.unwrap_or_default()
    }
}

fn thread_stack() -> Range<u64> {
    let (start, end) = STACK.get().unwrap_or_else(|| {
        let (mut start, mut len) = (std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they are initialised, and then destroyed.
        unsafe {
            let mut attributes = std::mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut start, &mut len);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        // With no stack limit the main thread's range can take in the heap, where a coroutine's stack may lie.
        let end = (start.addr() + len) as u64;
        (end - len.min(64 << 20) as u64, end)
    });
    STACK.set(Some((start, end)));
    start..end
}

/// Reads through the kernel, which fails rather than faults: for coroutines' stacks, and for frames with no rules.
#[cold]
fn read_carefully(address: u64) -> Result<u64, ()> {
    let mut word = 0_u64;
    let local = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: 8 };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: 8 };
    // SAFETY: the kernel writes only to `word`.
    let copied = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    if copied == 8 { Ok(word) } else { Err(()) }
}
