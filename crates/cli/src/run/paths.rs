//! Where the trace and the JSON report go. No two ranks share a file, and only a named file is ever overwritten.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use vramscope_trace::Placement;

pub struct Namer {
    stem: String,
    /// Present if there are other ranks.
    rank: Option<u32>,
}

impl Namer {
    pub fn new(program: &OsStr, placement: &Placement) -> Self {
        let program = Path::new(program).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let host = || crate::recording::host_name().split('.').next().unwrap_or_default().to_string();
        let pid = std::process::id().to_string();
        let parts = match (&placement.job_id, placement.rank) {
            (None, None) => vec![program, pid],
            (job, rank) => [program]
                .into_iter()
                .chain(job.clone())
                .chain([host(), rank.map_or(pid, |rank| format!("rank{rank}"))])
                .collect(),
        };
        let plain = |part: &String| {
            part.chars().take(48).map(|c| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
        };
        let stem = format!("vramscope-{}", parts.iter().map(plain).collect::<Vec<String>>().join("-"));
        Self { stem, rank: placement.rank.filter(|_| placement.rank_count > Some(1)) }
    }

    /// The path for what the user named, a file or a folder, and whether an empty file was made to claim it.
    pub fn path(&self, named: &Path, extension: &str) -> io::Result<(PathBuf, bool)> {
        if named.as_os_str().as_bytes().ends_with(b"/") {
            fs::create_dir_all(named)?;
        }
        if named.as_os_str().is_empty() || named.is_dir() {
            return Ok((self.claim_in(named, extension)?, true));
        }
        let is_stream = named.exists() && !named.is_file();
        let Some(rank) = self.rank.filter(|_| !is_stream) else { return Ok((named.into(), false)) };
        let mut name = named.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-rank{rank}"));
        named.extension().inspect(|extension| name.extend([OsStr::new("."), extension]));
        Ok((named.with_file_name(name), false))
    }

    fn claim_in(&self, folder: &Path, extension: &str) -> io::Result<PathBuf> {
        let mut name = format!("{}.{extension}", self.stem);
        for attempt in 2.. {
            match File::create_new(folder.join(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    name = format!("{}-{attempt}.{extension}", self.stem)
                }
                Err(error) => return Err(error),
                Ok(_) => break,
            }
        }
        Ok(folder.join(name))
    }
}
