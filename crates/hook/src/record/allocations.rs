//! What the program asked the driver for, and from where.

use std::collections::BTreeMap;

use vramscope_shm::{AccountId, Counter, Need};

use super::{Charge, Recorder, Table};
use crate::call::{Call, Kind};

/// Smaller allocations share a block, which can be handed to another thread before their free returns.
const OWN_BLOCK_BYTES: u64 = 2 << 20;

/// The kinds of handle, whose values may coincide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Space {
    Device,
    Host,
    Array,
    Physical,
}

#[derive(Clone, Copy)]
pub struct Allocation {
    pub charge: Charge,
    /// The context that takes it along when it ends. Pool and physical allocations have none.
    pub context: Option<usize>,
    /// The handles and mappings that keep it alive.
    references: u32,
}

#[derive(Default)]
pub struct Allocations {
    live: Table<(Space, u64), Allocation>,
    /// The physical allocation mapped at each address, with the mapping's length.
    mappings: BTreeMap<u64, (u64, u64)>,
    /// The account that each pool's allocations go to.
    pools: Table<usize, AccountId>,
}

impl Recorder {
    /// Enters the part of a request that a new block covers.
    pub(super) fn prepay(&mut self, call: &Call, block: Counter, gpu: u8, bytes: u64) {
        let counter = match (call.kind, block) {
            (Kind::Allocation, _) => Counter::Requested,
            (Kind::Pool, _) => Counter::PoolRequested,
            _ => return,
        };
        let site = call
            .prepaid
            .get()
            .map_or_else(|| self.site_of(Some(call), AccountId::Device(gpu), counter), |paid| paid.site);
        let paid = call.prepaid.get().map_or(0, |paid| paid.bytes);
        let due = bytes.min(call.requested_bytes.get().map_or(bytes, |requested| requested.saturating_sub(paid)));
        self.enter(site, due as i64);
        call.prepaid.set(Some(Charge { site, bytes: paid + due }));
    }

    pub fn refund(&mut self, call: &Call) {
        if let Some(paid) = call.prepaid.take() {
            self.discharge(paid);
        }
    }

    /// Enters a successful request in full, and returns its charge. Of unknown size, it is the blocks that it took.
    pub fn pay(&mut self, call: &Call, account: AccountId, bytes: Option<u64>) -> Charge {
        let is_pooled = call.kind == Kind::Pool && matches!(account, AccountId::Device(_));
        let counter = if is_pooled { Counter::PoolRequested } else { Counter::Requested };
        let prepaid = call.prepaid.get().filter(|paid| self.book.sites.account(paid.site) == account);
        let paid = prepaid.unwrap_or_else(|| Charge { site: self.site_of(Some(call), account, counter), bytes: 0 });
        let bytes = bytes.unwrap_or(paid.bytes);
        if prepaid.is_some() {
            call.prepaid.take();
        }
        self.enter(paid.site, bytes as i64 - paid.bytes as i64);
        self.mark(account);
        self.publish(account);
        Charge { site: paid.site, bytes }
    }

    pub fn allocate(
        &mut self,
        call: &Call,
        account: AccountId,
        key: (Space, u64),
        bytes: Option<u64>,
        context: Option<usize>,
    ) {
        // The driver has reused the handle, so whatever had it was freed out of our sight.
        if let Some(stale) = self.allocations.live.remove(&key) {
            self.discharge(stale.charge);
        }
        let charge = self.pay(call, account, bytes);
        self.allocations.live.put(key, Allocation { charge, context, references: 1 });
        self.count_allocation(account, charge.bytes);
    }

    pub fn count_allocation(&mut self, account: AccountId, bytes: u64) {
        let (need, counted) = match account {
            AccountId::Pinned => (Need::Pinned, account),
            AccountId::Managed => (Need::Managed, account),
            AccountId::Device(gpu) | AccountId::Tensors(gpu) | AccountId::Spilled(gpu) => {
                (Need::Allocation, AccountId::Device(gpu))
            }
        };
        self.note_success(need, bytes);
        let figures = self.book.ledger(counted).account;
        figures.allocation_count.count();
        if let AccountId::Device(gpu) = account
            && let Some(free) = self.gpu(gpu).told_free_bytes
            && (free / 4..=free).contains(&bytes)
            && bytes > figures.grab_taken_bytes.get()
        {
            figures.grab_free_bytes.set(free);
            figures.grab_taken_bytes.set(bytes);
        }
    }

    /// Drops one reference before the driver is called, as afterwards the handle may already be another thread's.
    /// Returns the allocation if that was its last.
    pub fn begin_release(&mut self, call: &Call, key: (Space, u64)) -> Option<Allocation> {
        let allocation = self.allocations.live.remove(&key)?;
        if allocation.references > 1 {
            self.allocations.live.put(key, Allocation { references: allocation.references - 1, ..allocation });
            return None;
        }
        let charge = allocation.charge;
        if charge.bytes >= OWN_BLOCK_BYTES && self.book.sites.counter(charge.site) == Counter::Requested {
            call.leaving.borrow_mut().push(charge);
        } else {
            self.discharge(charge);
        }
        Some(allocation)
    }

    pub fn finish_leaving(&mut self, call: &Call) {
        call.leaving.take().into_iter().for_each(|charge| self.discharge(charge));
    }

    /// Puts back an allocation that the driver refused to free.
    pub fn restore(&mut self, key: (Space, u64), allocation: Allocation) {
        self.allocations.live.put(key, allocation);
        self.charge(allocation.charge);
    }

    pub fn retain(&mut self, handle: u64) {
        self.allocations.live.entry((Space::Physical, handle)).and_modify(|allocation| allocation.references += 1);
    }

    pub fn map(&mut self, address: u64, len: u64, handle: u64) {
        if self.allocations.live.contains_key(&(Space::Physical, handle)) {
            self.retain(handle);
            self.allocations.mappings.insert(address, (len, handle));
        }
    }

    pub fn begin_unmap(&mut self, call: &Call, address: u64, len: u64) {
        let end = address.saturating_add(len);
        let whole = self.allocations.mappings.range(address..end).filter(|&(start, (len, _))| start + len <= end);
        for (start, handle) in whole.map(|(&start, &(_, handle))| (start, handle)).collect::<Vec<_>>() {
            self.allocations.mappings.remove(&start);
            self.begin_release(call, (Space::Physical, handle));
        }
    }

    pub fn is_spilled_handle(&self, handle: u64) -> bool {
        let allocation = self.allocations.live.get(&(Space::Physical, handle));
        allocation
            .is_some_and(|allocation| matches!(self.book.sites.account(allocation.charge.site), AccountId::Spilled(_)))
    }

    pub fn end_context(&mut self, context: usize) {
        let ended: Vec<_> =
            self.allocations.live.extract_if(|_, allocation| allocation.context == Some(context)).collect();
        ended.into_iter().for_each(|(_, allocation)| self.discharge(allocation.charge));
    }

    pub fn note_pool(&mut self, pool: usize, account: AccountId) {
        self.allocations.pools.put(pool, account);
    }

    pub fn pool_account(&self, pool: usize) -> Option<AccountId> {
        self.allocations.pools.get(&pool).copied()
    }

    pub fn live_allocations(&self, account: AccountId, space: Space) -> impl Iterator<Item = (u64, u64)> {
        let within = self.allocations.live.iter().filter(move |(key, allocation)| {
            key.0 == space && self.book.sites.account(allocation.charge.site) == account
        });
        within.map(|(&(_, handle), allocation)| (handle, allocation.charge.bytes))
    }
}
