//! Reads a process's holders out of its book.

use std::collections::{BTreeMap, HashMap};

use vramscope_shm::{AccountId, Book, Counter, Frame, Moment, PackedFrame, SiteId};
use vramscope_trace::{Holder, HolderList, Purpose, View};

use super::book::failed_gpu;
use super::history::History;

const MAX_HOLDERS: usize = 2000;

/// Numbers the frames of all the job's processes.
#[derive(Default)]
pub struct FrameTable {
    numbers: HashMap<Frame, u32>,
}

fn gpu_of(account: AccountId) -> Option<usize> {
    match account {
        AccountId::Device(gpu) | AccountId::Tensors(gpu) | AccountId::Spilled(gpu) => Some(gpu.into()),
        AccountId::Pinned | AccountId::Managed => None,
    }
}

fn purpose(book: &Book, site: SiteId) -> Purpose {
    match book.sites.counter(site) {
        _ if matches!(book.sites.account(site), AccountId::Tensors(_)) => Purpose::Tensor,
        Counter::StackBlocks => Purpose::KernelStacks,
        Counter::HeapBlocks => Purpose::DeviceHeap,
        Counter::CodeBlocks => Purpose::Code,
        Counter::ContextBlocks => Purpose::Context,
        Counter::UnknownBlocks => Purpose::Unknown,
        _ => Purpose::Allocation,
    }
}

impl FrameTable {
    pub fn read_lists(&mut self, book: &Book, history: &History) -> Vec<HolderList> {
        let mut sites_by_account = HashMap::<AccountId, Vec<SiteId>>::new();
        book.sites.ids().for_each(|site| sites_by_account.entry(book.sites.account(site)).or_default().push(site));
        let held = |account: AccountId, moment: Moment| {
            let sites = sites_by_account.get(&account).into_iter().flatten();
            let read = || {
                sites.clone().map(|&site| (site, book.held_by(site, moment))).filter(|&(_, bytes)| bytes > 0).collect()
            };
            book.ledger(account).steadily(moment, read)
        };
        let mut views = BTreeMap::<(Option<usize>, View), Vec<(SiteId, u64)>>::new();
        for &account in sites_by_account.keys() {
            let view = match account {
                AccountId::Device(_) => View::DevicePeak,
                AccountId::Tensors(_) => View::TensorPeak,
                AccountId::Spilled(_) => View::SpillPeak,
                AccountId::Pinned => View::PinnedPeak,
                AccountId::Managed => View::ManagedPeak,
            };
            views.insert((gpu_of(account), view), held(account, Moment::Peak));
        }
        if let Some(failure) = book.last_failure() {
            let (gpu, site) = (failed_gpu(failure), |word: &vramscope_shm::Word| SiteId(word.get() as u32));
            let mut add = |view, sites| views.insert((gpu.map(usize::from), view), sites);
            add(View::FailedCall, vec![(site(&failure.site), 0)]);
            add(View::DeviceAtFailure, held(gpu.map_or(AccountId::Pinned, AccountId::Device), Moment::Failure));
            add(
                View::TensorsAtFailure,
                gpu.map(|gpu| held(AccountId::Tensors(gpu), Moment::Failure)).unwrap_or_default(),
            );
            add(
                View::CachePins,
                failure.cache_pins.iter().filter_map(|[pin, bytes]| Some((site(pin), bytes.known()?))).collect(),
            );
        }
        let mut histories = HashMap::new();
        for (site, samples) in history.risers() {
            let last = samples.last().map_or(0, |&(_, bytes)| bytes);
            views.entry((gpu_of(book.sites.account(site)), View::History)).or_default().push((site, last));
            histories.insert(site, samples);
        }

        let mut unpacked = HashMap::new();
        let list = |((gpu, view), mut sites): (_, Vec<(SiteId, u64)>)| {
            sites.sort_by_key(|&(site, bytes)| (std::cmp::Reverse(bytes), site.0));
            let holder = |(rank, (site, bytes))| {
                let figures = Holder { bytes, purpose: purpose(book, site), ..Holder::default() };
                let history = histories.get(&site).filter(|_| view == View::History).cloned().unwrap_or_default();
                if rank < MAX_HOLDERS {
                    Holder { history, ..self.describe(book, site, figures, &mut unpacked) }
                } else {
                    figures
                }
            };
            let mut list =
                HolderList { process: 0, gpu, view, holders: sites.into_iter().enumerate().map(holder).collect() };
            list.shorten(MAX_HOLDERS);
            list
        };
        views.into_iter().filter(|(_, sites)| !sites.is_empty()).map(list).collect()
    }

    fn describe(
        &mut self,
        book: &Book,
        site: SiteId,
        figures: Holder,
        unpacked: &mut HashMap<PackedFrame, Option<u32>>,
    ) -> Holder {
        let number = |packed| {
            *unpacked.entry(packed).or_insert_with(|| {
                let next = self.numbers.len() as u32;
                Some(*self.numbers.entry(book.sites.unpack_frame(packed)?).or_insert(next))
            })
        };
        let stack = book.sites.frames(site).filter_map(number).collect();
        Holder { call: book.sites.call(site), subject: book.sites.subject(site), stack, ..figures }
    }

    /// Returns the frames that the lists use, and makes their stacks index those.
    pub fn extract(&self, lists: &mut [HolderList]) -> Vec<Frame> {
        let by_number: HashMap<u32, &Frame> = self.numbers.iter().map(|(frame, &number)| (number, frame)).collect();
        let (mut frames, mut renumbered) = (Vec::new(), HashMap::new());
        for number in lists.iter_mut().flat_map(|list| &mut list.holders).flat_map(|holder| &mut holder.stack) {
            *number = *renumbered.entry(*number).or_insert_with(|| {
                frames.push(by_number[number].clone());
                frames.len() as u32 - 1
            });
        }
        frames
    }
}
