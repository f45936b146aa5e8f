//! The driver's own pools, which allocate in a stream's order.

use rustc_hash::FxHashMap;
use vramscope_model::work::Stream;
use vramscope_shm::AccountId;

use super::argument::Argument;
use super::memory::Order;
use super::vmm;
use super::wrapped::{Forward, Wrapped};
use crate::driver::api::{self, Ordinal, SUCCESS, Status, status_of};
use crate::driver::bindings::{CUmemAccessDesc_v1, CUmemPool_attribute, CUmemPoolProps};
use crate::driver::gpus;
use crate::job::lock::StateLock;
use crate::ledger::{self, Action, Space};
use crate::placement::paging::Figure;
use crate::placement::{current, paging, spill};

/// The account that each pool's allocations go to, by its handle.
static ACCOUNTS: StateLock<FxHashMap<usize, AccountId>> = StateLock::new(|| Some(FxHashMap::default()));

pub fn after_fork_in_child() {
    ACCOUNTS.after_fork_in_child();
}

/// For a call that gives the program a pool's handle.
pub fn learn(
    call: Wrapped<impl Forward>,
    pool: Argument<usize>,
    account: impl FnOnce() -> Option<AccountId>,
) -> Status {
    let status = call.run_as(Action::Upkeep);
    if let (SUCCESS, Some(pool), Some(account)) = (status, pool.get(), account()) {
        ACCOUNTS.with(|accounts| accounts.insert(pool, account));
    }
    status
}

pub fn create(call: Wrapped<impl Forward>, pool: Argument<usize>, properties: Option<CUmemPoolProps>) -> Status {
    // The pager could neither export an allocation as the pool's, nor keep to the pool's own limit.
    if properties.is_some_and(|given| given.handleTypes != 0 || given.maxSize != 0 || given.usage != 0) {
        paging::pools::note_special_pool(call.origin);
    }
    learn(call, pool, || properties.and_then(|given| vmm::account_at(given.allocType, given.location)))
}

/// Paged allocations that are made in the pool's name must be open to the same peers.
pub fn set_access(
    call: Wrapped<impl Forward>,
    pool: usize,
    access: Argument<CUmemAccessDesc_v1>,
    count: usize,
) -> Status {
    let status = call.run_as(Action::Upkeep);
    let (SUCCESS, Some(AccountId::Device(gpu))) = (status, account_of(pool)) else { return status };
    // SAFETY: the driver takes that many.
    let peers = vmm::gpus_let_in(unsafe { access.as_slice(count) });
    status_of(peers.into_iter().try_for_each(|peer| paging::reach::let_in(call.origin, gpu, peer)))
}

#[inline]
fn account_of(pool: usize) -> Option<AccountId> {
    ACCOUNTS.with(|accounts| accounts.get(&pool).copied())?
}

pub fn account_of_device(ordinal: Ordinal) -> Option<AccountId> {
    gpus::of_ordinal(ordinal).map(AccountId::Device)
}

/// With no `pool`, it is the one of the stream's device.
#[inline]
pub fn allocate(
    call: Wrapped<impl Forward>,
    pointer: Argument<u64>,
    bytes: u64,
    pool: Option<usize>,
    stream: Stream,
) -> Status {
    let account = pool.and_then(account_of).or_else(|| gpus::of_stream(stream).map(AccountId::Device));
    if api::is_capturing(stream) {
        // This makes a graph node. Its memory comes, and is entered, when the graph is launched.
        let status = call.run_as(Action::Upkeep);
        if let (SUCCESS, Some(account)) = (status, account) {
            ledger::with(|keeper| keeper.count_allocation(account, 0));
        }
        return status;
    }
    let order =
        Order { action: Action::AllocateFromPool, account, space: Space::Device, bytes: Some(bytes), context: None };
    let origin = call.origin;
    let status = order.serve_pointer(call, pointer, Some(stream));
    if let (SUCCESS, Some(AccountId::Device(gpu)), Some(address)) = (status, account, pointer.get()) {
        paging::pools::note_allocation(origin, pool, gpu, address);
    }
    status
}

pub fn attribute(call: Wrapped<impl Forward>, pool: usize, which: CUmemPool_attribute, value: Argument<u8>) -> Status {
    let status = call.forward();
    if let (SUCCESS, Some(figure)) = (status, Figure::of(which)) {
        // SAFETY: each of the figures has 64 bits.
        let value = unsafe { value.cast::<u64>() };
        value.set(paging::pools::correct(call.origin, pool, figure, value.get().unwrap_or(0)));
    }
    status
}

pub fn set_attribute(call: Wrapped<impl Forward>, pool: usize, which: CUmemPool_attribute) -> Status {
    let status = call.forward();
    if let (SUCCESS, Some(Figure::Highest(count))) = (status, Figure::of(which)) {
        paging::pools::reset_highest(call.origin, pool, count);
    }
    status
}

pub fn destroy(call: Wrapped<impl Forward>, pool: usize) -> Status {
    let origin = call.origin;
    let status = trim(call);
    if status == SUCCESS {
        paging::pools::note_end(origin, pool);
    }
    status
}

pub fn trim(call: Wrapped<impl Forward>) -> Status {
    current::run(&call.begin(Action::Release, None, None), || {
        spill::trim();
        paging::pools::trim(call.origin);
        call.forward()
    })
}
