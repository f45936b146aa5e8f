//! How fast the link between a GPU and RAM is. On a slower one, a kernel that reads its data once takes as long as one
//! that rereads it would here, so the policy must be told.

use std::time::Duration;

use vramscope_model::work::Stream;
use vramscope_pager::Hardware;

use crate::driver::streams::{self, Event};
use crate::placement::paging::chunk::CHUNK_BYTES;

/// These two are of an H200 on PCIe 5. The second is for sending one chunk to RAM and bringing another back, with the
/// remapping of both. That takes less in one stop, but the two halves mostly fall in different stops.
const ASSUMED_BYTES_PER_SECOND: f64 = 52e9;
const LEAST_SWAP: Duration = Duration::from_micros(800);
/// Copies in the two directions slow each other by this much.
const BOTH_WAYS_FACTOR: f64 = 1.15;

pub fn assumed_hardware() -> Hardware {
    hardware(Duration::from_secs_f64(CHUNK_BYTES as f64 / ASSUMED_BYTES_PER_SECOND))
}

fn hardware(crossing: Duration) -> Hardware {
    Hardware {
        chunk_bytes: CHUNK_BYTES,
        link_bytes_per_second: CHUNK_BYTES as f64 / crossing.as_secs_f64(),
        // On a slower link the remapping is no slower, and the copies come to decide.
        swap: LEAST_SWAP.max(crossing.mul_f64(BOTH_WAYS_FACTOR)),
    }
}

/// Times a copy between two windows. The GPU must be idle.
pub fn measure(in_ram: u64, on_gpu: u64, stream: Stream) -> Option<Hardware> {
    let (start, end) = (Event::with_clock().ok()?, Event::with_clock().ok()?);
    let copy = || streams::copy(on_gpu, in_ram, CHUNK_BYTES, stream);
    // The first copy wakes the link, which saves power when it is idle.
    let started = copy().and_then(|()| start.mark(stream)).and_then(|()| copy()).and_then(|()| end.mark(stream));
    let finished = streams::synchronize(stream);
    let crossing = if started.is_ok() && finished.is_ok() { end.time_since(&start) } else { None };
    start.destroy();
    end.destroy();
    crossing.filter(|crossing| !crossing.is_zero()).map(hardware)
}
