//! Finds who has the GPU device files open.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

/// A server can have a million sockets. Past this many files, only a process with the driver mapped is searched on.
const QUICK_SEARCH: usize = 256;

#[derive(Default)]
pub struct Openers {
    pub files_by_pid: BTreeMap<u32, Vec<String>>,
    pub unreadable: usize,
}

/// Searches every process but this one for open device files in `folder`.
pub fn openers(folder: &Path) -> Openers {
    let mut openers = Openers::default();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
    for pid in pids.filter(|&pid| pid != std::process::id()) {
        match open_in(pid, folder) {
            Ok(files) if !files.is_empty() => drop(openers.files_by_pid.insert(pid, files)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_kernel_thread(pid) => {
                openers.unreadable += 1
            }
            _ => {}
        }
    }
    openers
}

/// The names of the device files in `folder` that one process has open.
pub fn open_in(pid: u32, folder: &Path) -> io::Result<Vec<String>> {
    let mut files = BTreeSet::new();
    for (count, entry) in fs::read_dir(format!("/proc/{pid}/fd"))?.enumerate() {
        if count == QUICK_SEARCH && !maps_the_driver(pid) {
            break;
        }
        match fs::read_link(entry?.path()) {
            Ok(target) => files.extend(device_name(&target, folder)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            // It was closed meanwhile.
            Err(_) => {}
        }
    }
    Ok(files.into_iter().collect())
}

fn device_name(target: &Path, folder: &Path) -> Option<String> {
    let name = target.strip_prefix(folder).ok()?.to_str()?.trim_end_matches(" (deleted)");
    (name.starts_with("nvidia") && !name.contains('/') || name == "dxg").then(|| name.into())
}

fn maps_the_driver(pid: u32) -> bool {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    maps.contains("nvidia") || maps.contains("libcuda")
}

fn is_kernel_thread(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/statm")).is_ok_and(|sizes| sizes.starts_with(b"0 "))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn finds_another_process_by_its_open_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        let file = |name| File::create(path.join(name)).unwrap();
        let _own = file("nvidiactl");
        let mut child =
            Command::new("cat").stdin(Stdio::piped()).stdout(file("nvidia3")).stderr(file("null")).spawn().unwrap();
        // A process can be unreadable for a moment while it starts.
        let found = (0..1000)
            .map(|_| openers(&path).files_by_pid)
            .find(|found| found.get(&child.id()).is_some_and(|files| files.len() == 1));
        drop(child.stdin.take());
        child.wait().unwrap();
        assert_eq!(found, Some(BTreeMap::from([(child.id(), vec!["nvidia3".to_owned()])])));
    }
}
