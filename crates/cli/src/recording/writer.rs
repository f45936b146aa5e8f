//! Keeps the trace file up to date, on a thread of its own, since symbols and shared file systems are slow.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use vramscope_trace::Trace;

use super::collector::Snapshot;
use super::symbols::Symbols;
use crate::output;

/// Where a trace goes.
#[derive(PartialEq)]
pub struct TraceFile {
    path: PathBuf,
    /// A pipe or a device, which gets the finished trace alone.
    is_stream: bool,
}

impl TraceFile {
    /// Checks that the path can be written, leaving what is there as it is for now.
    pub fn at(path: &Path) -> io::Result<Self> {
        let is_stream = fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir());
        if is_stream {
            return Ok(Self { path: path.into(), is_stream });
        }
        let existed = path.exists();
        OpenOptions::new().append(true).create(true).open(path)?;
        let path = path.canonicalize()?;
        if !existed {
            fs::remove_file(&path)?;
        }
        Ok(Self { path, is_stream })
    }

    /// Replaces the file whole, so that a full disk or a kill leaves the last good one.
    fn write(&self, trace: &Trace) -> io::Result<()> {
        let bytes = vramscope_trace::encode(trace);
        let folder = self.path.parent().filter(|_| !self.is_stream);
        let usual_permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let permissions = fs::metadata(&self.path).map_or(usual_permissions, |old| old.permissions());
        match folder
            .map(|folder| tempfile::Builder::new().prefix(".vramscope-").permissions(permissions).tempfile_in(folder))
        {
            Some(Ok(mut temporary)) => {
                temporary.write_all(&bytes)?;
                temporary.as_file().sync_data()?;
                temporary.persist(&self.path).map(drop).or_else(|_| fs::write(&self.path, bytes))
            }
            Some(Err(error)) if error.kind() != io::ErrorKind::PermissionDenied => Err(error),
            _ => fs::write(&self.path, bytes),
        }
    }
}

pub struct Writer {
    snapshots: SyncSender<Snapshot>,
    thread: JoinHandle<(Symbols, Option<TraceFile>)>,
    is_needed: bool,
}

fn resolve(symbols: &mut Symbols, snapshot: Snapshot) -> Trace {
    Trace { holders: symbols.resolve(&snapshot.frames, snapshot.lists), job: snapshot.job, timeline: snapshot.timeline }
}

impl Writer {
    pub fn start(file: Option<TraceFile>) -> io::Result<Self> {
        let (snapshots, incoming) = mpsc::sync_channel::<Snapshot>(1);
        let is_needed = file.as_ref().is_some_and(|file| !file.is_stream);
        let thread = thread::Builder::new().name("trace".into()).spawn(move || {
            let mut symbols = Symbols::default();
            // A failure is reported only if it lasts until the end.
            for (snapshot, file) in incoming.iter().zip(file.iter().cycle()) {
                let _ = file.write(&resolve(&mut symbols, snapshot));
            }
            (symbols, file)
        })?;
        Ok(Self { snapshots, thread, is_needed })
    }

    /// Skipped if the earlier ones are still being written.
    pub fn checkpoint(&self, snapshot: impl FnOnce() -> Snapshot) {
        if self.is_needed {
            let _ = self.snapshots.try_send(snapshot());
        }
    }

    /// Returns the trace, and whether it is in the file.
    pub fn finish(self, last: Snapshot) -> (Trace, bool) {
        drop(self.snapshots);
        let (mut symbols, file) = self.thread.join().unwrap_or_default();
        let trace = resolve(&mut symbols, last);
        let save = |file: TraceFile| {
            let failure = file.write(&trace).err();
            failure
                .inspect(|error| output::notice(&format!("cannot save the trace in {}: {error}", file.path.display())))
                .is_none()
        };
        let is_saved = file.is_some_and(save);
        (trace, is_saved)
    }
}
