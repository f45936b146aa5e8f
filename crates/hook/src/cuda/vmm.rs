//! The virtual-memory API. Physical memory lasts until its last handle and its last mapping have gone.

use vramscope_shm::AccountId;

use super::memory::{self, Request};
use super::{Argument, Forward, PhysicalProperties, SUCCESS, Status};
use crate::call::{Call, Entry, Kind};
use crate::record::{self, Space};
use crate::spill;

pub fn create(
    entry: Entry,
    forward: impl Forward,
    handle: Argument<u64>,
    bytes: u64,
    properties: Option<PhysicalProperties>,
) -> Status {
    let account = properties.and_then(|properties| properties.placement.account());
    let mut request =
        Request { kind: Kind::Allocation, account, space: Space::Physical, bytes: Some(bytes), context: None };
    let call = request.begin(entry);
    // Tile pools for sparse arrays must be on the device.
    let may_spill = spill::is_on() && properties.is_some_and(|properties| properties.usage == 0);
    let status = call.run(|| {
        let attempt = || memory::within_limit(&call, &forward);
        match call.gpu.get().filter(|_| may_spill).map(|gpu| (gpu, spill::create_physical(&call, attempt))) {
            None => attempt(),
            Some((_, Err(error))) => error,
            Some((_, Ok(None))) => SUCCESS,
            Some((gpu, Ok(Some(in_ram)))) => {
                handle.set(in_ram);
                request.account = Some(AccountId::Spilled(gpu));
                SUCCESS
            }
        }
    });
    request.finish(&call, handle.get().filter(|_| status == SUCCESS));
    status
}

pub fn retain(forward: impl Forward, handle: Argument<u64>) -> Status {
    let status = forward();
    if let (SUCCESS, Some(handle)) = (status, handle.get()) {
        record::with(|recorder| recorder.retain(handle));
    }
    status
}

pub fn map(entry: Entry, forward: impl Forward, address: u64, len: u64, handle: u64) -> Status {
    let status = Call::new(entry, Kind::Upkeep).run(forward);
    if status == SUCCESS {
        record::with(|recorder| recorder.map(address, len, handle));
    }
    status
}

pub fn unmap(entry: Entry, forward: impl Forward, address: u64, len: u64) -> Status {
    let call = Call::new(entry, Kind::Release);
    record::with(|recorder| recorder.begin_unmap(&call, address, len));
    let status = call.run(forward);
    record::with(|recorder| recorder.finish_leaving(&call));
    status
}
