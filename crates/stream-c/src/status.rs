//! Turns errors and panics into a status and a message.

use crate::types::vs_status;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use stream::{Cause, Error};

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub(crate) fn last_message() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function.
pub(crate) fn guarded(body: impl FnOnce() -> Result<(), Error>) -> vs_status {
    let (status, text) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return vs_status::VS_OK,
        Ok(Err(error)) => (status_of(&error), error.to_string()),
        Err(_) => (vs_status::VS_INTERNAL, "vramscope-stream has a bug; standard error has the details".into()),
    };
    // The thread's storage has gone if this is a call from a destructor at exit.
    let _ = MESSAGE.try_with(|message| message.replace(CString::new(text).unwrap_or_default()));
    status
}

fn status_of(error: &Error) -> vs_status {
    match error {
        Error::NoDriver(_) => vs_status::VS_NO_DRIVER,
        Error::Invalid(_) => vs_status::VS_INVALID,
        Error::Overlap { .. } => vs_status::VS_OVERLAP,
        Error::BudgetTooSmall { .. } => vs_status::VS_BUDGET_TOO_SMALL,
        Error::Cuda(_) => vs_status::VS_CUDA_FAILED,
        Error::Failed(failure) => match failure.cause {
            Cause::Callback { .. } => vs_status::VS_CALLBACK_FAILED,
            Cause::Device(_) => vs_status::VS_CUDA_FAILED,
            Cause::Thread(_) => vs_status::VS_INTERNAL,
        },
    }
}
