//! All that the pager knows, behind the one lock that is held across driver calls.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::card::Card;
use super::pool_figures::PoolFigures;
use super::rest;
use super::stand_ins::StandIns;
use super::stop::Stopper;
use super::trials::Trials;
use crate::driver::api::{self, Context, SUCCESS};
use crate::driver::{call, gpus};
use crate::job::lock::StateLock;
use crate::job::process;
use crate::ledger::{Action, Call, Origin};
use crate::os::threads::Uncancellable;
use crate::placement::current;
use crate::placement::limit::GatedCall;
use crate::placement::spill::room;

/// A copy of the job's option, since it is asked for every launch and tensor of every job.
static IS_ON: AtomicBool = AtomicBool::new(false);
static STATE: StateLock<State> = StateLock::new(|| Some(State::default()));

#[derive(Default)]
pub struct State {
    pub cards: Cards,
    pub stand_ins: StandIns,
    pub stopper: Stopper,
    pub trials: Trials,
    pub pool_figures: PoolFigures,
    /// The program has a pool whose allocations must be the driver's own, and may make it the default.
    pub has_special_pool: bool,
    /// The name of its socket, once the process has exported paged memory.
    pub ipc_server: Option<u64>,
}

/// Those that have had paged memory, by the job's index.
#[derive(Default)]
pub struct Cards(BTreeMap<u8, Card>);

impl Cards {
    pub fn open(&mut self, gpu: u8) -> Option<&mut Card> {
        let ordinal = gpus::ordinal_of(gpu)?;
        Some(self.0.entry(gpu).or_insert_with(|| Card::new(gpu, ordinal)))
    }

    pub fn get(&mut self, gpu: u8) -> Option<&mut Card> {
        self.0.get_mut(&gpu)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Card> {
        self.0.values_mut()
    }

    /// The card that has a block at this address.
    pub fn holding(&mut self, address: u64) -> Option<&mut Card> {
        self.all().find(|card| card.blocks.at(address).is_some())
    }
}

/// Call this as the driver starts.
pub fn start() {
    IS_ON.store(process::job().is_some_and(|job| job.spill.is_set()), Relaxed);
}

#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Runs `work` under the lock, as a call of the pager's own, and enters what it did as the doing of `origin`.
/// `None` without `--spill`.
#[inline]
pub fn with<T>(origin: Origin, work: impl FnOnce(&mut State) -> T) -> Option<T> {
    if is_on() { run(origin, work) } else { None }
}

#[inline(never)]
fn run<T>(origin: Origin, work: impl FnOnce(&mut State) -> T) -> Option<T> {
    let _until_return = Uncancellable::new();
    let mut result = None;
    current::run(&GatedCall::new(Call::new(origin, Action::Page, None, None)), || {
        result = STATE.with_outer(|state| {
            rest::end();
            let may_be_capturing = state.stopper.is_vetoed();
            let result = if may_be_capturing { api::beside_captures(|| work(state)) } else { work(state) };
            for card in state.cards.all() {
                card.publish(origin.registers);
            }
            let measurement = room::measurement_count();
            // With several GPUs, any copy may need a detour.
            if !state.stopper.has_several_gpus() && state.cards.all().all(|card| card.is_at_rest(measurement)) {
                rest::begin(measurement);
            }
            result
        });
        SUCCESS
    });
    result
}

/// What the pager could send to RAM, to make room on a GPU.
pub fn movable_bytes_on(origin: Origin, gpu: u8) -> u64 {
    with(origin, |state| state.cards.get(gpu).map(|card| card.movable_bytes())).flatten().unwrap_or(0)
}

/// Makes a call that no stop may overlap, though it may take long and so cannot be waited for.
pub fn without_stops<T>(origin: Origin, call: impl FnOnce() -> T) -> T {
    let has_vetoed = with(origin, |state| state.stopper.vetoes += 1).is_some();
    let result = call();
    if has_vetoed {
        with(origin, |state| state.stopper.vetoes = state.stopper.vetoes.saturating_sub(1));
    }
    result
}

pub fn begin_context(origin: Origin, context: Context, gpu: u8) {
    if is_on() {
        call::look_up_all();
        with(origin, |state| state.stopper.add_context(context, gpu));
    }
}

/// Call this inside the same `without_stops` as the call that ended it.
pub fn end_context(origin: Origin, context: Context) {
    with(origin, |state| {
        state.stopper.remove_context(context);
        state.trials.end_context(context);
        for card in state.cards.all() {
            card.end_context(context);
        }
    });
}

pub fn after_fork_in_child() {
    STATE.after_fork_in_child();
}
