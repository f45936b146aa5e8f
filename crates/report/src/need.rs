//! The progress and the answer of `need`.

use vramscope_analysis::need::{Answer, Trial, Verdict};
use vramscope_analysis::size::{MIB, Size, grouped};

use crate::summary::duration;
use crate::terminal::paragraph;

/// Starts a line that [`result`] finishes.
pub fn attempt(number: usize, limit_bytes: Option<u64>) -> String {
    let limit = limit_bytes.map_or("no limit".into(), |bytes| format!("{} MiB", grouped(bytes / MIB)));
    format!("  run {number:>2}  {limit:>12}  ")
}

pub fn result(trial: &Trial) -> String {
    let outcome = match (trial.verdict, trial.exit_code, trial.signal) {
        (Verdict::Succeeded, ..) => format!("succeeded, peak {}", Size(trial.peak_bytes)),
        (Verdict::OutOfMemory, ..) => "out of memory".into(),
        (Verdict::Unmeasured, ..) => "not measured".into(),
        (Verdict::OtherFailure, _, Some(signal)) => format!("killed by signal {signal}, not for lack of GPU memory"),
        (Verdict::OtherFailure, code, _) => {
            format!("exited {}, though the GPU refused nothing", code.unwrap_or_default())
        }
    };
    format!("{outcome} ({})\n", duration(trial.duration_ms))
}

pub fn answer(answer: &Answer) -> String {
    let mut lines = vec![match (answer.need_bytes, answer.runs.first().map(|first| first.verdict)) {
        (Some(need), _) => format!(
            "It needs {} of GPU memory (--limit {}MiB), context and kernel stacks included.",
            Size(need),
            need.div_ceil(MIB)
        ),
        (None, Some(Verdict::OutOfMemory)) => {
            "No answer: it runs out of memory on this GPU. `vramscope run` says why.".into()
        }
        (None, Some(Verdict::Succeeded)) => "No answer: it worked once, but now fails whatever the limit.".into(),
        (None, _) => "No answer: it fails with no limit, and not for lack of GPU memory.".into(),
    }];
    if let (Some(need), Some(peak)) = (answer.need_bytes, answer.peak_bytes)
        && peak > need + need / 10
    {
        lines.push(format!(
            "With no limit it takes {}, so it adapts to the card. It may be slower on a small one.",
            Size(peak)
        ));
    }
    if answer.checks_for_itself {
        lines.push("With too little it gives up by itself, before the GPU refuses anything.".into());
    }
    if answer.used_managed_memory {
        lines.push("It uses managed memory, which escapes the limit and is not counted.".into());
    }
    lines.iter().map(|line| paragraph("", line)).collect()
}
