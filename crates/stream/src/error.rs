//! What can go wrong, in words that say what to do.

use crate::Written;
use std::fmt;
use std::ops::Range;

/// Whatever a callback fails with.
pub type CallbackError = Box<dyn std::error::Error + Send + Sync>;

/// After any of these, no copy or kernel of the pipeline is in flight.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no usable NVIDIA driver: {0}")]
    NoDriver(String),
    #[error("{0}")]
    Invalid(String),
    #[error("arrays {first} and {second} overlap in memory and one is written: add the memory once, to read and write")]
    Overlap { first: usize, second: usize },
    #[error(
        "a budget of {budget} bytes is too small: the whole arrays and one row of the others need {needed} \
         ({free} are free on the device)"
    )]
    BudgetTooSmall { budget: usize, needed: usize, free: usize },
    /// The driver refused a call before any data moved.
    #[error(transparent)]
    Cuda(#[from] CudaError),
    /// A pass, or the download of deferred results, stopped part of the way.
    #[error(transparent)]
    Failed(Box<Failure>),
}

/// A failed call of the CUDA driver.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{call} reported CUDA error {code}: {description}")]
pub struct CudaError {
    pub call: &'static str,
    /// The `CUresult`.
    pub code: u32,
    pub description: String,
}

/// Why a pass stopped.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("the callback failed on rows {rows:?}: {error}")]
    Callback { rows: Range<usize>, error: CallbackError },
    #[error("a kernel or a copy failed: {0}")]
    Device(#[from] CudaError),
    #[error("a thread could not be started: {0}")]
    Thread(#[from] std::io::Error),
}

/// A pass that stopped, and what it left on the host.
#[derive(Debug, thiserror::Error)]
pub struct Failure {
    /// Counted from 1 over the life of the pipeline.
    pub pass: u64,
    pub cause: Cause,
    /// Every row of every writable array.
    pub written: Vec<Written>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 12;
        write!(f, "pass {} stopped because {}", self.pass, self.cause)?;
        for written in self.written.iter().take(SHOWN) {
            write!(f, "\n  {written}")?;
        }
        if self.written.len() > SHOWN {
            write!(f, "\n  and {} more ranges", self.written.len() - SHOWN)?;
        }
        Ok(())
    }
}
