//! Runs steps on the device, with a thread for each stage:
//!
//! ```text
//! upload -> launch (the caller's thread) -> download -> finish
//!     \------------- copy threads -------------/
//! ```
//!
//! Copies have their own threads so that a slow callback, or one that waits for its kernels, does not rest the link.

mod batch;
mod gate;

use crate::array::HostArray;
use crate::driver::{self, Context, Event, Stream};
use crate::ledger::{Ledger, Outcome};
use crate::pass::Launch;
use crate::schedule::{Step, Transfer};
use crate::staging::{Lane, Span};
use crate::{CallbackError, Cause, CudaError, Progress};
use batch::{Batch, Job, Ticket};
use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use gate::Gate;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

/// How many steps a stage may be ahead of the next.
const LOOKAHEAD: usize = 16;

pub(crate) struct Streams {
    pub upload: Stream,
    pub compute: Stream,
    pub download: Stream,
}

/// The caller's code.
pub(crate) struct Callbacks<'a> {
    pub kernel: &'a mut dyn FnMut(&Launch) -> Result<(), CallbackError>,
    pub progress: &'a mut dyn FnMut(Progress),
}

/// Why steps were left undone.
pub(crate) enum Stop {
    Failed(Cause),
    Panicked(Box<dyn Any + Send>),
}

pub(crate) struct Moved {
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub staged_bytes: u64,
}

/// What steps refer to. They must come from a schedule for these arrays and this device block.
pub(crate) struct Flow<'a> {
    pub context: &'a Context,
    pub streams: &'a Streams,
    pub device: u64,
    pub arrays: &'a [HostArray],
    pub direct: &'a [bool],
    /// The size of a staging buffer. There must be a lane if any step needs staging.
    pub buffer_bytes: usize,
}

/// A step whose kernels have been launched, and the event behind them. `None` if the launch failed.
type Launched = (Step, Option<Event>);
/// A step and its downloads. `None` if its kernels failed.
type Downloading = (Step, Option<Ticket>);

impl Flow<'_> {
    /// Runs `steps`, and enters in `ledger` what became of each. Nothing is in flight when it returns.
    pub fn run(
        &self,
        steps: impl Iterator<Item = Step> + Send,
        start: Progress,
        lanes: &mut [Lane],
        ledger: &mut Ledger,
        callbacks: &mut Callbacks,
    ) -> Result<Moved, Stop> {
        let gate = &Gate::default();
        gate.state().progress = start;
        let ending = thread::scope(|scope| {
            let stages = AssertUnwindSafe(|| {
                let (upload_jobs, upload_queue) = unbounded();
                let (download_jobs, download_queue) = unbounded();
                let (to_launch, uploading) = bounded(LOOKAHEAD);
                let (to_download, launched) = bounded(LOOKAHEAD);
                let (to_finish, downloading) = bounded(LOOKAHEAD);
                for lane in lanes {
                    let (uploads, downloads) = (upload_queue.clone(), download_queue.clone());
                    self.spawn(scope, "stream-copy", gate, move || batch::stage(lane, uploads, downloads))?;
                }
                self.spawn(scope, "stream-upload", gate, move || self.upload(steps, gate, upload_jobs, to_launch))?;
                self.spawn(scope, "stream-download", gate, move || {
                    self.download(launched, gate, download_jobs, to_finish)
                })?;
                self.spawn(scope, "stream-finish", gate, move || self.finish(downloading, gate, ledger))?;
                self.launch(uploading, gate, to_download, callbacks)
            });
            let ending = catch_unwind(stages);
            gate.stop();
            ending
        });
        // A failed callback may have left kernels running, and uploads run ahead of the step that failed.
        gate.check(driver::synchronize());
        let mut state = gate.state();
        match (ending, state.error.take()) {
            (Err(panic), _) => Err(Stop::Panicked(panic)),
            // After a kernel fault the next launch fails too, but the fault is the cause.
            (Ok(_), Some(error)) => Err(Stop::Failed(error.into())),
            (Ok(Err(cause)), None) => Err(Stop::Failed(cause)),
            (Ok(Ok(())), None) => Ok(Moved {
                uploaded_bytes: state.progress.uploaded_bytes,
                downloaded_bytes: state.progress.downloaded_bytes,
                staged_bytes: state.staged_bytes,
            }),
        }
    }

    fn spawn<'scope>(
        &'scope self,
        scope: &'scope thread::Scope<'scope, '_>,
        name: &str,
        gate: &'scope Gate,
        work: impl FnOnce() + Send + 'scope,
    ) -> std::io::Result<()> {
        let in_context = move || {
            let _entered = gate.check(self.context.enter());
            work();
        };
        thread::Builder::new().name(name.into()).spawn_scoped(scope, in_context).map(drop)
    }

    fn span(&self, transfer: &Transfer) -> Span {
        let array = &self.arrays[transfer.array];
        Span {
            host: array.address + transfer.rows.start * array.spec.row_bytes,
            device: self.device + transfer.offset as u64,
            bytes: transfer.rows.len() * array.spec.row_bytes,
        }
    }

    fn queue<'a>(&self, span: Span, batch: &Arc<Batch<'a>>, jobs: &Sender<Job<'a>>) {
        for chunk in span.chunks(self.buffer_bytes) {
            // The copy threads have gone only if the pass has stopped, and the dropped job fails its batch.
            let _ = jobs.send(batch.job(chunk));
        }
    }

    /// Issues the direct copies among `transfers`, and hands the others to the copy threads.
    fn send<'a>(
        &self,
        transfers: &[Transfer],
        batch: &Arc<Batch<'a>>,
        jobs: &Sender<Job<'a>>,
        directly: impl Fn(Span, &Stream) -> Result<(), CudaError>,
    ) {
        for transfer in transfers {
            let span = self.span(transfer);
            if !self.direct[transfer.array] {
                self.queue(span, batch, jobs);
            } else if span.bytes > 0 {
                batch.job(span).issue(&directly);
            }
        }
    }

    fn upload<'a>(
        &'a self,
        steps: impl Iterator<Item = Step>,
        gate: &'a Gate,
        jobs: Sender<Job<'a>>,
        next: Sender<(Step, Ticket)>,
    ) {
        for step in steps {
            let Some(()) = gate.wait_for(step.upload_after) else { return };
            let (batch, ticket) = Batch::new(&self.streams.upload, gate);
            // SAFETY: the span is valid, and the steps that used its device memory before have finished.
            self.send(&step.uploads, &batch, &jobs, |span, on| unsafe {
                on.upload(span.device, span.host, span.bytes)
            });
            for restart in &step.restarts {
                let host = self.arrays[restart.array].identity.as_ptr() as usize;
                self.queue(Span { host, ..self.span(restart) }, &batch, &jobs);
            }
            drop(batch);
            let Ok(()) = next.send((step, ticket)) else { return };
        }
    }

    /// Driver errors are left in `gate`.
    fn launch(
        &self,
        steps: Receiver<(Step, Ticket)>,
        gate: &Gate,
        next: Sender<Launched>,
        callbacks: &mut Callbacks,
    ) -> Result<(), Cause> {
        let mut reported = gate.state().progress;
        let mut report = |callback: &mut dyn FnMut(Progress)| {
            let progress = gate.state().progress;
            if std::mem::replace(&mut reported, progress) != progress {
                callback(progress);
            }
        };
        let compute = &self.streams.compute;
        let mut launched = 0;
        for (mut step, ticket) in steps {
            let Some(uploaded) = ticket.redeem() else { return Ok(()) };
            let Some(()) = gate.wait_for(step.compute_after) else { return Ok(()) };
            let Some(()) = gate.check(compute.wait(&uploaded)) else { return Ok(()) };
            step.views.iter_mut().flatten().for_each(|view| view.address += self.device);
            let rows = step.rows.clone();
            let launch = Launch { pass: step.pass, rows: rows.clone(), views: &step.views };
            let kernel = || if rows.is_empty() { Ok(()) } else { (callbacks.kernel)(&launch) };
            // Even after a panic, the ledger must hear that kernels may have spoilt this piece.
            let result = catch_unwind(AssertUnwindSafe(kernel));
            let computed = if matches!(result, Ok(Ok(()))) { gate.check(compute.mark()) } else { None };
            next.send((step, computed)).expect("the download thread outlives this loop");
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            result.map_err(|error| Cause::Callback { rows, error })?;
            launched += 1;
            report(callbacks.progress);
        }
        let finished = gate.state().finished_steps;
        for steps in finished..=launched {
            let Some(()) = gate.wait_for(steps) else { break };
            report(callbacks.progress);
        }
        Ok(())
    }

    fn download<'a>(
        &'a self,
        steps: Receiver<Launched>,
        gate: &'a Gate,
        jobs: Sender<Job<'a>>,
        next: Sender<Downloading>,
    ) {
        for (step, computed) in steps {
            // Waiting on the host means that nothing from a kernel that faulted is downloaded.
            let ticket = computed.and_then(|computed| gate.check(computed.synchronize())).map(|()| {
                let (batch, ticket) = Batch::new(&self.streams.download, gate);
                // SAFETY: the span is valid, its kernels have finished, and no other step of the pass touches it.
                let directly = |span: Span, on: &Stream| unsafe { on.download(span.host, span.device, span.bytes) };
                self.send(&step.downloads, &batch, &jobs, directly);
                ticket
            });
            let Ok(()) = next.send((step, ticket)) else { return };
        }
    }

    fn finish(&self, steps: Receiver<Downloading>, gate: &Gate, ledger: &mut Ledger) {
        for (step, ticket) in steps {
            let arrived = |ticket: Ticket| gate.check(ticket.redeem()?.synchronize());
            let outcome = match ticket.map(arrived) {
                Some(Some(())) => Outcome::Finished,
                Some(None) => Outcome::Torn,
                None => Outcome::Lost,
            };
            ledger.record(&step, outcome);
            if outcome != Outcome::Finished {
                gate.stop();
                continue;
            }
            let bytes = |transfer: &Transfer| self.span(transfer).bytes as u64;
            let restarted: u64 = step.restarts.iter().map(bytes).sum();
            let staged = step.uploads.iter().chain(&step.downloads).filter(|transfer| !self.direct[transfer.array]);
            gate.update(|state| {
                state.finished_steps += 1;
                state.staged_bytes += restarted + staged.map(bytes).sum::<u64>();
                state.progress.rows_done += step.rows.len();
                state.progress.uploaded_bytes += restarted + step.uploads.iter().map(bytes).sum::<u64>();
                state.progress.downloaded_bytes += step.downloads.iter().map(bytes).sum::<u64>();
            });
        }
    }
}
