//! Brings a process's GPUs to a standstill, or finds that it cannot.
//!
//! A thread needs a [`Pass`] to submit work, and gets none while another holds the pager's lock. So the holder of that
//! lock can wait for the passes that are out, and then for the work that is queued. Neither may ever end: a kernel can
//! be waiting for a launch that the lock holds back. So every wait is bounded, and after it nothing moves.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::patience::Patience;
use crate::driver::api::{self, Context, INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED, Status};
use crate::driver::captures;
use crate::driver::streams::Event;

static PASSES_OUT: AtomicU32 = AtomicU32::new(0);

pub fn after_fork_in_child() {
    PASSES_OUT.store(0, SeqCst);
}

/// While it lives, no chunk that has a frame is moved.
pub struct Pass(());

impl Pass {
    /// Only for the holder of the lock, and for `rest`.
    pub(super) fn new() -> Self {
        PASSES_OUT.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let _ = PASSES_OUT.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
}

/// Why the GPUs could not be stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Hindrance {
    Busy,
    OldDriver,
}

struct KnownContext {
    context: Context,
    gpu: u8,
    /// Marks all of its work. It is made at the first stop.
    all_work: Option<Event>,
}

impl KnownContext {
    fn mark_all_work(&mut self) -> Result<(), Status> {
        let event = match self.all_work.take() {
            Some(event) => event,
            None => api::in_context(self.context, Event::new).ok_or(INVALID_VALUE)??,
        };
        self.all_work.insert(event).mark_context(self.context)
    }
}

#[derive(Default)]
pub struct Stopper {
    /// Of every GPU, since one GPU's kernels and copies can use another's memory.
    contexts: Vec<KnownContext>,
    /// How many threads are beginning a capture or ending a context. A stop would spoil the one, and trip over the
    /// other.
    pub vetoes: u32,
    pub patience: Patience,
    /// The work that was marked for the last stop did not finish in time. Until it does, no stop can succeed.
    is_stuck: bool,
    driver_is_too_old: bool,
}

impl Stopper {
    pub fn add_context(&mut self, context: Context, gpu: u8) {
        if !self.knows(context) {
            self.contexts.push(KnownContext { context, gpu, all_work: None });
        }
    }

    pub fn remove_context(&mut self, context: Context) {
        self.contexts.retain(|known| known.context != context);
    }

    pub fn knows(&self, context: Context) -> bool {
        self.contexts.iter().any(|known| known.context == context)
    }

    pub fn context_on(&self, gpu: u8) -> Option<Context> {
        Some(self.contexts.iter().find(|known| known.gpu == gpu)?.context)
    }

    pub fn has_several_gpus(&self) -> bool {
        self.contexts.iter().any(|known| known.gpu != self.contexts[0].gpu)
    }

    pub fn pass(&mut self) -> Pass {
        Pass::new()
    }

    /// While this holds, the contexts and their events must be left alone.
    pub fn is_vetoed(&self) -> bool {
        self.vetoes > 0 || captures::any_in_progress()
    }

    /// After a success, the GPUs stay idle for as long as the pager's lock is held.
    pub fn stop(&mut self) -> Result<(), Hindrance> {
        if self.driver_is_too_old {
            return Err(Hindrance::OldDriver);
        }
        if self.is_vetoed() || (self.is_stuck && has_marked_work(&self.contexts)) {
            return Err(Hindrance::Busy);
        }
        self.is_stuck = false;
        if !self.patience.wait(|| PASSES_OUT.load(SeqCst) == 0) {
            return Err(Hindrance::Busy);
        }
        match self.contexts.iter_mut().try_for_each(KnownContext::mark_all_work) {
            Ok(()) => {}
            // A function that the driver lacks gives the first of these.
            Err(NOT_INITIALIZED | NOT_SUPPORTED) => {
                self.driver_is_too_old = true;
                return Err(Hindrance::OldDriver);
            }
            Err(_) => return Err(Hindrance::Busy),
        }
        let has_ended = self.patience.wait(|| !has_marked_work(&self.contexts));
        self.is_stuck = !has_ended;
        let is_sound = || self.contexts.iter().flat_map(|known| &known.all_work).all(Event::has_finished);
        if has_ended && is_sound() { Ok(()) } else { Err(Hindrance::Busy) }
    }
}

fn has_marked_work(contexts: &[KnownContext]) -> bool {
    contexts.iter().flat_map(|known| &known.all_work).any(Event::is_pending)
}
