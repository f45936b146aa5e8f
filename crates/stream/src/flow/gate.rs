//! What the threads of a pass share: how far it has come, and whether it must stop.

use crate::{CudaError, Progress};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub(super) struct State {
    pub finished_steps: usize,
    pub progress: Progress,
    pub staged_bytes: u64,
    pub stopped: bool,
    /// The first error that the driver reported.
    pub error: Option<CudaError>,
}

#[derive(Default)]
pub(super) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

impl Gate {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.changed.notify_all();
    }

    pub fn stop(&self) {
        self.update(|state| state.stopped = true);
    }

    /// Stops the pass if `result` is an error.
    pub fn check<T>(&self, result: Result<T, CudaError>) -> Option<T> {
        let fail = |error| {
            self.update(|state| {
                state.error.get_or_insert(error);
                state.stopped = true;
            })
        };
        result.map_err(fail).ok()
    }

    /// Waits until `steps` steps have finished. `None` if the pass has stopped.
    pub fn wait_for(&self, steps: usize) -> Option<()> {
        let state = self.changed.wait_while(self.state(), |state| state.finished_steps < steps && !state.stopped);
        (!state.unwrap_or_else(PoisonError::into_inner).stopped).then_some(())
    }
}
