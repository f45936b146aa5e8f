//! The driver's start, contexts, and launches.

use super::{Argument, Forward, SUCCESS, Status, api};
use crate::call::{Call, Entry, Kind};
use crate::{record, spill, stack};

/// A call that needs only to be known by its kind.
#[inline(always)]
pub fn watch(entry: Entry, forward: impl Forward, kind: Kind) -> Status {
    Call::new(entry, kind).run(forward)
}

#[inline(always)]
pub fn launch(entry: Entry, forward: impl Forward, kernel: usize) -> Status {
    let mut call = Call::new(entry, Kind::Launch);
    call.kernel = kernel;
    call.run(forward)
}

pub fn start(entry: Entry, forward: impl Forward) -> Status {
    crate::sys::keeping_errno(stack::find_interpreter);
    record::with(|recorder| recorder.book.saw_cuda.set(1));
    watch(entry, forward, Kind::Start)
}

pub fn create(entry: Entry, forward: impl Forward, ordinal: i32) -> Status {
    let call = Call::new(entry, Kind::Context);
    call.gpu.set(api::gpu_of(ordinal));
    let status = call.run(forward);
    if let (SUCCESS, Some(gpu)) = (status, call.gpu.get()) {
        record::with(|recorder| recorder.note_context(gpu));
        spill::check_support(ordinal);
    }
    status
}

pub fn retain_primary(entry: Entry, forward: impl Forward, context: Argument<usize>, ordinal: i32) -> Status {
    let status = create(entry, forward, ordinal);
    if let (SUCCESS, Some(gpu)) = (status, api::gpu_of(ordinal)) {
        record::with(|recorder| recorder.gpu(gpu).primary_context = context.get());
    }
    status
}

pub fn destroy(entry: Entry, forward: impl Forward, context: usize) -> Status {
    let status = watch(entry, forward, Kind::ContextEnd);
    if status == SUCCESS {
        forget(entry, context);
    }
    status
}

/// A reset always ends the context, and a release only if it was the last.
pub fn end_primary(entry: Entry, forward: impl Forward, ordinal: i32, is_reset: bool) -> Status {
    let status = watch(entry, forward, Kind::ContextEnd);
    if status == SUCCESS
        && (is_reset || api::primary_context_is_active(ordinal) == Some(false))
        && let Some(gpu) = api::gpu_of(ordinal)
        && let Some(context) = record::with(|recorder| recorder.gpu(gpu).primary_context).flatten()
    {
        forget(entry, context);
    }
    status
}

fn forget(entry: Entry, context: usize) {
    record::with(|recorder| recorder.end_context(context));
    spill::end_context(entry, context);
}

pub fn set_limit(entry: Entry, forward: impl Forward, limit: i32, bytes: u64) -> Status {
    const MALLOC_HEAP: i32 = 2;
    let status = watch(entry, forward, Kind::Upkeep);
    if status == SUCCESS
        && limit == MALLOC_HEAP
        && let Some(gpu) = api::current_gpu()
    {
        record::with(|recorder| recorder.note_heap_limit(gpu, bytes));
    }
    status
}

/// Counts the graph captures in progress, during which `--spill` must not synchronise.
pub fn change_captures(entry: Entry, forward: impl Forward, stream: usize) -> Status {
    if !spill::is_on() {
        return watch(entry, forward, Kind::Upkeep);
    }
    let before = api::is_capturing(stream);
    let status = watch(entry, forward, Kind::Upkeep);
    spill::count_captures(i32::from(api::is_capturing(stream)) - i32::from(before));
    status
}
