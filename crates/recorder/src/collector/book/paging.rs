//! Reads what paging has cost a process out of its book.

use vramscope_shm::{Book, SiteId};
use vramscope_trace::{Paging, PagingCost};

/// `None` if the hook has written nothing, as in any job without paging.
pub fn figures(book: &Book, gpu: u8) -> Option<Paging> {
    let shared = book.paging(gpu);
    let paging = Paging {
        fits_in_bytes: shared.fits_in_bytes.known(),
        moved_in_bytes: shared.moved_in_bytes.get(),
        moved_out_bytes: shared.moved_out_bytes.get(),
        stalled_ns: shared.stalled_ns.get(),
        slowed_ns: shared.slowed_ns.get(),
        stop_count: shared.stop_count.get(),
        missed_stop_count: shared.missed_stop_count.get(),
        unseen_graph_count: shared.unseen_graph_count.get(),
        driver_is_too_old: shared.driver_is_too_old.is_set(),
        peak_shared_bytes: shared.peak_shared_bytes.get(),
        peak_registered_bytes: shared.peak_registered_bytes.get(),
        unpaged_count: shared.unpaged_count.get(),
    };
    if paging == Paging::default() { None } else { Some(paging) }
}

/// The sites that have cost anything.
pub fn costs(book: &Book, gpu: u8) -> Vec<(SiteId, PagingCost)> {
    let mut costs = Vec::new();
    for entry in &book.paging(gpu).sites {
        let Some(site) = entry.site.get() else { break };
        let cost = PagingCost { moved_bytes: entry.moved_bytes.get(), lost_ns: entry.lost_ns.get() };
        if !cost.is_nothing() {
            costs.push((SiteId(site as u32), cost));
        }
    }
    costs
}

#[cfg(test)]
mod tests {
    use vramscope_model::Counter;
    use vramscope_shm::{AccountId, Record, SiteKind};
    use vramscope_trace::{Options, View};

    use super::super::{History, read_holders};
    use super::*;
    use crate::collector::frames::FrameTable;
    use crate::shared::SharedMemory;

    #[test]
    fn sites_with_a_cost_become_holders_of_nothing_with_the_largest_loss_first() {
        let shared = SharedMemory::create(Options::default()).unwrap();
        let lists = shared.read_book(0, |book| {
            book.account(AccountId::Device(0)).figures.has_had_context.set(1);
            assert_eq!(figures(book, 0), None);
            book.paging(0).stalled_ns.set(7);
            assert_eq!(figures(book, 0), Some(Paging { stalled_ns: 7, ..Paging::default() }));

            let account = AccountId::Spilled(0);
            let kind = SiteKind { account, counter: Counter::Requested, framework: None, follows_earlier_line: false };
            for (entry, lost_ns) in book.paging(0).sites.iter().zip([2, 0, 5]) {
                entry.site.set(book.sites.add(kind, Record::default()).map(|site| site.0.into()));
                entry.lost_ns.set(lost_ns);
            }
            read_holders(book, &History::default(), &mut FrameTable::default())
        });
        let [list] = &lists.unwrap()[..] else { panic!("there should be one list") };
        let holders = Vec::from_iter(list.holders.iter().map(|holder| (holder.bytes, holder.paging.lost_ns)));
        assert_eq!((list.view, holders), (View::Paging, vec![(0, 5), (0, 2)]));
    }
}
