//! How each framework is told to hold less than it does.

use vramscope_model::Framework;
use vramscope_model::size::Size;
use vramscope_trace::Pool;

use super::subject::Subject;
use crate::summary::gpu_need;
use crate::summary::settings::{self, Settings};

/// A next step for a pool that held far more than its arrays.
pub(super) fn to_hold_less(subject: Subject, gpu: usize, pool: &Pool) -> String {
    match pool.framework {
        Framework::PyTorch => match to_expand_segments(subject, pool) {
            Some(assignment) => format!("Set {assignment}, or call torch.cuda.empty_cache() between phases."),
            None => "Call torch.cuda.empty_cache() between phases.".into(),
        },
        Framework::Jax => match subject.capacity(gpu) {
            Some(card_bytes) => {
                let bytes = gpu_need::jax_pool_with_margin(pool);
                let mut settings = Settings::default();
                settings.size_jax_pool(pool, bytes);
                let assignments = settings::assignments(&settings.environment(card_bytes));
                format!(
                    "To leave the rest of this card to others, give JAX {} as its fraction: {assignments}",
                    Size(bytes)
                )
            }
            None => format!("Lower JAX's fraction of the card, {}.", settings::jax_fraction_variable(pool)),
        },
        Framework::CuPy => "Call cupy.get_default_memory_pool().free_all_blocks() between phases, or set \
                            CUPY_GPU_MEMORY_LIMIT."
            .into(),
        Framework::TensorFlow if settings::setting(pool, "TF_FORCE_GPU_ALLOW_GROWTH") == Some("true") => {
            "Give the GPU a memory_limit with tf.config.set_logical_device_configuration.".into()
        }
        Framework::TensorFlow => "Set TF_FORCE_GPU_ALLOW_GROWTH=true, so that its pool grows as it is needed.".into(),
        Framework::Rmm => "Give RMM's pool a smaller initial_pool_size.".into(),
        Framework::Ggml => "Ask for a smaller context or batch.".into(),
    }
}

/// The setting, with the user's own options kept. `None` if the pool is not PyTorch's, has it already, or could be
/// harmed by it.
pub(super) fn to_expand_segments(subject: Subject, pool: &Pool) -> Option<String> {
    if pool.framework != Framework::PyTorch || pool.is_expandable || !gpu_need::can_expand_segments(subject.summary) {
        return None;
    }
    let mut settings = Settings::default();
    settings.expand_segments(pool);
    // It is the same on any card.
    Some(settings::assignments(&settings.environment(0)))
}
