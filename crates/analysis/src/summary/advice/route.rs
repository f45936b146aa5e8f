//! Which levers bring a step within a card. Only those whose saving can be estimated take part.
//!
//! A summary's advice and `plan` both ask [`Routes`], so that they agree.

use serde::Serialize;
use vramscope_model::Phase;
use vramscope_model::step::Step;

use super::levers::{FRACTIONS, Fraction, Fused, HALF, Levers};
use super::schema::LeverKind;
use crate::summary::process::ProcessDevice;

pub(super) enum Route {
    /// It fits unchanged, with less to spare than a request leaves.
    AsItIs,
    Batch(Fraction),
    Fused(Fused),
    FusedAndBatch {
        fused: Fused,
        fraction: Fraction,
        /// A still smaller batch would do without the fused optimizer.
        could_batch_do: bool,
    },
    /// With the smallest batch, the peak is in this phase and has this much in tensors.
    NotFound {
        phase: Phase,
        tensor_bytes: u64,
    },
}

/// What decides the route of one PyTorch process on one GPU, to a card of any size.
#[derive(Clone, Debug, PartialEq)]
pub struct Routes {
    /// An index into `Summary::devices`.
    pub device: usize,
    step: Step,
    fused: Option<Fused>,
    reach: Reach,
    tensor_bytes: u64,
    /// See [`Levers::weights_yet_to_train`].
    weights_yet_to_train: u64,
    has_context: bool,
}

/// How far the recorded job got.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Reach {
    WholeSteps,
    RanOutInPass,
    RanOutInOptimizer,
}

/// Whether a job that has yet to train its weights would have room to do so with Adam.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RoomForAdam {
    Enough,
    OnlyIfFused,
    TooLittle { weight_bytes: u64, training_bytes: u64 },
}

/// A route, as the changes to make to the script.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Changes {
    pub levers: Vec<LeverKind>,
    /// Python, if the optimizer is to be fused.
    pub optimizer_code: Option<String>,
    /// The multiple of the recorded batch, if that is to shrink.
    pub batch_scale: Option<f64>,
    /// The same, such as `1/4 of the batch`.
    #[serde(skip)]
    pub batch_words: Option<&'static str>,
    /// The batch is to shrink, and a shorter context would do the same.
    #[serde(skip)]
    pub may_shorten_context: bool,
    /// The job ran out before its optimizer's first step, and Adam would have room only if it is fused.
    pub may_need_fused_adam: bool,
}

impl Routes {
    pub(super) fn new(levers: &Levers, usage: &ProcessDevice) -> Self {
        let reach = if !levers.ran_out {
            Reach::WholeSteps
        } else if levers.ran_out_in(Phase::Optimizer) {
            Reach::RanOutInOptimizer
        } else {
            Reach::RanOutInPass
        };
        Self {
            device: usage.index,
            step: levers.step.clone(),
            fused: levers.fused(),
            reach,
            tensor_bytes: usage.peak_tensor_bytes.unwrap_or(0),
            weights_yet_to_train: levers.weights_yet_to_train().unwrap_or(0),
            has_context: levers.has_context(),
        }
    }

    /// `need_bytes` is the job's need as it was recorded. `None` if it fits unchanged, or no route is known.
    pub fn changes(&self, need_bytes: u64, room_bytes: u64) -> Option<Changes> {
        let room_for_adam = self.room_for_adam(need_bytes, room_bytes);
        if matches!(room_for_adam, RoomForAdam::TooLittle { .. }) {
            return None;
        }
        let route = self.find(need_bytes, room_bytes);
        let optimizer_code = match &route {
            Route::AsItIs | Route::NotFound { .. } => return None,
            Route::Batch(_) => None,
            Route::Fused(fused) | Route::FusedAndBatch { fused, .. } => Some(fused.code.clone()),
        };
        Some(Changes {
            levers: route.levers(),
            optimizer_code,
            batch_scale: route.fraction().map(|fraction| fraction.scale),
            batch_words: route.fraction().map(|fraction| fraction.words),
            may_shorten_context: self.has_context && route.fraction().is_some(),
            may_need_fused_adam: room_for_adam == RoomForAdam::OnlyIfFused,
        })
    }

    pub(super) fn room_for_adam(&self, need_bytes: u64, room_bytes: u64) -> RoomForAdam {
        let room_for_tensors = room_bytes.saturating_sub(need_bytes.saturating_sub(self.tensor_bytes));
        // Adam keeps two figures for each weight and its gradient, and unless it is fused its step takes one more.
        let weight_bytes = self.weights_yet_to_train;
        let (with_fused_adam, with_adam) = (weight_bytes.saturating_mul(4), weight_bytes.saturating_mul(5));
        if with_fused_adam > room_for_tensors {
            RoomForAdam::TooLittle { weight_bytes, training_bytes: with_fused_adam }
        } else if with_adam > room_for_tensors {
            RoomForAdam::OnlyIfFused
        } else {
            RoomForAdam::Enough
        }
    }

    /// The route that keeps the largest batch.
    pub(super) fn find(&self, need_bytes: u64, room_bytes: u64) -> Route {
        let fits = |step: &Step, scale: f64| {
            step.carry(need_bytes, scale).saturating_add(step.margin_bytes(scale)) <= room_bytes
        };
        let step = &self.step;
        let fused_if_it_fits = |scale| self.fused.clone().filter(|fused| fits(&fused.step, scale));
        // A job that ran out in a pass was on its way up, so a small cut would only seem to be enough.
        let was_cut_short_in_pass = self.reach == Reach::RanOutInPass;
        let largest_scale = if was_cut_short_in_pass { HALF.scale } else { 1.0 };

        if self.reach == Reach::WholeSteps && fits(step, 1.0) {
            return Route::AsItIs;
        }
        if !was_cut_short_in_pass && let Some(fused) = fused_if_it_fits(1.0) {
            return Route::Fused(fused);
        }
        // If a job ran out in the optimizer's step, the trace lacks the top of that step, which no batch lowers.
        let fits_by_batch = |scale| self.reach != Reach::RanOutInOptimizer && fits(step, scale);
        let smallest = FRACTIONS[FRACTIONS.len() - 1].scale;
        for fraction in FRACTIONS.into_iter().filter(|fraction| fraction.scale <= largest_scale) {
            if fits_by_batch(fraction.scale) {
                return Route::Batch(fraction);
            }
            if let Some(fused) = fused_if_it_fits(fraction.scale) {
                return Route::FusedAndBatch { fused, fraction, could_batch_do: fits_by_batch(smallest) };
            }
        }
        Route::NotFound { phase: step.peak(smallest).phase, tensor_bytes: step.peak_bytes(smallest) }
    }
}

impl Route {
    pub fn fraction(&self) -> Option<Fraction> {
        match self {
            Self::Batch(fraction) | Self::FusedAndBatch { fraction, .. } => Some(*fraction),
            Self::AsItIs | Self::Fused(_) | Self::NotFound { .. } => None,
        }
    }

    pub fn levers(&self) -> Vec<LeverKind> {
        match self {
            Self::Batch(_) => vec![LeverKind::BatchSize],
            Self::Fused(_) => vec![LeverKind::FusedOptimizer],
            Self::FusedAndBatch { .. } => vec![LeverKind::FusedOptimizer, LeverKind::BatchSize],
            Self::AsItIs | Self::NotFound { .. } => Vec::new(),
        }
    }
}
