//! Paged allocations, whose bytes go back and forth between a GPU's account and its account of spilled memory.

use std::time::Duration;

use vramscope_model::Counter;
use vramscope_shm::{AccountId, MAX_GPUS, MAX_PAGING_SITES, SiteId};

use super::call::Call;
use super::sites::{Lender, SiteKey};
use super::table::Table;
use super::writer::Writer;
use crate::os::arch::Registers;
use crate::stack::Depth;

/// The sites of one allocation's stack.
#[derive(Clone, Copy)]
pub struct PagedHolder {
    pub on_gpu: SiteId,
    pub in_ram: SiteId,
}

/// What has become of one GPU's paged memory.
pub struct PagedMemory<'a> {
    /// What each site has gained or lost since the last time.
    pub changes: &'a [(SiteId, i64)],
    /// RAM that the pager has taken, and that no allocation lies in.
    pub spare_ram_bytes: u64,
    /// All its frames, less all its allocations.
    pub surplus_bytes: i64,
}

/// What one launch or new array has cost.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct PagingCost {
    pub moved_in_bytes: u64,
    pub moved_out_bytes: u64,
    pub stalled: Duration,
    pub slowed: Duration,
    pub stop_count: u64,
    pub missed_stop_count: u64,
    pub unseen_graph_count: u64,
}

#[derive(Default)]
pub struct Paged {
    spare_ram_bytes: [u64; MAX_GPUS],
    /// Each site's place in its GPU's list of costs.
    places: Table<SiteId, usize>,
}

pub fn begin(writer: &mut Writer, call: &Call, gpu: u8) -> PagedHolder {
    // The frames come in a call of the pager's own, so this one would not note what the need was before them.
    call.draft.borrow_mut().need_before = Some(writer.book.arrays(gpu).need_bytes.get());
    PagedHolder {
        on_gpu: writer.site_of(call, AccountId::Device(gpu), Counter::Requested),
        in_ram: writer.site_of(call, AccountId::Spilled(gpu), Counter::Requested),
    }
}

impl Paged {
    pub fn enter(&mut self, writer: &mut Writer, gpu: u8, memory: &PagedMemory) {
        for &(site, amount) in memory.changes {
            writer.add(site, amount);
        }
        let spare_before = std::mem::replace(&mut self.spare_ram_bytes[usize::from(gpu)], memory.spare_ram_bytes);
        if spare_before != memory.spare_ram_bytes {
            let site = writer.sites.of_no_line(SiteKey::new(AccountId::Spilled(gpu), Counter::Requested));
            writer.add(site, memory.spare_ram_bytes as i64 - spare_before as i64);
        }
        writer.paging_surplus[usize::from(gpu)] = memory.surplus_bytes;

        // Only now is the whole change in. Halfway through a swap, a chunk would count twice.
        for account in [AccountId::Device(gpu), AccountId::Spilled(gpu)] {
            writer.mark_if_peak(account);
            writer.publish(account);
        }
    }

    /// `lender` stands in for the line of a thread that has no Python frames.
    pub fn enter_cost(
        &mut self,
        writer: &mut Writer,
        from: Registers,
        lender: Option<SiteId>,
        gpu: u8,
        cost: &PagingCost,
    ) {
        let paging = writer.book.paging(gpu);
        paging.moved_in_bytes.add(cost.moved_in_bytes as i64);
        paging.moved_out_bytes.add(cost.moved_out_bytes as i64);
        paging.stalled_ns.add(cost.stalled.as_nanos() as i64);
        paging.slowed_ns.add(cost.slowed.as_nanos() as i64);
        paging.stop_count.add(cost.stop_count as i64);
        paging.missed_stop_count.add(cost.missed_stop_count as i64);
        paging.unseen_graph_count.add(cost.unseen_graph_count as i64);

        let lost = cost.stalled + cost.slowed;
        if lost.is_zero() {
            return;
        }
        let key = SiteKey {
            lender: lender.map(Lender::Earlier),
            ..SiteKey::new(AccountId::Spilled(gpu), Counter::Requested)
        };
        let site = writer.sites.find(from, Depth::PythonIfAny, key).site;
        let first_unused = || paging.sites.iter().position(|entry| entry.site.get().is_none());
        let place = *self.places.entry(site).or_insert_with(|| first_unused().unwrap_or(MAX_PAGING_SITES));
        if let Some(entry) = paging.sites.get(place) {
            entry.site.set(Some(site.0.into()));
            entry.moved_bytes.add((cost.moved_in_bytes + cost.moved_out_bytes) as i64);
            entry.lost_ns.add(lost.as_nanos() as i64);
        }
    }
}
