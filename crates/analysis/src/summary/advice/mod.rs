//! The smallest common card that a framework's job fits, and the framework's own levers for a smaller one.
//!
//! Start at `build.rs`. `levers.rs` knows what each lever does to a step, and `route.rs` which of them reach a card.

mod build;
mod common_cards;
mod fit;
mod levers;
mod recorded_step;
mod route;
mod schema;
mod tight_need;
mod wording;

pub(super) use build::advise;
pub use common_cards::suits_frameworks;
pub use fit::Fit;
pub(super) use recorded_step::step_of;
pub use route::{Changes, Routes};
pub use schema::{Advice, LeverKind, Saving};
pub use tight_need::tight_need;
pub use wording::{FUSED_ADAM_TOO, SHORTER_CONTEXT};
