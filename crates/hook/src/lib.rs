//! The library that vramscope preloads into a program.
//!
//! `intercept` and `cuda` stand in front of libc and the driver. They tell `record` what happened, and apply `limit`,
//! `slim` and `spill`. Nothing here prints, takes the GIL, or holds a lock across a driver call.
#![cfg(target_os = "linux")]
// The unit tests cover the bookkeeping, and leave out the exports so as not to intercept themselves.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod arch;
mod call;
mod cuda;
mod heap;
#[cfg(not(test))]
mod intercept;
mod limit;
mod linker;
mod process;
mod record;
mod rm;
mod slim;
mod spill;
mod stack;
mod sys;

// A preloaded libgcc_s would displace the newer one that a program may ship, so the unwinder is linked in.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
