//! Lets a launch, a copy or a graph through, once its data is where it should be.

use std::time::Duration;

use vramscope_model::work::{Extent, Kernel, Work};
use vramscope_pager::{Launch, Trial};

use super::across::PeerCopy;
use super::card::Card;
use super::parameters::{self, Words};
use super::state::{self, State};
use super::stop::{Pass, Stopper};
use super::trials::{Timer, Timing};
use super::{chunk, graphs, rest, watch};
use crate::driver::api::{self, SUCCESS, Status};
use crate::driver::captures;
use crate::ledger::{Call, Origin};
use crate::placement::spill::ram;

/// A launch, with the words that may point to its data.
struct Named {
    kernel: Kernel,
    words: Words,
    /// It is a graph that was not captured, so nothing says which data it uses.
    is_unseen_graph: bool,
}

/// Leave to submit work.
struct Admission {
    pass: Pass,
    /// With the GPU whose policy wants it.
    trial: Option<(u8, Trial)>,
}

pub fn submit(call: &Call, work: Work, forward: &dyn Fn() -> Status) -> Status {
    let is_captured = captures::any_in_progress() && api::is_capturing(work.stream());
    if is_captured {
        note_captured(call.origin, work);
    }
    // A copy uses its data once, and so is best left to find it wherever it lies.
    let is_watched = !is_captured && !matches!(work, Work::Copy { .. }) && watch::wants_launch();
    if !is_watched && let Some(_until_return) = rest::pass() {
        return forward();
    }
    let named = is_watched.then(|| name_data(work));
    let mut detour = None;
    let admitted = state::with(call.origin, |state| {
        if !is_captured {
            detour = PeerCopy::instead_of(state, call.origin, work);
            if let Work::Copy { reads, writes, .. } = work {
                state.cards.all().for_each(|card| note_loss_of_copy(card, reads, writes));
            }
        }
        admit(state, named.as_ref())
    });
    let admission = match admitted {
        Some(Ok(admission)) => admission,
        Some(Err(error)) => {
            ram::note_refusal(call, chunk::CHUNK_BYTES);
            return error;
        }
        // A fault in the hook must not cost the program its call.
        None => return forward(),
    };
    if let Some((gpu, trial)) = admission.trial {
        return submit_timed(call, admission.pass, Timer::start(gpu, trial, work.stream()), forward);
    }
    match detour {
        Some(copy) => copy.submit(),
        None => forward(),
    }
}

/// The GPU is often idle, so anything that the host did between the timer's start and the launch would count too.
fn submit_timed(call: &Call, pass: Pass, timer: Option<Timer>, forward: &dyn Fn() -> Status) -> Status {
    let status = forward();
    let Some(timer) = timer else { return status };
    if status == SUCCESS && timer.mark_end() {
        // A thread that waits for this pass holds the lock.
        drop(pass);
        state::with(call.origin, |state| state.trials.add(timer));
    } else {
        timer.discard();
    }
    status
}

fn name_data(work: Work) -> Named {
    let of_own = |values| Words { values, is_first_launch: false };
    match work {
        Work::Launch { kernel, parameters, .. } => {
            // SAFETY: they are the arguments of the launch that the program is making.
            Named { kernel, words: unsafe { parameters::read(kernel, parameters) }, is_unseen_graph: false }
        }
        Work::Graph { executable, .. } => {
            let words = graphs::words_of(executable);
            Named { kernel: Kernel(executable), is_unseen_graph: words.is_empty(), words: of_own(words) }
        }
        Work::Copy { reads, writes, .. } => {
            let words = of_own(reads.start().into_iter().chain(writes.start()).collect());
            Named { kernel: Kernel(0), words, is_unseen_graph: false }
        }
    }
}

fn note_captured(origin: Origin, work: Work) {
    let words = name_data(work).words.values;
    graphs::note_captured(&words);
    state::with(origin, |state| {
        for &word in &words {
            if let Some(card) = state.cards.holding(word) {
                card.keep_for_graph(&mut state.stopper, word);
            }
        }
    });
}

/// A fill, or a copy within a GPU, loses the time that its data in RAM takes to cross the link. A copy to or from
/// elsewhere would have crossed a link anyway.
fn note_loss_of_copy(card: &mut Card, reads: Extent, writes: Extent) {
    if card.policy.has_data_in_ram()
        && let (Some(reading), Some(writing)) = (crossing_time(card, reads), crossing_time(card, writes))
    {
        // The link runs both ways at once.
        card.accounts.cost.slowed += reading.max(writing);
    }
}

/// `None` if the memory may be elsewhere than in this card's blocks.
fn crossing_time(card: &Card, extent: Extent) -> Option<Duration> {
    match extent {
        Extent::Nothing => Some(Duration::ZERO),
        Extent::Range { address, len } if card.blocks.at(address).is_some() => {
            Some(card.policy.crossing_time(&(address..address.saturating_add(len))))
        }
        Extent::Range { .. } | Extent::Unknown => None,
    }
}

fn admit(state: &mut State, named: Option<&Named>) -> Result<Admission, Status> {
    if named.is_some()
        && let Some(Timing { gpu, trial, took }) = state.trials.finish(&mut state.stopper)
        && let Some(card) = state.cards.get(gpu)
    {
        card.policy.timed(trial, took);
    }
    let mut trial = None;
    for card in state.cards.all() {
        card.prepare_for_work(&mut state.stopper)?;
        if let Some(named) = named {
            let may_time = card.link_is_measured && !named.words.is_first_launch && !state.trials.is_running();
            if let Some(wanted) = bring_data(card, &mut state.stopper, named).filter(|_| may_time) {
                trial = Some((card.gpu, wanted));
            }
            card.check_frames()?;
        }
    }
    Ok(Admission { pass: state.stopper.pass(), trial })
}

/// Makes the moves that the policy advises for a launch, if the GPU can be stopped.
fn bring_data(card: &mut Card, stopper: &mut Stopper, named: &Named) -> Option<Trial> {
    let bounds = card.blocks.bounds()?;
    if named.is_unseen_graph && card.policy.has_data_in_ram() {
        card.accounts.cost.unseen_graph_count += 1;
    }
    let pointers: Vec<u64> = named.words.values.iter().copied().filter(|word| bounds.contains(word)).collect();
    card.forget_lately_freed(&pointers);

    let advice = card.policy.launch(&Launch { kernel: named.kernel, pointers: &pointers });
    if card.carry_out(stopper, &advice.moves).is_ok() {
        card.accounts.cost.slowed += advice.loss_if_moved;
        advice.trial
    } else {
        card.accounts.cost.slowed += advice.loss_if_left;
        None
    }
}
