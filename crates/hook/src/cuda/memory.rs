//! Allocating and freeing, other than through the virtual-memory API.

use vramscope_shm::AccountId;

use super::{Argument, Forward, OUT_OF_MEMORY, Placement, SUCCESS, Status, api};
use crate::call::{Call, Entry, Kind};
use crate::record::{self, Space};
use crate::{process, spill};

/// What a call allocates.
#[derive(Clone, Copy)]
pub struct Request {
    pub kind: Kind,
    pub account: Option<AccountId>,
    pub space: Space,
    pub bytes: Option<u64>,
    pub context: Option<usize>,
}

impl Request {
    /// Memory that goes when the current context does.
    fn in_context(kind: Kind, account: Option<AccountId>, space: Space, bytes: Option<u64>) -> Self {
        Self { kind, account, space, bytes, context: api::current_context() }
    }

    fn on_current_gpu(space: Space, bytes: Option<u64>) -> Self {
        Self::in_context(Kind::Allocation, api::current_gpu().map(AccountId::Device), space, bytes)
    }

    #[inline]
    pub fn begin(self, entry: Entry) -> Call {
        let kind = match self.account {
            Some(AccountId::Pinned) => Kind::Pinned,
            Some(AccountId::Managed) => Kind::Managed,
            _ => self.kind,
        };
        let call = Call::new(entry, kind);
        call.requested_bytes.set(self.bytes);
        if let Some(AccountId::Device(gpu)) = self.account {
            call.gpu.set(Some(gpu));
        }
        call
    }

    /// Enters the outcome. `handle` is what the call returned, if it succeeded.
    #[inline]
    pub fn finish(self, call: &Call, handle: Option<u64>) {
        // A block shows for certain which GPU the memory is on.
        let account = match (self.account, call.gpu.get()) {
            (Some(AccountId::Device(_)) | None, Some(gpu)) => Some(AccountId::Device(gpu)),
            (account, _) => account,
        };
        record::with(|recorder| {
            if let Some((account, handle)) = account.zip(handle.filter(|&handle| handle != 0)) {
                recorder.allocate(call, account, (self.space, handle), self.bytes, self.context);
            }
            recorder.refund(call);
        });
    }

    fn serve(self, entry: Entry, forward: impl Forward, handle: impl FnOnce() -> Option<u64>) -> Status {
        let call = self.begin(entry);
        let status = call.run(|| within_limit(&call, &forward));
        self.finish(&call, (status == SUCCESS).then(handle).flatten());
        status
    }
}

/// Applies `--limit` to the request itself, on a driver whose blocks cannot be seen.
#[inline]
pub fn within_limit(call: &Call, forward: &impl Forward) -> Status {
    let is_limited = process::job().is_some_and(|job| job.limit_bytes.is_set());
    let Some((gpu, bytes)) = call.gpu.get().zip(call.requested_bytes.get()).filter(|_| is_limited) else {
        return forward();
    };
    match record::with(|recorder| (!recorder.gpu(gpu).sees_blocks).then(|| recorder.admit(Some(call), gpu, bytes)))
        .flatten()
    {
        None => forward(),
        Some(false) => OUT_OF_MEMORY,
        Some(true) => {
            let status = forward();
            record::with(|recorder| recorder.settle_claim(gpu, bytes));
            status
        }
    }
}

/// Serves a request for a device pointer, which `--spill` may back with RAM. Returns the bytes left on the GPU if so.
#[inline]
fn allocate_pointer(
    call: &Call,
    forward: impl Forward,
    pointer: Argument<u64>,
    stream: Option<usize>,
) -> (Status, Option<u64>) {
    let mut spilled = None;
    let status = call.run(|| {
        let attempt = || within_limit(call, &forward);
        if !spill::is_on() {
            return attempt();
        }
        spill::allocate(call, attempt, stream).map_or_else(
            |error| error,
            |placed| {
                spilled = placed.inspect(|placed| pointer.set(placed.address)).map(|placed| placed.device_bytes);
                SUCCESS
            },
        )
    });
    (status, spilled)
}

pub fn allocate(entry: Entry, forward: impl Forward, pointer: Argument<u64>, bytes: u64) -> Status {
    let request = Request::on_current_gpu(Space::Device, Some(bytes));
    let call = request.begin(entry);
    let (status, on_device) = allocate_pointer(&call, forward, pointer, None);
    Request { bytes: on_device.or(request.bytes), ..request }
        .finish(&call, pointer.get().filter(|_| status == SUCCESS));
    status
}

pub fn allocate_pitched(
    entry: Entry,
    forward: impl Forward,
    pointer: Argument<u64>,
    pitch: Argument<u64>,
    width: u64,
    height: u64,
) -> Status {
    /// What the driver rounds rows to on every GPU since Fermi.
    const ROW_ALIGNMENT: u64 = 512;
    let usual_pitch = width.checked_next_multiple_of(ROW_ALIGNMENT).unwrap_or(u64::MAX);
    let request = Request::on_current_gpu(Space::Device, Some(usual_pitch.saturating_mul(height)));
    let call = request.begin(entry);
    let (status, on_device) = allocate_pointer(&call, forward, pointer, None);
    if on_device.is_some() {
        pitch.set(usual_pitch);
    }
    let bytes = on_device.or(pitch.get().map(|pitch| pitch.saturating_mul(height)));
    Request { bytes, ..request }.finish(&call, pointer.get().filter(|_| status == SUCCESS));
    status
}

#[inline]
pub fn allocate_from_pool(
    entry: Entry,
    forward: impl Forward,
    pointer: Argument<u64>,
    bytes: u64,
    pool: Option<usize>,
    stream: usize,
) -> Status {
    let of_pool = pool.and_then(|pool| record::with(|recorder| recorder.pool_account(pool)).flatten());
    let account = of_pool.or_else(|| api::gpu_of_stream(stream).map(AccountId::Device));
    let request = Request { kind: Kind::Pool, account, space: Space::Device, bytes: Some(bytes), context: None };
    if api::is_capturing(stream) {
        // This is a graph node. Its memory comes, and is entered, when the graph is launched.
        let status = Call::new(entry, Kind::Upkeep).run(forward);
        if let (SUCCESS, Some(account)) = (status, account) {
            record::with(|recorder| recorder.count_allocation(account, 0));
        }
        return status;
    }
    let call = request.begin(entry);
    let (status, on_device) = allocate_pointer(&call, forward, pointer, Some(stream));
    Request { bytes: on_device.or(request.bytes), ..request }
        .finish(&call, pointer.get().filter(|_| status == SUCCESS));
    status
}

pub fn note_pool(entry: Entry, forward: impl Forward, pool: Argument<usize>, placement: Option<Placement>) -> Status {
    let status = Call::new(entry, Kind::Upkeep).run(forward);
    if let (SUCCESS, Some(pool), Some(account)) = (status, pool.get(), placement.and_then(Placement::account)) {
        record::with(|recorder| recorder.note_pool(pool, account));
    }
    status
}

pub fn trim_pool(entry: Entry, forward: impl Forward) -> Status {
    Call::new(entry, Kind::Release).run(|| {
        spill::trim();
        forward()
    })
}

pub fn allocate_managed(entry: Entry, forward: impl Forward, pointer: Argument<u64>, bytes: u64) -> Status {
    Request::in_context(Kind::Managed, Some(AccountId::Managed), Space::Device, Some(bytes)).serve(
        entry,
        forward,
        || pointer.get(),
    )
}

/// `address` gives the start of the pinned range once the call has succeeded.
pub fn pin(entry: Entry, forward: impl Forward, address: impl FnOnce() -> Option<u64>, bytes: u64) -> Status {
    Request::in_context(Kind::Pinned, Some(AccountId::Pinned), Space::Host, Some(bytes)).serve(entry, forward, address)
}

/// `CUDA_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlatArray {
    extent: [u64; 2],
    format: i32,
    channels: u32,
}

/// `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Array {
    extent: [u64; 3],
    format: i32,
    channels: u32,
    flags: u32,
}

impl From<FlatArray> for Array {
    fn from(FlatArray { extent: [width, height], format, channels }: FlatArray) -> Self {
        Self { extent: [width, height, 0], format, channels, flags: 0 }
    }
}

impl Array {
    /// Unknown for compressed and video formats.
    fn bytes(self, levels: u32) -> Option<u64> {
        const LAYERED_OR_CUBEMAP: u32 = 0x01 | 0x04;
        const SPARSE_OR_DEFERRED: u32 = 0x40 | 0x80;
        let channel_bytes = match self.format {
            _ if self.flags & SPARSE_OR_DEFERRED != 0 => 0,
            0x01 | 0x08 => 1,
            0x02 | 0x09 | 0x10 => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => return None,
        };
        let [width, height, depth] = self.extent;
        let level_bytes = |level: u32| {
            let extent = [
                width >> level,
                height >> level,
                if self.flags & LAYERED_OR_CUBEMAP == 0 { depth >> level } else { depth },
            ];
            extent
                .into_iter()
                .fold(channel_bytes * u64::from(self.channels), |bytes, len| bytes.saturating_mul(len.max(1)))
        };
        Some((0..levels.clamp(1, 32)).map(level_bytes).fold(0, u64::saturating_add))
    }
}

pub fn allocate_array(
    entry: Entry,
    forward: impl Forward,
    handle: Argument<u64>,
    array: Option<Array>,
    levels: u32,
) -> Status {
    Request::on_current_gpu(Space::Array, array.and_then(|array| array.bytes(levels)))
        .serve(entry, forward, || handle.get())
}

#[inline]
pub fn free(entry: Entry, forward: impl Forward, space: Space, handle: u64) -> Status {
    let call = Call::new(entry, Kind::Release);
    let allocation = record::with(|recorder| recorder.begin_release(&call, (space, handle))).flatten();
    let status = call.run(forward);
    if !call.leaving.borrow().is_empty() {
        record::with(|recorder| recorder.finish_leaving(&call));
    }
    if let Some(allocation) = allocation.filter(|_| status != SUCCESS) {
        record::with(|recorder| recorder.restore((space, handle), allocation));
    }
    status
}

/// Frees a device pointer, at once or in a stream's order.
#[inline]
pub fn free_pointer(entry: Entry, forward: impl Forward, address: u64, stream: Option<usize>) -> Status {
    free(entry, || spill::free(address, stream).unwrap_or_else(&forward), Space::Device, address)
}

/// An import belongs to the process that allocated it, and is only counted.
pub fn import(entry: Entry, forward: impl Forward) -> Status {
    let status = Call::new(entry, Kind::Upkeep).run(forward);
    if let (SUCCESS, Some(gpu)) = (status, api::current_gpu()) {
        record::with(|recorder| recorder.book.ledger(AccountId::Device(gpu)).account.import_count.count());
    }
    status
}

/// `handle` is a device pointer or a physical handle.
pub fn export(forward: impl Forward, handle: u64) -> Status {
    let status = forward();
    if status != SUCCESS && spill::is_on() {
        record::with(|recorder| {
            if recorder.spilled.contains(handle) || recorder.is_spilled_handle(handle) {
                recorder.book.refused_exports.count();
            }
        });
    }
    status
}
