//! What a trace means. [`Summary`] is the JSON report, and the source of every other format.
//!
//! Start at `build.rs`. It works out the figures, and then has them judged in turn by `findings/`, `completion.rs`,
//! `notes/` and `sizing.rs`.

mod advice;
mod breakdown;
mod build;
mod completion;
mod finding;
mod findings;
mod frames;
mod gpu_need;
mod holders;
mod kernel_stacks;
mod ledger;
mod names;
mod note;
mod notes;
pub mod now;
mod pace;
mod paging;
mod paging_toll;
mod process;
mod python_code;
mod request;
mod schema;
mod settings;
mod sizing;
mod titles;

pub use advice::{
    Advice, Changes, FUSED_ADAM_TOO, Fit, LeverKind, Routes, SHORTER_CONTEXT, Saving, suits_frameworks, tight_need,
};
pub use breakdown::{ArrayGroup, Breakdown, LineTotal};
pub use build::summarize;
pub use completion::Completion;
pub use finding::{AlikeFindings, Finding, FindingKind, OutOfMemory, Outcome};
pub use findings::{PastedErrors, PastedFindings};
pub use frames::Frame;
pub use gpu_need::{GpuNeed, gpu_need};
pub use holders::{Holder, LibraryTotal};
pub use ledger::Ledger;
pub use names::file_name;
pub use note::{Note, NoteKind};
pub use pace::Pace;
pub use paging::{Paging, PagingLine};
pub use paging_toll::{LineToll, PagingToll, Relief};
pub use process::{PhasePeak, Process, ProcessDevice, ProcessHost, TensorCache};
pub use request::Request;
pub use schema::{Device, Host, SCHEMA, Summary};
pub use settings::{Settings, assignments};
pub use sizing::hides_need;
