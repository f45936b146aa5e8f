//! Runs a command under the hook and makes a trace of it.

mod child;
mod collector;
mod hook_file;
mod shared;
mod signals;
mod symbols;
mod writer;

use std::ffi::OsString;
use std::io;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use vramscope_trace::{Ending, Gap, Job, Options, Placement, Trace};

pub use child::end_like;
use collector::Collector;
pub use collector::host_name;
use shared::SharedMemory;
use signals::Signals;
pub use signals::serve_if_witness;
pub use writer::TraceFile;
use writer::Writer;

pub struct Recording {
    pub command: Vec<OsString>,
    pub options: Options,
    pub placement: Placement,
    /// Kept up to date while the job runs.
    pub file: Option<TraceFile>,
}

pub struct Recorded {
    pub trace: Trace,
    pub is_saved: bool,
    pub ending: Ending,
    /// A signal that asked vramscope itself to stop. The command has had it too.
    pub stop_signal: Option<i32>,
}

/// The command could not be started.
#[derive(Debug)]
pub struct NotStarted(pub io::Error);

impl std::fmt::Display for NotStarted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for NotStarted {}

impl Recording {
    /// `configure` may redirect the command's streams, or set its environment.
    pub fn run(self, configure: impl FnOnce(&mut Command)) -> Result<Recorded> {
        let mut signals = Signals::block();
        crate::malloc::share_one_arena();
        let mut job = Job {
            recorder: env!("CARGO_PKG_VERSION").into(),
            command: self
                .command
                .iter()
                .map(|word| word.to_string_lossy().chars().take(4096).collect())
                .take(1024)
                .collect(),
            options: self.options,
            placement: self.placement,
            ..Job::default()
        };
        let mut command = child::command(&self.command);
        configure(&mut command);
        let prepared = hook_file::unpack().and_then(|hook| Ok((hook, SharedMemory::create(self.options)?)));
        let shared = match prepared {
            Ok((hook, shared)) => {
                child::preload(&mut command, &hook, &shared);
                shared
            }
            // A job that only wanted a report is better run without one, but one that needs the hook is not.
            Err(error) if self.options == Options::default() => {
                job.gaps.push(Gap::NotRecorded(format!("{error:#}")));
                SharedMemory::private()?
            }
            Err(error) => return Err(error),
        };
        let mut collector = Collector::new(Arc::new(shared), job);
        let writer = Writer::start(self.file)?;
        let name = self.command[0].to_string_lossy();
        let mut process = command.spawn().map_err(NotStarted).with_context(|| format!("cannot run {name}"))?;
        collector.follow_command(process.id());
        signals.forward_to(process.id());
        while !child::has_ended(process.id()) {
            let pause = collector.look();
            if collector.is_checkpoint_due() {
                writer.checkpoint(|| collector.snapshot());
            }
            signals.wait(pause);
        }
        let ending = child::ending(process.wait()?);
        let (trace, is_saved) = writer.finish(collector.finish(ending));
        Ok(Recorded { trace, is_saved, ending, stop_signal: signals.stop_signal() })
    }
}
