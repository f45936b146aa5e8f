//! The sentences that tell a route.

use std::collections::BTreeMap;

use vramscope_model::size::Size;

use super::levers::Levers;
use super::route::Route;
use crate::summary::settings::assignments;

pub(super) type Environment = BTreeMap<String, String>;

/// A long prompt is often the only one in its batch, and a trace does not hold the batch size.
pub const SHORTER_CONTEXT: &str = "At a batch of 1, shorten the context by as much.";

/// For a job that ran out before its optimizer's first step.
pub const FUSED_ADAM_TOO: &str = "If it trains all its weights with Adam, that will need `fused=True` too.";

/// Such as ` with NAME=VALUE`, or nothing.
pub(super) fn with_settings(environment: &Environment) -> String {
    if environment.is_empty() { String::new() } else { format!(" with {}", assignments(environment)) }
}

/// `assumes` comes from [`with_settings`].
pub(super) fn to_smaller_card(card: &str, route: &Route, levers: &Levers, assumes: &str) -> String {
    let peak_bytes = levers.step.peak_bytes(1.0);
    let lower_by = |bytes: u64| Size(peak_bytes.saturating_sub(bytes));
    let how = match route {
        Route::AsItIs => return format!("It should just fit {card}{assumes}."),
        Route::NotFound { phase, tensor_bytes } => {
            let floor = Size(*tensor_bytes);
            return format!("For {card}, a smaller batch is not enough: {floor} stays in the {} phase.", phase.label());
        }
        Route::Batch(fraction) => {
            format!("{} saves about {}, and", fraction.words, lower_by(levers.step.peak_bytes(fraction.scale)))
        }
        Route::Fused(fused) => format!("`{}` saves about {}, and", fused.code, lower_by(fused.step.peak_bytes(1.0))),
        Route::FusedAndBatch { fused, fraction, could_batch_do } => format!(
            "{}`{}` saves {} in the optimizer's step, and {} then",
            if *could_batch_do { "" } else { "a smaller batch is not enough: " },
            fused.code,
            Size(fused.bytes),
            fraction.words
        ),
    };
    format!("For {card}, {how} should fit{assumes}.{}", or_the_context(route, levers))
}

fn or_the_context(route: &Route, levers: &Levers) -> String {
    if route.fraction().is_some() && levers.has_context() { format!(" {SHORTER_CONTEXT}") } else { String::new() }
}

/// The trace ends before the job's peak, so no fit is promised.
pub(super) fn after_running_out(route: &Route, levers: &Levers, assumes: &str) -> String {
    let start = match route {
        Route::AsItIs | Route::NotFound { .. } => return "A smaller batch is not enough for this GPU.".into(),
        Route::Batch(fraction) => {
            let saved = levers.step.peak_bytes(1.0).saturating_sub(levers.step.peak_bytes(fraction.scale));
            format!("For this GPU, try {}, which saves {} or more,", fraction.words, Size(saved))
        }
        Route::Fused(fused) => {
            format!("It ran out in the optimizer's step, which no batch shrinks. Try `{}`", fused.code)
        }
        Route::FusedAndBatch { fused, fraction, could_batch_do } => {
            let lead = if *could_batch_do { "For this GPU," } else { "A smaller batch is not enough for this GPU:" };
            format!("{lead} try `{}` and {}", fused.code, fraction.words)
        }
    };
    let sentence = if assumes.is_empty() { start.trim_end_matches(',').into() } else { format!("{start}{assumes}") };
    format!("{sentence}.{} The job stopped short of its peak, so it may take more.", or_the_context(route, levers))
}

pub(super) fn training_will_not_fit(weight_bytes: u64, training_bytes: u64) -> String {
    format!(
        "If it trains all its {} of weights with Adam, a smaller batch is not enough for this GPU: gradients and \
         optimizer state will bring them to {}. LoRA and `bitsandbytes.optim.AdamW8bit` shrink those.",
        Size(weight_bytes),
        Size(training_bytes)
    )
}
