//! The copies of one step in one direction, and the threads that stage them.

use super::gate::Gate;
use crate::CudaError;
use crate::driver::{Event, Stream};
use crate::staging::{Lane, Span};
use crossbeam_channel::{Receiver, Sender, bounded, select_biased};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Copies that several threads put into one stream. Whoever lets go of the batch last marks its end in the stream.
pub(super) struct Batch<'a> {
    pub stream: &'a Stream,
    gate: &'a Gate,
    not_issued: AtomicUsize,
    end: Sender<Event>,
}

/// The end of a batch.
pub(super) struct Ticket(Receiver<Event>);

impl Ticket {
    /// Waits until all the copies are in the stream, and gives the event behind them. `None` if one is missing.
    pub fn redeem(self) -> Option<Event> {
        self.0.recv().ok()
    }
}

impl<'a> Batch<'a> {
    pub fn new(stream: &'a Stream, gate: &'a Gate) -> (Arc<Self>, Ticket) {
        let (end, ticket) = bounded(1);
        (Arc::new(Self { stream, gate, not_issued: AtomicUsize::new(0), end }), Ticket(ticket))
    }

    pub fn job(self: &Arc<Self>, span: Span) -> Job<'a> {
        self.not_issued.fetch_add(1, Ordering::Relaxed);
        Job { span, batch: Arc::clone(self) }
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        if *self.not_issued.get_mut() == 0
            && let Some(event) = self.gate.check(self.stream.mark())
        {
            // Nobody holds the ticket if the pass has stopped.
            let _ = self.end.send(event);
        }
    }
}

/// One copy of a batch. A job that is dropped without being issued fails its batch.
pub(super) struct Job<'a> {
    span: Span,
    batch: Arc<Batch<'a>>,
}

impl Job<'_> {
    pub fn issue(self, copy: impl FnOnce(Span, &Stream) -> Result<(), CudaError>) {
        if self.batch.gate.check(copy(self.span, self.batch.stream)).is_some() {
            self.batch.not_issued.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// The work of one copy thread. Downloads go first, because uploads wait for the slots that they free.
pub(super) fn stage(lane: &mut Lane, uploads: Receiver<Job>, downloads: Receiver<Job>) {
    // SAFETY: a job's span is valid, and the schedule gives it to that job alone until the step has finished.
    let download = |lane: &mut Lane, job: Job| job.issue(|span, stream| unsafe { lane.download(span, stream) });
    loop {
        select_biased! {
            recv(downloads) -> job => match job {
                Ok(job) => download(lane, job),
                Err(_) => return,
            },
            recv(uploads) -> job => match job {
                Ok(job) if job.batch.gate.state().stopped => {}
                // SAFETY: as for a download.
                Ok(job) => job.issue(|span, stream| unsafe { lane.upload(span, stream) }),
                Err(_) => return downloads.iter().for_each(|job| download(lane, job)),
            },
        }
    }
}
