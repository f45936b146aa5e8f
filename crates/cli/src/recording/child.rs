//! Starts the command as if vramscope were not there, and ends as it ended.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::OnceLock;
use std::{env, mem, ptr};

use vramscope_trace::Ending;

use super::hook_file;
use super::shared::SharedMemory;

/// What the command should inherit, and Rust's runtime or vramscope would change.
struct Inherited {
    blocked: libc::sigset_t,
    dispositions: [(libc::c_int, libc::sighandler_t); 2],
    closed_streams: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_inherited;

extern "C" fn note_inherited() {
    // SAFETY: these calls only read the process's state into zeroed locals.
    INHERITED.get_or_init(|| unsafe {
        let mut blocked = mem::zeroed();
        libc::sigprocmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        let dispositions = [libc::SIGPIPE, libc::SIGCHLD].map(|signal| {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action.sa_sigaction)
        });
        Inherited { blocked, dispositions, closed_streams: [0, 1, 2].map(|fd| libc::fcntl(fd, libc::F_GETFD) == -1) }
    });
}

pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    let restore = || {
        if let Some(inherited) = INHERITED.get() {
            // SAFETY: all are safe between fork and exec, and take valid arguments.
            unsafe {
                inherited.dispositions.iter().for_each(|&(signal, handler)| _ = libc::signal(signal, handler));
                (0..3).filter(|&fd| inherited.closed_streams[fd as usize]).for_each(|fd| _ = libc::close(fd));
                libc::sigprocmask(libc::SIG_SETMASK, &inherited.blocked, ptr::null_mut());
            }
        }
        Ok(())
    };
    // SAFETY: `restore` neither allocates nor takes a lock.
    unsafe { command.pre_exec(restore) };
    command
}

/// The hook goes last, so that the user's own libraries see the program just as they did.
pub fn preload(command: &mut Command, hook: &Path, shared: &SharedMemory) {
    let existing = env::var_os("LD_PRELOAD").unwrap_or_default();
    let entries = existing.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    let mut libraries: Vec<&OsStr> =
        entries.filter(|entry| !entry.is_empty() && !hook_file::is_hook(entry.as_ref())).collect();
    libraries.push(hook.as_os_str());
    command.env("LD_PRELOAD", libraries.join(OsStr::new(":")));
    command.env(OsStr::from_bytes(vramscope_shm::ENVIRONMENT_VARIABLE.to_bytes()), shared.address());
}

/// Leaves the process to be waited for, so that its pid stays ours to signal.
pub fn has_ended(pid: u32) -> bool {
    // SAFETY: `info` is valid for writing, and its pid stays zero unless there is something to report.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::waitid(libc::P_PID, pid, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT) != 0
            || info.si_pid() != 0
    }
}

pub fn ending(status: ExitStatus) -> Ending {
    status.code().map_or_else(|| Ending::Signalled(status.signal().unwrap_or_default()), Ending::Exited)
}

/// A shell stops a script on Ctrl-C only if its child really died of the signal.
pub fn end_like(ending: Ending) -> ExitCode {
    match ending {
        Ending::Exited(code) => ExitCode::from(code as u8),
        Ending::Signalled(signal) => {
            // SAFETY: the arguments are valid. No core file is made, as it could replace the program's.
            unsafe {
                libc::prctl(libc::PR_SET_DUMPABLE, 0);
                libc::signal(signal, libc::SIG_DFL);
                let mut only: libc::sigset_t = mem::zeroed();
                libc::sigaddset(&mut only, signal);
                libc::raise(signal);
                libc::sigprocmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
            }
            ExitCode::from(128 + signal as u8)
        }
    }
}
