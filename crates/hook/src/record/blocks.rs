//! The blocks that the driver takes from a GPU. These are the true bytes; the call in progress says what each is for.

use vramscope_shm::{AccountId, Counter, Need, Refuser, SiteId};

use super::{Recorder, Table};
use crate::call::{Call, Kind, Refusal};
use crate::limit;
use crate::rm::{Object, Outcome};

const MIB: u64 = 1 << 20;
const GRANULE: u64 = 2 * MIB;
const DEFAULT_HEAP_LIMIT: u64 = 8 * MIB;
/// The driver's own buffers, taken in calls that the hook does not follow, are no larger.
const LARGEST_UPKEEP_BLOCK: u64 = 4 * MIB;
/// Graph memory comes in multiples of this.
const GRAPH_STEP: u64 = 32 * MIB;
/// A stack block has at least this much for each thread in a new context, and this much ever.
const NEW_STACK_PER_THREAD: u64 = 768;
const LEAST_STACK_PER_THREAD: u64 = 256;

#[derive(Default)]
pub struct Blocks {
    live: Table<Object, Block>,
    devices: Table<Object, Device>,
    /// Without it, the program is reaching the driver past the hook's wrappers.
    saw_context_call: bool,
}

#[derive(Clone, Copy)]
struct Device {
    parent: Object,
    uuid: Option<u128>,
    gpu: Option<u8>,
}

#[derive(Clone, Copy)]
struct Block {
    gpu: u8,
    parent: Object,
    bytes: u64,
    counter: Counter,
    /// Absent where the holders are the allocations inside the block.
    site: Option<SiteId>,
}

impl Recorder {
    /// Claims room for a request under `--limit` and `--spill`. `settle_claim` must follow unless it is refused.
    pub fn admit(&mut self, call: Option<&Call>, gpu: u8, bytes: u64) -> bool {
        let headroom = call.and_then(|call| call.headroom.get());
        let held = self.book.ledger(AccountId::Device(gpu)).now().total();
        let state = self.gpu(gpu);
        // No card is this large, and the job's sums must not overflow.
        state.claimed_bytes += bytes.min(1 << 48);
        let after = held + state.claimed_bytes;
        let leaves_room = headroom.zip(state.reachable_bytes).is_none_or(|(room, reachable)| after + room <= reachable);
        self.publish(AccountId::Device(gpu));
        let within_limit = limit::holds(self.job, gpu, headroom.unwrap_or(0));
        if !(within_limit && leaves_room) {
            self.settle_claim(gpu, bytes);
            self.note_refusal(call, gpu, bytes, if within_limit { Refuser::Driver } else { Refuser::Limit });
        }
        within_limit && leaves_room
    }

    pub fn settle_claim(&mut self, gpu: u8, bytes: u64) {
        self.gpu(gpu).claimed_bytes -= bytes.min(1 << 48);
        self.publish(AccountId::Device(gpu));
    }

    fn note_refusal(&mut self, call: Option<&Call>, gpu: u8, bytes: u64, by: Refuser) {
        let Some(call) = call else { return };
        let for_kernel_stacks =
            call.kind != Kind::Context && self.classify(Some(call), gpu, bytes) == Counter::StackBlocks;
        // The blocks that it did get may go to another thread before the call returns.
        self.refund(call);
        call.gpu.set(Some(gpu));
        call.refuse(Refusal { by, bytes, for_kernel_stacks });
    }

    /// The driver reads each GPU's UUID as it starts. A MIG instance has its own, which only the API gives.
    pub fn gpu_under(&mut self, call: Option<&Call>, parent: Object) -> Option<u8> {
        let device = self.blocks.devices.entry(parent).or_insert(Device { parent, uuid: None, gpu: None });
        if device.gpu.is_none() {
            let called = call.and_then(|call| call.gpu.get());
            let trusted =
                called.filter(|&gpu| device.uuid.is_none() || self.job.gpus[usize::from(gpu)].is_mig.is_set());
            device.gpu = trusted.or_else(|| Some(self.job.gpu_index(device.uuid.unwrap_or(0))? as u8));
        }
        device.gpu
    }

    pub fn observe(&mut self, call: Option<&Call>, outcome: Outcome, asked_bytes: u64) {
        match outcome {
            Outcome::Device { object, parent } => {
                self.blocks.devices.put(object, Device { parent, uuid: None, gpu: None });
            }
            Outcome::Uuid { subdevice, uuid } => {
                let parent = self.blocks.devices.get(&subdevice).map(|device| device.parent);
                for object in parent.into_iter().chain([subdevice]) {
                    self.blocks.devices.entry(object).and_modify(|device| device.uuid = Some(uuid));
                }
            }
            Outcome::Block { object, parent, bytes } => self.take_block(call, object, parent, bytes),
            Outcome::NoMemory { parent } => {
                if let Some(gpu) = self.gpu_under(call, parent) {
                    self.note_refusal(call, gpu, asked_bytes, Refuser::Driver);
                }
            }
            Outcome::Freed(object) => self.free_object(call, object),
        }
    }

    pub fn note_heap_limit(&mut self, gpu: u8, bytes: u64) {
        let limits = &mut self.gpu(gpu).heap_limits;
        if !limits.contains(&bytes) {
            limits.push(bytes);
        }
    }

    fn classify(&self, call: Option<&Call>, gpu: u8, bytes: u64) -> Counter {
        let state = &self.gpus[usize::from(gpu)];
        // Where the card's shape is unknown, that of a small one.
        let threads = self.job.gpus[usize::from(gpu)].resident_threads().unwrap_or(16 << 10);
        let mut heap_limits = state.heap_limits.iter().chain(&[DEFAULT_HEAP_LIMIT]);
        let fits_heap = heap_limits.any(|&limit| (1..=2 * GRANULE).contains(&bytes.wrapping_sub(limit)));
        match call.map(|call| call.kind) {
            Some(Kind::Allocation) => Counter::AllocationBlocks,
            Some(Kind::Pool) => Counter::PoolBlocks,
            Some(Kind::Context) => {
                let largest = call.and_then(|call| self.blocks.live.get(&call.stack_block.get()?));
                let is_largest = largest.is_none_or(|largest| bytes > largest.bytes);
                if is_largest && bytes >= threads * NEW_STACK_PER_THREAD {
                    Counter::StackBlocks
                } else {
                    Counter::ContextBlocks
                }
            }
            // The driver frees the stack block before it takes a larger one, and after a failure takes it again later.
            _ if state.lacks_stack_block && bytes > GRANULE && bytes >= threads * LEAST_STACK_PER_THREAD => {
                Counter::StackBlocks
            }
            Some(Kind::Launch | Kind::GraphLaunch) if fits_heap => Counter::HeapBlocks,
            Some(Kind::GraphLaunch) if bytes.is_multiple_of(GRAPH_STEP) => Counter::AllocationBlocks,
            Some(Kind::Launch | Kind::GraphLaunch | Kind::Code) => Counter::CodeBlocks,
            Some(_) => Counter::ContextBlocks,
            None if self.blocks.saw_context_call && bytes <= LARGEST_UPKEEP_BLOCK => Counter::ContextBlocks,
            None => Counter::UnknownBlocks,
        }
    }

    fn take_block(&mut self, call: Option<&Call>, object: Object, parent: Object, bytes: u64) {
        let Some(gpu) = self.gpu_under(call, parent) else { return };
        let (account, counter) = (AccountId::Device(gpu), self.classify(call, gpu, bytes));
        self.book.saw_cuda.set(1);
        self.gpu(gpu).sees_blocks = true;
        let site = match (counter, call) {
            (Counter::AllocationBlocks, Some(call)) if call.kind == Kind::GraphLaunch => {
                Some(self.site_of(Some(call), account, Counter::Requested))
            }
            (Counter::AllocationBlocks | Counter::PoolBlocks, _) => None,
            _ => Some(self.site_of(call, account, counter)),
        };
        if counter == Counter::StackBlocks {
            self.take_stack_block(call, gpu, object, bytes);
        }
        let block = Block { gpu, parent, bytes, counter, site };
        if let Some(missed) = self.blocks.live.put(object, block) {
            self.enter_block(missed, -1);
        }
        // The request goes in first, as finding its site takes long enough for the collector to see the gap.
        if let Some(call) = call {
            self.blocks.saw_context_call |= call.kind == Kind::Context;
            call.eventful.set(true);
            call.gpu.set(Some(gpu));
            self.prepay(call, block.counter, gpu, bytes);
        }
        self.enter_block(block, 1);
        self.mark(account);
        self.publish(account);
    }

    fn take_stack_block(&mut self, call: Option<&Call>, gpu: u8, object: Object, bytes: u64) {
        let account = AccountId::Device(gpu);
        self.gpu(gpu).lacks_stack_block = false;
        self.book.ledger(account).account.largest_stack_block.raise(bytes);
        self.note_success(Need::KernelStacks, bytes);
        let outgrown =
            call.filter(|call| call.kind == Kind::Context).and_then(|call| call.stack_block.replace(Some(object)));
        if let Some((object, block)) = outgrown.and_then(|object| self.blocks.live.remove_entry(&object)) {
            let site = Some(self.site_of(call, account, Counter::ContextBlocks));
            let demoted = Block { counter: Counter::ContextBlocks, site, ..block };
            self.enter_block(block, -1);
            self.enter_block(demoted, 1);
            self.blocks.live.put(object, demoted);
        }
    }

    fn enter_block(&self, block: Block, sign: i64) {
        let amount = sign * block.bytes as i64;
        if block.site.is_none_or(|site| self.book.sites.counter(site) != block.counter) {
            self.book.ledger(AccountId::Device(block.gpu)).add(block.counter, amount);
        }
        if let Some(site) = block.site {
            self.enter(site, amount);
        }
    }

    fn free_object(&mut self, call: Option<&Call>, object: Object) {
        if let Some(block) = self.blocks.live.remove(&object) {
            return self.free_block(call, block);
        }
        // Freeing a client or a device frees all that is under it.
        let is_client = object.handle == object.client;
        if is_client || self.blocks.devices.remove(&object).is_some() {
            let is_under = |parent: Object| parent == object || (is_client && parent.client == object.client);
            self.blocks.devices.retain(|_, device| !is_under(device.parent));
            let orphans: Vec<_> = self.blocks.live.extract_if(|_, block| is_under(block.parent)).collect();
            orphans.into_iter().for_each(|(_, block)| self.free_block(call, block));
        }
    }

    fn free_block(&mut self, call: Option<&Call>, block: Block) {
        if let Some(call) = call.filter(|_| block.counter == Counter::AllocationBlocks) {
            self.finish_leaving(call);
        }
        if block.counter == Counter::StackBlocks
            && call.is_none_or(|call| !matches!(call.kind, Kind::Context | Kind::ContextEnd))
        {
            self.gpu(block.gpu).lacks_stack_block = true;
        }
        self.enter_block(block, -1);
        self.publish(AccountId::Device(block.gpu));
    }

    /// On a driver whose blocks cannot be seen, this is the only sign that the process uses the GPU.
    pub fn note_context(&mut self, gpu: u8) {
        self.book.saw_cuda.set(1);
        self.book.ledger(AccountId::Device(gpu)).account.has_had_context.set(1);
        self.note_success(Need::Context, 0);
    }
}
