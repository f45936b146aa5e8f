//! `ioctl`, through which every block of video memory passes.

use std::ffi::{c_int, c_ulong};

use super::Next;
use crate::call::Call;
use crate::{process, record, rm};

pub(super) static NEXT: Next = Next::new(c"ioctl");

/// libc's is variadic, but has one optional word, which both ABIs pass like any other argument.
#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, number: c_ulong, arguments: *mut u8) -> c_int {
    type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;
    // SAFETY: it is libc's `ioctl`, with the program's own arguments.
    let call = |next| unsafe { std::mem::transmute::<usize, Ioctl>(next)(fd, number, arguments) };
    let forward = || NEXT.find().map_or(-1, call);
    // SAFETY: these are the arguments of one `ioctl`.
    match unsafe { rm::Request::recognise(number, arguments) } {
        Some(request) => Call::with_current(|call| watch(call, &request, forward)),
        None => forward(),
    }
}

fn watch(call: Option<&Call>, request: &rm::Request, forward: impl FnOnce() -> c_int) -> c_int {
    let Some(job) = process::job() else { return forward() };
    let block = request.block();
    let is_gated = job.limit_bytes.is_set() || call.is_some_and(|call| call.headroom.get().is_some());
    let admission = record::with(|recorder| {
        let claim =
            block.filter(|_| is_gated).and_then(|(parent, bytes)| Some((recorder.gpu_under(call, parent)?, bytes)));
        let is_admitted = claim.is_none_or(|(gpu, bytes)| recorder.admit(call, gpu, bytes));
        is_admitted.then(|| {
            recorder.share.requests_begun.count();
            claim
        })
    });
    let claim = match admission {
        None => return forward(),
        Some(Some(claim)) => claim,
        Some(None) => {
            request.answer_no_memory();
            return 0;
        }
    };
    let result = forward();
    record::with(|recorder| {
        if let Some(outcome) = (result == 0).then(|| request.outcome()).flatten() {
            recorder.observe(call, outcome, block.map_or(0, |(_, bytes)| bytes));
        }
        if let Some((gpu, bytes)) = claim {
            recorder.settle_claim(gpu, bytes);
        }
        recorder.share.requests_ended.count();
    });
    result
}
