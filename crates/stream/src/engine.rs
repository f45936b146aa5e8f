//! Owns a pipeline's memory and streams, and keeps host and device in step from pass to pass.

use crate::array::{self, HostArray, Kind, Spec};
use crate::driver::{self, Context, DeviceBlock, GRANULARITY, Stream};
use crate::flow::{Callbacks, Flow, Stop, Streams};
use crate::layout::Layout;
use crate::ledger::Ledger;
use crate::pass::{Launch, Request};
use crate::pinning::Pinning;
use crate::schedule::{Schedule, Step};
use crate::{CallbackError, CudaError, Error, Failure, Options, Progress, Report, Written};
use cudarc::driver::sys::CUstream;
use std::mem::ManuallyDrop;
use std::time::Instant;

/// A pipeline over raw memory. Arrays are numbered from 0, in the order in which they were added.
pub struct Engine {
    options: Options,
    specs: Vec<Spec>,
    /// Made by the first pass after an array was added.
    layout: Option<Layout>,
    /// For each array, how many of its first rows are up to date on the device.
    loaded: Vec<usize>,
    passes: u64,
    /// Dropped by hand, while the context is entered.
    mover: ManuallyDrop<Mover>,
    context: Context,
}

/// All that it takes to run steps.
struct Mover {
    arrays: Vec<HostArray>,
    ledger: Ledger,
    pinning: Pinning,
    streams: Streams,
    device: DeviceBlock,
}

impl Engine {
    /// Kernels will go to `stream`.
    ///
    /// # Safety
    /// `stream` must belong to `context` and outlive the engine.
    pub unsafe fn new(context: Context, stream: CUstream, options: Options) -> Result<Self, Error> {
        options.check()?;
        let _entered = context.enter()?;
        // SAFETY: the caller vouches for the stream.
        let compute = unsafe { Stream::borrowed(stream) };
        let mover = ManuallyDrop::new(Mover {
            arrays: Vec::new(),
            ledger: Ledger::default(),
            pinning: Pinning::new(&options),
            streams: Streams { upload: Stream::new()?, compute, download: Stream::new()? },
            device: DeviceBlock::new(0)?,
        });
        Ok(Self { options, specs: Vec::new(), layout: None, loaded: Vec::new(), passes: 0, mover, context })
    }

    /// Adds an array and gives its number. After a pass, this makes the next one start with an empty device.
    ///
    /// # Safety
    /// The memory must outlive the engine, and be writable if `spec` says so. The host may read it between passes
    /// once it is flushed. The host may change it only between [`Engine::edit`] and the next pass.
    pub unsafe fn add(&mut self, data: *mut u8, spec: Spec) -> Result<usize, Error> {
        let address = data as usize;
        array::check_new(&self.mover.arrays, address, &spec)?;
        let _entered = self.context.enter()?;
        if spec.bytes() > 0 && driver::memory_at(address)? == driver::Memory::Device {
            return Err(Error::Invalid(format!("array {} is in device memory, not on the host", self.specs.len())));
        }
        self.edit(None)?;
        self.layout = None;
        self.mover.device = DeviceBlock::new(0)?;
        let identity = match spec.kind {
            // SAFETY: the caller vouches for the memory.
            Kind::Reduction if spec.bytes() > 0 => unsafe { std::slice::from_raw_parts(data, spec.bytes()) }.into(),
            _ => Box::default(),
        };
        self.mover.arrays.push(HostArray { spec, address, identity });
        self.mover.ledger.add(&spec);
        self.specs.push(spec);
        self.loaded.push(0);
        Ok(self.specs.len() - 1)
    }

    /// Runs the passes of `request`. `kernel` launches each piece's kernels in the engine's stream.
    pub fn run(
        &mut self,
        request: &Request,
        kernel: &mut dyn FnMut(&Launch) -> Result<(), CallbackError>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Report, Error> {
        let start = Instant::now();
        let uses = array::resolve_uses(&self.specs, &request.uses)?;
        let _entered = self.context.enter()?;
        // The caller's earlier work may fill an array, or a table that the kernels read.
        driver::synchronize()?;
        let layout = match &self.layout {
            Some(layout) => layout.clone(),
            None => self.allocate()?,
        };
        let mut report = Report { setup: start.elapsed(), ..Report::default() };
        let mut callbacks = Callbacks { kernel, progress };
        for left in (1..=request.passes).rev() {
            let schedule = Schedule {
                specs: &self.specs,
                layout: &layout,
                uses: &uses,
                loaded: &self.loaded,
                pass: self.passes + 1,
                defer: request.defer || left > 1,
                in_order: request.in_order,
            };
            let begin = Progress { pass: schedule.pass, rows: layout.rows, ..Progress::default() };
            self.passes += 1;
            match self.mover.run(&self.context, || schedule.steps(), begin, left, &mut callbacks, &mut report) {
                Ok(()) => self.loaded = schedule.loaded_after(),
                Err(stop) => return Err(self.recover(stop)),
            }
        }
        if !request.defer {
            self.flush_into(None, &mut report).map_err(|stop| self.recover(stop))?;
        }
        Ok(self.complete(report, start))
    }

    /// Brings deferred results to the host: those of one array, or of all.
    pub fn flush(&mut self, array: Option<usize>) -> Result<Report, Error> {
        let (start, mut report) = (Instant::now(), Report::default());
        if let Some(array) = array.filter(|&array| array >= self.specs.len()) {
            return Err(Error::Invalid(format!("there is no array {array}")));
        }
        let _entered = self.context.enter()?;
        self.flush_into(array, &mut report).map_err(|stop| self.recover(stop))?;
        Ok(self.complete(report, start))
    }

    /// Flushes one array, or all, and forgets the device's copy, so that the host may change it until the next pass.
    pub fn edit(&mut self, array: Option<usize>) -> Result<(), Error> {
        self.flush(array)?;
        match array {
            Some(array) => self.loaded[array] = 0,
            None => self.loaded.fill(0),
        }
        Ok(())
    }

    /// Gives all arrays back to the host: edits them, and unpins those that were registered unasked.
    pub fn release(&mut self) -> Result<(), Error> {
        let _entered = self.context.enter()?;
        let edited = self.edit(None);
        self.mover.pinning.undo_own_choices();
        edited
    }

    /// For every row of every writable array, the pass whose results the host holds.
    pub fn written(&self) -> Vec<Written> {
        self.mover.ledger.written()
    }

    /// The address and size of an array.
    pub(crate) fn memory(&self, array: usize) -> (*mut u8, usize) {
        let array = &self.mover.arrays[array];
        (array.address as *mut u8, array.spec.bytes())
    }

    fn allocate(&mut self) -> Result<Layout, Error> {
        let free = driver::free_memory()?;
        let budget = self.options.budget_within(free);
        let too_small = |needed: usize| Error::BudgetTooSmall {
            budget,
            needed: needed.div_ceil(GRANULARITY).saturating_mul(GRANULARITY),
            free,
        };
        // The driver rounds a block up, and the budget must cover that too.
        let usable = budget - budget % GRANULARITY;
        let layout = Layout::plan(&self.specs, usable, self.options.piece_rows).map_err(too_small)?;
        self.mover.device = DeviceBlock::new(layout.bytes)?;
        Ok(self.layout.insert(layout).clone())
    }

    fn flush_into(&mut self, array: Option<usize>, report: &mut Report) -> Result<(), Stop> {
        let Some(layout) = &self.layout else { return Ok(()) };
        let steps = self.mover.ledger.flush_steps(&self.specs, layout, array);
        if steps.is_empty() {
            return Ok(());
        }
        let mut nobody = Callbacks { kernel: &mut |_| Ok(()), progress: &mut |_| {} };
        // A flush often comes last, so it is no reason to register anything.
        self.mover.run(&self.context, || steps.iter().cloned(), Progress::default(), 0, &mut nobody, report)
    }

    /// Saves the results that can be saved, and makes the host the only truth.
    fn recover(&mut self, stop: Stop) -> Error {
        // If this fails too, the ledger says so for each row.
        let _ = self.flush_into(None, &mut Report::default());
        self.mover.ledger.forget_device();
        self.loaded.fill(0);
        let cause = match stop {
            Stop::Panicked(panic) => std::panic::resume_unwind(panic),
            Stop::Failed(cause) => cause,
        };
        Error::Failed(Box::new(Failure { pass: self.passes, cause, written: self.written() }))
    }

    fn complete(&self, report: Report, start: Instant) -> Report {
        let layout = self.layout.as_ref();
        Report {
            elapsed: start.elapsed(),
            pieces: layout.map_or(0, Layout::pieces),
            piece_rows: layout.map_or(0, |layout| layout.piece_rows),
            resident_bytes: layout.map_or(0, |layout| layout.resident_bytes(&self.specs)),
            device_bytes: self.mover.device.bytes.next_multiple_of(GRANULARITY),
            pinned_bytes: self.mover.pinning.pinned_bytes(),
            ..report
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        let _entered = self.context.enter();
        // Whoever wants to hear of a failure flushes first.
        let _ = self.flush(None);
        // SAFETY: `self.mover` is not used again.
        unsafe { ManuallyDrop::drop(&mut self.mover) };
    }
}

impl Mover {
    /// Runs `steps()`, which is expected `times` times in a row, and adds what it moved to `report`.
    fn run<S: Iterator<Item = Step> + Send>(
        &mut self,
        context: &Context,
        steps: impl Fn() -> S,
        start: Progress,
        times: usize,
        callbacks: &mut Callbacks,
        report: &mut Report,
    ) -> Result<(), Stop> {
        let setup = Instant::now();
        let lanes = self.choose_routes(steps(), times).map_err(|error| Stop::Failed(error.into()))?;
        report.setup += setup.elapsed();
        let flow = Flow {
            context,
            streams: &self.streams,
            device: self.device.address,
            arrays: &self.arrays,
            direct: &self.pinning.direct,
            buffer_bytes: self.pinning.lanes.first().map_or(1, |lane| lane.buffer_bytes),
        };
        let moved = flow.run(steps(), start, &mut self.pinning.lanes[..lanes], &mut self.ledger, callbacks);
        self.pinning.account(moved.as_ref().map_or(0, |moved| moved.staged_bytes), lanes);
        let moved = moved?;
        report.uploaded_bytes += moved.uploaded_bytes;
        report.downloaded_bytes += moved.downloaded_bytes;
        report.staged_bytes += moved.staged_bytes;
        Ok(())
    }

    /// Decides what to stage, and says how many copy threads that takes.
    fn choose_routes(&mut self, steps: impl Iterator<Item = Step>, times: usize) -> Result<usize, CudaError> {
        let (mut traffic, mut restarts) = (vec![0; self.arrays.len()], 0);
        for step in steps {
            for transfer in step.uploads.iter().chain(&step.downloads) {
                traffic[transfer.array] += transfer.rows.len() * self.arrays[transfer.array].spec.row_bytes;
            }
            restarts += step.restarts.iter().map(|restart| self.arrays[restart.array].spec.bytes()).sum::<usize>();
        }
        self.pinning.survey(&self.arrays)?;
        self.pinning.register_if_it_pays(&self.arrays, &traffic, times);
        let staged = traffic.iter().zip(&self.pinning.direct).filter(|(_, direct)| !**direct).map(|(bytes, _)| bytes);
        let staged = restarts + staged.sum::<usize>();
        self.pinning.open_lanes(staged, &self.device, &self.streams.download)
    }
}
