//! Passes signals on to the command, each once.
//!
//! A signal sent to vramscope alone must be forwarded. One sent to the process group, or by a scheduler to every
//! process of the job, has reached the command already. Nothing in the signal says which it was, so a *witness*
//! process stands beside the two: what it got as well was sent to all.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{mem, ptr, thread};

use libc::c_int;

/// It does not say "vramscope", so that `pkill vramscope` is not taken for a signal to all.
const WITNESS_NAME: &str = "signal-witness";
/// How long a scheduler may take to go through a job's processes.
const DELIVERY_TIME: Duration = Duration::from_millis(50);

const STOPPING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const OTHERS: [c_int; 11] = [
    libc::SIGABRT,
    libc::SIGALRM,
    libc::SIGCONT,
    libc::SIGIO,
    libc::SIGPROF,
    libc::SIGPWR,
    libc::SIGURG,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGWINCH,
    libc::SIGXCPU,
];

fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set.
    unsafe {
        let mut set = mem::zeroed();
        signals.into_iter().for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// Takes one pending signal of the set, and gives its sender's pid too.
fn take(set: &libc::sigset_t, timeout: Duration) -> Option<(c_int, u32)> {
    let timeout = libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos().into() };
    // SAFETY: the pointers are valid, and the pid is zero where the signal has none.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let signal = libc::sigtimedwait(set, &mut info, &timeout);
        (signal > 0).then(|| (signal, info.si_pid() as u32))
    }
}

fn take_all(signal: c_int) -> bool {
    std::iter::from_fn(|| take(&set_of([signal]), Duration::ZERO)).count() > 0
}

/// A program that reads Ctrl-Z as a key stops only itself, and the shell takes the terminal back only when we stop too.
fn suspend_with(command: u32) {
    // SAFETY: `info` is valid for writing, and stays zero unless there is something to report.
    let is_suspended = || unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::waitid(libc::P_PID, command, &mut info, libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT);
        info.si_status() == libc::SIGTSTP
    };
    // SAFETY: the descriptor is open.
    let is_ours = |terminal: File| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() };
    if is_suspended() && File::open("/dev/tty").is_ok_and(is_ours) {
        // `fg` may have woken us a moment before the command.
        thread::sleep(DELIVERY_TIME);
        if is_suspended() {
            // SAFETY: it has no preconditions.
            unsafe { libc::raise(libc::SIGTSTP) };
        }
    }
}

/// In the witness, answers questions until vramscope has gone, and exits. Elsewhere does nothing.
pub fn serve_if_witness() {
    if std::env::args_os().next().is_some_and(|name| name == WITNESS_NAME) {
        let (mut questions, mut answers, mut signal) = (std::io::stdin(), std::io::stdout(), [0]);
        while questions.read_exact(&mut signal).is_ok() {
            let _ = answers.write_all(&[take_all(signal[0].into()).into()]).and_then(|()| answers.flush());
        }
        std::process::exit(0);
    }
}

struct Witness {
    process: Child,
    line: UnixStream,
}

impl Witness {
    fn start(blocked: libc::sigset_t) -> std::io::Result<Self> {
        let (line, its_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(Duration::from_secs(2)))?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(WITNESS_NAME).env_remove("LD_PRELOAD").stderr(Stdio::null());
        command.stdin(OwnedFd::from(its_end.try_clone()?)).stdout(OwnedFd::from(its_end));
        // SAFETY: setting the mask is safe between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
                Ok(())
            })
        };
        Ok(Self { process: command.spawn()?, line })
    }

    fn also_got(&mut self, signal: c_int) -> std::io::Result<bool> {
        let mut answer = [0];
        self.line.write_all(&[signal as u8])?;
        self.line.read_exact(&mut answer)?;
        Ok(answer != [0])
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub struct Signals {
    blocked: libc::sigset_t,
    command: Option<u32>,
    witness: Option<Witness>,
    stop_signal: Option<c_int>,
}

impl Signals {
    /// Call this before any thread is started. The signals stay blocked, so that none cuts the report short.
    pub fn block() -> Self {
        let real_time = libc::SIGRTMIN()..=libc::SIGRTMAX();
        let blocked = set_of(STOPPING.into_iter().chain(OTHERS).chain(real_time).chain([libc::SIGCHLD, libc::SIGXFSZ]));
        // SAFETY: the set is valid. If SIGCHLD stayed ignored, the command's exit status would be lost.
        unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
        }
        Self { blocked, command: None, witness: None, stop_signal: None }
    }

    pub fn forward_to(&mut self, pid: u32) {
        self.command = Some(pid);
        self.witness = Witness::start(self.blocked).ok();
    }

    /// Waits until the time is up or a signal comes, and passes that on.
    pub fn wait(&mut self, timeout: Duration) {
        let (Some((signal, sender)), Some(command)) = (take(&self.blocked, timeout), self.command) else { return };
        match signal {
            // It is about our own files.
            libc::SIGXFSZ => return,
            libc::SIGCHLD => return suspend_with(command),
            _ => {}
        }
        if STOPPING.contains(&signal) && sender != command {
            self.stop_signal = Some(signal);
        }
        thread::sleep(DELIVERY_TIME);
        let answer = self.witness.as_mut().map(|witness| witness.also_got(signal));
        self.witness.take_if(|_| matches!(answer, Some(Err(_))));
        let was_sent_to_all = matches!(answer, Some(Ok(true)));
        if was_sent_to_all {
            // `timeout`, for one, signals its child and then the group.
            take_all(signal);
        }
        // SAFETY: the command has not been waited for, so the pid is still its own.
        unsafe {
            let has_left_our_group = libc::getpgid(command as i32) != libc::getpgrp();
            if sender != command && (!was_sent_to_all || has_left_our_group) {
                libc::kill(command as i32, signal);
            }
        }
    }

    /// A request to stop that came at any time since the signals were blocked.
    pub fn stop_signal(&self) -> Option<c_int> {
        self.stop_signal.or_else(|| Some(take(&set_of(STOPPING), Duration::ZERO)?.0))
    }
}
