//! Fork, exec and exit. A process's host peaks can be read only while it still has its memory.

use std::ffi::{c_int, c_void};

use super::Next;
use crate::arch::export_trampoline;
use crate::{linker, process, record, slim, sys};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub(super) fn install_handlers() {
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        process::before_exit(status);
    }
    // No lock is held across `fork`: a later handler may wait for a thread that needs it.
    extern "C" fn before_fork() {
        linker::before_fork();
    }
    extern "C" fn in_parent() {
        linker::after_fork_in_parent();
    }
    extern "C" fn in_child() {
        slim::after_fork_in_child();
        linker::after_fork_in_child();
        record::after_fork_in_child();
        sys::keeping_errno(process::after_fork_in_child);
    }
    // SAFETY: the handlers are in a library that is never unloaded.
    unsafe {
        on_exit(exiting, std::ptr::null_mut());
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    }
}

/// Stands for a function that this libc lacks.
extern "C" fn missing() -> c_int {
    sys::set_errno(libc::ENOSYS);
    -1
}

/// Exports each function as its action, given the first argument, followed by libc's own.
macro_rules! precede {
    ($($($name:ident)+ => $action:expr;)*) => {
        $($(
            #[allow(non_snake_case)]
            mod $name {
                use super::*;

                const NAME: &str = concat!(stringify!($name), "\0");
                pub static NEXT: Next = Next::new(match std::ffi::CStr::from_bytes_with_nul(NAME.as_bytes()) {
                    Ok(name) => name,
                    Err(_) => unreachable!(),
                });

                export_trampoline!($name => choose);

                extern "C" fn choose(first: c_int) -> usize {
                    let action: fn(c_int) = $action;
                    sys::keeping_errno(|| action(first));
                    NEXT.find().unwrap_or(missing as *const () as usize)
                }
            }
        )+)*
        pub(super) static NEXT: &[&Next] = &[$($(&$name::NEXT,)+)*];
    };
}

precede! {
    execve execv execvp execvpe execl execle execlp fexecve execveat => |_| process::before_exec();
    _exit _Exit quick_exit => process::before_exit;
}
