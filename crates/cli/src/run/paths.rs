//! Where the trace and the JSON report go. No two ranks share a file, and only a named file is ever overwritten.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use vramscope_trace::Placement;

/// Four parts of this many bytes stay well within a file name's 255.
const LONGEST_PART: usize = 48;

pub struct Namer {
    stem: String,
    /// Present if there are other ranks.
    label: Option<String>,
}

impl Namer {
    pub fn new(program: &OsStr, placement: &Placement) -> Self {
        let label = super::placement::label();
        let program = Path::new(program).file_name().unwrap_or_default().to_string_lossy().into_owned();
        // A pid tells processes apart only on one host.
        let host = (placement.job_id.is_some() || label.is_some())
            .then(|| crate::recording::host_name().split('.').next().unwrap_or_default().to_string());
        let process = label.clone().unwrap_or_else(|| std::process::id().to_string());
        let parts = [Some(program), placement.job_id.clone(), host, Some(process)];
        let parts: Vec<String> = parts.iter().flatten().map(|part| plain(part)).collect();
        Self { stem: format!("vramscope-{}", parts.join("-")), label }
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
        let Some(label) = self.label.as_ref().filter(|_| !is_stream) else { return Ok((named.into(), false)) };
        let mut name = named.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{label}"));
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

fn plain(part: &str) -> String {
    let characters = part.char_indices().take_while(|(at, character)| at + character.len_utf8() <= LONGEST_PART);
    characters.map(|(_, c)| if c.is_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
}
