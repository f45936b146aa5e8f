//! Words for the changes to a PyTorch script.

use vramscope_analysis::summary::{Advice, Changes, FUSED_ADAM_TOO, SHORTER_CONTEXT};
use vramscope_plan::Plan;

use crate::summary::advice::{MOST_BULLETS, worth};

pub(super) fn changes(plan: &Plan, changes: &Changes) -> String {
    let optimizer = changes.optimizer_code.iter().map(|code| format!("`{code}`"));
    let batch = changes.batch_words.unwrap_or("the batch");
    let mut what = Vec::from_iter(optimizer);
    if plan.workload.batch_scale.is_some() {
        what.push(format!("{batch} that was recorded"));
    } else if changes.batch_words.is_some() {
        what.push(batch.into());
    }
    let what = what.join(" and ");
    let given = if plan.environment.is_empty() { "" } else { ", with the setting above" };
    let mut text = if plan.hides_the_need() {
        format!("Try {what}{given}. The job stopped short of its peak, so it may take more.")
    } else {
        format!("Use {what}. It should then fit{given}.")
    };
    if changes.may_shorten_context {
        text += &format!(" {SHORTER_CONTEXT}");
    }
    if changes.may_need_fused_adam {
        text += &format!(" {FUSED_ADAM_TOO}");
    }
    text
}

/// In the order of the job's summary.
pub(super) fn further(advice: &[Advice]) -> String {
    let mut advice = Vec::from_iter(advice);
    advice.sort_by_key(|advice| worth(advice));
    let messages = Vec::from_iter(advice.iter().take(MOST_BULLETS).map(|advice| advice.message.as_str()));
    format!("Make other changes, and record the job again to see whether they are enough. {}", messages.join(" "))
}
