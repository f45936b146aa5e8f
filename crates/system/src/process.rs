//! What /proc says of one process.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::ptr;

use procfs::FromRead;
use procfs::process::{Process, Stat};
use vramscope_analysis::live::explain::{Explanation, Subject};
use vramscope_analysis::live::job::Job;
use vramscope_analysis::live::readings::HostProcess;
use vramscope_analysis::maps::{self, ParseError};
use vramscope_analysis::size::KIB;

use crate::capture::Capture;
use crate::host;

const LONGEST_COMMAND: u64 = 4 * KIB;
const LONGEST_ENVIRONMENT: u64 = 1024 * KIB;

#[derive(Debug, thiserror::Error)]
pub enum ExplainError {
    #[error("there is no process {0}")]
    NoSuchProcess(u32),
    #[error(
        "only its owner or root may read the memory map of process {0}; \
         have one of them run `cat /proc/{0}/smaps > {0}.smaps`, and explain that file"
    )]
    NotPermitted(u32),
    #[error("process {0} has no memory: it has ended, or is a kernel thread")]
    NoMemory(u32),
    #[error("cannot read the memory map of process {0}: {1}")]
    Unreadable(u32, io::Error),
    #[error("cannot read the memory map of process {0}: {1}")]
    Unintelligible(u32, ParseError),
}

/// Reads a running process's memory map and limits.
pub fn explain(pid: u32) -> Result<Explanation, ExplainError> {
    let subject = Subject {
        pid,
        name: text(pid, "comm", KIB).map(|name| name.trim_end_matches('\n').into()),
        limits: i32::try_from(pid).ok().and_then(|pid| host::limits(&Process::new(pid).ok()?)),
    };
    let capture = Capture::open(format!("/proc/{pid}/smaps")).map_err(|error| match error.kind() {
        ErrorKind::NotFound => ExplainError::NoSuchProcess(pid),
        ErrorKind::PermissionDenied => ExplainError::NotPermitted(pid),
        _ if error.raw_os_error() == Some(libc::ESRCH) => ExplainError::NoMemory(pid),
        _ => ExplainError::Unreadable(pid, error),
    })?;
    if capture.is_empty() {
        return Err(ExplainError::NoMemory(pid));
    }
    let breakdown = maps::breakdown(&capture.text()).map_err(|error| ExplainError::Unintelligible(pid, error))?;
    Ok(Explanation::new(breakdown, Some(subject)))
}

/// Reads processes, and remembers the names of their users, which can take a directory server to find.
#[derive(Default)]
pub(crate) struct Reader {
    users: HashMap<u32, String>,
}

impl Reader {
    /// `earlier` is the last reading of this PID. What is costly to read and cannot have changed is taken from it.
    pub fn read(&mut self, pid: u32, earlier: Option<&HostProcess>) -> Option<HostProcess> {
        // procfs refuses a whole status file for a name that is not UTF-8.
        let status = text(pid, "status", 1024 * KIB)?;
        let number = |key: &str| {
            let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
            line.split_whitespace().next()?.parse::<u64>().ok()
        };
        // /proc also answers to the ids of threads.
        if number("Tgid")? != u64::from(pid) {
            return None;
        }
        let stat = Stat::from_read(File::open(format!("/proc/{pid}/stat")).ok()?).ok()?;
        let earlier = earlier.filter(|earlier| earlier.start_ticks == Some(stat.starttime));
        let bytes = |key| number(key).map(|kibibytes| kibibytes * KIB);
        let (shared_bytes, uid) = (bytes("RssShmem"), number("Uid")? as u32);
        let command = text(pid, "cmdline", LONGEST_COMMAND).filter(|command| !command.is_empty());
        Some(HostProcess {
            name: Some(stat.comm),
            command: command.map(|command| command.trim_end_matches('\0').split('\0').map(String::from).collect()),
            parent_pid: u32::try_from(stat.ppid).ok(),
            user: Some(
                self.users.entry(uid).or_insert_with(|| user_name(uid).unwrap_or_else(|| uid.to_string())).clone(),
            ),
            job: earlier.map_or_else(|| job(pid), |earlier| earlier.job.clone()),
            resident_bytes: bytes("VmRSS"),
            virtual_bytes: bytes("VmSize"),
            pinned_bytes: match earlier.filter(|earlier| earlier.shared_bytes == shared_bytes) {
                Some(earlier) => earlier.pinned_bytes,
                None => shared_bytes.and_then(|shared| pinned(pid, shared)),
            },
            shared_bytes,
            device_files: None,
            start_ticks: Some(stat.starttime),
        })
    }
}

fn text(pid: u32, file: &str, longest: u64) -> Option<String> {
    let mut bytes = Vec::with_capacity(4 * KIB as usize);
    File::open(format!("/proc/{pid}/{file}")).ok()?.take(longest).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}

fn job(pid: u32) -> Job {
    let job = Job::from_cgroups(&fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap_or_default());
    // Slurm can run without control groups, or name them by another id.
    let from_environment = || {
        let environment = text(pid, "environ", LONGEST_ENVIRONMENT)?;
        environment.split('\0').find_map(|entry| entry.strip_prefix("SLURM_JOB_ID=")?.parse().ok())
    };
    Job { slurm_job: job.slurm_job.or_else(from_environment), ..job }
}

/// smaps would walk every page, so this takes the mappings that look pinned, up to what is in fact resident.
fn pinned(pid: u32, shared_bytes: u64) -> Option<u64> {
    if shared_bytes == 0 {
        return Some(0);
    }
    let capture = Capture::open(format!("/proc/{pid}/maps")).ok()?;
    Some(maps::breakdown(&capture.text()).ok()?.pinned_bytes.min(shared_bytes))
}

fn user_name(uid: u32) -> Option<String> {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut strings = vec![0; 16 * KIB as usize];
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is to live memory of the stated size. `found` is null or points to `entry`, whose name
    // then is a C string inside `strings`.
    unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found);
        Some(CStr::from_ptr(found.as_ref()?.pw_name).to_string_lossy().into())
    }
}
