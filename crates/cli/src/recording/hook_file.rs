//! Puts the hook where the dynamic linker can load it, for as long as any child may need it.

use std::ffi::CString;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, mem};

use anyhow::{Context, Result, ensure};

const HOOK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hook.so"));
const NAME_PREFIX: &str = "libvramscope-";

pub fn is_hook(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(NAME_PREFIX.as_bytes()))
}

fn user() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::geteuid() }
}

/// Returns the hook's path, in the first folder that is fit for it.
pub fn unpack() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache =
        variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME").filter(|home| home.is_dir())?.join(".cache")));
    let temporary = [env::temp_dir(), "/var/tmp".into(), "/tmp".into(), "/dev/shm".into()]
        .into_iter()
        .filter(|folder| folder.is_dir());
    let mut folders: Vec<PathBuf> = temporary.map(|folder| folder.join(format!("vramscope-{}", user()))).collect();
    // Root's children often change user, and could not then read root's home.
    let rank = if user() == 0 { folders.len() } else { 0 };
    folders.splice(rank..rank, cache.map(|cache| cache.join("vramscope")));
    let mut outcome = Err(anyhow::anyhow!("there is no temporary folder"));
    for folder in folders {
        outcome = unpack_in(&folder).with_context(|| folder.display().to_string());
        if outcome.is_ok() {
            break;
        }
    }
    outcome.context("no folder can hold the hook; point XDG_CACHE_HOME at one of your own that allows execution")
}

fn unpack_in(folder: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
    ensure!(fs::symlink_metadata(folder)?.uid() == user(), "it belongs to another user");
    let folder = folder.canonicalize()?;
    ensure!(!folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)), "LD_PRELOAD cannot name it");
    for (depth, ancestor) in folder.ancestors().enumerate() {
        let found = ancestor.metadata()?;
        let is_sticky = depth > 0 && found.mode() & libc::S_ISVTX != 0;
        // The root folder has no owner that we know inside a user namespace.
        let has_safe_owner = [0, user(), fs::metadata("/")?.uid()].contains(&found.uid());
        ensure!(has_safe_owner && (found.mode() & 0o022 == 0 || is_sticky), "another user could replace files in it");
    }
    ensure!(allows_execution(&folder), "it is mounted noexec");

    let mut hasher = DefaultHasher::new();
    hasher.write(HOOK);
    let path = folder.join(format!("{NAME_PREFIX}{:016x}.so", hasher.finish()));
    let is_ours = fs::symlink_metadata(&path)
        .is_ok_and(|file| file.is_file() && file.uid() == user() && file.mode() & 0o022 == 0);
    if !(is_ours && fs::read(&path).is_ok_and(|found| found == HOOK)) {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(HOOK)?;
        file.as_file().set_permissions(Permissions::from_mode(0o555))?;
        file.persist(&path)?;
    }
    Ok(path)
}

fn allows_execution(folder: &Path) -> bool {
    // SAFETY: the path is a C string, and `found` is valid for writing.
    CString::new(folder.as_os_str().as_bytes()).is_ok_and(|path| unsafe {
        let mut found: libc::statvfs = mem::zeroed();
        libc::statvfs(path.as_ptr(), &mut found) == 0 && found.f_flag & libc::ST_NOEXEC == 0
    })
}
