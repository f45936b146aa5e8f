//! PyTorch's levers: when each applies, and what it does to a step.

use vramscope_model::size::Size;
use vramscope_model::step::{Moment, Step};
use vramscope_model::{Phase, Role, Roles};
use vramscope_trace::Habits;

use super::schema::{Advice, LeverKind, Saving};
use crate::summary::process::ProcessDevice;

/// The classes of `torch.optim` that take `fused=True` on a GPU.
const FUSABLE: [&str; 3] = ["Adam", "AdamW", "SGD"];
/// A lever is worth naming if it acts on one part in this many of the peak.
const NOTABLE_SHARE: u64 = 20;

/// A smaller batch.
#[derive(Clone, Copy)]
pub(super) struct Fraction {
    pub scale: f64,
    pub words: &'static str,
    pub code: &'static str,
}

pub(super) const HALF: Fraction = Fraction { scale: 0.5, words: "half the batch", code: "batch_size //= 2" };
/// Largest first.
pub(super) const FRACTIONS: [Fraction; 5] = [
    Fraction { scale: 0.75, words: "3/4 of the batch", code: "batch_size = batch_size * 3 // 4" },
    HALF,
    Fraction { scale: 0.25, words: "1/4 of the batch", code: "batch_size //= 4" },
    Fraction { scale: 0.125, words: "1/8 of the batch", code: "batch_size //= 8" },
    Fraction { scale: 0.0625, words: "1/16 of the batch", code: "batch_size //= 16" },
];

/// One PyTorch process on one GPU.
pub(super) struct Levers<'a> {
    pub step: Step,
    usage: &'a ProcessDevice,
    habits: &'a Habits,
    role_peaks: Roles,
    pub ran_out: bool,
}

/// A fused optimizer, and the step with it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fused {
    pub code: String,
    /// What it saves in the optimizer's own phase.
    pub bytes: u64,
    pub step: Step,
}

impl<'a> Levers<'a> {
    /// `None` if the process has no step.
    pub fn new(usage: &'a ProcessDevice, habits: &'a Habits, ran_out: bool) -> Option<Self> {
        let mut step = usage.step.clone().ok()?;
        let role_peaks = usage.role_peaks?;
        if ran_out {
            // The optimizer makes its state in the first step. Had the job gone on, every pass would have had it too.
            step = step.changed(|moment| {
                if moment.phase != Phase::Load {
                    moment.fixed.optimizer_state = role_peaks.optimizer_state;
                }
            });
        }
        Some(Self { step, usage, habits, role_peaks, ran_out })
    }

    /// Those that apply, in the order in which to try them.
    pub fn all(&self, fraction: Fraction) -> Vec<Advice> {
        let levers = [
            self.no_grad(),
            self.batch_size(fraction),
            self.fused_optimizer(),
            self.checkpointing(),
            self.bf16_weights(),
            self.eight_bit_optimizer(),
            self.quantized_weights(),
            self.autocast(),
        ];
        levers.into_iter().flatten().collect()
    }

    pub fn fused(&self) -> Option<Fused> {
        let class = self.habits.optimizer.as_deref().filter(|class| FUSABLE.contains(class))?;
        let bytes = self.step.peak_of(Phase::Optimizer, 1.0)?.fixed.temporaries;
        // By default PyTorch updates all weights at once, through a copy of them. A job that ran out has part of it.
        let has_copy = self.ran_out_in(Phase::Optimizer) || bytes >= self.trained_bytes() / 4 * 3;
        if !has_copy || bytes == 0 || self.trained_bytes() < self.step.peak_bytes(0.0) / NOTABLE_SHARE {
            return None;
        }
        let step = self.step.changed(|moment| {
            if moment.phase == Phase::Optimizer {
                moment.fixed.temporaries = 0;
            }
        });
        Some(Fused { code: format!("{class}(..., fused=True)"), bytes, step })
    }

    /// Whether the job is a language model's, whose memory follows the context as it does the batch.
    pub fn has_context(&self) -> bool {
        self.role_peaks.kv_cache > 0
    }

    /// A job runs out at its peak, or as good as.
    pub fn ran_out_in(&self, phase: Phase) -> bool {
        self.ran_out && self.usage.step.as_ref().is_ok_and(|recorded| recorded.peak(1.0).phase == phase)
    }

    /// For a job that ran out before its optimizer's first step, and so has yet to show what training takes: the
    /// weights that it may be about to train. Adapters beside frozen weights take next to nothing.
    pub fn weights_yet_to_train(&self) -> Option<u64> {
        let is_in_first_step = self.habits.optimizer.is_none() && self.habits.backward_count <= 1;
        let is_unknown = self.ran_out && is_in_first_step && self.may_train() && !self.model_is_from("peft");
        is_unknown.then_some(self.role_peaks.weights)
    }

    fn trained_bytes(&self) -> u64 {
        self.role_peaks.gradients.min(self.role_peaks.weights)
    }

    /// In some versions of PyTorch the calls cannot be counted, but their tensors are still known.
    fn has_run_backward(&self) -> bool {
        self.habits.backward_count > 0 || self.step.peak_of(Phase::Backward, 1.0).is_some()
    }

    /// A job that ran out in its first forward pass had no chance to call backward.
    fn may_train(&self) -> bool {
        self.has_run_backward() || (self.ran_out && self.habits.keeps_graphs)
    }

    fn is_notable(&self, bytes: u64) -> bool {
        bytes > self.step.peak_bytes(1.0) / NOTABLE_SHARE
    }

    fn saving(&self, after: &Step, scale: f64) -> Saving {
        Saving {
            bytes: self.step.peak_bytes(1.0).saturating_sub(after.peak_bytes(scale)),
            is_upper_bound: false,
            peak_phase: Some(after.peak(scale).phase),
        }
    }

    /// Some activations always stay, such as one layer's and the output. The trace does not tell which.
    fn bound_without_activations(&self, also: impl Fn(&mut Moment)) -> Option<Saving> {
        let after = self.step.changed(|moment| {
            moment.fixed.activations = 0;
            moment.per_batch.activations = 0;
            also(moment);
        });
        let saving = Saving { is_upper_bound: true, peak_phase: None, ..self.saving(&after, 1.0) };
        self.is_notable(saving.bytes).then_some(saving)
    }

    fn advice(&self, kind: LeverKind, role: Role, code: &str, saving: Option<Saving>, message: String) -> Advice {
        let role_bytes = Some(self.role_peaks[role]);
        Advice { kind, code: code.into(), saving, role: Some(role), role_bytes, batch_scale: None, message }
    }

    /// For a lever whose saving depends on what a trace does not show. It is named with the size of its role.
    fn shrinks(&self, kind: LeverKind, role: Role, code: &str, condition: &str) -> Option<Advice> {
        let bytes = self.role_peaks[role];
        let message = format!("`{code}` shrinks the {} of {}{condition}.", Size(bytes), role.label());
        self.is_notable(bytes).then(|| self.advice(kind, role, code, None, message))
    }

    fn no_grad(&self) -> Option<Advice> {
        if !self.habits.keeps_graphs || self.has_run_backward() {
            return None;
        }
        let saving = self.bound_without_activations(|_| {})?;
        let code = "with torch.no_grad():";
        let reason = if self.ran_out { "If it does not train," } else { "It never calls backward, so" };
        let message = format!("{reason} `{code}` saves up to {}.", Size(saving.bytes));
        Some(self.advice(LeverKind::NoGrad, Role::Activations, code, Some(saving), message))
    }

    fn batch_size(&self, fraction: Fraction) -> Option<Advice> {
        let saving = self.saving(&self.step, fraction.scale);
        if saving.bytes <= self.step.peak_bytes(1.0) / 100 {
            return None;
        }
        let mut message = format!("With {}, the peak is about {} lower", fraction.words, Size(saving.bytes));
        let phase = self.step.peak(fraction.scale).phase;
        if phase != self.step.peak(1.0).phase {
            message += &format!(", and moves to the {} phase", phase.label());
        }
        let advice = self.advice(LeverKind::BatchSize, Role::Activations, fraction.code, Some(saving), message + ".");
        Some(Advice { batch_scale: Some(fraction.scale), ..advice })
    }

    fn fused_optimizer(&self) -> Option<Advice> {
        let Fused { code, bytes, step } = self.fused()?;
        let saving = self.saving(&step, 1.0);
        let in_step = format!("`{code}` saves {} in the optimizer's step", Size(bytes));
        let next_phase = step.peak(1.0).phase.label();
        let message = if saving.bytes == 0 {
            format!("{in_step}, but nothing at the peak, which is in {next_phase}.")
        } else if saving.bytes < bytes {
            format!("{in_step}, and {} at the peak, which moves to {next_phase}.", Size(saving.bytes))
        } else {
            format!("{in_step}, which is the peak.")
        };
        Some(self.advice(LeverKind::FusedOptimizer, Role::Temporaries, &code, Some(saving), message))
    }

    fn checkpointing(&self) -> Option<Advice> {
        if !self.may_train() || self.habits.recomputes {
            return None;
        }
        // transformers fills its cache in training too, unless it checkpoints.
        let saving = self.bound_without_activations(|moment| moment.per_batch.kv_cache = 0)?;
        let code = if self.model_is_from("transformers") {
            r#"model.gradient_checkpointing_enable({"use_reentrant": False})"#
        } else if self.model_is_from("timm") {
            "model.set_grad_checkpointing()"
        } else {
            "torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False)"
        };
        let message = format!("`{code}` saves up to {}.", Size(saving.bytes));
        Some(self.advice(LeverKind::Checkpointing, Role::Activations, code, Some(saving), message))
    }

    /// A trace has no types, so this can only be said with a condition.
    fn bf16_weights(&self) -> Option<Advice> {
        if self.may_train() {
            return None;
        }
        let saving = self.saving(&self.step.changed(|moment| moment.fixed.weights /= 2), 1.0);
        let message = format!("If the weights are fp32, `{BF16_CODE}` saves {} or more.", Size(saving.bytes));
        let advice = self.advice(LeverKind::Bf16Weights, Role::Weights, BF16_CODE, Some(saving), message);
        self.is_notable(saving.bytes).then_some(advice)
    }

    fn eight_bit_optimizer(&self) -> Option<Advice> {
        let class = self.habits.optimizer.as_deref().filter(|class| ["Adam", "AdamW"].contains(class))?;
        self.shrinks(LeverKind::EightBitOptimizer, Role::OptimizerState, &format!("bitsandbytes.optim.{class}8bit"), "")
    }

    /// Quantized weights cannot be trained, but adapters beside them can.
    fn quantized_weights(&self) -> Option<Advice> {
        let is_frozen = if self.has_run_backward() {
            // A backward pass that ran out has made only some of its gradients.
            self.weights_yet_to_train().is_none() && self.trained_bytes() < self.role_peaks.weights / 10
        } else {
            !self.may_train()
        };
        if !is_frozen || !self.model_is_from("transformers") || self.model_is_from("bitsandbytes") {
            return None;
        }
        let code = "quantization_config=BitsAndBytesConfig(load_in_4bit=True)";
        self.shrinks(LeverKind::QuantizedWeights, Role::Weights, code, "")
    }

    fn autocast(&self) -> Option<Advice> {
        if self.habits.uses_autocast || !self.may_train() {
            return None;
        }
        let code = r#"with torch.autocast("cuda", torch.bfloat16):"#;
        self.shrinks(LeverKind::Autocast, Role::Activations, code, ", if they are fp32")
    }

    /// Whether code of this Python package made any of the tensors at the peak, or called what did.
    fn model_is_from(&self, package: &str) -> bool {
        // A script may take only its training loop from transformers.
        let folder = if package == "transformers" { "/transformers/models/".into() } else { format!("/{package}/") };
        let mut frames = self.usage.tensor_holders.iter().flat_map(|holder| &holder.stack);
        frames.any(|frame| frame.file.as_deref().is_some_and(|file| file.contains(&folder)))
    }
}

const BF16_CODE: &str = r#"model.to("cuda", torch.bfloat16)"#;

/// For a job that ran out before it had run its model, and so has no step.
pub(super) fn while_loading(usage: &ProcessDevice) -> Option<Advice> {
    let weights = usage.role_peaks?.weights;
    (weights > usage.peak_tensor_bytes? / 2).then(|| Advice {
        kind: LeverKind::Bf16Weights,
        code: BF16_CODE.into(),
        saving: None,
        role: Some(Role::Weights),
        role_bytes: Some(weights),
        batch_scale: None,
        message: format!("If the weights are fp32, `{BF16_CODE}` halves them."),
    })
}
