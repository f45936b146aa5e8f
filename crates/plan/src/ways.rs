//! What to do about a resource that falls short. Every way out that names a fit clears the estimate's error too.

use serde::Serialize;
use vramscope_analysis::summary::{self, Changes};
use vramscope_cards::{self as cards, Card, windows};
use vramscope_model::context::{BLOCK, DEFAULT_STACK};
use vramscope_model::size::GIB;
use vramscope_model::{Part, spill};

use crate::batch::Batch;
use crate::batch_scale::BatchScale;
use crate::check::{Check, Resource};
use crate::data::Item;
use crate::figure::Term;
use crate::machine::{Gpu, Machine, Os};
use crate::model::Model;
use crate::program::{Program, is_too_old_for};
use crate::slowdown::{self, NoSlowdown, Slowdown};
use crate::workload::Workload;
use crate::{levers, shrink};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Way {
    /// It fits once other processes have left the GPU.
    FreeTheGpu {
        in_use_bytes: u64,
    },
    /// The route that a job's summary would name for this card. For a job that ran out, it is only the first to try.
    ChangeTheScript(Changes),
    /// The summary's other levers. Unlike the other ways, they may not be enough.
    FurtherLevers {
        advice: Vec<summary::Advice>,
    },
    /// As a multiple of the recorded batch.
    SmallerBatch {
        batch_scale: BatchScale,
    },
    FewerArrays {
        count: u64,
        of: u64,
        items: Vec<Item>,
    },
    SmallerData {
        changed: Item,
        data_bytes: u64,
        items: Vec<Item>,
    },
    NarrowerType {
        data_bytes: u64,
        items: Vec<Item>,
    },
    FewerProcesses {
        processes_per_gpu: u64,
    },
    SmallerStack {
        stack_bytes: u64,
    },
    LargerCard {
        card: &'static Card,
        next: Vec<&'static str>,
    },
    /// One GPU's data takes `gpus` of them.
    SplitAcrossGpus {
        gpus: u64,
        data_bytes: u64,
        items: Vec<Item>,
    },
    Spill {
        ram_bytes: u64,
        least_seconds_per_pass: f64,
        link_bytes_per_second: u64,
        link_times_slower_than_pcie_5: f64,
        /// Just one of these two is present.
        slowdown: Option<Slowdown>,
        no_slowdown_reason: Option<NoSlowdown>,
    },
    Stream {
        budget_bytes: u64,
        ram_bytes: u64,
        fits_in_ram: Option<bool>,
        least_seconds_per_pass: f64,
    },
    Managed {
        ram_bytes: u64,
        most_ram_bytes: u64,
    },
    MoreRam {
        ram_bytes: u64,
    },
    Slim {
        address_space_bytes: u64,
    },
    /// `job_bytes` is for all the processes, which is what Grid Engine bounds.
    RaiseAddressLimit {
        limit_bytes: u64,
        job_bytes: u64,
    },
    Pagefile {
        pagefile_bytes: u64,
    },
    Tcc,
    Linux,
}

impl Way {
    /// Whether it names a card, or an amount of work, as one that will fit. That takes knowing the whole need.
    pub(super) fn promises_a_fit(&self) -> bool {
        !matches!(
            self,
            Self::ChangeTheScript(_)
                | Self::FurtherLevers { .. }
                | Self::Spill { .. }
                | Self::Stream { .. }
                | Self::Managed { .. }
                | Self::Slim { .. }
                | Self::RaiseAddressLimit { .. }
                | Self::Tcc
                | Self::Linux
        )
    }
}

/// A way out that people try, and why it will not work here.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum DeadEnd {
    NoCardIsLargeEnough {
        largest: &'static str,
    },
    /// The data is not the problem: the rest of the need is already too much.
    OverheadsFillTheGpu {
        overhead_bytes: u64,
    },
    SpillAndManagedNeedLinux,
    SpillAndManagedNeedPascal,
    /// The GPU's memory is the RAM, so there is nowhere else to put anything.
    SpillAndManagedNeedSeparateRam,
    SpillAndManagedNeedRam {
        ram_bytes: u64,
        free_ram_bytes: u64,
    },
    DiskIsNotMemory,
    SlimIsNotEnough {
        address_space_bytes: u64,
    },
    GeforceHasNoTcc,
    KernelMallocAndSurfacesTakeCommit,
}

/// A way out or a dead end, and the resource that it is for.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct For<T> {
    pub resource: Resource,
    #[serde(flatten)]
    pub what: T,
}

#[derive(Default)]
pub(super) struct Advice {
    pub ways: Vec<For<Way>>,
    pub dead_ends: Vec<For<DeadEnd>>,
}

pub(super) fn advise(model: Model, checks: &[Check], batch: &Batch) -> Advice {
    let short = || checks.iter().filter(|check| check.is_short());
    // Less data is offered once, and relieves every resource that less data can relieve.
    let without_data = model.workload.with_items(vec![]);
    let curable: Vec<Resource> = short()
        .map(|check| check.resource)
        .filter(|&resource| Model { workload: &without_data, ..model }.check(resource).is_clear())
        .collect();

    let mut advice = Advice::default();
    for check in short() {
        let mut search = Search { model, check, advice: &mut advice };
        let less_data: &[Resource] = if curable.first() == Some(&check.resource) { &curable } else { &[] };
        match check.resource {
            Resource::DeviceMemory => search.device_memory(less_data, batch),
            Resource::HostMemory => search.host_memory(),
            Resource::AddressSpace => search.address_space(less_data),
            Resource::CommitCharge => search.commit_charge(less_data),
        }
    }
    advice
}

struct Search<'a> {
    model: Model<'a>,
    check: &'a Check,
    advice: &'a mut Advice,
}

impl Search<'_> {
    fn way(&mut self, what: Way) {
        self.advice.ways.push(For { resource: self.check.resource, what });
    }

    fn dead_end(&mut self, what: DeadEnd) {
        self.advice.dead_ends.push(For { resource: self.check.resource, what });
    }

    fn clears(&self, workload: &Workload) -> bool {
        Model { workload, ..self.model }.check(self.check.resource).is_clear()
    }

    fn clears_on(&self, gpu: Gpu) -> bool {
        Model { machine: &Machine { gpu, ..self.model.machine.clone() }, ..self.model }
            .check(self.check.resource)
            .is_clear()
    }

    fn data_bytes(&self, items: &[Item]) -> u64 {
        items.iter().map(Item::bytes).sum::<u64>() * self.model.workload.copies()
    }

    fn less_data(&mut self, resources: &[Resource]) {
        if resources.is_empty() {
            return;
        }
        let model = self.model;
        let fits =
            |workload: &Workload| resources.iter().all(|&each| Model { workload, ..model }.check(each).is_clear());
        if let Some((index, items)) = shrink::fewer(model.workload, fits) {
            self.way(Way::FewerArrays { count: items[index].count, of: model.workload.items[index].count, items });
        }
        if let Some((index, items)) = shrink::smaller(model.workload, fits) {
            self.way(Way::SmallerData { changed: items[index].clone(), data_bytes: self.data_bytes(&items), items });
        }
        if let Some(items) = shrink::narrower(model.workload, fits) {
            self.way(Way::NarrowerType { data_bytes: self.data_bytes(&items), items });
        }
    }

    fn fewer_processes(&mut self) {
        let workload = self.model.workload;
        let fits = |count| self.clears(&Workload { processes_per_gpu: Some(count), ..workload.clone() });
        if let Some(processes_per_gpu) = shrink::largest(workload.copies() - 1, fits) {
            self.way(Way::FewerProcesses { processes_per_gpu });
        }
    }

    fn device_memory(&mut self, less_data: &[Resource], batch: &Batch) {
        let (workload, gpu) = (self.model.workload, &self.model.machine.gpu);
        if let Some(in_use_bytes) = gpu.in_use_bytes
            && self.clears_on(Gpu { in_use_bytes: Some(0), ..gpu.clone() })
        {
            self.way(Way::FreeTheGpu { in_use_bytes });
        }
        self.levers(batch);
        if Program::of(workload) != Program::Model {
            self.less_data(less_data);
        }
        self.fewer_processes();
        self.smaller_stack();
        self.larger_card();

        let data = self.check.bytes_of(&[
            Term::Data,
            Term::Part(Part::Allocations),
            Term::Part(Part::Rounding),
            Term::Managed,
        ]);
        let overhead_bytes = self.check.need_bytes - data;
        let room = self.check.available_bytes.unwrap_or(0).saturating_sub(overhead_bytes + self.check.error_bytes);
        if room / workload.copies() < BLOCK {
            return self.dead_end(DeadEnd::OverheadsFillTheGpu { overhead_bytes });
        }
        if let Some((gpus, items)) = shrink::split(workload, |share| self.clears(share)) {
            self.way(Way::SplitAcrossGpus { gpus, data_bytes: self.data_bytes(&items), items });
        }
        self.beyond_the_card(data, room);
    }

    fn levers(&mut self, batch: &Batch) {
        let changes = levers::changes(self.model);
        let advice = levers::further(self.model, changes.as_ref());
        // Where only the batch changes, the largest that fits says the same more exactly.
        let adds_to_batch = |changes: &Changes| changes.optimizer_code.is_some() || batch.largest_batch_scale.is_none();
        if let Some(changes) = changes.filter(adds_to_batch) {
            self.way(Way::ChangeTheScript(changes));
        }
        if let Some(batch_scale) = batch.largest_batch_scale {
            self.way(Way::SmallerBatch { batch_scale });
        }
        if !advice.is_empty() {
            self.way(Way::FurtherLevers { advice });
        }
    }

    fn smaller_stack(&mut self) {
        const STEP: u64 = 256;
        let workload = self.model.workload;
        let fits = |steps| self.clears(&Workload { stack_bytes: steps * STEP, ..workload.clone() });
        let stack = shrink::largest(workload.stack_bytes / STEP, fits).map(|steps| steps * STEP);
        if let Some(stack_bytes) = stack.filter(|&bytes| bytes >= DEFAULT_STACK) {
            self.way(Way::SmallerStack { stack_bytes });
        }
    }

    fn larger_card(&mut self) {
        let mut fitting = cards::common();
        fitting.retain(|card| !is_too_old_for(self.model.workload, card));
        fitting.retain(|&card| Some(card) != self.model.machine.gpu.card && self.clears_on(Gpu::of_card(card)));
        match (fitting.split_first(), cards::common().last().copied()) {
            (Some((&card, rest)), _) => {
                self.way(Way::LargerCard { card, next: rest.iter().take(2).map(|card| card.id.as_str()).collect() });
            }
            (None, Some(largest)) if self.check.need_bytes > largest.usable_bytes() => {
                self.dead_end(DeadEnd::NoCardIsLargeEnough { largest: &largest.name });
            }
            _ => {}
        }
    }

    /// The ways that keep in RAM what the card cannot hold. Each GPU has `data` bytes, and `room` for them.
    fn beyond_the_card(&mut self, data: u64, room: u64) {
        let Model { workload, machine } = self.model;
        let link_bytes_per_second = machine.gpu.link_bytes_per_second();
        let seconds = |bytes: u64| bytes as f64 / link_bytes_per_second as f64;
        let free_ram = if machine.gpu.shares_ram {
            Some(0)
        } else {
            self.model.check(Resource::HostMemory).margin_bytes.map(|margin| margin.max(0) as u64)
        };
        let short_bytes = self.check.margin_bytes.unwrap_or(0).unsigned_abs();
        // What the card lacks goes to RAM, and so does what `--spill` leaves free on it.
        let spilled_bytes = short_bytes + spill::headroom_bytes(machine.gpu.usable_bytes) + spill::SPARE_BYTES;
        let ram_bytes = spilled_bytes.clamp(data - room, data) * machine.gpu_count;
        let all_data = data * machine.gpu_count;

        let obstacle = match free_ram {
            _ if machine.gpu.shares_ram => Some(DeadEnd::SpillAndManagedNeedSeparateRam),
            _ if machine.os != Os::Linux => Some(DeadEnd::SpillAndManagedNeedLinux),
            _ if !machine.gpu.can_page() => Some(DeadEnd::SpillAndManagedNeedPascal),
            Some(free_ram_bytes) if free_ram_bytes < ram_bytes => {
                Some(DeadEnd::SpillAndManagedNeedRam { ram_bytes, free_ram_bytes })
            }
            _ => None,
        };
        if obstacle.is_none() {
            let forecast = Slowdown::under_spill(workload, &machine.gpu, spilled_bytes);
            self.way(Way::Spill {
                ram_bytes,
                least_seconds_per_pass: seconds(short_bytes),
                link_bytes_per_second,
                link_times_slower_than_pcie_5: slowdown::times_slower_than_pcie_5(&machine.gpu),
                slowdown: forecast.ok(),
                no_slowdown_reason: forecast.err(),
            });
        }
        let program = Program::of(workload);
        if program != Program::Model {
            let budget = room / workload.copies();
            self.way(Way::Stream {
                budget_bytes: budget - budget % if budget >= 4 * GIB { GIB } else { BLOCK },
                ram_bytes: all_data,
                fits_in_ram: free_ram.map(|free| all_data <= free),
                least_seconds_per_pass: seconds(workload.item_bytes() * workload.copies()),
            });
        }
        if let Some(obstacle) = obstacle {
            self.dead_end(obstacle);
        } else if program == Program::Native {
            self.way(Way::Managed { ram_bytes: (data - room) * machine.gpu_count, most_ram_bytes: all_data });
        }
        self.dead_end(DeadEnd::DiskIsNotMemory);
    }

    fn host_memory(&mut self) {
        let in_use = self.model.machine.ram.and_then(|ram| ram.in_use_bytes).unwrap_or(0);
        self.way(Way::MoreRam { ram_bytes: (self.check.most_bytes() + in_use).next_multiple_of(GIB) });
        self.fewer_processes();
    }

    fn address_space(&mut self, less_data: &[Resource]) {
        let slim = self.model.address_space(true);
        if slim.is_clear() {
            self.way(Way::Slim { address_space_bytes: slim.need_bytes });
        } else {
            self.dead_end(DeadEnd::SlimIsNotEnough { address_space_bytes: slim.most_bytes() });
        }
        let limit_bytes = self.check.most_bytes().next_multiple_of(GIB);
        let recorded = self.model.workload.recorded.as_ref().map_or(1, |recorded| recorded.gpu_processes);
        let job_bytes = limit_bytes.saturating_mul(self.model.processes() * recorded);
        self.way(Way::RaiseAddressLimit { limit_bytes, job_bytes });
        self.less_data(less_data);
    }

    fn commit_charge(&mut self, less_data: &[Resource]) {
        let machine = self.model.machine;
        let ram = machine.ram.map_or(0, |ram| ram.total_bytes);
        self.way(Way::Pagefile { pagefile_bytes: windows::pagefile_for(self.check.need_bytes, ram) });
        // A managed pagefile is no part of this: it is slow to grow, and its volume may be too small.
        let pagefile = machine.pagefile.map_or(0, |pagefile| pagefile.bytes);
        self.way(Way::MoreRam { ram_bytes: (self.check.most_bytes() - pagefile).next_multiple_of(GIB) });
        self.less_data(less_data);
        self.fewer_processes();
        if machine.gpu.name.as_deref().is_none_or(windows::may_have_tcc) {
            self.way(Way::Tcc);
        } else {
            self.dead_end(DeadEnd::GeforceHasNoTcc);
        }
        self.way(Way::Linux);
        self.dead_end(DeadEnd::KernelMallocAndSurfacesTakeCommit);
    }
}
