//! The driver call in progress on this thread, which gives its meaning to whatever the driver does inside it.

use std::cell::{Cell, RefCell};

use vramscope_shm::{Refuser, SiteId};

use crate::arch::Registers;
use crate::cuda::{OUT_OF_MEMORY, SUCCESS, Status, api};
use crate::record::{self, Charge};
use crate::{rm, sys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Start,
    Context,
    ContextEnd,
    Allocation,
    Pool,
    Pinned,
    Managed,
    Release,
    Launch,
    GraphLaunch,
    /// Loads a module, or may do so lazily.
    Code,
    /// Streams, events, limits and address ranges: what it takes belongs to the context.
    Upkeep,
}

#[derive(Clone, Copy)]
pub struct Refusal {
    pub by: Refuser,
    pub bytes: u64,
    pub for_kernel_stacks: bool,
}

pub struct Call {
    pub name: &'static str,
    pub kind: Kind,
    pub registers: Registers,
    /// The function or kernel handle of a launch.
    pub kernel: usize,
    pub gpu: Cell<Option<u8>>,
    pub requested_bytes: Cell<Option<u64>>,
    /// The part of the request that was entered as its blocks arrived, in case the peak falls inside the call.
    pub prepaid: Cell<Option<Charge>>,
    /// What this call frees. It is taken off the books as the blocks go.
    pub leaving: RefCell<Vec<Charge>>,
    /// Under `--spill`, how much of the GPU this call must leave free.
    pub headroom: Cell<Option<u64>>,
    pub refusal: Cell<Option<Refusal>>,
    /// The failure is one that the program is expected to handle.
    pub fails_on_purpose: Cell<bool>,
    /// The largest block of a new context so far.
    pub stack_block: Cell<Option<rm::Object>>,
    /// Sites that wait for the kernel's name, which cannot be asked for from inside the driver.
    pub unnamed_sites: RefCell<Vec<SiteId>>,
    /// The driver took memory or addresses. Few calls do, and only those are worth a closer look.
    pub eventful: Cell<bool>,
}

/// Not a `thread_local!`, whose first use on a thread may call `malloc`, since `malloc` may be what is calling us.
static CURRENT: sys::ThreadWord = sys::ThreadWord::new();

/// The start of a call, made in the frame that the program called.
#[derive(Clone, Copy)]
pub struct Entry {
    pub name: &'static str,
    pub registers: Registers,
}

impl Call {
    #[inline(always)]
    pub fn new(entry: Entry, kind: Kind) -> Self {
        Self {
            name: entry.name,
            kind,
            registers: entry.registers,
            kernel: 0,
            gpu: Cell::default(),
            requested_bytes: Cell::default(),
            prepaid: Cell::default(),
            leaving: RefCell::default(),
            headroom: Cell::default(),
            refusal: Cell::default(),
            fails_on_purpose: Cell::default(),
            stack_block: Cell::default(),
            unnamed_sites: RefCell::default(),
            eventful: Cell::default(),
        }
    }

    #[inline]
    pub fn is_in_progress() -> bool {
        CURRENT.get() != 0
    }

    pub fn with_current<T>(work: impl FnOnce(Option<&Self>) -> T) -> T {
        // SAFETY: `run` sets the pointer only for as long as it borrows the call.
        work(unsafe { (CURRENT.get() as *const Self).as_ref() })
    }

    #[inline(always)]
    pub fn run(&self, work: impl FnOnce() -> Status) -> Status {
        CURRENT.set(std::ptr::from_ref(self) as usize);
        let status = work();
        CURRENT.set(0);
        if self.eventful.get() || status == OUT_OF_MEMORY {
            sys::keeping_errno(|| self.conclude(status));
        }
        status
    }

    /// Keeps the first reason for which the call may fail.
    pub fn refuse(&self, refusal: Refusal) {
        self.eventful.set(true);
        if self.refusal.get().is_none() || refusal.by == Refuser::RamGuard {
            self.refusal.set(Some(refusal));
        }
    }

    #[cold]
    fn conclude(&self, status: Status) {
        let lacked_addresses = self.refusal.get().is_some_and(|refusal| refusal.by == Refuser::AddressSpace);
        let failed = status == OUT_OF_MEMORY || (status != SUCCESS && lacked_addresses);
        let is_failure = failed && !self.fails_on_purpose.get();
        let wants_name = self.kernel != 0 && (is_failure || !self.unnamed_sites.borrow().is_empty());
        let kernel = wants_name.then(|| api::kernel_name(self.kernel)).flatten();
        if is_failure {
            let current = api::current_gpu();
            self.gpu.set(self.gpu.get().or(current));
            let free_bytes = (current == self.gpu.get()).then(api::free_bytes).flatten();
            record::with(|recorder| recorder.fail(self, free_bytes));
        }
        record::with(|recorder| {
            recorder.name_sites(self, kernel.as_deref());
            recorder.sample_address_space();
        });
        crate::spill::measure_room();
    }
}
